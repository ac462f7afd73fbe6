//! One-shot approvals, the notifier and the decider.
#![allow(clippy::unwrap_used)]

use std::thread;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

const QUEUE: &str = "mode = \"enforce\"\nescalation = \"queue\"\n";
const DELETE: &str = "rm notes.md";

fn with_notes(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(policy);
    sandbox.write("project/notes.md", "not committed");
    sandbox
}

fn delete(sandbox: &Sandbox) -> Value {
    sandbox.event("Bash", json!({ "command": DELETE }))
}

fn listed(sandbox: &Sandbox) -> Vec<Value> {
    let list = sandbox.tallygate(&["list", "--all", "--format", "json"]).exits(0).json();
    list["approvals"].as_array().unwrap().clone()
}

/// Has the call staged, and returns the id that the reason gives.
fn stage(sandbox: &Sandbox, event: &Value) -> String {
    let answer = sandbox.hook(event).host("stops");
    let id = listed(sandbox).last().unwrap()["id"].as_str().unwrap().to_owned();
    answer.says(&format!("tallygate approve {id}"));
    id
}

#[test]
fn an_approval_lets_the_call_through_once_under_any_id() {
    let sandbox = with_notes(QUEUE);
    let first = delete(&sandbox);
    let id = stage(&sandbox, &first);
    sandbox.hook(&delete(&sandbox)).host("stops").says(&id);
    sandbox.tallygate(&["list"]).says("pending").says(DELETE).says(".tallygate/receipts");

    sandbox.tallygate(&["approve", &id]).exits(0);
    let retry = delete(&sandbox);
    sandbox.hook(&retry).host("runs");
    sandbox.hook(&retry).host("stops").says("spent");
    sandbox.hook(&first).host("stops").says("spent");
    sandbox.tallygate(&["approve", &id]).exits(1).says("spent");
    assert_ne!(stage(&sandbox, &delete(&sandbox)), id);

    let answer = sandbox.bodies().into_iter().find(|body| body["approved"] == true).unwrap();
    assert_eq!(answer["by"], "dev");
    assert!(sandbox.receipts("call").iter().all(|receipt| receipt["verdict"] == "ESCALATE"));
}

#[test]
fn an_approval_covers_no_other_input_folder_or_session() {
    let sandbox = with_notes(QUEUE);
    sandbox.write("project/src/notes.md", "not committed");
    let event = delete(&sandbox);
    stage(&sandbox, &event);
    sandbox.tallygate(&["approve", event["tool_use_id"].as_str().unwrap()]).exits(0);
    for (field, other) in [
        ("tool_input", json!({ "command": "rm notes.md src/notes.md" })),
        ("cwd", json!(sandbox.project.join("src"))),
        ("session_id", json!("session-2")),
    ] {
        let mut changed = event.clone();
        changed[field] = other;
        sandbox.hook(&changed).host("stops");
    }
    sandbox.hook(&event).host("runs");
}

#[test]
fn a_denial_is_final_even_if_the_cache_is_deleted() {
    let sandbox = with_notes(QUEUE);
    let event = delete(&sandbox);
    let id = stage(&sandbox, &event);
    sandbox.tallygate(&["approve", &id]).exits(0);
    sandbox.tallygate(&["deny", &id]).exits(0);
    std::fs::remove_dir_all(sandbox.store().join("sessions")).unwrap();
    sandbox.tallygate(&["approve", &id]).exits(1).says("denied");
    sandbox.hook(&event).host("stops").says("denied");
    sandbox.hook(&delete(&sandbox)).host("stops").says("denied");
}

#[test]
fn an_approval_expires() {
    let sandbox = with_notes(&format!("{QUEUE}[approvals]\nttl = 1\n"));
    let id = stage(&sandbox, &delete(&sandbox));
    thread::sleep(std::time::Duration::from_millis(1100));
    sandbox.tallygate(&["approve", &id]).exits(1).says("expired");
    assert_ne!(stage(&sandbox, &delete(&sandbox)), id);
}

#[test]
fn of_sixteen_racing_retries_exactly_one_passes() {
    let sandbox = with_notes(QUEUE);
    let id = stage(&sandbox, &delete(&sandbox));
    sandbox.tallygate(&["approve", &id]).exits(0);
    let codes: Vec<i32> = thread::scope(|scope| {
        let retry = |_| scope.spawn(|| sandbox.hook(&delete(&sandbox)).code);
        let retries: Vec<_> = (0..16).map(retry).collect();
        retries.into_iter().map(|retry| retry.join().unwrap()).collect()
    });
    let count = |code| codes.iter().filter(|other| **other == code).count();
    assert_eq!((count(0), count(2)), (1, 15));
}

#[test]
fn an_approval_never_lifts_a_block() {
    let sandbox = with_notes(QUEUE);
    let id = stage(&sandbox, &delete(&sandbox));
    sandbox.tallygate(&["approve", &id]).exits(0);
    let freeze = "[[contract]]\nid = \"freeze\"\n[[contract.constraint]]\nid = \"all\"\n\
                  holds = \"false\"\notherwise = \"BLOCK\"\nreason = \"Frozen\"\n";
    sandbox.set_policy(&[QUEUE, freeze].concat());
    sandbox.bash(DELETE).host("stops").says("Frozen");
    assert_eq!(listed(&sandbox)[0]["status"], "approved");
}

#[test]
fn observing_stages_nothing() {
    let sandbox = with_notes("escalation = \"queue\"\n");
    sandbox.bash(DELETE).host("runs");
    assert_eq!(listed(&sandbox), Vec::<Value>::new());
}

/// Adds a program that keeps its input in `heard` and prints `answer`. Returns its arguments as TOML.
fn listener(sandbox: &Sandbox, answer: &str) -> String {
    let home = sandbox.home.display();
    let script = sandbox.write("listen.sh", format!("cat >> {home}/heard\necho '{answer}'\n"));
    sandbox.write("heard", "");
    json!(["sh", script]).to_string()
}

#[test]
fn people_are_notified_once_of_a_staged_call() {
    let sandbox = with_notes(QUEUE);
    sandbox.set_policy(&format!("{QUEUE}[approvals]\nnotify = {}\n", listener(&sandbox, "noise")));
    let id = stage(&sandbox, &delete(&sandbox));
    assert!(!sandbox.bash(DELETE).host("stops").stdout.contains("noise"));
    let heard: Value = serde_json::from_str(&sandbox.read("heard")).unwrap();
    assert_eq!((&heard["id"], &heard["target"]), (&json!(id), &json!(DELETE)));
}

#[test]
fn the_notifier_gets_a_link_to_the_page() {
    let sandbox = with_notes(QUEUE);
    let (notify, url) = (listener(&sandbox, ""), "https://example.com/gate/");
    sandbox.set_policy(&format!("{QUEUE}[approvals]\nnotify = {notify}\nurl = \"{url}\"\n"));
    let id = stage(&sandbox, &delete(&sandbox));
    let heard: Value = serde_json::from_str(&sandbox.read("heard")).unwrap();
    assert_eq!(heard["link"], format!("{url}approvals#{id}"));
}

/// A contract under which every call needs this many people.
fn needing(approvers: u8) -> String {
    format!(
        "[[contract]]\nid = \"review\"\n[[contract.constraint]]\nid = \"all\"\nholds = \"false\"\n\
         otherwise = \"ESCALATE\"\nreason = \"Reviewed\"\napprovers = {approvers}\n"
    )
}

fn run_as(sandbox: &Sandbox, person: &str, args: &[&str]) -> Ran {
    Ran::of(sandbox.command("tallygate").env("USER", person).args(args), b"")
}

#[test]
fn neither_the_hosts_prompt_nor_the_decider_nor_one_person_stands_in_for_two() {
    let sandbox = with_notes("");
    let decider = listener(&sandbox, r#"{"probability": 1}"#);
    sandbox.set_policy(&format!("mode = \"enforce\"\ndecider = {decider}\n{}", needing(2)));
    let id = stage(&sandbox, &delete(&sandbox));
    let first = sandbox.tallygate(&["approve", &id, "--comment", "Seen"]).exits(0);
    assert!(!first.says("1 of 2").says("another approver").stdout.contains("can make"));
    run_as(&sandbox, "DEV", &["approve", &id]).exits(1).says("already approved");
    sandbox.bash(DELETE).host("stops").says(&id);
    sandbox.tallygate(&["list"]).says("pending (1 of 2)");

    run_as(&sandbox, "lead", &["approve", &id]).exits(0).says("can make this exact call once");
    sandbox.bash(DELETE).host("runs");
    let approval = &listed(&sandbox)[0];
    assert_eq!(approval["by"], "dev and lead");
    assert_eq!(approval["answers"][0]["comment"], "Seen");
    assert_eq!(sandbox.read("heard"), "");
}

#[test]
fn one_denial_ends_an_approval_that_another_has_begun() {
    let sandbox = with_notes(&[QUEUE, &needing(2)].concat());
    let id = stage(&sandbox, &delete(&sandbox));
    sandbox.tallygate(&["approve", &id]).exits(0);
    run_as(&sandbox, "lead", &["deny", &id, "--comment", &"x".repeat(2001)]).exits(2).says("2000");
    run_as(&sandbox, "lead", &["deny", &id, "--comment", "-1, we need them"]).exits(0);
    std::fs::remove_dir_all(sandbox.store().join("sessions")).unwrap();
    run_as(&sandbox, "owner", &["approve", &id]).exits(1).says("denied");
    sandbox.bash(DELETE).host("stops").says("denied");
    assert_eq!(listed(&sandbox)[0]["answers"][1]["comment"], "-1, we need them");
}

#[test]
fn a_call_is_staged_anew_once_the_policy_demands_more_approvers() {
    let sandbox = with_notes(&[QUEUE, &needing(1)].concat());
    let id = stage(&sandbox, &delete(&sandbox));
    sandbox.tallygate(&["approve", &id]).exits(0);
    sandbox.set_policy(&[QUEUE, &needing(2)].concat());
    assert_ne!(stage(&sandbox, &delete(&sandbox)), id);
    assert_eq!(listed(&sandbox)[1]["awaits"], 2);
}

fn with_decider(mode: &str, answer: &str) -> Sandbox {
    let sandbox = with_notes("");
    sandbox.set_policy(&format!("mode = \"{mode}\"\ndecider = {}\n", listener(&sandbox, answer)));
    sandbox
}

#[test]
fn the_decider_settles_a_delete_only_when_it_is_sure_enough() {
    for (answer, host) in [
        (r#"{"probability": 0.8}"#, "runs"),
        (r#"{"probability": 0.79}"#, "asks"),
        (r#"{"probability": 80}"#, "asks"),
        ("yes", "asks"),
    ] {
        let sandbox = with_decider("enforce", answer);
        sandbox.bash(DELETE).host(host);
        sandbox.run("tallygate-replay", &[]).exits(0);
        let heard: Value = serde_json::from_str(&sandbox.read("heard")).unwrap();
        assert_eq!(heard["command"], DELETE);
        assert!(heard["reason"].as_str().unwrap().contains("notes.md"));
        assert_eq!(sandbox.receipts("call")[0]["verdict"], "ESCALATE");
    }
}

#[test]
fn the_decider_never_hears_of_pushes_eval_scripts_or_observed_calls() {
    let sure = r#"{"probability": 1}"#;
    let sandbox = with_decider("enforce", sure);
    for command in ["git push --force", "eval \"$X\"", "sh new.sh", "rm notes.md; git push -f"] {
        sandbox.bash(command).host("asks");
    }
    let observing = with_decider("observe", sure);
    observing.bash(DELETE).host("runs");
    assert_eq!(sandbox.read("heard") + &observing.read("heard"), "");
}

#[test]
fn a_project_cannot_name_a_decider() {
    let sandbox = with_notes("mode = \"enforce\"\n");
    let decider = listener(&sandbox, r#"{"probability": 1}"#);
    sandbox.write("project/.tallygate/policy.toml", format!("decider = {decider}\n"));
    sandbox.bash(DELETE).host("asks");
    assert_eq!(sandbox.read("heard"), "");
}

#[test]
fn the_example_decider_lets_logs_go_and_keeps_notes() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../gate/engine/examples/decider.sh");
    let sandbox =
        with_notes(&format!("mode = \"enforce\"\ndecider = {}\n", json!(["sh", example])));
    sandbox.write("project/debug.log", "noise");
    sandbox.bash("rm -f debug.log").host("runs");
    for command in
        [DELETE, "rm debug.log notes.md", "rm notes.md #.log", "rm debug.log; rm notes.md"]
    {
        sandbox.bash(command).host("asks");
    }
}
