//! Agent work to try Tallygate on: a scripted [`week`], and a [`Generator`] of stores of any size.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! The commands in both are text to judge. Nothing here runs them.

mod generator;
mod line;
pub mod week;

pub use generator::{Generated, Generator};
