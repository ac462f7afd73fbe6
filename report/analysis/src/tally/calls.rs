//! Counting one call.

use chrono::NaiveDate;
use tallygate_core::{GateAction, Verdict};

use super::Tally;
use super::digest::{CallEvent, Event, Hit, Objection, shown};
use crate::burden::{Experience, Span};
use crate::summary::{Counts, Example};

impl Tally {
    pub(super) fn call(&mut self, event: &Event, call: &CallEvent) {
        self.rules.policies.value(call.policy).last_seq = Some(event.seq);
        let has_policy = !self.rules.policies.name(call.policy).is_empty();
        let failed = call.objection.as_deref().is_some_and(Objection::is_failure);
        self.health.note_call(has_policy, failed);
        let counts = self.counts_of(event, call);
        if counts.observed > 0 {
            self.count(event, call, &counts);
            self.releases.note_call(call.verdict, call.effect, failed);
            self.unrouted.note_call(call, event.at);
            if let Some(objection) = &call.objection {
                self.objection(event, call, objection, &counts);
            }
        }
    }

    /// What one call adds to each group that it is in.
    pub(super) fn counts_of(&self, event: &Event, call: &CallEvent) -> Counts {
        let origin = self.origins.name(call.origin);
        let is_observed = event.in_scope
            && self.filter.has_person(&origin.person)
            && self.filter.has_project(&origin.project);
        if !is_observed {
            return Counts::default();
        }
        let mut counts = Counts { observed: 1, ..Counts::default() };
        let hits = call.objection.as_ref().map_or(&[][..], |objection| &objection.hits);
        let has_rule =
            self.filter.rule.is_empty() || hits.iter().any(|hit| self.filter.has_rule(&hit.rule));
        if !has_rule || !self.filter.has_verdict(call.verdict) {
            return counts;
        }
        match call.verdict {
            Verdict::Allow => counts.allowed = 1,
            _ if self.is_open_question(hits) => counts.depends = 1,
            verdict => counts.stops.add(verdict),
        }
        counts
    }

    pub(super) fn is_open_question(&self, hits: &[Hit]) -> bool {
        !hits.is_empty() && hits.iter().all(|hit| hit.depends(self.imported))
    }

    fn count(&mut self, event: &Event, call: &CallEvent, counts: &Counts) {
        let day = event.at.date_naive();
        self.rules.policies.value(call.policy).count_call(day);
        self.days.entry(day).or_default().absorb(counts);
        self.tools.value(call.tool).absorb(counts);
        self.origins.value(call.origin).absorb(counts);
        call.caller.into_iter().for_each(|caller| self.callers.value(caller).absorb(counts));
        self.note_experience(day, call, counts);

        let totals = &mut self.totals;
        totals.counts.absorb(counts);
        if counts.calls() > 0 {
            totals.imported_calls += u64::from(self.imported);
            totals.retries += u64::from(call.is_retry);
            totals.calls_without_body += u64::from(!call.has_body);
            totals.first_call = Some(totals.first_call.map_or(event.at, |at| at.min(event.at)));
            totals.last_call = totals.last_call.max(Some(event.at));
            if call.effect != GateAction::Passed {
                totals.enforced.add(call.verdict);
            }
        }
    }

    fn note_experience(&mut self, day: NaiveDate, call: &CallEvent, counts: &Counts) {
        let seen = self.experiences.entry(call.origin).or_insert_with(|| Experience::starting(day));
        seen.span = seen.span.joined(Span::of_day(day));
        seen.undecided += counts.depends;
        if counts.stops.total() == 0 {
            return;
        }
        *seen.interruptions.entry(day).or_default() += 1;
        let hits = call.objection.iter().flat_map(|objection| &objection.hits);
        let is_cause = |hit: &&Hit| !hit.depends(self.imported) && self.filter.has_rule(&hit.rule);
        for hit in hits.filter(is_cause) {
            *seen.rules.entry(hit.rule.clone()).or_default() += 1;
        }
    }

    fn objection(
        &mut self,
        event: &Event,
        call: &CallEvent,
        objection: &Objection,
        counts: &Counts,
    ) {
        let matches = counts.calls() > 0;
        for hit in &objection.hits {
            let rule = self.observe(call, hit);
            if matches {
                self.list(event, call, objection, hit, rule);
            }
        }
        if !matches {
            return;
        }
        if objection.is_failure() {
            let cause = objection.failure.as_deref().unwrap_or_default();
            let entry = self.entry(event, &self.origins.name(call.origin).person, "error", cause);
            self.incidents.failures.add(entry);
        }
        self.compare_with_shadow(call, objection);
    }

    /// Counts a hit towards its rule's readiness, and gives the rule's number.
    fn observe(&mut self, call: &CallEvent, hit: &Hit) -> usize {
        let depends = hit.depends(self.imported);
        let number = self.rules.rules.number(&hit.rule);
        let rule = self.rules.rules.value(number);
        let person = &self.origins.name(call.origin).person;
        if depends {
            rule.observed.possible_hits += 1;
        } else {
            rule.observed.hits += 1;
            *rule.hits_by_person.entry(person.clone()).or_default() += 1;
        }
        number
    }

    fn list(
        &mut self,
        event: &Event,
        call: &CallEvent,
        objection: &Objection,
        hit: &Hit,
        at: usize,
    ) {
        let depends = hit.depends(self.imported);
        let verdict = hit.counted_verdict(self.imported);
        let rule = self.rules.rules.value(at);
        rule.matched.calls += 1;
        if depends {
            rule.matched.depends_on_work_tree += 1;
        } else {
            rule.matched.verdicts.add(verdict);
        }
        let is_wanted = self.lists_every_hit && self.filter.has_rule(&hit.rule);
        if call.has_body || is_wanted {
            let origin = self.origins.name(call.origin);
            let example = Example {
                at: event.at,
                log: self.log.clone(),
                seq: event.seq,
                verdict,
                depends_on_work_tree: depends,
                tool: shown(self.tools.name(call.tool)),
                target: objection.target.clone(),
                part: hit.part.clone(),
                reason: hit.reason.clone(),
                person: origin.person.clone(),
                project: origin.project.clone(),
            };
            if is_wanted { rule.matched.examples.push(example) } else { rule.offer(example) }
        }
    }

    fn compare_with_shadow(&mut self, call: &CallEvent, objection: &Objection) {
        let Some((verdict, rules)) = &objection.shadow else { return };
        self.shadow.stricter += u64::from(*verdict > call.verdict);
        self.shadow.looser += u64::from(*verdict < call.verdict);
        let real = || objection.hits.iter().map(|hit| &hit.rule);
        for rule in rules.iter().filter(|&rule| real().all(|real| real != rule)) {
            *self.shadow.added.entry(rule.clone()).or_default() += 1;
        }
        for rule in real().filter(|&rule| !rules.contains(rule)) {
            *self.shadow.dropped.entry(rule.clone()).or_default() += 1;
        }
    }
}
