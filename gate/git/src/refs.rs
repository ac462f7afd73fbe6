//! References that are kept in files: loose, or in `packed-refs`.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::files::{self, as_path, id_of, if_present, take_until};
use crate::{Id, Location, sure};

/// The commit that is checked out. A branch with no commit yet is left to git.
pub(crate) fn head(Location { data, shared, .. }: &Location) -> Option<Id> {
    let head = files::text(&data.join("HEAD"))?;
    let Some(branch) = head.trim_ascii_end().strip_prefix(b"ref: ") else {
        return id_of(head.trim_ascii_end());
    };
    sure(branch.starts_with(b"refs/heads/") && !branch.windows(2).any(|pair| pair == b".."))?;
    // Git packs a reference before it removes the loose file, so this order misses none.
    let loose = shared.join(as_path(branch));
    if if_present(loose.symlink_metadata())?.is_some() {
        return id_of(files::text(&loose)?.trim_ascii_end());
    }
    first_packed(shared, branch)?.filter(|(name, _)| name == branch).map(|(_, id)| id)
}

/// Whether `git replace` makes any object stand for another.
pub(crate) fn replace_objects(shared: &Path) -> Option<bool> {
    const FOLDER: &str = "refs/replace/";
    let loose = if_present(fs::read_dir(shared.join(FOLDER)))?;
    let packed = first_packed(shared, FOLDER.as_bytes())?;
    Some(
        loose.is_some_and(|mut entries| entries.next().is_some())
            || packed.is_some_and(|(name, _)| name.starts_with(FOLDER.as_bytes())),
    )
}

/// The first packed reference that does not sort before `wanted`. The file may be huge, so it is halved.
fn first_packed(shared: &Path, wanted: &[u8]) -> Option<Option<(Vec<u8>, Id)>> {
    const STRETCH: u64 = 2048;
    let path = shared.join("packed-refs");
    if if_present(path.metadata())?.is_none() {
        return Some(None);
    }
    let (file, found) = files::open(&path)?;
    let stretch_at = |offset: u64, most: u64| {
        let mut bytes = vec![0; most.min(found.len() - offset) as usize];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let start = stretch_at(0, STRETCH)?;
    let traits = take_until(&mut &*start, b'\n')?.strip_prefix(b"# pack-refs with:")?;
    sure(traits.split(|byte| *byte == b' ').any(|word| word == b"sorted"))?;

    // The line that is wanted starts after the one that `low` lies in.
    let (mut low, mut high) = (0, found.len());
    while high - low > STRETCH {
        let middle = low.midpoint(high);
        let bytes = stretch_at(middle, STRETCH)?;
        let (name, _) = references(&bytes).next()??;
        *(if name < wanted { &mut low } else { &mut high }) = middle;
    }
    let bytes = stretch_at(low, 2 * STRETCH)?;
    for reference in references(&bytes) {
        let (name, id) = reference?;
        if name >= wanted {
            return Some(Some((name.to_vec(), id)));
        }
    }
    (low + bytes.len() as u64 == found.len() && bytes.ends_with(b"\n")).then_some(None)
}

/// The references on the whole lines after the first, which is the header or may be cut.
fn references(mut bytes: &[u8]) -> impl Iterator<Item = Option<(&[u8], Id)>> {
    let lines = std::iter::from_fn(move || take_until(&mut bytes, b'\n')).skip(1);
    lines.filter(|line| !line.starts_with(b"^")).map(|mut line| {
        let id = id_of(take_until(&mut line, b' ')?)?;
        Some((line, id))
    })
}
