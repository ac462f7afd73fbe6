//! Reads that cannot hang or grow without bound, and the encodings that git's formats share.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{Mode, OFlags};

use crate::{Id, sure};

/// The longest file of settings or of rules that is read.
const MAX_TEXT: u64 = 1 << 20;

/// A FIFO in a file's place does not hold up an open with these.
pub(crate) const READING: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

pub(crate) fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// Tells a path that is absent from one that cannot be looked at.
pub(crate) fn if_present<T>(result: io::Result<T>) -> Option<Option<T>> {
    match result {
        Ok(found) => Some(Some(found)),
        Err(error) => (error.kind() == ErrorKind::NotFound).then_some(None),
    }
}

pub(crate) fn open(path: &Path) -> Option<(File, Metadata)> {
    let file = File::from(rustix::fs::open(path, READING, Mode::empty()).ok()?);
    let found = file.metadata().ok().filter(Metadata::is_file)?;
    Some((file, found))
}

/// A small file's bytes. One that is absent has none.
pub(crate) fn text(path: &Path) -> Option<Vec<u8>> {
    let found = if_present(fs::metadata(path))?.filter(|_| path != "/dev/null");
    let Some(found) = found else { return Some(Vec::new()) };
    sure(found.is_file() && found.len() <= MAX_TEXT)?;
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    open(path)?.0.take(MAX_TEXT).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) fn bytes_at<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).ok()?;
    Some(bytes)
}

/// Takes from `bytes` all before the first `end`, and drops that.
pub(crate) fn take_until<'b>(bytes: &mut &'b [u8], end: u8) -> Option<&'b [u8]> {
    let (taken, rest) = bytes.split_at(memchr::memchr(end, bytes)?);
    *bytes = &rest[1..];
    Some(taken)
}

pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*taken)
}

/// Takes a number in what gitformat-pack calls the offset encoding.
pub(crate) fn take_offset(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0_u64;
    loop {
        let [byte] = take(bytes)?;
        number |= u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(0x80)?;
    }
}

pub(crate) fn number(digits: &[u8], radix: u32) -> Option<u32> {
    sure(!digits.is_empty())?;
    digits.iter().try_fold(0_u32, |number, digit| {
        number.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?)
    })
}

pub(crate) fn id_of(hex: &[u8]) -> Option<Id> {
    let mut id = Id::default();
    sure(hex.len() == 2 * id.len())?;
    for (byte, digits) in id.iter_mut().zip(hex.chunks(2)) {
        *byte = number(digits, 16)? as u8;
    }
    Some(id)
}

/// Work that may still be done, so that no repository keeps the hook for long before git is asked.
pub(crate) struct Allowance(AtomicU64);

impl Allowance {
    pub(crate) fn of(amount: u64) -> Self {
        Self(amount.into())
    }

    pub(crate) fn spend(&self, amount: u64) -> Option<()> {
        let less = |left: u64| left.checked_sub(amount);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).ok().map(drop)
    }
}
