//! The subcommands of git that throw work away.

use tallygate_catalogue::{Args, Meaning};
use tallygate_core::Question;
use tallygate_core::disk::Standing::{Changed, Ignored, Staged, Stashed, Untracked};
use tallygate_core::disk::{Kind, Selection, Standing, Test};
use tallygate_core::effects::{How, Run};

use super::Started;
use super::transfers::all_but;
use crate::touch::Touch;
use crate::walk::{Input, Walker};
use crate::{marks, paths};

const TRACKED: &[Standing] = &[Changed, Staged];
const ALL_FILES: &[Standing] = &[Changed, Staged, Untracked, Ignored];

/// The folder that `git clone` makes, given the operands after its source.
pub(super) fn clone_folder<'a>(source: &'a str, rest: &[&'a str]) -> &'a str {
    rest.first().copied().unwrap_or_else(|| paths::name(source).trim_end_matches(".git"))
}

impl Walker<'_> {
    pub(super) fn enter_work_tree(&mut self, global: &Args) {
        let named =
            |option, variable| global.value(option).or(self.assigned(variable)).map(str::to_owned);
        if let Some(tree) = named("--work-tree", "GIT_WORK_TREE") {
            self.enter(&tree);
        }
    }

    pub(super) fn git(&mut self, started: &Started) {
        let args = started.args;
        let run = self.effects.runs.get(started.run);
        let verb = run.and_then(|run| run.operands().next()).unwrap_or_default().to_owned();
        let by = format!("git {verb}");
        let stashed = self.just_stashed(started.run);
        let discard = |takes| Touch::discard(&by).takes(takes);
        let forced = args.has("-f --force");
        let in_submodules = |takes| discard(takes).how(How::Submodules);
        let takes_changes = forced || args.has("--hard --discard-changes") || verb == "restore";
        if args.has("--recurse-submodules") && takes_changes {
            let top = self.top_of_repository();
            self.touch(&top, &in_submodules(TRACKED));
        }
        match (verb.as_str(), args.operands.as_slice()) {
            ("checkout-index", _) if args.has("--prefix --temp") => {}
            ("apply", _) => self.take_back(started),
            ("reset" | "switch" | "checkout" | "restore", _) if !stashed.is_empty() => {}
            ("clean", _)
                if stashed.contains(if args.has("-x -X") { &Ignored } else { &Untracked }) => {}
            ("reset", _) if args.has("--hard") => self.whole_repository(discard(TRACKED)),
            ("switch", _) if forced || args.has("--discard-changes") => {
                self.whole_repository(discard(TRACKED))
            }
            ("checkout-index" | "read-tree", _)
                if forced || (args.has("--reset") && args.has("-u")) =>
            {
                self.whole_repository(discard(TRACKED))
            }
            ("checkout", _) => self.checkout(args, &by),
            ("restore", paths) => match (args.has("-S --staged"), args.has("-W --worktree")) {
                (true, false) => {}
                (true, true) => self.pathspecs(args, paths, &discard(TRACKED)),
                (false, _) => self.pathspecs(args, paths, &discard(&[Changed])),
            },
            ("clean", _) => self.clean(started, &by),
            ("stash", ["drop" | "clear", ..]) => {
                let stashes = |run: &Run| {
                    let words: Vec<&str> = run.operands().take(2).collect();
                    run.program == "git" && matches!(*words, ["stash"] | ["stash", "push" | "save"])
                };
                let stashed_here = self.effects.runs[..started.run].iter().any(stashes);
                let lost = if stashed_here { &[Stashed, Changed, Staged][..] } else { &[Stashed] };
                self.whole_repository(discard(lost));
            }
            // Without force git refuses to lose work, but ignored files are none to it.
            ("worktree", ["remove", trees @ ..]) => {
                let takes = if forced { ALL_FILES } else { &[Ignored] };
                self.touch_all(trees, &discard(takes).follows(true));
            }
            ("submodule", [job @ ("deinit" | "update"), named @ ..])
                if forced || *job == "deinit" =>
            {
                let takes = match *job {
                    "update" => TRACKED,
                    _ if forced => ALL_FILES,
                    _ => &[Ignored],
                };
                let top = self.top_of_repository();
                let all = [top.as_str()];
                self.touch_all(
                    if named.is_empty() { &all } else { named },
                    &in_submodules(takes).follows(true),
                );
            }
            ("submodule", ["foreach", ..]) => {
                let words = started.words.iter();
                let code = words.skip_while(|word| *word == "foreach" || word.starts_with('-'));
                let code = code.cloned().collect::<Vec<_>>().join(" ");
                self.enter(&marks::unknown("PWD"));
                self.git_starts(&code);
            }
            ("rm", paths) if forced && !args.has("--cached") => {
                self.pathspecs(args, paths, &Touch::delete(&by).recursive(true).takes(TRACKED));
                self.touch_all(paths, &in_submodules(ALL_FILES));
            }
            // Without force, git removes only what a commit holds.
            ("rm", paths) if !args.has("--cached") => {
                self.touch_all(paths, &Touch::write(&by).how(How::Move))
            }
            ("show" | "cat-file" | "diff" | "blame" | "hash-object", operands) => {
                let shows_files = args.has("--no-index") || verb == "blame";
                for operand in operands {
                    match operand.split_once(':') {
                        Some((_, file)) => self.read_file(file, &Touch::read(&by)),
                        None if shows_files => self.read_file(operand, &Touch::read(&by)),
                        None => {}
                    }
                }
            }
            ("rebase", _) => args.values_of(Meaning::Code).for_each(|code| self.git_starts(code)),
            ("clone", [source, rest @ ..]) => {
                self.touch(clone_folder(source, rest), &Touch::write(&by).how(How::Create));
            }
            _ => {}
        }
    }

    /// A patch that `git diff` has just made, and that is applied in reverse, undoes the changes.
    pub(super) fn take_back(&mut self, started: &Started) {
        let Started { args, invocation, name, .. } = started;
        if !args.has("-R --reverse") || args.has("--check --stat --cached") {
            return;
        }
        let piped = started.words.iter().find_map(|word| self.pipe(word));
        let is_piped = piped.as_deref().or(invocation.input.text()).is_some_and(marks::is_open);
        let earlier = self.effects.runs[..started.run].last().filter(|_| is_piped);
        let Some(diff) =
            earlier.filter(|run| run.program == "git" && run.operands().next() == Some("diff"))
        else {
            return;
        };
        let named: Vec<String> =
            diff.operands().skip(1).filter(|word| *word != "--").map(str::to_owned).collect();
        let is_of_index = diff.options().any(|option| matches!(option, "--cached" | "--staged"));
        let (files, commits): (Vec<&str>, Vec<&str>) =
            named.iter().map(String::as_str).partition(|it| self.may_exist(it));
        // A commit holds what lies between two commits.
        if commits.len() > 1 || commits.iter().any(|commit| commit.contains("..")) {
            return;
        }
        let takes = if commits.is_empty() && !is_of_index { &[Changed] } else { TRACKED };
        let touch = Touch::discard(if *name == "git" { "git apply" } else { name }).takes(takes);
        if files.is_empty() { self.whole_repository(touch) } else { self.touch_all(&files, &touch) }
    }

    /// The work that a `git stash` has put away if the run at `position` starts at all.
    fn just_stashed(&self, mut position: usize) -> &'static [Standing] {
        let runs = &self.effects.runs;
        let is_plain = |run: &&Run| {
            run.program == "git"
                && run.folder != Run::UNKNOWN_FOLDER
                && run.env.is_empty()
                && run.args.first().is_some_and(|first| !first.starts_with('-'))
        };
        while let Some(run) = runs.get(position).filter(is_plain)
            && let Some(before) = run.after.filter(|before| before + 1 == position)
            && let Some(earlier) =
                runs.get(before).filter(is_plain).filter(|it| it.folder == run.folder)
        {
            let has = |names: &[&str]| earlier.options().any(|option| names.contains(&option));
            match *earlier.operands().take(2).collect::<Vec<_>>() {
                ["fetch" | "status" | "reset" | "clean", ..] => position = before,
                ["stash"] | ["stash", "push"] if earlier.operands().count() <= 2 => {
                    return match () {
                        () if has(&["-p", "--patch", "-k", "--keep-index", "-S", "--staged"]) => {
                            &[]
                        }
                        () if has(&["-a", "--all"]) => ALL_FILES,
                        () if has(&["-u", "--include-untracked"]) => &[Changed, Staged, Untracked],
                        () => TRACKED,
                    };
                }
                _ => break,
            }
        }
        &[]
    }

    /// Whether the shell is in a repository that this command clones.
    fn is_in_new_clone(&self) -> bool {
        let clones = || self.effects.writes.iter().filter(|write| write.by == "git clone");
        let is_in_one =
            |folder: &String| clones().any(|clone| paths::below(folder, &clone.path).is_some());
        self.folders().iter().all(is_in_one)
    }

    fn git_starts(&mut self, code: &str) {
        self.aside(|walker| {
            walker.started_by("git", |walker| walker.new_shell(code, &[], &Input::Inherited))
        });
    }

    fn whole_repository(&mut self, touch: Touch) {
        if !self.is_in_new_clone() || self.kind(".") != Some(Kind::Absent) {
            self.touch(".", &touch.how(How::Repository));
        }
    }

    fn checkout(&mut self, args: &Args, by: &str) {
        let operands = args.operands.as_slice();
        let commits = args.dashes.unwrap_or_else(|| {
            // A first word is a commit unless a file has that name, or it is a glob or a pathspec.
            let is_path = |first: &&str| {
                first.starts_with(':')
                    || (marks::is_known(first) && marks::shown(first).contains('*'))
                    || *first == marks::FOUND
                    || self.may_exist(first)
            };
            let makes_branch = args.has("-b -B --orphan -t --track --detach");
            usize::from(makes_branch || !operands.first().is_some_and(is_path))
        });
        let paths = operands.get(commits..).unwrap_or_default();
        let touch = Touch::discard(by).takes(if commits == 0 { &[Changed] } else { TRACKED });
        if paths.is_empty() && args.has("-f --force") {
            self.whole_repository(touch.takes(TRACKED));
        } else {
            self.pathspecs(args, paths, &touch);
        }
    }

    fn may_exist(&mut self, word: &str) -> bool {
        let paths =
            if marks::is_open(word) || self.remote { Vec::new() } else { self.absolute(word) };
        paths.iter().any(|path| match marks::has_marks(path) {
            true => word.starts_with('.'),
            false => Kind::ask(self.facts, path) != Ok(Kind::Absent),
        })
    }

    fn clean(&mut self, started: &Started, by: &str) {
        let args = started.args;
        let needs_no_force =
            |word: &String| word.to_ascii_lowercase().starts_with("clean.requireforce");
        if !args.has("-f --force -i --interactive")
            && !started.invocation.words.iter().any(needs_no_force)
        {
            return;
        }
        let takes: &[Standing] = match (args.has("-x"), args.has("-X")) {
            (true, _) => &[Untracked, Ignored],
            (false, true) => &[Ignored],
            (false, false) => &[Untracked],
        };
        let kept = all_but(args.values("-e --exclude").filter(|_| !args.has("-X")));
        let touch = Touch::discard(by).takes(takes).only(kept);
        match args.operands.as_slice() {
            [] => self.touch(".", &touch.recursive(args.has("-d"))),
            paths => self.pathspecs(args, paths, &touch),
        }
    }

    /// Touches what git's pathspecs name. Where that cannot be told, they name the whole repository.
    fn pathspecs(&mut self, args: &Args, specs: &[&str], touch: &Touch) {
        let excludes =
            |spec: &&str| [":!", ":^", ":(exclude"].iter().any(|magic| spec.starts_with(magic));
        if args.has("--pathspec-from-file") || (!specs.is_empty() && specs.iter().all(excludes)) {
            self.whole_repository(touch.clone());
        }
        for spec in specs.iter().filter(|spec| !excludes(spec)) {
            if spec.starts_with(':')
                || (marks::is_open(spec) && !(*spec == marks::FOUND && self.found.is_some()))
            {
                self.whole_repository(touch.clone());
            } else if !marks::has_marks(spec) && spec.contains(['*', '?']) {
                // Git's own `*` crosses slashes.
                let active = marks::active(spec);
                let (folder, rest) = paths::split_known(&active);
                let mut only = Selection::default();
                only.start = ".".to_owned();
                only.any = vec![vec![Test::Path(format!("./{}", marks::shown(rest)))]];
                let folder = if folder.is_empty() { "." } else { folder };
                self.touch(folder, &touch.clone().only(Some(only)));
            } else {
                self.touch(spec, touch);
            }
        }
    }
}
