//! Runs the examples inside rules, and the scenarios of a policy.

mod history;
mod names;
mod world;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use chrono::TimeDelta;
use serde::Serialize;
use tallygate_core::text::one_line;
use tallygate_core::{Call, Decision, Finding, Layer, Time, Verdict};
use world::World;

use crate::compile::{self, Files};
use crate::decide::NOT_EVALUATED;
use crate::document::Item;
use crate::problem::Flaw;
use crate::{LoadError, Policy, Problem, Source, packs};

/// What would keep a rule from speaking, and so is left out when its examples run.
const SILENCERS: [&str; 3] = ["rules", "exception", "mandate.status"];

/// How the examples and scenarios of a policy went.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TestReport {
    pub examples: usize,
    pub scenarios: usize,
    /// Each points at the example or step that went wrong.
    pub failures: Vec<Problem>,
    /// The rules that lack an example that hits, or one that passes.
    pub untested: Vec<String>,
}

#[doc(hidden)]
impl Policy {
    /// Runs the examples and scenarios in the sources, and the examples of the packs that they load,
    /// on a pretend machine whose clock starts at `now`.
    pub fn test(sources: &[Source], now: Time) -> Result<TestReport, LoadError> {
        let files = Files::read(sources);
        let policy = compile::compile(&files, Vec::new())?;
        let mut tester = Tester { files: &files, now, report: TestReport::default() };
        for file in &files.layers {
            tester.examples(&file.policy, file.decided_as(), sources)?;
            for scenario in file.policy.list("scenario") {
                tester.scenario(scenario, &policy);
            }
        }
        for (pack, file) in &files.packs {
            let named = if pack == packs::GATE { String::new() } else { format!("{pack:?}") };
            let source = Source::new(Layer::User, pack, format!("packs = [{named}]"));
            tester.examples(file, Layer::User, &[source])?;
        }
        Ok(tester.report)
    }
}

struct Tester<'f> {
    files: &'f Files,
    now: Time,
    report: TestReport,
}

impl Tester<'_> {
    fn examples(&mut self, file: &Item, layer: Layer, sources: &[Source]) -> Result<(), LoadError> {
        let mut policies = HashMap::new();
        for (rule, constraint) in rules_in(file) {
            let (hits, passes) = (constraint.list("hits"), constraint.list("passes"));
            if hits.is_empty() || passes.is_empty() {
                self.report.untested.push(rule.clone());
            }
            for (example, must_hit) in
                hits.iter().map(|it| (it, true)).chain(passes.iter().map(|it| (it, false)))
            {
                let policy = match policies.entry(example.text("policy")) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => {
                        place.insert(unsilenced(sources, example.text("policy"))?)
                    }
                };
                self.report.examples += 1;
                if !self.knows_names_in([example], policy) {
                    continue;
                }
                let mut world = World::new(self.now);
                world.learn(example);
                let (call, decision) = world.decide(policy, example);
                if let Some(fault) = fault_of_example(&decision, (&rule, layer), must_hit) {
                    self.fail(example, format!("`{rule}` {fault} {}", describe(&call)), &decision);
                }
            }
        }
        Ok(())
    }

    fn scenario(&mut self, scenario: &Item, policy: &Policy) {
        self.report.scenarios += 1;
        if !self.knows_names_in([scenario].into_iter().chain(scenario.list("step")), policy) {
            return;
        }
        let mut world = World::new(self.now);
        world.learn(scenario);
        world.history.learn(scenario, None);
        for (step, number) in scenario.list("step").iter().zip(1..) {
            world.learn(step);
            let waited = TimeDelta::try_seconds(step.int("after").unwrap_or(0));
            world.now = waited.and_then(|by| world.now.checked_add_signed(by)).unwrap_or(world.now);
            let (call, decision) = world.decide(policy, step);
            let verdict = decision.verdict();
            let fault = match (step.parsed::<Verdict>("expect"), step.text("rule")) {
                (Some(expected), _) if expected != verdict => {
                    format!("is {verdict}, not {expected}")
                }
                (_, Some(rule)) if !decision.rules().contains(&rule) => {
                    format!("has no finding of `{rule}`")
                }
                _ => {
                    let approved =
                        verdict == Verdict::Escalate && step.flag("approved") == Some(true);
                    if verdict == Verdict::Allow || approved {
                        world.history.run(&call, &decision.advance, approved, step.flag("failed"));
                    }
                    continue;
                }
            };
            let name = scenario.text("name").unwrap_or_default();
            let message = format!("step {number} of \"{name}\" {fault}: {}", describe(&call));
            // The later steps would start from a session that is not the one meant.
            return self.fail(step, message, &decision);
        }
    }

    /// Fails the test for each total, rate or mark that it sets and the policy lacks.
    fn knows_names_in<'i>(
        &mut self,
        said: impl IntoIterator<Item = &'i Item>,
        policy: &Policy,
    ) -> bool {
        let before = self.report.failures.len();
        let flaws = said.into_iter().flat_map(|said| names::undeclared(said, policy));
        self.report.failures.extend(flaws.map(|flaw| self.files.locate(flaw)));
        self.report.failures.len() == before
    }

    fn fail(&mut self, item: &Item, message: String, decision: &Decision) {
        let found: Vec<String> = decision.findings.iter().map(summary).collect();
        let found = if found.is_empty() { "no rule objects".to_owned() } else { found.join("; ") };
        self.report.failures.push(self.files.locate(Flaw::error(item.span, message).help(found)));
    }
}

/// Each rule of a file, with its id.
pub(crate) fn rules_in(file: &Item) -> impl Iterator<Item = (String, &Item)> {
    file.list("contract").iter().flat_map(|contract| {
        let group = contract.text("id").unwrap_or_default();
        let rules = contract.list("constraint").iter();
        rules.map(move |rule| (format!("{group}.{}", rule.text("id").unwrap_or_default()), rule))
    })
}

fn unsilenced(sources: &[Source], overlay: Option<&str>) -> Result<Policy, LoadError> {
    let overlay = overlay.map(|text| Source {
        trusted: true,
        ..Source::new(Layer::Project, "an example's policy", text)
    });
    let mut files = Files::read(&sources.iter().cloned().chain(overlay).collect::<Vec<_>>());
    for file in files.layers.iter_mut().take(sources.len()) {
        SILENCERS.iter().for_each(|path| file.policy.remove(path));
    }
    compile::compile(&files, Vec::new())
}

/// An example proves nothing if its rule failed, lacked a fact or was never judged.
fn fault_of_example(
    decision: &Decision,
    (rule, layer): (&str, Layer),
    must_hit: bool,
) -> Option<&'static str> {
    let of = |id: &str| {
        decision.findings.iter().find(|finding| finding.rule == id && finding.layer == layer)
    };
    let is_refusal = |finding: &Finding| {
        finding.rule.strip_suffix("require").is_some_and(|contract| rule.starts_with(contract))
    };
    match of(rule) {
        Some(finding) if finding.reason.starts_with(NOT_EVALUATED) => Some("fails on"),
        Some(finding) if !finding.is_certain() => Some("lacks a fact to judge"),
        Some(_) => (!must_hit).then_some("should pass"),
        None if decision.findings.iter().any(is_refusal) => Some("is not judged on"),
        None => must_hit.then_some("should object to"),
    }
}

fn describe(call: &Call) -> String {
    format!("{} {}", call.tool, one_line(&call.target(), 100))
}

fn summary(finding: &Finding) -> String {
    let Finding { rule, reason, missing, .. } = finding;
    match finding.is_certain() {
        true => format!("{rule}: {reason}"),
        false => format!("{rule}: {reason} (unknown: {})", missing.join(", ")),
    }
}
