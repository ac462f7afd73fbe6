//! Functions over time. A day and its hours are those of UTC, unless a zone is named.

use chrono::{Datelike, NaiveDateTime, TimeDelta, Timelike};
use tallygate_core::Time;

use super::{Entry, Library, Native};
use crate::clock;
use crate::decide::{STEPS_PER_QUESTION, Scope};
use crate::expr::{Outcome, Stop, Type, Value};
use crate::zones::Zone;

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("timestamp", &[Type::TEXT], Type::TIME, "The time that RFC 3339 text or a date names",
        |_, args| moment(args[0].text()?).map(Value::Time).map_err(Stop::Failed)).validating(|text| moment(text).map(drop)),
    Entry::function("duration", &[Type::TEXT], Type::DURATION, "The length that `90s`, `1h30m` or `7d` names; it can be added to a time",
        |_, args| length(args[0].text()?).map(Value::Duration).map_err(Stop::Failed)).validating(|text| length(text).map(drop)),
    YEAR, in_zone(YEAR), MONTH, in_zone(MONTH), DATE, in_zone(DATE),
    DAY_OF_MONTH, in_zone(DAY_OF_MONTH), DAY_OF_WEEK, in_zone(DAY_OF_WEEK), DAY_OF_YEAR, in_zone(DAY_OF_YEAR),
    HOURS, in_zone(HOURS), MINUTES, in_zone(MINUTES), SECONDS, in_zone(SECONDS), MILLISECONDS, in_zone(MILLISECONDS),
]};

const YEAR: Entry = getter(
    "getFullYear",
    "The year. All time functions use UTC unless they are given a zone",
    |scope, args| part(scope, args, |at| at.year_ce().1),
);
const MONTH: Entry =
    getter("getMonth", "The month, from 0", |scope, args| part(scope, args, Datelike::month0));
const DATE: Entry = getter("getDate", "The day of the month, from 1", |scope, args| {
    part(scope, args, Datelike::day)
});
const DAY_OF_MONTH: Entry =
    getter("getDayOfMonth", "The day of the month, from 0", |scope, args| {
        part(scope, args, Datelike::day0)
    });
const DAY_OF_WEEK: Entry =
    getter("getDayOfWeek", "The day of the week, from 0 on Sunday", |scope, args| {
        part(scope, args, |at| at.weekday().num_days_from_sunday())
    });
const DAY_OF_YEAR: Entry = getter("getDayOfYear", "The day of the year, from 0", |scope, args| {
    part(scope, args, Datelike::ordinal0)
});
const HOURS: Entry =
    getter("getHours", "The hour, from 0 to 23", |scope, args| part(scope, args, Timelike::hour));
const MINUTES: Entry =
    getter("getMinutes", "The minute", |scope, args| part(scope, args, Timelike::minute));
const SECONDS: Entry =
    getter("getSeconds", "The second", |scope, args| part(scope, args, Timelike::second));
const MILLISECONDS: Entry = getter("getMilliseconds", "The millisecond", |scope, args| {
    part(scope, args, |at| at.nanosecond() / 1_000_000)
});

const fn getter(name: &'static str, about: &'static str, run: Native) -> Entry {
    Entry::function(name, &[Type::TIME], Type::NUMBER, about, run)
}

const fn in_zone(getter: Entry) -> Entry {
    let about = "The same in a [zone](contracts.md#time-zones)";
    Entry { takes: &[Type::TIME, Type::TEXT], about, ..getter }
        .validating(|name| Zone::called(name).map(drop))
}

fn moment(text: &str) -> Result<Time, String> {
    clock::moment(text).ok_or_else(|| "expected a time such as 2099-03-01T09:00:00Z".into())
}

fn length(text: &str) -> Result<TimeDelta, String> {
    clock::duration(text).ok_or_else(|| "expected a length of time such as 90s or 1h30m".into())
}

fn part<'a>(
    scope: &mut Scope<'a>,
    args: &[Value<'a>],
    of: fn(&NaiveDateTime) -> u32,
) -> Outcome<'a> {
    let Value::Time(at) = args[0] else { return Err(args[0].is_not("a time")) };
    let mut local = Some(at.naive_utc());
    if let Some(zone) = args.get(1) {
        scope.spend(STEPS_PER_QUESTION)?;
        let offset = Zone::called(zone.text()?).map_err(Stop::Failed)?.offset(at, scope.facts)?;
        local = at.naive_utc().checked_add_offset(offset);
    }
    let local = local.ok_or_else(|| Stop::Failed("the time is out of range".into()))?;
    Ok(Value::Int(of(&local).into()))
}
