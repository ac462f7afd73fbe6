//! Follows what the catalogue says of a program. One with a grammar of its own has a reader here.

mod archives;
mod awk;
mod branches;
mod files;
mod find;
mod git;
mod interpreters;
mod output;
mod pushes;
pub(crate) mod sql;
mod staging;
pub(crate) mod statements;
mod transfers;
mod uploads;
mod wrappers;

use tallygate_catalogue::{Args, BUILT_IN, Level, Meaning, Program, Reader};
use tallygate_core::effects::{SortedArgs, Unreadable};

use crate::inline::Language;
use crate::walk::{Ended, Input, Invocation, Walker};
use crate::{marks, paths};
pub(crate) use transfers::is_elsewhere;
pub(crate) use wrappers::with_words;

/// A program that is being read, at one of its subcommands if it has any.
#[derive(Clone, Copy)]
pub(crate) struct Started<'a> {
    pub(crate) name: &'a str,
    pub(crate) program: &'a Program<'a>,
    /// What follows its name and subcommands.
    pub(crate) words: &'a [String],
    pub(crate) args: &'a Args<'a>,
    pub(crate) invocation: Invocation<'a>,
    /// Its position among the runs.
    pub(crate) run: usize,
}

impl<'a> Started<'a> {
    fn at(self, Level { program, words, args }: &'a Level<'a, String>) -> Self {
        Self { program, words, args, ..self }
    }

    fn asks_for_help(&self) -> bool {
        use Reader::{Builtin, Find, KnownOutput};
        match self.program.read_as {
            Some(KnownOutput | Builtin | Find) => false,
            // To BSD's tools, an option after an operand is one more file.
            _ if self.program.is_about_files() => {
                self.words.first().is_some_and(|first| first == "--help")
            }
            _ => self.args.has("--help --version"),
        }
    }

    /// The words of its operands, if its options end where those begin.
    fn operand_words(&self) -> &'a [String] {
        &self.words[self.words.len().saturating_sub(self.args.operands.len())..]
    }

    /// Whether what lies in a folder is touched too. `usually` holds where the entry does not say.
    fn is_recursive(&self, usually: bool) -> bool {
        let usually = usually && !self.program.has_option_that(Meaning::Recursive);
        self.program.recursive.unwrap_or(usually) || self.args.has_any(Meaning::Recursive)
    }
}

impl Walker<'_> {
    /// Starts a program that is given as a list of words.
    pub(crate) fn start_words(&mut self, words: &[String]) {
        self.deeper(|walker| {
            walker.subshell(|walker| walker.start(Invocation::new(words, &Input::Inherited)))
        });
    }

    pub(crate) fn start(&mut self, invocation: Invocation) -> Ended {
        let Some((written, words)) = invocation.words.split_first() else {
            return self.ended(String::new());
        };
        // No program has a garbled name, and none takes a garbled option.
        let options = words.iter().filter(|word| word.starts_with('-'));
        if options.chain([written]).any(|word| self.is_garbled(word)) {
            return self.ended(String::new());
        }
        let plain = paths::name(written);
        let built_in = BUILT_IN.find(plain);
        let is_built_in = built_in.is_some();
        let (name, program) = built_in.unwrap_or((plain.into(), Program::default()));
        let position = self.list_program(&name, invocation);
        let script_output = self.start_file(&name, invocation);

        let stays_in_shell = program.in_same_shell
            || matches!(program.read_as, Some(Reader::Builtin | Reader::KnownOutput));
        let levels = BUILT_IN.levels(program, words);
        let Level { program, words, args } = &levels[0];
        let started = Started { name: &name, program, words, args, invocation, run: position };
        // A policy's entries add to what is built in, so that none can hide an effect.
        let mut ended = None;
        for catalogue in self.taught {
            let Some((_, program)) = catalogue.find(plain) else { continue };
            let levels = catalogue.levels(program, words);
            let is_first = !is_built_in && ended.is_none();
            // A policy's `harmless` option is taken at its word: not even the other options touch anything.
            let is_harmless = levels.iter().any(|level| level.args.is_harmless());
            ended = Some(self.subshell(|walker| match is_harmless {
                true => walker.ended(marks::unknown("")),
                false => walker.follow(started, &levels, is_first),
            }));
        }
        let mut ended = match ended.filter(|_| !is_built_in) {
            Some(ended) => ended,
            None if stays_in_shell => self.follow(started, &levels, true),
            None => self.subshell(|walker| walker.follow(started, &levels, true)),
        };
        ended.output += &script_output;
        self.succeed(position);
        ended
    }

    /// Lists the run, and notes what its name alone tells. Gives its position.
    fn list_program(&mut self, name: &str, invocation: Invocation) -> usize {
        let written = &invocation.words[0];
        let mut run = self.run_of(invocation);
        run.program = marks::shown(name).into_owned();
        if written != name {
            run.written = marks::shown(written).into_owned();
        }
        let position = self.list_run(run);
        if marks::is_download(written) {
            self.unreadable(Unreadable::DOWNLOAD, "a download is run as a command");
        } else if marks::is_open(name) || (marks::has_marks(name) && marks::is_known(name)) {
            self.unreadable(Unreadable::PROGRAM, written);
        }
        position
    }

    /// Goes down through the program's subcommands, and reads the one that it ends at. The first entry
    /// that is followed also speaks for the arguments that it does not explain.
    fn follow<'a>(
        &mut self,
        mut started: Started<'a>,
        levels: &'a [Level<'a, String>],
        is_first: bool,
    ) -> Ended {
        let mut sorted = SortedArgs::default();
        let first = (self.trace.reads.len(), self.trace.writes.len());
        for (at, level) in levels.iter().enumerate() {
            started = started.at(level);
            self.touch_options(&started);
            let next = levels.get(at + 1);
            let own = level.args.operands.len() - next.map_or(0, |next| next.words.len());
            sort_into(&mut sorted, &level.args, own);
            if let Some(next) = next.filter(|_| level.program.read_as == Some(Reader::Git)) {
                self.note_branching(&started, next);
                self.enter_work_tree(started.args);
                if let Some(ended) = self.git_alias(&started, &next.program) {
                    return ended;
                }
            }
        }
        let is_explained = started.program.explains_operands();
        if is_first && is_explained {
            self.note_sorted(&started, sorted);
        }
        self.note_network(&started, levels);
        if started.args.is_harmless() || started.asks_for_help() {
            return self.ended(marks::unknown(""));
        }
        if is_first && !is_explained {
            self.hand_over(started.name, levels[0].words);
        }
        let outer = std::mem::take(&mut self.trace.inner);
        let ended = self.act(&started).unwrap_or_else(|| {
            if is_first {
                self.package_scripts(&started, levels);
            }
            let output = self.output_of_program(&started, first);
            self.ended(output)
        });
        self.trace.inner = outer;
        ended
    }

    /// Keeps the sorted arguments only where a leading dash would not tell the same.
    fn note_sorted(&mut self, started: &Started, sorted: SortedArgs) {
        let Some(run) = self.effects.runs.get_mut(started.run) else { return };
        let is_evident = run.options().eq(&sorted.options) && run.operands().eq(&sorted.operands);
        if !is_evident
            && !matches!(started.program.read_as, Some(Reader::KnownOutput | Reader::Find))
        {
            run.sorted = Some(sorted);
        }
    }

    /// Gives an ending if the program has one of its own, or that of a command which it starts.
    fn act(&mut self, started: &Started) -> Option<Ended> {
        use Reader::*;
        let Started { name, program, words, args, invocation, run } = *started;
        let Some(reader) = program.read_as else {
            self.touch_operands(started, args.select(program.reads));
            return self.start_inner(started);
        };
        match reader {
            Builtin => {
                if let Some(run) = self.effects.runs.get_mut(run).filter(|_| name == "eval") {
                    run.wraps = true;
                }
                return Some(self.builtin(name, words, args, invocation.input));
            }
            KnownOutput => {
                let output = self.printed(started);
                return Some(self.ended(output));
            }
            Shell => return Some(self.shell(started)),
            Find => return Some(self.find(started)),
            Python => return self.interpret(started, Language::Python),
            Javascript | JavascriptOperand => return self.interpret(started, Language::JavaScript),
            Perl => return self.interpret(started, Language::Other),
            Powershell => self.unreadable(Unreadable::POWERSHELL, &invocation.words.join(" ")),
            Xargs | Fd => self.xargs(started),
            Parallel => self.parallel(started),
            Yq => self.yq(started),
            Awk => self.awk(started),
            Make => self.make(started),
            Just => self.just(started),
            RunAll => self.run_all(started),
            Printenv => return Some(self.printenv(started)),
            GitAdd => self.stage(started),
            Dd => self.dd(started),
            SshKeygen => self.make_key(started),
            ApplyPatch => self.patch_by_command(started),
            Copy | Install | Move | Link | RemoteCopy | Rsync => self.transfer(started, reader),
            CloudClient => self.share(started),
            Tar | Zip | Unzip | SevenZip | Compressor => self.archive(started, reader),
            Sql | Mysql | Sqlite | Mongo | Redis => self.sql(started, reader),
            GitSubcommand => self.git(started),
            Git => {}
        }
        None
    }

    /// Reads what the program `name` starts.
    pub(crate) fn started_by(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Ended,
    ) -> Ended {
        self.via.push(marks::shown(name).into_owned());
        let ended = self.deeper(read);
        self.via.pop();
        self.also_prints(&ended.output);
        ended
    }

    /// Adds to the output of the program that is being read.
    pub(crate) fn also_prints(&mut self, output: &str) {
        if marks::sources(output).next().is_some() {
            self.trace.inner += &marks::derived(output);
        }
    }

    /// Like [`Self::started_by`], for a program that does little but start it.
    pub(crate) fn wrapped_by(
        &mut self,
        started: &Started,
        read: impl FnOnce(&mut Self) -> Ended,
    ) -> Ended {
        if let Some(run) = self.effects.runs.get_mut(started.run) {
            run.wraps = true;
        }
        self.started_by(started.name, read)
    }
}

/// Adds the options, and the first `operands` operands, to a run's sorted arguments.
fn sort_into(sorted: &mut SortedArgs, args: &Args, operands: usize) {
    sorted.options.extend(args.options().map(|option| match option {
        (name, Some(value)) if name.len() > 2 => {
            [&*marks::shown(name), "=", &marks::shown(value)].concat()
        }
        (name, _) => marks::shown(name).into_owned(),
    }));
    let own = args.operands[..operands].iter();
    sorted.operands.extend(own.map(|word| marks::shown(word).into_owned()));
}

pub(crate) fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
