//! Finding parts of a body without parsing it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::arch::all::packedpair::HeuristicFrequencyRank;
use memchr::memmem::{Finder, FinderBuilder};
use serde::Deserialize;
use serde_json::Deserializer;
use tallygate_core::effects::{Run, Target};
use tallygate_core::hosts::Contact;

// Inside a JSON string every quote is escaped, so these can only match keys.
static PERSON: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#","person":""#));
static FINDINGS: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#""findings":[{"#));
static LENIENCE: LazyLock<[Finder<'_>; 3]> =
    LazyLock::new(|| [r#""excused":[{"#, r#""settlement":{"#, r#""overridden":true"#].map(finder));
static SUCCEEDED: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#""succeeded":"#));
static CALL_ID: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#""call_id":""#));
static DECISION: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#","decision":{"#));
static PROGRAM: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#"{"program":"#));
static TARGETS: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#"":[{"path":""#));
static REACHING: LazyLock<[Finder<'_>; 3]> =
    LazyLock::new(|| [r#""recursive":true"#, r#""only":{"#, r#""pattern":true"#].map(finder));
static CONTACTS: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#""contacts":["#));
static CWD: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#","cwd":""#));
static CALLER: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#","caller":""#));
static RETRY: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#","retry":true"#));
static PLATFORM: LazyLock<Finder<'_>> = LazyLock::new(|| finder(r#","platform":{"#));

fn finder(key: &'static str) -> Finder<'static> {
    FinderBuilder::new().build_forward_with_ranker(InBodies, key)
}

/// A search stops wherever the two rarest bytes of its key stand. By default it would take quotes
/// and colons for rare.
struct InBodies;

impl HeuristicFrequencyRank for InBodies {
    fn rank(&self, byte: u8) -> u8 {
        const RAREST_FIRST: &[u8] = b"yw[_bghu{fmlpnidcarost,:e\"";
        RAREST_FIRST.iter().zip(1..).find(|(it, _)| **it == byte).map_or(0, |(_, rank)| rank)
    }
}

/// The end of a call's body, from its decision on. A search picks single effects out of it, since
/// parsing them all would take longer than verifying the log.
#[derive(Clone, Copy)]
pub struct DecisionBytes<'a>(pub &'a [u8]);

impl<'a> DecisionBytes<'a> {
    pub fn of(body: &'a [u8]) -> Self {
        // What an agent or a caller chose comes before the decision, so the last match is the record's own.
        Self(DECISION.find_iter(body).last().map_or(&[], |start| &body[start..]))
    }

    /// The name of each program that would start.
    pub fn programs(self) -> impl Iterator<Item = Cow<'a, str>> {
        #[derive(Deserialize)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
        self.values(&PROGRAM, PROGRAM.needle().len()).map(|Text(name)| name)
    }

    pub fn runs(self) -> impl Iterator<Item = Run> {
        self.values(&PROGRAM, 0)
    }

    /// The same as [`Effects::targets`](tallygate_core::Effects::targets) gives.
    pub fn targets(self) -> impl Iterator<Item = Target> {
        self.values::<Vec<Target>>(&TARGETS, r#"":"#.len()).flatten()
    }

    /// The path of the first target in each list, unless it has an escape. Nothing is parsed.
    pub fn first_paths(self) -> impl Iterator<Item = &'a [u8]> {
        TARGETS.find_iter(self.0).filter_map(move |at| {
            let path = &self.0[at + TARGETS.needle().len()..];
            memchr::memchr2(b'"', b'\\', path)
                .filter(|&end| path[end] == b'"')
                .map(|end| &path[..end])
        })
    }

    /// Whether a target may stand for more than its own path: a folder's contents, or a glob's matches.
    pub fn may_reach_further(self) -> bool {
        REACHING.iter().any(|key| key.find(self.0).is_some())
    }

    pub fn contacts(self) -> impl Iterator<Item = Contact> {
        self.values::<Vec<Contact>>(&CONTACTS, CONTACTS.needle().len() - 1).flatten()
    }

    /// The JSON value that starts `offset` bytes into each match.
    fn values<T: Deserialize<'a>>(
        self,
        finder: &'static Finder<'_>,
        offset: usize,
    ) -> impl Iterator<Item = T> {
        let value =
            move |at| T::deserialize(&mut Deserializer::from_slice(&self.0[at + offset..])).ok();
        finder.find_iter(self.0).filter_map(value)
    }
}

/// The bytes of a call's body that hold its `platform`, and little else. `None` if there is any doubt.
pub fn platform_bytes(body: &[u8]) -> Option<&[u8]> {
    let mut people = PERSON.find_iter(body);
    let call = &body[..people.next().filter(|_| people.next().is_none())?];
    let after_input = &call[CWD.find_iter(call).last()?..];
    Some(&after_input[PLATFORM.find(after_input)?..])
}

/// Whether the body of an `outcome` receipt says that its call succeeded, and whether it gives an id.
pub(crate) fn succeeded_and_has_id(body: &[u8]) -> Option<(bool, bool)> {
    // Only text comes before this key, so the first match is the record's own.
    let (before, rest) = body.split_at(SUCCEEDED.find(body)?);
    Some((rest[SUCCEEDED.needle().len()..].starts_with(b"true"), CALL_ID.find(before).is_some()))
}

/// The name of the key with which a call came. A body that cannot have one is not parsed.
pub fn caller_of(body: &[u8]) -> Option<String> {
    CALLER.find(body).and_then(|_| super::Names::of(Some(body)).caller)
}

/// Whether the gate took a call for the retry of one that had passed.
pub fn is_retry(body: &[u8]) -> bool {
    RETRY.find(body).is_some() && RETRY.find(DecisionBytes::of(body).0).is_some()
}

/// Whether the policy or its shadow may have found something.
pub fn may_have_findings(body: &[u8]) -> bool {
    FINDINGS.find(body).is_some()
}

/// Whether an exception, an approval, the override or the decider may have had a say.
pub fn may_be_excused_or_settled(body: &[u8]) -> bool {
    LENIENCE.iter().any(|key| key.find(body).is_some())
}

/// The bytes that spell a call's [`Origin`](super::Origin), found without parsing. `None` if there is any doubt,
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
    use tallygate_core::record::{CallRecord, OutcomeRecord, Settlement};
    use tallygate_core::{Effects, Excused};

    use super::*;

    fn body(input: serde_json::Value) -> Vec<u8> {
        let mut record = CallRecord::default();
        record.call.input = input;
        record.person = "ada".into();
        serde_json::to_vec(&record).unwrap()
    }

    #[test]
    fn effects_and_platform_are_found_whole_and_never_in_the_input() {
        let effects = json!({
            "runs": [{ "program": "a\"b", "args": ["{\"program\":\"x\"}"] }, { "program": "ls" }],
            "reads": [{ "path": "/r" }, { "path": "/s", "only": { "any": [[{ "path": "*" }]] } }],
            "writes": [{ "path": "/w" }], "deletes": [{ "path": "/d" }],
            "discards": [{ "path": "/g" }], "scripts": [{ "path": "/x" }],
            "exposures": [{ "tree": { "path": "/t" } }], "contacts": [{ "host": "h" }],
        });
        let mut record = CallRecord::default();
        record.call.input =
            json!({ "a": 1, "cwd": "/", "platform": { "host": "planted" }, "decision": effects });
        let bare = serde_json::to_vec(&record).unwrap();
        let found = DecisionBytes::of(&bare);
        assert_eq!(
            found.programs().count() + found.targets().count() + found.contacts().count(),
            0
        );
        assert_eq!(platform_bytes(&bare), None);

        let effects: Effects = serde_json::from_value(effects).unwrap();
        record.call.platform.insert("host".into(), "codex".into());
        record.decision.effects.insert("command".into(), effects.clone());
        let body = serde_json::to_vec(&record).unwrap();
        let found = DecisionBytes::of(&body);
        assert!(found.programs().eq(["a\"b", "ls"]) && found.runs().eq(effects.runs.clone()));
        assert!(found.targets().eq(effects.targets().map(|(_, target)| target.clone())));
        assert!(found.first_paths().eq(["/r", "/w", "/d", "/g", "/x"].map(str::as_bytes)));
        assert!(found.may_reach_further());
        assert!(found.contacts().eq(effects.contacts));
        assert_eq!(platform_bytes(&body), Some(&br#","platform":{"host":"codex"}}"#[..]));
    }

    #[test]
    fn the_caller_and_a_retry_are_never_taken_from_the_input() {
        let planted = body(json!({ "a": 1, "caller": "eve", "decision": {}, "retry": true }));
        assert_eq!((caller_of(&planted), is_retry(&planted)), (None, false));
        let mut record = CallRecord::default();
        (record.call.caller, record.retry) = (Some("desk".into()), true);
        let real = serde_json::to_vec(&record).unwrap();
        assert_eq!((caller_of(&real), is_retry(&real)), (Some("desk".into()), true));
    }

    #[test]
    fn each_way_past_a_rule_is_seen_without_parsing() {
        assert!(!may_be_excused_or_settled(&body(json!({ "text": r#""overridden":true"# }))));
        let mut records: [CallRecord; 3] = Default::default();
        records[0].overridden = true;
        records[1].settlement = Some(Settlement::Held { approval: "a1".into() });
        records[2].decision.excused.push(Excused::default());
        for record in records {
            assert!(may_be_excused_or_settled(&serde_json::to_vec(&record).unwrap()));
        }
    }

    #[test]
    fn an_outcome_is_read_from_its_own_keys_and_never_from_its_text() {
        for is_so in [true, false] {
            let mut record = OutcomeRecord::default();
            record.tool = format!(r#""call_id":"a","succeeded":{}"#, !is_so);
            (record.succeeded, record.call_id) = (is_so, is_so.then(|| "id".into()));
            let body = serde_json::to_vec(&record).unwrap();
            assert_eq!(succeeded_and_has_id(&body), Some((is_so, is_so)));
        }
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
