//! Observing, enforcing and suspending, and the receipts that each leaves.

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

fn changes(sandbox: &Sandbox) -> Vec<String> {
    let change = |body: &Value| body["change"].as_str().map(str::to_owned);
    sandbox.bodies().iter().filter_map(change).filter(|change| change != "policy").collect()
}

fn verdicts(sandbox: &Sandbox) -> Vec<String> {
    let words = |line: &Value| format!("{} {} {}", line["mode"], line["verdict"], line["effect"]);
    sandbox.receipts("call").iter().map(|line| words(line).replace('"', "")).collect()
}

#[test]
fn the_mode_changes_the_effect_and_never_the_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("project/notes.md", "not committed");
    let commands = ["git status", "rm notes.md", "sudo id"];
    for command in commands {
        let observed = sandbox.bash(command).exits(0);
        assert_eq!((observed.stdout.as_str(), observed.stderr.as_str()), ("", ""));
    }
    sandbox.tallygate(&["mode", "enforce"]).exits(0);
    for (command, answer) in commands.into_iter().zip(["runs", "asks", "stops"]) {
        sandbox.bash(command).host(answer);
    }
    let expected = [
        "observe ALLOW passed",
        "observe ESCALATE passed",
        "observe BLOCK passed",
        "enforce ALLOW passed",
        "enforce ESCALATE asked",
        "enforce BLOCK stopped",
    ];
    assert_eq!(verdicts(&sandbox), expected);
    sandbox.tallygate(&["verify"]).exits(0);
}

#[test]
fn switches_keep_comments_and_leave_receipts() {
    let policy = "# agreed with the platform team\nmode = \"observe\" # for now\n";
    let sandbox = Sandbox::with_policy(policy);
    for switch in [&["mode", "enforce"][..], &["suspend"], &["resume"], &["mode", "observe"]] {
        sandbox.tallygate(switch).exits(0);
    }
    assert!(sandbox.read(".tallygate/policy.toml").starts_with(policy));
    assert_eq!(changes(&sandbox), ["mode", "suspend", "resume", "mode"]);
}

#[test]
fn suspending_stops_every_call_even_while_observing() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["suspend"]).exits(0);
    sandbox.call("Read", json!({ "file_path": "README.md" })).host("stops").says("gate.suspended");
    assert_eq!(sandbox.tallygate(&["status", "--format", "json"]).json()["suspended"], true);
    sandbox.tallygate(&["resume"]).exits(0);
    sandbox.bash("ls").host("runs");
}

#[test]
fn one_rule_can_be_enforced_and_observing_lifts_it() {
    let sandbox = Sandbox::new();
    sandbox.write("project/README.md", "changed");
    sandbox.tallygate(&["mode", "enforce", "guard.git.*"]).exits(0);
    sandbox.bash("git reset --hard").host("asks").says("guard.git.reset-hard");
    sandbox.bash("sudo id").host("runs");
    sandbox.bash("tallygate mode observe").host("stops");

    sandbox.tallygate(&["mode", "observe"]).exits(0).says("removed from [rules]: guard.git.*");
    sandbox.bash("git reset --hard").host("runs");
}

#[test]
fn a_switch_says_what_overrules_it_in_json_too() {
    let sandbox = Sandbox::new();
    sandbox.write("project/.tallygate/policy.toml", "mode = \"observe\"\n");
    assert_eq!(sandbox.tallygate(&["policy", "trust", "--format", "json"]).json()["ok"], true);
    let told = sandbox.tallygate(&["mode", "enforce", "--format", "json"]).exits(0).json();
    assert!(told["warnings"][0].as_str().unwrap().contains("nothing is enforced here"));
}

#[test]
fn a_pattern_that_names_no_rule_changes_nothing() {
    let sandbox = Sandbox::with_policy("mode = \"observe\"\n");
    sandbox.tallygate(&["mode", "enforce", "gaurd.*"]).exits(2).says("gaurd.*");
    assert_eq!(sandbox.read(".tallygate/policy.toml"), "mode = \"observe\"\n");
}

#[test]
fn log_and_why_show_what_would_have_been_stopped() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["why"]).exits(0).says("No call has been stopped");
    sandbox.write("project/notes.md", "not committed");
    sandbox.bash("rm notes.md # \u{1b}[2J");
    sandbox.bash("ls src");

    let why = sandbox.tallygate(&["why"]).exits(0).says("only observed").says("notes.md");
    let log = sandbox.tallygate(&["log"]).exits(0).says("ESCALATE").says("ls src");
    assert!(!why.stdout.contains('\u{1b}') && !log.stdout.contains('\u{1b}'));
    let stops = sandbox.tallygate(&["log", "--stops", "--format", "json"]).json();
    assert_eq!(stops["receipts"].as_array().unwrap().len(), 1);
    sandbox.tallygate(&["why", "toolu_9"]).exits(1);
}

#[test]
fn a_sibling_that_is_missing_says_how_to_install_it() {
    let sandbox = Sandbox::new();
    let alone = sandbox.home.join("tallygate");
    let copy = [tallygate_tests::binary("tallygate"), alone.clone()];
    // Copied by another process, so that no thread of ours holds it open while it starts.
    assert!(sandbox.program("cp".as_ref()).args(copy).status().unwrap().success());
    let mut command = sandbox.program(&alone);
    tallygate_tests::Ran::of(command.env("PATH", "/nowhere").arg("report"), b"")
        .exits(2)
        .says("./install.sh");
}
