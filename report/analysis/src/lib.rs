//! Verifies Tallygate receipts, and makes the report of them.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! [`Stores`] reads receipts and verifies them on the way. [`ReportArgs`] makes the report of them.

mod backend;
mod burden;
mod command;
pub mod export;
mod filter_args;
mod fleet;
mod html;
mod integrity;
mod output;
mod promotion;
mod readiness;
mod rule_tables;
mod snapshots;
mod stores;
mod summary;
mod tables;
mod tally;
mod unrouted;
mod verify_args;

pub use backend::{BUNDLE_FOLDER, BUNDLE_MANIFEST, Backend, EVIDENCE, Extent, ListedLog};
pub use command::{Report, ReportArgs};
pub use filter_args::{FilterArgs, moment};
pub use fleet::health::{FAILURES_IN_A_ROW, Health, HostWiring};
pub use fleet::standing::USUAL_SILENCE;
pub use html::{Chapter, Document};
pub use integrity::Integrity;
pub use output::{PRIVATE, save};
pub use stores::{
    StoreArgs, Stores, is_bucket, is_fleet_bundle, own_store, progress_bar, signing_key_of,
};
pub use tally::People;
pub use verify_args::VerifyArgs;

/// What stands for a name that was never recorded, or was erased.
const UNKNOWN: &str = "(unknown)";

/// What is said of a bucket that is read without a key file.
pub const NO_KEYS: &str = "Signatures were not checked: `--keys FILE` enrols the machines' keys.";

/// What is said of a log in a bucket or a bundle whose key is not in the key file.
pub const UNKNOWN_KEY: &str = "no enrolled key has signed this log, so it is left out";
