//! From the hook's receipts to the report and its Parquet.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, documented_queries};

const RULES: &str = r#"
packs = []

[[contract]]
id = "team"
families = ["command"]

[[contract.constraint]]
id = "wipe"
holds = '!tool.input.command.startsWith("wipe")'
otherwise = "BLOCK"
reason = "Wiping is not allowed"

[[contract.constraint]]
id = "publish"
holds = '!tool.input.command.startsWith("publish")'
otherwise = "ESCALATE"
reason = "Publishing needs a person"
"#;

fn report(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.run("tallygate-report", args)
}

fn figures(sandbox: &Sandbox, args: &[&str]) -> Value {
    report(sandbox, &[args, &["--format", "json"]].concat()).exits(0).json()
}

/// Tells the hook that the call of `event` has run.
fn outcome(sandbox: &Sandbox, mut event: Value) {
    event["hook_event_name"] = json!("PostToolUse");
    event["tool_response"] = json!({ "stdout": "" });
    sandbox.hook(&event).exits(0);
}

/// Two allows, one ask, two blocks, and a call that the hook never saw.
fn observed() -> Sandbox {
    let sandbox = Sandbox::with_policy(RULES);
    for command in ["ls", "publish notes", "wipe drafts", "wipe notes"] {
        let event = sandbox.event("Bash", json!({ "command": command }));
        sandbox.hook(&event).host("runs");
        outcome(&sandbox, event);
    }
    sandbox.call("mcp__crm__find", json!({ "query": "acme" })).host("runs");
    outcome(&sandbox, sandbox.event("Bash", json!({ "command": "date" })));
    sandbox
}

#[test]
fn what_ran_in_observe_mode_is_reported_as_what_enforcement_would_have_stopped() {
    let sandbox = observed();
    let figures = figures(&sandbox, &["--since", "1h", "--session", "session-1"]);
    assert_eq!(figures["verdicts"], json!({ "ALLOW": 2, "ESCALATE": 1, "BLOCK": 2 }));
    assert_eq!(figures["enforced"], json!({ "ESCALATE": 0, "BLOCK": 0 }));
    assert_eq!(figures["undecided"]["count"], 1);

    let ran = sandbox.tallygate(&["report"]).exits(0).says("would have interrupted 3 of 5 calls");
    ran.says("team.wipe").says("wipe notes").says("mcp__crm__find");
}

#[test]
fn the_printed_block_promotes_the_rule_and_the_report_shows_the_change() {
    let sandbox = observed();
    let lenient = ["--min-days", "1", "--min-calls", "5", "--max-rate", "20"];
    let printed = report(&sandbox, &lenient).exits(0).stdout;
    let block = printed.lines().skip_while(|line| line.trim() != "[rules]");
    let block: Vec<_> = block.take_while(|line| line.starts_with("  ")).collect();
    assert_eq!(block, ["  [rules]", r#"  "team.publish" = "enforce""#]);
    sandbox.set_policy(&format!("{RULES}{}\n", block.join("\n")));

    let asked = sandbox.event("Bash", json!({ "command": "publish again" }));
    sandbox.hook(&asked).host("asks");
    outcome(&sandbox, asked);
    sandbox.bash("publish once more").host("asks");

    let figures = figures(&sandbox, &["--rule", "team.publish"]);
    assert_eq!(figures["readiness"][0]["status"], "enforced");
    assert_eq!(figures["asks"], json!({ "asked": 2, "approved": 1 }));
    assert!(figures["changes"]["latest"].to_string().contains("team.publish"));
}

#[test]
fn a_queued_call_that_a_person_approves_is_an_approved_ask() {
    let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\nescalation = 'queue'\n{RULES}"));
    sandbox.bash("publish notes").host("stops");
    sandbox.tallygate(&["approve", "toolu_0"]).exits(0);
    assert_eq!(figures(&sandbox, &[])["asks"], json!({ "asked": 1, "approved": 1 }));
}

#[test]
fn input_that_the_hook_could_not_read_is_a_gate_failure() {
    let sandbox = observed();
    sandbox.hook_bytes(b"{ not json");
    assert_eq!(figures(&sandbox, &[])["failures"]["count"], 1);
}

#[test]
fn erased_calls_still_count_and_show_nothing_of_themselves() {
    let sandbox = observed();
    let before = figures(&sandbox, &[]);
    report(&sandbox, &["--parquet", "out", "--payloads"]).exits(0);
    sandbox.tallygate(&["erase", "--session", "session-1"]).exits(0);

    let after = figures(&sandbox, &["--parquet", "out", "--payloads"]);
    assert_eq!(after["verdicts"], before["verdicts"]);
    assert_eq!(after["calls_without_body"], 5);
    assert!(!after.to_string().contains("wipe notes"));
    for table in ["out/payloads", "out/effects"] {
        let days = fs::read_dir(sandbox.project.join(table)).unwrap();
        let mut files = days.flat_map(|day| fs::read_dir(day.unwrap().path()).unwrap());
        assert!(files.all(|file| file.unwrap().file_name().to_string_lossy().contains("empty")));
    }
}

/// Has each of these sessions make one call that would be blocked, as `person`.
fn wipe_in(sandbox: &Sandbox, person: &str, sessions: &[&str]) {
    for session in sessions {
        let mut event = sandbox.event("Bash", json!({ "command": "wipe notes" }));
        event["session_id"] = json!(session);
        let mut hook = sandbox.command("tallygate");
        Ran::of(hook.arg("hook").env("USER", person), event.to_string().as_bytes()).exits(0);
    }
}

#[test]
fn erasing_and_shipping_change_no_count_of_people_machines_or_sessions() {
    let sandbox = Sandbox::with_policy(RULES);
    let counts = |args: &[&str]| {
        let figures = figures(&sandbox, args);
        let rule =
            figures["readiness"].as_array().unwrap().iter().find(|r| r["rule"] == "team.wipe");
        let rows = |table: &str| figures[table].as_array().unwrap().len();
        json!([rows("people"), rule.unwrap()["people"], rows("machines"), figures["session_count"]])
    };
    let erase_and_count = |session, expected: Value| {
        sandbox.tallygate(&["erase", "--session", session]).exits(0);
        report(&sandbox, &["ship", "bucket", "--bodies"]).exits(0);
        assert_eq!([counts(&[]), counts(&["bucket"])], [expected.clone(), expected]);
    };
    wipe_in(&sandbox, "ada", &["first", "second"]);
    erase_and_count("first", json!([1, 1, 1, 2]));
    report(&sandbox, &["bucket"]).says("1 person");
    erase_and_count("second", json!([1, 1, 1, 2]));
    // Here only a later segment has the name.
    wipe_in(&sandbox, "ada", &["third", "fourth"]);
    erase_and_count("fourth", json!([1, 1, 1, 4]));
    wipe_in(&sandbox, "bo", &["fifth"]);
    erase_and_count("fifth", json!([2, 2, 1, 5]));
}

#[test]
fn files_that_hold_commands_or_names_are_private_also_when_they_replace_one() {
    let sandbox = observed();
    let write_all = || {
        report(&sandbox, &["--html", "page.html", "--parquet", "out", "--payloads"]).exits(0);
        sandbox.run("tallygate-replay", &["--parquet", "out"]).exits(0);
        let inside = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let tables =
            ["out/payloads", "out/effects", "out/replays"].map(|table| sandbox.project.join(table));
        let parts = tables.into_iter().flat_map(inside).flat_map(inside);
        parts.chain([sandbox.project.join("page.html")]).collect::<Vec<_>>()
    };
    let mode = |file: &Path| fs::metadata(file).unwrap().permissions().mode() & 0o777;
    for _ in 0..2 {
        let files = write_all();
        assert!(files.len() >= 4);
        for file in files {
            assert_eq!(mode(&file), 0o600, "{file:?}");
            fs::set_permissions(file, PermissionsExt::from_mode(0o644)).unwrap();
        }
    }
    sandbox.tallygate(&["bundle", "-o", "all.tar"]).exits(0);
    assert_eq!(mode(&sandbox.project.join("all.tar")), 0o600);

    std::os::unix::fs::symlink("page.html", sandbox.project.join("link.html")).unwrap();
    report(&sandbox, &["--html", "link.html"]).exits(0);
    assert_eq!(mode(&sandbox.project.join("page.html")), 0o600);
    report(&sandbox, &["--html", "/dev/stdout"]).exits(0).says("</html>");
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn the_documented_queries_agree_with_the_report() {
    let sandbox = observed();
    let figures = figures(&sandbox, &["--parquet", "out", "--payloads"]);
    sandbox.run("tallygate-replay", &["--parquet", "out"]).exits(0);
    let results: [_; 11] = sandbox.duckdb(documented_queries()).try_into().unwrap();
    let [_, verdicts, rules, days, first_stops, undecided, replays, _, blocked, ..] = results;

    let verdicts: Value =
        verdicts.iter().map(|row| (row[0].as_str().unwrap(), row[1].clone())).collect();
    assert_eq!(verdicts, figures["verdicts"]);
    let reported = |list: &str| figures[list].as_array().unwrap().iter();
    let expected: Vec<_> = reported("rules").map(|r| json!([r["rule"], r["calls"], 1])).collect();
    assert_eq!(rules, expected);
    let day = |day: &Value| json!([day["day"], day["calls"], day["interruptions_per_100"]]);
    assert_eq!(days, reported("days").map(day).collect::<Vec<_>>());
    assert_eq!(first_stops.len(), reported("sessions").len());
    assert_eq!(undecided.len(), figures["undecided"]["count"]);
    assert_eq!(
        blocked.iter().map(|row| &row[1]).collect::<Vec<_>>(),
        ["wipe drafts", "wipe notes"]
    );
    assert_eq!([&replays[0][1], &replays[0][2]], [&json!("identical"), &figures["calls"]]);
}
