//! The approvals that wait for a person, counted for `/metrics`. A scrape needs no key, so it may
//! neither load the store nor wait long for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use chrono::Utc;
use parking_lot::Mutex;
use tallygate_core::Time;
use tallygate_engine::Gate;
use tallygate_engine::internal::ApprovalStatus;
use tokio::time::timeout;

use super::Service;

const FRESH_FOR: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub(super) count: usize,
    pub(super) oldest: Option<Time>,
}

#[derive(Default)]
pub(super) struct Backlog {
    /// The last count, unless it failed.
    last: Mutex<Option<Waiting>>,
    /// When that ended. Whoever counts holds the lock.
    counted: Arc<tokio::sync::Mutex<Option<Instant>>>,
    has_changed: AtomicBool,
}

impl Backlog {
    /// Has the next scrape count again.
    pub(super) fn note_change(&self) {
        self.has_changed.store(true, Ordering::Relaxed);
    }
}

/// The last count, if a new one takes too long. `None` if the store could not be read.
pub(super) async fn waiting(service: &Arc<Service>) -> Option<Waiting> {
    let refresh = async {
        let mut counted = service.backlog.counted.clone().lock_owned().await;
        let has_changed = service.backlog.has_changed.swap(false, Ordering::Relaxed);
        if has_changed || counted.is_none_or(|at| at.elapsed() > FRESH_FOR) {
            let service = service.clone();
            // It runs to its end though the scrape gives up, so that no second one starts beside it.
            let counting = tokio::spawn(async move {
                let waiting = service.checker.run(count).await.ok().flatten();
                (*service.backlog.last.lock(), *counted) = (waiting, Some(Instant::now()));
            });
            let _ = counting.await;
        }
    };
    let _ = timeout(PATIENCE, refresh).await;
    *service.backlog.last.lock()
}

fn count(gate: &Gate) -> Option<Waiting> {
    let (mut open, now) = (gate.open_approvals().ok()?, Utc::now());
    open.retain(|approval| approval.status(now) == ApprovalStatus::Pending);
    Some(Waiting { count: open.len(), oldest: open.iter().map(|approval| approval.staged).min() })
}
