//! What the operator reads on stderr. A stderr that is closed or unread must not stop the gate.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tallygate_core::text;

use crate::outlet::Outlet;

const REPEAT_AFTER: Duration = Duration::from_secs(10);
const MAX_CAUSES: usize = 100;
const MAX_CAUSE: usize = 2000;

static QUEUE: OnceLock<Outlet> = OnceLock::new();
static RECENT_CAUSES: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

pub(crate) fn tell(message: impl Display) {
    let line = format!("tallygate-serve: {}", text::printable(&message.to_string()));
    match QUEUE.get() {
        Some(queue) => queue.send(line.into_bytes()),
        None => drop(io::stderr().write_all(format!("{line}\n").as_bytes())),
    }
}

/// Tells a cause that a caller was not shown. Every request may meet it, so it is seldom repeated.
pub(crate) fn tell_withheld(cause: &str) {
    let (cause, mut recent) = (text::one_line(cause, MAX_CAUSE), RECENT_CAUSES.lock());
    recent.retain(|_, told| told.elapsed() < REPEAT_AFTER);
    if recent.len() < MAX_CAUSES && !recent.contains_key(&cause) {
        tell(&cause);
        recent.insert(cause, Instant::now());
    }
}

/// From now on, telling never waits for stderr.
pub(crate) fn stop_waiting() -> io::Result<()> {
    Outlet::to(io::stderr()).map(|outlet| drop(QUEUE.set(outlet)))
}

pub(crate) fn drain() {
    QUEUE.get().into_iter().for_each(Outlet::drain);
}
