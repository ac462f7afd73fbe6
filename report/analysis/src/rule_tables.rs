//! The report's tables about rules: their readiness, and the calls that they objected to.

use std::cmp::Reverse;

use tallygate_core::text::one_line;
use tallygate_view::page::{Cell, Table, counted};

use crate::readiness::{Readiness, Status};
use crate::summary::{Example, Rule, Summary};
use crate::tables::Length;

/// In a short report an example takes about two lines of a terminal.
const SHORT_EXAMPLE: usize = 140;

/// The offending part of a call, and the rule's reason.
fn shown(example: Option<&Example>, length: Length) -> [Cell; 2] {
    let width = if length == Length::Short { SHORT_EXAMPLE } else { usize::MAX };
    let (part, reason) = example.map_or(("", ""), |it| (&it.part, &it.reason));
    [Cell::code(&one_line(part, width)), Cell::text(reason)]
}

fn latest(rule: &Rule, depends: bool) -> Option<&Example> {
    rule.examples.iter().find(|it| it.depends_on_work_tree == depends && !it.part.is_empty())
}

pub(crate) fn by_rule(summary: &Summary, length: Length) -> Table {
    let columns = ["Rule", "Verdict", "Calls", "Example", "Reason"];
    let mut table = Table::new("By rule", &columns).with_lines_below(2);
    for rule in summary.rules.iter().filter(|rule| rule.verdicts.total() > 0) {
        let verdict = Cell::verdict(rule.verdicts.strictest());
        let cells = [Cell::name(&rule.rule), verdict, Cell::count(rule.verdicts.total())];
        table.row(cells.into_iter().chain(shown(latest(rule, false), length)));
    }
    if !table.rows.is_empty() && !summary.lists_every_hit {
        table.note("`--rule RULE --all` lists every hit of a rule.");
    }
    table
}

pub(crate) fn depending(summary: &Summary, length: Length) -> Table {
    let columns = ["Rule", "Calls", "Example", "Reason"];
    let mut table = Table::new("Depends on the work tree", &columns).with_lines_below(2);
    let mut rules: Vec<_> = summary.rules.iter().filter(|r| r.depends_on_work_tree > 0).collect();
    rules.sort_by_key(|rule| Reverse(rule.depends_on_work_tree));
    for rule in &rules {
        let cells = [Cell::name(&rule.rule), Cell::count(rule.depends_on_work_tree)];
        table.row(cells.into_iter().chain(shown(latest(rule, true), length)));
    }
    if !rules.is_empty() {
        table.note(
            "Transcripts do not say what git and the disk held then. Each reason is what the rule \
             would have said if it objected.",
        );
    }
    table
}

/// Each example with the id of its rule, newest first.
pub(crate) fn examples(summary: &Summary) -> Vec<(&str, &Example)> {
    let mut examples: Vec<_> = (summary.rules.iter())
        .flat_map(|rule| rule.examples.iter().map(|example| (rule.rule.as_str(), example)))
        .collect();
    examples.sort_by_key(|(_, example)| Reverse(example.at));
    examples
}

/// The calls that the rules named with `--rule` objected to.
pub(crate) fn hits(summary: &Summary, length: Length) -> Table {
    let title = if summary.lists_every_hit { "Every hit" } else { "Latest different hits" };
    let columns = ["Time (UTC)", "Person", "Rule", "Verdict", "Example", "Reason"];
    let mut table = Table::new(title, &columns).with_lines_below(2);
    if summary.filter.rule.is_empty() {
        return table;
    }
    for (rule, hit) in examples(summary) {
        let verdict = match hit.depends_on_work_tree {
            true => Cell::name(Status::Undecided.words()),
            false => Cell::verdict(hit.verdict),
        };
        let cells = [Cell::time(hit.at), Cell::text(&hit.person), Cell::name(rule), verdict];
        table.row(cells.into_iter().chain(shown(Some(hit), length)));
    }
    table
}

pub(crate) fn readiness(summary: &Summary, length: Length) -> Table {
    let has_undecided = summary.readiness.iter().any(|rule| rule.observed.possible_hits > 0);
    let mut columns = vec!["Rule", "Days", "Calls", "Hits", "People"];
    columns.extend(has_undecided.then_some("Undecided"));
    columns.extend(["Status", "Because"]);
    let mut table = Table::new("Readiness", &columns).with_lines_below(1);
    let (mut listed, mut quiet): (Vec<_>, Vec<_>) =
        summary.readiness.iter().partition(|rule| rule.was_exercised());
    if length == Length::Full || !summary.filter.rule.is_empty() {
        listed.append(&mut quiet);
    }
    for Readiness { rule, observed, status, because, .. } in &listed {
        let numbers = [observed.days, observed.calls, observed.hits, observed.people];
        let numbers = numbers.into_iter().chain(has_undecided.then_some(observed.possible_hits));
        let verdict = [Cell::name(status.words()).toned(status.tone()), Cell::text(because)];
        table.row([Cell::name(rule)].into_iter().chain(numbers.map(Cell::count)).chain(verdict));
    }
    let mut table = length.cut(table, 20);
    if !quiet.is_empty() {
        table.note(format!("{} (--all lists them).", without_hits(&quiet)));
    }
    let has = |wanted: fn(Status) -> bool| summary.readiness.iter().any(|it| wanted(it.status));
    if has(|status| !matches!(status, Status::Enforced | Status::Off)) {
        table.note(summary.thresholds.describe());
    }
    if has(|status| matches!(status, Status::TooNoisy | Status::OnePerson)) {
        table.note("For noisy rules, `tallygate replay suggest` proposes exceptions.");
    }
    table
}

pub(crate) fn without_hits(quiet: &[&Readiness]) -> String {
    let statuses = Status::count_among(quiet.iter().copied());
    format!("{} had no hits: {statuses}", counted(quiet.len() as u64, "rule"))
}
