//! A map on disk in which every file is vouched for by its parent's checksum, so that a damaged,
//! missing or outdated one always shows. Finding a name reads a few small files, however many
//! names there are.

use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files;

pub(super) const MAX_FILE_BYTES: u64 = 256 << 20;
/// A larger leaf is split, by the next hex digit of its names.
const LEAF_BYTES: usize = 8 << 10;

pub(super) type Name = [u8; 16];
/// The items of some rank and above can be listed without reading the others.
pub(super) type Rank = u64;

/// The files contradict each other, and must be rebuilt.
#[derive(Debug, PartialEq)]
pub(super) struct Stale;

/// Items, one after another as they are stored. Most are never wanted, so none is decoded.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Leaf(#[serde(with = "serde_bytes")] Vec<u8>);

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) name: &'a Name,
    pub(super) rank: Rank,
    pub(super) bytes: &'a [u8],
}

/// A node of the tree. The root has no file: whoever owns the tree stores it.
#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    Leaf(Leaf),
    Branch(Box<[Child; 16]>),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Child {
    /// The length and checksum of its file. None while it is empty.
    file: Option<(usize, [u8; 16])>,
    /// Which of its two files is current. Saving writes the other, so a kill leaves the old tree whole.
    second: bool,
    highest_rank: Rank,
    #[serde(skip)]
    loaded: Option<Node>,
    #[serde(skip)]
    changed: bool,
}

/// The folder of a tree's files.
pub(super) struct Folder {
    pub(super) dir: PathBuf,
    /// About how much of the tree is in memory.
    pub(super) loaded_bytes: usize,
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Leaf::default())
    }
}

impl Leaf {
    pub(super) fn get(&self, name: &Name) -> Option<Item<'_>> {
        self.items().find(|item| item.name == name)
    }

    /// Returns by how many bytes the leaf has grown.
    pub(super) fn insert(&mut self, item: Item<'_>) -> usize {
        let before = self.0.len();
        let replaced = self.placed().find(|(_, old)| old.name == item.name).map(|(at, _)| at);
        self.0.drain(replaced.unwrap_or_default());
        self.push(item);
        self.0.len().saturating_sub(before)
    }

    fn push(&mut self, Item { name, rank, bytes }: Item<'_>) {
        let length = bytes.len() as u64;
        for part in [&name[..], &rank.to_le_bytes(), &length.to_le_bytes(), bytes] {
            self.0.extend_from_slice(part);
        }
    }

    fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.placed().map(|(_, item)| item)
    }

    fn placed(&self) -> impl Iterator<Item = (Range<usize>, Item<'_>)> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let (name, rest) = self.0[start..].split_first_chunk()?;
            let (rank, rest) = rest.split_first_chunk()?;
            let (length, rest) = rest.split_first_chunk()?;
            let (bytes, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
            let place = start..self.0.len() - rest.len();
            start = place.end;
            Some((place, Item { name, rank: Rank::from_le_bytes(*rank), bytes }))
        })
    }
}

impl Node {
    /// The leaf in which `name` belongs. `changing` has it saved.
    pub(super) fn leaf(
        &mut self,
        folder: &mut Folder,
        name: &Name,
        changing: bool,
    ) -> Result<&mut Leaf, Stale> {
        let (mut node, mut path) = (self, String::new());
        loop {
            if changing {
                node.split_if_large(path.len());
            }
            let children = match node {
                Self::Leaf(leaf) => return Ok(leaf),
                Self::Branch(children) => children,
            };
            let digit = digit(name, path.len());
            path = below(&path, digit);
            let child = &mut children[digit];
            let found = match child.loaded.take() {
                Some(loaded) => loaded,
                None => {
                    folder.loaded_bytes += child.file.map_or(0, |(length, _)| length);
                    child.read(&folder.dir, &path)?
                }
            };
            child.changed |= changing;
            node = child.loaded.insert(found);
        }
    }

    /// Visits the items of at least `rank`, and keeps nothing more in memory.
    pub(super) fn visit(
        &self,
        dir: &Path,
        path: &str,
        rank: Rank,
        visitor: &mut impl FnMut(Item<'_>) -> Result<(), Stale>,
    ) -> Result<(), Stale> {
        let children = match self {
            Self::Leaf(leaf) => {
                return leaf.items().filter(|item| item.rank >= rank).try_for_each(visitor);
            }
            Self::Branch(children) => children,
        };
        for (digit, child) in children.iter().enumerate() {
            let path = below(path, digit);
            match &child.loaded {
                Some(node) => node.visit(dir, &path, rank, visitor)?,
                None if child.highest_rank < rank => {}
                None => child.read(dir, &path)?.visit(dir, &path, rank, visitor)?,
            }
        }
        Ok(())
    }

    /// Writes what has changed below this node.
    pub(super) fn save_children(&mut self, dir: &Path, path: &str) -> io::Result<()> {
        self.split_if_large(path.len());
        let Self::Branch(children) = self else { return Ok(()) };
        for (digit, child) in children.iter_mut().enumerate() {
            let Some(node) = child.loaded.as_mut().filter(|_| child.changed) else { continue };
            let path = below(path, digit);
            node.save_children(dir, &path)?;
            let bytes = postcard::to_stdvec(node).map_err(io::Error::other)?;
            overwrite(&file(dir, &path, !child.second), &bytes)?;
            (child.file, child.highest_rank) =
                (Some((bytes.len(), files::checksum(&bytes))), node.highest_rank());
            (child.second, child.changed) = (!child.second, false);
        }
        Ok(())
    }

    /// Frees the memory of everything below, which must have been saved.
    pub(super) fn unload(&mut self) {
        if let Self::Branch(children) = self {
            children.iter_mut().for_each(|child| child.loaded = None);
        }
    }

    fn split_if_large(&mut self, depth: usize) {
        let Self::Leaf(leaf) = self else { return };
        if leaf.0.len() <= LEAF_BYTES || leaf.items().nth(1).is_none() {
            return;
        }
        let mut shares: [Leaf; 16] = Default::default();
        leaf.items().for_each(|item| shares[digit(item.name, depth)].push(item));
        let child = |share: Leaf| Child {
            changed: !share.0.is_empty(),
            loaded: Some(Self::Leaf(share)),
            ..Child::default()
        };
        *self = Self::Branch(Box::new(shares.map(child)));
    }

    fn highest_rank(&self) -> Rank {
        let highest = match self {
            Self::Leaf(leaf) => leaf.items().map(|item| item.rank).max(),
            Self::Branch(children) => children.iter().map(|child| child.highest_rank).max(),
        };
        highest.unwrap_or(0)
    }
}

impl Child {
    fn read(&self, dir: &Path, path: &str) -> Result<Node, Stale> {
        let Some((length, checksum)) = self.file else { return Ok(Node::default()) };
        let mut bytes = vec![0; length];
        let opened = files::private().read(true).open(file(dir, path, self.second));
        opened.and_then(|file| file.read_exact_at(&mut bytes, 0)).map_err(|_| Stale)?;
        if files::checksum(&bytes) != checksum {
            return Err(Stale);
        }
        postcard::from_bytes(&bytes).map_err(|_| Stale)
    }
}

/// Writes in place, which is several times cheaper than a rename. Old bytes may remain at the end.
pub(super) fn overwrite(file: &Path, bytes: &[u8]) -> io::Result<()> {
    files::private().write(true).create(true).truncate(false).open(file)?.write_all_at(bytes, 0)
}

pub(super) fn name_of(bytes: &[u8]) -> Name {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

fn digit(name: &Name, depth: usize) -> usize {
    (u128::from_le_bytes(*name).rotate_right(4 * depth as u32) & 0xf) as usize
}

fn below(path: &str, digit: usize) -> String {
    format!("{path}{digit:x}")
}

fn file(dir: &Path, path: &str, second: bool) -> PathBuf {
    dir.join(format!("{path}.{}", u8::from(second)))
}
