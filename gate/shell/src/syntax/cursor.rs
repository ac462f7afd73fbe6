//! The parser's place in the source.

use tallygate_core::text::one_line;

use super::heredoc::Pending;
use super::{Fault, Layout};
use crate::limits::MAX_DEPTH;

pub(super) type Parsed<T> = Result<T, Fault>;

pub(super) struct Parser<'s> {
    source: &'s str,
    pub(super) at: usize,
    pub(super) depth: usize,
    /// How many `$(` are open.
    pub(super) substitutions: usize,
    /// Heredocs whose bodies start on the next line.
    pub(super) pending: Vec<Pending>,
    /// Where the operand of the latest redirect starts.
    pub(super) operand_at: usize,
    /// Where things stand, if someone asks.
    pub(super) layout: Option<Box<Layout>>,
}

pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl<'s> Parser<'s> {
    pub(super) fn new(source: &'s str, depth: usize) -> Self {
        Self {
            source,
            at: 0,
            depth,
            substitutions: 0,
            pending: Vec::new(),
            operand_at: 0,
            layout: None,
        }
    }

    pub(super) fn rest(&self) -> &'s str {
        self.source.get(self.at..).unwrap_or_default()
    }

    pub(super) fn since(&self, start: usize) -> &'s str {
        self.source.get(start..self.at).unwrap_or_default()
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.ahead(0)
    }

    pub(super) fn ahead(&self, bytes: usize) -> Option<u8> {
        self.source.as_bytes().get(self.at + bytes).copied()
    }

    pub(super) fn take(&mut self, bytes: usize) -> &'s str {
        let start = self.at;
        self.at = (start + bytes).min(self.source.len());
        self.since(start)
    }

    pub(super) fn take_char(&mut self) -> &'s str {
        self.take(self.rest().chars().next().map_or(0, char::len_utf8))
    }

    pub(super) fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'s str {
        self.take(self.rest().bytes().take_while(|byte| keep(*byte)).count())
    }

    #[inline]
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let rest = self.source.as_bytes().get(self.at..).unwrap_or_default();
        let found = rest.starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// The next word if it is short and plain enough to be a reserved one.
    pub(super) fn keyword(&self) -> &'s str {
        const LONGEST: usize = "function".len();
        let rest = self.rest();
        let plain = |(at, byte): &(usize, u8)| {
            !ends_word(*byte) && !rest.as_bytes()[*at..].starts_with(b"\\\n")
        };
        let length = rest.bytes().enumerate().take(LONGEST + 1).take_while(plain).count();
        rest.get(..length).unwrap_or_default()
    }

    pub(super) fn eat_keyword(&mut self, word: &str) -> bool {
        self.keyword() == word && self.eat(word)
    }

    /// Takes `closer`, a reserved word or a bracket.
    pub(super) fn close(&mut self, closer: &str) -> Parsed<()> {
        let found = if closer == ")" { self.eat(closer) } else { self.eat_keyword(closer) };
        if found { Ok(()) } else { Err(self.missing(closer)) }
    }

    /// Skips spaces, joined lines and a comment.
    pub(super) fn skip_blanks(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t') => self.at += 1,
                Some(b'\\') if self.ahead(1) == Some(b'\n') => self.at += 2,
                Some(b'#') => drop(self.take_while(|byte| byte != b'\n')),
                _ => return,
            }
        }
    }

    /// Skips line breaks too, and reads the heredocs that start after them.
    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.heredoc_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }

    /// Runs `parse` one level deeper. All recursion goes through here.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn missing(&self, what: &str) -> Fault {
        Fault::Syntax(format!("`{what}` is missing {}", self.place()))
    }

    pub(super) fn unexpected(&self) -> Fault {
        Fault::Syntax(format!("a word or command is missing {}", self.place()))
    }

    fn place(&self) -> String {
        match self.rest() {
            "" => "at the end".to_owned(),
            rest => {
                let line = self.since(0).matches('\n').count() + 1;
                format!("on line {line}, before `{}`", one_line(rest, 20))
            }
        }
    }
}
