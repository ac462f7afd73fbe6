//! Python and JavaScript, as far as finding calls needs: names, strings and signs.

use tallygate_core::text::among;

use super::Language;
use crate::marks;
use crate::syntax::{closed_by, is_name, unescape};

/// Ends the name of a script's own variable where that is put into a string.
pub(super) const OWN: char = '.';

#[derive(Debug, PartialEq)]
pub(super) enum Token<'c> {
    Name(&'c str),
    /// A string. What is interpolated into it is unknown.
    Text(String),
    Sign(char),
}

pub(super) fn tokens(code: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = code;
    let is_script = language == Language::JavaScript;
    while let Some(c) = rest.chars().next() {
        let up_to = |end: &str| rest.find(end).unwrap_or(rest.len());
        let length = match c {
            '#' if !is_script => up_to("\n"),
            '/' if is_script && rest.starts_with("//") => up_to("\n"),
            '/' if is_script && rest.starts_with("/*") => up_to("*/").max(2),
            '/' if language == Language::Awk && starts_a_pattern(&tokens) => {
                1 + closed_by(&rest[1..], "/", false).1
            }
            '/' if is_script && expects_a_value(&tokens) => 1 + closed_by(&rest[1..], "/", false).1,
            '\'' | '"' | '`' => {
                let is_prefix = |word: &str| !is_script && among("r b f u rb br rf fr", word);
                let prefix =
                    tokens.pop_if(|last| matches!(last, Token::Name(word) if is_prefix(word)));
                let prefix = if let Some(Token::Name(prefix)) = prefix { prefix } else { "" };
                let (text, length) = string(rest, prefix, language);
                tokens.push(Token::Text(text));
                length
            }
            _ if c.is_alphanumeric() || c == '_' => {
                let length =
                    rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
                tokens.push(Token::Name(&rest[..length]));
                length
            }
            _ => {
                tokens.extend((c == '\n' || !c.is_whitespace()).then_some(Token::Sign(c)));
                c.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    tokens
}

/// Whether a slash after these tokens starts a regular expression.
fn expects_a_value(tokens: &[Token]) -> bool {
    matches!(tokens.last(), Some(Token::Sign('(' | ',' | '=' | ':' | '!' | '&' | '|')))
}

fn starts_a_pattern(tokens: &[Token]) -> bool {
    expects_a_value(tokens)
        || matches!(tokens.last(), None | Some(Token::Sign('~' | '}' | '{' | ';' | '\n')))
}

/// The string that `code` starts with, and its length there.
fn string<'c>(code: &'c str, prefix: &str, language: Language) -> (String, usize) {
    let is_triple =
        language == Language::Python && (code.starts_with("'''") || code.starts_with("\"\"\""));
    let (quote, inner): (&'c str, _) = code.split_at(if is_triple { 3 } else { 1 });
    let (raw, length) = closed_by(inner, quote, is_triple || quote == "`");
    let mut text = if prefix.contains('r') { raw.to_owned() } else { unescape(raw) };
    if language == Language::Other && quote == "\"" {
        text = interpolated(&text, "$ENV{");
    } else if prefix.contains('f') || quote == "`" {
        text = interpolated(&text, if quote == "`" { "${" } else { "{" });
    }
    (text, quote.len() + length)
}

/// `text` with an unknown for each part from `opener` to its closing brace. That of a plain name, or of
/// a variable of the environment, bears the name.
fn interpolated(text: &str, opener: &str) -> String {
    let mut parts = text.split(opener);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let (inside, rest) = part.split_once('}').unwrap_or((part, ""));
        let readers = ["process.env.", "os.environ[", "os.environ.get(", "os.getenv("];
        let variable = readers.iter().find_map(|reader| inside.strip_prefix(reader));
        let name = variable.map_or(inside, |name| name.trim_matches(['\'', '"', ']', ')']));
        // A script's own constant is spelled as a variable of the environment is, and must not pass for one.
        let name = if variable.is_some() || opener == "$ENV{" {
            name.to_owned()
        } else {
            format!("{name}{OWN}")
        };
        text + &marks::unknown(if is_name(name.trim_end_matches(OWN)) { &name } else { "" }) + rest
    })
}
