//! Reading the body of a receipt, and no more of it than is needed.
//!
//! Most of a call's body is its facts and effects, which few commands look at.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::{Finder, FinderRev};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tallygate_core::record::{Settlement, Shadow};
use tallygate_core::session::Advance;
use tallygate_core::{Call, Effects, Excused, Finding};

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
}

/// A stored [`Decision`](tallygate_core::Decision) whose effects are parsed only on demand.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DecisionBody<'a> {
    #[serde(borrow)]
    pub family: Cow<'a, str>,
    #[serde(borrow)]
    effects: Option<&'a RawValue>,
    pub findings: Vec<Finding>,
    pub excused: Vec<Excused>,
    pub advance: Advance,
}

impl DecisionBody<'_> {
    pub fn has_effects(&self) -> bool {
        self.effects.is_some()
    }

    /// The effects that the gate saw when it decided the call, by family.
    pub fn effects(&self) -> BTreeMap<String, Effects> {
        effects_at(self.effects.map_or("", RawValue::get).as_bytes())
    }
}

impl<Facts> CallBody<'_, Facts> {
    /// The id of the approval that the call waits for, was held back by, or spent.
    pub fn approval(&self) -> Option<&str> {
        match self.settlement.as_ref()? {
            Settlement::Staged { approval, .. }
            | Settlement::Held { approval }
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
    call: Option<Box<Names>>,
}

impl Names {
    pub fn of(body: Option<&[u8]>) -> Self {
        let names: Self = parse(body).unwrap_or_default();
        if let Some(call) = names.call { *call } else { names }
    }
}

// Inside a JSON string every quote is escaped, so these can only match keys.
static PERSON: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","person":""#));
static FINDINGS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""findings":[{"#));
static SUCCEEDED: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""succeeded":"#));
static DECISION: LazyLock<FinderRev<'_>> = LazyLock::new(|| FinderRev::new(r#","decision":{"#));
static EFFECTS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""effects":"#));
static CWD: LazyLock<FinderRev<'_>> = LazyLock::new(|| FinderRev::new(r#","cwd":""#));

/// The end of a call's body, from its effects on, found without parsing. It is empty if it has none.
pub fn from_effects_on(body: &[u8]) -> &[u8] {
    // What an agent or a caller chose comes before the decision, so the last match is the record's own.
    let decision = DECISION.rfind(body).map_or(&[][..], |start| &body[start..]);
    EFFECTS.find(decision).map_or(&[], |start| &decision[start + EFFECTS.needle().len()..])
}

/// The effects, by family, with which `bytes` start.
pub fn effects_at(bytes: &[u8]) -> BTreeMap<String, Effects> {
    Deserialize::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).unwrap_or_default()
}

/// The bytes of a call's body that hold its `platform`, and little else. `None` if there is any doubt.
pub fn platform_bytes(body: &[u8]) -> Option<&[u8]> {
    origin_bytes(body)?;
    let call = &body[..PERSON.find(body)?];
    let after_input = &call[CWD.rfind(call)?..];
    let platform = memchr::memmem::find(after_input, br#","platform":{"#)?;
    Some(&after_input[platform..])
}

/// What the body of an `outcome` receipt says of its call. `None` if the body is gone.
pub fn succeeded(body: Option<&[u8]>) -> Option<bool> {
    // Only text comes before this key, so the first match is the record's own.
    let value = &body?[SUCCEEDED.find(body?)? + SUCCEEDED.needle().len()..];
    Some(value.starts_with(b"true"))
}

/// Whether the policy or its shadow may have found something.
pub fn may_have_findings(body: &[u8]) -> bool {
    FINDINGS.find(body).is_some()
}

/// The bytes that spell a call's [`Origin`], found without parsing. `None` if there is any doubt,
/// as when the agent's input has a `person` of its own. With this and [`may_have_findings`], the
/// report need not parse the body of a call that no rule objected to.
pub fn origin_bytes(body: &[u8]) -> Option<&[u8]> {
    let start = &body[PERSON.find(body)?..];
    let mut rest = start;
    for key in [r#","person":""#, r#","machine":""#, r#","project":""#] {
        let value = rest.strip_prefix(key.as_bytes())?;
        rest = value[memchr::memchr2(b'"', b'\\', value)?..].strip_prefix(b"\"")?;
    }
    PERSON.find(rest).is_none().then(|| &start[..start.len() - rest.len()])
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tallygate_core::RecordedFacts;
    use tallygate_core::record::{CallRecord, OutcomeRecord};

    use super::*;

    fn body(input: serde_json::Value) -> Vec<u8> {
        let mut record = CallRecord::default();
        record.call.input = input;
        record.person = "ada".into();
        serde_json::to_vec(&record).unwrap()
    }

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

    #[test]
    fn effects_and_platform_are_never_taken_from_the_input() {
        let mut record = CallRecord::default();
        let effects = json!({ "command": { "runs": [{ "program": "planted" }] } });
        record.call.input = json!({
            "a": 1, "cwd": "/", "platform": { "host": "planted" }, "decision": { "effects": effects },
        });
        let bare = serde_json::to_vec(&record).unwrap();
        assert_eq!((from_effects_on(&bare), platform_bytes(&bare)), (&[][..], None));

        record.call.platform.insert("host".into(), "codex".into());
        record.decision.effects.insert("command".into(), Effects::default());
        let body = serde_json::to_vec(&record).unwrap();
        assert_eq!(effects_at(from_effects_on(&body)), record.decision.effects);
        assert_eq!(platform_bytes(&body), Some(&br#","platform":{"host":"codex"}}"#[..]));
    }

    #[test]
    fn an_outcome_is_read_from_its_own_key_and_never_from_its_text() {
        for worked in [true, false] {
            let mut record = OutcomeRecord::default();
            (record.tool, record.succeeded) = (format!(r#""succeeded":{}"#, !worked), worked);
            assert_eq!(succeeded(Some(&serde_json::to_vec(&record).unwrap())), Some(worked));
        }
        assert_eq!(succeeded(None), None);
    }

    #[test]
    fn the_origin_of_an_ordinary_call_is_found_without_parsing() {
        let body = body(json!({ "command": r#"echo ,"person":"eve""# }));
        let expected = br#","person":"ada","machine":"","project":"""#;
        assert_eq!(origin_bytes(&body), Some(&expected[..]));
    }

    #[test]
    fn an_input_that_names_a_person_is_never_taken_for_the_origin() {
        let body = body(json!({ "a": 1, "person": "eve", "machine": "m", "project": "p" }));
        assert_eq!(origin_bytes(&body), None);
    }
}
