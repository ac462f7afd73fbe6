//! Lists, pipelines, simple commands and redirects.

use super::cursor::{Parsed, Parser, ends_word};
use super::words::Within;
use super::{
    Assignment, Body, Chain, Command, Fault, Join, List, Operand, Pipeline, Redirect, bare,
    name_length,
};

/// Longer ones first.
const REDIRECTS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];

impl Parser<'_> {
    pub(super) fn script(&mut self, list: &mut List) -> Parsed<()> {
        self.chains(list)?;
        match self.peek() {
            None => Ok(()),
            Some(_) => {
                let stray = Some(self.keyword()).filter(|word| !word.is_empty());
                let stray = stray.unwrap_or_else(|| self.take_char());
                Err(Fault::Syntax(format!("`{stray}` is out of place")))
            }
        }
    }

    /// Commands up to a closing word or bracket, which is left in place.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = List::new();
        self.nested(|parser| parser.chains(&mut list))?;
        Ok(list)
    }

    fn chains(&mut self, list: &mut List) -> Parsed<()> {
        loop {
            self.skip_lines()?;
            if self.at_closer() {
                return Ok(());
            }
            let mut chain = self.chain()?;
            chain.background = self.eat("&");
            let parted = chain.background
                || self.peek() == Some(b'\n')
                || (!self.at_closer() && self.eat(";"));
            list.push(chain);
            if !parted {
                return Ok(());
            }
        }
    }

    fn at_closer(&self) -> bool {
        match self.peek() {
            None | Some(b')') => true,
            Some(b';') => matches!(self.ahead(1), Some(b';' | b'&')),
            Some(_) => matches!(
                self.keyword(),
                "then" | "elif" | "else" | "fi" | "do" | "done" | "esac" | "}"
            ),
        }
    }

    fn chain(&mut self) -> Parsed<Chain> {
        let mut chain = Chain { first: self.pipeline()?, rest: Vec::new(), background: false };
        loop {
            let join = match () {
                () if self.eat("&&") => Join::And,
                () if self.eat("||") => Join::Or,
                () => return Ok(chain),
            };
            self.skip_lines()?;
            chain.rest.push((join, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut pipeline = Pipeline { negated: false, commands: Vec::with_capacity(1) };
        let start = self.at;
        loop {
            if self.eat_keyword("!") {
                pipeline.negated = !pipeline.negated;
            } else if !self.eat_time() {
                break;
            }
            self.skip_blanks();
        }
        if self.at > start && matches!(self.peek(), None | Some(b'\n' | b';')) {
            return Ok(pipeline);
        }
        let (first, mut pipes) = (self.start(), Vec::new());
        loop {
            pipeline.commands.push(self.command()?);
            if self.rest().starts_with("||") || !(self.eat("|&") || self.eat("|")) {
                self.note_pipeline(first, &pipes);
                return Ok(pipeline);
            }
            self.skip_lines()?;
            pipes.extend(self.layout.is_some().then(|| self.start()));
        }
    }

    /// Takes the reserved word `time`. With options of its own it is the program, a wrapper.
    fn eat_time(&mut self) -> bool {
        let start = self.at;
        if !self.eat_keyword("time") {
            return false;
        }
        for option in ["-p", "--"] {
            self.skip_blanks();
            self.eat_keyword(option);
        }
        if self.peek() == Some(b'-') {
            self.at = start;
        }
        self.at > start
    }

    pub(super) fn command(&mut self) -> Parsed<Command> {
        let start = self.start();
        let Some(body) = self.compound()? else { return self.simple() };
        let (mut redirects, mut files) = (Vec::new(), Vec::new());
        self.skip_blanks();
        while let Some(redirect) = self.redirect()? {
            files.extend(self.output_file(&redirect));
            redirects.push(redirect);
            self.skip_blanks();
        }
        self.note_files(start, &files);
        Ok(Command { body, redirects })
    }

    fn simple(&mut self) -> Parsed<Command> {
        if self.at_closer() {
            return Err(self.unexpected());
        }
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        let (start, began, mut spelled, mut files) =
            (self.at, self.start(), Vec::new(), Vec::new());
        loop {
            if let Some(redirect) = self.redirect()? {
                files.extend(self.output_file(&redirect));
                redirects.push(redirect);
            } else if !self.at_word() {
                break;
            } else if let Some(assignment) = self.assignment(words.is_empty())? {
                assignments.push(assignment);
            } else {
                let word_start = self.start();
                words.push(self.word()?);
                spelled.extend(self.spelled(word_start));
            }
            self.skip_blanks();
        }
        if let ([name], Some(b'(')) = (words.as_slice(), self.peek())
            && let Some(name) = bare(name).filter(|_| assignments.is_empty())
        {
            return Ok(Command { body: self.function(name.to_owned())?, redirects });
        }
        if self.at == start {
            return Err(self.unexpected());
        }
        self.note_command(began, words.first().and_then(|name| bare(name)), spelled);
        self.note_files(began, &files);
        Ok(Command { body: Body::Simple { assignments, words }, redirects })
    }

    pub(super) fn at_word(&self) -> bool {
        match self.peek() {
            Some(b'<' | b'>') => self.ahead(1) == Some(b'('),
            byte => byte.is_some_and(|byte| !ends_word(byte)),
        }
    }

    fn assignment(&mut self, allowed: bool) -> Parsed<Option<Assignment>> {
        let rest = self.rest();
        let (name, after) = rest.split_at(if allowed { name_length(rest) } else { 0 });
        let assigns = |text: &str| text.starts_with('=') || text.starts_with("+=");
        let mut subscript = None;
        if name.is_empty() {
            return Ok(None);
        } else if assigns(after) {
            self.take(name.len());
        } else if after_subscript(after).is_some_and(assigns) {
            self.take(name.len() + 1);
            subscript = Some(self.parts(Within::Brackets)?);
        } else {
            return Ok(None);
        }
        let appends = self.eat("+");
        if !self.eat("=") {
            return Err(self.missing("="));
        }
        let value = if self.peek() == Some(b'(') { vec![self.array()?] } else { self.word()? };
        Ok(Some(Assignment { name: name.to_owned(), subscript, appends, value }))
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let rest = self.rest();
        let length = match rest.strip_prefix('{').map(|inner| inner.split_at(name_length(inner))) {
            Some((name, after)) if !name.is_empty() && after.starts_with('}') => name.len() + 2,
            _ => rest.bytes().take_while(u8::is_ascii_digit).count(),
        };
        let (descriptor, after) = rest.split_at(length);
        match after.as_bytes() {
            [b'<' | b'>', b'(', ..] => return Ok(None),
            [b'<' | b'>', ..] => {}
            [b'&', b'>', ..] if descriptor.is_empty() => {}
            _ => return Ok(None),
        }
        let Some(op) = REDIRECTS.into_iter().find(|op| after.starts_with(op)) else {
            return Ok(None);
        };
        self.take(length + op.len());
        self.skip_blanks();
        if !self.at_word() {
            return Err(match (self.unexpected(), self.peek()) {
                (Fault::Syntax(cause), None | Some(b'\n')) => Fault::Fatal(cause),
                (fault, _) => fault,
            });
        }
        let (at, start) = (self.at, self.start());
        let operand = match op {
            "<<" | "<<-" => Operand::Heredoc(self.heredoc(op == "<<-")?),
            _ => Operand::Word(self.word()?),
        };
        if op == "<<<" {
            let word = self.spelled(start);
            self.note_input(word);
        }
        self.operand_at = at;
        Ok(Some(Redirect { descriptor: descriptor.to_owned(), op, operand }))
    }
}

/// What follows the `[…]` that `text` starts with.
fn after_subscript(text: &str) -> Option<&str> {
    const LONGEST: usize = 256;
    let mut open = 0;
    for (at, byte) in text.strip_prefix('[')?.bytes().enumerate().take(LONGEST) {
        match byte {
            b'[' => open += 1,
            b']' if open == 0 => return text.get(at + 2..),
            b']' => open -= 1,
            _ => {}
        }
    }
    None
}
