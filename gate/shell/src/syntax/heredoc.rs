//! Heredocs, whose bodies come after the line that opens them.

use std::cell::OnceCell;
use std::mem;
use std::rc::Rc;

use super::cursor::{Parsed, Parser, ends_word};
use super::words::Within;
use super::{Part, Word};

pub(super) struct Pending {
    delimiter: String,
    /// A quoted delimiter makes the body plain text.
    quoted: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
    /// Its position among the texts of the layout.
    position: usize,
}

impl Parser<'_> {
    /// Reads a delimiter, and gives the place where its body will be.
    pub(super) fn heredoc(&mut self, strips_tabs: bool) -> Parsed<Rc<OnceCell<Word>>> {
        let (mut delimiter, mut quoted) = (String::new(), false);
        while let Some(byte) = self.peek().filter(|byte| !ends_word(*byte)) {
            if self.eat("\\\n") {
                continue;
            }
            quoted |= matches!(byte, b'\'' | b'"' | b'\\');
            match byte {
                b'$' if matches!(self.ahead(1), Some(b'\'' | b'"')) => drop(self.take(1)),
                b'\'' => delimiter += self.single_quotes()?,
                b'"' => {
                    self.take(1);
                    while !self.eat("\"") {
                        if matches!(self.rest().as_bytes(), [b'\\', b'"' | b'\\' | b'$' | b'`', ..])
                        {
                            self.take(1);
                        }
                        self.peek().ok_or_else(|| self.missing("\""))?;
                        delimiter += self.take_char();
                    }
                }
                _ => {
                    self.eat("\\");
                    delimiter += self.take_char();
                }
            }
        }
        let body = Rc::new(OnceCell::new());
        let position = self.note_input(None);
        self.pending.push(Pending {
            delimiter,
            quoted,
            strips_tabs,
            body: Rc::clone(&body),
            position,
        });
        Ok(body)
    }

    pub(super) fn heredoc_bodies(&mut self) -> Parsed<()> {
        for heredoc in mem::take(&mut self.pending) {
            let text = self.heredoc_text(&heredoc);
            let body = if heredoc.quoted {
                vec![Part::Quoted(text)]
            } else {
                self.nested(|outer| Parser::new(&text, outer.depth).parts(Within::Heredoc))?
            };
            heredoc.body.get_or_init(|| body);
        }
        Ok(())
    }

    /// The lines before the delimiter. Like bash, this accepts the end of the source in its place.
    fn heredoc_text(&mut self, heredoc: &Pending) -> String {
        let start = self.at;
        let mut text = "";
        while self.peek().is_some() {
            if heredoc.strips_tabs {
                self.take_while(|byte| byte == b'\t');
            }
            let after = || self.rest().strip_prefix(&heredoc.delimiter);
            if self.substitutions > 0 && after().is_some_and(|after| after.starts_with(')')) {
                self.take(heredoc.delimiter.len());
                break;
            }
            if self.heredoc_line_is(&heredoc.delimiter, !heredoc.quoted) {
                break;
            }
            text = self.since(start);
        }
        self.note_heredoc(heredoc.position, start, text, heredoc.quoted);
        if !heredoc.strips_tabs {
            return text.to_owned();
        }
        text.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect()
    }

    /// Takes one line, which goes on after a backslash if `joins`, and compares it.
    fn heredoc_line_is(&mut self, delimiter: &str, joins: bool) -> bool {
        let mut wanted = Some(delimiter);
        loop {
            let rest = self.rest().as_bytes();
            let line = self.take(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
            let backslashes = line.bytes().rev().take_while(|byte| *byte == b'\\').count();
            let goes_on = self.eat("\n") && joins && backslashes % 2 == 1;
            match line.strip_suffix('\\').filter(|_| goes_on) {
                Some(piece) => wanted = wanted.and_then(|wanted| wanted.strip_prefix(piece)),
                None => return wanted == Some(line),
            }
        }
    }
}
