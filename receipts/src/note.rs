//! Checkpoints: a head, signed in the C2SP signed-note envelope.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{SecondsFormat, SubsecRound};
use tallygate_core::Time;

use crate::error::{Error, Result};
use crate::key::{PublicKey, SigningKey};
use crate::layout;
use crate::receipt::Head;

const ORIGIN: &str = "tallygate-chain/v1";

/// A signed statement that a log had this head at this time. It prints and parses as its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    head: Head,
    at: Time,
    /// What was signed, exactly.
    text: String,
    /// Each signer's name, and its key id followed by its signature.
    signatures: Vec<(String, Vec<u8>)>,
}

impl Note {
    pub(crate) fn sign(head: Head, at: Time, key: &SigningKey) -> Self {
        let at = at.trunc_subsecs(0);
        let time = at.to_rfc3339_opts(SecondsFormat::Secs, true);
        let text = format!("{ORIGIN}\n{}\n{}\n{}\n{time}\n", head.log, head.count, head.hash);
        let public = key.public();
        let signature = [&public.id()[..], &key.sign(&text)].concat();
        Self { head, at, text, signatures: vec![(public.name().to_owned(), signature)] }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn at(&self) -> Time {
        self.at
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.claims_of(key).any(|signature| key.signed(&self.text, signature))
    }

    /// Its name in a store's `checkpoints` folder.
    pub fn file_name(&self) -> String {
        let time = self.at.to_rfc3339_opts(SecondsFormat::Secs, true).replace(['-', ':'], "");
        format!("{:020}-{time}.note", self.head.count)
    }

    /// The signatures that claim to be by `key`.
    pub(crate) fn claims_of(&self, key: &PublicKey) -> impl Iterator<Item = &[u8]> {
        let named = self.signatures.iter().filter(move |(name, _)| name == key.name());
        named.filter_map(move |(_, bytes)| bytes.strip_prefix(&key.id()))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        let mut signatures = self.signatures.iter();
        signatures.try_for_each(|(name, bytes)| writeln!(f, "— {name} {}", BASE64.encode(bytes)))
    }
}

impl FromStr for Note {
    type Err = Error;

    /// Takes a note that went through mail or an editor too: no line of one has spaces around it.
    fn from_str(note: &str) -> Result<Self> {
        let lines = note.trim_start_matches('\u{feff}').lines().map(str::trim);
        let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
        let [ORIGIN, log, count, hash, at, signatures @ ..] = &lines[..] else {
            return Err(Error::BadNote("expected five lines, the first tallygate-chain/v1"));
        };
        let count = count.parse().ok().filter(|count| *count > 0);
        let count = count.ok_or(Error::BadNote("the third line is no count of receipts"))?;
        if !layout::is_hash(hash) {
            return Err(Error::BadNote("the fourth line is no hash"));
        }
        let signatures: Option<Vec<_>> = signatures.iter().map(|line| signature(line)).collect();
        Ok(Self {
            head: Head { log: (*log).to_owned(), count, hash: (*hash).to_owned() },
            at: at.parse().map_err(|_| Error::BadNote("the fifth line is no time"))?,
            text: lines[..5].join("\n") + "\n",
            signatures: signatures
                .filter(|signatures| !signatures.is_empty())
                .ok_or(Error::BadNote("its signature is missing or unreadable"))?,
        })
    }
}

fn signature(line: &str) -> Option<(String, Vec<u8>)> {
    let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
    Some((name.to_owned(), BASE64.decode(encoded).ok()?))
}
