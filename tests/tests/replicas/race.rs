//! Three replicas under racing load, while they are killed and the database is restarted.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, RwLock};
use std::thread;

use serde_json::Value;
use tallygate_tests::{Cluster, eventually};

use crate::{Replica, pay, refund, replicas, wire};

const AMOUNT: u32 = 25;
/// How many calls of that amount fit into a customer's limit, or a session's.
const FIT: usize = 4;
/// So many calls in a row go for one limit, so limits are being reached all the time.
const RIVALS: usize = 12;

#[derive(Default)]
struct Race {
    replicas: Vec<RwLock<Replica>>,
    is_over: AtomicBool,
    sent: AtomicUsize,
    unanswered: AtomicUsize,
    /// Each call that was answered, with its ruling.
    answered: Mutex<Vec<(Value, Value)>>,
}

/// What a call draws on, and how many calls that is good for.
fn limit_of(tool: &Value, session: &Value, input: &Value) -> (String, usize) {
    match tool.as_str().unwrap() {
        "refund" => (format!("customer {}", input["customer"]), FIT),
        "pay" => (format!("session {session}"), FIT),
        _ => (format!("approval {}", input["to"]), 1),
    }
}

impl Race {
    fn on<T>(&self, turn: usize, act: impl FnOnce(&Replica) -> T) -> T {
        act(&self.replicas[turn % self.replicas.len()].read().unwrap())
    }

    fn check(&self, turn: usize, call: Value) -> Option<Value> {
        let body = call.to_string();
        let sent = self.on(turn, |it| it.service.send("POST", "/v1/check", body.as_bytes()));
        let Some((status, ruling)) = sent else {
            self.unanswered.fetch_add(1, SeqCst);
            return None;
        };
        assert_eq!(status, 200, "{ruling}");
        self.answered.lock().unwrap().push((call, ruling.clone()));
        Some(ruling)
    }

    fn draw_on_limits(&self) {
        while !self.is_over.load(SeqCst) {
            let turn = self.sent.fetch_add(1, SeqCst);
            let name = (turn / RIVALS / 2).to_string();
            let call = [refund(&name, AMOUNT), pay(&name, AMOUNT)][turn % 2].clone();
            self.check(turn, call);
        }
    }

    /// Each wire is approved once, and then sent to every replica twice at the same time.
    fn spend_approvals(&self, series: &str) {
        for turn in (0..).take_while(|_| !self.is_over.load(SeqCst)) {
            let to = format!("{series}{turn}");
            let ruling = self.check(turn, wire(&to)).unwrap_or_default();
            let Some(approval) = ruling["approval"].as_str() else { continue };
            self.on(turn + 1, |replica| replica.answers(approval, "approve"));
            thread::scope(|scope| {
                for rival in 0..6 {
                    let call = wire(&to);
                    scope.spawn(move || self.check(rival, call));
                }
            });
        }
    }

    fn count(&self, is_counted: impl Fn(&Value, &Value) -> bool) -> usize {
        self.answered.lock().unwrap().iter().filter(|(call, it)| is_counted(call, it)).count()
    }

    /// Waits until more calls of each kind have passed, and more have met their limit.
    fn wait_for_progress(&self) {
        let counts = || {
            [("refund", "refunds.daily"), ("pay", "payments.budget"), ("wire", "wires.person")].map(
                |(tool, rule)| {
                    let passed =
                        self.count(|call, it| call["tool_name"] == tool && it["proceed"] == true);
                    [passed, self.count(|_, ruling| ruling["findings"][0]["rule"] == rule)]
                },
            )
        };
        let before = counts().concat();
        eventually(|| counts().concat().iter().zip(&before).all(|(now, then)| *now >= then + 5));
    }

    fn kill_and_restart(&self, turn: usize, url: &str) {
        let unanswered = self.unanswered.load(SeqCst);
        self.on(turn, |replica| replica.service.signal("KILL"));
        eventually(|| self.unanswered.load(SeqCst) > unanswered);
        self.replicas[turn % self.replicas.len()].write().unwrap().restart(url);
    }

    fn interrupt(&self, cluster: &mut Cluster, end: fn(&mut Cluster)) {
        let failures = || self.count(|_, ruling| ruling["findings"][0]["rule"] == "gate.error");
        let before = failures();
        end(cluster);
        eventually(|| failures() > before + 10);
        cluster.resume();
    }
}

/// Ends the load even if the test fails.
struct End<'a>(&'a Race);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

/// Asserts that no limit was exceeded, and returns how many were reached.
#[track_caller]
fn limits_reached(passed: impl Iterator<Item = (String, usize)>) -> usize {
    let mut counts = HashMap::new();
    passed.for_each(|limit| *counts.entry(limit).or_insert(0) += 1);
    for ((name, limit), count) in &counts {
        assert!(count <= limit, "{count} calls passed on {name}");
    }
    counts.iter().filter(|((_, limit), count)| limit == *count).count()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_limit_is_exceeded_and_no_answer_is_lost_while_replicas_and_the_database_fail() {
    let mut cluster = Cluster::start();
    let race =
        Race { replicas: replicas::<3>(&cluster).map(RwLock::new).into(), ..Race::default() };
    thread::scope(|scope| {
        let _end = End(&race);
        for _ in 0..RIVALS {
            scope.spawn(|| race.draw_on_limits());
        }
        for series in ["a", "b"] {
            scope.spawn(|| race.spend_approvals(series));
        }
        for turn in 0..6 {
            race.wait_for_progress();
            race.kill_and_restart(turn, &cluster.url());
            race.wait_for_progress();
            match turn {
                0 => race.interrupt(&mut cluster, Cluster::stop),
                2 | 4 => race.interrupt(&mut cluster, Cluster::crash),
                _ => {}
            }
        }
    });

    let (mut logged, mut passed, mut spent) = (HashMap::new(), Vec::new(), HashSet::new());
    for replica in &race.replicas {
        let replica = replica.read().unwrap();
        replica.verifies_and_replays();
        let bodies = replica.sandbox.bodies().into_iter();
        let bodies: HashMap<_, _> = bodies.map(|body| (body["seq"].as_u64(), body)).collect();
        for receipt in replica.sandbox.receipts("call") {
            let body = &bodies[&receipt["seq"].as_u64()];
            let call = &body["call"];
            logged.insert(receipt["hash"].clone(), (call["id"].clone(), receipt["effect"].clone()));
            if receipt["effect"] == "passed" {
                passed.push(limit_of(&call["tool"], &call["session"], &call["input"]));
            }
            if receipt["effect"] == "passed" && call["tool"] == "wire" {
                assert!(spent.insert(body["settlement"].to_string()), "spent twice: {body}");
            }
        }
    }
    let answered = race.answered.lock().unwrap();
    for (call, ruling) in answered.iter() {
        let expected = (call["tool_use_id"].clone(), ruling["effect"].clone());
        assert_eq!(logged.get(&ruling["receipt"]["hash"]), Some(&expected), "{ruling}");
    }
    let ran = answered
        .iter()
        .filter(|(_, ruling)| ruling["proceed"] == true)
        .map(|(call, _)| limit_of(&call["tool_name"], &call["session_id"], &call["tool_input"]));
    let reached = [limits_reached(ran), limits_reached(passed.into_iter())];
    println!(
        "{} answers; {reached:?} limits reached, {} approvals spent",
        answered.len(),
        spent.len()
    );
    assert!(spent.len() >= 60 && reached.iter().all(|count| *count >= spent.len() + 20));
}
