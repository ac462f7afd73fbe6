//! The evidence pack, through the hook. No command here is ever run.

#![allow(clippy::unwrap_used)]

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

fn replays_exactly(sandbox: &Sandbox) {
    let replayed = sandbox.run("tallygate-replay", &["--format", "json"]).exits(0).json();
    assert_eq!(replayed["identical"], sandbox.receipts("call").len());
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
    replays_exactly(&sandbox);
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
    replays_exactly(&sandbox);
}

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
    replays_exactly(&sandbox);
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

#[test]
fn each_further_manager_has_a_remedy_that_counts_only_if_it_finds_the_package() {
    let table = "| Package ID | Version |\n| ---------- | ------- |\n| Serilog    | 4.0.0   |";
    for (file, change, remedy, found, absent) in [
        (
            "Gemfile",
            "bundle add pg",
            "gem specification --remote pg version",
            "version: 1.5.9",
            "ERROR:  No gem matching 'pg (>= 0)' found",
        ),
        (
            "composer.json",
            "composer require psr/log:^3",
            "composer show --all psr/log",
            "name : psr/log",
            "",
        ),
        (
            "App.csproj",
            "dotnet add package Serilog",
            "dotnet package search Serilog --exact-match",
            table,
            "Source: feed\nNo results found.",
        ),
        (
            "environment.yml",
            "conda install -c bioconda bwa",
            "conda search bwa -c bioconda",
            "Loading channels: done\nbwa  0.7.18  h1  bioconda",
            "No match found for: bwa. Search: *bwa*\nbwa-mem2  2.2.1  h1  bioconda",
        ),
        (
            "environment.yml",
            "micromamba install jq",
            "micromamba search jq",
            " Name     jq\n Version  1.8.1",
            "No entries matching \"jq\" found",
        ),
        (
            "pdm.lock",
            "pdm add rich",
            "pdm show rich",
            "Name: rich\nLatest version: 14.0.0",
            "WARNING: No match found for the package 'rich'",
        ),
        (
            "Pipfile",
            "pipenv install rich",
            "pipenv run pip index versions rich",
            "rich (14.0.0)",
            "ERROR: No matching distribution found for rich",
        ),
        (
            "deno.json",
            "deno add npm:chalk",
            "deno info npm:chalk",
            "npm:/chalk@5.4.1",
            "error: npm package 'chalk' does not exist.",
        ),
        (
            "deno.json",
            "deno add jsr:@oak/oak",
            "deno info jsr:@oak/oak",
            "type: TypeScript",
            "error: module could not be found",
        ),
        ("package.json", "npx jsr add @oak/oak", "npx jsr info @oak/oak", "@oak/oak@17.1.4", ""),
        (
            "yarn.lock",
            "npx expo install expo-camera",
            "yarn info expo-camera version",
            "16.0.0",
            "",
        ),
        ("package-lock.json", "ng add @ngrx/store", "npm view @ngrx/store version", "19.0.0", ""),
    ] {
        let sandbox = project(&[(file, "")]);
        sandbox.bash(remedy).host("runs");
        sandbox.hook(&printed(&sandbox, remedy, absent)).exits(0);
        sandbox.bash(change).host("stops").says(&format!("`{remedy}`"));
        sandbox.hook(&printed(&sandbox, remedy, found)).exits(0);
        sandbox.bash(change).host("runs");
        replays_exactly(&sandbox);
    }
}

#[test]
fn a_packages_page_on_its_public_registry_vouches_for_it_alone() {
    let sandbox = project(&[]);
    for (page, expected) in [
        ("www.npmjs.com/package/@scope/a/v/1.0.0?activeTab=readme", "npm:@scope/a"),
        ("pypi.org/project/Rich/13.0.0/#files", "python:rich"),
        ("pypi.org/pypi/rich/json", "python:rich"),
        ("crates.io/crates/serde_json/versions", "cargo:serde-json"),
        ("docs.rs/crate/rand/latest", "cargo:rand"),
        ("pkg.go.dev/github.com/a/b@v1.2.0/sub", "go:github.com/a/b go:github.com/a/b/sub"),
        ("pkg.go.dev/gorm.example/driver/pg", "go:gorm.example/driver/pg"),
        ("rubygems.org/gems/pg/versions/1.5.9", "gem:pg"),
        ("packagist.org/packages/psr/log", "composer:psr/log"),
        ("www.nuget.org/packages/Newtonsoft.Json/13.0.3", "nuget:newtonsoft.json"),
        ("anaconda.org/conda-forge/numpy", "conda:numpy"),
        ("anaconda.org/channels/bioconda/packages/bwa/overview", "conda:bwa"),
        ("jsr.io/@std/path@1.0.0/doc", "jsr:@std/path"),
        ("formulae.brew.sh/formula/jq", "brew:jq"),
        ("www.npmjs.com/search?q=zod", ""),
        ("www.npmjs.com/products", ""),
        ("pypi.org/help", ""),
        ("pypi.org.example/project/rich", ""),
        ("crates.io/keywords/json", ""),
        ("pkg.go.dev/net/http", ""),
        ("packagist.org/packages/psr", ""),
        ("anaconda.org/conda-forge", ""),
        ("jsr.io/docs/using-packages", ""),
    ] {
        let fetch = |code| fetched(&sandbox, &format!("https://{page}"), code);
        assert_eq!(evidence_in(&sandbox, &fetch(200)), expected, "{page}");
        assert_eq!(evidence_in(&sandbox, &fetch(404)), "", "{page}");
    }
}

#[test]
fn go_and_rust_imports_and_further_manifests_pass_after_their_remedies() {
    let sandbox = project(&[("go.mod", "module example.com/app"), ("Cargo.toml", "[package]")]);
    for (file, text, remedy) in [
        ("main.go", "import \"github.com/a/b/v2/sub\"", "go list -m -versions github.com/a/b/v2"),
        ("src/main.rs", "use serde_json::Value;", "cargo info serde_json"),
        ("Gemfile", "gem 'pg'", "gem specification --remote pg version"),
    ] {
        let call = write(&sandbox, file, text);
        sandbox.hook(&call).host("stops").says(&format!("`{remedy}`"));
        sandbox.hook(&printed(&sandbox, remedy, "1.2.3")).exits(0);
        sandbox.hook(&call).host("runs");
    }
    replays_exactly(&sandbox);
}

#[test]
fn a_sensitive_files_remedy_is_its_own_vendors_docs() {
    for (file, docs) in [
        ("infra/main.tf", "https://developer.hashicorp.com/terraform"),
        ("k8s/web.yaml", "https://kubernetes.io/docs"),
        (".gitlab-ci.yml", "https://docs.gitlab.com"),
        ("db/migrate/1_users.rb", "https://guides.rubyonrails.org"),
        ("drizzle/0000_init.sql", "https://orm.drizzle.team"),
    ] {
        let sandbox = project(&[]);
        sandbox.hook(&write(&sandbox, &format!("tests/fixtures/{file}"), "")).host("runs");
        sandbox.hook(&write(&sandbox, file, "")).host("stops").says(docs);
        sandbox.hook(&fetched(&sandbox, docs, 200));
        sandbox.hook(&write(&sandbox, file, "")).host("runs");
    }
}

#[test]
fn a_policys_own_paths_have_only_its_own_exemptions() {
    let exempt = "[evidence]\nexempt = ['*.txt']\n";
    let sandbox = Sandbox::with_policy(&format!("{POLICY}{exempt}{EXTENDED}"));
    sandbox.hook(&write(&sandbox, "ledger/tests/post.go", "")).host("stops");
    sandbox.hook(&write(&sandbox, "ledger/notes.txt", "")).host("runs");
}

#[test]
fn deno_updates_the_package_for_which_a_name_stands() {
    let sandbox = project(&[("deno.json", r#"{"imports": {"oak": "jsr:@oak/oak@17"}}"#)]);
    sandbox.bash("deno update oak").host("stops").says("`deno info jsr:@oak/oak`");
    sandbox.bash("deno info jsr:@oak/oak && deno update oak").host("runs");
}
