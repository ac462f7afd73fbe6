//! Judging a call in the light of its tool's annotations.
//!
//! They come from the server, so the call is decided without them, and that decision stands: its
//! findings, and all that it adds to the session. Each set of hints can then only add findings.

use tallygate_core::{Decision, Finding};

use super::Scope;
use crate::arena::Damaged;

impl Scope<'_> {
    /// Call it once the layer has been judged without any hints.
    pub(super) fn judge_with_hints(&mut self, all: &mut Vec<Decision>) -> Result<(), Damaged> {
        let definition = self.call.definition.as_ref().filter(|_| self.has_read_hints);
        for hints in definition.into_iter().flat_map(|definition| &definition.annotations) {
            self.hints = Some(hints);
            self.remembered.clear();
            self.judge_contracts(all.push_mut(Decision::default()))?;
        }
        Ok(())
    }
}

pub(super) fn add_findings(hinted: Decision, decision: &mut Decision) {
    for finding in hinted.findings {
        if !decision.findings.iter().any(|known| is_alike(known, &finding)) {
            decision.findings.push(finding);
        }
    }
    for excused in hinted.excused {
        let stands = decision.findings.iter().any(|finding| finding.rule == excused.rule);
        if !stands && !decision.excused.contains(&excused) {
            decision.excused.push(excused);
        }
    }
}

fn is_alike(one: &Finding, other: &Finding) -> bool {
    (&one.rule, one.layer, one.verdict, &one.missing)
        == (&other.rule, other.layer, other.verdict, &other.missing)
}
