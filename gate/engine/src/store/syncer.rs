//! Flushing within a time limit. The system call has none, so another thread makes it.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::Instant;

use tallygate_receipts::{Error, Unsynced};

/// Its thread starts with the first flush, and serves the later ones unless it hangs.
#[derive(Default)]
pub(super) struct Syncer(Option<Worker>);

struct Worker {
    work: SyncSender<Unsynced>,
    results: Receiver<Result<(), Error>>,
}

impl Syncer {
    pub(super) fn sync_by(&mut self, unsynced: Unsynced, deadline: Instant) -> Result<(), String> {
        let worker = self.0.take().map_or_else(Worker::start, Ok)?;
        let left = deadline.saturating_duration_since(Instant::now());
        let sent = worker.work.send(unsynced).ok();
        let synced = sent.and_then(|()| worker.results.recv_timeout(left).ok());
        let synced = synced.ok_or("the disk did not flush the log in time")?;
        self.0 = Some(worker);
        synced.map_err(|error| error.to_string())
    }
}

impl Worker {
    fn start() -> Result<Self, String> {
        let ((work, waiting), (finished, results)) = (sync_channel::<Unsynced>(1), sync_channel(1));
        let serve = move || waiting.iter().try_for_each(|it| finished.send(it.sync())).is_ok();
        let started = thread::Builder::new().stack_size(64 << 10).spawn(serve);
        started.map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(Self { work, results })
    }
}
