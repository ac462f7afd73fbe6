//! What replay, search and the reports make of the receipts of a refund desk: totals by key, retries,
//! callers, approvals and replicas.
#![allow(clippy::unwrap_used)]

mod readers;
mod replicas;
mod unknown;
mod what_if;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_core::{Event, Outcome};
use tallygate_engine::internal::shared::{InMemory, SharedStore};
use tallygate_engine::{Call, Gate, Home, Layer, Policy, Source};
use tallygate_tests::{Ran, Sandbox};

const HOUR: i64 = 3600;
const ROUTE: &str = "[[route]]\ntool = \"issue_refund\"\nfamily = \"refund\"\n";

/// A policy that enforces a limit for each customer and day.
fn limit(most: u32) -> String {
    format!(
        r#"mode = "enforce"
{ROUTE}
[[contract]]
id = "refunds"
families = ["refund"]
give_back_on_failure = true
require = [{{ path = "tool.input.customer", type = "string" }}]
totals.refunded = {{ sum = "tool.input.amount", by = "tool.input.customer", window = "24h" }}
[[contract.constraint]]
id = "daily"
holds = "totals.refunded + tool.input.amount <= {most}"
otherwise = "BLOCK"
reason = "{{tool.input.customer}} has reached the limit"
"#
    )
}

fn observed(policy: &str) -> String {
    policy.replace("mode = \"enforce\"", "mode = \"observe\"")
}

/// Some gates, each with a log of its own.
struct Desk {
    sandbox: Sandbox,
    gates: Vec<Gate>,
    server: Arc<InMemory>,
    start: DateTime<Utc>,
}

impl Desk {
    fn of_laptops(count: usize, policy: &str) -> Self {
        Self::new(count, policy, false)
    }

    fn of_replicas(count: usize, policy: &str) -> Self {
        Self::new(count, policy, true)
    }

    fn new(count: usize, policy: &str, shares: bool) -> Self {
        let (sandbox, server) = (Sandbox::new(), Arc::new(InMemory::default()));
        let start = Utc::now() - TimeDelta::days(10);
        let gate = |number| {
            let home = Home::at(sandbox.home.join(format!("gate{number}")), &sandbox.home);
            let policy = Policy::load(&[Source::new(Layer::User, "policy.toml", policy)]).unwrap();
            let gate = Gate::open(home.clone()).with_policy(policy).without_project_policies();
            let gate = gate.with_clock(move || start + TimeDelta::seconds(100));
            if shares { gate.with_store(SharedStore::new(&home, server.clone())) } else { gate }
        };
        Self { gates: (0..count).map(gate).collect(), sandbox, server, start }
    }

    /// A refund in a session of its own, so many seconds after the start.
    fn refund(&self, second: i64, customer: &str, amount: u32) -> Call {
        let (input, at) = (json!({ "customer": customer, "amount": amount }), self.at(second));
        let mut call = Call::new("issue_refund", input, format!("chat-{second}"), "/srv", at);
        call.id = Some(format!("call-{second}"));
        call
    }

    fn at(&self, second: i64) -> DateTime<Utc> {
        self.start + TimeDelta::seconds(second)
    }

    fn again(&self, call: &Call, second: i64) -> Call {
        let mut call = call.clone();
        call.at = self.at(second);
        call
    }

    fn passes(&self, gate: usize, call: &Call) -> bool {
        self.gates[gate].check(call).proceed()
    }

    /// Has each gate in turn judge a refund: its second, customer and amount.
    fn serve(&self, refunds: &[(i64, &str, u32)]) -> Vec<bool> {
        let gates = (0..self.gates.len()).cycle();
        let serve = |(gate, &(second, customer, amount))| {
            self.passes(gate, &self.refund(second, customer, amount))
        };
        gates.zip(refunds).map(serve).collect()
    }

    fn report(&self, gate: usize, call: &Call, succeeded: bool) {
        let outcome = Outcome::new(call.clone(), succeeded, Value::Null);
        self.gates[gate].try_note(&Event::Outcome(outcome)).unwrap();
    }

    fn home(&self, gate: usize) -> String {
        self.sandbox.home.join(format!("gate{gate}")).display().to_string()
    }

    /// Runs `tallygate` on the logs of some gates.
    fn run_on(&self, gates: impl IntoIterator<Item = usize>, args: &[&str]) -> Ran {
        let stores: Vec<String> = gates.into_iter().map(|it| self.home(it) + "/receipts").collect();
        let stores = stores.iter().map(String::as_str);
        self.sandbox.tallygate(&Vec::from_iter(args.iter().copied().chain(stores)))
    }

    fn run(&self, args: &[&str]) -> Ran {
        self.run_on(0..self.gates.len(), args)
    }

    fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--format", "json"]].concat()).exits(0).json()
    }

    fn what_if_on(
        &self,
        gates: impl IntoIterator<Item = usize>,
        policy: &str,
        more: &[&str],
    ) -> Value {
        let file = self.sandbox.write("next.toml", policy);
        let args = ["replay", "--format", "json", "--policy", file.to_str().unwrap()];
        self.run_on(gates, &[&args, more].concat()).json()
    }

    fn what_if(&self, policy: &str) -> Value {
        self.what_if_on(0..self.gates.len(), policy, &[])
    }

    /// The seconds of the calls that a what-if lists with this change.
    fn seconds(&self, what_if: &Value, change: &str) -> Vec<i64> {
        let groups =
            what_if["groups"].as_array().unwrap().iter().filter(|it| it["change"] == change);
        let calls = groups.flat_map(|group| group["examples"].as_array().unwrap());
        let time = |call: &Value| call["at"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
        let mut seconds: Vec<i64> =
            calls.map(|call| ((time(call) - self.start).num_milliseconds() + 500) / 1000).collect();
        seconds.sort_unstable();
        seconds
    }

    /// Checks which calls are tightened and which unknown, and that no other has changed.
    #[track_caller]
    fn expect(&self, what_if: &Value, tightened: &[i64], unknown: &[i64]) {
        let found =
            ["tightened", "unknown", "loosened", "freed"].map(|it| self.seconds(what_if, it));
        assert_eq!(found, [tightened, unknown, &[], &[]], "{what_if:#}");
    }
}
