//! Changes that git's status leaves out: those in files marked `assume-unchanged` or `skip-worktree`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use super::files::bytes_of;
use super::git;
use super::repository::Repository;

/// The files that git is asked about at once.
const BATCH: usize = 500;

/// `None` if git fails or is too slow.
pub(super) fn changes(repository: &Repository, deadline: Instant) -> Option<Vec<PathBuf>> {
    let index = bytes_of(&repository.data().join("index"), u64::MAX);
    if index.is_none_or(|index| has_marked_entry(&index) == Some(false)) {
        return Some(Vec::new());
    }
    let mut list = git::command(&repository.root);
    let (0, listed) = git::output(list.args(["ls-files", "-v", "-s", "-z"]), deadline)? else {
        return None;
    };
    // A line is `TAG MODE ID STAGE`, a tab, and the path. The tags of marked files are small letters, or `S`.
    let marked = listed.split(|byte| *byte == 0).filter_map(|line| {
        let (about, path) = line.split_at(memchr::memchr(b'\t', line)?);
        let (id, path) = (
            about.split(|byte| *byte == b' ').nth(2)?,
            repository.root.join(OsStr::from_bytes(&path[1..])),
        );
        let is_marked = about[0].is_ascii_lowercase() || about[0] == b'S';
        (is_marked && path.symlink_metadata().is_ok_and(|it| it.is_file())).then_some((path, id))
    });
    let mut changed = Vec::new();
    for batch in marked.collect::<Vec<_>>().chunks(BATCH) {
        let mut hash = git::command(&repository.root);
        hash.args(["hash-object", "--no-filters", "--"]).args(batch.iter().map(|(path, _)| path));
        let (0, ids) = git::output(&mut hash, deadline)? else { return None };
        let pairs = batch.iter().zip(ids.split(|byte| *byte == b'\n'));
        changed
            .extend(pairs.filter(|((_, old), new)| old != new).map(|((path, _), _)| path.clone()));
    }
    Some(changed)
}

/// Looks at the flags in git's index, which spares most calls a second run of git. `None` for an
/// index that is not of version 2 with SHA-1, the only kind in which no entry can be `skip-worktree`.
fn has_marked_entry(index: &[u8]) -> Option<bool> {
    const FLAGS_AT: usize = 60;
    const ASSUME_UNCHANGED: u16 = 0x8000;
    const NAME_LENGTH: u16 = 0x0fff;
    let (count, mut entries) = index.strip_prefix(b"DIRC\0\0\0\x02")?.split_first_chunk()?;
    for _ in 0..u32::from_be_bytes(*count) {
        let (flags, name) = entries.get(FLAGS_AT..)?.split_first_chunk()?;
        let (flags, length) = (u16::from_be_bytes(*flags), memchr::memchr(0, name)?);
        if flags & ASSUME_UNCHANGED != 0 {
            return Some(true);
        }
        (usize::from(flags & NAME_LENGTH) == length).then_some(())?;
        entries = entries.get((FLAGS_AT + 2 + length + 1).next_multiple_of(8)..)?;
    }
    Some(false)
}
