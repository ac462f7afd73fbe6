//! Times as people give them on a command line.

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};

use crate::Time;

/// An age before `now`, a date, which is its midnight in UTC, or an RFC 3339 time.
pub fn moment(text: &str, now: Time) -> Result<Time, &'static str> {
    let text = text.trim();
    let date = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let exact = || Some(DateTime::parse_from_rfc3339(text).ok()?.to_utc());
    age(text)
        .and_then(|age| now.checked_sub_signed(age))
        .or_else(date)
        .or_else(exact)
        .ok_or("expected an age such as 30m, 12h, 7d or 4w, a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z")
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
