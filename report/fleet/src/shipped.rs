//! One log in a bucket, shown to the verifier as a store.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use tallygate_analysis::{Extent, ListedLog, UNKNOWN_KEY};
use tallygate_core::Time;
use tallygate_receipts::{Enrolled, Files, Note, Problem, Status, Store};

use crate::bucket::lines::{Chain, bodies_where, unpack};
use crate::bucket::names::{self, Piece, number_of};
use crate::bucket::{Bucket, Object, index};
use crate::locked;
use crate::origin::Origin;

/// Small pieces are fetched together, and read as one segment of about this size when packed.
const GROUP_BYTES: u64 = 1 << 20;
const NOTES_AT_ONCE: usize = 64;

pub(crate) struct Shipped {
    pub(crate) origin: Arc<Origin>,
    pub(crate) listed: Arc<ListedLog>,
    /// The receipts before this one are not read.
    start: u64,
    /// The stretches whose pieces and checkpoints are left out, in order.
    skipped: Vec<Range<u64>>,
    pieces: Vec<Piece>,
    leftovers: Vec<Object>,
    pub(crate) bodies: Vec<Piece>,
    pub(crate) notes: Vec<Object>,
    fetched_notes: Mutex<HashMap<String, Bytes>>,
}

impl Shipped {
    /// Lists a log, in the opposite order to shipping: whatever an object refers to is then there.
    pub(crate) fn list(
        origin: &Arc<Origin>,
        log: &str,
        extent: &Extent,
        keys: &[Enrolled],
    ) -> Result<Self> {
        let (bucket, start) = (&origin.evidence, extent.head(log).map_or(0, |head| head.count));
        let folder = names::of_log(names::EVIDENCE, log);
        let mut notes = bucket.objects(&format!("{folder}/{}", names::CHECKPOINTS))?;
        let (mut objects, folders) = bucket.list(&folder)?;
        let bodies =
            origin.bodies.as_ref().map(|at| at.objects(&names::of_log(names::BODIES, log)));

        let mut problems = Vec::new();
        for (name, status, what) in [
            (names::FORKS, Status::Forked, "was shipped in two versions"),
            (names::SHRUNK, Status::Shorter, "was gone from the machine, which once held it"),
        ] {
            if folders.iter().any(|folder| folder == name) {
                let alarms = bucket.objects(&format!("{folder}/{name}"))?;
                let problem =
                    |seq, file| Problem::new(status, seq, format!("it {what} ({name}/{file})"));
                problems.extend(alarms.iter().find_map(|o| Some(problem(number_of(o)?, o.name()))));
            }
        }
        let (signer, heard) = signer(bucket, &notes, log, keys)?;
        let mut pieces = Piece::among(&objects, names::RECEIPTS_SUFFIX);
        let end = names::end_of(&pieces);
        pieces.retain(|piece| piece.last >= start);
        objects.retain(|object| object.name().ends_with(names::LEFTOVER_SUFFIX));
        notes.retain(|note| number_of(note) > Some(start));
        if signer.is_none() && !keys.is_empty() {
            problems = vec![Problem::new(Status::BadCheckpoint, 0, UNKNOWN_KEY)];
            pieces.clear();
        } else if let Some(note) = notes.last().filter(|_| pieces.is_empty()) {
            let what = format!("{} covers receipts that are not there", note.name());
            problems.push(Problem::new(Status::Shorter, start, what));
        }
        let machine = signer.as_ref().and_then(|signer| signer.machine.clone());
        let listed = ListedLog {
            log: log.to_owned(),
            name: machine.unwrap_or_else(|| format!("log={log}")),
            signer,
            heard,
            end,
            is_read: !pieces.is_empty(),
            problems: Mutex::new(problems),
        };
        Ok(Self {
            origin: origin.clone(),
            listed: Arc::new(listed),
            start,
            skipped: Vec::new(),
            pieces,
            leftovers: objects,
            bodies: Piece::among(&bodies.transpose()?.unwrap_or_default(), names::BODIES_SUFFIX),
            notes,
            fetched_notes: Mutex::default(),
        })
    }

    /// The log without those of its pieces that a reader from `since` on does not need, if it has any.
    pub(crate) fn abridged(&self, since: Time) -> Result<Option<Self>> {
        let folder = names::of_log(names::EVIDENCE, &self.listed.log);
        let entries = self.origin.evidence.objects(&format!("{folder}/{}", names::INDEX))?;
        // The last bodies name the person and the machine of the calls that have none.
        let needed = |piece: &Piece| {
            self.bodies.last().is_some_and(|last| last.meets(&(piece.first..=piece.last)))
                || [piece.first, piece.last + 1]
                    .iter()
                    .any(|&at| self.leftover_before(at).is_some())
        };
        let mut skipped = index::skippable(&self.pieces, &entries, since, needed);
        // Nobody signs the index. So each stretch's last piece is read, and has to be as old as it says.
        for stretch in &mut skipped {
            let last = &self.pieces[self.pieces.partition_point(|it| it.first < stretch.end) - 1];
            let lines = unpack(&self.origin.evidence.get(&last.object.path)?).unwrap_or_default();
            if index::holds_any_since(&lines, since) {
                self.report(Status::Damaged, last, "is later than its entry in index/ says");
                return Ok(None);
            }
            stretch.end = last.first;
        }
        skipped.retain(|stretch| !stretch.is_empty());
        let is_kept = |seq: u64| {
            let next = skipped.partition_point(|stretch| stretch.end <= seq);
            skipped.get(next).is_none_or(|stretch| seq < stretch.start)
        };
        let pieces = self.pieces.iter().filter(|piece| is_kept(piece.first)).cloned().collect();
        let covers_kept = |note: &&Object| number_of(note).is_none_or(|count| is_kept(count - 1));
        let notes = self.notes.iter().filter(covers_kept).cloned().collect();
        Ok((!skipped.is_empty()).then(|| Self {
            origin: self.origin.clone(),
            listed: self.listed.clone(),
            start: self.start,
            skipped,
            pieces,
            leftovers: self.leftovers.clone(),
            bodies: self.bodies.clone(),
            notes,
            fetched_notes: Mutex::default(),
        }))
    }

    pub(crate) fn store(self: &Arc<Self>) -> Store {
        let store = Store::new(&self.listed.name, Segments(self.clone()));
        store.bodies_optional().skipping(self.skipped.clone())
    }

    /// When the bucket got a receipt.
    pub(crate) fn received(&self, seq: u64) -> Option<Time> {
        let before = &self.pieces[..self.pieces.partition_point(|piece| piece.first <= seq)];
        let piece = before.iter().rfind(|piece| seq <= piece.last && seq >= self.start)?;
        Some(piece.object.received)
    }

    fn report(&self, status: Status, piece: &Piece, what: &str) {
        let problem = Problem::new(status, piece.first, format!("{} {what}", piece.object.name()));
        self.listed.report(problem);
    }

    fn leftover_before(&self, seq: u64) -> Option<&Object> {
        self.leftovers.iter().find(|object| number_of(object) == Some(seq))
    }

    /// The pieces that are read as one segment each. Pieces that overlap stay together.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[Piece]> {
        let (mut size, mut end) = (0, self.start);
        self.pieces.chunk_by(move |piece, next| {
            (size, end) = (size + piece.object.size, end.max(piece.last + 1));
            let full = size >= GROUP_BYTES
                || self.leftover_before(next.first).is_some()
                || self.skipped.binary_search_by_key(&next.first, |stretch| stretch.end).is_ok();
            let joins = next.first < end || !full;
            size *= u64::from(joins);
            joins
        })
    }

    pub(crate) fn first_of(&self, group: &[Piece]) -> u64 {
        group.first().map_or(0, |piece| piece.first).max(self.start)
    }

    fn unpacked(&self, bucket: &Bucket, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>> {
        let packed = bucket.get_all(pieces.iter().map(|piece| &piece.object))?;
        let lines = pieces.iter().zip(packed).map(|(piece, packed)| {
            unpack(&packed).unwrap_or_else(|| {
                self.report(Status::Damaged, piece, "cannot be unpacked");
                Vec::new()
            })
        });
        Ok(lines.collect())
    }

    pub(crate) fn chain(&self, group: &[Piece]) -> Result<Vec<u8>> {
        let (bucket, first) = (&self.origin.evidence, self.first_of(group));
        let (mut joined, mut end) = (Vec::new(), first);
        for (piece, lines) in group.iter().zip(self.unpacked(bucket, &Vec::from_iter(group))?) {
            if piece.first >= end {
                joined.extend(lines);
            } else {
                // Two shippers ran at once, or two machines share the log.
                let again = Chain::new(&lines, piece.first..piece.last + 1);
                if again.first_difference(&Chain::new(&joined, first..end)).is_some() {
                    self.report(
                        Status::Forked,
                        piece,
                        "differs from another object with the same receipts",
                    );
                }
                joined.extend(again.from(end));
            }
            end = end.max(piece.last + 1);
        }
        let next =
            self.pieces.iter().find(|piece| piece.first >= end).map_or(end, |piece| piece.first);
        if let Some(leftover) = self.leftover_before(next) {
            joined.extend(unpack(&bucket.get(&leftover.path)?).unwrap_or_default());
        }
        Ok(joined)
    }

    pub(crate) fn bodies(&self, group: &[Piece]) -> Result<Option<Vec<u8>>> {
        let Some(bucket) = &self.origin.bodies else { return Ok(None) };
        let (mut next, end) = (self.first_of(group), names::end_of(group));
        let pieces: Vec<_> =
            self.bodies.iter().filter(|piece| piece.meets(&(next..=end - 1))).collect();
        let mut joined = Vec::new();
        for (piece, lines) in pieces.iter().zip(self.unpacked(bucket, &pieces)?) {
            joined.extend(bodies_where(&lines, |seq| (next..end).contains(&seq)));
            next = next.max(piece.last + 1);
        }
        Ok((!pieces.is_empty()).then_some(joined))
    }

    /// They are read in order, so those that follow are fetched along with one.
    fn note(&self, name: &str) -> Result<Option<Bytes>> {
        if let Some(fetched) = locked(&self.fetched_notes).remove(name) {
            return Ok(Some(fetched));
        }
        let Ok(place) = self.notes.binary_search_by(|note| note.name().cmp(name)) else {
            return Ok(None);
        };
        let wanted = self.notes[place..].iter().take(NOTES_AT_ONCE);
        let texts = self.origin.evidence.get_all(wanted.clone())?;
        let mut fetched = locked(&self.fetched_notes);
        fetched.extend(wanted.map(|note| note.name().to_owned()).zip(texts));
        Ok(fetched.remove(name))
    }

    fn file(&self, name: &str) -> Result<Option<Bytes>> {
        let group = |suffix| {
            let first: u64 = name.strip_suffix(suffix)?.parse().ok()?;
            self.groups().find(|group| self.first_of(group) == first)
        };
        match (name.split_once('/'), group(".receipts.jsonl"), group(".bodies.jsonl")) {
            (Some(("policies", hash)), ..) => self.origin.policy(hash),
            (Some((names::CHECKPOINTS, note)), ..) => self.note(note),
            (_, Some(group), _) => Ok(Some(self.chain(group)?.into())),
            (.., Some(group)) => Ok(self.bodies(group)?.map(Bytes::from)),
            _ => Ok(None),
        }
    }
}

/// The files of a [`Shipped`] log.
struct Segments(Arc<Shipped>);

impl Files for Segments {
    fn names(&self) -> io::Result<Vec<String>> {
        let log = &self.0;
        let notes = log.notes.iter().map(|note| format!("{}/{}", names::CHECKPOINTS, note.name()));
        let chains =
            log.groups().map(|group| format!("{:020}.receipts.jsonl", log.first_of(group)));
        Ok(notes.chain(chains).collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        let bytes = self.0.file(name).map_err(io::Error::other)?;
        Ok(Box::new(Cursor::new(bytes.ok_or(io::ErrorKind::NotFound)?)))
    }

    fn policy_names(&self) -> io::Result<Vec<String>> {
        self.0.origin.policy_names().map_err(io::Error::other)
    }
}

/// Whose log it is, by its newest checkpoint or else its oldest, and when that was signed.
fn signer(
    bucket: &Bucket,
    notes: &[Object],
    log: &str,
    keys: &[Enrolled],
) -> Result<(Option<Enrolled>, Option<Time>)> {
    let newest = notes.iter().max_by_key(|note| names::heard(note));
    for object in newest.into_iter().chain(notes.first()) {
        let note = String::from_utf8_lossy(&bucket.get(&object.path)?).parse::<Note>().ok();
        let Some(note) = note.filter(|note| note.head().log == log) else { continue };
        let signer = keys.iter().find(|enrolled| note.is_signed_by(&enrolled.key));
        if signer.is_some() || keys.is_empty() {
            return Ok((signer.cloned(), Some(note.at().min(object.received))));
        }
    }
    Ok((None, None))
}
