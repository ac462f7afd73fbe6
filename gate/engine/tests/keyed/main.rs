//! Totals by key, in each kind of store, with the clock in the test's hands.
#![allow(clippy::unwrap_used)]

mod losses;
mod replicas;
mod stores;

use std::fs;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_core::{Event, Outcome};
use tallygate_engine::{Call, Gate, Home, Layer, Policy, Ruling, Source};
use tempfile::TempDir;

const POLICY: &str = r#"
mode = "enforce"
escalation = "queue"
packs = []

[[route]]
tool = "issue_refund"
family = "refund"

[[contract]]
id = "refunds"
families = ["refund"]
give_back_on_failure = true
totals.refunded = { sum = "tool.input.amount", by = "tool.input.customer", window = "24h" }

[[contract.constraint]]
id = "daily"
holds = "totals.refunded + tool.input.amount <= 1500"
reason = "{totals.refunded} is spent"

[[contract.constraint]]
id = "large"
forbids = "tool.input.amount == 999"
otherwise = "ESCALATE"
"#;

struct Desk {
    dir: TempDir,
    start: DateTime<Utc>,
}

impl Desk {
    fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), start: Utc::now() }
    }

    fn home(&self, name: &str) -> Home {
        Home::at(self.dir.path().join(name), self.dir.path())
    }

    /// As a new process would open it.
    fn gate(&self) -> Gate {
        gate_of(self.home("gate"), POLICY)
    }

    fn refund(&self, session: &str, customer: &str, amount: i64) -> Call {
        let input = json!({ "customer": customer, "amount": amount });
        let mut call = Call::new("issue_refund", input, session, "/srv/shop", self.start);
        call.id = Some(format!("{session}-{customer}-{amount}"));
        call
    }

    /// What the customer has had, `hours` after the start; `None` if that is unknown.
    fn spent(&self, gate: &Gate, customer: &str, hours: i64) -> Option<f64> {
        let mut probe = self.refund("probe", customer, 1_000_000);
        probe.at += TimeDelta::hours(hours);
        let finding = gate.check(&probe).findings.remove(0);
        assert_eq!(finding.rule, "refunds.daily", "{}", finding.reason);
        finding.missing.is_empty().then(|| finding.reason.replace(" is spent", "").parse().unwrap())
    }

    fn drop_cache(&self) {
        fs::remove_dir_all(self.home("gate").store_dir().join("sessions")).unwrap();
    }
}

fn gate_of(home: Home, policy: &str) -> Gate {
    Gate::open(home).with_policy(Policy::load(&[Source::new(Layer::User, "test", policy)]).unwrap())
}

fn outcome(call: &Call, succeeded: bool) -> Event {
    Event::Outcome(Outcome::new(call.clone(), succeeded, Value::Null))
}

#[track_caller]
fn passes(gate: &Gate, call: &Call) -> Ruling {
    let ruling = gate.check(call);
    assert!(ruling.proceed(), "{}", ruling.reason);
    ruling
}
