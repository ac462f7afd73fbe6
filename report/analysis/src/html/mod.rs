//! The report as one self-contained page. Its markup is in `templates/`, where every value is
//! escaped unless it is marked `safe`. Only the page's own style sheet and scripts are,
//! and the JSON that they read.

mod chart;
mod commands;
mod data;
mod document;

use anyhow::Result;
use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use tallygate_core::RELEASE;
use tallygate_core::text::printable;
use tallygate_view::page::{Cell, Note, Table, Tone, Value, count, counted};

use chart::Chart;
pub use document::{Chapter, Document};

use crate::promotion::Promotion;
use crate::readiness::{Readiness, Status};
use crate::rule_tables;
use crate::summary::{Example, Summary, per_100};
use crate::tables::{self, Length};
use crate::tally::Excerpts;

const STYLE: &str = include_str!("../../templates/page.css");
const SCRIPTS: [&str; 2] =
    [include_str!("../../templates/examples.js"), include_str!("../../templates/hits.js")];

#[derive(Template)]
#[template(path = "page.html")]
struct HtmlPage<'a> {
    summary: &'a Summary,
    /// Who would be interrupted, and the machines that need attention.
    leading: Vec<Table>,
    promotion: Vec<Table>,
    chart: Option<Chart>,
    rules_with_hits: Vec<&'a Readiness>,
    quiet_rules: Vec<&'a Readiness>,
    /// Each example with the id of its rule, newest first.
    examples: Vec<(&'a str, &'a Example)>,
    notable: Vec<Table>,
    breakdowns: Vec<Table>,
    chains: Table,
    hits_json: String,
}

pub(crate) fn render(summary: &Summary, excerpts: Excerpts) -> Result<String> {
    let (rules_with_hits, quiet_rules) =
        summary.readiness.iter().partition(|it| it.was_exercised());
    let mut notable =
        vec![summary.unrouted.table(), tables::approvals(summary), tables::shadow(summary)];
    notable.extend(tables::incidents(summary, Length::Full));
    let page = HtmlPage {
        summary,
        leading: [summary.burden.table()]
            .into_iter()
            .chain(summary.fleet.iter().flat_map(|fleet| fleet.tables(true)))
            .collect(),
        promotion: summary.promotion.iter().map(Promotion::table).collect(),
        chart: Chart::of(&summary.days),
        rules_with_hits,
        quiet_rules,
        examples: rule_tables::examples(summary),
        notable,
        breakdowns: tables::breakdowns(summary, Length::Full),
        chains: summary.integrity.table(),
        hits_json: data::json(excerpts, &summary.filter)?,
    };
    inert(&page)
}

/// Escaping leaves control codes and the characters that reorder text, so they go here.
fn inert(page: &impl Template) -> Result<String> {
    Ok(printable(&with_unix_line_ends(&page.render()?)))
}

impl HtmlPage<'_> {
    /// The large numbers at the top. Each has a name, a value, a colour and a remark.
    fn figures(&self) -> Vec<(&'static str, u64, Tone, String)> {
        let Summary { totals, readiness, incidents, .. } = self.summary;
        let (counts, first, asks) = (totals.counts, totals.first_stops, totals.asks);
        let with = |status| readiness.iter().filter(|rule| rule.status == status).count() as u64;
        let allowed = Cell::rate(per_100(counts.allowed, counts.observed)).shown();
        let firsts = |first| format!("{} first in a session", count(first));
        let escalated = match asks.asked {
            0 => firsts(first.escalated),
            asked => format!("{} of {} approved", count(asks.approved), counted(asked, "ask")),
        };
        let enforced = format!(
            "{} never exercised, {} enforced",
            count(with(Status::NeverExercised)),
            count(with(Status::Enforced))
        );
        let mut figures = vec![
            ("Calls", counts.calls(), Tone::Plain, format!("{allowed}% allowed")),
            ("Block", counts.stops.blocked, Tone::Bad, firsts(first.blocked)),
            ("Escalate to a person", counts.stops.escalated, Tone::Warn, escalated),
            ("Rules ready to enforce", with(Status::Ready), Tone::Good, enforced),
        ];
        let unjudged = incidents.undecided.count + incidents.ran_after_stop.count;
        for (name, number, remark) in [
            ("Depends on the work tree", counts.depends, "not known for past calls"),
            ("Gate failures", incidents.failures.count, "errors and gaps in the log"),
            ("Ran past the gate", unjudged, "undecided, or although stopped"),
        ] {
            figures.extend((number > 0).then(|| (name, number, Tone::Plain, remark.into())));
        }
        figures
    }

    fn strictest_verdict(&self, readiness: &Readiness) -> Option<Cell> {
        let rule = self.summary.rules.iter().find(|rule| rule.rule == readiness.rule)?;
        (rule.verdicts.total() > 0).then(|| Cell::verdict(rule.verdicts.strictest()))
    }
}

/// How the content security policy names a style sheet or a script.
fn fingerprint(source: &str) -> String {
    format!("sha256-{}", STANDARD.encode(Sha256::digest(with_unix_line_ends(source))))
}

/// Git may check the templates out with CRLF, which a browser turns into LF before it hashes.
fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Lets the templates write numbers as the tables do.
#[allow(unreachable_pub, reason = "`filter_fn` generates public items")]
mod filters {
    use askama::{Result, Values, filter_fn};
    use tallygate_view::page;

    #[filter_fn]
    pub(super) fn count(number: &u64, _: &dyn Values) -> Result<String> {
        Ok(page::count(*number))
    }

    #[filter_fn]
    pub(super) fn counted(number: &u64, _: &dyn Values, noun: &str) -> Result<String> {
        Ok(page::counted(*number, noun))
    }
}
