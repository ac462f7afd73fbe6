//! A fleet's bundle, and the review of a period in it.
//!
//! This crate is internal to Tallygate, and changes in any release.

pub mod page;
pub mod stamp;
