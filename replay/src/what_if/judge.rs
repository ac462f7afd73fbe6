//! Compares what the candidate policy makes of one call with what its receipt recorded.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tallygate_core::keyed::Share;
use tallygate_core::record::Settlement;
use tallygate_core::session::Advance;
use tallygate_core::text::one_line;
use tallygate_core::{Decision, Facts, Finding, GateAction, Mode, Time, Verdict};
use tallygate_engine::internal::{Course, FailureTerms};
use tallygate_receipts::{Receipt, Replay};
use tallygate_recheck::stored::{Example, Gone, LONGEST, Range, StoredCall};

use super::actions::{Cause, Grounds, NewAction};
use super::answers::Answers;
use super::candidate::Trial;
use super::sessions::EvidenceReader;

tallygate_core::words! {
    /// How a call's verdict compares with its receipt's, in the order in which results are shown.
    pub(super) enum Change {
        Loosened => "loosened",
        Tightened => "tightened",
        Unknown => "unknown",
        /// It is milder only because an earlier call of its session or its key no longer runs.
        Freed => "freed",
        Unchanged => "unchanged",
    }
}

impl Change {
    /// An unknown that the gate had on the day is the same unknown now, so ranges compare end by
    /// end. With a new unknown, only ranges that do not overlap tell anything.
    fn between(was: Range, now: Range, has_new_unknown: bool) -> Self {
        let (looser, tighter) = if has_new_unknown && !now.is_certain() {
            (now.at_most < was.at_least, now.at_least > was.at_most)
        } else if was == now {
            return Self::Unchanged;
        } else {
            (now.at_least < was.at_least || now.at_most < was.at_most, true)
        };
        match (looser, tighter) {
            (true, _) => Self::Loosened,
            (_, true) => Self::Tightened,
            _ => Self::Unknown,
        }
    }
}

/// What is needed of a call's chain line.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CallLine {
    pub(super) seq: u64,
    pub(super) at: Time,
    pub(super) verdict: Verdict,
    pub(super) effect: GateAction,
    mode: Mode,
    lossy: bool,
    pub(super) shadowed: bool,
    pub(super) imported: bool,
    pub(super) evidence_reader: Option<EvidenceReader>,
}

impl CallLine {
    pub(super) fn of(receipt: &Receipt<'_>) -> Self {
        Self {
            seq: receipt.seq,
            at: receipt.at,
            verdict: receipt.verdict.unwrap_or(Verdict::Allow),
            effect: receipt.effect.unwrap_or(GateAction::Passed),
            mode: receipt.mode.unwrap_or(Mode::Observe),
            lossy: receipt.replay == Some(Replay::Lossy),
            shadowed: false,
            imported: false,
            evidence_reader: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Comparison {
    pub(super) line: CallLine,
    pub(super) change: Change,
    pub(super) was: Range,
    pub(super) now: Range,
    pub(super) missing: Vec<String>,
    pub(super) policy: Option<Arc<str>>,
    /// What the gate would have done, as near to what it did as the unknowns allow.
    pub(super) effect: GateAction,
    /// Why that is not what it did, if it is not.
    pub(super) grounds: Option<Box<Grounds>>,
    /// What the call adds to its session. It is `None` if the call's body is gone.
    pub(super) session_change: Option<SessionChange>,
    /// An unchanged call is only counted, so it has no detail.
    pub(super) detail: Option<Box<Detail>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SessionChange {
    pub(super) tool: String,
    pub(super) call_id: Option<String>,
    pub(super) advance: Advance,
    /// What the call added to its session when it was made.
    pub(super) recorded: Advance,
    /// Whether an unknown fact decides if the call would have run.
    pub(super) in_doubt: bool,
    pub(super) spends_approval: bool,
    /// Whether this very policy added the same amounts by key when it saw the call unredacted.
    pub(super) adds_as_recorded: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Detail {
    pub(super) call: Example,
    /// The rules that the change is due to.
    pub(super) rules: Vec<String>,
}

impl Comparison {
    /// `session` answers the questions about state, and the receipt all others.
    pub(super) fn new(
        line: CallLine,
        stored: &StoredCall<'_>,
        trial: &Trial,
        session: &mut dyn Facts,
    ) -> Self {
        let before = stored.decision();
        let failed = stored.failure.is_some().then(|| fail_again(line, stored, trial));
        let (after, hidden) = match &failed {
            Some((decision, _)) => (decision.clone(), Vec::new()),
            None => decide_again(line, stored, trial, session),
        };
        let unknown_then = before.missing_facts();
        let is_new = |fact: &String| !unknown_then.contains(fact);
        let [mut least, mut most] = match failed {
            Some((_, effect)) => [effect; 2],
            None => effects_of(&after, is_new, stored, trial),
        };

        let (was, mut now) = (Range::of(&before), Range::of(&after));
        let mut missing = after.missing_facts();
        if !hidden.is_empty() {
            missing.extend(hidden);
            now.at_most = Verdict::Block;
            if trial.enforces_anything() {
                most = GateAction::Stopped;
            }
            if line.lossy {
                (now.at_least, least) = (Verdict::Allow, GateAction::Passed);
            }
        }
        let change = Change::between(was, now, missing.iter().any(is_new));

        let detail = (change != Change::Unchanged).then(|| {
            let rules = rules_behind(change, &before, &after);
            Box::new(Detail { call: stored.example("", line.seq), rules })
        });
        let effect = line.effect.clamp(least, most);
        let grounds = (effect != line.effect).then(|| {
            let is_known = |finding: &&Finding| !finding.missing.iter().any(is_new);
            let findings: Vec<&Finding> = match effect {
                GateAction::Passed => {
                    before.findings.iter().filter(|it| stored.enforced.contains(&it.rule)).collect()
                }
                _ => {
                    after.findings.iter().filter(is_known).filter(|it| trial.enforces(it)).collect()
                }
            };
            Box::new(grounds_for(effect, findings, line, stored))
        });
        let amounts = |decision: &Decision| -> Vec<_> {
            decision.advance.keyed.iter().map(|it: &Share| (it.name.clone(), it.amount)).collect()
        };
        let session_change = SessionChange {
            spends_approval: matches!(stored.settlement, Some(Settlement::Approved { .. }))
                && after.findings.iter().any(|finding| trial.enforces(finding)),
            adds_as_recorded: trial.is_recorded && amounts(&after) == amounts(&before),
            tool: stored.call.tool.clone(),
            call_id: stored.call.id.clone(),
            advance: after.advance,
            recorded: before.advance,
            in_doubt: least != most && most == GateAction::Stopped,
        };
        Self {
            line,
            change,
            was,
            now,
            missing,
            policy: Some(trial.hash.clone()),
            effect,
            grounds,
            session_change: Some(session_change),
            detail,
        }
    }

    /// Takes into account how the call fares in its session `without_new_stops`. It is loosened only
    /// if it is loosened there too.
    pub(super) fn discount_new_stops(&mut self, without_new_stops: &Self) {
        match (self.change, without_new_stops.change) {
            (Change::Loosened, Change::Unchanged | Change::Tightened) => {
                self.change = Change::Freed
            }
            (Change::Loosened, Change::Unknown) => {
                let Self { change, now, missing, detail, .. } = without_new_stops;
                (self.change, self.now) = (*change, *now);
                (self.missing, self.detail) = (missing.clone(), detail.clone());
            }
            _ => {}
        }
    }

    pub(super) fn gone(line: CallLine, gone: Gone, grounds: Option<Grounds>) -> Self {
        let call = Example { seq: line.seq, at: line.at, ..Example::default() };
        Self {
            line,
            change: Change::Unknown,
            was: Range::exactly(line.verdict),
            now: Range::ANY,
            missing: vec![format!("body:{}", gone.as_str())],
            policy: None,
            effect: match grounds {
                Some(Grounds { action: NewAction::Sure(effect), .. }) => effect,
                _ => line.effect,
            },
            grounds: grounds.map(Box::new),
            session_change: None,
            detail: Some(Box::new(Detail { call, rules: Vec::new() })),
        }
    }
}

/// The gravest of the `findings` are why the gate would newly have this `effect`.
fn grounds_for(
    effect: GateAction,
    mut findings: Vec<&Finding>,
    line: CallLine,
    stored: &StoredCall<'_>,
) -> Grounds {
    // Live, an unknown really goes to a person. In imported history it is only not known.
    let weight =
        |finding: &Finding| (finding.is_certain() || !line.imported, finding.live_verdict());
    let gravest = findings.iter().map(|finding| weight(finding)).max();
    findings.retain(|finding| Some(weight(finding)) == gravest);
    findings.sort_by_key(|&finding| &finding.rule);
    findings.dedup_by_key(|&mut finding| &finding.rule);
    let cause = |finding: &Finding| Cause {
        rule: one_line(&finding.rule, LONGEST),
        example: one_line(&stored.offending_part(finding), LONGEST),
        reason: one_line(&finding.reason, LONGEST),
    };
    let is_sure = gravest.is_none_or(|(is_sure, _)| is_sure);
    Grounds {
        action: if is_sure { NewAction::Sure(effect) } else { NewAction::Undecided },
        rules: findings.into_iter().map(cause).collect(),
    }
}

/// The candidate's decision, and the redacted fields that put it in doubt.
fn decide_again(
    line: CallLine,
    stored: &StoredCall<'_>,
    trial: &Trial,
    session: &mut dyn Facts,
) -> (Decision, Vec<String>) {
    // The kill switch was a person's act, which no other policy would have undone.
    if stored.was_suspended() {
        return (stored.decision(), Vec::new());
    }
    let mut facts = Answers::new(&stored.facts, session);
    let mut after = stored.decide_under(&trial.policy, &mut facts);
    after.input_read.retain(|field| !after.input_only_named.contains(field));
    let Answers { asks_session, total, has_other_sums, .. } = facts;
    let has_other_sums = has_other_sums || (total.is_empty() && stored.has_read_keyed_totals());

    let named = |field| format!("redacted:tool.input.{field}");
    let mut hidden: Vec<String> = match line.lossy {
        true => stored.redacted.iter().map(named).collect(),
        false => stored.redacted_fields_read_in(&after).map(named).collect(),
    };
    if line.lossy && hidden.is_empty() {
        hidden.push("redacted:call".into());
    }
    if hidden.is_empty() {
        return (after, hidden);
    }
    // If this very policy saw the raw call in the same session, what it found then is the answer.
    // What the session told a shadow policy is not on record.
    let shares = after.advance.keyed.clone();
    match stored.shadow.as_ref().filter(|shadow| shadow.policy == *trial.hash && !asks_session) {
        Some(shadow) => {
            (after.findings, after.advance) = (shadow.findings.clone(), shadow.advance.clone())
        }
        None if trial.is_recorded && !has_other_sums && stored.had_session(session) => {
            after = stored.decision()
        }
        None => return (after, hidden),
    }
    // Stored shares are under the gate's pseudonyms.
    after.advance.keyed = shares;
    (after, Vec::new())
}

/// What the candidate makes of a call on which the gate failed.
fn fail_again(line: CallLine, stored: &StoredCall<'_>, trial: &Trial) -> (Decision, GateAction) {
    let mut terms = trial.failure_terms();
    terms.suspended |= stored.was_suspended();
    if stored.was_refused(FailureTerms::of(trial.recorded()), line.mode) {
        terms = terms.refusing();
    }
    terms.decide(String::new(), stored.could_ask_about_failure(line.effect))
}

/// The mildest and the severest thing that the gate would have done, as the new unknowns turn out.
/// An approval, the override and the decider are taken to say what they said on the day.
fn effects_of(
    after: &Decision,
    is_new: impl Fn(&String) -> bool,
    stored: &StoredCall<'_>,
    trial: &Trial,
) -> [GateAction; 2] {
    if after.findings.is_empty() {
        return [Course::Unopposed.effect(); 2];
    }
    let enforced = after.findings.iter().filter(|finding| trial.enforces(finding)).cloned();
    let (mut open, sure): (Vec<Finding>, Vec<_>) =
        enforced.partition(|finding| finding.missing.iter().any(&is_new));
    open.iter_mut().for_each(|finding| finding.missing.clear());
    open.extend_from_slice(&sure);
    let circumstances = stored.circumstances(trial.recorded());
    let mut effects =
        [sure, open].map(|findings| Course::of(&trial.policy, &findings, circumstances).effect());
    effects.sort_unstable();
    effects
}

fn rules_behind(change: Change, before: &Decision, after: &Decision) -> Vec<String> {
    let (these, those) = if change == Change::Loosened { (before, after) } else { (after, before) };
    let weight = |finding: &Finding| (finding.rule.clone(), finding.verdict, finding.is_certain());
    let differs = |this: &&Finding| those.findings.iter().all(|that| weight(that) != weight(this));
    let mut rules: Vec<String> =
        these.findings.iter().filter(differs).map(|f| f.rule.clone()).collect();
    rules.sort_unstable();
    rules.dedup();
    rules
}

#[cfg(test)]
mod tests {
    use Verdict::{Allow, Block, Escalate};

    use super::*;

    fn change(was: [Verdict; 2], now: [Verdict; 2], has_new_unknown: bool) -> Change {
        let range = |[at_least, at_most]: [Verdict; 2]| Range { at_least, at_most };
        Change::between(range(was), range(now), has_new_unknown)
    }

    #[test]
    fn a_new_unknown_hides_a_change_only_while_the_ranges_overlap() {
        assert_eq!(change([Allow; 2], [Allow, Block], true), Change::Unknown);
        assert_eq!(change([Escalate; 2], [Allow, Escalate], true), Change::Unknown);
        assert_eq!(change([Allow; 2], [Escalate, Block], true), Change::Tightened);
        assert_eq!(change([Block; 2], [Allow, Escalate], true), Change::Loosened);
        assert_eq!(change([Block; 2], [Block; 2], true), Change::Unchanged);
    }

    #[test]
    fn an_unknown_that_was_there_on_the_day_is_no_change_in_itself() {
        assert_eq!(change([Allow, Escalate], [Allow, Escalate], false), Change::Unchanged);
        assert_eq!(change([Allow, Escalate], [Allow; 2], false), Change::Loosened);
        assert_eq!(change([Allow, Escalate], [Allow, Block], false), Change::Tightened);
    }
}
