//! Whether a period is complete: each enrolled machine has an unbroken, signed chain through it.

mod coverage;
mod history;
mod hooks;
mod lack;
mod log;
mod reader;
mod tables;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use tallygate_analysis::{Integrity, Stores};
use tallygate_core::Time;
use tallygate_receipts::{Enrolled, Verification};
use tallygate_view::page::counted;

use self::coverage::Coverage;
use self::lack::{Cause, Lack, Stretch, Subject};
use self::log::Log;
pub use self::timeline::Timeline;
use crate::custody::Custody;

/// A shorter pause is a weekend, or a short holiday.
const QUIET: TimeDelta = TimeDelta::days(7);
const NEVER_PROVED: &str = "That every call was recorded, or that the machines' clocks were right. A hook that is \
    removed by hand leaves no receipt, and whoever uses a machine can rewrite what it has not yet shipped.";

/// The period that is asked about.
#[derive(Clone, Copy, Debug)]
pub struct Asked {
    /// Without it, each machine is judged from its first receipt.
    pub since: Option<Time>,
    /// Without it, each is judged up to its last shipment.
    pub until: Option<Time>,
    /// When the evidence was read from where the machines put it.
    pub now: Time,
}

impl Asked {
    /// As the flags `--since` and `--until` ask it, of the evidence as it is now.
    pub fn of_flags(since: Option<Time>, until: Option<Time>) -> Result<Self> {
        ensure!(
            since.zip(until).is_none_or(|(since, until)| since < until),
            "the period is empty: --until must be later than --since, and is left out of it"
        );
        Ok(Self { since, until, now: Utc::now() })
    }

    pub(crate) fn range(&self) -> Range<Time> {
        self.since.unwrap_or(Time::MIN_UTC)..self.until.unwrap_or(self.now)
    }

    /// The question and its period, with open ends set by the evidence. A machine is then silent if
    /// it has fallen behind the others, so a bucket that is no longer used can be complete.
    fn settled(mut self, integrity: &Integrity) -> (Self, Range<Time>) {
        let (chains, second) = (integrity.chains(), TimeDelta::seconds(1));
        let signed = chains.iter().flat_map(|chain| &chain.signings).map(|signing| signing.at);
        let latest = signed.chain(chains.iter().filter_map(|chain| chain.latest)).max();
        if let Some(latest) = latest.filter(|at| self.until.is_none() && Some(*at) >= self.since) {
            self.now = self.now.min(latest + second);
        }
        let end = self.range().end;
        let earliest = chains.iter().filter_map(|chain| chain.earliest).min();
        (self, self.since.unwrap_or(earliest.unwrap_or(end).min(end - second))..end)
    }
}

/// Serialised, it is the field `period` of the JSON.
#[derive(Debug, Serialize)]
pub(crate) struct Period {
    since: Time,
    until: Time,
    pub(crate) complete: bool,
    /// How many were in service in it.
    machines: u64,
    /// How many more have something lacking.
    #[serde(skip)]
    others: u64,
    lacking: Vec<Stretch<Lack>>,
    /// When each machine's policy enforced nothing.
    observed: Vec<Stretch<Calls>>,
    /// When a machine wrote no receipt for long, though its chain is unbroken.
    quiet: Vec<Stretch<Days>>,
    pub(crate) unproved: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Calls {
    calls: u64,
}

#[derive(Debug, Serialize)]
struct Days {
    days: u64,
}

impl Period {
    /// Verifies `stores`, and judges the period that `custody` is asked about.
    pub(crate) fn of(stores: &Stores, custody: &Custody) -> Result<(Integrity, Self)> {
        let asked = custody.asked;
        let (integrity, mut histories) = history::read(stores, &asked.range())?;
        let listed =
            BTreeMap::from_iter(stores.listed().map(|listed| (listed.log.as_str(), listed)));
        let mut logs = Vec::new();
        for copies in integrity.chains().chunk_by(|a, b| a.log == b.log) {
            let Some(id) = copies[0].log.as_deref() else { continue };
            let history = histories.remove(id).unwrap_or_default();
            logs.push(Log { id, copies, listed: listed.get(id).copied(), history });
        }
        let (asked, whole) = asked.settled(&integrity);

        let (lacking, observed, quiet, unproved) = Default::default();
        let (since, until) = (whole.start, whole.end);
        let mut period = Self {
            since,
            until,
            complete: false,
            machines: 0,
            others: 0,
            lacking,
            observed,
            quiet,
            unproved,
        };
        let (mut signed_by_all, mut in_service) = (until, BTreeSet::new());
        for enrolled in &custody.keys.machines {
            let Some(coverage) = Coverage::of(enrolled, &logs, &whole, &asked) else { continue };
            period.add_machine(enrolled, &coverage);
            in_service.insert(enrolled.name());
            signed_by_all = signed_by_all.min(coverage.short_of_the_end().unwrap_or(until));
        }
        period.machines = in_service.len() as u64;
        let has_bodies = logs.iter().any(|log| log.history.has_bodies);
        for log in &logs {
            let owners =
                Vec::from_iter(custody.keys.machines.iter().filter(|it| log.is_of(&it.key)));
            period.add_log(log, &owners, &logs, has_bodies || custody.bodies_are_due);
        }
        let lacking = period.lacking.iter().map(|it| it.subject.machine.as_str());
        period.others = BTreeSet::from_iter(lacking).difference(&in_service).count() as u64;
        period.add_custody(custody, &whole, &asked);
        period.add_unproved(custody, &logs, has_bodies);
        lack::arrange(&mut period.lacking);
        period.observed.sort_by(|a, b| (&a.subject, a.from).cmp(&(&b.subject, b.from)));
        period.complete = period.lacking.is_empty() && period.machines > 0;
        if period.complete {
            // An open period is complete only as far as the last machine has shipped.
            period.until = signed_by_all;
        }
        drop(logs);
        Ok((integrity, period))
    }

    fn add_machine(&mut self, enrolled: &Enrolled, coverage: &Coverage<'_>) {
        let service = &coverage.service;
        for (log, during, lack) in coverage.uncovered() {
            self.lacking.extend(subject_of(enrolled, log).stretch(during, service, lack));
        }
        for span in &coverage.spans {
            let (subject, timeline) =
                (subject_of(enrolled, Some(span.log.id)), &span.log.history.timeline);
            let last = timeline
                .last_time()
                .filter(|last| *last < span.signed.end)
                .map(|last| last..span.signed.end);
            for pause in timeline.pauses().chain(last).filter(|pause| pause.start < pause.end) {
                let Some(mut quiet) = subject.stretch(pause, service, Days { days: 0 }) else {
                    continue;
                };
                quiet.what.days = (quiet.to - quiet.from).num_days().unsigned_abs();
                self.quiet.extend((quiet.to - quiet.from >= QUIET).then_some(quiet));
            }
        }
    }

    /// What a log holds is judged for the whole period, whatever the key file says of its `owners`.
    fn add_log(
        &mut self,
        log: &Log<'_>,
        owners: &[&Enrolled],
        all: &[Log<'_>],
        bodies_are_due: bool,
    ) {
        let whole = self.since..self.until;
        let subject = match owners.last() {
            Some(owner) => subject_of(owner, Some(log.id)),
            None => Subject {
                machine: log.copies[0].store.clone(),
                person: None,
                log: Some(log.id.into()),
            },
        };
        let lacking = log.faults().into_iter().chain(log.history.lacking(bodies_are_due));
        let lacking = lacking.chain(coverage::calls_out_of_service(log, owners));
        self.lacking
            .extend(lacking.filter_map(|(during, lack)| subject.stretch(during, &whole, lack)));
        if let Some(service) = owners.iter().filter_map(|it| it.service_in(&whole)).reduce(joined) {
            let is_later = |other: &&Log<'_>| {
                other.follows(log) && owners.iter().any(|it| other.is_of(&it.key))
            };
            let later =
                Vec::from_iter(all.iter().filter(is_later).map(|other| &other.history.hooks));
            let unwired = log.history.hooks.removed(&later).into_iter();
            self.lacking.extend(
                unwired.filter_map(|(during, lack)| subject.stretch(during, &service, lack)),
            );
        }
        let observed = |(during, calls): &(Range<Time>, u64)| {
            subject.stretch(during.clone(), &whole, Calls { calls: *calls })
        };
        self.observed.extend(log.history.observed.all.iter().filter_map(observed));
        self.unproved.extend(log.history.timeline.wrong_clock(&subject.machine, &whole));
    }

    fn add_custody(&mut self, custody: &Custody, whole: &Range<Time>, asked: &Asked) {
        let named = |name: &str| Subject { machine: name.into(), ..Subject::default() };
        let (bundle, digests) = (named("(bundle)"), named("(digests)"));
        let altered = |what: &String| Lack::new(Cause::Altered, what);
        let faults = custody.faults.iter().map(|fault| altered(&fault.detail));
        self.lacking.extend(faults.filter_map(|lack| bundle.stretch(whole.clone(), whole, lack)));
        let mut lacking = Vec::from_iter(
            custody.digests.faults.iter().map(|(during, what)| (during.clone(), altered(what))),
        );
        let services = custody.keys.collectors.iter().filter_map(|it| it.service_in(whole));
        if let Some(service) = services.reduce(joined) {
            lacking.extend(coverage::without_digests(&custody.digests.signed, &service, asked));
        }
        self.lacking.extend(
            lacking.into_iter().filter_map(|(during, lack)| digests.stretch(during, whole, lack)),
        );
    }

    fn add_unproved(&mut self, custody: &Custody, logs: &[Log<'_>], has_bodies: bool) {
        self.unproved.extend(custody.unproved());
        let end = self.until;
        let digested =
            |log: &Log<'_>| log.copies.iter().map(|copy: &Verification| copy.digested).max();
        let is_open = |log: &&Log<'_>| {
            log.copies.iter().all(|copy| copy.intact)
                && log
                    .history
                    .timeline
                    .earliest_from(digested(log).unwrap_or(0))
                    .is_some_and(|at| at < end)
        };
        let open = BTreeSet::from_iter(logs.iter().filter(is_open).map(|log| &log.copies[0].store));
        if let Some(first) = open.first().filter(|_| !custody.digests.signed.is_empty()) {
            let machines = counted(open.len() as u64, "machine");
            self.unproved.push(format!("That the last receipts of {machines} were not rewritten: no digest covers them yet. One is {first}."));
        }
        if !has_bodies {
            self.unproved.push("That the verdicts follow from the calls: there are no bodies, so nothing can be replayed.".into());
        }
        self.unproved.push(NEVER_PROVED.into());
    }
}

fn subject_of(enrolled: &Enrolled, log: Option<&str>) -> Subject {
    Subject {
        machine: enrolled.name().into(),
        person: enrolled.person.clone(),
        log: log.map(Into::into),
    }
}

fn joined(a: Range<Time>, b: Range<Time>) -> Range<Time> {
    a.start.min(b.start)..a.end.max(b.end)
}
