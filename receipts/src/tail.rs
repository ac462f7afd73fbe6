//! Finding where the chain ends, and in what state.

use tallygate_core::Time;

use crate::error::{Error, Result, if_found};
use crate::files::{self, Handle};
use crate::lines::{Backward, Lines};
use crate::log::Log;
use crate::parse::{self, BadLine};
use crate::receipt::{Head, Kind};

/// The end of the log, read under the lock.
#[derive(Default)]
pub(crate) struct Tail {
    /// The newest segment's first `seq` and chain file.
    pub(crate) live: Option<(u64, Handle)>,
    /// The last good receipt.
    pub(crate) head: Option<Head>,
    pub(crate) at: Time,
    /// Whether that receipt was written by a rotation, whose writer may not have finished.
    pub(crate) just_opened: bool,
    /// The hash of final bytes that have no LF.
    pub(crate) torn: Option<String>,
    /// The `cause` of the gap that has to be recorded.
    pub(crate) gap: Option<&'static str>,
}

impl Tail {
    pub(crate) fn find(log: &Log, hinted: Option<u64>) -> Result<Self> {
        if let Some(first) = hinted
            && let Some(tail) = if_found(Self::of_segment(log, first))?
            // A later segment could only be named after the next `seq`.
            && let Some(head) = tail.sound_head().filter(|head| head.count > first)
            && !files::exists(&log.chain_file(head.count))?
        {
            return Ok(tail);
        }
        let mut segments = log.segments()?;
        let Some(newest) = segments.pop() else {
            return Ok(Self { gap: hinted.map(|_| "store-lost"), ..Self::default() });
        };
        let mut tail = Self::of_segment(log, newest)?;
        if hinted.is_some_and(|first| first > newest) {
            tail.gap = Some("segment-lost");
        }
        while let (None, Some(first)) = (&tail.head, segments.pop()) {
            tail.head = Self::of_segment(log, first)?.head;
        }
        Ok(tail)
    }

    /// The head, if the next line can simply follow it.
    pub(crate) fn sound_head(&self) -> Option<&Head> {
        self.head.as_ref().filter(|_| self.torn.is_none() && self.gap.is_none())
    }

    fn of_segment(log: &Log, first: u64) -> Result<Self> {
        let chain = Handle::appending(log.chain_file(first), false)?;
        let mut tail = Self::default();
        let mut lines = Backward::new(&chain);
        let mut damaged = false;
        while let Some(line) = lines.next_line()? {
            if !line.ends_with(b"\n") {
                tail.torn = Some(blake3::hash(line).to_string());
                damaged = parse::lost_its_newline(line);
                continue;
            }
            match parse::receipt(line) {
                Ok(receipt) => {
                    tail.just_opened = matches!(receipt.kind, Kind::Open | Kind::Gap);
                    (tail.head, tail.at) = (Some(receipt.head()), receipt.at);
                    break;
                }
                Err(BadLine::Unsupported(format)) => return Err(Error::Unsupported(format)),
                Err(_) => damaged = true,
            }
        }
        tail.gap = (damaged || tail.head.is_none()).then_some("damage");
        tail.live = Some((first, chain));
        Ok(tail)
    }
}
