//! The Tallygate gate as a library: it loads the policy, gathers facts, decides, applies the mode
//! and writes the receipt.
//!
//! What these pages show keeps working in later releases, and needs no other crate. Whatever they
//! hide is for Tallygate's own programs, and changes freely.
//!
//! ```
//! use tallygate_engine::{chrono::Utc, serde_json::json};
//! use tallygate_engine::{Call, Gate, Home, Layer, MemoryStore, Policy, Source, Verdict};
//!
//! let policy = Policy::load(&[Source::new(Layer::User, "inline", "mode = \"enforce\"")])?;
//! let gate = Gate::open(Home::at("/srv/gate", "/srv"))
//!     .with_policy(policy)
//!     .with_store(MemoryStore::default());
//!
//! let call = Call::new("LaunchRocket", json!({}), "session-1", "/srv/app", Utc::now());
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
mod keyed;
mod known_files;
mod pins;
mod policy;
mod program;
mod redact;
mod session;
mod store;
pub mod trust;

pub use approval::Approval;
pub use error::Error;
pub use gate::Gate;
pub use home::Home;
pub use session::Session;
pub use store::{Body, Entry, FileStore, MemoryStore, Store, Transaction};
pub use tallygate_core::{Call, Finding, GateAction, Layer, Mode, ReceiptRef, Ruling, Verdict};
pub use tallygate_policy::{LoadError, Policy, Source};
pub use tallygate_receipts::{Draft, Kind};
// A call holds a time and JSON, so an embedder needs these very versions.
pub use {chrono, serde_json};

use internal::{ActivePolicy, ApprovalStatus, Flush};

/// What only Tallygate's own programs need. It changes in any release.
#[doc(hidden)]
pub mod internal {
    pub use tallygate_policy::STACK_BYTES;

    pub use crate::answering::Answering;
    pub use crate::approval::ApprovalStatus;
    pub use crate::check::{
        Circumstances, Course, Explanation, FailureTerms, Options, can_be_overridden, unread_call,
    };
    pub use crate::keyed::mark_in;
    pub use crate::pins::{
        MAX_DEFINITION_BYTES, MAX_TOOL_NAME_BYTES, PinnedTexts, check_room_for_tools,
    };
    pub use crate::policy::ActivePolicy;
    pub use crate::policy::release::managed_policy_enforces;
    pub use crate::redact::{SERVICE_KEY_PREFIX, holds_secret};
    pub use crate::store::{BulkStore, Flush, shared};
}
