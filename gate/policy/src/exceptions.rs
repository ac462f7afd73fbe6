//! The exceptions and the allowlist entries of a policy, as one list.

use tallygate_core::{Layer, Time};

use crate::Policy;
use crate::compile::{Files, Merged, exception_id};
use crate::document::Item;
use crate::tiers::allowance_id;

/// An exception, or an entry of the allowlist.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ExceptionInfo {
    pub layer: Layer,
    /// How receipts name it.
    pub id: String,
    /// The rules that it lifts, and where.
    pub scope: String,
    pub reason: String,
    pub owner: String,
    pub expires: Option<Time>,
}

#[doc(hidden)]
impl Policy {
    /// Those of every layer, the expired ones included.
    pub fn exceptions(&self) -> Vec<ExceptionInfo> {
        let mut all = Vec::new();
        for Merged { layer, policy } in Files::from_origin(self.origin()).merged() {
            let text = |item: &Item, key| item.text(key).unwrap_or_default().to_owned();
            let limit = |item: &Item, word, key| {
                item.text(key).map(|value| format!(" {word} {value}")).unwrap_or_default()
            };
            let exceptions = policy.list("exception");
            all.extend(exceptions.iter().enumerate().map(|(index, it)| ExceptionInfo {
                layer,
                id: exception_id(it, &exceptions[..index]),
                scope: text(it, "rule") + &limit(it, "when", "when"),
                reason: text(it, "reason"),
                owner: text(it, "owner"),
                expires: it.parsed("expires"),
            }));
            all.extend(policy.list("tiers.allow").iter().map(|it| ExceptionInfo {
                layer,
                id: allowance_id(&text(it, "command")),
                scope: format!("tiers.*{}", limit(it, "in", "folder")),
                reason: text(it, "note"),
                owner: text(it, "approver"),
                expires: it.parsed("expires"),
            }));
        }
        all
    }
}
