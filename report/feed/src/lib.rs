//! Sends what is new in some stores to a SIEM, as OCSF events or OpenTelemetry logs.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod command;
mod cursor;
mod event;
mod findings;
mod outbox;
mod reading;
mod run;
mod sink;
mod standard;

pub use command::FeedArgs;
