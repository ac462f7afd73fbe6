//! Compares entries of the index with the files on disk.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, openat, readlinkat, statat};
use sha1::{Digest, Sha1};

use crate::files::{Allowance, READING, if_present};
use crate::folders::{Child, children, holding};
use crate::index::{Entry, LINK, PROGRAM, Stamp};
use crate::rules::Conversion;
use crate::sure;

/// Starting a thread costs about as much as looking at a hundred files.
const FILES_PER_THREAD: usize = 400;
const MAX_THREADS: usize = 4;
const FILES_PER_JOB: usize = 256;
/// The bytes of files that may be hashed in all, and the names that may be listed.
const MAX_HASHED: u64 = 64 << 20;
const MAX_LISTED: u64 = 60_000;

pub(crate) struct WorkTree {
    root: OwnedFd,
    /// The second in which the index was written.
    index_written: u32,
    /// `core.fileMode`.
    minds_mode: bool,
    hashing: Allowance,
    listing: Allowance,
}

#[derive(Default)]
pub(crate) struct Findings<'e> {
    pub(crate) changed: Vec<&'e Entry>,
    /// The folders of the files that were hashed, each with the least conversion that would have
    /// made git hash something else.
    pub(crate) hashed: Vec<(&'e [u8], Conversion)>,
    /// What lies in tracked folders and is not in the index.
    pub(crate) others: Vec<(Vec<u8>, FileType)>,
}

/// Some of the work on one folder.
struct Job<'e> {
    folder: &'e [u8],
    files: Vec<&'e Entry>,
    /// The sorted names that the index has in the folder, for the one job that lists it.
    known: Option<Vec<&'e [u8]>>,
}

fn plan<'e>(folder: &'e [u8], entries: &'e [Entry], jobs: &mut Vec<Job<'e>>) -> Option<()> {
    let (mut files, mut known) = (Vec::new(), Vec::new());
    for (name, child) in children(folder, entries)? {
        known.push(name);
        match child {
            Child::File(entry) => files.push(entry),
            Child::Folder(inner, entries) => plan(inner, entries, jobs)?,
        }
    }
    known.sort_unstable();
    let mut batches = files.chunks(FILES_PER_JOB).map(<[_]>::to_vec);
    jobs.push(Job { folder, files: batches.next().unwrap_or_default(), known: Some(known) });
    jobs.extend(batches.map(|files| Job { folder, files, known: None }));
    Some(())
}

impl WorkTree {
    pub(crate) fn new(root: OwnedFd, index_written: u32, minds_mode: bool) -> Self {
        let (hashing, listing) = (Allowance::of(MAX_HASHED), Allowance::of(MAX_LISTED));
        Self { root, index_written, minds_mode, hashing, listing }
    }

    /// What is at `name`, if anything. A link is not followed.
    pub(crate) fn kind_of(&self, name: &[u8]) -> Option<Option<FileType>> {
        Some(stat(self.root.as_fd(), name)?.map(|found| FileType::from_raw_mode(found.st_mode)))
    }

    pub(crate) fn compare_file<'e>(&self, entry: &'e Entry) -> Option<Findings<'e>> {
        let mut findings = Findings::default();
        self.compare(self.root.as_fd(), &entry.name, entry, &mut findings)?;
        Some(findings)
    }

    /// `entries` are all that the index has under `folder`.
    pub(crate) fn compare_folder<'e>(
        &self,
        folder: &'e [u8],
        entries: &'e [Entry],
    ) -> Option<Findings<'e>> {
        let (mut jobs, next) = (Vec::new(), AtomicUsize::new(0));
        plan(folder, entries, &mut jobs)?;
        let work = || {
            let mut findings = Findings::default();
            while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                if self.run(job, &mut findings).is_none() {
                    next.store(jobs.len(), Ordering::Relaxed);
                    return None;
                }
            }
            Some(findings)
        };
        let threads = match (entries.len() / FILES_PER_THREAD).min(MAX_THREADS) {
            0 | 1 => return work(),
            wanted => thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get())),
        };
        thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..threads).filter_map(start).collect();
            let mut all = work()?;
            for other in others {
                let Findings { changed, hashed, others } = other.join().ok()??;
                all.changed.extend(changed);
                all.hashed.extend(hashed);
                all.others.extend(others);
            }
            Some(all)
        })
    }

    /// The names and kinds of what lies in a folder that holds nothing tracked.
    pub(crate) fn list(&self, folder: &[u8]) -> Option<Vec<(Vec<u8>, FileType)>> {
        self.others(self.open_folder(folder)??, folder, &[])
    }

    /// A link in a folder's place is not followed.
    fn open_folder(&self, folder: &[u8]) -> Option<Option<OwnedFd>> {
        let name = folder.strip_suffix(b"/").unwrap_or(b".");
        let flags = READING | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        if_present(openat(&self.root, name, flags, Mode::empty()).map_err(Into::into))
    }

    fn run<'e>(&self, job: &Job<'e>, findings: &mut Findings<'e>) -> Option<()> {
        let Some(open) = self.open_folder(job.folder)? else { return Some(()) };
        for entry in &job.files {
            self.compare(open.as_fd(), &entry.name[job.folder.len()..], entry, findings)?;
        }
        if let Some(known) = &job.known {
            let others = self.others(open, job.folder, known)?.into_iter();
            findings.others.extend(others.filter(|(name, _)| name[job.folder.len()..] != *b".git"));
        }
        Some(())
    }

    fn others(
        &self,
        open: OwnedFd,
        folder: &[u8],
        known: &[&[u8]],
    ) -> Option<Vec<(Vec<u8>, FileType)>> {
        let mut others = Vec::new();
        for entry in Dir::new(open).ok()? {
            let entry = entry.ok()?;
            let name = entry.file_name().to_bytes();
            if !matches!(name, b"." | b"..") && known.binary_search(&name).is_err() {
                self.listing.spend(1)?;
                let name = [folder, name].concat();
                let told = Some(entry.file_type()).filter(|kind| *kind != FileType::Unknown);
                let kind = told.or_else(|| self.kind_of(&name)?)?;
                others.push((name, kind));
            }
        }
        Some(others)
    }

    /// Git's own steps, with doubt wherever its settings or its build would choose between answers.
    fn compare<'e>(
        &self,
        folder: BorrowedFd<'_>,
        name: &[u8],
        entry: &'e Entry,
        findings: &mut Findings<'e>,
    ) -> Option<()> {
        // A file that is gone is no work to lose.
        let Some(found) = stat(folder, name)? else { return Some(()) };
        let is_link = entry.mode == LINK;
        let kind = if is_link { FileType::Symlink } else { FileType::RegularFile };
        sure(FileType::from_raw_mode(found.st_mode) == kind)?;
        let (now, noted) = (stamp(&found)?, entry.stamp);
        let is_program = Mode::from_raw_mode(found.st_mode).contains(Mode::XUSR);
        let has_new_mode = self.minds_mode && !is_link && is_program != (entry.mode == PROGRAM);
        // Git notes a size of zero where it does not trust its own stamp.
        let is_size_known = noted.size != 0 || entry.id == EMPTY_BLOB;
        if has_new_mode || (noted.size != 0 && now.size != noted.size) {
            findings.changed.push(entry);
            return Some(());
        }
        // A file written in the same second as the index may have been written again since.
        if now == noted && is_size_known && noted.modified[0] < self.index_written {
            return Some(());
        }

        self.hashing.spend(now.size.into())?;
        let mut hash = Sha1::new_with_prefix(format!("blob {}\0", now.size));
        if is_link {
            hash.update(readlinkat(folder, name, Vec::new()).ok()?.as_bytes());
        } else {
            let file = openat(folder, name, READING | OFlags::NOFOLLOW, Mode::empty()).ok()?;
            let least = hash_file(file.into(), now.size, &mut hash)?;
            let note = (holding(&entry.name), least);
            if findings.hashed.last() != Some(&note) {
                findings.hashed.push(note);
            }
        }
        if hash.finalize() != entry.id {
            // Whether git reads a file whose size and second are as noted depends on how it is built and set.
            sure(now.modified[0] != noted.modified[0] || now.size != noted.size || !is_size_known)?;
            findings.changed.push(entry);
        }
        Some(())
    }
}

const EMPTY_BLOB: crate::Id =
    *b"\xe6\x9d\xe2\x9b\xb2\xd1\xd6\x43\x4b\x8b\x29\xae\x77\x5a\xd8\xc2\xe4\x8c\x53\x91";

/// Hashes a file of `size` bytes, and returns the least conversion that could alter them.
fn hash_file(mut file: File, size: u32, hash: &mut Sha1) -> Option<Conversion> {
    let (mut buffer, mut left, mut least) = ([0; 8192], size as usize, Conversion::Any);
    while left > 0 {
        let piece = &mut buffer[..left.min(8192)];
        file.read_exact(piece).ok()?;
        hash.update(&*piece);
        left -= piece.len();
        if memchr::memchr(b'\r', piece).is_some() {
            least = Conversion::LineEnds;
        }
    }
    Some(least)
}

fn stat(folder: BorrowedFd<'_>, name: &[u8]) -> Option<Option<Stat>> {
    if_present(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(Into::into))
}

/// The index keeps the lower 32 bits of each field. Versions of git differ on larger sizes.
fn stamp(found: &Stat) -> Option<Stamp> {
    Some(Stamp {
        changed: [found.st_ctime as u32, found.st_ctime_nsec as u32],
        modified: [found.st_mtime as u32, found.st_mtime_nsec as u32],
        inode: found.st_ino as u32,
        owner: [found.st_uid, found.st_gid],
        size: found.st_size.try_into().ok()?,
    })
}
