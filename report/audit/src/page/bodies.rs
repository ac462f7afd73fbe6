//! How many receipts there are, which have no body, and so what the page cannot know.

use std::collections::BTreeMap;

use tallygate_core::{GateAction, Verdict};
use tallygate_receipts::{Body, Kind, Receipt};
use tallygate_view::page::{Page, count, counted};

/// Counts of the period's receipts.
#[derive(Default)]
pub(super) struct Bodies {
    pub(super) receipts: u64,
    pub(super) calls: u64,
    /// The calls that a rule objected to, and those of them that were stopped or asked about.
    pub(super) objected_to: u64,
    pub(super) acted_on: u64,
    pub(super) calls_without: u64,
    /// Changes of which not even the kind is known.
    pub(super) changes_without: u64,
    /// How many bodies are absent, by the reason.
    absent: BTreeMap<&'static str, u64>,
}

impl Bodies {
    pub(super) fn count(&mut self, receipt: &Receipt<'_>, body: Body<'_>) {
        self.receipts += 1;
        if receipt.kind == Kind::Call {
            self.calls += 1;
            self.objected_to += u64::from(receipt.verdict != Some(Verdict::Allow));
            self.acted_on += u64::from(receipt.effect != Some(GateAction::Passed));
        }
        let reason = match body {
            Body::None | Body::Present(_) => return,
            Body::Erased => "erased",
            Body::Expired => "pruned",
            Body::Omitted => "left out of the bundle",
            _ => "missing or altered",
        };
        *self.absent.entry(reason).or_default() += 1;
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.receipts += other.receipts;
        self.calls += other.calls;
        self.objected_to += other.objected_to;
        self.acted_on += other.acted_on;
        self.calls_without += other.calls_without;
        self.changes_without += other.changes_without;
        for (reason, bodies) in other.absent {
            *self.absent.entry(reason).or_default() += bodies;
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        let reasons =
            self.absent.iter().map(|(reason, bodies)| format!("{} {reason}", count(*bodies)));
        let reasons: Vec<_> = reasons.collect();
        (!reasons.is_empty()).then(|| {
            format!(
                "A receipt's body holds its commands, reasons and names. It is absent for {}: {}. What that leaves unknown is marked below.",
                counted(self.absent.values().sum(), "receipt"),
                reasons.join(", ")
            )
        })
    }

    /// Says that it is unknown `what` of the calls that have no body.
    pub(super) fn doubt_calls(&self, page: &mut Page, what: &str) {
        doubt(page, self.calls_without, "call", what);
    }

    pub(super) fn doubt_changes(&self, page: &mut Page, what: &str) {
        doubt(page, self.changes_without, "change", what);
    }
}

fn doubt(page: &mut Page, receipts: u64, noun: &str, what: &str) {
    if receipts > 0 {
        let each = if receipts > 1 { "each of " } else { "" };
        page.sentence(format!(
            "For {each}{} without a body, it is unknown {what}.",
            counted(receipts, noun)
        ));
    }
}

/// `known` of something, where `doubtful` receipts could hide more.
pub(super) fn at_least(known: u64, doubtful: u64) -> String {
    match (known, doubtful) {
        (_, 0) => count(known),
        (0, _) => super::lists::UNKNOWN.into(),
        _ => format!("at least {}", count(known)),
    }
}
