//! What the commands share to show receipts. It is internal, and changes freely.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! [`body`] reads a receipt's body, [`Filter`] chooses receipts, [`page`] lays out a result in
//! each format, and [`console`] writes it.
//!
//! The hook's program links this crate, so it must stay free of clap, Arrow, tokio and the network.

pub mod body;
pub mod console;
mod filter;
pub mod page;
pub mod sibling;

pub use filter::Filter;
