//! Finds the totals that a call can lower, which would make room in a budget.

use tallygate_core::{Mode, Verdict};

use crate::arena::{Arena, At, Seq};
use crate::compiled::{About, Contract, Gain, Rule, Unit};
use crate::document::Item;
use crate::expr::{Form, Macro, Operator, Term};
use crate::keyed::{Declaration, Measure};
use crate::problem::Flaw;

/// The library's numbers that count something, by the start of their names.
const COUNTS: [&str; 6] =
    ["size", "session.calls", "session.tools.", "session.families.", "session.rates.", "rates"];

/// A condition, and whether it is true or false.
type Fact<'t> = (&'t Term, bool);

/// A rule that can stop a call.
struct Limit<'c> {
    contract: &'c Contract,
    mode: Option<Mode>,
    objects: Term,
}

/// A warning for each such total of `unit`, which was compiled from `policy`.
pub(super) fn doubts(arena: &Arena, unit: &Unit, policy: &Item) -> Vec<Flaw> {
    let contracts: Vec<Contract> = arena.each(unit.contracts).flatten().collect();
    let limits: Vec<Limit<'_>> = contracts.iter().flat_map(|it| limits_of(arena, it)).collect();
    let written = policy.list("contract").iter().flat_map(Declaration::all_in);
    let mut written = written.filter(|it| it.measure == Measure::Total);
    let mut doubts = Vec::new();
    for contract in &contracts {
        for gain in arena.each(contract.gains).flatten() {
            let (read_as, name, when, amount) = match gain {
                Gain::Total { name, when, amount } => ("session.totals.*", name, when, amount),
                Gain::Keyed { keyed, when, amount: Some(amount) } => {
                    (keyed.measure.table(), keyed.name, when, amount)
                }
                _ => continue,
            };
            let Some(item) = written.find(|it| it.name == name).map(|it| it.sum()) else {
                continue;
            };
            let total = Term::new(Form::Native(read_as), [Term::text(name)]);
            if can_be_refilled(arena, contract, &total, (when, amount), &limits) {
                let message = format!("the total `{name}` can be refilled by a negative amount");
                let amount = item.as_text().unwrap_or_default().trim();
                let help = format!("start the rule that limits it with `{amount} >= 0 &&`");
                doubts.push(Flaw::warning(item.span, message).help(help));
            }
        }
    }
    doubts
}

fn limits_of<'c>(arena: &'c Arena, contract: &'c Contract) -> impl Iterator<Item = Limit<'c>> {
    arena.each::<Rule>(contract.rules).flatten().filter_map(move |rule| {
        let about = arena.get::<About<'_>>(rule.about).ok()?;
        let objects = Term::of(arena, rule.objects, rule.for_each)?;
        (about.verdict != Verdict::Allow).then_some(Limit { contract, mode: about.mode, objects })
    })
}

fn can_be_refilled(
    arena: &Arena,
    contract: &Contract,
    total: &Term,
    (when, amount): (Option<At>, At),
    limits: &[Limit<'_>],
) -> bool {
    let readers = limits.iter().filter(|limit| limit.objects.contains(total));
    let Some(mode) = readers.map(|limit| limit.mode).max() else { return false };
    // A rule that is only observed does not protect a budget that is enforced.
    let guards =
        limits.iter().filter(|it| it.mode >= mode && sees_all(arena, it.contract, contract));
    let term = |at| Term::of(arena, at, Seq::default());
    let applies: Vec<Term> =
        contract.applies_when.into_iter().chain(when).filter_map(term).collect();
    let facts = guards.map(|guard| (&guard.objects, false));
    let facts: Vec<Fact<'_>> = facts.chain(applies.iter().map(|when| (when, true))).collect();
    !term(amount).is_some_and(|amount| is_never_negative(&amount, &facts))
}

/// Whether `one` contract judges every call that the `other` does.
fn sees_all(arena: &Arena, one: &Contract, other: &Contract) -> bool {
    let has = |family| arena.positions(one.families).any(|own| own == family);
    let families = one.families.is_empty()
        || !other.families.is_empty() && arena.positions(other.families).all(has);
    families && (one.applies_when.is_none() || one.applies_when == other.applies_when)
}

fn is_never_negative(term: &Term, facts: &[Fact<'_>]) -> bool {
    let holds = |part: &Term| is_never_negative(part, facts);
    let is_bounded = |small: &Term, large: &Term| large == term && is_never_negative(small, &[]);
    let by_form = match (&term.form, &term.parts[..]) {
        (Form::Number(number), _) => *number >= 0.0,
        (Form::Binary(Operator::Add | Operator::Multiply | Operator::Divide), parts) => {
            parts.iter().all(holds)
        }
        (Form::Binary(Operator::Remainder) | Form::Native("double" | "int"), [first, ..]) => {
            holds(first)
        }
        (Form::Binary(Operator::Subtract), [from, taken]) => {
            is_shown(facts, term, &|small, large| (small, large) == (taken, from))
        }
        (Form::Negate, [inner]) => {
            is_shown(facts, term, &|small, large| small == inner && large.form == Form::Number(0.0))
        }
        (Form::Choice, [condition, then, otherwise]) => {
            let given = |truth| [facts, &[(condition, truth)]].concat();
            is_never_negative(then, &given(true)) && is_never_negative(otherwise, &given(false))
        }
        (Form::Native("sum"), [list]) => holds(&list.clone().element()),
        (Form::Native(name), _) => COUNTS.iter().any(|count| name.starts_with(count)),
        (Form::Element, [list]) => match (&list.form, &list.parts[..]) {
            (Form::List, items) => items.iter().all(holds),
            (Form::Each(Macro::Map), [_, body]) => holds(body),
            _ => false,
        },
        _ => false,
    };
    by_form || is_shown(facts, term, &is_bounded)
}

/// Whether one of the `facts` puts two terms in an order that is `wanted`, given that `subject`
/// has a value.
fn is_shown(facts: &[Fact<'_>], subject: &Term, wanted: &dyn Fn(&Term, &Term) -> bool) -> bool {
    facts.iter().any(|&(fact, truth)| {
        let shows = |part: &Term| is_shown(&[(part, truth)], subject, wanted);
        match (&fact.form, &fact.parts[..], truth) {
            (Form::Not, [inner], _) => is_shown(&[(inner, !truth)], subject, wanted),
            (Form::And, parts, true) | (Form::Or, parts, false) => parts.iter().any(shows),
            (Form::And, parts, false) | (Form::Or, parts, true) => parts.iter().all(shows),
            (Form::Each(Macro::All), [_, body], true)
            | (Form::Each(Macro::Exists), [_, body], false) => shows(body),
            // This cannot be the case, so it leaves the other alternatives.
            (Form::Has, [part], false) => subject.contains(part),
            (Form::Binary(operator), [left, right], _) => match (operator, truth) {
                (Operator::Less | Operator::AtMost, true)
                | (Operator::Greater | Operator::AtLeast, false) => wanted(left, right),
                (Operator::Less | Operator::AtMost, false)
                | (Operator::Greater | Operator::AtLeast, true) => wanted(right, left),
                (Operator::Equal, true) | (Operator::Unequal, false) => {
                    wanted(left, right) || wanted(right, left)
                }
                (Operator::In, true) => wanted(&right.clone().element(), left),
                _ => false,
            },
            _ => false,
        }
    })
}
