//! The Tallygate gate as a library: it loads the policy, gathers facts, decides, applies the mode
//! and writes the receipt.
//!
//! ```
//! use serde_json::json;
//! use tallygate_engine::{Call, Gate, Home, Layer, MemoryStore, Policy, Source, Verdict};
//!
//! let policy = Policy::load(&[Source::new(Layer::User, "inline", "mode = \"enforce\"")])?;
//! let gate = Gate::open(Home::at("/srv/gate", "/srv"))
//!     .with_policy(policy)
//!     .with_store(MemoryStore::default());
//!
//! let call = Call::new("LaunchRocket", json!({}), "session-1", "/srv/app", chrono::Utc::now());
//! let ruling = gate.check(&call);
//! assert_eq!((ruling.verdict, ruling.proceed()), (Verdict::Block, false));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admin;
mod answering;
mod approval;
mod check;
mod disk;
mod error;
mod events;
mod evidence;
mod files;
mod gate;
mod home;
mod policy;
mod program;
mod redact;
mod session;
mod store;
pub mod trust;

pub use admin::Switched;
pub use approval::{Approval, ApprovalStatus};
#[doc(hidden)]
pub use check::{Circumstances, Course, FailureTerms, can_be_overridden};
pub use check::{Explanation, Options};
pub use error::Error;
pub use gate::Gate;
pub use home::Home;
pub use policy::ActivePolicy;
pub use redact::holds_secret;
pub use session::Session;
pub use store::{Body, BulkStore, Entry, FileStore, Flush, MemoryStore, Store, Transaction};
pub use tallygate_core::{
    Call, Event, Facts, Finding, GateAction, Layer, Mode, Outcome, ReceiptRef, Ruling, Verdict,
};
pub use tallygate_policy::{Policy, STACK_BYTES, Source};
