//! One receipt decided again, with the facts and the rules that it was decided from.

use std::collections::BTreeSet;

use serde::Serialize;
use tallygate_core::{Excused, Finding, Mode, RecordedFacts, Verdict};
use tallygate_policy::{Policy, WrittenRule};
use tallygate_recheck::policies::PolicyCache;
use tallygate_recheck::stored::{Gone, StoredCall};
use tallygate_recheck::{CallLine, Checked, Claim, Redecision, Standing, records_a_call};

use crate::row::Row;

/// Serialised, this is what the JSON has besides `receipt`.
#[derive(Default, Serialize)]
pub(super) struct Replayed {
    /// Absent if the receipt records no call.
    pub(super) replay: Option<Replay>,
    /// Absent if the call has no body.
    pub(super) facts: Option<RecordedFacts>,
    /// Each with only those of its exceptions that excused the call.
    pub(super) rules: Vec<WrittenRule>,
}

#[derive(Serialize)]
pub(super) struct Replay {
    /// The name under which `tallygate replay` counts the call.
    status: &'static str,
    pub(super) recorded: Option<Verdict>,
    pub(super) mode: Option<Mode>,
    pub(super) policy: Option<String>,
    pub(super) replayed: Option<Redecision>,
    pub(super) by_todays_reader: Option<Redecision>,
    pub(super) false_claims: BTreeSet<Claim>,
    /// Why the call cannot be decided again.
    pub(super) cause: Option<String>,
    #[serde(skip)]
    pub(super) standing: Result<Standing, Gone>,
}

impl Replayed {
    /// Needs [a deep stack](tallygate_recheck::with_stack_to_decide).
    pub(super) fn of(row: &Row<'_>) -> Self {
        let (receipt, body) = (&row.receipt, row.body_or_why_not());
        if !records_a_call(receipt, body) {
            return Self::default();
        }
        let (cache, store) = (PolicyCache::default(), &row.segment.store);
        let loaded =
            receipt.policy.as_deref().map_or(Ok(None), |hash| cache.of(store).get(hash, Ok));
        let policy: Option<&Policy> = loaded.as_ref().ok().and_then(Option::as_deref);
        let stored = StoredCall::of(body).ok();
        let line = CallLine { receipt, policy, is_imported: row.segment.is_imported };

        let (standing, false_claims, replayed, by_todays_reader) = match line.check(body) {
            Checked::Decided(_, it) => {
                (Ok(it.standing()), it.false_claims, Some(it.again), it.by_todays_reader)
            }
            Checked::Undecided(gone, claims) if claims.is_empty() => {
                (Err(gone), claims, None, None)
            }
            Checked::Undecided(_, claims) => (Ok(Standing::Different), claims, None, None),
        };
        let cause = replayed.is_none().then(|| match (StoredCall::of(body), &loaded) {
            (Err(Gone::Erased), _) => "its body was erased, or has expired".to_owned(),
            (Err(Gone::Omitted), _) => "this copy was made without its body".to_owned(),
            (Err(Gone::Missing), _) => "its body is lost, altered or unreadable".to_owned(),
            (_, Err(error)) => format!("{error:#}"),
            _ => format!("its policy is not in {}, or does not match its hash", store.name()),
        });

        let mut ids: Vec<&str> = receipt.rules.iter().map(AsRef::as_ref).collect();
        ids.extend(replayed.iter().flat_map(|again| &again.rules).map(String::as_str));
        let (findings, excused) = match &stored {
            Some(stored) => (stored.findings(), &stored.decision.excused[..]),
            None => Default::default(),
        };
        let rules = policy.map(|policy| rules_behind(policy, ids, findings, excused));
        let replay = Replay {
            status: standing.map_or_else(Gone::as_str, Standing::status),
            recorded: receipt.verdict,
            mode: receipt.mode,
            policy: receipt.policy.as_deref().map(str::to_owned),
            replayed,
            by_todays_reader,
            false_claims,
            cause,
            standing,
        };
        let facts = stored.map(|stored| stored.facts.clone());
        Self { replay: Some(replay), facts, rules: rules.unwrap_or_default() }
    }

    /// Whether `tallygate replay` would exit with 1 for this receipt.
    pub(super) fn is_a_finding(&self) -> bool {
        let standing = self.replay.as_ref().map(|replay| replay.standing);
        matches!(standing, Some(Ok(Standing::Different) | Err(Gone::Missing)))
    }
}

/// The rules that objected or were excused, and those of `ids`, whose layers are not known.
fn rules_behind<'a>(
    policy: &Policy,
    mut ids: Vec<&'a str>,
    findings: &'a [Finding],
    excused: &'a [Excused],
) -> Vec<WrittenRule> {
    ids.extend(findings.iter().map(|it| &*it.rule).chain(excused.iter().map(|it| &*it.rule)));
    let mut rules = policy.written_rules(&ids);
    rules.retain_mut(|rule| {
        let lifted = || excused.iter().filter(|it| it.rule == rule.id);
        let objections = || findings.iter().filter(|it| it.rule == rule.id);
        rule.exceptions.retain(|exception| lifted().any(|it| it.exception == exception.id));
        objections().any(|it| it.layer == rule.layer)
            || !rule.exceptions.is_empty()
            || objections().next().is_none() && lifted().next().is_none()
    });
    rules
}
