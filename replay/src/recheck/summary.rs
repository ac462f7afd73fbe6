//! The identical check's result. Serialised, it is the JSON, so no field is renamed or removed.

use std::collections::BTreeSet;
use std::process::ExitCode;

use serde::Serialize;
use tallygate_analysis::Integrity;
use tallygate_core::Verdict;
use tallygate_recheck::stored::{Example, Gone};
use tallygate_recheck::{Claim, Redecision, Standing};
use tallygate_view::page::{Cell, Page, Table, Tone, count, counted};

const CALLS_KEPT: usize = 100;
const CALLS_SHOWN: usize = 20;

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    #[serde(flatten)]
    pub(crate) tally: Tally,
    pub(super) against: Option<String>,
    #[serde(flatten)]
    pub(super) integrity: Integrity,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    /// Every call is also counted in one of the next six fields.
    pub calls: u64,
    pub identical: u64,
    pub different: u64,
    pub lossy: u64,
    pub erased: u64,
    pub omitted: u64,
    pub missing: u64,
    /// How many of the identical calls today's reader would judge otherwise.
    pub read_otherwise: u64,
    pub(super) gate_failures: u64,
    pub(super) from_transcripts: u64,
    pub(super) from_other_releases: u64,
    pub(super) under_another_policy: u64,
    pub differences: Vec<Listed>,
    read_otherwise_calls: Vec<Listed>,
    lossy_calls: Vec<Listed>,
    /// Whether those lists are whole. If not, they hold the first few.
    #[serde(skip)]
    lists_all: bool,
}

/// A call that did not simply come out the same.
#[derive(Debug, Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub call: Example,
    pub recorded: Option<Verdict>,
    pub(super) recorded_rules: Vec<String>,
    pub(super) false_claims: BTreeSet<Claim>,
    /// `None` if the call has no body.
    #[serde(flatten)]
    pub(super) again: Option<Redecision>,
}

impl Tally {
    pub(super) fn new(lists_all: bool) -> Self {
        Self { lists_all, ..Self::default() }
    }

    pub(super) fn count_gone(&mut self, gone: Gone) {
        self.calls += 1;
        match gone {
            Gone::Erased => self.erased += 1,
            Gone::Omitted => self.omitted += 1,
            Gone::Missing => self.missing += 1,
        }
    }

    pub(super) fn count(&mut self, standing: Standing, listed: impl FnOnce() -> Listed) {
        let most = self.most_kept();
        self.calls += 1;
        self.identical += u64::from(standing == Standing::ReadOtherwise);
        let (calls, list) = match standing {
            Standing::Identical => (&mut self.identical, None),
            Standing::Different => (&mut self.different, Some(&mut self.differences)),
            Standing::Lossy => (&mut self.lossy, Some(&mut self.lossy_calls)),
            Standing::ReadOtherwise => {
                (&mut self.read_otherwise, Some(&mut self.read_otherwise_calls))
            }
        };
        *calls += 1;
        if let Some(list) = list.filter(|list| list.len() < most) {
            list.push(listed());
        }
    }

    fn most_kept(&self) -> usize {
        if self.lists_all { usize::MAX } else { CALLS_KEPT }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.calls += other.calls;
        self.identical += other.identical;
        self.different += other.different;
        self.lossy += other.lossy;
        self.erased += other.erased;
        self.omitted += other.omitted;
        self.missing += other.missing;
        self.read_otherwise += other.read_otherwise;
        self.gate_failures += other.gate_failures;
        self.from_transcripts += other.from_transcripts;
        self.from_other_releases += other.from_other_releases;
        self.under_another_policy += other.under_another_policy;
        let most = self.most_kept();
        for (list, more) in [
            (&mut self.differences, other.differences),
            (&mut self.read_otherwise_calls, other.read_otherwise_calls),
            (&mut self.lossy_calls, other.lossy_calls),
        ] {
            list.extend(more);
            list.truncate(most);
        }
    }

    /// Whether a call differs, or could not be checked for no good reason.
    pub fn has_findings(&self) -> bool {
        self.different + self.missing > 0
    }

    pub fn in_words(&self) -> String {
        let (identical, different) = (count(self.identical), count(self.different));
        format!("{}: {identical} identical, {different} different", counted(self.calls, "call"))
    }
}

impl Summary {
    pub(crate) fn exit_code(&self) -> ExitCode {
        let verified = self.integrity.conclude();
        if self.tally.has_findings() { ExitCode::FAILURE } else { verified }
    }

    pub(crate) fn page(&self) -> Page {
        let tally = &self.tally;
        let mut page = Page::new();
        self.integrity.warn_on(&mut page);
        if tally.calls == 0 {
            page.sentence("There are no calls to replay. `tallygate init` starts recording them.");
            return page;
        }
        page.headline(match tally.identical + tally.different + tally.lossy {
            0 => format!("None of {} could be replayed", counted(tally.calls, "call")),
            _ => format!("Replayed {}", tally.in_words()),
        });
        if let Some(url) = &self.against {
            page.sentence(format!("They were decided by the service at {url}."));
        }
        tally.add_tables_to(&mut page);
        page.sentence(format!("{}.", self.integrity.describe()));
        page
    }
}

impl Tally {
    /// Adds the calls that are of note, and then the totals.
    pub fn add_tables_to(&self, page: &mut Page) {
        page.table(self.listing("Differences", &self.differences, self.different));
        let title = "Judged otherwise by today's reader";
        page.table(self.listing(title, &self.read_otherwise_calls, self.read_otherwise));
        page.table(self.listing("Lossy", &self.lossy_calls, self.lossy));
        page.table(self.totals());
    }

    fn totals(&self) -> Table {
        let mut table = Table::new("Totals", &["Result", "Calls", "Meaning"]);
        let rows = [
            ("identical", self.identical, Tone::Good, "The same verdict, from the same rules"),
            (
                "different",
                self.different,
                Tone::Bad,
                "The receipt claims something that does not hold",
            ),
            ("lossy", self.lossy, Tone::Plain, "Redaction removed something that a rule read"),
            ("erased", self.erased, Tone::Plain, "The body was erased, or has expired"),
            ("omitted", self.omitted, Tone::Plain, "This copy was made without the body"),
            ("missing", self.missing, Tone::Bad, "The body or the policy is lost or unreadable"),
        ];
        for (result, calls, tone, meaning) in rows.into_iter().filter(|row| row.1 > 0) {
            table.row([Cell::name(result).toned(tone), Cell::count(calls), Cell::text(meaning)]);
        }
        for (calls, what) in [
            (self.gate_failures, "On which the gate had failed, checked against `on_error`"),
            (self.read_otherwise, "Identical only from the effects that another reader stored"),
            (self.from_transcripts, "Judged afterwards from transcripts, so never enforced"),
            (self.from_other_releases, "Recorded by another release"),
            (self.under_another_policy, "Recorded under another policy than the service's"),
        ] {
            if calls > 0 {
                table.note(format!("{what}: {}.", counted(calls, "call")));
            }
        }
        table
    }

    /// A table of the `listed` calls. `calls` also counts the ones that are not listed.
    fn listing(&self, title: &str, listed: &[Listed], calls: u64) -> Table {
        let mut table = Table::new(title, &["Receipt", "Was", "Now", "What differs", "Call"]);
        let shown = if self.lists_all { listed.len() } else { CALLS_SHOWN };
        for one in listed.iter().take(shown) {
            table.row([
                Cell::name(&format!("{:.6}:{}", one.call.log, one.call.seq)),
                one.recorded.map_or_else(Cell::blank, Cell::verdict),
                one.again.as_ref().map_or_else(Cell::blank, |again| Cell::verdict(again.verdict)),
                Cell::text(&one.what_differs()),
                Cell::code(&one.call.target),
            ]);
        }
        if let left_out @ 1.. = calls.saturating_sub(shown as u64) {
            table.note(format!("… and {} more. `--all` lists them.", count(left_out)));
        }
        table
    }
}

impl Listed {
    /// The rules that went or came, and the claims that do not hold.
    pub fn what_differs(&self) -> String {
        let was = &self.recorded_rules;
        let now = self.again.as_ref().map_or(was, |again| &again.rules);
        let gone = was.iter().filter(|rule| !now.contains(rule)).map(|rule| format!("-{rule}"));
        let new = now.iter().filter(|rule| !was.contains(rule)).map(|rule| format!("+{rule}"));
        let claims = self.false_claims.iter().map(ToString::to_string);
        gone.chain(new).chain(claims).collect::<Vec<_>>().join(" ")
    }
}
