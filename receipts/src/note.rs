//! Checkpoints: a signed head.

use std::fmt;
use std::str::FromStr;

use chrono::{SecondsFormat, SubsecRound};
use tallygate_core::Time;

use crate::error::{Error, Result};
use crate::key::{PublicKey, SigningKey};
use crate::layout;
use crate::receipt::Head;
use crate::signed::{self, Signed};

const ORIGIN: &str = "tallygate-chain/v1";

/// A signed statement that a log had this head at this time. It prints and parses as its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    head: Head,
    at: Time,
    pub(crate) signed: Signed,
}

impl Note {
    pub(crate) fn sign(head: Head, at: Time, key: &SigningKey) -> Self {
        let at = at.trunc_subsecs(0);
        let time = at.to_rfc3339_opts(SecondsFormat::Secs, true);
        let text = format!("{ORIGIN}\n{}\n{}\n{}\n{time}\n", head.log, head.count, head.hash);
        Self { head, at, signed: Signed::new(text, key) }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn at(&self) -> Time {
        self.at
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.signed.is_signed_by(key)
    }

    /// Its name in a store's `checkpoints` folder.
    pub fn file_name(&self) -> String {
        let time = self.at.to_rfc3339_opts(SecondsFormat::Secs, true).replace(['-', ':'], "");
        format!("{:020}-{time}.note", self.head.count)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.signed.fmt(f)
    }
}

impl FromStr for Note {
    type Err = Error;

    fn from_str(note: &str) -> Result<Self> {
        let lines: Vec<&str> = signed::lines_of(note).take(5).collect();
        let [ORIGIN, log, count, hash, at] = lines[..] else {
            return Err(Error::BadNote("expected five lines, the first tallygate-chain/v1"));
        };
        // The second of two notes may follow a byte order mark, or run on from a signature.
        if signed::lines_of(note).skip(lines.len()).any(|line| line.ends_with(ORIGIN)) {
            return Err(Error::BadNote("the file holds two or more; give each a file of its own"));
        }
        let count = count.parse().ok().filter(|count| *count > 0);
        let count = count.ok_or(Error::BadNote("the third line is no count of receipts"))?;
        if !layout::is_hash(hash) {
            return Err(Error::BadNote("the fourth line is no hash"));
        }
        Ok(Self {
            head: Head { log: log.to_owned(), count, hash: hash.to_owned() },
            at: at.parse().map_err(|_| Error::BadNote("the fifth line is no time"))?,
            signed: Signed::parse(note, lines.len()).map_err(Error::BadNote)?,
        })
    }
}
