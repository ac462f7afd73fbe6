//! The hits and sessions as the JSON that `templates/hits.js` reads.
//!
//! Calls repeat their words, so rows are arrays, and each text in them is a place in `texts`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use tallygate_core::{GateAction, Verdict};
use tallygate_view::Filter;
use tallygate_view::page::Cell;

use super::commands::{self, flag, flags};
use crate::tally::{AROUND, Call, Excerpts, Numbered, Scope, Session};

/// Long commands make for fewer hits, and not for a larger file.
const MOST_BYTES: usize = 8_000_000;

const DEPENDS: &str = "depends on the work tree";

type Text = usize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    texts: Vec<String>,
    /// The colour of each verdict.
    tones: BTreeMap<&'static str, &'static str>,
    around: usize,
    filters: [PageFilter; 4],
    /// Those of the report's flags that no filter of the page narrows.
    other_flags: [String; 2],
    census: Vec<CensusRow>,
    sessions: Vec<SessionData>,
}

#[derive(Serialize)]
struct PageFilter {
    name: &'static str,
    /// The report's own flags, which hold while nothing is chosen.
    flags: String,
    /// Each value that has hits, with its flags.
    choices: BTreeSet<(String, String)>,
}

#[derive(Serialize)]
struct SessionData {
    log: Text,
    name: Text,
    flags: String,
    /// How many calls it has in the report's period, in the page or not.
    length: u64,
    calls: Vec<CallRow>,
}

/// A rule, a person, a project and a day, and the number of their hits.
type CensusRow = (Text, Text, Option<Text>, Option<Text>, u64);
/// Its place, `seq` and second; its person, project, tool, verdict and fate; its target, answer and
/// outcome; and its findings.
type CallRow = (u64, u64, i64, [Text; 5], [Option<Text>; 3], Vec<FindingRow>);
/// Its rule, verdict, offending part and reason, and whether the page lists it as a hit.
type FindingRow = ([Text; 4], bool);

/// JSON that may stand in a `script` element. Hits are let go until it is small enough.
pub(super) fn json(mut excerpts: Excerpts, filter: &Filter) -> Result<String> {
    loop {
        // Only a `<` can end the element or start a comment, and JSON has it only in strings.
        let json = serde_json::to_string(&Data::of(&excerpts, filter))?.replace('<', r"\u003c");
        if json.len() <= MOST_BYTES || !excerpts.thin_out() {
            return Ok(json);
        }
    }
}

impl Data {
    fn of(excerpts: &Excerpts, filter: &Filter) -> Self {
        let mut texts = Texts::default();
        let row = |(scope, &hits): (&Scope, &u64)| {
            let (project, day) = (scope.project_and_day.as_ref())
                .map(|(project, day)| (texts.of(project), texts.of(&day.to_string())))
                .unzip();
            (texts.of(&scope.rule), texts.of(&scope.person), project, day, hits)
        };
        let tone = |verdict: Verdict| (verdict.as_str(), Cell::verdict(verdict).tone.as_str());
        Self {
            census: excerpts.census().iter().map(row).collect(),
            sessions: sessions(excerpts, &mut texts),
            texts: texts.0.entries.into_iter().map(|(text, ())| text).collect(),
            tones: [Verdict::Allow, Verdict::Escalate, Verdict::Block].map(tone).into(),
            around: AROUND,
            filters: page_filters(excerpts, filter),
            other_flags: [flags("verdict", &filter.verdict), flags("session", &filter.session)],
        }
    }
}

fn page_filters(excerpts: &Excerpts, filter: &Filter) -> [PageFilter; 4] {
    let scopes = || excerpts.census().keys();
    let hits = excerpts.hits();
    // A full census lacks projects and days that kept hits have.
    let (projects, days): (BTreeSet<&str>, BTreeSet<_>) = scopes()
        .filter_map(|scope| scope.project_and_day.as_ref().map(|(project, day)| (&**project, *day)))
        .chain(hits.iter().map(|hit| (&*hit.call.project, hit.call.at.date_naive())))
        .unzip();
    let by_name = |name, flags, values: BTreeSet<&str>| {
        let choices = values.into_iter().map(|value| (value.to_owned(), flag(name, value)));
        PageFilter { name, flags, choices: choices.collect() }
    };
    let rules =
        if filter.rule.is_empty() { flag("rule", "*") } else { flags("rule", &filter.rule) };
    let days = days.into_iter().map(|day| (day.to_string(), commands::period(filter, Some(day))));
    [
        by_name("rule", rules, scopes().map(|scope| &*scope.rule).collect()),
        by_name(
            "person",
            flags("person", &filter.person),
            scopes().map(|it| &*it.person).collect(),
        ),
        by_name("project", flags("project", &filter.project), projects),
        PageFilter { name: "day", flags: commands::period(filter, None), choices: days.collect() },
    ]
}

/// The windows of all hits, joined so that each call stands once.
fn sessions(excerpts: &Excerpts, texts: &mut Texts) -> Vec<SessionData> {
    let key = |call: &Call| (call.session.log.clone(), call.session.start, call.place);
    let (mut calls, mut listed) = (BTreeMap::new(), BTreeSet::new());
    for hit in excerpts.hits() {
        listed.insert((key(&hit.call), hit.finding));
        calls.extend(hit.window.borrow().iter().map(|call| (key(call), call.clone())));
    }
    let calls: Vec<_> = calls.into_values().collect();
    let by_session = calls.chunk_by(|a, b| std::ptr::eq::<Session>(&*a.session, &*b.session));
    let data = by_session.map(|calls| {
        let session = &calls[0].session;
        let name = session.id.get().or(session.pseudonym.get()).map_or("", String::as_str);
        let rows = calls.iter().map(|call| texts.row(call, |at| listed.contains(&(key(call), at))));
        SessionData {
            calls: rows.collect(),
            log: texts.of(&session.log),
            name: texts.of(&Cell::name(name).shown()),
            flags: commands::session(session),
            length: session.calls.get(),
        }
    });
    data.collect()
}

#[derive(Default)]
struct Texts(Numbered<String>);

impl Texts {
    fn of(&mut self, text: &str) -> Text {
        self.0.number(text)
    }

    fn row(&mut self, call: &Call, is_listed: impl Fn(usize) -> bool) -> CallRow {
        let word = |verdict: Option<Verdict>| verdict.map_or(DEPENDS, Verdict::as_str);
        let names = [&*call.person, &call.project, &call.tool, word(call.verdict), &call.fate];
        let answer = answer(call);
        let story = [call.target.as_deref(), answer.as_deref(), outcome(call)];
        let findings = call.findings.iter().enumerate().map(|(at, finding)| {
            let texts = [&*finding.rule, word(finding.verdict), &finding.part, &finding.reason];
            (texts.map(|text| self.of(text)), is_listed(at))
        });
        let findings = findings.collect();
        let names = names.map(|name| self.of(name));
        let story = story.map(|text| text.map(|text| self.of(text)));
        (call.place, call.seq, call.at.timestamp(), names, story, findings)
    }
}

fn answer(call: &Call) -> Option<String> {
    match (&call.answers.borrow()[..], call.effect) {
        ([], GateAction::Asked) => call.outcome.get().map(|_| "approved".to_owned()),
        ([], _) => None,
        (answers, _) => Some(answers.join("; ")),
    }
}

fn outcome(call: &Call) -> Option<&'static str> {
    Some(match (call.outcome.get(), call.effect) {
        (None, GateAction::Stopped) => return None,
        (None, _) => "no outcome on record",
        (Some(_), GateAction::Stopped) => "ran although stopped",
        (Some(outcome), _) => outcome.as_str(),
    })
}
