//! Running work that may hang, panic or overflow its stack, and learning which it did.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tallygate_engine::internal::STACK_BYTES;

static WATCHER: OnceLock<Thread> = OnceLock::new();
static ABORTED: AtomicBool = AtomicBool::new(false);

/// The work's result, or why there is none. Work that fails is abandoned, so exit soon after, and
/// call this from one thread only.
pub(super) fn watched<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let watcher = WATCHER.get_or_init(thread::current);
    catch_aborts();
    let deadline = Instant::now() + limit;
    let (done, result) = mpsc::sync_channel(1);
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let _ = done.send(catch_unwind(AssertUnwindSafe(work)));
        watcher.unpark();
    });
    worker.map_err(|error| format!("cannot start a thread: {error}"))?;
    loop {
        if let Ok(finished) = result.try_recv() {
            return finished.map_err(|_| "it panicked".to_owned());
        }
        if ABORTED.swap(false, Ordering::SeqCst) {
            return Err("it ran out of stack or memory".into());
        }
        match deadline.checked_duration_since(Instant::now()) {
            Some(left) => thread::park_timeout(left),
            None => return Err(format!("it had no answer after {} s", limit.as_secs())),
        }
    }
}

/// A stack overflow and a failed allocation both end in a signal, which no `catch_unwind` sees.
///
/// The standard library's handler for overflows must not run: it keeps a lock that every thread
/// needs in order to start or end. Only the spare stack that it gives each thread is used.
#[allow(unsafe_code)]
fn catch_aborts() {
    extern "C" fn park_for_good(_signal: libc::c_int) {
        ABORTED.store(true, Ordering::SeqCst);
        WATCHER.get().inspect(|watcher| watcher.unpark());
        loop {
            // SAFETY: `pause` has no preconditions. Returning would end the process.
            unsafe { libc::pause() };
        }
    }
    // SAFETY: zeroes are a valid `sigaction`. The handler only stores to an atomic, wakes a thread
    // and sleeps; it takes no lock.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = park_for_good as *const () as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    fn recurse(depth: u64) -> u64 {
        let frame = black_box([depth; 512]);
        if black_box(true) { recurse(depth + 1) + frame[7] } else { 0 }
    }

    #[test]
    fn every_way_of_failing_is_named() {
        let long = Duration::from_secs(120);
        assert_eq!(watched(long, || 7), Ok(7));
        assert_eq!(watched(long, || -> u8 { panic!("on purpose") }), Err("it panicked".into()));
        assert_eq!(watched(long, || recurse(0)), Err("it ran out of stack or memory".into()));
        assert_eq!(
            watched(long, || -> u8 { std::process::abort() }),
            Err("it ran out of stack or memory".into())
        );
        assert_eq!(watched(long, || 8), Ok(8));
        let hang = move || thread::sleep(long);
        assert_eq!(watched(Duration::ZERO, hang), Err("it had no answer after 0 s".into()));
    }
}
