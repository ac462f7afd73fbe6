//! Checking a collector's digests, and holding a fleet's logs against them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use chrono::{Days, NaiveDate, NaiveTime, TimeDelta};
use serde::Serialize;
use tallygate_analysis::{ListedLog, Stores};
use tallygate_core::Time;
use tallygate_receipts::{Digest, DigestLink, Enrolled, Head, KeyFile, Problem, Status};

use crate::period::Asked;
use crate::stamp;

/// How long after a period its digests go on, for the sake of machines that ship late.
const AFTERMATH: Days = Days::new(90);
/// A stamp that is further from its digest's time does not bear that time out.
const STAMP_IN_TIME: TimeDelta = TimeDelta::days(1);

/// One day's files, as a bucket or a bundle holds them.
pub struct Filed {
    pub day: NaiveDate,
    pub note: Vec<u8>,
    pub stamp: Option<Vec<u8>>,
}

impl Filed {
    /// The day after which a digest's file is named.
    pub fn day_of(name: &str) -> Option<NaiveDate> {
        name.strip_suffix(".note")?.parse().ok().filter(|day| Self::names(*day)[0] == name)
    }

    /// Those of a day's digest and of its stamp.
    pub fn names(day: NaiveDate) -> [String; 2] {
        ["note", "tsr"].map(|extension| format!("{day}.{extension}"))
    }

    pub fn read(day: NaiveDate, read: impl Fn(String) -> Result<Option<Vec<u8>>>) -> Result<Self> {
        let [note, stamp] = Self::names(day).map(read);
        Ok(Self { day, note: note?.unwrap_or_default(), stamp: stamp? })
    }

    /// The name and the bytes of each.
    pub fn files(&self) -> impl Iterator<Item = (String, &[u8])> {
        Self::names(self.day)
            .into_iter()
            .zip([&self.note].into_iter().chain(&self.stamp).map(Vec::as_slice))
    }

    /// Those of some `days`, which are in order, whose digests bear on a period.
    pub fn days_for<'a>(days: &'a [NaiveDate], asked: &Asked) -> &'a [NaiveDate] {
        let before = |time: Time| days.partition_point(|day| *day < time.date_naive());
        let after = asked.until.and_then(|until| until.checked_add_days(AFTERMATH));
        &days[asked.since.map_or(0, before).saturating_sub(1)..after.map_or(days.len(), before)]
    }
}

/// What some digests say, as far as they are sound.
#[derive(Debug, Default, Serialize)]
pub struct Digests {
    /// When each was signed.
    pub(crate) signed: Vec<Time>,
    /// How many there is no collector's key to check with.
    pub(crate) unchecked: u64,
    pub(crate) stamped: u64,
    /// How many stamps are over a day from their digest's time.
    pub(crate) stamped_late: u64,
    /// Whether the stamps' signatures were checked, and not only what they stamp.
    pub(crate) stamps_checked: bool,
    /// What is wrong, and the stretch that it leaves without a witness.
    #[serde(skip)]
    pub(crate) faults: Vec<(Range<Time>, String)>,
    #[serde(skip)]
    logs: BTreeMap<String, Witnessed>,
}

#[derive(Debug)]
struct Witnessed {
    key: String,
    /// From the first digest that lists the log to the last.
    listed: Range<Time>,
    /// Each head, with the first digest to name it.
    heads: Vec<(NaiveDate, Head)>,
}

impl Digests {
    /// `files` come in order of their days. With `authority`, `openssl` checks each stamp.
    pub fn check(
        files: impl Iterator<Item = Result<Filed>>,
        keys: &KeyFile,
        asked: &Asked,
        authority: Option<&Path>,
    ) -> Result<Self> {
        let mut digests = Self { stamps_checked: authority.is_some(), ..Self::default() };
        let mut last = None;
        for filed in files {
            let filed = filed?;
            if keys.collectors.is_empty() {
                digests.unchecked += 1;
                continue;
            }
            match sound_digest(&filed, &keys.collectors) {
                Ok(digest) => {
                    digests.check_link(&digest, last.replace(digest.link()), asked);
                    digests.check_stamp(&filed, digest.at(), authority)?;
                    digests.add(&digest);
                }
                Err(what) => digests.fault(filed.day, filed.day, what),
            }
        }
        Ok(digests)
    }

    /// Something is wrong with the digest of `day`, which leaves the days from `from` on unwitnessed.
    fn fault(&mut self, from: NaiveDate, day: NaiveDate, what: String) {
        // A digest vouches for the day before its own.
        let [from, to] =
            [from.pred_opt().unwrap_or(from), day].map(|it| it.and_time(NaiveTime::MIN).and_utc());
        self.faults.push((from..to, format!("the digest of {day} {what}")));
    }

    fn check_link(&mut self, digest: &Digest, last: Option<DigestLink>, asked: &Asked) {
        let day = digest.day();
        let opens_the_period = asked.since.is_some_and(|since| day <= since.date_naive());
        let (from, what) = match (digest.previous(), last) {
            (named, last) if named == last.as_ref() => return,
            (_, None) if opens_the_period => return,
            (Some(named), Some(last)) if named.day <= last.day => {
                (named.day, format!("does not follow from that of {}", last.day))
            }
            (Some(named), last) => {
                let from = last.and_then(|last| last.day.succ_opt()).unwrap_or(named.day);
                (from, format!("follows from one of {}, which is gone", named.day))
            }
            (None, last) => (last.map_or(day, |last| last.day), "starts the digests afresh".into()),
        };
        self.fault(from.min(day), day, what);
    }

    fn check_stamp(&mut self, filed: &Filed, at: Time, authority: Option<&Path>) -> Result<()> {
        let Some(reply) = &filed.stamp else { return Ok(()) };
        let mut time = stamp::time_of(reply, &filed.note).map_err(|error| format!("{error:#}"));
        if let Some(authority) = authority.filter(|_| time.is_ok()) {
            time = stamp::check_signature(reply, &filed.note, authority)?.and(time);
        }
        match time {
            Ok(time) => {
                self.stamped += 1;
                self.stamped_late += u64::from((time - at).abs() > STAMP_IN_TIME);
            }
            Err(why) => self.fault(filed.day, filed.day, format!("has a bad time stamp: {why}")),
        }
        Ok(())
    }

    fn add(&mut self, digest: &Digest) {
        let at = digest.at();
        self.signed.push(at);
        for log in digest.logs() {
            let new = || Witnessed { key: log.key.clone(), listed: at..at, heads: Vec::new() };
            let known = self.logs.entry(log.head.log.clone()).or_insert_with(new);
            known.listed.end = at;
            if known.heads.last().is_none_or(|(_, head)| *head != log.head) {
                known.heads.push((digest.day(), log.head.clone()));
            }
        }
    }

    /// The counts of receipts that the digests name for a log.
    pub fn counts_of(&self, log: &str) -> impl Iterator<Item = u64> {
        self.logs.get(log).into_iter().flat_map(|it| &it.heads).map(|(_, head)| head.count)
    }

    /// Has a scan of `stores` compare each log with the heads that `choose` leaves, and makes a
    /// problem of each log that should be among those `present` and is not.
    pub fn apply(
        &mut self,
        stores: &mut Stores,
        present: &BTreeSet<String>,
        keys: &KeyFile,
        asked: &Asked,
        choose: impl Fn(&mut Vec<(NaiveDate, Head)>),
    ) {
        let period = asked.range();
        let closing = self.signed.iter().copied().find(|at| *at >= period.end);
        for (log, Witnessed { key, listed, mut heads }) in std::mem::take(&mut self.logs) {
            let signer = keys.machines.iter().find(|enrolled| enrolled.key.has_label(&key));
            let was_there =
                listed.end > period.start && closing.is_none_or(|at| listed.start <= at);
            if present.contains(&log) {
                choose(&mut heads);
                stores.hold_against(&log, heads);
            } else if signer.is_some_and(|it| it.service_in(&period).is_some()) || was_there {
                let Some((day, head)) = heads.last() else { continue };
                let what = if signer.is_some() {
                    "its log is gone"
                } else {
                    "its log is left out, and the key file lacks its key"
                };
                let gone = format!("{what}: the digest of {day} names {} receipts", head.count);
                let listed = ListedLog {
                    name: signer.map_or(&*key, Enrolled::name).to_owned(),
                    signer: signer.cloned(),
                    heard: None,
                    end: 0,
                    is_read: false,
                    problems: Mutex::new(vec![Problem::new(Status::Shorter, 0, gone)]),
                    log,
                };
                stores.add_absent(Arc::new(listed));
            }
        }
        let problems = self.faults.iter().map(|(_, what)| Problem::new(Status::Damaged, 0, what));
        stores.report("digests", problems);
    }
}

/// The digest, or else why it is not to be believed.
pub fn sound_digest(filed: &Filed, collectors: &[Enrolled]) -> Result<Digest, String> {
    let digest: Digest =
        String::from_utf8_lossy(&filed.note).parse().map_err(|error| format!("is {error}"))?;
    if !collectors.iter().any(|collector| digest.is_signed_by(&collector.key)) {
        return Err("was altered, or is signed by no enrolled collector".into());
    }
    (digest.day() == filed.day).then_some(digest).ok_or_else(|| "was signed on another day".into())
}
