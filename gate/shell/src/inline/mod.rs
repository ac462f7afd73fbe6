//! Plain calls in Python and JavaScript that delete, read, write or start something.
//!
//! This is no interpreter. It finds calls by name, outside strings and comments, and works out
//! arguments that are literal, or are built from literals in a simple way.

mod awk;
mod calls;
mod databases;
mod printing;
mod requests;
mod tokens;
mod unused;
mod values;

use std::borrow::Cow;

use tallygate_core::effects::How;

use crate::marks;
use crate::touch::Touch;
use crate::trace::{Passes, Printed};
use crate::walk::{Input, Invocation, Walker};
use calls::{Call, call_of, is_path_method};
use tokens::Token::{self, Name, Sign, Text};
pub(crate) use unused::what_may_run;
use values::{Values, arguments};

const MAX_ALIASES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Python,
    JavaScript,
    /// Perl and Ruby, in which only the calls that look like Python's are found.
    Other,
    Awk,
}

impl Language {
    /// Python and JavaScript also end a line at a carriage return that stands alone.
    pub(crate) fn with_plain_line_ends(self, code: &str) -> Cow<'_, str> {
        match matches!(self, Self::Python | Self::JavaScript) && code.contains('\r') {
            true => code.replace("\r\n", "\n").replace('\r', "\n").into(),
            false => code.into(),
        }
    }
}

/// What stands before the dot of the name that follows `before`.
fn owner<'t>(before: &'t [Token]) -> &'t str {
    match before {
        [.., Name(owner), Sign('.')] => owner,
        [
            ..,
            Name("require" | "__import__" | "import"),
            Sign('('),
            Text(module),
            Sign(')'),
            Sign('.'),
        ] => module,
        [.., Sign('.') | Name("def" | "function")] => "?",
        _ => "",
    }
}

/// The new name and the real one, if `tokens` start by renaming a module or a function.
fn alias_in<'t>(tokens: &'t [Token]) -> Option<(&'t str, &'t str)> {
    match tokens {
        [Name(real), Name("as"), Name(alias), ..] => Some((alias, real)),
        [Name(alias), Sign('='), Name("require"), Sign('('), Text(real), Sign(')'), ..]
        | [Name(alias), Name("from"), Text(real), ..] => Some((alias, real)),
        _ => None,
    }
}

/// Whether the arguments set `key` to true, in either language.
fn says(parts: &[&[Token]], key: &str) -> bool {
    let sets = |three: &[Token]| matches!(three, [Name(name), Sign('=' | ':'), Name("True" | "true")] if *name == key);
    parts.iter().any(|part| part.windows(3).any(sets))
}

/// Whether a command that `function` starts prints where the script does.
fn passes_output_on(function: &str, parts: &[&[Token]]) -> bool {
    let mut tokens = parts.iter().copied().flatten();
    match function {
        "system" | "call" | "check_call" | "run" | "Popen" | "execv" | "execvp" => {
            !tokens.any(|token| matches!(token, Name("capture_output" | "stdout")))
        }
        _ => tokens.any(|token| matches!(token, Text(text) if text == "inherit")),
    }
}

/// An argument without the keyword in front of it.
fn unnamed<'t, 'c>(part: &'t [Token<'c>]) -> &'t [Token<'c>] {
    if let [Name(_), Sign('='), value @ ..] = part { value } else { part }
}

impl Walker<'_> {
    /// Reads `code`, and gives what it prints as far as that matters. `words` are its file and its arguments.
    pub(crate) fn inline(
        &mut self,
        by: &str,
        code: &str,
        language: Language,
        words: &[&str],
    ) -> String {
        let is_telling = match language {
            Language::Awk => {
                code.contains(['|', '>']) || code.contains("system") || code.contains("ENVIRON")
            }
            _ => {
                calls::may_call(code, language)
                    || printing::may_show_variables(code)
                    || databases::may_tell(code)
                    || requests::may_ask(code)
            }
        };
        if !is_telling {
            return String::new();
        }
        self.charge(4 * code.len());
        let code = language.with_plain_line_ends(if self.halted { "" } else { code });
        let tokens = tokens::tokens(&code, language);
        if language == Language::Awk {
            return self.awk_program(by, &tokens);
        }
        let mut words = crate::programs::owned(words);
        if let Some(file) = words.first_mut() {
            *file = self
                .scripts
                .file()
                .map(str::to_owned)
                .or_else(|| self.sole_path(file))
                .unwrap_or_else(|| marks::unknown(""));
        }
        let mut values = Values { variables: Default::default(), home: self.home(), words };
        self.tell_databases(by, &tokens);
        let mut output = self.printed_variables(by, &tokens);
        let mut printing = 0..0;
        let mut aliases = Vec::new();
        let prepares = requests::prepares_requests(&tokens);
        let has_path_methods = language == Language::Python
            && tokens
                .windows(2)
                .any(|pair| matches!(pair, [Sign('.'), Name(name)] if is_path_method(name)));
        for at in 0..tokens.len() {
            let (before, rest) = tokens.split_at(at);
            let starts_term = !matches!(before.last(), Some(Sign('.')));
            let first_read = self.trace.reads.len();
            if let Some(length) = printing::printed_at(rest).map(<[_]>::len) {
                printing = at..at + length + 5;
            }
            match rest {
                _ if self.halted => break,
                _ if aliases.len() < MAX_ALIASES
                    && let Some(alias) = alias_in(rest) =>
                {
                    aliases.push(alias)
                }
                [Name(name), Sign('='), value @ ..]
                    if starts_term
                        && !matches!(before.last(), Some(Sign('(' | ',')))
                        && value.first() != Some(&Sign('=')) =>
                {
                    match values.leading(value) {
                        (value, [] | [Sign('\n' | ';' | ','), ..])
                            if value != marks::unknown("") =>
                        {
                            self.charge(value.len());
                            self.scripts.note_setting(name, &value);
                            values.variables.insert(name, value)
                        }
                        _ => values.variables.remove(name),
                    };
                }
                [Name("for"), Name(name), ..] | [Name("as"), Name(name), ..] => {
                    drop(values.variables.remove(name))
                }
                [Name(name), Sign('('), after @ ..] => {
                    let real =
                        |name| aliases.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
                    let function = (real(owner(before)), real(name));
                    self.inline_request((by, language, prepares), function, after, &values);
                    if let Some(call) = call_of(language, function.0, function.1) {
                        let parts = arguments(after).0;
                        let started = self.inline_call(by, (real(name), call), &parts, &values);
                        match printing.contains(&at) || passes_output_on(real(name), &parts) {
                            true => output += &started,
                            false => self.deliver(&started, None),
                        }
                    }
                }
                _ => {}
            }
            if has_path_methods && starts_term && matches!(rest, [Name(_) | Sign('('), ..]) {
                self.path_method(by, rest, &values);
            }
            let reads = first_read..self.trace.reads.len();
            if printing.contains(&at) && !reads.is_empty() {
                let (by, passes) = (by.to_owned(), Passes::Changed);
                output += &self.trace.add(Printed { by, reads, passes, ..Printed::default() }, "");
            }
        }
        output
    }

    /// `Path("notes.txt").unlink()` and its kind.
    fn path_method<'c>(&mut self, by: &str, tokens: &[Token<'c>], values: &Values<'c>) {
        let (path, rest) = values.leading(tokens);
        self.charge(path.len() + 8 * (tokens.len() - rest.len()));
        let [Sign('.'), Name(method), Sign('('), after @ ..] = rest else { return };
        let parts = arguments(after).0;
        match *method {
            "unlink" if parts.iter().all(|part| part.first() == Some(&Name("missing_ok"))) => {
                self.touch(&path, &Touch::delete(by))
            }
            _ if path == marks::unknown("") => {}
            "read_text" | "read_bytes" => self.read_file(&path, &Touch::read(by)),
            "write_text" | "write_bytes" => self.touch(&path, &Touch::write(by)),
            "open" => self.open_as(by, &path, parts.first().map(|mode| values.text(unnamed(mode)))),
            _ => {}
        }
    }

    fn inline_call<'c>(
        &mut self,
        by: &str,
        (name, call): (&str, Call),
        parts: &[&[Token<'c>]],
        values: &Values<'c>,
    ) -> String {
        let text = |at: usize| parts.get(at).map(|part| values.text(unnamed(part)));
        // The one reader that can do without an argument is that of `.env`.
        let usual = || (name == "dotenv_values").then(|| ".env".to_owned());
        let Some(first) = text(0).or_else(usual) else { return String::new() };
        self.charge(first.len());
        match call {
            Call::Delete { recursive } => {
                self.touch(&first, &Touch::delete(by).recursive(recursive))
            }
            // Perl names the handle first, and then the mode and the file, in one text or in two.
            Call::Open
                if let Some(mode) = text(1).filter(|mode| {
                    mode.starts_with(['<', '>']) || matches!(parts[0], [Name("my"), ..])
                }) =>
            {
                let file = mode.trim_start_matches(['<', '>']);
                let letter =
                    ["r", "w", "a"][mode.bytes().take(2).filter(|sign| *sign == b'>').count()];
                self.open_as(
                    by,
                    text(2).as_deref().unwrap_or(file.trim()),
                    Some(letter.to_owned()),
                );
            }
            Call::Open => {
                let named = parts.iter().find(|part| matches!(part, [Name("mode"), Sign('='), ..]));
                self.open_as(
                    by,
                    &first,
                    named.map(|part| values.text(unnamed(part))).or_else(|| text(1)),
                );
            }
            Call::Read => self.read_file(&first, &Touch::read(by)),
            Call::Write(how) => self.touch(&first, &Touch::write(by).how(how)),
            Call::Copy | Call::Move => {
                let to = text(1).unwrap_or_default();
                let from = self.sole_path(&first);
                self.touch(&to, &Touch::write(by).from(from));
                if matches!(call, Call::Copy) {
                    self.read_file(&first, &Touch::read(by).how(How::Copy).recursive(true));
                } else {
                    self.touch(&first, &Touch::write(by).how(How::Move).recursive(true));
                    self.relocate(&first, &to, false);
                }
            }
            Call::Enter => self.enter(&first),
            Call::Shell | Call::Spawn => {
                let is_folder =
                    |three: &[Token<'c>]| matches!(three, [Name("cwd"), Sign('=' | ':'), _]);
                let folder = parts.iter().find_map(|part| {
                    Some(values.leading(&part[part.windows(3).position(is_folder)? + 2..]).0)
                });
                let more = parts.get(1).and_then(|part| values.list(part)).unwrap_or_default();
                let listed = values.list(unnamed(parts[0])).or_else(|| {
                    // `os.execvp` names the program twice.
                    (more.first() == Some(&first)).then(|| more.clone())
                });
                let words = listed.unwrap_or_else(|| [first].into_iter().chain(more).collect());
                let start = |walker: &mut Self| {
                    folder.inspect(|folder| walker.enter(folder));
                    if matches!(call, Call::Shell) || says(parts, "shell") {
                        walker.new_shell(&words.join(" "), &[], &Input::Inherited)
                    } else if words.first().is_some_and(|program| !marks::is_open(program)) {
                        walker.deeper(|walker| {
                            walker.start(Invocation::new(&words, &Input::Inherited))
                        })
                    } else {
                        walker.ended(String::new())
                    }
                };
                return self.subshell(start).output;
            }
        }
        String::new()
    }

    fn open_as(&mut self, by: &str, path: &str, mode: Option<String>) {
        let mode = mode.filter(|mode| mode.chars().all(|letter| "rwaxbt+".contains(letter)));
        match mode.as_deref().unwrap_or("r") {
            mode if mode.contains(['w', 'x']) => {
                self.touch(path, &Touch::write(by).keeps(mode.contains('x')))
            }
            mode if mode.contains('a') => self.touch(path, &Touch::write(by).how(How::Append)),
            mode => {
                self.read_file(path, &Touch::read(by));
                if mode.contains('+') {
                    self.touch(path, &Touch::write(by).how(How::Edit));
                }
            }
        }
    }
}
