//! The crate through its public interface.
#![allow(clippy::unwrap_used, clippy::panic)]

mod against_cel;
mod cases;
mod contracts;
mod diagnostics;
mod expressions;
mod hints;
mod keyed;
mod layers;
mod named_cases;
mod recourse;
mod refills;
mod shown;
mod snapshots;
mod support;
mod zones;
