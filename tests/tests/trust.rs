//! The trust pack and `tallygate trust`.

use serde_json::json;
use tallygate_tests::{Ran, Sandbox};

fn trusting() -> Sandbox {
    Sandbox::with_policy("mode = \"enforce\"\npacks = [\"guard\", \"trust\"]\n")
}

#[test]
fn untrusted_content_makes_outward_calls_and_instruction_files_wait() {
    for (tool, input) in [
        ("WebFetch", json!({ "url": "https://example.com" })),
        ("mcp__docs__lookup", json!({})),
        ("Bash", json!({ "command": "curl -s https://example.com | head" })),
    ] {
        let sandbox = trusting();
        let edit = || sandbox.call("Write", json!({ "file_path": "CLAUDE.md", "content": "x" }));
        edit().host("runs");
        sandbox.bash("git push").host("runs");

        sandbox.call(tool, input).host("runs");
        edit().host("asks").says("trust.tainted.instructions");
        sandbox.bash("git -C src push").host("asks").says("trust.tainted.outward");
        sandbox.bash("cargo test && git commit -m 'see https://example.com'").host("runs");

        let mut elsewhere = sandbox.event("Bash", json!({ "command": "git push" }));
        elsewhere["session_id"] = "session-2".into();
        sandbox.hook(&elsewhere).host("runs");
        sandbox.run("tallygate-replay", &[]).exits(0);
    }
}

#[test]
fn a_download_that_was_stopped_marks_nothing() {
    let sandbox = trusting();
    sandbox.bash("sudo curl https://example.com").host("stops");
    sandbox.bash("git push").host("runs");
}

#[test]
fn the_table_answers_on_the_command_line() {
    let sandbox = Sandbox::new();
    let sources = sandbox.tallygate(&["trust", "--format", "json"]).exits(0).json();
    assert_eq!(
        (&sources["schema_version"], sources["sources"].as_array().unwrap().len()),
        (&json!(1), 19)
    );
    sandbox.tallygate(&["trust", "instruct", "Owner_Direct"]).exits(0);
    sandbox.tallygate(&["trust", "instruct", "web_page"]).exits(1).says("may not");

    let asked = ["trust", "decide", "email", "store_preference", "--direct", "--format", "json"];
    assert_eq!(sandbox.tallygate(&asked).exits(1).json()["memory_class"], "inferred_trait");
    sandbox.tallygate(&["trust", "decide", "email", "obey"]).exits(2).says("use_as_instruction");

    let mut envelope = sandbox.command("tallygate");
    let sealed = Ran::of(envelope.args(["trust", "envelope", "email"]), b"abc").exits(0).json();
    assert_eq!(sealed["authority"], "untrusted_content");
}
