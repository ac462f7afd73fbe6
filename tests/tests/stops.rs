//! What a stop tells the agent and the person: its layer, whom to ask, and its receipt.
#![allow(clippy::unwrap_used)]

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

const MANAGED: &str = "etc/tallygate/policy.toml";
const ENFORCE: &str = "mode = \"enforce\"\n";
const BY_MANAGED: &str = "Decided by the managed policy (contact: #security-help)";

fn managed(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(MANAGED, format!("{ENFORCE}[mandate]\ncontact = \"#security-help\"\n{rest}"));
    sandbox
}

fn rule_against(program: &str, verdict: &str, remedy: &str) -> String {
    format!(
        "[[contract]]\nid = \"ours\"\nfamilies = [\"command\"]\n\
         [[contract.constraint]]\nid = \"{program}\"\nfor_each = \"run in tool.runs\"\n\
         forbids = 'run.program == \"{program}\"'\notherwise = \"{verdict}\"\n\
         reason = \"Not here\"\nremedy = \"{remedy}\"\n"
    )
}

fn told(ran: &Ran) -> String {
    ran.json()["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap().to_owned()
}

#[test]
fn a_stop_and_a_question_name_the_layer_its_contact_and_a_receipt_that_why_finds() {
    let sandbox = managed("");
    sandbox.write("project/notes.txt", "unsaved");
    for (command, reaction) in [("sudo ls", "stops"), ("rm notes.txt", "asks")] {
        let reason = told(&sandbox.bash(command).host(reaction));
        let seq = sandbox.receipts("call").pop().unwrap()["seq"].to_string();
        let ending = format!("{BY_MANAGED}. Receipt {seq}: `tallygate why {seq}` explains it.");
        assert!(reason.ends_with(&ending), "{reason}");
        sandbox.tallygate(&["why", &seq]).exits(0).says(command);
    }
}

#[test]
fn each_layer_answers_for_its_own_stops() {
    let sandbox = managed(&rule_against("alpha", "ESCALATE", "Wait"));
    let own = rule_against("beta", "BLOCK", "Edit my policy");
    sandbox.set_policy(&format!("{ENFORCE}[mandate]\ncontact = \"me\\n\\u001b[2J\"\n{own}"));
    let of_project = rule_against("gamma", "BLOCK", "Use make");
    sandbox.write("project/.tallygate/policy.toml", format!("{ENFORCE}{of_project}"));

    let by_user = "the user policy (contact: me \u{fffd}[2J).";
    sandbox.bash("beta").says(&format!("Decided by {by_user}")).says("`! beta`");
    sandbox.bash("gamma").says("Decided by the project policy. Receipt");
    let both = told(&sandbox.bash("alpha; beta").host("stops"));
    assert!(both.contains(&format!("{BY_MANAGED} and {by_user}")), "{both}");
    assert!(!both.contains('!') && !both.contains("Edit my policy"), "{both}");
}

#[test]
fn a_managed_stop_keeps_its_authors_remedy_and_hands_no_step_to_the_person() {
    let sandbox = managed(&rule_against("alpha", "BLOCK", "Ask the person to open a ticket"));
    sandbox.set_policy(ENFORCE);
    sandbox.bash("alpha").says("Ask the person to open a ticket");
    sandbox.bash("git push --force origin main").says("push to a new branch");
    sandbox.bash("psql -c 'delete from orders'").says("Say which rows with WHERE.");
    let stops = [
        sandbox.bash("mkfs.ext4 /dev/sda1"),
        sandbox.bash("cat .env"),
        sandbox.bash("tallygate mode observe"),
        sandbox.bash("terraform destroy"),
        sandbox.call("Unheard", json!({})),
    ];
    for reason in stops.iter().map(told) {
        assert!(reason.contains(BY_MANAGED), "{reason}");
        for advice in ["!", "the person", "[[route]]"] {
            assert!(!reason.contains(advice), "{reason}");
        }
    }
}

#[test]
fn a_suspension_and_a_failure_name_them_too() {
    let suspended = managed("status = \"suspended\"\n");
    suspended.tallygate(&["suspend"]).exits(0);
    let reason = told(&suspended.bash("ls").host("stops").says(BY_MANAGED).says("Receipt"));
    assert!(!reason.contains("resume"), "{reason}");

    let sandbox = managed("");
    sandbox.hook_bytes(b"{").host("stops").says(BY_MANAGED).says("Receipt");
    for broken in [".tallygate/policy.toml", MANAGED] {
        sandbox.write(broken, "not a policy");
        let reason = told(&sandbox.bash("ls").host("stops").says(BY_MANAGED).says("Receipt"));
        assert!(!reason.contains("mode observe"), "{reason}");
    }

    let sandbox = managed("");
    sandbox.write(".tallygate/receipts", "not a folder");
    let reason = told(&sandbox.bash("ls").host("stops").says(BY_MANAGED));
    assert!(!reason.contains("tallygate why"), "{reason}");
}

#[test]
fn a_stop_is_a_decision_on_stdout_and_exit_2_even_if_stdout_is_full() {
    let (sandbox, command) = (managed(""), json!({ "command": "sudo ls" }));
    for (host, tool, pointer) in [
        ("claude-code", "Bash", "/hookSpecificOutput/permissionDecision"),
        ("gemini", "run_shell_command", "/decision"),
        ("copilot", "bash", "/permissionDecision"),
    ] {
        let ran = sandbox.call_from(host, tool, command.clone()).exits(2);
        assert_eq!(ran.json().pointer(pointer), Some(&Value::from("deny")), "{ran:?}");
        assert!(ran.stderr.contains(BY_MANAGED) && ran.stdout.contains(BY_MANAGED), "{ran:?}");
    }

    let event = sandbox.write("event.json", sandbox.event("Bash", command).to_string());
    // Only Linux has such a device.
    if let Ok(full) = fs::OpenOptions::new().write(true).open("/dev/full") {
        let mut hook = sandbox.command("tallygate");
        hook.arg("hook").stdin(File::open(event).unwrap()).stdout(full).stderr(Stdio::null());
        assert_eq!(hook.status().unwrap().code(), Some(2));
    }
}
