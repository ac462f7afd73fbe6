//! The span of time and of `seq` that each segment covers.

use tallygate_core::Time;

use crate::error::Result;
use crate::log::Log;
use crate::receipt::{Head, Receipt};

pub(crate) struct Span {
    pub(crate) first: u64,
    /// The earliest and the latest time in it, and its end. `None` if no line of it is sound.
    pub(crate) receipts: Option<(Time, Time, Head)>,
}

impl Log {
    /// Each segment's span, in order, with each receipt as `dated`. A segment is read when its span
    /// is asked for.
    pub(crate) fn survey(
        &self,
        mut dated: impl FnMut(&Receipt<'_>) -> Time,
    ) -> Result<impl Iterator<Item = Result<Span>>> {
        let store = self.store();
        Ok(self.segments()?.into_iter().map(move |first| {
            let mut receipts: Option<(Time, Time, Head)> = None;
            store.each_receipt(first, |receipt| {
                let at = dated(&receipt);
                let (from, to) = receipts.as_ref().map_or((at, at), |(from, to, _)| (*from, *to));
                receipts = Some((at.min(from), at.max(to), receipt.head()));
            })?;
            Ok(Span { first, receipts })
        }))
    }
}
