//! A call's tier under a layer's `[tiers]` table, for the pack of that name.

mod allowlist;
mod shape;
mod table;

pub(crate) use allowlist::allowance_id;
use serde_json::json;
use table::Table;
pub use table::Tier;
pub(crate) use table::check;
use tallygate_core::effects::{How, Target};
use tallygate_core::form::Role;

use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value};
use crate::glob;
use crate::library::{Entry, Library, covers, fits};

#[rustfmt::skip]
pub(crate) const LIBRARY: Library = Library { tables: &[table::KEY], entries: &[
    Entry::field("tool.rating", Type::record("rating"), "Its tier under `[tiers]`", rating),
    Entry::member("rating.tier", Type::TEXT, "`read`, `internal`, `draft`, `external` or `irreversible`"),
    Entry::member("rating.cause", Type::TEXT, "Why it has that tier"),
    Entry::member("rating.allowlisted", Type::BOOL, "Whether the allowlist admits all of it"),
]};

/// A tier, and why the call has it.
type Rating = (Tier, String);

fn rating<'a>(scope: &mut Scope<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let unset = Table::default();
    let table = scope.settings("tiers")?.unwrap_or(&unset);
    let (mut tier, mut cause) = table.tier_of(&scope.call.tool, scope.form.family);
    let mut allowlisted = false;
    match [flagged(scope, table)?, guarded(scope, table)?].into_iter().flatten().max() {
        Some(raised) if raised.0 >= tier => (tier, cause) = raised,
        None if scope.form.family == "command" => match allowlist::admit(scope, table, tier)? {
            Ok(()) => allowlisted = true,
            Err(unlisted) if tier >= Tier::External => cause = unlisted,
            Err(_) => {}
        },
        _ => {}
    }
    Ok(json!({ "tier": tier, "cause": cause, "allowlisted": allowlisted }).into())
}

/// The highest pattern that the command matches, as written or as it would run.
fn flagged(scope: &mut Scope<'_>, table: &Table) -> Result<Option<Rating>, Stop> {
    if !scope.form.has(Role::Command) || table.commands.is_empty() {
        return Ok(None);
    }
    let mut lines = vec![scope.command()?.text()?.to_owned()];
    lines.extend(scope.effects.runs.iter().map(|run| Value::Run(run).to_string()));
    let mut highest = None;
    for ((pattern, tier), regex) in table.commands.iter().zip(table.regexes()) {
        scope.spend(lines.iter().map(String::len).sum::<usize>() * pattern.len() / 4)?;
        let regex = regex.as_ref().map_err(|cause| Stop::Failed(cause.clone()))?;
        if lines.iter().any(|line| regex.is_match(line)) {
            highest = highest.max(Some((*tier, format!("it matches the pattern {pattern}"))));
        }
    }
    Ok(highest)
}

fn guarded(scope: &mut Scope<'_>, table: &Table) -> Result<Option<Rating>, Stop> {
    let effects = scope.effects;
    for glob in &table.guarded {
        let choices = glob::choices(glob, scope.policy.head.semantics);
        for target in effects.writes.iter().chain(&effects.deletes).chain(&effects.discards) {
            scope.spend((choices.len() - 1) * glob.len())?;
            let each = choices.iter().map(|choice| choice.trim_end_matches('/'));
            if scope.any(true, each, |scope, choice| reaches(scope, target, choice))? {
                let cause = format!("it changes {glob}, which is guarded");
                return Ok(Some((Tier::Irreversible, cause)));
            }
        }
    }
    let unreadable = !table.guarded.is_empty() && !effects.unreadable.is_empty();
    Ok(unreadable
        .then(|| (Tier::External, "it cannot be read, so it may change a guarded file".into())))
}

/// Whether `target` fits `glob`, lies in what does, or takes a folder along that could hold it.
fn reaches(scope: &mut Scope<'_>, target: &Target, glob: &str) -> Result<bool, Stop> {
    if fits(scope, target, &format!("{glob}/**"))? {
        return Ok(true);
    }
    if !target.recursive && target.how != How::Move {
        return Ok(false);
    }
    for (end, _) in glob.match_indices('/').filter(|(end, _)| *end > 0) {
        if fits(scope, target, &glob[..end])? {
            return Ok(true);
        }
    }
    covers(scope, target, glob)
}
