//! The releases in a bucket. Whoever runs the bucket may have changed any of it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use tallygate_core::Layer;
use tallygate_core::release::Cause;
use tallygate_policy::Source;
use tallygate_receipts::{PublicKey, SigningKey};

use super::manifest::{Manifest, NamedPolicy, Refused, Verified};
use crate::bucket::names::{self, CURRENT_RELEASE, RELEASED_POLICIES, RELEASES};
use crate::bucket::{Bucket, Object};

pub(super) struct Channel(pub(super) Bucket);

/// Every release that the bucket holds.
#[derive(Default)]
pub(super) struct History {
    /// Those that a trusted key has signed, the oldest first.
    pub(super) verified: Vec<Verified>,
    /// The serial in the name of every object, whatever it holds.
    pub(super) taken: Vec<u64>,
    /// What machines are offered, or why they would refuse it.
    pub(super) current: Option<Result<u64, Refused>>,
    /// What every object says, whoever signed it.
    claimed: Vec<Manifest>,
}

impl Channel {
    pub(super) fn current(&self) -> Result<Option<Vec<u8>>> {
        self.0.get_up_to(CURRENT_RELEASE, Manifest::MAX_BYTES)
    }

    /// The text that `named` stands for. If the bucket holds another, the error is a [`Refused`].
    pub(super) fn policy(&self, named: &NamedPolicy) -> Result<Source> {
        let refused =
            |cause, what| Refused::new(cause, format!("the policy {} {what}", named.name));
        let limit = named.length.min(Source::MAX_BYTES as usize);
        let bytes = self.0.get_up_to(&object_of(named), limit)?;
        let bytes = bytes.ok_or_else(|| refused(Cause::Missing, "is missing from the bucket"))?;
        let is_signed = blake3::hash(&bytes).to_hex().as_str() == named.hash;
        let text = String::from_utf8(bytes).ok().filter(|_| is_signed);
        let text = text.ok_or_else(|| refused(Cause::Altered, "was altered in the bucket"))?;
        Ok(Source::new(Layer::Managed, &named.name, text))
    }

    pub(super) fn history(&self, trusted: &[PublicKey]) -> Result<History> {
        let objects = self.0.objects(RELEASES)?;
        let small = objects.iter().filter(|object| object.size <= Manifest::MAX_BYTES as u64);
        let (past, current) = (self.0.get_all(small)?, self.current()?);
        let notes = past.iter().map(|note| &note[..]).chain(current.as_deref());
        let mut verified: Vec<_> =
            notes.clone().filter_map(|note| Manifest::verify(note, trusted).ok()).collect();
        // A release that was copied here from another fleet must not steer this one.
        let fleet = verified.first().map(|first| first.manifest.fleet.clone());
        verified.retain(|it| Some(&it.manifest.fleet) == fleet.as_ref());
        verified.sort_by_key(|it| it.manifest.serial);
        verified.dedup_by_key(|it| it.manifest.serial);
        Ok(History {
            verified,
            taken: objects.iter().filter_map(names::number_of).collect(),
            claimed: notes.filter_map(Manifest::claimed_by).collect(),
            current: current.map(|note| Ok(Manifest::verify(&note, trusted)?.manifest.serial)),
        })
    }

    /// Each object goes up after all that it names, so a run that is cut off changes nothing for
    /// any machine. A policy is written over, which mends one that was altered.
    pub(super) fn publish(
        &self,
        manifest: &Manifest,
        texts: &[&str],
        key: &SigningKey,
    ) -> Result<()> {
        for (named, text) in manifest.policies().zip(texts) {
            self.0.replace(&object_of(named), text.as_bytes().to_vec())?;
        }
        let (serial, note) = (manifest.serial, manifest.sign(key)?);
        ensure!(
            self.0.create(&format!("{RELEASES}/{serial:020}.note"), note.clone())?,
            "somebody else has just released serial {serial}; see `tallygate fleet releases`, and try again"
        );
        self.0.replace(CURRENT_RELEASE, note)?;
        self.yield_to_later_releases(serial, key)
    }

    /// Of two people who release at once, the one with the lower serial may be the last to write.
    fn yield_to_later_releases(&self, serial: u64, key: &SigningKey) -> Result<()> {
        let is_later = |object: &&Object| names::number_of(object).is_some_and(|it| it > serial);
        for object in self.0.objects(RELEASES)?.iter().filter(is_later) {
            let note = self.0.get_up_to(&object.path, Manifest::MAX_BYTES)?.unwrap_or_default();
            if Manifest::verify(&note, &[key.public()]).is_ok_and(|it| it.manifest.serial > serial)
            {
                self.0.replace(CURRENT_RELEASE, note)?;
            }
        }
        Ok(())
    }
}

fn object_of(policy: &NamedPolicy) -> String {
    format!("{RELEASED_POLICIES}/{}.toml", policy.hash)
}

impl History {
    pub(super) fn manifests(&self) -> impl DoubleEndedIterator<Item = &Manifest> {
        self.verified.iter().map(|it| &it.manifest)
    }

    pub(super) fn latest_verified(&self) -> Option<&Manifest> {
        self.manifests().next_back()
    }

    /// A name that does not verify is only stepped over, so a huge one cannot use up the serials.
    pub(super) fn next_serial(&self) -> Option<u64> {
        let last = self.latest_verified().map_or(0, |last| last.serial);
        let taken = BTreeSet::from_iter(&self.taken);
        (last.checked_add(1)?..=u64::MAX).find(|serial| !taken.contains(serial))
    }

    pub(super) fn fleet(&self) -> Option<&str> {
        self.manifests().chain(&self.claimed).next().map(|first| &*first.fleet)
    }

    /// The release on which the next one builds. Building on an unverified one would sign whatever
    /// the bucket says, and passing over it would undo a release by the fleet's other key.
    pub(super) fn latest(&self) -> Result<&Manifest> {
        if let Some(unverified) = self.unverified_latest() {
            bail!(
                "serial {unverified} is altered, or signed by another key. If that key is the fleet's, \
                 add --trust FILE. If not, release a policy for all, or roll back with --to"
            );
        }
        self.latest_verified().context("nothing has been released for all yet; do that first")
    }

    /// The serial of the latest release, if that does not verify.
    pub(super) fn unverified_latest(&self) -> Option<u64> {
        let verified = self.latest_verified().map_or(0, |latest| latest.serial);
        Some(self.next_serial().map_or(u64::MAX, |next| next - 1))
            .filter(|latest| *latest > verified)
    }

    pub(super) fn has_other_under(&self, name: &str, hash: &str) -> bool {
        let mut policies = self.claimed.iter().flat_map(Manifest::policies);
        policies.any(|it| it.name.eq_ignore_ascii_case(name) && it.hash != hash)
    }

    /// The policy that all have had under this name or serial. A mere candidate is no way back.
    pub(super) fn find_stable(&self, wanted: &str) -> Option<&NamedPolicy> {
        let fits = |it: &&Manifest| {
            wanted.parse() == Ok(it.serial) || it.stable.name.eq_ignore_ascii_case(wanted)
        };
        self.manifests().find(fits).map(|it| &it.stable)
    }

    /// The policy that all ran before the present one. What a rollback has left is never returned to.
    pub(super) fn earlier_stable(&self) -> Option<&NamedPolicy> {
        let mut stack: Vec<&NamedPolicy> = Vec::new();
        for Manifest { stable, rollback, .. } in self.manifests() {
            let known = stack.iter().rposition(|earlier| earlier.hash == stable.hash);
            if let Some(place) = known.filter(|place| *rollback || place + 1 == stack.len()) {
                stack.truncate(place);
            }
            stack.push(stable);
        }
        stack.into_iter().rev().nth(1)
    }
}
