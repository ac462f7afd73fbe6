//! Reading the bodies that replay needs whole, in a third of the time that [`parse`] takes.
//!
//! That holds for a body with the usual fields in the usual order. Any other is left to [`parse`].

use chrono::DateTime;
use serde::de::IgnoredAny;
use serde_json::Map;
use tallygate_core::record::OutcomeRecord;
use tallygate_core::{Call, RecordedFacts};

use super::cursor::Cursor;
use super::{CallBody, DecisionBody, Unparsed, parse};

/// What [`parse`] gives for the body of a `call` receipt.
pub fn parse_call(body: &[u8]) -> Option<CallBody<'_, RecordedFacts>> {
    usual_call(body).or_else(|| parse(Some(body)))
}

/// What [`parse`] gives for the body of an `outcome` receipt.
pub fn parse_outcome(body: &[u8]) -> Option<OutcomeRecord> {
    usual_outcome(body).or_else(|| parse(Some(body)))
}

fn usual_call(body: &[u8]) -> Option<CallBody<'_, RecordedFacts>> {
    let mut rest = after_opening(body)?;
    let body = CallBody {
        call: call(rest.past(r#","call":"#)?)?,
        person: rest.past(r#","person":"#)?.text()?,
        machine: rest.past(r#","machine":"#)?.text()?,
        project: rest.past(r#","project":"#)?.text()?,
        facts: rest.optional(r#","facts":"#, facts)?,
        reader: rest.optional(r#","reader":"#, Cursor::typed)?,
        decision: decision(rest.past(r#","decision":{"#)?)?,
        enforced: rest.optional(r#","enforced":"#, Cursor::typed)?,
        redacted: rest.optional(r#","redacted":"#, Cursor::typed)?,
        failure: None,
        refused: false,
        cannot_ask: rest.takes(r#","cannot_ask":true"#),
        overridden: false,
        settlement: None,
        shadow: rest.optional(r#","shadow":"#, Cursor::typed)?,
        digests: rest.optional(r#","digests":"#, Cursor::typed)?,
        retry: false,
        shared_state: rest.optional(r#","shared_state":"#, Cursor::some_string)?,
    };
    rest.optional(r#","files":"#, Cursor::unparsed)?;
    is_closed(&rest).then_some(body)
}

fn call(rest: &mut Cursor<'_>) -> Option<Call> {
    let mut call = Call::default();
    call.tool = rest.past(r#"{"tool":"#)?.string()?;
    call.input = rest.past(r#","input":"#)?.value()?;
    call.id = rest.optional(r#","id":"#, Cursor::some_string)?;
    call.session = rest.past(r#","session":"#)?.string()?;
    call.cwd = rest.past(r#","cwd":"#)?.string()?;
    call.started_in = rest.optional(r#","started_in":"#, Cursor::some_string)?;
    call.at = DateTime::parse_from_rfc3339(&rest.past(r#","at":"#)?.text()?).ok()?.to_utc();
    call.caller = rest.optional(r#","caller":"#, Cursor::some_string)?;
    call.platform = rest.optional(r#","platform":"#, platform)?;
    call.withheld = rest.optional(r#","withheld":"#, Cursor::typed)?;
    rest.past("}").map(|_| call)
}

fn platform(rest: &mut Cursor<'_>) -> Option<Map<String, serde_json::Value>> {
    let mut platform = Map::new();
    rest.fields(|name, value| drop(platform.insert(name, value))).map(|()| platform)
}

fn facts(rest: &mut Cursor<'_>) -> Option<RecordedFacts> {
    let mut facts = RecordedFacts::default();
    rest.fields(|question, answer| drop(facts.0.insert(question, answer))).map(|()| facts)
}

fn decision<'a>(rest: &mut Cursor<'a>) -> Option<DecisionBody<'a>> {
    let mut decision = DecisionBody::default();
    if rest.takes(r#""family":"#) {
        decision.family = rest.text()?;
        if rest.takes(r#","effects":"#) {
            decision.effects = Some(Unparsed(rest.unparsed().filter(|it| it.starts_with('{'))?));
        }
        decision.findings = rest.optional(r#","findings":"#, Cursor::typed)?;
        decision.advance = rest.optional(r#","advance":"#, Cursor::typed)?;
    }
    rest.past("}").map(|_| decision)
}

fn usual_outcome(body: &[u8]) -> Option<OutcomeRecord> {
    let (mut rest, mut outcome) = (after_opening(body)?, OutcomeRecord::default());
    outcome.session = rest.past(r#","session":"#)?.string()?;
    outcome.call_id = rest.optional(r#","call_id":"#, Cursor::some_string)?;
    outcome.tool = rest.past(r#","tool":"#)?.string()?;
    outcome.succeeded = rest.past(r#","succeeded":"#)?.typed()?;
    outcome.caller = rest.optional(r#","caller":"#, Cursor::some_string)?;
    outcome.digest = rest.optional(r#","digest":"#, Cursor::some_string)?;
    outcome.files = rest.optional(r#","files":"#, Cursor::typed)?;
    is_closed(&rest).then_some(outcome)
}

/// The body from behind the two fields that the log puts in front.
fn after_opening(body: &[u8]) -> Option<Cursor<'_>> {
    let mut rest = Cursor(str::from_utf8(body).ok()?);
    rest.past(r#"{"salt":"#)?.text()?;
    rest.past(r#","seq":"#)?.typed().map(|IgnoredAny| rest)
}

fn is_closed(rest: &Cursor<'_>) -> bool {
    rest.0 == "}\n"
}

#[cfg(test)]
mod tests {
    use serde::Serialize;
    use serde_json::json;
    use tallygate_core::record::{CallRecord, FileState, Shadow};
    use tallygate_core::session::CallDigests;
    use tallygate_core::{Finding, Layer, Verdict};

    use super::*;

    fn line(record: &impl Serialize) -> Vec<u8> {
        let fields = serde_json::to_string(record).unwrap();
        format!("{{\"salt\":\"00ff\",\"seq\":7,{}\n", &fields[1..]).into_bytes()
    }

    /// The line with each byte left out, and with each of some bytes in its place or before it.
    fn variants(line: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        (0..line.len()).flat_map(move |at| {
            let put = move |new: &[u8], rest: usize| [&line[..at], new, &line[rest..]].concat();
            let bytes = b"\"\\,:{}[] \t0z\xc3".iter();
            let changed = bytes.flat_map(move |byte| [at, at + 1].map(|rest| put(&[*byte], rest)));
            changed.chain([put(&[], at + 1)])
        })
    }

    fn full_call() -> CallRecord {
        let mut record = CallRecord::default();
        let input = json!({ "a": "é \"x\"\n", "b\t": [1, -2.5e3, null, true, {}, []], "c": "" });
        record.call = Call::new("T", input, "s", "/p", "2026-03-02T09:00:00.5Z".parse().unwrap());
        let call = &mut record.call;
        [call.id, call.started_in, call.caller] = ["i", "/", "k"].map(|it| Some(it.into()));
        call.platform.insert("host".into(), "h".into());
        call.withheld.push("w".into());
        record.facts.0.insert("f:1".into(), json!({ "temp": ["/tmp"] }));
        let decision = &mut record.decision;
        decision.family = "command".into();
        let effects = json!({ "runs": [{ "program": "a", "args": ["\\", "b"], "wraps": true }] });
        decision.effects.insert("command".into(), serde_json::from_value(effects).unwrap());
        decision.findings.push(Finding::new("a.b", Verdict::Block, Layer::User, "r".into()));
        decision.advance.totals.insert("t".into(), 1.5);
        (record.enforced, record.redacted) = (vec!["a.b".into()], vec!["a".into()]);
        (record.cannot_ask, record.shared_state) = (true, Some("x".into()));
        (record.shadow, record.digests) = (Some(Shadow::default()), Some(CallDigests::default()));
        record.files.push(FileState::default());
        record
    }

    #[test]
    fn a_call_reads_as_it_parses_however_its_body_is_changed() {
        for line in [line(&CallRecord::default()), line(&full_call())] {
            assert!(usual_call(&line).is_some());
            for body in variants(&line).chain([line.clone()]) {
                assert_eq!(parse_call(&body), parse(Some(&body)), "{}", body.escape_ascii());
            }
        }
    }

    #[test]
    fn an_outcome_reads_as_it_parses_however_its_body_is_changed() {
        let mut full = OutcomeRecord::default();
        [full.call_id, full.caller, full.digest] = ["i", "k\n", "d"].map(|it| Some(it.into()));
        (full.succeeded, full.files) = (true, vec![FileState::default()]);
        for line in [line(&OutcomeRecord::default()), line(&full)] {
            assert!(usual_outcome(&line).is_some());
            for body in variants(&line).chain([line.clone()]) {
                assert_eq!(parse_outcome(&body), parse(Some(&body)), "{}", body.escape_ascii());
            }
        }
    }

    #[test]
    fn a_deep_input_or_a_reserved_key_reads_as_it_parses() {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let reserved = json!({ "$serde_json::private::RawValue": "[1]" });
        for input in [nested(31), nested(33), nested(126), nested(200), reserved] {
            let mut record = CallRecord::default();
            record.call.input = input;
            let body = line(&record);
            assert_eq!(parse_call(&body), parse(Some(&body)));
        }
    }
}
