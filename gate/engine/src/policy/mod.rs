//! Finding, compiling and remembering the policy that applies in a folder.

pub(crate) mod cache;
pub(crate) mod change;
pub(crate) mod edit;
mod key_files;
pub(crate) mod last_loaded;
mod loading;
mod posture;
pub(crate) mod release;
pub(crate) mod sources;

use std::ops::Deref;

pub(crate) use key_files::key_files;
pub(crate) use posture::Posture;
use tallygate_core::Time;
use tallygate_policy::Policy;

/// A loaded policy, with the hash by which receipts name it.
pub struct ActivePolicy {
    policy: Policy,
    hash: String,
    /// The hash of the sources that the policy was compiled from.
    key: blake3::Hash,
    project: String,
    project_warning: Option<String>,
    managed_files: Vec<String>,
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
            managed_files: Vec::new(),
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
