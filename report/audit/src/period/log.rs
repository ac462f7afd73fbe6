//! One log under review: what verification found in it, told as stretches of time.

use std::ops::Range;

use tallygate_analysis::ListedLog;
use tallygate_core::Time;
use tallygate_receipts::{Fault, Problem, PublicKey, Signing, Verification};

use super::history::History;
use super::lack::{Cause, Lack};

const ALWAYS: Range<Time> = Time::MIN_UTC..Time::MAX_UTC;

pub(super) struct Log<'a> {
    pub(super) id: &'a str,
    pub(super) copies: &'a [Verification],
    pub(super) listed: Option<&'a ListedLog>,
    pub(super) history: History,
}

impl Log<'_> {
    fn signings(&self) -> impl Iterator<Item = &Signing> {
        self.copies.iter().flat_map(|copy| &copy.signings)
    }

    pub(super) fn is_of(&self, key: &PublicKey) -> bool {
        self.listed.and_then(|listed| listed.signer.as_ref()).is_some_and(|it| it.key == *key)
            || self.signings().any(|signing| signing.key == *key)
    }

    pub(super) fn follows(&self, other: &Self) -> bool {
        let start = |log: &Self| log.history.timeline.start().map(|(_, at)| at);
        start(self) > start(other)
    }

    /// Up to when `key` vouches that the log holds all that was written before `end`.
    pub(super) fn signed_until(&self, key: &PublicKey, end: Time) -> Option<Time> {
        let heard = self.listed.and_then(|listed| listed.heard).unwrap_or(Time::MAX_UTC);
        let vouched = |signing: &Signing| {
            let unsigned =
                self.history.timeline.earliest_from(signing.count).filter(|at| *at < end);
            signing.at.min(heard).min(unsigned.unwrap_or(Time::MAX_UTC))
        };
        self.signings().filter(|signing| signing.key == *key).map(vouched).max()
    }

    /// Whether it is known why its end is not there.
    pub(super) fn has_lost_its_end(&self) -> bool {
        let mut problems = self.copies.iter().flat_map(|copy| &copy.problems);
        self.history.timeline.start().is_none()
            || problems.any(|it| {
                it.fault == Fault::MissingReceipts
                    && self.history.timeline.next_held(it.seq).is_none()
            })
    }

    /// Why the receipts before `seq` are not there.
    pub(super) fn cause_of_loss(&self, seq: Option<u64>) -> Cause {
        let is_pruned = seq.is_some_and(|seq| self.history.prunings.contains(&seq));
        if is_pruned { Cause::Pruned } else { Cause::Dropped }
    }

    /// Its faults, but for those of bodies and policies, which its history tells more exactly.
    pub(super) fn faults(&self) -> Vec<(Range<Time>, Lack)> {
        let mut faults = Vec::new();
        for copy in self.copies {
            faults.extend(copy.problems.iter().filter_map(|problem| self.fault(copy, problem)));
            if let Some(last) = copy.problems.last().filter(|_| copy.more_problems > 0) {
                let more = format!("{} more problems were not looked into", copy.more_problems);
                let cause = self.fault(copy, last).map_or(Cause::BodyMissing, |(_, it)| it.cause);
                faults.push((
                    self.history.timeline.during(last.seq..u64::MAX),
                    Lack::new(cause, more),
                ));
            }
            let of_range = |seqs: &Range<u64>| {
                let lack =
                    Lack::new(Cause::Rewritten, "its receipts are not those that were signed");
                (self.history.timeline.during(seqs.clone()), lack)
            };
            faults.extend(copy.contradicted.iter().map(of_range));
        }
        faults
    }

    fn fault(&self, copy: &Verification, problem: &Problem) -> Option<(Range<Time>, Lack)> {
        let (timeline, seq) = (&self.history.timeline, problem.seq);
        let just_that = seq..seq.saturating_add(1);
        let (cause, during) = match (problem.fault, timeline.next_held(seq)) {
            (Fault::Body | Fault::Policy, _) => return None,
            (Fault::StrayBody, _) => (Cause::Altered, ALWAYS),
            (Fault::WrongExcerpt, _) => (Cause::Dropped, ALWAYS),
            (Fault::Signature, _) if copy.signings.is_empty() => (Cause::BadSignature, ALWAYS),
            (Fault::Signature, _) => (Cause::BadSignature, timeline.during(just_that)),
            (Fault::AlteredReceipts, _) => {
                let contradicted = copy.contradicted.iter().find(|seqs| seqs.contains(&seq));
                (Cause::Rewritten, timeline.during(contradicted.cloned().unwrap_or(just_that)))
            }
            // With its end gone, the machine may have made up all that no digest covers.
            (Fault::MissingReceipts, None) if copy.digested > 0 => {
                (Cause::Dropped, timeline.during(copy.digested.min(seq)..u64::MAX))
            }
            (Fault::MissingReceipts, next) => {
                (self.cause_of_loss(next), timeline.during(just_that))
            }
        };
        let detail =
            match timeline.next_held(seq).filter(|_| problem.fault == Fault::MissingReceipts) {
                Some(next) if next > seq + 1 && seq > 0 => {
                    format!("receipts {seq} to {} are missing", next - 1)
                }
                _ => problem.detail.clone(),
            };
        Some((during, Lack::new(cause, detail)))
    }
}
