//! `why` decides its call again, and shows what that rests on.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, binary};

use super::found;

const OLD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1");
/// The gate makes these findings itself.
const NO_RULES: [&str; 2] = ["gate.error", "gate.suspended"];
const PAYMENTS: &str = r#"
mode = "enforce"
mandate.limits = { budget = 100, unrelated = 7 }
constants = { fee = 2 }

[[contract]]
id = "payments"
families = ["payment"]
totals = { spend = "tool.input.amount" }

[[contract.constraint]]
id = "budget"
holds = "session.totals.spend + tool.input.amount + const.fee <= mandate.limits.budget"
reason = "This session would spend too much"
remedy = "Ask for a larger budget"

[[contract.constraint]]
id = "positive"
holds = "tool.input.amount > 0"

[[exception]]
rule = "payments.budget"
when = "tool.input.amount == 999"
reason = "Never used"

[[exception]]
rule = "payments.budget"
when = "tool.input.amount == 500"
reason = "The yearly licence"
owner = "finance"
"#;

fn why(sandbox: &Sandbox, args: &[&str], code: i32) -> Value {
    sandbox.tallygate(&[&["why", "--format", "json"], args].concat()).exits(code).json()
}

fn pay(sandbox: &Sandbox, amount: u32) -> Ran {
    sandbox.call("payment.send", json!({ "amount": amount }))
}

fn as_toml(text: &Value) -> Value {
    toml::from_str(text.as_str().unwrap()).unwrap()
}

#[test]
fn the_rule_is_shown_as_it_then_read_after_its_reason_and_remedy() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    pay(&sandbox, 60).host("runs");
    pay(&sandbox, 70).host("stops");
    sandbox.set_policy(&PAYMENTS.replace("budget = 100", "budget = 9000").replace("<=", "<"));
    pay(&sandbox, 70).host("runs");

    let json = why(&sandbox, &[], 0);
    let (replay, rule) = (&json["replay"], &json["rules"][0]);
    assert_eq!(
        json!([
            replay["status"],
            replay["recorded"],
            replay["replayed"]["verdict"],
            replay["mode"]
        ]),
        json!(["identical", "BLOCK", "BLOCK", "enforce"])
    );
    assert_eq!(json["facts"], json["receipt"]["body"]["facts"]);
    let written: Value = toml::from_str(PAYMENTS).unwrap();
    let constraints = &as_toml(&rule["toml"])["contract"][0]["constraint"];
    assert_eq!(*constraints, json!([written["contract"][0]["constraint"][0]]));
    assert_eq!(
        as_toml(&rule["uses"]),
        json!({ "mandate": { "limits": { "budget": 100 } }, "constants": { "fee": 2 } })
    );
    assert_eq!((json["rules"].as_array().unwrap().len(), &rule["exceptions"]), (1, &json!([])));

    let text = sandbox.tallygate(&["why"]).exits(0).stdout;
    let parts = [
        "This session would spend too much",
        "Remedy: Ask for a larger budget",
        "Recorded BLOCK, replayed BLOCK: identical",
        json["receipt"]["policy"].as_str().unwrap(),
        "<= mandate.limits.budget",
        "budget = 100",
        "spend → 60",
    ];
    let places = parts.map(|part| text.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{places:?} in {text}");
}

#[test]
fn an_allowed_call_is_replayed_and_shows_the_exception_that_excused_it() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    pay(&sandbox, 1).host("runs");
    pay(&sandbox, 500).host("runs");
    sandbox.set_policy("");
    sandbox.tallygate(&["why", "toolu_0"]).exits(0).says("replayed ALLOW: identical");
    assert_eq!(why(&sandbox, &["toolu_0"], 0)["rules"], json!([]));

    let exceptions = why(&sandbox, &["toolu_1"], 0)["rules"][0]["exceptions"].take();
    assert_eq!(exceptions.as_array().unwrap().len(), 1);
    assert_eq!(exceptions[0]["id"], "payments.budget#2");
    assert_eq!(as_toml(&exceptions[0]["toml"])["exception"][0]["owner"], "finance");
    sandbox.tallygate(&["why", "toolu_1"]).says("when = \"tool.input.amount == 500\"");
}

#[test]
fn the_hooks_program_alone_explains_a_built_in_rule_briefly_or_in_full() {
    let sandbox = Sandbox::enforcing();
    sandbox.write("etc/tallygate/policy.toml", "mode = 'observe'");
    sandbox.write("project/notes.md", "not committed\n");
    sandbox.bash("rm notes.md").host("asks");
    let alone = sandbox.home.join("tallygate");
    Ran::of(sandbox.program(Path::new("cp")).arg(binary("tallygate")).arg(&alone), b"").exits(0);
    let run = |args: &[&str]| Ran::of(sandbox.program(&alone).env("PATH", "").args(args), b"");

    let brief = run(&["why"]).exits(0).says("identical").says("--full");
    let brief = brief.says("observed in the managed policy, enforced in the user policy").stdout;
    assert!(brief.lines().count() < 50 && !brief.contains("build_folders = "), "{brief}");
    assert_eq!(brief.matches("id = \"unsaved\"").count(), 1);
    run(&["why", "--full"]).exits(0).says("build_folders = ");
}

#[test]
fn each_call_of_the_first_release_gets_the_result_under_which_replay_counts_it() {
    let sandbox = Sandbox::new();
    for store in ["receipts", "judged-otherwise/receipts"].map(|name| format!("{OLD}/{name}")) {
        let mut counts = BTreeMap::<String, u64>::new();
        for call in found(&sandbox, &[&store, "--sample", "100"]) {
            let json = why(&sandbox, &[&store, &call["seq"].to_string()], 0);
            *counts.entry(json["replay"]["status"].as_str().unwrap().into()).or_default() += 1;
            let snapshot = format!("{store}/policies/{}", call["policy"].as_str().unwrap_or(""));
            for rule in json["rules"].as_array().unwrap() {
                let constraint = as_toml(&rule["toml"])["contract"][0]["constraint"][0].take();
                let stored = fs::read_to_string(&snapshot).unwrap();
                for value in constraint.as_object().into_iter().flat_map(|it| it.values()) {
                    assert!(stored.contains(&value.to_string()), "{value} is not of {snapshot}");
                }
            }
            let mut named = call["rules"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|id| !NO_RULES.contains(&id.as_str().unwrap()));
            let rules = json["rules"].as_array().unwrap();
            assert!(named.all(|id| rules.iter().any(|rule| rule["id"] == *id)), "{json:#}");
        }
        let replayed = sandbox.tallygate(&["replay", &store, "--format", "json"]).json();
        assert_eq!(replayed["calls"], counts.values().sum::<u64>());
        counts.iter().for_each(|(status, calls)| assert_eq!(replayed[status], *calls, "{status}"));
    }
}

#[test]
fn a_call_that_cannot_be_replayed_says_why() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    pay(&sandbox, 200).host("stops");
    sandbox.tallygate(&["bundle", "--no-bodies", "-o", "lines.tar"]).exits(0);
    let bodiless = sandbox.tallygate(&["why", "lines.tar"]).exits(0);
    bodiless.says("cannot be replayed: this copy was made without its body").says("const.fee");
    let json = why(&sandbox, &["lines.tar"], 0);
    assert_eq!(json!([json["replay"]["status"], json["facts"]]), json!(["omitted", null]));

    fs::remove_dir_all(sandbox.store().join("policies")).unwrap();
    let lost = sandbox.tallygate(&["why"]).exits(1).says("cannot be replayed: its policy is not");
    lost.says("Remedy: Ask for a larger budget");
    assert_eq!(why(&sandbox, &[], 1)["replay"]["status"], "missing");
}

#[test]
fn a_receipt_that_is_no_call_and_an_empty_log_have_nothing_to_replay() {
    let sandbox = Sandbox::new();
    let nothing = json!({ "receipt": null, "replay": null, "facts": null, "rules": [] });
    assert_eq!(why(&sandbox, &[], 0), nothing);
    pay(&sandbox, 1);
    let json = why(&sandbox, &["0"], 0);
    assert_eq!(json!([json["receipt"]["kind"], json["replay"]]), json!(["open", null]));
}
