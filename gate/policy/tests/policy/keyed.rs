//! Totals and rates by key.

use serde_json::{Value, json};
use tallygate_core::disk::Workspace;
use tallygate_core::{Layer, Verdict};
use tallygate_policy::{Policy, Source, decide};

use crate::support::*;

const HEAD: &str = "packs = []\nroute = [{ tool = 'refund', family = 'refund' }]\n";
const TOTAL: &str = "totals.t = { sum = 'tool.input.n', by = 'tool.input.k', window = '1h' }";
const LIMIT: &str =
    "constraint = [{ id = 'most', holds = 'tool.input.n > 0 && totals.t + tool.input.n <= 10' }]";

/// A policy with one contract for each of `bodies`, called `c0`, `c1` and so on.
fn contracts(bodies: &[&str]) -> String {
    let each =
        bodies.iter().enumerate().map(|(n, body)| format!("[[contract]]\nid = 'c{n}'\n{body}\n"));
    HEAD.to_owned() + &each.collect::<String>()
}

fn problems(text: &str) -> String {
    Policy::check(&[user(text)], now()).iter().map(ToString::to_string).collect()
}

fn key(by: &str, input: Value) -> String {
    let policy = load(&[user(&contracts(&[&format!("rates.r = {{ by = {by}, window = 60 }}")]))]);
    judged(&policy, "refund", input).advance.keyed.remove(0).key
}

/// Plays refunds, each with the keys of its step.
#[track_caller]
fn refunds(policy: &str, steps: &[&str]) {
    let steps: String =
        steps.iter().map(|step| format!("{{ tool = 'refund', {step} }},\n")).collect();
    play(&format!("{policy}[[scenario]]\nname = 'refunds'\nstep = [{steps}]"));
}

#[test]
fn a_number_and_its_text_are_one_key_and_large_ids_stay_apart() {
    let of = |k: Value| key("'tool.input.k'", json!({ "k": k }));
    assert_eq!([of(json!(42.0)), of(json!("42"))], [of(json!(42)), of(json!(42))]);
    assert_eq!(of(json!(-0.0)), of(json!(0)));
    for large in [(1 << 53) + 1, i64::MAX as u64, u64::MAX] {
        assert_ne!(of(json!(large)), of(json!(large - 1)));
        assert_eq!(of(json!(large)), of(json!(large.to_string())));
        assert_eq!(of(json!(large)), key("'tool.input.o.k'", json!({ "o": { "k": large } })));
    }
}

#[test]
fn the_parts_of_a_key_do_not_run_together() {
    let (listed, built) = ("['tool.input.a', 'tool.input.b']", "'[tool.input.a, tool.input.b]'");
    let (one, other) = (json!({ "a": "x", "b": "yz" }), json!({ "a": "xy", "b": "z" }));
    assert_eq!(key(listed, one.clone()), key(built, one.clone()));
    assert_ne!(key(listed, one), key(listed, other));
}

#[test]
fn a_call_without_a_key_is_refused_and_counts_nowhere() {
    let policy = load(&[user(&contracts(&[&format!("{TOTAL}\n{LIMIT}")]))]);
    let keys = [json!(null), json!({}), json!(""), json!([]), json!([["a"]]), json!(1e30)];
    for input in keys.map(|k| json!({ "k": k, "n": 1 })).into_iter().chain([json!({ "n": 1 })]) {
        let decision = judged(&policy, "refund", input.clone());
        assert_eq!(
            (decision.verdict(), decision.rules()),
            (Verdict::Block, vec!["c0.require"]),
            "{input}"
        );
        assert!(decision.findings[0].reason.starts_with("`totals.t` has no key"));
        assert_eq!(decision.advance.keyed, []);
    }
}

#[test]
fn a_scenario_adds_up_across_sessions_until_the_window_passes() {
    refunds(
        &contracts(&[&format!("{TOTAL}\n{LIMIT}")]),
        &[
            "input = { k = 'a', n = 4 }, totals.t = 2, session = 'one', expect = 'ALLOW'",
            "input = { k = 'b', n = 10 }, session = 'one', expect = 'ALLOW'",
            "input = { k = 'a', n = 5 }, session = 'two', after = '30m', expect = 'BLOCK'",
            "input = { k = 'a', n = 4 }, session = 'two', expect = 'ALLOW'",
            "input = { k = 'a', n = 7 }, after = '30m', expect = 'BLOCK'",
            "input = { k = 'a', n = 6 }, expect = 'ALLOW'",
        ],
    );
}

#[test]
fn only_the_same_call_is_a_retry_and_only_until_its_outcome() {
    refunds(
        &contracts(&[&format!("{TOTAL}\n{LIMIT}")]),
        &[
            "input = { k = 'a', n = 6 }, id = 'x', caller = 'web', expect = 'ALLOW'",
            "input = { k = 'a', n = 6 }, id = 'x', caller = 'app', expect = 'BLOCK'",
            "input = { k = 'a', n = 7 }, id = 'x', caller = 'web', expect = 'BLOCK'",
            "input = { k = 'a', n = 6 }, id = 'x', caller = 'web', failed = true, expect = 'ALLOW'",
            "input = { k = 'a', n = 6 }, id = 'x', caller = 'web', expect = 'BLOCK'",
        ],
    );
}

#[test]
fn a_failure_gives_back_totals_and_rates_of_that_contract_and_no_mark() {
    let adds = format!(
        "{TOTAL}\ntotals.s = 'tool.input.n'\nrates.r = '1m'\nrates.q = {{ by = 1, window = 9 }}"
    );
    let giving = format!("give_back_on_failure = true\nmarks.m = true\nrates.own = '1m'\n{adds}");
    for bodies in [[&*giving, &*adds], [&*adds, &*giving]] {
        let advance =
            judged(&load(&[user(&contracts(&bodies))]), "refund", json!({ "k": 1, "n": 2 }))
                .advance;
        assert_eq!(
            json!(advance.returnable),
            json!({ "totals": { "s": 2.0 }, "rates": { "own": 60 } })
        );
        let mut shares: Vec<_> =
            advance.keyed.iter().map(|it| (&*it.name, it.returnable)).collect();
        shares.sort_unstable();
        assert_eq!(shares, [("rate:q", false), ("t", false), ("t", true)]);
    }
}

#[test]
fn each_contract_reads_by_its_own_key_also_through_a_definition() {
    let contract = |field| {
        let total = TOTAL.replace(".k", field);
        format!(
            "applies_when = 'has(tool.input{field})'\n{total}\nconstraint = [{{ id = 'most', forbids = 'over' }}]"
        )
    };
    let policy = contracts(&[&contract(".k"), &contract(".buyer")]);
    refunds(
        &format!("define.over = 'totals.t + tool.input.n > 10'\n{policy}"),
        &[
            "input = { k = 'a', n = 6 }, expect = 'ALLOW'",
            "input = { buyer = 'a', n = 6 }, expect = 'BLOCK', rule = 'c1.most'",
            "input = { k = 'b', buyer = 'a', n = 6 }, expect = 'BLOCK', rule = 'c1.most'",
            "input = { buyer = 'b', n = 6 }, expect = 'ALLOW'",
        ],
    );
}

#[test]
fn a_total_counts_only_the_calls_that_its_condition_picks() {
    let total =
        |more| format!("totals.t = {{ sum = 'tool.input.n', when = 'tool.input.n > 5'{more} }}");
    let steps = [
        "input.n = 5, expect = 'ALLOW'",
        "input.n = 6, expect = 'ALLOW'",
        "input.n = 5, expect = 'BLOCK'",
    ];
    refunds(&contracts(&[&total(", by = 'session.id', window = 60"), LIMIT]), &steps);
    refunds(&contracts(&[&total(""), &LIMIT.replace("totals.t", "session.totals.t")]), &steps);
}

#[test]
fn a_call_with_several_cases_adds_once_under_each_key() {
    let body = "totals.each = { sum = 3, by = 'case.id', window = 60 }
        totals.all = { sum = 3, by = 'session.id', window = 60 }";
    let policy = load(&[user(&format!("cases.id = 'tool.input.k'\n{}", contracts(&[body])))]);
    let shares = judged(&policy, "refund", json!({ "k": ["a", "b", "a"] })).advance.keyed;
    let shares: Vec<_> = shares.iter().map(|it| (&*it.name, it.amount)).collect();
    assert_eq!(shares, [("all", 3.0), ("each", 3.0), ("each", 3.0)]);
}

#[test]
fn layers_and_untrusted_projects_keep_their_totals_apart() {
    let sources = [Layer::Managed, Layer::User, Layer::Project]
        .map(|layer| Source::new(layer, "p", contracts(&[TOTAL])));
    let policy = load(&sources);
    let keys = |project: &str| -> Vec<String> {
        let mut facts = facts()
            .with::<Workspace>("", Workspace { project: project.into(), ..Workspace::default() });
        let decision = decide(&policy, &call("refund", json!({ "k": 1, "n": 1 })), &mut facts);
        decision.advance.keyed.into_iter().map(|share| share.key).collect()
    };
    let (here, there) = (keys("/p"), keys("/q"));
    assert_eq!(here[..2], there[..2]);
    assert_eq!(std::collections::BTreeSet::from_iter(here.iter().chain(&there)).len(), 4);
}

#[test]
fn a_wrong_declaration_or_reading_is_an_error_that_says_what_to_write() {
    let (other_key, other_window) = (TOTAL.replace(".k", ".j"), TOTAL.replace("1h", "2h"));
    let reads = |path| LIMIT.replace("totals.t", path);
    let wrong: [(&[&str], &str); 15] = [
        (&["totals.t = { sum = 1, by = 1 }"], "needs `window`"),
        (&["totals.t = { sum = 1, window = 9 }"], "by = \"session.id\""),
        (&["totals.t = { by = 1, window = 9 }"], "needs `sum`"),
        (&["totals.t = { sum = 1, by = [], window = 9 }"], "names no key"),
        (&["totals.t = { sum = 1, by = 1, window = 0 }"], "a length of time"),
        (&["rates.t = { by = 1, window = 4294967296 }"], "at most 136 years"),
        (&["rates.t = { by = 'platform', window = 9 }"], "but this is map"),
        (&["rates.t = { by = 'rates.t', window = 9 }"], "a key cannot depend"),
        (&[TOTAL, &other_window], "has another window in the contract `c0`"),
        (&[TOTAL, "totals.t = 1"], "has `by` in the contract `c0`"),
        (&[TOTAL, &other_key, LIMIT], "one key in `c0`, and another in `c1`"),
        (&[TOTAL, &reads("totals.tt")], "did you mean `t`?"),
        (&[TOTAL, &reads("session.totals.t")], "is read as `totals.t`"),
        (&[TOTAL, &reads("rates.t")], "is read as `totals.t`"),
        (&["totals.t = 1", LIMIT], "is read as `session.totals.t`"),
    ];
    for (bodies, error) in wrong {
        let policy = contracts(bodies);
        assert!(Policy::load(&[user(&policy)]).is_err(), "{policy}");
        assert!(problems(&policy).contains(error), "{}", problems(&policy));
    }
    assert_eq!(problems(&contracts(&[TOTAL, TOTAL, LIMIT])), "");
}

#[test]
fn a_total_by_key_that_can_be_refilled_draws_a_warning() {
    let unguarded = LIMIT.replace("tool.input.n > 0 && ", "");
    assert!(problems(&contracts(&[TOTAL, &unguarded])).contains("`t` can be refilled"));
    let picked = TOTAL.replace(" }", ", when = 'tool.input.n > 0' }");
    assert_eq!(problems(&contracts(&[&picked, &unguarded])), "");
}

#[test]
fn what_older_policies_wrote_keeps_its_meaning_and_its_snapshot() {
    let body = "totals.s = 'tool.input.n'
        rates.r = 9999999999
        constraint = [{ id = 'r', for_each = 'rates in tool.input.all', forbids = 'rates.x == totals.x' }]";
    let policy =
        load(&[user(&format!("define.totals = 'tool.input.one'\n{}", contracts(&[body])))]);
    let input = json!({ "n": 1, "one": { "x": 2 }, "all": [{ "x": 2 }] });
    assert!(judged(&policy, "refund", input).findings[0].reason.starts_with("This is forbidden"));
    assert!(
        String::from_utf8(policy.snapshot().to_vec())
            .unwrap()
            .contains(r#""totals":{"s":"tool.input.n"}"#)
    );
}

#[test]
fn a_stored_policy_shows_and_compares_its_keys() {
    let text = contracts(&[&format!("give_back_on_failure = true\n{TOTAL}\n{LIMIT}")]);
    let policy = load(&[user(&text)]);
    let shown = Policy::from_snapshot(&policy.snapshot()).unwrap().to_toml(false);
    assert_eq!(load(&[user(&shown)]).snapshot(), policy.snapshot());
    let changes = policy.changes_to(&load(&[user(&text.replace("1h", "2h"))]));
    assert!(changes.iter().any(|it| it.name == "c0.most" && it.detail == "contract.totals"));
}

#[test]
fn every_call_is_counted_only_for_a_policy_that_can_read_the_counts() {
    let reads = |top: &str, body: &str| {
        load(&[user(&format!("{top}\n{}", contracts(&[body])))]).settings().reads_call_counts
    };
    let rule = |holds| format!("constraint = [{{ id = 'r', holds = '{holds}' }}]");
    assert!(!load(&[]).settings().reads_call_counts);
    assert!(reads("", &rule("session.families.web < 3")));
    assert!(reads("", "totals.t = 'session.tools.refund'"));
    assert!(reads("define.few = 'session.calls < 3'", &rule("few")));
    assert!(reads(
        "exception = [{ rule = 'c0.r', reason = 'x', when = 'session.calls < 3' }]",
        &rule("false")
    ));
    assert!(!reads("define.few = 'session.calls < 3'", &rule("false")));
    assert!(!reads("rules = { 'c0.r' = 'off' }", &rule("session.calls < 3")));
}

#[test]
fn the_approvers_address_is_one_of_the_web() {
    for url in ["gate.example.com", "javascript://x", "https://", "https://a/#b", "https://a b"] {
        assert!(problems(&format!("approvals.url = '{url}'")).contains("http or https"), "{url}");
    }
    assert_eq!(problems("approvals.url = 'https://gate.example.com:8443/tallygate/'"), "");
}

#[test]
fn a_negative_amount_makes_room_only_if_no_rule_objects() {
    let advance = |rules: &str| {
        let text = contracts(&[&format!("{TOTAL}\ntotals.s = 'tool.input.n'"), rules]);
        let policy = load(&[user(&format!("mode = 'observe'\n{text}"))]);
        [-5000, 5000].map(|n| {
            let advance = judged(&policy, "refund", json!({ "k": 1, "n": n })).advance;
            (advance.keyed.iter().map(|it| it.amount).sum::<f64>(), advance.totals["s"])
        })
    };
    assert_eq!(advance(LIMIT), [(0.0, -5000.0), (5000.0, 5000.0)]);
    assert_eq!(advance(""), [(-5000.0, -5000.0), (5000.0, 5000.0)]);
}

#[test]
fn a_window_that_is_unclear_or_unreadable_gets_one_error() {
    let length = "a length of time";
    for good in [TOTAL, "rates.r = { by = 1, window = '1h' }"] {
        for (window, error) in
            [("1M", "`30d`"), ("1M2d", "`1m`"), ("1 day", length), ("0s", length)]
        {
            let text = contracts(&[&good.replace("1h", window), good]);
            let error_of_load = Policy::load(&[user(&text)]).err().unwrap();
            assert_eq!(error_of_load.problems().len(), 1, "{error_of_load}");
            assert!(error_of_load.summary().contains(error), "{error_of_load}");
        }
    }
    assert_eq!(problems(&contracts(&["rates.r = '1M'", &TOTAL.replace("1h", "1H")])), "");
}

#[test]
fn a_test_that_sets_an_undeclared_name_fails() {
    let declares = format!("{TOTAL}\nrates.r = '1m'\nmarks.m = true");
    let failures = |said: &str| -> Vec<String> {
        let call = format!("tool = 'refund', input = {{ k = 1, n = 1 }}, {said}");
        let rule = format!("constraint = [{{ id = 'r', holds = true, passes = [{{ {call} }}] }}]");
        let text = contracts(&[&declares, &rule])
            + &format!("[[scenario]]\nname = 's'\n{said}\nstep = [{{ {call}, expect = 'ALLOW' }}]");
        load(&[user(&text)]);
        let report = Policy::test(&[user(&text)], now()).unwrap();
        report.failures.into_iter().map(|it| it.message).collect()
    };
    for (right, wrong, name) in [
        ("totals.t = 1", "totals.tt = 1", "totals.tt"),
        ("rates.r = 1", "rates.t = 1", "rates.t"),
        ("marks = ['m']", "marks = ['m', 'mm']", "marks.mm"),
    ] {
        assert_eq!(failures(right), [""; 0]);
        assert_eq!(failures(wrong), vec![format!("no contract declares `{name}`"); 3]);
    }
}

#[test]
fn a_missing_key_is_named_by_its_whole_path() {
    for (by, path) in [
        ("'platform.tenant'", "platform.tenant"),
        ("['session.id', 'platform.org.id']", "platform.org"),
        ("'tool.input.buyer.id'", "tool.input.buyer.id"),
    ] {
        let policy =
            load(&[user(&contracts(&[&format!("rates.r = {{ by = {by}, window = 9 }}")]))]);
        let reason = judged(&policy, "refund", json!({ "buyer": {} })).findings.remove(0).reason;
        assert_eq!(reason, format!("`rates.r` has no key: `{path}` is missing"));
    }
}
