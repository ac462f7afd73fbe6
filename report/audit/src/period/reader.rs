//! The little that the review of a period needs of each receipt.

use anyhow::Result;
use chrono::TimeDelta;
use std::ops::Range;

use tallygate_analysis::HostWiring;
use tallygate_core::record::ConfigRecord;
use tallygate_core::{GateAction, Mode, Time};
use tallygate_receipts::{Body, Gap, Kind, Reader, Receipt, Store};
use tallygate_view::body;

use super::lack::Cause;

pub(super) struct Outlining;

/// One segment.
#[derive(Default)]
pub(super) struct Outline {
    pub(super) log: String,
    /// Each policy that an entry names.
    pub(super) policies: Vec<String>,
    pub(super) entries: Vec<Entry>,
    /// An excerpt's own receipts and its period.
    own: Option<(Range<u64>, Range<Time>)>,
}

pub(super) struct Entry {
    /// `None` for a single line from before an excerpt.
    pub(super) seq: Option<u64>,
    pub(super) at: Time,
    pub(super) policy: Option<usize>,
    pub(super) body: Option<BodyState>,
    pub(super) event: Event,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BodyState {
    Present,
    /// It was not shipped or not bundled, and no receipt says why.
    LeftOut,
    Lacking(Cause),
}

pub(super) enum Event {
    Open,
    /// With its mode, and whether the gate let it pass. A suspension stops calls in any mode.
    Call(Option<Mode>, bool),
    Config(Box<(ConfigRecord, Option<HostWiring>)>),
    Gap(Box<Gap>),
    /// The machine has removed its receipts before this one.
    Pruned(u64),
    Other,
}

/// How far back a receipt's policy is looked for. One that is not found is only listed again.
const POLICIES_RECALLED: usize = 64;

impl Reader for Outlining {
    type Segment = Outline;
    type Error = anyhow::Error;
    const IS_THOROUGH: bool = true;

    fn begin(&self, store: &Store) -> Outline {
        let own = store.excerpt().map(|excerpt| (excerpt.own.clone(), excerpt.period.clone()));
        Outline { own, ..Outline::default() }
    }

    fn recall(&self, outline: &mut Outline, receipt: &Receipt<'_>) {
        let event = Event::of(receipt, None);
        outline.entries.push(Entry { seq: None, at: receipt.at, policy: None, body: None, event });
    }

    fn visit(&self, outline: &mut Outline, receipt: &Receipt<'_>, body: Body<'_>) -> Result<()> {
        if outline.log.is_empty() {
            outline.log = receipt.log.to_string();
        }
        // A wrong clock must not carry what is lacking among a period's receipts out of that period.
        let at = match outline.own.as_ref().filter(|(own, _)| own.contains(&receipt.seq)) {
            Some((_, period)) => {
                receipt.at.min(period.end - TimeDelta::microseconds(1)).max(period.start)
            }
            None => receipt.at,
        };
        let policy = receipt.policy.as_deref().map(|hash| {
            let mut recent = outline.policies.iter().enumerate().rev().take(POLICIES_RECALLED);
            recent.find(|(_, known)| *known == hash).map(|(place, _)| place).unwrap_or_else(|| {
                outline.policies.push(hash.to_owned());
                outline.policies.len() - 1
            })
        });
        let (seq, event) = (Some(receipt.seq), Event::of(receipt, body.bytes()));
        outline.entries.push(Entry { seq, at, policy, body: BodyState::of(body), event });
        Ok(())
    }
}

impl BodyState {
    fn of(body: Body<'_>) -> Option<Self> {
        Some(match body {
            Body::None => return None,
            Body::Present(_) => Self::Present,
            Body::Omitted => Self::LeftOut,
            Body::Erased => Self::Lacking(Cause::Erased),
            Body::Expired => Self::Lacking(Cause::Pruned),
            _ => Self::Lacking(Cause::BodyMissing),
        })
    }
}

impl Event {
    fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Self {
        match receipt.kind {
            Kind::Open => Self::Open,
            Kind::Call => Self::Call(receipt.mode, receipt.effect == Some(GateAction::Passed)),
            Kind::Config => Self::Config(Box::new((
                body::parse(body).unwrap_or_default(),
                HostWiring::of(receipt),
            ))),
            Kind::Gap => Self::Gap(Box::new(Gap::of(receipt))),
            Kind::Prune => receipt.details().first_kept.map_or(Self::Other, Self::Pruned),
            _ => Self::Other,
        }
    }
}
