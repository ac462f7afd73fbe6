//! Reading recent receipts cheaply. Each is checked against its own hash; the links are not.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use crate::error::{Result, if_found};
use crate::files::{self, Handle};
use crate::lines::{Backward, Forward, Lines};
use crate::lock::Hint;
use crate::log::Log;
use crate::receipt::Receipt;
use crate::{body, layout, parse};

impl Log {
    /// Visits the receipts from `seq` on, in order, skipping what is damaged. It takes no lock.
    /// A body is given only if its hash matches.
    pub fn read_from(
        &self,
        seq: u64,
        mut visit: impl FnMut(&Receipt<'_>, Option<&[u8]>) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut next = seq;
        if let Some(live) = self.hinted_segment().filter(|live| *live <= seq) {
            let Some(last) = self.read_segment(live, &mut next, &mut visit)?.continue_value()
            else {
                return Ok(());
            };
            if let Some(last) = last
                && !files::exists(&self.chain_file(last + 1))?
            {
                return Ok(());
            }
        }
        let segments = self.segments()?;
        let start = segments.partition_point(|first| *first <= next).saturating_sub(1);
        for &first in &segments[start..] {
            if self.read_segment(first, &mut next, &mut visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// As [`read_from`](Self::read_from), but every receipt, newest first.
    pub fn read_back(
        &self,
        mut visit: impl FnMut(&Receipt<'_>, Option<&[u8]>) -> ControlFlow<()>,
    ) -> Result<()> {
        for first in self.segments()?.into_iter().rev() {
            let Some((chain, bodies)) = self.open_segment(first)? else { continue };
            let mut bodies = Bodies::new(bodies.as_ref().map(Backward::new), Ordering::Greater);
            let mut lines = Backward::new(&chain);
            while let Some(line) = lines.next_line()? {
                if let Ok(receipt) = parse::receipt(line)
                    && visit(&receipt, bodies.of(&receipt)?).is_break()
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Visits one segment from `next` on, moving `next` along. Gives its last good `seq`.
    fn read_segment(
        &self,
        first: u64,
        next: &mut u64,
        visit: &mut impl FnMut(&Receipt<'_>, Option<&[u8]>) -> ControlFlow<()>,
    ) -> Result<ControlFlow<(), Option<u64>>> {
        let Some((chain, bodies)) = self.open_segment(first)? else {
            return Ok(ControlFlow::Continue(None));
        };
        let mut lines = Forward::near(&chain, *next, |line| Some(parse::receipt(line).ok()?.seq))?;
        let bodies = bodies.as_ref().map(|file| Forward::near(file, *next, body::seq_of));
        let mut bodies = Bodies::new(bodies.transpose()?, Ordering::Less);
        let mut last = None;
        while let Some(line) = lines.next_line()? {
            let Ok(receipt) = parse::receipt(line) else { continue };
            last = Some(receipt.seq);
            if receipt.seq >= *next {
                *next = receipt.seq + 1;
                if visit(&receipt, bodies.of(&receipt)?).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(last))
    }

    /// The chain is opened first: every receipt that it holds by then has its body written.
    fn open_segment(&self, first: u64) -> Result<Option<(Handle, Option<Handle>)>> {
        let Some(chain) = if_found(Handle::read_only(self.chain_file(first)))? else {
            return Ok(None);
        };
        Ok(Some((chain, if_found(Handle::read_only(self.bodies_file(first)))?)))
    }

    fn hinted_segment(&self) -> Option<u64> {
        let lock_file = Handle::read_only(self.dir().join(layout::LOCK)).ok()?;
        Some(Hint::read(&lock_file).ok()??.live)
    }
}

/// Walks a body file in step with its chain.
struct Bodies<L> {
    lines: Option<L>,
    current: Vec<u8>,
    /// How the `seq` of a line that lies behind compares with the one that is wanted.
    behind: Ordering,
}

impl<L: Lines> Bodies<L> {
    fn new(lines: Option<L>, behind: Ordering) -> Self {
        Self { lines, current: Vec::new(), behind }
    }

    fn of(&mut self, receipt: &Receipt<'_>) -> Result<Option<&[u8]>> {
        let (Some(hash), Some(lines)) = (&receipt.body, &mut self.lines) else { return Ok(None) };
        loop {
            match body::seq_of(&self.current).map(|seq| seq.cmp(&receipt.seq)) {
                Some(Ordering::Equal)
                    if parse::spells(hash.as_bytes(), &blake3::hash(&self.current)) =>
                {
                    return Ok(Some(&self.current));
                }
                Some(order) if order == self.behind.reverse() => return Ok(None),
                _ => {}
            }
            let Some(line) = lines.next_line()? else { return Ok(None) };
            line.clone_into(&mut self.current);
        }
    }
}
