//! Fails the file operations of the current thread, for tests.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};

use rustix::io::Errno;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The process dies: this operation and all later ones do nothing.
    Kill,
    /// This operation alone fails.
    Once(Errno),
}

thread_local! {
    /// How many operations may still succeed, and what happens then.
    static PLAN: Cell<Option<(usize, Fault)>> = const { Cell::new(None) };
    static STRUCK: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with `fault` at its operation number `at`. Also says whether it got that far.
pub(crate) fn inject<T>(fault: Fault, at: usize, work: impl FnOnce() -> T) -> (T, bool) {
    PLAN.set(Some((at, fault)));
    let result = work();
    PLAN.set(None);
    (result, STRUCK.replace(false))
}

pub(crate) fn strike() -> io::Result<()> {
    match PLAN.get() {
        None => return Ok(()),
        Some((left @ 1.., fault)) => {
            PLAN.set(Some((left - 1, fault)));
            return Ok(());
        }
        Some(_) => STRUCK.set(true),
    }
    if let Some((_, Fault::Once(errno))) = PLAN.get() {
        PLAN.set(None);
        return Err(errno.into());
    }
    Err(io::Error::other("killed"))
}

/// A write that is about to fail gets halfway first.
pub(crate) fn tear(mut file: &File, bytes: &[u8]) {
    if matches!(PLAN.get(), Some((0, _))) && !STRUCK.get() {
        file.write_all(&bytes[..bytes.len() / 2]).unwrap();
    }
}
