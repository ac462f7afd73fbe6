//! The evidence pack, through the hook. No command here is ever run.

#![allow(clippy::unwrap_used)]

mod ecosystems;
mod overrides;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

const POLICY: &str = "mode = \"enforce\"\npacks = [\"guard\", \"self\", \"evidence\"]\n";

fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_policy(POLICY);
    files.iter().for_each(|(name, text)| drop(sandbox.write(&format!("project/{name}"), text)));
    sandbox
}

fn with(mut event: Value, more: Value) -> Value {
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

/// The event of a call that the host reports as a success.
fn outcome(sandbox: &Sandbox, tool: &str, input: Value, response: Value) -> Value {
    with(
        sandbox.event(tool, input),
        json!({ "hook_event_name": "PostToolUse", "tool_response": response }),
    )
}

fn printed(sandbox: &Sandbox, command: &str, stdout: &str) -> Value {
    outcome(
        sandbox,
        "Bash",
        json!({ "command": command }),
        json!({ "stdout": stdout, "stderr": "", "interrupted": false }),
    )
}

fn fetched(sandbox: &Sandbox, url: &str, code: u16) -> Value {
    outcome(
        sandbox,
        "WebFetch",
        json!({ "url": url }),
        json!({ "code": code, "result": "A page", "url": url }),
    )
}

fn write(sandbox: &Sandbox, name: &str, content: &str) -> Value {
    sandbox.event("Write", json!({ "file_path": sandbox.project.join(name), "content": content }))
}

fn shell(sandbox: &Sandbox, command: &str) -> Value {
    sandbox.event("Bash", json!({ "command": command }))
}

fn turn(sandbox: &Sandbox, fields: Value) -> Ran {
    sandbox
        .hook(&with(json!({ "session_id": "session-1", "cwd": sandbox.project }), fields))
        .exits(0)
}

/// What one outcome adds to an empty ledger.
fn evidence_in(sandbox: &Sandbox, outcome: &Value) -> String {
    turn(sandbox, json!({ "hook_event_name": "SessionStart", "source": "clear" }));
    sandbox.hook(outcome).exits(0);
    let status = sandbox.tallygate(&["status", "--format", "json"]).json();
    let held = status["ledgers"][0]["evidence"].as_array().cloned().unwrap_or_default();
    let key = |one: &Value| {
        format!(
            "{}:{}",
            one["ecosystem"].as_str().unwrap_or("docs"),
            one["subject"].as_str().unwrap()
        )
    };
    held.iter().map(key).collect::<Vec<_>>().join(" ")
}

#[test]
fn after_its_remedy_in_the_projects_own_manager_the_same_command_passes() {
    for (lockfile, change, remedy) in [
        ("package-lock.json", "npm install zod@3", "npm view zod version"),
        ("pnpm-lock.yaml", "npx -y cowsay hello", "pnpm view cowsay version"),
        ("yarn.lock", "yarn create vite", "yarn info create-vite version"),
        (".yarnrc.yml", "yarn add zod", "yarn npm info zod --fields version"),
        ("bun.lock", "cd src && bun add zod", "bun info zod version"),
        ("requirements.txt", "python3 -m pip install 'Rich>=13'", "pip index versions Rich"),
        ("uv.lock", "uv add rich", "uvx pip index versions rich"),
        ("poetry.lock", "poetry add rich", "poetry run pip index versions rich"),
        ("Cargo.lock", "cargo install ripgrep", "cargo info ripgrep"),
        (
            "go.sum",
            "go get github.com/team/lib/sub@latest",
            "go list -m -versions github.com/team/lib",
        ),
        ("Brewfile", "env A=1 brew install jq", "brew info jq"),
    ] {
        let sandbox = project(&[(lockfile, "")]);
        sandbox
            .bash(change)
            .host("stops")
            .says("[evidence.dependency]")
            .says(&format!("`{remedy}`"));
        sandbox.bash(remedy).host("runs");
        sandbox.bash(change).host("stops");
        sandbox.hook(&printed(&sandbox, remedy, "1.2.3")).exits(0);
        sandbox.bash(change).host("runs");
    }
}

#[test]
fn edits_pass_after_their_remedies_and_replay_without_their_text() {
    let sandbox = project(&[("package.json", "{}"), ("pnpm-lock.yaml", "")]);
    sandbox.commit();
    let patch =
        "*** Begin Patch\n*** Add File: src/load.py\n+import yaml  # unrecorded\n*** End Patch";
    for (call, rule, remedy) in [
        (
            write(
                &sandbox,
                "package.json",
                r#"{"dependencies": {"zod": "~3.1.0"}, "unrecorded": 1}"#,
            ),
            "dependency",
            "pnpm view zod version",
        ),
        (
            write(&sandbox, "src/a.ts", "import ky from 'ky' // unrecorded"),
            "import",
            "pnpm view ky version",
        ),
        (
            sandbox.event("apply_patch", json!({ "command": patch })),
            "import",
            "pip index versions PyYAML",
        ),
        (
            write(&sandbox, "api/webhook.ts", "import 'stripe' // unrecorded"),
            "sensitive",
            "pnpm view stripe version",
        ),
    ] {
        sandbox.hook(&call).host("stops").says(&format!("[evidence.{rule}]")).says(remedy);
        sandbox.hook(&printed(&sandbox, remedy, "1.2.3")).exits(0);
        sandbox.hook(&call).host("runs");
    }
    assert!(!json!(sandbox.bodies()).to_string().contains("unrecorded"));
    std::fs::remove_dir_all(&sandbox.project).unwrap();
    sandbox.replays_identically();
}

#[test]
fn a_denial_names_every_uncovered_subject_and_no_other() {
    let sandbox = project(&[]);
    sandbox.hook(&printed(&sandbox, "npm view known version", "1.0.0"));
    let names: Vec<String> = (0..40).map(|number| format!("unknown-{number}")).collect();
    let denial =
        sandbox.bash(&format!("npm install known {}", names.join(" "))).host("stops").stderr;
    assert!(
        names.iter().all(|name| denial.contains(&format!("`npm view {name} version`"))),
        "{denial}"
    );
    assert!(!denial.contains("view known"));
    sandbox.bash("pip install known").host("stops");
}

#[test]
fn a_lookup_in_the_same_line_counts_only_if_its_failure_stops_the_change() {
    let sandbox = project(&[]);
    for (command, reaction) in [
        ("npm view zod version && echo found && npm install zod", "runs"),
        ("npm view zod version && npm install zod 2>&1 | tail -5", "runs"),
        ("npm view zod version && (cd src && npm install zod)", "runs"),
        ("npm view zod version; npm install zod", "stops"),
        ("npm view zod version || npm install zod", "stops"),
        ("npm view zod version | head -1 && npm install zod", "stops"),
        ("! npm view zod version && npm install zod", "stops"),
        ("true || npm view zod version && npm install zod", "stops"),
        ("echo $(npm view zod version) && npm install zod", "stops"),
        ("npm install zod && npm view zod version", "stops"),
        ("npm view other version && npm install zod", "stops"),
    ] {
        println!("{command}");
        sandbox.bash(command).host(reaction);
    }
}

#[test]
fn a_command_gives_evidence_only_if_its_lookup_really_worked() {
    let sandbox = project(&[]);
    for (command, output, expected) in [
        ("npm view zod description", "Schema validation", "npm:zod"),
        ("npm view zod version 2>/dev/null | head -1", "3.1.0", "npm:zod"),
        ("npm view a version; npm view b version", "1.0.0\n2.0.0", "npm:a npm:b"),
        ("cat node_modules/@scope/a/package.json", "{}", "npm:@scope/a"),
        ("cargo search error-stack", "error-stack = \"0.5.0\"", "cargo:error-stack"),
        ("curl -s https://zod.dev/api | head", "<title>Zod</title>", "docs:zod"),
        ("npm view fake version 2>&1 | tail -1", "npm error A log is in 2026.01.log", ""),
        ("npm view fake version 2>/dev/null | head", "", ""),
        ("npm view fake version 2>/dev/null; node -v", "v22.1.0", ""),
        ("npm view fake version || echo gone", "gone", ""),
        ("pip show fake rich", "WARNING: Package(s) not found: fake\nVersion: 13.0", ""),
        ("cargo search fake", "faker = \"0.1.0\"", ""),
        ("ls node_modules/fake 2>/dev/null || echo no", "no", ""),
        ("grep node_modules/fake .gitignore", "node_modules/fake", ""),
        ("curl -s https://zod.dev/nothing", "<html><title>404</title>", ""),
        ("echo npm view fake version 1.0", "npm view fake version 1.0", ""),
        ("node -v || npm view fake version", "v22.1.0", ""),
        ("npm view fake version >/dev/null; node -v", "v22.1.0", ""),
    ] {
        assert_eq!(
            evidence_in(&sandbox, &printed(&sandbox, command, output)),
            expected,
            "{command}"
        );
    }
    let lookup = printed(&sandbox, "npm view fake version", "1.0.0");
    for change in [
        json!({ "hook_event_name": "PostToolUseFailure" }),
        json!({ "tool_response": { "stdout": "started", "backgroundTaskId": "a" } }),
        json!({ "turn_id": "codex", "tool_response": "Something went wrong" }),
    ] {
        assert_eq!(evidence_in(&sandbox, &with(lookup.clone(), change.clone())), "", "{change}");
    }
}

#[test]
fn only_official_sources_vouch() {
    let sandbox = project(&[]);
    let text = |text: &str| json!([{ "type": "text", "text": text }]);
    let tool = |name: &str, input: Value, response: Value| outcome(&sandbox, name, input, response);
    for (event, expected) in [
        (fetched(&sandbox, "https://nextjs.org/docs/app", 200), "docs:next"),
        (fetched(&sandbox, "https://github.com/colinhacks/zod", 200), "docs:zod"),
        (fetched(&sandbox, "https://docs.rs/serde/latest/serde/", 200), "cargo:serde"),
        (fetched(&sandbox, "https://nextjs.org/docs/nothing", 404), ""),
        (fetched(&sandbox, "https://nextjs.org/docs/moved", 302), ""),
        (fetched(&sandbox, "https://github.com/stranger/zod", 200), ""),
        (fetched(&sandbox, "https://docs.zod.example/api", 200), ""),
        (fetched(&sandbox, "https://packages.example/zod", 200), ""),
        (
            tool(
                "mcp__context7__query-docs",
                json!({ "libraryId": "/vercel/next.js" }),
                text("Routing"),
            ),
            "docs:next",
        ),
        (
            tool(
                "mcp__context7__resolve-library-id",
                json!({ "libraryName": "made-up" }),
                text("/a/other"),
            ),
            "",
        ),
        (tool("mcp__plugin_stripe_stripe__search", json!({}), text("Charges")), "docs:stripe"),
        (tool("mcp__not-stripe__search", json!({}), text("Charges")), ""),
        (
            tool(
                "Read",
                json!({ "file_path": "node_modules/zod/a.js" }),
                json!({ "file": { "content": "a" } }),
            ),
            "npm:zod",
        ),
        (
            tool(
                "Glob",
                json!({ "pattern": "node_modules/fake/**" }),
                json!({ "filenames": [], "numFiles": 0 }),
            ),
            "",
        ),
    ] {
        assert_eq!(evidence_in(&sandbox, &event), expected, "{}", event["tool_input"]);
    }
}

#[test]
fn docs_cover_a_family_and_the_sensitive_files_that_rely_on_it() {
    let sandbox = project(&[]);
    let (deploy, migration) =
        (write(&sandbox, "vercel.json", "{}"), write(&sandbox, "migrations/1.sql", ""));
    sandbox.hook(&migration).host("stops");
    sandbox.hook(&fetched(&sandbox, "https://nextjs.org/docs", 200));
    sandbox.bash("npm install next @next/mdx").host("runs");
    sandbox.bash("npm install next-made-up").host("stops");
    sandbox.hook(&migration).host("runs");
    sandbox.hook(&deploy).host("stops").says("https://vercel.com/docs");
    sandbox.hook(&fetched(&sandbox, "https://vercel.com/docs", 200));
    sandbox.hook(&deploy).host("runs");
}

const EXTENDED: &str = r#"
[[evidence.family]]
name = "house"
npm = ["@house/*"]
sites = ["wiki.example/sdk"]

[[evidence.sensitive]]
class = "billing"
paths = ["ledger/**"]
"#;

#[test]
fn a_policy_extends_the_tables_but_an_untrusted_one_loosens_nothing() {
    let sandbox =
        project(&[(".tallygate/policy.toml", &format!("packs = [\"evidence\"]\n{EXTENDED}"))]);
    let docs = fetched(&sandbox, "https://wiki.example/sdk/start", 200);
    sandbox.hook(&docs);
    sandbox.bash("npm install @house/ui").host("stops");

    let sandbox = Sandbox::with_policy(&format!("{POLICY}{EXTENDED}"));
    sandbox.hook(&write(&sandbox, "Ledger/post.go", "")).host("stops").says("billing");
    sandbox.hook(&with(docs, json!({ "cwd": sandbox.project })));
    sandbox.bash("npm install @house/ui").host("runs");
}

#[test]
fn an_exception_lifts_one_subject() {
    let exception = "[[exception]]\nrule = \"evidence.dependency\"\nwhen = 'subject.name.startsWith(\"@house/\")'\nreason = \"Ours\"\n";
    let sandbox = Sandbox::with_policy(&format!("{POLICY}{exception}"));
    sandbox.bash("npm install @house/ui").host("runs");
    sandbox.bash("npm install @house/ui zod").host("stops").says("npm view zod version");
}

#[test]
fn text_that_the_shell_writes_is_read_like_any_edit() {
    let sandbox = project(&[("requirements.txt", "kept\n")]);
    sandbox.commit();
    let denial = sandbox.bash("echo kept >> requirements.txt; echo rich | tee -a requirements.txt");
    denial.host("stops").says("evidence for rich.");
    sandbox.bash("cat > load.py <<'END'\nimport kept, yaml\nEND").host("stops").says("PyYAML");
    sandbox.bash("printf '# why\\n' >> requirements.txt").host("runs");
}

#[test]
fn what_cannot_be_read_goes_to_a_person() {
    let sandbox = project(&[("package.json", "{}")]);
    sandbox.commit();
    sandbox.bash("npm install \"$(cat wanted)\"").host("asks").says("[evidence.unreadable]");
    sandbox.bash("sed -i 's/{}/{\"dependencies\":{\"a\":\"1\"}}/' package.json").host("asks");
    sandbox.bash("cat wanted | xargs npm install").host("asks").says("piped");
    sandbox.bash("pip freeze > requirements.txt").host("runs");
}

#[test]
fn init_lists_the_users_registries_and_none_of_their_credentials() {
    let sandbox = project(&[]);
    sandbox.write(".npmrc", "\u{feff}@house:registry=https://npm.example/house/\r\n//npm.example/:_authToken=SECRET\r\nproxy=http://proxy.example\r\n");
    sandbox.write(
        ".config/pip/pip.conf",
        "[global]\nextra-index-url =\n  https://dev:SECRET@py.example/simple\n",
    );
    sandbox.write(
        ".cargo/config.toml",
        "[registries.house]\nindex = \"sparse+https://cargo.example/\"\ntoken = \"SECRET\"\n",
    );
    // With no programs to ask, only the files count.
    let init = || {
        Ran::of(sandbox.command("tallygate").env("PATH", &sandbox.project).arg("init"), b"")
            .exits(0)
    };
    let (said, policy) = (init(), sandbox.read(".tallygate/policy.toml"));
    assert!(policy.starts_with(POLICY) && !policy.contains("proxy"), "{policy}");
    assert!(!format!("{said:?}{policy}").contains("SECRET"));
    init();
    assert_eq!(sandbox.read(".tallygate/policy.toml"), policy);

    for (url, expected) in [
        ("https://npm.example/house/@house%2fui", "npm:@house/ui"),
        ("https://py.example/simple/house_sdk/", "python:house-sdk"),
        ("https://cargo.example/ho/us/house", "cargo:house"),
    ] {
        assert_eq!(evidence_in(&sandbox, &fetched(&sandbox, url, 200)), expected);
    }
}

#[test]
fn the_ledger_belongs_to_the_session() {
    let sandbox = project(&[]);
    let change = shell(&sandbox, "npm install zod");
    sandbox.hook(&with(
        printed(&sandbox, "npm view zod version", "3.1.0"),
        json!({ "agent_id": "helper" }),
    ));
    sandbox.tallygate(&["status"]).says("session session-1").says("npm:zod, from npm");
    sandbox.hook(&with(change.clone(), json!({ "session_id": "session-2" }))).host("stops");
    for source in ["compact", "resume"] {
        turn(&sandbox, json!({ "hook_event_name": "SessionEnd" }));
        turn(&sandbox, json!({ "hook_event_name": "SessionStart", "source": source }));
        std::fs::remove_dir_all(sandbox.store().join("sessions")).unwrap();
        sandbox.hook(&change).host("runs");
    }
    turn(&sandbox, json!({ "hook_event_name": "SessionStart", "source": "clear" }));
    sandbox.hook(&change).host("stops");
    sandbox.replays_identically();
}
