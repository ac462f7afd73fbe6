//! Changing the key file: one change at a time, whole or not at all, and with its comments kept.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tallygate_core::{Time, text};
use tempfile::NamedTempFile;
use toml_edit::{DocumentMut, InlineTable, Item, Table, value};

use super::Key;
use super::file::{self, KeyFile};

const HEADING: &str =
    "# The keys of tallygate-serve, as hashes. `tallygate-serve key` changes this file.\n";

/// The key file, which no other edit can touch until this one is dropped.
pub(super) struct Edit {
    path: PathBuf,
    /// The text as it is saved, with its byte order mark and its line endings.
    text: String,
    pub(super) file: KeyFile,
    _lock: File,
}

impl Edit {
    pub(super) fn begin(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            // A link stays a link.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            // The file itself is replaced, so a lock on it would not last.
            let lock = File::open(folder_for(&path)?)?;
            lock.lock()?;
            let text = file::read(&path)?.unwrap_or_else(|| HEADING.to_owned());
            Ok(Self { file: KeyFile::parse(&text)?, path, text, _lock: lock })
        };
        open().with_context(|| file::unusable(path))
    }

    /// The hash comes last, so that a copy which is cut short gives no key more than it had.
    pub(super) fn add(&mut self, key: &Key) -> Result<()> {
        let mut entry = Table::new();
        entry["id"] = value(&key.id);
        entry["name"] = value(key.name());
        entry["role"] = value(key.holder.role.as_str());
        if !key.holder.platform.is_empty() {
            entry["platform"] = value(key.holder.platform.iter().collect::<InlineTable>());
        }
        for (field, time) in [("added", key.added), ("expires", key.expires)] {
            if let Some(time) = time {
                entry[field] = item_of(time)?;
            }
        }
        entry.extend(key.hash.map(|hash| ("blake3", hash.to_hex().as_str().to_owned())));
        self.save(&format!("{}\n\n[[key]]\n{entry}", text::plain(&self.text).trim_end()))
    }

    /// The entries stay, so that their names keep their roles. Their hashes go.
    pub(super) fn revoke(&mut self, places: &[usize], now: Time) -> Result<()> {
        let mut document: DocumentMut = text::plain(&self.text).parse()?;
        for place in places {
            let entry = document["key"].get_mut(place).and_then(Item::as_table_like_mut);
            let entry = entry.context("its keys are not a list of tables")?;
            entry.remove("blake3");
            entry.insert("revoked", item_of(now)?);
        }
        self.save(&document.to_string())
    }

    fn save(&mut self, plain: &str) -> Result<()> {
        let mark = if self.text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let text = format!("{mark}{}", plain.replace('\n', ending));
        let unwritten = || format!("cannot write the key file {}", self.path.display());
        let file = KeyFile::parse(&text).with_context(unwritten)?;
        replace(&self.path, &text).with_context(unwritten)?;
        (self.file, self.text) = (file, text);
        Ok(())
    }
}

fn item_of(time: Time) -> Result<Item> {
    Ok(value(file::written(time).parse::<toml_edit::Datetime>()?))
}

fn folder_for(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map(|()| folder)
}

/// Replaces a file in one step that survives a power cut. Whoever could read it still can.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = folder_for(path)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        // Only root can give a file away, and others may still keep its group.
        let _ = fchown(&draft, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&draft, None, Some(old.gid())));
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}
