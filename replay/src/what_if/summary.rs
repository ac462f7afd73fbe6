//! The what-if's result. Serialised, it is the JSON, so no field is renamed or removed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use serde::Serialize;
use tallygate_analysis::Integrity;
use tallygate_core::Layer;
use tallygate_policy::PolicyChange;
use tallygate_policy::Source;
use tallygate_recheck::stored::{Example, Range};
use tallygate_view::page::{Cell, Page, Table, Tone, count, counted};

use super::Logs;
use super::actions::{ActionCounts, ActionTally, Actions, Maker};
use super::judge::{Change, Comparison, Detail};

const EXAMPLES_KEPT: usize = 10;
const GROUPS_SHOWN: usize = 20;

#[derive(Default)]
pub(super) struct Tally {
    all: Counts,
    counterfactual: Counts,
    pub(super) actions: ActionTally,
    calls_without_body: u64,
    policy_changes: BTreeSet<PolicyChange>,
    groups: BTreeMap<Cause, Calls>,
}

#[derive(Default, Serialize)]
struct Counts {
    calls: u64,
    loosened: u64,
    tightened: u64,
    unknown: u64,
    freed: u64,
    unchanged: u64,
}

/// What the calls of one group have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Cause {
    change: Change,
    rules: Vec<String>,
    /// The names of the missing facts. Their subjects, such as paths, are in the examples.
    missing_facts: Vec<String>,
    was: Range,
    now: Range,
}

#[derive(Default, Serialize)]
struct Calls {
    calls: u64,
    counterfactual: u64,
    /// The first few calls of the group.
    examples: Vec<Instance>,
}

#[derive(Serialize)]
struct Instance {
    #[serde(flatten)]
    call: Example,
    missing_facts: Vec<String>,
    counterfactual: bool,
}

#[derive(Serialize)]
struct Group {
    #[serde(flatten)]
    cause: Cause,
    #[serde(flatten)]
    calls: Calls,
}

/// What another policy would have changed. Serialised, it is the object that `--format json` prints.
#[derive(Serialize)]
pub struct WhatIf {
    policy: String,
    #[serde(skip)]
    layer: Layer,
    #[serde(flatten)]
    all: Counts,
    /// The unknown calls that would be loosened if their unknowns turned out well.
    may_loosen: u64,
    counterfactual: Counts,
    effects: Actions,
    /// The calls whose body or policy is gone. Only their chain lines were looked at.
    calls_without_body: u64,
    /// How totals by key were counted, where that matters.
    logs: Option<Logs>,
    /// What the policy changes in the latest one of any log.
    policy_changes: Vec<PolicyChange>,
    /// Loosened first, and the largest first within each kind.
    groups: Vec<Group>,
    #[serde(flatten)]
    integrity: Integrity,
}

impl Counts {
    fn add(&mut self, change: Change) {
        self.calls += 1;
        match change {
            Change::Loosened => self.loosened += 1,
            Change::Tightened => self.tightened += 1,
            Change::Unknown => self.unknown += 1,
            Change::Freed => self.freed += 1,
            Change::Unchanged => self.unchanged += 1,
        }
    }
}

impl Tally {
    pub(super) fn note_changes(&mut self, changes: &[PolicyChange]) {
        self.policy_changes.extend(changes.iter().cloned());
    }

    pub(super) fn add(&mut self, log: &str, comparison: Comparison, counterfactual: bool) {
        let Comparison { change, was, now, missing, .. } = comparison;
        self.all.add(change);
        if counterfactual {
            self.counterfactual.add(change);
        }
        self.calls_without_body += u64::from(comparison.session_change.is_none());
        let Some(Detail { mut call, rules }) = comparison.detail.map(|detail| *detail) else {
            return;
        };
        let mut missing_facts: Vec<String> =
            missing.iter().map(|fact| kind_of(fact).to_owned()).collect();
        missing_facts.dedup();
        let calls =
            self.groups.entry(Cause { change, rules, missing_facts, was, now }).or_default();
        calls.calls += 1;
        calls.counterfactual += u64::from(counterfactual);
        if calls.examples.len() < EXAMPLES_KEPT {
            log.clone_into(&mut call.log);
            calls.examples.push(Instance { call, missing_facts: missing, counterfactual });
        }
    }
}

/// A fact's key without a subject that differs from call to call, such as a path.
fn kind_of(fact: &str) -> &str {
    fact.split_once(':').filter(|(_, subject)| subject.contains('/')).map_or(fact, |(name, _)| name)
}

impl WhatIf {
    pub(super) fn new(
        tally: Tally,
        candidate: &Source,
        logs: Option<Logs>,
        integrity: Integrity,
        name_of: impl FnMut(&Maker) -> String,
    ) -> Self {
        let Tally { all, counterfactual, actions, calls_without_body, policy_changes, groups } =
            tally;
        let mut groups: Vec<Group> =
            groups.into_iter().map(|(cause, calls)| Group { cause, calls }).collect();
        groups.sort_by_key(|group| (group.cause.change, Reverse(group.calls.calls)));
        let may_loosen = |group: &&Group| {
            group.cause.change == Change::Unknown
                && group.cause.now.at_least < group.cause.was.at_most
        };
        let may_loosen = groups.iter().filter(may_loosen).map(|group| group.calls.calls).sum();
        Self {
            policy: candidate.path.clone(),
            layer: candidate.layer,
            all,
            may_loosen,
            counterfactual,
            effects: actions.finish(name_of),
            calls_without_body,
            logs,
            policy_changes: policy_changes.into_iter().collect(),
            groups,
            integrity,
        }
    }

    /// Whether some call is sure to get a milder verdict than its receipt's.
    fn loosens(&self) -> bool {
        self.all.loosened > 0
    }

    /// Whether some call that the gate stopped or asked about would pass, as when a rule is only observed.
    fn lifts_stops(&self) -> bool {
        self.effects.all.newly_passed > 0
    }

    /// For each rule, how often it is sure to be milder than the receipts say: in its verdict, or in
    /// no longer acting.
    pub fn leniency(&self) -> BTreeMap<&str, u64> {
        let loosened = self.groups_of(Change::Loosened).flat_map(|group| {
            group.cause.rules.iter().map(|rule| (rule.as_str(), group.calls.calls))
        });
        let mut by_rule = BTreeMap::new();
        for (rule, calls) in loosened.chain(self.effects.lifted()).filter(|(_, calls)| *calls > 0) {
            *by_rule.entry(rule).or_default() += calls;
        }
        by_rule
    }

    /// The calls that may be loosened, for all that the receipts tell.
    pub fn may_loosen(&self) -> u64 {
        self.may_loosen
    }

    pub fn integrity(&self) -> &Integrity {
        &self.integrity
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        let verified = self.integrity.conclude();
        if self.loosens() { ExitCode::FAILURE } else { verified }
    }

    pub fn page(&self) -> Page {
        let mut page = Page::new();
        self.integrity.warn_on(&mut page);
        let Counts { calls, loosened, tightened, unknown, .. } = self.all;
        if calls == 0 {
            page.sentence("There are no calls to try the policy on.");
            return page;
        }
        let [loosened, tightened, unknown] = [loosened, tightened, unknown].map(count);
        let verdicts = format!(
            "Of {}: {loosened} loosened, {tightened} tightened, {unknown} unknown",
            counted(calls, "call")
        );
        let actions = self.effects.describe(calls);
        let leads_with_actions = self.leads_with_actions();
        let [first, second] =
            if leads_with_actions { [actions, verdicts] } else { [verdicts, actions] };
        page.headline(first);
        page.sentence(format!("{second}."));
        page.sentence(format!("Decided again under {}.", self.policy));
        self.extent().into_iter().for_each(|sentence| page.sentence(sentence));
        match self.logs {
            Some(Logs::Merged) => page.sentence(
                "Totals by key count across all logs, merged by time. If each machine counts for \
                 itself, as laptops do, add `--apart`.",
            ),
            Some(Logs::Apart) => page.sentence(
                "Totals by key count in each log apart, and across the logs of replicas that shared them.",
            ),
            None => {}
        }
        if self.calls_without_body > 0 {
            page.sentence(format!(
                "For {} without a body, only a change of mode of the rules on their chain lines is \
                 counted. What new or changed rules and exceptions would do needs bodies.",
                counted(self.calls_without_body, "call")
            ));
        }
        let mut tables = [
            self.policy_table(),
            self.changed(Change::Loosened, "Loosened"),
            self.effects.stopped_by_rule(),
            self.effects.stopped_by_person(),
            self.effects.passed(),
        ];
        if leads_with_actions {
            tables.rotate_left(1);
        }
        tables.into_iter().for_each(|table| page.table(table));
        page.table(self.changed(Change::Tightened, "Tightened"));
        page.table(self.unknown());
        page.table(self.freed());
        page.table(self.totals());
        page.sentence(format!("{}.", self.integrity.describe()));
        page
    }

    /// A change of modes changes no verdict, so a count of verdicts would say that nothing happens.
    fn leads_with_actions(&self) -> bool {
        let acts_otherwise = self.effects.all.interruptions() > 0 || self.lifts_stops();
        self.all.loosened + self.all.tightened == 0 && (acts_otherwise || self.changes_only_modes())
    }

    fn changes_only_modes(&self) -> bool {
        !self.policy_changes.is_empty() && self.policy_changes.iter().all(PolicyChange::is_of_mode)
    }

    fn extent(&self) -> Option<&'static str> {
        if self.changes_only_modes() {
            Some("It changes only modes.")
        } else if self.policy_changes.is_empty() && self.calls_without_body == 0 {
            Some("It is the same as the latest recorded policy.")
        } else {
            None
        }
    }

    fn policy_table(&self) -> Table {
        let mut table = Table::new("What the policy changes", &["Policy", "Change"]).wrapping();
        for (layer, words) in PolicyChange::phrases(&self.policy_changes) {
            let layer = layer.map_or("any", |layer| layer.as_str());
            table.row([Cell::name(layer), Cell::text(&words)]);
        }
        table.limit_for_reading(GROUPS_SHOWN);
        table
    }

    fn groups_of(&self, change: Change) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(move |group| group.cause.change == change)
    }

    fn changed(&self, change: Change, title: &str) -> Table {
        let mut table = Table::new(title, &["Rule", "Was", "Now", "Calls", "Example"]);
        for Group { cause, calls } in self.groups_of(change) {
            let rules = Cell::name(&cause.rules.join(", "));
            table.row([
                rules,
                range(cause.was),
                range(cause.now),
                Cell::count(calls.calls),
                calls.example(),
            ]);
        }
        table.limit(GROUPS_SHOWN);
        table
    }

    fn freed(&self) -> Table {
        let mut table = self.changed(Change::Freed, "Freed");
        if self.all.freed > 0 {
            table.note("These fare better only because an earlier call would not have run.");
        }
        table
    }

    fn unknown(&self) -> Table {
        let mut table = Table::new("Unknown", &["Missing fact", "Rule", "Calls", "Example"]);
        // Groups also differ in their verdicts, which this table does not show.
        let mut rows: Vec<(&Group, u64)> = Vec::new();
        for group in self.groups_of(Change::Unknown) {
            let is_alike = |other: &Cause| {
                other.missing_facts == group.cause.missing_facts && other.rules == group.cause.rules
            };
            match rows.iter_mut().find(|(first, _)| is_alike(&first.cause)) {
                Some((_, sum)) => *sum += group.calls.calls,
                None => rows.push((group, group.calls.calls)),
            }
        }
        for (Group { cause, calls }, sum) in rows {
            let [facts, rules] =
                [&cause.missing_facts, &cause.rules].map(|names| Cell::name(&names.join(", ")));
            table.row([facts, rules, Cell::count(sum), calls.example()]);
        }
        table.limit(GROUPS_SHOWN);
        if self.may_loosen > 0 {
            table.note(format!("{} of these may be loosened.", count(self.may_loosen)));
        }
        let lacks = |kind: &'static str| {
            move |group: &Group| group.cause.missing_facts.iter().any(|fact| fact.starts_with(kind))
        };
        let (lacks_body, lacks_sum) = (lacks("body:"), lacks("keyed:"));
        if self.groups_of(Change::Unknown).any(lacks_sum) {
            table.note(
                "`keyed:` sums need calls that are erased, unknown or in no log given here, or keys \
                 that were redacted.",
            );
        }
        if self.groups_of(Change::Unknown).any(lacks_body) {
            table.note("`body:` calls were erased, or shipped without `--bodies`.");
        }
        if !self.groups_of(Change::Unknown).all(|group| lacks_body(group) || lacks_sum(group)) {
            table.note(match self.layer {
                Layer::Managed => {
                    "To record what it needs from now on, release it with `--shadow`."
                }
                _ => {
                    "To record what it needs from now on, name this file as `shadow` in the policy."
                }
            });
        }
        table
    }

    fn totals(&self) -> Table {
        let (all, after) = (&self.all, &self.counterfactual);
        let mut table = Table::new("Totals", &["Result", "Calls", "Counterfactual"]);
        for (result, calls, counterfactual, tone) in [
            ("loosened", all.loosened, after.loosened, Tone::Bad),
            ("tightened", all.tightened, after.tightened, Tone::Warn),
            ("unknown", all.unknown, after.unknown, Tone::Warn),
            ("freed", all.freed, after.freed, Tone::Plain),
            ("unchanged", all.unchanged, after.unchanged, Tone::Good),
        ] {
            let tone = if calls > 0 { tone } else { Tone::Plain };
            table.row([
                Cell::name(result).toned(tone),
                Cell::count(calls),
                Cell::count(counterfactual),
            ]);
        }
        let ActionCounts { newly_stopped, newly_asked, newly_passed, .. } = self.effects.all;
        if newly_stopped + newly_asked + newly_passed > 0 {
            table.note(format!(
                "With its modes, the gate would newly have stopped {}, asked about {} and passed {}. \
                 What follows such a call in its session is counterfactual: the agent would have \
                 acted differently.",
                counted(newly_stopped, "call"),
                count(newly_asked),
                count(newly_passed),
            ));
        } else if all.tightened > 0 {
            table.note("With its modes, the gate would have acted as it did. `--enforce` tries it enforced.");
        }
        table
    }
}

impl Calls {
    fn example(&self) -> Cell {
        self.examples.first().map_or_else(Cell::blank, |example| Cell::code(&example.call.target))
    }
}

fn range(range: Range) -> Cell {
    if range.is_certain() {
        return Cell::verdict(range.at_least);
    }
    Cell::name(&format!("{}?", range.at_most))
}
