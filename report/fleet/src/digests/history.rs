//! The digests so far, as far as they can be believed, and the one that the next has to name.

use anyhow::{Result, ensure};
use chrono::{NaiveDate, TimeDelta, Utc};
use tallygate_audit::{Filed, sound_digest};
use tallygate_core::Time;
use tallygate_receipts::{Digest, Enrolled};

use super::memory::Memory;
use super::note_of;
use super::outcome::Finding;
use crate::bucket::{Bucket, names};
use crate::filed_digests;

/// How far the clocks of two collectors may differ.
const SKEW: TimeDelta = TimeDelta::minutes(5);
/// How far the bucket's clock may lag. That of a network share is often badly kept.
const BUCKET_LAG: TimeDelta = TimeDelta::days(1);

pub(super) struct History {
    /// What the next digest names: the newest, unless that would hide a lost one.
    pub(super) latest: Option<Digest>,
    pub(super) findings: Vec<Finding>,
    /// The sound digests in the bucket from the remembered one on, newest first.
    sound: Vec<Digest>,
    /// The days whose objects are no sound digests.
    taken: Vec<NaiveDate>,
}

impl History {
    pub(super) fn read(bucket: &Bucket, collectors: &[Enrolled], memory: &Memory) -> Result<Self> {
        let mut findings = Vec::new();
        // This comes before the listing, since another run may write both meanwhile.
        let remembered = memory.recall(&mut findings)?;
        let mut history = Self { latest: None, findings, sound: Vec::new(), taken: Vec::new() };
        for (day, received) in newest_first(bucket)? {
            if remembered.as_ref().map_or(!history.sound.is_empty(), |it| day < it.day()) {
                break;
            }
            let filed = filed_digests::of_day(bucket, day)?;
            let is_it = |it: &&Digest| it.day() == day && it.to_string().as_bytes() == filed.note;
            let known = remembered.as_ref().filter(is_it).cloned();
            match known.map_or_else(|| accept(&filed, received, collectors), Ok) {
                Ok(digest) => history.sound.push(digest),
                Err(flaw) => history.refuse(day, &flaw),
            }
        }
        for digest in remembered.iter().chain(history.sound.first()) {
            ensure!(
                digest.at() <= Utc::now() + SKEW,
                "the last one was signed at {}, so this machine's clock is behind. If it was \
                 ahead then, move {} away and delete {memory}",
                digest.at(),
                note_of(digest.day())
            );
        }
        history.check_links();
        history.latest = history.sound.first().cloned();
        remembered.into_iter().for_each(|remembered| history.hold_against(remembered));
        Ok(history)
    }

    /// Whether a digest of this day is still to be signed, and can be written.
    pub(super) fn lacks(&self, day: NaiveDate) -> bool {
        let mut signed = self.latest.iter().chain(&self.sound);
        signed.all(|digest| digest.day() < day) && !self.taken.contains(&day)
    }

    /// The newest sound digest that the bucket holds.
    pub(super) fn held(&self) -> Option<&Digest> {
        self.sound.first()
    }

    fn refuse(&mut self, day: NaiveDate, flaw: &str) {
        let detail = format!("{} {flaw}. That day has no digest while it lies there", note_of(day));
        self.findings.push(Finding::new(detail));
        self.taken.push(day);
    }

    fn check_links(&mut self) {
        for (later, earlier) in self.sound.iter().zip(self.sound.iter().skip(1)) {
            if later.previous() != Some(&earlier.link()) {
                let (name, day) = (note_of(later.day()), earlier.day());
                self.findings
                    .push(Finding::new(format!("{name} does not name the digest of {day}")));
            }
        }
    }

    fn hold_against(&mut self, remembered: Digest) {
        if self.sound.contains(&remembered) {
            return;
        }
        let day = remembered.day();
        let is_there = self.taken.contains(&day) || self.sound.iter().any(|it| it.day() == day);
        let what = if is_there { "changed" } else { "lost" };
        let detail = format!("the bucket has {what} the digest of {day}, which this collector saw");
        self.findings.push(Finding::new(detail));
        if !self.sound.iter().any(|digest| digest.previous() == Some(&remembered.link())) {
            self.latest = Some(remembered);
        }
    }
}

/// The days that have an object named like a digest, and when the bucket got that.
pub(super) fn newest_first(bucket: &Bucket) -> Result<impl Iterator<Item = (NaiveDate, Time)>> {
    let objects = bucket.objects(names::DIGESTS)?.into_iter().rev();
    Ok(objects.filter_map(|object| Some((Filed::day_of(object.name())?, object.received))))
}

/// A day's digest, or else why it is not to be believed.
pub(super) fn accept(
    filed: &Filed,
    received: Time,
    collectors: &[Enrolled],
) -> Result<Digest, String> {
    let digest = sound_digest(filed, collectors)?;
    let soon = Utc::now() + SKEW;
    // If the bucket's clock is ahead of this one too, the fault is more likely here.
    let is_early = digest.at() > soon && received <= soon;
    if is_early || digest.at() - received > BUCKET_LAG {
        return Err("was written before the time that it states".into());
    }
    Ok(digest)
}
