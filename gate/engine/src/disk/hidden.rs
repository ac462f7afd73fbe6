//! Changes that git's status leaves out: those in files marked `assume-unchanged` or `skip-worktree`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use tallygate_git::Index;

use super::git;
use super::repository::Repository;

/// The files that git is asked about at once.
const BATCH: usize = 500;

/// `None` if git fails or is too slow.
pub(super) fn changes(repository: &Repository, deadline: Instant) -> Option<Vec<PathBuf>> {
    // The flags in the index spare most calls a second run of git.
    let index = repository.data().join("index");
    if !index.is_file() || Index::open(&index).is_some_and(|index| !index.hides_changes()) {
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
