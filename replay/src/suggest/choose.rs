//! Choosing among conditions: the narrowest that still takes a fair share of the noise away.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tallygate_core::Verdict;
use tallygate_core::text::one_line;
use tallygate_recheck::stored::LONGEST;

use super::conditions::{Condition, Width, describing, quoted};
use super::exception::{Exception, Terms};
use super::hits::{Hit, NoisyRule};

const EXCEPTIONS_PER_RULE: usize = 3;
/// A condition is wide enough if it lifts one in this many of the hits that are left.
const FAIR_SHARE: usize = 4;
/// Trying a condition loads a policy, so only the likeliest are tried.
const MOST_TRIES: usize = 40;

pub(super) fn exceptions(noisy: &NoisyRule, min_hits: usize, terms: &Terms) -> Vec<Exception> {
    let mut described: BTreeMap<Condition, BTreeSet<usize>> = BTreeMap::new();
    for (number, hit) in noisy.sample.iter().enumerate() {
        for condition in describing(&hit.stored()) {
            described.entry(condition).or_default().insert(number);
        }
    }
    let mut left: BTreeSet<usize> = (0..noisy.sample.len()).collect();
    let mut chosen = Vec::new();
    while chosen.len() < EXCEPTIONS_PER_RULE {
        let likely = ranked(&described, &left, min_hits).into_iter().take(MOST_TRIES);
        let mut working = likely.filter_map(|(condition, numbers)| {
            let hits: Vec<&Hit> = numbers.iter().map(|&number| &noisy.sample[number]).collect();
            let exception = exception_for(&noisy.rule, condition, &hits, terms);
            // What is blocked is never routine enough to be excused by its kind.
            let is_modest = exception.verdict != Verdict::Block || condition.width == Width::Call;
            (is_modest && count_lifted(&exception, &hits) >= min_hits)
                .then_some((exception, numbers))
        });
        let Some((exception, numbers)) = working.next() else { break };
        left.retain(|number| !numbers.contains(number));
        chosen.push(exception);
    }
    chosen
}

/// The conditions that describe enough of the hits that are `left`, best first.
fn ranked<'a>(
    described: &'a BTreeMap<Condition, BTreeSet<usize>>,
    left: &BTreeSet<usize>,
    min_hits: usize,
) -> Vec<(&'a Condition, BTreeSet<usize>)> {
    let among_left = described.iter().map(|(condition, numbers)| (condition, numbers & left));
    let mut ranked: Vec<_> = among_left.filter(|(_, numbers)| numbers.len() >= min_hits).collect();
    ranked.sort_by_key(|(condition, numbers)| {
        (numbers.len() * FAIR_SHARE < left.len(), condition.width, Reverse(numbers.len()))
    });
    ranked
}

/// The exception is confined to one project if all of `hits` are in it.
fn exception_for(rule: &str, condition: &Condition, hits: &[&Hit], terms: &Terms) -> Exception {
    let (mut verdict, mut layers, mut projects) =
        (Verdict::Escalate, BTreeSet::new(), BTreeSet::new());
    let mut targets: BTreeMap<String, usize> = BTreeMap::new();
    for stored in hits.iter().map(|hit| hit.stored()) {
        for finding in stored.findings().iter().filter(|finding| finding.rule == rule) {
            verdict = verdict.max(finding.verdict);
            layers.insert(finding.layer);
        }
        let is_placed = stored.facts.0.contains_key("workspace");
        projects.insert(stored.project.rsplit('/').next().filter(|_| is_placed).map(quoted));
        *targets.entry(one_line(&stored.call.target(), LONGEST)).or_default() += 1;
    }
    let when = match Vec::from_iter(projects).as_slice() {
        [Some(name)] => format!("{} && workspace.project.basename() == {name}", condition.text),
        _ => condition.text.clone(),
    };
    let example = targets.into_iter().max_by_key(|(_, calls)| *calls).unwrap_or_default().0;
    let is_wide = condition.width == Width::Kind;
    Exception {
        rule: rule.to_owned(),
        verdict,
        layers,
        when,
        is_wide,
        terms: terms.clone(),
        example,
    }
}

fn count_lifted(exception: &Exception, hits: &[&Hit]) -> usize {
    let under_one_policy = hits.chunk_by(|a, b| Arc::ptr_eq(&a.policy, &b.policy));
    let lifted = under_one_policy.filter_map(|hits| {
        let pasted = exception.pasted_into(&hits.first()?.policy)?;
        Some(hits.iter().filter(|hit| exception.lifts(&pasted, &hit.stored()).is_some()).count())
    });
    lifted.sum()
}
