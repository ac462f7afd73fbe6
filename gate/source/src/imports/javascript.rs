//! Imports in JavaScript and TypeScript.

use tallygate_core::text::among;

use super::{is_word_byte, scan, span};

/// A word after which a slash starts a regular expression.
const BEFORE_A_VALUE: &str = "return typeof case in of do else void delete throw yield await";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    Word(&'a str),
    /// A string, or a template without substitutions.
    Text(&'a str),
    Sign(u8),
    /// A regular expression, or a piece of a template.
    Other,
}

pub(super) fn imports(code: &str) -> impl Iterator<Item = String> {
    let tokens = tokens(code);
    (0..tokens.len())
        .filter_map(move |at| specifier(&tokens[..at], &tokens[at..]).map(str::to_owned))
}

fn specifier<'a>(before: &[Token<'a>], from_here: &[Token<'a>]) -> Option<&'a str> {
    use Token::{Sign, Text, Word};
    if matches!(before, [.., last, Sign(b'.')] if *last != Sign(b'.')) {
        return None;
    }
    match *from_here {
        [Word("require" | "import"), Sign(b'('), Text(name), Sign(b')' | b','), ..] => Some(name),
        // The text of a JSX element.
        _ if before.last() == Some(&Sign(b'>')) && closes_a_tag(from_here) => None,
        [Word("import"), Text(name), ..] => Some(name),
        [Word("import"), ..]
        | [Word("export"), Sign(b'*' | b'{'), ..]
        | [Word("export"), Word("type"), Sign(b'*' | b'{'), ..] => {
            from_clause(&from_here[1..]).map(|(name, _)| name)
        }
        _ => None,
    }
}

/// The specifier that ends a list of bindings, and what follows it.
fn from_clause<'t, 'a>(mut rest: &'t [Token<'a>]) -> Option<(&'a str, &'t [Token<'a>])> {
    use Token::{Sign, Text, Word};
    loop {
        rest = match rest {
            [Word("from"), Text(name), after @ ..] => return Some((name, after)),
            [Word("import" | "export"), ..] => return None,
            [Word(_) | Text(_) | Sign(b'{' | b'}' | b',' | b'*'), after @ ..] => after,
            _ => return None,
        };
    }
}

fn closes_a_tag(statement: &[Token<'_>]) -> bool {
    let after = match statement {
        [Token::Word("import"), Token::Text(_), after @ ..] => Some(after),
        [Token::Word("import" | "export"), rest @ ..] => from_clause(rest).map(|(_, after)| after),
        _ => None,
    };
    matches!(after, Some([Token::Sign(b'<'), ..] | [Token::Sign(b';'), Token::Sign(b'<'), ..]))
}

/// The code without its comments. It reads JSON with comments too.
pub(crate) fn tokens(code: &str) -> Vec<Token<'_>> {
    let mut lexer =
        Lexer { code, at: 0, tokens: Vec::new(), braces: Vec::new(), no_regex_before: 0 };
    while let Some(&byte) = code.as_bytes().get(lexer.at) {
        lexer.step(byte);
    }
    lexer.tokens
}

struct Lexer<'a> {
    code: &'a str,
    at: usize,
    tokens: Vec<Token<'a>>,
    /// For each open brace, whether it is a template's `${`.
    braces: Vec<bool>,
    /// The end of a line that has been searched in vain for the end of a regular expression.
    no_regex_before: usize,
}

impl<'a> Lexer<'a> {
    fn step(&mut self, byte: u8) {
        let (bytes, start) = (self.code.as_bytes(), self.at);
        let rest = &bytes[start..];
        self.at += 1;
        match byte {
            _ if byte.is_ascii_whitespace() => {}
            _ if rest.starts_with(b"//") || rest.starts_with(b"#!") => {
                self.at = start + span(rest, |byte| byte != b'\n');
            }
            _ if rest.starts_with(b"/*") => {
                let length = self.code[start + 2..].find("*/");
                self.at = length.map_or(bytes.len(), |length| start + length + 4);
            }
            // An apostrophe in the text of a JSX element opens a string that ends with its line.
            b'"' | b'\'' => {
                let end = scan(bytes, self.at, |rest| rest[0] == byte || rest[0] == b'\n');
                self.push_text(end);
            }
            b'`' => self.template(true),
            b'}' if self.braces.pop() == Some(true) => self.template(false),
            b'/' if self.regex() => self.tokens.push(Token::Other),
            _ if is_word_byte(byte) => {
                self.at = start + span(rest, is_word_byte);
                self.tokens.push(Token::Word(self.slice(start, self.at)));
            }
            _ => {
                self.braces.extend((byte == b'{').then_some(false));
                self.tokens.push(Token::Sign(byte));
            }
        }
    }

    fn template(&mut self, is_start: bool) {
        let bytes = self.code.as_bytes();
        let end = scan(bytes, self.at, |rest| rest[0] == b'`' || rest.starts_with(b"${"));
        if bytes.get(end) == Some(&b'$') {
            self.braces.push(true);
            self.tokens.extend([Token::Other, Token::Sign(b'{')]);
            self.at = end + 2;
        } else if is_start {
            self.push_text(end);
        } else {
            self.tokens.push(Token::Other);
            self.at = end + 1;
        }
    }

    /// Skips a regular expression, if the slash just read starts one.
    fn regex(&mut self) -> bool {
        let expects_a_value = match self.tokens.last() {
            Some(Token::Word(word)) => among(BEFORE_A_VALUE, word),
            Some(Token::Sign(sign)) => !b")]}<".contains(sign),
            last => last.is_none(),
        };
        if !expects_a_value || self.at < self.no_regex_before {
            return false;
        }
        let mut in_class = false;
        let end = scan(self.code.as_bytes(), self.at, |rest| {
            in_class = rest[0] == b'[' || (in_class && rest[0] != b']');
            rest[0] == b'\n' || (rest[0] == b'/' && !in_class)
        });
        let is_closed = self.code.as_bytes().get(end) == Some(&b'/');
        *(if is_closed { &mut self.at } else { &mut self.no_regex_before }) = end + 1;
        is_closed
    }

    fn push_text(&mut self, end: usize) {
        self.tokens.push(Token::Text(self.slice(self.at, end)));
        self.at = end + 1;
    }

    fn slice(&self, start: usize, end: usize) -> &'a str {
        self.code.get(start..end).unwrap_or_default()
    }
}
