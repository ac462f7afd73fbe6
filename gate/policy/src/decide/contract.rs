//! Judging one contract: whether it applies, its pre-conditions, its rules, and what the session gains.

use tallygate_core::Decision;

use super::Scope;
use super::gains::{Gained, Uncounted};
use super::rule::Objection;
use crate::arena::{Damaged, Seq};
use crate::compiled::{Contract, Gain, Requirement};
use crate::expr::{Stop, Value};

impl Scope<'_> {
    pub(super) fn judge_contracts(&mut self, decision: &mut Decision) -> Result<(), Damaged> {
        let (mut all_cases, mut gained) = (None, Gained::default());
        for contract in self.arena.list(self.unit.contracts, &self.unit.decoded_contracts)? {
            if self.can_pass_by(contract.ticket) || !self.is_among(contract.families)? {
                continue;
            }
            let cases = match contract.per_case {
                true => all_cases.get_or_insert_with(|| self.cases()),
                false => &[Ok(None)][..],
            };
            for case in cases {
                self.case = case.clone();
                self.judge(contract, decision, &mut gained)?;
            }
            if !contract.gains.is_empty() {
                std::mem::take(&mut gained).add_to(&mut decision.advance, contract.gives_back);
            }
        }
        Ok(())
    }

    pub(super) fn is_among(&self, families: Seq) -> Result<bool, Damaged> {
        for family in self.arena.each::<&[u8]>(families) {
            if family? == self.form.family.as_bytes() {
                return Ok(true);
            }
        }
        Ok(families.is_empty())
    }

    fn judge(
        &mut self,
        contract: &Contract,
        decision: &mut Decision,
        gained: &mut Gained,
    ) -> Result<(), Damaged> {
        // The unknown facts on which it depends whether the contract judges at all.
        let mut doubts = Vec::new();
        let mut refusal = None;
        match contract.applies_when.map_or(Ok(true), |when| self.test(when)) {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(Stop::Unknown(facts)) => doubts = facts,
            Err(Stop::Failed(cause)) => {
                let reason = format!("Whether its contract applies cannot be told: {cause}");
                refusal = Some(Objection::Unreadable(reason));
            }
        }
        let mut unknown = None;
        for requirement in self.arena.each::<Requirement<'_>>(contract.require) {
            let requirement = requirement?;
            match self.naming(|scope| scope.meets(&requirement)) {
                Ok(()) => {}
                Err(Stop::Failed(reason)) => {
                    refusal = refusal.or(Some(Objection::Unreadable(reason)))
                }
                Err(stop) => unknown = Some(Stop::and(unknown, stop)),
            }
        }
        // A call that is refused may still run, in observe mode or once a person agrees.
        let mut uncounted = None;
        for gain in self.arena.each::<Gain<'_>>(contract.gains) {
            match self.gain(gain?, gained) {
                Ok(()) => {}
                Err(Uncounted::Keyless(reason)) => {
                    refusal = refusal.or(Some(Objection::Unreadable(reason)))
                }
                Err(Uncounted::Stopped(stop)) => uncounted = Some(Stop::and(uncounted, stop)),
            }
        }
        let judges = refusal.is_none();
        let objection = refusal.or(unknown.clone().or(uncounted).map(Objection::from));
        if let (Some(about), Some(objection)) = (contract.refusal, objection) {
            let finding = self.finding(about, objection, &doubts, decision)?;
            super::rule::keep(decision, finding);
        }
        if let Some(Stop::Unknown(facts)) = unknown {
            doubts.extend(facts);
        }
        for rule in self.arena.list(contract.rules, &contract.decoded_rules)? {
            if judges && !self.can_pass_by(rule.ticket) {
                self.judge_rule(rule, &doubts, decision)?;
            }
        }
        Ok(())
    }

    fn meets(&mut self, Requirement { path, value, kind }: &Requirement<'_>) -> Result<(), Stop> {
        let value = match self.eval(*value) {
            Err(Stop::Failed(cause)) if !cause.contains(path) => {
                return Err(Stop::Failed(format!("`{path}` cannot be read: {cause}")));
            }
            value => value?,
        };
        let (is_met, wanted) = match *kind {
            "number" => (value.number().is_ok(), "a number"),
            "integer" => {
                (value.number().is_ok_and(|number| number.fract() == 0.0), "a whole number")
            }
            "string" => (value.text().is_ok(), "text"),
            "bool" | "boolean" => (value.truth().is_ok(), "true or false"),
            "list" | "array" => (value.list().is_ok(), "a list"),
            "map" | "object" => (matches!(value, Value::Map(_)), "a map"),
            _ => (value != Value::Null, "set"),
        };
        is_met.then_some(()).ok_or_else(|| {
            Stop::Failed(format!("`{path}` must be {wanted}, but is {}", value.kind()))
        })
    }
}
