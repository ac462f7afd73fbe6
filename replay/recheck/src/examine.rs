//! Deciding one stored call again, and holding its receipt against the result.

use std::collections::BTreeSet;

use tallygate_core::{Decision, Finding, Mode};
use tallygate_engine::internal::{Course, FailureTerms};
use tallygate_policy::{Policy, READER_VERSION, decide, decide_from};
use tallygate_receipts::Body;

use crate::Redecision;
use crate::claims::{CallLine, Claim, failing};
use crate::stored::{Gone, Range, StoredCall};

/// What checking a call's receipt gave.
#[expect(
    clippy::large_enum_variant,
    reason = "it is taken apart at once, and is mostly the larger"
)]
pub enum Checked<'a> {
    Decided(StoredCall<'a>, Examined),
    /// Only its line could be checked, and these of its claims do not hold.
    Undecided(Gone, BTreeSet<Claim>),
}

impl CallLine<'_> {
    /// Needs [a deep stack](crate::with_stack_to_decide).
    pub fn check(self, body: Body<'_>) -> Checked<'_> {
        match StoredCall::of(body) {
            Ok(_) if self.receipt.policy.is_some() && self.policy.is_none() => {
                Checked::Undecided(Gone::Missing, self.false_claims())
            }
            Ok(stored) => {
                let examined = Examined::of(self, &stored);
                Checked::Decided(stored, examined)
            }
            Err(gone) => Checked::Undecided(gone, self.false_claims()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Identical,
    /// The verdict is identical, but only if the effects that another reader stored are reused.
    ReadOtherwise,
    Lossy,
    Different,
}

impl Standing {
    pub fn status(self) -> &'static str {
        match self {
            Self::Identical | Self::ReadOtherwise => "identical",
            Self::Lossy => "lossy",
            Self::Different => "different",
        }
    }
}

pub struct Examined {
    pub again: Redecision,
    /// The decision if today's reader reads the call afresh, where that differs.
    pub by_todays_reader: Option<Redecision>,
    pub false_claims: BTreeSet<Claim>,
    is_lossy: bool,
}

impl Examined {
    fn of(line: CallLine<'_>, stored: &StoredCall<'_>) -> Self {
        let recorded = stored.decision();
        let mut examined = match (&stored.failure, line.policy) {
            (Some(_), _) => Self::of_failure(line, stored),
            (None, Some(policy)) => Self::of_decided(line, stored, &recorded, policy),
            (None, None) => Self::new(line, &recorded, [Claim::Policy]),
        };
        examined.false_claims.extend(line.false_claims());
        examined.false_claims.extend(line.claims_refuted_by(stored, &recorded));
        examined
    }

    fn new(
        line: CallLine<'_>,
        again: &Decision,
        false_claims: impl IntoIterator<Item = Claim>,
    ) -> Self {
        Self {
            again: Redecision::of(again, line.receipt.policy.as_deref()),
            by_todays_reader: None,
            false_claims: false_claims.into_iter().collect(),
            is_lossy: line.is_lossy(),
        }
    }

    fn of_decided(
        line: CallLine<'_>,
        stored: &StoredCall<'_>,
        recorded: &Decision,
        policy: &Policy,
    ) -> Self {
        // The gate calls a redacted call exact if it has the same rules and the same range.
        let is_alike =
            |it: &Decision| it.rules() == recorded.rules() && Range::of(it) == Range::of(recorded);
        let holds = |it: &Decision| match line.is_lossy() {
            true => stored.loss_explains(it, policy),
            false => {
                stored.has_findings_of(it) || (is_alike(it) && stored.loss_explains(it, policy))
            }
        };

        let today = decide(policy, &stored.call, &mut stored.recorded());
        // A reader that is yet to come cannot be told from a made-up one, so its word is not taken
        // for a milder verdict.
        let is_beyond_testing =
            stored.reader() > READER_VERSION && recorded.verdict() < today.at_least();
        let may_reuse = stored.reader() != READER_VERSION && !is_beyond_testing;
        let then = (may_reuse && !holds(&today)).then(|| {
            let effects = stored.effects_to_reuse(Some(policy));
            decide_from(policy, &stored.call, &effects, &mut stored.recorded())
        });
        let again = then.as_ref().unwrap_or(&today);

        let mut enforced = recorded.findings.clone();
        enforced.retain(|finding| line.enforces(policy, finding));
        let effect = Course::of(policy, &enforced, stored.circumstances(policy)).effect();
        let (comes_out, is_excused) = (holds(again), line.is_lossy() && holds(again));
        let false_claims = failing([
            (Claim::Verdict, is_excused || line.receipt.verdict == Some(again.verdict())),
            (Claim::Rules, comes_out || stored.has_findings_of(again)),
            (Claim::Replay, comes_out || !line.is_lossy()),
            (Claim::Engine, comes_out || !is_beyond_testing),
            (Claim::Effect, line.effect() == effect && are_named(&enforced, &stored.enforced)),
            (Claim::Mode, line.mode() == line.mode_under(policy)),
        ]);
        let by_todays_reader = (then.is_some() && !is_alike(&today))
            .then(|| Redecision::of(&today, line.receipt.policy.as_deref()));
        Self { by_todays_reader, ..Self::new(line, again, false_claims) }
    }

    fn of_failure(line: CallLine<'_>, stored: &StoredCall<'_>) -> Self {
        // Where no policy loaded, the receipt's own terms are all that there is to go by.
        let mut terms =
            line.policy.map_or_else(|| stored.failure_terms(line.mode()), FailureTerms::of);
        if line.is_imported {
            terms.mode = Mode::Observe;
        }
        if stored.was_refused(terms, line.mode()) {
            terms = terms.refusing();
        }
        let can_ask = stored.could_ask_about_failure(line.effect());
        let (again, effect) = terms.decide(String::new(), can_ask);
        let false_claims = failing([
            (Claim::Failure, !stored.shows_deciding()),
            // With no policy to redact by, the gate keeps none of the input.
            (Claim::Policy, line.policy.is_some() || stored.call.input.is_null()),
            (Claim::Verdict, line.receipt.verdict == Some(again.verdict())),
            (Claim::Rules, stored.decision().rules() == again.rules()),
            (Claim::Effect, line.effect() == effect),
            (Claim::Mode, line.mode() == terms.mode),
            (Claim::Replay, !line.is_lossy()),
        ]);
        Self::new(line, &again, false_claims)
    }

    /// Puts the `answer` of a service in the place of this machine's.
    pub fn hold_against(&mut self, answer: Redecision, stored: &StoredCall<'_>) {
        let recorded = stored.decision();
        self.false_claims.extend(failing([
            (Claim::Verdict, self.is_lossy || answer.verdict == recorded.verdict()),
            (Claim::Rules, self.is_lossy || answer.rules == recorded.rules()),
        ]));
        self.again = answer;
    }

    pub fn standing(&self) -> Standing {
        if !self.false_claims.is_empty() {
            Standing::Different
        } else if self.is_lossy {
            Standing::Lossy
        } else if self.by_todays_reader.is_some() {
            Standing::ReadOtherwise
        } else {
            Standing::Identical
        }
    }
}

/// Whether `rules` are exactly those of the `findings`.
fn are_named(findings: &[Finding], rules: &[String]) -> bool {
    findings.iter().all(|finding| rules.contains(&finding.rule))
        && rules.iter().all(|rule| findings.iter().any(|finding| finding.rule == *rule))
}
