//! What starts with `$` or a backtick.

use std::mem;

use super::cursor::{Parsed, Parser};
use super::words::{Within, push_text};
use super::{List, Parameter, Part, Word, name_length, unescape};

/// Longer ones first.
const OPERATORS: [&str; 19] = [
    ":-", ":=", ":?", ":+", "##", "%%", "//", "-", "=", "?", "+", "#", "%", "/", ":", "^", ",",
    "@", "*",
];

impl Parser<'_> {
    pub(super) fn dollar(&mut self, quoted: bool, word: &mut Word) -> Parsed<()> {
        if let Some(sum) = self.arithmetic("$((")? {
            word.push(sum);
            return Ok(());
        }
        self.take(1);
        while self.eat("\\\n") {}
        let part = match self.peek() {
            Some(b'(') => {
                self.take(1);
                Part::Substitution { list: self.substitution()?, quoted }
            }
            Some(b'{') if matches!(self.ahead(1), Some(b' ' | b'\t' | b'\n' | b'|')) => {
                self.take(1);
                self.eat("|");
                Part::Substitution { list: self.list_until("}")?, quoted }
            }
            Some(b'{') => {
                let parameter = Box::new(self.nested(|parser| parser.braced(quoted))?);
                Part::Parameter { parameter, quoted }
            }
            Some(b'[') => {
                self.take(1);
                Part::Arithmetic(self.nested(|parser| parser.parts(Within::Brackets))?)
            }
            Some(b'\'') if !quoted => {
                let from = self.at + 1;
                let text = self.escaped_quotes()?;
                self.note_literal(from..self.at - 1);
                Part::Quoted(text)
            }
            Some(b'"') if !quoted => return self.double_quotes(word),
            _ => match self.parameter_name(false) {
                name if name.is_empty() => {
                    push_text(word, "$", true);
                    return Ok(());
                }
                name => {
                    let parameter = Box::new(Parameter { name, ..Parameter::default() });
                    Part::Parameter { parameter, quoted }
                }
            },
        };
        word.push(part);
        Ok(())
    }

    /// The commands after `$(` or `<(`. Heredocs that were opened outside do not start in here.
    pub(super) fn substitution(&mut self) -> Parsed<List> {
        let outer = mem::take(&mut self.pending);
        self.substitutions += 1;
        let list = self.list_until(")");
        self.substitutions -= 1;
        self.pending.splice(..0, outer);
        list
    }

    /// Arithmetic that starts with `opener`, unless its brackets turn out to be two subshells'.
    pub(super) fn arithmetic(&mut self, opener: &str) -> Parsed<Option<Part>> {
        if !self.rest().strip_prefix(opener).is_some_and(closes_twice) {
            return Ok(None);
        }
        self.take(opener.len());
        let sum = self.nested(|parser| parser.parts(Within::Parentheses))?;
        self.close(")")?;
        // Single quotes hide no substitution from arithmetic.
        let mut parts = Word::new();
        for part in sum {
            match part {
                Part::Quoted(text) if text.contains(['$', '`']) => {
                    parts.extend(
                        self.nested(|outer| {
                            Parser::new(&text, outer.depth).parts(Within::Heredoc)
                        })?,
                    );
                }
                part => parts.push(part),
            }
        }
        Ok(Some(Part::Arithmetic(parts)))
    }

    fn parameter_name(&mut self, braced: bool) -> String {
        let name = match self.peek() {
            Some(b'0'..=b'9') if braced => self.take_while(|byte| byte.is_ascii_digit()),
            Some(b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => self.take(1),
            _ => self.take(name_length(self.rest())),
        };
        name.to_owned()
    }

    fn braced(&mut self, quoted: bool) -> Parsed<Parameter> {
        self.take(1);
        let mut parameter = Parameter::default();
        if matches!(self.peek(), Some(b'#' | b'!')) && self.ahead(1) != Some(b'}') {
            parameter.prefix = self.take(1).chars().next();
        }
        if !self.rest().starts_with("$(") && !self.rest().starts_with("${") {
            parameter.name = self.parameter_name(true);
        }
        if self.eat("[") {
            parameter.subscript = Some(self.parts(Within::Brackets)?);
        }
        parameter.operator = OPERATORS.into_iter().find(|op| self.eat(op)).unwrap_or_default();
        // In a pattern, quotes count even between double quotes.
        let quoted = quoted && !parameter.operator.starts_with(['#', '%', '/']);
        parameter.operand = self.parts(Within::Braces { quoted })?;
        Ok(parameter)
    }

    /// The text of `$'…'`.
    fn escaped_quotes(&mut self) -> Parsed<String> {
        let text = unescape(self.up_to_unescaped(b'\'')?);
        Ok(text.split('\0').next().unwrap_or_default().to_owned())
    }

    pub(super) fn backticks(&mut self, within: Within) -> Parsed<Part> {
        let quoted = matches!(within, Within::DoubleQuotes | Within::Braces { quoted: true });
        let mut chars = self.up_to_unescaped(b'`')?.chars().peekable();
        let mut source = String::new();
        while let Some(c) = chars.next() {
            let escapable =
                |next: &char| matches!(next, '$' | '`' | '\\') || (quoted && *next == '"');
            source.push(chars.next_if(|next| c == '\\' && escapable(next)).unwrap_or(c));
        }
        let mut list = List::new();
        self.nested(|outer| Parser::new(&source, outer.depth).script(&mut list))?;
        Ok(Part::Substitution { list, quoted: quoted || within == Within::Heredoc })
    }

    /// The raw text between the `quote` here and the next one without a backslash.
    fn up_to_unescaped(&mut self, quote: u8) -> Parsed<&str> {
        self.take(1);
        let start = self.at;
        loop {
            self.take_while(|byte| byte != quote && byte != b'\\');
            let text = self.since(start);
            match self.take(1) {
                "" => return Err(self.missing(&char::from(quote).to_string())),
                "\\" => drop(self.take_char()),
                _ => return Ok(text),
            }
        }
    }
}

/// Whether the bracket that is open before `text` is closed by `))`.
fn closes_twice(text: &str) -> bool {
    // Anything longer is read as subshells, which hides nothing.
    const LONGEST: usize = 4_096;
    let mut bytes = text.bytes().take(LONGEST);
    let mut open = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'\'' | b'"' => drop(bytes.find(|other| *other == byte)),
            b'(' => open += 1,
            b')' if open == 0 => return bytes.next() == Some(b')'),
            b')' => open -= 1,
            _ => {}
        }
    }
    false
}
