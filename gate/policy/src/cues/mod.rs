//! Which contracts and rules a call can pass by. Most rules are about a few programs, or about one
//! list of effects. Compiling finds those cues in each condition, and deciding looks up the few that
//! the call has. A condition none of whose cues the call has is false, and would have asked nothing.

#[cfg(test)]
mod tests;

use std::iter::once;

use serde::{Deserialize, Serialize};
use tallygate_core::Effects;
use tallygate_core::form::Form;

use crate::arena::{Arena, ArenaWriter, At};

/// Something about a call that takes no work to see. Those that fewer calls have come later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aspect {
    /// The list of effects with this name is not empty.
    List,
    How,
    Family,
    Tool,
    /// The field of a run with this name is true, or not empty.
    Flag,
    /// A program's name starts with these two bytes.
    ProgramStart,
    Program,
    By,
    Subcommand,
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
pub(crate) const FLAGS: [&str; 3] = ["run.remote", "run.conditional", "run.statements"];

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

    pub(crate) fn finish(mut self, arena: &mut ArenaWriter) -> At {
        self.entries.sort_unstable();
        self.entries.dedup();
        arena.add(&self.entries.iter().flat_map(|entry| entry.to_le_bytes()).collect::<Vec<_>>())
    }
}

/// The tickets for which a call has a cue.
pub(crate) struct Cued([u64; 4]);

impl Cued {
    /// Without an index that can be read, nothing is passed by.
    pub(crate) fn new(
        arena: &Arena,
        index: Option<At>,
        form: &Form<'_>,
        effects: &Effects,
    ) -> Self {
        let Some(Ok(bytes)) = index.map(|at| arena.get::<&[u8]>(at)) else {
            return Self([u64::MAX; 4]);
        };
        let (entries, mut tickets) = (bytes.as_chunks().0, [0; 4]);
        each_cue(form, effects, |aspect, value| {
            let Cue(hash) = Cue::new(aspect, value);
            let first = entries.partition_point(|entry| u32::from_le_bytes(*entry) >> 8 < hash);
            let from = entries[first..].iter().map(|entry| u32::from_le_bytes(*entry));
            for entry in from.take_while(|entry| entry >> 8 == hash) {
                tickets[entry as usize % 256 / 64] |= 1 << (entry % 64);
            }
        });
        Self(tickets)
    }

    pub(crate) fn holds(&self, Ticket(ticket): Ticket) -> bool {
        self.0[usize::from(ticket / 64)] >> (ticket % 64) & 1 == 1
    }
}

fn each_cue(form: &Form<'_>, effects: &Effects, mut found: impl FnMut(Aspect, &[u8])) {
    found(Aspect::Tool, form.call.tool.as_bytes());
    found(Aspect::Family, form.family.as_bytes());
    for (name, _) in lists(effects).into_iter().filter(|(_, length)| *length > 0) {
        found(Aspect::List, name.as_bytes());
    }
    for run in &effects.runs {
        let program = run.program.as_bytes();
        found(Aspect::Program, program);
        found(Aspect::ProgramStart, program.get(..2).unwrap_or(program));
        found(Aspect::Subcommand, run.operands().next().unwrap_or_default().as_bytes());
        let flags = FLAGS.iter().zip([run.remote, run.conditional, !run.statements.is_empty()]);
        flags
            .filter(|(_, is_set)| *is_set)
            .for_each(|(name, _)| found(Aspect::Flag, name.as_bytes()));
    }
    for (_, target) in effects.targets() {
        found(Aspect::How, target.how.as_str().as_bytes());
        found(Aspect::By, target.by.as_bytes());
    }
}
