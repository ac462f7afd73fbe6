//! Turns a JavaScript regular expression into one of ours. Where ours cannot say the same it says
//! more, because a pattern only ever raises a tier.

use std::str::Chars;

pub(super) struct Pattern {
    pub(super) text: String,
    /// Whether a look-around or a back-reference was left out.
    pub(super) widened: bool,
}

pub(super) fn convert(source: &str) -> Result<Pattern, regex_lite::Error> {
    let mut pattern = Pattern { text: String::new(), widened: false };
    pattern.take_group(&mut source.chars(), 0);
    regex_lite::Regex::new(&pattern.text)?;
    Ok(pattern)
}

/// Deeper groups are copied as they are, and then refused by the check.
const MAX_DEPTH: usize = 64;

const CLASSES: [&str; 6] = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S"];

impl Pattern {
    /// Takes in `rest` up to and with the bracket that closes the present group.
    fn take_group(&mut self, rest: &mut Chars<'_>, depth: usize) {
        while let Some(c) = rest.next() {
            match c {
                '\\' => self.take_escape(rest),
                '[' => self.take_class(rest),
                '(' if depth < MAX_DEPTH => {
                    let start = self.text.len();
                    let marks = ["?=", "?!", "?<=", "?<!"];
                    let looks = marks.iter().any(|mark| rest.as_str().starts_with(mark));
                    self.text.push(c);
                    self.take_group(rest, depth + 1);
                    if looks {
                        self.text.truncate(start);
                        self.widened = true;
                    }
                }
                ')' if depth > 0 => return self.text.push(c),
                '{' if !starts_count(rest.as_str()) => self.text.push_str(r"\{"),
                _ => self.text.push(c),
            }
        }
    }

    fn take_escape(&mut self, rest: &mut Chars<'_>) {
        match rest.next() {
            Some('1'..='9') => {
                self.text.push_str("(?s:.*)");
                self.widened = true;
            }
            Some(c @ ('<' | '>')) => self.text.push(c),
            escaped => self.text.extend(['\\'].into_iter().chain(escaped)),
        }
    }

    fn take_class(&mut self, rest: &mut Chars<'_>) {
        if rest.as_str().starts_with("^]") {
            rest.nth(1);
            return self.text.push_str(r"[\s\S]");
        }
        self.text.push('[');
        while let Some(c) = rest.next() {
            match c {
                '\\' => self.take_escape(rest),
                // No range can start or end at a class such as `\w`.
                '-' if CLASSES.iter().any(|class| {
                    self.text.ends_with(class) || rest.as_str().starts_with(class)
                }) =>
                {
                    self.text.push_str(r"\-");
                }
                ']' => return self.text.push(c),
                // In a class these are plain characters to JavaScript, but operators to us.
                '[' | '&' | '~' => self.text.extend(['\\', c]),
                _ => self.text.push(c),
            }
        }
    }
}

fn starts_count(text: &str) -> bool {
    let is_count = |inside: &str| inside.chars().all(|c| c.is_ascii_digit() || c == ',');
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.split_once('}').is_some_and(|(inside, _)| is_count(inside))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(source: &str) -> (String, bool) {
        let pattern = convert(source).unwrap();
        (pattern.text, pattern.widened)
    }

    #[test]
    fn what_both_can_say_keeps_its_meaning() {
        assert_eq!(converted(r"\ba\s+(b|c){1,2}\/"), (r"\ba\s+(b|c){1,2}\/".into(), false));
        assert_eq!(converted(r"[\w-.a-c]"), (r"[\w\-.a-c]".into(), false));
        assert_eq!(converted(r"x{ \> [[&&] [^]"), (r"x\{ > [\[\&\&] [\s\S]".into(), false));
    }

    #[test]
    fn what_only_javascript_can_say_is_widened() {
        assert_eq!(converted(r"(?<!-)push(?!.*(dry[)]))\b"), (r"push\b".into(), true));
        assert_eq!(converted(r"(a)\1"), ("(a)(?s:.*)".into(), true));
        assert!(convert("(a").is_err());
    }
}
