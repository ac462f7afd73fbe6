//! Which contracts and rules a call can pass by. Most rules are about a few programs, or about one
//! list of effects. Compiling finds those cues in each condition, and deciding looks up the few that
//! the call has. A condition none of whose cues the call has is false, and would have asked nothing.

#[cfg(test)]
mod tests;

use std::iter::once;

use serde::{Deserialize, Serialize};
use tallygate_core::disk::Workspace;
use tallygate_core::effects::Target;
use tallygate_core::form::Form;
use tallygate_core::{Effects, paths};

use crate::arena::{ArenaWriter, At};
use crate::glob::{self, Quad};
use crate::library::places_of_the_gate;

/// A call with more effects passes no rule by. It could run out of steps, and must then do so in
/// the same rule as in every release.
const MAX_EFFECTS: usize = 200;
const FILTER_BYTES: usize = 1024;

/// Something about a call that takes no work to see. Those that fewer calls have come later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aspect {
    /// The list of effects with this name is not empty.
    List,
    How,
    Family,
    Tool,
    /// The field with this name is true or not empty, or the flag with this name is set.
    Flag,
    /// A program's name starts with these two bytes.
    ProgramStart,
    Program,
    By,
    Subcommand,
    /// A target's path has this [`Quad`].
    Path,
}

impl Aspect {
    /// The aspect that is this field of the library.
    pub(crate) fn of_field(name: &str) -> Option<Self> {
        Some(match name {
            "target.how" => Self::How,
            "tool.family" => Self::Family,
            "tool.name" => Self::Tool,
            "run.program" => Self::Program,
            "target.by" => Self::By,
            "run.subcommand" => Self::Subcommand,
            _ => return None,
        })
    }
}

/// A hash of an aspect and its value. Two that collide only cause a needless evaluation.
#[derive(Clone, Copy)]
pub(crate) struct Cue(u32);

impl Cue {
    pub(crate) fn new(aspect: Aspect, value: &[u8]) -> Self {
        let bytes = once(aspect as u8).chain(value.iter().copied());
        let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Self(bytes.fold(0x811c_9dc5, step) >> 8)
    }

    pub(crate) fn of_quad(quad: Quad) -> Self {
        Self(quad.wrapping_mul(0x9e37_79b1) >> 8)
    }

    /// A byte of the index's filter, and a bit in it.
    fn place(self) -> (usize, u8) {
        let high = self.0 as usize >> 11;
        (high / 8 % FILTER_BYTES, 1 << (high % 8))
    }
}

/// The fields of the library that are an [`Aspect::List`], and how many elements each has.
pub(crate) fn lists(effects: &Effects) -> [(&'static str, usize); 8] {
    [
        ("tool.runs", effects.runs.len()),
        ("tool.reads", effects.reads.len()),
        ("tool.writes", effects.writes.len()),
        ("tool.deletes", effects.deletes.len()),
        ("tool.discards", effects.discards.len()),
        ("tool.scripts", effects.scripts.len()),
        ("tool.unreadable", effects.unreadable.len()),
        ("tool.outlets", effects.exposures.len()),
    ]
}

/// The fields of the library that are an [`Aspect::Flag`].
pub(crate) const RUN_FLAGS: [&str; 3] = ["run.remote", "run.conditional", "run.statements"];
pub(crate) const TARGET_FLAGS: [&str; 2] = ["target.pattern", "target.recursive"];
pub(crate) const MOVED_SETTINGS: &str = "workspace.moved_settings";
/// A flag for a call whose workspace is unknown, or has not been needed.
pub(crate) const NO_WORKSPACE: &str = "no workspace";
/// A flag for a target that may be, hold or lie in one of the gate's own files or folders.
pub(crate) const NEAR_THE_GATE: &str = "near the gate";
/// A flag for a target of which the other cues tell nothing, as when the workspace is unknown.
pub(crate) const ODD_PATH: &str = "odd path";

/// The number by which the index knows a contract or a rule. In a large policy several share one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ticket(u8);

/// Gathers the cues of one layer.
#[derive(Default)]
pub(crate) struct IndexWriter {
    /// A cue's hash, followed by a ticket.
    entries: Vec<u32>,
    next: u8,
}

impl IndexWriter {
    pub(crate) fn ticket_for(&mut self, cues: &[Cue]) -> Ticket {
        let ticket = self.next;
        self.next = ticket.wrapping_add(1);
        self.entries.extend(cues.iter().map(|cue| cue.0 << 8 | u32::from(ticket)));
        Ticket(ticket)
    }

    /// The index is a filter, which spares most searches, and then the sorted entries.
    pub(crate) fn finish(mut self, arena: &mut ArenaWriter) -> At {
        self.entries.sort_unstable();
        self.entries.dedup();
        let mut index = vec![0; FILTER_BYTES];
        for entry in self.entries {
            let (byte, bit) = Cue(entry >> 8).place();
            index[byte] |= bit;
            index.extend(entry.to_le_bytes());
        }
        arena.add(&index)
    }
}

/// The tickets for which a call has a cue.
pub(crate) struct Cued([u64; 4]);

impl Cued {
    pub(crate) const ALL: Self = Self([u64::MAX; 4]);

    pub(crate) fn new(
        index: &[u8],
        form: &Form<'_>,
        effects: &Effects,
        workspace: Option<&Workspace>,
    ) -> Self {
        let size: usize = lists(effects).iter().map(|(_, length)| length).sum();
        let Some((filter, entries)) = index.split_first_chunk().filter(|_| size <= MAX_EFFECTS)
        else {
            return Self::ALL;
        };
        let mut search = Search { filter, entries: entries.as_chunks().0, tickets: [0; 4] };
        search.in_call(form, effects);
        let has_moved = workspace.is_some_and(|it| !it.moved_settings.is_empty());
        search.flags([MOVED_SETTINGS, NO_WORKSPACE], [has_moved, workspace.is_none()]);
        effects.targets().for_each(|(_, target)| search.in_target(target, workspace));
        Self(search.tickets)
    }

    pub(crate) fn holds(&self, Ticket(ticket): Ticket) -> bool {
        self.0[usize::from(ticket / 64)] >> (ticket % 64) & 1 == 1
    }
}

/// Looks up each cue that a call has.
struct Search<'i> {
    filter: &'i [u8; FILTER_BYTES],
    entries: &'i [[u8; 4]],
    tickets: [u64; 4],
}

impl Search<'_> {
    fn in_call(&mut self, form: &Form<'_>, effects: &Effects) {
        self.text(Aspect::Tool, &form.call.tool);
        self.text(Aspect::Family, form.family);
        for (name, _) in lists(effects).into_iter().filter(|(_, length)| *length > 0) {
            self.text(Aspect::List, name);
        }
        for run in &effects.runs {
            self.text(Aspect::Program, &run.program);
            self.cue(Cue::new(
                Aspect::ProgramStart,
                run.program.as_bytes().get(..2).unwrap_or_default(),
            ));
            self.text(Aspect::Subcommand, run.operands().next().unwrap_or_default());
            self.flags(RUN_FLAGS, [run.remote, run.conditional, !run.statements.is_empty()]);
        }
    }

    fn in_target(&mut self, target: &Target, workspace: Option<&Workspace>) {
        self.text(Aspect::How, target.how.as_str());
        self.text(Aspect::By, &target.by);
        self.flags(TARGET_FLAGS, [target.pattern, target.recursive]);
        for path in target.paths() {
            glob::quads_in(path).for_each(|quad| self.cue(Cue::of_quad(quad)));
        }
        let is_near = |place: &str| {
            !paths::is_normal(place) || target.paths().any(|path| !glob::lie_apart(path, place))
        };
        let is_near = workspace.is_some_and(|it| places_of_the_gate(it).any(|it| is_near(&it)));
        // Some letters beyond ASCII have small forms within it.
        let is_odd =
            workspace.is_none() || target.path.is_empty() || !target.paths().all(str::is_ascii);
        self.flags([NEAR_THE_GATE, ODD_PATH], [is_near, is_odd]);
    }

    fn flags<const N: usize>(&mut self, names: [&str; N], values: [bool; N]) {
        for (name, _) in names.into_iter().zip(values).filter(|(_, is_set)| *is_set) {
            self.text(Aspect::Flag, name);
        }
    }

    fn text(&mut self, aspect: Aspect, value: &str) {
        self.cue(Cue::new(aspect, value.as_bytes()));
    }

    #[inline]
    fn cue(&mut self, cue: Cue) {
        let (byte, bit) = cue.place();
        if self.filter[byte] & bit != 0 {
            self.take_tickets(cue);
        }
    }

    fn take_tickets(&mut self, Cue(hash): Cue) {
        let first = self.entries.partition_point(|entry| u32::from_le_bytes(*entry) >> 8 < hash);
        let from = self.entries[first..].iter().map(|entry| u32::from_le_bytes(*entry));
        for entry in from.take_while(|entry| entry >> 8 == hash) {
            self.tickets[entry as usize % 256 / 64] |= 1 << (entry % 64);
        }
    }
}
