//! Which receipts belong to the sessions that a person named, by id or by pseudonym.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;
use tallygate_receipts::{Log, Receipt};

use crate::body::Names;

/// The ids and the pseudonyms by which the wanted sessions are known so far.
pub struct NamedSessions(BTreeSet<String>);

impl NamedSessions {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| name.trim().into()).collect())
    }

    /// Adds the ids behind the pseudonyms in `log`, because each store has pseudonyms of its own.
    pub fn learn_ids(&mut self, log: &Log) -> Result<()> {
        Ok(log.read_from(0, |receipt, body| {
            if self.has_pseudonym_of(receipt) {
                self.0.extend(Names::of(body).session);
            }
            ControlFlow::Continue(())
        })?)
    }

    /// Whether the receipt is of one of the sessions. If its body shows that, its pseudonym is
    /// remembered, so that later receipts without a body are found too.
    pub fn includes(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> bool {
        if self.has_pseudonym_of(receipt) {
            return true;
        }
        let is_named = Names::of(body).session.is_some_and(|id| self.0.contains(&id));
        self.0.extend(receipt.session.as_deref().filter(|_| is_named).map(str::to_owned));
        is_named
    }

    fn has_pseudonym_of(&self, receipt: &Receipt<'_>) -> bool {
        receipt.session.as_deref().is_some_and(|pseudonym| self.0.contains(pseudonym))
    }
}
