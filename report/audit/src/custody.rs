//! What vouches for a fleet's logs besides their own keys, and what is left unproved.

use chrono::Datelike;
use serde::Serialize;
use tallygate_receipts::{KeyFile, Problem};
use tallygate_view::page::{count, counted};

use crate::digests::Digests;
use crate::period::Asked;

/// The auditor's page says it even where they were checked, so that every copy is the same.
pub(crate) const UNCHECKED_STAMPS: &str = "That the time stamps are an authority's, unless `verify --authority FILE` checks their signatures.";

#[derive(Debug, Serialize)]
pub struct Custody {
    #[serde(skip)]
    pub(crate) asked: Asked,
    #[serde(skip)]
    pub(crate) keys: KeyFile,
    /// Whether the verifier brought those keys. If not, they came with the evidence.
    #[serde(rename = "keys_given")]
    pub(crate) has_keys: bool,
    /// Whether the verifier knows that the fleet ships its bodies.
    #[serde(skip)]
    pub(crate) bodies_are_due: bool,
    pub digests: Digests,
    /// `None` unless the logs are in a bundle.
    #[serde(rename = "manifest")]
    pub(crate) seal: Option<Seal>,
    /// What is wrong with the bundle's own files.
    #[serde(skip)]
    pub(crate) faults: Vec<Problem>,
    pub(crate) remarks: Vec<String>,
}

/// How a bundle's manifest is signed.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "signature", content = "key", rename_all = "snake_case")]
pub(crate) enum Seal {
    /// By the collector whose key has this name.
    #[serde(rename = "good")]
    By(String),
    Absent,
    /// There is no collector's key to check it with.
    Unchecked,
    Broken,
}

impl Custody {
    /// For logs that are read where they lie.
    pub fn of_stores(asked: Asked, keys: KeyFile, digests: Digests) -> Self {
        let has_keys = !keys.machines.is_empty();
        Self {
            asked,
            keys,
            has_keys,
            bodies_are_due: false,
            digests,
            seal: None,
            faults: Vec::new(),
            remarks: Vec::new(),
        }
    }

    /// What has been shown, in a sentence or two.
    pub(crate) fn in_words(&self) -> Vec<String> {
        let Digests { signed, stamped, .. } = &self.digests;
        let digests = signed.first().zip(signed.last()).map(|(first, last)| {
            let (first, last) = (first.date_naive(), last.date_naive());
            let digests = counted(signed.len() as u64, "digest");
            format!("The logs were compared with {digests} by the collector, from {first} to {last}. Time stamps: {}.", count(*stamped))
        });
        let seal = match &self.seal {
            Some(Seal::By(key)) => Some(format!("The bundle is signed by the collector {key}.")),
            _ => None,
        };
        digests.into_iter().chain(seal).collect()
    }

    /// What a reader might take for proved, and is not.
    pub(crate) fn unproved(&self) -> Vec<String> {
        let Digests { signed, unchecked, stamped, stamped_late, .. } = &self.digests;
        let mut unproved = Vec::new();
        let mut unless =
            |is_proved: bool, what: String| unproved.extend((!is_proved).then_some(what));
        unless(
            self.has_keys,
            "That these are all of the machines, and their real keys: the keys came with the evidence. Give your own with `--key`.".into(),
        );
        let why = match unchecked {
            0 => "No collector has signed digests".to_owned(),
            _ => format!(
                "The key file has no collector's key to check {} with",
                counted(*unchecked, "digest")
            ),
        };
        unless(
            !signed.is_empty(),
            format!(
                "That no log was rewritten or cut and signed again by its own machine, with help from whoever runs the bucket, and that no machine was dropped from the key file. {why}."
            ),
        );
        let days = self.days_without_digest();
        unless(
            days == 0,
            format!(
                "That nothing was changed on {} on which the collector signed no digest, before its next.",
                counted(days, "day")
            ),
        );
        let undated = signed.len() as u64 - stamped + stamped_late;
        unless(
            undated == 0,
            format!(
                "That the collector did not sign {} later than it says: there is no time stamp from that day.",
                counted(undated, "digest")
            ),
        );
        unless(*stamped == 0, UNCHECKED_STAMPS.into());
        let why = match self.seal {
            Some(Seal::Absent) => "The bundle is not signed",
            Some(Seal::Unchecked) => {
                "The key file has no collector's key to check its signature with"
            }
            _ => "",
        };
        unless(
            why.is_empty(),
            format!(
                "That the bundle tells of every hook that was removed before the period, and only of real erasures after it. {why}."
            ),
        );
        unproved
    }

    /// The days of the period that lie between two digests.
    fn days_without_digest(&self) -> u64 {
        let period = self.asked.range();
        let [first, last] = [period.start, period.end].map(|at| at.date_naive().num_days_from_ce());
        let between = |pair: &[tallygate_core::Time]| {
            let [from, to] = [pair[0], pair[1]].map(|at| at.date_naive().num_days_from_ce());
            u64::try_from(to.min(last + 1) - first.max(from + 1)).unwrap_or(0)
        };
        self.digests.signed.windows(2).map(between).sum()
    }
}
