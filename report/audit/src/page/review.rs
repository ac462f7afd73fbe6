//! One pass over the logs, which hands each event to the chapter that tells of it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use tallygate_analysis::Stores;
use tallygate_core::release::Standing;
use tallygate_receipts::{self as receipts, Receipt, Store};
use tallygate_view::spanning::{Aside, Spanning};

use super::approvals::Approvals;
use super::bodies::Bodies;
use super::changes::Changes;
use super::events::{Change, Event, EventReader, Notable, Segment, Step, Usage};
use super::lists::{Chain, Place, short};
use super::overrides::Overrides;
use super::policies::Policies;
use super::removals::Removals;
use super::successions::Successions;
use super::suspensions::Suspensions;

#[derive(Default)]
pub(super) struct Review {
    pub(super) bodies: Bodies,
    pub(super) policies: Policies,
    pub(super) successions: Successions,
    pub(super) changes: Changes,
    pub(super) approvals: Approvals,
    pub(super) overrides: Overrides,
    pub(super) suspensions: Suspensions,
    pub(super) removals: Removals,
    /// The machines that judged a call under each release.
    pub(super) machines_by_serial: BTreeMap<u64, BTreeSet<u32>>,
    machine_numbers: BTreeMap<String, u32>,
    /// The release of the log that is being read.
    release: Standing,
    spanning: Spanning,
    /// The steps of sessions that span logs, each with the key of its call.
    aside: Aside<(u64, Place, Step)>,
}

impl Review {
    pub(super) fn of(stores: &Stores, later_removals: &[String]) -> Result<Self> {
        let mut review = Self::knowing(stores, Spanning::default())?;
        if review.spanning.end_pass() {
            review = Self::knowing(stores, review.spanning)?;
        }
        for line in later_removals {
            let line = format!("{}\n", line.trim_end_matches('\n'));
            let Some(receipt) = Receipt::parse(line.as_bytes()) else { continue };
            let chain = Rc::new(chain_of(stores, &receipt.log));
            let place = Place { at: receipt.at, chain, seq: receipt.seq };
            review.removals.add_later(&place, receipt.kind, receipt.details());
        }
        Ok(review)
    }

    fn knowing(stores: &Stores, spanning: Spanning) -> Result<Self> {
        let mut review = Self { spanning, ..Self::default() };
        // The chapter on completeness tells whether the stores verify.
        stores.scan(&EventReader, |store, step| {
            match step {
                receipts::Step::Segment(segment) => review.add_segment(stores, store, segment),
                receipts::Step::End => review.end_log(),
            }
            Ok(())
        })?;
        for (key, place, step) in std::mem::take(&mut review.aside).in_order() {
            review.approvals.add(key, place, step);
        }
        Ok(review)
    }

    /// How many machines have a receipt in the period.
    pub(super) fn machines(&self) -> usize {
        self.machine_numbers.len()
    }

    fn add_segment(&mut self, stores: &Stores, store: &Store, mut segment: Segment) {
        let events = segment.take_events();
        self.bodies.absorb(segment.bodies);
        self.suspensions.calls += segment.suspended_calls;

        let mut chain = chain_of(stores, &segment.log);
        if !segment.log.is_empty() {
            let next = self.machine_numbers.len() as u32;
            chain.machine_number =
                *self.machine_numbers.entry(chain.machine.clone()).or_insert(next);
        }
        let chain = Rc::new(chain);
        for event in events {
            match event {
                Event::EarlierRelease(release) => self.release = *release,
                Event::EarlierPolicy(None) => self.successions.forget_log(),
                Event::EarlierPolicy(Some(hash)) => self.successions.note_use(&hash, &self.release),
                Event::Calls(usage) => self.add_calls(store, &chain, &usage),
                Event::Step { thread, at, seq, step } => {
                    let (key, place) =
                        (thread.map_or(0, |it| it.call), Place { at, chain: chain.clone(), seq });
                    match thread.filter(|it| self.spanning.sets_aside(&segment.log, *it)) {
                        Some(thread) => self.aside.push(thread, (key, place, step)),
                        None => self.approvals.add(key, place, step),
                    }
                }
                Event::Notable { at, seq, what } => {
                    self.add_notable(store, Place { at, chain: chain.clone(), seq }, *what);
                }
            }
        }
    }

    fn add_calls(&mut self, store: &Store, chain: &Chain, usage: &BTreeMap<String, Usage>) {
        for (hash, usage) in usage {
            self.policies.add_calls(store, hash, usage, chain, &self.release);
        }
        if let Some((hash, _)) = usage.iter().max_by_key(|(_, usage)| usage.last_seq) {
            self.successions.note_use(hash, &self.release);
        }
        self.machines_by_serial
            .entry(self.release.serial)
            .or_default()
            .insert(chain.machine_number);
    }

    fn add_notable(&mut self, store: &Store, place: Place, what: Notable) {
        match what {
            Notable::Lifted(call) => self.overrides.add_lifted(&place, &call),
            Notable::Decided(call) => self.overrides.add_decided(&place, &call),
            Notable::Change(change) => self.add_change(store, &place, &change),
            Notable::Removal { kind, details, by } => {
                self.removals.add(&place, kind, &details, by.as_deref())
            }
        }
    }

    fn add_change(&mut self, store: &Store, place: &Place, change: &Change) {
        if let Some(release) = &change.details.release {
            self.release = (**release).clone();
        }
        if let Some(hash) = &change.policy {
            self.policies.add_mention(store, hash, place, &self.release);
            self.successions.add(store, place, hash, change.record.as_ref(), &self.release);
        }
        match change.record.as_ref().map(|record| (record.change.as_str(), record)) {
            Some(("policy", _)) => {}
            Some(("override" | "override-claim", record)) => self.overrides.add(place, record),
            Some(("suspend" | "resume", record)) => self.suspensions.add(place, record),
            _ => self.changes.add(place, change),
        }
    }

    fn end_log(&mut self) {
        self.release = Standing::default();
        self.successions.forget_log();
        self.approvals.end_log();
    }
}

fn chain_of(stores: &Stores, log: &str) -> Chain {
    let machine =
        stores.enrolled(log).map_or_else(|| format!("log {log:.8}"), |it| short(it.name()));
    Chain { log: short(log), machine, machine_number: 0 }
}
