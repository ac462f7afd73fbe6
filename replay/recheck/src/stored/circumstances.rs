//! What had a say in a stored call's effect, besides its findings and its policy.
//!
//! The bodies of the first release do not state all of it, but what the gate did shows the rest.

use tallygate_core::record::Settlement;
use tallygate_core::{Finding, GateAction, Mode, Verdict};
use tallygate_engine::internal::{Circumstances, Course, FailureTerms, can_be_overridden};
use tallygate_hosts::Host;
use tallygate_policy::{Escalation, Policy};

use super::StoredCall;

/// What `platform.host` holds for a call to `tallygate-serve`.
const SERVICES: [&str; 2] = ["http", "mcp"];

impl StoredCall<'_> {
    /// The circumstances of a call that the gate decided under the `recorded` policy.
    pub fn circumstances(&self, recorded: &Policy) -> Circumstances {
        let mut circumstances = Circumstances {
            can_ask: self.could_ask(),
            overridden: self.overridden,
            ..Circumstances::default()
        };
        let Some(settlement) = &self.settlement else { return circumstances };
        match settlement {
            Settlement::Approved { .. } => circumstances.approved = Some(true),
            Settlement::Held { .. } => circumstances.approved = Some(false),
            Settlement::Decider { settled, .. } => circumstances.decider_agrees = *settled,
            Settlement::Overridden { .. } => circumstances.overridden = true,
            _ => {}
        }
        if self.is_of_first_release() {
            let was_staged = matches!(settlement, Settlement::Staged { .. });
            circumstances.can_ask &=
                !(was_staged && recorded.settings().escalation == Escalation::Ask);
            // Findings that could not have led to this settlement were first lifted by the override.
            let mut enforced = self.findings().to_vec();
            enforced.retain(|finding| self.enforced.contains(&finding.rule));
            let is_unexplained = matches!(settlement, Settlement::Decider { .. })
                || Course::of(recorded, &enforced, circumstances) == Course::Blocked;
            circumstances.overridden |= is_unexplained && can_be_overridden(recorded, &enforced);
        }
        circumstances
    }

    /// Whether the caller of a failed call, which had this `effect`, could have asked a person.
    pub fn could_ask_about_failure(&self, effect: GateAction) -> bool {
        let stopped_instead =
            || effect == GateAction::Stopped && self.decision().verdict() == Verdict::Escalate;
        self.could_ask() && !(self.is_of_first_release() && stopped_instead())
    }

    fn could_ask(&self) -> bool {
        let host = self.call.platform.get("host").and_then(|host| host.as_str());
        let never_asked = host.is_some_and(|host| {
            SERVICES.contains(&host)
                || Host::named(host).is_some_and(Host::never_asked_in_first_release)
        });
        !(self.cannot_ask || self.is_of_first_release() && never_asked)
    }

    /// Whether the caller could not have run the failed call in any mode. `usual` are the terms of
    /// its policy, and `mode` is that of its line.
    pub fn was_refused(&self, usual: FailureTerms, mode: Mode) -> bool {
        let is_unread = self.call.input.is_null() && self.call.session.is_empty();
        let is_refusal = |terms: FailureTerms| terms == terms.refusing();
        let shows_it = || !is_refusal(usual) && is_refusal(self.failure_terms(mode));
        self.refused || (self.is_of_first_release() && is_unread && shows_it())
    }

    /// The terms that the findings of a failed call show, with the `mode` of its line.
    pub fn failure_terms(&self, mode: Mode) -> FailureTerms {
        let error = self.findings().iter().find(|finding| finding.rule == Finding::ERROR);
        let on_error = error.map_or(Verdict::Block, |error| error.verdict.max(Verdict::Escalate));
        // Who set the terms changes only the remedy, which replay does not compare.
        FailureTerms { mode, on_error, suspended: self.was_suspended(), is_managed: false }
    }

    pub fn was_suspended(&self) -> bool {
        self.findings().iter().any(|finding| finding.rule == Finding::SUSPENDED)
    }
}
