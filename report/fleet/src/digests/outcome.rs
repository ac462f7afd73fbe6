//! What a run did about digests, and saying so.

use std::fmt;

use chrono::NaiveDate;
use serde::Serialize;
use tallygate_core::Time;
use tallygate_core::text::one_line;
use tallygate_receipts::{Digest, Enrolled};
use tallygate_view::console::{complain, inform};
use tallygate_view::page::{Page, counted};

/// Serialised, it is the field `digest` of what `publish` prints.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Outcome {
    /// Whether this run wrote the latest digest.
    pub(super) signed: bool,
    /// The newest sound digest in the bucket.
    #[serde(flatten)]
    pub(super) latest: Option<Summary>,
    /// The stamps that this run added.
    pub(super) stamped: Vec<Stamped>,
    findings: Vec<Finding>,
    /// Why something is left for the next run.
    pub(super) error: Option<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Summary {
    day: NaiveDate,
    at: Time,
    logs: u64,
    /// The day of the digest that it names.
    previous: Option<NaiveDate>,
}

#[derive(Debug, Serialize)]
pub(super) struct Stamped {
    pub(super) day: NaiveDate,
    /// By the authority's clock.
    pub(super) at: Time,
}

/// A way in which the bucket contradicts the digests.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Finding {
    machine: Option<String>,
    log: Option<String>,
    detail: String,
}

impl Outcome {
    /// Notes each finding once, however often the bucket is read.
    pub(super) fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
    }

    pub(crate) fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub(crate) fn describe_on(&self, page: &mut Page) {
        self.findings.iter().for_each(|finding| page.alarm(finding.to_string()));
        if let Some(Summary { day, logs, previous, .. }) = &self.latest {
            let logs = counted(*logs, "log");
            page.sentence(match (self.signed, previous) {
                (true, None) => format!("Signed the first digest, of {day}, with {logs}."),
                (true, Some(previous)) => {
                    format!(
                        "Signed the digest of {day}, with {logs}. It follows that of {previous}."
                    )
                }
                (false, _) => format!("The digest of {day}, with {logs}, was signed before."),
            });
        }
        for Stamped { day, at } in &self.stamped {
            page.sentence(format!(
                "The authority stamped the digest of {day} at {}.",
                at.format("%F %T UTC")
            ));
        }
    }

    /// Says on stderr what went wrong, since stdout may go to a file.
    pub(crate) fn warn(&self) {
        if let Some(first) = self.findings.first() {
            let count = counted(self.findings.len() as u64, "finding");
            inform(format_args!("THE DIGESTS SHOW {}. The first: {first}", count.to_uppercase()));
        }
        self.error.iter().for_each(complain);
    }
}

impl From<&Digest> for Summary {
    fn from(digest: &Digest) -> Self {
        let (logs, previous) = (digest.logs().len() as u64, digest.previous().map(|it| it.day));
        Self { day: digest.day(), at: digest.at(), logs, previous }
    }
}

impl Finding {
    pub(super) fn new(detail: String) -> Self {
        Self { machine: None, log: None, detail }
    }

    pub(super) fn of(machine: &Enrolled, log: &str, detail: String) -> Self {
        Self { machine: Some(machine.name().to_owned()), log: Some(log.to_owned()), detail }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.machine.iter().try_for_each(|machine| write!(f, "{machine}: "))?;
        f.write_str(&one_line(&self.detail, 400))
    }
}
