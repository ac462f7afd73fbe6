//! What the commands share to show receipts.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! [`body`] reads a receipt's body. [`Filter`] and [`NamedSessions`] choose receipts.
//! [`page`] lays out a result in each format, and [`console`] writes it.
//!
//! The hook's program links this crate, so it must stay free of clap, Arrow, tokio and the network.

pub mod attempts;
pub mod body;
pub mod console;
pub mod files;
mod filter;
mod offence;
pub mod page;
mod sessions;
pub mod sibling;
pub mod spanning;
pub mod story;

pub use filter::Filter;
pub use sessions::NamedSessions;
