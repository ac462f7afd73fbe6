//! What either verifier says of a bundle, in one form.

use std::collections::BTreeSet;
use std::ops::Range;
use std::process::Command;

use chrono::{NaiveDateTime, TimeDelta};
use serde_json::Value;
use tallygate_core::Time;
use tallygate_tests::Ran;

use crate::fleet::{Fleet, KEYS, MONTH, UNPACKED, ZIP, name_of};

/// These stand in the place of a machine's name.
const BUNDLE: &str = "(bundle)";
pub(crate) const DIGESTS: &str = "(digests)";
/// A stretch is known only to the receipts and digests on either side of it.
const SLACK: TimeDelta = TimeDelta::hours(25);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verifier {
    Ours,
    /// The script that the bundle carries.
    Python,
}

pub(crate) struct Verdict<'a> {
    fleet: &'a Fleet,
    lacking: Vec<Lack>,
    /// What was printed, for a failure's message.
    said: String,
}

struct Lack {
    machine: String,
    cause: String,
    stretch: Option<Range<Time>>,
}

impl Verifier {
    pub(crate) fn command(self, fleet: &Fleet, bundle: &str, keys: Option<&str>) -> Command {
        let mut command = match self {
            Self::Ours => fleet.sandbox.command("tallygate"),
            Self::Python => fleet.sandbox.program("python3".as_ref()),
        };
        match self {
            Self::Ours => command.args(["verify", bundle, "--format", "json"]),
            Self::Python => command.arg(fleet.path(UNPACKED).join("verify.py")).arg(bundle),
        };
        command.args(keys.filter(|_| self == Self::Ours).map(|_| "--key")).args(keys);
        command
    }

    pub(crate) fn run(self, fleet: &Fleet, bundle: &str, keys: Option<&str>) -> Ran {
        let ran = Ran::of(&mut self.command(fleet, bundle, keys), b"");
        assert!(!ran.stderr.contains("Traceback") && !ran.stderr.contains("panicked"), "{ran:#?}");
        ran
    }

    #[track_caller]
    pub(crate) fn judge<'a>(self, fleet: &'a Fleet, bundle: &str) -> Verdict<'a> {
        let ran = self.run(fleet, bundle, Some(KEYS));
        match self {
            Self::Ours => Verdict::of_json(fleet, ran),
            Self::Python => Verdict::of_lines(fleet, ran),
        }
    }

    /// Bundles the bucket as it is now, and judges the zip.
    #[track_caller]
    pub(crate) fn review(self, fleet: &Fleet) -> Verdict<'_> {
        fleet.bundle(&[]);
        self.judge(fleet, ZIP)
    }
}

impl<'a> Verdict<'a> {
    #[track_caller]
    pub(crate) fn of_json(fleet: &'a Fleet, ran: Ran) -> Self {
        let period = &ran.json()["period"];
        let time = |time: &Value| time.as_str()?.parse().ok();
        let lack = |lack: &Value| Lack {
            machine: lack["machine"].as_str().unwrap().to_owned(),
            cause: lack["cause"].as_str().unwrap().to_owned(),
            stretch: time(&lack["from"]).zip(time(&lack["to"])).map(|(from, to)| from..to),
        };
        let lacking: Vec<_> = period["lacking"].as_array().unwrap().iter().map(lack).collect();
        let month = fleet.days(&MONTH);
        assert_eq!(
            [&period["since"], &period["until"]].map(time),
            [month.start, month.end].map(Some)
        );
        assert_eq!(period["complete"], lacking.is_empty());
        ran.exits((!lacking.is_empty()).into());
        Self { fleet, lacking, said: format!("{:#}", period["lacking"]) }
    }

    #[track_caller]
    fn of_lines(fleet: &'a Fleet, ran: Ran) -> Self {
        let time = |text| Some(NaiveDateTime::parse_from_str(text, "%F %R").ok()?.and_utc());
        let stretch = |detail| {
            let (_, stretch) = str::strip_suffix(detail, ')')?.rsplit_once('(')?;
            let (from, to) = stretch.split_once(" to ")?;
            Some(time(from)?..time(to)?)
        };
        let lack = |line| {
            let [machine, cause, detail] = *Vec::from_iter(str::splitn(line, 3, ": ")) else {
                return None;
            };
            Some(Lack {
                machine: machine.to_owned(),
                cause: cause.to_owned(),
                stretch: stretch(detail),
            })
        };
        let lacking: Vec<_> = ran.stdout.lines().filter_map(lack).collect();
        let verdict = if lacking.is_empty() { "is complete." } else { "NOT COMPLETE" };
        let said = ran.exits((!lacking.is_empty()).into()).says(verdict).stdout;
        Self { fleet, lacking, said }
    }

    #[track_caller]
    pub(crate) fn is_complete(&self) {
        assert!(self.lacking.is_empty(), "{}", self.said);
    }

    #[track_caller]
    pub(crate) fn names(&self, laptop: u32, cause: &str, days: Range<i64>) -> &Self {
        self.names_as(&name_of(laptop), &[cause], days)
    }

    /// Asserts that the stretches with such a cause together make up those days, and little more.
    #[track_caller]
    pub(crate) fn names_as(&self, name: &str, causes: &[&str], days: Range<i64>) -> &Self {
        let is_meant = |it: &&Lack| it.machine == name && causes.contains(&&*it.cause);
        let stretches = self.lacking.iter().filter(is_meant).filter_map(|it| it.stretch.clone());
        let whole = stretches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let (days, month) = (self.fleet.days(&days), self.fleet.days(&MONTH));
        let within = |time: Time| time.clamp(month.start, month.end);
        let is_near = |a, b| (within(a) - within(b)).abs() <= SLACK;
        let is_right = whole.is_some_and(|it| {
            let meets = it.start <= days.end && it.end >= days.start;
            meets && is_near(it.start, days.start) && is_near(it.end, days.end)
        });
        assert!(is_right, "no {causes:?} of {name:?} over {days:?} in {}", self.said);
        self
    }

    /// Asserts that no innocent machine is named.
    #[track_caller]
    pub(crate) fn blames_only(&self, names: &[String]) -> &Self {
        let mut blamed: BTreeSet<_> = self.lacking.iter().map(|it| &it.machine).collect();
        blamed.retain(|name| ![BUNDLE, DIGESTS].contains(&name.as_str()));
        assert_eq!(blamed, names.iter().collect(), "{}", self.said);
        self
    }

    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.lacking.iter().any(|it| it.machine == name)
    }

    #[track_caller]
    pub(crate) fn has_only(&self, causes: &[&str]) -> &Self {
        let found: BTreeSet<_> = self.lacking.iter().map(|it| &*it.cause).collect();
        assert_eq!(found, causes.iter().copied().collect(), "{}", self.said);
        self
    }
}
