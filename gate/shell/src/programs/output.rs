//! What a program prints, where a later command may use it as a path or as code.

use tallygate_catalogue::{Prints, Reader};
use tallygate_core::exposure::Outlet;

use super::Started;
use crate::syntax::unescape;
use crate::trace::{Passes, Printed};
use crate::walk::{Ended, Input, Walker};
use crate::{marks, paths};

impl Walker<'_> {
    pub(super) fn printed(&mut self, started: &Started) -> String {
        let Started { name, words, args, .. } = started;
        let is_one_name = |it: &&str| !it.contains(['/', ';', ' ']) && marks::is_known(it);
        let line = match (*name, args.operands.as_slice()) {
            ("true" | "false" | ":", _) => return String::new(),
            ("printf", [format, values @ ..]) => {
                self.charge(format.len() * values.len());
                let text = if self.halted { String::new() } else { printf(format, values) };
                let Some(variable) = args.value("-v") else { return text };
                self.set(variable, vec![text]);
                return String::new();
            }
            ("echo", _) => {
                let is_option = |word: &&String| {
                    word.strip_prefix('-').is_some_and(|letters| {
                        !letters.is_empty() && letters.chars().all(|letter| "neE".contains(letter))
                    })
                };
                // Some shells' `echo` reads escapes even without `-e`.
                let text =
                    words.iter().skip_while(is_option).cloned().collect::<Vec<_>>().join(" ");
                if args.has("-e") { unescape(&text) } else { text.replace("\\n", "\n") }
            }
            ("pwd", _) => self.sole_path(".").unwrap_or_else(|| marks::unknown("PWD")),
            ("dirname", [path]) if !marks::is_open(path) => paths::parent(path).to_owned(),
            ("basename", [path, suffix @ ..]) if !marks::is_open(paths::name(path)) => {
                let name = paths::name(path);
                let stem = suffix.first().and_then(|suffix| name.strip_suffix(suffix));
                stem.unwrap_or(name).to_owned()
            }
            ("realpath" | "readlink", [path])
                if (*name == "realpath") != args.has("-f -e -m") && !args.has("--relative-to") =>
            {
                self.sole_path(path)
                    .and_then(|path| self.real(&path))
                    .unwrap_or_else(|| marks::unknown(""))
            }
            ("seq", _) if !args.has("-f -s") => marks::plain(""),
            ("date", formats) if formats.iter().all(is_one_name) => marks::plain(""),
            ("mktemp", _) => self.temporary(started),
            _ => marks::derived(&words.concat()),
        };
        line + "\n"
    }

    pub(crate) fn sole_path(&self, word: &str) -> Option<String> {
        match self.absolute(word).as_slice() {
            [path] if !marks::has_marks(path) => Some(paths::tidy(path)),
            _ => None,
        }
    }

    /// The name that `mktemp` would print, with its template's letters in place of the random ones.
    fn temporary(&mut self, started: &Started) -> String {
        let args = &started.args;
        let template = args.operands.first().copied();
        let name =
            [template.unwrap_or("tmp.XXXXXXXXXX"), args.value("--suffix").unwrap_or_default()]
                .concat();
        if let Some(folder) = args.value("-p --tmpdir") {
            return [folder, "/", &name].concat();
        } else if template.is_some() && !args.has("-t --tmpdir") {
            // Whichever folder it is in, the name is new.
            if !marks::is_open(&name) {
                return name;
            }
        }
        let usual =
            self.assigned("TMPDIR").filter(|folder| !marks::is_open(folder)).map(str::to_owned);
        let usual = usual.or_else(|| self.workspace()?.temp.first().cloned());
        [usual.as_deref().unwrap_or("/tmp"), "/", paths::name(&name)].concat()
    }

    pub(super) fn printenv(&mut self, started: &Started) -> Ended {
        let output = match started.args.operands.as_slice() {
            [] => self.environment(started.name),
            names => names.iter().map(|name| self.values(name).concat() + "\n").collect(),
        };
        self.ended(output)
    }

    /// The output of a program that has none of its own to tell. `first` are the numbers of reads
    /// and of writes before it.
    pub(super) fn output_of_program(&mut self, started: &Started, first: (usize, usize)) -> String {
        let Started { name, program, words, args, invocation, run } = *started;
        let (told, inner) = (self.passed_on(started), std::mem::take(&mut self.trace.inner));
        let like = match told {
            Told::Unknown(like) => like,
            Told::Exactly(text) => {
                self.fill_writes(first.1, &[name], &text);
                return text;
            }
        };
        // The file behind its own `<` was read just before its operands.
        let is_redirected = matches!(invocation.input, Input::File(_))
            && invocation.redirects.iter().any(|redirect| redirect.op == "<")
            && first
                .0
                .checked_sub(1)
                .is_some_and(|at| self.effects.reads[self.trace.reads[at]].by == "<");
        let reads = first.0 - usize::from(is_redirected)..self.trace.reads.len();
        let mut input = invocation.input.text().map(marks::derived).unwrap_or_default();
        input.extend(
            words.iter().filter_map(|word| self.pipe(word)).map(|text| marks::derived(&text)),
        );
        for at in reads.clone().filter(|_| first.1 > 0).take(crate::limits::MAX_MATCHES) {
            let path = self.effects.reads[self.trace.reads[at]].path.clone();
            input += &self.stored_at(&path);
        }
        let takes_folders =
            self.trace.reads[reads.clone()].iter().any(|at| self.effects.reads[*at].recursive);
        let tree =
            if takes_folders { self.tree_options(name, words, args) } else { Default::default() };
        let taken = |passes, input| {
            let (by, reads, tree) = (name.to_owned(), reads.clone(), tree.clone());
            Printed { by, input, reads, tree, passes, ..Printed::default() }
        };

        // With these, curl prints the headers that it sends.
        if name == "curl" && args.has("-v --verbose") {
            self.deliver(
                &marks::derived(&args.values("-H --header").collect::<String>()),
                Some(Outlet::Shown),
            );
        }
        let passes = Passes::of(name, program, args);
        let is_given_text = !reads.is_empty() || marks::sources(&input).next().is_some();
        if self.sends(started) {
            let request = self
                .trace
                .add(taken(Passes::Changed, input.clone() + &marks::derived(&words.concat())), "");
            self.deliver(&request, Some(Outlet::Sent));
        } else if is_given_text && !passes.is_all_it_does(name, program) {
            let used = self.trace.add(taken(Passes::Changed, input.clone()), "");
            self.deliver(&used, None);
        }
        let is_environment = matches!(name, "jq" | "jaq")
            && matches!(args.operands.first(), Some(&("env" | "$ENV")));
        let output = self
            .trace
            .add(Printed { run: Some(run), is_environment, ..taken(passes, input) }, &like);
        if program.read_as != Some(Reader::Move) {
            self.fill_writes(first.1, &[name], &output);
        }
        output + &inner
    }

    fn passed_on(&mut self, started: &Started) -> Told {
        let Started { name, args, invocation, .. } = started;
        let input = invocation.input.text();
        let is_tainted = started.words.iter().any(|word| {
            marks::is_download(word)
                || self.pipe(word).is_some_and(|text| marks::is_download(&text))
        });
        Told::Exactly(match (*name, input) {
            ("cat", Some(text)) if started.words.iter().all(|word| word == "-") => text.to_owned(),
            ("tee", Some(text)) => text.to_owned(),
            ("git", _) if started.words == ["--show-toplevel"] && self.is_in_own_repository() => {
                self.workspace()
                    .map_or_else(|| marks::unknown(""), |workspace| workspace.project.clone())
            }
            ("which", _) if args.operands.len() == 1 => {
                [&marks::unknown(""), "/", args.operands[0]].concat()
            }
            _ if started.program.prints == Some(Prints::Download) || is_tainted => {
                return Told::Unknown(marks::download());
            }
            _ => return Told::Unknown(marks::derived(input.unwrap_or_default())),
        })
    }

    /// A script that lies in the project, and has gone to its own folder, is taken to be in it.
    fn is_in_own_repository(&mut self) -> bool {
        let [folder] = &self.folders().to_vec()[..] else { return false };
        *folder == self.cwd
            || self.scripts.is_inside()
                && self.workspace().is_some_and(|it| paths::below(folder, &it.project).is_some())
    }
}

/// What can be told of a program's output from its words and its input.
enum Told {
    Exactly(String),
    /// Only whether it is a download.
    Unknown(String),
}

fn printf(format: &str, mut values: &[&str]) -> String {
    let format = unescape(format);
    let mut text = String::new();
    loop {
        let unused = values.len();
        let mut rest = format.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let is_modifier = |c: char| c.is_ascii_digit() || "-+.# ".contains(c);
            let mut letters = after.trim_start_matches(is_modifier).chars();
            let letter = letters.next();
            let value = if letter == Some('%') {
                "%"
            } else {
                values.split_off_first().map_or("", |value| *value)
            };
            match letter {
                _ if letters.as_str().len() + 1 < after.len() => text += &marks::derived(value),
                Some('b') => text += &unescape(value),
                _ => text += value,
            }
            rest = letters.as_str();
        }
        text += rest;
        if values.is_empty() || values.len() == unused {
            return text;
        }
    }
}
