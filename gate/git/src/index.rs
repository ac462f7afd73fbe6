//! Git's index, in versions 2 to 4, as gitformat-index describes it.
//!
//! It is read through one small buffer. Fresh memory for all of it would cost more than the reading.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::files::{self, bytes_at, number, take, take_offset, take_until};
use crate::{Id, sure};

pub(crate) const FILE: u32 = 0o100_644;
pub(crate) const PROGRAM: u32 = 0o100_755;
pub(crate) const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

const ASSUME_UNCHANGED: u16 = 0x8000;
const HAS_MORE_FLAGS: u16 = 0x4000;
const STAGE: u16 = 0x3000;
const NAME_LENGTH: u16 = 0x0fff;
const SKIP_WORKTREE: u16 = 0x4000;
const INTENT_TO_ADD: u16 = 0x2000;

const MAX_BYTES: u64 = 64 << 20;
/// The most entries that are held in memory for one question.
const MAX_ENTRIES: usize = 20_000;
/// A look-up passes over at most this many entries.
const BOOKMARK_EVERY: u32 = 128;

/// An index that has been read to its end once, and found sound.
pub struct Index {
    /// Git replaces an index by renaming, so the open file stays as it was.
    file: File,
    has_short_names: bool,
    count: u32,
    bookmarks: Vec<Bookmark>,
    /// Where the extension lies that has the ids which the folders would have in a commit.
    cached_trees: Range<u64>,
    hides_changes: bool,
    /// The second in which it was written.
    pub(crate) written: u32,
}

/// A place between two entries.
#[derive(Clone)]
struct Bookmark {
    offset: u64,
    passed: u32,
    last_name: Vec<u8>,
}

/// What git noted of a file, so as to tell later without reading it that it is unchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// Seconds and nanoseconds.
    pub(crate) changed: [u32; 2],
    pub(crate) modified: [u32; 2],
    pub(crate) inode: u32,
    pub(crate) owner: [u32; 2],
    pub(crate) size: u32,
}

/// A file or a link with no conflict and no mark.
pub(crate) struct Entry {
    pub(crate) name: Box<[u8]>,
    pub(crate) mode: u32,
    pub(crate) id: Id,
    pub(crate) stamp: Stamp,
}

impl Index {
    /// Split and sparse indexes, and those with SHA-256, are not read.
    pub fn open(path: &Path) -> Option<Self> {
        let (file, found) = files::open(path)?;
        sure(found.len() <= MAX_BYTES)?;
        let [b'D', b'I', b'R', b'C', 0, 0, 0, version @ 2..=4, count @ ..] =
            bytes_at::<12>(&file, 0)?
        else {
            return None;
        };
        let mut index = Self {
            file,
            has_short_names: version == 4,
            count: u32::from_be_bytes(count),
            bookmarks: Vec::new(),
            cached_trees: 0..0,
            hides_changes: false,
            written: u32::try_from(found.mtime()).ok()?,
        };
        let mut bookmarks = vec![Bookmark { offset: 12, passed: 0, last_name: Vec::new() }];
        let (mut cursor, mut hides_changes) = (Cursor::at(&index, &bookmarks[0]), false);
        while cursor.advance()? {
            hides_changes |=
                cursor.flags & ASSUME_UNCHANGED != 0 || cursor.more_flags & SKIP_WORKTREE != 0;
            if cursor.passed.is_multiple_of(BOOKMARK_EVERY) {
                bookmarks.push(cursor.bookmark());
            }
        }
        let checksum_at = found.len().checked_sub(size_of::<Id>() as u64)?;
        index.cached_trees = index.find_cached_trees(cursor.window.offset()..checksum_at)?;
        Some(Self { bookmarks, hides_changes, ..index })
    }

    /// Whether a file is marked `assume-unchanged` or `skip-worktree`.
    pub fn hides_changes(&self) -> bool {
        self.hides_changes
    }

    fn find_cached_trees(&self, mut extensions: Range<u64>) -> Option<Range<u64>> {
        const MAX_EXTENSIONS: usize = 16;
        let mut found = 0..0;
        for _ in 0..MAX_EXTENSIONS {
            if extensions.is_empty() {
                break;
            }
            let header = bytes_at::<8>(&self.file, extensions.start)?;
            let (name, length) = header.split_last_chunk()?;
            // Only an extension that starts with a capital leaves the entries their meaning.
            sure(name[0].is_ascii_uppercase())?;
            let start = extensions.start + 8;
            extensions.start = start + u64::from(u32::from_be_bytes(*length));
            if name == b"TREE" {
                found = start..extensions.start;
            }
        }
        (extensions.start == extensions.end).then_some(found)
    }

    /// Shows `visit` the entries whose names start with `start`, for as long as it wants more.
    fn each(&self, start: &[u8], mut visit: impl FnMut(&Cursor<'_>) -> Option<bool>) -> Option<()> {
        let after = self.bookmarks.partition_point(|mark| *mark.last_name < *start);
        let mut cursor = Cursor::at(self, self.bookmarks.get(after.saturating_sub(1))?);
        while cursor.advance()? {
            if *cursor.name >= *start && !(cursor.name.starts_with(start) && visit(&cursor)?) {
                break;
            }
        }
        Some(())
    }

    fn first_name(&self, start: &[u8]) -> Option<Option<Vec<u8>>> {
        let mut first = None;
        self.each(start, |cursor| {
            first = Some(cursor.name.clone());
            Some(false)
        })?;
        Some(first)
    }

    pub(crate) fn has(&self, name: &[u8]) -> Option<bool> {
        Some(self.first_name(name)?.is_some_and(|first| first == name))
    }

    /// Here and below, a folder's name ends in a slash, and the root's is empty.
    pub(crate) fn has_any_in(&self, folder: &[u8]) -> Option<bool> {
        Some(self.first_name(folder)?.is_some())
    }

    pub(crate) fn entry(&self, name: &[u8]) -> Option<Option<Entry>> {
        let mut found = None;
        self.each(name, |cursor| {
            if cursor.name == name {
                found = Some(cursor.entry()?);
            }
            Some(false)
        })?;
        Some(found)
    }

    pub(crate) fn entries_in(&self, folder: &[u8]) -> Option<Vec<Entry>> {
        let mut entries = Vec::new();
        self.each(folder, |cursor| {
            entries.push(cursor.entry()?);
            (entries.len() <= MAX_ENTRIES).then_some(true)
        })?;
        Some(entries)
    }

    /// Whether an entry spells `name`, or a folder above it, in another letter case.
    pub(crate) fn respells(&self, name: &[u8]) -> Option<bool> {
        let mut found = false;
        self.each(b"", |cursor| {
            let is_slash = |byte: &u8| *byte == b'/';
            let mut pairs = cursor.name.split(is_slash).zip(name.split(is_slash));
            let first_unequal = pairs.find(|(one, other)| one != other);
            found = first_unequal.is_some_and(|(one, other)| one.eq_ignore_ascii_case(other));
            Some(!found)
        })?;
        Some(found)
    }

    /// The ids that git has noted for the folders that are `wanted`, as their entries now are.
    /// Staging a file takes away the notes of all the folders above it.
    pub(crate) fn cached_trees(&self, wanted: Wanted<'_>) -> Option<BTreeMap<Vec<u8>, Id>> {
        let mut window = Window::at(&self.file, self.cached_trees.start);
        let (mut found, mut folder) = (BTreeMap::new(), Vec::new());
        // For each folder above: the length of its name, and how many of its folders are to come.
        let mut above: Vec<(usize, u32)> = Vec::new();
        while window.offset() < self.cached_trees.end {
            let (name, count, inside, id) = window.parse(|bytes| {
                let (name, count) = (take_until(bytes, 0)?.to_vec(), take_until(bytes, b' ')?);
                let inside = number(take_until(bytes, b'\n')?, 10)?;
                let id = if count == b"-1" { None } else { Some(take(bytes)?) };
                Some((name, number(count, 10), inside, id))
            })?;
            if let Some((length, left)) = above.last_mut() {
                *left -= 1;
                folder.truncate(*length);
                folder.extend(name.into_iter().chain([b'/']));
                sure(folder.len() < NAME_LENGTH.into())?;
            } else {
                sure(name.is_empty() && (id.is_none() || count == Some(self.count)))?;
            }
            let is_wanted = match wanted {
                Wanted::Root => true,
                Wanted::Around(name) => name.starts_with(&folder) || folder.starts_with(name),
            };
            found.extend(id.filter(|_| is_wanted).map(|id| (folder.clone(), id)));
            above.push((folder.len(), inside));
            while above.pop_if(|(_, left)| *left == 0).is_some() {}
            if above.is_empty() || matches!(wanted, Wanted::Root) {
                break;
            }
        }
        Some(found)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Wanted<'n> {
    Root,
    /// The folders above and under this name.
    Around(&'n [u8]),
}

/// Goes through the entries, and holds the one that it has read last.
struct Cursor<'i> {
    index: &'i Index,
    window: Window<'i>,
    passed: u32,
    name: Vec<u8>,
    fields: [u8; 60],
    flags: u16,
    more_flags: u16,
}

impl<'i> Cursor<'i> {
    fn at(index: &'i Index, mark: &Bookmark) -> Self {
        let Bookmark { offset, passed, last_name: name } = mark.clone();
        let window = Window::at(&index.file, offset);
        Self { index, window, passed, name, fields: [0; 60], flags: 0, more_flags: 0 }
    }

    fn bookmark(&self) -> Bookmark {
        Bookmark { offset: self.window.offset(), passed: self.passed, last_name: self.name.clone() }
    }

    /// Whether there was another entry.
    fn advance(&mut self) -> Option<bool> {
        if self.passed == self.index.count {
            return Some(false);
        }
        self.window.parse(|bytes| {
            let (before, last_stage) = (bytes.len(), self.flags & STAGE);
            self.fields = take(bytes)?;
            self.flags = u16::from_be_bytes(take(bytes)?);
            let has_more = self.flags & HAS_MORE_FLAGS != 0;
            self.more_flags = if has_more { u16::from_be_bytes(take(bytes)?) } else { 0 };
            sure(self.more_flags & !(SKIP_WORKTREE | INTENT_TO_ADD) == 0)?;
            let length = usize::from(self.flags & NAME_LENGTH);
            let kept = match self.index.has_short_names {
                true => self.name.len().checked_sub(usize::try_from(take_offset(bytes)?).ok()?)?,
                false => 0,
            };
            let ending = take_until(bytes, 0)?;
            sure(kept + ending.len() == length && length < NAME_LENGTH.into())?;
            sure((ending, self.flags & STAGE) > (&self.name[kept..], last_stage))?;
            self.name.truncate(kept);
            self.name.extend_from_slice(ending);
            if !self.index.has_short_names {
                let taken = before - bytes.len();
                *bytes = bytes.get(taken.next_multiple_of(8) - taken..)?;
            }
            Some(())
        })?;
        self.passed += 1;
        matches!(self.mode(), FILE | PROGRAM | LINK | SUBMODULE).then_some(true)
    }

    fn field(&self, at: usize) -> u32 {
        u32::from_be_bytes(self.fields.as_chunks().0[at])
    }

    fn mode(&self) -> u32 {
        self.field(6)
    }

    fn entry(&self) -> Option<Entry> {
        sure(self.flags & (ASSUME_UNCHANGED | STAGE) == 0 && self.more_flags == 0)?;
        sure(self.mode() != SUBMODULE)?;
        let stamp = Stamp {
            changed: [self.field(0), self.field(1)],
            modified: [self.field(2), self.field(3)],
            inode: self.field(5),
            owner: [self.field(7), self.field(8)],
            size: self.field(9),
        };
        let (name, id) = (self.name.as_slice().into(), *self.fields.last_chunk()?);
        Some(Entry { name, mode: self.mode(), id, stamp })
    }
}

/// A stretch of a file that moves on as it is parsed.
struct Window<'f> {
    file: &'f File,
    buffer: Vec<u8>,
    /// The offset in the file of the buffer's first byte.
    start: u64,
    unread: Range<usize>,
}

impl<'f> Window<'f> {
    const BYTES: usize = 16 << 10;
    /// No record is longer than a name and what stands around it.
    const LONGEST_RECORD: usize = NAME_LENGTH as usize + 80;

    fn at(file: &'f File, start: u64) -> Self {
        Self { file, buffer: vec![0; Self::BYTES], start, unread: 0..0 }
    }

    fn offset(&self) -> u64 {
        self.start + self.unread.start as u64
    }

    /// Has `record` take what it needs from the bytes ahead.
    fn parse<T>(&mut self, record: impl FnOnce(&mut &[u8]) -> Option<T>) -> Option<T> {
        let has_met_end = (1..Self::BYTES).contains(&self.unread.end);
        if self.unread.len() < Self::LONGEST_RECORD && !has_met_end {
            self.start = self.offset();
            self.unread = 0..self.file.read_at(&mut self.buffer, self.start).ok()?;
        }
        let mut bytes = &self.buffer[self.unread.clone()];
        let parsed = record(&mut bytes)?;
        self.unread.start = self.unread.end - bytes.len();
        Some(parsed)
    }
}
