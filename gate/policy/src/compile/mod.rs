//! From policy files to the form in which they are decided.

mod cases;
mod contract;
mod files;
mod modes;
pub(crate) mod programs;
mod refills;
mod settings;
mod unit;

pub(crate) use files::{Files, Merged, packs_of};
pub(crate) use modes::exception_id;
pub(crate) use settings::NEEDS_TRUST;
use tallygate_core::{Layer, Time};

use crate::arena::ArenaWriter;
use crate::compiled::Head;
use crate::problem::{Flaw, Problem, Severity};
use crate::routes::BuiltInRoutes;
use crate::{LoadError, Policy, Source};

impl Policy {
    /// With no sources, this is the built-in default. A broken policy of an untrusted project is
    /// left out, and [`Self::warnings`] says so.
    pub fn load(sources: &[Source]) -> Result<Self, LoadError> {
        let is_untrusted = |source: &Source| source.layer == Layer::Project && !source.trusted;
        match compile(&Files::read(sources), Vec::new()) {
            Err(error) if sources.iter().any(is_untrusted) => {
                let rest: Vec<Source> =
                    sources.iter().filter(|s| !is_untrusted(s)).cloned().collect();
                let warning = format!("The project's policy is ignored: {}", error.summary());
                compile(&Files::read(&rest), vec![warning])
            }
            loaded => loaded,
        }
    }

    /// The errors in the sources, and what is doubtful in them at `now`.
    #[doc(hidden)]
    pub fn check(sources: &[Source], now: Time) -> Vec<Problem> {
        let files = Files::read(sources);
        let (policy, mut flaws) = build(&files, Vec::new());
        let is_sound = flaws.iter().all(|flaw| flaw.severity != Severity::Error);
        if let Some(policy) = policy.filter(|_| is_sound) {
            for (unit, layer) in policy.head.units.iter().zip(files.merged()) {
                flaws.extend(refills::doubts(&policy.arena, unit, &layer.policy));
            }
        }
        for file in &files.layers {
            let exceptions =
                file.policy.list("exception").iter().map(|item| (item, "this exception"));
            let mandate = file.policy.get("mandate").map(|item| (item, "the mandate"));
            for (item, what) in exceptions.chain(mandate) {
                let has_expired = item.parsed("expires").is_some_and(|end: Time| end <= now);
                let end = item.get("expires").filter(|_| has_expired);
                flaws.extend(end.map(|end| Flaw::warning(end.span, format!("{what} has expired"))));
            }
        }
        files.problems(flaws)
    }
}

pub(crate) fn compile(files: &Files, warnings: Vec<String>) -> Result<Policy, LoadError> {
    let (policy, mut flaws) = build(files, warnings);
    flaws.retain(|flaw| flaw.severity == Severity::Error);
    match policy {
        Some(policy) if flaws.is_empty() => Ok(policy),
        _ => Err(LoadError { problems: files.problems(flaws), suspends: files.suspends(|_| true) }),
    }
}

fn build(files: &Files, mut warnings: Vec<String>) -> (Option<Policy>, Vec<Flaw>) {
    let mut flaws = files.flaws.clone();
    let mut arena = ArenaWriter::default();
    let merged = files.merged();
    let (mut units, mut rule_ids) = (Vec::new(), Vec::new());
    let mut found = Vec::new();
    for layer in &merged {
        let unit = unit::compile(files, layer, &units, &mut rule_ids, &mut arena, &mut found);
        units.push(unit);
    }
    let settings = settings::resolve(files, &merged, &units, &mut found, &mut warnings);
    // Past a syntax error parts are lost, whose absence would only give misleading faults.
    let is_toml = |file| !files.flaws.iter().any(|flaw| flaw.span.file == file && flaw.is_syntax);
    flaws.extend(found.into_iter().filter(|flaw| is_toml(flaw.span.file)));

    let routes = BuiltInRoutes::compile(files, &mut arena, &mut flaws);
    let origin = arena.add(&files.origin().pack());
    let head = Head { semantics: files.semantics, settings, units, routes, warnings, origin };
    (Policy::open(arena.finish(&head)), flaws)
}
