//! A collector's daily digest: the head of every log in a fleet's bucket, chained to the digest before.
//!
//! It is stored, so its lines never change.

use std::fmt;
use std::str::FromStr;

use chrono::{NaiveDate, SecondsFormat, SubsecRound};
use tallygate_core::Time;

use crate::error::{Error, Result};
use crate::key::{PublicKey, SigningKey};
use crate::layout;
use crate::receipt::Head;
use crate::signed::{self, Signed};

const ORIGIN: &str = "tallygate-digest/v1";
/// What stands for the link in a collector's first digest.
const FIRST: &str = "first";
/// The origin, the time, the link and the number of logs.
const OPENING_LINES: usize = 4;

/// It prints and parses as its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest {
    at: Time,
    previous: Option<DigestLink>,
    logs: Vec<DigestedLog>,
    signed: Signed,
}

/// How one digest names another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DigestLink {
    pub day: NaiveDate,
    /// The BLAKE3 of the signed lines.
    pub hash: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DigestedLog {
    pub head: Head,
    /// The [label](PublicKey::label) of the enrolled key that signs the log.
    pub key: String,
}

impl Digest {
    /// Enough for 100,000 machines.
    pub const MAX_BYTES: usize = 16 << 20;

    pub fn sign(
        at: Time,
        previous: Option<DigestLink>,
        mut logs: Vec<DigestedLog>,
        key: &SigningKey,
    ) -> Self {
        let at = at.trunc_subsecs(0);
        let time = at.to_rfc3339_opts(SecondsFormat::Secs, true);
        let link = previous.as_ref().map_or(FIRST.into(), |it| format!("{} {}", it.day, it.hash));
        let mut text = format!("{ORIGIN}\n{time}\n{link}\n{}\n", logs.len());
        logs.sort_by(|a, b| a.head.log.cmp(&b.head.log));
        for DigestedLog { head, key } in &logs {
            text += &format!("{} {} {} {key}\n", head.log, head.count, head.hash);
        }
        Self { at, previous, logs, signed: Signed::new(text, key) }
    }

    pub fn at(&self) -> Time {
        self.at
    }

    /// The UTC day on which it was signed, which names its file.
    pub fn day(&self) -> NaiveDate {
        self.at.date_naive()
    }

    pub fn previous(&self) -> Option<&DigestLink> {
        self.previous.as_ref()
    }

    /// What the next digest has to name.
    pub fn link(&self) -> DigestLink {
        DigestLink {
            day: self.day(),
            hash: blake3::hash(self.signed.text().as_bytes()).to_string(),
        }
    }

    pub fn logs(&self) -> &[DigestedLog] {
        &self.logs
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.signed.is_signed_by(key)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.signed.fmt(f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(note: &str) -> Result<Self> {
        if note.len() > Self::MAX_BYTES {
            return Err(Error::BadDigest("it is over 16 MiB"));
        }
        let mut lines = signed::lines_of(note);
        let [ORIGIN, at, link, count] = *Vec::from_iter(lines.by_ref().take(OPENING_LINES)) else {
            return Err(Error::BadDigest("its first line is not tallygate-digest/v1"));
        };
        let previous = (link != FIRST).then(|| link_of(link));
        let previous = previous.map(|it| it.ok_or(Error::BadDigest("the third line is no link")));
        let count = count.parse().map_err(|_| Error::BadDigest("the fourth line is no count"))?;
        let logs: Option<Vec<_>> = lines.take(count).map(log_of).collect();
        let logs = logs.ok_or(Error::BadDigest("a line names no head of a log"))?;
        Ok(Self {
            at: at.parse().map_err(|_| Error::BadDigest("the second line is no time"))?,
            previous: previous.transpose()?,
            signed: Signed::parse(note, OPENING_LINES + logs.len()).map_err(Error::BadDigest)?,
            logs,
        })
    }
}

fn link_of(line: &str) -> Option<DigestLink> {
    let (day, hash) = line.split_once(' ').filter(|(_, hash)| layout::is_hash(hash))?;
    Some(DigestLink { day: day.parse().ok()?, hash: hash.to_owned() })
}

fn log_of(line: &str) -> Option<DigestedLog> {
    let [log, count, hash, key] = *Vec::from_iter(line.splitn(5, ' ')) else { return None };
    let count = count.parse().ok().filter(|count| *count > 0 && layout::is_hash(hash))?;
    Some(DigestedLog { head: Head { log: log.into(), count, hash: hash.into() }, key: key.into() })
}
