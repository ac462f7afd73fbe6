//! Which receipts have no body, and so what the page cannot know.

use std::collections::BTreeMap;

use tallygate_receipts::{Body, Kind, Receipt};
use tallygate_view::page::{Page, count, counted};

/// Counts of the period's receipts.
#[derive(Default)]
pub(super) struct Bodies {
    pub(super) receipts: u64,
    pub(super) calls: u64,
    pub(super) calls_without: u64,
    /// Changes of which not even the kind is known.
    pub(super) changes_without: u64,
    /// How many bodies are absent, by the reason.
    absent: BTreeMap<&'static str, u64>,
}

impl Bodies {
    pub(super) fn count(&mut self, receipt: &Receipt<'_>, body: Body<'_>) {
        self.receipts += 1;
        self.calls += u64::from(receipt.kind == Kind::Call);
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
