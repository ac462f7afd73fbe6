//! A session read as a story.

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use super::{bash_in, finish, found};

const DELETE: &str = "rm notes.md";

fn with_notes(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(policy);
    sandbox.write("project/notes.md", "not committed");
    sandbox
}

#[track_caller]
fn tells_in_order(sandbox: &Sandbox, session: &str, parts: &[&str]) {
    let story = sandbox.tallygate(&["log", "--session", session]).exits(0).stdout;
    let found = parts.iter().try_fold(&*story, |rest, part| Some(rest.split_once(part)?.1));
    assert!(found.is_some() && !story.contains("elsewhere"), "{parts:?} in\n{story}");
}

fn outcomes(sandbox: &Sandbox, session: &str) -> Vec<Value> {
    let calls =
        found(sandbox, &["--session", session]).into_iter().filter(|it| it["kind"] == "call");
    calls.map(|call| call["outcome"].clone()).collect()
}

#[test]
fn a_story_tells_what_the_host_asked_and_how_each_call_turned_out() {
    let sandbox = with_notes("mode = \"enforce\"\n");
    let (good, bad) = (bash_in(&sandbox, "s1", "ls"), bash_in(&sandbox, "s1", "cargo test"));
    bash_in(&sandbox, "s10", "echo elsewhere");
    finish(&sandbox, &bad, false);
    finish(&sandbox, &good, true);
    bash_in(&sandbox, "s1", DELETE);
    finish(&sandbox, &bash_in(&sandbox, "s1", DELETE), true);
    finish(&sandbox, &bash_in(&sandbox, "s1", "sudo true"), true);
    let mut unjudged = sandbox.event("Read", json!({ "file_path": "notes.md" }));
    unjudged["session_id"] = json!("s1");
    finish(&sandbox, &unjudged, true);
    sandbox.hook(
        &json!({ "hook_event_name": "SessionEnd", "session_id": "s1", "cwd": sandbox.project }),
    );

    let story = [
        "Session s1: dev on",
        "with claude-code",
        "ls  → succeeded",
        "cargo test  → failed",
        DELETE,
        "asked; it has no outcome",
        DELETE,
        "asked; the person agreed; succeeded",
        "guard.privilege.sudo",
        "Read succeeded, with no call",
        "the session ended",
    ];
    tells_in_order(&sandbox, "s1", &story);
    let expected = json!(["succeeded", "failed", null, "succeeded", "succeeded"]);
    assert_eq!(json!(outcomes(&sandbox, "s1")), expected);
}

#[test]
fn a_story_tells_who_answered_a_held_call_and_only_the_retry_ran() {
    let sandbox = with_notes("mode = \"enforce\"\nescalation = \"queue\"\n");
    let event = bash_in(&sandbox, "s1", DELETE);
    let id = event["tool_use_id"].as_str().unwrap();
    tells_in_order(&sandbox, "s1", &["staged as approval", "nobody has answered"]);
    sandbox.tallygate(&["approve", id]).exits(0);
    sandbox.hook(&event).host("runs");
    finish(&sandbox, &event, true);

    tells_in_order(&sandbox, "s1", &["staged as", "dev approved", "approved by dev; succeeded"]);
    assert_eq!(json!(outcomes(&sandbox, "s1")), json!([null, "succeeded"]));
    let staged = &found(&sandbox, &["--session", "s1"])[0];
    assert_eq!(
        (&staged["answers"][0]["by"], &staged["answers"][0]["approved"]),
        (&json!("dev"), &json!(true))
    );
    sandbox
        .tallygate(&["why", &staged["seq"].to_string()])
        .says("dev approved")
        .says("--session s1");
}

#[test]
fn a_stopped_call_that_ran_stands_out_and_a_long_session_is_told_whole() {
    let sandbox = Sandbox::enforcing();
    finish(&sandbox, &bash_in(&sandbox, "s1", "rm -rf ~"), true);
    (0..24).for_each(|n| finish(&sandbox, &bash_in(&sandbox, "s1", &format!("echo {n}")), true));
    tells_in_order(&sandbox, "s1", &["stopped; IT RAN ALL THE SAME", "echo 0", "echo 23"]);
    let last = sandbox.tallygate(&["log", "--session", "s1", "-n", "3"]).says("the newest 3 of 25");
    assert_eq!(last.stdout.matches("→ succeeded").count(), 3);
}
