//! Commits, trees and blobs, from a repository's own store. Those of an alternate are left to git.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use flate2::bufread::ZlibDecoder;

use crate::files::{self, Allowance, id_of, number, take, take_until};
use crate::index::{FILE, LINK, PROGRAM};
use crate::{Id, packs, sure};

/// The longest object that is held in memory.
pub(crate) const MAX_OBJECT: u64 = 1 << 20;
/// The bytes that may be unpacked in all.
const MAX_UNPACKED: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Commit,
    Tree,
    Blob,
}

/// What a tree says of one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Node {
    /// With its mode, as the index would have it.
    Blob(u32, Id),
    Tree(Id),
    Submodule,
}

pub(crate) struct Objects {
    folder: PathBuf,
    pack_indexes: OnceCell<Option<Vec<PathBuf>>>,
    unpacking: Allowance,
}

impl Objects {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder, pack_indexes: OnceCell::new(), unpacking: Allowance::of(MAX_UNPACKED) }
    }

    pub(crate) fn read(&self, id: &Id, wanted: Kind) -> Option<Vec<u8>> {
        let (kind, bytes) = self.loose(id).or_else(|| {
            let indexes = self.pack_indexes.get_or_init(|| packs::indexes(&self.folder));
            indexes.as_ref()?.iter().find_map(|index| packs::read(index, id, &self.unpacking))
        })?;
        (kind == wanted).then_some(bytes)
    }

    pub(crate) fn tree_of_commit(&self, id: &Id) -> Option<Id> {
        let commit = self.read(id, Kind::Commit)?;
        id_of(take_until(&mut commit.strip_prefix(b"tree ")?, b'\n')?)
    }

    fn loose(&self, id: &Id) -> Option<(Kind, Vec<u8>)> {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let (file, _) = files::open(&self.folder.join(&hex[..2]).join(&hex[2..]))?;
        let bytes = inflate(file, MAX_OBJECT, &self.unpacking)?;
        let mut rest = bytes.as_slice();
        let kind = match take_until(&mut rest, b' ')? {
            b"commit" => Kind::Commit,
            b"tree" => Kind::Tree,
            b"blob" => Kind::Blob,
            _ => return None,
        };
        sure(number(take_until(&mut rest, 0)?, 10)? as usize == rest.len())?;
        Some((kind, rest.to_vec()))
    }
}

/// A whole zlib stream of at most `most` bytes.
pub(crate) fn inflate(packed: impl Read, most: u64, allowance: &Allowance) -> Option<Vec<u8>> {
    /// Getting ready costs about as much as unpacking this many bytes.
    const START: u64 = 4096;
    let packed = BufReader::with_capacity(2048, packed.take(2 * MAX_OBJECT));
    let mut bytes = Vec::new();
    ZlibDecoder::new(packed).take(most + 1).read_to_end(&mut bytes).ok()?;
    allowance.spend(START + bytes.len() as u64)?;
    (bytes.len() as u64 <= most).then_some(bytes)
}

pub(crate) fn nodes_of(mut tree: &[u8]) -> Option<BTreeMap<&[u8], Node>> {
    let mut nodes = BTreeMap::new();
    while !tree.is_empty() {
        let mode = number(take_until(&mut tree, b' ')?, 8)?;
        let (name, id) = (take_until(&mut tree, 0)?, take(&mut tree)?);
        let node = match mode {
            FILE | PROGRAM | LINK => Node::Blob(mode, id),
            0o040_000 => Node::Tree(id),
            0o160_000 => Node::Submodule,
            _ => return None,
        };
        sure(nodes.insert(name, node).is_none())?;
    }
    Some(nodes)
}
