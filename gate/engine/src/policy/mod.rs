//! Finding, compiling and remembering the policy that applies in a folder.

pub(crate) mod cache;
pub(crate) mod change;
pub(crate) mod edit;
mod key_files;
pub(crate) mod last_loaded;
mod loading;
mod posture;
pub(crate) mod sources;

use std::collections::HashMap;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use key_files::key_files;
pub(crate) use posture::Posture;
use sources::Sources;
use tallygate_core::Time;
use tallygate_policy::Policy;

use crate::{Error, Home};

/// A long-running gate sees few projects; past this many it starts remembering afresh.
const MAX_REMEMBERED: usize = 256;

/// A loaded policy, with the hash by which receipts name it.
pub struct ActivePolicy {
    policy: Policy,
    hash: String,
    /// The hash of the sources that the policy was compiled from.
    key: blake3::Hash,
    project: String,
    project_warning: Option<String>,
}

impl ActivePolicy {
    pub(crate) fn fixed(policy: Policy) -> Self {
        let hash = blake3::hash(&policy.snapshot());
        Self {
            policy,
            hash: hash.to_string(),
            key: hash,
            project: String::new(),
            project_warning: None,
        }
    }

    /// The BLAKE3 hash of its snapshot.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The project whose own policy is part of it; empty if there is none.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// What the person should know about it.
    pub fn warnings(&self, now: Time) -> Vec<String> {
        let mut warnings = self.policy.warnings(now);
        warnings.extend(self.project_warning.clone());
        warnings
    }
}

impl Deref for ActivePolicy {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}

/// Where a gate's policy comes from.
pub(crate) enum Policies {
    Fixed(Arc<ActivePolicy>),
    /// The files are read on every call, so an edit counts at once; compiling is what is saved.
    OnDisk(Mutex<HashMap<String, Arc<ActivePolicy>>>),
}

impl Policies {
    /// The policy with `file` in the place of the user's.
    pub(crate) fn load_shadow(
        &self,
        home: &Home,
        project: Option<&str>,
        file: &Path,
    ) -> Result<Arc<ActivePolicy>, Error> {
        let sources = Sources::read(home, project)?.with_user_policy(file)?;
        self.compiled(home, &format!("shadow:{}", sources.project), &sources)
    }

    pub(crate) fn is_current(
        &self,
        policy: &ActivePolicy,
        home: &Home,
        project: Option<&str>,
    ) -> bool {
        matches!(self, Self::Fixed(_))
            || Sources::read(home, project).is_ok_and(|sources| sources.key() == policy.key)
    }

    fn compiled(
        &self,
        home: &Home,
        slot: &str,
        sources: &Sources,
    ) -> Result<Arc<ActivePolicy>, Error> {
        let remembered = || match self {
            Self::OnDisk(remembered) => {
                Some(remembered.lock().unwrap_or_else(PoisonError::into_inner))
            }
            Self::Fixed(_) => None,
        };
        let key = sources.key();
        if let Some(known) =
            remembered().and_then(|all| all.get(slot).filter(|p| p.key == key).cloned())
        {
            return Ok(known);
        }
        let (policy, hash) = match cache::read(home, slot, &key) {
            Some(cached) => cached,
            None => {
                let policy = Policy::load(&sources.list)?;
                let hash = blake3::hash(&policy.snapshot());
                cache::write(home, slot, &key, &policy, &hash);
                (policy, hash)
            }
        };
        let (project, project_warning) = (sources.project.clone(), sources.project_warning.clone());
        let policy = Arc::new(ActivePolicy {
            policy,
            hash: hash.to_string(),
            key,
            project,
            project_warning,
        });
        if let Some(mut all) = remembered() {
            if all.len() >= MAX_REMEMBERED {
                all.clear();
            }
            all.insert(slot.to_owned(), policy.clone());
        }
        Ok(policy)
    }
}
