//! Each of the gate's own parsers refuses what is past its limits, and names the cause.
//! No command in here is run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

mod bundles;
mod notes;
mod programs;
mod scripts;
