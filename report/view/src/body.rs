//! Reading no more of a body than is needed. Most of a body is facts and effects, which only
//! replay reads.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use tallygate_core::record::{Settlement, Shadow};
use tallygate_core::{Call, Finding};

/// A `call` body without its facts and effects.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CallBody {
    pub call: Call,
    pub person: String,
    pub machine: String,
    pub project: String,
    pub decision: Findings,
    pub enforced: Vec<String>,
    pub failure: Option<String>,
    pub settlement: Option<Settlement>,
    pub shadow: Option<Shadow>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

impl CallBody {
    /// One finding for each rule: the one that weighs most.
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

/// The names that a chain line hides, from the body of a call or of an outcome.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Names {
    pub tool: String,
    pub session: String,
    call: Option<Box<Names>>,
}

impl Names {
    pub fn of(body: Option<&[u8]>) -> Self {
        let names: Self = parsed(body).unwrap_or_default();
        if let Some(call) = names.call { *call } else { names }
    }
}

pub fn parsed<'a, T: Deserialize<'a>>(body: Option<&'a [u8]>) -> Option<T> {
    serde_json::from_str(str::from_utf8(body?).ok()?).ok()
}

// Inside a JSON string every quote is escaped, so these can only match keys.
static PERSON: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","person":""#));
static FINDINGS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""findings":[{"#));

/// Whether the policy or its shadow may have found something.
pub fn may_have_findings(body: &[u8]) -> bool {
    FINDINGS.find(body).is_some()
}

/// The bytes that spell a call's [`Origin`], found without parsing. None if there is any doubt,
/// as when the agent's input has a `person` of its own.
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
    use tallygate_core::record::CallRecord;

    use super::*;

    fn body(input: serde_json::Value) -> Vec<u8> {
        let mut record = CallRecord::default();
        record.call.input = input;
        record.person = "ada".into();
        serde_json::to_vec(&record).unwrap()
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
