//! One line of the chain, as readers see it.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tallygate_core::release::Standing;
use tallygate_core::{GateAction, Mode, Time, Verdict};

/// The `prev` of a log's first receipt.
pub(crate) const ZEROS: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// A receipt whose own hash is right. Its text is borrowed from the line.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Receipt<'a> {
    pub hash: Cow<'a, str>,
    pub log: Cow<'a, str>,
    pub seq: u64,
    pub prev: Cow<'a, str>,
    /// What the clock claimed. Only `seq` orders receipts.
    pub at: Time,
    pub kind: Kind,
    pub session: Option<Cow<'a, str>>,
    pub call: Option<Cow<'a, str>>,
    pub actor: Option<Cow<'a, str>>,
    pub tool: Option<Cow<'a, str>>,
    pub mode: Option<Mode>,
    pub verdict: Option<Verdict>,
    pub effect: Option<GateAction>,
    #[serde(default)]
    pub rules: Vec<Cow<'a, str>>,
    pub policy: Option<Cow<'a, str>>,
    /// The release that wrote it.
    #[serde(default)]
    pub engine: Cow<'a, str>,
    pub replay: Option<Replay>,
    /// Whether its body adds to a total, a mark, a rate or a count of calls that a rule has read.
    #[serde(default)]
    pub counted: bool,
    /// The hash of its body, if it has one.
    pub body: Option<Cow<'a, str>>,
    /// The whole line, from which [`Receipt::parse`] reads it again.
    #[serde(skip)]
    pub line: &'a [u8],
    #[serde(skip)]
    pub(crate) details: Option<Box<Details>>,
}

impl<'a> Receipt<'a> {
    /// Reads one line of a chain, with its LF. `None` unless it is a receipt whose hash is right.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        crate::parse::receipt(line).ok()
    }

    /// The fields that few receipts have.
    pub fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    /// The head of a chain that ends in this receipt.
    pub fn head(&self) -> Head {
        Head { log: self.log.to_string(), count: self.seq + 1, hash: self.hash.to_string() }
    }
}

/// The fields of a chain line that few receipts have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// How many rule ids did not fit on the line. The body has them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_rules: Option<u64>,
    /// `open`: the hash of the unfinished line that ends the segment before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torn: Option<String>,
    /// `open`: the calls were judged afterwards, from transcripts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// `gap`: `unwritten`, `unreached`, `damage`, `segment-lost` or `store-lost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// `gap`: how many calls have no receipt, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unrecorded: Option<u64>,
    /// `gap`: how many events besides calls have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_events: Option<u64>,
    /// `gap`: those counts are the whole truth.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// `gap`: when the first of those calls ran, where a client has said so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// `gap`: the id of the lost log that this one follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    /// `erasure`: the receipts whose bodies were erased, as inclusive ranges of `seq`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<(u64, u64)>,
    /// `prune`: the first receipt that is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_kept: Option<u64>,
    /// `prune`: the hash of the receipt before `first_kept`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_hash: Option<String>,
    /// `prune`: the bodies of receipts before this one have expired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_body: Option<u64>,
    /// `config`: a host, such as `codex`, that runs the hook after this change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wired: Option<String>,
    /// `config`: the host whose last hook was taken out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unwired: Option<String>,
    /// `config`: the fleet's release that the machine runs from here on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Box<Standing>>,
    /// `config`: what became of the pins of MCP tools, as `tool-changed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pins: Option<String>,
}

impl Details {
    /// `prune`: the first receipt that still has its body. A bucket keeps the lines that a machine
    /// has pruned, but not their bodies.
    pub fn bodies_kept_from(&self) -> Option<u64> {
        self.first_body.max(self.first_kept)
    }
}

pub(crate) static NO_DETAILS: LazyLock<Details> = LazyLock::new(Details::default);

tallygate_core::words! {
    /// What a receipt records.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Kind {
        Open => "open",
        Call => "call",
        Outcome => "outcome",
        Approval => "approval",
        Config => "config",
        Session => "session",
        Carry => "carry",
        Erasure => "erasure",
        Prune => "prune",
        Gap => "gap",
        /// A kind that a later release wrote.
        #[default]
        #[serde(other)]
        Unknown => "unknown",
    }
}

tallygate_core::words! {
    /// Whether the stored form of a call decides as the call itself did.
    pub enum Replay { Exact => "exact", Lossy => "lossy" }
}

/// Where a chain ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub log: String,
    /// The next `seq`.
    pub count: u64,
    /// The last receipt's hash.
    pub hash: String,
}
