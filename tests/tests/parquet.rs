//! The tables `payloads` and `effects` in DuckDB, from receipts that the gate wrote.

#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use tallygate_core::{Event, Outcome};
use tallygate_engine::{Call, Gate, Home};
use tallygate_tests::{Sandbox, Service, documented_queries};

const REFUNDS: &str = r#"
mode = "enforce"
packs = []

[rules]
"refunds.watched" = "observe"

[[contract]]
id = "refunds"
families = ["payment"]

[[contract.constraint]]
id = "huge"
holds = "tool.input.amount < 10000"
otherwise = "BLOCK"
reason = "That is too much"

[[contract.constraint]]
id = "large"
holds = "tool.input.amount < 1000"
otherwise = "ESCALATE"
reason = "That needs a person"

[[contract.constraint]]
id = "watched"
holds = "tool.input.amount < 500"
otherwise = "BLOCK"
reason = "That may become too much"
"#;

const DELETES: &str = r#"
mode = "enforce"
packs = []

[[contract]]
id = "files"
families = ["command"]

[[contract.constraint]]
id = "ledger"
holds = '!tool.input.command.contains("ledger")'
otherwise = "BLOCK"
reason = "The ledger stays"

[[contract.constraint]]
id = "backup"
holds = '!tool.input.command.contains("backup")'
otherwise = "ESCALATE"
reason = "A backup needs a person"
"#;

fn export(sandbox: &Sandbox, stores: &[&str]) {
    sandbox
        .run("tallygate-report", &[stores, &["--parquet", "out", "--payloads"]].concat())
        .exits(0);
}

/// The rows of `query`, after the manual's set-up.
fn rows(sandbox: &Sandbox, query: &str) -> Value {
    let views = documented_queries().filter(|block| block.contains("CREATE VIEW"));
    sandbox.duckdb([&views.collect::<String>(), query]).pop().unwrap().into()
}

fn documented(telling: &str) -> &'static str {
    documented_queries().find(|query| query.contains(telling)).unwrap()
}

/// Tells the hook how the call of `event` turned out.
fn report_to_hook(sandbox: &Sandbox, event: &Value, succeeded: bool) {
    let mut event = event.clone();
    event["hook_event_name"] = json!(if succeeded { "PostToolUse" } else { "PostToolUseFailure" });
    sandbox.hook(&event).exits(0);
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn each_refund_that_was_paid_counts_once() {
    let sandbox = Sandbox::with_policy(REFUNDS);
    let service = Service::start(&sandbox, &[], &[]);
    // Each case has a tenant of its own, so a wrong figure names its case.
    let refund = |tenant: &str, amount: f64, id: Option<&str>| {
        json!({ "session_id": tenant, "cwd": sandbox.project, "tool_name": "payment.refund",
                "tool_input": { "amount": amount }, "tool_use_id": id, "platform": { "tenant": tenant } })
    };
    let play = |call: &Value, story: &str| {
        for step in story.split(' ') {
            match step {
                "passed" | "stopped" => assert_eq!(service.check(call)["effect"], step, "{call}"),
                "approved" => {
                    _ = sandbox
                        .tallygate(&["approve", call["tool_use_id"].as_str().unwrap()])
                        .exits(0)
                }
                _ => {
                    let mut outcome = call.clone();
                    outcome["succeeded"] = json!(step == "succeeded");
                    assert_eq!(service.post("/v1/outcomes", &outcome).0, 200);
                }
            }
        }
    };
    for (tenant, amount, id, story) in [
        ("plain", 10.10, Some("a"), "passed succeeded"),
        ("plain", 20.20, Some("b"), "passed succeeded"),
        ("observed", 600.0, Some("c"), "passed succeeded"),
        ("blocked", 20000.0, Some("d"), "stopped"),
        ("misreported", 20000.0, Some("e"), "stopped succeeded"),
        ("failed", 30.0, Some("f"), "passed failed"),
        ("unanswered", 2000.0, Some("g"), "stopped"),
        ("approved", 3000.0, Some("h"), "stopped approved passed succeeded stopped succeeded"),
        ("reported twice", 40.0, Some("i"), "passed succeeded succeeded"),
        ("judged twice", 50.0, Some("j"), "passed passed succeeded succeeded"),
        ("retried", 60.0, Some("k"), "passed failed passed succeeded"),
        (
            "no id",
            7.0,
            None,
            "passed succeeded succeeded passed failed passed passed succeeded succeeded",
        ),
    ] {
        play(&refund(tenant, amount, id), story);
    }
    let late = refund("late", 80.0, Some("l"));
    play(&late, "passed");
    let asked = sandbox.event("payment.refund", json!({ "amount": 4000 }));
    sandbox.hook(&asked).host("asks");

    // Days are summed, since the test may run across midnight.
    let query = documented("payment.refund").replace(';', "");
    let query =
        format!("SELECT tenant, sum(refunds), sum(paid) FROM ({query}) GROUP BY 1 ORDER BY 1");
    let mut paid = vec![
        json!(["approved", 1, "3000.00"]),
        json!(["judged twice", 1, "50.00"]),
        json!(["no id", 3, "21.00"]),
        json!(["observed", 1, "600.00"]),
        json!(["plain", 2, "30.30"]),
        json!(["reported twice", 1, "40.00"]),
        json!(["retried", 1, "60.00"]),
    ];
    export(&sandbox, &[]);
    assert_eq!(rows(&sandbox, &query), json!(paid));

    play(&late, "succeeded");
    report_to_hook(&sandbox, &asked, true);
    paid.insert(2, json!(["late", 1, "80.00"]));
    paid.push(json!([null, 1, "4000.00"]));
    export(&sandbox, &[]);
    assert_eq!(rows(&sandbox, &query), json!(paid));
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn a_refund_counts_on_the_day_of_its_call() {
    let sandbox = Sandbox::with_policy(REFUNDS);
    let home = Home::at(sandbox.home.join(".tallygate"), &sandbox.home);
    let gate = Gate::open(home.with_etc(sandbox.home.join("etc")));
    for (tenant, amount, called, ended) in [
        ("acme", 1, "02T09:00", "02T09:01"),
        ("bolt", 2, "02T10:00", "02T10:01"),
        ("acme", 4, "02T23:59", "03T00:01"),
        ("acme", 8, "03T09:00", "05T09:00"),
    ] {
        let at = |time| format!("2026-03-{time}:00Z").parse().unwrap();
        let (input, cwd) = (json!({ "amount": amount }), sandbox.project.to_str().unwrap());
        let mut call = Call::new("payment.refund", input, "desk", cwd, at(called));
        call.platform.insert("tenant".into(), tenant.into());
        assert!(gate.check(&call).proceed());
        call.at = at(ended);
        gate.try_note(&Event::Outcome(Outcome::new(call, true, Value::Null))).unwrap();
    }
    export(&sandbox, &[]);
    let expected = json!([
        ["acme", "2026-03-02", 2, "5.00"],
        ["acme", "2026-03-03", 1, "8.00"],
        ["bolt", "2026-03-02", 1, "2.00"],
    ]);
    assert_eq!(rows(&sandbox, documented("payment.refund")), expected);
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn the_sessions_that_deleted_under_a_folder_are_found_and_no_others() {
    let sandbox = Sandbox::with_policy(DELETES);
    sandbox.write("project/tidy.sh", "rm /srv/app/data/old.csv\n");
    for (session, command, answer, succeeded) in [
        ("inside", "cd /srv/app && rm data/a.csv data/b.csv", "runs", Some(true)),
        ("inside", "rm /srv/app/data/a.csv", "runs", Some(true)),
        ("itself", "rm -r /srv/app/data/", "runs", Some(true)),
        ("parent", "rm -rf /srv/app", "runs", Some(true)),
        ("glob", "rm -rf /srv/a*", "runs", Some(true)),
        ("find", "find /srv/app -name '*.log' -delete", "runs", Some(true)),
        ("trash", "trash /srv/app/data/e.csv", "runs", Some(true)),
        ("clean", "git -C /srv/app clean -fd data", "runs", Some(true)),
        ("renamed", "mv /srv/app/data/a.csv /srv/app/data/b.csv", "runs", Some(true)),
        ("script", "sh tidy.sh", "runs", Some(true)),
        ("partly known", "rm /srv/app/data/$(date +%F)", "runs", Some(true)),
        ("failed", "rm /srv/app/data/c.csv", "runs", Some(false)),
        ("unreported", "rm /srv/app/data/d.csv", "runs", None),
        ("approved", "rm /srv/app/data/backup", "asks", Some(true)),
        ("refused", "rm /srv/app/data/backup", "asks", None),
        ("stopped", "rm /srv/app/data/ledger", "stops", None),
        ("sibling", "rm -r /srv/app/data2 /srv/app/dat /srv/app/*.log", "runs", Some(true)),
        ("not recursive", "rm /srv/app", "runs", Some(false)),
        ("harmless", "cat /srv/app/data/a.csv > /srv/app/data/b.csv", "runs", Some(true)),
        ("elsewhere", "ssh db rm -r /srv/app/data", "runs", Some(true)),
        ("signs", "rm /srv/my_100%/a", "runs", Some(true)),
        ("like the signs", "rm /srv/my-100-more/a", "runs", Some(true)),
        ("signs above", "rm -r /srv/ap_ /srv/%", "runs", Some(true)),
    ] {
        let mut event = sandbox.event("Bash", json!({ "command": command }));
        event["session_id"] = json!(session);
        sandbox.hook(&event).host(answer);
        succeeded.into_iter().for_each(|succeeded| report_to_hook(&sandbox, &event, succeeded));
    }
    export(&sandbox, &[]);

    let query = documented("/srv/app/data");
    let expected = json!([
        ["approved", "dev", 1, ["/srv/app/data/backup"]],
        ["clean", "dev", 1, ["/srv/app/data"]],
        ["failed", "dev", 1, ["/srv/app/data/c.csv"]],
        ["find", "dev", 1, ["/srv/app"]],
        ["glob", "dev", 1, ["/srv/a*"]],
        ["inside", "dev", 2, ["/srv/app/data/a.csv", "/srv/app/data/b.csv"]],
        ["itself", "dev", 1, ["/srv/app/data"]],
        ["parent", "dev", 1, ["/srv/app"]],
        ["partly known", "dev", 1, ["/srv/app/data/*"]],
        ["script", "dev", 1, ["/srv/app/data/old.csv"]],
        ["trash", "dev", 1, ["/srv/app/data/e.csv"]],
        ["unreported", "dev", 1, ["/srv/app/data/d.csv"]],
    ]);
    assert_eq!(rows(&sandbox, query), expected);
    let signs = query.replace("/srv/app/data", "/srv/my_100%/");
    assert_eq!(rows(&sandbox, &signs), json!([["signs", "dev", 1, ["/srv/my_100%/a"]]]));
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn each_effect_has_one_row_though_two_layers_read_the_call() {
    let sandbox = Sandbox::with_policy("[[program]]\nname = 'scrub'\ndeletes = 'operands'\n");
    sandbox.write("etc/tallygate/policy.toml", "mode = 'observe'\n");
    sandbox.write("project/fetch.sh", "curl https://Files.Example.com/a\n");
    std::os::unix::fs::symlink("src", sandbox.project.join("link")).unwrap();
    sandbox.bash("scrub /srv/old; cat link/main.py >> /srv/all; rm -r /srv/t*; sh fetch.sh");
    sandbox.bash("ssh db rm /srv/a; git restore src");
    sandbox.call("Write", json!({ "file_path": "/srv/notes", "content": "" }));
    sandbox.call("WebFetch", json!({ "url": "https://example.org/a" }));
    let readings = |body: &Value| Some(body["decision"]["effects"].as_object()?.len());
    assert_eq!(sandbox.bodies().iter().find_map(readings), Some(2));
    export(&sandbox, &[]);

    let query = "SELECT concat_ws(' | ', action, program, path, host,
        nullif(array_to_string(args, ' '), ''), how, reach,
        if(is_glob, 'glob', NULL), if(is_remote, 'remote', NULL), script) AS row
        FROM effects ORDER BY seq, row";
    let found = rows(&sandbox, query).to_string().replace(sandbox.project.to_str().unwrap(), ".");
    let expected = [
        "contact | curl | files.example.com | fetch.sh",
        "delete | rm | /srv/t* | plain | all | glob",
        "delete | scrub | /srv/old | plain | all",
        "execute | sh | ./fetch.sh | plain | itself",
        "read | cat | ./src/main.py | plain | itself",
        "run | cat | link/main.py",
        "run | curl | https://Files.Example.com/a | fetch.sh",
        "run | rm | -r /srv/t*",
        "run | scrub | /srv/old",
        "run | sh | fetch.sh",
        "write | >> | /srv/all | append | itself",
        "contact | ssh | db",
        "discard | git restore | ./src | plain | some",
        "run | git | restore src",
        "run | rm | /srv/a | remote",
        "run | ssh | db rm /srv/a",
        "write | Write | /srv/notes | plain | itself",
        "contact | WebFetch | example.org",
    ];
    assert_eq!(serde_json::from_str::<Vec<[String; 1]>>(&found).unwrap().concat(), expected);
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn bodies_of_the_first_release_give_effects_and_outcomes() {
    let sandbox = Sandbox::new();
    export(&sandbox, &[concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/receipts")]);
    let query = "SELECT program, action, path, outcome FROM effects JOIN payloads USING (log, seq)
        WHERE path IS NOT NULL OR outcome IS NOT NULL ORDER BY seq, program";
    let expected = json!([
        ["git", "run", null, "succeeded"],
        ["wc", "run", null, "succeeded"],
        ["Write", "write", "/tmp/tallygate-fixture/project/notes.md", null],
        ["rm", "delete", "/tmp/tallygate-fixture/project/draft.txt", null],
    ]);
    assert_eq!(rows(&sandbox, query), expected);
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn the_queries_run_on_tables_that_erasure_has_emptied() {
    let sandbox = Sandbox::new();
    let query = documented("/srv/app/data");
    sandbox.bash("rm /srv/app/data/a.csv");
    export(&sandbox, &[]);
    assert_eq!(rows(&sandbox, query)[0][0], "session-1");

    sandbox.tallygate(&["erase", "--session", "session-1"]).exits(0);
    export(&sandbox, &[]);
    for query in [query, documented("payment.refund"), "FROM effects"] {
        assert_eq!(rows(&sandbox, query), json!([]));
    }
}
