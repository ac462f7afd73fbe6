//! Programs that start another: wrappers, shells, `xargs` and `parallel`.

use std::mem;

use tallygate_catalogue::{Args, Meaning, Reader, Starts};
use tallygate_core::effects::Unreadable;
use tallygate_core::exposure::Outlet;
use tallygate_core::text::among;

use super::{Started, owned};
use crate::syntax::is_name;
use crate::touch::Touch;
use crate::walk::{Ended, Input, Invocation, Walker};
use crate::{marks, paths};

/// `word` as a shell would read it back.
fn quoted(word: &str) -> String {
    ["'", &word.replace('\'', r"'\''"), "'"].concat()
}

/// A line for a shell, in which `words` follow `code` as its arguments.
pub(crate) fn with_words(code: &str, words: &[impl AsRef<str>]) -> String {
    words.iter().fold(code.to_owned(), |line, word| line + " " + &quoted(word.as_ref()))
}

impl Walker<'_> {
    /// Reads what the program's entry says that it starts. Gives its ending if that is the program's too.
    pub(super) fn start_inner(&mut self, started: &Started) -> Option<Ended> {
        let Started { args, invocation, .. } = started;
        match started.program.starts {
            Some(Starts::AfterOption) if args.command.is_empty() => None,
            Some(Starts::AfterOption) => {
                let inner = Invocation { words: &owned(&args.command), ..*invocation };
                Some(self.wrapped_by(started, |walker| walker.start(inner)))
            }
            Some(Starts::Lines) => {
                self.start_lines(started, &args.operands);
                None
            }
            Some(starts) => Some(self.wrap(started, starts)),
            None => {
                self.start_lines(started, &[]);
                None
            }
        }
    }

    /// Hands each of `lines` to a shell, and then the code in the program's options.
    pub(super) fn start_lines(&mut self, started: &Started, lines: &[&str]) {
        let was_remote = self.remote;
        self.remote |= started.program.remote;
        for code in lines.iter().copied().chain(started.args.values_of(Meaning::Code)) {
            // To `concurrently`, `npm:build` is short for `npm run build`.
            let short =
                code.split_once(':').filter(|(manager, _)| among("npm pnpm yarn bun", manager));
            let code = short
                .map_or_else(|| code.to_owned(), |(manager, name)| format!("{manager} run {name}"));
            let read = |walker: &mut Self| walker.new_shell(&code, &[], &Input::Inherited);
            self.aside(|walker| walker.wrapped_by(started, read));
        }
        self.remote = was_remote;
    }

    fn wrap(&mut self, started: &Started, starts: Starts) -> Ended {
        let Started { program, args, invocation, .. } = started;
        let joins = starts == Starts::Line;
        let own = match starts {
            Starts::AfterDashes => args.dashes.unwrap_or(usize::MAX),
            _ => args.dashes.filter(|dashes| *dashes > 0).unwrap_or(program.own_operands),
        };
        let mut command = started.operand_words().get(own..).unwrap_or_default();
        let mut env = invocation.env.to_vec();
        while let [first, rest @ ..] = command
            && !joins
        {
            match first.split_once('=').filter(|(name, _)| is_name(name)) {
                Some((name, value)) => {
                    self.export(name, value);
                    env.push(first.clone());
                }
                None if first == "-" || first == "--" => {}
                None => break,
            }
            command = rest;
        }
        let code = args.values_of(Meaning::Code).next();
        if command.is_empty() && code.is_none() && !(joins && invocation.input.text().is_some()) {
            let prints_all = started.name == "env" && !args.has("-i --ignore-environment");
            let output =
                if prints_all { self.environment(started.name) } else { marks::unknown("") };
            return self.ended(output);
        }
        match invocation.input {
            _ if started.name != "ssh" => {}
            Input::Text(text) => self.deliver(text, Some(Outlet::Sent)),
            Input::File(file) => {
                self.deliver_file(started.name, file, &Touch::read("<"), Outlet::Sent)
            }
            Input::Inherited => {}
        }
        let was_remote = self.remote;
        self.remote |= program.remote;
        let ended = self.wrapped_by(started, |walker| match code {
            Some(code) => walker.new_shell(&with_words(code, command), &[], invocation.input),
            None if command.is_empty() => walker.new_shell(
                invocation.input.text().unwrap_or_default(),
                &[],
                &Input::Inherited,
            ),
            None if joins => walker.new_shell(&command.join(" "), &[], invocation.input),
            None => {
                let mut words = command.to_vec();
                let is_package = program.versioned && !words[0].contains('/');
                if let Some(version) = words[0].rfind('@').filter(|at| *at > 0 && is_package) {
                    words[0].truncate(version);
                }
                walker.start(Invocation { words: &words, env: &env, ..*invocation })
            }
        });
        self.remote = was_remote;
        ended
    }

    /// Hands `code` to a shell of its own.
    pub(crate) fn new_shell(&mut self, code: &str, positional: &[&str], input: &Input) -> Ended {
        self.subshell(|walker| {
            walker.become_shell(positional, &Args::default());
            walker.code(code, input)
        })
    }

    pub(super) fn shell(&mut self, started: &Started) -> Ended {
        let Started { name, args, invocation, .. } = started;
        // `+x` and `+o name` switch an option off.
        if let [off, rest @ ..] = started.operand_words()
            && off.starts_with('+')
        {
            let words = rest.get(usize::from(off.ends_with(['o', 'O']))..).unwrap_or_default();
            let words = [&["-c".to_owned()][..usize::from(args.has("-c"))], words].concat();
            let args = Args::parse(&words, started.program);
            return self.deeper(|walker| {
                walker.shell(&Started { words: &words, args: &args, ..*started })
            });
        }
        if args.has("-n") || args.values("-o").any(|option| option == "noexec") {
            return self.ended(String::new());
        }
        let operands = args.operands.strip_prefix(&["-"]).unwrap_or(&args.operands);
        let (code, positional) = match (args.values_of(Meaning::Code).next(), operands) {
            (None, [code, positional @ ..]) if args.has("-c") => (Some(*code), positional.to_vec()),
            (None, [_, ..]) if !args.has("-s") => (None, operands.to_vec()),
            (code, operands) => (code, [&[*name], operands].concat()),
        };
        let read = |walker: &mut Self| {
            walker.become_shell(&positional, args);
            match (code, operands.first().filter(|_| !args.has("-s"))) {
                (Some(code), _) => walker.code(code, invocation.input),
                (None, file) => {
                    walker.script(name, file.unwrap_or(&"/dev/stdin"), invocation.input)
                }
            }
        };
        let is_inline =
            code.is_some() || (operands.is_empty() && invocation.input.text().is_some());
        if is_inline { self.wrapped_by(started, read) } else { self.started_by(name, read) }
    }

    /// A shell runs `file`, which may be a pipe or its input.
    pub(crate) fn script(&mut self, by: &str, file: &str, input: &Input) -> Ended {
        let is_input = matches!(file, "/dev/stdin" | "/dev/fd/0");
        let source = match self.pipe(file) {
            Some(text) => &Input::Text(text),
            None if is_input => input,
            None => &Input::File(file.to_owned()),
        };
        match source {
            Input::Text(code) => return self.code(code, &Input::Inherited),
            Input::File(file) if file.starts_with("/dev/fd/") => {
                self.unreadable(Unreadable::CODE, &format!("{by} runs {file}"));
            }
            // What is redirected into a shell on another machine is a file of this one.
            Input::File(file) if is_input || !self.remote => {
                let output = self.shell_file(by, file);
                return self.ended(output);
            }
            Input::File(_) | Input::Inherited => {}
        }
        self.ended(marks::unknown(""))
    }

    pub(super) fn xargs(&mut self, started: &Started) {
        let Started { program, args, invocation, .. } = started;
        let mut words = started.operand_words().to_vec();
        let mut placeholder =
            args.value("-I -J -i --replace").or(args.has("-i --replace").then_some("{}"));
        if program.read_as == Some(Reader::Fd) {
            words = owned(&args.command);
            placeholder = words.iter().any(|word| word.contains("{}")).then_some("{}");
        }
        if words.is_empty() {
            return;
        }
        match placeholder.filter(|placeholder| !placeholder.is_empty()) {
            Some(placeholder) => {
                words.iter_mut().for_each(|word| *word = word.replace(placeholder, marks::FOUND))
            }
            None => words.push(marks::FOUND.to_owned()),
        }
        if invocation.input.text().is_some_and(marks::is_download) && placeholder.is_none() {
            words.pop();
            words.push(marks::download());
        }
        self.with_items(started, |walker| walker.start(Invocation::new(&words, &Input::Inherited)));
    }

    pub(super) fn parallel(&mut self, started: &Started) {
        let words = started.operand_words();
        let mut groups = words.split(|word| word.starts_with(":::"));
        let mut template = groups.next().unwrap_or_default().join(" ");
        let is_listed =
            words.iter().any(|word| word == ":::") && !words.iter().any(|word| word == "::::");
        let items: Vec<&str> = match groups.flatten().map(String::as_str) {
            items if is_listed => items.collect(),
            _ if template.is_empty() => started.invocation.input.text().into_iter().collect(),
            _ => vec![marks::FOUND],
        };
        let placeholder = started.args.value("-I").filter(|text| !text.is_empty()).unwrap_or("{}");
        for other in ["{.}", "{/}", "{//}", "{/.}", "{1}", "{2}", "{3}"] {
            template = template.replace(other, marks::FOUND);
        }
        for item in items {
            self.charge(item.len() * (template.matches(placeholder).count() + 1) + template.len());
            let code = match () {
                () if self.halted => return,
                () if template.is_empty() => item.to_owned(),
                () if template.contains(placeholder) || template.contains(marks::FOUND) => {
                    template.replace(placeholder, &quoted(item))
                }
                () => with_words(&template, &[item]),
            };
            self.with_items(started, |walker| walker.new_shell(&code, &[], &Input::Inherited));
        }
    }

    /// Reads a command that gets its arguments from a pipe, and so may run any number of times.
    /// What it deletes is never taken as known. What it reads is, as far as the pipe tells.
    fn with_items(&mut self, started: &Started, read: impl FnOnce(&mut Self) -> Ended) {
        let outer = self.found.take();
        let items = started.invocation.input.text().unwrap_or_default();
        let items = items.split(['\n', '\0', ' ']).filter(|item| !paths::name(item).is_empty());
        let items = items.take(crate::limits::MAX_MATCHES).map(str::to_owned).collect();
        let outer_items = mem::replace(&mut self.piped, items);
        self.aside(|walker| walker.wrapped_by(started, read));
        (self.found, self.piped) = (outer, outer_items);
    }
}
