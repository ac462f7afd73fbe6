//! The hits that the web page lists, each with the calls around it. Only `--html` collects them.

mod census;
mod detail;
mod sample;
mod trails;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use tallygate_core::record::ApprovalRecord;
use tallygate_core::{GateAction, Time, Verdict};
use tallygate_view::attempts::{Outcome, Reported};

use census::Census;
pub(crate) use census::Scope;
pub(super) use detail::Detail;
use sample::Sample;
pub(crate) use trails::{AROUND, Session};
use trails::{Trails, Window};

use super::Tally;
use super::digest::{CallEvent, Event, Hit, ShortPseudonym, shown};
use crate::summary::Counts;

const MOST_HITS: usize = 5_000;

pub(crate) struct Call {
    pub(crate) session: Rc<Session>,
    /// Its place among the session's calls, counted from 1.
    pub(crate) place: u64,
    pub(crate) seq: u64,
    pub(crate) at: Time,
    pub(crate) person: Rc<str>,
    pub(crate) project: Rc<str>,
    pub(crate) tool: Rc<str>,
    /// It is absent if the body is.
    pub(crate) target: Option<String>,
    /// It is absent if it depends on the work tree.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) effect: GateAction,
    pub(crate) fate: Rc<str>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) answers: RefCell<Vec<String>>,
    pub(crate) outcome: Cell<Option<Outcome>>,
}

pub(crate) struct Finding {
    pub(crate) rule: Rc<str>,
    /// It is absent if it depends on the work tree.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) part: String,
    pub(crate) reason: String,
}

pub(crate) struct KeptHit {
    pub(crate) call: Rc<Call>,
    /// The place of the rule's finding among the call's.
    pub(crate) finding: usize,
    pub(crate) window: Rc<Window>,
}

#[derive(Default)]
pub(crate) struct Excerpts {
    /// Each hit is ranked by its time, and then by the order in which it was met.
    sample: Sample<(Time, u64), KeptHit>,
    hits_met: u64,
    census: Census,
    trails: Trails,
    names: HashSet<Rc<str>>,
}

impl Excerpts {
    pub(crate) fn hits(&self) -> Vec<&KeptHit> {
        self.sample.items()
    }

    /// Counts every hit, kept or not.
    pub(crate) fn census(&self) -> &BTreeMap<Scope, u64> {
        &self.census.0
    }

    /// Lets a fifth of the hits go, as fairly as they were chosen. False if there are none left.
    pub(crate) fn thin_out(&mut self) -> bool {
        let hits = self.sample.len();
        self.sample.shrink_to(hits * 4 / 5);
        hits > 0
    }

    pub(super) fn note_outcome(&mut self, event: &Event, call: ShortPseudonym, reported: Reported) {
        if let Some(call) = self.trails.settle(event.session, call, reported) {
            call.outcome.set(Some(reported.outcome));
        }
    }

    pub(super) fn note_answer(&mut self, event: &Event, record: &ApprovalRecord) {
        if let Some(call) = self.trails.staged(event.session, record) {
            let verb = if record.approved { "approved" } else { "denied" };
            let rest = if record.is_final() { "" } else { ", which was not yet enough" };
            call.answers.borrow_mut().push(format!("{verb} by {}{rest}", shown(&record.by)));
        }
    }

    pub(super) fn close_log(&mut self) {
        self.trails = Trails::default();
    }

    fn offer(&mut self, hit: KeptHit) {
        let Call { at, person, project, findings, .. } = &*hit.call;
        let (rule, day) = (&findings[hit.finding].rule, at.date_naive());
        self.census.count(Scope {
            rule: rule.clone(),
            person: person.clone(),
            project_and_day: Some((project.clone(), day)),
        });
        // The key decides between groups of one size. Hashing all of the path keeps the same
        // people and days from losing under every rule.
        let hasher = FixedState::default();
        let path = [
            hasher.hash_one(rule),
            hasher.hash_one((rule, person)),
            hasher.hash_one((rule, person, day)),
        ];
        self.hits_met += 1;
        self.sample.add(&path, (*at, self.hits_met), hit);
        self.sample.shrink_to(MOST_HITS);
    }

    /// The one copy of a name that many calls bear.
    fn shared(&mut self, name: &str) -> Rc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name: Rc<str> = name.into();
            self.names.insert(name.clone());
            name
        })
    }
}

impl Tally {
    /// `counts` says which of the report's filters the call passes.
    pub(super) fn excerpt(
        &mut self,
        event: &Event,
        call: &CallEvent,
        detail: Detail,
        counts: &Counts,
    ) {
        let hits = call.objection.as_ref().map_or(&[][..], |objection| &objection.hits);
        let verdict = (!self.is_open_question(hits)).then_some(call.verdict);
        let Some(excerpts) = &mut self.excerpts else { return };
        let session =
            event.in_scope.then(|| excerpts.trails.count(event.session, &self.log, event.seq));
        let Some(session) = session.filter(|_| counts.observed > 0) else {
            return excerpts.trails.await_sequels(event.session, call, Weak::new());
        };
        for (known, name) in [(&session.id, detail.session), (&session.pseudonym, detail.pseudonym)]
        {
            name.map(|name| known.get_or_init(|| name));
        }
        let finding = |hit: &Hit| Finding {
            rule: excerpts.shared(&hit.rule),
            verdict: (!hit.depends(self.imported)).then(|| hit.counted_verdict(self.imported)),
            part: hit.part.clone(),
            reason: hit.reason.clone(),
        };
        let origin = self.origins.name(call.origin);
        let kept = Rc::new(Call {
            findings: hits.iter().map(finding).collect(),
            place: session.calls.get(),
            session,
            seq: event.seq,
            at: event.at,
            person: excerpts.shared(&origin.person),
            project: excerpts.shared(&origin.project),
            tool: excerpts.shared(&shown(self.tools.name(call.tool))),
            target: detail.target,
            verdict,
            effect: call.effect,
            fate: excerpts.shared(&detail.fate),
            answers: RefCell::default(),
            outcome: Cell::new(None),
        });

        let is_listed = |&at: &usize| counts.calls() > 0 && self.filter.has_rule(&hits[at].rule);
        let listed: Vec<usize> = (0..hits.len()).filter(is_listed).collect();
        let window = excerpts.trails.follow(event.session, &kept, !listed.is_empty());
        excerpts.trails.await_sequels(event.session, call, Rc::downgrade(&kept));
        let Some(window) = window else { return };
        for finding in listed {
            excerpts.offer(KeptHit { call: kept.clone(), finding, window: window.clone() });
        }
    }
}
