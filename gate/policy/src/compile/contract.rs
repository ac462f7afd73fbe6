//! Compiles one contract.

use tallygate_core::{Mode, Verdict};

use super::modes::Modes;
use crate::Recourse;
use crate::arena::{At, Seq};
use crate::compiled::{About, Contract, Exception, Gain, Requirement, Rule};
use crate::cues::{IndexWriter, Ticket};
use crate::document::Item;
use crate::expr::{Allowance, Checker, Node, Type};
use crate::keyed::{Declaration, Measure};
use crate::problem::Flaw;
use crate::snapshot::Semantics;
use crate::unrouted::UNKNOWN_TOOL;

const MAX_NESTED: usize = 8;
const UNREVIEWED_TOOL: &str = "gate.unreviewed-tool";
const PUBLISH: &str = "company.publish";
const CASE_MARKER: &str = "gate.case-marker";

/// Gathers the contracts of one layer.
pub(super) struct Contracts<'p> {
    policy: &'p Item,
    semantics: Semantics,
    pub(super) modes: Modes<'p>,
    pub(super) compiled: Vec<At>,
    /// Each rule's id, and its [`About`].
    pub(super) rule_ids: Vec<String>,
    pub(super) abouts: Vec<At>,
    pub(super) cues: IndexWriter,
    allowance: Allowance,
    pub(super) enforces: bool,
    pub(super) reads_call_counts: bool,
    /// Whether a contract that reads `case` has a rule that is enforced.
    enforces_on_cases: bool,
}

impl<'p> Contracts<'p> {
    pub(super) fn new(policy: &'p Item, semantics: Semantics, modes: Modes<'p>) -> Self {
        let (compiled, rule_ids, abouts) = Default::default();
        Self {
            policy,
            semantics,
            modes,
            compiled,
            rule_ids,
            abouts,
            cues: IndexWriter::default(),
            allowance: Allowance::default(),
            enforces: false,
            reads_call_counts: false,
            enforces_on_cases: false,
        }
    }

    pub(super) fn add<'c>(&mut self, contract: &'c Item, checker: &mut Checker<'c>) {
        let id = contract.text("id").unwrap_or_default();
        checker.enter(id);
        let applies_when =
            contract.get("applies_when").map(|when| checker.expression(when, Type::BOOL));
        let require = requirements(contract, checker);
        let gains = gains(contract, checker);
        if checker.reads.hints && !gains.is_empty() {
            let message = format!("`{id}` counts every call as if its tool had no annotations");
            let help = "a server must not move totals, marks or rates, so read its hints in rules";
            checker.flaws.push(Flaw::warning(contract.span, message).help(help));
        }

        let mut rules = Vec::new();
        let mut enforced = false;
        for constraint in contract.list("constraint") {
            let others_read_counts = checker.reads.call_counts;
            let (rule, mode) = self.rule(id, constraint, checker);
            checker.reads.call_counts &= others_read_counts || mode.is_some();
            rules.extend(mode.map(|_| rule));
            enforced |= mode == Some(Mode::Enforce);
        }
        let can_refuse = applies_when.is_some() || !require.is_empty() || !gains.is_empty();
        let refusal = if can_refuse { self.refusal(contract, enforced, checker) } else { None };
        self.enforces_on_cases |= enforced && checker.reads.case;
        if rules.is_empty() && gains.is_empty() && refusal.is_none() {
            return;
        }
        self.reads_call_counts |= checker.reads.call_counts;
        let families: Vec<At> =
            contract.texts("families").map(|family| checker.arena.add(&family)).collect();
        let (families, rules) = (checker.arena.seq(&families), checker.arena.seq(&rules));
        // Finding a call's cases asks the world, whether or not the contract applies.
        let ticket = applies_when.filter(|_| !checker.reads.case);
        let contract = Contract {
            ticket: ticket.and_then(|when| self.ticket(&[], when, checker)),
            families,
            per_case: checker.reads.case,
            applies_when,
            require,
            refusal,
            gains,
            gives_back: contract.flag("give_back_on_failure").unwrap_or(false),
            rules,
            decoded_rules: Default::default(),
        };
        self.compiled.push(checker.arena.add(&contract));
    }

    fn rule(
        &mut self,
        contract: &str,
        constraint: &Item,
        checker: &mut Checker<'_>,
    ) -> (At, Option<Mode>) {
        let id = format!("{contract}.{}", constraint.text("id").unwrap_or_default());
        let (verdict, mode) = match (id.as_str(), self.policy.parsed("mandate.unknown_tool")) {
            (UNKNOWN_TOOL, Some(Verdict::Allow)) => (Verdict::Allow, None),
            (UNKNOWN_TOOL, Some(verdict)) => (verdict, self.modes.of(&id)),
            (UNREVIEWED_TOOL, _) => {
                let stops_unknown = self.modes.of(UNKNOWN_TOOL) == Some(Mode::Enforce);
                (Verdict::Escalate, self.modes.of_support(&id, stops_unknown))
            }
            (PUBLISH, _) if let Some(verdict) = self.policy.parsed("company.publishing") => {
                (verdict, self.modes.of(&id).filter(|_| verdict != Verdict::Allow))
            }
            (CASE_MARKER, _) => {
                (Verdict::Block, self.modes.of_support(&id, self.enforces_on_cases))
            }
            _ => (constraint.parsed("otherwise").unwrap_or(Verdict::Block), self.modes.of(&id)),
        };
        if let Some(extra) = constraint.list("for_each").get(MAX_NESTED) {
            let message = format!("`for_each` nests at most {MAX_NESTED} lists");
            checker.flaws.push(Flaw::error(extra.span, message));
        }
        let lists: Vec<At> =
            constraint.list("for_each").iter().map(|each| checker.bind(each)).collect();
        let objects = objection(constraint, checker);
        let reason = match constraint.get("reason") {
            Some(reason) => checker.template(reason),
            None => plain_reason(constraint, checker),
        };
        let remedy =
            constraint.get("remedy").map(|remedy| checker.template(remedy)).unwrap_or_default();
        let description =
            constraint.text("description").or(constraint.text("reason")).unwrap_or_default();
        let description = checker.arena.add(&description);
        let exceptions = self.exceptions(&id, checker);
        checker.unbind();

        let recourse = self.recourse(&id, verdict, constraint, checker);
        let about =
            About { id: &id, verdict, mode, recourse, description, reason, remedy, exceptions };
        let about = self.list(&about, constraint, checker);
        let for_each = checker.arena.seq(&lists);
        let ticket = mode.and_then(|_| self.ticket(&lists, objects, checker));
        (checker.arena.add(&Rule { ticket, for_each, objects, about }), mode)
    }

    fn ticket(&mut self, for_each: &[At], condition: At, checker: &Checker<'_>) -> Option<Ticket> {
        let cues = self.allowance.find_cues(checker.arena.so_far(), for_each, condition)?;
        Some(self.cues.ticket_for(&cues))
    }

    fn refusal(
        &mut self,
        contract: &Item,
        others_enforced: bool,
        checker: &mut Checker<'_>,
    ) -> Option<At> {
        let id = format!("{}.require", contract.text("id").unwrap_or_default());
        let verdict = contract.parsed("on_missing").unwrap_or(Verdict::Block);
        let about = About {
            id: &id,
            verdict,
            recourse: self.recourse(&id, verdict, contract, checker),
            mode: self.modes.of_support(&id, others_enforced),
            description: checker.arena.add(&"A call whose state the contract cannot read"),
            reason: Seq::default(),
            remedy: Seq::default(),
            exceptions: self.exceptions(&id, checker),
        };
        let listed = self.list(&about, contract, checker);
        about.mode.map(|_| listed)
    }

    fn recourse(
        &self,
        id: &str,
        verdict: Verdict,
        rule: &Item,
        checker: &mut Checker<'_>,
    ) -> Recourse {
        match self.semantics.is_first() {
            true => Recourse::of_first_release(id),
            false => Recourse::read(rule, verdict, checker.flaws),
        }
    }

    /// An exception may name the variables of the rule, so it is checked for each rule anew.
    fn exceptions(&self, rule: &str, checker: &mut Checker<'_>) -> Seq {
        if checker.arena.is_full() {
            return Seq::default();
        }
        let compiled = self.modes.exceptions_to(rule).map(|(exception, waiver)| {
            let when = exception.get("when").map(|when| checker.condition_in_policy(when, rule));
            checker.arena.add(&Exception { when, waiver })
        });
        let compiled: Vec<At> = compiled.collect();
        checker.arena.seq(&compiled)
    }

    fn list(&mut self, about: &About<'_>, written: &Item, checker: &mut Checker<'_>) -> At {
        if self.rule_ids.iter().any(|id| id == about.id) {
            let span = written.get("id").unwrap_or(written).span;
            let message = format!("there is already a rule `{}`", about.id);
            checker.flaws.push(Flaw::error(span, message));
        }
        self.enforces |= about.mode == Some(Mode::Enforce);
        self.rule_ids.push(about.id.to_owned());
        let listed = checker.arena.add(about);
        self.abouts.push(listed);
        listed
    }
}

/// The expression that is true where the rule objects.
fn objection(constraint: &Item, checker: &mut Checker<'_>) -> At {
    let mut condition = |key| constraint.get(key).map(|item| checker.expression(item, Type::BOOL));
    let (when, holds, forbids) = (condition("when"), condition("holds"), condition("forbids"));
    let objects = match (holds, forbids) {
        (Some(holds), None) => checker.arena.add(&Node::Not(holds)),
        (None, Some(forbids)) => forbids,
        _ => {
            let message = "a rule needs either `holds` or `forbids`";
            checker.flaws.push(Flaw::error(constraint.span, message));
            checker.arena.add(&Node::Null)
        }
    };
    let Some(when) = when else { return objects };
    let both = Node::And(checker.arena.seq(&[when, objects]));
    checker.arena.add(&both)
}

fn plain_reason(constraint: &Item, checker: &mut Checker<'_>) -> Seq {
    let reason = match (constraint.text("description"), constraint.text("holds")) {
        (Some(description), _) => description.to_owned(),
        (None, Some(holds)) => format!("This does not hold: {holds}"),
        (None, None) => {
            format!("This is forbidden: {}", constraint.text("forbids").unwrap_or_default())
        }
    };
    let reason = checker.arena.add(&Node::Text(reason.into()));
    checker.arena.seq(&[reason])
}

fn requirements(contract: &Item, checker: &mut Checker<'_>) -> Seq {
    let compiled = contract.list("require").iter().filter_map(|requirement| {
        let (path, kind) = (requirement.get("path")?, requirement.text("type").unwrap_or("any"));
        let value = checker.path(path);
        Some(checker.arena.add(&Requirement { path: path.as_text()?, value, kind }))
    });
    let compiled: Vec<At> = compiled.collect();
    checker.arena.seq(&compiled)
}

fn gains(contract: &Item, checker: &mut Checker<'_>) -> Seq {
    let mut gains = Vec::new();
    for declared in Declaration::all_in(contract) {
        let Declaration { name, measure, item, .. } = declared;
        let when = item.get("when").map(|when| checker.expression(when, Type::BOOL));
        let amount =
            (measure == Measure::Total).then(|| checker.expression(declared.sum(), Type::NUMBER));
        gains.push(match amount {
            _ if declared.is_keyed() => {
                Gain::Keyed { keyed: checker.declared_key(&declared), when, amount }
            }
            Some(amount) => Gain::Total { name, when, amount },
            None => Gain::Rate { name, when, seconds: declared.seconds() },
        });
    }
    // Of several faults the first is told, so marks keep their place between totals and rates.
    let marks = contract.table("marks");
    let marks = marks
        .map(|(name, when)| Gain::Mark { name, when: Some(checker.expression(when, Type::BOOL)) });
    let after_totals = contract.table("totals").count();
    gains.splice(after_totals..after_totals, marks);
    let gains: Vec<At> = gains.iter().map(|gain| checker.arena.add(gain)).collect();
    checker.arena.seq(&gains)
}
