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
mod stores;
mod summary;
mod tables;
mod tally;
mod unrouted;

pub use backend::{Backend, EVIDENCE, Extent, ListedLog};
pub use command::{Report, ReportArgs};
pub use filter_args::FilterArgs;
pub use fleet::health::FAILURES_IN_A_ROW;
pub use integrity::Integrity;
pub use stores::{StoreArgs, Stores, is_bucket, own_store, progress_bar, signing_key_of};
pub use tally::People;

/// What stands for a name that was never recorded, or was erased.
const UNKNOWN: &str = "(unknown)";

/// What is said of a bucket that is read without a key file.
pub const NO_KEYS: &str = "Signatures were not checked: `--keys FILE` enrols the machines' keys.";
