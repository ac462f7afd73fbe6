//! The report's figures. Serialised, they are its JSON, so a field is never renamed or removed.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use tallygate_core::{Time, Verdict};
use tallygate_policy::PolicyChange;
use tallygate_view::Filter;

use crate::burden::Burden;
use crate::fleet::standing::Fleet;
use crate::integrity::Integrity;
use crate::promotion::Promotion;
use crate::readiness::{Readiness, Thresholds};
use crate::tally::Succession;
use crate::unrouted::Unrouted;

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    #[serde(flatten)]
    pub(crate) totals: Totals,
    pub(crate) burden: Burden,
    /// The rules that objected to something, busiest first.
    pub(crate) rules: Vec<Rule>,
    /// Every rule that can be promoted, with hits or not.
    pub(crate) readiness: Vec<Readiness>,
    pub(crate) thresholds: Thresholds,
    /// It is absent if no rule is ready.
    pub(crate) promotion: Option<Promotion>,
    /// Whether the rules' `examples` hold every hit.
    pub(crate) lists_every_hit: bool,
    pub(crate) tools: Vec<Group>,
    /// The keys with which calls came to the service.
    pub(crate) callers: Vec<Group>,
    pub(crate) projects: Vec<Group>,
    pub(crate) people: Vec<Group>,
    pub(crate) machines: Vec<Group>,
    pub(crate) days: Vec<Day>,
    /// Only the most interrupted sessions are listed.
    pub(crate) sessions: Vec<SessionRow>,
    #[serde(flatten)]
    pub(crate) incidents: Incidents,
    pub(crate) shadow: Shadow,
    #[serde(flatten)]
    pub(crate) unrouted: Unrouted,
    pub(crate) filter: Filter,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fleet: Option<Fleet>,
    #[serde(flatten)]
    pub(crate) integrity: Integrity,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Totals {
    #[serde(flatten)]
    pub(crate) counts: Counts,
    /// The interrupted calls on which the gate acted.
    pub(crate) enforced: Stops,
    /// Each session's first interruption. Whatever follows it might not have happened.
    pub(crate) first_stops: Stops,
    pub(crate) asks: Asks,
    pub(crate) session_count: u64,
    /// The calls that repeated one which had just passed, and added nothing to any total.
    pub(crate) retries: u64,
    pub(crate) imported_calls: u64,
    pub(crate) calls_without_body: u64,
    pub(crate) first_call: Option<Time>,
    pub(crate) last_call: Option<Time>,
}

/// How a set of calls was judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    /// The base of rates: calls before the filters on rule and verdict.
    pub(crate) observed: u64,
    pub(crate) allowed: u64,
    pub(crate) stops: Stops,
    /// Imported calls that only the work tree of the time could decide.
    pub(crate) depends: u64,
}

impl Counts {
    pub(crate) fn calls(&self) -> u64 {
        self.allowed + self.stops.total() + self.depends
    }

    pub(crate) fn per_100(&self) -> f64 {
        per_100(self.stops.total(), self.observed)
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.observed += other.observed;
        self.allowed += other.allowed;
        self.stops.escalated += other.stops.escalated;
        self.stops.blocked += other.stops.blocked;
        self.depends += other.depends;
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // `verdicts` agrees with the chain's lines, on which an unknown is ESCALATE.
        let verdicts = BTreeMap::from([
            (Verdict::Allow, self.allowed),
            (Verdict::Escalate, self.stops.escalated + self.depends),
            (Verdict::Block, self.stops.blocked),
        ]);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("calls", &self.calls())?;
        map.serialize_entry("verdicts", &verdicts)?;
        map.serialize_entry("depends_on_work_tree", &self.depends)?;
        map.serialize_entry("calls_observed", &self.observed)?;
        map.serialize_entry("interruptions", &self.stops.total())?;
        map.serialize_entry("interruptions_per_100", &self.per_100())?;
        map.end()
    }
}

pub(crate) fn per_100(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Stops {
    #[serde(rename = "ESCALATE")]
    pub(crate) escalated: u64,
    #[serde(rename = "BLOCK")]
    pub(crate) blocked: u64,
}

impl Stops {
    pub(crate) fn add(&mut self, verdict: Verdict) {
        self.escalated += u64::from(verdict == Verdict::Escalate);
        self.blocked += u64::from(verdict == Verdict::Block);
    }

    pub(crate) fn total(self) -> u64 {
        self.escalated + self.blocked
    }

    pub(crate) fn strictest(self) -> Verdict {
        if self.blocked > 0 { Verdict::Block } else { Verdict::Escalate }
    }
}

/// Calls that were put to a person, and how many of them the person let through.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Asks {
    pub(crate) asked: u64,
    pub(crate) approved: u64,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Rule {
    pub(crate) rule: String,
    /// The calls that it objected to: `verdicts` and `depends_on_work_tree` together.
    pub(crate) calls: u64,
    pub(crate) verdicts: Stops,
    pub(crate) depends_on_work_tree: u64,
    pub(crate) first_stops: u64,
    #[serde(flatten)]
    pub(crate) asks: Asks,
    /// The latest calls that differ from each other, or else every hit. Newest first.
    pub(crate) examples: Vec<Example>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Example {
    pub(crate) at: Time,
    pub(crate) log: String,
    pub(crate) seq: u64,
    /// If the verdict depends on the work tree, this is the worst that it could have been.
    pub(crate) verdict: Verdict,
    pub(crate) depends_on_work_tree: bool,
    pub(crate) tool: String,
    pub(crate) target: String,
    /// The part of `target` that the rule objected to.
    pub(crate) part: String,
    pub(crate) reason: String,
    pub(crate) person: String,
    pub(crate) project: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Group {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) counts: Counts,
}

#[derive(Debug, Serialize)]
pub(crate) struct Day {
    pub(crate) day: NaiveDate,
    #[serde(flatten)]
    pub(crate) counts: Counts,
}

#[derive(Debug, Serialize)]
pub(crate) struct SessionRow {
    pub(crate) session: String,
    pub(crate) person: String,
    #[serde(flatten)]
    pub(crate) counts: Counts,
    pub(crate) first_stop: FirstStop,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct FirstStop {
    pub(crate) at: Time,
    pub(crate) rule: String,
    /// The stopped call's place among the session's calls, counted from 1.
    pub(crate) call: u64,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Incidents {
    /// Outcomes of calls that have no decision on record.
    pub(crate) undecided: Timeline,
    /// Outcomes of calls that the gate had stopped.
    pub(crate) ran_after_stop: Timeline,
    /// Calls that the gate could not judge, and gaps in the log.
    pub(crate) failures: Timeline,
    /// Changes of mode and policy.
    pub(crate) changes: Timeline,
}

/// How often something happened, and the latest times that it did.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Timeline {
    pub(crate) count: u64,
    /// Newest first.
    pub(crate) latest: Vec<Entry>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Entry {
    pub(crate) at: Time,
    pub(crate) log: String,
    pub(crate) seq: u64,
    pub(crate) person: String,
    pub(crate) what: String,
    pub(crate) detail: String,
    /// What a new policy says otherwise than the one before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) policy_changes: Vec<PolicyChange>,
    /// The two policies, until they have been compared.
    #[serde(skip)]
    pub(crate) succession: Option<Succession>,
}

/// Where a shadow policy disagreed with the real one.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Shadow {
    pub(crate) stricter: u64,
    pub(crate) looser: u64,
    /// The calls that only the shadow's rule objected to.
    pub(crate) added: BTreeMap<String, u64>,
    /// The calls that only the real policy's rule objected to.
    pub(crate) dropped: BTreeMap<String, u64>,
}
