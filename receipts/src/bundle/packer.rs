//! Writing a bundle's archive.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;
use tallygate_core::Time;

use crate::error::{Doing, Result};
use crate::files::{self, Handle, Pending};
use crate::store::Store;

/// The one folder that unpacking makes.
const FOLDER: &str = "tallygate-bundle";

pub(super) struct Packer<'a> {
    target: &'a Path,
    pending: Pending,
    archive: tar::Builder<File>,
    now: Time,
}

impl<'a> Packer<'a> {
    pub(super) fn new(target: &'a Path, now: Time) -> Result<Self> {
        if files::exists(target)? {
            return Err(io::Error::other("it exists already")).doing("write", target);
        }
        files::make_folder(files::folder_of(target))?;
        let pending = Pending::new(target.to_owned())?;
        let archive = tar::Builder::new(pending.handle.file.try_clone().doing("write", target)?);
        Ok(Self { target, pending, archive, now })
    }

    pub(super) fn copy(&mut self, name: &str, source: Handle) -> Result<()> {
        self.append(name, source.len, source.file.take(source.len))
    }

    pub(super) fn add(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.append(name, bytes.len() as u64, bytes)
    }

    pub(super) fn add_json(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string_pretty(value).map_err(io::Error::from);
        self.add(name, (json.doing("write", self.target)? + "\n").as_bytes())
    }

    /// What has been written, read back from the disk.
    pub(super) fn so_far(&self) -> Result<Store> {
        Store::open(&self.pending.handle.path)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.archive.finish().doing("write", self.target)?;
        self.pending.replace()
    }

    fn append(&mut self, name: &str, size: u64, content: impl Read) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(self.now.timestamp().max(0).cast_unsigned());
        let path = Path::new(FOLDER).join(name);
        self.archive.append_data(&mut header, path, content).doing("write", self.target)
    }
}
