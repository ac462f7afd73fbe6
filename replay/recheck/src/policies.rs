//! The policies that receipts name, and those that the user hands in.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use foldhash::HashMap;
use tallygate_core::Layer;
use tallygate_policy::{Policy, Source};
use tallygate_receipts::Store;

/// A fleet has many policies over time, but few at once. Past this many, loading starts afresh.
const MAX_REMEMBERED: usize = 64;

/// Reads a policy file as a layer.
pub fn read_source(layer: Layer, path: &Path) -> Result<Source> {
    let name = std::path::absolute(path)?.to_string_lossy().into_owned();
    let source = File::open(path).and_then(|file| Source::read(layer, name, file));
    source.with_context(|| format!("cannot read the policy {}", path.display()))
}

/// The value that was built from each policy snapshot, by the snapshot's hash. All threads share
/// it.
pub struct PolicyCache<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for PolicyCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// The policies of one store, as one thread loads them through the shared cache.
pub struct StorePolicies<'a, T> {
    shared: &'a PolicyCache<T>,
    store: Store,
    /// Looking here first spares the lock. It also keeps a snapshot that this store lacks missing,
    /// although another store has it.
    found: HashMap<String, Option<Arc<T>>>,
}

impl<T> PolicyCache<T> {
    pub fn of(&self, store: &Store) -> StorePolicies<'_, T> {
        StorePolicies { shared: self, store: store.clone(), found: HashMap::default() }
    }
}

impl<T> StorePolicies<'_, T> {
    /// What `make` makes of the policy with this hash. `None` if the store lacks it.
    pub fn get(
        &mut self,
        hash: &str,
        make: impl FnOnce(Policy) -> Result<T>,
    ) -> Result<Option<Arc<T>>> {
        if let Some(found) = self.found.get(hash) {
            return Ok(found.clone());
        }
        let snapshot = self.store.policy(hash).ok();
        let made = snapshot.map(|snapshot| self.load(hash, &snapshot, make)).transpose()?;
        if self.found.len() >= MAX_REMEMBERED {
            self.found.clear();
        }
        self.found.insert(hash.to_owned(), made.clone());
        Ok(made)
    }

    fn load(
        &self,
        hash: &str,
        snapshot: &[u8],
        make: impl FnOnce(Policy) -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut shared = self.shared.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(made) = shared.get(hash) {
            return Ok(made.clone());
        }
        let policy = Policy::from_snapshot(snapshot).with_context(|| {
            format!("this release cannot read the policy {hash} in {}", self.store.name())
        })?;
        let made = Arc::new(make(policy)?);
        if shared.len() >= MAX_REMEMBERED {
            shared.clear();
        }
        shared.insert(hash.to_owned(), made.clone());
        Ok(made)
    }
}

/// The hash by which a receipt would name `policy`.
pub fn hash_of(policy: &Policy) -> String {
    blake3::hash(&policy.snapshot()).to_string()
}
