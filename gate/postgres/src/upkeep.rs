//! What a replica does for the database while no call asks for it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::database::Database;
use crate::records::{self, SWEPT_AT_ONCE};

const GLANCE_EVERY: Duration = Duration::from_millis(100);
const PROBE_WHILE_UP: Duration = Duration::from_secs(1);
const PROBE_WHILE_DOWN: Duration = Duration::from_millis(300);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Notices that the database has gone, or has come back.
pub(crate) fn watch(database: &Database) {
    let mut probed = Instant::now();
    loop {
        if probed.elapsed() < if database.is_up() { PROBE_WHILE_UP } else { PROBE_WHILE_DOWN } {
            sleep(GLANCE_EVERY);
            continue;
        }
        probed = Instant::now();
        let _ = database.probe();
    }
}

/// Deletes the records that have expired.
pub(crate) fn sweep(database: &Database) {
    loop {
        let swept = database.read(Instant::now() + SWEEP_EVERY, records::sweep);
        sleep(if swept == Ok(SWEPT_AT_ONCE) { GLANCE_EVERY } else { SWEEP_EVERY });
    }
}
