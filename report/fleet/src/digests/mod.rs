//! The collector's daily digest: signing it, and having it stamped.

mod authority;
mod heads;
mod history;
mod memory;
mod outcome;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use chrono::{NaiveDate, TimeDelta, Utc};
use tallygate_audit::{Filed, stamp};
use tallygate_receipts::{Digest, KeyFile, SigningKey};

use crate::bucket::{Bucket, names};
use crate::filed_digests;
use authority::Authority;
use history::History;
use memory::Memory;
pub(crate) use outcome::Outcome;
use outcome::{Finding, Stamped};

/// A digest that lacks a stamp gets one for so long. A later stamp would prove little.
const STAMPED_FOR: TimeDelta = TimeDelta::days(7);
/// How often a run starts over because another collector has signed meanwhile.
const ATTEMPTS: usize = 3;

#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct DigestArgs {
    /// Sign a daily digest of every log's head with this collector's key
    #[arg(long, value_name = "KEY", requires = "keys")]
    sign: Option<PathBuf>,
    /// Have each digest stamped by the RFC 3161 authority at this URL
    #[arg(long, value_name = "URL", requires = "sign")]
    stamp: Option<String>,
}

pub(crate) struct Collector<'a> {
    key: SigningKey,
    keys: &'a KeyFile,
    authority: Option<Authority>,
}

impl DigestArgs {
    /// Nobody, if no digests are asked for.
    pub(crate) fn collector<'a>(&self, keys: &'a KeyFile) -> Result<Option<Collector<'a>>> {
        let Some(file) = &self.sign else { return Ok(None) };
        let key =
            keys.collector(file).with_context(|| format!("cannot sign with {}", file.display()))?;
        let authority = self.stamp.as_deref().map(Authority::at).transpose()?;
        Ok(Some(Collector { key, keys, authority }))
    }
}

impl Collector<'_> {
    /// Does what is still due today. What was found before a failure is kept along with it.
    pub(crate) fn run(&self, bucket: &Bucket) -> Outcome {
        let mut outcome = Outcome::default();
        let signed = self.sign(bucket, &mut outcome).context("cannot sign today's digest");
        let done = signed.and_then(|()| self.stamp_recent(bucket, &mut outcome));
        outcome.error = done.err().map(|error| format!("{error:#}"));
        outcome
    }

    fn sign(&self, bucket: &Bucket, outcome: &mut Outcome) -> Result<()> {
        let memory = Memory::of(&bucket.address)?;
        let read_history = || History::read(bucket, &self.keys.collectors, &memory);
        let mut history = read_history()?;
        for _ in 0..ATTEMPTS {
            outcome.add(history.findings.drain(..));
            // It is dated from before the listing, so it covers all that had arrived by its time.
            let now = Utc::now();
            if !history.lacks(now.date_naive()) {
                outcome.latest = history.held().map(Into::into);
                return history.latest.iter().try_for_each(|latest| memory.keep(latest));
            }
            let previous = history.latest.as_ref();
            let (logs, findings) = heads::read(bucket, self.keys, previous)?;
            outcome.add(findings);
            let digest = Digest::sign(now, previous.map(Digest::link), logs, &self.key);

            // Reading takes long, and around midnight a rival's digest can have another name.
            let is_next = read_history()?.latest == history.latest;
            if is_next && bucket.create(&note_of(digest.day()), digest.to_string().into())? {
                (outcome.signed, outcome.latest) = (true, Some((&digest).into()));
                return memory.keep(&digest);
            }
            history = read_history()?;
        }
        bail!("{} keeps changing, or something else lies in its place", names::DIGESTS)
    }

    fn stamp_recent(&self, bucket: &Bucket, outcome: &mut Outcome) -> Result<()> {
        let Some(authority) = &self.authority else { return Ok(()) };
        let today = Utc::now().date_naive();
        for (day, received) in history::newest_first(bucket)? {
            if !(today - STAMPED_FOR..=today).contains(&day) {
                continue;
            }
            let filed = filed_digests::of_day(bucket, day)?;
            if history::accept(&filed, received, &self.keys.collectors).is_err() {
                continue;
            }
            let [_, name] = paths_of(day);
            if let Some(reply) = &filed.stamp {
                let flaw = stamp::time_of(reply, &filed.note).err();
                outcome.add(flaw.map(|flaw| {
                    Finding::new(format!("{name} is no stamp of its digest: {flaw:#}"))
                }));
                continue;
            }
            let (reply, at) = authority.stamp(&filed.note).with_context(|| {
                format!("the digest of {day} has no stamp yet, so the next run asks again")
            })?;
            if bucket.create(&name, reply)? {
                outcome.stamped.push(Stamped { day, at });
            }
        }
        Ok(())
    }
}

/// Where a day's digest and its stamp lie.
fn paths_of(day: NaiveDate) -> [String; 2] {
    Filed::names(day).map(|name| format!("{}/{name}", names::DIGESTS))
}

fn note_of(day: NaiveDate) -> String {
    let [note, _] = paths_of(day);
    note
}
