//! Can we enforce on Monday, and who will notice? From history to the `[rules]` to paste.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

const LENIENT: [&str; 6] = ["--min-days", "1", "--min-calls", "1", "--max-rate", "100"];
const FORCE_PUSH: &str = "git push --force origin topic";
const IMPORTED: &str = "../.tallygate/imported";

/// Leaves a transcript in which `person` makes each call on its day of March, and gets `output`.
fn past(sandbox: &Sandbox, person: &str, calls: &[(usize, &str)], output: &str) {
    let rows = calls.iter().enumerate().flat_map(|(n, (day, command))| {
        let row = |kind: &str, block: Value| {
            json!({
                "type": kind, "sessionId": person, "cwd": format!("/home/{person}/shop"),
                "timestamp": format!("2026-03-{day:02}T09:00:{n:02}Z"),
                "message": { "role": kind, "content": [block] }, "toolUseResult": { "stdout": output },
            })
        };
        let (id, input) = (format!("toolu_{person}_{n}"), json!({ "command": command }));
        [
            row("assistant", json!({ "type": "tool_use", "id": id, "name": "Bash", "input": input })),
            row("user", json!({ "type": "tool_result", "tool_use_id": id, "content": output })),
        ]
    });
    let text: String = rows.map(|row| format!("{row}\n")).collect();
    sandbox.write(&format!(".claude/projects/shop/{person}.jsonl"), text);
}

fn json_of(sandbox: &Sandbox, args: &[&[&str]]) -> Value {
    sandbox.tallygate(&[&args.concat()[..], &["--format", "json"]].concat()).exits(0).json()
}

fn entry<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|entry| entry[key] == name).unwrap()
}

/// Two weeks in which ada pushes by force six times, and bo once takes privileges.
fn two_weeks() -> Sandbox {
    let sandbox = Sandbox::new();
    past(&sandbox, "ada", &[1, 2, 3, 7, 8, 14].map(|day| (day, FORCE_PUSH)), "");
    past(&sandbox, "bo", &[(1, "cd web && sudo make && ls"), (14, "rm notes.md")], "");
    sandbox
}

#[test]
fn the_report_leads_with_each_persons_week_and_calls_ready_only_what_is() {
    let sandbox = two_weeks();
    let json = json_of(&sandbox, &[&["replay", "history"], &LENIENT]);
    let ada = &json["burden"]["people"][0];
    assert_eq!(
        json!([ada["person"], ada["per_week"], ada["busiest_week"]]),
        json!(["ada", 3.0, 4])
    );
    assert_eq!(json["burden"]["per_person_per_week"], 1.75);
    for (rule, status) in [
        ("guard.privilege.sudo", "ready"),
        ("guard.git.force-push", "one_person"),
        ("guard.delete.unsaved", "unknown"),
        ("guard.disk.erase", "never_exercised"),
    ] {
        assert_eq!(entry(&json["readiness"], "rule", rule)["status"], status, "{rule}");
    }
    assert_eq!(json["promotion"]["rules"], json!(["guard.privilege.sudo"]));

    let often = json_of(&sandbox, &[&["report", IMPORTED, "--max-per-week", "2"], &LENIENT]);
    assert_eq!(entry(&often["readiness"], "rule", "guard.git.force-push")["status"], "too_noisy");

    for format in ["table", "markdown", "csv"] {
        let args = [&["report", IMPORTED, "--html", "page.html", "--format", format], &LENIENT[..]];
        let printed = sandbox.tallygate(&args.concat()).exits(0).stdout;
        for text in [&printed, &sandbox.read("project/page.html")] {
            for part in ["6 of its 6 hits fall on ada", "undecided", "never exercised", "[rules]"] {
                assert!(text.contains(part), "{part} in {text}");
            }
        }
        let first = printed.lines().next().unwrap();
        assert!(format == "csv" || first.ends_with("times a week, and ada 3.0 times"), "{first}");
    }
}

#[test]
fn the_block_keeps_what_the_policys_own_table_says() {
    let table = "[rules]\n'guard.code.*' = 'off'\n'guard.privilege.sudo' = 'observe'\n";
    let sandbox = Sandbox::with_policy(table);
    sandbox.bash("sudo ls");
    let promotion = json_of(&sandbox, &[&["report"], &LENIENT])["promotion"].take();
    assert_eq!(promotion["replaces_table"], true);
    let expected = "[rules]\n\"guard.code.*\" = \"off\"\n\"guard.privilege.sudo\" = \"enforce\"";
    assert_eq!(promotion["toml"], expected);
    sandbox.set_policy(expected);
    sandbox.bash("sudo ls").host("stops");
}

#[test]
fn a_projects_rule_stays_out_of_the_users_block() {
    let sandbox = Sandbox::new();
    let own =
        "packs = []\n[[contract]]\nid = 'team'\nconstraint = [{ id = 'no', holds = 'false' }]";
    sandbox.write("project/.tallygate/policy.toml", own);
    sandbox.bash("sudo ls");
    let promotion = json_of(&sandbox, &[&["report"], &LENIENT])["promotion"].take();
    assert_eq!(promotion["in_other_layers"], json!(["team.no"]));
    sandbox.set_policy(promotion["toml"].as_str().unwrap());
    sandbox.tallygate(&["policy", "check"]).exits(0);
}

#[test]
fn mode_changes_all_the_rules_that_it_is_given_or_none() {
    let sandbox = Sandbox::with_policy("# ours\n");
    let args = ["mode", "enforce", "guard.privilege.sudo", "guard.git.*", "guard.nothing"];
    sandbox.tallygate(&args).exits(2).says("guard.nothing");
    assert_eq!(sandbox.read(".tallygate/policy.toml"), "# ours\n");

    sandbox.tallygate(&args[..4]).exits(0);
    sandbox.bash("sudo ls").host("stops");
    sandbox.bash(FORCE_PUSH).host("asks");
    sandbox.tallygate(&["mode", "observe", args[2], args[3]]).exits(0);
    sandbox.bash(FORCE_PUSH).host("runs");
}

#[test]
fn an_example_is_the_offending_part_with_its_reason_and_holds_no_secret() {
    let sandbox = Sandbox::new();
    let filler = "ls -la src && ".repeat(40);
    sandbox.bash(&format!("{filler}sudo mysql --password=hunter2hunter2 && ls"));
    let example = json_of(&sandbox, &[&["report"]])["rules"][0]["examples"][0].take();
    assert!(example["part"].as_str().unwrap().starts_with("sudo mysql"), "{example}");
    for format in ["table", "markdown", "csv", "json"] {
        let ran = sandbox.tallygate(&["report", "--format", format]).says("sudo mysql");
        assert!(!ran.says("another user's rights").stdout.contains("hunter2"));
    }
}

#[test]
fn every_hit_is_listed_only_for_a_rule_that_is_named() {
    let sandbox = Sandbox::new();
    let commands: Vec<String> = (0..24).map(|n| format!("sudo ls folder-{}", n / 2)).collect();
    past(&sandbox, "ada", &Vec::from_iter(commands.iter().map(|it| (1, it.as_str()))), "");
    let listed = |more: &[&str]| {
        let json = json_of(&sandbox, &[&["replay", "history"], more]);
        json["rules"][0]["examples"].as_array().unwrap().len()
    };
    let every = ["--all", "--rule", "guard.privilege.*"];
    assert_eq!([listed(&every), listed(&every[..1]), listed(&every[1..])], [24, 10, 10]);
    let ran = sandbox.tallygate(&[&["report", IMPORTED], &every[..]].concat()).exits(0);
    assert_eq!(ran.stdout.split_once("Every hit").unwrap().1.matches("sudo ls").count(), 24);
}

#[test]
fn a_change_of_policy_says_what_changed_with_or_without_bodies() {
    let sandbox = Sandbox::with_policy("# ours\n");
    sandbox.bash("ls");
    sandbox.set_policy("packs = ['guard']\n[rules]\n'guard.code.eval' = 'off'\n");
    sandbox.bash("ls");
    sandbox.tallygate(&["bundle", "--no-bodies", "-o", "bare.tar"]).exits(0);
    for store in [&[][..], &["bare.tar"]] {
        let ran = sandbox.tallygate(&[&["report", "--format", "csv"], store].concat()).exits(0);
        ran.says("pack infra removed").says("mode of guard.code.eval changed (observe → off)");
    }
}

#[test]
fn a_switch_of_branch_in_history_is_decided_and_a_checkout_of_files_is_not() {
    let sandbox = Sandbox::new();
    let switches = ["main", "feature/x", "-b x", "-q v1.2.0", "-", "main && git pull"];
    let discards = ["-- src/a.rs", ".", "src/a.rs", "src", "-- main", "-f main", "main a.rs"];
    let record = |person, words: &[&str], output| {
        let commands = Vec::from_iter(words.iter().map(|words| format!("git checkout {words}")));
        past(&sandbox, person, &Vec::from_iter(commands.iter().map(|it| (1, it.as_str()))), output);
    };
    record("switches", &switches, "");
    record("discards", &discards, "");
    record("told-of-files", &["notes"], "Updated 2 paths from the index");
    record("told-of-branch", &["docs"], "Switched to branch 'docs'");
    let seen = [(1, "cat /home/seen/shop/api/a.rs"), (1, "git checkout api")];
    past(&sandbox, "seen", &seen, "");

    let json = json_of(&sandbox, &[&["replay", "history"]]);
    let people = ["switches", "discards", "told-of-files", "told-of-branch", "seen"];
    let undecided = people.map(|it| &entry(&json["people"], "name", it)["depends_on_work_tree"]);
    assert_eq!(undecided, [0, 7, 1, 0, 1]);
    assert_eq!(json_of(&sandbox, &[&["replay", IMPORTED]])["identical"], json["calls"]);
}

#[test]
fn suggest_follows_on_from_history_and_never_excuses_a_secret_or_sudo() {
    let sandbox = Sandbox::new();
    sandbox.bash("ls");
    let commands = [FORCE_PUSH, "sudo rm /opt/old", "cat .env"].repeat(4);
    past(&sandbox, "ada", &Vec::from_iter(commands.into_iter().map(|it| (1, it))), "");
    sandbox.tallygate(&["replay", "history"]).exits(0).says("`tallygate replay suggest`");

    let json = json_of(&sandbox, &[&["replay", "suggest"]]);
    let proposed = json["suggestions"].as_array().unwrap().iter().map(|it| &it["rule"]);
    assert_eq!(Vec::from_iter(proposed), ["guard.git.force-push"]);
    let ran = sandbox.tallygate(&["replay", "suggest"]).says("a secret is at stake");
    assert!(!ran.says("another user's rights").stdout.to_lowercase().contains("routine"));

    sandbox.bash("ls");
    assert_eq!(json_of(&sandbox, &[&["replay", "suggest"]])["calls"], 2);
}

fn what_if(sandbox: &Sandbox, policy: &str, more: &[&str]) -> Ran {
    sandbox.write("project/next.toml", policy);
    sandbox.tallygate(&[&["replay", "--policy", "next.toml"], more].concat()).exits(0)
}

/// The rule, the person, and how many calls would newly be stopped, asked about and passed.
fn by_rule(ran: &Ran) -> Value {
    let keys = ["rule", "person", "newly_stopped", "newly_asked", "newly_passed"];
    let rows = ran.json()["effects"]["by_rule"].take();
    rows.as_array().unwrap().iter().map(|row| json!(keys.map(|key| &row[key]))).collect()
}

#[test]
fn a_what_if_of_modes_leads_with_who_would_newly_be_stopped() {
    let sandbox = two_weeks();
    sandbox.tallygate(&["replay", "history"]).exits(0);
    let ran = what_if(&sandbox, "mode = 'enforce'", &[IMPORTED]).says("changes only modes");
    let expected = "Of 8 calls, 1 would newly be stopped and 6 asked about, for 2 people";
    assert_eq!(ran.stdout.lines().next().unwrap(), expected);

    let ran = what_if(&sandbox, "mode = 'enforce'", &[IMPORTED, "--format", "json"]);
    let expected = json!([
        ["guard.git.force-push", "ada", 0, 6, 0],
        ["guard.privilege.sudo", "bo", 1, 0, 0],
        ["guard.delete.unsaved", "bo", 0, 0, 0],
    ]);
    assert_eq!((by_rule(&ran), &ran.json()["effects"]["undecided"]), (expected, &json!(1)));
}

#[test]
fn without_bodies_a_what_if_counts_the_changes_of_mode_and_says_what_it_cannot() {
    let sandbox = Sandbox::with_policy("[rules]\n'guard.git.*' = 'enforce'\n");
    for command in ["ls", "sudo ls", FORCE_PUSH] {
        sandbox.bash(command);
    }
    sandbox.tallygate(&["report", "ship", "bucket"]).exits(0);
    let rows = |policy: &str, more: &[&str]| {
        let rows =
            by_rule(&what_if(&sandbox, policy, &[&["bucket", "--format", "json"], more].concat()));
        Value::from_iter(rows.as_array().unwrap().iter().map(|it| json!([it[0], it[2], it[4]])))
    };
    assert_eq!(rows("mode = 'enforce'", &["--managed"]), json!([["guard.privilege.sudo", 1, 0]]));
    assert_eq!(rows("mode = 'observe'", &[]), json!([["guard.git.force-push", 0, 1]]));
    let excepted = "mode = 'enforce'\n[[exception]]\nrule = 'guard.privilege.*'\nreason = 'Agreed'";
    assert_eq!(rows(excepted, &["--managed"]), json!([]));
    what_if(&sandbox, excepted, &["bucket", "--managed"]).says("3 calls without a body");
}
