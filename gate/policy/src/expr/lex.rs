//! An expression's text as tokens.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'t> {
    Int(i64),
    Float(f64),
    Text(String),
    Name(&'t str),
    Sign(&'static str),
    End,
}

/// What is wrong with an expression's syntax, and with which of its bytes.
#[derive(Debug)]
pub(super) struct SyntaxError {
    pub(super) bytes: Range<usize>,
    pub(super) message: String,
    pub(super) help: Option<&'static str>,
}

impl SyntaxError {
    pub(super) fn new(bytes: Range<usize>, message: impl Into<String>) -> Self {
        Self { bytes, message: message.into(), help: None }
    }

    pub(super) fn help(self, help: Option<&'static str>) -> Self {
        Self { help, ..self }
    }
}

const SIGNS: [&str; 22] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", "(", ")",
    "[", "]", ".", ",",
];

/// The tokens of `text[start..]`, the last of which is `End`.
pub(super) fn tokens(
    text: &str,
    mut start: usize,
) -> Result<Vec<(Token<'_>, Range<usize>)>, SyntaxError> {
    let mut tokens = Vec::new();
    loop {
        let rest = text[start..].trim_start();
        start = text.len() - rest.len();
        if rest.starts_with("//") {
            start += rest.find('\n').unwrap_or(rest.len());
            continue;
        }
        let (token, length) = token(rest).map_err(|error| SyntaxError {
            bytes: start + error.bytes.start..start + error.bytes.end,
            ..error
        })?;
        tokens.push((token, start..start + length));
        start += length;
        if length == 0 {
            return Ok(tokens);
        }
    }
}

fn token(rest: &str) -> Result<(Token<'_>, usize), SyntaxError> {
    let Some(first) = rest.chars().next() else { return Ok((Token::End, 0)) };
    if rest.strip_prefix(['r', 'R']).unwrap_or(rest).starts_with(['"', '\'']) {
        return quoted(rest);
    }
    if first.is_ascii_digit() {
        return number(rest);
    }
    if first.is_ascii_alphabetic() || first == '_' {
        let length = rest.find(|c| !is_name_part(c)).unwrap_or(rest.len());
        return Ok((Token::Name(&rest[..length]), length));
    }
    let sign = SIGNS.into_iter().find(|sign| rest.starts_with(sign));
    sign.map(|sign| (Token::Sign(sign), sign.len())).ok_or_else(|| {
        SyntaxError::new(0..first.len_utf8(), format!("unexpected `{first}`")).help(match first {
            '=' => Some("compare with `==`"),
            '&' => Some("write `&&`"),
            '|' => Some("write `||`"),
            '“' | '”' | '‘' | '’' => Some("use straight quotes"),
            '{' => Some("a map goes under [constants]"),
            _ => None,
        })
    })
}

pub(super) fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn number(rest: &str) -> Result<(Token<'_>, usize), SyntaxError> {
    let bytes = rest.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        other => is_name_part(other.into()),
    };
    let length = (1..bytes.len()).find(|at| !continues(*at)).unwrap_or(bytes.len());
    let digits = &rest[..length];
    let token = if digits.contains(['.', 'e', 'E']) {
        digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Token::Float)
    } else {
        digits.parse().ok().map(Token::Int)
    };
    let invalid =
        || SyntaxError::new(0..length, format!("`{digits}` is not a number that can be held"));
    Ok((token.ok_or_else(invalid)?, length))
}

fn quoted(rest: &str) -> Result<(Token<'_>, usize), SyntaxError> {
    let raw = rest.starts_with(['r', 'R']);
    let mut chars = rest.char_indices().skip(raw.into());
    let quote = chars.next().map(|(_, quote)| quote);
    let mut text = String::new();
    while let Some((at, next)) = chars.next().filter(|(_, next)| *next != '\n') {
        if Some(next) == quote {
            return Ok((Token::Text(text), at + 1));
        }
        let meant = if next == '\\' && !raw { escape(&mut chars) } else { Some(next) };
        text.push(meant.ok_or_else(|| {
            let help = "double the backslash, or put r before the quote, as in r\"\\d+\"";
            SyntaxError::new(at..at + 1, "unknown escape").help(Some(help))
        })?);
    }
    Err(SyntaxError::new(0..1, "this text has no closing quote"))
}

fn escape(chars: &mut impl Iterator<Item = (usize, char)>) -> Option<char> {
    let digits = match chars.next()?.1 {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        itself @ ('\\' | '"' | '\'' | '`' | '?') => return Some(itself),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | chars.next()?.1.to_digit(16)?));
    char::from_u32(code?)
}
