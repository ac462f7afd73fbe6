//! The stored policies that a report looks into. Compiling one takes as long as counting thousands of
//! calls, so each is compiled once, and only if it is needed.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use tallygate_policy::Policy;
use tallygate_receipts::Store;

/// A fleet has many policies over time, but few at once. Past this many, all are forgotten.
const MOST_REMEMBERED: usize = 16;

#[derive(Default)]
pub(crate) struct Snapshots(RefCell<HashMap<String, Rc<Snapshot>>>);

pub(crate) struct Snapshot {
    bytes: Vec<u8>,
    policy: OnceCell<Option<Policy>>,
}

impl Snapshots {
    /// `None` if `store` lacks the snapshot, even if another store has it.
    pub(crate) fn get(&self, store: &Store, hash: &str) -> Option<Rc<Snapshot>> {
        let bytes = store.policy(hash).ok()?;
        let mut known = self.0.borrow_mut();
        if known.len() >= MOST_REMEMBERED && !known.contains_key(hash) {
            known.clear();
        }
        let new = || Rc::new(Snapshot { bytes, policy: OnceCell::new() });
        Some(Rc::clone(known.entry(hash.to_owned()).or_insert_with(new)))
    }
}

impl Snapshot {
    /// `None` if this release cannot read it.
    pub(crate) fn policy(&self) -> Option<&Policy> {
        self.policy.get_or_init(|| Policy::from_snapshot(&self.bytes).ok()).as_ref()
    }
}
