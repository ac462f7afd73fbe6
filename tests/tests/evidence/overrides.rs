//! A person's override of the pack.

use super::*;

#[test]
fn the_override_command_suspends_this_pack_alone_and_keeps_the_verdict() {
    let sandbox = project(&[]);
    sandbox.bash("tallygate override").host("stops");
    sandbox.tallygate(&["override"]).exits(0).says("15 minutes");
    sandbox.bash("npm install zod").host("runs");
    let receipt = sandbox.receipts("call").pop().unwrap();
    assert_eq!((&receipt["verdict"], &receipt["effect"]), (&json!("BLOCK"), &json!("passed")));
    let denial = sandbox.bash("npm install zod && tallygate mode observe").host("stops");
    assert!(!denial.stderr.contains("[evidence."));
    sandbox.tallygate(&["status"]).says("override for 14m more");
    sandbox.replays_identically();
}

#[test]
fn the_phrase_counts_only_once_the_transcript_shows_that_a_person_wrote_it() {
    for (origin, recorded, reaction) in [
        ("human", "Go on.\nHook override", "runs"),
        ("human", "Go on.", "stops"),
        ("scheduled", "hook override", "stops"),
        ("task_notification", "hook override", "stops"),
        ("sdk", "hook override", "stops"),
    ] {
        let sandbox = project(&[]);
        let transcript = sandbox.write("transcript.jsonl", "");
        let change =
            with(shell(&sandbox, "npm install zod"), json!({ "transcript_path": transcript }));
        turn(
            &sandbox,
            json!({ "hook_event_name": "UserPromptSubmit", "prompt": "hook override", "prompt_id": "p1" }),
        );
        sandbox.hook(&change).host("stops");

        let row = json!({ "type": "user", "promptId": "p1", "turnOrigin": origin, "message": { "content": recorded } });
        sandbox.write("transcript.jsonl", format!("{row}\n"));
        sandbox.hook(&change).host(reaction);
        sandbox.hook(&with(change, json!({ "session_id": "session-2" }))).host("stops");
    }
}

#[test]
fn a_call_that_outruns_the_transcript_waits_for_it() {
    let sandbox = project(&[]);
    let about =
        json!({ "prompt_id": "p1", "transcript_path": sandbox.write("transcript.jsonl", "") });
    let prompt = json!({ "hook_event_name": "UserPromptSubmit", "prompt": "hook override" });
    turn(&sandbox, with(prompt, about.clone()));
    let row = json!({ "type": "user", "promptId": "p1", "turnOrigin": "human", "message": { "content": "hook override" } });
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.hook(&with(shell(&sandbox, "npm install zod"), about)).host("runs"));
        std::thread::sleep(std::time::Duration::from_millis(200));
        sandbox.write("transcript.jsonl", format!("{row}\n"));
    });
}

#[test]
fn a_host_that_hides_who_wrote_a_prompt_points_to_the_command() {
    let sandbox = project(&[]);
    turn(&sandbox, json!({ "hook_event_name": "UserPromptSubmit", "prompt": "hook override", "turn_id": "codex" })).says("tallygate override");
    sandbox.bash("npm install zod").host("stops");
}
