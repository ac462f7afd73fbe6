//! What is known of each store before its segments are read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::Trust;
use super::account::Account;
use super::notes::{Claim, Origin};
use super::removed::Removals;
use crate::error::{Error, Result};
use crate::key::PublicKey;
use crate::receipt::Head;
use crate::store::Store;
use crate::verification::{Problem, Status, Verification};
use crate::{layout, parse};

pub(super) struct Plan<'a> {
    pub(super) store: &'a Store,
    pub(super) log: Option<String>,
    /// The first `seq` of each segment.
    pub(super) segments: Vec<u64>,
    /// The store's own checkpoints: the count that each name states, and the name.
    pub(super) notes: Vec<(u64, String)>,
    pub(super) policies: Vec<String>,
    /// The heads that checkpoints from outside and other copies say the log had.
    pub(super) claims: Vec<Claim>,
    pub(super) keys: Cow<'a, [PublicKey]>,
    pub(super) only_these_keys: bool,
    pub(super) bundled_key: Option<String>,
    /// What it says about itself, if it is a bundle.
    pub(super) account: Option<Account>,
    pub(super) bodies_optional: bool,
    /// Of two copies, the one that is likelier to have a receipt's body is read.
    bodies: BodiesHeld,
    pub(super) removals: Removals<'a>,
    /// The receipts to visit. The others are visited in another copy.
    pub(super) visit: Range<u64>,
    /// Whether earlier segments are left out, since they were read before.
    pub(super) is_resumed: bool,
    /// Whether no other copy of the log follows.
    pub(super) ends_its_log: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BodiesHeld {
    All,
    Perhaps,
    None,
}

impl<'a> Plan<'a> {
    /// The plans in the order of reading, and a result for each log that only a checkpoint names.
    pub(super) fn all(
        stores: &'a [Store],
        trust: &'a Trust,
    ) -> Result<(Vec<Self>, Vec<Verification>)> {
        let plans = stores.iter().map(|store| Self::of(store, trust));
        let mut plans = plans.collect::<Result<Vec<_>>>()?;
        plans.sort_by_cached_key(|plan| (plan.log.clone(), plan.first_offered(), plan.bodies));
        for copies in plans.chunk_by_mut(|a, b| a.log.is_some() && a.log == b.log) {
            if copies.len() > 1 {
                introduce(copies)?;
            }
        }

        for plan in plans.iter_mut().filter(|plan| plan.store.start.is_none()) {
            let head = plan.log.as_ref().and_then(|log| trust.read_before.get(log));
            head.into_iter().filter(|head| head.count > 0).for_each(|head| plan.resume(head));
        }

        for plan in plans.iter_mut().filter(|plan| !plan.is_resumed) {
            let digested = plan.store.digested.iter();
            plan.claims.extend(
                digested.map(|(day, head)| Claim::unsigned(head.clone(), Origin::Digest(*day))),
            );
        }

        let mut absent = BTreeMap::new();
        for note in &trust.notes {
            let log = &note.head().log;
            let mut placed = false;
            for plan in &mut plans {
                if stores.len() == 1 || plan.log.as_ref() == Some(log) {
                    if plan.keys.is_empty() {
                        return Err(Error::NoPublicKey);
                    }
                    plan.claims.push(Claim::of(note, Origin::Outside, &plan.keys));
                    placed = true;
                }
            }
            if !placed {
                absent.insert(log, absent_log(log));
            }
        }
        Ok((plans, absent.into_values().collect()))
    }

    /// The first receipt that it has for a reader.
    fn first_offered(&self) -> Option<u64> {
        self.store.excerpt().map(|excerpt| excerpt.own.start).or(self.segments.first().copied())
    }

    /// Where the receipts that it has for a reader end, if its chain ends at `head`.
    fn end_offered(&self, head: &Head) -> u64 {
        self.store.excerpt().map_or(head.count, |excerpt| excerpt.own.end.min(head.count))
    }

    fn resume(&mut self, head: &Head) {
        self.visit.start = self.visit.start.max(head.count);
        let earlier = self.segments.partition_point(|first| *first < head.count).saturating_sub(1);
        self.segments.drain(..earlier);
        self.is_resumed = earlier > 0;
        if let Some(&first) = self.segments.first() {
            self.removals.search_from(first);
            if first >= head.count {
                return;
            }
        }
        // A copy may end early, as long as another one reaches the head.
        let reaches = |claim: &Claim| {
            matches!(claim.origin, Origin::Copy(_)) && claim.head.count >= head.count
        };
        if !self.claims.iter().any(reaches) || self.visit.end >= head.count {
            self.claims.push(Claim::unsigned(head.clone(), Origin::ReadBefore));
        }
    }

    /// Whether the scan leaves out receipts that the log has.
    pub(super) fn is_partial(&self) -> bool {
        self.is_resumed || self.store.start.is_some() || !self.store.skipped.is_empty()
    }

    fn of(store: &'a Store, trust: &'a Trust) -> Result<Self> {
        let names = store.names()?;
        let segments: Vec<u64> = names.iter().filter_map(|name| layout::first_of(name)).collect();
        let note = |name: &String| Some((layout::count_of_note(name)?, name.clone()));
        let mut notes: Vec<_> = names.iter().filter_map(note).collect();
        notes.sort_unstable();
        let is_bundle = names.iter().any(|name| name == layout::MANIFEST);
        let manifest = if is_bundle { store.manifest()? } else { None };

        // A fleet has as many keys as stores, so they are not copied for each.
        let mut keys = Cow::Borrowed(&trust.keys[..]);
        let maker = manifest.as_ref().and_then(|manifest| manifest.key.as_deref());
        let maker: Option<PublicKey> = maker.map(str::parse).transpose()?;
        let bundled = maker.clone().or_else(|| store.excerpt()?.key.clone());
        let bundled = bundled.filter(|key| !trust.only_these_keys && !keys.contains(key));
        let bundled_key = bundled.as_ref().map(PublicKey::to_string);
        bundled.into_iter().for_each(|key| keys.to_mut().push(key));

        let account = manifest.map(|manifest| Account::of(manifest, maker.as_ref(), &keys));
        let manifest = account.as_ref().map(|account| &account.manifest);
        let log = log_of(store, &segments)?;
        let end_of_excerpt = || {
            let (excerpt, log) = store.excerpt().zip(log.clone())?;
            Some(Head { log, count: excerpt.held.end, hash: excerpt.hash.clone()? })
        };
        let head = manifest.and_then(|manifest| manifest.head.clone()).or_else(end_of_excerpt);
        let head = head.filter(|head| head.count > 0);
        // A bundle leaves out all of its bodies or none.
        let has_bodies =
            || segments.iter().any(|n| names.binary_search(&layout::bodies(*n)).is_ok());
        let omits_bodies = manifest.is_some_and(|manifest| !manifest.bodies && !has_bodies());
        Ok(Self {
            store,
            log,
            segments,
            notes,
            policies: names.iter().filter_map(|name| layout::hash_of_policy(name)).collect(),
            claims: Vec::from_iter(head.map(|head| Claim::unsigned(head, Origin::Manifest))),
            keys,
            only_these_keys: trust.only_these_keys,
            bundled_key,
            bodies_optional: store.bodies_optional || omits_bodies,
            bodies: match (omits_bodies, store.bodies_optional) {
                (true, _) => BodiesHeld::None,
                (_, true) => BodiesHeld::Perhaps,
                _ if store.excerpt().is_some_and(|it| !it.without_bodies.is_empty()) => {
                    BodiesHeld::Perhaps
                }
                _ => BodiesHeld::All,
            },
            removals: Removals::new(store, account.as_ref().and_then(Account::listed)),
            account,
            visit: store.excerpt().map_or(0..u64::MAX, |excerpt| excerpt.own.clone()),
            is_resumed: false,
            ends_its_log: true,
        })
    }
}

/// Tells each copy of a log where the others end.
fn introduce(copies: &mut [Plan<'_>]) -> Result<()> {
    let heads = copies.iter().map(|copy| head_of(copy.store, &copy.segments));
    let heads = heads.collect::<Result<Vec<_>>>()?;
    let (mut ends, mut visited) = (Vec::new(), 0);
    for (number, head) in heads.iter().enumerate() {
        let Some(head) = head else { continue };
        let offered = copies[number].end_offered(head);
        let takes_over = |(later, end): &(&Plan<'_>, &Option<Head>)| {
            later.bodies < copies[number].bodies
                && end.as_ref().is_some_and(|end| later.end_offered(end) >= offered)
        };
        let better = copies.iter().zip(&heads).skip(number).find(takes_over);
        let start_of_better = better.and_then(|(later, _)| later.first_offered());
        let end = start_of_better.map_or(offered, |start| start.min(offered));
        copies[number].visit = visited.max(copies[number].visit.start)..end;
        visited = visited.max(end);
        let origin = Origin::Copy(copies[number].store.name().to_owned());
        ends.push((number, Claim::unsigned(head.clone(), origin)));
    }
    let last = copies.len() - 1;
    for (number, copy) in copies.iter_mut().enumerate() {
        let others = ends.iter().filter(|(other, _)| *other != number);
        copy.claims.extend(others.map(|(_, claim)| claim.clone()));
        copy.ends_its_log = number == last;
    }
    Ok(())
}

fn log_of(store: &Store, segments: &[u64]) -> Result<Option<String>> {
    for &first in segments {
        let mut lines = store.lines(&layout::chain(first))?;
        while let Some(line) = lines.next_line()? {
            if let Ok(receipt) = parse::receipt(line) {
                return Ok(Some(receipt.log.into_owned()));
            }
        }
    }
    Ok(None)
}

fn head_of(store: &Store, segments: &[u64]) -> Result<Option<Head>> {
    let mut head = None;
    for &first in segments.iter().rev() {
        store.each_receipt(first, |receipt| head = Some(receipt.head()))?;
        if head.is_some() {
            break;
        }
    }
    Ok(head)
}

fn absent_log(log: &str) -> Verification {
    let (store, log) = (format!("log {log}"), Some(log.to_owned()));
    let mut absent = Verification { store, log, ..Verification::default() };
    absent.add(Problem::new(Status::Shorter, 0, "it has a checkpoint, but no store holds it"));
    absent
}
