//! Simple commands: assignments, words and redirects.

use tallygate_core::effects::{self, How, Run};
use tallygate_core::exposure::Outlet;

use super::{Ended, Input, Walker};
use crate::syntax::{Assignment, Operand, Part, Redirect, Word, bare, is_name};
use crate::touch::Touch;
use crate::{marks, paths};

/// From this many wildcard folders on, a glob is tried even if its program touches no file.
const DEEP_GLOB: usize = 4;

/// A program with its arguments, about to start.
#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    pub(crate) words: &'a [String],
    pub(crate) input: &'a Input,
    /// The assignments in front of it.
    pub(crate) env: &'a [String],
    pub(crate) redirects: &'a [effects::Redirect],
}

impl<'a> Invocation<'a> {
    pub(crate) fn new(words: &'a [String], input: &'a Input) -> Self {
        Self { words, input, env: &[], redirects: &[] }
    }
}

/// What a command's redirects come to.
pub(super) struct Streams {
    pub(super) input: Input,
    diverts_output: bool,
    /// Whether it is diverted to the errors or the terminal, which the model sees all the same.
    shows_output: bool,
    /// How many writes there were before them.
    first_write: usize,
    pub(super) redirects: Vec<effects::Redirect>,
}

impl Walker<'_> {
    pub(super) fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        redirects: &[Redirect],
        input: &Input,
    ) -> Ended {
        let (words, arrays) = self.arguments(words);
        self.try_deep_globs(&words);
        let streams = self.redirect(redirects, &words, input);
        let hidden: Vec<_> = assignments
            .iter()
            .map(|one| self.state.memory.variables.get(&*one.name).cloned())
            .collect();
        let env: Vec<_> =
            assignments.iter().map(|one| self.assign(one, !words.is_empty())).collect();
        if self.state.memory.traces {
            self.deliver(&[env.concat(), words.concat()].concat(), Some(Outlet::Shown));
        }
        let invocation = Invocation {
            words: &words,
            input: &streams.input,
            env: &env,
            redirects: &streams.redirects,
        };
        let mut ended =
            match words.first().map(|name| self.state.memory.functions.get(&**name).cloned()) {
                Some(None) => self.start(invocation),
                function => {
                    if !streams.redirects.is_empty() || !env.is_empty() {
                        let run = self.run_of(Invocation { words: &[], ..invocation });
                        self.list_run(run);
                    }
                    match function.flatten() {
                        Some(body) => self.call(&body, Some(&words), &streams.input),
                        // `$(<file)`
                        None if matches!(streams.input, Input::File(_)) => {
                            self.ended(marks::unknown(""))
                        }
                        None => self.ended(String::new()),
                    }
                }
            };
        if !words.is_empty() && (!assignments.is_empty() || !arrays.is_empty()) {
            for _ in ["succeeded", "failed"] {
                for (assignment, hidden) in assignments.iter().zip(&hidden) {
                    self.restore(&assignment.name, hidden.clone());
                }
                arrays.iter().for_each(|(name, values)| self.set(name, values.clone()));
                std::mem::swap(&mut self.state, &mut ended.failed);
            }
        }
        match words.as_slice() {
            [name, test @ ..] if name == "test" => self.apply_test(test, false, &mut ended),
            [name, test @ .., _] if name == "[" => self.apply_test(test, false, &mut ended),
            _ => {}
        }
        self.divert(&streams, &mut ended.output);
        ended
    }

    /// Takes a command's output away, if its redirects do.
    pub(super) fn divert(&mut self, streams: &Streams, output: &mut String) {
        if streams.diverts_output {
            self.fill_writes(streams.first_write, &[">", ">>"], output);
            let is_kept = self.trace.writes.len() > streams.first_write
                || !streams
                    .redirects
                    .iter()
                    .filter(|it| !it.op.starts_with(['2', '<']))
                    .all(|it| it.target == "/dev/null");
            match streams.shows_output {
                false if !is_kept => self.throw_away(output),
                is_shown => self.deliver(output, is_shown.then_some(Outlet::Shown)),
            }
            output.clear();
        }
    }

    /// A command's fields. `export` and its kind do not split their values, and may set arrays.
    fn arguments(&mut self, words: &[Word]) -> (Vec<String>, Vec<(String, Vec<String>)>) {
        let name = words.first().and_then(|word| bare(word));
        if !matches!(name, Some("export" | "local" | "declare" | "typeset" | "readonly")) {
            return (self.fields(words), Vec::new());
        }
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for word in words {
            match word.as_slice() {
                [Part::Bare(lead), Part::Array(items)] if is_name(lead.trim_end_matches('=')) => {
                    let name = lead.trim_end_matches('=');
                    arrays.push((name.to_owned(), self.array(name, items)));
                    fields.push([lead.as_str(), &marks::unknown(name)].concat());
                }
                word => fields.push(self.text(word)),
            }
        }
        (fields, arrays)
    }

    fn array(&mut self, name: &str, items: &[Word]) -> Vec<String> {
        let has_keys = items
            .iter()
            .any(|item| matches!(item.first(), Some(Part::Bare(text)) if text.starts_with('[')));
        let values = self.fields(items);
        if has_keys { vec![marks::unknown(name)] } else { values }
    }

    /// Carries out an assignment, and gives it as `NAME=value`.
    fn assign(&mut self, assignment: &Assignment, exports: bool) -> String {
        let Assignment { name, subscript, appends, value } = assignment;
        let mut values = if *appends { self.values(name).to_vec() } else { Vec::new() };
        if let [Part::Array(items)] = value.as_slice() {
            values.extend(self.array(name, items));
        } else {
            values.resize(values.len().max(1), String::new());
            values[0] += &self.text(value);
        }
        if let Some(subscript) = subscript {
            self.text(subscript);
            values = vec![marks::unknown(name)];
        }
        let joined = values.join(" ");
        self.charge(joined.len());
        if exports {
            self.export(name, &joined);
        } else {
            self.set(name, values);
        }
        [name, "=", &joined].concat()
    }

    /// A glob that would keep the shell busy for minutes is past a limit, whatever receives it.
    fn try_deep_globs(&mut self, words: &[String]) {
        let is_deep = |word: &&String| {
            marks::has_marks(word)
                && marks::is_known(word)
                && word.split('/').filter(|name| marks::has_marks(name)).count() >= DEEP_GLOB
        };
        for word in words.iter().filter(is_deep) {
            for path in self.absolute(word) {
                if !self.remote && !self.halted && !marks::is_open(&path) {
                    self.matches(&path);
                }
            }
        }
    }

    pub(super) fn redirect(
        &mut self,
        redirects: &[Redirect],
        words: &[String],
        input: &Input,
    ) -> Streams {
        let mut streams = Streams {
            input: input.clone(),
            diverts_output: false,
            shows_output: false,
            first_write: self.trace.writes.len(),
            redirects: Vec::new(),
        };
        for redirect @ Redirect { descriptor, op, operand } in redirects {
            let mut listed = effects::Redirect::default();
            listed.op = redirect.operator();
            let input = match operand {
                Operand::Heredoc(body) => {
                    Some(Input::Text(self.text(body.get().map_or(&[], Vec::as_slice)).into()))
                }
                Operand::Word(word) if *op == "<<<" => {
                    Some(Input::Text((self.text(word) + "\n").into()))
                }
                Operand::Word(word) => {
                    let mut files = self.fields(std::slice::from_ref(word));
                    listed.target = marks::shown(&files.join(" ")).into_owned();
                    if op.contains('>') && matches!(descriptor.as_str(), "" | "1") {
                        let is_seen = |file: &String| match file.strip_prefix("/dev/") {
                            Some(device) => paths::is_stream(file) && device != "null",
                            None => op.ends_with('&') && matches!(file.as_str(), "1" | "2"),
                        };
                        (streams.diverts_output, streams.shows_output) =
                            (true, files.iter().any(is_seen));
                    }
                    // To zsh, `>! file` writes the file, where Bash takes that for one more argument.
                    match files.first().and_then(|file| file.strip_prefix('!')) {
                        Some("") if op.contains('>') => {
                            files.extend(words.iter().skip(1).next_back().cloned())
                        }
                        Some(file) if op.contains('>') => files.push(file.to_owned()),
                        _ => {}
                    }
                    files.iter().filter_map(|file| self.open(op, file)).last()
                }
            };
            if let Some(input) = input.filter(|_| matches!(descriptor.as_str(), "" | "0")) {
                streams.input = input;
            }
            streams.redirects.push(listed);
        }
        streams
    }

    /// Touches a redirect's file, and gives it as input if it is read.
    fn open(&mut self, op: &str, file: &str) -> Option<Input> {
        if op.ends_with('&') && file.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
            return None;
        }
        self.contact_by_redirect(file);
        match op {
            "<" => {}
            ">>" | "&>>" => self.touch(file, &Touch::write(">>").how(How::Append)),
            "<>" => self.touch(file, &Touch::write(">").how(How::Edit)),
            _ => self.touch(file, &Touch::write(">")),
        }
        if !op.starts_with('<') {
            return None;
        }
        self.touch(file, &Touch::read("<"));
        Some(match self.pipe(file) {
            Some(text) => Input::Text(text),
            None if paths::is_stream(file) => Input::Inherited,
            None => Input::File(file.to_owned()),
        })
    }

    pub(crate) fn run_of(&mut self, invocation: Invocation) -> Run {
        let shown =
            |words: &[String]| words.iter().map(|word| marks::shown(word).into_owned()).collect();
        let args = invocation.words.get(1..).unwrap_or_default();
        let mut run = Run::new("", shown(args));
        run.unknown = (0..args.len()).filter(|at| !marks::is_known(&args[*at])).collect();
        run.env = shown(invocation.env);
        run.redirects = invocation.redirects.to_vec();
        let redirected = run.redirects.iter().map(|redirect| &redirect.target);
        self.charge(args.iter().chain(&run.env).chain(redirected).map(|text| text.len() + 8).sum());
        run
    }

    /// Lists a run, with where it starts and after what. Gives its position.
    pub(crate) fn list_run(&mut self, mut run: Run) -> usize {
        run.folder = match self.folders() {
            [folder] if *folder == self.cwd => String::new(),
            [folder] if !marks::has_marks(folder) => folder.clone(),
            _ => Run::UNKNOWN_FOLDER.to_owned(),
        };
        (run.via, run.remote, run.after) = (self.via.clone(), self.remote, self.state.after);
        run.conditional = self.branches > 0 && self.scripts.is_inside();
        self.charge(run.folder.len() + run.via.iter().map(String::len).sum::<usize>());
        self.effects.runs.push(run);
        self.effects.runs.len() - 1
    }

    /// Whether what is being read stands outside every `if`, loop and `||`.
    pub(crate) fn is_unconditional(&self) -> bool {
        self.branches + self.open_loops == 0
    }

    /// Notes that what follows `&&` comes after the run at `position`, or after what that wraps.
    pub(crate) fn succeed(&mut self, position: usize) {
        if self.state.after.is_none_or(|after| after < position) {
            self.state.after = Some(position);
        }
    }
}
