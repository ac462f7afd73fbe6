//! A stretch of time for which the evidence is lacking, and why.

use std::ops::Range;

use serde::Serialize;
use tallygate_core::Time;

tallygate_core::words! {
    /// The gravest comes first.
    pub enum Cause {
        /// A file of the bundle, or a digest.
        Altered => "altered",
        Rewritten => "rewritten",
        Dropped => "dropped",
        BadSignature => "bad_signature",
        BadPolicy => "bad_policy",
        BodyMissing => "body_missing",
        NoDigest => "no_digest",
        /// The machine worked outside the dates that the key file gives it.
        NotEnrolled => "not_enrolled",
        HookRemoved => "hook_removed",
        Gap => "gap",
        Silent => "silent",
        NotYetShipped => "not_yet_shipped",
        Erased => "erased",
        Pruned => "pruned",
    }
}

/// Whose evidence a stretch is of.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Subject {
    pub(crate) machine: String,
    pub(crate) person: Option<String>,
    pub(crate) log: Option<String>,
}

/// Something that held for a time.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Stretch<T> {
    #[serde(flatten)]
    pub(crate) subject: Subject,
    pub(crate) from: Time,
    pub(crate) to: Time,
    #[serde(flatten)]
    pub(crate) what: T,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Lack {
    pub(crate) cause: Cause,
    pub(crate) detail: String,
}

impl Lack {
    pub(crate) fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into() }
    }
}

impl Subject {
    /// The part of `during` that lies in `period`, if any does. A moment counts as a stretch.
    pub(crate) fn stretch<T>(
        &self,
        during: Range<Time>,
        period: &Range<Time>,
        what: T,
    ) -> Option<Stretch<T>> {
        // A clock may have gone backwards.
        let (from, to) = (during.start.min(during.end), during.start.max(during.end));
        let is_inside = from < period.end && (to > period.start || from >= period.start);
        let (from, to) = (from.max(period.start), to.min(period.end));
        is_inside.then(|| Stretch { subject: self.clone(), from, to, what })
    }
}

/// Puts the gravest first, and joins the stretches of one subject and cause that overlap.
pub(crate) fn arrange(lacking: &mut Vec<Stretch<Lack>>) {
    lacking.sort_by(|a, b| {
        (a.what.cause, &a.subject, a.from).cmp(&(b.what.cause, &b.subject, b.from))
    });
    lacking.dedup_by(|next, kept| {
        let joins = (next.what.cause, &next.subject) == (kept.what.cause, &kept.subject)
            && next.from <= kept.to
            && (matches!(kept.what.cause, Cause::Rewritten | Cause::Dropped | Cause::BadSignature)
                || next.what.detail == kept.what.detail);
        kept.to = if joins { kept.to.max(next.to) } else { kept.to };
        joins
    });
}
