//! The geometry of the chart of interruptions over time. Each `x` and width is a percentage of the
//! chart's width, and each `y` and height is in pixels.

use std::collections::BTreeMap;

use chrono::{Datelike, Days, NaiveDate};
use tallygate_view::page::{Tone, count};

use crate::summary::{Counts, Day};

const MOST_BARS: u64 = 92;
const MOST_LABELS: u64 = 7;
const TOP: f64 = 10.0;
const FLOOR: f64 = 150.0;

pub(super) struct Chart {
    pub(super) title: String,
    /// The `y` and the value of each line of the scale.
    pub(super) scale: [(f64, String); 3],
    pub(super) bars: Vec<Bar>,
    pub(super) bar_width: f64,
    /// The `x` and the text of each date under the bars.
    pub(super) labels: Vec<(f64, String)>,
}

pub(super) struct Bar {
    /// The first of the days that the bar covers.
    pub(super) day: NaiveDate,
    pub(super) counts: Counts,
    pub(super) x: f64,
    pub(super) slices: [Slice; 3],
}

pub(super) struct Slice {
    pub(super) tone: Tone,
    pub(super) y: f64,
    pub(super) height: f64,
}

impl Chart {
    pub(super) const LABELS_Y: f64 = FLOOR + 18.0;

    /// `None` if there are no days to show.
    pub(super) fn of(days: &[Day]) -> Option<Self> {
        let (first, last) = (days.first()?.day, days.last()?);
        let offset = |day: &Day| (day.day - first).num_days().unsigned_abs();
        let days_per_bar = match (offset(last) + 1).div_ceil(MOST_BARS) {
            1 => 1,
            more => more.next_multiple_of(7),
        };
        let mut by_place: BTreeMap<u64, Counts> = BTreeMap::new();
        for day in days {
            by_place.entry(offset(day) / days_per_bar).or_default().absorb(&day.counts);
        }
        let highest = by_place.values().map(|bar| bar.stops.total() + bar.depends).max()?;
        let ceiling = round_ceiling(highest);
        let places = offset(last) / days_per_bar + 1;
        let bar_width = (62.0 / places as f64).min(8.0);

        let y = |value: u64| FLOOR - (FLOOR - TOP) * value as f64 / ceiling as f64;
        let centre = |place: u64| 100.0 * (place as f64 + 0.5) / places as f64;
        let day = |place| first.checked_add_days(Days::new(place * days_per_bar)).unwrap_or(first);
        let bar = |(place, counts): (u64, Counts)| {
            let mut top = 0;
            let mut stack = |tone, value| {
                top += value;
                Slice { tone, y: y(top), height: FLOOR - y(value) }
            };
            let slices = [
                stack(Tone::Bad, counts.stops.blocked),
                stack(Tone::Warn, counts.stops.escalated),
                stack(Tone::Plain, counts.depends),
            ];
            Bar { day: day(place), counts, x: centre(place) - bar_width / 2.0, slices }
        };
        let label =
            |place| (centre(place), format!("{:02}-{:02}", day(place).month(), day(place).day()));
        Some(Self {
            title: match days_per_bar {
                1 => "Interruptions per day".to_owned(),
                7 => "Interruptions per week".to_owned(),
                days => format!("Interruptions per {days} days"),
            },
            scale: [0, ceiling / 2, ceiling].map(|value| (y(value), count(value))),
            bars: by_place.into_iter().map(bar).collect(),
            bar_width,
            labels: (0..places).step_by(places.div_ceil(MOST_LABELS) as usize).map(label).collect(),
        })
    }

    /// Whether any call's verdict depends on the work tree, which the legend must then explain.
    pub(super) fn has_depends(&self) -> bool {
        self.bars.iter().any(|bar| bar.counts.depends > 0)
    }
}

/// The least round number from `value` up whose half is whole too.
fn round_ceiling(value: u64) -> u64 {
    let round = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|step| step * 10_u64.pow(power)));
    round.into_iter().find(|&ceiling| ceiling >= value).unwrap_or(value)
}
