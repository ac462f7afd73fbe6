//! Deciding a live call, and preparing the record from which it can be decided again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::Value;
use tallygate_core::disk::{Familiarity, Workspace};
use tallygate_core::form::Role;
use tallygate_core::record::{CallRecord, Shadow};
use tallygate_core::session::SessionState;
use tallygate_core::when::ZoneOffset;
use tallygate_core::{
    Answer, Call, Decision, Finding, Mode, NoAnswer, Question, Recorder, Verdict,
};
use tallygate_policy::{READER_VERSION, decide};
use tallygate_receipts::Replay;

use super::Check;
use super::audience::SHADOW_UNDECIDED;
use super::course::verdict_of;
use super::state_view::StateView;
use super::world::World;
use crate::keyed::Track;
use crate::redact::redact;
use crate::{ActivePolicy, Error, Gate};

/// A call with its decision, before an approval or the decider has had a say.
pub(super) struct DecidedCall {
    /// The findings before redaction, from which the host's answer is worded.
    pub(super) findings: Vec<Finding>,
    /// The findings whose rules are enforced.
    pub(super) enforced: Vec<Finding>,
    /// The command line as it was given, if something is enforced against it.
    pub(super) command: Option<String>,
    /// The redacted body of the call's receipt.
    pub(super) record: CallRecord,
    pub(super) replay: Replay,
    pub(super) shadow: Option<Arc<ActivePolicy>>,
}

impl DecidedCall {
    /// A quiet tool still gets a receipt when a rule objects or the session moves.
    pub(super) fn needs_no_receipt(&self, policy: &ActivePolicy) -> bool {
        let decision = &self.record.decision;
        let uneventful =
            self.findings.is_empty() && decision.excused.is_empty() && decision.advance.is_empty();
        uneventful && policy.is_quiet(&self.record.call.tool)
    }

    pub(super) fn enforced_verdict(&self) -> Verdict {
        verdict_of(&self.enforced)
    }
}

pub(super) fn answer_in_session(
    name: &str,
    subject: &str,
    world: &mut World<'_>,
    view: &mut StateView<'_>,
) -> Answer<Value> {
    match SessionState::covers(name) {
        true => view.answer(Track::Policy, name, subject),
        false => answer_of_disk(name, subject, world, view),
    }
}

impl Check<'_> {
    pub(super) fn judge(
        &self,
        policy: &ActivePolicy,
        shadow: Option<&Result<Arc<ActivePolicy>, Error>>,
        world: &mut World<'_>,
        view: &mut StateView<'_>,
    ) -> DecidedCall {
        let call = self.call;
        let mut live = |name: &str, subject: &str| answer_in_session(name, subject, world, view);
        let mut recorder = Recorder::new(&mut live);
        // Recorded even if no rule asks, so that a what-if can place the call's paths.
        let workspace = Workspace::ask(&mut recorder, "");

        let mut record = self.gate.blank_record(call.clone());
        record.cannot_ask = !self.can_ask;
        record.decision = decide(policy, call, &mut recorder);
        record.facts = recorder.finish();
        record.project = workspace.map_or_else(|_| call.cwd.clone(), |workspace| workspace.project);
        record.warnings = policy.warnings(call.at);
        let shadow =
            shadow.and_then(|shadow| self.judge_in_shadow(shadow, &mut record, world, view));

        let findings = record.decision.findings.clone();
        let enforced: Vec<Finding> = findings
            .iter()
            .filter(|finding| self.gate.acts && policy.mode_of(finding) == Mode::Enforce)
            .cloned()
            .collect();
        record.enforced = enforced.iter().map(|finding| finding.rule.clone()).collect();
        record.enforced.sort_unstable();
        record.enforced.dedup();

        let forms = policy.trusted_forms(call);
        let command = forms.iter().find_map(|form| form.text(Role::Command));
        let command = command.filter(|_| !enforced.is_empty()).map(str::to_owned);
        let changed = redact(&mut record, &forms, Some(policy));
        let replay =
            if changed && !decides_alike(policy, &record) { Replay::Lossy } else { Replay::Exact };
        DecidedCall { findings, enforced, command, record, replay, shadow }
    }

    /// Whatever goes wrong with the shadow policy is a warning, since it must never act.
    fn judge_in_shadow(
        &self,
        shadow: &Result<Arc<ActivePolicy>, Error>,
        record: &mut CallRecord,
        world: &mut World<'_>,
        view: &mut StateView<'_>,
    ) -> Option<Arc<ActivePolicy>> {
        let mut live = |name: &str, subject: &str| {
            if SessionState::covers(name) {
                return view.answer(Track::Shadow, name, subject);
            }
            answer_of_disk(name, subject, world, view)
        };
        let mut recorder = Recorder::new(&mut live);
        let decided = shadow.as_ref().map_err(Error::summary).and_then(|policy| {
            let decision =
                catch_unwind(AssertUnwindSafe(|| decide(policy, self.call, &mut recorder)));
            Ok((policy, decision.map_err(super::failure::panic_text)?))
        });
        let asked = recorder.finish().0.into_iter();
        record.facts.0.extend(asked.filter(|(question, _)| !SessionState::covers(question)));
        match decided {
            Ok((policy, decision)) => {
                let mut found = Shadow::default();
                policy.hash().clone_into(&mut found.policy);
                (found.findings, found.advance) = (decision.findings, decision.advance);
                record.shadow = Some(found);
                record.decision.input_read.extend(decision.input_read);
                Some(policy.clone())
            }
            Err(cause) => {
                record.warnings.push(format!("{SHADOW_UNDECIDED}: {cause}"));
                None
            }
        }
    }
}

impl Gate {
    pub(super) fn blank_record(&self, call: Call) -> CallRecord {
        let mut record = CallRecord::default();
        record.call = call;
        record.person.clone_from(&self.person);
        record.machine.clone_from(&self.machine);
        record.reader = READER_VERSION;
        record
    }
}

fn answer_of_disk(
    name: &str,
    subject: &str,
    world: &mut World<'_>,
    view: &mut StateView<'_>,
) -> Answer<Value> {
    match name {
        Familiarity::NAME if world.is_this_machine() => view.familiarity(subject, world),
        ZoneOffset::NAME => Err(NoAnswer::unknown(name, subject)),
        _ => world.answer(name, subject),
    }
}

fn decides_alike(policy: &ActivePolicy, record: &CallRecord) -> bool {
    let mut stored = |name: &str, subject: &str| record.facts.get(name, subject);
    let again = decide(policy, &record.call, &mut stored);
    let range = |decision: &Decision| (decision.at_least(), decision.at_most());
    again.rules() == record.decision.rules() && range(&again) == range(&record.decision)
}
