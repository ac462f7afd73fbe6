//! What the evidence pack's rules read: the subjects of a call, and the evidence in an outcome.

mod address;
mod deno;
mod family;
mod lookup;
mod needs;
mod outcome;
mod output;
mod packages;
mod sensitive;
mod tables;

pub(crate) use needs::Needs;
pub(crate) use tables::{Tables, compile};
use tallygate_core::evidence::Evidence;
use tallygate_core::{Facts, Outcome};

use crate::Policy;

#[doc(hidden)]
impl Policy {
    /// Whether a layer has the evidence pack.
    pub fn gathers_evidence(&self) -> bool {
        self.head.units.iter().any(|unit| unit.evidence.is_some())
    }

    /// What the lookups in a call that has run vouch for, under each layer that has the evidence pack.
    pub fn evidence_in(&self, outcome: &Outcome, facts: &mut dyn Facts) -> Vec<Evidence> {
        let mut found = Vec::new();
        let Ok(forms) = self.forms_by_layer(&outcome.call) else { return found };
        for (index, unit) in self.head.units.iter().enumerate() {
            let Ok(Some(tables)) = Tables::of(self, unit) else { continue };
            let (form, _) = forms.of_unit(index);
            found.extend(outcome::evidence_in(&tables, unit.layer, form, outcome, facts));
        }
        found
    }
}
