//! How open calls end: they run, fail or are refused. One that turns out to have run is always charged.

use std::sync::Arc;

use super::{OpenCall, SessionState};
use crate::Time;
use crate::keyed::Movement;

/// So many calls that were taken to be refused are charged if they run after all.
const MAX_RELEASED: usize = 64;

impl SessionState {
    /// Takes in that a call has run. Its reservation is final, unless its failure gives it back.
    pub(in crate::session) fn close(
        &mut self,
        (id, digest): (&str, Option<&str>),
        succeeded: bool,
        now: Time,
    ) -> Vec<Movement> {
        let is_it =
            |open: &Arc<OpenCall>| digest.is_some() && open.outcome_digest.as_deref() == digest;
        let has_its_id = |open: &Arc<OpenCall>| open.id == id;
        let running = self.running.iter().position(|open| is_it(open) && !open.is_returned);
        let running = running.or_else(|| self.running.iter().position(is_it));
        // A host may change the input of a call that a person has let through.
        let among = |calls: &[Arc<OpenCall>], goes_by_id: bool| {
            let by_id = || calls.iter().position(has_its_id).filter(|_| goes_by_id);
            calls.iter().position(is_it).or_else(by_id)
        };
        let mut movements = Vec::new();
        let closed = if let Some(index) = among(&self.waiting, running.is_none()) {
            let call = self.waiting.remove(index);
            movements.extend(call.held().map(Movement::undone));
            Some(self.charge_late(call, now, &mut movements)).filter(is_it)
        } else if let Some(index) = running {
            Some(self.running.remove(index))
        } else if let Some(index) = among(&self.released, !id.is_empty()) {
            let call = self.released.remove(index);
            Some(self.charge_late(call, now, &mut movements)).filter(is_it)
        } else {
            None
        };
        if let Some(call) = closed.filter(|call| call.can_be_returned(now)) {
            movements.extend(self.settle_returnable(call, succeeded));
        }
        // Whatever has run under this id, no retry of it is free any more.
        for open in self.running.iter_mut().filter(|open| has_its_id(open)) {
            Arc::make_mut(open).retry_digest = None;
        }
        movements
    }

    /// Frees the shares of the waiting calls with these ids, or of all if there are none.
    pub(in crate::session) fn refuse(&mut self, ids: &[String]) -> Vec<Movement> {
        let is_refused = |open: &OpenCall| ids.is_empty() || ids.contains(&open.id);
        let counted =
            self.waiting.iter().filter(|it| is_refused(it) && it.outcome_digest.is_some());
        self.released.extend(counted.cloned());
        self.released.drain(..self.released.len().saturating_sub(MAX_RELEASED));
        self.release(is_refused)
    }

    /// The ids of the calls that wait for a person. One without an id has an empty one.
    pub fn waiting_ids(&self) -> impl Iterator<Item = &str> {
        self.waiting.iter().map(|open| open.id.as_str())
    }

    /// Counts a call that had to wait. Its windows start now, since the wait may have outlasted them.
    fn charge_late(
        &mut self,
        mut call: Arc<OpenCall>,
        now: Time,
        movements: &mut Vec<Movement>,
    ) -> Arc<OpenCall> {
        let OpenCall { at, keyed, returnable, share, .. } = Arc::make_mut(&mut call);
        let returnable = returnable.iter_mut().flat_map(|(_, keyed)| keyed);
        *at = now.max(*at);
        keyed.iter_mut().chain(returnable).for_each(|movement| movement.start_at(*at));
        movements.extend(keyed.iter().cloned());
        self.ran.absorb(share.clone());
        call
    }

    /// A call stays open after a failure, so that a later success is charged after all.
    fn settle_returnable(&mut self, mut call: Arc<OpenCall>, succeeded: bool) -> Vec<Movement> {
        let (in_session, keyed) = call.returnable.clone().unwrap_or_default();
        let movements = match (succeeded, call.is_returned) {
            (true, true) => {
                self.ran.absorb(in_session);
                keyed
            }
            (false, false) => {
                self.ran.remove(&in_session);
                keyed.iter().map(Movement::undone).collect()
            }
            _ => Vec::new(),
        };
        if !succeeded {
            Arc::make_mut(&mut call).is_returned = true;
            self.keep_running(call);
        }
        movements
    }
}
