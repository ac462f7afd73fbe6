//! Which of a fleet's releases a machine runs: what `fleet sync` leaves beside the managed policy,
//! and what the gate then puts on a chain line.
//!
//! These are stored, so a field may be added but never renamed, retyped or removed.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Time;

/// Where the managed policy lies in `/etc`.
pub const POLICY_IN_ETC: &str = "tallygate/policy.toml";

/// A file that `fleet sync` keeps beside the managed policy.
#[derive(Clone, Copy, Debug)]
pub enum Beside {
    /// The [`SyncStatus`].
    Status,
    Lock,
    /// The candidate, while it is decided in shadow.
    Shadow,
    /// The managed policy that was there before the first release.
    Replaced,
    /// Whichever of these files is being written.
    Draft,
}

impl Beside {
    pub const ALL: [Self; 5] =
        [Self::Status, Self::Lock, Self::Shadow, Self::Replaced, Self::Draft];

    pub fn of(self, policy: &Path) -> PathBuf {
        policy.with_added_extension(match self {
            Self::Status => "sync.json",
            Self::Lock => "sync.lock",
            Self::Shadow => "shadow",
            Self::Replaced => "before-sync",
            Self::Draft => "sync.tmp",
        })
    }
}

/// How a machine stands towards its fleet's releases. The default is that of one outside any fleet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The last release that it took; 0 if there is none.
    pub serial: u64,
    /// The name of the policy in force.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
    /// The release's candidate, whether or not this machine has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// The managed policy is no longer the text that was signed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub altered: bool,
    /// The latest refusal. It stays when it has ended, since no call may have come in between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub name: String,
    pub percent: u8,
    /// It is decided beside the policy in force, and never acts.
    pub shadow: bool,
    pub in_share: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub cause: Cause,
    /// Known only if the release's signature is good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
    pub since: Time,
    /// A release has been taken since.
    pub ended: bool,
}

crate::words! {
    /// Why a machine refused a release.
    #[derive(Default)]
    pub enum Cause {
        Altered => "altered",
        UntrustedKey => "untrusted-key",
        Older => "older",
        Expired => "expired",
        OtherFleet => "other-fleet",
        Missing => "missing",
        BadPolicy => "bad-policy",
        RunsProgram => "runs-program",
        /// A cause that a later Tallygate wrote.
        #[default]
        #[serde(other)]
        Unknown => "unknown",
    }
}

impl Standing {
    /// Whether the policy in force is the candidate.
    pub fn runs_candidate(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.in_share && !trial.shadow)
    }

    /// The name of the candidate, if this machine decides it in shadow.
    pub fn shadow(&self) -> Option<&str> {
        self.trial.as_ref().filter(|trial| trial.in_share && trial.shadow).map(|trial| &*trial.name)
    }

    /// The refusal that still holds.
    pub fn refusing(&self) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|refusal| !refusal.ended)
    }

    pub fn is_stale(&self, now: Time) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.serial {
            0 => f.write_str("no release")?,
            serial => write!(f, "{} (serial {serial})", self.name)?,
        }
        if let Some(trial) = self.trial.as_ref().filter(|_| self.runs_candidate()) {
            write!(f, ", the candidate for {}%", trial.percent)?;
        }
        if let Some(candidate) = self.shadow() {
            write!(f, ", with {candidate} in shadow")?;
        }
        if self.altered {
            f.write_str(", but the file was changed by hand")?;
        }
        self.refusing()
            .map_or(Ok(()), |refusal| write!(f, "; refused a release: {}", refusal.cause))
    }
}

/// What `fleet sync` remembers. Only root writes it, and every user's gate reads it.
///
/// Two files cannot be replaced in one step, so this names the next policy before that is put in
/// place. Whenever `sync` is killed, the policy's own hash tells which of the two is in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncStatus {
    pub installed: Option<Installed>,
    pub installing: Option<Installed>,
    pub refusal: Option<Refusal>,
    /// The refusal in words, while it holds.
    pub explanation: Option<String>,
    /// When the bucket last answered.
    pub checked: Option<Time>,
}

/// A release as one machine took it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Installed {
    /// The BLAKE3 of the policy file.
    pub policy: String,
    pub standing: Standing,
    pub fleet: String,
    /// The BLAKE3 of the signed text.
    pub manifest: String,
    /// The public key that signed it.
    pub signer: String,
    /// When it was signed, but no later than it arrived.
    pub issued: Time,
}

impl SyncStatus {
    pub const MAX_BYTES: u64 = 64 << 10;

    /// The release whose policy has this hash.
    pub fn release_of(&self, policy: &str) -> Option<&Installed> {
        self.installing.iter().chain(&self.installed).find(|release| release.policy == policy)
    }

    /// What the person should know. None of it lifts a rule or stops work.
    pub fn warnings(&self, standing: &Standing, now: Time) -> Vec<String> {
        let refused = self.explanation.iter().map(|why| format!("A release was refused: {why}"));
        let stale = "The release in force has expired, and no newer one has arrived";
        let altered =
            "The managed policy is not the text that was signed; the next sync restores it";
        let others = [(standing.is_stale(now), stale), (standing.altered, altered)];
        refused
            .chain(others.iter().filter(|(holds, _)| *holds).map(|(_, it)| (*it).into()))
            .collect()
    }

    /// `policy` is the hash of the managed policy as it is now, or empty if there is none.
    pub fn standing(&self, policy: &str) -> Standing {
        let signed = self.release_of(policy);
        let release = signed.or(self.installed.as_ref());
        Standing {
            altered: signed.is_none() && release.is_some(),
            refusal: self.refusal.clone(),
            ..release.map(|release| release.standing.clone()).unwrap_or_default()
        }
    }
}
