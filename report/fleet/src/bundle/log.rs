//! Copying one log's part of a period from the bucket into a bundle.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use memchr::memmem;
use tallygate_audit::Digests;
use tallygate_audit::bundle::{BundledLog, Packer, names as bundled};
use tallygate_core::Time;
use tallygate_receipts::{Enrolled, Receipt};

use super::checkpoints::{Choice, Listed};
use super::survey::Survey;
use crate::bucket::lines::{Chain, bodies_where, lines};
use crate::bucket::names;
use crate::shipped::Shipped;

/// How a policy's hash is introduced, on a chain line or as the shadow in a body.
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
    pub(super) policies: BTreeSet<String>,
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

        let mut policies = BTreeSet::new();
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
        let damage =
            elsewhere.iter().map(|problem| problem.seq).chain(breaks).chain(lost_end).min();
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
        policies: &mut BTreeSet<String>,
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
                add_named(policies, if end <= own.end { chain } else { up_to_the_end() }, POLICY);
            }
            self.packer.add(&bundled::chain(id, first), chain)?;
            drop(whole);

            if self.with_bodies
                && first < own.end
                && own.start < end
                && let Some(mut bodies) = log.bodies(group)?
            {
                if first <= own.start || own.end <= end {
                    bodies = bodies_where(&bodies, |seq| own.contains(&seq));
                }
                add_named(policies, &bodies, SHADOW_POLICY);
                self.packer.add(&bundled::bodies(id, first), &bodies)?;
            }
        }
        Ok(hash)
    }
}

fn add_named(policies: &mut BTreeSet<String>, lines: &[u8], introduction: &[u8]) {
    for at in memmem::find_iter(lines, introduction) {
        let hash = lines[at + introduction.len()..].get(..2 * blake3::OUT_LEN);
        let hash = hash.and_then(|hash| str::from_utf8(hash).ok());
        if let Some(hash) =
            hash.filter(|hash| !policies.contains(*hash) && blake3::Hash::from_hex(hash).is_ok())
        {
            policies.insert(hash.to_owned());
        }
    }
}
