//! Jobs that run on all cores, and whose outputs come back in the order of the jobs.

use std::collections::VecDeque;
use std::num::NonZero;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{slice, thread};

use crate::error::{Doing, Result};

const MAX_THREADS: usize = 16;
/// So many jobs for each thread may be ahead of whoever takes the outputs, which bounds the memory.
const AHEAD: usize = 2;

/// Whichever thread is free takes the next job, so a long one holds up no other thread.
pub(super) struct InOrder<'a, Job, Output> {
    unqueued: slice::Iter<'a, Job>,
    queue: Sender<(&'a Job, Sender<Output>)>,
    awaited: VecDeque<Receiver<Output>>,
}

impl<'a, Job: Sync, Output: Send + 'a> InOrder<'a, Job, Output> {
    pub(super) fn start(
        scope: &'a thread::Scope<'a, '_>,
        jobs: &'a [Job],
        work: &'a (impl Fn(&Job) -> Output + Sync),
        stack_bytes: usize,
    ) -> Result<Self> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = cores.min(MAX_THREADS).min(jobs.len());
        let (queue, queued) = mpsc::channel();
        let mut in_order = Self { unqueued: jobs.iter(), queue, awaited: VecDeque::new() };
        let queued = Arc::new(Mutex::new(queued));
        for _ in 0..threads {
            let queued = Arc::clone(&queued);
            let next = move || queued.lock().ok()?.recv().ok();
            let serve = move || {
                // Once an output is not wanted, no later one is.
                std::iter::from_fn(next).all(|(job, output)| output.send(work(job)).is_ok())
            };
            let builder = thread::Builder::new().stack_size(stack_bytes);
            builder.spawn_scoped(scope, serve).doing("start", Path::new("a thread"))?;
        }
        (0..AHEAD * threads).for_each(|_| in_order.queue_next());
        Ok(in_order)
    }

    fn queue_next(&mut self) {
        if let Some(job) = self.unqueued.next() {
            let (output, awaited) = mpsc::channel();
            // If every thread has panicked, waiting for the output shows that.
            let _ = self.queue.send((job, output));
            self.awaited.push_back(awaited);
        }
    }

    /// `None` after the last output, or if its thread has panicked.
    pub(super) fn next(&mut self) -> Option<Output> {
        let output = self.awaited.pop_front()?.recv().ok()?;
        self.queue_next();
        Some(output)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn outputs_keep_their_order_and_work_stays_near_them() {
        let (jobs, begun) = (Vec::from_iter(0..1000), AtomicUsize::new(0));
        let work = |job: &usize| {
            begun.fetch_add(1, Ordering::Relaxed);
            2 * job
        };
        thread::scope(|scope| {
            let mut outputs = InOrder::start(scope, &jobs, &work, 1 << 20).unwrap();
            (0..500).for_each(|job| assert_eq!(outputs.next(), Some(2 * job)));
        });
        assert!(begun.into_inner() <= 500 + AHEAD * MAX_THREADS);
    }
}
