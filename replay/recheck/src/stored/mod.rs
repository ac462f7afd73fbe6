//! What a receipt holds of a call, and what deciding it gave.

mod circumstances;
mod loss;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::keyed::KeyedTotal;
use tallygate_core::record::first_reader;
use tallygate_core::session::{Advance, SessionState};
use tallygate_core::text::one_line;
use tallygate_core::{
    Answer, Decision, Effects, Facts, Finding, Layer, Question, RecordedFacts, Time, Verdict,
};
use tallygate_policy::{Policy, READER_VERSION, decide_from};
use tallygate_receipts::{Body, Receipt};
use tallygate_view::body::{self, CallBody, DecisionBody};

/// A text that an agent chose is cut to this many characters in every result.
pub const LONGEST: usize = 400;

/// The body of a `call` receipt with its facts, which deciding it again needs.
#[derive(Default, Deserialize)]
pub struct StoredCall<'a>(#[serde(borrow)] CallBody<'a, RecordedFacts>);

impl<'a> Deref for StoredCall<'a> {
    type Target = CallBody<'a, RecordedFacts>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

tallygate_core::words! {
    /// Why a call cannot be decided again.
    pub enum Gone {
        /// Its body was erased, or expired under the retention setting.
        Erased => "erased",
        /// Its body was left out of this copy of the store.
        Omitted => "omitted",
        /// Its body or its policy is absent or altered, and no receipt says why.
        Missing => "missing",
    }
}

impl<'a> StoredCall<'a> {
    pub fn of(body: Body<'a>) -> Result<Self, Gone> {
        match body {
            Body::Present(bytes) => body::parse_call(bytes).map(Self).ok_or(Gone::Missing),
            Body::Erased | Body::Expired => Err(Gone::Erased),
            Body::Omitted => Err(Gone::Omitted),
            _ => Err(Gone::Missing),
        }
    }

    /// The recorded findings, and what the session gained.
    pub fn decision(&self) -> Decision {
        let mut decision = Decision::default();
        (decision.findings, decision.advance) = (self.findings().to_vec(), self.advance().clone());
        decision
    }

    pub fn family(&self) -> &str {
        &self.decision.family
    }

    pub fn findings(&self) -> &[Finding] {
        &self.decision.findings
    }

    pub fn advance(&self) -> &Advance {
        &self.decision.advance
    }

    /// Whether `decision` found what was found on the day, whatever its wording.
    pub fn has_findings_of(&self, decision: &Decision) -> bool {
        fn gist(findings: &[Finding]) -> BTreeSet<(&str, Layer, Verdict, bool)> {
            findings.iter().map(|f| (f.rule.as_str(), f.layer, f.verdict, f.is_certain())).collect()
        }
        gist(self.findings()) == gist(&decision.findings)
    }

    /// Whether the body shows that the gate decided the call, and did not fail on it.
    pub fn shows_deciding(&self) -> bool {
        let DecisionBody { family, advance, .. } = &self.decision;
        !(family.is_empty() && advance.is_empty() && self.facts.is_empty())
            || self.decision.has_effects()
            || self.settlement.is_some()
            || self.shadow.is_some()
    }

    /// Only the first release wrote bodies that name no reader.
    pub fn is_of_first_release(&self) -> bool {
        self.reader.is_none()
    }

    pub fn reader(&self) -> u32 {
        self.reader.unwrap_or_else(first_reader)
    }

    /// The effects that deciding again starts from, by family. A better reader must not rewrite
    /// history, so only the version that read a call reads it afresh, and only if it is whole.
    pub fn effects_to_reuse(&self, recorded: Option<&Policy>) -> BTreeMap<String, Effects> {
        if self.reader() == READER_VERSION && !self.is_cut() {
            return BTreeMap::new();
        }
        let mut effects = self.decision.effects();
        // A body leaves out the families in which its reader found nothing. It keeps even that for
        // a command, whose effects are therefore absent only if they were too large.
        let routed = recorded.into_iter().flat_map(|policy| policy.families_of(&self.call.tool));
        for family in routed.chain([&*self.decision.family]).filter(|&family| family != "command") {
            effects.entry(family.to_owned()).or_default();
        }
        effects
    }

    /// What another `policy` makes of the call as it was read on the day.
    pub fn decide_under(&self, policy: &Policy, facts: &mut dyn Facts) -> Decision {
        decide_from(policy, &self.call, &self.effects_to_reuse(None), facts)
    }

    /// Whether `session` gives the answers that the call's session gave on the day.
    pub fn had_session(&self, session: &mut dyn Facts) -> bool {
        let unanswered = self.findings().iter().flat_map(|finding| &finding.missing);
        let asked = self.facts.0.keys().chain(unanswered);
        asked.filter(|fact| SessionState::covers(fact) && !fact.starts_with(KeyedTotal::NAME)).all(
            |fact| {
                let (name, subject) = fact.split_once(':').unwrap_or((fact, ""));
                session.answer(name, subject) == self.facts.get(name, subject)
            },
        )
    }

    pub fn has_read_keyed_totals(&self) -> bool {
        self.facts.0.keys().any(|fact| fact.starts_with(KeyedTotal::NAME))
    }

    /// Answers each question with the fact that was recorded.
    pub fn recorded(&self) -> impl Facts {
        Recorded(&self.facts)
    }

    pub fn example(&self, log: &str, seq: u64) -> Example {
        Example {
            log: one_line(log, LONGEST),
            seq,
            at: self.call.at,
            tool: one_line(&self.call.tool, LONGEST),
            target: one_line(&self.call.target(), LONGEST),
            session: one_line(&self.call.session, LONGEST),
            person: one_line(&self.person, LONGEST),
            project: one_line(&self.project, LONGEST),
        }
    }
}

struct Recorded<'a>(&'a RecordedFacts);

impl Facts for Recorded<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        self.0.get(name, subject)
    }

    fn at_hand(&self, name: &str, subject: &str) -> Option<&Value> {
        self.0.find(name, subject)
    }
}

/// A call, as results show it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Example {
    pub log: String,
    pub seq: u64,
    pub at: Time,
    pub tool: String,
    pub target: String,
    pub session: String,
    pub person: String,
    pub project: String,
}

impl Example {
    /// A call of which only the line is left.
    pub fn of_line(receipt: &Receipt<'_>) -> Self {
        let tool = one_line(receipt.tool.as_deref().unwrap_or_default(), LONGEST);
        let log = one_line(&receipt.log, LONGEST);
        Self { log, seq: receipt.seq, at: receipt.at, tool, ..Self::default() }
    }
}

/// What a verdict could be, from every unknown turning out well to every one turning out badly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Range {
    pub at_least: Verdict,
    pub at_most: Verdict,
}

impl Range {
    pub const ANY: Self = Self { at_least: Verdict::Allow, at_most: Verdict::Block };

    pub fn exactly(verdict: Verdict) -> Self {
        Self { at_least: verdict, at_most: verdict }
    }

    pub fn of(decision: &Decision) -> Self {
        Self { at_least: decision.at_least(), at_most: decision.at_most() }
    }

    pub fn is_certain(self) -> bool {
        self.at_least == self.at_most
    }
}
