//! A store that keeps nothing past the process: for tests, and as a model for a store of your own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tallygate_core::ReceiptRef;
use tallygate_core::keyed::Totals;

use super::{Body, Entry, Store, Transaction, totals_in};
use crate::{Error, Session};

/// Clones share their contents, so one can be kept to look at what the gate wrote.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    key: Option<[u8; 32]>,
    bodies: Vec<Body>,
    /// The running hash of all bodies, so that a receipt's hash covers those before it.
    chain: blake3::Hasher,
    sessions: BTreeMap<String, Session>,
}

#[doc(hidden)]
impl MemoryStore {
    /// Everything appended so far, in order.
    pub fn bodies(&self) -> Vec<Body> {
        self.0.lock().bodies.clone()
    }
}

impl Store for MemoryStore {
    fn begin(&self, _deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        Ok(Box::new(self.0.lock()))
    }
}

impl Transaction for MutexGuard<'_, Contents> {
    fn key(&mut self) -> Result<[u8; 32], Error> {
        let key = self.key.map_or_else(crate::gate::random, Ok)?;
        Ok(*self.key.insert(key))
    }

    fn session(&mut self, id: &str) -> Result<Session, Error> {
        Ok(self.sessions.get(id).cloned().unwrap_or_default())
    }

    fn sessions(&mut self) -> Result<Vec<Session>, Error> {
        Ok(self.sessions.values().cloned().collect())
    }

    fn totals(&mut self, keys: &[String]) -> Result<Totals, Error> {
        Ok(totals_in(self.sessions.values(), keys))
    }

    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        let hash = self.chain.update(&serde_json::to_vec(&entry.body)?).finalize().to_string();
        if let Some(id) = entry.body.session() {
            self.sessions.entry(id.to_owned()).or_default().apply(entry);
        }
        self.bodies.push(entry.body.clone());
        Ok(ReceiptRef { log: "memory".into(), seq: self.bodies.len() as u64 - 1, hash })
    }

    fn sync(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}
