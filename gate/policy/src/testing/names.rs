//! The totals, rates and marks that a test sets. A misspelt one would let it pass for no reason.

use crate::Policy;
use crate::compiled::{Contract, Gain};
use crate::document::Item;
use crate::keyed::Measure;
use crate::problem::Flaw;

const MARKS: &str = "marks";

/// A flaw for each name in an example, a scenario or a step that no contract declares.
pub(super) fn undeclared(said: &Item, policy: &Policy) -> Vec<Flaw> {
    let amounts = Measure::ALL.map(Measure::table).into_iter().flat_map(|table| {
        said.table(table).map(move |(name, amount)| (table, name, amount.key_span))
    });
    let marks = said.list(MARKS).iter().filter_map(|it| Some((MARKS, it.as_text()?, it.span)));
    let flaws = amounts.chain(marks).filter_map(|(table, name, span)| {
        let known = declared(policy, table);
        (!known.contains(&name)).then(|| {
            Flaw::error(span, format!("no contract declares `{table}.{name}`")).suggest(name, known)
        })
    });
    flaws.collect()
}

/// The names under `table` in the contracts of every layer.
fn declared<'p>(policy: &'p Policy, table: &str) -> Vec<&'p str> {
    let arena = &policy.arena;
    let contracts = policy.head.units.iter().flat_map(|unit| arena.each(unit.contracts).flatten());
    let gains = contracts.flat_map(|contract: Contract| arena.each(contract.gains).flatten());
    let named = gains.map(|gain: Gain<'p>| match gain {
        Gain::Total { name, .. } => (Measure::Total.table(), name),
        Gain::Rate { name, .. } => (Measure::Rate.table(), name),
        Gain::Mark { name, .. } => (MARKS, name),
        Gain::Keyed { keyed, .. } => (keyed.measure.table(), keyed.name),
    });
    named.filter(|(own, _)| *own == table).map(|(_, name)| name).collect()
}
