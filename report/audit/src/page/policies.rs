//! The policies that were in force, each across the whole fleet.

use std::collections::BTreeSet;

use tallygate_core::release::Standing;
use tallygate_core::{Mode, Time};
use tallygate_policy::Policy;
use tallygate_receipts::Store;
use tallygate_view::page::{Cell, Page, Table, Tone, count, counted};

use super::events::Usage;
use super::exceptions::{Exceptions, Held};
use super::lists::{ASK_THE_LOG, Chain, Groups, Place, UNKNOWN, short};

const MOST_POLICIES: usize = 10_000;
/// How many releases are named beside one policy.
const NAMED: usize = 3;

#[derive(Default)]
pub(super) struct Policies {
    by_hash: Groups<String, InForce, MOST_POLICIES>,
    pub(super) exceptions: Exceptions,
    calls_by_mode: [u64; 2],
    /// The gate failed on these before it had a policy.
    calls_without_policy: u64,
}

struct InForce {
    /// A store that holds it, or else lacks it.
    store: Store,
    first: Time,
    last: Time,
    calls: u64,
    machines: BTreeSet<u32>,
    releases: BTreeSet<String>,
    /// As its receipts give it, for where the policy itself is missing.
    mode: Option<Mode>,
    /// `None` while the policy cannot be read.
    exceptions: Option<Held>,
}

/// As much of a hash as tells policies apart, and as the commands take.
pub(super) fn abridged(hash: &str) -> String {
    format!("{hash:.12}")
}

impl Policies {
    pub(super) fn add_calls(
        &mut self,
        store: &Store,
        hash: &str,
        usage: &Usage,
        chain: &Chain,
        release: &Standing,
    ) {
        if hash.is_empty() {
            self.calls_without_policy += usage.calls;
            return;
        }
        self.calls_by_mode[usize::from(usage.mode == Some(Mode::Enforce))] += usage.calls;
        self.note(store, hash, [usage.first, usage.last], chain, release);
        let mut policy = self.by_hash.all.get_mut(hash);
        if let Some(policy) = &mut policy {
            policy.calls += usage.calls;
            policy.mode = policy.mode.max(usage.mode);
        }
        let held = policy.and_then(|policy| policy.exceptions.as_ref());
        self.exceptions.add_calls(held, usage, chain);
    }

    /// A change has named this policy, which may never judge a call.
    pub(super) fn add_mention(
        &mut self,
        store: &Store,
        hash: &str,
        place: &Place,
        release: &Standing,
    ) {
        self.note(store, hash, [place.at; 2], &place.chain, release);
    }

    fn note(
        &mut self,
        store: &Store,
        hash: &str,
        [first, last]: [Time; 2],
        chain: &Chain,
        release: &Standing,
    ) {
        let new = || InForce {
            store: store.clone(),
            exceptions: load(store, hash).map(|policy| self.exceptions.add_policy(&policy)),
            first,
            last,
            calls: 0,
            machines: BTreeSet::new(),
            releases: BTreeSet::new(),
            mode: None,
        };
        let Some(policy) = self.by_hash.entry(short(hash), new) else {
            return self.exceptions.note_unread_policy();
        };
        (policy.first, policy.last) = (policy.first.min(first), policy.last.max(last));
        policy.machines.insert(chain.machine_number);
        if release.serial > 0 {
            let by_hand = if release.altered { ", changed by hand" } else { "" };
            policy.releases.insert(format!("{}{by_hand}", short(&release.name)));
        }
        // One more than is named shows that there are more.
        if policy.releases.len() > NAMED + 1 {
            policy.releases.pop_last();
        }
        match &policy.exceptions {
            Some(held) => self.exceptions.add_machine(held, chain),
            None => self.exceptions.note_unread_policy(),
        }
    }

    /// The two policies that came into force last, for the examples of commands.
    pub(super) fn latest_hashes(&self) -> [String; 2] {
        let latest = self.by_hash.foremost(|_, it| it.exceptions.as_ref().map(|_| it.first));
        // A policy that can be read has its hash for a name, so no other text gets into a command.
        let mut hashes =
            latest.iter().filter(|(_, it)| it.exceptions.is_some()).map(|(hash, _)| abridged(hash));
        let newer = hashes.next().unwrap_or_else(|| "HASH".into());
        [hashes.next().unwrap_or_else(|| "OTHER_HASH".into()), newer]
    }

    pub(super) fn page(&self) -> Page {
        let mut page = Page::new();
        let [observed, enforced] = self.calls_by_mode;
        page.sentence(format!(
            "Policies in force: {}. Calls judged in `enforce` mode: {}. Calls judged in `observe` mode: {}.",
            self.by_hash.number(),
            count(enforced),
            count(observed)
        ));
        if self.calls_without_policy > 0 {
            let calls = counted(self.calls_without_policy, "call");
            page.alarm(format!("On {calls} the gate failed before it had a policy."));
        }
        let columns =
            ["Policy", "Release", "Mode", "Rules enforced", "First", "Last", "Machines", "Calls"];
        let mut table = Table::new("Policies, by first use", &columns);
        let mut listed = self.by_hash.foremost(|_, policy| policy.calls);
        listed.sort_by_key(|(_, policy)| policy.first);
        for (hash, in_force) in listed {
            let policy = load(&in_force.store, hash);
            let mut releases: Vec<&str> = in_force.releases.iter().map(String::as_str).collect();
            releases.iter_mut().skip(NAMED).for_each(|name| *name = "and others");
            table.row([
                Cell::name(&abridged(hash)),
                Cell::text(&releases.join("; ")),
                mode_cell(policy.as_ref(), in_force.mode),
                Cell::text(&policy.as_ref().map_or_else(
                    || format!("{UNKNOWN}: the policy cannot be read"),
                    enforced_rules,
                )),
                Cell::time(in_force.first),
                Cell::time(in_force.last),
                Cell::count(in_force.machines.len() as u64),
                Cell::count(in_force.calls),
            ]);
        }
        if !table.is_empty() {
            table.note("A policy is all the layers on a machine: the fleet's release, the person's own file and the project's. So one release can be part of many.");
        }
        self.by_hash.note_the_rest(&mut table, "with the most calls", ASK_THE_LOG);
        page.table(table);
        page
    }
}

pub(super) fn load(store: &Store, hash: &str) -> Option<Policy> {
    Policy::from_snapshot(&store.policy(hash).ok()?).ok()
}

fn mode_cell(policy: Option<&Policy>, recorded: Option<Mode>) -> Cell {
    match policy.map(|policy| policy.settings().mode).or(recorded) {
        _ if policy.is_some_and(|it| it.suspended_by().is_some()) => {
            Cell::name("suspended").toned(Tone::Bad)
        }
        Some(Mode::Enforce) => Cell::name(Mode::Enforce.as_str()).toned(Tone::Good),
        Some(mode) => Cell::name(mode.as_str()).toned(Tone::Warn),
        None => Cell::name(UNKNOWN),
    }
}

/// `40 of 52: guard (31), self (9)`. A rule counts once, however many layers have it.
fn enforced_rules(policy: &Policy) -> String {
    let rules = policy.rules();
    let all: BTreeSet<&str> = rules.iter().map(|rule| &*rule.id).collect();
    let enforced = rules.iter().filter(|rule| rule.mode == Some(Mode::Enforce));
    let enforced: BTreeSet<&str> = enforced.map(|rule| &*rule.id).collect();
    let packs: Vec<_> = enforced.iter().filter_map(|id| id.split('.').next()).collect();
    let packs =
        packs.chunk_by(|a, b| a == b).map(|alike| format!("{} ({})", alike[0], alike.len()));
    match enforced.len() {
        0 => format!("0 of {}", all.len()),
        some => format!("{some} of {}: {}", all.len(), Vec::from_iter(packs).join(", ")),
    }
}
