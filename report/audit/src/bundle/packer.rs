//! Writing a fleet's bundle.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use chrono::{Datelike, SubsecRound};
use tallygate_analysis::{PRIVATE, Stores};
use tallygate_core::{RELEASE, Time};
use tallygate_receipts::{KeyFile, PYTHON_VERIFIER, SigningKey};
use tempfile::NamedTempFile;
use zip::write::{PreparedZipFile, SimpleFileOptions, ZipFileBuilder};
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::archive::Archive;
use super::manifest::{self, BundledLog, Manifest};
use super::{Bundle, Signature, names};
use crate::review::Review;

/// Most of a chain is hashes, on which higher levels only spend time.
const LEVEL: i64 = 2;

/// Several threads can add files at once. Nothing is at the target until [`Packer::finish`].
pub struct Packer {
    target: PathBuf,
    file: NamedTempFile,
    made: Time,
    packed: Mutex<Packed>,
}

struct Packed {
    zip: ZipWriter<BufWriter<File>>,
    /// The hashes for the manifest.
    files: BTreeMap<String, String>,
}

impl Packer {
    /// `made` is when the reading of the bucket began.
    pub fn new(target: &Path, made: Time) -> Result<Self> {
        let start = || {
            ensure!(target.symlink_metadata().is_err(), "it exists already");
            let target = std::path::absolute(target)?;
            let folder = target.parent().unwrap_or(&target);
            fs::create_dir_all(folder)?;
            // It is not hidden, since a run that is killed leaves it, and it holds bodies.
            Ok(tempfile::Builder::new().prefix("tallygate-unfinished-").tempfile_in(folder)?)
        };
        let file = start().with_context(|| cannot_write(target))?;
        let zip = ZipWriter::new(BufWriter::new(file.reopen()?));
        let packed = Mutex::new(Packed { zip, files: BTreeMap::new() });
        Ok(Self { target: target.to_owned(), file, made: made.trunc_subsecs(0), packed })
    }

    pub fn add(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let compressed = compressed(name, bytes, self.made)?;
        let Packed { zip, files } =
            &mut *self.packed.lock().unwrap_or_else(PoisonError::into_inner);
        if names::log_of_segment(name).is_none() {
            files.insert(name.to_owned(), blake3::hash(bytes).to_string());
        }
        zip.add_prepared_file(compressed).with_context(|| cannot_write(&self.target))
    }

    /// Reads the evidence back from the disk, reviews it, and adds the page and the manifest.
    pub fn finish(
        self,
        period: Range<Time>,
        keys: KeyFile,
        logs: Vec<BundledLog>,
        remarks: Vec<String>,
        signer: Option<&SigningKey>,
    ) -> Result<Review> {
        self.add("README.txt", include_bytes!("README.txt"))?;
        self.add("verify.py", include_bytes!("verify.py"))?;
        self.add("verify_log.py", PYTHON_VERIFIER)?;
        let Self { target, file, made, packed } = self;
        let Packed { zip, files } = packed.into_inner().unwrap_or_else(PoisonError::into_inner);
        close(zip).with_context(|| cannot_write(&target))?;

        let mut stores = Stores::new(keys.clone(), None).showing_progress();
        let (v, release, since, until) =
            (manifest::VERSION, RELEASE.into(), period.start, period.end);
        let coming = |key: &SigningKey| Signature::Coming(key.public().name().to_owned());
        let bundle = Bundle {
            name: target.display().to_string(),
            archive: Arc::new(Archive::open(file.path())?),
            manifest: Manifest { v, release, made, since, until, keys, logs, remarks, files },
            signature: signer.map_or(Signature::Absent, coming),
        };
        let custody = bundle.add_to(&mut stores, None)?;
        let review = Review::of(&stores, custody)?;
        let page = review.auditors_page(&stores, &bundle)?;

        let mut manifest = bundle.manifest;
        manifest.files.insert(names::PAGE.into(), blake3::hash(page.as_bytes()).to_string());
        let manifest = serde_json::to_string_pretty(&manifest)? + "\n";
        let seal =
            signer.map(|key| (names::SEAL, manifest::seal(manifest.as_bytes(), key).to_string()));
        let append = || {
            let mut zip = ZipWriter::new_append(file.reopen()?)?;
            for (name, text) in
                [(names::PAGE, page), (names::MANIFEST, manifest)].into_iter().chain(seal)
            {
                zip.add_prepared_file(compressed(name, text.as_bytes(), made)?)?;
            }
            zip.finish()?.sync_all()?;
            anyhow::Ok(file.persist_noclobber(&target)?)
        };
        append().with_context(|| cannot_write(&target))?;
        Ok(review)
    }
}

fn compressed(name: &str, bytes: &[u8], made: Time) -> Result<PreparedZipFile> {
    let day = DateTime::from_date_and_time(
        made.year() as u16,
        made.month() as u8,
        made.day() as u8,
        0,
        0,
        0,
    );
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(LEVEL))
        .last_modified_time(day.unwrap_or_default())
        .unix_permissions(PRIVATE);
    let mut file = ZipFileBuilder::new(format!("{}/{name}", names::FOLDER), options)?;
    file.write_all(bytes)?;
    Ok(file.finish()?)
}

fn close(zip: ZipWriter<BufWriter<File>>) -> Result<()> {
    Ok(zip.finish()?.flush()?)
}

fn cannot_write(target: &Path) -> String {
    format!("cannot write {}", target.display())
}
