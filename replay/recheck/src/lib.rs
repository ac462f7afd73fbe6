//! The identical check of one receipt, which `tallygate replay` and `tallygate why` share.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! The hook's program links it, so it knows nothing of the network.

mod claims;
mod examine;
pub mod policies;
mod redecision;
pub mod stored;

use std::thread;

use anyhow::{Context, Result, anyhow};
use tallygate_policy::STACK_BYTES;

pub use claims::{CallLine, Claim, records_a_call};
pub use examine::{Checked, Examined, Standing};
pub use redecision::Redecision;

/// Runs `work` on a thread whose stack is deep enough for any call.
pub fn with_stack_to_decide<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let deciding = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let ended = deciding.context("cannot start a thread")?.join();
        ended.unwrap_or_else(|_| Err(anyhow!("Tallygate failed on a fault of its own")))
    })
}
