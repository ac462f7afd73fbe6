//! What can be told of a call from its chain line alone: a change of mode of the rules that it names.

use tallygate_core::wildcard::like;
use tallygate_core::{Finding, GateAction, Mode};
use tallygate_engine::internal::{Circumstances, Course};
use tallygate_policy::{Alteration, PolicyChange, RuleInfo, Subject};
use tallygate_receipts::Receipt;

use super::actions::{Cause, Grounds, NewAction};
use super::candidate::Trial;
use super::judge::CallLine;

/// What the gate would newly have done, if each rule on the line objects as it did then.
pub(super) fn new_action(line: CallLine, receipt: &Receipt<'_>, trial: &Trial) -> Option<Grounds> {
    let named: Vec<&str> = receipt.rules.iter().map(|rule| &**rule).collect();
    // These findings are no rule's, and no `[rules]` entry governs them.
    if named.is_empty() || named.iter().any(|id| [Finding::ERROR, Finding::SUSPENDED].contains(id))
    {
        return None;
    }
    let grounds = |action, rules: Vec<&str>| {
        let cause = |rule: &str| Cause { rule: rule.to_owned(), ..Cause::default() };
        Grounds { action: NewAction::Sure(action), rules: rules.into_iter().map(cause).collect() }
    };
    let [before, after] = trial.rules();
    let was_enforced =
        |id: &str| before.iter().any(|rule| rule.id == id && rule.mode == Some(Mode::Enforce));
    let enforced =
        after.iter().filter(|rule| named.contains(&&*rule.id) && trial.enforces_rule(rule));
    let enforced: Vec<&RuleInfo> = enforced.collect();
    if enforced.is_empty() && line.effect != GateAction::Passed {
        let lifted: Vec<&str> = named.into_iter().filter(|id| was_enforced(id)).collect();
        return (!lifted.is_empty()).then(|| grounds(GateAction::Passed, lifted));
    }

    let promoted = enforced.into_iter().filter(|rule| {
        !was_enforced(&rule.id) && !trial.changes().iter().any(|change| may_excuse(change, rule))
    });
    let finding = |rule: &RuleInfo| {
        Finding::new(&rule.id, rule.verdict.min(line.verdict), rule.layer, String::new())
    };
    let findings: Vec<Finding> = promoted.map(finding).collect();
    let circumstances = Circumstances { can_ask: true, ..Circumstances::default() };
    let effect = Course::of(&trial.policy, &findings, circumstances).effect();
    let gravest = findings.iter().map(|finding| finding.verdict).max()?;
    let mut rules: Vec<&str> =
        findings.iter().filter(|it| it.verdict == gravest).map(|it| &*it.rule).collect();
    rules.sort_unstable();
    rules.dedup();
    (effect > line.effect).then(|| grounds(effect, rules))
}

/// Whether, after this change, only the body could tell if the rule still objects.
fn may_excuse(change: &PolicyChange, rule: &RuleInfo) -> bool {
    change.layer == Some(rule.layer)
        && match change.subject {
            Subject::Rule => change.change == Alteration::Changed && change.name == rule.id,
            Subject::Exception => {
                change.change != Alteration::Removed && like(&change.name, &rule.id)
            }
            _ => false,
        }
}
