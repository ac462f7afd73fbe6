//! `tallygate-serve` over HTTP.
#![allow(clippy::unwrap_used, clippy::panic)]

mod approvals;
mod approvers;
mod checks;
mod claude;
mod client;
mod crowds;
mod deploying;
mod desk;
mod keys;
mod lifecycle;
mod limits;
mod named_keys;
mod openapi;
mod page;
mod tenants;
mod trials;
mod waiting;
mod watching;
mod wording;

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service};

/// Up to 200 is allowed, more escalates, and a session may spend 500.
const PAYMENTS: &str = include_str!("../../../gate/serve/clients/policy.toml");
const KEYS: [(&str, &str); 2] =
    [("TALLYGATE_API_KEY", "agent"), ("TALLYGATE_APPROVER_KEY", "person")];

fn start(policy: &str, args: &[&str]) -> (Sandbox, Service) {
    let sandbox = Sandbox::with_policy(policy);
    let service = Service::start(&sandbox, args, &KEYS);
    (sandbox, service)
}

fn payment(sandbox: &Sandbox, amount: u32) -> Value {
    sandbox.event("payment.send", json!({ "amount": amount }))
}

/// Such as `BLOCK stops`.
fn gist(ruling: &Value) -> String {
    let effect = if ruling["proceed"].as_bool().unwrap() { "runs" } else { "stops" };
    format!("{} {effect}", ruling["verdict"].as_str().unwrap())
}

fn as_approver<T>(service: &mut Service, act: impl FnOnce(&Service) -> T) -> T {
    let own = service.key.replace("person".into());
    let result = act(service);
    service.key = own;
    result
}
