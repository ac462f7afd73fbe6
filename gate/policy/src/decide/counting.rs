//! What a what-if must know of a policy's totals by key, where a stored call does not show it all.

use std::collections::BTreeMap;

use tallygate_core::{Call, Decision, Effects, Facts, Layer};

use super::scope::AskedWorkspace;
use super::{Scope, effects_under};
use crate::Policy;
use crate::arena::{At, Seq};
use crate::compiled::{Contract, Gain, Unit};
use crate::expr::{Form, Stop, Term};
use crate::keyed::Keyed;

/// One contract's total or rate by key.
pub struct KeyedInfo {
    /// As shares and facts name it.
    pub name: String,
    pub seconds: u32,
    layer: Layer,
    by: Option<Term>,
}

impl KeyedInfo {
    /// Whether the two are sure to group calls alike. They may be of different policies.
    pub fn has_the_key_of(&self, other: &Self) -> bool {
        let by_project = [self, other].map(|it| it.layer == Layer::Project);
        self.by.is_some() && self.by == other.by && by_project[0] == by_project[1]
    }
}

/// What one call comes to for one contract's total or rate by key.
#[derive(Clone, Debug, Default)]
pub struct Counting {
    pub name: String,
    pub seconds: u32,
    pub key: Option<String>,
    /// The fields of the input that decide whether the call adds anything, and how much.
    pub fields: Vec<String>,
    /// The unknown facts on which its share depends.
    pub missing: Vec<String>,
}

impl Policy {
    pub fn keyed_totals(&self) -> Vec<KeyedInfo> {
        let info = |(unit, _, gain): (&Unit, &Contract, KeyedGain<'_>)| KeyedInfo {
            name: gain.keyed.name_in(unit),
            seconds: gain.keyed.seconds,
            layer: unit.layer,
            by: Term::of(&self.arena, gain.keyed.by, Seq::default()).filter(is_written_out),
        };
        self.keyed_gains().map(info).collect()
    }

    /// The names of the totals by key to which a call of this tool may add.
    pub fn totals_fed_by(&self, tool: &str) -> Vec<String> {
        let is_fed = |(unit, contract, _): &(&Unit, &Contract, KeyedGain<'_>)| {
            let family = self.family_of(unit, tool).unwrap_or_default();
            let mut families = self.arena.each::<&str>(contract.families).flatten();
            contract.families.is_empty() || families.any(|it| it == family)
        };
        self.keyed_gains().filter(is_fed).map(|(unit, _, it)| it.keyed.name_in(unit)).collect()
    }

    /// The call under each total by key, whether or not it adds to it. `effects` are as for
    /// [`decide_from`](super::decide_from).
    pub fn counting_of(
        &self,
        call: &Call,
        effects: &BTreeMap<String, Effects>,
        facts: &mut dyn Facts,
    ) -> Vec<Counting> {
        let Ok(forms) = self.forms_by_layer(call) else { return Vec::new() };
        let mut all = Vec::new();
        for (unit, contract, gain) in self.keyed_gains() {
            let index = self.head.units.iter().position(|it| std::ptr::eq(it, unit));
            let (form, name) = forms.of_unit(index.unwrap_or_default());
            let (_, effects) =
                effects_under(self, unit, (form, name), effects, facts, &Decision::default());
            let workspace = AskedWorkspace::new();
            let mut scope = Scope::new(self, unit, form, &effects, facts, &workspace);
            let cases = if contract.per_case { scope.cases() } else { vec![Ok(None)] };
            for case in cases {
                scope.case = case;
                all.push(scope.counting(contract, gain));
            }
        }
        all
    }

    fn keyed_gains(&self) -> impl Iterator<Item = (&Unit, &Contract, KeyedGain<'_>)> {
        let contracts = self.head.units.iter().flat_map(|unit| {
            let contracts = self.arena.list(unit.contracts, &unit.decoded_contracts);
            contracts.unwrap_or_default().iter().map(move |contract| (unit, contract))
        });
        contracts.flat_map(|(unit, contract)| {
            self.arena.each(contract.gains).flatten().filter_map(move |gain| match gain {
                Gain::Keyed { keyed, when, amount } => {
                    Some((unit, contract, KeyedGain { keyed, when, amount }))
                }
                _ => None,
            })
        })
    }
}

#[derive(Clone, Copy)]
struct KeyedGain<'a> {
    keyed: Keyed<'a>,
    when: Option<At>,
    amount: Option<At>,
}

fn is_written_out(term: &Term) -> bool {
    !matches!(term.form, Form::Other(_)) && term.parts.iter().all(is_written_out)
}

impl Scope<'_> {
    fn counting(&mut self, contract: &Contract, gain: KeyedGain<'_>) -> Counting {
        let key = self.share(gain.keyed).map(|share| share.key);
        let mut counting = Counting {
            name: gain.keyed.name_in(self.unit),
            seconds: gain.keyed.seconds,
            key: key.as_ref().ok().cloned(),
            ..Counting::default()
        };
        if !self.is_among(contract.families).unwrap_or(true) {
            return counting;
        }
        // The reading of a key that failed stays listed, since redaction may have made it fail.
        let read_for_key = std::mem::take(&mut self.input_read);
        self.remembered.clear();
        let mut stops = Vec::new();
        let may_hold = |when| self.test(when).map_err(|stop| stops.push(stop)).unwrap_or(true);
        if contract.applies_when.into_iter().chain(gain.when).all(may_hold) {
            stops.extend(gain.amount.and_then(|amount| self.eval(amount).err()));
            self.input_read.extend(read_for_key.into_iter().filter(|_| key.is_err()));
            stops.extend(key.err());
        }
        counting.fields =
            std::mem::take(&mut self.input_read).into_iter().map(Into::into).collect();
        for stop in stops {
            if let Stop::Unknown(facts) = stop {
                counting.missing.extend(facts);
            }
        }
        counting
    }
}
