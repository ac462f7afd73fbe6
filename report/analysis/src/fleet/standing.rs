//! How each machine stands: verified or not, heard from or silent, and under which policy.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{TimeDelta, Utc};
use serde::Serialize;
use tallygate_core::release::Standing;
use tallygate_core::{Mode, Time};
use tallygate_receipts::{Status, Verification};
use tallygate_view::page::{Cell, Table, Tone, count, counted};

use super::health::Health;
use super::releases::{ReleaseLog, Rollout};
use super::watch::{Posture, Watch};
use crate::Integrity;

/// A machine that has signed nothing for longer is silent.
pub const USUAL_SILENCE: TimeDelta = TimeDelta::days(3);

/// The last that a log's receipts say of its machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct Latest {
    pub(crate) machine: Option<String>,
    pub(crate) person: Option<String>,
    pub(crate) at: Option<Time>,
    /// The hash of each policy that it has run, the latest last.
    pub(crate) policies: Vec<String>,
    /// How the latest compares with the expected one.
    pub(crate) posture: Option<Posture>,
    /// Whether the expected file has ever been its managed policy.
    pub(crate) was_managed: bool,
    pub(crate) health: Health,
    pub(crate) releases: ReleaseLog,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Fleet {
    /// How many keys the checkpoints were held against. With none, no signature was checked.
    keys_enrolled: usize,
    /// The names of the machines that have each concern.
    #[serde(flatten)]
    concerned: BTreeMap<Concern, Vec<String>>,
    #[serde(flatten)]
    rollout: Rollout,
    /// Those with concerns first.
    logs: Vec<Machine>,
    /// Whether a gate is not at work, or something that a flag asked for does not hold.
    #[serde(skip)]
    pub(crate) falls_short: bool,
}

#[derive(Debug, Default, Serialize)]
struct Machine {
    machine: String,
    person: Option<String>,
    /// Absent for an enrolled key that has shipped nothing.
    log: Option<String>,
    receipts: u64,
    last_heard: Option<Time>,
    policy: Option<String>,
    release: Option<Standing>,
    /// `enforce` if any rule is enforced.
    mode: Option<Mode>,
    /// The hosts whose hook was taken out.
    unwired_hosts: BTreeSet<String>,
    concerns: Vec<Concern>,
    #[serde(skip)]
    latest: Latest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Concern {
    Forked,
    Shrunken,
    Damaged,
    UnknownKey,
    Unwired,
    Failing,
    Refusing,
    /// Its managed policy is not the text that was signed.
    Edited,
    /// It took a release once, and has none now.
    Unmanaged,
    Silent,
    Stale,
    /// Another machine has a later release.
    Behind,
    /// Its key signed an earlier log too.
    NewLog,
    OtherPolicy,
    Observing,
}

const CONCERNS: [(Concern, &str, Tone); 15] = [
    (Concern::Forked, "forked", Tone::Bad),
    (Concern::Shrunken, "shrunken", Tone::Bad),
    (Concern::Damaged, "damaged", Tone::Bad),
    (Concern::UnknownKey, "unknown key", Tone::Bad),
    (Concern::Unwired, "unwired", Tone::Bad),
    (Concern::Failing, "failing", Tone::Bad),
    (Concern::Refusing, "refusing", Tone::Bad),
    (Concern::Edited, "edited", Tone::Bad),
    (Concern::Unmanaged, "unmanaged", Tone::Bad),
    (Concern::Silent, "silent", Tone::Warn),
    (Concern::Stale, "stale", Tone::Warn),
    (Concern::Behind, "behind", Tone::Warn),
    (Concern::NewLog, "new log", Tone::Warn),
    (Concern::OtherPolicy, "other policy", Tone::Warn),
    (Concern::Observing, "only observes", Tone::Warn),
];

/// The concerns that end the report with exit code 1, besides those that verification finds.
const FINDINGS: [Concern; 6] = [
    Concern::Unwired,
    Concern::Failing,
    Concern::Refusing,
    Concern::Edited,
    Concern::Unmanaged,
    Concern::OtherPolicy,
];

impl Fleet {
    /// None unless a bucket was read, several stores take releases, or something was asked about machines.
    pub(crate) fn of(
        integrity: &Integrity,
        latest: &BTreeMap<String, Latest>,
        watch: &Watch,
    ) -> Option<Self> {
        let (roster, args) = (&integrity.roster, &watch.args);
        let is_asked = args.expect_policy.is_some() || args.silent_after.is_some();
        let is_a_fleet = latest.len() > 1 && latest.values().any(|log| log.releases.has_any());
        if roster.logs.is_empty() && !is_asked && !is_a_fleet {
            return None;
        }
        let copies = integrity.chains.chunk_by(|a, b| a.log == b.log);
        let mut logs: Vec<Machine> =
            copies.filter_map(|copies| Machine::of(copies, integrity, latest)).collect();

        let silence = args.silent_after.unwrap_or(USUAL_SILENCE);
        let now = roster.as_of.unwrap_or_else(Utc::now);
        // Newest first, so that the first log of each key is the one that its machine writes now.
        logs.sort_by_key(|machine| std::cmp::Reverse(machine.last_heard));
        let mut current: BTreeMap<String, usize> = BTreeMap::new();
        for place in 0..logs.len() {
            let log = logs[place].log.clone().unwrap_or_default();
            let key = roster.signer(&log).map(|signer| signer.key.to_string());
            let newest = *current.entry(key.unwrap_or_else(|| log.clone())).or_insert(place);
            let was_managed = logs[place].latest.was_managed;
            let machine = &mut logs[newest];
            machine.latest.was_managed |= was_managed;
            if newest != place {
                machine.concerns.push(Concern::NewLog);
                continue;
            }
            if machine.concerns.contains(&Concern::UnknownKey) {
                continue;
            }
            let silent = machine.last_heard.is_none_or(|heard| now - heard > silence)
                && roster.signer(&log).is_none_or(|signer| signer.is_in_service(now));
            machine.concerns.extend(silent.then_some(Concern::Silent));
            let health = &machine.latest.health;
            machine.concerns.extend(health.is_unwired().then_some(Concern::Unwired));
            machine.concerns.extend(health.is_failing().then_some(Concern::Failing));
        }
        if args.expect_policy.is_some() {
            let mut postures = current.values().filter_map(|&place| logs[place].latest.posture);
            let fleet_is_managed = postures.any(|posture| posture.is_managed);
            current.values().for_each(|&place| logs[place].check_policy(fleet_is_managed));
        }
        let mut present: Vec<usize> = current.values().copied().collect();
        present.retain(|&place| !logs[place].concerns.contains(&Concern::UnknownKey));
        present.sort_by_key(|&place| &logs[place].machine);
        let named = present.iter().map(|&at| (&*logs[at].machine, &logs[at].latest.releases));
        let rollout = Rollout::of(&Vec::from_iter(named));
        present.iter().for_each(|&place| logs[place].check_release(rollout.latest_serial(), now));
        if !roster.logs.is_empty() {
            let unheard =
                roster.keys.iter().filter(|key| !current.contains_key(&key.key.to_string()));
            let unheard = unheard.filter(|key| key.is_in_service(now));
            logs.extend(unheard.map(|key| Machine {
                machine: key.name().to_owned(),
                person: key.person.clone(),
                concerns: vec![Concern::Silent],
                ..Machine::default()
            }));
        }
        Some(Self { rollout, ..Self::summed(logs, roster.keys.len(), watch) })
    }

    fn summed(mut logs: Vec<Machine>, keys_enrolled: usize, watch: &Watch) -> Self {
        for machine in &mut logs {
            machine.concerns.sort();
            machine.concerns.dedup();
        }
        logs.sort_by_cached_key(|m| (m.concerns.is_empty(), m.concerns.clone(), m.machine.clone()));
        let having =
            |concern| logs.iter().filter(move |machine| machine.concerns.contains(&concern));
        let names = |concern| (concern, having(concern).map(|m| m.machine.clone()).collect());
        let any = |concern| having(concern).next().is_some();
        Self {
            keys_enrolled,
            concerned: CONCERNS.into_iter().map(|(concern, ..)| names(concern)).collect(),
            rollout: Rollout::default(),
            falls_short: FINDINGS.into_iter().any(any)
                || any(Concern::Observing) && watch.expects_enforcement()
                || any(Concern::Silent) && watch.args.silent_after.is_some(),
            logs,
        }
    }

    /// The releases, and then the machines that need attention, or with `all` every one.
    pub(crate) fn tables(&self, all: bool) -> impl Iterator<Item = Table> {
        self.rollout.tables().chain([self.machines_table(all)])
    }

    fn machines_table(&self, all: bool) -> Table {
        let columns = ["Machine", "Status", "Person", "Last heard (UTC)", "Policy"];
        let mut table = Table::new("Fleet", &columns);
        for machine in self.logs.iter().filter(|machine| all || !machine.concerns.is_empty()) {
            let concerns =
                CONCERNS.iter().filter(|(concern, ..)| machine.concerns.contains(concern));
            let (words, tones): (Vec<_>, Vec<_>) = concerns
                .map(|&(concern, words, tone)| (machine.describe(concern, words), tone))
                .unzip();
            let status = tones.first().map(|&tone| Cell::name(&words.join(", ")).toned(tone));
            table.row([
                Cell::name(&machine.machine),
                status.unwrap_or_else(|| Cell::name("fine").toned(Tone::Good)),
                Cell::text(machine.person.as_deref().unwrap_or_default()),
                machine.last_heard.map_or_else(
                    || Cell::name(if machine.log.is_some() { "" } else { "never" }),
                    Cell::time,
                ),
                Cell::name(&machine.policy_name()),
            ]);
        }
        let fine = self.logs.iter().filter(|machine| machine.concerns.is_empty()).count();
        let troubled = CONCERNS.iter().filter_map(|(concern, words, _)| {
            let machines = self.concerned.get(concern).filter(|machines| !machines.is_empty())?;
            Some(format!(", {} {words}", count(machines.len() as u64)))
        });
        let (total, troubled) =
            (counted(self.logs.len() as u64, "machine"), troubled.collect::<String>());
        table.note(format!("{total}: {} fine{troubled}.", count(fine as u64)));
        if self.keys_enrolled == 0 {
            table.note(crate::NO_KEYS);
        }
        table
    }
}

impl Machine {
    /// Where the expected file is handed out as a managed policy, the same text as a user's policy
    /// is another policy: its user can switch it off.
    fn check_policy(&mut self, fleet_is_managed: bool) {
        if self.concerns.contains(&Concern::UnknownKey) {
            return;
        }
        let (posture, must_be_managed) =
            (self.latest.posture, fleet_is_managed || self.latest.was_managed);
        let fits = posture.is_some_and(|p| p.is_expected && (p.is_managed || !must_be_managed));
        self.concerns.extend((!fits).then_some(Concern::OtherPolicy));
        self.concerns.extend(posture.is_some_and(|p| !p.enforces).then_some(Concern::Observing));
    }

    fn check_release(&mut self, latest_serial: u64, now: Time) {
        let ReleaseLog { standing, has_left, .. } = &self.latest.releases;
        let refuses = standing.refusing().is_some();
        let concerns = [
            (Concern::Refusing, refuses),
            (Concern::Edited, standing.altered),
            (Concern::Unmanaged, *has_left),
            (Concern::Stale, standing.is_stale(now)),
            (Concern::Behind, standing.serial < latest_serial && !refuses && !has_left),
        ];
        self.concerns.extend(concerns.iter().filter(|(_, holds)| *holds).map(|(it, _)| *it));
    }

    fn policy_name(&self) -> String {
        match self.release.as_ref().filter(|release| release.serial > 0 && !release.altered) {
            Some(release) => release.name.clone(),
            None => format!("{:.8}", self.policy.as_deref().unwrap_or_default()),
        }
    }

    fn describe(&self, concern: Concern, words: &str) -> String {
        let refusal = self.release.as_ref().and_then(Standing::refusing);
        let details: Vec<&str> = match concern {
            Concern::Unwired => self.unwired_hosts.iter().map(String::as_str).collect(),
            Concern::Refusing => refusal.iter().map(|refusal| refusal.cause.as_str()).collect(),
            _ => Vec::new(),
        };
        if details.is_empty() {
            words.to_owned()
        } else {
            format!("{words} ({})", details.join(", "))
        }
    }

    fn of(
        copies: &[Verification],
        integrity: &Integrity,
        latest: &BTreeMap<String, Latest>,
    ) -> Option<Self> {
        let log = copies.first()?.log.as_ref()?;
        let latest = latest.get(log).cloned().unwrap_or_default();
        let (roster, signer) = (&integrity.roster, integrity.roster.signer(log));
        let shipped = roster.logs.get(log);
        let unknown = shipped.is_some() && signer.is_none() && !roster.keys.is_empty();
        let statuses =
            copies.iter().flat_map(|copy| &copy.problems).map(|problem| match problem.status {
                Status::BadCheckpoint if unknown => Concern::UnknownKey,
                Status::Forked => Concern::Forked,
                Status::Shorter => Concern::Shrunken,
                _ => Concern::Damaged,
            });
        let enforces = latest.posture.map(|posture| posture.enforces);
        Some(Self {
            machine: roster
                .machine(log)
                .or_else(|| latest.machine.clone())
                .unwrap_or_else(|| format!("log={log:.8}")),
            person: signer
                .and_then(|signer| signer.person.clone())
                .or_else(|| latest.person.clone()),
            log: Some(log.clone()),
            receipts: copies.iter().map(|copy| copy.receipts + copy.skipped).max().unwrap_or(0),
            last_heard: shipped.and_then(|shipped| shipped.heard).or(latest.at),
            policy: latest.policies.last().cloned(),
            release: latest.releases.has_any().then(|| latest.releases.standing.clone()),
            mode: enforces.map(|enforces| if enforces { Mode::Enforce } else { Mode::Observe }),
            unwired_hosts: latest.health.unwired_hosts.clone(),
            concerns: statuses.collect(),
            latest,
        })
    }
}
