//! Searches of 1,000,000 generated calls beside the report on them. Then what the feed, and a fleet's
//! report since a time, cost for the same news behind a short history and behind a long one.
//!
//! `TALLYGATE_BENCH_CALLS` sets another number of calls. A million take 5 GB of disk.
//! `TALLYGATE_BENCH_SEARCHES_ONLY=1` leaves out the feed and the fleet, which take most of the time.
#![allow(clippy::unwrap_used)]

use std::fs;

use chrono::{TimeDelta, Utc};
use tallygate_datasets::Generator;
use tallygate_tests::{Entrant, Sandbox, binary, print_race};

const ROUNDS: usize = 5;
const MACHINES: u32 = 50;
const DAYS: u16 = 40;

fn ours(name: &str, args: &[&str]) -> Entrant {
    Entrant::new(name, binary("tallygate"), args)
}

fn searches(sandbox: &Sandbox, calls: u64) {
    let last = sandbox.tallygate(&["why", "--format", "json"]).exits(0).json();
    let session = last["receipt"]["body"]["call"]["session"].as_str().unwrap();
    let mut entrants = vec![ours("the report", &["report", "--format", "json"])];
    for filter in [
        &[][..],
        &["--program", "sudo"],
        &["--program", "git"],
        &["--path", ".env"],
        &["--path", "/tmp/*.log"],
        &["--path", "~"],
        &["--host", "*.com"],
        &["--rule", "guard.*"],
        &["--person", "dev-000"],
        &["--session", session],
    ] {
        let name = format!("log {}", filter.join(" "));
        entrants
            .push(ours(&format!("{name:.27}"), &[&["log", "--format", "json"], filter].concat()));
    }
    for _ in 0..ROUNDS {
        for entrant in &mut entrants {
            let result = entrant.run(sandbox).json();
            assert!(result["calls"] == calls || result["matched"].as_u64() > Some(0));
        }
    }
    print_race(&format!("Searching {calls} calls"), &entrants);
}

/// Each store gets the same new calls, and each run starts from the cursor that stood before them.
fn feeds(sandbox: &Sandbox, calls: u64) {
    Generator::new(calls / 10).write(&sandbox.home.join("short")).unwrap();
    let feed = |name: &str, home: &str, cursor: &str| {
        let (program, store) = (binary("tallygate"), sandbox.home.join(home));
        let script = r#"exec "$0" report feed "$1" --as ocsf --cursor "$2" >/dev/null"#;
        let args = ["-c", script, program.to_str().unwrap(), store.to_str().unwrap(), cursor];
        Entrant::new(name, "sh".into(), &args)
    };
    let mut entrants = Vec::new();
    for home in [".tallygate", "short"] {
        let mut first = feed("the first run, with all to send", home, &format!("{home}.before"));
        first.run(sandbox);
        entrants.extend(entrants.is_empty().then_some(first));
        let tomorrow = Utc::now() + TimeDelta::days(1);
        Generator::new(calls / 100).period(1, tomorrow).write(&sandbox.home.join(home)).unwrap();
    }
    entrants.extend([
        feed("1% more", ".tallygate", ".tallygate.cursor"),
        feed("the same behind a tenth of the history", "short", "short.cursor"),
        feed("nothing new", ".tallygate", ".tallygate.cursor"),
    ]);
    for _ in 0..ROUNDS {
        for home in [".tallygate", "short"] {
            let file = |suffix| sandbox.project.join(format!("{home}.{suffix}"));
            fs::copy(file("before"), file("cursor")).unwrap();
        }
        entrants[1..].iter_mut().for_each(|entrant| drop(entrant.run(sandbox)));
    }
    print_race(&format!("The feed of {calls} calls"), &entrants);
}

fn fleet_reports(calls: u64) {
    let sandbox = Sandbox::new();
    for (bucket, days) in [("long", DAYS), ("short", DAYS / 10)] {
        let each = calls / u64::from(MACHINES) * u64::from(days) / u64::from(DAYS);
        let generator = Generator::new(each).period(days, Utc::now());
        let machines = generator.write_fleet(&sandbox.home.join(bucket), MACHINES).unwrap();
        let keys = machines.iter().map(|machine| format!("{}\n", machine.key));
        sandbox.write(&format!("project/{bucket}.keys"), String::from_iter(keys));
        let stores = Vec::from_iter(machines.iter().map(|machine| machine.store.to_str().unwrap()));
        sandbox
            .tallygate(&[&["report", "ship", bucket], &stores[..], &["--bodies"]].concat())
            .exits(0);
    }
    let report = |name, bucket: &str, more: &[&str]| {
        let keys = format!("{bucket}.keys");
        ours(name, &[&["report", bucket, "--keys", &keys, "--format", "json"], more].concat())
    };
    let mut entrants = [
        report("the whole report", "long", &[]),
        report("--since 10d", "long", &["--since", "10d"]),
        report("--since 1d", "long", &["--since", "1d"]),
        report("the same behind a tenth of the history", "short", &["--since", "1d"]),
    ];
    for _ in 0..ROUNDS {
        for entrant in &mut entrants {
            assert!(entrant.run(&sandbox).json()["calls"].as_u64() > Some(0));
        }
    }
    print_race(
        &format!("A bucket of {MACHINES} machines, {DAYS} days and {calls} calls"),
        &entrants,
    );
}

fn main() {
    let calls = std::env::var("TALLYGATE_BENCH_CALLS").map_or(1_000_000, |n| n.parse().unwrap());
    let sandbox = Sandbox::new();
    Generator::new(calls).write(&sandbox.home.join(".tallygate")).unwrap();
    searches(&sandbox, calls);
    if std::env::var_os("TALLYGATE_BENCH_SEARCHES_ONLY").is_some() {
        return;
    }
    feeds(&sandbox, calls);
    drop(sandbox);
    fleet_reports(calls);
}
