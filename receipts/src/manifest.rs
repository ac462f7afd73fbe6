//! What a bundle says about itself.

use serde::{Deserialize, Serialize};

use crate::scan::Removed;

/// It explains what a bundle lacks. Nothing in it is signed, so verifying repeats it in the result.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) v: u64,
    /// The `seq` of its first receipt.
    pub(crate) first: u64,
    /// How many receipts the log had up to its last.
    pub(crate) count: u64,
    pub(crate) bodies: bool,
    /// The key that its maker signs with.
    pub(crate) key: Option<String>,
    /// Bodies may have been removed by receipts that come after its last.
    pub(crate) removed: Removed,
}
