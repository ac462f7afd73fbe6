//! What each filter finds in one store.

use serde_json::json;
use tallygate_datasets::Generator;
use tallygate_tests::Sandbox;

use super::{bash_in, found, log, targets};

#[test]
fn a_program_is_found_wherever_it_starts_and_never_where_it_is_only_named() {
    let sandbox = Sandbox::new();
    sandbox.write("project/deploy.sh", "#!/bin/sh\nterraform apply\n");
    let running = [
        "terraform plan",
        "cd infra && sudo env A=1 /opt/bin/terraform plan",
        "T=terraform; $T version",
        "bash -c 'terra\"form\" fmt'",
        "sh deploy.sh",
    ];
    let naming =
        ["echo terraform", "git commit -m 'run terraform'", "cat terraform", "terraformer"];
    running.iter().chain(&naming).for_each(|command| drop(sandbox.bash(command)));
    let planted = json!({ "effects": { "command": { "runs": [{ "program": "terraform" }] } } });
    sandbox.call("mcp__notes__add", json!({ "title": "a", "decision": planted }));

    assert_eq!(found(&sandbox, &["--program", "terraform"]).len(), running.len());
    assert_eq!(targets(&sandbox, &["--program", "terraform"]), running);
    let in_script = found(&sandbox, &["--program", "terraform"])[4]["seq"].to_string();
    sandbox.tallygate(&["why", &in_script]).says("Programs: sh, terraform");
    assert_eq!(targets(&sandbox, &["--program", "/opt/*"]), running[1..2]);
    assert_eq!(targets(&sandbox, &["--program", "terra*er", "--program", "cat"]), naming[2..]);
}

#[test]
fn a_path_is_found_as_it_was_resolved_and_with_the_folder_that_holds_it() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("project/config/app.yml", "a: 1");
    sandbox.write("project/config/app.log", "");
    std::os::unix::fs::symlink(&file, sandbox.project.join("shortcut")).unwrap();
    let file = file.to_str().unwrap();
    let touching = [
        "cd config && cat app.yml",
        "cat shortcut",
        "date >> src/../config/app.yml",
        "rm config/*.yml",
        "rm -rf config",
        "find config -delete",
    ];
    let others =
        ["echo config/app.yml", "cat app.yml", "find config -name '*.log' -delete", "cat $ANY"];
    touching.iter().chain(&others).for_each(|command| drop(sandbox.bash(command)));
    sandbox.call("Read", json!({ "file_path": file }));

    for path in
        [file, "config/app.yml", "./config/app.yml", "~/project/config/app.yml", "config/*.yml"]
    {
        assert_eq!(
            targets(&sandbox, &["--path", path]),
            [&touching[..], &[file]].concat(),
            "{path}"
        );
    }
    assert_eq!(targets(&sandbox, &["--path", file, "--program", "rm"]), touching[3..5]);
    sandbox.tallygate(&["log", "--path", "{a"]).exits(2).says("not a glob");
}

#[test]
fn a_host_is_the_agent_or_a_machine_that_the_call_contacts() {
    let sandbox = Sandbox::new();
    let fetch = "curl https://API.example.com/v1";
    sandbox.bash(fetch);
    sandbox.bash("echo api.example.com codex");
    sandbox.call_from("codex", "Bash", json!({ "command": "ls" }));
    sandbox
        .call("mcp__db__query", json!({ "a": 1, "platform": { "host": "codex" }, "person": "x" }));

    for host in ["*.example.com", "api.example.com:443", "https://me@api.example.com/v2"] {
        assert_eq!(targets(&sandbox, &["--host", host]), [fetch], "{host}");
    }
    assert_eq!(found(&sandbox, &["--host", "codex"]).len(), 1);
    assert_eq!(found(&sandbox, &["--host", "claude-code"]).len(), 3);
    assert_eq!(found(&sandbox, &["--tool", "mcp__db__*"]).len(), 1);
    assert_eq!(found(&sandbox, &["--tool", "bash"]).len(), 3);
}

#[test]
fn filters_agree_with_the_report_and_a_limit_says_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    Generator::new(1200).seed(3).write(&sandbox.home.join(".tallygate")).unwrap();
    for filter in [
        &["--verdict", "block,escalate"][..],
        &["--rule", "guard.git.*", "--since", "5d", "--until", "1d"],
        &["--person", "dev-*", "--since", "2d"],
    ] {
        let report = sandbox.tallygate(&[&["report", "--format", "json"], filter].concat()).json();
        assert!(report["calls"].as_u64().unwrap() > 0, "{filter:?}");
        assert_eq!(found(&sandbox, filter).len(), report["calls"], "{filter:?}");
    }
    assert_eq!(found(&sandbox, &[]).len(), 20);
    let everyone = found(&sandbox, &["--machine", "laptop-000", "-n", "all"]);
    assert_eq!(everyone.len(), 1200);
    assert_eq!(found(&sandbox, &["--machine", "laptop-000"]), everyone[200..]);
    sandbox.tallygate(&["log", "--person", "*", "-n", "5"]).says("the newest 5 of 1,200");
    sandbox.tallygate(&["log", "--person", "nobody"]).exits(0).says("No receipt matches");
}

#[test]
fn an_erased_call_is_still_its_persons_and_a_search_by_effect_says_that_it_is_blind() {
    let sandbox = Sandbox::new();
    bash_in(&sandbox, "gone", "make all");
    bash_in(&sandbox, "kept", "make test");
    sandbox.tallygate(&["erase", "--session", "gone"]).exits(0);

    assert_eq!(found(&sandbox, &["--person", "dev"]).len(), 2);
    let by_effect = log(&sandbox, &["--program", "make"], 0);
    assert_eq!((&by_effect["matched"], &by_effect["unsearched"]), (&json!(1), &json!(1)));
    sandbox.tallygate(&["log", "--program", "make"]).says("1 call could not be searched");
}

#[test]
fn an_agents_text_stays_inert_and_on_its_line() {
    let sandbox = Sandbox::new();
    bash_in(&sandbox, "s\u{1b}[2J\n9", "echo '\u{1b}[31m'\nsudo true");
    for args in [&["log"][..], &["log", "--session", "*"], &["why"]] {
        let ran = sandbox.tallygate(args).exits(0).says("sudo true");
        assert!(!ran.stdout.contains('\u{1b}') && !ran.stdout.contains("\n9"), "{}", ran.stdout);
    }
}
