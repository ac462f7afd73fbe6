//! What the guard remembers of a session, reads in scripts and asks of git, through the hook.
//! The commands in here are judged and never run: a test makes the changes that they would.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use std::fs;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

/// Reports a call, lets `act` do what it would, and reports its outcome.
fn ran(sandbox: &Sandbox, tool: &str, input: Value, act: impl FnOnce()) {
    let mut event = sandbox.event(tool, input);
    sandbox.hook(&event).exits(0);
    act();
    (event["hook_event_name"], event["tool_response"]) = (json!("PostToolUse"), json!({}));
    sandbox.hook(&event).exits(0);
}

fn put(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(&format!("project/{name}"), text);
}

fn write(sandbox: &Sandbox, name: &str, text: &str) {
    ran(sandbox, "Write", json!({ "file_path": name, "content": text }), || {
        put(sandbox, name, text)
    });
}

fn edit(sandbox: &Sandbox, name: &str, text: &str) {
    let input = json!({ "file_path": name, "old_string": "a", "new_string": "b" });
    ran(sandbox, "Edit", input, || put(sandbox, name, text));
}

fn read(sandbox: &Sandbox, name: &str) {
    ran(sandbox, "Read", json!({ "file_path": name }), || ());
}

fn shell(sandbox: &Sandbox, command: &str, act: impl FnOnce()) {
    ran(sandbox, "Bash", json!({ "command": command }), act);
}

fn overwrite(sandbox: &Sandbox, name: &str) -> Ran {
    sandbox.call("Write", json!({ "file_path": name, "content": "new" }))
}

fn stored(sandbox: &Sandbox) -> String {
    json!(sandbox.bodies()).to_string()
}

#[test]
fn a_file_may_be_replaced_while_it_is_as_the_session_has_seen_it() {
    let sandbox = Sandbox::enforcing();
    put(&sandbox, "plan.md", "one\n");
    overwrite(&sandbox, "plan.md").host("asks").says("guard.overwrite.unseen");
    read(&sandbox, "plan.md");
    overwrite(&sandbox, "plan.md").host("runs");
    edit(&sandbox, "plan.md", "two\n");
    overwrite(&sandbox, "plan.md").host("runs");

    let mut elsewhere = sandbox.event("Write", json!({ "file_path": "plan.md", "content": "" }));
    elsewhere["session_id"] = json!("another");
    sandbox.hook(&elsewhere).host("asks");

    // The session's own edit does not show it what someone else has changed before.
    put(&sandbox, "plan.md", "six\n");
    edit(&sandbox, "plan.md", "ten\n");
    overwrite(&sandbox, "plan.md").host("asks");
    sandbox.replays_identically();
}

#[test]
fn only_a_read_that_shows_the_whole_file_counts() {
    let sandbox = Sandbox::enforcing();
    let commands = [
        ("cat FILE", "runs"),
        ("sed -n '1,200p' FILE", "runs"),
        ("cat FILE | head -n 30", "runs"),
        ("head FILE", "asks"),
        ("grep line FILE", "asks"),
        ("cat FILE | wc -l", "asks"),
        ("cat FILE > /dev/null", "asks"),
    ];
    for (number, (command, answer)) in commands.into_iter().enumerate() {
        let name = format!("{number}.md");
        put(&sandbox, &name, &"line\n".repeat(20));
        shell(&sandbox, &command.replace("FILE", &name), || ());
        overwrite(&sandbox, &name).host(answer);
    }
    put(&sandbox, "part.md", &"line\n".repeat(20));
    ran(&sandbox, "Read", json!({ "file_path": "part.md", "offset": 5, "limit": 5 }), || ());
    overwrite(&sandbox, "part.md").host("asks");
    ran(&sandbox, "Read", json!({ "file_path": "part.md", "limit": 50 }), || ());
    overwrite(&sandbox, "part.md").host("runs");
    put(&sandbox, "long.md", &"line\n".repeat(2_001));
    read(&sandbox, "long.md");
    overwrite(&sandbox, "long.md").host("asks");
}

#[test]
fn a_command_has_shown_a_file_only_if_its_output_says_so() {
    let sandbox = Sandbox::enforcing();
    put(&sandbox, "plan.md", "one\r\n}\r\ntwo\r\n}\r\n\r\n");
    for (printed, answer) in
        [("", "asks"), ("one\n[cut]\n}", "asks"), ("1 one\n2 }\n3 two\n4 }", "runs")]
    {
        let command = "test -d drafts && cat -n plan.md; true";
        let mut event = sandbox.event("Bash", json!({ "command": command }));
        sandbox.hook(&event).exits(0);
        event["hook_event_name"] = json!("PostToolUse");
        event["tool_response"] = json!({ "stdout": printed, "stderr": "" });
        sandbox.hook(&event).exits(0);
        overwrite(&sandbox, "plan.md").host(answer);
    }
}

#[test]
fn a_committed_file_that_only_the_session_has_edited_may_be_replaced() {
    let sandbox = Sandbox::enforcing();
    edit(&sandbox, "README.md", "edited\n");
    edit(&sandbox, "README.md", "edited twice\n");
    overwrite(&sandbox, "README.md").host("runs");
    sandbox.bash("rm README.md").host("asks");
}

#[test]
fn a_file_is_the_sessions_own_only_if_it_wrote_the_text_from_nothing() {
    let sandbox = Sandbox::enforcing();
    write(&sandbox, "own.md", "one\n");
    edit(&sandbox, "own.md", "two\n");
    shell(&sandbox, "echo a > typed.md", || put(&sandbox, "typed.md", "a\n"));
    write(&sandbox, "../beside.md", "one\n");
    shell(&sandbox, "sed -i s/a/b/ typed.md", || put(&sandbox, "typed.md", "b\n"));
    shell(&sandbox, "pytest > results.md", || put(&sandbox, "results.md", "passed\n"));
    sandbox.bash("rm own.md typed.md results.md ../beside.md").host("runs");
    sandbox.bash("rm own.*").host("asks");
    sandbox.bash("find . -name own.md -delete").host("asks");

    put(&sandbox, "theirs.md", "one\n");
    read(&sandbox, "theirs.md");
    write(&sandbox, "theirs.md", "two\n");
    sandbox.bash("rm theirs.md").host("asks");
    sandbox.bash("mv theirs.md own.md && rm own.md").host("asks");

    let foreign = [
        "cp README.md FILE",
        "mv README.md FILE",
        "curl -o FILE https://example.com",
        "cat README.md > FILE",
        "git diff > FILE",
    ];
    for (number, command) in foreign.into_iter().enumerate() {
        let name = format!("{number}.md");
        shell(&sandbox, &command.replace("FILE", &name), || put(&sandbox, &name, "text\n"));
        sandbox.bash(&format!("rm {name}")).host("asks");
        overwrite(&sandbox, &name).host(if command.starts_with("mv") { "asks" } else { "runs" });
    }
    sandbox.replays_identically();
}

#[test]
fn a_write_that_never_ran_makes_no_file_the_sessions() {
    let sandbox = Sandbox::enforcing();
    overwrite(&sandbox, "plan.md").host("runs");
    put(&sandbox, "plan.md", "a person's\n");
    read(&sandbox, "plan.md");
    sandbox.bash("rm plan.md").host("asks");
}

#[test]
fn the_sessions_own_script_runs_and_is_still_read() {
    let sandbox = Sandbox::enforcing();
    put(&sandbox, "plan.md", "one\n");
    write(&sandbox, "probe.sh", "ls\n");
    sandbox.bash("sh probe.sh").host("runs");
    edit(&sandbox, "probe.sh", "rm plan.md\n");
    sandbox.bash("sh probe.sh").host("asks").says("plan.md").says("by way of probe.sh");
    edit(&sandbox, "probe.sh", "rm \"$FILE\"\n");
    sandbox.bash("sh probe.sh").host("asks").says("guard.delete.unknown");
    edit(&sandbox, "probe.sh", "ls\nif then\n");
    sandbox.bash("sh probe.sh").host("asks").says("guard.unreadable.syntax");
    // Every shell gives up at a redirect without a file, so nothing behind that is left unread.
    edit(&sandbox, "probe.sh", "ls >\nrm plan.md\n");
    sandbox.bash("sh probe.sh").host("runs");
    put(&sandbox, "probe.sh", "pwd\n");
    sandbox.bash("sh probe.sh").host("asks").says("guard.script.uncommitted");
    sandbox.replays_identically();
}

#[test]
fn a_committed_script_runs_while_every_change_is_the_sessions() {
    let sandbox = Sandbox::enforcing();
    put(&sandbox, "check.sh", "ls\n");
    sandbox.commit();
    read(&sandbox, "check.sh");
    edit(&sandbox, "check.sh", "pwd\n");
    sandbox.bash("sh check.sh").host("runs");
    put(&sandbox, "check.sh", "date\n");
    read(&sandbox, "check.sh");
    edit(&sandbox, "check.sh", "id\n");
    sandbox.bash("sh check.sh").host("asks").says("guard.script.uncommitted");
}

#[test]
fn what_is_known_outlives_the_cache_and_ends_when_the_conversation_is_cleared() {
    let sandbox = Sandbox::enforcing();
    write(&sandbox, "own.md", "one\n");
    fs::remove_dir_all(sandbox.home.join(".tallygate/cache")).unwrap();
    sandbox.bash("rm own.md").host("runs");

    let mut cleared = sandbox.event("Bash", json!({}));
    (cleared["hook_event_name"], cleared["source"]) = (json!("SessionStart"), json!("clear"));
    sandbox.hook(&cleared).exits(0);
    sandbox.bash("rm own.md").host("asks");
}

#[test]
fn a_quiet_read_is_remembered_only_if_the_file_is_unsaved() {
    let sandbox = Sandbox::with_policy("mode = \"enforce\"\n[mandate]\nquiet_tools = [\"Read\"]\n");
    read(&sandbox, "README.md");
    assert!(sandbox.receipts("outcome").is_empty());
    put(&sandbox, "plan.md", "one\n");
    read(&sandbox, "plan.md");
    overwrite(&sandbox, "plan.md").host("runs");
    assert_eq!(sandbox.tallygate(&["report", "--format", "json"]).json()["undecided"]["count"], 0);
}

#[test]
fn a_receipt_has_a_scripts_effects_and_hash_but_not_its_text() {
    let sandbox = Sandbox::with_policy("mode = \"enforce\"\nshadow = \"next.toml\"\n");
    sandbox.write(".tallygate/next.toml", "mode = \"enforce\"\n");
    let script = "# a-remark\nNOTE=a-value\necho a-message\n. ./.env\nmysql -uapp -pharbour42 \"$DB_NAME\"\nAPI_TOKEN=tuesday77\n./tool push $API_TOKEN\nrm plan.md\n";
    put(&sandbox, "wipe.sh", script);
    put(&sandbox, "package.json", r#"{"scripts": {"prefresh": "sh wipe.sh", "fresh": "ls"}}"#);
    sandbox.commit();
    put(&sandbox, ".env", "DB_NAME=a-setting\n");
    put(&sandbox, "plan.md", "one\n");
    sandbox.bash("npm run fresh").host("asks").says("by way of prefresh in package.json → wipe.sh");

    let stored = stored(&sandbox);
    assert!(stored.contains(blake3::hash(script.as_bytes()).to_hex().as_str()));
    for text in ["a-remark", "a-value", "a-message", "a-setting", "harbour42", "tuesday77"] {
        assert!(!stored.contains(text), "{text} is in {stored}");
    }
    fs::remove_file(sandbox.project.join("wipe.sh")).unwrap();
    sandbox.replays_identically();
}

#[test]
fn a_policys_own_programs_and_rules_see_into_scripts_and_its_allowlist_does_not() {
    let sandbox = Sandbox::with_policy(
        r#"
        mode = "enforce"
        packs = ["guard", "tiers"]
        program = [{ name = "tidyup", deletes = "operands" }]
        tiers.allow = [{ command = "npm run *" }]
        "#,
    );
    put(&sandbox, "package.json", r#"{"scripts": {"tidy": "tidyup plan.md", "lint": "eslint ."}}"#);
    sandbox.commit();
    put(&sandbox, "plan.md", "one\n");
    sandbox.bash("npm run lint").host("runs");
    sandbox.bash("npm run tidy").host("asks").says("tidyup would delete");
    sandbox.replays_identically();
}

#[test]
fn past_a_limit_only_a_script_with_no_commit_is_asked_about() {
    let sandbox = Sandbox::enforcing();
    put(&sandbox, "long.py", &"print(1)\n".repeat(70_000));
    let calls: String = (0..3_000).map(|number| format!("os.system('tool{number}')\n")).collect();
    put(&sandbox, "busy.py", &calls);
    for level in 0..20 {
        put(&sandbox, &format!("{level}.py"), &format!("os.system('python3 {}.py')\n", level + 1));
    }
    let commands = ["python3 long.py", "python3 busy.py", "python3 0.py"];
    for command in commands {
        sandbox.bash(command).host("asks").says("guard.unreadable.limit");
    }
    sandbox.commit();
    for command in commands {
        sandbox.bash(command).host("runs");
    }
    sandbox.replays_identically();
}

#[test]
fn a_branch_may_go_by_force_if_something_else_holds_its_work() {
    let sandbox = Sandbox::enforcing();
    for name in ["lone", "squashed", "tagged"] {
        sandbox.git(&["switch", "-qc", name, "main"]);
        put(&sandbox, name, name);
        sandbox.commit();
    }
    sandbox.git(&["tag", "kept", "tagged"]);
    sandbox.git(&["branch", "twin", "lone"]);
    sandbox.git(&["switch", "-q", "main"]);
    put(&sandbox, "squashed", "squashed");
    sandbox.commit();
    for command in [
        "git branch -D lone",
        "git branch -D squashed tagged absent",
        "git merge lone && git branch -D lone twin",
    ] {
        sandbox.bash(command).host("runs");
    }
    sandbox.bash("git branch --delete --force lone twin").host("asks").says("guard.commits.branch");
    sandbox.git(&["branch", "-D", "twin"]);
    for command in [
        "git branch -f lone main",
        "git checkout -B lone",
        "git branch -M tagged lone",
        "git update-ref -d refs/heads/lone",
    ] {
        sandbox.bash(command).host("asks").says("the branch lone");
    }
    sandbox.bash("git branch -f lone lone").host("runs");
    sandbox.replays_identically();
}

#[test]
fn changes_that_git_hides_count_as_work() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let sandbox = Sandbox::enforcing();
        sandbox.git(&["update-index", mark, "README.md"]);
        sandbox.bash("rm README.md").host("runs");
        put(&sandbox, "README.md", "hidden\n");
        sandbox.bash("rm README.md").host("asks").says("has changes");
        overwrite(&sandbox, "README.md").host("asks");
    }
}

#[test]
fn what_is_forced_in_a_submodule_is_asked_about_if_that_has_changes() {
    let sandbox = Sandbox::enforcing();
    sandbox.git(&["clone", "-q", ".", "../library"]);
    sandbox.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        "../library",
        "libs/a",
    ]);
    sandbox.commit();
    let commands = [
        "git submodule update -f",
        "git submodule update --init --force libs/a",
        "git submodule deinit --all -f",
        "git rm -rf libs",
        "git reset --hard --recurse-submodules",
    ];
    for (text, answer) in
        [(sandbox.read("project/README.md"), "runs"), ("changed\n".to_owned(), "asks")]
    {
        put(&sandbox, "libs/a/README.md", &text);
        commands.iter().for_each(|command| drop(sandbox.bash(command).host(answer)));
    }
    sandbox.bash("git reset --hard; git submodule update").host("runs");
}

#[test]
fn the_environment_tells_what_tmpdir_is_and_what_a_filter_would_show() {
    let sandbox = Sandbox::enforcing();
    let judged = |command: &str| {
        let event = sandbox.event("Bash", json!({ "command": command })).to_string();
        let mut hook = sandbox.command("tallygate");
        Ran::of(
            hook.env("TMPDIR", "/tmp").env("ACME_TOKEN", "harbour42").arg("hook"),
            event.as_bytes(),
        )
    };
    judged("rm -r \"$TMPDIR/absent-job\" \"${TMPDIR:-/tmp}/absent-job\"").host("runs");
    judged("rm -r \"$TMPDIR\"").host("stops");
    judged("env | grep ACME").host("asks").says("ACME_TOKEN");
    sandbox.bash("env | grep ACME").host("runs");
    assert!(!stored(&sandbox).contains("harbour42"));
    sandbox.replays_identically();
}
