//! Following the sessions of one log, so that a hit can be kept with the calls around it.
//!
//! A call lives as long as it is among its session's latest, or in the window of a kept hit.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use foldhash::HashMap;
use tallygate_core::record::ApprovalRecord;
use tallygate_view::attempts::{Attempts, Reported};

use super::Call;
use crate::tally::digest::{CallEvent, ShortPseudonym};

/// How many calls are kept before a hit, and how many after it.
pub(crate) const AROUND: usize = 5;
/// How many sessions of a log are followed at once. Beyond that, the idlest half is let go.
const MOST_FOLLOWED: usize = 2_000;

/// A hit's call and its neighbours, in order.
pub(super) type Window = RefCell<Vec<Rc<Call>>>;

pub(crate) struct Session {
    pub(crate) log: Rc<str>,
    /// The `seq` of its first call, which tells it from the log's other sessions.
    pub(crate) start: u64,
    pub(crate) pseudonym: OnceCell<String>,
    pub(crate) id: OnceCell<String>,
    /// Its calls in the report's period, with those that the other filters leave out.
    pub(crate) calls: Cell<u64>,
}

#[derive(Default)]
struct Trail {
    latest: VecDeque<Rc<Call>>,
    /// The windows that lack later calls, and how many each lacks.
    unfinished: Vec<(Weak<Window>, usize)>,
    attempts: HashMap<ShortPseudonym, Attempts<Weak<Call>>>,
    /// By the id of the approval that each waits for.
    staged: HashMap<String, Weak<Call>>,
    calls_until_sweep: usize,
}

#[derive(Default)]
pub(super) struct Trails {
    sessions: HashMap<ShortPseudonym, Rc<Session>>,
    followed: HashMap<ShortPseudonym, Trail>,
}

impl Trails {
    /// Counts a call towards its session, and gives that.
    pub(super) fn count(&mut self, key: ShortPseudonym, log: &str, seq: u64) -> Rc<Session> {
        let session = self.sessions.entry(key).or_insert_with(|| {
            let (pseudonym, id, calls) = Default::default();
            Rc::new(Session { log: log.into(), start: seq, pseudonym, id, calls })
        });
        session.calls.update(|calls| calls + 1);
        session.clone()
    }

    /// Adds a session's next call. A call that is a hit gets a window, which later calls complete.
    pub(super) fn follow(
        &mut self,
        key: ShortPseudonym,
        call: &Rc<Call>,
        is_hit: bool,
    ) -> Option<Rc<Window>> {
        if self.followed.len() > MOST_FOLLOWED {
            self.let_idle_sessions_go();
        }
        let trail = self.followed.entry(key).or_default();
        trail.unfinished.retain_mut(|(window, lacking)| {
            window.upgrade().inspect(|window| window.borrow_mut().push(call.clone()));
            *lacking -= 1;
            *lacking > 0
        });
        trail.sweep_now_and_then();
        trail.latest.push_back(call.clone());
        let window = is_hit.then(|| Rc::new(RefCell::new(trail.latest.iter().cloned().collect())));
        trail.unfinished.extend(window.iter().map(|window| (Rc::downgrade(window), AROUND)));
        if trail.latest.len() > AROUND {
            trail.latest.pop_front();
        }
        window
    }

    /// Waits for what follows `call`. One that is not `kept` must still take its own outcome.
    pub(super) fn await_sequels(
        &mut self,
        key: ShortPseudonym,
        call: &CallEvent,
        kept: Weak<Call>,
    ) {
        let Some(trail) = self.followed.get_mut(&key) else { return };
        let staged = call.objection.as_ref().and_then(|objection| objection.staged.clone());
        trail.staged.extend(staged.map(|approval| (approval, kept.clone())));
        let is_news =
            |it: &ShortPseudonym| kept.strong_count() > 0 || trail.attempts.contains_key(it);
        if let Some(pseudonym) = call.call.filter(is_news) {
            trail.attempts.entry(pseudonym).or_default().add(kept, call.effect);
        }
    }

    /// The call that has turned out so, if it is still kept.
    pub(super) fn settle(
        &mut self,
        key: ShortPseudonym,
        call: ShortPseudonym,
        reported: Reported,
    ) -> Option<Rc<Call>> {
        self.followed.get_mut(&key)?.attempts.get_mut(&call)?.settle(reported)?.upgrade()
    }

    /// The call that an answer is about. After a final one it waits no longer.
    pub(super) fn staged(
        &mut self,
        key: ShortPseudonym,
        answer: &ApprovalRecord,
    ) -> Option<Rc<Call>> {
        let staged = &mut self.followed.get_mut(&key)?.staged;
        let call = staged.get(&answer.approval)?.upgrade();
        if answer.is_final() {
            staged.remove(&answer.approval);
        }
        call
    }

    fn let_idle_sessions_go(&mut self) {
        let last_seq = |trail: &Trail| trail.latest.back().map(|call| call.seq);
        let mut last_seqs: Vec<_> = self.followed.values().map(last_seq).collect();
        let (_, &mut median, _) = last_seqs.select_nth_unstable(MOST_FOLLOWED / 2);
        self.followed.retain(|_, trail| last_seq(trail) > median);
    }
}

impl Trail {
    /// Forgets the calls that are gone. The pauses grow with the work, so the cost per call is flat.
    fn sweep_now_and_then(&mut self) {
        if let Some(calls) = self.calls_until_sweep.checked_sub(1) {
            self.calls_until_sweep = calls;
            return;
        }
        self.attempts.retain(|_, calls| calls.all().any(|call| call.strong_count() > 0));
        self.staged.retain(|_, call| call.strong_count() > 0);
        self.calls_until_sweep = AROUND + self.attempts.len() + self.staged.len();
    }
}
