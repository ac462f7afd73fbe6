//! `gap` receipts: the log's own admission that something is not in it.

use std::fmt;

use serde::Serialize;
use serde_json::json;
use tallygate_core::{ReceiptRef, Time};

use crate::draft::Draft;
use crate::error::Result;
use crate::receipt::{Details, Kind, Receipt};
use crate::writer::Writer;

/// What happened while the log could not be written.
#[derive(Clone, Debug, Default)]
pub struct Unwritten {
    /// Why the log could not be written. The text may name paths, so it goes in the body.
    pub cause: String,
    pub calls: u64,
    /// Outcomes, turns of a session and changes of the set-up.
    pub other_events: u64,
    /// Whether the counts are the whole truth, and not just the least that is known.
    pub is_exact: bool,
}

/// A client's word that calls ran while it could not reach the service.
#[derive(Clone, Debug, Default)]
pub struct Unreached {
    pub calls: u64,
    /// When the first of them ran.
    pub since: Option<Time>,
    /// The name of the client's key.
    pub caller: Option<String>,
}

impl Writer {
    pub fn append_gap(&mut self, at: Time, unwritten: &Unwritten) -> Result<ReceiptRef> {
        let details = Details {
            cause: Some("unwritten".into()),
            unrecorded: Some(unwritten.calls),
            other_events: Some(unwritten.other_events).filter(|count| *count > 0),
            exact: unwritten.is_exact,
            ..Details::default()
        };
        let body = json!({ "detail": unwritten.cause }).to_string();
        self.append(&Draft::with(Kind::Gap, at, details), Some(body.as_bytes()))
    }

    pub fn append_unreached(&mut self, at: Time, unreached: &Unreached) -> Result<ReceiptRef> {
        let details = Details {
            cause: Some("unreached".into()),
            unrecorded: Some(unreached.calls),
            exact: true,
            since: unreached.since,
            ..Details::default()
        };
        let client = unreached.caller.as_deref().unwrap_or("a client");
        let body = json!({ "detail": format!("{client} could not reach the service") }).to_string();
        self.append(&Draft::with(Kind::Gap, at, details), Some(body.as_bytes()))
    }
}

/// A `gap` receipt, as it is reported.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    pub seq: u64,
    pub at: Time,
    /// `unwritten`, `unreached`, `damage`, `segment-lost` or `store-lost`.
    pub cause: String,
    /// How many calls have no receipt.
    pub unrecorded: Option<u64>,
    pub other_events: Option<u64>,
    /// Whether those counts are the whole truth. If not, there were at least so many.
    pub exact: bool,
    /// When the first of them ran, where a client has said so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The id of the log that was lost.
    pub follows: Option<String>,
}

impl Gap {
    pub fn of(receipt: &Receipt<'_>) -> Self {
        let details = receipt.details();
        Self {
            seq: receipt.seq,
            at: receipt.at,
            cause: details.cause.clone().unwrap_or_default(),
            unrecorded: details.unrecorded,
            other_events: details.other_events,
            exact: details.exact,
            since: details.since,
            follows: details.follows.clone(),
        }
    }

    /// Whether receipts that were once in this log are gone from it.
    pub fn lost_receipts(&self) -> bool {
        matches!(self.cause.as_str(), "damage" | "segment-lost")
    }

    /// What is lacking, in words.
    pub fn lack(&self) -> String {
        match (self.cause.as_str(), &self.follows) {
            ("unwritten", _) => format!("{} could not be recorded", self.unwritten_in_words()),
            ("unreached", _) => {
                format!("{} ran while the service could not be reached", self.unwritten_in_words())
            }
            ("damage", _) => "the log went on after a damaged line".into(),
            ("segment-lost", _) => "the newest segment had been deleted".into(),
            ("store-lost", Some(log)) => format!("the log before this one, {log}, was lost"),
            ("store-lost", None) => "the log before this one was lost".into(),
            (cause, _) => cause.into(),
        }
    }

    fn unwritten_in_words(&self) -> String {
        let counted = |(count, noun): (Option<u64>, &str)| match count? {
            0 => None,
            1 => Some(format!("1 {noun}")),
            count => Some(format!("{count} {noun}s")),
        };
        let counts = [(self.unrecorded, "call"), (self.other_events, "other event")];
        let counts = counts.into_iter().filter_map(counted).collect::<Vec<_>>().join(" and ");
        match (counts.is_empty(), self.exact) {
            (true, _) => "an unknown number of calls".into(),
            (false, true) => counts,
            (false, false) => format!("at least {counts}"),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gap at receipt {}: {}", self.seq, self.lack())
    }
}
