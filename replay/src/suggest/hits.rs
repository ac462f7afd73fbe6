//! The first pass: which rules object most, and to what.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use tallygate_analysis::{Integrity, Stores};
use tallygate_core::{Finding, Verdict};
use tallygate_policy::{Policy, protects_the_gate};
use tallygate_receipts::{Body, Kind, Reader, Receipt, Replay, Step, Store};
use tallygate_recheck::policies::{PolicyCache, StorePolicies};
use tallygate_recheck::stored::StoredCall;
use tallygate_view::body;

use super::withheld::why_withheld;

const HITS_KEPT: usize = 500;
/// A call with a larger body is hardly repeated, so no exception is made from it.
const LARGEST_BODY: usize = 32 << 10;

pub(super) struct NoisyRule {
    pub(super) rule: String,
    pub(super) hits: u64,
    /// The latest hits that no exception lifts yet.
    pub(super) sample: VecDeque<Hit>,
}

/// A call that a rule objected to for certain.
#[derive(Clone)]
pub(super) struct Hit {
    body: Arc<[u8]>,
    pub(super) policy: Arc<Policy>,
}

impl Hit {
    pub(super) fn stored(&self) -> StoredCall<'_> {
        body::parse(Some(&self.body)).unwrap_or_default()
    }

    fn is_excused(&self, rule: &str, policy: &Policy) -> bool {
        let stored = self.stored();
        let decision = stored.decide_under(policy, &mut stored.recorded());
        decision.excused.iter().any(|excused| excused.rule == rule)
            && !decision.rules().contains(&rule)
    }
}

#[derive(Default, Serialize)]
pub(super) struct CallCounts {
    pub(super) calls: u64,
    /// Calls that a rule objected to, whose body is gone.
    pub(super) unread_stops: u64,
}

/// The rules, noisiest first. `only` names the rules wanted, if not all are.
pub(super) fn collect(
    stores: &Stores,
    only: &[String],
) -> Result<(Vec<NoisyRule>, CallCounts, Integrity)> {
    let collector = Collector { policies: PolicyCache::default(), only };
    let (mut all, mut of_this_log) = (Rules::default(), Rules::default());
    let (mut seen, mut latest) = (CallCounts::default(), None);
    let integrity = stores.scan(&&collector, |_, step| {
        match step {
            Step::Segment(segment) => {
                seen.calls += segment.seen.calls;
                seen.unread_stops += segment.seen.unread_stops;
                latest = segment.latest.or(latest.take());
                of_this_log.absorb(segment.rules);
            }
            Step::End => {
                let mut rules = std::mem::take(&mut of_this_log);
                latest.take().inspect(|policy| rules.drop_excused(policy));
                all.absorb(rules);
            }
        }
        Ok(())
    })?;
    let mut rules: Vec<NoisyRule> = all.0.into_values().filter(|rule| rule.hits > 0).collect();
    rules.sort_by_key(|rule| Reverse(rule.hits));
    Ok((rules, seen, integrity))
}

#[derive(Default)]
struct Rules(BTreeMap<String, NoisyRule>);

impl Rules {
    fn add(&mut self, rule: &str, hits: u64, sample: impl IntoIterator<Item = Hit>) {
        let fresh = || NoisyRule { rule: rule.to_owned(), hits: 0, sample: VecDeque::new() };
        let noisy = self.0.entry(rule.to_owned()).or_insert_with(fresh);
        noisy.hits += hits;
        noisy.sample.extend(sample);
        noisy.sample.drain(..noisy.sample.len().saturating_sub(HITS_KEPT));
    }

    fn absorb(&mut self, other: Self) {
        other.0.into_values().for_each(|noisy| self.add(&noisy.rule, noisy.hits, noisy.sample));
    }

    /// An exception that was pasted in the meantime is not proposed again.
    fn drop_excused(&mut self, latest: &Arc<Policy>) {
        for NoisyRule { rule, sample, .. } in self.0.values_mut() {
            sample.retain(|hit| Arc::ptr_eq(&hit.policy, latest) || !hit.is_excused(rule, latest));
        }
    }
}

struct Collector<'a> {
    policies: PolicyCache<Policy>,
    only: &'a [String],
}

struct Segment<'a> {
    policies: StorePolicies<'a, Policy>,
    seen: CallCounts,
    latest: Option<Arc<Policy>>,
    rules: Rules,
}

impl Collector<'_> {
    /// Nothing is ever proposed that would weaken the gate's hold on itself.
    fn wants(&self, finding: &Finding) -> bool {
        let rule = finding.rule.as_str();
        let guards_the_gate =
            protects_the_gate(rule) || [Finding::ERROR, Finding::SUSPENDED].contains(&rule);
        let named = self.only.is_empty() || self.only.iter().any(|only| only == rule);
        named && finding.is_certain() && !guards_the_gate
    }
}

impl<'a> Reader for &'a Collector<'a> {
    type Segment = Segment<'a>;
    type Error = anyhow::Error;

    fn begin(&self, store: &Store) -> Segment<'a> {
        Segment {
            policies: self.policies.of(store),
            seen: CallCounts::default(),
            latest: None,
            rules: Rules::default(),
        }
    }

    fn visit(
        &self,
        segment: &mut Segment<'a>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        let objected = receipt.kind == Kind::Call && receipt.verdict > Some(Verdict::Allow);
        segment.seen.calls += u64::from(receipt.kind == Kind::Call);
        segment.seen.unread_stops += u64::from(objected && body.bytes().is_none());
        let Some(hash) = receipt.policy.as_deref() else { return Ok(()) };
        let Some(policy) = segment.policies.get(hash, Ok)? else { return Ok(()) };
        let policy = segment.latest.insert(policy);
        let Some(bytes) = body.bytes().filter(|_| objected) else { return Ok(()) };

        let mut decision = body::parse(Some(bytes))
            .map(|stored: StoredCall<'_>| stored.decision())
            .unwrap_or_default();
        // No other rule's exception is modelled on a call that touches a secret or takes privileges.
        let is_sensitive = decision.findings.iter().any(|it| why_withheld(&it.rule).is_some());
        decision.findings.retain(|finding| self.wants(finding));
        let usable =
            !is_sensitive && bytes.len() <= LARGEST_BODY && receipt.replay != Some(Replay::Lossy);
        let hit = usable.then(|| Hit { body: bytes.into(), policy: policy.clone() });
        for rule in decision.rules() {
            segment.rules.add(rule, 1, hit.clone());
        }
        Ok(())
    }
}
