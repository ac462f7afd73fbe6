//! For each rule: what it hit, and how long the policies that hold it were in force.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use chrono::NaiveDate;
use tallygate_core::text::one_line;
use tallygate_core::{Finding, Layer, Mode};
use tallygate_policy::RuleInfo;
use tallygate_view::Filter;

use super::digest::shown;
use super::names::Numbered;
use crate::UNKNOWN;
use crate::burden::{Experience, Span};
use crate::readiness::{Bearer, Observed, Readiness, Thresholds};
use crate::snapshots::Snapshot;
use crate::summary::{Example, Rule};

const EXAMPLES: usize = 10;

#[derive(Default)]
pub(super) struct RuleTally {
    /// The rule's hits among the calls that pass every filter.
    pub(super) matched: Rule,
    /// Its hits among all observed calls, since a filter on verdicts must not make it look quiet.
    pub(super) observed: Observed,
    pub(super) hits_by_person: BTreeMap<String, u64>,
    description: String,
    /// Whether some managed policy holds it. Unlike a project's, that is meant for every machine.
    is_managed: bool,
    days: BTreeSet<NaiveDate>,
}

impl RuleTally {
    /// Each person's hits, spread over the weeks in which both they and the rule were there.
    fn bearers(&self, people: &BTreeMap<String, Experience>) -> Vec<Bearer> {
        let of_rule = self.days.iter().copied().map(Span::of_day).reduce(Span::joined);
        let named = self.hits_by_person.iter().filter(|(person, _)| *person != UNKNOWN);
        let bearer = |(person, &hits): (&String, &u64)| {
            let span = people.get(person)?.span;
            let per_week = of_rule.map_or(span, |of_rule| span.within(of_rule)).per_week(hits);
            Some(Bearer { person: person.clone(), hits, per_week })
        };
        named.filter_map(bearer).collect()
    }

    pub(super) fn offer(&mut self, example: Example) {
        let examples = &mut self.matched.examples;
        let alike = |other: &Example| other.depends_on_work_tree == example.depends_on_work_tree;
        let same = examples.iter().position(|other| alike(other) && other.part == example.part);
        let is_full = examples.iter().filter(|other| alike(other)).count() >= EXAMPLES;
        if let Some(rival) = same.or_else(|| examples.iter().rposition(|e| is_full && alike(e))) {
            if examples[rival].at > example.at {
                return;
            }
            examples.remove(rival);
        }
        examples.insert(examples.partition_point(|other| other.at > example.at), example);
    }
}

/// How one policy was used in the log that is being read.
#[derive(Default)]
pub(super) struct PolicyUse {
    calls: u64,
    days: BTreeSet<NaiveDate>,
    pub(super) last_seq: Option<u64>,
}

impl PolicyUse {
    pub(super) fn count_call(&mut self, day: NaiveDate) {
        self.calls += 1;
        if self.days.last() != Some(&day) {
            self.days.insert(day);
        }
    }
}

#[derive(Default)]
pub(super) struct Rules {
    pub(super) rules: Numbered<String, RuleTally>,
    pub(super) policies: Numbered<String, PolicyUse>,
    /// The rules of each policy that could be read, with their modes.
    lists: BTreeMap<usize, BTreeMap<usize, Option<Mode>>>,
    /// The policies that have a managed layer, and how many logs end under one.
    managed: BTreeSet<usize>,
    managed_logs: u64,
}

impl Rules {
    /// Credits the calls of one log to the rules that saw them. Gives its policies, the latest last.
    pub(super) fn close_log(
        &mut self,
        snapshot: impl Fn(&str) -> Option<Rc<Snapshot>>,
    ) -> Vec<String> {
        let policies = self.policies.entries.iter_mut().map(|(_, used)| std::mem::take(used));
        let mut used: Vec<_> = policies.enumerate().filter(|(_, u)| u.last_seq.is_some()).collect();
        used.sort_by_key(|(_, used)| used.last_seq);

        let hashes = used.iter().map(|(policy, _)| self.policies.name(*policy));
        let hashes = hashes.filter(|hash| !hash.is_empty()).cloned().collect();
        let (mut latest_modes, mut latest) = (BTreeMap::new(), None);
        for (policy, used) in used {
            if !self.lists.contains_key(&policy)
                && let Some(snapshot) = snapshot(self.policies.name(policy))
                && let Some(loaded) = snapshot.policy()
            {
                let infos = loaded.rules();
                self.managed
                    .extend(infos.iter().any(|it| it.layer == Layer::Managed).then_some(policy));
                let list = self.list(infos);
                self.lists.insert(policy, list);
            }
            latest = self.lists.contains_key(&policy).then_some(policy).or(latest);
            for (&rule, &mode) in self.lists.get(&policy).into_iter().flatten() {
                latest_modes.insert(rule, mode);
                if mode.is_some() {
                    self.rules.value(rule).observed.calls += used.calls;
                    self.rules.value(rule).days.extend(&used.days);
                }
            }
        }
        self.managed_logs += u64::from(latest.is_some_and(|it| self.managed.contains(&it)));
        for (rule, mode) in latest_modes {
            let is_held = latest.is_some_and(|policy| self.lists[&policy].contains_key(&rule));
            if !is_held && self.rules.value(rule).is_managed {
                continue;
            }
            let observed = &mut self.rules.value(rule).observed;
            match mode {
                Some(Mode::Observe) => observed.observing_logs += 1,
                Some(Mode::Enforce) => observed.enforcing_logs += 1,
                None => observed.disabled_logs += 1,
            }
        }
        hashes
    }

    /// A rule that several layers hold has the strictest of their modes.
    fn list(&mut self, infos: Vec<RuleInfo>) -> BTreeMap<usize, Option<Mode>> {
        let mut list = BTreeMap::new();
        for info in infos {
            let rule = self.rules.number(&shown(&info.id));
            self.rules.value(rule).description = one_line(&info.description, 400);
            self.rules.value(rule).is_managed |= info.layer == Layer::Managed;
            let mode = list.entry(rule).or_default();
            *mode = info.mode.max(*mode);
        }
        list
    }

    /// `whole` is the days and calls of the report, which stand in for those of a rule that no
    /// policy lists.
    pub(super) fn finish(
        self,
        filter: &Filter,
        thresholds: &Thresholds,
        whole: (u64, u64),
        people: &BTreeMap<String, Experience>,
    ) -> (Vec<Rule>, Vec<Readiness>) {
        let (mut rules, mut readiness) = (Vec::new(), Vec::new());
        for (id, mut tally) in self.rules.entries.into_iter().filter(|(id, _)| filter.has_rule(id))
        {
            let bearers = tally.bearers(people);
            let mut observed = tally.observed;
            if tally.is_managed {
                count_logs_without(&mut observed, self.managed_logs);
            }
            observed.people_observed = people.len() as u64;
            observed.most_hit = bearers.iter().max_by_key(|it| it.hits).cloned();
            observed.most_often_hit =
                bearers.iter().max_by(|a, b| a.per_week.total_cmp(&b.per_week)).cloned();
            (observed.days, observed.people) = (tally.days.len() as u64, bearers.len() as u64);
            if observed.calls < observed.hits + observed.possible_hits {
                (observed.days, observed.calls) = whole;
            }
            let has_own_mode = ![Finding::ERROR, Finding::SUSPENDED].contains(&id.as_str());
            if has_own_mode && whole.1 > 0 && (filter.verdict.is_empty() || tally.matched.calls > 0)
            {
                readiness.push(thresholds.judge(&id, tally.description, observed));
            }
            if tally.matched.calls > 0 {
                tally.matched.examples.sort_by_key(|example| Reverse((example.at, example.seq)));
                rules.push(Rule { rule: id, ..tally.matched });
            }
        }
        rules.sort_by_cached_key(|r| (!r.verdicts.total(), !r.calls, r.rule.clone()));
        readiness
            .sort_by_cached_key(|r| (!r.observed.hits, !r.observed.possible_hits, r.rule.clone()));
        (rules, readiness)
    }
}

/// A managed rule that only some machines have is not yet enforced, and one that none has is off.
fn count_logs_without(observed: &mut Observed, managed_logs: u64) {
    let in_force = observed.enforcing_logs + observed.observing_logs;
    match in_force {
        0 => observed.disabled_logs += 1,
        _ => {
            observed.observing_logs +=
                managed_logs.saturating_sub(in_force + observed.disabled_logs)
        }
    }
}
