//! The managed policy on one machine, with the files that `sync` keeps beside it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tallygate_core::release::{Beside, Installed, SyncStatus};
use tallygate_hosts::managed::public_folder_of;
use tallygate_view::files::read_if_there;

pub(super) struct Site {
    policy: PathBuf,
    pub(super) status: SyncStatus,
    _lock: File,
}

impl Site {
    /// Waits for any other `sync`, and settles what one that was killed has left open.
    pub(super) fn open(policy: &Path) -> Result<Self> {
        let policy = std::path::absolute(policy)?;
        ensure!(!policy.is_dir(), "{} is a folder; name the policy's file", policy.display());
        let lock = lock(&policy).with_context(|| format!("cannot write {}", policy.display()))?;
        let file = Beside::Status.of(&policy);
        let status = read_if_there(&file)?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        let status = status.with_context(|| {
            format!("{} is damaged; remove it, and sync with --min-serial", file.display())
        })?;
        let mut site = Self { policy, status: status.unwrap_or_default(), _lock: lock };
        let hash = site.policy_hash()?;
        let finished = site.status.installing.take().filter(|release| release.policy == hash);
        site.status.installed = finished.or(site.status.installed);
        Ok(site)
    }

    pub(super) fn policy(&self) -> &Path {
        &self.policy
    }

    /// Empty if there is no policy.
    pub(super) fn policy_hash(&self) -> Result<String> {
        Ok(read_if_there(&self.policy)?
            .map(|text| blake3::hash(&text).to_string())
            .unwrap_or_default())
    }

    /// Whether anything changed. Each step is one rename, and leaves a whole policy in force.
    pub(super) fn install(
        &mut self,
        release: Installed,
        text: &str,
        shadow: Option<&str>,
    ) -> Result<bool> {
        let earlier = read_if_there(&self.policy)?;
        let mut has_changed = self.status.installed.as_ref() != Some(&release);
        if earlier.as_deref() != Some(text.as_bytes()) {
            if let Some(earlier) = earlier.filter(|_| self.status.installed.is_none()) {
                self.write(&Beside::Replaced.of(&self.policy), &earlier)?;
            }
            self.status.installing = Some(release.clone());
            self.save()?;
            self.write(&self.policy, text.as_bytes())?;
            has_changed = true;
        }
        let file = Beside::Shadow.of(&self.policy);
        if read_if_there(&file)?.as_deref() != shadow.map(str::as_bytes) {
            match shadow {
                Some(text) => self.write(&file, text.as_bytes())?,
                None => fs::remove_file(&file)
                    .with_context(|| format!("cannot remove {}", file.display()))?,
            }
            has_changed = true;
        }
        (self.status.installed, self.status.installing) = (Some(release), None);
        Ok(has_changed)
    }

    pub(super) fn save(&self) -> Result<()> {
        self.write(&Beside::Status.of(&self.policy), &serde_json::to_vec_pretty(&self.status)?)
    }

    fn write(&self, file: &Path, bytes: &[u8]) -> Result<()> {
        let draft = Beside::Draft.of(&self.policy);
        let write = || {
            let _ = fs::remove_file(&draft);
            let mut opened =
                File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            opened.write_all(bytes)?;
            // Whatever root's umask is, every user's gate must read it.
            opened.set_permissions(Permissions::from_mode(0o644))?;
            opened.sync_all()?;
            fs::rename(&draft, file)?;
            File::open(file.parent().unwrap_or(file))?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", file.display()))
    }
}

/// The lock's file is private, since whoever can open it can hold up every sync.
fn lock(policy: &Path) -> io::Result<File> {
    public_folder_of(policy)?;
    let file =
        File::options().append(true).create(true).mode(0o600).open(Beside::Lock.of(policy))?;
    file.lock().map(|()| file)
}
