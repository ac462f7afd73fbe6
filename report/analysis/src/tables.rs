//! The report as sentences and tables, most important first.

use tallygate_core::Verdict;
use tallygate_view::page::{Cell, Page, Table, count, counted};

use crate::readiness::{Readiness, Status};
use crate::summary::{Counts, Group, Rule, Summary, Timeline, per_100};

/// How much of each table to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Short,
    Full,
}

impl Length {
    fn cut(self, mut table: Table, rows: usize) -> Table {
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
    if summary.totals.counts.calls() > 0 {
        page.table(totals(summary));
    }
    if let Some(fleet) = &summary.fleet {
        page.table(length.cut(fleet.table(length == Length::Full), 20));
    }
    page.table(length.cut(by_rule(summary), 15));
    page.table(length.cut(depending(summary), 10));
    page.table(summary.unrouted.table());
    page.table(readiness(summary, length));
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
            let all_enforced = summary.totals.enforced.total() == stops;
            let verb = if all_enforced { "interrupted" } else { "would have interrupted" };
            let rate = Cell::rate(counts.per_100()).shown();
            format!("Enforcement {verb} {} of {calls} ({rate} per 100)", count(stops))
        }
    }
}

/// What the figures are based on.
pub(crate) fn context(summary: &Summary) -> Vec<String> {
    let totals = &summary.totals;
    let mut sentences = Vec::new();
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

fn example(rule: &Rule, depends: bool) -> Cell {
    let example = rule.examples.iter().find(|example| example.depends_on_work_tree == depends);
    example.map_or_else(Cell::blank, |example| Cell::code(&example.target))
}

fn by_rule(summary: &Summary) -> Table {
    let mut table = Table::new("By rule", &["Rule", "Verdict", "Calls", "Example"]);
    for rule in summary.rules.iter().filter(|rule| rule.verdicts.total() > 0) {
        table.row([
            Cell::name(&rule.rule),
            Cell::verdict(rule.verdicts.strictest()),
            Cell::count(rule.verdicts.total()),
            example(rule, false),
        ]);
    }
    table
}

pub(crate) fn depending(summary: &Summary) -> Table {
    let mut table = Table::new("Depends on the work tree", &["Rule", "Calls", "Example"]);
    let mut rules: Vec<_> = summary.rules.iter().filter(|r| r.depends_on_work_tree > 0).collect();
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.depends_on_work_tree));
    for rule in &rules {
        let calls = Cell::count(rule.depends_on_work_tree);
        table.row([Cell::name(&rule.rule), calls, example(rule, true)]);
    }
    if !rules.is_empty() {
        table.note(
            "Transcripts do not say what git and the disk held then, and nothing is guessed.",
        );
    }
    table
}

fn readiness(summary: &Summary, length: Length) -> Table {
    let mut table = Table::new("Readiness", &["Rule", "Days", "Calls", "Hits", "People", "Status"]);
    let (mut listed, mut quiet): (Vec<_>, Vec<_>) = (summary.readiness.iter())
        .partition(|rule| rule.observed.hits + rule.observed.possible_hits > 0);
    if length == Length::Full || !summary.filter.rule.is_empty() {
        listed.append(&mut quiet);
    }
    for Readiness { rule, observed, status, .. } in &listed {
        let numbers = [observed.days, observed.calls, observed.hits, observed.people];
        let status = Cell::name(status.words()).toned(status.tone());
        table.row([Cell::name(rule)].into_iter().chain(numbers.map(Cell::count)).chain([status]));
    }
    let mut table = length.cut(table, 15);
    listed.truncate(table.rows.len());
    if !quiet.is_empty() {
        table.note(format!("{} (--all lists them).", without_hits(&quiet)));
    }
    if summary.readiness.iter().any(|rule| !matches!(rule.status, Status::Enforced | Status::Off)) {
        table.note(summary.thresholds.describe());
        promotion(&listed, &mut table);
    }
    table
}

pub(crate) fn without_hits(quiet: &[&Readiness]) -> String {
    let statuses = [Status::Ready, Status::TooEarly, Status::Enforced, Status::Off];
    let parts = statuses.into_iter().filter_map(|status| {
        let rules = quiet.iter().filter(|rule| rule.status == status).count();
        (rules > 0).then(|| format!("{rules} {}", status.words()))
    });
    let parts: Vec<String> = parts.collect();
    format!("{} had no hits: {}", counted(quiet.len() as u64, "rule"), parts.join(", "))
}

fn promotion(listed: &[&Readiness], table: &mut Table) {
    let with = |status| listed.iter().filter(move |rule| rule.status == status);
    if with(Status::TooNoisy).next().is_some() {
        table.note("For noisy rules, `tallygate-replay suggest` proposes exceptions.");
    }
    if with(Status::Ready).next().is_some() {
        table.note("To promote the rules that are ready:");
        with(Status::Ready).for_each(|rule| table.command(&rule.promote));
        return;
    }
    table.note("To promote a rule:");
    table.command("tallygate mode enforce RULE");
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
            table.row([Cell::time(entry.at), person, what, Cell::code(&entry.detail)]);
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
        timeline("Changes of mode and policy", &["Kind", "Detail"], &all.changes),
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
