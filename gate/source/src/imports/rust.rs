//! Imports in Rust: `use` and `extern crate`.

use std::collections::BTreeSet;

use tallygate_core::text::among;

use super::{is_word_byte, scan, span};

const ALWAYS_THERE: &str = "std core alloc proc_macro test crate self super";
/// The words that declare an item which `use` can name, and no path can start with.
const ITEMS: &str = "fn type const static struct union";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Sign(u8),
}

/// The names in one file that bear on its imports. Its scopes are not told apart.
#[derive(Default)]
pub(crate) struct Names<'a> {
    /// The first name of each imported path.
    roots: BTreeSet<&'a str>,
    /// The imported paths of one name, which may be an item's as well as a crate's.
    lone: BTreeSet<&'a str>,
    items: BTreeSet<&'a str>,
    /// Its modules and macros, and the crates that it renames.
    pub(crate) defined: BTreeSet<&'a str>,
    /// What its imports bring into scope.
    pub(crate) brought: BTreeSet<&'a str>,
    /// The paths from which it brings in every name, with `*`.
    pub(crate) globs: BTreeSet<Vec<&'a str>>,
}

impl<'a> Names<'a> {
    pub(crate) fn of(code: &'a str) -> Self {
        use Token::{Sign, Word};
        let (mut names, tokens) = (Self::default(), tokens(code));
        let mut rest = &tokens[..];
        while let [_, after @ ..] = rest {
            rest = match rest {
                // The text of these macros is code for somewhere else.
                [Word(name), Sign(b'!'), body @ ..] if is_quoting(name, body) => {
                    if let [Word(name), ..] = body {
                        names.defined.insert(name);
                    }
                    after_group(body)
                }
                [Word("mod"), Word(name), ..] => {
                    names.defined.insert(name);
                    after
                }
                [Word(kind), Word(name), ..] if among(ITEMS, kind) => {
                    names.items.insert(name);
                    after
                }
                [Word("extern"), Word("crate"), Word(name), more @ ..] => {
                    names.roots.insert(name);
                    if let [Word("as"), Word(alias), ..] = more {
                        names.defined.extend(Some(alias).filter(|alias| *alias != name));
                    }
                    more
                }
                [Word("use"), ..] => names.read_tree(after),
                _ => after,
            };
        }
        names
    }

    /// The roots that can only be other crates, going by this file. A type's name has a capital.
    pub(super) fn imports(&self) -> BTreeSet<String> {
        let is_outside = |root: &&&str| {
            root.starts_with(|c: char| c.is_ascii_lowercase())
                && !among(ALWAYS_THERE, root)
                && !self.defined.contains(**root)
                && !self.brought.contains(**root)
        };
        let lone = self.lone.difference(&self.items).filter(|_| self.globs.is_empty());
        self.roots.iter().chain(lone).filter(is_outside).map(|root| (*root).to_owned()).collect()
    }

    /// Reads what follows `use`, and gives what is left. Prose in a macro is no import.
    fn read_tree<'t>(&mut self, tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
        use Token::{Sign, Word};
        // The path so far, and its length at each open brace.
        let (mut path, mut branches) = (Vec::new(), Vec::new());
        let (mut rest, mut alias) = (tokens, None);
        loop {
            match rest {
                [Word("as"), Word(name), ..] => (alias, rest) = (Some(*name), &rest[1..]),
                [Word(_), Word(next), ..] if *next != "as" => return rest,
                [Word("self"), ..] if !path.is_empty() => {}
                [Word(name), ..] => path.push(*name),
                [Sign(b':'), ..] => {}
                [Sign(b'{'), ..] => branches.push(path.len()),
                [Sign(b'*'), ..] => {
                    self.globs.insert(path.clone());
                    path.push("*");
                }
                [Sign(sign @ (b',' | b'}' | b';')), ..] => {
                    self.note(&path, alias.take(), branches.last().is_some_and(|stem| *stem > 0));
                    path.truncate(branches.last().copied().unwrap_or_default());
                    if *sign == b';' || branches.is_empty() {
                        return rest;
                    } else if *sign == b'}' {
                        // The branch is done, and its stem names nothing by itself.
                        branches.pop();
                        path.push("*");
                    }
                }
                _ => return rest,
            }
            rest = &rest[1..];
        }
    }

    fn note(&mut self, path: &[&'a str], alias: Option<&'a str>, is_in_braces: bool) {
        let Some(root) = path.first() else { return };
        let is_lone = path.len() == 1 && !is_in_braces;
        (if is_lone { &mut self.lone } else { &mut self.roots }).insert(root);
        self.brought.extend(alias.or(path.last().copied()).filter(|name| name != root));
    }
}

/// `quote != x` starts as a macro does, and is none.
fn is_quoting(name: &str, after_mark: &[Token<'_>]) -> bool {
    (name == "macro_rules" || name.contains("quote"))
        && after_mark.first() != Some(&Token::Sign(b'='))
}

/// What follows the first group in brackets.
fn after_group<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        let closes = matches!(token, Token::Sign(b')' | b']' | b'}'));
        depth += i32::from(matches!(token, Token::Sign(b'(' | b'[' | b'{'))) - i32::from(closes);
        closes && depth <= 0
    });
    end.map_or(&[], |end| &tokens[end + 1..])
}

/// The code without its comments. A string or a character is one quote.
fn tokens(code: &str) -> Vec<Token<'_>> {
    let (bytes, mut tokens, mut at) = (code.as_bytes(), Vec::new(), 0);
    while let Some(rest @ [byte, ..]) = bytes.get(at..) {
        let (length, token) = match byte {
            _ if byte.is_ascii_whitespace() => (1, None),
            _ if rest.starts_with(b"//") => (span(rest, |byte| byte != b'\n'), None),
            _ if rest.starts_with(b"/*") => (block_comment(rest), None),
            _ if is_raw_name(rest) => (2, None),
            _ => match literal(rest) {
                Some(length) => (length, Some(Token::Sign(b'"'))),
                None if is_word_byte(*byte) => {
                    let length = span(rest, is_word_byte);
                    (length, code.get(at..at + length).map(Token::Word))
                }
                None => (1, Some(Token::Sign(*byte))),
            },
        };
        tokens.extend(token);
        at += length;
    }
    tokens
}

/// Whether a name such as `r#async` starts here.
fn is_raw_name(rest: &[u8]) -> bool {
    matches!(rest, [b'r', b'#', next, ..] if is_word_byte(*next))
}

/// The length of a comment, which may hold others.
fn block_comment(rest: &[u8]) -> usize {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 && at < rest.len() {
        let change =
            i32::from(rest[at..].starts_with(b"/*")) - i32::from(rest[at..].starts_with(b"*/"));
        depth += change;
        at += if change == 0 { 1 } else { 2 };
    }
    at
}

/// The length of the string or character that starts here. A lifetime is none.
fn literal(rest: &[u8]) -> Option<usize> {
    match rest {
        [b'"', ..] => Some(scan(rest, 1, |rest| rest[0] == b'"') + 1),
        [b'\'', b'\\', ..] => Some(scan(rest, 1, |rest| matches!(rest[0], b'\'' | b'\n')) + 1),
        [b'\'', _, after @ ..] => {
            let more = span(after, |byte| matches!(byte, 0x80..0xc0));
            (after.get(more) == Some(&b'\'')).then_some(more + 3)
        }
        [b'r', raw @ ..] | [b'b' | b'c', b'r', raw @ ..] => {
            let hashes = span(raw, |byte| byte == b'#');
            let text = raw[hashes..].strip_prefix(b"\"")?;
            let closes = |end: &[u8]| end[0] == b'"' && end[1..] == raw[..hashes];
            let end = text.windows(hashes + 1).position(closes).unwrap_or(text.len());
            Some(rest.len() - text.len() + end + hashes + 1)
        }
        _ => None,
    }
}
