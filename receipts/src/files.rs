//! Every file operation of the log, in one place so that tests can fail each in turn.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Doing, Error, Result, if_found};

/// An open regular file.
#[derive(Debug)]
pub(crate) struct Handle {
    pub(crate) file: File,
    pub(crate) path: PathBuf,
    /// Its length when it was opened, plus what was appended through this handle.
    pub(crate) len: u64,
}

impl Handle {
    pub(crate) fn read_only(path: PathBuf) -> Result<Self> {
        Self::open(path, File::options().read(true))
    }

    pub(crate) fn appending(path: PathBuf, create: bool) -> Result<Self> {
        Self::open(path, File::options().read(true).append(true).create(create))
    }

    pub(crate) fn in_place(path: PathBuf) -> Result<Self> {
        Self::open(path, File::options().read(true).write(true).create(true))
    }

    fn open(path: PathBuf, options: &mut OpenOptions) -> Result<Self> {
        // Without NONBLOCK, opening a FIFO would wait for its other end.
        options.mode(0o600).custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
        let file = attempt("open", &path, || options.open(&path))?;
        let metadata = attempt("inspect", &path, || file.metadata())?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file")).doing("use", &path);
        }
        Ok(Self { file, path, len: metadata.len() })
    }

    /// Fills as much of `buffer` as the file holds from `offset` on, in one read.
    pub(crate) fn read_some(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        attempt("read", &self.path, || self.file.read_at(buffer, offset))
    }

    pub(crate) fn read_exactly(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        attempt("read", &self.path, || self.file.read_exact_at(buffer, offset))
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        #[cfg(test)]
        crate::faults::tear(&self.file, bytes);
        attempt("write", &self.path, || (&self.file).write_all(bytes))?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Drops all but the first `length` bytes.
    pub(crate) fn cut(&self, length: u64) -> Result<()> {
        attempt("shorten", &self.path, || self.file.set_len(length))
    }

    pub(crate) fn duplicate(&self) -> Result<Self> {
        let file = attempt("open", &self.path, || self.file.try_clone())?;
        Ok(Self { file, path: self.path.clone(), len: self.len })
    }

    pub(crate) fn overwrite(&self, bytes: &[u8], offset: u64) -> Result<()> {
        attempt("write", &self.path, || self.file.write_all_at(bytes, offset))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        attempt("flush", &self.path, || flush(&self.file, File::sync_data))
    }

    pub(crate) fn is_deleted(&self) -> Result<bool> {
        Ok(attempt("inspect", &self.path, || self.file.metadata())?.nlink() == 0)
    }
}

/// A file that takes its name only once it is whole and on disk.
pub(crate) struct Pending {
    pub(crate) handle: Handle,
    target: PathBuf,
}

impl Pending {
    pub(crate) const SUFFIX: &str = ".tmp";

    pub(crate) fn new(target: PathBuf) -> Result<Self> {
        let name = format!(".{}{}", random_hex::<8>()?, Self::SUFFIX);
        let path = target.with_file_name(name);
        let handle = Handle::open(path, File::options().append(true).create_new(true))?;
        Ok(Self { handle, target })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.handle.append(bytes)
    }

    /// Replaces the target. The caller syncs the folder.
    pub(crate) fn replace(self) -> Result<()> {
        self.handle.sync()?;
        attempt("create", &self.target, || fs::rename(&self.handle.path, &self.target))
    }

    /// Becomes the target, unless there is one already.
    pub(crate) fn offer(self) -> Result<()> {
        self.handle.sync()?;
        attempt("create", &self.target, || match fs::hard_link(&self.handle.path, &self.target) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            other => other,
        })
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        // Usually the temporary file has been renamed by now. One that is left over does no harm.
        let _ = remove(&self.handle.path);
    }
}

/// Puts a whole file in place durably, making its folder if need be.
pub(crate) fn put(path: &Path, bytes: &[u8], finish: fn(Pending) -> Result<()>) -> Result<()> {
    make_folder(folder_of(path))?;
    let mut pending = Pending::new(path.to_owned())?;
    pending.append(bytes)?;
    finish(pending)?;
    sync_folder(folder_of(path))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let handle = Handle::read_only(path.to_owned())?;
    let mut bytes = Vec::new();
    attempt("read", path, || (&handle.file).read_to_end(&mut bytes))?;
    Ok(bytes)
}

pub(crate) fn exists(path: &Path) -> Result<bool> {
    attempt("inspect", path, || path.try_exists())
}

pub(crate) fn remove(path: &Path) -> Result<()> {
    if_found(attempt("remove", path, || fs::remove_file(path))).map(drop)
}

pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    if_found(attempt("remove", path, || fs::remove_dir_all(path))).map(drop)
}

/// The names in a folder, sorted. An absent folder is empty.
pub(crate) fn list(folder: &Path) -> Result<Vec<String>> {
    let names = attempt("list", folder, || {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(folder)?.map(|entry| entry.map(name)).collect::<io::Result<Vec<_>>>()
    });
    let mut names = if_found(names)?.unwrap_or_default();
    names.sort_unstable();
    Ok(names)
}

/// Makes a private folder whose name survives a power cut.
pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    if exists(folder)? {
        return Ok(());
    }
    attempt("create", folder, || DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    sync_folder(folder_of(folder))
}

pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    attempt("flush", folder, || flush(&File::open(folder)?, File::sync_all))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}

/// `N` random bytes, at most 32, in hex.
pub(crate) fn random_hex<const N: usize>() -> Result<String> {
    Ok(blake3::Hash::from_bytes(random()?).to_hex()[..2 * N].to_owned())
}

/// This crate's own tests flush thousands of times, and cut no power.
fn flush(file: &File, how: fn(&File) -> io::Result<()>) -> io::Result<()> {
    if cfg!(test) { Ok(()) } else { how(file) }
}

fn attempt<T>(
    action: &'static str,
    path: &Path,
    operation: impl FnOnce() -> io::Result<T>,
) -> Result<T> {
    #[cfg(test)]
    crate::faults::strike().doing(action, path)?;
    operation().doing(action, path)
}
