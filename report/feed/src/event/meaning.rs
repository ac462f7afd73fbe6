//! What each event means in the words of both standards. This is the only place that decides it.
//!
//! A call's words follow from what the gate did, never from the verdict: an objection that was only
//! observed must not read as a denial.

use serde_json::Value;
use tallygate_core::pins::PinEvent;
use tallygate_core::{Finding, Mode};
use tallygate_receipts::Status;

use super::{Answer, Change, Event, Fate, Fields, Happening};

/// A value of one of OCSF's enumerations, and its caption.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Code(pub(crate) u32, pub(crate) &'static str);

const UNKNOWN: Code = Code(0, "Unknown");

mod action {
    use super::Code;

    pub(super) const ALLOWED: Code = Code(1, "Allowed");
    pub(super) const DENIED: Code = Code(2, "Denied");
    pub(super) const OBSERVED: Code = Code(3, "Observed");
    pub(super) const ASKED: Code = Code(99, "Asked");
}

mod disposition {
    use super::Code;

    pub(super) const ALLOWED: Code = Code(1, "Allowed");
    pub(super) const BLOCKED: Code = Code(2, "Blocked");
    pub(super) const APPROVED: Code = Code(8, "Approved");
    pub(super) const DELAYED: Code = Code(14, "Delayed");
    pub(super) const DETECTED: Code = Code(15, "Detected");
    pub(super) const REJECTED: Code = Code(25, "Rejected");
    pub(super) const ERROR: Code = Code(27, "Error");
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Informational,
    Low,
    Medium,
    High,
}

impl Severity {
    pub(crate) fn in_ocsf(self) -> Code {
        match self {
            Self::Informational => Code(1, "Informational"),
            Self::Low => Code(2, "Low"),
            Self::Medium => Code(3, "Medium"),
            Self::High => Code(4, "High"),
        }
    }

    pub(crate) fn in_otlp(self) -> (u8, &'static str) {
        match self {
            Self::Informational => (9, "INFO"),
            Self::Low => (10, "INFO2"),
            Self::Medium => (13, "WARN"),
            Self::High => (17, "ERROR"),
        }
    }

    pub(crate) fn is_alert(self) -> bool {
        self >= Self::Medium
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Class {
    ApiActivity,
    EntityManagement,
    DetectionFinding,
}

impl Class {
    /// The class's category, and the class itself.
    pub(crate) fn codes(self) -> (Code, Code) {
        match self {
            Self::ApiActivity => (Code(6, "Application Activity"), Code(6003, "API Activity")),
            Self::EntityManagement => {
                (Code(3, "Identity & Access Management"), Code(3004, "Entity Management"))
            }
            Self::DetectionFinding => (Code(2, "Findings"), Code(2004, "Detection Finding")),
        }
    }
}

pub(crate) struct Meaning {
    /// Such as `call.stopped`.
    pub(crate) name: String,
    /// It names nobody, even with `--payloads`.
    pub(crate) message: String,
    pub(crate) severity: Severity,
    pub(crate) class: Class,
    pub(crate) activity: Code,
    /// OCSF's action and disposition.
    pub(crate) control: Option<(Code, Code)>,
    /// For a call, OpenTelemetry's outcome of the decision.
    pub(crate) outcome: Option<&'static str>,
    /// For a call, whether the gate acted as the policy said.
    pub(crate) is_applied: Option<bool>,
}

impl Meaning {
    pub(crate) fn of(event: &Event) -> Self {
        let fields = &event.fields;
        let mut meaning = match &event.happening {
            Happening::Call(fate) => Self::of_call(*fate, fields),
            Happening::Approval(answer) => Self::of_approval(*answer),
            Happening::Change(change) => Self::of_change(*change, fields),
            Happening::Chain(word, sentence) => Self {
                severity: if *word == "gap" { Severity::Medium } else { Severity::High },
                ..Self::new(Class::DetectionFinding, Code(1, "Create"), ["chain", word], sentence)
            },
        };
        if fields.integrity.as_ref().is_some_and(|word| word != Status::Intact.as_str()) {
            meaning.message += " (unverified: its log has a fault)";
        }
        meaning
    }

    fn new(class: Class, activity: Code, name: [&str; 2], message: &str) -> Self {
        let (name, message, severity) = (name.join("."), message.into(), Severity::Informational);
        let (control, outcome, is_applied) = (None, None, None);
        Self { name, message, severity, class, activity, control, outcome, is_applied }
    }

    fn of_call(fate: Fate, fields: &Fields) -> Self {
        use {Severity::*, action as did, disposition as so};
        let (word, severity, action, mut disposition, what) = match fate {
            Fate::Allowed => ("allowed", Informational, did::ALLOWED, so::ALLOWED, "was allowed"),
            Fate::Observed => ("observed", Medium, did::OBSERVED, so::DETECTED, "was let through"),
            Fate::Approved => ("approved", Low, did::ALLOWED, so::APPROVED, "had been approved"),
            Fate::Asked => ("asked", Low, did::ASKED, so::DELAYED, "was put to the person"),
            Fate::Queued => ("queued", Low, did::ASKED, so::DELAYED, "waits for approval"),
            Fate::Stopped => ("stopped", Medium, did::DENIED, so::BLOCKED, "was stopped"),
        };
        let outcome = match fate {
            Fate::Allowed | Fate::Observed | Fate::Approved => "allow",
            Fate::Asked | Fate::Queued => "require_approval",
            Fate::Stopped => "deny",
        };
        let tool = fields.tool.as_deref().unwrap_or("a tool");
        let mut message = format!("A call of {tool} {what}");
        let rules = fields.rules.as_deref().unwrap_or_default();
        if rules.iter().any(|rule| rule == Finding::ERROR) {
            disposition = so::ERROR;
            message += "; the gate could not judge it";
        } else if !rules.is_empty() {
            message += &format!("; {} objected", rules.join(", "));
        }
        Self {
            severity,
            control: Some((action, disposition)),
            outcome: Some(outcome),
            is_applied: Some(fate != Fate::Observed),
            ..Self::new(Class::ApiActivity, Code(99, "Invoke"), ["call", word], &message)
        }
    }

    fn of_approval(answer: Option<Answer>) -> Self {
        let (word, control) = match answer {
            Some(Answer::Granted) => ("granted", (action::ALLOWED, disposition::APPROVED)),
            Some(Answer::Partial) => ("supported", (action::ASKED, disposition::DELAYED)),
            Some(Answer::Refused) => ("refused", (action::DENIED, disposition::REJECTED)),
            None => ("answered", (UNKNOWN, UNKNOWN)),
        };
        let message = format!("A person {word} a request for approval");
        Self {
            severity: Severity::Low,
            control: Some(control),
            ..Self::new(Class::ApiActivity, Code(99, "Answer"), ["approval", word], &message)
        }
    }

    fn of_change(change: Change, fields: &Fields) -> Self {
        use Severity::*;
        let (word, severity, message) = match change {
            Change::Mode => match fields.mode {
                Some(Mode::Enforce) => ("mode", Low, "A mode was set; the gate enforces"),
                _ => ("mode", Medium, "A mode was set; the gate's own is observe"),
            },
            Change::Policy | Change::ProjectPolicy => ("policy", Low, "The policy changed"),
            Change::ManagedPolicyGone => ("policy", High, "The managed policy was deleted"),
            Change::Release if has_release_trouble(fields) => {
                ("release", Medium, "A release was refused, or its policy was edited")
            }
            Change::Release => ("release", Low, "The release changed"),
            Change::Wired => ("wired", Low, "A host's hooks changed, and it runs the gate"),
            Change::Unwired => ("unwired", High, "A host's hook was removed"),
            Change::Suspend => ("suspend", Medium, "The mandate was suspended"),
            Change::Resume => ("resume", Low, "The mandate was resumed"),
            Change::Override => ("override", Low, "The evidence pack was overridden"),
            Change::Erasure => ("erasure", Low, "Bodies of receipts were erased"),
            Change::Pins(event) => match event {
                PinEvent::Pinned => (event.as_str(), Informational, "MCP tools were pinned"),
                PinEvent::Changed => (event.as_str(), Medium, "An MCP tool's definition changed"),
                PinEvent::Accepted => (event.as_str(), Low, "A change of MCP tools was accepted"),
            },
            Change::Other | Change::Untold => ("other", Low, "A change of the set-up was recorded"),
        };
        let activity = match change {
            Change::Wired => Code(8, "Enable"),
            Change::Unwired => Code(9, "Disable"),
            _ => Code(3, "Update"),
        };
        Self { severity, ..Self::new(Class::EntityManagement, activity, ["change", word], message) }
    }
}

fn has_release_trouble(fields: &Fields) -> bool {
    fields.rare.get("refusal").is_some_and(Value::is_string)
        || fields.rare.get("altered") == Some(&Value::Bool(true))
}
