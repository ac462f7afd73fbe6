//! The `tallygate-report` program, on stores that are written directly.

#![allow(clippy::unwrap_used)]

mod counting;
mod fleet;
mod formats;
mod page;
mod parquet;
mod publish;
mod store;
mod stores;
