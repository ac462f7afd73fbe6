//! Where a line spells out the text that it hands on, and which of its commands receive that.
//!
//! The syntax tree holds no positions, since reading a call needs none. The parser notes them here
//! only when it is asked to.

use std::ops::Range;

use super::cursor::Parser;
use super::words::Within;
use super::{List, Operand, Redirect, bare};
use crate::limits::{MAX_COMMANDS, MAX_LENGTH};

type Span = Range<usize>;

/// The places in a command line. What stands between backticks is not looked into.
#[derive(Debug, Default)]
pub struct Layout {
    /// The words of each simple command, in the order in which the commands end.
    pub commands: Vec<Vec<Spelled>>,
    pub texts: Vec<WrittenText>,
    /// The literal parts so far, each with the depth at which it stands.
    literals: Vec<(usize, Span)>,
}

/// A word, or the body of a heredoc.
#[derive(Clone, Debug, Default)]
pub struct Spelled {
    pub span: Span,
    /// Its parts that are neither quotes nor expansions.
    pub literals: Vec<Span>,
}

/// A heredoc, a here-string, or the arguments of `echo` or `printf`.
#[derive(Debug, Default)]
pub struct WrittenText {
    pub words: Vec<Spelled>,
    /// Whether it goes to a file or a program, and is not just shown.
    pub is_sent: bool,
    /// The commands on whose input it may arrive, as positions in [`Layout::commands`].
    pub readers: Vec<Span>,
    /// The words that name the files to which it may be redirected.
    pub files: Vec<Span>,
}

/// How far the parser and its layout had come when something began.
#[derive(Clone, Copy, Default)]
pub(super) struct Start {
    at: usize,
    literals: usize,
    texts: usize,
    commands: usize,
}

impl Layout {
    /// `None` if the line is too long to be read. After a fault, it holds what came before that.
    pub fn of(line: &str) -> Option<Self> {
        if line.chars().nth(MAX_LENGTH).is_some() {
            return None;
        }
        let mut parser = Parser::new(line, 0);
        parser.layout = Some(Box::default());
        _ = parser.script(&mut List::new());
        parser.layout.map(|layout| *layout).filter(|layout| layout.commands.len() <= MAX_COMMANDS)
    }
}

/// Each of these does nothing unless the parser has a layout.
impl Parser<'_> {
    pub(super) fn start(&self) -> Start {
        self.layout.as_ref().map_or_else(Start::default, |layout| Start {
            at: self.at,
            literals: layout.literals.len(),
            texts: layout.texts.len(),
            commands: layout.commands.len(),
        })
    }

    pub(super) fn note_literal(&mut self, span: Span) {
        let Some(layout) = &mut self.layout else { return };
        match layout.literals.last_mut() {
            Some((depth, last)) if *depth == self.depth && last.end == span.start => {
                last.end = span.end;
            }
            _ => layout.literals.push((self.depth, span)),
        }
    }

    /// The word that has been read since `start`.
    pub(super) fn spelled(&mut self, start: Start) -> Option<Spelled> {
        let literals = self.layout.as_mut()?.literals.drain(start.literals..);
        let own = literals.filter(|(depth, _)| *depth == self.depth);
        Some(Spelled { span: start.at..self.at, literals: own.map(|(_, span)| span).collect() })
    }

    /// Notes a text for a command's input, and gives its position.
    pub(super) fn note_input(&mut self, word: Option<Spelled>) -> usize {
        let Some(layout) = &mut self.layout else { return 0 };
        let words = word.into_iter().collect();
        layout.texts.push(WrittenText { words, is_sent: true, ..WrittenText::default() });
        layout.texts.len() - 1
    }

    /// Notes that `body`, which starts `at`, is that of the heredoc at `position`.
    pub(super) fn note_heredoc(&mut self, position: usize, at: usize, body: &str, quoted: bool) {
        let Some(text) = self.layout.as_mut().and_then(|it| it.texts.get_mut(position)) else {
            return;
        };
        let mut inner = Parser::new(body, self.depth);
        inner.layout = Some(Box::default());
        if quoted {
            inner.note_literal(0..body.len());
        } else {
            _ = inner.parts(Within::Heredoc);
        }
        let literals = inner.spelled(Start::default()).unwrap_or_default().literals;
        let literals = literals.iter().map(|span| at + span.start..at + span.end).collect();
        text.words.push(Spelled { span: at..at + body.len(), literals });
    }

    /// Notes a simple command that began at `start` and ends here.
    pub(super) fn note_command(&mut self, start: Start, name: Option<&str>, words: Vec<Spelled>) {
        let Some(layout) = &mut self.layout else { return };
        let position = layout.commands.len();
        for text in &mut layout.texts[start.texts..] {
            // A text that has a reader already lies in a substitution, and so becomes an argument.
            if text.is_sent && text.readers.is_empty() {
                text.readers.push(position..position + 1);
            }
        }
        if matches!(name.and_then(|name| name.rsplit('/').next()), Some("echo" | "printf")) {
            layout.texts.push(WrittenText { words: words[1..].to_vec(), ..WrittenText::default() });
        }
        layout.commands.push(words);
    }

    /// Notes that what has been written since `start` goes on as a file, such as `<(…)` makes.
    pub(super) fn note_sent(&mut self, start: Start) {
        let texts = self.layout.iter_mut().flat_map(|layout| &mut layout.texts[start.texts..]);
        texts.for_each(|text| text.is_sent = true);
    }

    /// Notes the `files` to which a command that began at `start` sends its output.
    pub(super) fn note_files(&mut self, start: Start, files: &[Span]) {
        let texts = self.layout.iter_mut().flat_map(|layout| &mut layout.texts[start.texts..]);
        for text in texts {
            text.is_sent |= !files.is_empty();
            text.files.extend(files.last().cloned());
        }
    }

    /// The word of the `redirect` that has just been read, if it names a file for the output.
    pub(super) fn output_file(&self, redirect: &Redirect) -> Option<Span> {
        let Operand::Word(word) = &redirect.operand else { return None };
        let is_output = matches!(redirect.op, ">" | ">>" | ">|" | "&>" | "&>>")
            && matches!(redirect.descriptor.as_str(), "" | "1");
        let is_shown = matches!(bare(word), Some("/dev/stdout" | "/dev/stderr" | "/dev/tty"));
        (self.layout.is_some() && is_output && !is_shown).then_some(self.operand_at..self.at)
    }

    /// Notes a pipeline that began at `start` and ends here. `pipes` are where its later commands began.
    pub(super) fn note_pipeline(&mut self, start: Start, pipes: &[Start]) {
        let Some(layout) = &mut self.layout else { return };
        let mut first = start.texts;
        for pipe in pipes {
            for text in &mut layout.texts[first..pipe.texts] {
                text.is_sent = true;
                text.readers.push(pipe.commands..layout.commands.len());
            }
            first = pipe.texts;
        }
    }
}
