//! Reading the lines of a file from either end, or from the middle.

use crate::error::Result;
use crate::files::Handle;

const FIRST_READ: usize = 2048;
const LARGEST_STEP: usize = 256 << 10;

/// Lines, each with its LF if it has one.
pub(crate) trait Lines {
    fn next_line(&mut self) -> Result<Option<&[u8]>>;
}

/// The lines of a file, last first.
pub(crate) struct Backward<'a> {
    file: &'a Handle,
    /// Where `buffer` starts in the file.
    offset: u64,
    buffer: Vec<u8>,
    unread: usize,
    step: usize,
}

impl<'a> Backward<'a> {
    pub(crate) fn new(file: &'a Handle) -> Self {
        Self { file, offset: file.len, buffer: Vec::new(), unread: 0, step: FIRST_READ }
    }
}

impl Lines for Backward<'_> {
    fn next_line(&mut self) -> Result<Option<&[u8]>> {
        loop {
            let end = self.unread;
            let newline = memchr::memrchr(b'\n', &self.buffer[..end.saturating_sub(1)]);
            if newline.is_some() || self.offset == 0 {
                self.unread = newline.map_or(0, |at| at + 1);
                return Ok((end > 0).then(|| &self.buffer[self.unread..end]));
            }
            let size = self.offset.min(self.step.max(end) as u64);
            self.offset -= size;
            let mut earlier = vec![0; size as usize];
            self.file.read_exactly(&mut earlier, self.offset)?;
            earlier.extend_from_slice(&self.buffer[..end]);
            (self.unread, self.buffer) = (earlier.len(), earlier);
            self.step = (self.step * 4).min(LARGEST_STEP);
        }
    }
}

/// The lines of a file, up to the length that it had when opened.
pub(crate) struct Forward<'a> {
    file: &'a Handle,
    /// Where `buffer` ends in the file.
    offset: u64,
    buffer: Vec<u8>,
    used: usize,
    step: usize,
}

impl<'a> Forward<'a> {
    pub(crate) fn new(file: &'a Handle, offset: u64) -> Self {
        Self { file, offset, buffer: Vec::new(), used: 0, step: FIRST_READ }
    }

    /// Starts shortly before the line numbered `seq`, given that lines are in order.
    pub(crate) fn near(
        file: &'a Handle,
        seq: u64,
        seq_of: fn(&[u8]) -> Option<u64>,
    ) -> Result<Self> {
        let (mut low, mut high) = (0, file.len);
        while high.saturating_sub(low) > 4 * FIRST_READ as u64 {
            let middle = low.midpoint(high);
            let mut lines = Self::new(file, middle);
            let start = middle + lines.next_line()?.map_or(0, <[u8]>::len) as u64;
            match lines.next_line()?.and_then(seq_of) {
                Some(found) if found < seq => low = start,
                _ => high = middle,
            }
        }
        Ok(Self::new(file, low))
    }
}

impl Lines for Forward<'_> {
    fn next_line(&mut self) -> Result<Option<&[u8]>> {
        loop {
            let start = self.used;
            let newline = memchr::memchr(b'\n', &self.buffer[start..]);
            if newline.is_some() || self.offset >= self.file.len {
                self.used = newline.map_or(self.buffer.len(), |at| start + at + 1);
                return Ok((self.used > start).then(|| &self.buffer[start..self.used]));
            }
            self.buffer.drain(..start);
            self.used = 0;
            let kept = self.buffer.len();
            let size = (self.file.len - self.offset).min(self.step.max(kept) as u64);
            self.buffer.resize(kept + size as usize, 0);
            self.file.read_exactly(&mut self.buffer[kept..], self.offset)?;
            self.offset += size;
            self.step = (self.step * 4).min(LARGEST_STEP);
        }
    }
}
