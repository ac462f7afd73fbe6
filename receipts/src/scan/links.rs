//! Joining checked segments into one chain, and judging the whole.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use super::account::Seal;
use super::notes::{self, Claim, Origin, Signature};
use super::plan::Plan;
use super::segment::{Checked, Piece, Run};
use crate::error::{Error, Result};
use crate::receipt::{Head, ZEROS};
use crate::verification::{Fault, Problem, Signing, Status, Verification};
use crate::{layout, parse};

/// A fork is told from disorder only if the other branch is among this many recent runs.
const RUNS_REMEMBERED: usize = 8;

pub(super) struct Links<'a> {
    plan: &'a Plan<'a>,
    result: Verification,
    recent: VecDeque<Run>,
    /// The `prev` of the first receipt.
    start_hash: Option<String>,
    /// The hash of the unfinished write that the next receipt has to name.
    torn: Option<String>,
    /// Whether bad lines came last. They already explain a break in the chain.
    after_bad_lines: bool,
    /// The first receipt at which the chain itself is broken.
    broken_at: u64,
    /// The first receipt since the last break, or since the last checkpoint that agreed.
    unconfirmed: u64,
    /// Whether a digest has disagreed. Every later one then will.
    is_rewritten: bool,
    prunes: Vec<(u64, String)>,
    last_removal: Option<u64>,
    first_by_signing_release: Option<u64>,
    policies: BTreeSet<String>,
    /// The claims about receipts that the scan has not reached yet.
    claims: Vec<Claim>,
}

impl<'a> Links<'a> {
    pub(super) fn new(plan: &'a Plan<'a>) -> Self {
        let result = Verification {
            store: plan.store.name().to_owned(),
            log: plan.log.clone(),
            first: plan.segments.first().copied().unwrap_or(0),
            skipped: plan.store.skipped.iter().map(|range| range.end - range.start).sum(),
            bundled_key: plan.bundled_key.clone(),
            ..Verification::default()
        };
        let mut links = Self {
            plan,
            unconfirmed: result.first,
            result,
            recent: VecDeque::new(),
            start_hash: None,
            torn: None,
            after_bad_lines: false,
            broken_at: u64::MAX,
            is_rewritten: false,
            prunes: Vec::new(),
            last_removal: None,
            first_by_signing_release: None,
            policies: BTreeSet::new(),
            claims: Vec::new(),
        };
        links.expect(plan.claims.clone());
        links
    }

    pub(super) fn add(&mut self, checked: Checked) -> Result<()> {
        let file = layout::chain(checked.first);
        self.expect(checked.claims);
        if checked.pieces.is_empty() {
            let empty = format!("{file} holds no receipt");
            self.break_chain(
                Problem::new(Status::Damaged, checked.first, empty).of(Fault::MissingReceipts),
            );
            self.after_bad_lines = true;
        }
        for piece in checked.pieces {
            match piece {
                Piece::Run(run) => self.add_run(run, checked.first, &file),
                Piece::Bad(line, fault) => {
                    let seq = if line == 1 { checked.first } else { self.count() };
                    let detail = format!("line {line} of {file} {fault}");
                    self.break_chain(Problem::new(fault.status(), seq, detail));
                    self.after_bad_lines = true;
                }
            }
        }
        self.result.torn_writes += u64::from(checked.torn.is_some());
        self.torn = checked.torn;
        self.prunes.extend(checked.prunes);
        self.last_removal = self.last_removal.max(checked.last_removal);
        self.first_by_signing_release =
            self.first_by_signing_release.or(checked.first_by_signing_release);
        self.result.absorb(checked.found);
        checked.policies.iter().try_for_each(|(hash, seq)| self.check_policy(hash, *seq))
    }

    pub(super) fn finish(mut self) -> Result<Verification> {
        if self.plan.segments.is_empty() {
            let newest = &self.plan.notes[self.plan.notes.len().saturating_sub(1)..];
            let (claims, problems) = notes::read(self.plan, newest)?;
            self.expect(claims);
            problems.into_iter().for_each(|problem| self.result.add(problem));
        }
        // A shadow policy is named in bodies only, which are not read here.
        for hash in &self.plan.policies {
            self.check_policy(hash, self.result.first)?;
        }
        self.check_start();
        self.check_end();
        self.check_seal();
        // Other problems keep checkpoints from anchoring, and already say why.
        if self.plan.only_these_keys && self.result.status.is_intact() {
            self.check_signed();
        }
        if self.torn.is_some() {
            self.result.status = self.result.status.max(Status::Torn);
        }
        self.result.intact = self.result.status.is_intact();
        Ok(self.result)
    }

    /// The `seq` that should come next.
    fn count(&self) -> u64 {
        self.result.head.as_ref().map_or(self.result.first, |head| head.count)
    }

    fn break_chain(&mut self, problem: Problem) {
        self.broken_at = self.broken_at.min(problem.seq);
        self.result.add(problem);
    }

    fn add_run(&mut self, run: Run, segment: u64, file: &str) {
        let due = self.count();
        if run.line == 1 && self.plan.store.skipped.contains(&(due..run.first)) {
            self.recent.clear();
            self.result.head.iter_mut().for_each(|head| head.count = run.first);
        }
        if !self.after_bad_lines
            && let Some((status, what)) = self.fault_before(&run, segment)
        {
            let detail = format!("line {} of {file} {what}", run.line);
            let problem = Problem::new(status, run.first.min(self.count()), detail);
            // Receipts that are only missing contradict none of the others.
            if run.first > due {
                self.break_chain(problem.of(Fault::MissingReceipts));
            } else {
                self.break_chain(problem);
                self.contradict(self.unconfirmed.min(run.first)..run.first + 1);
            }
        }
        if run.first != due {
            self.unconfirmed = run.first;
        }
        (self.after_bad_lines, self.torn) = (false, None);
        self.start_hash.get_or_insert_with(|| run.prev.clone());
        if let Some(last) = run.hashes.last().filter(|_| run.end() > self.count()) {
            let (log, hash) = (run.log.clone(), last.to_string());
            self.result.head = Some(Head { log, count: run.end(), hash });
        }

        let reached = |claim: &mut Claim| run.hash_at(claim.head.count - 1).is_some();
        let mut claims: Vec<_> = self.claims.extract_if(.., reached).collect();
        claims.sort_by_key(|claim| claim.head.count);
        for claim in claims {
            let hash = run.hash_at(claim.head.count - 1);
            self.settle(&claim, hash.is_some_and(|h| parse::spells(claim.head.hash.as_bytes(), h)));
        }
        self.recent.push_front(run);
        self.recent.truncate(RUNS_REMEMBERED);
    }

    fn contradict(&mut self, mut receipts: Range<u64>) {
        let known = &mut self.result.contradicted;
        while let Some(last) =
            known.pop_if(|last| last.start <= receipts.end && receipts.start <= last.end)
        {
            receipts = last.start.min(receipts.start)..last.end.max(receipts.end);
        }
        known.push(receipts);
    }

    /// Why `run` does not follow from what came before.
    fn fault_before(&self, run: &Run, segment: u64) -> Option<(Status, String)> {
        let (seq, due) = (run.first, self.count());
        let earlier = |seq| self.recent.iter().filter_map(move |run| run.hash_at(seq));
        let follows = match seq.checked_sub(1) {
            None => run.prev == ZEROS,
            Some(_) if self.recent.is_empty() => true,
            Some(before) => earlier(before).any(|hash| parse::spells(run.prev.as_bytes(), hash)),
        };
        let what = if self.result.log.as_ref() != Some(&run.log) {
            return Some((Status::Forked, format!("belongs to another log, {}", run.log)));
        } else if earlier(seq).any(|hash| Some(hash) != run.hash_at(seq)) {
            return Some((Status::Forked, format!("is a second, different receipt {seq}")));
        } else if seq != due {
            format!("is receipt {seq}, where {due} was due: receipts are missing or out of order")
        } else if !follows {
            "does not follow from the receipt before it: one of the two was rewritten".into()
        } else if run.torn != self.torn && !self.recent.is_empty() {
            "does not account for the unfinished write before it".into()
        } else if run.line == 1 && seq != segment {
            "is not the receipt that the file is named after".into()
        } else {
            return None;
        };
        Some((Status::Damaged, what))
    }

    fn expect(&mut self, claims: Vec<Claim>) {
        for claim in claims {
            if let Some(problem) = claim.doubt(self.plan) {
                self.result.add(problem);
            } else if self.result.log.as_ref().is_some_and(|log| *log != claim.head.log) {
                let what = format!("is of another log, {}: this one replaced it", claim.head.log);
                self.result.add(claim.problem(Status::Forked, self.result.first, &what));
            } else {
                self.claims.push(claim);
            }
        }
    }

    fn settle(&mut self, claim: &Claim, agrees: bool) {
        let count = claim.head.count;
        let is_digest = matches!(claim.origin, Origin::Digest(_));
        if !agrees {
            // Against a digest, the machine's own checkpoints confirm nothing: it can sign anew.
            let confirmed = if is_digest {
                self.result.digested.max(self.result.first)
            } else {
                self.unconfirmed
            };
            self.contradict(confirmed.min(count - 1)..count);
            if is_digest && std::mem::replace(&mut self.is_rewritten, true) {
                return;
            }
            let what = "has another hash for it: this or an earlier receipt was replaced";
            return self.result.add(claim.problem(Status::Forked, count - 1, what));
        }
        self.unconfirmed = self.unconfirmed.max(count);
        let result = &mut self.result;
        if let Signature::Good(at, key) = claim.signature {
            result.add_signing(Signing { key: self.plan.keys[key].clone(), count, at });
        }
        match (claim.signature, &claim.origin) {
            (_, Origin::Digest(_)) => result.digested = result.digested.max(count),
            (Signature::Good(..), origin) if count <= self.broken_at => {
                result.anchored = result.anchored.max(count);
                if *origin == Origin::Outside {
                    result.anchored_outside = result.anchored_outside.max(count);
                }
            }
            (Signature::Unchecked, Origin::Inside(_)) => result.unchecked_checkpoints += 1,
            _ => {}
        }
    }

    fn check_policy(&mut self, hash: &str, seq: u64) -> Result<()> {
        if !self.policies.insert(hash.to_owned()) {
            return Ok(());
        }
        let (status, what) = match self.plan.store.policy(hash) {
            Ok(_) => return Ok(()),
            Err(error) if error.is_not_found() => (Status::MissingPolicy, "is not in the store"),
            Err(Error::BadPolicy(_)) => (Status::Damaged, "does not match its hash"),
            Err(error) => return Err(error),
        };
        self.result
            .add(Problem::new(status, seq, format!("the policy {hash} {what}")).of(Fault::Policy));
        Ok(())
    }

    /// The receipts that a bundle says it holds.
    fn stated_extent(&self) -> Option<Range<u64>> {
        let manifest = self.plan.account.as_ref().map(|account| &account.manifest);
        let of_excerpt = || Some(self.plan.store.excerpt()?.held.clone());
        manifest.map(|manifest| manifest.first..manifest.count).or_else(of_excerpt)
    }

    fn check_seal(&mut self) {
        let Some(account) = &self.plan.account else { return };
        let first = self.result.first;
        // Only the chain can tell which release made a bundle: anything else in it can be edited.
        let (status, seq, what) = match (account.seal, self.first_by_signing_release) {
            (Seal::Good, _) => return,
            (Seal::Absent, None) => {
                self.result.unsigned_bundle = true;
                return;
            }
            (Seal::Absent, Some(seq)) => {
                (Status::Damaged, seq, "has lost the signature that this receipt's release adds")
            }
            (Seal::Foreign, _) => (Status::BadCheckpoint, first, notes::BY_ANOTHER_KEY),
            (Seal::Broken, _) => (Status::Damaged, first, "does not match its signature"),
        };
        self.result.add(Problem::new(status, seq, format!("{} {what}", layout::MANIFEST)));
    }

    /// Anyone can hash a chain or add to its end, so a given key vouches only for what it has signed.
    fn check_signed(&mut self) {
        let (plan, anchored) = (self.plan, self.result.anchored);
        // The latest part of a log need not hold a checkpoint yet.
        if anchored == 0 && !plan.is_partial() {
            let what = "no checkpoint by a given key covers any of the log";
            return self.result.add(Problem::new(Status::BadCheckpoint, self.result.first, what));
        }
        // In a bucket an absent body needs no excuse, and a signed bundle lists its removals.
        // An excerpt may end between an erasure and its checkpoint.
        let is_sealed = plan.account.as_ref().is_some_and(|account| account.seal == Seal::Good);
        let rests_on_chain =
            !plan.store.bodies_optional && !is_sealed && plan.store.excerpt().is_none();
        if let Some(seq) = self.last_removal.filter(|seq| rests_on_chain && *seq >= anchored) {
            let what =
                "no checkpoint covers this erasure or pruning, so anyone could have added it";
            self.result.add(Problem::new(Status::BadCheckpoint, seq, what));
        }
    }

    /// A store starts at 0, or where a `prune` receipt or a bundle says that it does.
    fn check_start(&mut self) {
        let first = self.result.first;
        if self.plan.is_resumed || self.plan.store.skipped.contains(&(0..first)) {
            return;
        }
        // Pruning that was interrupted leaves more than it meant to.
        let pruned = |(kept, hash): &(u64, String)| {
            *kept > first || (*kept == first && self.start_hash.as_ref() == Some(hash))
        };
        let (explained, unless) = match (&self.plan.store.start, self.stated_extent()) {
            (Some(head), _) => (
                head.count == first && self.start_hash.as_ref() == Some(&head.hash),
                "does not follow from what was verified before",
            ),
            (None, Some(stated)) => (stated.start == first, "the bundle should start elsewhere"),
            (None, None) => {
                (first == 0 || self.prunes.iter().any(pruned), "no prune receipt says why")
            }
        };
        if !explained {
            let detail = format!("the store starts at receipt {first}, and {unless}");
            self.result.add(Problem::new(Status::Damaged, 0, detail).of(Fault::MissingReceipts));
        }
    }

    /// Judges the claims that lie outside the receipts.
    fn check_end(&mut self) {
        let (first, count) = (self.result.first, self.count());
        let mut claims = std::mem::take(&mut self.claims);
        claims.retain(|claim| !matches!(claim.origin, Origin::Copy(_) | Origin::Manifest));
        claims.sort_by_key(|claim| (claim.head.count, claim.origin == Origin::Outside));
        let held = self.result.anchored_outside > 0;
        // Without this check, a forger could rewrite a log and declare its signed start pruned.
        if let Some(claim) = claims.iter().rfind(|claim| !held && claim.head.count <= first) {
            self.result.add(if matches!(claim.origin, Origin::Digest(_)) {
                let what = "covers only receipts from before the first that is here";
                // Unless a later digest bears the rest out, all of it may be made up.
                match self.result.digested {
                    0 => claim.problem(Status::Damaged, first, what).of(Fault::WrongExcerpt),
                    _ => claim.problem(Status::Damaged, 0, what).of(Fault::MissingReceipts),
                }
            } else {
                let what = "covers only receipts that the store no longer holds; give a later one";
                claim.problem(Status::BadCheckpoint, first, what)
            });
        }
        if let Some(claim) = claims.last().filter(|claim| claim.head.count > count) {
            let (last, missing) = (claim.head.count - 1, claim.head.count - count);
            let what =
                format!("covers the log up to receipt {last}, so the last {missing} are missing");
            self.result.add(claim.problem(Status::Shorter, count, &what));
        } else if self.stated_extent().is_some_and(|stated| stated.end > count) {
            self.result.add(Problem::new(Status::Shorter, count, "the bundle should go on"));
        }
    }
}
