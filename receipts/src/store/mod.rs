//! A store as a reader sees it: named files, wherever they lie.

mod archive;
mod excerpt;
mod folder;
mod lanes;
pub(crate) mod stream;

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use chrono::NaiveDate;

use self::archive::Archive;
pub use self::archive::OffsetReader;
pub use self::excerpt::Excerpt;
use self::folder::Folder;
use self::stream::Stream;
use crate::error::{Doing, Error, Result, if_found};
use crate::layout;
use crate::log::Log;
use crate::manifest::Manifest;
use crate::receipt::{Head, Receipt};

const LARGEST_WHOLE_FILE: u64 = 64 << 20;

/// Where a store's files come from.
///
/// A source may cut the chain into segments wherever a receipt starts, if it cuts the bodies there
/// too and names both files after that receipt.
pub trait Files: Send + Sync {
    /// The files' paths within the store, such as `checkpoints/NAME.note`, in any order.
    ///
    /// If the store may be growing, list the checkpoints before the segments.
    fn names(&self) -> io::Result<Vec<String>>;

    /// Fails with [`io::ErrorKind::NotFound`] if there is no such file.
    fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>>;

    /// The paths of its policies, among any others. A source that shares them between several logs
    /// lists them only here, so that they are not verified once for each log.
    fn policy_names(&self) -> io::Result<Vec<String>> {
        self.names()
    }
}

/// Receipts to verify and read. Nothing is ever written to it.
#[derive(Clone)]
pub struct Store {
    name: String,
    files: Arc<dyn Files>,
    pub(crate) start: Option<Head>,
    /// The stretches of `seq` that its source leaves unread on purpose.
    pub(crate) skipped: Vec<Range<u64>>,
    pub(crate) bodies_optional: bool,
    pub(crate) excerpt: Option<Arc<Excerpt>>,
    pub(crate) digested: Arc<[(NaiveDate, Head)]>,
    /// The log that was last written here, and so should be found.
    pub(crate) expected: Option<String>,
}

impl Store {
    /// Opens a `receipts` folder, a folder that holds one, or a bundle.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        if !fs::metadata(path).doing("open", path)?.is_dir() {
            return Ok(Self::new(name, Archive::open(path)?));
        }
        for folder in [path.to_owned(), path.join("receipts")].map(Folder) {
            if folder.is_store()? {
                return Ok(Self::new(name, folder));
            }
        }
        Err(Error::NotAStore(path.to_owned()))
    }

    /// `name` is what messages call it.
    pub fn new(name: impl Into<String>, files: impl Files + 'static) -> Self {
        let (name, files) = (name.into(), Arc::new(files));
        Self {
            name,
            files,
            start: None,
            skipped: Vec::new(),
            bodies_optional: false,
            excerpt: None,
            digested: Arc::default(),
            expected: None,
        }
    }

    /// Says that the store holds only the receipts that follow `head`.
    #[must_use]
    pub fn starting_after(self, head: Head) -> Self {
        Self { start: Some(head), ..self }
    }

    /// Says that these stretches are left out, each up to the start of a segment. No link is checked
    /// across one.
    #[must_use]
    pub fn skipping(self, skipped: Vec<Range<u64>>) -> Self {
        Self { skipped, ..self }
    }

    /// Says that bodies were not all copied here. One that is absent is then no finding.
    #[must_use]
    pub fn bodies_optional(self) -> Self {
        Self { bodies_optional: true, ..self }
    }

    /// Says that the store holds one period of its log.
    #[must_use]
    pub fn cut_to(self, excerpt: Excerpt) -> Self {
        Self { excerpt: Some(Arc::new(excerpt)), ..self }
    }

    /// Has a scan compare it with these heads, each from the checked digest of a day.
    pub fn hold_against(&mut self, heads: Vec<(NaiveDate, Head)>) {
        self.digested = heads.into();
    }

    pub fn excerpt(&self) -> Option<&Excerpt> {
        self.excerpt.as_deref()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The hashes by which its snapshots are filed.
    pub fn policy_hashes(&self) -> Result<Vec<String>> {
        let names = self.files.policy_names().doing("list", Path::new(&self.name))?;
        Ok(names.iter().filter_map(|name| layout::hash_of_policy(name)).collect())
    }

    /// The snapshot that has this hash.
    pub fn policy(&self, hash: &str) -> Result<Vec<u8>> {
        let bad = || Error::BadPolicy(hash.to_owned());
        let snapshot = self.read(&layout::policy(hash).ok_or_else(bad)?)?;
        (blake3::hash(&snapshot).to_hex().as_str() == hash).then_some(snapshot).ok_or_else(bad)
    }

    pub(crate) fn manifest(&self) -> Result<Option<Manifest>> {
        let Some(bytes) = if_found(self.read(layout::MANIFEST))? else { return Ok(None) };
        let manifest = serde_json::from_slice(&bytes).map_err(io::Error::from);
        manifest.doing("read", &self.path(layout::MANIFEST))
    }

    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let mut names = self.files.names().doing("list", Path::new(&self.name))?;
        names.sort_unstable();
        Ok(names)
    }

    /// The first `seq` of each segment, in order.
    pub(crate) fn segments(&self) -> Result<Vec<u64>> {
        Ok(self.names()?.iter().filter_map(|name| layout::first_of(name)).collect())
    }

    pub(crate) fn lines(&self, name: &str) -> Result<Stream<'_>> {
        Ok(Stream::new(self.file(name)?, self.path(name)))
    }

    /// Visits the sound receipts of the segment that starts at `first`.
    pub(crate) fn each_receipt(
        &self,
        first: u64,
        mut visit: impl FnMut(Receipt<'_>),
    ) -> Result<()> {
        let mut lines = self.lines(&layout::chain(first))?;
        while let Some(line) = lines.next_line()? {
            if let Some(receipt) = Receipt::parse(line) {
                visit(receipt);
            }
        }
        Ok(())
    }

    pub(crate) fn read(&self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.file(name)?.take(LARGEST_WHOLE_FILE).read_to_end(&mut bytes);
        read.doing("read", &self.path(name)).map(|_| bytes)
    }

    fn file(&self, name: &str) -> Result<Box<dyn Read + '_>> {
        self.files.open(name).doing("open", &self.path(name))
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.name).join(name)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.name).finish()
    }
}

impl Log {
    /// The log, for reading. If its folder does not exist it has no receipts, which is damage if it
    /// [remembers](Self::signed_by) that it had some.
    pub fn store(&self) -> Store {
        let store = Store::new(self.dir().display().to_string(), Folder(self.dir().to_owned()));
        Store { expected: self.remembered_id().ok().flatten(), ..store }
    }
}
