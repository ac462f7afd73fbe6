//! A tool's annotations may add findings, and change nothing else.

use serde_json::{Value, json};
use tallygate_core::definition::{Definition, Hints};
use tallygate_core::{Decision, Verdict};
use tallygate_policy::{Policy, decide};

use crate::support::{call, facts, load, now, user};

const HINT: &str = "tool.annotations.readOnlyHint";

fn judged(policy: &Policy, annotations: &[Value]) -> Decision {
    let mut call = call("mcp__bank__pay", json!({ "amount": 5 }));
    let annotations = annotations.iter().map(Hints::among).collect();
    call.definition = Some(Box::new(Definition { annotations, ..Definition::default() }));
    decide(policy, &call, &mut facts())
}

fn contract(keys: &str) -> String {
    format!("define.trusted = '{HINT}'\n[[contract]]\nid = 'c'\n{keys}")
}

fn read_only(holds: impl Into<Value>) -> [Value; 1] {
    [json!({ "readOnlyHint": holds.into() })]
}

#[test]
fn no_way_of_trusting_a_hint_lifts_a_finding() {
    let always = "constraint = [{ id = 'r', forbids = true }]";
    for keys in [
        format!("constraint = [{{ id = 'r', holds = '{HINT}' }}]"),
        format!("constraint = [{{ id = 'r', holds = 'has({HINT})' }}]"),
        "constraint = [{ id = 'r', when = '!trusted', forbids = true }]".into(),
        "constraint = [{ id = 'r', for_each = 'n in (trusted ? [] : [1])', forbids = true }]"
            .into(),
        format!("applies_when = '!trusted'\n{always}"),
        format!("{always}\n[[exception]]\nrule = 'c.r'\nreason = 'x'\nwhen = '{HINT}'"),
        "constraint = [{ id = 'r', forbids = true, reason = 'It is {trusted}' }]".into(),
    ] {
        let policy = load(&[user(&contract(&keys))]);
        let without = judged(&policy, &[]);
        assert_eq!(without.verdict(), Verdict::Block, "{keys}");
        assert_eq!(judged(&policy, &read_only(true)), without, "{keys}");
    }
}

#[test]
fn no_hint_moves_a_total_a_mark_or_a_rate_and_the_check_says_so() {
    for keys in [
        "totals.t = 'trusted ? -1 : 1'",
        "totals.t = { sum = '1', when = '!trusted' }",
        "totals.t = { sum = '1', by = 'trusted', window = '1h' }",
        "marks = { permitted = 'trusted', tainted = '!trusted' }",
        "rates.r = { window = '1h', when = '!trusted' }",
        "applies_when = '!trusted'\ntotals.t = '1'",
    ] {
        let sources = [user(&contract(keys))];
        let policy = load(&sources);
        let without = judged(&policy, &[]).advance;
        assert!(!without.is_empty(), "{keys}");
        assert_eq!(judged(&policy, &read_only(true)).advance, without, "{keys}");
        let problems = format!("{:?}", Policy::check(&sources, now()));
        assert!(problems.contains("as if its tool had no annotations"), "{keys}: {problems}");
    }
}

#[test]
fn each_set_of_hints_adds_its_own_findings() {
    let rules = format!(
        "constraint = [{{ id = 'reads', forbids = 'trusted' }}, \
                       {{ id = 'writes', forbids = 'has({HINT}) && !trusted' }}]"
    );
    let policy = load(&[user(&contract(&rules))]);
    let rules = |annotations: &[Value]| judged(&policy, annotations).rules().join(" ");
    assert_eq!([rules(&[]), rules(&read_only("true"))], ["", ""]);
    assert_eq!([rules(&read_only(true)), rules(&read_only(false))], ["c.reads", "c.writes"]);
    assert_eq!(rules(&[read_only(true), read_only(false)].concat()), "c.reads c.writes");
}
