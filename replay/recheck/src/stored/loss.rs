//! Whether a body shows a loss that could make its call decide otherwise than it did.

use serde::Serialize;
use tallygate_core::disk::Workspace;
use tallygate_core::record::PLACEHOLDER;
use tallygate_core::{Decision, Question};
use tallygate_policy::Policy;

use super::StoredCall;

/// Among the names of an input's fields, this stands for all of them.
const EVERY_FIELD: &str = "*";

impl StoredCall<'_> {
    /// Whether something that the body lacks can account for what deciding it `again` gave.
    pub fn loss_explains(&self, again: &Decision, policy: &Policy) -> bool {
        if self.has_changed_text_that_is_read(again, policy) {
            return true;
        }
        // What is only left out is unknown, so it cannot account for a finding that is certain,
        // unless the reader gave up without it.
        let reader_gave_up = again.effects.values().any(|effects| !effects.unreadable.is_empty());
        let is_left_out = !self.call.withheld.is_empty() || self.may_have_shed_facts(again);
        is_left_out && (reader_gave_up || again.at_least() <= self.decision().verdict())
    }

    /// The fields of the input in which text was replaced or cut, and which a rule read.
    pub fn redacted_fields_read_in(&self, decision: &Decision) -> impl Iterator<Item = &String> {
        let is_read = |field: &&String| {
            decision.input_read.iter().any(|read| read == *field || read == EVERY_FIELD)
        };
        self.redacted.iter().filter(is_read)
    }

    /// Whether the call is stored just as it came.
    pub fn is_whole(&self) -> bool {
        let call = &self.call;
        self.redacted.is_empty()
            && call.withheld.is_empty()
            && !holds_placeholder(&(&call.input, &call.cwd, &call.started_in, &call.platform))
    }

    /// Whether a field, or the whole input, was too long to keep. Such a field is in both lists.
    pub(super) fn is_cut(&self) -> bool {
        self.call.withheld.iter().any(|field| self.redacted.contains(field) || field == EVERY_FIELD)
    }

    fn has_changed_text_that_is_read(&self, again: &Decision, policy: &Policy) -> bool {
        let call = &self.call;
        let forms = policy.forms(call);
        let is_borne_out =
            |field: &String| call.withheld.contains(field) || holds_placeholder(&call.input);
        // A replaced name may be any field's.
        let may_be_read = |field: &&String| {
            *field == EVERY_FIELD
                || field.contains(PLACEHOLDER)
                || forms.iter().any(|form| form.reads_field(field))
        };
        let read = self.redacted.iter().filter(may_be_read);
        read.chain(self.redacted_fields_read_in(again)).any(is_borne_out)
            || holds_placeholder(&(&call.cwd, &call.started_in, &call.platform, &self.facts))
    }

    /// A body that is too large gives up its effects, and then every fact but the workspace.
    fn may_have_shed_facts(&self, again: &Decision) -> bool {
        !self.decision.has_effects()
            && self.facts.0.keys().all(|fact| fact == Workspace::NAME)
            && !self.has_findings_of(again)
    }
}

fn holds_placeholder(part: &impl Serialize) -> bool {
    serde_json::to_string(part).is_ok_and(|text| text.contains(PLACEHOLDER))
}
