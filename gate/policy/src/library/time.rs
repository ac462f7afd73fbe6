//! Functions over time. A day and its hours are those of UTC.

use chrono::{Datelike, TimeDelta, Timelike};
use tallygate_core::Time;

use super::{Entry, Library};
use crate::clock;
use crate::expr::{Outcome, Stop, Type, Value};

const TIME: &[Type] = &[Type::TIME];

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("timestamp", &[Type::TEXT], Type::TIME, "The time that RFC 3339 text or a date names",
        |_, args| moment(args[0].text()?).map(Value::Time).map_err(Stop::Failed)).validating(|text| moment(text).map(drop)),
    Entry::function("duration", &[Type::TEXT], Type::DURATION, "The length that `90s`, `1h30m` or `7d` names; it can be added to a time",
        |_, args| length(args[0].text()?).map(Value::Duration).map_err(Stop::Failed)).validating(|text| length(text).map(drop)),
    Entry::function("getFullYear", TIME, Type::NUMBER, "The year, in UTC like the rest", |_, args| part(args, |at| at.year_ce().1)),
    Entry::function("getMonth", TIME, Type::NUMBER, "The month, from 0", |_, args| part(args, Time::month0)),
    Entry::function("getDate", TIME, Type::NUMBER, "The day of the month, from 1", |_, args| part(args, Time::day)),
    Entry::function("getDayOfWeek", TIME, Type::NUMBER, "The day of the week, from 0 on Sunday",
        |_, args| part(args, |at| at.weekday().num_days_from_sunday())),
    Entry::function("getHours", TIME, Type::NUMBER, "The hour, from 0 to 23", |_, args| part(args, Time::hour)),
    Entry::function("getMinutes", TIME, Type::NUMBER, "The minute", |_, args| part(args, Time::minute)),
]};

fn moment(text: &str) -> Result<Time, String> {
    clock::moment(text).ok_or_else(|| "expected a time such as 2099-03-01T09:00:00Z".into())
}

fn length(text: &str) -> Result<TimeDelta, String> {
    clock::duration(text).ok_or_else(|| "expected a length of time such as 90s or 1h30m".into())
}

fn part<'a>(args: &[Value<'a>], of: fn(&Time) -> u32) -> Outcome<'a> {
    match &args[0] {
        Value::Time(at) => Ok(Value::Int(of(at).into())),
        other => Err(other.is_not("a time")),
    }
}
