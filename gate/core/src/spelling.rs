//! Names that the gate tells apart, and that a tool might not.

use std::collections::BTreeMap;

use serde_json::Value;

/// `name` as the most lenient tools read it: Go and .NET ignore letter case, and C stops at a NUL.
pub fn folded(name: &str) -> String {
    const DOT_OF_TURKISH_I: char = '\u{307}';
    let letters = name.chars().take_while(|letter| *letter != '\0');
    let lower = letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    lower.filter(|letter| *letter != DOT_OF_TURKISH_I).collect()
}

/// Whether two names fold to the same. Nearly all are plain ASCII, and are then not copied.
pub fn folds_to(one: &str, other: &str) -> bool {
    let is_plain = |name: &str| name.bytes().all(|byte| matches!(byte, 1..128));
    match is_plain(one) && is_plain(other) {
        true => one.eq_ignore_ascii_case(other),
        false => folded(one) == folded(other),
    }
}

/// Two keys of one object, at any depth, that fold to the same and hold different values.
pub fn rival_keys(value: &Value) -> Option<[&str; 2]> {
    match value {
        Value::Array(items) => items.iter().find_map(rival_keys),
        Value::Object(fields) => {
            let mut seen = BTreeMap::new();
            fields.iter().find_map(|(key, value)| match seen.insert(folded(key), (key, value)) {
                Some((rival, other)) if other != value => Some([rival.as_str(), key.as_str()]),
                _ => rival_keys(value),
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_for_plain_names_agrees_with_folding() {
        let names = ["", "\0", "task", "TASK", "tasks", "task\0s", "ta\u{17f}\u{212a}", "id", "İD"];
        for one in names {
            for other in names {
                assert_eq!(folds_to(one, other), folded(one) == folded(other), "{one:?} {other:?}");
            }
        }
    }
}
