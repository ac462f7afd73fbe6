//! The report as sentences and tables, most important first.

use tallygate_core::Verdict;
use tallygate_policy::PolicyChange;
use tallygate_view::page::{Cell, Page, Table, count, counted};

use crate::promotion::Promotion;
use crate::readiness::Status;
use crate::rule_tables::{by_rule, depending, hits, readiness};
use crate::summary::{Counts, Group, Rule, Summary, Timeline, per_100};

/// How much of each table to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Short,
    Full,
}

impl Length {
    pub(crate) fn cut(self, mut table: Table, rows: usize) -> Table {
        if self == Self::Short {
            table.limit(rows);
        }
        table
    }
}

pub(crate) fn page(summary: &Summary, length: Length) -> Page {
    let mut page = Page::new();
    summary.integrity.warn_on(&mut page);
    page.headline(headline(summary));
    context(summary).into_iter().for_each(|sentence| page.sentence(sentence));
    page.table(length.cut(summary.burden.table(), 10));
    if let Some(fleet) = &summary.fleet {
        let tables = fleet.tables(length == Length::Full);
        tables.for_each(|table| page.table(length.cut(table, 20)));
    }
    page.table(readiness(summary, length));
    summary.promotion.iter().map(Promotion::table).for_each(|table| page.table(table));
    if summary.totals.counts.calls() > 0 {
        page.table(totals(summary));
    }
    page.table(length.cut(by_rule(summary, length), 15));
    page.table(length.cut(depending(summary, length), 10));
    page.table(length.cut(hits(summary, length), 10));
    page.table(summary.unrouted.table());
    page.table(length.cut(approvals(summary), 5));
    page.table(length.cut(shadow(summary), 10));
    incidents(summary, length).into_iter().for_each(|table| page.table(table));
    breakdowns(summary, length).into_iter().for_each(|table| page.table(table));
    if length == Length::Full {
        page.table(summary.integrity.table());
    }
    page
}

pub(crate) fn headline(summary: &Summary) -> String {
    let verb = if is_all_enforced(summary) { "interrupts" } else { "would interrupt" };
    let weekly = summary.burden.describe().map(|whom| format!("Enforcement {verb} {whom}"));
    weekly.unwrap_or_else(|| interrupted_calls(summary))
}

fn is_all_enforced(summary: &Summary) -> bool {
    summary.totals.enforced.total() == summary.totals.counts.stops.total()
}

fn interrupted_calls(summary: &Summary) -> String {
    let counts = &summary.totals.counts;
    let calls = counted(counts.observed, "call");
    match (counts.calls(), counts.stops.total()) {
        (0, _) if summary.filter.describe().is_some() => "No call matches the filters".to_owned(),
        (0, _) => "No calls on record yet".to_owned(),
        (_, 0) if counts.depends > 0 => format!("None of {calls} is sure to have been interrupted"),
        (_, 0) if counts.allowed < counts.observed => {
            format!("{} of {calls} allowed", count(counts.allowed))
        }
        (_, 0) => format!("Enforcement would have interrupted none of {calls}"),
        (_, stops) => {
            let verb =
                if is_all_enforced(summary) { "interrupted" } else { "would have interrupted" };
            let rate = Cell::rate(counts.per_100()).shown();
            format!("It {verb} {} of {calls} ({rate} per 100)", count(stops))
        }
    }
}

/// What the figures are based on.
pub(crate) fn context(summary: &Summary) -> Vec<String> {
    let totals = &summary.totals;
    let mut sentences = Vec::new();
    if totals.counts.stops.total() > 0 {
        sentences.push(format!("{}.", interrupted_calls(summary)));
    }
    if !summary.readiness.is_empty() {
        sentences.push(format!("Rules: {}.", Status::count_among(summary.readiness.iter())));
    }
    let filter = summary.filter.describe();
    if let (Some(first), Some(last)) = (summary.days.first(), summary.days.last()) {
        let until = if first.day == last.day { String::new() } else { format!(" to {}", last.day) };
        let people = summary.people.iter().filter(|person| person.name != crate::UNKNOWN).count();
        sentences.push(format!(
            "{}{until} · {} · {} · {}",
            first.day,
            counted(people.max(1) as u64, "person"),
            counted(totals.session_count, "session"),
            summary.integrity.describe(),
        ));
    } else if filter.is_none() {
        sentences.push(
            "`tallygate init` starts observing, and `tallygate-replay history` judges past sessions."
                .to_owned(),
        );
    }
    sentences.extend(filter.map(|filter| format!("Filters: {filter}")));
    if totals.retries > 0 {
        let calls = counted(totals.retries, "call");
        sentences.push(format!("Retries, which added nothing to any total: {calls}."));
    }
    if totals.imported_calls > 0 {
        let calls = counted(totals.imported_calls, "call");
        sentences.push(format!("Imported from past transcripts: {calls}, judged afterwards."));
    }
    if totals.calls_without_body > 0 {
        let calls = counted(totals.calls_without_body, "call");
        sentences.push(format!(
            "No example or project for {calls} whose bodies are gone or were not shipped."
        ));
    }
    sentences
}

fn totals(summary: &Summary) -> Table {
    let totals = &summary.totals;
    let share = |calls| [Cell::count(calls), Cell::rate(per_100(calls, totals.counts.observed))];
    let mut table =
        Table::new("Totals", &["Verdict", "Calls", "Per 100", "First in session", "Enforced"]);
    let stops = [totals.counts.stops, totals.first_stops, totals.enforced];
    for (verdict, [calls, first, enforced]) in [
        (Verdict::Block, stops.map(|stops| stops.blocked)),
        (Verdict::Escalate, stops.map(|stops| stops.escalated)),
    ] {
        let [calls, rate] = share(calls);
        table.row([Cell::verdict(verdict), calls, rate, Cell::count(first), Cell::count(enforced)]);
    }
    if totals.counts.depends > 0 {
        let [calls, rate] = share(totals.counts.depends);
        table.row([Cell::name("depends on the work tree"), calls, rate]);
    }
    let [calls, rate] = share(totals.counts.allowed);
    table.row([Cell::verdict(Verdict::Allow), calls, rate]);
    if totals.counts.stops.total() > totals.first_stops.total().max(totals.enforced.total()) {
        table.note("After a session's first stop, the agent might have acted differently.");
    }
    table
}

pub(crate) fn approvals(summary: &Summary) -> Table {
    let mut table =
        Table::new("Asks that people approved", &["Rule", "Asked", "Approved", "Percent"]);
    let mut rules: Vec<_> = summary.rules.iter().filter(|rule| rule.asks.asked > 0).collect();
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.asks.approved));
    for Rule { rule, asks, .. } in rules {
        let share = Cell::rate(per_100(asks.approved, asks.asked));
        table.row([Cell::name(rule), Cell::count(asks.asked), Cell::count(asks.approved), share]);
    }
    if summary.totals.asks.approved > 0 {
        table.note("A rule whose asks are nearly always approved may be needless.");
    }
    table
}

pub(crate) fn shadow(summary: &Summary) -> Table {
    let shadow = &summary.shadow;
    let mut table = Table::new("Shadow policy", &["Rule", "Change", "Calls"]);
    for (change, rules) in [("no longer objects", &shadow.dropped), ("objects", &shadow.added)] {
        for (rule, &calls) in rules {
            table.row([Cell::name(rule), Cell::text(change), Cell::count(calls)]);
        }
    }
    if shadow.looser + shadow.stricter > 0 {
        let (looser, stricter) = (counted(shadow.looser, "call"), count(shadow.stricter));
        table.note(format!("It is looser on {looser} and stricter on {stricter}."));
    }
    table
}

pub(crate) fn incidents(summary: &Summary, length: Length) -> [Table; 4] {
    let rows = if length == Length::Short { 5 } else { usize::MAX };
    let timeline = |title, headings: &[&str], timeline: &Timeline| {
        let mut table = Table::new(title, &[&["Time (UTC)", "Person"], headings].concat());
        for entry in timeline.latest.iter().take(rows) {
            let (person, what) = (Cell::text(&entry.person), Cell::text(&entry.what));
            let changed = Cell::text(&PolicyChange::describe(&entry.policy_changes));
            table.row([Cell::time(entry.at), person, what, Cell::code(&entry.detail), changed]);
        }
        if timeline.count > table.rows.len() as u64 {
            table.note(format!("The latest {} of {}.", table.rows.len(), count(timeline.count)));
        }
        table
    };
    let all = &summary.incidents;
    let mut undecided = timeline("Ran with no decision on record", &["Tool"], &all.undecided);
    if all.undecided.count > 0 {
        undecided.note("The hook did not see these calls in time: try `tallygate doctor`.");
    }
    [
        timeline("Ran although stopped", &["Tool"], &all.ran_after_stop),
        undecided,
        timeline("Gate failures", &["Kind", "Detail"], &all.failures),
        timeline("Changes of mode and policy", &["Kind", "Detail", "What changed"], &all.changes)
            .with_lines_below(1),
    ]
}

pub(crate) fn breakdowns(summary: &Summary, length: Length) -> Vec<Table> {
    let groups = |title, heading, groups: &[Group], name: fn(&str) -> Cell| {
        let rows = groups.iter().map(|group| (name(&group.name), &group.counts));
        length.cut(breakdown(summary, title, heading, rows), 5)
    };
    let days = summary.days.iter().rev().map(|day| (Cell::name(&day.day.to_string()), &day.counts));
    let mut tables = vec![
        groups("By tool", "Tool", &summary.tools, Cell::name),
        groups("By project", "Project", &summary.projects, Cell::path),
        groups("By person", "Person", &summary.people, Cell::text),
    ];
    if !summary.callers.is_empty() {
        tables.push(groups("By caller", "Caller", &summary.callers, Cell::text));
    }
    if summary.fleet.is_some() || summary.machines.len() > 1 {
        tables.push(groups("By machine", "Machine", &summary.machines, Cell::name));
    }
    tables.push(length.cut(breakdown(summary, "By day", "Day (UTC)", days), 7));
    tables.push(length.cut(by_session(summary, length), 5));
    tables
}

fn breakdown<'a>(
    summary: &Summary,
    title: &str,
    heading: &str,
    rows: impl Iterator<Item = (Cell, &'a Counts)>,
) -> Table {
    let columns = [heading, "Calls", "Block", "Escalate", "Per 100", "Depends"];
    let shown = columns.len() - usize::from(summary.totals.counts.depends == 0);
    let mut table = Table::new(title, &columns[..shown]);
    for (name, counts) in rows {
        let [calls, blocked, escalated, depends] =
            [counts.calls(), counts.stops.blocked, counts.stops.escalated, counts.depends]
                .map(Cell::count);
        table.row([name, calls, blocked, escalated, Cell::rate(counts.per_100()), depends]);
    }
    table
}

fn by_session(summary: &Summary, length: Length) -> Table {
    let columns = ["Session", "Person", "Calls", "Stops", "First stop", "At call"];
    let mut table = Table::new("By session", &columns);
    for session in &summary.sessions {
        let id = session.session.as_str();
        let start = id.get(..8).filter(|start| start.chars().all(|c| c.is_ascii_hexdigit()));
        table.row([
            Cell::text(start.filter(|_| length == Length::Short && id.len() >= 32).unwrap_or(id)),
            Cell::text(&session.person),
            Cell::count(session.counts.observed),
            Cell::count(session.counts.stops.total()),
            Cell::name(&session.first_stop.rule),
            Cell::count(session.first_stop.call),
        ]);
    }
    table
}
