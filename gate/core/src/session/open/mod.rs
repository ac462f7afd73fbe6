//! The calls whose shares may still change: by a person's answer, a retry or a reported failure.

mod closing;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Advance, CallDigests, SessionState, Tally};
use crate::keyed::{Lookup, Movement, Totals, end_of};
use crate::{Answer, Time};

/// For how long after its first attempt a call can be retried. A retry does not prolong it.
const RETRY_SECONDS: u32 = 60;
/// For how long a failure gives a call's share back.
pub const RETURN_SECONDS: u32 = 24 * 3600;
/// Of more running calls than this, the oldest is taken to have succeeded.
pub const MAX_RUNNING: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct OpenCall {
    /// Empty if the host gave none.
    id: String,
    retry_digest: Option<String>,
    outcome_digest: Option<String>,
    digest_without_platform: Option<String>,
    at: Time,
    /// Of a running call's marks, only those that it was the first to set.
    pub(super) share: Tally,
    keyed: Vec<Movement>,
    /// The part that a failure gives back.
    returnable: Option<(Tally, Vec<Movement>)>,
    /// Whether that part has been given back. A later success is then charged after all.
    is_returned: bool,
}

impl OpenCall {
    pub(super) fn new(
        (tool, id): (&str, Option<&str>),
        digests: Option<&CallDigests>,
        advance: &Advance,
        at: Time,
    ) -> Self {
        let keyed = advance.keyed.iter().filter(|share| share.returnable);
        let keyed: Vec<Movement> = keyed.map(|share| share.charged(at)).collect();
        let in_session = advance.returnable.as_deref().map(|part| Tally::added_by(part, at));
        let returns = in_session.is_some() || !keyed.is_empty();
        Self {
            id: id.unwrap_or_default().to_owned(),
            retry_digest: digests.and_then(|digests| digests.retry.clone()),
            outcome_digest: digests.map(|digests| digests.outcome.clone()),
            digest_without_platform: digests.and_then(|digests| digests.without_platform.clone()),
            at,
            share: Tally::of(tool, advance, at),
            keyed: advance.keyed.iter().map(|share| share.charged(at)).collect(),
            returnable: returns.then(|| (in_session.unwrap_or_default(), keyed)),
            ..Self::default()
        }
    }

    fn is_within(&self, seconds: u32, now: Time) -> bool {
        now.timestamp_micros() < end_of(self.at, seconds)
    }

    fn can_be_retried(&self, now: Time) -> bool {
        self.retry_digest.is_some() && self.is_within(RETRY_SECONDS, now)
    }

    fn can_be_returned(&self, now: Time) -> bool {
        self.returnable.is_some() && self.is_within(RETURN_SECONDS, now)
    }

    fn stays_open(&self, now: Time) -> bool {
        self.can_be_retried(now) || self.can_be_returned(now)
    }

    /// What a waiting call holds. A negative amount that may yet be refused frees nothing.
    fn held(&self) -> impl Iterator<Item = &Movement> {
        self.keyed.iter().filter(|movement| movement.amount > 0.0)
    }

    fn is_attempted_by(&self, retry_digest: Option<&str>) -> bool {
        retry_digest.is_some() && self.retry_digest.as_deref() == retry_digest
    }
}

/// Calls that have passed and have no outcome yet, for a store that keeps them apart from their session.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Running(Vec<Arc<OpenCall>>);

impl Running {
    #[must_use]
    pub fn with_id(&self, id: &str) -> Self {
        Self(self.0.iter().filter(|open| open.id == id).cloned().collect())
    }

    /// From when none of them can be retried or given back.
    pub fn end(&self) -> Option<Time> {
        let ends = self.0.iter().map(|open| {
            end_of(open.at, if open.returnable.is_some() { RETURN_SECONDS } else { RETRY_SECONDS })
        });
        Time::from_timestamp_micros(ends.max()?)
    }
}

/// A session as one call sees it: without what an earlier attempt of that very call has added.
pub struct Seen<'a> {
    pub session: Cow<'a, SessionState>,
    /// Whether the call has passed before, so that it adds nothing now.
    pub is_retry: bool,
    /// What its reservation holds.
    undone: Vec<Movement>,
    /// What its first attempt has added.
    charged: &'a [Movement],
}

impl Seen<'_> {
    /// The sum under one key. `totals` must hold that key's window, if it has one.
    pub fn sum(&self, totals: &Totals, lookup: Lookup<'_>, now: Time) -> Answer<Value> {
        let mut window = totals.windows.get(lookup.key).map(Cow::Borrowed).unwrap_or_default();
        for movement in self.undone.iter().filter(|movement| movement.key == lookup.key) {
            window.to_mut().apply(movement, now);
        }
        // Calls that came after the first attempt must not stop its retry.
        for movement in self.charged.iter().filter(|movement| movement.key == lookup.key) {
            window.to_mut().go_back_before(movement);
        }
        lookup.answer(&window, totals.lost_at, now)
    }

    /// Answers any question about state, for totals that are filed under the keys that rules give.
    pub fn answer(&self, totals: &Totals, name: &str, subject: &str, now: Time) -> Answer<Value> {
        match Lookup::asked_by(name, subject) {
            Some(lookup) => self.sum(totals, lookup, now),
            None => self.session.answer(name, subject, now),
        }
    }
}

impl SessionState {
    /// Whether a call with this id could be a retry, which only its digests can then tell.
    pub fn has_open_call(&self, id: &str) -> bool {
        self.open_calls().any(|open| open.id == id)
    }

    /// The digest of the open call that an outcome with this one reports, if it has left out the platform.
    pub fn whole_digest(&self, digest: &str) -> Option<String> {
        let mut open = self.open_calls();
        open.find(|it| it.digest_without_platform.as_deref() == Some(digest))?
            .outcome_digest
            .clone()
    }

    fn open_calls(&self) -> impl Iterator<Item = &Arc<OpenCall>> {
        self.running.iter().chain(&self.waiting).chain(&self.released)
    }

    pub fn as_seen_by(&self, digests: Option<&CallDigests>, now: Time) -> Seen<'_> {
        let digest = digests.and_then(|digests| digests.retry.as_deref());
        let mut seen = Seen {
            session: Cow::Borrowed(self),
            is_retry: false,
            undone: Vec::new(),
            charged: &[],
        };
        if let Some(first) = self.first_attempt(digest, now) {
            let (first, session) = (&self.running[first], seen.session.to_mut());
            session.ran.remove(&first.share);
            session.unconfirmed.retain(|mark| !first.share.marks.contains(mark));
            (seen.charged, seen.is_retry) = (&first.keyed, true);
        } else if self.waiting.iter().any(|open| open.is_attempted_by(digest)) {
            seen.undone = seen.session.to_mut().release(|open| open.is_attempted_by(digest));
        }
        seen
    }

    /// The keys whose sums an outcome or a turn of the session could move.
    pub fn open_keys(&self, call_id: Option<&str>) -> impl Iterator<Item = &str> {
        let named = self
            .running
            .iter()
            .chain(&self.released)
            .filter(move |open| Some(&*open.id) == call_id);
        self.waiting.iter().chain(named).flat_map(|open| &open.keyed).map(|it| it.key.as_str())
    }

    /// A call or an outcome needs only the running calls with its own id.
    pub fn replace_running(&mut self, with: Running) -> Running {
        Running(std::mem::replace(&mut self.running, with.0))
    }

    /// Ends all retries and returns, because some call's outcome is no longer on record.
    pub fn close_running_calls(&mut self) {
        self.running.clear();
    }

    fn first_attempt(&self, retry_digest: Option<&str>, now: Time) -> Option<usize> {
        self.running
            .iter()
            .position(|open| open.is_attempted_by(retry_digest) && open.can_be_retried(now))
    }

    /// Counts a call that runs, unless it is a retry.
    pub(super) fn run(&mut self, mut call: OpenCall) -> Vec<Movement> {
        let (digest, now) = (call.retry_digest.clone(), call.at);
        if self.first_attempt(digest.as_deref(), now).is_some() {
            self.ran.marks.extend(call.share.marks);
            return Vec::new();
        }
        let mut movements = self.release(|open| open.is_attempted_by(digest.as_deref()));
        movements.extend(call.keyed.iter().cloned());
        self.forget_earlier_tries_of(&call);
        call.share.marks.retain(|mark| !self.ran.marks.contains(mark));
        self.forget_lapsed(now);
        self.ran.absorb(call.share.clone());
        if call.outcome_digest.is_some() && call.stays_open(now) {
            self.keep_running(Arc::new(call));
        }
        movements
    }

    /// Counts a call that runs, adds nothing and has no retries. Most calls are such.
    pub(super) fn count(&mut self, tool: &str, now: Time) {
        self.forget_lapsed(now);
        match self.ran.tools.get_mut(tool) {
            Some(count) => *count += 1,
            None => drop(self.ran.tools.insert(tool.to_owned(), 1)),
        }
    }

    fn forget_lapsed(&mut self, now: Time) {
        self.ran.forget_lapsed(now);
        self.running.retain(|open| open.stays_open(now));
    }

    fn keep_running(&mut self, call: Arc<OpenCall>) {
        self.running.push(call);
        self.running.drain(..self.running.len().saturating_sub(MAX_RUNNING));
    }

    /// Holds the share of a call that waits for a person. One that fires again has one share.
    pub(super) fn reserve(&mut self, call: OpenCall) -> Vec<Movement> {
        if self.first_attempt(call.retry_digest.as_deref(), call.at).is_some() {
            return Vec::new();
        }
        let is_same =
            |open: &OpenCall| open.id == call.id && open.retry_digest == call.retry_digest;
        let mut movements = self.release(|open| !call.id.is_empty() && is_same(open));
        movements.extend(call.held().cloned());
        self.forget_earlier_tries_of(&call);
        self.waiting.push(Arc::new(call));
        movements
    }

    /// An outcome now speaks of `call`, and not of a like one that was refused or has failed.
    fn forget_earlier_tries_of(&mut self, call: &OpenCall) {
        let is_like = |open: &OpenCall| open.outcome_digest == call.outcome_digest;
        self.released.retain(|open| !is_like(open));
        self.running.retain(|open| !(open.is_returned && is_like(open)));
    }

    /// Drops reservations.
    fn release(&mut self, is_it: impl Fn(&OpenCall) -> bool) -> Vec<Movement> {
        let dropped = self.waiting.extract_if(.., |open| is_it(open));
        dropped.flat_map(|open| open.held().map(Movement::undone).collect::<Vec<_>>()).collect()
    }
}
