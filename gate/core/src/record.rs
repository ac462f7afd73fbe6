//! The bodies of receipts: everything that a chain line may not hold.
//!
//! These are stored, so a field may be added but never renamed, retyped or removed.

use serde::{Deserialize, Serialize};

use crate::keyed::Totals;
use crate::pins::PinRecord;
use crate::release::Standing;
use crate::session::{Advance, CallDigests, Carried};
use crate::{Call, Decision, Finding, RecordedFacts, Time};

/// The prefix of the word that replaces a secret in a body.
pub const PLACEHOLDER: &str = "REDACTED_";

/// The body of a `call` receipt. Its text has been redacted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallRecord {
    pub call: Call,
    pub person: String,
    pub machine: String,
    pub project: String,
    #[serde(skip_serializing_if = "RecordedFacts::is_empty")]
    pub facts: RecordedFacts,
    /// The version of the reader that worked out the decision's effects.
    #[serde(default = "first_reader")]
    pub reader: u32,
    pub decision: Decision,
    /// The rules among the findings that were enforced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub enforced: Vec<String>,
    /// Fields of the input in which a secret was replaced or long text was cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub redacted: Vec<String>,
    /// Why the gate could not decide. The one finding is then `gate.error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether the failed call could not have run in any mode, so that `on_error` had no say.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// Whether the host had no way to put a question to a person.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cannot_ask: bool,
    /// Whether the override lifted a finding. `settlement` says what became of any others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overridden: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settlement: Option<Settlement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shadow: Option<Shadow>,
    /// Only a call that counts towards a limit has them.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digests: Option<CallDigests>,
    /// Whether the same call had passed just before, so that this one added nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// The id of the state that the gate shared with other replicas, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_state: Option<String>,
    /// What the person was told about the policy, if this call told them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The files that the call would change, as they were before it.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileState>,
}

/// One file at one moment. Both digests are keyed, so a receipt lets nobody guess a path or a text.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileState {
    pub file: String,
    /// Empty if the file is absent.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fingerprint: String,
    /// What the call has done with it. Only an outcome says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled: Option<Handled>,
}

/// What a call has done with a file, as far as that tells what its session knows of it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handled {
    /// Shown whole.
    Read,
    /// Given all its text by the call.
    Authored,
    /// Changed in part, with text of the call's.
    Edited,
    /// Given all its text by a program, a copy or a download.
    Generated,
    /// Changed in part by a program.
    Reworked,
}

/// The reader's version for a body that has no `reader` field.
pub fn first_reader() -> u32 {
    1
}

/// What became of enforced findings, where that is not simply what their verdict says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Settlement {
    /// Stopped until a person decides. `digest` is the keyed digest of the raw call.
    Staged {
        approval: String,
        digest: String,
        tier: Option<String>,
        expires: Time,
        /// How many different people must approve.
        #[serde(default = "one", skip_serializing_if = "is_one")]
        approvers: u8,
    },
    /// Stopped because its approval is still pending, was denied, or is spent.
    Held { approval: String },
    /// Passed by spending an approval. `by` names all who gave it.
    Approved { approval: String, by: String },
    /// Passed without the approval that was still open for it, which cannot be used after that.
    Superseded { approval: String },
    /// The override lifted the evidence pack's findings.
    Overridden { until: Time },
    /// The decider was asked. `probability` is absent if it failed or stayed silent.
    Decider { probability: Option<f64>, settled: bool },
}

fn one() -> u8 {
    1
}

fn is_one(number: &u8) -> bool {
    *number == 1
}

/// What the shadow policy found. It never acts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Shadow {
    /// The hash of its snapshot.
    pub policy: String,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Advance::is_empty")]
    pub advance: Advance,
}

/// The body of an `outcome` receipt. The tool's output is never part of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OutcomeRecord {
    pub session: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    pub tool: String,
    pub succeeded: bool,
    /// Whether it was cut short, so that nobody knows what it has done.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// The name of the key with which it was reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// Ties it to a call of the session that was still open, if there was one under its id.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// What the session gains from the result, such as evidence.
    #[serde(skip_serializing_if = "Advance::is_empty")]
    pub advance: Advance,
    /// What the session gains under the shadow policy.
    #[serde(skip_serializing_if = "Advance::is_empty")]
    pub shadow: Advance,
    /// The files that the call read or wrote, as they now are.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileState>,
}

impl OutcomeRecord {
    /// Only a call that has plainly failed can give its share back.
    #[doc(hidden)]
    pub fn may_have_acted(&self) -> bool {
        self.succeeded || self.interrupted
    }
}

/// The body of an `approval` receipt: a person's answer to a staged call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ApprovalRecord {
    pub session: String,
    pub approval: String,
    pub approved: bool,
    pub by: String,
    /// The name of the key with which the answer came to the service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub comment: String,
    /// How many more people had to approve after this answer.
    #[serde(skip_serializing_if = "crate::effects::is_default")]
    pub awaits: u8,
}

impl ApprovalRecord {
    /// Whether the answer settles its approval, and nobody else has to approve.
    #[doc(hidden)]
    pub fn is_final(&self) -> bool {
        !self.approved || self.awaits == 0
    }
}

/// The body of a `config` receipt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ConfigRecord {
    /// `policy` (a different one loaded), `managed-policy` (one was deleted), `release`,
    /// `mode`, `suspend`, `resume`, `init`, `uninstall`, `wrap`, `unwrap`, `trust`,
    /// `allow`, `import`, `key`, `tool-pinned`, `tool-changed`, `tool-accepted`,
    /// `override` or `override-claim` (a prompt asks for it, and its author is not yet known).
    pub change: String,
    /// The change in words.
    pub detail: String,
    pub by: String,
    pub machine: String,
    /// For `policy`: the project whose own policy is part of it. Empty if there is none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
    /// For `override` and `override-claim`.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub overriding: Option<Override>,
    /// For `release`.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Box<Standing>>,
    /// For the changes that start with `tool-`.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pins: Option<Box<PinRecord>>,
}

/// A suspension of the evidence pack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Override {
    /// The host's id of the session, or `*` for all of them.
    pub session: String,
    pub until: Time,
    /// The host's id of the prompt that asked for it; empty if it came from a terminal.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prompt: String,
}

/// The body of a `session` receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    pub session: String,
    pub event: SessionEvent,
    /// The ids of the waiting calls that it concerns, unless it concerns all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
}

/// The body of a `carry` receipt: what a session's limits need once its other bodies are gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CarryRecord {
    pub state: Carried,
    /// The session's sums under the shadow policy.
    #[serde(skip_serializing_if = "Carried::is_empty")]
    pub shadow: Carried,
    /// The whole sums, of all sessions, under keys that this session has added to.
    #[serde(skip_serializing_if = "crate::effects::is_default")]
    pub keyed: Totals,
    /// The pseudonym that the session's id gives, if its lines bear another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_as: Option<String>,
}

impl CarryRecord {
    pub fn is_empty(&self) -> bool {
        self.state.is_empty() && self.shadow.is_empty() && self.keyed == Totals::default()
    }
}

/// A turn in a session's life that changes its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionEvent {
    /// The calls that waited for a person did not run, so their shares of any budget are freed.
    Released,
    /// The person emptied the conversation.
    Cleared,
    /// The session ended, which also frees what waiting calls held. It may still be resumed.
    Ended,
}
