//! Tallygate's hash-chained log of receipts.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! A [`Log`] is a folder. Lock it to get a [`Writer`], and append a [`Draft`] with its body. Each
//! becomes one line of the chain, read back as a [`Receipt`].
//!
//! ```
//! use std::time::{Duration, Instant};
//! use tallygate_receipts::{Draft, Kind, Log};
//!
//! # let folder = tempfile::tempdir()?;
//! let log = Log::at(folder.path().join("receipts"));
//! let mut writer = log.lock(Instant::now() + Duration::from_secs(5))?;
//! let receipt = writer.append(&Draft::new(Kind::Config, chrono::Utc::now()), Some(b"{}"))?;
//! writer.unlock().sync()?;
//! assert_eq!(receipt.seq, 1); // 0 is the `open` receipt
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod age;
mod body;
mod bundle;
mod destinations;
mod digest;
mod draft;
mod erase;
mod error;
#[cfg(test)]
mod faults;
mod files;
mod gap;
mod key;
mod key_file;
mod layout;
mod lines;
mod lock;
mod log;
mod manifest;
mod note;
mod parse;
mod prune;
mod read;
mod receipt;
mod rotate;
mod scan;
mod signed;
mod size_limit;
mod store;
mod survey;
mod sweep;
mod tail;
mod take_back;
#[cfg(test)]
mod tests;
mod upkeep;
mod verification;
mod writer;

pub use age::Ages;
pub use body::{MAX_BYTES as MAX_BODY_BYTES, seq_of as body_seq};
pub use bundle::{Bundled, Contents, PYTHON_VERIFIER};
pub use destinations::Destinations;
pub use digest::{Digest, DigestLink, DigestedLog};
pub use draft::Draft;
pub use erase::Erasure;
pub use error::Error;
pub use gap::{Gap, Unreached, Unwritten};
pub use key::{PublicKey, Role, SigningKey};
pub use key_file::{Enrolled, KeyFile};
pub use log::Log;
pub use note::Note;
pub use prune::{Pruning, Retention};
pub use receipt::{Details, Head, Kind, Receipt, Replay};
pub use scan::{Body, Reader, Scan, Step};
pub use signed::Signed;
pub use size_limit::survive_file_size_limit;
pub use store::{Excerpt, Files, OffsetReader, Store};
pub use take_back::Position;
pub use upkeep::{Carry, Keeper, Upkeep};
pub use verification::{Fault, Problem, Signing, Status, Verification};
pub use writer::{Unsynced, Writer};
