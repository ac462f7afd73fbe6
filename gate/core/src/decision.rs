//! What deciding a call gives, before any mode is applied.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::session::Advance;
use crate::{Effects, Verdict};

/// The findings on one call, and what deciding it worked out on the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Decision {
    /// The tool's family under the user's routes; empty if it has none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub family: String,
    /// The call's effects by family. A route with keys of its own has them behind its family's name,
    /// and a layer that teaches one of the call's programs has a digest of its entries there. There is one
    /// entry, unless layers read the call differently.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub effects: BTreeMap<String, Effects>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Findings that an exception or the allowlist lifted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<Excused>,
    /// What the session gains if the call runs.
    #[serde(skip_serializing_if = "Advance::is_empty")]
    pub advance: Advance,
    /// Whether it is allowlisted by a policy that opts into skipping the host's prompt.
    #[serde(skip_serializing_if = "crate::effects::is_default")]
    pub skips_prompt: bool,
    /// The fields of the input that a rule read; `*` stands for all of them.
    #[serde(skip)]
    pub input_read: Vec<String>,
    /// Those of them that only gave a key, a type or the words of a reason.
    #[serde(skip)]
    pub input_only_named: Vec<String>,
    /// The entry of `effects` that the user's routes give.
    #[serde(skip)]
    pub effects_name: String,
}

impl Decision {
    /// The verdict if every unknown turned out well.
    pub fn at_least(&self) -> Verdict {
        strictest(self.findings.iter().filter(|f| f.is_certain()).map(|f| f.verdict))
    }

    /// The verdict if every unknown turned out badly.
    pub fn at_most(&self) -> Verdict {
        strictest(self.findings.iter().map(|f| f.verdict))
    }

    /// The verdict to act on.
    pub fn verdict(&self) -> Verdict {
        strictest(self.findings.iter().map(Finding::live_verdict))
    }

    /// The ids of the rules that found something, sorted, each once.
    pub fn rules(&self) -> Vec<&str> {
        let mut rules: Vec<&str> = self.findings.iter().map(|f| f.rule.as_str()).collect();
        rules.sort_unstable();
        rules.dedup();
        rules
    }

    /// The facts that its findings lack, sorted, each once.
    pub fn missing_facts(&self) -> Vec<String> {
        let mut facts: Vec<String> = self.findings.iter().flat_map(|f| f.missing.clone()).collect();
        facts.sort_unstable();
        facts.dedup();
        facts
    }
}

fn strictest(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    verdicts.max().unwrap_or(Verdict::Allow)
}

/// One rule's objection to a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub rule: String,
    pub verdict: Verdict,
    pub layer: Layer,
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remedy: String,
    /// The unknown facts on which the finding depends. None if it is certain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
}

#[doc(hidden)]
impl Finding {
    /// The rule id of a failure of the gate itself.
    pub const ERROR: &'static str = "gate.error";
    /// The rule id of the kill switch.
    pub const SUSPENDED: &'static str = "gate.suspended";

    pub fn new(rule: impl Into<String>, verdict: Verdict, layer: Layer, reason: String) -> Self {
        Self {
            rule: rule.into(),
            verdict,
            layer,
            reason,
            remedy: String::new(),
            missing: Vec::new(),
        }
    }

    pub fn is_certain(&self) -> bool {
        self.missing.is_empty()
    }

    /// A finding that rests on an unknown goes to a person, whatever it would have said.
    pub fn live_verdict(&self) -> Verdict {
        if self.is_certain() { self.verdict } else { Verdict::Escalate }
    }
}

/// A finding that an exception lifted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Excused {
    pub rule: String,
    /// The exception's id.
    pub exception: String,
    pub reason: String,
    pub owner: String,
}

crate::words! {
    /// Whose policy a rule comes from. A trusted project policy is part of the user's.
    pub enum Layer { Managed => "managed", User => "user", Project => "project" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_rests_on_an_unknown_escalates_and_keeps_its_range() {
        let mut finding = Finding::new("a.b", Verdict::Block, Layer::User, String::new());
        finding.missing.push("branch".into());
        let decision = Decision { findings: vec![finding], ..Decision::default() };
        assert_eq!(
            (decision.at_least(), decision.verdict(), decision.at_most()),
            (Verdict::Allow, Verdict::Escalate, Verdict::Block)
        );
    }
}
