//! Words and their quotes.

use super::cursor::{Parsed, Parser, ends_word};
use super::{Part, Word, bare, is_name};

/// What encloses the text being read, which decides where it ends and which quotes count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Command,
    DoubleQuotes,
    Heredoc,
    /// The operand in `${…}`.
    Braces {
        quoted: bool,
    },
    /// A subscript, or `$[…]`.
    Brackets,
    /// An extended glob, or arithmetic.
    Parentheses,
    /// The right side of `=~`.
    Regex,
}

impl Within {
    fn is_quoted(self) -> bool {
        matches!(self, Self::DoubleQuotes | Self::Heredoc | Self::Braces { quoted: true })
    }

    /// The bracket that nests in here, and what closes it.
    fn brackets(self) -> (Option<u8>, Option<u8>) {
        match self {
            Self::Command | Self::Heredoc => (None, None),
            Self::DoubleQuotes => (None, Some(b'"')),
            Self::Braces { .. } => (None, Some(b'}')),
            Self::Brackets => (Some(b'['), Some(b']')),
            Self::Parentheses | Self::Regex => (Some(b'('), Some(b')')),
        }
    }
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Parsed<Word> {
        self.parts(Within::Command)
    }

    /// Reads to the end of what encloses the text, and takes its closing quote or bracket.
    pub(super) fn parts(&mut self, within: Within) -> Parsed<Word> {
        let mut word = Word::with_capacity(1);
        let (quoted, (opener, closer)) = (within.is_quoted(), within.brackets());
        let mut open = 0_usize;
        while let Some(byte) = self.peek() {
            let from = self.at;
            match byte {
                b' ' | b'\t' | b'\n' | b')' | b'&' if within == Within::Regex && open == 0 => {
                    return Ok(word);
                }
                _ if Some(byte) == closer && open == 0 => {
                    self.take(1);
                    return Ok(word);
                }
                b'\\' => {
                    self.escape(within, &mut word);
                    self.note_literal(from..self.at);
                }
                b'$' => self.dollar(quoted, &mut word)?,
                b'`' => word.push(self.backticks(within)?),
                b'\'' if !quoted => {
                    push_text(&mut word, self.single_quotes()?, true);
                    self.note_literal(from + 1..self.at - 1);
                }
                b'"' if within != Within::Heredoc => self.double_quotes(&mut word)?,
                b'<' | b'>' if self.ahead(1) == Some(b'(') && takes_processes(within) => {
                    self.take(2);
                    let start = self.start();
                    word.push(Part::Process(self.substitution()?));
                    self.note_sent(start);
                }
                b'(' if within == Within::Command && opens_array(&word) => word.push(self.array()?),
                b'(' if within == Within::Command && opens_glob(&word) => {
                    self.extended_glob(&mut word)?;
                }
                _ if within == Within::Command && ends_word(byte) => return Ok(word),
                _ => {
                    open = open + usize::from(Some(byte) == opener)
                        - usize::from(Some(byte) == closer);
                    push_text(&mut word, self.plain_text(within), quoted);
                    self.note_literal(from..self.at);
                }
            }
        }
        match closer.filter(|_| within != Within::Regex) {
            Some(closer) => Err(self.missing(&char::from(closer).to_string())),
            None => Ok(word),
        }
    }

    /// One character, and the ordinary ones after it.
    fn plain_text(&mut self, within: Within) -> &str {
        let start = self.at;
        self.take_char();
        let rest = self.rest().as_bytes();
        match within {
            Within::Heredoc => {
                self.take(memchr::memchr3(b'\\', b'$', b'`', rest).unwrap_or(rest.len()))
            }
            Within::DoubleQuotes => self.take_while(|b| !matches!(b, b'\\' | b'$' | b'`' | b'"')),
            _ => self.take_while(|b| {
                !ends_word(b)
                    && !matches!(b, b'\\' | b'$' | b'`' | b'"' | b'\'' | b'[' | b']' | b'}')
            }),
        };
        self.since(start)
    }

    fn escape(&mut self, within: Within, word: &mut Word) {
        if self.eat("\\\n") {
            return;
        }
        self.take(1);
        let escapes = match (self.peek(), within) {
            (None, _) | (Some(b'"'), Within::Heredoc) => false,
            (Some(b'$' | b'`' | b'\\' | b'"'), _) | (Some(b'}'), Within::Braces { .. }) => true,
            _ => !within.is_quoted(),
        };
        push_text(word, if escapes { self.take_char() } else { "\\" }, true);
    }

    pub(super) fn single_quotes(&mut self) -> Parsed<&str> {
        self.take(1);
        let start = self.at;
        let length = self.rest().find('\'');
        self.take(length.map_or(self.rest().len(), |length| length + 1));
        let text = length.and_then(|length| self.since(start).get(..length));
        text.ok_or_else(|| self.missing("'"))
    }

    pub(super) fn double_quotes(&mut self, word: &mut Word) -> Parsed<()> {
        self.take(1);
        let inner = self.parts(Within::DoubleQuotes)?;
        if inner.is_empty() {
            push_text(word, "", true);
        }
        word.extend(inner);
        Ok(())
    }

    /// `@(a|b)` and its kind stand as `*`, which matches all that they could.
    fn extended_glob(&mut self, word: &mut Word) -> Parsed<()> {
        self.take(1);
        if let Some(Part::Bare(text)) = word.last_mut() {
            text.pop();
            text.push('*');
        }
        let inner = self.nested(|parser| parser.parts(Within::Parentheses))?;
        word.extend(inner.into_iter().filter(|p| !matches!(p, Part::Bare(_) | Part::Quoted(_))));
        Ok(())
    }
}

pub(super) fn push_text(word: &mut Word, text: &str, quoted: bool) {
    match (word.last_mut(), quoted) {
        (Some(Part::Bare(last)), false) | (Some(Part::Quoted(last)), true) => last.push_str(text),
        (_, false) => word.push(Part::Bare(text.to_owned())),
        (_, true) => word.push(Part::Quoted(text.to_owned())),
    }
}

fn takes_processes(within: Within) -> bool {
    matches!(within, Within::Command | Within::Braces { quoted: false })
}

/// Whether the word so far is the `name=` of `declare name=(…)`.
fn opens_array(word: &[Part]) -> bool {
    let name = bare(word).and_then(|text| text.strip_suffix('='));
    name.is_some_and(|name| is_name(name.trim_end_matches('+')))
}

fn opens_glob(word: &[Part]) -> bool {
    matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(['?', '*', '+', '@', '!']))
}
