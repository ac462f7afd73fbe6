//! Whether a machine's logs, and the collector's digests, reach from a period's start to its end.

use std::ops::Range;

use chrono::TimeDelta;
use tallygate_analysis::USUAL_SILENCE;
use tallygate_core::Time;
use tallygate_receipts::Enrolled;

use super::Asked;
use super::lack::{Cause, Lack};
use super::log::Log;

/// People write a machine's last day as the end of its service, or the day after.
const LAST_DAY: TimeDelta = TimeDelta::days(1);

/// One of a machine's logs.
pub(super) struct Span<'a> {
    pub(super) log: &'a Log<'a>,
    /// The `seq` of its first receipt.
    first: u64,
    /// From that receipt to its last checkpoint.
    pub(super) signed: Range<Time>,
}

/// A stretch that is lacking, with the log that it is of.
type Uncovered<'a> = (Option<&'a str>, Range<Time>, Lack);

/// One enrolled key, and the part of the period in which it was in service.
pub(super) struct Coverage<'a> {
    pub(super) spans: Vec<Span<'a>>,
    has_lost_a_log: bool,
    pub(super) service: Range<Time>,
    /// Whether its service ends in the period. It cannot sign after that.
    retires: bool,
    asked: &'a Asked,
}

impl<'a> Coverage<'a> {
    /// `None` if it was not in service in `period`.
    pub(super) fn of(
        enrolled: &Enrolled,
        logs: &'a [Log<'a>],
        period: &Range<Time>,
        asked: &'a Asked,
    ) -> Option<Self> {
        let (key, service) = (&enrolled.key, enrolled.service_in(period)?);
        let retires = enrolled.enrolled_until == Some(service.end);
        let own = Vec::from_iter(logs.iter().filter(|log| log.is_of(key)));
        let span = |log: &&'a Log<'a>| {
            let (first, start) = log.history.timeline.start()?;
            Some(Span {
                log,
                first,
                signed: start..log.signed_until(key, service.end).unwrap_or(start),
            })
        };
        let spans = Vec::from_iter(own.iter().filter_map(span));
        Some(Self { has_lost_a_log: spans.len() < own.len(), spans, service, retires, asked })
    }

    /// Up to when it has signed, if more is to come.
    pub(super) fn short_of_the_end(&self) -> Option<Time> {
        self.spans.iter().map(|span| span.signed.end).max().filter(|at| !self.is_the_end(*at))
    }

    fn is_the_end(&self, signed: Time) -> bool {
        signed >= self.service.end || (self.retires && self.service.end - signed <= LAST_DAY)
    }

    /// When the log began that took the place of `span`'s, if one did.
    fn successor(&self, span: &Span<'_>) -> Option<Time> {
        let goes_on = self.spans.iter().filter(|other| other.signed.end > span.signed.end);
        // One that ran beside it in the period is another gate's, under the same key.
        let is_later =
            |start: &Time| *start >= span.signed.end || span.signed.end < self.service.start;
        goes_on.map(|other| other.signed.start).filter(is_later).min()
    }

    pub(super) fn uncovered(&self) -> Vec<Uncovered<'a>> {
        if self.spans.is_empty() && !self.has_lost_a_log {
            return vec![(
                None,
                self.service.clone(),
                Lack::new(Cause::Silent, "there is no log by its key"),
            )];
        }
        let of_span = |span: &Span<'a>| {
            let id = Some(span.log.id);
            self.before(span)
                .into_iter()
                .chain(self.after(span))
                .map(move |(during, lack)| (id, during, lack))
        };
        self.spans.iter().flat_map(of_span).collect()
    }

    fn before(&self, span: &Span<'_>) -> Option<(Range<Time>, Lack)> {
        let start = span.signed.start;
        let is_earliest =
            !self.has_lost_a_log && self.spans.iter().all(|other| other.signed.start >= start);
        let is_late =
            self.asked.since.is_some() && start.date_naive() > self.service.start.date_naive();
        let lack = match span.first {
            1.. if start < self.service.start => return None,
            1.. if self.asked.since.is_none()
                && span.log.cause_of_loss(Some(span.first)) == Cause::Pruned =>
            {
                return None;
            }
            first @ 1.. => Lack::new(
                span.log.cause_of_loss(Some(first)),
                format!("its receipts before {first} are not there"),
            ),
            0 if !(is_earliest && is_late) => return None,
            0 if span.log.history.follows_a_loss => {
                Lack::new(Cause::Gap, "the log before this one was lost")
            }
            0 => Lack::new(
                Cause::Silent,
                format!(
                    "its log begins only on {}; if the machine was new, give its key an enrolled_from date in the key file",
                    start.date_naive()
                ),
            ),
        };
        Some((self.service.start..start, lack))
    }

    fn after(&self, span: &Span<'_>) -> Option<(Range<Time>, Lack)> {
        let end = span.signed.end;
        if self.is_the_end(end) || span.log.has_lost_its_end() {
            return None;
        }
        if let Some(next) = self.successor(span) {
            let lack =
                Lack::new(Cause::Gap, "it started a new log, and the old one's end may be lost");
            return Some((end..next.max(end), lack));
        }
        let since = format!("it has signed nothing since {} UTC", end.format("%F %R"));
        let lack = match self.asked.now - end > USUAL_SILENCE {
            true => Lack::new(Cause::Silent, since),
            false
                if self.asked.until.is_none()
                    && (end >= self.service.start || self.asked.since.is_none()) =>
            {
                return None;
            }
            false if self.service.end > self.asked.now => {
                Lack::new(Cause::NotYetShipped, "the period is not over")
            }
            false => Lack::new(Cause::NotYetShipped, since),
        };
        Some((end..self.service.end, lack))
    }
}

/// When a log has calls though none of its `owners` was in service. Nothing shows those to be all.
pub(super) fn calls_out_of_service(
    log: &Log<'_>,
    owners: &[&Enrolled],
) -> Vec<(Range<Time>, Lack)> {
    let Some(calls) = log.history.calls.clone() else { return Vec::new() };
    let lack =
        |what| Lack::new(Cause::NotEnrolled, format!("it made calls {what} date in the key file"));
    let from = owners.iter().map(|it| it.enrolled_from).min().flatten();
    let ends: Option<Vec<_>> = owners.iter().map(|it| it.enrolled_until).collect();
    let until = ends.into_iter().flatten().max();
    let early = from.filter(|from| calls.start < *from);
    let late = until.filter(|until| calls.end - *until >= LAST_DAY);
    let early =
        early.map(|from| (calls.start..calls.end.min(from), lack("before its enrolled_from")));
    let late =
        late.map(|until| (calls.start.max(until)..calls.end, lack("after its enrolled_until")));
    early.into_iter().chain(late).collect()
}

/// The ends of a collector's `service` that its digests, `signed` at these times, do not reach.
pub(super) fn without_digests(
    signed: &[Time],
    service: &Range<Time>,
    asked: &Asked,
) -> Vec<(Range<Time>, Lack)> {
    let lack = |detail: String| Lack::new(Cause::NoDigest, detail);
    let Some((&first, &last)) = signed.first().zip(signed.last()) else {
        return vec![(
            service.clone(),
            lack("a collector is enrolled, but there is no digest by it".into()),
        )];
    };
    let is_late = asked.since.is_some() && first.date_naive() > service.start.date_naive();
    let is_short =
        last < service.end && (asked.until.is_some() || asked.now - last > USUAL_SILENCE);
    let (first_day, last_day) = (first.date_naive(), last.date_naive());
    let before = (
        service.start..first,
        lack(format!(
            "the first digest is of {first_day}; if the collector was new, give its key an enrolled_from date in the key file"
        )),
    );
    let after = (last..service.end, lack(format!("the last digest is of {last_day}")));
    is_late.then_some(before).into_iter().chain(is_short.then_some(after)).collect()
}
