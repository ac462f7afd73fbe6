//! What a limit for each customer costs with 1,000 customers, and with 1,000,000.
//!
//! `TALLYGATE_BENCH_KEYS` sets the larger number.
#![allow(clippy::unwrap_used)]

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use chrono::Utc;
use serde_json::{Value, json};
use tallygate_engine::internal::{Options, STACK_BYTES};
use tallygate_engine::{Call, Gate, Home};
use tallygate_tests::{Entrant, Sandbox, binary, print_race};

const FEW: u64 = 1000;
const LIMIT: u64 = 1_000_000_000;
const THREADS: u64 = 32;
const HOOK_ROUNDS: usize = 500;
const GATE_ROUNDS: usize = 7;
const CALLS_PER_ROUND: u64 = 5000;

const POLICY: &str = include_str!("refunds.toml");

struct Shop {
    customers: u64,
    sandbox: Sandbox,
    calls: AtomicU64,
}

fn refund(customer: u64, amount: u64) -> Value {
    json!({ "customer_id": format!("cus_{customer}"), "amount": amount })
}

impl Shop {
    /// Each customer has had one refund.
    fn with(customers: u64) -> Self {
        let shop = Self { customers, sandbox: Sandbox::with_policy(POLICY), calls: 0.into() };
        shop.refund_many(customers, |call| call);
        // A gate that had lost the totals would be quick too.
        for customer in [0, customers - 1] {
            shop.sandbox.call("issue_refund", refund(customer, LIMIT)).host("stops").says("daily");
        }
        shop
    }

    /// Each call opens a session, as each support chat does. Returns the calls a second.
    fn refund_many(&self, calls: u64, customer_of: impl Fn(u64) -> u64 + Sync) -> f64 {
        let home = &self.sandbox.home;
        let gate = Gate::open(Home::at(home.join(".tallygate"), home)).without_project_policies();
        let (start, end) = (Instant::now(), self.calls.load(Ordering::Relaxed) + calls);
        let work = || {
            let next = || Some(self.calls.fetch_add(1, Ordering::Relaxed)).filter(|it| *it < end);
            while let Some(number) = next() {
                let (input, chat) = (refund(customer_of(number), 1), format!("chat-{number}"));
                let mut call = Call::new("issue_refund", input, chat, "/", Utc::now());
                call.id = Some(number.to_string());
                assert!(gate.check_with(&call, Options::default()).proceed());
            }
        };
        thread::scope(|scope| {
            for _ in 0..THREADS {
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap();
            }
        });
        calls as f64 / start.elapsed().as_secs_f64()
    }

    fn any_customer(&self, seed: u64) -> u64 {
        fastrand::Rng::with_seed(seed).u64(..self.customers)
    }
}

fn main() {
    let many = std::env::var("TALLYGATE_BENCH_KEYS").map_or(1_000_000, |it| it.parse().unwrap());
    let shops = [FEW, many].map(Shop::with);
    let name = |shop: &Shop| format!("{} customers", shop.customers);

    let mut hooks =
        shops.each_ref().map(|it| Entrant::new(&name(it), binary("tallygate"), &["hook"]));
    for round in 0..HOOK_ROUNDS {
        for (shop, hook) in shops.iter().zip(&mut hooks) {
            let mut event =
                shop.sandbox.event("issue_refund", refund(shop.any_customer(round as u64), 1));
            event["session_id"] = format!("hook-{round}").into();
            hook.run_with(&shop.sandbox, event.to_string().as_bytes());
        }
    }
    print_race("One refund through the hook", &hooks);

    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..GATE_ROUNDS {
        for (shop, rates) in shops.iter().zip(&mut rates) {
            rates.push(shop.refund_many(CALLS_PER_ROUND, |call| shop.any_customer(call)));
        }
    }
    let medians = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[GATE_ROUNDS / 2]
    });
    println!("\nRefunds a second on {THREADS} threads of one gate, as in the service");
    for (shop, rate) in shops.iter().zip(medians) {
        println!("  {:<44}{rate:>9.0}{:>7.2}x", name(shop), rate / medians[0]);
    }
}
