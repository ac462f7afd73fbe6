//! The gate and replay agree, over random policies and sessions. `SEEDS=500` tries more of them.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::thread;

use chrono::{TimeDelta, Utc};
use fastrand::Rng;
use serde_json::{Value, json};
use tallygate_core::Time;
use tallygate_core::{Event, Outcome};
use tallygate_engine::internal::{Options, STACK_BYTES};
use tallygate_engine::{Call, Gate, GateAction, Home, Layer, Policy, Source};
use tallygate_tests::Sandbox;

const SEEDS: u64 = 16;
const STEPS: usize = 120;
const COMMANDS: [&str; 10] = [
    "ls",
    "sudo ls",
    "rm notes.md",
    "rm notes.md && npm install left-pad",
    "npm view zod version",
    "npm install zod",
    "npm install left-pad",
    "npm install \"$(cat wanted.txt)\"",
    "git push --force",
    "mysql --password=hunter2hunter2",
];

fn pick<'a>(rng: &mut Rng, among: &[&'a str]) -> &'a str {
    among[rng.usize(..among.len())]
}

/// One layer's text. Its budget is left open, as `BUDGET`.
fn random_policy(rng: &mut Rng) -> String {
    let mode = pick(rng, &["observe", "enforce", "enforce"]);
    let escalation = pick(rng, &["ask", "queue"]);
    let packs = pick(
        rng,
        &[
            r#""guard""#,
            r#""guard", "evidence""#,
            r#""guard", "evidence""#,
            r#""evidence", "tiers""#,
        ],
    );
    let decider = pick(
        rng,
        &[
            "",
            r#"decider = ["echo", '{"probability": 0.9}']"#,
            r#"decider = ["echo", '{"probability": 0.9}']"#,
            r#"decider = ["echo", '{"probability": 0.1}']"#,
        ],
    );
    let [on_error, unknown_tool, on_missing, budget, rate, memo, mark] =
        [(); 7].map(|()| pick(rng, &["BLOCK", "ESCALATE"]));
    let quiet = pick(rng, &["", r#""Read""#]);
    let mut rules = String::new();
    for rule in ["guard.*", "evidence.*", "tiers.*", "payments.budget", "payments.rate", "web.*"] {
        let is_loaded = !rule.ends_with('*') || rule == "web.*" || packs.contains(&rule[..5]);
        if is_loaded && rng.u8(..4) == 0 {
            rules += &format!("\"{rule}\" = \"{}\"\n", pick(rng, &["observe", "enforce", "off"]));
        }
    }
    format!(
        r#"
        mode = "{mode}"
        escalation = "{escalation}"
        packs = [{packs}]
        {decider}
        approvals.ttl = "20m"
        receipts.redact = ["ticket-[0-9]+"]

        [mandate]
        on_error = "{on_error}"
        unknown_tool = "{unknown_tool}"
        quiet_tools = [{quiet}]

        [rules]
        {rules}

        [[contract]]
        id = "payments"
        families = ["payment"]
        require = [{{ path = "tool.input.amount", type = "number" }}]
        on_missing = "{on_missing}"
        totals.spend = "tool.input.amount"
        rates.recent = "5m"
        marks.large = "tool.input.amount > 200"
        [[contract.constraint]]
        id = "budget"
        holds = "session.totals.spend + tool.input.amount <= BUDGET"
        otherwise = "{budget}"
        reason = "Over budget"
        [[contract.constraint]]
        id = "rate"
        holds = "session.rates.recent < 2"
        otherwise = "{rate}"
        reason = "Too fast"
        [[contract.constraint]]
        id = "memo"
        forbids = 'tool.input.memo.contains("ticket-7")'
        otherwise = "{memo}"
        reason = "That ticket is closed"

        [[contract]]
        id = "web"
        families = ["web"]
        [[contract.constraint]]
        id = "after-payment"
        forbids = "session.marks.large || session.calls > 30"
        otherwise = "{mark}"
        reason = "Not after a large payment, or this late"
        "#
    )
}

/// Agents and a person at work on one gate.
struct Traffic<'a> {
    rng: Rng,
    gate: &'a Gate,
    now: &'a Mutex<Time>,
    folder: String,
    calls: u32,
    stopped: Vec<Call>,
    running: Vec<Call>,
}

impl Traffic<'_> {
    fn step(&mut self) {
        let now = {
            let mut now = self.now.lock().unwrap();
            *now += TimeDelta::milliseconds(self.rng.i64(0..60_000));
            *now
        };
        let (gate, cwd) = (self.gate, self.folder.clone());
        let session = pick(&mut self.rng, &["a", "a", "b"]).to_owned();
        let event = match self.rng.u8(..100) {
            0..45 => {
                let call = self.random_call(session, now);
                return self.check(call);
            }
            45..60 if !self.stopped.is_empty() => {
                let mut call = self.stopped.remove(self.rng.usize(..self.stopped.len()));
                call.at = now;
                // This fails if the call was blocked and not staged, which is as good a retry.
                if let Some(id) = call.id.as_deref().filter(|_| self.rng.u8(..4) > 0) {
                    let _ = gate.answer(id, self.rng.u8(..4) > 0, "dev");
                }
                return self.check(call);
            }
            60..82 if !self.running.is_empty() => {
                let mut call = self.running.remove(self.rng.usize(..self.running.len()));
                call.at = now;
                Event::Outcome(Outcome::new(call, true, json!({ "stdout": "4.1.0", "stderr": "" })))
            }
            82..86 => Event::BatchEnd { session, calls: Vec::new() },
            86..88 => Event::SessionEnd { session, cwd },
            88..90 => Event::SessionStart { session, cwd, cleared: self.rng.bool() },
            90..94 => return assert!(gate.override_evidence().is_ok()),
            94..98 => {
                let call = self.random_call(session, now);
                return drop(gate.fail(&call, "it had no answer in time", self.rng.bool()));
            }
            98.. => {
                return drop(
                    gate.refuse(&Call::new("", Value::Null, "", "", now), "it is no call"),
                );
            }
            _ => return,
        };
        gate.try_note(&event).unwrap();
    }

    fn random_call(&mut self, session: String, now: Time) -> Call {
        let rng = &mut self.rng;
        let (tool, input) = match rng.u8(..20) {
            0..9 => ("Bash", json!({ "command": pick(rng, &COMMANDS) })),
            9..15 => {
                let memo = pick(rng, &["rent", "rent", "rent", "ticket-7", "ticket-8"]);
                (
                    "payment.send",
                    json!({ "amount": f64::from(rng.u32(..30_000)) / 100.0, "memo": memo }),
                )
            }
            15 => ("payment.send", json!({ "amount": pick(rng, &["ten", "10"]) })),
            16 => ("WebFetch", json!({ "url": "https://example.com" })),
            17 => ("Write", json!({ "file_path": "load.py", "content": "import yaml" })),
            18 => ("Read", json!({ "file_path": "README.md" })),
            _ => ("LaunchRocket", json!({})),
        };
        self.calls += 1;
        let mut call = Call::new(tool, input, session, &self.folder, now);
        call.id = (rng.u8(..10) > 0).then(|| format!("call-{}", self.calls));
        call
    }

    fn check(&mut self, call: Call) {
        let mut options = Options::default();
        options.can_ask = self.rng.u8(..4) > 0;
        match self.gate.check_with(&call, options).effect {
            GateAction::Stopped => self.stopped.push(call),
            GateAction::Passed | GateAction::Asked => self.running.push(call),
        }
    }
}

/// Fills the sandbox's store, and returns the user's policy with its budget left open.
fn record(sandbox: &Sandbox, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let user = random_policy(&mut rng);
    let mut sources = vec![Source::new(Layer::User, "user", user.replace("BUDGET", "500"))];
    if rng.u8(..4) == 0 {
        let managed = random_policy(&mut rng).replace("BUDGET", "700");
        sources.insert(0, Source::new(Layer::Managed, "managed", managed));
    }
    sandbox.write("project/notes.md", "not committed\n");
    sandbox.write("project/package.json", "{}");

    let now = Arc::new(Mutex::new(Utc::now() - TimeDelta::days(1)));
    let clock = now.clone();
    let gate = Gate::open(Home::at(sandbox.home.join(".tallygate"), &sandbox.home))
        .with_policy(Policy::load(&sources).unwrap())
        .with_clock(move || *clock.lock().unwrap());
    let folder = sandbox.project.display().to_string();
    let (stopped, running) = (Vec::new(), Vec::new());
    let mut traffic = Traffic { rng, gate: &gate, now: &now, folder, calls: 0, stopped, running };
    (0..STEPS).for_each(|_| traffic.step());
    user
}

/// Checks one seed, and returns the ways through the gate that its traffic took.
fn check(seed: u64) -> BTreeSet<String> {
    println!("seed {seed}");
    let sandbox = Sandbox::new();
    let policy = record(&sandbox, seed);
    let calls = sandbox.receipts("call");
    let replay = |args: &[&str]| {
        sandbox.run("tallygate-replay", &[args, &["--format", "json"]].concat()).exits(0).json()
    };
    assert_eq!(replay(&[])["calls"], calls.len());

    sandbox.write("project/same.toml", policy.replace("BUDGET", "500"));
    let same = replay(&["--policy", "same.toml"]);
    assert_eq!(same["unchanged"], calls.len(), "{same:#}");
    let effects = ["newly_stopped", "newly_asked", "newly_passed", "undecided"];
    assert_eq!(effects.map(|effect| &same["effects"][effect]), [0; 4]);

    let budget = if seed.is_multiple_of(2) { "500" } else { "300" };
    sandbox.write("project/strict.toml", policy.replace("BUDGET", budget));
    let strict = replay(&["--policy", "strict.toml", "--enforce"]);

    let mut seen = BTreeSet::from_iter((strict["freed"] != 0).then(|| "freed".to_owned()));
    let words = calls.iter().flat_map(|line| [&line["effect"], &line["replay"]]);
    seen.extend(words.filter_map(Value::as_str).map(str::to_owned));
    for body in sandbox.bodies() {
        seen.extend(body["settlement"]["how"].as_str().map(str::to_owned));
        let fields = ["failure", "refused", "cannot_ask"].into_iter();
        seen.extend(fields.filter(|field| !body[field].is_null()).map(str::to_owned));
    }
    seen
}

#[test]
fn the_recorded_policy_gives_back_every_verdict_and_effect_and_a_stricter_one_loosens_nothing() {
    let seeds = std::env::var("SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let all = move || (0..seeds).flat_map(check).collect::<BTreeSet<String>>();
    let seen = thread::Builder::new().stack_size(STACK_BYTES).spawn(all).unwrap().join().unwrap();
    let ways = "passed asked stopped staged held approved overridden decider failure refused \
                cannot_ask lossy freed";
    let missed: Vec<&str> = ways.split(' ').filter(|way| !seen.contains(*way)).collect();
    assert!(missed.is_empty(), "the traffic never came to {missed:?}");
}
