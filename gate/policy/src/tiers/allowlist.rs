//! Whether the allowlist admits every command of a line.

use tallygate_core::effects::Run;
use tallygate_core::{Excused, Layer, paths};

use super::shape::{Shape, fits, line_of, shapes, spells};
use super::table::{Allowance, Table, Tier};
use crate::decide::Scope;
use crate::expr::Stop;
use crate::glob;

/// An entry that has not expired.
struct Candidate<'t> {
    entry: &'t Allowance,
    shapes: Vec<Shape>,
    /// Its folder's glob, absolute.
    folder: Option<String>,
}

/// Notes the entries that admit the call in its decision, or else says what none admits.
pub(super) fn admit(
    scope: &mut Scope<'_>,
    table: &Table,
    tier: Tier,
) -> Result<Result<(), String>, Stop> {
    let (effects, cwd) = (scope.effects, scope.call.cwd.as_str());
    let candidates = candidates(scope, table)?;
    let command = scope.command()?;
    let command = command.text()?.trim();
    let listed: usize = table.allow.iter().map(|entry| entry.command.len()).sum();
    scope.spend(command.len() * listed / 16)?;

    let verbatim =
        |c: &&Candidate<'_>| spells(c.entry.command.trim(), command) && c.applies_in(cwd);
    let used = match candidates.iter().find(verbatim) {
        Some(candidate) => Ok(vec![candidate.entry]),
        None if effects.runs.is_empty() || !effects.unreadable.is_empty() => {
            Err("what it would run cannot be told".into())
        }
        // An entry that admits a script admits what that starts.
        None => cover(&candidates, effects.own_runs(), cwd),
    };
    Ok(used.map(|used| note(scope, table, tier, &used)))
}

fn candidates<'t>(scope: &mut Scope<'_>, table: &'t Table) -> Result<Vec<Candidate<'t>>, Stop> {
    let now = scope.call.at;
    let current = table.allow.iter().filter(|entry| entry.expires.is_none_or(|end| now < end));
    let mut absolute = |folder: &String| -> Result<String, Stop> {
        if folder.starts_with(['/', '*']) {
            return Ok(folder.clone());
        }
        let (base, rest) =
            glob::below("~", folder).map_or((".", folder.as_str()), |rest| ("~", rest));
        Ok(paths::under(&glob::escape(&scope.absolute(base)?), rest))
    };
    let candidate = |entry: &'t Allowance| {
        let folder = entry.folder.as_ref().map(&mut absolute).transpose()?;
        Ok(Candidate { entry, shapes: shapes(&entry.command), folder })
    };
    current.map(candidate).collect()
}

/// The entries that admit `runs` from first to last.
fn cover<'t>(
    candidates: &[Candidate<'t>],
    runs: &[Run],
    cwd: &str,
) -> Result<Vec<&'t Allowance>, String> {
    let mut used: Vec<&Candidate<'t>> = Vec::new();
    let mut rest = runs;
    while let [run, ..] = rest {
        let named_inside =
            |c: &&Candidate<'_>| c.shapes.iter().any(|shape| shape.names_inside(run));
        if !run.via.is_empty() && used.last().is_some_and(named_inside) {
            rest = &rest[1..];
            continue;
        }
        let admitting = candidates.iter().filter(|candidate| candidate.admits(rest, cwd));
        let best = admitting
            .max_by_key(|candidate| (candidate.shapes.len(), candidate.entry.command.len()));
        let best = best.ok_or_else(|| unlisted(run))?;
        rest = &rest[best.shapes.len()..];
        used.push(best);
    }
    Ok(used.into_iter().map(|candidate| candidate.entry).collect())
}

fn unlisted(run: &Run) -> String {
    let redirects =
        run.redirects.iter().map(|redirect| format!(" {}{}", redirect.op, redirect.target));
    let line = line_of(run) + &redirects.collect::<String>();
    format!("no entry of the allowlist admits `{}`", line.trim())
}

impl Candidate<'_> {
    /// Whether its commands are the first of `runs`.
    fn admits(&self, runs: &[Run], cwd: &str) -> bool {
        let admits = |(shape, run): (&Shape, &Run)| {
            shape.admits(run)
                && self.applies_in(if run.folder.is_empty() { cwd } else { &run.folder })
        };
        (1..=runs.len()).contains(&self.shapes.len()) && self.shapes.iter().zip(runs).all(admits)
    }

    fn applies_in(&self, folder: &str) -> bool {
        let is_known = folder != Run::UNKNOWN_FOLDER;
        self.folder.as_ref().is_none_or(|glob| is_known && fits(glob, &paths::normal(folder)))
    }
}

/// How receipts name the entry with this command.
pub(crate) fn allowance_id(command: &str) -> String {
    format!("allow {command}")
}

fn note(scope: &mut Scope<'_>, table: &Table, tier: Tier, used: &[&Allowance]) {
    let rule = match tier {
        Tier::Irreversible => Some("tiers.irreversible"),
        Tier::External => Some("tiers.external"),
        _ => None,
    };
    for (rule, entry) in used.iter().filter_map(|entry| Some((rule?, entry))) {
        let mut excused = Excused::default();
        (excused.rule, excused.exception) = (rule.into(), allowance_id(&entry.command));
        (excused.reason, excused.owner) = (entry.note.clone(), entry.approver.clone());
        if !scope.excused.contains(&excused) {
            scope.excused.push(excused);
        }
    }
    let forbids = |(layer, table): &(Layer, serde_json::Value)| {
        *layer == Layer::Managed && table["skip_prompt"] == false
    };
    scope.skips_prompt = table.skip_prompt
        && scope.unit.layer != Layer::Project
        && !scope.policy.tables("tiers").iter().any(forbids);
}
