//! Imports in Python.

use std::collections::BTreeSet;

use super::{is_word_byte, scan, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token<'a> {
    /// With its dots: `os.path`, `..sibling`.
    Name(&'a str),
    Text(&'a str),
    Sign(u8),
    LineEnd,
}

/// `from a import b` gives `a.b`, since `b` may tell which package of a namespace is meant.
pub(super) fn imports(code: &str) -> BTreeSet<String> {
    use Token::{LineEnd, Name, Sign, Text};
    let tokens = tokens(code);
    let mut found = BTreeSet::new();
    for statement in tokens.split(|token| matches!(token, LineEnd | Sign(b';' | b':'))) {
        match statement {
            [Name("import"), names @ ..] => found.extend(listed(names).map(str::to_owned)),
            [Name("from"), Name(module), Name("import"), Sign(b'*')] => {
                found.extend([(*module).to_owned()])
            }
            [Name("from"), Name(module), Name("import"), names @ ..] => {
                found.extend(listed(names).map(|name| [module, ".", name].concat()));
            }
            _ => found.extend(statement.windows(4).filter_map(|call| match *call {
                [Name(function), Sign(b'('), Text(module), Sign(b')' | b',')] => {
                    let imports = matches!(
                        function,
                        "importlib.import_module" | "import_module" | "__import__"
                    );
                    imports.then(|| module.to_owned())
                }
                _ => None,
            })),
        }
    }
    found.retain(|module| !module.starts_with('.'));
    found
}

/// The names in `a as b, c`, with or without brackets.
fn listed<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.split(|token| matches!(token, Token::Sign(_))).filter_map(|item| match item {
        [Token::Name(name), ..] => Some(*name),
        _ => None,
    })
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let bytes = code.as_bytes();
    let slice = |start: usize, end: usize| code.get(start..end).unwrap_or_default();
    let is_name_byte = |byte| is_word_byte(byte) || byte == b'.';
    // Line breaks matter only around imports, so only an import's own brackets suspend them.
    let (mut tokens, mut at, mut in_list) = (Vec::new(), 0, false);
    while let Some(&byte) = bytes.get(at) {
        let (start, rest) = (at, &bytes[at..]);
        at += 1;
        match byte {
            b'#' => at = start + span(rest, |byte| byte != b'\n'),
            b'\\' if rest.starts_with(b"\\\n") => at += 1,
            b'\n' if !in_list => tokens.push(Token::LineEnd),
            _ if byte.is_ascii_whitespace() => {}
            b'"' | b'\'' => {
                let quote = &rest[..if rest.starts_with(&[byte; 3]) { 3 } else { 1 }];
                let ends =
                    |rest: &[u8]| rest.starts_with(quote) || (quote.len() == 1 && rest[0] == b'\n');
                let end = scan(bytes, start + quote.len(), ends);
                tokens.push(Token::Text(slice(start + quote.len(), end)));
                at = if bytes.get(end) == Some(&b'\n') { end } else { end + quote.len() };
            }
            _ if is_name_byte(byte) => {
                at = start + span(rest, is_name_byte);
                tokens.push(Token::Name(slice(start, at)));
            }
            _ => {
                let opens = byte == b'(' && tokens.last() == Some(&Token::Name("import"));
                in_list = opens || (in_list && byte == b',');
                tokens.push(Token::Sign(byte));
            }
        }
    }
    tokens
}
