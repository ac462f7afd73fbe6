//! The release that `fleet sync` has installed. Root never writes into a user's store, so each
//! user's gate puts it on record.

use std::path::Path;

use tallygate_core::record::ConfigRecord;
use tallygate_core::release::{Beside, Standing, SyncStatus};
use tallygate_core::{Layer, Time};
use tallygate_policy::{Policy, Source};

use super::sources;
use crate::gate::pseudonym;
use crate::{ActivePolicy, Body, Entry, Error, Gate, Transaction, files};

#[doc(hidden)]
impl Gate {
    /// What `fleet sync` last left on this machine, and how the machine therefore stands.
    pub fn release(&self) -> Option<(SyncStatus, Standing)> {
        self.home.managed_policies().find_map(|file| {
            let status = status_beside(&file)?;
            let policy = files::read(&file, Source::MAX_BYTES).ok().flatten();
            let standing = status.standing(&policy.map(|it| hash_of(&it)).unwrap_or_default());
            Some((status, standing))
        })
    }

    /// Writes a receipt if the release has changed. A call does so by itself, but none may come.
    pub fn record_release(&self) -> Result<(), Error> {
        let mut turn = self.begin_unshared()?;
        if self.note_release(&mut *turn, self.now())? { turn.sync() } else { Ok(()) }
    }

    /// How the machine stands, unless this gate records no releases.
    pub(crate) fn release_to_record(&self) -> Option<Standing> {
        let records = self.fixed_policy.is_none() && self.acts;
        records.then(|| self.release().map(|(_, standing)| standing).unwrap_or_default())
    }

    /// Whether it wrote a receipt.
    pub(crate) fn note_release(&self, turn: &mut dyn Transaction, at: Time) -> Result<bool, Error> {
        let Some(standing) = self.release_to_record() else { return Ok(false) };
        if turn.has_recorded(&standing)? {
            return Ok(false);
        }
        let mut record = ConfigRecord::default();
        (record.change, record.detail) = ("release".into(), standing.to_string());
        (record.by, record.machine) = (self.person.clone(), self.machine.clone());
        record.release = Some(Box::new(standing.clone()));
        let mut entry = Entry::new(Body::Config(record), at, None);
        entry.line.actor = Some(pseudonym(&turn.key()?, &["actor", &self.person]));
        entry.line.set_release(standing);
        turn.append(&entry).map(|_| true)
    }
}

/// Whether the managed policy in `file` enforces a rule. An absent one does not.
pub fn managed_policy_enforces(file: &Path) -> Result<bool, Error> {
    let Some(source) = sources::source(Layer::Managed, file)? else { return Ok(false) };
    Ok(Policy::load(&[source])?.enforces_anything())
}

/// Whether `source` is the very text of a release, and so cannot be a copy that broke off.
pub(super) fn is_released(source: &Source) -> bool {
    let status = (source.layer == Layer::Managed).then(|| status_beside(source.path.as_ref()));
    status.flatten().is_some_and(|it| it.release_of(&hash_of(source.text.as_bytes())).is_some())
}

/// The managed policy that has a candidate in shadow.
pub(super) fn shadowed(policy: &ActivePolicy) -> Option<&Path> {
    policy.managed_files.iter().map(Path::new).find(|file| Beside::Shadow.of(file).exists())
}

fn status_beside(policy: &Path) -> Option<SyncStatus> {
    let bytes = files::read(&Beside::Status.of(policy), SyncStatus::MAX_BYTES).ok()??;
    serde_json::from_slice(&bytes).ok()
}

fn hash_of(policy: &[u8]) -> String {
    blake3::hash(policy).to_string()
}
