//! What is where in a bucket. These names are stored, so they never change.

use std::ops::RangeInclusive;

use chrono::NaiveDateTime;
pub(crate) use tallygate_analysis::EVIDENCE;
use tallygate_core::Time;

use super::Object;

pub(crate) const POLICIES: &str = "evidence/v1/policies";
pub(crate) const BODIES: &str = "bodies/v1";
pub(crate) const TABLES: &str = "tables/v1";
/// The collector's digests, as `DAY.note`, and their time stamps, as `DAY.tsr`.
pub(crate) const DIGESTS: &str = "digests/v1";
/// The release that machines take.
pub(crate) const CURRENT_RELEASE: &str = "releases/v1/current.note";
/// Every release, named by its serial.
pub(crate) const RELEASES: &str = "releases/v1/serials";
/// The text of every released policy, named by its hash.
pub(crate) const RELEASED_POLICIES: &str = "releases/v1/policies";

/// Folders of one log's evidence.
pub(crate) const CHECKPOINTS: &str = "checkpoints";
/// What lets a reader skip a piece. See [`index`](super::index).
pub(crate) const INDEX: &str = "index";
/// Lines that differ from those which the bucket already held.
pub(crate) const FORKS: &str = "forks";
/// Checkpoints that were signed while the bucket held more than the machine did.
pub(crate) const SHRUNK: &str = "shrunk";

pub(crate) const RECEIPTS_SUFFIX: &str = ".receipts.jsonl.zst";
pub(crate) const BODIES_SUFFIX: &str = ".bodies.jsonl.zst";
/// Torn or damaged bytes at the end of a segment, named for the segment that follows them.
pub(crate) const LEFTOVER_SUFFIX: &str = ".leftover.zst";

/// The folder of one log under [`EVIDENCE`] or [`BODIES`].
pub(crate) fn of_log(root: &str, log: &str) -> String {
    format!("{root}/log={log}")
}

/// The id of the log in the folder with this name.
pub(crate) fn log_in(folder: &str) -> Option<&str> {
    folder.strip_prefix("log=").filter(|id| is_log_id(id))
}

/// A log's id is whatever its lines say, so it is checked before it becomes part of a path.
pub(crate) fn is_log_id(id: &str) -> bool {
    id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// An object that holds the lines of a range of `seq`. It never spans two segments.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) first: u64,
    pub(crate) last: u64,
    pub(crate) object: Object,
}

impl Piece {
    pub(crate) fn name(range: &RangeInclusive<u64>, suffix: &str) -> String {
        format!("{:020}-{:020}{suffix}", range.start(), range.end())
    }

    /// The pieces among `objects`, in order.
    pub(crate) fn among(objects: &[Object], suffix: &str) -> Vec<Self> {
        let piece = |object: &Object| {
            let (first, last) = object.name().strip_suffix(suffix)?.split_once('-')?;
            let (first, last) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last && last < u64::MAX).then(|| Self { first, last, object: object.clone() })
        };
        let mut pieces: Vec<Self> = objects.iter().filter_map(piece).collect();
        pieces.sort_by_key(|piece| (piece.first, piece.last));
        pieces
    }

    pub(crate) fn meets(&self, range: &RangeInclusive<u64>) -> bool {
        self.first <= *range.end() && *range.start() <= self.last
    }
}

/// The `seq` that follows the last of `pieces`.
pub(crate) fn end_of(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.last + 1).max().unwrap_or(0)
}

/// The parts of `first..end` that none of `pieces` holds.
pub(crate) fn gaps(pieces: &[Piece], first: u64, end: u64) -> Vec<RangeInclusive<u64>> {
    let mut gaps = Vec::new();
    let mut next = first;
    for piece in pieces.iter().take_while(|piece| piece.first < end) {
        if piece.first > next {
            gaps.push(next..=piece.first - 1);
        }
        next = next.max(piece.last + 1);
    }
    gaps.extend((next < end).then(|| next..=end - 1));
    gaps
}

/// The number that the name of a checkpoint, a fork or a leftover starts with.
pub(crate) fn number_of(object: &Object) -> Option<u64> {
    object.name().get(..20)?.parse().ok()
}

/// When a checkpoint was signed, by its name. A clock that runs ahead cannot postpone that past its
/// arrival.
pub(crate) fn heard(note: &Object) -> Option<Time> {
    let signed = NaiveDateTime::parse_from_str(note.name().get(20..)?, "-%Y%m%dT%H%M%SZ.note");
    Some(signed.ok()?.and_utc().min(note.received))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_what_overlapping_pieces_leave_open() {
        let objects = [8..=9, 0..=4, 2..=3, 30..=40].map(|range| Object {
            path: Piece::name(&range, RECEIPTS_SUFFIX),
            size: 0,
            received: Default::default(),
        });
        let pieces = Piece::among(&objects, RECEIPTS_SUFFIX);
        assert_eq!(gaps(&pieces, 0, 12), [5..=7, 10..=11]);
        assert_eq!(gaps(&pieces, 8, 10), []);
        assert_eq!(end_of(&pieces), 41);
    }
}
