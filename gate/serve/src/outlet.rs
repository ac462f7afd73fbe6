//! Writing lines to a stream that may be slow, unread or closed, without ever waiting for it.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

const MAX_QUEUED: usize = 16_384;
/// Up to this size, a write to a pipe is not mixed with another's.
const BATCH_BYTES: usize = 4096;
/// Lines gather for this long, so that a busy service does not wake the writer for each.
const PAUSE: Duration = Duration::from_millis(5);
const LAST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Outlet {
    queue: SyncSender<Vec<u8>>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    unwritten: AtomicU64,
    dropped: AtomicU64,
}

impl Outlet {
    pub(crate) fn to(stream: impl Write + Send + 'static) -> io::Result<Self> {
        let ((queue, lines), counts) = (sync_channel(MAX_QUEUED), Arc::<Counts>::default());
        let shared = counts.clone();
        thread::Builder::new().spawn(move || pour(&lines, stream, &shared))?;
        Ok(Self { queue, counts })
    }

    /// `line` has no line break yet. If too many wait, it is dropped.
    pub(crate) fn send(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        self.counts.unwritten.fetch_add(1, Relaxed);
        if self.queue.try_send(line).is_err() {
            self.counts.settle(1, false);
        }
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.counts.dropped.load(Relaxed)
    }

    /// Gives the waiting lines a moment to be written, before the program ends.
    pub(crate) fn drain(&self) {
        let started = Instant::now();
        while self.counts.unwritten.load(Relaxed) > 0 && started.elapsed() < LAST_WAIT {
            thread::sleep(PAUSE);
        }
    }
}

impl Counts {
    fn settle(&self, lines: u64, were_written: bool) {
        self.unwritten.fetch_sub(lines, Relaxed);
        self.dropped.fetch_add(if were_written { 0 } else { lines }, Relaxed);
    }
}

fn pour(lines: &Receiver<Vec<u8>>, mut stream: impl Write, counts: &Counts) {
    for first in lines {
        let mut waiting = lines.try_iter().peekable();
        let mut next = Some(first);
        while let Some(mut batch) = next {
            let mut count = 1;
            while let Some(line) = waiting.next_if(|line| batch.len() + line.len() <= BATCH_BYTES) {
                batch.extend(line);
                count += 1;
            }
            counts.settle(count, write_patiently(&mut stream, &batch).is_ok());
            next = waiting.next();
        }
        thread::sleep(PAUSE);
    }
}

/// A parent may have left the stream non-blocking, and half a line would spoil the next.
fn write_patiently(stream: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match stream.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                thread::sleep(PAUSE);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn each_line_that_an_unread_pipe_cannot_take_is_counted_and_the_others_arrive_whole() {
        let (reader, writer) = io::pipe().unwrap();
        let (outlet, sent) = (Outlet::to(writer).unwrap(), 3 * MAX_QUEUED as u64);
        (0..sent).for_each(|number| outlet.send(format!("{number:099}").into_bytes()));
        let dropped = outlet.dropped();
        drop(outlet);
        let lines: Vec<String> = BufReader::new(reader).lines().map(Result::unwrap).collect();
        assert!(dropped > 0 && lines.is_sorted() && lines.iter().all(|line| line.len() == 99));
        assert_eq!(lines.len() as u64 + dropped, sent);
    }
}
