//! Time zones as CEL names them: `Europe/Berlin`, `UTC` or `+05:30`.
//!
//! The zone database is part of the program, since deciding does no I/O.

use std::ops::Range;

use chrono::FixedOffset;
use tallygate_core::when::ZoneOffset;
use tallygate_core::{Answer, Facts, NoAnswer, Question, Time};

use crate::clock;

// Each of `ZONES` is a place in `NAMES` and one in `RULES`.
include!(concat!(env!("OUT_DIR"), "/zones.rs"));

pub(crate) enum Zone {
    Fixed(FixedOffset),
    /// Its name as the database spells it, and its rules in the TZif format.
    Named(&'static str, &'static [u8]),
}

impl Zone {
    pub(crate) fn called(name: &str) -> Result<Self, String> {
        let named = || {
            let is_it = |at: &Range<usize>| NAMES[at.clone()].eq_ignore_ascii_case(name);
            let (name, rules) = ZONES.iter().find(|(name, _)| is_it(name))?.clone();
            Some(Self::Named(&NAMES[name], &RULES[rules]))
        };
        fixed(name).map(Self::Fixed).or_else(named).ok_or_else(|| {
            format!("`{name}` is no time zone: expected one such as Europe/Berlin, UTC or +05:30")
        })
    }

    /// Countries change their rules, so an offset that a receipt holds comes before the database.
    pub(crate) fn offset(&self, at: Time, facts: &mut dyn Facts) -> Answer<FixedOffset> {
        let (name, rules) = match self {
            Self::Fixed(offset) => return Ok(*offset),
            Self::Named(name, rules) => (name, rules),
        };
        let failed = || NoAnswer::Failed(format!("{name} has no offset at {}", clock::spell(at)));
        let mut look_up = |_: &mut dyn Facts| {
            let zone = tz::TimeZone::from_tz_data(rules).map_err(|_| failed())?;
            let local = zone.find_local_time_type(at.timestamp()).map_err(|_| failed())?;
            ZoneOffset::reply(Ok(local.ut_offset()))
        };
        let found = facts.derive(ZoneOffset::NAME, &ZoneOffset::subject(name, at), &mut look_up)?;
        found.as_i64().and_then(|it| FixedOffset::east_opt(it.try_into().ok()?)).ok_or_else(failed)
    }
}

/// As in CEL, an offset without a sign lies east.
fn fixed(name: &str) -> Option<FixedOffset> {
    let name = if name == "UTC" { "00:00" } else { name };
    let (hours, minutes) = name.strip_prefix(['+', '-']).unwrap_or(name).split_once(':')?;
    let number = |digits: &str| {
        let is_plain = digits.len() <= 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<i32>().ok().filter(|number| is_plain && *number < 60)
    };
    let seconds = (number(hours)? * 60 + number(minutes).filter(|_| minutes.len() == 2)?) * 60;
    FixedOffset::east_opt(if name.starts_with('-') { -seconds } else { seconds })
}
