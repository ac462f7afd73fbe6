//! Telling what a `config` receipt changed, with or without its body.

use tallygate_core::pins::PinEvent;
use tallygate_core::record::ConfigRecord;
use tallygate_receipts::Details;

use super::Fields;
use crate::cursor::Setting;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    Mode,
    Policy,
    /// A project's own policy, whose mode is not the machine's.
    ProjectPolicy,
    ManagedPolicyGone,
    Release,
    Wired,
    Unwired,
    Suspend,
    Resume,
    Override,
    Erasure,
    Pins(PinEvent),
    Other,
    /// The body is gone, and the line does not say.
    Untold,
}

impl Change {
    pub(super) fn of(line: &Details, record: Option<&ConfigRecord>) -> Self {
        let Some(record) = record else { return Self::on(line).unwrap_or(Self::Untold) };
        Self::on(line).unwrap_or(match record.change.as_str() {
            "mode" => Self::Mode,
            "policy" if record.project.is_empty() => Self::Policy,
            "policy" | "trust" => Self::ProjectPolicy,
            "allow" | "import" => Self::Policy,
            "managed-policy" => Self::ManagedPolicyGone,
            "suspend" => Self::Suspend,
            "resume" => Self::Resume,
            "override" => Self::Override,
            // The first release named no host on its lines.
            "init" => Self::Wired,
            "uninstall" => Self::Unwired,
            _ => Self::Other,
        })
    }

    fn on(line: &Details) -> Option<Self> {
        let unwired = line.unwired.as_ref().map(|_| Self::Unwired);
        unwired
            .or(line.wired.as_ref().map(|_| Self::Wired))
            .or(line.release.as_ref().map(|_| Self::Release))
            .or(line.pins.as_ref().and_then(|event| event.parse().ok()).map(Self::Pins))
    }

    /// Compares the line with the setting before it, and moves that setting on.
    pub(crate) fn follow(&mut self, setting: &mut Setting, fields: &mut Fields) {
        if *self == Self::ProjectPolicy || fields.mode.is_none() {
            return;
        }
        let before = setting.mode.filter(|before| Some(*before) != fields.mode);
        if let Some(before) = before {
            fields.add("previous_mode", before.as_str());
        }
        *self = match *self {
            Self::Untold | Self::Policy if before.is_some() => Self::Mode,
            Self::Untold if setting.policy != fields.policy => Self::Policy,
            told => told,
        };
        *setting = Setting { mode: fields.mode, policy: fields.policy.clone() };
    }
}
