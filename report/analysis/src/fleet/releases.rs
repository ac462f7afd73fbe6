//! Which machines run which release, what they have refused, and how the canary fares.

use std::collections::BTreeMap;

use serde::Serialize;
use tallygate_core::release::{Cause, Refusal, Standing};
use tallygate_core::{GateAction, Time, Verdict};
use tallygate_view::page::{Cell, Table, Tone};

use crate::summary::per_100;

/// How many of one machine's refusals are kept.
const LATEST_REFUSALS: usize = 20;

/// What one log says of releases. Chain lines hold all of it, so it needs no bodies.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReleaseLog {
    pub(crate) standing: Standing,
    /// It took a release once, and has none now.
    pub(crate) has_left: bool,
    refusals: Vec<Refusal>,
    trial: Option<TrialLog>,
}

/// The calls under the latest candidate that a machine has heard of.
#[derive(Clone, Debug, Default)]
struct TrialLog {
    serial: u64,
    name: String,
    shadow: bool,
    /// Outside the share, and inside it. A machine that joins later is in both.
    sides: [Load; 2],
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Load {
    machines: u64,
    calls: u64,
    interruptions: u64,
    interruptions_per_100: f64,
    /// The calls that the gate really stopped, or asked about.
    acted_on: u64,
    failures: u64,
}

impl ReleaseLog {
    pub(crate) fn has_any(&self) -> bool {
        self.standing.serial > 0 || !self.refusals.is_empty()
    }

    pub(crate) fn note_release(&mut self, standing: &Standing) {
        if let Some(refusal) = &standing.refusal {
            self.refusals.retain(|known| known.since != refusal.since);
            self.refusals.insert(0, refusal.clone());
            self.refusals.truncate(LATEST_REFUSALS);
        }
        if let Some(now) = &standing.trial {
            let same =
                self.trial.take().filter(|it| (&it.name, it.shadow) == (&now.name, now.shadow));
            let mut sides = same.unwrap_or_default().sides;
            sides[usize::from(now.in_share)].machines = 1;
            let (serial, name) = (standing.serial, now.name.clone());
            self.trial = Some(TrialLog { serial, name, shadow: now.shadow, sides });
        }
        self.has_left = standing.serial == 0 && (self.has_left || self.standing.serial > 0);
        self.standing.clone_from(standing);
    }

    pub(crate) fn note_call(&mut self, verdict: Verdict, effect: GateAction, failed: bool) {
        let (Some(now), Some(trial)) = (&self.standing.trial, &mut self.trial) else { return };
        let load = &mut trial.sides[usize::from(now.in_share)];
        load.calls += 1;
        load.interruptions += u64::from(verdict != Verdict::Allow);
        load.acted_on += u64::from(effect != GateAction::Passed);
        load.failures += u64::from(failed);
    }
}

impl Load {
    fn add(&mut self, other: &Self) {
        self.machines += other.machines;
        self.calls += other.calls;
        self.interruptions += other.interruptions;
        self.acted_on += other.acted_on;
        self.failures += other.failures;
        self.interruptions_per_100 = per_100(self.interruptions, self.calls);
    }
}

/// The whole fleet's part of the above.
#[derive(Debug, Default, Serialize)]
pub(super) struct Rollout {
    releases: Vec<Running>,
    canary: Option<Canary>,
    refusals: Vec<Refused>,
}

#[derive(Debug, Serialize)]
struct Running {
    serial: u64,
    name: String,
    candidate: bool,
    shadow: Option<String>,
    machines: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Canary {
    name: String,
    shadow: bool,
    /// Whether the fleet's latest release still has this candidate.
    running: bool,
    candidate: Load,
    rest: Load,
}

#[derive(Debug, Serialize)]
struct Refused {
    cause: Cause,
    serial: Option<u64>,
    since: Time,
    machines: Vec<String>,
    still_refusing: u64,
}

impl Rollout {
    /// `machines` has the name and the present log of each.
    pub(super) fn of(machines: &[(&str, &ReleaseLog)]) -> Self {
        if !machines.iter().any(|(_, log)| log.has_any()) {
            return Self::default();
        }
        Self { releases: running(machines), canary: canary(machines), refusals: refused(machines) }
    }

    pub(super) fn latest_serial(&self) -> u64 {
        self.releases.first().map_or(0, |latest| latest.serial)
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = Table> {
        let tables = [self.releases_table(), self.canary_table(), self.refusals_table()];
        tables.into_iter().filter(|table| !table.is_empty())
    }

    fn releases_table(&self) -> Table {
        let mut table = Table::new("Releases", &["Policy", "Serial", "Machines", "Which"]);
        for Running { serial, name, candidate, shadow, machines } in &self.releases {
            let policy = match (serial, candidate, shadow) {
                (0, ..) => "no release".to_owned(),
                (_, true, _) => format!("{name} (candidate)"),
                (.., Some(shadow)) => format!("{name}, {shadow} in shadow"),
                _ => name.clone(),
            };
            let serial = if *serial == 0 { Cell::blank() } else { Cell::count(*serial) };
            let (number, names) = (Cell::count(machines.len() as u64), listed(machines));
            table.row([Cell::name(&policy), serial, number, names]);
        }
        table
    }

    fn canary_table(&self) -> Table {
        let columns =
            ["Group", "Machines", "Calls", "Interruptions", "Per 100", "Acted on", "Failures"];
        let mut table = Table::new("Canary", &columns);
        let Some(canary) = &self.canary else { return table };
        let sides = [("candidate", canary.candidate), ("rest", canary.rest)];
        for (group, load) in sides.into_iter().filter(|(_, load)| load.machines > 0) {
            let tone = if load.failures > 0 { Tone::Bad } else { Tone::Plain };
            table.row([
                Cell::name(group),
                Cell::count(load.machines),
                Cell::count(load.calls),
                Cell::count(load.interruptions),
                Cell::rate(load.interruptions_per_100),
                Cell::count(load.acted_on),
                Cell::count(load.failures).toned(tone),
            ]);
        }
        let (name, verb) = (&canary.name, if canary.running { "has been" } else { "was" });
        table.note(match canary.shadow {
            true => format!(
                "The calls while {name} {verb} in shadow. These figures are the real policy's."
            ),
            false => format!("The calls while {name} {verb} the candidate."),
        });
        table
    }

    fn refusals_table(&self) -> Table {
        let columns = ["Cause", "Serial", "Since (UTC)", "Machines", "Still", "Which"];
        let mut table = Table::new("Refused releases", &columns);
        for refused in &self.refusals {
            let tone = if refused.still_refusing > 0 { Tone::Bad } else { Tone::Warn };
            table.row([
                Cell::name(refused.cause.as_str()).toned(tone),
                refused.serial.map_or_else(Cell::blank, Cell::count),
                Cell::time(refused.since),
                Cell::count(refused.machines.len() as u64),
                Cell::count(refused.still_refusing),
                listed(&refused.machines),
            ]);
        }
        table
    }
}

fn listed(machines: &[String]) -> Cell {
    Cell::code(&machines.join(", "))
}

/// The newest first, and a candidate before its stable policy.
fn running(machines: &[(&str, &ReleaseLog)]) -> Vec<Running> {
    let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (machine, ReleaseLog { standing, .. }) in machines {
        let key = (standing.serial, standing.runs_candidate(), standing.shadow(), &standing.name);
        groups.entry(key).or_default().push((*machine).to_owned());
    }
    let groups =
        groups.into_iter().rev().map(|((serial, candidate, shadow, name), machines)| Running {
            serial,
            name: name.clone(),
            candidate,
            shadow: shadow.map(str::to_owned),
            machines,
        });
    groups.collect()
}

/// Each side counts only the calls that a machine made under a release with this candidate, so both
/// cover the same days.
fn canary(machines: &[(&str, &ReleaseLog)]) -> Option<Canary> {
    let trials = machines.iter().filter_map(|(_, log)| log.trial.as_ref());
    let latest = trials.clone().max_by_key(|trial| trial.serial)?;
    let (mut rest, mut candidate) = (Load::default(), Load::default());
    for trial in trials.filter(|it| (&it.name, it.shadow) == (&latest.name, latest.shadow)) {
        rest.add(&trial.sides[0]);
        candidate.add(&trial.sides[1]);
    }
    let running = machines.iter().all(|(_, log)| log.standing.serial <= latest.serial);
    Some(Canary { name: latest.name.clone(), shadow: latest.shadow, running, candidate, rest })
}

/// The latest first.
fn refused(machines: &[(&str, &ReleaseLog)]) -> Vec<Refused> {
    let mut groups = BTreeMap::new();
    for (machine, log) in machines {
        for &Refusal { cause, serial, since, .. } in &log.refusals {
            let group = groups.entry((cause, serial)).or_insert_with(|| Refused {
                cause,
                serial,
                since,
                machines: Vec::new(),
                still_refusing: 0,
            });
            group.since = group.since.min(since);
            group.still_refusing +=
                u64::from(log.standing.refusing().is_some_and(|it| it.since == since));
            if group.machines.last().is_none_or(|last| last != machine) {
                group.machines.push((*machine).to_owned());
            }
        }
    }
    let mut groups: Vec<Refused> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.since));
    groups
}
