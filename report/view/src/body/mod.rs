//! Reading the body of a receipt, and no more of it than is needed.
//!
//! Most of a call's body is its facts and effects, which few commands look at.

mod cursor;
mod shortcuts;
mod usual;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tallygate_core::record::{Settlement, Shadow};
use tallygate_core::session::{Advance, CallDigests};
use tallygate_core::{Call, Effects, Excused, Finding};

pub(crate) use shortcuts::succeeded_and_has_id;
pub use shortcuts::{
    DecisionBytes, caller_of, is_retry, may_be_excused_or_settled, may_have_findings, origin_bytes,
    platform_bytes,
};
pub use usual::{parse_call, parse_outcome};

/// A body as a `T`. `None` if the body is gone, or has another shape.
pub fn parse<'a, T: Deserialize<'a>>(body: Option<&'a [u8]>) -> Option<T> {
    // Checking the whole body for UTF-8 at once is quicker than checking each string in it.
    serde_json::from_str(str::from_utf8(body?).ok()?).ok()
}

/// The body of a `call` receipt, as every command reads it. The gate writes it as a
/// [`CallRecord`](tallygate_core::record::CallRecord), which explains the fields.
///
/// The facts are skipped unless `Facts` names a type to read them into.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(Debug, PartialEq))]
#[serde(default)]
pub struct CallBody<'a, Facts = IgnoredAny> {
    pub call: Call,
    #[serde(borrow)]
    pub person: Cow<'a, str>,
    #[serde(borrow)]
    pub machine: Cow<'a, str>,
    #[serde(borrow)]
    pub project: Cow<'a, str>,
    pub facts: Facts,
    /// The first release did not record it.
    pub reader: Option<u32>,
    #[serde(borrow)]
    pub decision: DecisionBody<'a>,
    pub enforced: Vec<String>,
    pub redacted: Vec<String>,
    pub failure: Option<String>,
    pub refused: bool,
    pub cannot_ask: bool,
    pub overridden: bool,
    pub settlement: Option<Settlement>,
    pub shadow: Option<Shadow>,
    pub digests: Option<CallDigests>,
    pub retry: bool,
    pub shared_state: Option<String>,
}

/// A stored [`Decision`](tallygate_core::Decision) whose effects are parsed only on demand.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(Debug, PartialEq))]
#[serde(default)]
pub struct DecisionBody<'a> {
    #[serde(borrow)]
    pub family: Cow<'a, str>,
    #[serde(borrow)]
    effects: Option<Unparsed<'a>>,
    pub findings: Vec<Finding>,
    pub excused: Vec<Excused>,
    pub advance: Advance,
}

/// The text of a JSON value.
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(Debug, PartialEq))]
struct Unparsed<'a>(&'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Unparsed<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

impl DecisionBody<'_> {
    pub fn has_effects(&self) -> bool {
        self.effects.is_some()
    }

    /// The effects that the gate saw when it decided the call, by family.
    pub fn effects(&self) -> BTreeMap<String, Effects> {
        self.effects.and_then(|Unparsed(text)| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

impl<Facts> CallBody<'_, Facts> {
    /// The id of the approval that the call waits for, was held back by, or spent.
    pub fn approval(&self) -> Option<&str> {
        match self.settlement.as_ref()? {
            Settlement::Staged { approval, .. }
            | Settlement::Held { approval }
            | Settlement::Superseded { approval }
            | Settlement::Approved { approval, .. } => Some(approval),
            _ => None,
        }
    }

    /// Each rule's gravest finding. One that is certain ranks above one that is not.
    pub fn findings_by_rule(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.decision.findings.iter().collect();
        findings.sort_by_key(|&f| (&f.rule, std::cmp::Reverse((f.is_certain(), f.verdict))));
        findings.dedup_by_key(|&mut finding| &finding.rule);
        findings
    }
}

/// Who made a call, and where.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub person: String,
    pub machine: String,
    pub project: String,
}

/// The names that a chain line hides, from a body of any kind.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Names {
    pub tool: String,
    pub session: Option<String>,
    pub caller: Option<String>,
    call: Option<Box<Names>>,
}

impl Names {
    pub fn of(body: Option<&[u8]>) -> Self {
        let names: Self = parse(body).unwrap_or_default();
        if let Some(call) = names.call { *call } else { names }
    }
}

#[cfg(test)]
mod tests {
    use tallygate_core::RecordedFacts;
    use tallygate_core::record::CallRecord;

    use super::*;

    #[test]
    fn what_the_gate_writes_is_read_back_with_or_without_its_facts() {
        let mut record = CallRecord::default();
        (record.person, record.call.session) = ("a\"da".into(), "s1".into());
        record.decision.effects.insert("command".into(), Effects::default());
        record.facts.0.insert("mark:seen".into(), true.into());
        record.settlement = Some(Settlement::Held { approval: "a1".into() });
        let bytes = serde_json::to_vec(&record).unwrap();

        let body: CallBody<'_> = parse(Some(&bytes)).unwrap();
        assert_eq!((&*body.person, body.approval()), ("a\"da", Some("a1")));
        assert_eq!(body.decision.effects(), record.decision.effects);
        let body: CallBody<'_, RecordedFacts> = parse(Some(&bytes)).unwrap();
        assert_eq!(body.facts, record.facts);
        assert_eq!(Names::of(Some(&bytes)).session.as_deref(), Some("s1"));
    }
}
