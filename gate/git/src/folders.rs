//! The index's flat list of entries, seen as folders.

use crate::index::Entry;
use crate::sure;

/// Deeper folders are left to git, which bounds the recursion here.
pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) enum Child<'e> {
    File(&'e Entry),
    /// Its name from the root, with a slash at the end, and all the entries under it.
    Folder(&'e [u8], &'e [Entry]),
}

/// What lies directly in `folder`, each with its own name. All the `entries` lie under it.
pub(crate) fn children<'e>(
    folder: &[u8],
    mut entries: &'e [Entry],
) -> Option<Vec<(&'e [u8], Child<'e>)>> {
    sure(depth(folder) < MAX_DEPTH)?;
    let mut children = Vec::new();
    while let Some(first) = entries.first() {
        let below = first.name.get(folder.len()..)?;
        let (name, child, count) = match below.iter().position(|byte| *byte == b'/') {
            None => (below, Child::File(first), 1),
            Some(slash) => {
                let inner = &first.name[..=folder.len() + slash];
                let count = entries.partition_point(|entry| entry.name.starts_with(inner));
                (&below[..slash], Child::Folder(inner, &entries[..count]), count)
            }
        };
        sure(!matches!(name, b"" | b"." | b".." | b".git"))?;
        children.push((name, child));
        entries = &entries[count..];
    }
    Some(children)
}

pub(crate) fn depth(name: &[u8]) -> usize {
    memchr::memchr_iter(b'/', name).count()
}

/// The folders that hold `name`, from the root inwards.
pub(crate) fn above(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    [&name[..0]].into_iter().chain(memchr::memchr_iter(b'/', name).map(|slash| &name[..=slash]))
}

pub(crate) fn holding(name: &[u8]) -> &[u8] {
    above(name).next_back().unwrap_or_default()
}
