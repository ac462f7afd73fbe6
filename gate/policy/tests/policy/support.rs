//! What the tests share.

use serde_json::Value;
use tallygate_core::disk::Workspace;
use tallygate_core::{Call, Decision, Layer, RecordedFacts, Time};
use tallygate_policy::{Policy, Source, decide};

pub(crate) const PAYMENTS_AND_CASES: &str = include_str!("payments-and-cases.toml");

pub(crate) fn now() -> Time {
    "2030-01-07T10:30:00Z".parse().unwrap()
}

pub(crate) fn user(text: &str) -> Source {
    Source::new(Layer::User, "policy.toml", text)
}

#[track_caller]
pub(crate) fn load(sources: &[Source]) -> Policy {
    Policy::load(sources).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn call(tool: &str, input: Value) -> Call {
    Call::new(tool, input, "s1", "/p", now())
}

pub(crate) fn facts() -> RecordedFacts {
    let workspace = Workspace {
        project: "/p".into(),
        home: "/h".into(),
        temp: vec!["/tmp".into()],
        gate_home: "/h/.tallygate".into(),
        ..Workspace::default()
    };
    RecordedFacts::default().with::<Workspace>("", workspace)
}

pub(crate) fn judged(policy: &Policy, tool: &str, input: Value) -> Decision {
    decide(policy, &call(tool, input), &mut facts())
}

/// Asserts that the scenarios in `text` pass, and that there are some.
#[track_caller]
pub(crate) fn play(text: &str) {
    let report = Policy::test(&[user(text)], now()).unwrap_or_else(|error| panic!("{error}"));
    let failures: Vec<String> = report.failures.iter().map(ToString::to_string).collect();
    assert!(failures.is_empty() && report.scenarios > 0, "{}", failures.join("\n\n"));
}

/// What each expression gives on a call with this input, as a reason shows it: `…` if nothing.
pub(crate) fn values(expressions: &[String], input: Value) -> Vec<String> {
    let rule = |(id, expression)| {
        let reason = Value::from(format!("={{{expression}}}"));
        format!("[[contract.constraint]]\nid = 'r{id}'\nforbids = true\nreason = {reason}\n")
    };
    let rules: String = expressions.iter().enumerate().map(rule).collect();
    let policy = load(&[user(&format!("packs = []\n[[contract]]\nid = 'show'\n{rules}"))]);
    let findings = judged(&policy, "TodoWrite", input).findings;
    findings.into_iter().map(|finding| finding.reason[1..].to_owned()).collect()
}
