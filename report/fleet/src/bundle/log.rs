//! Copying one log's part of a period from the bucket into a bundle.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use blake3::Hash;
use memchr::memmem;
use tallygate_audit::Digests;
use tallygate_audit::bundle::{BundledLog, Packer, names as bundled};
use tallygate_core::Time;
use tallygate_receipts::{Enrolled, Receipt, body_seq};

use super::checkpoints::{Choice, Listed};
use super::survey::Survey;
use crate::bucket::lines::{Chain, lines};
use crate::bucket::names;
use crate::shipped::Shipped;

/// How hashes are introduced on a chain line, and the shadow policy's in a body.
const BODY: &[u8] = br#""body":""#;
const POLICY: &[u8] = br#""policy":""#;
const SHADOW_POLICY: &[u8] = br#""shadow":{"policy":""#;

pub(super) struct Copying<'a> {
    pub(super) packer: &'a Packer,
    pub(super) period: Range<Time>,
    pub(super) digests: &'a Digests,
    pub(super) with_bodies: bool,
}

pub(super) struct Copied {
    pub(super) entry: BundledLog,
    pub(super) policies: HashSet<Hash>,
    pub(super) remarks: Vec<String>,
}

impl Copying<'_> {
    pub(super) fn copy(&self, log: &Shipped, signer: &Enrolled) -> Result<Copied> {
        let id = &log.listed.log;
        let notes = Listed::among(&log.notes);
        let mut survey = Survey::new(self.period.clone(), notes.iter().map(|note| note.count));
        for group in log.groups() {
            let chain = log.chain(group)?;
            let receipts = lines(&chain).filter_map(Receipt::parse);
            receipts
                .filter(|it| it.log == *id && it.seq < names::end_of(group))
                .for_each(|it| survey.add(&it));
        }
        let (own, held) = (survey.own(), survey.held.clone().unwrap_or_default());
        let closes = |note: &&Listed<'_>| {
            (own.end..=held.end).contains(&note.count) && note.heard >= self.period.end
        };
        let closing = notes.iter().find(closes);
        let part = self.part_of(id, &survey, &notes, closing);

        let mut policies = HashSet::new();
        let hash = self.copy_segments(log, &part, &own, &mut policies)?;
        let choice =
            Choice { log: id, key: &signer.key, survey: &survey, part: part.clone(), closing };
        let (checkpoints, mut problems) = choice.fetch(&log.origin.evidence, &notes)?;
        self.packer.add(&bundled::in_log(id, bundled::CHECKPOINTS), &checkpoints)?;
        self.packer.add(&bundled::in_log(id, bundled::OUTSIDE), &survey.outside(&part))?;

        let mut elsewhere = log.listed.problems();
        problems.extend(
            elsewhere.extract_if(.., |it| {
                closing.is_none() || (part.start..=part.end).contains(&it.seq)
            }),
        );
        let breaks =
            survey.breaks.iter().copied().filter(|seq| *seq <= part.start || *seq >= part.end);
        let mut claimed = self.digests.counts_of(id).chain(notes.iter().map(|note| note.count));
        let lost_end =
            (closing.is_some() && claimed.any(|count| count > held.end)).then_some(held.end);
        let lost_start = (survey.has_lost_its_start() && held.start < own.start).then_some(0);
        let faults = elsewhere.iter().map(|problem| problem.seq);
        let damage = faults.chain(breaks).chain(lost_start).chain(lost_end).min();
        let without_bodies = match self.with_bodies {
            true => names::gaps(&log.bodies, own.start, own.end)
                .iter()
                .map(|it| (*it.start(), it.end() + 1))
                .collect(),
            false => vec![(own.start, own.end)],
        };
        let entry = BundledLog {
            log: id.clone(),
            key: signer.key.label(),
            first: part.start,
            end: part.end,
            hash,
            from: own.start,
            to: own.end,
            heard: closing.map(|note| note.heard).or(log.listed.heard),
            without_bodies,
            problems,
        };
        let remark = damage.map(|seq| {
            format!(
                "The log of {} is damaged outside this period, at receipt {seq}.",
                signer.name()
            )
        });
        let clock = survey.timeline.wrong_clock(signer.name(), &self.period);
        Ok(Copied { entry, policies, remarks: remark.into_iter().chain(clock).collect() })
    }

    /// The receipts that prove the period's own to be all, and unaltered.
    fn part_of(
        &self,
        id: &str,
        survey: &Survey,
        notes: &[Listed<'_>],
        closing: Option<&Listed<'_>>,
    ) -> Range<u64> {
        let (own, held) = (survey.own(), survey.held.clone().unwrap_or_default());
        let Range { mut start, mut end } = survey.with_neighbours();
        let digested = || self.digests.counts_of(id);
        let last_signed = notes.iter().rfind(|note| note.count <= held.end).map(|note| note.count);
        for count in digested().chain(last_signed) {
            start = start.min(count - 1);
        }
        end = end.max(closing.map_or(held.end, |note| note.count));
        end = end.max(digested().filter(|count| *count > own.end).min().unwrap_or(0));
        start.max(held.start)..end.min(held.end)
    }

    /// Gives the hash of the last receipt, and adds the policies that are named.
    fn copy_segments(
        &self,
        log: &Shipped,
        part: &Range<u64>,
        own: &Range<u64>,
        policies: &mut HashSet<Hash>,
    ) -> Result<Option<String>> {
        let (id, mut hash) = (&log.listed.log, None);
        for group in log.groups() {
            let seqs = log.first_of(group)..names::end_of(group);
            let (first, end) = (seqs.start.max(part.start), seqs.end.min(part.end));
            if first >= end {
                continue;
            }
            let whole = log.chain(group)?;
            // Damaged lines go along as they are, since they are evidence too.
            let chain = match (first > seqs.start, end == part.end) {
                (false, false) => &whole[..],
                (true, false) => Chain::new(&whole, seqs).from(first),
                (_, true) => {
                    let chain = Chain::new(&whole, seqs).slice(&(first..=end - 1));
                    let last = lines(chain).last().and_then(Receipt::parse);
                    hash = last.filter(|it| it.seq + 1 == end).map(|it| it.hash.into_owned());
                    chain
                }
            };
            // Policies from after the period are none of the auditor's business.
            if first < own.end {
                let up_to_the_end = || Chain::new(chain, first..end).slice(&(first..=own.end - 1));
                let named_in = if end <= own.end { chain } else { up_to_the_end() };
                policies.extend(hashes_after(named_in, POLICY));
            }
            self.packer.add(&bundled::chain(id, first), chain)?;

            if self.with_bodies && first < own.end && own.start < end {
                let mut named: HashSet<_> = hashes_after(chain, BODY).collect();
                drop(whole);
                let Some(all) = log.bodies(group)? else { continue };
                // A line that no receipt names is what a crash has left, or else a forgery.
                let is_own = |line: &&[u8]| {
                    body_seq(line).is_some_and(|seq| own.contains(&seq))
                        && named.remove(&blake3::hash(line))
                };
                let bodies = Vec::from_iter(lines(&all).filter(is_own)).concat();
                policies.extend(hashes_after(&bodies, SHADOW_POLICY));
                self.packer.add(&bundled::bodies(id, first), &bodies)?;
            }
        }
        Ok(hash)
    }
}

/// The hash that follows each `introduction`. Parsing every line would take far longer.
fn hashes_after<'a>(lines: &'a [u8], introduction: &'a [u8]) -> impl Iterator<Item = Hash> {
    let starts = memmem::find_iter(lines, introduction).map(|at| at + introduction.len());
    starts.filter_map(|start| Hash::from_hex(lines[start..].get(..2 * blake3::OUT_LEN)?).ok())
}
