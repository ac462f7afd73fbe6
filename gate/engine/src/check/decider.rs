//! The optional program that may settle an ESCALATE about work that a call would destroy.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tallygate_core::disk::{EachUnsaved, Standing, Unsaved, Work};
use tallygate_core::record::Settlement;
use tallygate_core::text::one_line;
use tallygate_core::{Effects, Finding, Layer, Question, Verdict};
use tallygate_policy::{Policy, decide};

use super::Check;
use super::course::verdict_of;
use super::judge::DecidedCall;
use super::world::World;
use crate::redact::redact;
use crate::{ActivePolicy, program};

const TIME_LIMIT: Duration = Duration::from_secs(12);
const SETTLES_AT: f64 = 0.8;
const QUESTION: &str = "Is everything that this call would destroy safe to lose?";

#[derive(Deserialize)]
struct Opinion {
    probability: f64,
}

impl Check<'_> {
    /// Asks the decider, if there is one, the call is its business, and it can hear of every loss.
    pub(super) fn consult_decider(
        &self,
        policy: &ActivePolicy,
        decided: &DecidedCall,
        world: &mut World<'_>,
    ) -> Option<Settlement> {
        if !may_settle(policy, &decided.enforced) {
            return None;
        }
        // The redacted form, since a decider may well send it to a model.
        let stored = &decided.record;
        let mut redacted = self.gate.blank_record(self.call.clone());
        redacted.facts = stored.facts.clone().with::<EachUnsaved>("", self.losses(policy, world)?);
        redact(&mut redacted, &policy.trusted_forms(self.call), Some(policy));
        let losses = EachUnsaved::ask(&mut redacted.facts, "").ok()?;

        let findings = stored.decision.findings.iter();
        let enforced = findings.filter(|finding| stored.enforced.contains(&finding.rule));
        let reasons = enforced.map(|finding| finding.reason.clone());
        let lost = losses.iter().map(|work| format!("Lost: {}", one_line(&work.path, usize::MAX)));
        let input = json!({
            "question": QUESTION, "command": stored.call.target(),
            "reason": reasons.chain(lost).collect::<Vec<_>>().join("\n"),
            "losses": losses, "rules": stored.enforced, "cwd": stored.call.cwd,
        });
        let output =
            program::run(&policy.settings().decider, &input, TIME_LIMIT).unwrap_or_default();
        let opinion = serde_json::from_slice::<Opinion>(&output).ok();
        let probability =
            opinion.map(|opinion| opinion.probability).filter(|p| (0.0..=1.0).contains(p));
        let settled = probability.is_some_and(|p| p >= SETTLES_AT);
        Some(Settlement::Decider { probability, settled })
    }

    /// Each thing that the call would destroy and no commit holds, if all of them can be listed.
    fn losses(&self, policy: &Policy, world: &mut World<'_>) -> Option<Vec<Work>> {
        // A rule stops asking at the first loss that it finds. So the call is decided again with
        // nothing unsaved, which collects the rules' question about every target.
        let mut asked: Vec<Unsaved> = Vec::new();
        let mut all_saved = |name: &str, subject: &str| {
            if name != Unsaved::NAME {
                return world.answer(name, subject);
            }
            asked.extend(serde_json::from_str(subject).ok());
            Ok(Value::Null)
        };
        let effects = decide(policy, self.call, &mut all_saved).effects;
        // The decider is shown only the command, which does not tell what a script does.
        let is_unclear = |it: &Effects| {
            let mut lost = it.deletes.iter().chain(&it.discards);
            !it.unreadable.is_empty() || lost.any(|target| !target.script.is_empty())
        };
        if effects.values().any(is_unclear) {
            return None;
        }
        let mut losses = Vec::new();
        for target in effects.values().flat_map(|it| it.deletes.iter().chain(&it.discards)) {
            let mut question = Unsaved::about(target);
            if let Some(rules) = asked.iter().find(|rules| rules.path == target.path) {
                (question.spare, question.temporary) = (rules.spare.clone(), rules.temporary);
            }
            let mut facts = |name: &str, subject: &str| world.answer(name, subject);
            for work in EachUnsaved::ask(&mut facts, &question.subject()).ok()? {
                if !losses.contains(&work) {
                    losses.push(work);
                }
            }
            if losses.len() > EachUnsaved::MOST {
                return None;
            }
        }
        losses.iter().all(|work| work.standing != Standing::Unchecked).then_some(losses)
    }
}

pub(super) fn may_settle(policy: &Policy, enforced: &[Finding]) -> bool {
    let settings = policy.settings();
    // A layer's decider must not loosen a layer above it, nor a project's own rules.
    let in_reach = |finding: &Finding| match finding.layer {
        Layer::Managed => settings.decider_layer == Some(Layer::Managed),
        Layer::User => true,
        Layer::Project => false,
    };
    !settings.decider.is_empty()
        && verdict_of(enforced) == Verdict::Escalate
        && enforced
            .iter()
            .all(|f| f.is_certain() && in_reach(f) && policy.recourse_for(f).decider_may_settle)
}
