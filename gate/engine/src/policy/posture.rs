//! How the gate fails: what the last policy that loaded said about it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tallygate_core::{Layer, Mode, Verdict};
use tallygate_policy::Policy;

use super::sources::{self, Sources};
use super::{cache, edit};
use crate::{Error, Home, files};

/// What decides a failed call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Posture {
    /// `Enforce` if any rule is enforced.
    pub(crate) failures: Mode,
    pub(crate) on_error: Verdict,
    pub(crate) suspended: bool,
    pub(crate) had_user_policy: bool,
    /// The key of the managed and user sources.
    sources: String,
}

impl Posture {
    pub(crate) fn of(policy: &Policy) -> Self {
        Self {
            failures: if policy.enforces_anything() { Mode::Enforce } else { Mode::Observe },
            on_error: policy.settings().on_error,
            suspended: policy.settings().suspended,
            ..Self::closed()
        }
    }

    /// With nothing to go by, failures stop calls.
    fn closed() -> Self {
        Self {
            failures: Mode::Enforce,
            on_error: Verdict::Block,
            suspended: false,
            had_user_policy: false,
            sources: String::new(),
        }
    }

    /// The posture while the policy does not load.
    pub(crate) fn without_policy(home: &Home) -> Self {
        let mut posture = Self::last(home).unwrap_or_else(Self::closed);
        // The kill switch works even when a contract further down is broken.
        posture.suspended = edit::says_suspended(&home.policy_file()).unwrap_or(posture.suspended);
        // Breaking one's own policy must not be a way around the managed one.
        if let Some(floor) = Self::of_managed(home) {
            posture.suspended |= floor.suspended;
            if floor.failures == Mode::Enforce {
                (posture.failures, posture.on_error) = (Mode::Enforce, Verdict::Block);
            }
        }
        posture
    }

    /// A broken managed policy that speaks of enforcing is taken at its word.
    fn of_managed(home: &Home) -> Option<Self> {
        let managed = sources::managed(home).ok().filter(|managed| !managed.is_empty())?;
        let lines = managed.iter().flat_map(|source| source.text.lines());
        let mut settings = lines.filter_map(|line| line.split('#').next());
        let broken =
            || settings.any(|line| line.to_lowercase().contains("enforce")).then(Self::closed);
        Policy::load(&managed).ok().map(|policy| Self::of(&policy)).or_else(broken)
    }

    pub(crate) fn last(home: &Home) -> Option<Self> {
        serde_json::from_slice(&files::read(&file(home), 4096).ok()??).ok()
    }

    /// Notes the posture of a policy that has just loaded. A project's layer is left out, because
    /// it never keeps the others from loading.
    pub(super) fn remember(home: &Home, sources: &Sources, policy: &Policy) {
        let own: Vec<_> =
            sources.list.iter().filter(|s| s.layer != Layer::Project).cloned().collect();
        let key = sources::key_of(&own, None).to_string();
        if Self::last(home).is_some_and(|last| last.sources == key) {
            return;
        }
        let without_project =
            sources.has(Layer::Project).then(|| Policy::load(&own).ok()).flatten();
        let posture = Self::of(without_project.as_ref().unwrap_or(policy));
        // Without this note a later failure stops calls, which is the safe side.
        let _ =
            Self { had_user_policy: sources.has(Layer::User), sources: key, ..posture }.save(home);
    }

    /// Changes the posture while the policy itself cannot be loaded.
    pub(crate) fn amend(home: &Home, change: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let mut posture = Self::last(home).unwrap_or_else(Self::closed);
        change(&mut posture);
        posture.sources.replace_range(.., "");
        posture.save(home)
    }

    fn save(&self, home: &Home) -> Result<(), Error> {
        // Only compiling notes a posture, so nothing compiled under another one may stay.
        cache::clear(home);
        // Padded, so that any later posture fits over this one on a full disk.
        let text = format!("{:<255}\n", serde_json::to_string(self)?);
        let file = file(home);
        files::replace_even_if_full(&file, text.as_bytes()).map_err(Error::file("write", &file))
    }
}

fn file(home: &Home) -> PathBuf {
    home.dir().join("last-loaded.json")
}
