//! Events that wait in a temporary file until all logs are read, and come back merged by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use tallygate_core::Time;

use super::candidate::Trial;
use super::event::Entry;

const CANNOT_SPOOL: &str = "cannot keep the calls to merge in the temporary folder";

/// Holds runs of entries. Each run comes back in the order in which it was written.
#[derive(Default)]
pub(super) struct Spool {
    /// The file has no name, so it disappears when the process ends.
    file: Option<BufWriter<File>>,
    length: u64,
    /// Where each run starts, and the time of its first entry.
    runs: Vec<(u64, Time)>,
    is_in_run: bool,
    trials: Vec<Arc<Trial>>,
}

impl Spool {
    pub(super) fn push(&mut self, mut entry: Entry) -> Result<()> {
        if !std::mem::replace(&mut self.is_in_run, true) {
            self.runs.push((self.length, entry.at));
        }
        let trial = entry.trial().and_then(Option::take).map(|trial| self.number_of(trial));
        let mut line = serde_json::to_vec(&(entry, trial))?;
        line.push(b'\n');
        let new_file = || tempfile::tempfile().map(BufWriter::new);
        let file = self.file.take().map_or_else(new_file, Ok).context(CANNOT_SPOOL)?;
        self.file.insert(file).write_all(&line).context(CANNOT_SPOOL)?;
        self.length += line.len() as u64;
        Ok(())
    }

    pub(super) fn end_run(&mut self) {
        self.is_in_run = false;
    }

    fn number_of(&mut self, trial: Arc<Trial>) -> usize {
        self.trials.iter().rposition(|known| known.is_same_as(&trial)).unwrap_or_else(|| {
            self.trials.push(trial);
            self.trials.len() - 1
        })
    }

    pub(super) fn merged(self) -> Result<Merged> {
        let Self { file, length, runs, trials, .. } = self;
        let file = file.map(|it| it.into_inner().map_err(io::IntoInnerError::into_error));
        let file = file.transpose().context(CANNOT_SPOOL)?.map(Rc::new);
        let ends = runs.iter().skip(1).map(|(start, _)| *start).chain([length]);
        let run = |(&(start, _), end)| {
            Some(Run { part: Part { file: file.clone()?, start, end }, open: None })
        };
        Ok(Merged {
            next: runs.iter().enumerate().map(|(run, (_, at))| Reverse((*at, run))).collect(),
            runs: runs.iter().zip(ends).filter_map(run).collect(),
            trials,
        })
    }
}

pub(super) struct Merged {
    runs: Vec<Run>,
    /// The time of each run's next entry.
    next: BinaryHeap<Reverse<(Time, usize)>>,
    trials: Vec<Arc<Trial>>,
}

struct Run {
    part: Part,
    /// Only a run that has begun and not ended takes memory.
    open: Option<Box<(BufReader<Part>, Entry)>>,
}

#[derive(Clone)]
struct Part {
    file: Rc<File>,
    start: u64,
    end: u64,
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(usize::try_from(self.end - self.start).unwrap_or(usize::MAX));
        let read = self.file.read_at(&mut buffer[..most], self.start)?;
        self.start += read as u64;
        Ok(read)
    }
}

impl Merged {
    pub(super) fn next(&mut self) -> Result<Option<Entry>> {
        let Some(Reverse((_, number))) = self.next.pop() else { return Ok(None) };
        let (mut reader, entry) = match self.runs[number].open.take() {
            Some(open) => *open,
            None => {
                let mut reader = BufReader::new(self.runs[number].part.clone());
                let first = self.read(&mut reader)?.context(CANNOT_SPOOL)?;
                (reader, first)
            }
        };
        if let Some(following) = self.read(&mut reader)? {
            self.next.push(Reverse((following.at, number)));
            self.runs[number].open = Some(Box::new((reader, following)));
        }
        Ok(Some(entry))
    }

    fn read(&self, reader: &mut BufReader<Part>) -> Result<Option<Entry>> {
        let mut line = String::new();
        if reader.read_line(&mut line).context(CANNOT_SPOOL)? == 0 {
            return Ok(None);
        }
        let (mut entry, number): (Entry, Option<usize>) = serde_json::from_str(&line)?;
        if let Some((trial, number)) = entry.trial().zip(number) {
            *trial = self.trials.get(number).cloned();
        }
        Ok(Some(entry))
    }
}
