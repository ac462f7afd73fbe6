//! Which entries of the index differ from the last commit.

use std::collections::BTreeMap;

use crate::Id;
use crate::folders::{Child, children};
use crate::index::{Entry, Index, Wanted};
use crate::objects::{Kind, Node, Objects, nodes_of};

/// Those of the `entries`, which all lie at or under `name`, that the tree `head` lacks or has otherwise.
pub(crate) fn among<'e>(
    entries: &'e [Entry],
    name: &[u8],
    head: Id,
    index: &Index,
    objects: &Objects,
) -> Option<Vec<&'e Entry>> {
    // A commit, a clone and a checkout each leave the index with the id of the whole tree.
    if entries.is_empty() || index.cached_trees(Wanted::Root)?.values().eq([&head]) {
        return Some(Vec::new());
    }
    let cached = index.cached_trees(Wanted::Around(name))?;
    let mut comparison = Comparison { objects, cached, staged: Vec::new() };
    comparison.compare(b"", entries, head)?;
    Some(comparison.staged)
}

struct Comparison<'o, 'e> {
    objects: &'o Objects,
    cached: BTreeMap<Vec<u8>, Id>,
    staged: Vec<&'e Entry>,
}

impl<'e> Comparison<'_, 'e> {
    fn compare(&mut self, folder: &[u8], entries: &'e [Entry], tree: Id) -> Option<()> {
        if self.cached.get(folder) == Some(&tree) {
            return Some(());
        }
        let tree = self.objects.read(&tree, Kind::Tree)?;
        let nodes = nodes_of(&tree)?;
        for (name, child) in children(folder, entries)? {
            match (child, nodes.get(name).copied()) {
                (Child::File(entry), node) if node == Some(Node::Blob(entry.mode, entry.id)) => {}
                (Child::File(entry), _) => self.staged.push(entry),
                (Child::Folder(inner, entries), Some(Node::Tree(tree))) => {
                    self.compare(inner, entries, tree)?;
                }
                (Child::Folder(_, entries), _) => self.staged.extend(entries),
            }
        }
        Some(())
    }
}
