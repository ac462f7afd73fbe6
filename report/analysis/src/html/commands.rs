//! The flags with which `tallygate log` finds what the page leaves out. The page's script only
//! joins them, so that all quoting is done here.

use chrono::{NaiveDate, NaiveTime, SecondsFormat};
use tallygate_core::Time;
use tallygate_view::Filter;
use tallygate_view::page::shell_word;

use crate::tally::Session;

pub(super) fn flag(name: &str, value: &str) -> String {
    // A value that starts with a dash would be taken for another flag.
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{joint}{}", shell_word(value))
}

pub(super) fn flags(name: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
    let flags: Vec<_> = values.into_iter().map(|value| flag(name, &value.to_string())).collect();
    flags.join(" ")
}

/// The report's period, or as much of it as lies in `day`.
pub(super) fn period(filter: &Filter, day: Option<NaiveDate>) -> String {
    let start = |day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc();
    let since = filter.since.max(day.map(start));
    let until = filter.until.into_iter().chain(day.and_then(|day| day.succ_opt()).map(start)).min();
    let written = |at: Time| match at.time() {
        NaiveTime::MIN => at.date_naive().to_string(),
        _ => at.to_rfc3339_opts(SecondsFormat::AutoSi, true),
    };
    let ends = [flags("since", since.map(written)), flags("until", until.map(written))];
    ends.join(" ").trim().to_owned()
}

/// An id that a shell needs quoted may not survive being shown, so its pseudonym stands for it.
pub(super) fn session(session: &Session) -> String {
    let id = session.id.get().filter(|id| shell_word(id) == **id && id.len() <= 100);
    flags("session", id.or(session.pseudonym.get()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_never_widens_the_reports_period() {
        let filter = Filter { since: "2026-03-02T09:30:00Z".parse().ok(), ..Filter::default() };
        let of = |day: &str| period(&filter, day.parse().ok());
        assert_eq!(of("2026-03-02"), "--since '2026-03-02T09:30:00Z' --until 2026-03-03");
        assert_eq!(of("2026-03-04"), "--since 2026-03-04 --until 2026-03-05");
        assert_eq!(period(&Filter::default(), None), "");
    }

    #[test]
    fn a_value_is_never_taken_for_a_flag() {
        assert_eq!(flags("rule", ["--all", "a b"]), "--rule=--all --rule 'a b'");
    }
}
