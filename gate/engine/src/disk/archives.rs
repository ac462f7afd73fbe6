//! What is in an archive. One that is damaged counts as far as it can be read.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use flate2::CrcWriter;
use flate2::read::MultiGzDecoder;
use tallygate_core::archives::Unpacking;
use tallygate_core::wildcard::like;

use super::{Budget, files};

/// The most files that an answer lists.
const MOST: usize = 500;
/// A tar file has no index, so all that comes before an entry must be gone through.
const MAX_BYTES: u64 = 256 << 20;
/// As deep as `.config/autostart/x.desktop` lies.
const SETTINGS_DEPTH: usize = 3;

struct Entry<'a> {
    name: PathBuf,
    bytes: u64,
    /// Its CRC-32, which a zip file states and a tar file does not.
    checksum: &'a mut dyn FnMut() -> Option<u32>,
}

fn checksum(mut contents: impl Read) -> Option<u32> {
    let mut sum = CrcWriter::new(io::sink());
    io::copy(&mut contents, &mut sum).ok()?;
    Some(sum.crc().sum())
}

/// Without `./` and `/` at its start, as tar and unzip have it.
fn relative(name: &Path) -> PathBuf {
    name.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// The paths that `pick` gives for the files in an archive.
fn picked(archive: &str, pick: impl Fn(Entry<'_>) -> Option<PathBuf>) -> Vec<PathBuf> {
    let (began, mut found) = (Instant::now(), Vec::new());
    each_file(archive, |entry| {
        found.extend(pick(entry));
        (found.len() < MOST && began.elapsed() < Budget::TIME).then_some(())
    });
    found
}

/// Goes on until `take` gives `None`.
fn each_file(archive: &str, mut take: impl FnMut(Entry<'_>) -> Option<()>) -> Option<()> {
    let mut file = BufReader::new(files::open(Path::new(archive))?.0);
    // Tar and unzip too go by the contents, whatever the file is called.
    let stream: Box<dyn Read> = match file.fill_buf().ok()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        [b'P', b'K', 3, 4, ..] => {
            let mut zip = zip::ZipArchive::new(file).ok()?;
            for at in 0..zip.len() {
                let entry = zip.by_index_raw(at).ok()?;
                let (name, bytes) = (relative(&entry.mangled_name().ok()?), entry.size());
                if !entry.is_dir() {
                    take(Entry { name, bytes, checksum: &mut || Some(entry.crc32()) })?;
                }
            }
            return Some(());
        }
        _ => Box::new(file),
    };
    for entry in tar::Archive::new(stream.take(MAX_BYTES)).entries().ok()? {
        let mut entry = entry.ok()?;
        let (name, bytes) = (relative(&entry.path().ok()?), entry.size());
        if !entry.header().entry_type().is_dir() {
            take(Entry { name, bytes, checksum: &mut || checksum(&mut entry) })?;
        }
    }
    Some(())
}

/// The entries whose names fit, as if the archive were a folder.
pub(super) fn named(archive: &str, fits: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    picked(archive, |entry| fits(&entry.name).then(|| Path::new(archive).join(entry.name)))
}

pub(super) fn replaced(asked: &Unpacking) -> Vec<String> {
    let [members, excluded] = [&asked.members, &asked.excluded]
        .map(|patterns| patterns.iter().map(|it| relative(Path::new(it))).collect::<Vec<_>>());
    let fits = |patterns: &[PathBuf], name: &Path| {
        patterns.iter().any(|pattern| like(&pattern.to_string_lossy(), &name.to_string_lossy()))
    };
    let is_meant = |name: &Path| {
        let mut parts = name.ancestors().chain(name.iter().map(Path::new));
        !parts.any(|part| fits(&excluded, part))
            && (members.is_empty() || name.ancestors().any(|part| fits(&members, part)))
    };
    let found = picked(&asked.archive, |entry| {
        let stripped = asked.strip.min(entry.name.iter().count().saturating_sub(1));
        let below: PathBuf = entry.name.iter().skip(stripped).collect();
        let path = is_meant(&entry.name).then(|| Path::new(&asked.folder).join(&below))?;
        let Some((old, bytes)) = files::open(&path) else {
            let is_setting = below.to_string_lossy().starts_with('.')
                && below.iter().count() <= SETTINGS_DEPTH
                && !below.starts_with(".git");
            return (asked.new_settings && is_setting).then_some(path);
        };
        let is_same =
            bytes == entry.bytes && bytes <= MAX_BYTES && checksum(old) == (entry.checksum)();
        (!is_same).then_some(path)
    });
    found.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}
