//! The words that every part of Tallygate shares. Nothing here does I/O.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! A host's [`Event`] carries a [`Call`]. Deciding it asks [`Facts`] about the world and gives a
//! [`Decision`]; the mode turns that into a [`Ruling`] for the host and a [`record::CallRecord`]
//! for the log.

pub mod archives;
pub mod branches;
mod call;
mod decision;
pub mod definition;
pub mod disk;
pub mod effects;
mod event;
pub mod evidence;
pub mod exposure;
mod facts;
pub mod form;
pub mod hosts;
pub mod keyed;
pub mod letter_case;
pub mod patch;
pub mod paths;
pub mod pins;
pub mod record;
pub mod release;
mod ruling;
pub mod scripts;
pub mod session;
pub mod spelling;
pub mod text;
mod verdict;
pub mod when;
pub mod wildcard;
mod word;

pub use call::Call;
pub use decision::{Decision, Excused, Finding, Layer};
pub use effects::Effects;
pub use event::{Event, Outcome, Prompt};
pub use facts::{Answer, Derivation, Facts, NoAnswer, Question, RecordedFacts, Recorder};
pub use ruling::{Handover, ReceiptRef, Ruling};
pub use session::SessionStep;
pub use verdict::{GateAction, Mode, Verdict};
pub use word::UnknownWord;

/// A moment, always in UTC.
pub type Time = chrono::DateTime<chrono::Utc>;

/// This release, as receipts name it.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
