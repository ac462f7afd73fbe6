//! Events on stdout. Unlike other output, they must not vanish into a closed pipe.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

pub(crate) struct Stdout {
    out: File,
    is_file: bool,
    /// A run that was cut off left half a line, which would spoil the next event.
    lacks_newline: bool,
}

impl Stdout {
    pub(crate) fn open() -> Result<Self> {
        let out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let metadata = out.metadata()?;
        let is_file = metadata.is_file();
        let lacks_newline = is_file && last_byte(metadata.len()).is_some_and(|byte| byte != b'\n');
        Ok(Self { out, is_file, lacks_newline })
    }

    pub(super) fn write(&mut self, lines: &str) -> Result<()> {
        let mut write = || {
            if std::mem::take(&mut self.lacks_newline) {
                self.out.write_all(b"\n")?;
            }
            self.out.write_all(lines.as_bytes())?;
            // The cursor survives a power cut, so the events must too.
            if self.is_file { self.out.sync_data() } else { Ok(()) }
        };
        write().context("cannot write the events, so the next run sends them again")
    }
}

/// Stdout itself is open only for writing.
fn last_byte(length: u64) -> Option<u8> {
    let mut byte = [0];
    File::open("/dev/stdout").ok()?.read_exact_at(&mut byte, length.checked_sub(1)?).ok()?;
    Some(byte[0])
}
