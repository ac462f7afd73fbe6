//! The lines of a file of any size and content, in bounded memory.

use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;

use blake3::Hash;

use super::lanes;
use crate::body;
use crate::error::{Doing, Result};

const BUFFER_BYTES: usize = 256 << 10;
/// The log never writes a line this long. Such a line is read in pieces, which have no LF.
const LONGEST_LINE: usize = 2 * body::MAX_BYTES;

pub(crate) struct Stream<'a> {
    source: Box<dyn Read + 'a>,
    path: PathBuf,
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    /// Lines that were hashed ahead: where each lies in the buffer, the nearest last.
    hashed: Vec<(Range<usize>, Hash)>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(source: Box<dyn Read + 'a>, path: PathBuf) -> Self {
        Self { source, path, buffer: vec![0; BUFFER_BYTES], start: 0, end: 0, hashed: Vec::new() }
    }

    pub(crate) fn next_line(&mut self) -> Result<Option<&[u8]>> {
        let size = self.peek(0)?.len();
        Ok((size > 0).then(|| self.take(size)))
    }

    /// The line that starts `offset` bytes ahead, with its LF if it has one. Empty at the end.
    pub(crate) fn peek(&mut self, offset: usize) -> Result<&[u8]> {
        loop {
            let from = self.start + offset;
            let end = match memchr::memchr(b'\n', &self.buffer[from..self.end]) {
                Some(at) => from + at + 1,
                None if self.end - from < LONGEST_LINE && self.fill()? => continue,
                None => self.end,
            };
            return Ok(&self.buffer[self.start + offset..end]);
        }
    }

    /// The next line as [`peek`](Self::peek) gives it, and its hash, less its first `skip` bytes.
    /// `skip` must not vary in one stream.
    pub(crate) fn peek_hashed(&mut self, skip: usize) -> Result<(&[u8], Hash)> {
        loop {
            match self.hashed.last() {
                Some((line, hash)) if line.start == self.start => {
                    return Ok((&self.buffer[line.clone()], *hash));
                }
                Some((line, _)) if line.start < self.start => _ = self.hashed.pop(),
                _ => self.hash_ahead(skip)?,
            }
        }
    }

    /// Hashes the next line, and each whole one that has been read beyond it.
    fn hash_ahead(&mut self, skip: usize) -> Result<()> {
        let second = self.peek(0)?.len() + self.start;
        let ends = memchr::memchr_iter(b'\n', &self.buffer[second..self.end]);
        let mut bounds = vec![self.start, second];
        bounds.extend(ends.map(|at| second + at + 1));
        let lines = bounds.windows(2).map(|line| line[0]..line[1]);
        let hashed = |line: Range<usize>| self.buffer[line].get(skip..).unwrap_or_default();
        let hashes = lanes::hash_each(&Vec::from_iter(lines.clone().map(hashed)));
        self.hashed.clear();
        self.hashed.extend(lines.zip(hashes).rev());
        Ok(())
    }

    /// Moves past `size` bytes that have been peeked at.
    pub(crate) fn take(&mut self, size: usize) -> &[u8] {
        self.start += size;
        &self.buffer[self.start - size..self.start]
    }

    /// Whether there was more to read.
    fn fill(&mut self) -> Result<bool> {
        if self.start > 0 {
            self.hashed.clear();
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end > self.buffer.len() / 2 {
            self.buffer.resize(2 * self.end, 0);
        }
        loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => {
                    let size = read.doing("read", &self.path)?;
                    self.end += size;
                    return Ok(size > 0);
                }
            }
        }
    }
}
