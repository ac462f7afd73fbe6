//! Erasure reaches every copy in the gate's home.

use std::fs;
use std::io::Write;

use serde_json::json;
use tallygate_tests::{Sandbox, files_ending};

use crate::json_of;

/// Writes a transcript with one call, which names `subject`.
fn write_transcript(sandbox: &Sandbox, session: &str, subject: &str) {
    let input = json!({ "url": format!("https://example.com/{subject}") });
    let used = json!({ "type": "tool_use", "id": subject, "name": "WebFetch", "input": input });
    let row = json!({
        "type": "assistant", "sessionId": session, "cwd": sandbox.project,
        "timestamp": "2026-01-05T10:00:00Z", "message": { "role": "assistant", "content": [used] },
    });
    sandbox.write(&format!("past/{session}.jsonl"), format!("{row}\n"));
}

fn with_imports() -> Sandbox {
    let sandbox = Sandbox::new();
    write_transcript(&sandbox, "session-1", "private-matter");
    write_transcript(&sandbox, "session-2", "public-matter");
    json_of(&sandbox, &["replay", "history", "../past"]);
    json_of(&sandbox, &["replay", "history", "../past", "--store", "../.tallygate/team/past"]);
    sandbox
}

#[test]
fn a_session_is_erased_from_imports_too_by_its_id_or_its_pseudonym() {
    for by_pseudonym in [false, true] {
        let sandbox = with_imports();
        sandbox.call("WebFetch", json!({ "url": "https://example.com/private-matter" }));
        let pseudonym = sandbox.receipts("call")[0]["session"].clone();
        let name = if by_pseudonym { pseudonym.as_str().unwrap() } else { "session-1" };
        assert_eq!(sandbox.files_holding("private-matter").len(), 3);

        let foreseen = json_of(&sandbox, &["erase", "--session", name, "--dry-run"]);
        assert_eq!(json_of(&sandbox, &["erase", "--session", name])["erased"], foreseen["erased"]);
        assert_eq!(sandbox.files_holding("private-matter").len(), 0);
        assert_eq!(sandbox.files_holding("public-matter").len(), 2);
        sandbox.tallygate(&["verify", "../.tallygate/imported"]).exits(0);
        json_of(&sandbox, &["replay", "history", "../past"]);
    }
}

#[test]
fn a_session_that_was_only_imported_is_erased_and_so_is_what_a_killed_import_left() {
    let sandbox = with_imports();
    let home = sandbox.home.join(".tallygate");
    fs::rename(home.join("team"), home.join(".importing-x1")).unwrap();
    sandbox.tallygate(&["erase", "--session", "session-1"]).exits(0).says("imported");
    assert_eq!(sandbox.files_holding("private-matter").len(), 0);
    assert!(!sandbox.store().exists());
}

#[test]
fn old_imported_bodies_expire_with_the_rest() {
    let sandbox = with_imports();
    sandbox.set_policy("[receipts]\nkeep_bodies_days = 30\n");
    assert!(json_of(&sandbox, &["prune"])["expired"].as_u64() >= Some(4));
    assert_eq!(sandbox.files_holding("-matter").len(), 0);
}

#[test]
fn a_body_whose_receipt_was_never_written_is_erased_too() {
    let sandbox = Sandbox::new();
    sandbox.call("WebFetch", json!({ "url": "https://example.com" }));
    let bodies = files_ending(&sandbox.store(), ".bodies.jsonl").remove(0);
    let mut bodies = fs::OpenOptions::new().append(true).open(bodies).unwrap();
    write!(bodies, r#"{{"salt":"{:032}","seq":3,"call":{{"input":"private-matter"#, 0).unwrap();
    sandbox.tallygate(&["erase", "--session", "session-2"]);
    assert_eq!(sandbox.files_holding("private-matter").len(), 0);
    sandbox.tallygate(&["verify"]).exits(0);
}
