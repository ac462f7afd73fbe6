//! Finding the newest receipts of a log, and keeping them to show.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::{Value, json};
use tallygate_core::{GateAction, Time, Verdict};
use tallygate_receipts::{Kind, Log, Receipt};

use crate::body::{self, CallBody};

/// A receipt with its body, which outlives the reading of the log.
pub struct Found {
    pub seq: u64,
    pub at: Time,
    pub kind: Kind,
    pub verdict: Option<Verdict>,
    pub effect: Option<GateAction>,
    /// The chain line's fields, and `body` if it has not been erased.
    pub json: Value,
    body: Option<Vec<u8>>,
}

/// The newest `limit` receipts that are wanted, oldest first.
pub fn newest(
    log: &Log,
    limit: usize,
    wanted: impl Fn(&Receipt<'_>, Option<&[u8]>) -> bool,
) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    log.read_back(|receipt, body| {
        if found.len() < limit && wanted(receipt, body) {
            found.push(Found::new(receipt, body));
        }
        if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    found.reverse();
    Ok(found)
}

impl Found {
    fn new(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Self {
        let Receipt { seq, at, kind, verdict, effect, .. } = *receipt;
        let json = json!({
            "seq": seq, "hash": receipt.hash, "at": at, "kind": kind.as_str(), "tool": receipt.tool,
            "mode": receipt.mode, "verdict": verdict, "effect": effect, "rules": receipt.rules,
            "policy": receipt.policy, "body": body::parse::<Value>(body),
        });
        Self { seq, at, kind, verdict, effect, json, body: body.map(<[u8]>::to_vec) }
    }

    /// The body, if this is a call whose body is still kept.
    pub fn call(&self) -> Option<CallBody<'_>> {
        body::parse(self.body.as_deref().filter(|_| self.kind == Kind::Call))
    }

    /// What the receipt records, in a few words.
    pub fn summary(&self) -> String {
        let body = &self.json["body"];
        let field = |name: &str| body[name].as_str().unwrap_or_default();
        match (self.kind, self.call()) {
            (_, Some(CallBody { call, failure, .. })) => {
                format!("{} {}", call.tool, failure.unwrap_or_else(|| call.target()))
            }
            (Kind::Call, None) => {
                format!("{} (erased)", self.json["tool"].as_str().unwrap_or_default())
            }
            (Kind::Config | Kind::Approval, _) if body.is_null() => "(erased)".into(),
            (Kind::Config, _) => format!("{}: {}", field("change"), field("detail")),
            (Kind::Approval, _) => {
                let verb = if body["approved"] == true { "approved" } else { "denied" };
                format!("{} {verb} {}", field("by"), field("approval"))
            }
            _ => [field("tool"), field("event"), field("cause")].concat(),
        }
    }
}
