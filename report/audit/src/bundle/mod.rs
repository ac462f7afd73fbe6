//! A fleet's bundle: a period of every machine's log, in one zip archive. docs/bundles.md is its format.

mod archive;
mod log;
mod manifest;
pub mod names;
mod packer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tallygate_analysis::{ListedLog, Stores, UNKNOWN_KEY};
use tallygate_receipts::{
    Enrolled, Excerpt, Head, KeyFile, Problem, Receipt, Signed, Status, Store,
};

use self::archive::Archive;
use self::log::LogFiles;
pub use self::manifest::{BundledLog, Manifest};
pub use self::packer::Packer;
use crate::custody::{Custody, Seal};
use crate::digests::{Digests, Filed};
use crate::period::Asked;

pub struct Bundle {
    name: String,
    archive: Arc<Archive>,
    pub manifest: Manifest,
    signature: Signature,
}

enum Signature {
    Absent,
    /// It is unreadable, or of another manifest.
    Astray,
    Present(Signed),
    /// The bundle is still being made, and will be signed by the key of this name.
    Coming(String),
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        Self::read(path, name.clone()).with_context(|| format!("cannot read the bundle {name}"))
    }

    fn read(path: &Path, name: String) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            v: u64,
        }
        let archive = Archive::open(path)?;
        let Some(bytes) = archive.read(names::MANIFEST)? else {
            bail!("it holds no {}, so `tallygate report bundle` did not make it", names::MANIFEST);
        };
        let unreadable = || format!("its {} is damaged", names::MANIFEST);
        let Version { v } = serde_json::from_slice(&bytes).with_context(unreadable)?;
        ensure!(
            v == manifest::VERSION,
            "it is in format {v}, which this release does not know; upgrade Tallygate"
        );
        let manifest: Manifest = serde_json::from_slice(&bytes).with_context(unreadable)?;
        ensure!(manifest.since < manifest.until, "{}: its period is empty", unreadable());
        let logs = BTreeSet::from_iter(manifest.logs.iter().map(|it| &it.log));
        ensure!(logs.len() == manifest.logs.len(), "{}: it lists a log twice", unreadable());
        let signature = match archive.read(names::SEAL)? {
            Some(note) => {
                manifest::seal_in(&note, &bytes).map_or(Signature::Astray, Signature::Present)
            }
            None => Signature::Absent,
        };
        Ok(Self { name, archive: Arc::new(archive), manifest, signature })
    }

    /// Adds every log to `stores`, and checks all else that the bundle holds. With no keys in
    /// `stores`, the bundle's own are used.
    pub fn add_to(&self, stores: &mut Stores, authority: Option<&Path>) -> Result<Custody> {
        let manifest = &self.manifest;
        let has_keys = !stores.keys().is_empty();
        let keys = if has_keys { stores.key_file() } else { &manifest.keys }.clone();
        let (enrolled, as_bundled) = (by_label(&keys.machines), by_label(&manifest.keys.machines));
        for log in &manifest.logs {
            let [signer, claimed] = [&enrolled, &as_bundled].map(|it| it.get(&log.key).copied());
            self.add_log(log, signer, claimed, stores)?;
        }
        let asked =
            Asked { since: Some(manifest.since), until: Some(manifest.until), now: manifest.made };
        let mut digests = Digests::check(self.digests(), &keys, &asked, authority)?;
        let present = manifest.logs.iter().map(|it| it.log.clone()).collect();
        let logs = manifest.logs.iter().map(|it| (it.log.as_str(), it)).collect();
        digests.apply(stores, &present, &keys, &asked, |heads| leave_out_later(&logs, heads));
        let (seal, mut faults) = self.seal(&keys);
        faults.extend(self.altered_files()?);
        stores.report(&self.name, faults.clone());
        stores.judge_as_of(manifest.until.min(manifest.made));
        let remarks = manifest.remarks.clone();
        Ok(Custody {
            asked,
            keys,
            has_keys,
            bodies_are_due: false,
            digests,
            seal: Some(seal),
            faults,
            remarks,
        })
    }

    /// `claimed` is the machine that the bundle's own keys name for the log.
    fn add_log(
        &self,
        log: &BundledLog,
        signer: Option<&Enrolled>,
        claimed: Option<&Enrolled>,
        stores: &mut Stores,
    ) -> Result<()> {
        let files = LogFiles::new(self.archive.clone(), &log.log);
        let mut problems = log.problems.clone();
        if signer.is_none() {
            problems.push(Problem::new(Status::BadCheckpoint, 0, UNKNOWN_KEY));
        }
        if !files.has_segments() {
            problems.push(Problem::new(Status::Shorter, 0, "none of its receipts is there"));
        }
        let listed = ListedLog {
            log: log.log.clone(),
            name: signer.or(claimed).map_or(&*log.key, Enrolled::name).to_owned(),
            signer: signer.cloned(),
            heard: log.heard.map(|heard| heard.min(self.manifest.made)),
            end: log.end,
            is_read: signer.is_some() && files.has_segments(),
            problems: Mutex::new(problems),
        };
        let store = Store::new(&listed.name, files).cut_to(Excerpt {
            period: self.manifest.since..self.manifest.until,
            held: log.first..log.end,
            hash: log.hash.clone(),
            own: log.from..log.to,
            without_bodies: log.without_bodies.iter().map(|&(from, to)| from..to).collect(),
            outside: self.outside(log)?,
            key: signer.map(|signer| signer.key.clone()),
        });
        stores.add_shipped(Arc::new(listed), store, None);
        Ok(())
    }

    fn digests(&self) -> impl Iterator<Item = Result<Filed>> {
        self.archive.names(names::DIGESTS).filter_map(|path| {
            let day = Filed::day_of(&path[names::DIGESTS.len()..])?;
            let read = |name| self.archive.read(&format!("{}{name}", names::DIGESTS));
            Some(Filed::read(day, |name| Ok(read(name)?)))
        })
    }

    fn seal(&self, keys: &KeyFile) -> (Seal, Vec<Problem>) {
        let fault = |status, what| {
            (Seal::Broken, vec![Problem::new(status, 0, format!("{} {what}", names::MANIFEST))])
        };
        let signed = match &self.signature {
            Signature::Absent => return (Seal::Absent, Vec::new()),
            Signature::Coming(key) => return (Seal::By(key.clone()), Vec::new()),
            Signature::Astray => return fault(Status::Damaged, "does not match its signature"),
            Signature::Present(signed) => signed,
        };
        match keys.collectors.iter().find(|enrolled| signed.names(&enrolled.key)) {
            Some(it) if signed.is_signed_by(&it.key) => {
                (Seal::By(it.key.name().into()), Vec::new())
            }
            Some(_) => fault(Status::Damaged, "does not match its signature"),
            None if keys.collectors.is_empty() => (Seal::Unchecked, Vec::new()),
            None => fault(Status::BadCheckpoint, "is signed by no enrolled collector"),
        }
    }

    fn altered_files(&self) -> Result<Vec<Problem>> {
        let mut found = Vec::new();
        let mut fault = |name: &str, what| {
            found.push(Problem::new(Status::Damaged, 0, format!("{name} {what}")))
        };
        for (name, hash) in &self.manifest.files {
            match self.archive.read(name)? {
                None => fault(name, "is missing"),
                Some(bytes) if blake3::hash(&bytes).to_hex().as_str() != hash => {
                    fault(name, "was altered")
                }
                Some(_) => {}
            }
        }
        let logs = BTreeSet::from_iter(self.manifest.logs.iter().map(|it| it.log.as_str()));
        let is_listed = |name: &&str| {
            [names::MANIFEST, names::SEAL].contains(name)
                || self.manifest.files.contains_key(*name)
                || names::log_of_segment(name).is_some_and(|log| logs.contains(log))
        };
        self.archive
            .names("")
            .filter(|name| !is_listed(name))
            .for_each(|name| fault(name, "is not in the manifest"));
        Ok(found)
    }

    fn outside(&self, log: &BundledLog) -> Result<Vec<String>> {
        let file = self.archive.read(&names::in_log(&log.log, names::OUTSIDE))?.unwrap_or_default();
        let is_receipt = |line: &&str| Receipt::parse(line.as_bytes()).is_some();
        let text = String::from_utf8_lossy(&file);
        Ok(text.split_inclusive('\n').filter(is_receipt).map(str::to_owned).collect())
    }

    /// The text of each release.
    pub(crate) fn releases(&self) -> Result<Vec<String>> {
        let text = |name| {
            Ok(String::from_utf8_lossy(&self.archive.read(name)?.unwrap_or_default()).into())
        };
        self.archive.names(names::RELEASES).map(text).collect()
    }

    /// The page as the bundle holds it.
    pub(crate) fn page(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.archive.read(names::PAGE)?)
    }
}

/// Of two rows with one key, the first counts.
fn by_label(machines: &[Enrolled]) -> BTreeMap<String, &Enrolled> {
    machines.iter().rev().map(|enrolled| (enrolled.key.label(), enrolled)).collect()
}

/// Digests go on after a log's part has ended. They may, once one has covered a receipt from
/// after the period: then the part cannot have been cut short.
fn leave_out_later<T>(logs: &BTreeMap<&str, &BundledLog>, heads: &mut Vec<(T, Head)>) {
    if let Some(log) = heads.first().and_then(|(_, head)| logs.get(head.log.as_str()))
        && heads.iter().any(|(_, head)| log.to < head.count && head.count <= log.end)
    {
        heads.retain(|(_, head)| head.count <= log.end);
    }
}
