//! The files of a fleet's bundle, in its zip archive or unpacked. Several threads can read at once.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use flate2::read::DeflateDecoder;
use tallygate_receipts::OffsetReader;
use walkdir::WalkDir;
use zip::{CompressionMethod, ZipArchive};

use super::names::{FOLDER, MANIFEST, log_of_segment};

/// The most that is read of any file but a segment.
const LARGEST_MIB: u64 = 64;
/// How many times the archive's size such files may come to together, beyond one of the largest.
const MAX_EXPANSION: u64 = 100;
/// Unpacking or packing again on a desktop leaves these.
const LITTER: [&str; 4] = [".DS_Store", "Thumbs.db", "__MACOSX", "__pycache__"];

pub(super) struct Archive {
    zip: Option<File>,
    /// By their paths within the bundle's folder.
    entries: BTreeMap<String, Entry>,
}

enum Entry {
    Unpacked(PathBuf),
    Stored(Range<u64>),
    /// With its size when unpacked, beyond which it is not read.
    Deflated(Range<u64>, u64),
}

impl Archive {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut archive = if path.is_dir() { Self::folder(path)? } else { Self::zip(path)? };
        archive.entries.retain(|name, _| !is_litter(name));
        Ok(archive)
    }

    fn folder(path: &Path) -> Result<Self> {
        let root = if path.join(MANIFEST).is_file() { path.to_owned() } else { path.join(FOLDER) };
        let mut entries = BTreeMap::new();
        for entry in WalkDir::new(&root) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(&root)?.to_string_lossy().into_owned();
                entries.insert(name, Entry::Unpacked(entry.into_path()));
            }
        }
        Ok(Self { zip: None, entries })
    }

    fn zip(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let mut entries = BTreeMap::new();
        let mut zip = match ZipArchive::new(BufReader::new(&file)) {
            Ok(zip) => zip,
            Err(error) => bail!("it is cut short or damaged: {error}"),
        };
        // One packed stream could otherwise stand for any number of files.
        ensure!(!zip.has_overlapping_files()?, "it is damaged: its files overlap");
        for place in 0..zip.len() {
            let entry = zip.by_index_raw(place)?;
            let (name, start) = (entry.name()?.into_owned(), entry.data_start().unwrap_or(0));
            let bytes = start..start.saturating_add(entry.compressed_size());
            ensure!(!entry.encrypted(), "it is encrypted; unpack it, and give the folder");
            match entry.compression() {
                _ if entry.is_dir() || is_litter(&name) => None,
                CompressionMethod::Stored => entries.insert(name, Entry::Stored(bytes)),
                CompressionMethod::Deflated => {
                    entries.insert(name, Entry::Deflated(bytes, entry.size()))
                }
                _ => bail!("it is not packed with deflate; unpack it, and give the folder"),
            };
        }
        // Whoever packs it again may rename its folder, or leave that out.
        let folder =
            entries.keys().next().and_then(|name| Some(format!("{}/", name.split_once('/')?.0)));
        if let Some(folder) = folder.filter(|it| entries.keys().all(|name| name.starts_with(it))) {
            entries =
                entries.into_iter().map(|(name, it)| (name[folder.len()..].into(), it)).collect();
        }
        let sizes = entries.iter().filter_map(|(name, entry)| match entry {
            Entry::Deflated(_, size) if log_of_segment(name).is_none() => Some(*size),
            _ => None,
        });
        let limit = (LARGEST_MIB << 20) + file.metadata()?.len().saturating_mul(MAX_EXPANSION);
        ensure!(
            sizes.fold(0, u64::saturating_add) <= limit,
            "it would unpack to more than {MAX_EXPANSION} times its size"
        );
        Ok(Self { zip: Some(file), entries })
    }

    /// The paths that start with `folder`, in order.
    pub(super) fn names<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        let from_there = self.entries.range(folder.to_owned()..).map(|(name, _)| name.as_str());
        from_there.take_while(move |name| name.starts_with(folder))
    }

    /// A file that cannot be unpacked ends early, so that it is reported as damaged evidence.
    pub(super) fn reader(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        let part =
            |zip, bytes: &Range<u64>| OffsetReader(zip, bytes.start).take(bytes.end - bytes.start);
        Ok(match (self.entries.get(name), &self.zip) {
            (Some(Entry::Unpacked(path)), _) => Box::new(File::open(path)?),
            (Some(Entry::Stored(bytes)), Some(zip)) => Box::new(part(zip, bytes)),
            (Some(Entry::Deflated(bytes, size)), Some(zip)) => {
                Box::new(UpToDamage(DeflateDecoder::new(part(zip, bytes)).take(*size)))
            }
            _ => return Err(io::ErrorKind::NotFound.into()),
        })
    }

    /// The whole of a file that is no segment, if it is there.
    pub(super) fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if !self.entries.contains_key(name) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.reader(name)?.take((LARGEST_MIB << 20) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > LARGEST_MIB << 20 {
            return Err(io::Error::other(format!("{name} is over {LARGEST_MIB} MiB")));
        }
        Ok(Some(bytes))
    }
}

fn is_litter(path: &str) -> bool {
    path.split('/').any(|part| LITTER.contains(&part))
}

struct UpToDamage<R>(R);

impl<R: Read> Read for UpToDamage<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.raw_os_error().is_none() => Ok(0),
            read => read,
        }
    }
}
