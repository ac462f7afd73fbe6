//! What receipts leave out, through the real programs. No command in here is run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

/// A made-up key, with no name and no prefix.
const KEY: &str = "q8ZrT2xLw9KfVb4NcY7mHs1DpG6jEu3A";

fn stored(sandbox: &Sandbox) -> String {
    serde_json::to_string(&sandbox.bodies()).unwrap()
}

#[track_caller]
fn assert_replays_exactly(sandbox: &Sandbox) {
    assert!(sandbox.receipts("call").iter().all(|receipt| receipt["replay"] == "exact"));
    sandbox.tallygate(&["replay"]).exits(0);
}

/// A policy with one rule about commands.
fn with_rule(keys: &str) -> String {
    format!(
        "[[contract]]\nid = 'own'\nfamilies = ['command']\n[[contract.constraint]]\nid = 'rule'\n{keys}\n"
    )
}

/// A rule whose reason quotes every argument of `echo`.
fn quoting_rule() -> String {
    with_rule(
        "for_each = 'run in tool.runs'\nforbids = 'run.program == \"echo\"'\nreason = 'Not {run.line}'",
    )
}

#[test]
fn data_leaves_the_call_its_effects_and_its_findings_and_code_stays() {
    let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\n{}", quoting_rule()));
    sandbox.bash("echo plum-marker | vendor put MAIL").host("stops").says("plum-marker");
    sandbox.bash("vendor note \"$(cat <<EOF\nplum-marker\nEOF\n)\"").host("runs");
    sandbox.bash("python3 - <<EOF\nprint('pear-marker')\nEOF").host("runs");
    let text = stored(&sandbox);
    assert!(!text.contains("plum") && text.contains("Not echo REDACTED_DATA"), "{text}");
    assert!(text.contains("pear-marker"), "{text}");
    assert_replays_exactly(&sandbox);
}

#[test]
fn the_findings_of_a_shadow_policy_lose_the_data_too() {
    let sandbox = Sandbox::with_policy("shadow = 'next.toml'");
    sandbox.write(".tallygate/next.toml", quoting_rule());
    sandbox.bash("echo plum | vendor put MAIL");
    let text = stored(&sandbox);
    assert!(!text.contains("plum") && text.contains("Not echo REDACTED_DATA"), "{text}");
}

#[test]
fn data_that_a_rule_went_by_is_kept() {
    for keys in [
        "forbids = 'tool.command.contains(\"pear\")'\nreason = 'No pears'",
        "for_each = 'run in tool.runs'\nforbids = '\"pear\" in run.args'\nreason = 'No pears'",
    ] {
        let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\n{}", with_rule(keys)));
        sandbox.bash("echo pear | vendor put FRUIT").host("stops");
        assert!(stored(&sandbox).contains("echo pear | vendor"), "{keys}");
        assert_replays_exactly(&sandbox);
    }
}

#[test]
fn a_what_if_that_reads_withheld_text_says_that_it_cannot_know() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("echo pear | vendor put FRUIT").host("runs");
    let rule = with_rule("forbids = 'tool.command.contains(\"pear\")'\nreason = 'No pears'");
    let candidate = sandbox.write("candidate.toml", format!("mode = 'enforce'\n{rule}"));
    let args = ["replay", "--policy", candidate.to_str().unwrap(), "--format", "json"];
    let result = sandbox.tallygate(&args).says("tool.input.command").json();
    assert_eq!((&result["unknown"], &result["unchanged"]), (&json!(1), &json!(0)), "{result:#}");
}

#[test]
fn the_evidence_pack_still_sees_what_a_heredoc_imports() {
    let sandbox = Sandbox::with_policy("mode = 'enforce'\npacks = ['evidence']");
    sandbox.write("project/package.json", "{}");
    sandbox.bash("cat > src/a.ts <<EOF\nimport { z } from 'zod'; // plum\nEOF").says("zod");
    let text = stored(&sandbox);
    assert!(!text.contains("plum") && text.contains("zod"), "{text}");
    assert_replays_exactly(&sandbox);
}

#[test]
fn a_nameless_key_goes_unless_it_names_a_file_or_a_rule_went_by_it() {
    let keeps = |tool: &str, input: Value| {
        let sandbox = Sandbox::with_policy(
            "[[route]]\ntool = 'pay'\nfamily = 'pay'\n[[contract]]\nid = 'pay'\nfamilies = ['pay']\n\
            [[contract.constraint]]\nid = 'payee'\nholds = 'tool.input.to.startsWith(\"q8\")'\nreason = 'No'",
        );
        sandbox.call(tool, input);
        assert_replays_exactly(&sandbox);
        stored(&sandbox).contains(KEY)
    };
    assert!(!keeps("Bash", json!({ "command": format!("vendor connect {KEY}") })));
    assert!(!keeps("pay", json!({ "to": "q8", "memo": KEY })));
    assert!(keeps("Bash", json!({ "command": format!("touch {KEY}") })));
    assert!(keeps("Bash", json!({ "command": format!("vendor show --run-id {KEY}") })));
    assert!(keeps("pay", json!({ "to": KEY })));
}

#[test]
fn an_abbreviated_secret_option_is_redacted_and_hides_no_operand_from_the_guard() {
    let entry =
        "[[program]]\nname = 'tidyup'\ndeletes = 'operands'\noptions = { '--unlock' = 'secret' }";
    let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\n{entry}"));
    sandbox.bash("tidyup --unl plum-marker").host("runs");
    assert!(!stored(&sandbox).contains("plum"));
    sandbox.write("project/notes/draft.txt", "unsaved");
    sandbox.bash("tidyup --unl notes").host("asks");
}

#[test]
fn the_manuals_setting_for_personal_data_works_and_a_wrong_kind_is_refused() {
    let page = include_str!("../../docs/receipts.md");
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let sandbox = Sandbox::with_policy(example);
    sandbox.call("mail", json!({ "to": "ada@example.com", "body": "Pay DE89370400440532013000" }));
    let input = &sandbox.bodies().pop().unwrap()["call"]["input"];
    assert_eq!(input, &json!({ "to": "REDACTED_EMAIL_1", "body": "Pay REDACTED_IBAN_2" }));
    assert_replays_exactly(&sandbox);

    sandbox.set_policy("[receipts]\nredact_personal = 'mail'");
    sandbox.tallygate(&["policy", "check"]).exits(1).says("email");
}
