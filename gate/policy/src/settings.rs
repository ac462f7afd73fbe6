//! What a policy tells the engine, resolved over the layers.

use serde::{Deserialize, Serialize};
use tallygate_core::{Layer, Mode, Verdict};

/// Everything in a policy that is not a rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The strictest of the layers' modes. [`crate::Policy::mode_of`] has each finding's own.
    pub mode: Mode,
    pub suspended: bool,
    /// The verdict when the gate itself fails.
    pub on_error: Verdict,
    pub escalation: Escalation,
    pub approvals: ApprovalSettings,
    /// The program that may settle an ESCALATE, with its arguments. Empty if there is none.
    pub decider: Vec<String>,
    /// The layer that names the decider.
    pub decider_layer: Option<Layer>,
    /// The path of a policy that is decided beside this one and never acts.
    pub shadow: Option<String>,
    /// Whether a rule may read how many calls a session has made, so that every call counts.
    pub reads_call_counts: bool,
    pub receipts: ReceiptSettings,
    pub serve: ServeSettings,
}

/// Where an enforced ESCALATE goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Escalation {
    /// To the host's own prompt.
    #[default]
    Ask,
    /// To `tallygate approve`.
    Queue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalSettings {
    pub ttl_seconds: u64,
    /// Whether an unattended host is told to pause on a staged call.
    pub defer: bool,
    /// The program that hears of a staged call, with its arguments. Empty if there is none.
    pub notify: Vec<String>,
    /// Where approvers reach the service, without a slash at its end.
    pub url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReceiptSettings {
    /// Absent if the program's own default applies.
    pub sync: Option<SyncMode>,
    /// Regular expressions for more secrets to keep out of receipts.
    pub redact: Vec<String>,
    /// The kinds of personal data that are kept out too.
    pub redact_personal: Vec<PersonalData>,
    /// Whether some layer's own rules, and not just built-in ones, may read a call's text.
    pub own_rules_read_input: bool,
    pub keep_receipts_days: Option<u32>,
    pub keep_bodies_days: Option<u32>,
    pub legal_hold: bool,
}

/// A kind of personal data for which the gate has patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PersonalData {
    Email,
    Iban,
    NationalId,
}

/// Which receipts are flushed to disk before the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SyncMode {
    Stops,
    Always,
}

/// The service's bearer keys. They are never part of a snapshot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServeSettings {
    pub api_key: Option<String>,
    pub approver_key: Option<String>,
}

impl std::fmt::Debug for ServeSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ServeSettings").finish_non_exhaustive()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Observe,
            suspended: false,
            on_error: Verdict::Block,
            escalation: Escalation::Ask,
            approvals: ApprovalSettings {
                ttl_seconds: 3600,
                defer: false,
                notify: Vec::new(),
                url: None,
            },
            decider: Vec::new(),
            decider_layer: None,
            shadow: None,
            reads_call_counts: false,
            receipts: ReceiptSettings::default(),
            serve: ServeSettings::default(),
        }
    }
}
