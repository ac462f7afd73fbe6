//! What depends on the order of a session's events: first stops, answers and outcomes.

use tallygate_core::{GateAction, Verdict};

use super::Tally;
use super::digest::{CallEvent, Event, EventKind, Objection, ShortPseudonym, shown};
use super::excerpts::Detail;
use super::sessions::{AskedRules, OutcomeOf};
use crate::summary::{Counts, FirstStop, Incidents, SessionRow, Timeline};

/// An event whose numbers are the tally's.
pub(super) struct Followed {
    pub(super) event: Event,
    pub(super) detail: Option<Box<Detail>>,
    /// Whether it is the outcome of a quiet tool.
    pub(super) is_quiet: bool,
}

impl Tally {
    pub(super) fn follow(&mut self, Followed { event, detail, is_quiet }: Followed) {
        match &event.what {
            EventKind::Call(call) => self.follow_call(&event, call, detail),
            EventKind::Outcome { call: Some(call), tool, reported, .. } => {
                if let Some((excerpts, reported)) = self.excerpts.as_mut().zip(*reported) {
                    excerpts.note_outcome(&event, *call, reported);
                }
                self.outcome(&event, *call, *tool, is_quiet);
            }
            EventKind::Approval(record) => {
                self.excerpts.iter_mut().for_each(|it| it.note_answer(&event, record));
                if record.is_final() {
                    let ask = self.sessions.get(event.session).staged.remove(&record.approval);
                    ask.filter(|_| record.approved).into_iter().for_each(|ask| self.approve(ask));
                }
            }
            EventKind::SessionEnded => self.sessions.end(event.session),
            _ => {}
        }
    }

    fn follow_call(&mut self, event: &Event, call: &CallEvent, detail: Option<Box<Detail>>) {
        let counts = self.counts_of(event, call);
        let session = self.sessions.get(event.session);
        session.origin = Some(call.origin);
        session.counts.absorb(&counts);
        if let Some(key) = call.call {
            session.expect_outcome(key, call.effect);
        }
        if let Some(detail) = detail {
            self.excerpt(event, call, *detail, &counts);
        }
        let Some(objection) = call.objection.as_ref().filter(|_| counts.observed > 0) else {
            return;
        };
        let interrupts = call.verdict != Verdict::Allow && !self.is_open_question(&objection.hits);
        let session = self.sessions.get(event.session);
        let is_first = interrupts && !std::mem::replace(&mut session.interrupted, true);
        if counts.calls() == 0 {
            return;
        }
        let mut ask = AskedRules::new();
        for hit in &objection.hits {
            let rule = self.rules.rules.number(&hit.rule);
            let is_cause = is_first && !hit.depends(self.imported);
            self.rules.rules.value(rule).matched.first_stops += u64::from(is_cause);
            ask.extend(hit.enforced.then_some(rule));
        }
        if is_first {
            self.totals.first_stops.add(call.verdict);
        }
        if interrupts {
            self.give_session_a_row(event, call, objection);
        }
        if objection.staged.is_some() || call.effect == GateAction::Asked {
            self.await_answer(event, call, objection, ask);
        }
    }

    fn give_session_a_row(&mut self, event: &Event, call: &CallEvent, objection: &Objection) {
        let hits = objection.hits.iter().rev();
        let cause =
            hits.max_by_key(|hit| (self.filter.has_rule(&hit.rule), hit.certain, hit.verdict));
        let session = self.sessions.get(event.session);
        session.row.get_or_insert_with(|| {
            Box::new(SessionRow {
                session: objection.session.clone(),
                person: self.origins.name(call.origin).person.clone(),
                counts: Counts::default(),
                first_stop: FirstStop {
                    at: event.at,
                    rule: shown(cause.map_or("", |hit| &hit.rule)),
                    call: session.counts.observed,
                },
            })
        });
    }

    fn await_answer(
        &mut self,
        event: &Event,
        call: &CallEvent,
        objection: &Objection,
        ask: AskedRules,
    ) {
        self.totals.asks.asked += 1;
        ask.iter().for_each(|&rule| self.rules.rules.value(rule).matched.asks.asked += 1);
        let session = self.sessions.get(event.session);
        match (&objection.staged, call.call) {
            (Some(approval), _) => session.staged.insert(approval.clone(), ask),
            (None, Some(key)) => session.asked.insert(key, ask),
            (None, None) => None,
        };
    }

    fn outcome(&mut self, event: &Event, call: ShortPseudonym, tool: usize, is_quiet: bool) {
        let session = self.sessions.get(event.session);
        let origin = session.origin;
        let timeline: fn(&mut Incidents) -> &mut Timeline = match session.cause_of_outcome(call) {
            OutcomeOf::Passed => return,
            OutcomeOf::Approved(ask) => return self.approve(ask),
            OutcomeOf::Stopped => |all| &mut all.ran_after_stop,
            OutcomeOf::Nothing if is_quiet => return,
            OutcomeOf::Nothing => {
                self.logs_with_lone_outcomes.extend(event.in_scope.then(|| self.log.clone()));
                |all| &mut all.undecided
            }
        };
        let origin = origin.map(|origin| self.origins.name(origin));
        let (person, project) = origin.map_or(("", ""), |o| (&o.person, &o.project));
        if event.in_scope && self.filter.has_person(person) && self.filter.has_project(project) {
            let entry = self.entry(event, person, self.tools.name(tool), "");
            timeline(&mut self.incidents).add(entry);
        }
    }

    fn approve(&mut self, ask: AskedRules) {
        self.totals.asks.approved += 1;
        ask.into_iter().for_each(|rule| self.rules.rules.value(rule).matched.asks.approved += 1);
    }
}
