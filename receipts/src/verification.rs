//! What verifying a store found.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tallygate_core::Time;

use crate::gap::Gap;
use crate::key::PublicKey;
use crate::receipt::Head;

/// Problems beyond these are only counted.
const PROBLEMS_KEPT: usize = 50;

/// The state of a store or of a segment. The greatest is the gravest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    #[default]
    Intact,
    /// It ends in a write that never finished. No answered call is lost, so this is no finding.
    Torn,
    MissingPolicy,
    /// A body is gone, and no `erasure` or `prune` receipt says why.
    MissingBody,
    /// A checkpoint is unreadable, wrongly signed, cannot be compared with what is left, or is lacking.
    BadCheckpoint,
    /// It ends before a checkpoint does, or is gone though its machine remembers it.
    Shorter,
    /// Two histories: in the store, between copies of it, or between it and a checkpoint.
    Forked,
    /// A line, body or policy was altered, or receipts are missing or out of order.
    Damaged,
    /// A later release wrote it, in a format that this one cannot check.
    Unsupported,
}

impl Status {
    pub fn is_intact(self) -> bool {
        self <= Self::Torn
    }

    /// As JSON spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Intact => "intact",
            Self::Torn => "torn",
            Self::MissingPolicy => "missing_policy",
            Self::MissingBody => "missing_body",
            Self::BadCheckpoint => "bad_checkpoint",
            Self::Shorter => "shorter",
            Self::Forked => "forked",
            Self::Damaged => "damaged",
            Self::Unsupported => "unsupported",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shorter => f.write_str("shorter than its checkpoint"),
            Self::Unsupported => f.write_str("unsupported version"),
            other => f.write_str(&other.as_str().replace('_', " ")),
        }
    }
}

/// What kind of thing is wrong, which one status can leave open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    AlteredReceipts,
    MissingReceipts,
    /// A bundle does not hold the part of the log that it should.
    WrongExcerpt,
    Body,
    /// A bundle holds a body that is no receipt's.
    StrayBody,
    Policy,
    Signature,
}

/// One reason why a store does not verify. Its text may quote the store's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    pub status: Status,
    pub fault: Fault,
    /// The first receipt that it concerns.
    pub seq: u64,
    pub detail: String,
}

impl Problem {
    pub fn new(status: Status, seq: u64, detail: impl Into<String>) -> Self {
        let fault = match status {
            Status::MissingPolicy => Fault::Policy,
            Status::MissingBody => Fault::Body,
            Status::BadCheckpoint => Fault::Signature,
            Status::Shorter => Fault::MissingReceipts,
            _ => Fault::AlteredReceipts,
        };
        Self { status, fault, seq, detail: detail.into() }
    }

    /// For a fault that is not the usual one of its status.
    #[must_use]
    pub fn of(self, fault: Fault) -> Self {
        Self { fault, ..self }
    }
}

/// A checkpoint that agrees with the chain, and whose signature is good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signing {
    pub key: PublicKey,
    pub count: u64,
    pub at: Time,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at receipt {}: {}", self.status, self.seq, self.detail)
    }
}

/// The result for one store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verification {
    pub store: String,
    /// `None` if it has no receipts.
    pub log: Option<String>,
    pub intact: bool,
    pub status: Status,
    /// How many receipts have the right hash.
    pub receipts: u64,
    /// How many were left unread on purpose.
    pub skipped: u64,
    /// The first `seq`: 0, unless the store was pruned or is a bundle of a period.
    pub first: u64,
    pub head: Option<Head>,
    /// The earliest and the latest time that its receipts bear.
    pub earliest: Option<Time>,
    pub latest: Option<Time>,
    /// The receipts before this `seq` are covered by a checkpoint with a good signature.
    pub anchored: u64,
    /// The same, counting only the checkpoints that were given from outside the store.
    pub anchored_outside: u64,
    /// The receipts before this `seq` are covered by a collector's digest.
    pub digested: u64,
    /// Of each key's checkpoints, those that no other passes in both count and time.
    #[serde(skip)]
    pub signings: Vec<Signing>,
    /// Checkpoints in the store whose signer's key is not at hand.
    pub unchecked_checkpoints: u64,
    /// The key that a bundle brought with it, if that was used.
    pub bundled_key: Option<String>,
    pub erased: u64,
    pub expired: u64,
    /// Bodies that a bundle leaves out.
    pub omitted: u64,
    /// Of the erased and expired bodies, those for which there is only an unsigned bundle's word.
    pub claimed: u64,
    /// Whether it is a bundle of the first release, which did not sign what it leaves out.
    pub unsigned_bundle: bool,
    /// Writes that never finished, the recovered ones too.
    pub torn_writes: u64,
    /// Whether the calls were judged afterwards, from transcripts.
    pub imported: bool,
    pub gaps: Vec<Gap>,
    /// The earliest problems, in order.
    pub problems: Vec<Problem>,
    pub more_problems: u64,
    /// Receipts whose own hash is right, but of which a link or a checkpoint shows one to be false.
    #[serde(skip)]
    pub contradicted: Vec<Range<u64>>,
}

impl Verification {
    /// Adds a problem, which may have been found outside the scan.
    pub fn add(&mut self, problem: Problem) {
        self.status = self.status.max(problem.status);
        self.intact = false;
        let place = self.problems.partition_point(|earlier| earlier.seq <= problem.seq);
        self.problems.insert(place, problem);
        if self.problems.len() > PROBLEMS_KEPT {
            self.problems.pop();
            self.more_problems += 1;
        }
    }

    pub(crate) fn add_time(&mut self, at: Time) {
        self.earliest = Some(self.earliest.map_or(at, |earliest| earliest.min(at)));
        self.latest = self.latest.max(Some(at));
    }

    pub(crate) fn add_signing(&mut self, new: Signing) {
        let passes =
            |a: &Signing, b: &Signing| a.key == b.key && a.count >= b.count && a.at >= b.at;
        if !self.signings.iter().any(|known| passes(known, &new)) {
            self.signings.retain(|known| !passes(&new, known));
            self.signings.push(new);
        }
    }

    /// Adds what was found in one segment.
    pub(crate) fn absorb(&mut self, segment: Self) {
        self.status = self.status.max(segment.status);
        self.receipts += segment.receipts;
        segment.earliest.into_iter().chain(segment.latest).for_each(|at| self.add_time(at));
        self.erased += segment.erased;
        self.expired += segment.expired;
        self.omitted += segment.omitted;
        self.claimed += segment.claimed;
        self.imported |= segment.imported;
        self.gaps.extend(segment.gaps);
        self.more_problems += segment.more_problems;
        segment.problems.into_iter().for_each(|problem| self.add(problem));
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.receipts == 1 { "" } else { "s" };
        write!(f, "{}; {} receipt{plural}", self.status, self.receipts)?;
        if let Some(head) = &self.head {
            write!(f, " ({} to {})", self.first, head.count - 1)?;
        }
        match self.anchored.checked_sub(1) {
            Some(last) => write!(f, "; anchored to {last}"),
            None => f.write_str("; not anchored"),
        }
    }
}
