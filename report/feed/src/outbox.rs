//! Events on their way out. The cursor moves only past those that have been taken.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use tallygate_receipts::Head;

use crate::cursor::{Cursor, CursorFile, Place};
use crate::event::{Event, Happening};
use crate::sink::Sink;
use crate::standard::Standard;

/// Common proxies and receivers refuse a request of more than a megabyte.
const BATCH_BYTES: usize = 900_000;

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Totals {
    pub(crate) events: u64,
    /// The events that were findings about the chain.
    pub(crate) findings: u64,
    /// The events that the receiver rejected for good.
    pub(crate) rejected: u64,
}

pub(crate) struct Outbox {
    sink: Sink,
    standard: Standard,
    batch_events: u64,
    file: CursorFile,
    waiting: Vec<String>,
    waiting_bytes: usize,
    /// Where the logs will stand once the waiting events have been taken.
    ahead: BTreeMap<String, Place>,
    bytes_since_save: usize,
    pub(crate) totals: Totals,
}

impl Outbox {
    pub(crate) fn new(sink: Sink, standard: Standard, batch_events: u64, file: CursorFile) -> Self {
        Self {
            sink,
            standard,
            batch_events,
            file,
            waiting: Vec::new(),
            waiting_bytes: 0,
            ahead: BTreeMap::new(),
            bytes_since_save: 0,
            totals: Totals::default(),
        }
    }

    pub(crate) fn cursor(&mut self) -> &mut Cursor {
        &mut self.file.cursor
    }

    /// Returns once all of them have been taken.
    pub(crate) fn send_findings(&mut self, findings: &[Event]) -> Result<()> {
        findings.iter().try_for_each(|finding| self.add(finding))?;
        self.flush()?;
        self.totals.findings += findings.len() as u64;
        Ok(())
    }

    /// Goes past the receipt that `head` ends in, and sends its event if it has one.
    pub(crate) fn pass(&mut self, head: Head, event: Option<&mut Event>) -> Result<()> {
        let place = self.ahead.get(&head.log).or_else(|| self.file.cursor.sent.get(&head.log));
        let mut setting = place.map(|place| place.setting.clone()).unwrap_or_default();
        if let Some(event) = event {
            if let Happening::Change(change) = &mut event.happening {
                change.follow(&mut setting, &mut event.fields);
            }
            self.add(event)?;
        }
        self.ahead.insert(head.log, Place { count: head.count, hash: head.hash, setting });
        Ok(())
    }

    fn add(&mut self, event: &Event) -> Result<()> {
        let record = self.standard.record(event)?;
        let is_full = self.waiting.len() as u64 >= self.batch_events
            || self.waiting_bytes + record.len() > BATCH_BYTES;
        if is_full {
            self.flush()?;
        }
        self.waiting_bytes += record.len();
        self.waiting.push(record);
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            self.totals.rejected += self.sink.deliver(self.standard, &self.waiting)?;
            self.totals.events += self.waiting.len() as u64;
            self.waiting.clear();
        }
        self.file.cursor.sent.extend(std::mem::take(&mut self.ahead));
        self.bytes_since_save += std::mem::take(&mut self.waiting_bytes);
        // A large fleet's cursor is not saved for each batch, or that would cost more than sending.
        if self.bytes_since_save > self.file.size() { self.save() } else { Ok(()) }
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.bytes_since_save = 0;
        self.file.save()
    }
}
