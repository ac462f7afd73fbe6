//! Holds every answer to the real git's own, in repositories that the real git has made.
#![allow(clippy::unwrap_used)]

mod damage;
mod forms;
mod histories;
mod scratch;
