//! Where output goes: to the model, to another machine, or only into a variable, a file or a program.
//!
//! The unknown output of a program bears its number (see [`marks::output`]), so it is followed
//! through pipes, variables and files as any text is. Where such text ends up, [`Walker::deliver`]
//! goes back through the programs that made it.

mod filters;
mod tools;
mod trees;
mod writes;

use std::ops::Range;

use tallygate_core::archives::is_named_as_archive;
use tallygate_core::effects::{How, Output, Target, Yields};
use tallygate_core::exposure::{Exposure, LineTest, Outlet, Tree};

use crate::marks;
use crate::touch::Touch;
use crate::walk::Walker;
pub(crate) use filters::{HARMLESS_START, Passes};
pub(crate) use trees::picking;
pub(crate) use writes::Written;
pub use writes::texts_written;

#[derive(Default)]
pub(crate) struct Trace {
    /// The number of the first output. Those before it belong to the call that started a script.
    first: usize,
    outputs: Vec<Printed>,
    /// For each read, repeats too, its position among the effects' reads.
    pub(crate) reads: Vec<usize>,
    pub(crate) writes: Vec<writes::Written>,
    /// What the commands have printed that the current program starts.
    pub(crate) inner: String,
}

/// What one program prints.
#[derive(Default)]
pub(crate) struct Printed {
    /// Its position among the runs.
    pub(crate) run: Option<usize>,
    pub(crate) by: String,
    /// What it is fed.
    pub(crate) input: String,
    /// What it reads, as a part of [`Trace::reads`].
    pub(crate) reads: Range<usize>,
    /// Which of the files in those folders it reads. Its path is not set.
    pub(crate) tree: Tree,
    pub(crate) is_environment: bool,
    /// How much of all that it lets through.
    pub(crate) passes: Passes,
    pub(crate) fate: Fate,
}

/// The most that has become of an output, and of the files behind it.
#[derive(Default)]
pub(crate) struct Fate {
    is_taken: bool,
    output: Option<Output>,
    /// Whether the text of its files is shown or sent.
    gets_out: bool,
    yields: Option<Yields>,
    shown_lines: u32,
}

/// What is left of a text by the time that it arrives.
#[derive(Clone)]
struct Remains {
    yields: Extent,
    /// The tests that a line has to pass, the first of the pipe first.
    tests: Vec<LineTest>,
    is_filtered: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// This many lines from its start, as they are.
    Lines(u32),
    Text,
    /// What stands before this sign in each line.
    Before(char),
    Keys,
    Count,
}

impl Remains {
    fn of(yields: Extent) -> Self {
        Self { yields, tests: Vec::new(), is_filtered: false }
    }

    /// What is left of the input of a program, if this is left of its output.
    fn behind(mut self, passes: &Passes) -> Self {
        use Extent::{Before, Count, Keys, Lines, Text};
        self.yields = match (passes, self.yields) {
            (Passes::Count, _) | (_, Count) => Count,
            (Passes::Before(sign), _) => Before(*sign),
            (Passes::Keys, _) => Keys,
            (Passes::All, later) => later,
            (Passes::Start(most), Lines(later)) => Lines(later.min(*most)),
            (Passes::Start(_) | Passes::Lines | Passes::Matching(_), later @ Before(_)) => later,
            _ => Text,
        };
        match passes {
            Passes::Matching(test) => self.tests.insert(0, test.clone()),
            Passes::All | Passes::Start(_) | Passes::Lines => {}
            // The later tests see other lines than those of the input.
            _ => self.tests.clear(),
        }
        self.is_filtered |= matches!(passes, Passes::Matching(_) | Passes::Picked);
        self
    }

    /// Whether the values in lines such as `NAME=value` are left.
    fn has_values(&self) -> bool {
        !matches!(self.yields, Extent::Before('=') | Extent::Keys | Extent::Count)
    }
}

impl Trace {
    /// The trace of a script that the call starts at this point.
    pub(crate) fn inside(&self) -> Self {
        Self { first: self.first + self.outputs.len(), ..Self::default() }
    }

    fn position(&self, source: &str) -> Option<usize> {
        let position = source.parse::<usize>().ok()?.checked_sub(self.first)?;
        (position < self.outputs.len()).then_some(position)
    }

    /// Gives the text that stands for the output. It is a download if `like` is one.
    pub(crate) fn add(&mut self, printed: Printed, like: &str) -> String {
        self.outputs.push(printed);
        marks::output(self.first + self.outputs.len() - 1, like)
    }

    /// The position of the run whose output is the whole of `word`.
    pub(crate) fn run_that_printed(&self, word: &str) -> Option<usize> {
        let source = marks::sources(word).next()?;
        let is_all = word == marks::output(source.parse().ok()?, "");
        self.outputs[self.position(source).filter(|_| is_all)?].run
    }

    /// The runs from this position on are no longer listed.
    pub(crate) fn forget_runs(&mut self, first: usize) {
        for printed in self.outputs.iter_mut().rev() {
            printed.run.take_if(|run| *run >= first);
        }
    }

    /// Whether any of `text` has reached the model.
    pub(crate) fn is_shown(&self, text: &str) -> bool {
        let mut outputs = marks::sources(text).filter_map(|source| self.position(source));
        outputs.any(|at| self.outputs[at].fate.output != Some(Output::Used))
    }

    /// The outputs that `text` is made from, however indirectly.
    fn ancestors(&self, text: &str) -> Vec<&Printed> {
        let of = |text| marks::sources(text).filter_map(|source| self.position(source));
        let mut found: Vec<usize> = of(text).collect();
        let mut next = 0;
        while let Some(at) = found.get(next).filter(|_| next < crate::limits::MAX_MATCHES) {
            let earlier: Vec<usize> = of(&self.outputs[*at].input).collect();
            found.extend(earlier);
            next += 1;
        }
        found.into_iter().map(|at| &self.outputs[at]).collect()
    }
}

impl Walker<'_> {
    /// Notes that `text` gets to `outlet`. Without one, it is only put to use.
    pub(crate) fn deliver(&mut self, text: &str, outlet: Option<Outlet>) {
        self.deliver_as(text, outlet, Remains::of(Extent::Lines(u32::MAX)));
    }

    /// Notes that nothing comes of `text` but whether its program succeeds.
    pub(crate) fn throw_away(&mut self, text: &str) {
        self.deliver_as(text, None, Remains::of(Extent::Count));
    }

    fn deliver_as(&mut self, text: &str, outlet: Option<Outlet>, remains: Remains) {
        let add_each = |waiting: &mut Vec<_>, text: &str, remains: Remains| {
            marks::sources(text).for_each(|it| waiting.push((it.to_owned(), remains.clone())));
        };
        let mut waiting = Vec::new();
        add_each(&mut waiting, text, remains);
        while let Some((source, remains)) = waiting.pop().filter(|_| !self.halted) {
            self.charge(size_of::<Remains>() * (1 + remains.tests.len()));
            if let Some(at) = self.trace.position(&source) {
                if let Some(behind) = self.arrive(at, outlet, remains) {
                    add_each(&mut waiting, &self.trace.outputs[at].input, behind);
                }
            } else if outlet == Some(Outlet::Shown)
                && remains.yields != Extent::Count
                && crate::syntax::is_name(&source)
                && !self.scripts.set(&source)
            {
                let mut exposure = Exposure::default();
                (exposure.by, exposure.variable) = ("the shell".to_owned(), source);
                self.expose(exposure);
            }
        }
    }

    /// Notes what gets out of one program's output, and gives what gets out of its input.
    fn arrive(&mut self, at: usize, outlet: Option<Outlet>, remains: Remains) -> Option<Remains> {
        let Printed { fate, passes, .. } = &mut self.trace.outputs[at];
        let output = match outlet {
            Some(Outlet::Shown) if remains.has_values() && remains.is_filtered => Output::Filtered,
            Some(Outlet::Shown) if remains.has_values() => Output::Shown,
            _ => Output::Used,
        };
        fate.is_taken = true;
        fate.output = Some(fate.output.map_or(output, |earlier| earlier.min(output)));
        if *passes == Passes::Nothing {
            return None;
        }
        let behind = remains.behind(passes);
        let yields = match behind.yields {
            Extent::Before('=') => Yields::Names,
            Extent::Keys => Yields::Keys,
            Extent::Count => Yields::Count,
            _ => Yields::Text,
        };
        fate.yields = Some(fate.yields.map_or(yields, |earlier| earlier.min(yields)));
        if let (Some(Outlet::Shown), Extent::Lines(lines)) = (outlet, behind.yields) {
            fate.shown_lines = fate.shown_lines.max(lines);
        }
        if let Some(outlet) = outlet.filter(|_| behind.has_values()) {
            fate.gets_out = true;
            self.expose_sources(at, outlet, &behind);
        }
        Some(behind)
    }

    fn expose_sources(&mut self, at: usize, outlet: Outlet, remains: &Remains) {
        let printed = &self.trace.outputs[at];
        let mut template = Exposure::default();
        (template.by, template.to) = (printed.by.clone(), outlet);
        template.lines.clone_from(&remains.tests);
        let run = printed.run.and_then(|run| self.effects.runs.get(run));
        template.script = run.map(|run| run.script.clone()).unwrap_or_default();
        let mut exposures = Vec::new();
        if printed.is_environment {
            exposures.push(template.clone());
            Exposure::EVERY_VARIABLE.clone_into(&mut exposures[0].variable);
        }
        // A search puts the file's name and a colon before each line.
        let shows_text = remains.yields != Extent::Before(':');
        for position in self.trace.reads[printed.reads.clone()].iter().filter(|_| shows_text) {
            let target = &self.effects.reads[*position];
            // An archive that is listed or summed up shows no text.
            if target.how == How::Copy && outlet == Outlet::Shown {
                continue;
            }
            let mut exposure = template.clone();
            // An archive that the call makes is not the one that is on the disk now.
            let is_remade = |write: &Target| write.path == target.path && write.how == How::Plain;
            exposure.tree = trees::tree_at(target, &printed.tree, outlet)
                .filter(|tree| !tree.packed || !self.effects.writes.iter().any(is_remade));
            exposures.extend(exposure.tree.is_some().then_some(exposure));
        }
        exposures.into_iter().for_each(|exposure| self.expose(exposure));
    }

    pub(crate) fn expose(&mut self, mut exposure: Exposure) {
        exposure.by = marks::shown(&exposure.by).into_owned();
        if exposure.script.is_empty() {
            exposure.script = self.scripts.way();
        }
        self.charge(256 + self.effects.exposures.len() * 16);
        if !self.effects.exposures.contains(&exposure) {
            self.effects.exposures.push(exposure);
        }
    }

    /// The output of a program that prints every variable.
    pub(crate) fn environment(&mut self, by: &str) -> String {
        let (by, passes, run) =
            (by.to_owned(), Passes::All, self.effects.runs.len().checked_sub(1));
        self.trace.add(Printed { by, passes, run, is_environment: true, ..Printed::default() }, "")
    }

    /// The files whose whole text `text` is, as the output of `cat` is.
    pub(crate) fn files_behind(&self, text: &str) -> Vec<String> {
        self.files_of(text, &[Passes::All])
    }

    /// The archives that `text` is, perhaps in another form, as the output of `gunzip -c` is.
    pub(crate) fn archives_behind(&self, text: &str) -> Vec<String> {
        let mut files = self.files_of(text, &[Passes::All, Passes::Changed]);
        // What tar packs into the pipe are files, and no archives to unpack.
        files.retain(|file| is_named_as_archive(file));
        files
    }

    fn files_of(&self, text: &str, passed: &[Passes]) -> Vec<String> {
        let outputs = self.trace.ancestors(text).into_iter();
        let whole = outputs.filter(|printed| passed.contains(&printed.passes));
        let reads = whole.flat_map(|printed| &self.trace.reads[printed.reads.clone()]);
        reads.map(|position| self.effects.reads[*position].path.clone()).collect()
    }

    /// Notes the `read` of a file, whose text `by` passes on to `outlet`.
    pub(crate) fn deliver_file(&mut self, by: &str, file: &str, read: &Touch, outlet: Outlet) {
        let first = self.trace.reads.len();
        self.touch(file, read);
        let reads = first..self.trace.reads.len();
        let printed =
            Printed { by: by.to_owned(), reads, passes: Passes::Changed, ..Printed::default() };
        let text = self.trace.add(printed, "");
        self.deliver(&text, Some(outlet));
    }

    /// Writes into the effects what has become of each output. Gives the reads whose text gets out.
    pub(crate) fn finish_trace(&mut self) -> Vec<bool> {
        // An output that was lost track of may well be shown.
        for at in (0..self.trace.outputs.len()).rev() {
            if !self.trace.outputs[at].fate.is_taken {
                let text = marks::output(self.trace.first + at, "");
                self.deliver_as(&text, Some(Outlet::Shown), Remains::of(Extent::Text));
            }
        }
        let Trace { outputs, reads, .. } = &self.trace;
        let mut yields: Vec<Option<Yields>> = vec![None; reads.len()];
        let mut gets_out = vec![false; self.effects.reads.len()];
        for Printed { run, reads: own, fate, .. } in outputs.iter().filter(|_| !self.halted) {
            if let Some(run) = run.and_then(|run| self.effects.runs.get_mut(run)) {
                run.output = fate.output.unwrap_or_default();
            }
            for at in own.clone() {
                let own = fate.yields.unwrap_or_default();
                yields[at] = Some(yields[at].map_or(own, |other| other.min(own)));
                gets_out[reads[at]] |= fate.gets_out;
                let target = &mut self.effects.reads[reads[at]];
                if target.how == How::Plain && !target.pattern {
                    target.shown_lines = target.shown_lines.max(fate.shown_lines);
                }
            }
        }
        reads.iter().for_each(|at| self.effects.reads[*at].yields = Yields::Count);
        for (at, yields) in reads.iter().zip(yields) {
            let target = &mut self.effects.reads[*at];
            target.yields = target.yields.min(yields.unwrap_or_default());
        }
        self.note_rewrites_in_place();
        gets_out
    }
}
