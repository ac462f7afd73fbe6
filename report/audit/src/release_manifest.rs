//! The signed statement of a release. It is stored, so a field may be added but never changed.

use std::fmt;

use serde::{Deserialize, Serialize};
use tallygate_core::Time;
use tallygate_core::release::{Cause, Standing, Trial};
use tallygate_receipts::{PublicKey, Signed, SigningKey};

const ORIGIN: &str = "tallygate-release/v1\n";
/// The origin, and one line of JSON.
const LINES: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Chosen at random by the first release, so that no release passes for another fleet's.
    pub fleet: String,
    pub serial: u64,
    pub issued: Time,
    pub expires: Time,
    /// The version of Tallygate that checked and tested its policies.
    pub made_with: String,
    pub stable: NamedPolicy,
    pub candidate: Option<Candidate>,
    pub rollback: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedPolicy {
    pub name: String,
    /// The BLAKE3 of its text.
    pub hash: String,
    pub length: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    #[serde(flatten)]
    pub policy: NamedPolicy,
    pub percent: u8,
    pub shadow: bool,
}

/// A manifest whose signature is good.
pub struct Verified {
    pub manifest: Manifest,
    pub signer: PublicKey,
    /// The BLAKE3 of the signed text.
    pub digest: String,
}

/// Why a release is not to be taken.
#[derive(Debug)]
pub struct Refused {
    pub cause: Cause,
    pub explanation: String,
}

impl Refused {
    pub fn new(cause: Cause, explanation: impl Into<String>) -> Self {
        Self { cause, explanation: explanation.into() }
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explanation)
    }
}

impl std::error::Error for Refused {}

impl Manifest {
    pub const MAX_BYTES: usize = 16 << 10;

    pub fn sign(&self, key: &SigningKey) -> serde_json::Result<Vec<u8>> {
        let text = format!("{ORIGIN}{}\n", serde_json::to_string(self)?);
        Ok(Signed::new(text, key).to_string().into())
    }

    pub fn verify(note: &[u8], trusted: &[PublicKey]) -> Result<Verified, Refused> {
        let altered = |what| Refused::new(Cause::Altered, format!("it was altered: {what}"));
        let signed = Self::envelope(note).map_err(altered)?;
        let Some(signer) = trusted.iter().find(|key| signed.is_signed_by(key)) else {
            return Err(match trusted.iter().any(|key| signed.names(key)) {
                true => altered("its signature does not fit its text"),
                false => Refused::new(Cause::UntrustedKey, "no trusted key has signed it"),
            });
        };
        Ok(Verified {
            manifest: Self::within(&signed)
                .ok_or_else(|| altered("what is signed is no release"))?,
            signer: signer.clone(),
            digest: blake3::hash(signed.text().as_bytes()).to_string(),
        })
    }

    /// What a note says, whoever signed it.
    pub fn claimed_by(note: &[u8]) -> Option<Self> {
        Self::within(&Self::envelope(note).ok()?)
    }

    fn envelope(note: &[u8]) -> Result<Signed, &'static str> {
        if note.len() > Self::MAX_BYTES {
            return Err("it is over 16 KiB");
        }
        Signed::parse(str::from_utf8(note).map_err(|_| "it is not UTF-8")?, LINES)
    }

    fn within(signed: &Signed) -> Option<Self> {
        serde_json::from_str(signed.text().strip_prefix(ORIGIN)?).ok()
    }

    pub fn policies(&self) -> impl Iterator<Item = &NamedPolicy> {
        [&self.stable].into_iter().chain(self.candidate.as_ref().map(|it| &it.policy))
    }

    /// The policy that is in force on `machine`, and the one that it decides in shadow.
    pub fn policies_of(&self, machine: &str) -> (&NamedPolicy, Option<&NamedPolicy>) {
        match self.candidate.as_ref().filter(|it| self.place_of(machine) < it.percent) {
            Some(candidate) if candidate.shadow => (&self.stable, Some(&candidate.policy)),
            Some(candidate) => (&candidate.policy, None),
            None => (&self.stable, None),
        }
    }

    pub fn standing_of(&self, machine: &str) -> Standing {
        Standing {
            serial: self.serial,
            name: self.policies_of(machine).0.name.clone(),
            expires: Some(self.expires),
            trial: self.candidate.as_ref().map(|candidate| Trial {
                name: candidate.policy.name.clone(),
                percent: candidate.percent,
                shadow: candidate.shadow,
                in_share: self.place_of(machine) < candidate.percent,
            }),
            ..Standing::default()
        }
    }

    /// A number from 0 to 99 that stays while the stable policy does. So a larger share only adds
    /// machines, a mended candidate meets the same ones, and the next rollout starts with others.
    fn place_of(&self, machine: &str) -> u8 {
        let seed = format!("{}\n{}", self.stable.hash, machine.trim().to_lowercase());
        let [a, b, c, d, ..] = *blake3::hash(seed.as_bytes()).as_bytes();
        (u32::from_be_bytes([a, b, c, d]) % 100) as u8
    }
}

/// What the release asks of the fleet.
impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stable = &self.stable.name;
        let Some(Candidate { policy: NamedPolicy { name, .. }, percent, shadow }) = &self.candidate
        else {
            return write!(f, "{stable} for all");
        };
        match shadow {
            true => write!(f, "{stable} for all, with {name} in shadow on {percent}%"),
            false => write!(f, "{name} for {percent}%, and {stable} for the rest"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canary(percent: u8) -> Manifest {
        let policy = |name: &str| NamedPolicy { name: name.into(), hash: name.into(), length: 0 };
        Manifest {
            fleet: "fleet".into(),
            serial: percent.into(),
            issued: Time::UNIX_EPOCH,
            expires: Time::UNIX_EPOCH,
            made_with: String::new(),
            stable: policy("old"),
            candidate: Some(Candidate { policy: policy("new"), percent, shadow: false }),
            rollback: false,
        }
    }

    #[test]
    fn each_larger_share_only_adds_machines_and_is_about_that_large() {
        let machines: Vec<String> = (0..2000).map(|n| format!("laptop-{n:03}")).collect();
        let mut before: Vec<&String> = Vec::new();
        for percent in 0..=100 {
            let release = canary(percent);
            let now: Vec<_> =
                machines.iter().filter(|it| release.standing_of(it).runs_candidate()).collect();
            assert!(before.iter().all(|machine| now.contains(machine)), "{percent}");
            let slack = if percent % 100 == 0 { 0 } else { 60 };
            assert!(now.len().abs_diff(usize::from(percent) * 20) <= slack, "{percent}");
            before = now;
        }
        assert_eq!(canary(1).place_of(" Laptop-007\n"), canary(2).place_of("laptop-007"));
    }

    #[test]
    fn no_changed_byte_gives_another_release() {
        let folder = tempfile::tempdir().unwrap();
        let key = SigningKey::make(tallygate_receipts::Role::Releaser, &folder.path().join("key"))
            .unwrap();
        let (note, trusted) = (canary(10).sign(&key).unwrap(), [key.public()]);
        let signed = Manifest::verify(&note, &trusted).unwrap().digest;
        for index in 0..note.len() {
            let mut changed = note.clone();
            changed[index] ^= 1;
            for other in [&changed[..], &note[..index]] {
                assert!(!Manifest::verify(other, &trusted).is_ok_and(|it| it.digest != signed));
            }
        }
    }
}
