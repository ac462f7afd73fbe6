//! The parts of the page that are more than a table.

use tallygate_core::RELEASE;
use tallygate_view::page::{Cell, Tone, count, counted};

use super::markup::{badge, command, escaped, grid, note, section, tone};
use crate::readiness::{Readiness, Status};
use crate::summary::{Example, Summary, per_100};
use crate::tables;

pub(super) fn header(summary: &Summary) -> String {
    let status = match summary.integrity.warning() {
        None => Cell::text("Chain verified").toned(Tone::Good),
        Some(_) => Cell::text("Does not verify").toned(Tone::Bad),
    };
    let alarm = summary.integrity.warning().map(|lines| {
        let lines: String = lines.iter().map(|line| format!("<p>{}</p>", escaped(line))).collect();
        format!(r#"<div class="alarm" role="alert">{lines}</div>"#)
    });
    format!(
        r#"<header><p class="brand">Tallygate report {}</p>{}<h1>{}</h1>{}</header>"#,
        badge(&status),
        alarm.unwrap_or_default(),
        escaped(&tables::headline(summary)),
        tables::context(summary).iter().map(|sentence| note(sentence)).collect::<String>(),
    )
}

pub(super) fn figures(summary: &Summary) -> String {
    let totals = &summary.totals;
    let (counts, first, asks) = (totals.counts, totals.first_stops, totals.asks);
    let with =
        |status| summary.readiness.iter().filter(|rule| rule.status == status).count() as u64;
    let allowed = Cell::rate(per_100(counts.allowed, counts.observed)).shown();
    let firsts = |first| format!("{} first in a session", count(first));
    let escalated = match asks.asked {
        0 => firsts(first.escalated),
        asked => format!("{} of {} approved", count(asks.approved), counted(asked, "ask")),
    };
    let enforced = format!("{} already enforced", count(with(Status::Enforced)));
    let mut figures = vec![
        ("Calls", counts.calls(), Tone::Plain, format!("{allowed}% allowed")),
        ("Block", counts.stops.blocked, Tone::Bad, firsts(first.blocked)),
        ("Escalate to a person", counts.stops.escalated, Tone::Warn, escalated),
        ("Rules ready to enforce", with(Status::Ready), Tone::Good, enforced),
    ];
    let incidents = &summary.incidents;
    let unjudged = incidents.undecided.count + incidents.ran_after_stop.count;
    let seldom = [
        ("Depends on the work tree", counts.depends, Tone::Plain, "not known for past calls"),
        ("Gate failures", incidents.failures.count, Tone::Plain, "errors and gaps in the log"),
        ("Ran past the gate", unjudged, Tone::Plain, "undecided, or although stopped"),
    ];
    let seldom = seldom.into_iter().filter(|figure| figure.1 > 0);
    figures.extend(seldom.map(|(name, number, tone, detail)| (name, number, tone, detail.into())));
    let figures = figures.into_iter().map(|(name, number, colour, detail)| {
        let (class, number) = (tone(colour), count(number));
        format!(
            r#"<div><dt>{name}</dt><dd class="big {class}">{number}</dd><dd>{detail}</dd></div>"#
        )
    });
    format!(r#"<dl class="figures">{}</dl>"#, figures.collect::<String>())
}

pub(super) fn rules(summary: &Summary) -> String {
    if summary.readiness.is_empty() {
        return String::new();
    }
    let (hit, quiet): (Vec<_>, Vec<_>) = (summary.readiness.iter())
        .partition(|rule| rule.observed.hits + rule.observed.possible_hits > 0);
    let list = |rules: &[&Readiness]| {
        let items: String = rules.iter().map(|rule| self::rule(summary, rule)).collect();
        format!(r#"<ul class="rules">{items}</ul>"#)
    };
    let mut content = note(&summary.thresholds.describe()) + &list(&hit);
    if !quiet.is_empty() {
        let heading = escaped(&tables::without_hits(&quiet));
        content += &format!("<details><summary>{heading}</summary>{}</details>", list(&quiet));
    }
    section("Rules", &content)
}

fn rule(summary: &Summary, readiness: &Readiness) -> String {
    let Readiness { rule: id, status, observed, .. } = readiness;
    let hit = summary.rules.iter().find(|rule| rule.rule == *id && rule.verdicts.total() > 0);
    let verdict = hit.map(|rule| badge(&Cell::verdict(rule.verdicts.strictest())));
    let possible = match observed.possible_hits {
        0 => String::new(),
        more => format!(", and {} that depend on the work tree", count(more)),
    };
    let promote = match status {
        Status::Enforced | Status::Off => String::new(),
        _ => command(&readiness.promote),
    };
    format!(
        r#"<li><div><code class="id">{}</code> {}{}</div>
<div><b>{}</b>{possible} · {}<p class="note">in {} over {}</p></div>
<div class="status">{}{promote}</div></li>
"#,
        escaped(id),
        verdict.unwrap_or_default(),
        note(&readiness.description),
        counted(observed.hits, "hit"),
        counted(observed.people, "person"),
        counted(observed.calls, "call"),
        counted(observed.days, "day"),
        badge(&Cell::text(status.words()).toned(status.tone())),
    )
}

pub(super) fn examples(summary: &Summary) -> String {
    let of_rules = summary.rules.iter();
    let mut examples: Vec<_> =
        of_rules.flat_map(|rule| rule.examples.iter().map(move |e| (&rule.rule, e))).collect();
    if examples.is_empty() {
        return String::new();
    }
    examples.sort_by_key(|(_, example)| std::cmp::Reverse(example.at));
    let items: String = examples.iter().map(|(rule, found)| example(rule, found)).collect();
    let content = format!(
        r#"{}<p class="search"><input id="search" type="search" aria-label="Search the examples" placeholder="Search by command, rule, person or project"><output id="found" for="search"></output></p>
<ul id="examples" class="scroll" tabindex="0">{items}</ul>"#,
        note("The latest different calls for each rule."),
    );
    section("Examples", &content)
}

fn example(rule: &str, example: &Example) -> String {
    let verdict = match example.depends_on_work_tree {
        true => Cell::text("depends on the work tree"),
        false => Cell::verdict(example.verdict),
    };
    let at = Cell::time(example.at).shown();
    let about = [rule, &example.tool, &example.person, &example.project, &at].map(escaped);
    format!(
        r#"<li>{} <code>{}</code><p>{}</p><p class="note">{}</p></li>
"#,
        badge(&verdict),
        escaped(&example.target),
        escaped(&example.reason),
        about.join(" · "),
    )
}

pub(super) fn chains(summary: &Summary) -> String {
    let caveat = note(
        "A chain is tamper-evident up to the last checkpoint kept elsewhere: `tallygate verify --checkpoint FILE` checks one.",
    );
    section("Chain status", &(grid(&summary.integrity.table()) + &caveat))
        + &format!("<footer>Tallygate {RELEASE} · times are UTC</footer>")
}
