//! A fleet's bundle, and the review of a period in it.
//!
//! This crate is internal to Tallygate, and changes in any release.

pub mod bundle;
mod custody;
mod digests;
mod page;
mod period;
pub mod release_manifest;
mod review;
pub mod stamp;
mod verify;

pub use custody::Custody;
pub use digests::{Digests, Filed, sound_digest};
pub use period::{Asked, Timeline};
pub use review::{Account, Review};
pub use verify::run_handed_over;
