//! A service whose payments over 200 need two approvers, with the named keys of its people.

use std::collections::HashMap;

use serde_json::Value;
use tallygate_tests::{Sandbox, Service};

use crate::{PAYMENTS, start};

pub(crate) struct Desk {
    pub(crate) sandbox: Sandbox,
    pub(crate) service: Service,
    secrets: HashMap<String, String>,
}

impl Desk {
    /// It has the caller `bot`, the approvers `dana` and `erin`, and the two shared keys.
    pub(crate) fn new() -> Self {
        let (sandbox, service) = start(&format!("{PAYMENTS}approvers = 2\n"), &[]);
        let mut desk = Self { sandbox, service, secrets: HashMap::new() };
        for (name, role) in [("bot", "caller"), ("dana", "approver"), ("erin", "approver")] {
            desk.add_key(name, role, &[]);
        }
        desk
    }

    pub(crate) fn add_key(&mut self, name: &str, role: &str, more: &[&str]) {
        let args = [&["key", "add", name, "--role", role, "--format", "json"], more].concat();
        let added = self.sandbox.run("tallygate-serve", &args).exits(0).json();
        self.secrets.insert(name.to_owned(), added["secret"].as_str().unwrap().to_owned());
    }

    /// The latest key of that name, or else `who` itself.
    pub(crate) fn secret<'a>(&'a self, who: &'a str) -> &'a str {
        self.secrets.get(who).map_or(who, String::as_str)
    }

    pub(crate) fn using(&mut self, who: &str) -> &Service {
        self.service.key = Some(self.secret(who).to_owned());
        &self.service
    }

    pub(crate) fn get(&mut self, who: &str, path: &str) -> (u16, Value) {
        self.using(who).get(path)
    }

    pub(crate) fn check(&mut self, who: &str, input: Value) -> Value {
        let event = self.sandbox.event("payment.send", input);
        self.using(who).check(&event)
    }

    /// Returns the approval's id.
    pub(crate) fn stage(&mut self, who: &str, input: Value) -> String {
        self.check(who, input)["approval"].as_str().unwrap().to_owned()
    }

    pub(crate) fn answer(&mut self, who: &str, id: &str, verb: &str, body: Value) -> (u16, Value) {
        self.using(who).post(&format!("/v1/approvals/{id}/{verb}"), &body)
    }
}
