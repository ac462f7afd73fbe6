//! What the MCP proxy knows of a tool's definition when the tool is called.
//!
//! This is stored with the call, so a field may only be added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Only the proxy gives a call one. No payload has a field that is read into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub status: PinStatus,
    pub listing: Listing,
    /// The hints of the pinned definition and of those that differ from it, each set once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<Hints>,
}

crate::words! {
    /// How a tool's definition stands to its pin.
    #[derive(Default)]
    pub enum PinStatus {
        /// The tool has never been listed.
        #[default]
        None => "none",
        Pinned => "pinned",
        /// It has changed, and no person has accepted that.
        Changed => "changed",
        /// The pin or the definition could not be read.
        Unknown => "unknown",
    }
}

crate::words! {
    /// How recent the proxy's knowledge of a definition is.
    #[derive(Default)]
    pub enum Listing {
        /// The tool has not been listed since the proxy started.
        #[default]
        None => "none",
        Current => "current",
        /// The server has announced a change, and the tool has not been listed since.
        Outdated => "outdated",
    }
}

/// The annotations that rules can read, as far as one definition gives them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Hints(pub BTreeMap<String, bool>);

impl Hints {
    const NAMES: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

    /// Whatever else `annotations` holds is left out, so no text of the server's gets in.
    pub fn among(annotations: &Value) -> Self {
        let given = |name: &str| Some((name.to_owned(), annotations[name].as_bool()?));
        Self(Self::NAMES.into_iter().filter_map(given).collect())
    }
}
