//! Deciding a call. Nothing here does I/O or knows the mode.

mod cases;
mod contract;
mod counting;
mod gains;
mod hints;
mod keyed;
mod named_cases;
mod rule;
mod scope;

use std::collections::BTreeMap;

pub use counting::{Counting, KeyedInfo};
pub(crate) use rule::NOT_EVALUATED;
use scope::AskedWorkspace;
pub(crate) use scope::{STEPS_PER_QUESTION, Scope};
use serde_json::Value;
use tallygate_core::effects::Run;
use tallygate_core::form::Form;
use tallygate_core::{Answer, Call, Decision, Derivation, Effects, Facts, Finding, Layer, Verdict};

use crate::Policy;
use crate::arena::Damaged;
use crate::compiled::Unit;

/// Judges a call under each layer of a policy. Whatever it needs of the world it asks of `facts`.
pub fn decide(policy: &Policy, call: &Call, facts: &mut dyn Facts) -> Decision {
    decide_from(policy, call, &BTreeMap::new(), facts)
}

/// As [`decide`], but with the effects that an earlier decision worked out.
pub fn decide_from(
    policy: &Policy,
    call: &Call,
    effects: &BTreeMap<String, Effects>,
    facts: &mut dyn Facts,
) -> Decision {
    let mut decision = Decision::default();
    if let Some(unit) = policy.head.units.iter().find(|unit| unit.suspended) {
        decision.findings.push(suspension(unit.layer));
        return decision;
    }
    let (forms, mut hinted) = (policy.forms_by_layer(call).ok(), Vec::new());
    for (index, unit) in policy.head.units.iter().enumerate() {
        let form = forms.as_ref().map(|forms| forms.of_unit(index)).ok_or(Damaged);
        let decided = form.and_then(|form| {
            decide_layer(policy, unit, form, effects, facts, &mut decision, &mut hinted)
        });
        if decided.is_err() {
            let reason = "The compiled policy is damaged".to_owned();
            decision.findings.push(Finding::new(Finding::ERROR, unit.on_error, unit.layer, reason));
        }
    }
    // A call to which a rule objects may still run, as in observe mode, but makes no room for others.
    if !decision.findings.is_empty() {
        decision.advance.keyed.retain(|share| share.amount >= 0.0);
    }
    hinted.into_iter().for_each(|hinted| hints::add_findings(hinted, &mut decision));
    decision
}

fn decide_layer(
    policy: &Policy,
    unit: &Unit,
    (form, name): (&Form<'_>, String),
    known: &BTreeMap<String, Effects>,
    facts: &mut dyn Facts,
    decision: &mut Decision,
    hinted: &mut Vec<Decision>,
) -> Result<(), Damaged> {
    let (effects_name, effects) = effects_under(policy, unit, (form, name), known, facts, decision);
    if unit.layer != Layer::Project {
        form.family.clone_into(&mut decision.family);
        decision.effects_name.clone_from(&effects_name);
    }

    let workspace = AskedWorkspace::new();
    let mut scope = Scope::new(policy, unit, form, &effects, facts, &workspace);
    let judged = scope.judge_contracts(decision);
    decision.excused.append(&mut scope.excused);
    decision.skips_prompt |= scope.skips_prompt;
    let judged = judged.and_then(|()| scope.judge_with_hints(hinted));
    scope.list_input_read(decision);
    drop(scope);
    // Even no effects are kept for a command or a route with keys, so that a later, better reader
    // cannot find some.
    if effects != Effects::default() || form.family == "command" || form.family != effects_name {
        decision.effects.insert(effects_name, effects);
    }
    judged
}

/// The call's effects under one layer, and the name under which they are kept. They differ from those
/// of other layers only if the call starts a program that this one teaches.
fn effects_under(
    policy: &Policy,
    unit: &Unit,
    (form, name): (&Form<'_>, String),
    known: &BTreeMap<String, Effects>,
    facts: &mut dyn Facts,
    decision: &Decision,
) -> (String, Effects) {
    let earlier = |name: &str| decision.effects.get(name).or(known.get(name)).cloned();
    let own_name = (!unit.programs.is_empty())
        .then(|| format!("{name} with programs {}", unit.programs_digest));
    if let Some((name, effects)) = own_name.as_ref().and_then(|it| Some((it, earlier(it)?))) {
        return (name.clone(), effects);
    }
    let effects = earlier(&name).unwrap_or_else(|| tallygate_shell::effects_of(form, &[], facts));
    let taught = policy.programs_of(unit);
    let is_taught = |run: &Run| {
        let named = run.as_named().rsplit('/').next().unwrap_or_default();
        taught.iter().any(|catalogue| catalogue.find(named).is_some())
    };
    match own_name.filter(|_| effects.runs.iter().any(is_taught)) {
        Some(name) => {
            let mut facts = Taught { facts, digest: unit.programs_digest.to_string() };
            (name, tallygate_shell::effects_of(form, &taught, &mut facts))
        }
        None => (name, effects),
    }
}

/// Keeps apart what a script comes to with a layer's own programs, and without.
struct Taught<'f> {
    facts: &'f mut dyn Facts,
    digest: String,
}

impl Facts for Taught<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        self.facts.answer(name, subject)
    }

    fn derive(&mut self, name: &str, subject: &str, work: Derivation<'_>) -> Answer<Value> {
        // A receipt has the script only as the policy of its day read it.
        let own =
            self.facts.derive(name, &format!("{subject} with programs {}", self.digest), work);
        own.or_else(|_| self.facts.answer(name, subject))
    }
}

fn suspension(layer: Layer) -> Finding {
    let reason = format!("The {layer} policy has suspended the agent's mandate");
    let mut finding = Finding::new(Finding::SUSPENDED, Verdict::Block, layer, reason);
    finding.remedy = match layer {
        Layer::User => "Stop, and tell the person, who can run `tallygate resume`",
        _ => "Stop, and tell the person; only that policy's owner can lift it",
    }
    .to_owned();
    finding
}
