//! A policy as it is decided: the records in its arena. This form belongs to one build.

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tallygate_core::{Layer, Mode, Verdict};

use crate::arena::{At, DecodedList, Seq};
use crate::cues::Ticket;
use crate::keyed::Keyed;
use crate::routes::BuiltInRoutes;
use crate::snapshot::Semantics;
use crate::{Recourse, Settings};

/// What is decoded when a policy is opened.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) semantics: Semantics,
    pub(crate) settings: Settings,
    pub(crate) units: Vec<Unit>,
    pub(crate) routes: BuiltInRoutes,
    /// What the person should always be told.
    pub(crate) warnings: Vec<String>,
    /// A packed [`crate::snapshot::Origin`].
    pub(crate) origin: At,
}

/// A layer that is decided on its own. A trusted project's policy is part of the user's.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub(crate) layer: Layer,
    /// What keeps its totals, marks and rates apart from those of the others.
    pub(crate) prefix: String,
    pub(crate) mode: Mode,
    /// Whether any of its rules is enforced.
    pub(crate) enforces: bool,
    /// Whether anything that it evaluates can read how many calls a session has made.
    pub(crate) reads_call_counts: bool,
    pub(crate) suspended: bool,
    pub(crate) on_error: Verdict,
    pub(crate) principal: Option<String>,
    pub(crate) contact: Option<String>,
    /// In seconds since the epoch.
    pub(crate) expires: Option<i64>,
    pub(crate) quiet_tools: Vec<String>,
    pub(crate) cases: Option<CaseLayout>,
    /// The library's tables that it has.
    pub(crate) tables: Vec<Table>,
    /// The [`crate::evidence::Tables`], if it has that pack.
    pub(crate) evidence: Option<At>,
    /// The compiled catalogues of the programs that it teaches.
    pub(crate) programs: Vec<At>,
    /// A digest of their entries, which is the same in every release.
    pub(crate) programs_digest: String,
    pub(crate) routes: Seq,
    pub(crate) contracts: Seq,
    #[serde(skip)]
    pub(crate) decoded_contracts: DecodedList<Contract>,
    /// The index of the [cues](crate::cues) of its contracts and rules.
    pub(crate) cues: Option<At>,
    /// The [`About`] of each rule, those that are off included.
    pub(crate) rules: Seq,
    /// The [`Waiver`] of each exception that expires.
    pub(crate) expiring: Seq,
}

impl Unit {
    /// The session's name for one of this layer's totals, marks or rates.
    pub(crate) fn own_name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.prefix.is_empty() { name.into() } else { format!("{}/{name}", self.prefix).into() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) json: At,
    /// What its library has made of the text, once that was needed.
    #[serde(skip)]
    pub(crate) parsed: OnceLock<Result<Arc<dyn Any + Send + Sync>, String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CaseLayout {
    pub(crate) root: Option<String>,
    pub(crate) markers: String,
    /// Where in a call the ids of its cases stand.
    pub(crate) id_paths: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contract {
    /// For the cues of `applies_when`, if it has any.
    pub(crate) ticket: Option<Ticket>,
    /// The names of the families whose calls it sees. With none, it sees every call.
    pub(crate) families: Seq,
    /// Whether it is judged once for each case.
    pub(crate) per_case: bool,
    pub(crate) applies_when: Option<At>,
    pub(crate) require: Seq,
    /// The [`About`] of the rule that objects when the contract cannot judge, unless that is off.
    pub(crate) refusal: Option<At>,
    pub(crate) gains: Seq,
    /// Whether a call that is reported as failed gets back what it added to totals and rates.
    pub(crate) gives_back: bool,
    pub(crate) rules: Seq,
    #[serde(skip)]
    pub(crate) decoded_rules: DecodedList<Rule>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Requirement<'a> {
    pub(crate) path: &'a str,
    pub(crate) value: At,
    pub(crate) kind: &'a str,
}

/// What a call that runs adds, if `when` holds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Gain<'a> {
    Total {
        name: &'a str,
        when: Option<At>,
        amount: At,
    },
    Mark {
        name: &'a str,
        when: Option<At>,
    },
    Rate {
        name: &'a str,
        when: Option<At>,
        seconds: u32,
    },
    /// A rate has no amount.
    Keyed {
        #[serde(borrow)]
        keyed: Keyed<'a>,
        when: Option<At>,
        amount: Option<At>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rule {
    /// For its cues, if it has any.
    pub(crate) ticket: Option<Ticket>,
    /// The lists whose elements are judged, outermost first.
    pub(crate) for_each: Seq,
    /// True where the rule objects.
    pub(crate) objects: At,
    pub(crate) about: At,
}

/// What is needed of a rule only once it objects.
#[derive(Serialize, Deserialize)]
pub(crate) struct About<'a> {
    /// It comes first, so that a search need not decode the rest.
    pub(crate) id: &'a str,
    pub(crate) verdict: Verdict,
    /// Absent if it is off.
    pub(crate) mode: Option<Mode>,
    pub(crate) recourse: Recourse,
    /// Where the text that describes the rule lies.
    pub(crate) description: At,
    pub(crate) reason: Seq,
    pub(crate) remedy: Seq,
    pub(crate) exceptions: Seq,
}

/// An exception as it bears on one rule.
#[derive(Serialize, Deserialize)]
pub(crate) struct Exception {
    pub(crate) when: Option<At>,
    pub(crate) waiver: At,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Waiver<'a> {
    pub(crate) id: &'a str,
    pub(crate) reason: &'a str,
    pub(crate) owner: &'a str,
    /// In seconds since the epoch.
    pub(crate) expires: Option<i64>,
}
