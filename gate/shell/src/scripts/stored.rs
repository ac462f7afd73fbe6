//! What is kept of a script: its effects, with as little of its text as rules can do with.

use std::mem;

use tallygate_catalogue::{BUILT_IN, Prints, Reader};
use tallygate_core::disk::Kind;
use tallygate_core::effects::{How, Run, Target, Unreadable};
use tallygate_core::scripts::ScriptEffects;
use tallygate_core::{Effects, Question};

use super::{extend, target_lists};
use crate::paths;
use crate::walk::Walker;

/// The bytes of one argument that are kept.
const MAX_ARGUMENT: usize = 240;
const MAX_ARGUMENTS: usize = 40;

impl Walker<'_> {
    /// What this walker has found in scripts, in about `room` bytes. `None` if it has read none.
    pub(super) fn into_stored(mut self, room: usize) -> Option<ScriptEffects> {
        if self.scripts.first_way.is_empty() {
            return None;
        }
        let gets_out = self.finish_trace();
        let mut effects = mem::take(&mut self.effects);
        let project = self.workspace().map(|it| it.project.clone()).unwrap_or_default();
        let is_in_project = |target: &Target| paths::below(&target.path, &project).is_some();

        // A committed script that loads the project's settings uses them, as any program does.
        let mut gets_out = gets_out.into_iter();
        effects.reads.retain(|read| {
            let is_loaded = is_in_project(read)
                || matches!(&*read.by, "source" | ".")
                || read.how == How::Argument;
            gets_out.next() == Some(true) || !read.routine || read.how == How::Copy || !is_loaded
        });
        // What it runs may be installed, or made by an earlier step.
        effects.scripts.retain(|script| {
            !script.script.is_empty()
                && (!script.routine
                    || is_in_project(script)
                        && !matches!(&*script.by, "source" | ".")
                        && Kind::ask(self.facts, &script.path) != Ok(Kind::Absent))
        });
        for list in target_lists(&mut effects) {
            let mut known = mem::take(list);
            known
                .retain(|target| !(target.routine && target.pattern && target.path.contains("**")));
            extend(list, known);
        }
        let runs = mem::take(&mut effects.runs).into_iter().filter(tells_more_than_its_files);
        extend(&mut effects.runs, runs.map(shortened).collect());
        // Redaction knows a secret by its name, so each value that an argument holds comes with that.
        for run in &mut effects.runs {
            let is_used =
                |(_, value): &&(String, String)| run.args.iter().any(|arg| arg.contains(value));
            let used = self.scripts.settings.iter().filter(is_used).take(MAX_ARGUMENTS);
            run.env = used.map(|(name, value)| format!("{name}={value}")).collect();
        }
        effects.unreadable.retain(|doubt| !doubt.script.is_empty());
        self.fit(&mut effects, room);

        let texts = mem::take(&mut self.scripts.texts).into_iter();
        let files = texts.filter_map(|(path, file)| Some((path, file?.hash.clone()))).collect();
        Some(ScriptEffects { files, effects })
    }

    /// Gives up the end of the longest list until the effects fit.
    fn fit(&mut self, effects: &mut Effects, room: usize) {
        let mut is_cut = false;
        while serde_json::to_string(effects).is_ok_and(|stored| stored.len() > room.max(512)) {
            let runs = effects.runs.len();
            let longest = target_lists(effects).into_iter().max_by_key(|list| list.len());
            match longest.filter(|list| list.len() > runs) {
                Some(list) => list.truncate(list.len() * 3 / 4),
                None if runs > 0 => effects.runs.truncate(runs * 3 / 4),
                None => *effects = Effects::default(),
            }
            is_cut = true;
        }
        if is_cut && self.first_changed_file().is_some() {
            let mut doubt =
                Unreadable::new(Unreadable::LIMIT, "its scripts do more than a receipt can hold");
            doubt.script.clone_from(&self.scripts.first_way);
            effects.unreadable.push(doubt);
        }
    }
}

/// The shell's own commands and filters of text do nothing that is not among the files' effects.
fn tells_more_than_its_files(run: &Run) -> bool {
    let only_handles_text = BUILT_IN.find(&run.program).is_some_and(|(_, program)| {
        matches!(program.read_as, Some(Reader::Builtin | Reader::KnownOutput))
            || program.prints.is_some_and(|prints| prints != Prints::Download) && !run.remote
    });
    !run.script.is_empty()
        && (run.program == "eval"
            || !only_handles_text && !matches!(&*run.program, "" | "[" | "test"))
}

fn shortened(mut run: Run) -> Run {
    let sorted = run.sorted.iter_mut().flat_map(|it| [&mut it.options, &mut it.operands]);
    for words in sorted.chain([&mut run.args]) {
        words.truncate(MAX_ARGUMENTS);
        for word in words.iter_mut().filter(|word| word.len() > MAX_ARGUMENT) {
            // Half a secret might not be recognised as one.
            let start = &word[..word.floor_char_boundary(MAX_ARGUMENT)];
            *word = [&start[..start.rfind([' ', '\n']).unwrap_or(0)], "…"].concat();
        }
    }
    run.unknown.retain(|at| *at < MAX_ARGUMENTS);
    (run.env, run.redirects, run.after) = (Vec::new(), Vec::new(), None);
    run
}
