//! Interruptions over time, as stacked bars. The SVG is laid out in percentages, so that the bars
//! stretch with the page while the labels keep their size.

use std::collections::BTreeMap;

use chrono::{Days, NaiveDate};
use tallygate_view::page::{count, counted};

use super::markup::section;
use crate::summary::{Counts, Day};

const MOST_BARS: u64 = 92;
const MOST_LABELS: u64 = 7;
/// In pixels.
const TOP: f64 = 10.0;
const FLOOR: f64 = 150.0;

struct Chart {
    first: NaiveDate,
    days_per_bar: u64,
    bars: u64,
    /// The value at the top of the scale.
    ceiling: u64,
}

pub(super) fn trend(days: &[Day]) -> String {
    let (Some(first), Some(last)) = (days.first(), days.last()) else { return String::new() };
    let offset = |day: &Day| (day.day - first.day).num_days().unsigned_abs();
    let days_per_bar = match (offset(last) + 1).div_ceil(MOST_BARS) {
        1 => 1,
        more => more.next_multiple_of(7),
    };
    let mut bars: BTreeMap<u64, Counts> = BTreeMap::new();
    days.iter()
        .for_each(|day| bars.entry(offset(day) / days_per_bar).or_default().absorb(&day.counts));
    let highest = bars.values().map(|bar| bar.stops.total() + bar.depends).max().unwrap_or(0);
    let chart = Chart {
        first: first.day,
        days_per_bar,
        bars: offset(last) / days_per_bar + 1,
        ceiling: round_ceiling(highest),
    };

    let title = match days_per_bar {
        1 => "Interruptions per day".to_owned(),
        7 => "Interruptions per week".to_owned(),
        days => format!("Interruptions per {days} days"),
    };
    let depends = bars.values().any(|bar| bar.depends > 0);
    let depends =
        if depends { r#"<span class="plain">Depends on the work tree</span>"# } else { "" };
    let shapes: String = bars.iter().map(|(&place, counts)| chart.bar(place, counts)).collect();
    let content = format!(
        r#"<p class="legend"><span class="bad">Block</span><span class="warn">Escalate</span>{depends}</p>
<div class="chart"><svg role="img" aria-label="{title}; the table By day has the figures">{}{shapes}{}</svg></div>"#,
        chart.scale(),
        chart.labels(),
    );
    section(&title, &content)
}

/// The least round number from `value` up whose half is whole too.
fn round_ceiling(value: u64) -> u64 {
    let round = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|step| step * 10_u64.pow(power)));
    round.into_iter().find(|&ceiling| ceiling >= value).unwrap_or(value)
}

impl Chart {
    fn y(&self, value: u64) -> f64 {
        FLOOR - (FLOOR - TOP) * value as f64 / self.ceiling as f64
    }

    fn centre(&self, place: u64) -> f64 {
        100.0 * (place as f64 + 0.5) / self.bars as f64
    }

    fn day(&self, place: u64) -> NaiveDate {
        self.first.checked_add_days(Days::new(place * self.days_per_bar)).unwrap_or(self.first)
    }

    fn scale(&self) -> String {
        let line = |value| {
            let (y, value) = (self.y(value), count(value));
            format!(
                r#"<line x2="100%" y1="{y}" y2="{y}"/><text class="scale" x="-8" y="{y}">{value}</text>"#
            )
        };
        [0, self.ceiling / 2, self.ceiling].map(line).concat()
    }

    fn bar(&self, place: u64, counts: &Counts) -> String {
        let width = (62.0 / self.bars as f64).min(8.0);
        let x = self.centre(place) - width / 2.0;
        let (blocked, escalated) = (counts.stops.blocked, counts.stops.escalated);
        let mut below = 0;
        let mut shapes = String::new();
        for (class, value) in [("bad", blocked), ("warn", escalated), ("plain", counts.depends)] {
            let (y, height) = (self.y(below + value), FLOOR - self.y(value));
            shapes += &format!(
                r#"<rect class="{class}" x="{x:.2}%" y="{y:.1}" width="{width:.2}%" height="{height:.1}"/>"#
            );
            below += value;
        }
        let (day, calls) = (self.day(place), counted(counts.observed, "call"));
        format!(
            "<g><title>{day}: {blocked} blocked and {escalated} escalated of {calls}</title>{shapes}</g>"
        )
    }

    fn labels(&self) -> String {
        let label = |place| {
            let (x, day) = (self.centre(place), self.day(place).to_string());
            let month_and_day = &day[day.len() - 5..];
            format!(r#"<text x="{x:.2}%" y="{}">{month_and_day}</text>"#, FLOOR + 18.0)
        };
        (0..self.bars).step_by(self.bars.div_ceil(MOST_LABELS) as usize).map(label).collect()
    }
}
