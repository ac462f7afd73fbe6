//! The stores that a command names, and one verified pass over them.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::NaiveDate;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tallygate_core::Time;
use tallygate_receipts::{
    Enrolled, Head, KeyFile, Log, Note, Problem, PublicKey, Reader, Scan, Step, Store, Verification,
};

use crate::export::{Alone, Export, Exporting};
use crate::{BUNDLE_FOLDER, BUNDLE_MANIFEST, Backend, EVIDENCE, Extent, Integrity, ListedLog};

const RECEIPTS: &str = "receipts";

/// The arguments of every command that reads stores.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct StoreArgs {
    /// A receipts/ folder, a copy or bundle of one, or a URL that was shipped to [default: your own]
    #[arg(value_name = "STORE")]
    pub stores: Vec<PathBuf>,
    /// Accept only checkpoints signed by the keys in this file, or folder of files
    #[arg(long, value_name = "FILE", alias = "key", help_heading = "Fleet")]
    pub keys: Vec<PathBuf>,
    /// Where the fleet's bodies were shipped to [default: beside its receipts]
    #[arg(long, value_name = "URL", help_heading = "Fleet")]
    pub bodies: Option<String>,
    /// The gate's own folder, where a flag has named it.
    #[arg(skip)]
    pub home: Option<PathBuf>,
}

impl StoreArgs {
    /// `backend` may be left out if no bucket is named, and nothing will be exported.
    pub fn open(&self, backend: Option<&'static dyn Backend>) -> Result<Stores> {
        self.open_part(backend, Extent::Whole)
    }

    pub fn open_part(
        &self,
        backend: Option<&'static dyn Backend>,
        extent: Extent,
    ) -> Result<Stores> {
        let is_brief = matches!(&extent, Extent::After(heads) if !heads.is_empty());
        let stores = self.open_quietly(backend, extent)?;
        Ok(if is_brief { stores } else { stores.showing_progress() })
    }

    /// Without a progress bar, whose library would slow each start of the hook's program.
    pub fn open_quietly(
        &self,
        backend: Option<&'static dyn Backend>,
        extent: Extent,
    ) -> Result<Stores> {
        let mut stores = Stores::new(KeyFile::read(&self.keys)?, backend).limited_to(extent);
        let own = self.home.as_ref().map_or_else(own_store, |home| Ok(home.join(RECEIPTS)));
        // Without it the user's own checkpoints go unchecked, and the chain is called "not anchored".
        let own_key = own.as_ref().ok().map(|own| PublicKey::of_signing_key(&signing_key_of(own)));
        stores.own_key = own_key.and_then(|key| key.ok().flatten());
        if self.stores.is_empty() {
            let own = own?;
            stores.stores.push(Log::at(&own).signed_by(signing_key_of(&own)).store());
        }
        for path in &self.stores {
            if is_bucket(path) {
                stores.backend()?.add_bucket(&mut stores, path, self.bodies.as_deref())?;
            } else {
                stores.stores.push(Store::open(path)?);
            }
        }
        Ok(stores)
    }

    pub fn names_a_bucket(&self) -> bool {
        self.stores.iter().any(|path| is_bucket(path))
    }
}

/// Whether it holds a fleet's logs, which only a [`Backend`] reads. A fleet's bundle counts.
pub fn is_bucket(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.contains("://"))
        || path.join(EVIDENCE).is_dir()
        || is_fleet_bundle(path)
}

/// Whether it is a zip archive, or a folder that a fleet's bundle was unpacked to.
pub fn is_fleet_bundle(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
    let manifest = |folder| path.join(folder).join(BUNDLE_MANIFEST).is_file();
    (is_read && start == *b"PK\x03\x04") || ["", BUNDLE_FOLDER].into_iter().any(manifest)
}

/// `receipts` in `$TALLYGATE_HOME`, or else in `~/.tallygate`.
pub fn own_store() -> Result<PathBuf> {
    let chosen = env::var_os("TALLYGATE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let home = chosen.or_else(|| Some(env::home_dir()?.join(".tallygate")));
    Ok(home.context("HOME is not set")?.join(RECEIPTS))
}

/// Who is enrolled, and which logs came from a bucket.
#[derive(Clone, Default)]
pub(crate) struct Roster {
    pub(crate) keys: Vec<Enrolled>,
    pub(crate) logs: BTreeMap<String, Arc<ListedLog>>,
    /// The same, with a log that is in two buckets twice.
    pub(crate) shipped: Vec<Arc<ListedLog>>,
    /// What is wrong with a bundle or its digests, and with no one log.
    pub(crate) faults: Vec<Verification>,
    /// The end of a bundle's period, as of which its machines are judged.
    pub(crate) as_of: Option<Time>,
}

impl Roster {
    pub(crate) fn signer(&self, log: &str) -> Option<&Enrolled> {
        self.logs.get(log)?.signer.as_ref()
    }

    /// The name under which the log's key was enrolled.
    pub(crate) fn machine(&self, log: &str) -> Option<String> {
        self.signer(log)?.machine.clone()
    }
}

/// Is told how many segments are done, and of how many.
type Bar = Box<dyn Fn(u64, u64)>;

/// Stores to read. A receipt counts once, however many of them hold it.
pub struct Stores {
    stores: Vec<Store>,
    pub(crate) roster: Roster,
    key_file: KeyFile,
    own_key: Option<PublicKey>,
    /// Where in `stores` each log of a fleet lies, or its latest copy.
    places: BTreeMap<String, usize>,
    checkpoints: Vec<Note>,
    extent: Extent,
    /// For each log of which only a part is read, that part's place in `stores`, and the whole.
    unabridged: BTreeMap<String, (usize, Store)>,
    new_bar: Option<fn() -> Bar>,
    export: Option<Export>,
    backend: Option<&'static dyn Backend>,
}

impl Stores {
    /// No stores yet. If machines are enrolled, only their checkpoints are accepted.
    pub fn new(key_file: KeyFile, backend: Option<&'static dyn Backend>) -> Self {
        let roster = Roster { keys: key_file.machines.clone(), ..Roster::default() };
        let (stores, own_key, places, checkpoints, extent, unabridged, new_bar, export) =
            Default::default();
        Self {
            stores,
            roster,
            key_file,
            own_key,
            places,
            checkpoints,
            extent,
            unabridged,
            new_bar,
            export,
            backend,
        }
    }

    #[must_use]
    pub fn showing_progress(self) -> Self {
        let new_bar = || -> Bar {
            let bar = progress_bar("Verifying", 0);
            Box::new(move |done, total| {
                bar.set_length(total);
                bar.set_position(done);
            })
        };
        Self { new_bar: Some(new_bar), ..self }
    }

    /// Call this before any bucket is added.
    #[must_use]
    pub fn limited_to(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    /// Whether there is more than one log or copy to read.
    pub fn are_several(&self) -> bool {
        self.stores.len() > 1
    }

    /// Each log or copy, for reading its policies.
    pub fn all(&self) -> &[Store] {
        &self.stores
    }

    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    /// The enrolled key that signs a log of a bucket.
    pub fn enrolled(&self, log: &str) -> Option<&Enrolled> {
        self.roster.signer(log)
    }

    /// What the buckets' listings say of their logs, read or not.
    pub fn listed(&self) -> impl Iterator<Item = &ListedLog> {
        self.roster.shipped.iter().map(Arc::as_ref)
    }

    pub fn keys(&self) -> &[Enrolled] {
        &self.roster.keys
    }

    pub fn key_file(&self) -> &KeyFile {
        &self.key_file
    }

    /// The key that checks the user's own log, where no key file is given.
    pub fn own_key(&self) -> Option<&PublicKey> {
        self.own_key.as_ref()
    }

    /// Holds the copy of `log` that was added last against heads from its own fleet's digests.
    pub fn hold_against(&mut self, log: &str, heads: Vec<(NaiveDate, Head)>) {
        if let Some(&place) = self.places.get(log) {
            self.stores[place].hold_against(heads);
        }
    }

    /// Holds the logs against checkpoints that were kept elsewhere.
    #[must_use]
    pub fn with_checkpoints(self, checkpoints: Vec<Note>) -> Self {
        Self { checkpoints, ..self }
    }

    /// Makes `place` fail to verify, for a problem that is no one log's.
    pub fn report(&mut self, place: &str, problems: impl IntoIterator<Item = Problem>) {
        let mut fault = Verification::default();
        fault.store = place.to_owned();
        problems.into_iter().for_each(|problem| fault.add(problem));
        self.roster.faults.extend((!fault.problems.is_empty()).then_some(fault));
    }

    /// Has machines judged as they stood at `time`, and not as they would now.
    pub fn judge_as_of(&mut self, time: Time) {
        self.roster.as_of = self.roster.as_of.max(Some(time));
    }

    pub fn backend(&self) -> Result<&'static dyn Backend> {
        self.backend.context("only tallygate-report reads buckets and writes Parquet")
    }

    /// Also writes every receipt to Parquet in `dir` during [`Stores::scan_and_export`].
    pub fn exporting(self, dir: &Path, payloads: bool) -> Result<Self> {
        Ok(Self { export: Some(Export::new(dir, payloads, &self)?), ..self })
    }

    /// For a further pass, which has nothing new to export.
    pub(crate) fn without_export(self) -> Self {
        Self { export: None, ..self }
    }

    /// Adds a log of a bucket, whose receipts `whole` reads. `part` reads enough for the extent.
    pub fn add_shipped(&mut self, listed: Arc<ListedLog>, whole: Store, part: Option<Store>) {
        match listed.is_read || part.is_some() {
            true => self.places.insert(listed.log.clone(), self.stores.len()),
            false => self.places.remove(&listed.log),
        };
        match part {
            Some(part) => {
                self.unabridged.insert(listed.log.clone(), (self.stores.len(), whole));
                self.stores.push(part);
            }
            None => self.stores.extend(listed.is_read.then_some(whole)),
        }
        self.add_absent(listed);
    }

    /// Adds a log of which there is nothing to read.
    pub fn add_absent(&mut self, listed: Arc<ListedLog>) {
        self.roster.shipped.push(listed.clone());
        self.roster.logs.insert(listed.log.clone(), listed);
    }

    /// From now on no part of these logs is skipped. Says whether any was until now.
    pub(crate) fn read_whole<'a>(&mut self, logs: impl IntoIterator<Item = &'a String>) -> bool {
        let abridged = self.unabridged.len();
        for (place, whole) in logs.into_iter().filter_map(|log| self.unabridged.remove(log)) {
            self.stores[place] = whole;
        }
        self.unabridged.len() < abridged
    }

    pub fn verify(&self) -> Result<Integrity> {
        self.scan(&Alone, |_, _| Ok(()))
    }

    /// Verifies every store while `reader` reads it. `fold` gets each log's segments in order.
    pub fn scan<R: Reader<Error = anyhow::Error>>(
        &self,
        reader: &R,
        fold: impl FnMut(&Store, Step<R::Segment>) -> Result<()>,
    ) -> Result<Integrity> {
        Ok(Integrity::new(self.pass(reader, fold)?, self.roster.clone()))
    }

    /// The same, and writes the export if one was asked for.
    pub fn scan_and_export<R: Reader<Error = anyhow::Error>>(
        &self,
        reader: &R,
        mut fold: impl FnMut(&Store, Step<R::Segment>) -> Result<()>,
    ) -> Result<Integrity> {
        let Some(export) = &self.export else { return self.scan(reader, fold) };
        let chains = self.pass(&Exporting::along(export, reader), |store, step| match step {
            Step::Segment((segment, _)) => fold(store, Step::Segment(segment)),
            Step::End => fold(store, Step::End),
        })?;
        let integrity = Integrity::new(chains, self.roster.clone());
        if !integrity.is_intact() {
            // Only now is it known which rows were wrongly marked as intact.
            self.pass(&Exporting::marking(export, integrity.faults()), |_, _| Ok(()))?;
        }
        export.finish()?;
        Ok(integrity)
    }

    fn pass<R: Reader<Error = anyhow::Error>>(
        &self,
        reader: &R,
        fold: impl FnMut(&Store, Step<R::Segment>) -> Result<()>,
    ) -> Result<Vec<Verification>> {
        let progress = self.new_bar.map_or_else(|| Box::new(|_, _| ()) as Bar, |new| new());
        let mut scan = Scan::of(&self.stores).progress(&progress);
        if let Extent::After(heads) = &self.extent {
            scan = scan.after(heads.values().cloned());
        }
        let scan = match &self.roster.keys[..] {
            [] => self.own_key.iter().cloned().fold(scan, Scan::key),
            keys => keys.iter().fold(scan.only_these_keys(), |scan, key| scan.key(key.key.clone())),
        };
        self.checkpoints.iter().cloned().fold(scan, Scan::checkpoint).run(reader, fold)
    }
}

pub fn signing_key_of(store: &Path) -> PathBuf {
    store.with_file_name("keys").join("signing.key")
}

/// A bar on stderr, if that is a terminal. It leaves nothing behind.
pub fn progress_bar(label: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {eta:>4}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total)
        .with_style(style)
        .with_prefix(label)
        .with_finish(ProgressFinish::AndClear)
}
