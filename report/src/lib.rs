//! Turns verified Tallygate receipts into tables, Parquet and HTML.
//!
//! [`Stores`] reads receipts and verifies them on the way. [`ReportArgs`] makes the report of them.

mod bucket;
mod command;
mod export;
mod filter_args;
mod fleet;
mod html;
mod integrity;
mod output;
mod publish;
mod readiness;
mod ship;
mod stores;
mod summary;
mod tables;
mod tally;
mod unrouted;

pub use command::{Report, ReportArgs};
pub use export::{Export, Replayed, Replays, ReplaysPart};
pub use integrity::Integrity;
pub use publish::PublishArgs;
pub use ship::ShipArgs;
pub use stores::{StoreArgs, Stores, progress_bar};

/// What stands for a name that was never recorded, or was erased.
const UNKNOWN: &str = "(unknown)";
