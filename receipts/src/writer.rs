//! Appending under the lock.

use std::mem;

use tallygate_core::{ReceiptRef, Time};

use crate::body::{self, Salts};
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::lock::{Hint, Lock};
use crate::log::Log;
use crate::receipt::Head;
use crate::rotate::Segment;
use crate::tail::Tail;
use crate::take_back::Position;

const STAGED_BYTES: usize = 512 << 10;
const SECONDS_BETWEEN_CHECKPOINTS: u64 = 300;

/// The log, locked. After a failed write it refuses all others: lock again.
pub struct Writer {
    log: Log,
    lock: Lock,
    hint: Option<Hint>,
    state: State,
    salts: Option<Salts>,
    staged_lines: Vec<u8>,
    staged_bodies: Vec<u8>,
    /// The heads of the segments that were closed, to be signed once the lock is free.
    closed: Vec<(Head, Time)>,
    checkpoint_due: bool,
    before_last: Option<Position>,
}

enum State {
    Untouched(Tail),
    Writing(Segment),
    Failed,
}

impl Writer {
    pub(crate) fn new(log: Log, lock: Lock) -> Result<Self> {
        let hint = lock.hint()?;
        let tail = Tail::find(&log, hint.map(|hint| hint.live))?;
        Ok(Self {
            log,
            lock,
            hint,
            state: State::Untouched(tail),
            salts: None,
            staged_lines: Vec::new(),
            staged_bodies: Vec::new(),
            closed: Vec::new(),
            checkpoint_due: false,
            before_last: None,
        })
    }

    /// The last good receipt, staged ones included. `None` while the log is empty.
    ///
    /// The next append may put an `open` and a `gap` receipt before its own.
    pub fn head(&self) -> Option<Head> {
        match &self.state {
            State::Untouched(tail) => tail.head.clone(),
            State::Writing(segment) => Some(segment.head.clone()),
            State::Failed => None,
        }
    }

    /// Writes one receipt. `body` is a JSON object on one line, with no field `salt` or `seq`.
    pub fn append(&mut self, draft: &Draft, body: Option<&[u8]>) -> Result<ReceiptRef> {
        let receipt = self.stage(draft, body)?;
        self.flush()?;
        Ok(receipt)
    }

    /// As [`append`](Self::append), but many share one write. A staged receipt is in the log only
    /// once [`flush`](Self::flush) or [`Unsynced::sync`] has succeeded.
    pub fn stage(&mut self, draft: &Draft, body: Option<&[u8]>) -> Result<ReceiptRef> {
        let fields = body.map(body::fields_of).transpose()?;
        let mut segment = self.segment_for(draft.at)?;
        self.before_last = Some(self.end_of(&segment));
        let mut body_hash = None;
        if let Some(fields) = fields {
            let salts = self.salts.take().map_or_else(Salts::new, Ok)?;
            let salts = self.salts.insert(salts);
            body_hash = Some(salts.encode(segment.head.count, fields, &mut self.staged_bodies));
        }
        draft.encode(&mut segment.head, body_hash, &mut self.staged_lines);
        segment.at = segment.at.max(draft.at);
        if self.staged_lines.len() + self.staged_bodies.len() >= STAGED_BYTES {
            self.write_staged(&mut segment)?;
        }
        let Head { log, count, hash } = segment.head.clone();
        self.state = State::Writing(segment);
        Ok(ReceiptRef { log, seq: count - 1, hash })
    }

    /// Writes what is staged, so that it survives a kill.
    pub fn flush(&mut self) -> Result<()> {
        self.state = match mem::replace(&mut self.state, State::Failed) {
            State::Writing(mut segment) => {
                self.write_staged(&mut segment)?;
                State::Writing(segment)
            }
            State::Failed => return Err(Error::WriteFailed),
            untouched => untouched,
        };
        Ok(())
    }

    /// Whether the end of the log is damaged or lost, and no `gap` receipt says so yet.
    pub(crate) fn has_found_loss(&self) -> bool {
        matches!(&self.state, State::Untouched(tail) if tail.gap.is_some())
    }

    /// Writes down at once that the log, or its end, was found damaged or lost, if it was.
    pub fn admit_loss(&mut self, at: Time) -> Result<()> {
        let is_replaced = self.head().is_none() && self.log.remembered_id()?.is_some();
        if self.has_found_loss() || is_replaced {
            self.state = State::Writing(self.current_segment(at)?);
        }
        Ok(())
    }

    /// The place before the receipt that this writer took last.
    pub fn before_last(&self) -> Option<Position> {
        self.before_last
    }

    /// What has been written so far, to be flushed while the lock is still held.
    pub fn unsynced(&mut self) -> Unsynced {
        Unsynced(self.flush().and_then(|()| match &self.state {
            State::Writing(segment) => segment.duplicate().map(Some),
            _ => Ok(None),
        }))
    }

    /// Removes the receipts after `position`, and unlocks. None of them has been signed, since that
    /// waits for the lock to be free.
    pub fn take_back(self, position: Position) -> Result<()> {
        let Self { log, lock, hint, closed, .. } = self;
        if let Some(hint) = hint.filter(|hint| hint.live > position.segment) {
            // Otherwise the next writer would take the later segments for lost.
            lock.leave(Hint { live: position.segment, ..hint })?;
        }
        log.cut_at(position)?;
        drop(lock);
        for (head, at) in closed.into_iter().filter(|(head, _)| head.count <= position.next) {
            let _ = log.sign(head, at);
        }
        Ok(())
    }

    /// Lets the next writer in. Then signs, if a segment was closed or a checkpoint is due.
    pub fn unlock(mut self) -> Unsynced {
        let flushed = self.flush();
        let Self { log, lock, state, mut closed, checkpoint_due, .. } = self;
        drop(lock);
        let mut unsynced = flushed.map(|()| match state {
            State::Writing(segment) => Some(segment),
            _ => None,
        });
        if let (true, Ok(Some(segment))) = (checkpoint_due, &unsynced) {
            let head = (segment.head.clone(), segment.at);
            unsynced = segment.sync().inspect(|()| closed.push(head)).map(|()| None);
        }
        for (head, at) in closed {
            // A call is not failed over its checkpoint: `verify` shows how far the log is signed.
            let _ = log.sign(head, at);
        }
        Unsynced(unsynced)
    }

    /// Unlocks, and returns a head that is on disk. An empty or torn log is opened first.
    pub(crate) fn synced_head(mut self, at: Time) -> Result<Head> {
        let segment = self.current_segment(at)?;
        let head = segment.head.clone();
        self.leave_hint(&segment, at.timestamp());
        self.state = State::Writing(segment);
        self.unlock().sync()?;
        Ok(head)
    }

    /// Makes the next receipt go into a new segment.
    pub(crate) fn close_segment(&mut self, at: Time) -> Result<()> {
        let segment = self.current_segment(at)?;
        self.state = State::Writing(self.rotate(segment, at)?);
        Ok(())
    }

    /// Takes the segment that a receipt made at `at` belongs in. The caller puts it back.
    fn segment_for(&mut self, at: Time) -> Result<Segment> {
        let mut segment = self.current_segment(at)?;
        let Position { chain_bytes, body_bytes, .. } = self.end_of(&segment);
        // Transcripts are not read in order of time, so days mean nothing to an imported log.
        let new_day = at.date_naive() > segment.at.date_naive() && !self.log.imported;
        if new_day || chain_bytes.max(body_bytes) >= self.log.segment_bytes {
            segment = self.rotate(segment, at)?;
        }
        // The distance either way, so that a clock set back does not suspend signing.
        let since_signed = self.hint.map_or(0, |hint| hint.signed_at.abs_diff(at.timestamp()));
        if since_signed >= SECONDS_BETWEEN_CHECKPOINTS && self.log.signs() && !self.checkpoint_due {
            self.checkpoint_due = true;
            self.leave_hint(&segment, at.timestamp());
        }
        Ok(segment)
    }

    fn end_of(&self, segment: &Segment) -> Position {
        Position {
            segment: segment.first,
            next: segment.head.count,
            chain_bytes: segment.chain.len + self.staged_lines.len() as u64,
            body_bytes: segment.bodies.len + self.staged_bodies.len() as u64,
        }
    }

    fn rotate(&mut self, mut segment: Segment, at: Time) -> Result<Segment> {
        self.write_staged(&mut segment)?;
        let closed = segment.head.clone();
        let next = segment.rotate(&self.log, at)?;
        self.closed.push((closed, at));
        self.leave_hint(&next, at.timestamp());
        Ok(next)
    }

    fn current_segment(&mut self, at: Time) -> Result<Segment> {
        let tail = match mem::replace(&mut self.state, State::Failed) {
            State::Writing(segment) => return Ok(segment),
            State::Failed => return Err(Error::WriteFailed),
            State::Untouched(tail) => tail,
        };
        let closed = tail.head.clone().filter(|_| tail.sound_head().is_none());
        let starts = tail.sound_head().is_none();
        let segment = Segment::resume(&self.log, tail, at)?;
        self.closed.extend(closed.map(|head| (head, at)));
        if starts || self.hint.is_none_or(|hint| hint.live != segment.first) {
            // Losing this costs only the name of the old log in a later `gap`.
            let _ = self.log.remember_id(&segment.head.log);
            self.leave_hint(&segment, at.timestamp());
        }
        Ok(segment)
    }

    fn leave_hint(&mut self, segment: &Segment, signed_at: i64) {
        let hint = Hint { live: segment.first, signed_at };
        self.hint = Some(hint);
        // Without it the next writer lists the folder.
        let _ = self.lock.leave(hint);
    }

    /// Bodies first: a receipt's LF is the commit point.
    fn write_staged(&mut self, segment: &mut Segment) -> Result<()> {
        for (file, staged) in [
            (&mut segment.bodies, &mut self.staged_bodies),
            (&mut segment.chain, &mut self.staged_lines),
        ] {
            if !staged.is_empty() {
                file.append(staged)?;
                staged.clear();
            }
        }
        Ok(())
    }
}

/// Receipts that survive a kill but not yet a power cut. Drop it if that is enough.
pub struct Unsynced(Result<Option<Segment>>);

impl Unsynced {
    /// Flushes to disk. A failure counts as a failed write.
    pub fn sync(self) -> Result<()> {
        self.0?.map_or(Ok(()), |segment| segment.sync())
    }
}
