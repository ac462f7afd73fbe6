//! Receipts as text: one line each in a listing, or told in full as a session's story.

use std::collections::HashMap;
use std::io::{self, Write};

use chrono::NaiveDate;
use tallygate_core::text::one_line;
use tallygate_core::{GateAction, Verdict};
use tallygate_receipts::Kind;
use tallygate_view::attempts::Outcome;
use tallygate_view::page::terminal_width;
use tallygate_view::story::Fate;

use crate::row::{Row, answer};
use crate::search::Found;

/// Where a command is cut, unless a terminal is narrower. `why` shows all of it.
pub(crate) const LONGEST: usize = 400;
const SHORTEST: usize = 20;

/// Writes rows one after another, with a heading wherever one is due.
pub(crate) struct Narrator {
    is_story: bool,
    names_people: bool,
    /// The width of the first column, and of the one that names people.
    widths: (usize, usize),
    screen: Option<usize>,
    has_header: bool,
    /// The pseudonym of the session and the day that the last heading named.
    chapter: Option<(String, NaiveDate)>,
    /// The number of each call that was told before its outcome came, by its pseudonym.
    open: HashMap<String, String>,
}

impl Narrator {
    pub(crate) fn new(is_story: bool, names_people: bool) -> Self {
        let (screen, widths) = (terminal_width(), ("NO".len(), "WHO".len()));
        Self {
            is_story,
            names_people,
            widths,
            screen,
            has_header: false,
            chapter: None,
            open: HashMap::new(),
        }
    }

    pub(crate) fn write_all(&mut self, out: &mut impl Write, found: &Found<'_>) -> io::Result<()> {
        found.each(|row| {
            self.names_people |= !self.has_header && row.caller().is_some();
            self.widths.0 = self.widths.0.max(marked_number(row).len());
            self.widths.1 = self.widths.1.max(who(row).chars().count());
            Ok(())
        })?;
        found.each(|row| self.write(out, row))
    }

    fn write(&mut self, out: &mut impl Write, row: &Row<'_>) -> io::Result<()> {
        if self.is_story {
            return self.tell(out, row);
        }
        if !std::mem::replace(&mut self.has_header, true) {
            self.list(out, ["NO", "UTC", "VERDICT", "EFFECT", "OUTCOME", "WHO", "WHAT"])?;
        }
        let (number, time) = (marked_number(row), row.receipt.at.format("%m-%d %R").to_string());
        let effect = match row.is_retry() {
            true => "retry",
            false => row.receipt.effect.map_or("", GateAction::as_str),
        };
        let outcome = row.outcome.map_or("", Outcome::as_str);
        self.list(out, [&number, &time, row.heading(), effect, outcome, &who(row), &row.summary()])
    }

    fn list(&self, out: &mut impl Write, cells: [&str; 7]) -> io::Result<()> {
        let ([number, time, verdict, effect, outcome, who, what], (first, names)) =
            (cells, self.widths);
        let mut start =
            format!("{number:first$}  {time:11}  {verdict:8}  {effect:7}  {outcome:9}  ");
        if self.names_people {
            start += &format!("{who:names$}  ");
        }
        let room = self.screen.map_or(LONGEST, |all| all.saturating_sub(start.chars().count()));
        writeln!(out, "{}", (start + &one_line(what, room.max(SHORTEST))).trim_end())
    }

    fn tell(&mut self, out: &mut impl Write, row: &Row<'_>) -> io::Result<()> {
        let receipt = &row.receipt;
        let chapter =
            (receipt.session.as_deref().unwrap_or_default().to_owned(), receipt.at.date_naive());
        match self.chapter.replace(chapter.clone()) {
            Some(last) if last == chapter => {}
            Some((session, _)) if session == chapter.0 => writeln!(out, "\n{} (UTC)", chapter.1)?,
            earlier => {
                let gap = if earlier.is_some() { "\n" } else { "" };
                writeln!(out, "{gap}{}\n\n{} (UTC)", one_line(&title(row), LONGEST), chapter.1)?;
            }
        }
        let (number, time, first) = (marked_number(row), receipt.at.format("%T"), self.widths.0);
        let start = format!("{number:>first$}  {time}  {:8}  ", row.heading());
        let ending = match (receipt.kind, row.outcome) {
            (Kind::Outcome, _) => match receipt.call.as_deref().and_then(|it| self.open.remove(it))
            {
                Some(call) => format!(": the outcome of {call}"),
                None => ", with no call shown here".into(),
            },
            (_, Some(outcome)) if is_uneventful(row) => format!("  → {outcome}"),
            _ => String::new(),
        };
        if receipt.kind == Kind::Call && row.outcome.is_none() {
            self.open.extend(receipt.call.as_deref().map(|call| (call.to_owned(), number)));
        }
        writeln!(out, "{start}{}{ending}", one_line(&row.summary(), LONGEST))?;
        if receipt.kind == Kind::Call && !is_uneventful(row) {
            let findings = row.call.iter().flat_map(|call| call.findings_by_rule());
            let reasons = findings.map(|finding| format!("{}: {}", finding.rule, finding.reason));
            for line in reasons.chain([format!("→ {}", course(row))]) {
                writeln!(out, "{:indent$}{}", "", one_line(&line, LONGEST), indent = start.len())?;
            }
        }
        Ok(())
    }
}

fn is_uneventful(row: &Row<'_>) -> bool {
    row.receipt.verdict == Some(Verdict::Allow) && row.fate() == Fate::Passed
}

/// What the gate did with a call, what people answered, and how it turned out.
pub(crate) fn course(row: &Row<'_>) -> String {
    let fate = row.fate();
    let answers = row.answers.iter().filter(|_| !matches!(fate, Fate::ApprovedBy(_)));
    let answers = answers.map(|given| match &given.record {
        Some(record) => format!("{} at {}", answer(record), given.at.format("%T")),
        None => format!("answered at {}", given.at.format("%T")),
    });
    let end = match (&fate, row.receipt.effect, row.outcome) {
        (Fate::Asked, _, Some(outcome)) => Some(format!("the person agreed; {outcome}")),
        (Fate::Asked, _, None) => {
            Some("it has no outcome, so it was refused or is still open".into())
        }
        (_, Some(GateAction::Stopped), Some(_)) => Some("IT RAN ALL THE SAME".into()),
        (Fate::Staged(_), ..) if row.answers.is_empty() => Some("nobody has answered".into()),
        (.., outcome) => outcome.map(|outcome| outcome.to_string()),
    };
    Vec::from_iter([fate.to_string()].into_iter().chain(answers).chain(end)).join("; ")
}

fn title(row: &Row<'_>) -> String {
    let (session, origin) = (row.session().unwrap_or_default(), &row.origin);
    let mut title = format!("Session {session}: {} on {}", origin.person, origin.machine);
    if let Some(body) = &row.call {
        let host = body.call.platform.get("host").and_then(|host| host.as_str());
        title.extend(host.map(|host| format!(", with {host}")));
        title.extend(body.call.caller.iter().map(|caller| format!(", called by {caller}")));
        title += &format!(
            ", in {}",
            if body.project.is_empty() { &body.call.cwd } else { &*body.project }
        );
    }
    title
}

/// A row of a log that does not verify is marked.
fn marked_number(row: &Row<'_>) -> String {
    one_line(&row.number(), LONGEST) + if row.integrity.is_intact() { "" } else { "!" }
}

fn who(row: &Row<'_>) -> String {
    let caller = row.caller().map(|caller| format!("{caller} via ")).unwrap_or_default();
    one_line(&format!("{caller}{}@{}", row.origin.person, row.origin.machine), 48 + caller.len())
}
