//! Judging one rule, and putting its objection into words.

use tallygate_core::text::one_line;
use tallygate_core::{Decision, Excused, Finding};

use super::Scope;
use crate::arena::{At, Damaged, Seq};
use crate::compiled::{About, Exception, Rule, Waiver};
use crate::expr::{Node, Stop, Value};

/// How the reason for an evaluation error starts.
pub(crate) const NOT_EVALUATED: &str = "The rule could not be evaluated";
/// The most characters that one `{expression}` puts into a reason.
const MAX_FILLED: usize = 300;
/// Room for a remedy for each package of a manifest.
const MAX_FILLED_LIST: usize = 5000;

pub(super) enum Objection {
    /// The rule's condition is met, or may be, depending on these unknown facts.
    Met { unknown: Vec<String> },
    /// Evaluating it failed, for this cause.
    Failed(String),
    /// The contract cannot read its state, for this reason.
    Unreadable(String),
}

impl From<Stop> for Objection {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Unknown(facts) => Self::Met { unknown: facts },
            Stop::Failed(cause) => Self::Failed(cause),
        }
    }
}

impl Scope<'_> {
    /// `doubts` are the unknown facts on which it depends whether the rule is judged at all.
    pub(super) fn judge_rule(
        &mut self,
        rule: &Rule,
        doubts: &[String],
        decision: &mut Decision,
    ) -> Result<(), Damaged> {
        let mut worst = None;
        self.judge_elements(rule, 0, doubts, decision, &mut worst)?;
        keep(decision, worst);
        Ok(())
    }

    /// Goes through the list at `level` until an element certainly fails, and says whether one did.
    fn judge_elements(
        &mut self,
        rule: &Rule,
        level: usize,
        doubts: &[String],
        decision: &mut Decision,
        worst: &mut Option<Finding>,
    ) -> Result<bool, Damaged> {
        let objection = match self.arena.positions(rule.for_each).nth(level) {
            None => match self.test(rule.objects) {
                Ok(false) => return Ok(false),
                Ok(true) => Objection::Met { unknown: Vec::new() },
                Err(stop) => stop.into(),
            },
            Some(list) => match self.eval(list).and_then(|list| list.elements()) {
                Ok(elements) => {
                    for element in elements.iter() {
                        let inner = |scope: &mut Self| {
                            scope.judge_elements(rule, level + 1, doubts, decision, worst)
                        };
                        if self.binding(element, inner)? {
                            return Ok(true);
                        }
                    }
                    return Ok(false);
                }
                Err(stop) => stop.into(),
            },
        };
        let is_met = matches!(&objection, Objection::Met { unknown } if unknown.is_empty());
        let Some(finding) = self.finding(rule.about, objection, doubts, decision)? else {
            return Ok(false);
        };
        let is_final = is_met && finding.is_certain() || self.is_spent();
        let rank = |finding: &Finding| (finding.is_certain(), finding.verdict);
        if worst.as_ref().is_none_or(|worst| rank(&finding) > rank(worst)) {
            *worst = Some(finding);
        }
        Ok(is_final)
    }

    /// The finding for an objection, unless an exception lifts it.
    pub(super) fn finding(
        &mut self,
        about: At,
        objection: Objection,
        doubts: &[String],
        decision: &mut Decision,
    ) -> Result<Option<Finding>, Damaged> {
        let about: About<'_> = self.arena.get(about)?;
        let mut missing = doubts.to_vec();
        for exception in self.arena.each(about.exceptions) {
            let Exception { when, waiver } = exception?;
            let waiver: Waiver<'_> = self.arena.get(waiver)?;
            if waiver.expires.is_some_and(|end| self.call.at.timestamp() >= end) {
                continue;
            }
            match when.map_or(Ok(true), |when| self.test(when)) {
                Ok(true) => {
                    excuse(decision, about.id, &waiver);
                    return Ok(None);
                }
                Err(Stop::Unknown(facts)) => missing.extend(facts),
                // A condition that fails lifts nothing.
                Ok(false) | Err(Stop::Failed(_)) => {}
            }
        }
        let mut finding = Finding::new(about.id, about.verdict, self.unit.layer, String::new());
        match objection {
            Objection::Met { unknown } => {
                finding.reason = self.fill(about.reason)?;
                if let Some(way) = self.variables.iter().find_map(way_to) {
                    let reason = finding.reason.trim_end_matches('.');
                    finding.reason = format!("{reason} (by way of {})", one_line(way, MAX_FILLED));
                }
                finding.remedy = self.fill(about.remedy)?;
                missing.extend(unknown);
            }
            Objection::Failed(cause) => {
                finding.reason = format!("{NOT_EVALUATED}: {}", one_line(&cause, MAX_FILLED));
                finding.verdict = self.unit.on_error;
            }
            Objection::Unreadable(reason) => finding.reason = one_line(&reason, MAX_FILLED),
        }
        if finding.reason.is_empty() {
            finding.reason = "The contract may be unable to read its state".to_owned();
        }
        missing.sort();
        missing.dedup();
        finding.missing = missing;
        Ok(Some(finding))
    }

    /// A part without a value reads as `…`.
    fn fill(&mut self, template: Seq) -> Result<String, Damaged> {
        let mut text = String::new();
        for part in self.arena.positions(template) {
            match self.policy.node(part)? {
                Node::Text(plain) => text += plain,
                _ => {
                    let value = self.naming(|scope| scope.eval(part));
                    text += &value.map_or("…".into(), |value| filled(&value));
                }
            }
        }
        Ok(text)
    }
}

/// The way to the script that an element of a rule's list comes from, if it comes from one.
fn way_to<'v>(element: &'v Value<'_>) -> Option<&'v str> {
    let way = match element {
        Value::Run(run) => &run.script,
        Value::Target(target) => &target.script,
        Value::Map(fields) if fields.contains_key("kind") || fields.contains_key("by") => {
            fields.get("script")?.as_str()?
        }
        _ => "",
    };
    Some(way).filter(|way| !way.is_empty())
}

fn filled(value: &Value<'_>) -> String {
    let Ok(items) = value.list() else { return one_line(&value.to_string(), MAX_FILLED) };
    one_line(&items.iter().map(filled).collect::<Vec<_>>().join(", "), MAX_FILLED_LIST)
}

pub(super) fn keep(decision: &mut Decision, finding: Option<Finding>) {
    if let Some(finding) = finding.filter(|finding| !decision.findings.contains(finding)) {
        decision.findings.push(finding);
    }
}

fn excuse(decision: &mut Decision, rule: &str, waiver: &Waiver<'_>) {
    let mut excused = Excused::default();
    (excused.rule, excused.exception) = (rule.to_owned(), waiver.id.to_owned());
    (excused.reason, excused.owner) = (waiver.reason.to_owned(), waiver.owner.to_owned());
    if !decision.excused.contains(&excused) {
        decision.excused.push(excused);
    }
}
