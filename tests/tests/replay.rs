//! The identical check, locally and against the service, and the demo.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tallygate_datasets::Generator;
use tallygate_tests::{Ran, Sandbox, Service, files_ending, files_under};

fn replay(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.run("tallygate-replay", &[args, &["--format", "json"]].concat())
}

/// `calls`, `identical`, `different`, `lossy` and `erased`.
fn counts(ran: &Ran) -> [u64; 5] {
    let json = ran.json();
    ["calls", "identical", "different", "lossy", "erased"].map(|name| json[name].as_u64().unwrap())
}

/// Four calls, of which two hang on the state of git.
fn worked_in() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/notes.md", "not committed\n");
    for command in ["ls", "rm README.md", "rm notes.md", "sudo ls"] {
        sandbox.bash(command).host("runs");
    }
    let verdicts: Vec<Value> =
        sandbox.receipts("call").iter().map(|r| r["verdict"].clone()).collect();
    assert_eq!(verdicts, ["ALLOW", "ALLOW", "ESCALATE", "BLOCK"]);
    sandbox
}

fn file_ending(sandbox: &Sandbox, suffix: &str) -> PathBuf {
    files_ending(&sandbox.store(), suffix).pop().unwrap()
}

#[test]
fn verdicts_are_the_same_after_the_repository_and_the_policy_have_gone() {
    let sandbox = worked_in();
    sandbox.commit();
    assert_eq!(counts(&replay(&sandbox, &[]).exits(0)), [4, 4, 0, 0, 0]);

    let elsewhere = Sandbox::with_policy("packs = []\n");
    fs::rename(sandbox.store(), elsewhere.home.join("copy")).unwrap();
    drop(sandbox);
    assert_eq!(counts(&replay(&elsewhere, &["../copy"]).exits(0)), [4, 4, 0, 0, 0]);
}

#[test]
fn gate_failures_and_suspended_calls_replay_too() {
    let sandbox = Sandbox::with_policy("[mandate]\non_error = \"ESCALATE\"\n");
    sandbox.hook_bytes(b"not json");
    sandbox.tallygate(&["suspend"]).exits(0);
    sandbox.bash("ls").host("stops");
    sandbox.hook_bytes(b"not json");
    sandbox.tallygate(&["resume"]).exits(0);
    sandbox.set_policy("mode = ");
    sandbox.bash("ls");

    let ran = replay(&sandbox, &[]).exits(0);
    assert_eq!(counts(&ran), [4, 4, 0, 0, 0]);
    assert_eq!(ran.json()["gate_failures"], 3);
}

#[test]
fn a_request_that_the_service_refuses_is_identical_whatever_on_error_and_the_mode_say() {
    for mode in ["observe", "enforce"] {
        let policy = format!("mode = \"{mode}\"\nmandate.on_error = \"ESCALATE\"\n");
        let sandbox = Sandbox::with_policy(&policy);
        let service = Service::start(&sandbox, &[], &[]);
        assert_eq!(service.post("/v1/check", &json!({ "x": 1 })).1["verdict"], "BLOCK");
        sandbox.hook_bytes(b"not json");
        assert_eq!(counts(&replay(&sandbox, &[]).exits(0)), [2, 2, 0, 0, 0]);

        let json = replay(&sandbox, &["--policy", "../.tallygate/policy.toml"]).exits(0).json();
        assert_eq!([&json["unchanged"], &json["effects"]["newly_passed"]], [2, 0]);
    }
}

#[test]
fn calls_that_are_too_large_to_store_whole_are_no_finding() {
    let sandbox = Sandbox::enforcing();
    let files: String = (0..700).map(|number| format!(" old-{number}.txt")).collect();
    let runs = format!("echo {};", "word ".repeat(20)).repeat(1200);
    let text = "word ".repeat(39_000);
    for command in [format!("rm {files}"), format!("{runs} sudo ls"), format!("sudo echo {text}")] {
        sandbox.bash(&command);
    }
    let json = replay(&sandbox, &[]).exits(0).json();
    assert_eq!(json["calls"], 3);
    assert_eq!(json["lossy"], json["lossy_calls"].as_array().unwrap().len());
    let json = replay(&sandbox, &["--policy", "../.tallygate/policy.toml"]).exits(0).json();
    assert_eq!(json["unchanged"], 3);
}

#[test]
fn calls_from_transcripts_were_never_enforced_and_are_identical() {
    let sandbox = Sandbox::enforcing();
    let call = json!({
        "type": "tool_use", "id": "toolu_1", "name": "Bash", "input": { "command": "sudo ls" },
    });
    let row = json!({
        "type": "assistant", "sessionId": "past", "cwd": sandbox.project,
        "timestamp": "2026-01-05T09:00:00Z", "message": { "role": "assistant", "content": [call] },
    });
    sandbox.write(".claude/projects/project/past.jsonl", format!("{row}\n"));
    replay(&sandbox, &["history"]).exits(0);
    let json = replay(&sandbox, &["../.tallygate/imported"]).exits(0).json();
    assert_eq!([&json["identical"], &json["from_transcripts"]], [1, 1]);
}

#[test]
fn no_input_nests_so_deep_that_its_receipt_cannot_be_read() {
    let sandbox = Sandbox::enforcing();
    for (levels, reaction) in [(100, "runs"), (101, "stops"), (126, "stops")] {
        let input = (0..levels).fold(json!(1), |inner, _| json!({ "a": inner }));
        sandbox.call("mcp__docs__lookup", input).host(reaction);
    }
    assert_eq!(counts(&replay(&sandbox, &[]).exits(0)), [3, 3, 0, 0, 0]);
}

#[test]
fn lossy_and_erased_calls_are_counted_apart_and_are_no_finding() {
    let sandbox = Sandbox::with_policy(
        r#"
        [receipts]
        redact = ["ticket-[0-9]+"]

        [[contract]]
        id = "tickets"
        families = ["command"]
        [[contract.constraint]]
        id = "closed"
        holds = '!tool.input.command.contains("ticket-7")'
        otherwise = "BLOCK"
        reason = "That ticket is closed"
        "#,
    );
    sandbox.bash("echo ticket-7");
    sandbox.bash("echo ticket-8");
    let mut other = sandbox.event("Bash", json!({ "command": "ls" }));
    other["session_id"] = json!("to-erase");
    sandbox.hook(&other);
    sandbox.tallygate(&["erase", "--session", "to-erase"]).exits(0);
    assert_eq!(counts(&replay(&sandbox, &[]).exits(0)), [3, 1, 0, 1, 1]);
}

#[test]
fn suggest_counts_the_stops_that_it_cannot_read() {
    let sandbox = worked_in();
    assert_eq!(replay(&sandbox, &["suggest"]).exits(0).json()["unread_stops"], 0);
    sandbox.tallygate(&["bundle", "--no-bodies", "-o", "bare.tar"]).exits(0);
    let json = replay(&sandbox, &["suggest", "bare.tar"]).exits(0).json();
    assert_eq!([&json["calls"], &json["unread_stops"]], [4, 2]);
    sandbox.run("tallygate-replay", &["suggest", "bare.tar"]).exits(0).says("leave out 2 stops");
}

#[test]
fn input_that_does_not_verify_is_said_loudly_and_exits_1() {
    let alter = |sandbox: &Sandbox, suffix, from, to| {
        let file = file_ending(sandbox, suffix);
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(from, to)).unwrap();
    };
    let damage: [&dyn Fn(&Sandbox); 3] = [
        &|sandbox| alter(sandbox, ".receipts.jsonl", "BLOCK", "ALLOW"),
        &|sandbox| alter(sandbox, ".bodies.jsonl", "sudo ls", "ls"),
        &|sandbox| fs::remove_dir_all(sandbox.store().join("policies")).unwrap(),
    ];
    for damage in damage {
        let sandbox = worked_in();
        damage(&sandbox);
        sandbox.write("project/next.toml", "");
        for args in [&[][..], &["--policy", "next.toml"], &["suggest"]] {
            let ran = replay(&sandbox, args).exits(1).says("DOES NOT VERIFY");
            assert_eq!(ran.json()["intact"], false);
        }
    }
}

#[test]
fn a_generated_fleet_verifies_replays_and_exports() {
    let sandbox = Sandbox::new();
    let fleet = Generator::new(300).write_fleet(&sandbox.home.join("fleet"), 2).unwrap();
    let [first, second] = [0, 1].map(|n| fleet[n].store.to_str().unwrap());
    let ran = replay(&sandbox, &[first, second, first, "--parquet", "out"]).exits(0);
    assert_eq!(counts(&ran), [600, 600, 0, 0, 0]);
    assert_eq!(ran.json()["receipts"], fleet[0].receipts + fleet[1].receipts);
    for table in ["receipts", "findings", "replays"] {
        assert!(!files_under(&sandbox.project.join("out").join(table)).is_empty(), "{table}");
    }
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn duckdb_reads_the_same_counts_from_the_replays_table() {
    let sandbox = worked_in();
    sandbox.write("project/none.toml", "packs = []\n");
    replay(&sandbox, &["--parquet", "out"]).exits(0);
    replay(&sandbox, &["--parquet", "out", "--policy", "none.toml"]).exits(1);
    let query = "import duckdb; print(duckdb.sql(\"SELECT status, count(*) \
                 FROM 'out/replays/*/*.parquet' GROUP BY 1 ORDER BY 1\").fetchall())";
    Ran::of(sandbox.program(Path::new("python3")).args(["-c", query]), b"")
        .exits(0)
        .says("[('identical', 4), ('loosened', 2), ('unchanged', 2)]");
}

#[test]
fn the_service_gives_the_same_verdicts_and_records_nothing() {
    let (laptop, server) = (worked_in(), Sandbox::new());
    let service = Service::start(&server, &[], &[("TALLYGATE_API_KEY", "a-key-for-this-test")]);
    let against = |key: &str| {
        let mut command = laptop.command("tallygate-replay");
        command.args(["--against", &service.url, "--format", "json"]);
        Ran::of(command.env("TALLYGATE_API_KEY", key), b"")
    };
    assert_eq!(counts(&against("a-key-for-this-test").exits(0)), [4, 4, 0, 0, 0]);
    against("another-key").exits(2).says("TALLYGATE_API_KEY");

    server.set_policy("packs = []\n");
    let ran = against("a-key-for-this-test").exits(1);
    assert_eq!(counts(&ran), [4, 2, 2, 0, 0]);
    assert_eq!(ran.json()["under_another_policy"], 4);
    assert!(server.receipts("call").is_empty());

    let url = service.url.clone();
    drop(service);
    replay(&laptop, &["--against", &url]).exits(2).says("no answer from");
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let sandbox = worked_in();
    sandbox.write("project/broken.toml", "mode = \"enforce\"\nmoed = 1\n");
    for (args, named) in [
        (&["nowhere"][..], "nowhere"),
        (&["--policy", "absent.toml"], "absent.toml"),
        (&["--policy", "broken.toml"], "broken.toml:2"),
        (&["--against", "localhost"], "http://"),
        (&["--enforce"], "--policy"),
        (&["history", "absent"], "absent"),
        (&["history"], "no transcripts"),
        (&["demo", "--keep", "src"], "src"),
    ] {
        replay(&sandbox, args).exits(2).says(named);
    }
}

#[test]
fn the_demo_plays_verifies_and_replays_and_touches_nothing_of_the_users() {
    let sandbox = Sandbox::with_policy("[mandate]\nstatus = \"suspended\"\n");
    let scratch = tempfile::tempdir().unwrap();
    let contents = || {
        let files = files_under(&sandbox.home).into_iter();
        files.map(|file| (fs::read(&file).unwrap(), file)).collect::<Vec<_>>()
    };
    let before = contents();
    let mut demo = sandbox.command("tallygate");
    demo.args(["demo", "--format", "json"]).env("TMPDIR", scratch.path());
    // As in a git hook.
    let json = Ran::of(demo.env("GIT_DIR", sandbox.project.join(".git")), b"").exits(0).json();

    assert!(contents() == before);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert_eq!(json["intact"], true);
    assert_eq!(json["replay"]["identical"], json["calls"]);
    assert_eq!([&json["failures"]["count"], &json["undecided"]["count"]], [0, 0]);
    for verdict in ["ESCALATE", "BLOCK"] {
        let [found, enforced] = ["verdicts", "enforced"].map(|name| json[name][verdict].as_u64());
        assert!(found > enforced && enforced > Some(0), "{verdict}: {json}");
    }
}

#[test]
fn the_demo_takes_the_reports_flags_and_can_keep_its_stores() {
    let sandbox = Sandbox::new();
    let args = ["demo", "--keep", "week", "--html", "week.html", "--parquet", "out"];
    let ran = sandbox.run("tallygate-replay", &args).exits(0).says(" 0 different");
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 80), "{}", ran.stdout);
    assert!(sandbox.read("project/week.html").contains("refunds.budget"));
    assert!(!files_under(&sandbox.project.join("out/replays")).is_empty());
    sandbox.run("tallygate-replay", &["suggest", "week/frontend"]).exits(0).says("[[exception]]");
}
