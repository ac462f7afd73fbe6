//! The index of a log's pieces, by which a reader of recent receipts leaves the old ones alone.
//!
//! An entry is an empty object, so that a listing tells all. A piece has one only if it is sound and
//! says nothing of how its machine stands. A piece without one is always read.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use chrono::{NaiveDateTime, TimeDelta, Utc};
use tallygate_analysis::FAILURES_IN_A_ROW;
use tallygate_core::Time;
use tallygate_receipts::{Kind, Receipt};

use super::Object;
use super::lines::lines;
use super::names::Piece;

const TIME: &str = "%Y%m%dT%H%M%SZ";
/// An entry is written straight after its piece. One that came later could be an attempt to hide
/// the piece, and one that came earlier means that the piece has been replaced.
const IN_TIME: RangeInclusive<TimeDelta> = TimeDelta::zero()..=TimeDelta::minutes(10);

pub(crate) struct Entry {
    /// No receipt of the piece bears this time or a later one.
    before: Time,
    calls: u32,
    received: Time,
}

/// The name of the entry for the piece that holds these lines, if it should have one.
pub(crate) fn entry_name(range: &RangeInclusive<u64>, piece: &[u8]) -> Option<String> {
    let (mut latest, mut calls, mut last) = (Time::MIN_UTC, 0, None::<Receipt<'_>>);
    let mut due = range.clone();
    for line in lines(piece) {
        let receipt = Receipt::parse(line).filter(is_routine)?;
        if due.next() != Some(receipt.seq) || last.is_some_and(|last| last.hash != receipt.prev) {
            return None;
        }
        latest = latest.max(receipt.at);
        calls += u32::from(receipt.kind == Kind::Call);
        last = Some(receipt);
    }
    let before = latest.checked_add_signed(TimeDelta::seconds(1))?.format(TIME);
    due.is_empty().then(|| Piece::name(range, &format!("-{before}-{calls}")))
}

pub(crate) fn holds_any_since(piece: &[u8], since: Time) -> bool {
    lines(piece).filter_map(Receipt::parse).any(|receipt| receipt.at >= since)
}

fn is_routine(receipt: &Receipt<'_>) -> bool {
    let details = receipt.details();
    !matches!(receipt.kind, Kind::Config | Kind::Gap | Kind::Unknown)
        && details.torn.is_none()
        && details.first_kept.is_none()
}

fn parse(object: &Object) -> Option<((u64, u64), Entry)> {
    let [first, last, before, calls] = *Vec::from_iter(object.name().split('-')) else {
        return None;
    };
    let before = NaiveDateTime::parse_from_str(before, TIME).ok()?.and_utc();
    let entry = Entry { before, calls: calls.parse().ok()?, received: object.received };
    Some(((first.parse().ok()?, last.parse().ok()?), entry))
}

/// The entries among these objects, by the first and last `seq` of their pieces.
pub(crate) fn entries(index: &[Object]) -> HashMap<(u64, u64), Vec<Entry>> {
    let mut entries: HashMap<_, Vec<Entry>> = HashMap::new();
    for (range, entry) in index.iter().filter_map(parse) {
        entries.entry(range).or_default().push(entry);
    }
    entries
}

/// Whether an entry that is written now would be in time.
pub(crate) fn is_still_open(piece: &Piece) -> bool {
    Utc::now() - piece.object.received <= *IN_TIME.end()
}

/// The stretches of `pieces` that hold nothing from `since` on. A piece is kept if it is `needed`,
/// or if it does not join its neighbours exactly, which the verifier has to see.
pub(crate) fn skippable(
    pieces: &[Piece],
    index: &[Object],
    since: Time,
    needed: impl Fn(&Piece) -> bool,
) -> Vec<Range<u64>> {
    let (entries, mut end) = (entries(index), 0);
    let follows = |piece: &Piece| {
        let due = end;
        end = end.max(piece.last + 1);
        piece.first == due
    };
    let follows: Vec<bool> = pieces.iter().map(follows).collect();

    let (mut stretches, mut later_calls) = (Vec::<Range<u64>>::new(), 0_u32);
    for (place, piece) in pieces.iter().enumerate().rev() {
        let Some([entry]) = entries.get(&(piece.first, piece.last)).map(Vec::as_slice) else {
            continue;
        };
        // A machine's last calls tell whether its gate is failing, however old they are.
        let is_old = entry.before <= since
            && IN_TIME.contains(&(entry.received - piece.object.received))
            && later_calls >= FAILURES_IN_A_ROW;
        later_calls = later_calls.saturating_add(entry.calls);
        if is_old && follows[place] && follows.get(place + 1) == Some(&true) && !needed(piece) {
            match stretches.last_mut() {
                Some(next) if next.start == piece.last + 1 => next.start = piece.first,
                _ => stretches.push(piece.first..piece.last + 1),
            }
        }
    }
    stretches.reverse();
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bucket::names::RECEIPTS_SUFFIX;

    /// Each piece is its range, the day of January that it ends on, and its entry's delay in minutes.
    fn skipped(log: &[(u64, u64, u32, i64)]) -> Vec<(u64, u64)> {
        let object = |&(first, last, ..): &(u64, u64, u32, i64), suffix: &str, delay| Object {
            path: Piece::name(&(first..=last), suffix),
            size: 0,
            received: Time::UNIX_EPOCH + TimeDelta::minutes(delay),
        };
        let pieces = Vec::from_iter(log.iter().map(|it| object(it, RECEIPTS_SUFFIX, 0)));
        let entry =
            |it: &(_, _, u32, _)| object(it, &format!("-203001{:02}T000000Z-5", it.2), it.3);
        let index = Vec::from_iter(log.iter().map(entry));
        let since = "2030-01-10T00:00:00Z".parse().unwrap();
        let found = skippable(&Piece::among(&pieces, RECEIPTS_SUFFIX), &index, since, |_| false);
        found.into_iter().map(|range| (range.start, range.end)).collect()
    }

    #[test]
    fn old_pieces_are_skipped_but_never_the_last_or_one_that_a_wrong_clock_follows() {
        assert_eq!(skipped(&[(0, 9, 1, 0), (10, 19, 2, 0), (20, 29, 3, 0)]), [(0, 20)]);
        let log = [(0, 9, 1, 0), (10, 19, 12, 0), (20, 29, 2, 0), (30, 39, 3, 0)];
        assert_eq!(skipped(&log), [(0, 10), (20, 30)]);
    }

    #[test]
    fn a_piece_is_read_if_it_was_replaced_or_its_entry_came_late() {
        assert_eq!(skipped(&[(0, 9, 1, -1), (10, 19, 2, 60), (20, 29, 3, 0)]), []);
    }

    #[test]
    fn pieces_beside_a_hole_or_an_overlap_are_read() {
        assert_eq!(skipped(&[(0, 9, 1, 0), (12, 19, 2, 0), (20, 29, 3, 0)]), []);
        assert_eq!(skipped(&[(0, 9, 1, 0), (5, 19, 2, 0), (20, 29, 3, 0)]), []);
    }
}
