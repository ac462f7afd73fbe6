//! What the end-to-end tests and the benchmarks share.
//!
//! This crate is internal to Tallygate, and changes in any release.

// A broken set-up should stop a test where it happens.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod authority;
mod cluster;
mod duckdb;
mod files;
mod hosts;
mod race;
mod ran;
mod sandbox;
mod service;

pub use authority::Authority;
pub use cluster::Cluster;
pub use duckdb::documented_queries;
pub use files::{files_ending, files_under};
pub use race::{Entrant, print_race};
pub use ran::Ran;
pub use sandbox::{ONLY_GIT_ANSWERS, Sandbox, binary};
pub use service::{Service, eventually, signal};
