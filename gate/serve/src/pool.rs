//! Threads for blocking work. Most checks only compute, and go fastest one after another on as many
//! threads as there are cores. More start only when those are held up, by git or a lock.

use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{sleep, timeout};

pub(crate) const MAX_THREADS: usize = 64;
/// How long work may queue before it gets another thread.
const PATIENCE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Pool {
    queue: Arc<Mutex<Queue>>,
    /// How many threads start without a wait.
    eager: usize,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many jobs have ever left it.
    started: usize,
    threads: usize,
}

impl Pool {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { queue: Arc::default(), eager: cores.min(MAX_THREADS) }
    }

    /// For work that spends most of its time waiting for a database.
    pub(crate) fn for_waiting() -> Self {
        Self { queue: Arc::default(), eager: MAX_THREADS }
    }

    /// What `work` sends, at once or later; `None` if it panics. If this future is dropped, work
    /// that has not started never does.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(oneshot::Sender<T>) + Send + 'static,
    ) -> Option<T> {
        let (sender, mut result) = oneshot::channel();
        let place = self.push(move || {
            if !sender.is_closed() {
                work(sender);
            }
        });
        // The other requests that have arrived join the queue first, and so share a thread's start.
        yield_now().await;
        let mut limit = self.eager;
        while self.hurry(place, limit) {
            if let Ok(result) = timeout(PATIENCE, &mut result).await {
                return result.ok();
            }
            limit = MAX_THREADS;
        }
        result.await.ok()
    }

    /// How many jobs have not started.
    pub(crate) fn queued(&self) -> usize {
        self.queue.lock().jobs.len()
    }

    pub(crate) async fn idle(&self) {
        while self.queue.lock().threads > 0 {
            sleep(PATIENCE).await;
        }
    }

    fn push(&self, job: impl FnOnce() + Send + 'static) -> usize {
        let mut queue = self.queue.lock();
        queue.jobs.push_back(Box::new(job));
        queue.started + queue.jobs.len()
    }

    /// Whether the job at `place` still waits. If so, adds a thread, up to `limit`.
    fn hurry(&self, place: usize, limit: usize) -> bool {
        let mut queue = self.queue.lock();
        let waits = queue.started < place;
        if waits && queue.threads < limit {
            queue.threads += 1;
            drop(queue);
            let pool = self.clone();
            spawn_blocking(move || {
                while let Some(job) = pool.next_or_leave() {
                    let _ = catch_unwind(AssertUnwindSafe(job));
                }
            });
        }
        waits
    }

    fn next_or_leave(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut queue = self.queue.lock();
        let job = queue.jobs.pop_front();
        match job {
            Some(_) => queue.started += 1,
            None => queue.threads -= 1,
        }
        job
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn work_that_blocks_does_not_hold_up_the_rest_and_a_panic_is_survived() {
        let pool = Pool { eager: 1, ..Pool::new() };
        let all_running = Arc::new(Barrier::new(3));
        let meet = |number: u8| {
            let barrier = all_running.clone();
            pool.run(move |result| {
                barrier.wait();
                result.send(number).unwrap();
            })
        };
        assert_eq!(tokio::join!(meet(1), meet(2), meet(3)), (Some(1), Some(2), Some(3)));
        assert_eq!(pool.run::<u8>(|_| panic!("on purpose")).await, None);
        pool.idle().await;
    }
}
