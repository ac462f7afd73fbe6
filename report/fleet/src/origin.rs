//! A bucket that machines ship to, read as a set of stores.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use tallygate_analysis::{Extent, Stores};
use tallygate_receipts::Store;

use crate::bucket::{Address, Bucket, names};
use crate::locked;
use crate::shipped::Shipped;

/// Listing is all waiting, so this has nothing to do with the number of cores.
pub(crate) const LISTERS: usize = 16;

/// Where a fleet's evidence and bodies lie.
pub(crate) struct Origin {
    pub(crate) evidence: Bucket,
    pub(crate) bodies: Option<Bucket>,
    /// The fleet shares its snapshots, so each is fetched once.
    policies: Mutex<HashMap<String, Option<Bytes>>>,
    policy_names: OnceLock<Vec<String>>,
}

impl Origin {
    pub(crate) fn new(evidence: Bucket, bodies: Option<Bucket>) -> Arc<Self> {
        Arc::new(Self {
            evidence,
            bodies,
            policies: Mutex::default(),
            policy_names: OnceLock::new(),
        })
    }

    /// Opens a URL or a folder. With no URL for `bodies`, they are looked for beside the evidence.
    pub(crate) fn open(place: &Path, bodies: Option<&str>) -> Result<Arc<Self>> {
        ensure!(
            !holds_segments(place),
            "{0} holds receipts and also a shipment; move {0}/evidence elsewhere",
            place.display()
        );
        let address =
            place.to_str().map_or_else(|| Ok(Address::Folder(place.into())), Address::parse);
        let bucket = Bucket::open(address?)?;
        let apart = bodies.map(|url| Bucket::open(Address::parse(url)?)).transpose()?;
        // Whoever may not list the bodies still gets a report, of the chain lines alone.
        let beside = || bucket.list(names::BODIES).is_ok_and(|(_, logs)| !logs.is_empty());
        let bodies = apart.or_else(|| beside().then(|| bucket.clone()));
        Ok(Self::new(bucket, bodies))
    }

    /// Adds every log to `stores`, and returns them by id.
    pub(crate) fn add_to(
        self: &Arc<Self>,
        stores: &mut Stores,
    ) -> Result<BTreeMap<String, Arc<Shipped>>> {
        let (ids, keys, extent) = (self.logs()?, stores.keys(), stores.extent().clone());
        let list = |id: &str| {
            let whole = Shipped::list(self, id, &extent, keys)?;
            let part =
                if let Extent::Since(since) = extent { whole.abridged(since)? } else { None };
            Ok((Arc::new(whole), part.map(Arc::new)))
        };
        let mut logs = BTreeMap::new();
        for (log, part) in for_each_log(&ids, LISTERS, list)? {
            let id = log.listed.log.clone();
            let store =
                extent.head(&id).cloned().into_iter().fold(log.store(), Store::starting_after);
            stores.add_shipped(log.listed.clone(), store, part.map(|part| part.store()));
            logs.insert(id, log);
        }
        Ok(logs)
    }

    /// The ids of its logs.
    pub(crate) fn logs(&self) -> Result<Vec<String>> {
        let (_, folders) = self.evidence.list(names::EVIDENCE)?;
        let ids =
            Vec::from_iter(folders.iter().filter_map(|it| names::log_in(it)).map(str::to_owned));
        ensure!(!ids.is_empty(), "nothing has been shipped to {}", self.evidence.address);
        Ok(ids)
    }

    /// The snapshots, by the paths that they would have in a store.
    pub(crate) fn policy_names(&self) -> Result<Vec<String>> {
        if let Some(known) = self.policy_names.get() {
            return Ok(known.clone());
        }
        let objects = self.evidence.objects(names::POLICIES)?;
        let names = objects.iter().map(|object| format!("policies/{}", object.name()));
        Ok(self.policy_names.get_or_init(|| names.collect()).clone())
    }

    pub(crate) fn policy(&self, hash: &str) -> Result<Option<Bytes>> {
        if let Some(known) = locked(&self.policies).get(hash) {
            return Ok(known.clone());
        }
        let snapshot = self.evidence.get_if_present(&format!("{}/{hash}", names::POLICIES))?;
        locked(&self.policies).insert(hash.to_owned(), snapshot.clone());
        Ok(snapshot)
    }
}

fn holds_segments(folder: &Path) -> bool {
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().ends_with(".receipts.jsonl"))
}

/// What `list` makes of each of `logs`, in their order.
pub(crate) fn for_each_log<T: Send>(
    logs: &[String],
    threads: usize,
    list: impl Fn(&str) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let shares = logs.chunks(logs.len().div_ceil(threads).max(1));
        let work = |share: &[String]| share.iter().map(|log| list(log)).collect::<Result<Vec<T>>>();
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        let mut all = Vec::new();
        for thread in threads {
            all.extend(thread.join().map_err(|_| anyhow!("a thread has failed"))??);
        }
        Ok(all)
    })
}
