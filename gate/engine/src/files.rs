//! The few ways in which the engine touches its own files.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::OFlags;

/// Options for a file that only the user may read. A FIFO in its place does not hang the open.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    options
}

pub(crate) fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// A regular file's bytes, or `None` if it is absent.
pub(crate) fn read(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    match private().read(true).open(path) {
        Ok(file) => read_open(&file, limit).map(Some),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

pub(crate) fn read_open(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("it is over the limit of {limit} bytes")));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether a replaced file must survive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Worth {
    Cache,
    Durable,
}

/// Replaces a file in one step, so that no reader sees half of it. Its permissions are kept.
pub(crate) fn replace(path: &Path, bytes: &[u8], worth: Worth) -> io::Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    let draft =
        path.with_extension(format!("{:x}.tmp", getrandom::u64().map_err(io::Error::other)?));
    let replaced = private().write(true).create_new(true).open(&draft).and_then(|mut file| {
        file.write_all(bytes)?;
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        if worth == Worth::Durable {
            file.sync_all()?;
        }
        fs::rename(&draft, path)
    });
    if replaced.is_err() {
        let _ = fs::remove_file(&draft);
    }
    replaced
}

/// Like [`replace`], but on a full disk it writes over the old bytes if the new ones fit in them.
pub(crate) fn replace_even_if_full(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes, Worth::Durable).or_else(|error| {
        let Ok(mut file) = private().write(true).open(path) else { return Err(error) };
        // A limit on the size of files would stop this write too, half-way through.
        if error.kind() == ErrorKind::FileTooLarge || file.metadata()?.len() < bytes.len() as u64 {
            return Err(error);
        }
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)
    })
}

/// Every call checks the whole compiled policy. Only damage has to show, so the hash is a quick one.
pub(crate) fn checksum(payload: &[u8]) -> [u8; 16] {
    twox_hash::XxHash3_128::oneshot(payload).to_le_bytes()
}

/// Frames `payload` so that damage shows, and so that stale bytes after it do not matter.
pub(crate) fn seal(payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u64).to_le_bytes();
    [&length, &checksum(payload)[..], payload].concat()
}

pub(crate) fn unseal(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (stored, rest) = rest.split_first_chunk()?;
    let payload = rest.get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
    (checksum(payload) == *stored).then_some(payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_notices_every_changed_byte_and_every_cut() {
        let sealed = seal(b"payload");
        assert_eq!(unseal(&[&sealed[..], b"stale"].concat()), Some(&b"payload"[..]));
        for index in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert_eq!((unseal(&changed), unseal(&sealed[..index])), (None, None));
        }
    }
}
