//! From words to the fields that a program receives.

use std::mem;

use super::braces::Atom;
use super::{Input, Walker};
use crate::syntax::{List, Part, Word, name_length};
use crate::{marks, paths};

/// The fields made so far.
#[derive(Default)]
pub(super) struct Fields {
    done: Vec<String>,
    /// Absent until something, if only a pair of quotes, starts it.
    current: Option<String>,
    /// Whether it makes one text, with no splitting and no globs, as an assignment does.
    is_text: bool,
}

impl Fields {
    pub(super) fn push(&mut self, text: &str) {
        self.with_room_for(text).push_str(text);
    }

    fn with_room_for(&mut self, text: &str) -> &mut String {
        self.current.get_or_insert_with(|| String::with_capacity(text.len()))
    }

    fn push_bare(&mut self, text: &str) {
        match self.is_text {
            true => self.push(text),
            false if text.is_empty() => {}
            false => marks::push_active(self.with_room_for(text), text),
        }
    }

    pub(super) fn part(&mut self) {
        if self.is_text {
            self.push(" ");
        } else {
            self.done.extend(self.current.take());
        }
    }
}

fn has_brace(text: &str) -> bool {
    text.bytes().any(|byte| byte == b'{')
}

impl Walker<'_> {
    pub(super) fn fields(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Fields { done: Vec::with_capacity(words.len()), ..Fields::default() };
        for word in words {
            if word.iter().any(|part| matches!(part, Part::Bare(text) if has_brace(text))) {
                self.push_braced(word, &mut fields);
            } else {
                self.push_word(word, &mut fields);
                fields.part();
            }
        }
        fields.done
    }

    /// A word as one text.
    pub(super) fn text(&mut self, word: &[Part]) -> String {
        let mut fields = Fields { is_text: true, ..Fields::default() };
        self.push_word(word, &mut fields);
        fields.current.unwrap_or_default()
    }

    fn push_braced(&mut self, word: &[Part], fields: &mut Fields) {
        let mut atoms = Vec::new();
        for part in word {
            match part {
                Part::Bare(text) => atoms.extend(text.chars().map(Atom::Char)),
                part => atoms.push(Atom::Part(part)),
            }
        }
        for atoms in self.braces(atoms) {
            let (mut bare, mut is_first) = (String::new(), true);
            for atom in atoms {
                match atom {
                    Atom::Char(c) => bare.push(c),
                    Atom::Part(part) => {
                        self.push_bare(&mem::take(&mut bare), is_first, false, fields);
                        is_first = false;
                        self.push_part(part, fields);
                    }
                }
            }
            self.push_bare(&bare, is_first, true, fields);
            fields.part();
        }
    }

    pub(super) fn push_word(&mut self, word: &[Part], fields: &mut Fields) {
        for (at, part) in word.iter().enumerate() {
            match part {
                Part::Bare(text) => self.push_bare(text, at == 0, at + 1 == word.len(), fields),
                part => self.push_part(part, fields),
            }
        }
    }

    /// Unquoted text, with `~` expanded at the start of a word and after `name=`.
    fn push_bare(&mut self, text: &str, is_first: bool, is_last: bool, fields: &mut Fields) {
        self.charge(text.len() + size_of::<String>());
        if !is_first || !text.bytes().any(|byte| byte == b'~') {
            return fields.push_bare(text);
        }
        let name = name_length(text);
        let (lead, rest) =
            text.split_at(if name > 0 && text[name..].starts_with('=') { name + 1 } else { 0 });
        if let Some(rest) = rest.strip_prefix('~')
            && let Some(end) = rest.find('/').or(is_last.then_some(rest.len()))
            && let Some(folder) = self.tilde(&rest[..end])
        {
            fields.push(lead);
            fields.push(&folder);
            return fields.push_bare(&rest[end..]);
        }
        fields.push_bare(text);
    }

    fn tilde(&mut self, user: &str) -> Option<String> {
        Some(match user {
            "" => self.values("HOME").first().cloned().unwrap_or_else(|| self.home()),
            "+" => self.values("PWD").concat(),
            "-" => self.values("OLDPWD").concat(),
            _ if name_length(user) == 0 => return None,
            _ => match self.home() {
                home if paths::name(&home) == user => home,
                _ if user == "root" => "/root".to_owned(),
                home => paths::join(paths::parent(&home), user),
            },
        })
    }

    fn push_part(&mut self, part: &Part, fields: &mut Fields) {
        if self.halted {
            return;
        }
        match part {
            Part::Bare(text) | Part::Quoted(text) => self.push_value(text, true, fields),
            Part::Parameter { parameter, quoted } => {
                self.push_parameter(parameter, *quoted, fields)
            }
            Part::Substitution { list, quoted } => {
                let output = self.output_of(list, &Input::Inherited);
                self.push_value(output.trim_end_matches('\n'), *quoted, fields);
            }
            Part::Process(list) => {
                // `>(…)` is fed by the command that it stands in.
                let output = self.output_of(list, &Input::Text(marks::unknown("").into()));
                fields.push(&marks::pipe(self.pipes.len()));
                self.pipes.push(output.into());
            }
            Part::Arithmetic(word) => {
                let sum = self.text(word);
                self.calculate(&sum);
                fields.push(&marks::plain(""));
            }
            Part::Array(words) => {
                self.fields(words);
                fields.push(&marks::unknown(""));
            }
        }
    }

    /// The result of an expansion, which is split and globbed unless it is quoted.
    pub(super) fn push_value(&mut self, value: &str, quoted: bool, fields: &mut Fields) {
        self.charge(value.len() + 1);
        if quoted || fields.is_text {
            return fields.push(if self.halted { "" } else { value });
        }
        let separators =
            self.assigned("IFS").filter(|set| set.len() < 16).unwrap_or(" \t\n").to_owned();
        for (at, piece) in value.split(|c| !marks::is_mark(c) && separators.contains(c)).enumerate()
        {
            if self.halted {
                return;
            } else if at > 0 {
                self.charge(size_of::<String>());
                fields.part();
            }
            fields.push_bare(piece);
        }
    }

    fn output_of(&mut self, list: &List, input: &Input) -> String {
        let ended = self.aside(|walker| {
            if walker.state.memory.exits_on_error {
                walker.memory().exits_on_error = false;
            }
            walker.list(list, input)
        });
        self.deliver(&ended.output, None);
        ended.output
    }

    /// Arithmetic that assigns leaves some number in the variables that it names.
    pub(super) fn calculate(&mut self, sum: &str) {
        if !["=", "++", "--"].iter().any(|operator| sum.contains(operator)) {
            return;
        }
        for name in sum.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            if self.assigned(name).is_some_and(|value| value.parse::<i64>().is_ok()) {
                self.set(name, vec![marks::plain(name)]);
            }
        }
    }
}
