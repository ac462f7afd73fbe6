//! The service under wrk, with 32 connections and every receipt synced: its rate beside that of
//! `/healthz`, its memory, a `kill -9`, and its rate with PostgreSQL beside that without. The
//! argument `postgres` leaves out all but the last.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::collections::HashSet;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tallygate_tests::{Cluster, Ran, Sandbox, Service};

const ROUNDS: usize = 5;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/serve.lua");
const REFUNDS: &str = include_str!("refunds.toml");

struct Bench {
    sandbox: Sandbox,
    service: Service,
}

impl Bench {
    /// Requests a second, over three seconds. `script` holds the arguments of `serve.lua`.
    fn wrk(&self, script: &[&str]) -> f64 {
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", "-c32", "-d3s", "-H", "Authorization: Bearer bench"]);
        match script {
            [] => wrk.arg(format!("{}/healthz", self.service.url)),
            _ => wrk
                .args(["-s", SCRIPT, &format!("{}/v1/check", self.service.url), "--"])
                .args(script),
        };
        let report = Ran::of(&mut wrk, b"").exits(0).stdout;
        assert!(!report.contains("Non-2xx"), "{report}");
        let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
        rate.expect("wrk reports a rate").trim().parse().unwrap()
    }

    fn resident_mib(&self) -> f64 {
        let mut ps = Command::new("ps");
        let kib =
            Ran::of(ps.args(["-o", "rss=", "-p", &self.service.pid().to_string()]), b"").stdout;
        kib.trim().parse::<f64>().unwrap() / 1024.0
    }

    fn compare_rates(&self, shell: &str, payment: &str) {
        let entrants: [(&str, &[&str]); 4] = [
            ("/healthz", &[]),
            ("shell command, 32 sessions", &[shell, "32"]),
            ("shell command, ever new sessions", &[shell, "0"]),
            ("payment with a budget, 32 sessions", &[payment, "32"]),
        ];
        let rounds = [(); ROUNDS]
            .map(|()| (entrants.map(|(_, script)| self.wrk(script)), self.resident_mib()));
        println!("Medians of {ROUNDS} interleaved rounds");
        for (index, (name, _)) in entrants.iter().enumerate() {
            let rate = median(rounds.map(|(rates, _)| rates[index]));
            let share = median(rounds.map(|(rates, _)| rates[index] / rates[0]));
            println!("  {name:<36}{rate:>9.0} /s{share:>8.3}x");
        }
        println!("Resident MiB after each round: {:.1?}", rounds.map(|(_, mib)| mib));
        self.has_passed_all();
    }

    fn has_passed_all(&self) {
        let metrics = self.service.get("/metrics").1;
        let lines = metrics.as_str().unwrap().lines();
        let stops = lines.filter(|line| {
            line.starts_with("tallygate_check_failures_total")
                || line.contains("effect=\"stopped\"")
        });
        assert!(stops.map(|line| line.ends_with(" 0")).reduce(|a, b| a && b).unwrap(), "{metrics}");
    }

    fn kill_under_load(&self, event: &str) {
        let file = self.sandbox.write("answered", "");
        thread::scope(|scope| {
            scope.spawn(|| self.wrk(&[event, "32", file.to_str().unwrap()]));
            thread::sleep(Duration::from_secs(2));
            self.service.signal("KILL");
        });
        let verified = self.sandbox.tallygate(&["verify", "--format", "json"]).exits(0).json();
        let calls = self.sandbox.receipts("call");
        let logged: HashSet<&str> = calls.iter().filter_map(|call| call["hash"].as_str()).collect();
        let answered = self.sandbox.read("answered");
        assert!(!answered.is_empty() && answered.lines().all(|hash| logged.contains(hash)));
        let (answered, receipts) = (answered.lines().count(), &verified["receipts"]);
        println!(
            "After kill -9: all {answered} answered checks are among {receipts} receipts that verify"
        );
    }
}

fn median(mut values: [f64; ROUNDS]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}

fn start(policy: &str, args: &[&str]) -> Bench {
    let sandbox = Sandbox::with_policy(policy);
    Bench { service: Service::start(&sandbox, args, &[("TALLYGATE_API_KEY", "bench")]), sandbox }
}

/// For `serve.lua`. Each call has an id of its own, so none is a retry.
fn event(sandbox: &Sandbox, tool: &str, input: Value) -> String {
    let mut event = sandbox.event(tool, input);
    (event["session_id"], event["tool_use_id"]) = ("@SESSION".into(), "@CALL".into());
    event.to_string()
}

fn shell(sandbox: &Sandbox) -> String {
    event(sandbox, "Bash", json!({ "command": "git status --short && cargo test" }))
}

/// The server has its default settings, and so flushes each commit.
fn compare_with_postgres() {
    let cluster = Cluster::start();
    let benches = [start(REFUNDS, &[]), start(REFUNDS, &["--state", &cluster.url()])];
    println!(
        "Refunds a second without and with PostgreSQL, medians of {ROUNDS} interleaved rounds"
    );
    for (name, customer, sessions) in [
        ("one hot key, ever new sessions", "hot", "0"),
        ("many keys, ever new sessions", "@CUSTOMER", "0"),
        ("many keys, 32 long sessions", "@CUSTOMER", "32"),
    ] {
        let input = json!({ "customer_id": customer, "amount": 1 });
        let rate = |bench: &Bench| {
            bench.wrk(&[&event(&bench.sandbox, "issue_refund", input.clone()), sessions])
        };
        let rounds = [(); ROUNDS].map(|()| benches.each_ref().map(rate));
        let [without, with] = [0, 1].map(|index| median(rounds.map(|rates| rates[index])));
        let share = median(rounds.map(|[without, with]| with / without));
        println!("  {name:<36}{without:>9.0} /s{with:>9.0} /s{share:>8.2}x");
    }
    println!("Resident MiB: {:.1?}", benches.each_ref().map(Bench::resident_mib));
    benches.iter().for_each(Bench::has_passed_all);
}

fn main() {
    if !std::env::args().any(|argument| argument == "postgres") {
        let payments =
            include_str!("../../gate/serve/clients/policy.toml").replace("<= 500", "<= 1000000000");
        let rates = start(&payments, &[]);
        let payment = event(&rates.sandbox, "payment.send", json!({ "amount": 1 }));
        rates.compare_rates(&shell(&rates.sandbox), &payment);
        drop(rates);

        let killed = start(&payments, &[]);
        killed.kill_under_load(&shell(&killed.sandbox));
    }
    compare_with_postgres();
}
