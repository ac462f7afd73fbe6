//! The part of a search that is done in parallel: the matches of one segment.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::HashMap;
use tallygate_analysis::{People, Stores};
use tallygate_core::Time;
use tallygate_receipts::{Body, Kind, Reader, Receipt, Status, Store};
use tallygate_view::body::{self, Names, Origin};

use crate::query::Query;
use crate::sample::{Lowest, Rank};
use crate::search::Learned;
use crate::sequels::Turn;

pub(crate) struct Matcher<'a> {
    pub(crate) query: &'a Query,
    pub(crate) stores: &'a Stores,
    /// What an earlier pass has found out about the receipts that have no body.
    pub(crate) known: &'a Learned,
    pub(crate) limit: usize,
}

/// Where some receipts lie. Replaying one of them needs this.
pub(crate) struct Segment {
    pub(crate) store: Store,
    /// Whether its calls were judged afterwards, from transcripts.
    pub(crate) is_imported: bool,
}

#[derive(Default)]
pub(crate) struct Matches {
    pub(crate) log: String,
    pub(crate) segment: Option<Segment>,
    /// The last of them, or else those that a sample may draw, up to the limit and in order.
    pub(crate) chosen: VecDeque<Match>,
    /// Those that a sample may draw, until the segment ends.
    drawn: Lowest<Match>,
    pub(crate) count: u64,
    /// Calls that may match, but have no body to tell.
    pub(crate) unsearched: u64,
    /// Calls whose session or person goes by a pseudonym, and may be the one that is asked for.
    pub(crate) unnamed: u64,
    pub(crate) turns: Vec<Turn>,
    /// The origin of each actor's first call that has a body.
    pub(crate) actors: HashMap<String, Option<Origin>>,
    /// For each session's pseudonym, whether the filter takes it. `None` until a body has told.
    pub(crate) sessions: HashMap<String, Option<bool>>,
    /// The sessions of which a receipt was left out for lack of that knowledge.
    pub(crate) doubted_sessions: Vec<String>,
    /// Whether the filter took each actor whose receipts do not name it.
    pub(crate) guessed_actors: HashMap<String, bool>,
    /// Whether it takes the origin that these bytes spell.
    origins: HashMap<Vec<u8>, bool>,
}

#[derive(Default)]
pub(crate) struct Match {
    pub(crate) seq: u64,
    pub(crate) at: Time,
    pub(crate) kind: Kind,
    /// The chain line, and then the body if there is one.
    pub(crate) bytes: Vec<u8>,
    /// Why there is no body.
    pub(crate) lack: Option<Body<'static>>,
    pub(crate) rank: Option<Rank>,
}

impl Reader for Matcher<'_> {
    type Segment = Matches;
    type Error = anyhow::Error;

    fn begin(&self, store: &Store) -> Matches {
        let segment = Segment { store: store.clone(), is_imported: false };
        Matches { segment: Some(segment), ..Matches::default() }
    }

    fn visit(&self, found: &mut Matches, receipt: &Receipt<'_>, stored: Body<'_>) -> Result<()> {
        let body = stored.bytes();
        if let (Kind::Open, Some(segment)) = (receipt.kind, &mut found.segment) {
            segment.is_imported = receipt.details().imported;
        }
        if found.log.is_empty() {
            found.log = receipt.log.to_string();
        }
        found.turns.extend(Turn::of(receipt, body));
        found.note_actor(receipt, body);
        if !self.has_session(found, receipt, body)
            || !self.query.takes_line(receipt)
            || !self.has_origin(found, receipt, body)
        {
            found.unnamed += u64::from(body.is_none() && self.lacks_name(receipt));
            return Ok(());
        }
        match self.query.takes_contents(receipt, body) {
            Some(true) => match &self.query.seed {
                Some(seed) => found.draw(receipt, stored, seed.rank(receipt), self.limit),
                None => found.add(receipt, stored, self.limit),
            },
            Some(false) => {}
            None => found.unsearched += 1,
        }
        Ok(())
    }

    fn end(&self, found: &mut Matches, _: Status) -> Result<()> {
        let mut drawn = found.drawn.take_all();
        drawn.sort_by_key(|it| it.seq);
        found.chosen.extend(drawn);
        Ok(())
    }
}

impl Matcher<'_> {
    fn lacks_name(&self, receipt: &Receipt<'_>) -> bool {
        let is_enrolled =
            || self.stores.enrolled(&receipt.log).is_some_and(|it| it.machine.is_some());
        receipt.kind == Kind::Call
            && self.query.takes_line(receipt)
            && (self.query.filter.session.is_some() || self.query.asks_who() && !is_enrolled())
    }

    fn has_session(&self, found: &mut Matches, receipt: &Receipt<'_>, body: Option<&[u8]>) -> bool {
        let filter = &self.query.filter;
        let (Some(_), Some(pseudonym)) = (&filter.session, receipt.session.as_deref()) else {
            return filter.session.is_none();
        };
        let earlier = found.sessions.get(pseudonym).copied();
        if let Some(Some(is_taken)) = earlier {
            return is_taken;
        }
        let is_known = self.known.sessions.contains(pseudonym) || filter.has_session(pseudonym);
        let by_id = || Names::of(body).session.map(|id| filter.has_session(&id));
        let is_taken = if is_known { Some(true) } else { by_id() };
        if earlier != Some(is_taken) {
            found.sessions.insert(pseudonym.to_owned(), is_taken);
            found.doubted_sessions.extend(is_taken.is_none().then(|| pseudonym.to_owned()));
        }
        is_taken == Some(true)
    }

    fn has_origin(&self, found: &mut Matches, receipt: &Receipt<'_>, body: Option<&[u8]>) -> bool {
        let (query, actor) = (self.query, receipt.actor.as_deref().unwrap_or_default());
        if !query.asks_who() && query.filter.project.is_none() {
            return true;
        }
        let Some(body) = body.filter(|_| receipt.kind == Kind::Call) else {
            if let Some(&is_taken) = found.guessed_actors.get(actor) {
                return is_taken;
            }
            let is_taken = self.takes_actor(&self.known.people, &receipt.log, actor);
            found.guessed_actors.insert(actor.to_owned(), is_taken);
            return is_taken;
        };
        let spelling = body::origin_bytes(body);
        if let Some(&is_taken) = spelling.and_then(|bytes| found.origins.get(bytes)) {
            return is_taken;
        }
        let origin =
            self.known.people.origin(self.stores, &receipt.log, actor, body::parse(Some(body)));
        let is_taken =
            query.takes_person_and_machine(&origin) && query.filter.has_project(&origin.project);
        found.origins.extend(spelling.map(|bytes| (bytes.to_vec(), is_taken)));
        is_taken
    }

    pub(crate) fn takes_actor(&self, people: &People, log: &str, actor: &str) -> bool {
        self.query.takes_person_and_machine(&people.origin(self.stores, log, actor, None))
    }
}

impl Matches {
    fn note_actor(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) {
        let Some(actor) = receipt.actor.as_deref().filter(|_| receipt.kind == Kind::Call) else {
            return;
        };
        if self.actors.get(actor).is_none_or(|origin| origin.is_none() && body.is_some()) {
            self.actors.insert(actor.to_owned(), body::parse(body));
        }
    }

    fn add(&mut self, receipt: &Receipt<'_>, body: Body<'_>, limit: usize) {
        self.count += 1;
        // Most matches of a wide search are pushed out again, so their memory is used anew.
        let oldest = (self.chosen.len() >= limit.max(1)).then(|| self.chosen.pop_front());
        self.chosen.push_back(Match::new(
            receipt,
            body,
            oldest.flatten().unwrap_or_default().bytes,
        ));
    }

    fn draw(&mut self, receipt: &Receipt<'_>, body: Body<'_>, rank: Rank, size: usize) {
        self.count += 1;
        if self.drawn.admits(rank, size) {
            let found = Match { rank: Some(rank), ..Match::new(receipt, body, Vec::new()) };
            self.drawn.insert(rank, found, size);
        }
    }
}

impl Match {
    /// `bytes` is memory to use again.
    fn new(receipt: &Receipt<'_>, body: Body<'_>, mut bytes: Vec<u8>) -> Self {
        let lack = match body {
            Body::Present(_) => None,
            Body::None => Some(Body::None),
            Body::Erased => Some(Body::Erased),
            Body::Expired => Some(Body::Expired),
            Body::Omitted => Some(Body::Omitted),
            _ => Some(Body::Missing),
        };
        let body = body.bytes().unwrap_or_default();
        bytes.clear();
        bytes.reserve((receipt.line.len() + body.len()).next_power_of_two());
        bytes.extend_from_slice(receipt.line);
        bytes.extend_from_slice(body);
        Self { seq: receipt.seq, at: receipt.at, kind: receipt.kind, bytes, lack, rank: None }
    }
}
