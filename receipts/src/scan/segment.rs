//! Checking one segment, with no knowledge of the others.

use std::collections::BTreeMap;

use super::Reader;
use super::bodies::{Bodies, Body};
use super::notes::{self, Claim};
use super::plan::Plan;
use crate::gap::Gap;
use crate::layout;
use crate::manifest::UNSIGNING_RELEASE;
use crate::parse::{self, BadLine};
use crate::receipt::{Kind, Receipt};
use crate::verification::{Fault, Problem, Status, Verification};

/// What a segment holds, in the terms that joining it to the others needs.
#[derive(Default)]
pub(super) struct Checked {
    pub(super) first: u64,
    /// The runs of linked receipts, and the bad lines between them. A sound segment is one run.
    pub(super) pieces: Vec<Piece>,
    /// The hash of final bytes that have no LF.
    pub(super) torn: Option<String>,
    /// Each policy that is named, and by which receipt first.
    pub(super) policies: BTreeMap<String, u64>,
    /// The `first_kept` and `start_hash` of each `prune` receipt.
    pub(super) prunes: Vec<(u64, String)>,
    /// The last `erasure` or `prune` receipt.
    pub(super) last_removal: Option<u64>,
    /// The first receipt by a release that signs its bundles' manifests.
    pub(super) first_by_signing_release: Option<u64>,
    /// What the store's checkpoints say of this segment's receipts.
    pub(super) claims: Vec<Claim>,
    /// Counts, gaps, and the problems with bodies and checkpoints.
    pub(super) found: Verification,
}

pub(super) enum Piece {
    Run(Run),
    /// Lines that are no receipts: the number of the first, and its fault.
    Bad(u64, BadLine),
}

/// Receipts of which each follows from the one before.
pub(super) struct Run {
    pub(super) line: u64,
    pub(super) log: String,
    pub(super) first: u64,
    pub(super) prev: String,
    /// The `torn` field of the run's first receipt.
    pub(super) torn: Option<String>,
    pub(super) hashes: Vec<blake3::Hash>,
}

impl Run {
    /// The `seq` that follows the run's last receipt.
    pub(super) fn end(&self) -> u64 {
        self.first + self.hashes.len() as u64
    }

    pub(super) fn hash_at(&self, seq: u64) -> Option<&blake3::Hash> {
        self.hashes.get(usize::try_from(seq.checked_sub(self.first)?).ok()?)
    }

    fn leads_to(&self, receipt: &Receipt<'_>) -> bool {
        receipt.seq == self.end()
            && receipt.log == self.log
            && self.hashes.last().is_some_and(|last| parse::spells(receipt.prev.as_bytes(), last))
            && receipt.details().torn.is_none()
    }
}

pub(super) fn check<R: Reader>(
    plan: &Plan<'_>,
    number: usize,
    reader: &R,
) -> Result<(Checked, R::Segment), R::Error> {
    let first = plan.segments[number];
    // The chain is opened first: every receipt that it holds by then has its body written.
    let mut lines = plan.store.lines(&layout::chain(first))?;
    let mut bodies = Bodies::open(plan, first, R::IS_THOROUGH)?;
    let mut checked = Checked { first, ..Checked::default() };
    let mut segment = reader.begin(plan.store);
    let mut lacking = Lacking::default();
    let (mut line_number, mut next_seq) = (0, 0);
    let (excerpt, mut belied_at) = (plan.store.excerpt(), None);
    if let Some(excerpt) = excerpt.filter(|_| number == 0) {
        let earlier = excerpt.outside().filter(|it| it.seq < excerpt.held.start);
        earlier.for_each(|receipt| reader.recall(&mut segment, &receipt));
    }

    loop {
        let (line, hash) = lines.peek_hashed(parse::HASHED_FROM)?;
        let size = line.len();
        if size == 0 {
            break;
        }
        let line = lines.take(size);
        line_number += 1;
        if checked.torn.take().is_some()
            || (!line.ends_with(b"\n") && parse::lost_its_newline(line))
        {
            checked.add_bad_line(line_number, BadLine::Altered);
        }
        if !line.ends_with(b"\n") {
            checked.torn = Some(blake3::hash(line).to_string());
            continue;
        }
        let receipt = match parse::hashed_receipt(line, &hash) {
            Ok(receipt) => receipt,
            Err(fault) => {
                checked.add_bad_line(line_number, fault);
                continue;
            }
        };
        checked.add_receipt(line_number, &receipt, hash);
        if excerpt.is_none_or(|excerpt| excerpt.own.contains(&receipt.seq)) {
            checked.add_policy(&receipt);
        }
        if receipt.seq >= next_seq {
            next_seq = receipt.seq + 1;
            let body = bodies.of(&receipt)?;
            lacking.add(receipt.seq, body, &mut checked);
            if plan.visit.contains(&receipt.seq) || (R::IS_THOROUGH && excerpt.is_some()) {
                reader.visit(&mut segment, &receipt, body)?;
            } else if excerpt.is_some_and(|excerpt| receipt.seq < excerpt.own.start) {
                reader.recall(&mut segment, &receipt);
            }
            if excerpt.is_some_and(|excerpt| excerpt.is_belied_by(&receipt)) {
                belied_at.get_or_insert(receipt.seq);
            }
        }
    }
    if let Some(seq) = belied_at {
        let what = "its time shows that the bundle's manifest leaves out a part of the period";
        checked.found.add(Problem::new(Status::Damaged, seq, what).of(Fault::WrongExcerpt));
    }
    lacking.report(&mut checked);
    // In a store they are what a crash has left. In a fleet's bundle they would pass for evidence.
    if excerpt.is_some() && checked.status().is_intact() && bodies.has_strays()? {
        let what = format!("{} holds a body that no receipt names", layout::bodies(first));
        checked.found.add(Problem::new(Status::Damaged, first, what).of(Fault::StrayBody));
    }
    checked.found.claimed = bodies.claimed;

    let ending_by = |seq: u64| plan.notes.partition_point(|(count, _)| *count <= seq);
    let until = plan.segments.get(number + 1).map_or(plan.notes.len(), |next| ending_by(*next));
    let (claims, problems) = notes::read(plan, &plan.notes[ending_by(first)..until])?;
    checked.claims = claims;
    problems.into_iter().for_each(|problem| checked.found.add(problem));

    reader.end(&mut segment, checked.status())?;
    Ok((checked, segment))
}

impl Checked {
    fn add_bad_line(&mut self, line: u64, fault: BadLine) {
        let repeats = matches!(self.pieces.last(), Some(Piece::Bad(_, earlier))
            if earlier.status() == fault.status());
        if !repeats {
            self.pieces.push(Piece::Bad(line, fault));
        }
    }

    fn add_receipt(&mut self, line: u64, receipt: &Receipt<'_>, hash: blake3::Hash) {
        let details = receipt.details();
        match self.pieces.last_mut() {
            Some(Piece::Run(run)) if run.leads_to(receipt) => run.hashes.push(hash),
            _ => self.pieces.push(Piece::Run(Run {
                line,
                log: receipt.log.to_string(),
                first: receipt.seq,
                prev: receipt.prev.to_string(),
                torn: details.torn.clone(),
                hashes: vec![hash],
            })),
        }
        self.found.receipts += 1;
        self.found.add_time(receipt.at);
        if self.first_by_signing_release.is_none() && receipt.engine != UNSIGNING_RELEASE {
            self.first_by_signing_release = Some(receipt.seq);
        }
        if matches!(receipt.kind, Kind::Erasure | Kind::Prune) {
            self.last_removal = Some(receipt.seq);
        }
        match receipt.kind {
            Kind::Open => self.found.imported |= details.imported,
            Kind::Prune => self.prunes.extend(details.first_kept.zip(details.start_hash.clone())),
            Kind::Gap => self.found.gaps.push(Gap::of(receipt)),
            _ => {}
        }
    }

    fn add_policy(&mut self, receipt: &Receipt<'_>) {
        if let Some(policy) = receipt.policy.as_deref()
            && !self.policies.contains_key(policy)
        {
            self.policies.insert(policy.to_owned(), receipt.seq);
        }
    }

    fn status(&self) -> Status {
        let of_piece = |(number, piece): (usize, &Piece)| match piece {
            Piece::Run(_) if number == 0 => Status::Intact,
            Piece::Run(_) => Status::Damaged,
            Piece::Bad(_, fault) => fault.status(),
        };
        self.pieces.iter().enumerate().map(of_piece).fold(self.found.status, Status::max)
    }
}

/// Bodies that are lacking in the same way, one after another. They make one problem.
#[derive(Default)]
struct Lacking {
    status: Status,
    first: u64,
    count: u64,
}

impl Lacking {
    fn add(&mut self, seq: u64, body: Body<'_>, checked: &mut Checked) {
        let mut status = Status::Intact;
        match body {
            Body::None => return,
            Body::Present(_) => {}
            Body::Erased => checked.found.erased += 1,
            Body::Expired => checked.found.expired += 1,
            Body::Omitted => checked.found.omitted += 1,
            Body::Missing => status = Status::MissingBody,
            Body::Altered => status = Status::Damaged,
        }
        if status != self.status {
            self.report(checked);
            *self = Self { status, first: seq, count: 0 };
        }
        self.count += 1;
    }

    fn report(&self, checked: &mut Checked) {
        let what = match self.status {
            Status::Intact => return,
            Status::MissingBody => "is gone, and no erasure or prune receipt says why",
            _ => "does not match its hash",
        };
        let mut detail = format!("its body in {} {what}", layout::bodies(checked.first));
        if self.count > 1 {
            detail += &format!("; the same goes for the next {}", self.count - 1);
        }
        checked.found.add(Problem::new(self.status, self.first, detail).of(Fault::Body));
    }
}
