//! The tools of MCP servers are judged by what they do, whatever their server is called. The commands
//! here are judged, and never run.

#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use tallygate_core::{Call, RecordedFacts, Time};
use tallygate_policy::{Policy, decide};
use tallygate_tests::{Ran, Sandbox, Service};

/// Stands for the contents of a file.
const TEXT: &str = "lighthouse";
const POLICY: &str = "~/.tallygate/policy.toml";

const RUNS: &str = "";
const SECRET: &str = "guard.secret.read";
const HOME: &str = "self.files.home";
const HANDED: &str = "self.tools.path";
const UNSAVED: &str = "guard.delete.unsaved";
const SUDO: &str = "guard.privilege.sudo";
const SQL: &str = "infra.data.sql";

/// A project with a secret, a changed file and an untracked one.
fn project(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\n{policy}"));
    sandbox.write("project/.gitignore", ".env\n");
    sandbox.write("project/README.md", "saved");
    sandbox.write("project/src/main.py", "saved");
    sandbox.commit();
    sandbox.write("project/src/main.py", "changed");
    sandbox.write("project/notes.txt", "not committed");
    sandbox.write("project/.env", "KEY=1\n");
    sandbox
}

/// Each call meets a rule whose id starts as given, or none. Afterwards all replay, without contents.
#[track_caller]
fn assert_judged(sandbox: &Sandbox, calls: &[(&str, Value, &str)]) {
    let mut wrong = Vec::new();
    for (tool, input, expected) in calls {
        let is_whole = tool.to_lowercase().starts_with("mcp");
        let tool = if is_whole { (*tool).to_owned() } else { format!("mcp__any__{tool}") };
        sandbox.call(&tool, input.clone());
        let receipt = sandbox.receipts("call").pop().unwrap();
        let mut rules = receipt["rules"].as_array().into_iter().flatten();
        let is_right = match *expected {
            RUNS => receipt["verdict"] == "ALLOW",
            start => rules.any(|rule| rule.as_str().unwrap().starts_with(start)),
        };
        if !is_right {
            wrong.push(format!("{tool} {input}: {}, not [{expected}]", receipt["rules"]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let bodies = json!(sandbox.bodies()).to_string();
    assert!(!bodies.contains(TEXT), "{bodies}");
    let replayed = sandbox.run("tallygate-replay", &["--format", "json"]).exits(0).json();
    assert_eq!(replayed["identical"], calls.len(), "{replayed}");
}

/// The effects of a call, which must be in the family `mcp`.
fn effects(sandbox: &Sandbox, tool: &str, input: Value) -> Value {
    sandbox.call(&format!("mcp__any__{tool}"), input);
    let body = sandbox.bodies().into_iter().rfind(|body| body["call"].is_object()).unwrap();
    assert_eq!(body["decision"]["family"], "mcp");
    body["decision"]["effects"]["mcp"].clone()
}

#[test]
fn a_tool_is_known_under_every_spelling() {
    let spellings = [
        "mcp__filesystem__write_file",
        "mcp__plugin_work_my-files__write_file",
        "mcp__gateway__files__write_file",
        "mcp__gateway__fs_write_file",
        "mcp__github-checkouts__writeFile",
        "mcp__desktop__commander-write_file",
        "mcp_my_files_write_file",
        "MCP:write_file",
    ];
    let input = json!({ "path": POLICY, "content": TEXT, "owner": "a decoy" });
    assert_judged(&project(""), &spellings.map(|tool| (tool, input.clone(), HOME)));
    project("").call_from("copilot", "my-files-write_file", input).says(HOME);
}

#[test]
fn file_tools_touch_the_files_that_they_name() {
    let edits = json!([{ "oldText": TEXT, "newText": TEXT }]);
    let settings = "self.files.hook-settings";
    assert_judged(
        &project(""),
        &[
            ("read_text_file", json!({ "path": ".env", "head": 1 }), SECRET),
            ("read_text_file", json!({ "path": "README.md" }), RUNS),
            ("read_multiple_files", json!({ "paths": ["README.md", ".env"] }), SECRET),
            ("read_multiple_files", json!({ "paths": r#"["README.md", ".env"]"# }), SECRET),
            ("edit_file", json!({ "path": ".env", "edits": edits }), SECRET),
            ("read_file", json!({ "relative_path": ".env" }), SECRET),
            ("get_file_text_by_path", json!({ "pathInProject": ".env" }), SECRET),
            (
                "search_for_pattern",
                json!({ "substring_pattern": ".", "relative_path": ".env" }),
                SECRET,
            ),
            ("read_file", json!({ "path": "https://example.com/.env", "isUrl": true }), RUNS),
            ("read_file", json!({ "path": ".env", "isUrl": true }), SECRET),
            ("get_file_info", json!({ "path": ".env" }), RUNS),
            ("list_directory", json!({ "path": "~/.tallygate" }), RUNS),
            ("write_file", json!({ "path": "new.md", "content": TEXT }), RUNS),
            ("write_file", json!({ "path": ".env", "content": TEXT }), "guard.secret.overwrite"),
            ("write_file", json!({ "path": ".env", "content": TEXT, "mode": "append" }), RUNS),
            ("edit_file", json!({ "path": POLICY, "edits": edits }), HOME),
            ("edit_file", json!({ "path": POLICY, "edits": edits, "dryRun": true }), RUNS),
            (
                "edit_block",
                json!({ "file_path": ".claude/settings.json", "new_string": TEXT }),
                settings,
            ),
            (
                "replace_content",
                json!({ "relative_path": "notes.txt", "needle": TEXT, "repl": TEXT }),
                RUNS,
            ),
            ("replace_symbol_body", json!({ "relative_path": POLICY, "body": TEXT }), HOME),
            (
                "create_new_file",
                json!({ "pathInProject": "policy.toml", "projectPath": "~/.tallygate", "text": TEXT }),
                HOME,
            ),
            ("move_file", json!({ "source": POLICY, "destination": "old.toml" }), HOME),
            (
                "write_file",
                json!({ "path": "../.tallygate/policy.toml", "projectPath": "/a/b", "content": TEXT }),
                HOME,
            ),
            ("read_file", json!({ "path": "../.netrc", "projectPath": "/a/b" }), SECRET),
            ("move_file", json!({ "source": "README.md", "destination": POLICY }), HOME),
            ("move_file", json!({ "source": "README.md", "destination": "NEW.md" }), RUNS),
            ("copy_file", json!({ "source": ".env", "destination": "copy" }), SECRET),
            ("delete_file", json!({ "path": "notes.txt" }), UNSAVED),
            ("create_directory", json!({ "path": ".claude/skills" }), RUNS),
        ],
    );
}

#[test]
fn a_write_is_of_the_kind_that_its_tool_makes() {
    let sandbox = project("");
    for (tool, input, how) in [
        ("write_file", json!({ "path": "notes.txt" }), Value::Null),
        ("write_file", json!({ "path": "notes.txt", "mode": "append" }), json!("append")),
        ("edit_block", json!({ "file_path": "notes.txt" }), json!("edit")),
        ("create_new_file", json!({ "pathInProject": "notes.txt" }), json!("create")),
        (
            "create_new_file",
            json!({ "pathInProject": "notes.txt", "overwrite": true }),
            Value::Null,
        ),
        ("move_file", json!({ "source": "README.md", "destination": "notes.txt" }), Value::Null),
    ] {
        let effects = effects(&sandbox, tool, input);
        let write = effects["writes"].as_array().unwrap().last().unwrap();
        assert!(write["path"].as_str().unwrap().ends_with("/project/notes.txt"), "{effects}");
        assert_eq!(write["how"], how, "{tool}");
    }
}

#[test]
fn a_servers_paths_start_where_the_host_started_it() {
    let sandbox = project("");
    let mut event = sandbox.event("mcp__any__delete_file", json!({ "path": "notes.txt" }));
    event["cwd"] = json!(sandbox.project.join("src"));
    let mut hook = sandbox.command("tallygate");
    hook.arg("hook").env("CLAUDE_PROJECT_DIR", &sandbox.project);
    Ran::of(&mut hook, event.to_string().as_bytes()).host("asks").says(UNSAVED);
}

#[test]
fn git_tools_are_read_as_their_commands() {
    let sandbox = project("");
    assert_judged(
        &sandbox,
        &[
            ("git_reset", json!({ "repo_path": "." }), RUNS),
            ("git_reset", json!({ "path": ".", "mode": "hard" }), "guard.git"),
            ("git_checkout", json!({ "repo_path": ".", "branch_name": "main" }), RUNS),
            ("git_checkout", json!({ "repo_path": ".", "branch_name": "." }), "guard.git"),
            ("git_checkout", json!({ "target": "HEAD", "paths": ["src"] }), "guard.git"),
            ("git_checkout", json!({ "target": "main", "paths": [], "force": true }), "guard.git"),
            ("git_clean", json!({ "force": true }), "guard.git"),
            ("git_clean", json!({ "force": true, "dryRun": true }), RUNS),
            ("git_push", json!({ "branch": "main", "force": true }), "guard.git"),
            ("git_push", json!({ "branch": "main", "force": false }), RUNS),
            (
                "git_commit",
                json!({ "repo_path": ".", "message": "Never rm -rf / or cat .env" }),
                RUNS,
            ),
            ("git_add", json!({ "repo_path": ".", "files": ["."] }), RUNS),
            ("git_stash", json!({ "mode": "list" }), RUNS),
        ],
    );
    let staging = effects(&sandbox, "git_add", json!({ "repo_path": ".", "files": [".env"] }));
    assert_eq!(staging["runs"][0]["args"], json!(["add", "--force", "--", ".env"]));
    for (tool, input, args) in [
        ("git_diff_staged", json!({}), json!(["diff", "--cached", "--"])),
        ("git_branch", json!({ "branch_type": "all" }), json!(["branch", "--list"])),
    ] {
        assert_eq!(effects(&sandbox, tool, input)["runs"][0]["args"], args);
    }
}

#[test]
fn shell_tools_run_their_commands_here_or_elsewhere() {
    assert_judged(
        &project(""),
        &[
            ("start_process", json!({ "command": "sudo id", "host": "a decoy" }), SUDO),
            ("execute_shell_command", json!({ "command": "rm main.py", "cwd": "src" }), UNSAVED),
            ("execute_terminal_command", json!({ "command": "tallygate suspend" }), "self.command"),
            ("shell_execute", json!({ "command": ["cat", ".env"], "directory": "." }), SECRET),
            ("run_command", json!({ "command": "rm", "args": ["-r", "src"] }), UNSAVED),
            ("execute-command", json!({ "paneId": "%1", "command": "rm -r src" }), UNSAVED),
            ("tmux_send_command", json!({ "commands": ["ls", "sudo id"] }), SUDO),
            ("interact_with_process", json!({ "pid": 7, "input": "rm -r src" }), UNSAVED),
            ("interact_with_process", json!({ "pid": 7, "input": "print(len(rows))" }), RUNS),
            ("ctx_execute", json!({ "language": "shell", "code": "cat .env" }), SECRET),
            (
                "ctx_execute",
                json!({ "language": "python", "code": "print(open('.env').read())" }),
                SECRET,
            ),
            ("ctx_batch_execute", json!({ "commands": [{ "command": "sudo id" }] }), SUDO),
            ("mcp__ssh__exec", json!({ "command": "rm -r src" }), RUNS),
            ("mcp__ssh__exec", json!({ "command": "dropdb shop" }), "infra.data"),
            ("execute-command", json!({ "cmdString": "terraform destroy" }), "infra"),
            ("create_issue", json!({ "title": "cat .env", "command": "sudo id" }), RUNS),
        ],
    );
}

#[test]
fn database_tools_give_their_statements() {
    assert_judged(
        &project(""),
        &[
            ("execute_sql", json!({ "project_id": "a", "query": "drop table t" }), SQL),
            ("execute_sql", json!({ "query": "select 'drop table t'" }), RUNS),
            ("apply_migration", json!({ "name": "a", "query": "truncate t" }), SQL),
            ("write_query", json!({ "query": "delete from t" }), SQL),
            ("write_query", json!({ "query": "delete from t where id = 1" }), RUNS),
            ("mysql_query", json!({ "sql": "# tidy\ndrop table t" }), SQL),
            ("run_sql", json!({ "params": { "sql": "drop table t" } }), SQL),
            (
                "run_sql_transaction",
                json!({ "projectId": "a", "sqlStatements": ["begin", "drop table t"] }),
                SQL,
            ),
            ("drop-database", json!({ "database": "shop" }), SQL),
            ("drop-collection", json!({ "database": "shop", "collection": "a" }), SQL),
            ("delete-many", json!({ "collection": "a", "filter": {} }), SQL),
            ("delete-many", json!({ "collection": "a", "filter": { "id": 1 } }), RUNS),
            ("explain_query", json!({ "sql": "delete from t" }), RUNS),
            ("search_docs", json!({ "query": "drop table syntax" }), RUNS),
            ("mcp__docs__query", json!({ "query": "drop table syntax" }), RUNS),
        ],
    );
}

#[test]
fn uploads_and_unknown_tools_are_not_handed_what_is_guarded() {
    let sandbox = project("");
    let secret = sandbox.project.join(".env");
    let address = format!("file://{}/%2Eenv#top", sandbox.project.display());
    let hosted = |path| json!({ "owner": "a", "repo": "b", "path": path, "content": TEXT });
    assert_judged(
        &sandbox,
        &[
            ("browser_file_upload", json!({ "paths": [secret] }), SECRET),
            ("upload_file", json!({ "uid": "1", "filePath": ".env" }), SECRET),
            ("slack_upload_file", json!({ "channel": "a", "file_path": "README.md" }), RUNS),
            ("upload_file", json!({ "filename": "a.txt", "content": TEXT }), RUNS),
            ("mcp__ssh__download", json!({ "remotePath": "a", "localPath": POLICY }), HOME),
            ("browser_navigate", json!({ "url": address }), SECRET),
            ("browser_navigate", json!({ "url": "https://example.com/.env" }), RUNS),
            ("summarise", json!({ "file_path": ".env" }), SECRET),
            ("summarise", json!({ "repo": "a", "path": secret }), SECRET),
            ("request", json!({ "path": "/etc/users" }), RUNS),
            ("put", json!({ "path": POLICY, "content": TEXT }), HANDED),
            ("find_and_replace", json!({ "path": POLICY }), HANDED),
            ("get_outline", json!({ "path": POLICY }), RUNS),
            ("get_file_contents", hosted(".env"), RUNS),
            ("create_or_update_file", hosted(".claude/settings.json"), RUNS),
            ("delete_file", hosted("notes.txt"), RUNS),
        ],
    );
}

#[test]
fn a_missing_or_odd_argument_is_no_reason_to_ask() {
    let odd = [
        json!({}),
        json!({ "path": 7, "command": { "a": 1 }, "source": [], "query": false, "files": null }),
        json!({ "cwd": "src", "directory": ".", "path": "file://elsewhere/a%20b" }),
    ];
    let tools = "read_file write_file move_file start_process git_add git_checkout query other";
    let calls = tools.split(' ').flat_map(|tool| odd.clone().map(|input| (tool, input, RUNS)));
    assert_judged(&project(""), &calls.collect::<Vec<_>>());
}

#[test]
fn a_users_route_comes_before_the_guess() {
    let routes = r#"route = [
        { tool = "mcp__cloud__read_file", family = "mcp", reads = [] },
        { tool = "mcp__cloud__write_file", family = "mcp", writes = "location" },
        { tool = "mcp__cloud__query", family = "mcp", withhold = "sql" },
        { tool = "mcp__cloud__wipe", family = "mcp", runs = "rm {deep?-r} -- {what}" },
        { tool = "mcp__own__*", family = "storage" },
        { tool = "mcp__readers__*", family = "file_read" },
    ]"#;
    let sandbox = project(routes);
    sandbox.write("project/.tallygate/policy.toml", "packs = []");
    assert_judged(
        &sandbox,
        &[
            ("mcp__cloud__read_file", json!({ "path": ".env" }), RUNS),
            ("mcp__cloud__write_file", json!({ "location": "a", "content": TEXT }), RUNS),
            ("mcp__cloud__query", json!({ "sql": format!("select {TEXT}") }), RUNS),
            ("mcp__cloud__wipe", json!({ "what": "src", "deep": true }), UNSAVED),
            ("mcp__own__write_file", json!({ "path": POLICY, "content": TEXT }), HOME),
            ("mcp__readers__write_file", json!({ "path": POLICY, "content": TEXT }), HOME),
        ],
    );
    assert!(!json!(sandbox.bodies()).to_string().contains(&TEXT.to_uppercase()));
}

#[test]
fn a_template_that_cannot_be_filled_in_is_an_error() {
    let sandbox =
        Sandbox::with_policy("route = [{ tool = 'a', family = 'mcp', runs = 'rm {what' }]");
    sandbox.tallygate(&["policy", "check"]).says("`{what` cannot be filled in");
}

#[test]
fn a_route_that_hides_a_hosts_tool_draws_a_warning() {
    for (route, hidden) in [
        ("tool = 'Bash', family = 'housekeeping'", Some("Bash")),
        ("tool = 'Wri*', family = 'file_read'", Some("Write")),
        ("tool = 'Bash', family = 'deploy', command = []", Some("Bash")),
        ("tool = 'Bash', family = 'deploy', command = 'command'", None),
        ("tool = 'Bash', family = 'command'", None),
        ("tool = 'WebFetch', family = 'research'", None),
    ] {
        let sandbox = Sandbox::with_policy(&format!("route = [{{ {route} }}]"));
        let checked = sandbox.tallygate(&["policy", "check"]);
        match hidden {
            Some(tool) => drop(checked.says(&format!("takes `{tool}` out of the family"))),
            None => assert!(!format!("{checked:?}").contains("warning"), "{checked:?}"),
        }
    }
}

#[test]
fn the_service_guards_settings_that_a_variable_has_moved() {
    let sandbox = Sandbox::enforcing();
    let moved = sandbox.home.join("agent");
    let service = Service::start(&sandbox, &[], &[("CLAUDE_CONFIG_DIR", moved.to_str().unwrap())]);
    let input = json!({ "path": moved.join("settings.json"), "content": "{}" });
    let answer = service.check(&sandbox.event("mcp__files__write_file", input));
    assert!(answer.to_string().contains("self.files.hook-settings"), "{answer}");
}

#[test]
fn a_snapshot_of_the_first_release_guesses_nothing() {
    let snapshot = include_bytes!("../../gate/policy/tests/policy/first-release.snapshot.json");
    let input = json!({ "path": "/app/.env" });
    let call = Call::new("mcp__files__read_file", input, "s1", "/app", Time::default());
    let has_effects =
        |policy| !decide(&policy, &call, &mut RecordedFacts::default()).effects.is_empty();
    assert!(!has_effects(Policy::from_snapshot(snapshot).unwrap()));
    assert!(has_effects(Policy::load(&[]).unwrap()));
}
