//! The override's part in a check. It changes the effect, and never the verdict.

use tallygate_core::Time;
use tallygate_core::record::Settlement;

use super::Check;
use super::judge::Judged;
use crate::Error;
use crate::evidence::is_of_the_pack;

impl Check<'_> {
    /// The end of the override, which is looked for only if it would make a difference.
    pub(super) fn override_of(&self, judged: &Judged) -> Result<Option<Time>, Error> {
        match judged.enforced.iter().any(is_of_the_pack) {
            true => self.gate.override_for(self.call, self.typed),
            false => Ok(None),
        }
    }
}

impl Judged {
    pub(super) fn lift_evidence(&mut self, until: Option<Time>) {
        if let Some(until) = until.filter(|_| self.enforced.iter().any(is_of_the_pack)) {
            self.enforced.retain(|finding| !is_of_the_pack(finding));
            self.record.settlement = Some(Settlement::Overridden { until });
        }
    }
}
