//! What a call's line claims, held against itself, its policy and its body.
//!
//! Anyone who can write a store can hash its chain again, so no field of a line is taken on trust.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use semver::Version;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tallygate_core::{Decision, Finding, GateAction, Layer, Mode, RELEASE, Verdict};
use tallygate_engine::internal::can_be_overridden;
use tallygate_policy::{Policy, READER_VERSION};
use tallygate_receipts::{Body, Kind, Receipt, Replay};
use tallygate_view::body;

use crate::stored::StoredCall;

/// The only release whose bodies name no reader.
const FIRST_RELEASE: &str = "0.1.0";

tallygate_core::words! {
    /// Something that a receipt says, named for the field that says it.
    pub enum Claim {
        Kind => "kind",
        At => "at",
        Tool => "tool",
        Mode => "mode",
        Verdict => "verdict",
        Effect => "effect",
        Rules => "rules",
        Policy => "policy",
        Engine => "engine",
        Replay => "replay",
        Failure => "failure",
    }
}

/// The claims among `tests` that do not hold.
pub(crate) fn failing<const N: usize>(tests: [(Claim, bool); N]) -> impl Iterator<Item = Claim> {
    tests.into_iter().filter(|(_, holds)| !holds).map(|(claim, _)| claim)
}

/// Whether a receipt is one to check, whatever kind it claims to be.
pub fn records_a_call(receipt: &Receipt<'_>, body: Body<'_>) -> bool {
    receipt.kind == Kind::Call || hides_a_call(receipt, body)
}

/// Whether a receipt of another kind has the line or the body of a call.
fn hides_a_call(receipt: &Receipt<'_>, body: Body<'_>) -> bool {
    #[derive(Deserialize)]
    struct Fields {
        decision: Option<IgnoredAny>,
    }
    let needs_body = matches!(receipt.kind, Kind::Outcome | Kind::Approval | Kind::Session);
    // A body that cannot be read could be anything.
    let may_be_a_calls =
        |bytes| body::parse(Some(bytes)).is_none_or(|it: Fields| it.decision.is_some());
    receipt.verdict.is_some()
        || receipt.effect.is_some()
        || receipt.replay.is_some()
        || !receipt.rules.is_empty()
        || (needs_body && body == Body::None)
        || body.bytes().is_some_and(may_be_a_calls)
}

/// A call's chain line, with what is needed to test its claims.
#[derive(Clone, Copy)]
pub struct CallLine<'a> {
    pub receipt: &'a Receipt<'a>,
    /// The policy that the line names, if the store holds it.
    pub policy: Option<&'a Policy>,
    /// Whether the call was judged afterwards, when nothing could be enforced.
    pub is_imported: bool,
}

impl CallLine<'_> {
    /// A line that names no mode or effect does not show that the gate acted.
    pub(crate) fn mode(self) -> Mode {
        self.receipt.mode.unwrap_or(Mode::Observe)
    }

    pub(crate) fn effect(self) -> GateAction {
        self.receipt.effect.unwrap_or(GateAction::Passed)
    }

    pub(crate) fn is_lossy(self) -> bool {
        self.receipt.replay == Some(Replay::Lossy)
    }

    /// The mode in which a call that the gate could decide was decided.
    pub(crate) fn mode_under(self, policy: &Policy) -> Mode {
        if self.is_imported { Mode::Observe } else { policy.settings().mode }
    }

    pub(crate) fn enforces(self, policy: &Policy, finding: &Finding) -> bool {
        !self.is_imported && policy.mode_of(finding) == Mode::Enforce
    }

    /// The claims that the line and its policy refute without the body.
    pub(crate) fn false_claims(self) -> BTreeSet<Claim> {
        let Self { receipt, policy, .. } = self;
        let names_rules = !receipt.rules.is_empty() || receipt.details().more_rules.is_some();
        let may_have_failed = receipt.rules.iter().any(|rule| rule == Finding::ERROR);
        let decided_by = policy.filter(|_| !may_have_failed);
        let could_write_policy =
            receipt.engine != FIRST_RELEASE || policy.is_none_or(Policy::has_first_semantics);
        failing([
            (Claim::Kind, receipt.kind == Kind::Call),
            (Claim::Verdict, receipt.verdict.is_some_and(|v| names_rules == (v != Verdict::Allow))),
            (Claim::Policy, receipt.policy.is_some() || may_have_failed),
            (Claim::Mode, decided_by.is_none_or(|policy| self.mode() == self.mode_under(policy))),
            (Claim::Effect, decided_by.is_none_or(|policy| self.effect_is_possible(policy))),
            (Claim::Engine, could_write_policy),
        ])
        .collect()
    }

    /// A line does not say which layer found what, or who settled it, so this rules out only the
    /// effects that none of those could explain.
    fn effect_is_possible(self, policy: &Policy) -> bool {
        if self.receipt.details().more_rules.is_some() {
            return true;
        }
        let in_each_layer = |rule: &str| {
            [Layer::Managed, Layer::User, Layer::Project]
                .map(|layer| Finding::new(rule, Verdict::Block, layer, String::new()))
        };
        let possible: Vec<Finding> =
            self.receipt.rules.iter().flat_map(|rule| in_each_layer(rule)).collect();
        let enforced = possible.iter().filter(|finding| self.enforces(policy, finding)).count();
        let is_blocked = self.receipt.verdict == Some(Verdict::Block)
            && enforced == possible.len()
            && !can_be_overridden(policy, &possible);
        match self.effect() {
            effect if enforced == 0 => effect == GateAction::Passed,
            effect => !is_blocked || effect == GateAction::Stopped,
        }
    }

    /// The claims that the body refutes before its call is decided again.
    pub(crate) fn claims_refuted_by(
        self,
        stored: &StoredCall<'_>,
        decision: &Decision,
    ) -> impl Iterator<Item = Claim> {
        let (receipt, call) = (self.receipt, &stored.call);
        let rules = decision.rules();
        let left_out = receipt.details().more_rules.unwrap_or(0);
        let has_rules = (receipt.rules.len() as u64).checked_add(left_out)
            == Some(rules.len() as u64)
            && receipt.rules.is_sorted_by(|one, next| one < next)
            && receipt.rules.iter().all(|rule| rules.binary_search(&&**rule).is_ok());
        failing([
            (Claim::At, receipt.at.timestamp_micros() == call.at.timestamp_micros()),
            (Claim::Tool, receipt.tool.as_ref().is_none_or(|tool| *tool == call.tool)),
            (Claim::Verdict, receipt.verdict == Some(decision.verdict())),
            (Claim::Rules, has_rules),
            (Claim::Engine, could_write(&receipt.engine, stored)),
        ])
    }
}

/// Whether the release `engine` can have the reader that the body names. That version only rises.
fn could_write(engine: &str, stored: &StoredCall<'_>) -> bool {
    if stored.is_of_first_release() {
        return engine == FIRST_RELEASE;
    }
    let reader = stored.reader().cmp(&READER_VERSION);
    if engine == RELEASE {
        return reader.is_eq();
    }
    let [Ok(engine), Ok(first), Ok(this)] = [engine, FIRST_RELEASE, RELEASE].map(Version::parse)
    else {
        return false;
    };
    (engine.major, engine.minor) > (first.major, first.minor)
        && [Ordering::Equal, engine.cmp_precedence(&this)].contains(&reader)
}
