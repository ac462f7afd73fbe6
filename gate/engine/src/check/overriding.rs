//! The override's part in a check. It changes the effect, and never the verdict.

use tallygate_core::Time;
use tallygate_core::record::Settlement;

use super::Check;
use super::course::{can_be_overridden, standing};
use super::judge::DecidedCall;
use crate::Error;

impl Check<'_> {
    /// The end of the override, which is looked for only if it would make a difference.
    pub(super) fn override_of(&self, decided: &DecidedCall) -> Result<Option<Time>, Error> {
        match can_be_overridden(&decided.enforced) {
            true => self.gate.override_for(self.call, self.typed),
            false => Ok(None),
        }
    }
}

impl DecidedCall {
    pub(super) fn lift_evidence(&mut self, until: Option<Time>) {
        if let Some(until) = until.filter(|_| can_be_overridden(&self.enforced)) {
            self.enforced = standing(&self.enforced, true);
            self.record.overridden = true;
            self.record.settlement = Some(Settlement::Overridden { until });
        }
    }
}
