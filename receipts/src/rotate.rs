//! Starting a segment. That is also how a log begins, and how it recovers from a bad tail.

use tallygate_core::Time;

use crate::body;
use crate::draft::Draft;
use crate::error::{Result, if_found};
use crate::files::{self, Handle, Pending};
use crate::lines::{Backward, Lines};
use crate::log::Log;
use crate::receipt::{Details, Head, Kind, ZEROS};
use crate::tail::Tail;

/// The newest segment, open for appending.
pub(crate) struct Segment {
    pub(crate) first: u64,
    pub(crate) chain: Handle,
    pub(crate) bodies: Handle,
    pub(crate) head: Head,
    /// The latest time among the segment's receipts.
    pub(crate) at: Time,
}

impl Segment {
    /// Goes on in the segment that `tail` ends, or in a new one if that is not sound.
    pub(crate) fn resume(log: &Log, mut tail: Tail, at: Time) -> Result<Self> {
        let Some((head, (first, chain))) =
            tail.sound_head().cloned().and_then(|head| Some((head, tail.live.take()?)))
        else {
            return Self::start(log, tail, at);
        };
        let mut bodies = Handle::appending(log.bodies_file(first), true)?;
        if tail.just_opened {
            files::sync_folder(log.dir())?;
        }
        let (last_body, torn) = end_of(&bodies)?;
        if torn {
            bodies.append(b"\n")?;
        }
        let segment = Self { first, chain, bodies, head, at: tail.at };
        // A batch died between its two writes. Going on here would put the bodies out of order.
        if last_body > segment.head.count { segment.rotate(log, at) } else { Ok(segment) }
    }

    /// Closes this segment, which has nothing unwritten, and starts the next.
    pub(crate) fn rotate(self, log: &Log, at: Time) -> Result<Self> {
        let live = Some((self.first, self.chain));
        Self::start(log, Tail { live, head: Some(self.head), ..Tail::default() }, at)
    }

    fn start(log: &Log, tail: Tail, at: Time) -> Result<Self> {
        let follows = if tail.head.is_none() { log.remembered_id()? } else { None };
        let gap = tail.gap.or(follows.as_ref().map(|_| "store-lost"));
        let mut head = match tail.head {
            Some(head) => head,
            None => Head { log: files::random_hex::<16>()?, count: 0, hash: ZEROS.into() },
        };
        if let Some((first, chain)) = &tail.live {
            if let Some(bodies) = if_found(Handle::read_only(log.bodies_file(*first)))? {
                bodies.sync()?;
            }
            chain.sync()?;
            // A segment with no good line keeps its name, and with it one `seq`.
            head.count = head.count.max(first + 1);
        }

        let first = head.count;
        let mut lines = Vec::new();
        let details = Details { torn: tail.torn, imported: log.imported, ..Details::default() };
        Draft::with(Kind::Open, at, details).encode(&mut head, None, &mut lines);
        // In the same write as the `open`, so that no crash leaves a restart unexplained.
        if let Some(cause) = gap {
            let details = Details { cause: Some(cause.into()), follows, ..Details::default() };
            Draft::with(Kind::Gap, at, details).encode(&mut head, None, &mut lines);
        }
        let mut pending = Pending::new(log.chain_file(first))?;
        pending.append(&lines)?;
        pending.replace()?;
        let bodies = Handle::appending(log.bodies_file(first), true)?;
        files::sync_folder(log.dir())?;
        let chain = Handle::appending(log.chain_file(first), false)?;
        Ok(Self { first, chain, bodies, head, at })
    }

    pub(crate) fn duplicate(&self) -> Result<Self> {
        let (chain, bodies) = (self.chain.duplicate()?, self.bodies.duplicate()?);
        Ok(Self { first: self.first, chain, bodies, head: self.head.clone(), at: self.at })
    }

    /// Bodies first, so that a receipt on disk has its body there.
    pub(crate) fn sync(&self) -> Result<()> {
        self.bodies.sync()?;
        self.chain.sync()
    }
}

/// The `seq` of the last body, and whether the file ends within a line.
fn end_of(bodies: &Handle) -> Result<(u64, bool)> {
    let mut lines = Backward::new(bodies);
    let mut torn = false;
    while let Some(line) = lines.next_line()? {
        torn |= !line.ends_with(b"\n");
        if let Some(seq) = body::seq_of(line) {
            return Ok((seq, torn));
        }
    }
    Ok((0, torn))
}
