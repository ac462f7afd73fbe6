//! Patterns of names, such as those of rules, tools and branches. They are not globs: `*` crosses
//! dots and slashes, and no other character is special.

/// Whether `text` fits `pattern`, in which `*` stands for anything.
pub fn like(pattern: &str, text: &str) -> bool {
    let Some(star) = pattern.bytes().position(|byte| byte == b'*') else { return pattern == text };
    let (middle, last) = pattern[star..].rsplit_once('*').unwrap_or_default();
    let inner = text.strip_prefix(&pattern[..star]).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(0, |at, part| Some(at + after(&inner[at..], part)?)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_crosses_everything_and_nothing_else_is_special() {
        assert!(like("guard.*", "guard.git.push") && like("*", "") && like("a*b*c", "a/bb.c"));
        assert!(!like("a*a", "a") && !like("a*b*c", "acb") && !like("guard", "guard.git"));
        assert!(like("[a]?*", "[a]?b") && !like("[a]?*", "ab"));
    }
}
