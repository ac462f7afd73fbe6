//! One verified search of some stores.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashSet;
use tallygate_analysis::{Integrity, NO_KEYS, People, Stores};
use tallygate_core::Time;
use tallygate_receipts::{Kind, Status, Step};
use tallygate_view::page::{count, counted};
use tallygate_view::spanning::{Aside, Spanning};

use crate::kept::{Entry, Kept, Place};
use crate::query::{Query, Scope};
use crate::reader::{Matcher, Matches};
use crate::row::Row;
use crate::sequels::{Answers, OpenCalls, Turn};

/// What bodies have told about the pseudonyms on chain lines.
#[derive(Clone, Default)]
pub(crate) struct Learned {
    pub(crate) people: People,
    /// The pseudonyms of the sessions that the filter takes.
    pub(crate) sessions: HashSet<String>,
    spanning: Spanning,
}

pub(crate) struct Found<'a> {
    pub(crate) stores: &'a Stores,
    pub(crate) integrity: Integrity,
    pub(crate) learned: Learned,
    pub(crate) matched: u64,
    pub(crate) unsearched: u64,
    /// Matches that are left out, since they may be forged.
    pub(crate) contradicted: u64,
    pub(crate) answers: Answers,
    faults: BTreeMap<String, Status>,
    kept: Kept,
}

/// The matches so far.
struct Gathering<'a> {
    matcher: &'a Matcher<'a>,
    kept: Kept,
    logs: Vec<String>,
    open_calls: OpenCalls,
    answers: Answers,
    /// The turns of sessions that span logs, each with its place if it is kept.
    aside: Aside<(Turn, Option<Place>)>,
    /// The latest time of a match in the log that is being read.
    clock: Time,
    matched: u64,
    unsearched: u64,
    unnamed: u64,
    learned: Learned,
    doubted_sessions: HashSet<String>,
    /// Each log and actor whose name was guessed, and whether the filter took it.
    guesses: HashSet<(String, String, bool)>,
}

/// The newest `limit` receipts that `query` asks for, or a sample of that size if it has a seed.
pub(crate) fn search<'a>(
    stores: &'a Stores,
    query: &Query,
    limit: usize,
    known: &Learned,
) -> Result<Found<'a>> {
    let learned = match pass(stores, query, limit, known)? {
        (found, false) => return Ok(found),
        (found, true) => found.learned,
    };
    Ok(pass(stores, query, limit, &learned)?.0)
}

/// Also says whether a body told of the session or the person of a receipt that was judged without,
/// or a session turned out to go on in another log.
fn pass<'a>(
    stores: &'a Stores,
    query: &Query,
    limit: usize,
    known: &Learned,
) -> Result<(Found<'a>, bool)> {
    // A story's outcomes match too until they are joined with their calls, so none can be dropped early.
    let per_segment = if matches!(query.scope, Scope::Story) { usize::MAX } else { limit };
    let matcher = Matcher { query, stores, known, limit: per_segment };
    let mut all = Gathering {
        matcher: &matcher,
        kept: Kept::at_most(limit),
        logs: Vec::new(),
        open_calls: OpenCalls::default(),
        answers: Answers::default(),
        aside: Aside::default(),
        clock: Time::MIN_UTC,
        matched: 0,
        unsearched: 0,
        unnamed: 0,
        learned: known.clone(),
        doubted_sessions: HashSet::default(),
        guesses: HashSet::default(),
    };
    let integrity = stores.scan(&matcher, |_, step| match step {
        Step::Segment(matches) => {
            all.add(matches).context("cannot hold the matches in a temporary file")
        }
        Step::End => Ok(()),
    })?;
    all.join_across_logs();
    // Once the name has been found, the calls under other pseudonyms are no cause for doubt.
    all.unsearched += if all.matched == 0 { all.unnamed } else { 0 };
    let Gathering {
        mut kept,
        logs,
        matched,
        unsearched,
        mut learned,
        doubted_sessions,
        guesses,
        answers,
        ..
    } = all;
    let has_learned_too_late = learned.spanning.end_pass()
        || !doubted_sessions.is_disjoint(&learned.sessions)
        || guesses.iter().any(|(log, actor, was_taken)| {
            matcher.takes_actor(&learned.people, log, actor) != *was_taken
        });

    let held = kept.entries.len();
    for chain in integrity.chains().iter().filter(|chain| !chain.contradicted.is_empty()) {
        kept.entries.retain(|place, _| {
            chain.log.as_ref() != logs.get(place.log as usize)
                || !chain.contradicted.iter().any(|range| range.contains(&place.seq))
        });
    }
    let (contradicted, faults) = ((held - kept.entries.len()) as u64, integrity.faults());
    let found = Found {
        stores,
        integrity,
        learned,
        matched,
        unsearched,
        contradicted,
        answers,
        faults,
        kept,
    };
    Ok((found, has_learned_too_late))
}

impl Gathering<'_> {
    fn add(&mut self, mut matches: Matches) -> io::Result<()> {
        let Some(segment) = matches.segment.take().filter(|_| !matches.log.is_empty()) else {
            return Ok(());
        };
        let segment = Arc::new(segment);
        if self.logs.last() != Some(&matches.log) {
            self.logs.push(matches.log.clone());
            (self.open_calls, self.clock) = (OpenCalls::default(), Time::MIN_UTC);
        }
        self.learn(&mut matches);
        self.matched += matches.count;
        self.unsearched += matches.unsearched;
        self.unnamed += matches.unnamed;

        let is_story = matches!(self.matcher.query.scope, Scope::Story);
        // Within a log only `seq` gives the order. Between logs there is nothing but their clocks.
        // A sample is in the same order however many copies are read.
        let is_sample = self.matcher.query.seed.is_some();
        let goes_by_clock = is_sample || self.matcher.stores.are_several() && !is_story;
        matches.turns.iter().for_each(|turn| self.answers.note(turn));
        let mut turns = matches.turns.into_iter().peekable();
        for found in matches.chosen {
            while let Some(turn) = turns.next_if(|turn| turn.seq < found.seq) {
                self.take(&matches.log, turn, None);
            }
            self.clock = if goes_by_clock { found.at } else { self.clock.max(found.at) };
            let place = Place { time: self.clock, log: self.logs.len() as u32 - 1, seq: found.seq };
            let mut turn = turns.next_if(|turn| turn.seq == found.seq);
            if is_story && found.kind == Kind::Outcome {
                let here = turn.take_if(|turn| !self.is_for_later(&matches.log, turn));
                if here.is_some_and(|turn| self.open_calls.take(turn, None, &mut self.kept)) {
                    self.matched -= 1;
                    continue;
                }
            }
            let place = self.kept.offer(place, found, &segment)?.then_some(place);
            turn.into_iter().for_each(|turn| self.take(&matches.log, turn, place));
        }
        turns.for_each(|turn| self.take(&matches.log, turn, None));
        self.open_calls.tidy(&mut self.kept);
        Ok(())
    }

    fn is_for_later(&mut self, log: &str, turn: &Turn) -> bool {
        self.matcher.stores.are_several() && self.learned.spanning.sets_aside(log, turn.thread)
    }

    fn take(&mut self, log: &str, turn: Turn, place: Option<Place>) {
        match self.is_for_later(log, &turn) {
            true => self.aside.push(turn.thread, (turn, place)),
            false => _ = self.open_calls.take(turn, place, &mut self.kept),
        }
    }

    /// A story tells an outcome with its call, and no longer as a line of its own.
    fn join_across_logs(&mut self) {
        let (mut open_calls, is_story) =
            (OpenCalls::default(), matches!(self.matcher.query.scope, Scope::Story));
        for (turn, place) in std::mem::take(&mut self.aside).in_order() {
            if open_calls.take(turn, place, &mut self.kept)
                && let Some(place) = place.filter(|_| is_story)
            {
                self.kept.remove(place);
                self.matched -= 1;
            }
        }
    }

    fn learn(&mut self, matches: &mut Matches) {
        let log = &matches.log;
        for (actor, origin) in matches.actors.drain() {
            self.learned.people.learn(self.matcher.stores, log, &actor, origin);
        }
        let taken = matches.sessions.drain().filter(|(_, is_taken)| *is_taken == Some(true));
        self.learned.sessions.extend(taken.map(|(pseudonym, _)| pseudonym));
        self.doubted_sessions.extend(matches.doubted_sessions.drain(..));
        let guesses = matches.guessed_actors.drain();
        self.guesses.extend(guesses.map(|(actor, is_taken)| (log.clone(), actor, is_taken)));
    }
}

impl Found<'_> {
    pub(crate) fn shown(&self) -> u64 {
        self.kept.entries.len() as u64
    }

    /// Shows the matches to `visit`, oldest first.
    pub(crate) fn each(&self, mut visit: impl FnMut(&Row<'_>) -> io::Result<()>) -> io::Result<()> {
        self.kept.entries.values().try_for_each(|entry| self.read(entry, &mut visit)?)
    }

    /// What `make` makes of the newest match.
    pub(crate) fn last<T>(&self, make: impl FnOnce(&Row<'_>) -> T) -> io::Result<Option<T>> {
        self.kept.entries.values().next_back().map(|entry| self.read(entry, make)).transpose()
    }

    fn read<T>(&self, entry: &Entry, make: impl FnOnce(&Row<'_>) -> T) -> io::Result<T> {
        let bytes = self.kept.bytes(entry)?;
        Ok(make(&Row::read(&bytes, entry, self).ok_or(io::ErrorKind::InvalidData)?))
    }

    /// What verifying found for a log.
    pub(crate) fn status(&self, log: &str) -> Status {
        self.faults.get(log).copied().unwrap_or_default()
    }

    /// What the search could not see or will not show.
    pub(crate) fn caveats(&self) -> impl Iterator<Item = String> {
        let unsearched = (self.unsearched > 0).then(|| {
            format!(
                "{} could not be searched for lack of a body, which holds the commands, paths and names.",
                counted(self.unsearched, "call")
            )
        });
        let contradicted = (self.contradicted > 0).then(|| {
            let matches = count(self.contradicted);
            format!("Matches left out, since the chain shows that they may be forged: {matches}.")
        });
        let is_unsigned = self.stores.keys().is_empty() && self.stores.listed().next().is_some();
        let unsigned = is_unsigned.then(|| NO_KEYS.to_owned());
        unsearched.into_iter().chain(contradicted).chain(unsigned)
    }
}
