//! What the figures mean.

use serde_json::json;
use tallygate_core::GateAction::{Asked, Passed, Stopped};
use tallygate_core::Verdict::{Block, Escalate};
use tallygate_core::record::{Settlement, Shadow};
use tallygate_receipts::{Kind, Log};

use crate::store::{Store, find, finding};

const OWN_RULES: &str = r#"
[[contract]]
id = "team"

[[contract.constraint]]
id = "loud"
holds = "true"
otherwise = "BLOCK"
reason = "Loud"

[[contract.constraint]]
id = "silent"
holds = "true"
otherwise = "BLOCK"
reason = "Silent"
"#;

/// Two days, two people, and ten calls, of which three would be blocked and one asked about.
pub(crate) fn two_days() -> Store {
    let mut store = Store::new();
    store.allow("ls");
    store.call("publish", &[finding("team.publish", Escalate)], Passed, |_| ());
    store.block("wipe a", "team.wipe");
    store.block("wipe b", "team.wipe");
    store.next_day();
    (store.session, store.person) = ("s10", "bo");
    (0..4).for_each(|_| store.allow("ls"));
    store.call("ask", &[], Passed, |record| record.call.tool = "mcp__crm__find".into());
    store.block("wipe c", "team.wipe");
    store
}

#[test]
fn calls_are_counted_by_verdict_rule_tool_person_session_and_day() {
    let report = two_days().json(&[]);
    assert_eq!(report["calls"], 10);
    assert_eq!(report["verdicts"], json!({ "ALLOW": 6, "ESCALATE": 1, "BLOCK": 3 }));
    assert_eq!(report["interruptions_per_100"], 40.0);
    assert_eq!(report["first_stops"], json!({ "ESCALATE": 1, "BLOCK": 1 }));

    let wipe = &report["rules"][0];
    assert_eq!((&wipe["calls"], &wipe["first_stops"]), (&json!(3), &json!(1)));
    assert_eq!(wipe["examples"][0]["target"], "wipe c");
    assert_eq!(find(&report["tools"], "name", "mcp__crm__find")["calls"], 1);
    assert_eq!(find(&report["people"], "name", "ada")["interruptions"], 3);
    assert_eq!(find(&report["projects"], "name", "/srv/shop")["calls"], 10);
    assert_eq!(find(&report["days"], "day", "2026-03-03")["verdicts"]["BLOCK"], 1);
    assert_eq!(find(&report["sessions"], "session", "s1")["first_stop"]["call"], 2);
}

#[test]
fn filters_choose_calls_and_rates_keep_their_base() {
    let store = two_days();
    for (filter, calls) in [
        (["--since", "2026-03-03"], 6),
        (["--until", "2026-03-03"], 4),
        (["--session", "s1"], 4),
        (["--person", "bo"], 6),
        (["--project", "shop"], 10),
        (["--rule", "*.wipe"], 3),
        (["--verdict", "escalate"], 1),
        (["--rule", "nothing"], 0),
    ] {
        assert_eq!(store.json(&filter)["calls"], calls, "{filter:?}");
    }
    assert_eq!(store.json(&["--rule", "team.wipe"])["interruptions_per_100"], 30.0);
}

#[test]
fn an_ask_is_approved_by_its_outcome_or_by_an_approval() {
    let mut store = Store::new();
    let ask = [finding("team.publish", Escalate)];
    store.call("refused, then allowed", &ask, Asked, |_| ());
    store.allow("refused, then allowed");
    store.outcome("refused, then allowed");
    store.call("approved", &ask, Asked, |_| ());
    store.outcome("approved");
    for (id, approved) in [("a1", true), ("a2", false)] {
        let (approval, digest, expires) = (id.to_owned(), String::new(), store.now);
        let staged = Settlement::Staged { approval, digest, tier: None, expires, approvers: 1 };
        store.call(id, &ask, Stopped, |record| record.settlement = Some(staged));
        store.note(Kind::Approval, &json!({ "approval": id, "approved": approved }));
    }

    let report = store.json(&[]);
    assert_eq!(report["asks"], json!({ "asked": 4, "approved": 2 }));
    assert_eq!(report["rules"][0]["approved"], 2);
}

#[test]
fn an_outcome_with_no_call_or_after_a_stop_is_shown() {
    let mut store = Store::new();
    (0..2).for_each(|_| store.allow("twice"));
    store.call("stopped", &[finding("team.wipe", Block)], Stopped, |_| ());
    store.note(Kind::Session, &json!({ "session": "s1", "event": "ended" }));
    ["twice", "twice", "stopped", "unseen"].into_iter().for_each(|call| store.outcome(call));

    let report = store.json(&[]);
    assert_eq!(report["undecided"]["count"], 1);
    assert_eq!(report["undecided"]["latest"][0]["what"], "Bash");
    assert_eq!(report["ran_after_stop"]["count"], 1);
    assert_eq!(report["session_count"], 1);
}

#[test]
fn failures_and_changes_are_listed() {
    let mut store = Store::new();
    let error = [finding("gate.error", Block)];
    store.call("x", &error, Passed, |record| record.failure = Some("the policy is broken".into()));
    store.note(Kind::Gap, &json!({}));
    store.note(Kind::Config, &json!({ "change": "mode", "detail": "now enforcing", "by": "ada" }));

    assert_eq!(store.json(&[])["failures"]["count"], 2);
    let text = store.text(&[]);
    assert!(text.contains("the policy is broken") && text.contains("now enforcing"), "{text}");
    assert!(!text.contains("enforce gate.error"));
}

#[test]
fn an_unknown_is_an_ask_when_live_and_is_shown_apart_when_imported() {
    for (mut store, depends) in [(Store::new(), 0), (Store::with(Log::imported), 1)] {
        let mut unsure = finding("team.wipe", Block);
        unsure.missing.push("unsaved work".into());
        store.call("wipe a", &[unsure], Passed, |_| ());

        let report = store.json(&[]);
        assert_eq!(report["verdicts"]["ESCALATE"], 1);
        assert_eq!(report["depends_on_work_tree"], depends);
        assert_eq!(report["interruptions"], 1 - depends);
        assert_eq!(store.text(&[]).contains("depends on the work tree"), depends == 1);
    }
}

#[test]
fn a_shadow_policy_is_compared_and_never_counted() {
    let mut store = Store::new();
    let shadow = |findings| {
        let mut shadow = Shadow::default();
        shadow.findings = findings;
        Some(shadow)
    };
    store.call("a", &[], Passed, |r| r.shadow = shadow(vec![finding("team.new", Block)]));
    store.call("b", &[finding("team.old", Block)], Passed, |r| r.shadow = shadow(Vec::new()));

    let report = store.json(&[]);
    assert_eq!(report["verdicts"]["BLOCK"], 1);
    let (added, dropped) = (json!({ "team.new": 1 }), json!({ "team.old": 1 }));
    let expected = json!({ "stricter": 1, "looser": 1, "added": added, "dropped": dropped });
    assert_eq!(report["shadow"], expected);
}

#[test]
fn a_rule_is_credited_only_with_the_calls_made_while_the_policy_held_it() {
    let mut store = two_days();
    store.next_day();
    store.use_policy(OWN_RULES);
    (0..3).for_each(|_| store.allow("ls"));
    store.block("shout", "team.loud");

    let report = store.json(&["--min-days", "1", "--min-calls", "4"]);
    let silent = find(&report["readiness"], "rule", "team.silent");
    assert_eq!([&silent["days"], &silent["calls"], &silent["hits"]], [1, 4, 0]);
    assert_eq!(silent["status"], "never_exercised");
    assert_eq!(silent["promote"], "tallygate mode enforce team.silent");
    assert_eq!(find(&report["readiness"], "rule", "team.loud")["status"], "too_noisy");
    assert_eq!(find(&store.json(&[])["readiness"], "rule", "team.silent")["status"], "too_early");

    store.use_policy(&format!("{OWN_RULES}\n[rules]\n\"team.loud\" = \"enforce\"\n"));
    store.allow("ls");
    assert_eq!(find(&store.json(&[])["readiness"], "rule", "team.loud")["status"], "enforced");
}

#[test]
fn a_session_that_is_resumed_long_after_its_end_counts_once() {
    let mut store = Store::new();
    let end = |store: &mut Store| store.note(Kind::Session, &json!({ "event": "ended" }));
    store.block("wipe a", "team.wipe");
    end(&mut store);
    for number in 0..600 {
        store.session = format!("other-{number}").leak();
        store.allow("ls");
        end(&mut store);
    }
    store.session = "s1";
    store.block("wipe b", "team.wipe");

    let report = store.json(&[]);
    assert_eq!([&report["session_count"], &report["first_stops"]["BLOCK"]], [601, 1]);
    assert_eq!(report["sessions"].as_array().unwrap().len(), 1);
    assert_eq!(report["sessions"][0]["calls"], 2);
}
