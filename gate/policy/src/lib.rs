//! Tallygate's policies, and the pure function that decides a call.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! ```
//! use serde_json::json;
//! use tallygate_core::{Call, Layer, RecordedFacts, Time, Verdict};
//! use tallygate_policy::{Policy, Source, decide};
//!
//! let text = r#"
//!     [[contract]]
//!     id = "refunds"
//!     families = ["payment"]
//!     constraint = [{ id = "small", holds = "tool.input.amount <= 50", otherwise = "ESCALATE" }]
//! "#;
//! let policy = Policy::load(&[Source::new(Layer::User, "policy.toml", text)])?;
//! let call = Call::new("payment.refund", json!({ "amount": 80 }), "s1", "/app", Time::default());
//! let decision = decide(&policy, &call, &mut RecordedFacts::default());
//! assert_eq!((decision.verdict(), decision.rules()), (Verdict::Escalate, vec!["refunds.small"]));
//! # Ok::<(), tallygate_policy::LoadError>(())
//! ```

mod arena;
mod clock;
mod compile;
mod compiled;
mod cues;
mod decide;
mod decoded;
mod difference;
mod document;
mod evidence;
mod exceptions;
mod expr;
mod format;
mod glob;
mod keyed;
mod library;
mod overview;
mod packs;
mod policy;
mod problem;
mod recourse;
#[cfg(test)]
mod reference;
mod routes;
mod settings;
mod snapshot;
mod source;
mod stance;
mod testing;
mod tiers;
mod unrouted;
mod written;
mod zones;

pub use decide::{Counting, KeyedInfo, decide, decide_from};
pub use difference::{Alteration, KeyChange, PolicyChange, Subject};
pub use exceptions::ExceptionInfo;
pub use format::json_schema;
pub use library::LineFilter;
pub use overview::SettingInfo;
pub use packs::protects_the_gate;
pub use policy::{Policy, RuleInfo};
pub use problem::{LoadError, Problem, Severity};
pub use recourse::{HeldTier, Recourse};
pub use settings::{
    ApprovalSettings, Escalation, PersonalData, ReceiptSettings, ServeSettings, Settings, SyncMode,
};
pub use source::Source;
#[doc(hidden)]
pub use stance::Stance;
pub use tallygate_shell::VERSION as READER_VERSION;
pub use testing::TestReport;
pub use tiers::Tier;
pub use unrouted::{ROUTE_ADVICE, UNKNOWN_TOOL, route_to_paste};
#[doc(hidden)]
pub use written::{WrittenException, WrittenRule};

/// The stack that [`decide`] needs.
pub const STACK_BYTES: usize = tallygate_shell::STACK_BYTES + (2 << 20);
