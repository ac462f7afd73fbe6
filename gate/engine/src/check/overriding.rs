//! The override's part in a check. It changes the effect, and never the verdict.

use tallygate_core::Time;
use tallygate_core::record::Settlement;
use tallygate_policy::Policy;

use super::Check;
use super::course::{can_be_overridden, standing};
use super::judge::DecidedCall;
use crate::Error;

impl Check<'_> {
    /// The end of the override, which is looked for only if it would make a difference.
    pub(super) fn override_of(
        &self,
        policy: &Policy,
        decided: &DecidedCall,
    ) -> Result<Option<Time>, Error> {
        match can_be_overridden(policy, &decided.enforced) {
            true => self.gate.override_for(self.call, self.typed),
            false => Ok(None),
        }
    }
}

impl DecidedCall {
    pub(super) fn apply_override(&mut self, policy: &Policy, until: Option<Time>) {
        if let Some(until) = until.filter(|_| can_be_overridden(policy, &self.enforced)) {
            self.enforced = standing(policy, &self.enforced, true);
            self.record.overridden = true;
            self.record.settlement = Some(Settlement::Overridden { until });
        }
    }
}
