//! The pins of MCP tools, and how a pin moves on.
//!
//! These are stored, so a field may only be added, with a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Time;
use crate::definition::{Hints, PinStatus};
use crate::session::digest_of;

/// What the line of a `carry` receipt that holds pins has in the place of a session's pseudonym.
pub const PIN_CARRIER: &str = "0000000000000000";
/// After this many changes that nobody has accepted, a tool's further ones get no receipt.
const MAX_CHANGES: u32 = 32;
/// These fields of a tool are for the client's own use, and may differ in every answer.
const UNPINNED: [&str; 2] = ["_meta", "icons"];

/// A tool as its server has listed it.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedTool {
    pub name: String,
    /// The fields that are pinned, as JSON in the server's order.
    pub text: String,
    pub version: Version,
}

impl ListedTool {
    pub fn new(name: &str, tool: &Value) -> Self {
        let mut fields = tool.as_object().cloned().unwrap_or_default();
        fields.retain(|field, value| !value.is_null() && !UNPINNED.contains(&field.as_str()));
        let pinned = Value::from(fields);
        let (text, hints) = (pinned.to_string(), Hints::among(&tool["annotations"]));
        let digest = digest_of(&[0; 32], pinned);
        let version = Version { digest, bytes: text.len(), hints, receipt: None };
        Self { name: name.to_owned(), text, version }
    }
}

/// One definition of a tool, without its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    pub digest: String,
    pub bytes: usize,
    pub hints: Hints,
    /// The receipt whose body was given the text. In that body itself it is still empty.
    pub receipt: Option<u64>,
}

/// All that is known of one tool of one server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    pub server: String,
    pub tool: String,
    /// Absent if the tool may have had a pin in receipts that are lost.
    pub pinned: Option<Version>,
    /// The latest definition, while a person has yet to accept a change.
    pub pending: Option<Version>,
    /// How often it has changed since it was pinned.
    pub changes: u32,
    /// When it was pinned, changed or accepted.
    pub at: Time,
    /// Whether receipts have been lost since, which may have told of a change.
    pub is_in_doubt: bool,
}

crate::words! {
    /// What a receipt records of pins.
    pub enum PinEvent {
        Pinned => "tool-pinned",
        Changed => "tool-changed",
        Accepted => "tool-accepted",
    }
}

impl Pin {
    pub fn status(&self) -> PinStatus {
        match (&self.pinned, &self.pending) {
            (Some(_), Some(_)) => PinStatus::Changed,
            (None, Some(_)) => PinStatus::Unknown,
            _ if self.is_in_doubt => PinStatus::Unknown,
            (Some(_), None) => PinStatus::Pinned,
            (None, None) => PinStatus::None,
        }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.pinned.iter().chain(&self.pending)
    }

    pub fn versions_mut(&mut self) -> impl Iterator<Item = &mut Version> {
        self.pinned.iter_mut().chain(&mut self.pending)
    }

    pub fn is_pinned_to(&self, version: &Version) -> bool {
        self.pinned.as_ref().is_some_and(|pinned| pinned.digest == version.digest)
    }

    /// Takes in that the server has listed `version`, and says what that needs a receipt for.
    /// Changing back is a change too, so only a person ends a finding.
    pub fn see(&mut self, version: &Version, now: Time) -> Option<PinEvent> {
        let is_latest = self.versions().last().map(|latest| latest.digest == version.digest);
        let was_in_doubt = std::mem::take(&mut self.is_in_doubt);
        match is_latest {
            Some(true) => was_in_doubt.then_some(PinEvent::Pinned),
            None if !was_in_doubt => {
                (self.pinned, self.at) = (Some(version.clone()), now);
                Some(PinEvent::Pinned)
            }
            _ if self.changes >= MAX_CHANGES => None,
            _ => {
                (self.pending, self.at) = (Some(version.clone()), now);
                self.changes += 1;
                Some(PinEvent::Changed)
            }
        }
    }

    pub fn accept(&mut self, now: Time) {
        self.pinned = self.pending.take().or(self.pinned.take());
        (self.changes, self.at, self.is_in_doubt) = (0, now, false);
    }
}

/// The part of a `config` receipt's body that tells of pins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PinRecord {
    /// Each pin as it stands from here on.
    pub tools: Vec<Pin>,
    /// The text of definitions, by digest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub definitions: BTreeMap<String, String>,
}

/// The body of a `carry` receipt that holds pins. All of them are carried, without their texts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedPins {
    pub pins: Vec<Pin>,
    /// Whether any pin may have been lost before. Only the first of several parts says.
    pub has_lost: Option<bool>,
}
