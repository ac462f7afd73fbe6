//! Retention: removing the oldest segments, or their bodies alone.

use std::collections::BTreeSet;

use serde::Serialize;
use tallygate_core::Time;

use crate::draft::Draft;
use crate::error::Result;
use crate::files;
use crate::log::Log;
use crate::receipt::{Details, Head, Kind};
use crate::upkeep::{Doomed, Upkeep};

/// What is old enough to go. A segment goes only once all of it, and all before it, are that old.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Retention {
    pub receipts_before: Option<Time>,
    pub bodies_before: Option<Time>,
}

/// What pruning did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruning {
    /// How many receipts went, with their bodies.
    pub pruned: u64,
    /// How many of those that stay lost their bodies.
    pub expired: u64,
    /// How many are old enough to go, but stay until they are shipped.
    pub unshipped: u64,
    /// The bucket that lacks them.
    pub waiting_for: Option<String>,
}

/// The oldest segments: the first `seq` and the end of each.
#[derive(Default)]
struct Old {
    whole: Vec<(u64, Head)>,
    /// The later segments that stay, but lose their bodies.
    bodies: Vec<(u64, Head)>,
    unshipped: u64,
    waiting_for: Option<String>,
}

impl Upkeep<'_> {
    /// Removes what `retention` lets go, once a signed receipt says so. Checkpoints and policies stay.
    pub fn prune(mut self, retention: Retention) -> Result<Pruning> {
        let (log, now) = (self.log, self.now);
        let old = log.old(now, retention)?;
        if old.end().is_none() {
            return Ok(old.counted());
        }
        let upkeep = self.lock()?;
        let mut old = log.old(now, retention)?;
        let sessions = log.sessions_in(old.firsts())?;

        let mut writer = log.lock_patiently()?;
        // A call may have gone into the newest of them meanwhile, and so would a gap's receipt.
        let closes = old.end() == writer.head().as_ref() && !writer.has_found_loss();
        if !closes {
            old.keep_closed(&log.segments()?);
        }
        let Some(end) = old.end() else { return Ok(old.counted()) };
        let files = old.firsts().map(|first| log.bodies_file(first)).collect();
        let doomed = Doomed { sessions, files };
        self.prepare(&mut writer, &doomed, closes)?;
        let expiry = Details { first_body: Some(end.count), ..Details::default() };
        let start = old.whole.last().map(|(_, end)| Details {
            first_kept: Some(end.count),
            start_hash: Some(end.hash.clone()),
            ..Details::default()
        });
        for details in [expiry].into_iter().chain(start) {
            writer.append(&Draft::with(Kind::Prune, now, details), None)?;
        }
        writer.unlock().sync()?;
        log.checkpoint_if_signed(now)?;

        // Oldest first, so that the store verifies wherever this is interrupted.
        doomed.files.iter().try_for_each(|file| files::remove(file))?;
        for (first, _) in &old.whole {
            files::remove(&log.chain_file(*first))?;
        }
        self.forget(&upkeep)?;
        Ok(old.counted())
    }
}

impl Log {
    /// What [`Upkeep::prune`] would do.
    pub fn would_prune(&self, now: Time, retention: Retention) -> Result<Pruning> {
        Ok(self.old(now, retention)?.counted())
    }

    /// The pseudonyms of the sessions that have a body in these segments.
    fn sessions_in(&self, segments: impl Iterator<Item = u64>) -> Result<BTreeSet<String>> {
        let (store, mut sessions) = (self.store(), BTreeSet::new());
        for first in segments {
            store.each_receipt(first, |receipt| {
                sessions.extend(receipt.body.and(receipt.session).map(String::from));
            })?;
        }
        Ok(sessions)
    }

    fn old(&self, now: Time, retention: Retention) -> Result<Old> {
        let (mut old, mut latest) = (Old::default(), Time::MIN_UTC);
        let (backlog, mut ages) = (self.backlog()?, self.ages(now));
        for span in self.survey(|receipt| ages.written_by(receipt.seq, receipt.at))? {
            let span = span?;
            let (_, to, end) =
                span.receipts.unwrap_or_else(|| (latest, latest, unreadable(span.first)));
            latest = latest.max(to);
            if retention.receipts_before.is_some_and(|limit| latest < limit) {
                let Some(backlog) = backlog.as_ref().filter(|it| it.first < end.count) else {
                    old.whole.push((span.first, end));
                    continue;
                };
                // Its chain lines wait for the bucket, but its bodies expire all the same.
                old.unshipped += end.count.saturating_sub(span.first);
                old.waiting_for = Some(backlog.url.clone());
            } else if retention.bodies_before.is_none_or(|limit| latest >= limit) {
                break;
            }
            if files::exists(&self.bodies_file(span.first))? {
                old.bodies.push((span.first, end));
            }
        }
        // The next segment's `prev` has to be named, and these do not tell it.
        while old.whole.pop_if(|(_, end)| end.hash.is_empty()).is_some() {}
        Ok(old)
    }
}

/// Stands in for the end of a segment in which every line is damaged.
fn unreadable(first: u64) -> Head {
    Head { log: String::new(), count: first + 1, hash: String::new() }
}

impl Old {
    fn firsts(&self) -> impl Iterator<Item = u64> {
        self.whole.iter().chain(&self.bodies).map(|(first, _)| *first)
    }

    /// Spares each segment after which no other starts, since a writer may still add to it.
    fn keep_closed(&mut self, segments: &[u64]) {
        for part in [&mut self.whole, &mut self.bodies] {
            while part.pop_if(|(_, end)| !segments.contains(&end.count)).is_some() {}
        }
    }

    fn end(&self) -> Option<&Head> {
        self.bodies.last().or(self.whole.last()).map(|(_, end)| end)
    }

    fn counted(&self) -> Pruning {
        let count = |part: &[(u64, Head)]| {
            part.iter().map(|(first, end)| end.count.saturating_sub(*first)).sum()
        };
        Pruning {
            pruned: count(&self.whole),
            expired: count(&self.bodies),
            unshipped: self.unshipped,
            waiting_for: self.waiting_for.clone(),
        }
    }
}
