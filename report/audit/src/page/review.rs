//! One pass over the logs, which hands each event to the chapter that tells of it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use tallygate_analysis::Stores;
use tallygate_core::record::Settlement;
use tallygate_core::release::Standing;
use tallygate_receipts::{Receipt, Step, Store};

use super::approvals::Approvals;
use super::bodies::Bodies;
use super::changes::Changes;
use super::events::{Change, Event, EventReader, Notable, Segment, Usage};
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
}

impl Review {
    pub(super) fn of(stores: &Stores, later_removals: &[String]) -> Result<Self> {
        let mut review = Self::default();
        // The chapter on completeness tells whether the stores verify.
        stores.scan(&EventReader, |store, step| {
            match step {
                Step::Segment(segment) => review.add_segment(stores, store, segment),
                Step::End => review.end_log(),
            }
            Ok(())
        })?;
        for line in later_removals {
            let line = format!("{}\n", line.trim_end_matches('\n'));
            let Some(receipt) = Receipt::parse(line.as_bytes()) else { continue };
            let chain = Rc::new(chain_of(stores, &receipt.log));
            let place = Place { at: receipt.at, chain, seq: receipt.seq };
            review.removals.add_later(&place, receipt.kind, receipt.details());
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
                Event::Attempt(key, effect) => self.approvals.add_attempt(key, effect),
                Event::Outcome(key, reported) => self.approvals.add_outcome(key, reported),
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
            Notable::Asked(key, call) => self.approvals.add_question(key, place, call),
            Notable::Answer(record) => self.approvals.add_answer(&place, record),
            Notable::Settled { call, settlement, is_overridden } => {
                if is_overridden {
                    self.overrides.add_lifted(&place, &call);
                }
                match settlement {
                    Some(Settlement::Decider { settled: true, .. }) => {
                        self.overrides.add_decided(&place, &call)
                    }
                    Some(settlement) => self.approvals.add_settlement(&place, settlement, call),
                    None => {}
                }
            }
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
