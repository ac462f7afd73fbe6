//! Times as people give them on a command line or in a file.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use crate::{Question, Time};

/// How many seconds a time zone is ahead of UTC at one moment. The policy works it out, and no
/// source of facts but a receipt has a say in it.
pub struct ZoneOffset;

impl Question for ZoneOffset {
    const NAME: &'static str = "zone-offset";
    type Answer = i32;
}

impl ZoneOffset {
    pub fn subject(zone: &str, at: Time) -> String {
        format!("{zone} {}", at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
    }
}

/// An age before `now`, or a [`dated`] moment.
pub fn moment(text: &str, now: Time) -> Result<Time, &'static str> {
    let text = text.trim();
    age(text)
        .and_then(|age| now.checked_sub_signed(age))
        .or_else(|| dated(text))
        .ok_or("expected an age such as 30m, 12h, 7d or 4w, a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z")
}

/// A time in ISO 8601 or RFC 2822. Without an offset it is UTC, and a date alone is its first moment.
pub fn dated(text: &str) -> Option<Time> {
    let text = text.trim();
    let iso = text.to_ascii_uppercase().replacen(' ', "T", 1);
    let layouts = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S%.f"];
    let in_layout = |layout| {
        let (local, offset) = NaiveDateTime::parse_and_remainder(&iso, layout).ok()?;
        if matches!(offset.trim(), "" | "UTC" | "GMT") {
            return Some(local.and_utc());
        }
        Some(DateTime::parse_from_str(&iso, &format!("{layout} %#z")).ok()?.to_utc())
    };
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let as_in_mail = || Some(DateTime::parse_from_rfc2822(text).ok()?.to_utc());
    layouts.into_iter().find_map(in_layout).or_else(day).or_else(as_in_mail)
}

/// A length of time such as `7d`.
pub fn age(text: &str) -> Option<TimeDelta> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let seconds = match unit.trim().to_ascii_lowercase().as_str() {
        "s" => 1,
        "m" | "min" => 60,
        "h" | "hour" | "hours" => 3600,
        "d" | "day" | "days" => 86_400,
        "w" | "week" | "weeks" => 7 * 86_400,
        _ => return None,
    };
    TimeDelta::try_seconds(number.parse::<i64>().ok()?.checked_mul(seconds)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_an_age_a_date_or_a_time() {
        let moment = |text| moment(text, Time::UNIX_EPOCH);
        assert_eq!(age("7D"), Some(TimeDelta::days(7)));
        assert_eq!(moment("2026-03-01"), moment("2026-03-01T01:00:00+01:00"));
        for bad in ["", "7", "d", "-7d", "soon", "99999999999999999w", "9999999999w"] {
            assert!(moment(bad).is_err(), "{bad}");
        }
    }
}
