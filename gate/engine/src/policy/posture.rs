//! How the gate fails: what the last policy that loaded said about it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tallygate_core::{Layer, Mode, Verdict};
use tallygate_policy::{Policy, Source, Stance};

use super::change::Change;
use super::sources::{self, Sources};
use super::{edit, last_loaded};
use crate::check::FailureTerms;
use crate::{Error, Home, files};

/// What is noted of the last policy that loaded.
#[derive(Serialize, Deserialize)]
pub(crate) struct Posture {
    #[serde(flatten)]
    pub(crate) terms: FailureTerms,
    pub(crate) had_user_policy: bool,
    /// The hash of the managed and user sources that this posture was noted for.
    sources: String,
}

/// What one managed policy demands while the policy as a whole does not load.
#[derive(Default)]
struct Floor {
    enforces: bool,
    suspends: bool,
}

impl Posture {
    /// With nothing to go by, failures stop calls.
    fn closed() -> Self {
        let terms = FailureTerms {
            mode: Mode::Enforce,
            on_error: Verdict::Block,
            suspended: false,
            is_managed: false,
        };
        Self { terms, had_user_policy: false, sources: String::new() }
    }

    /// The terms for a failed call while the policy does not load.
    pub(crate) fn without_policy(home: &Home) -> FailureTerms {
        let mut terms = Self::last(home).unwrap_or_else(Self::closed).terms;
        // The kill switch works even when a contract further down is broken.
        terms.suspended = edit::says_suspended(&home.policy_file()).unwrap_or(terms.suspended);
        // Nothing that the user does to their own files is a way around a managed policy.
        let managed_loads = sources::managed(home).is_ok_and(|all| Policy::load(&all).is_ok());
        for floor in home.managed_policies().map(|file| Floor::of(home, &file, managed_loads)) {
            terms.suspended |= floor.suspends;
            terms.is_managed |= floor.enforces || floor.suspends;
            if floor.enforces {
                (terms.mode, terms.on_error) = (Mode::Enforce, Verdict::Block);
            }
        }
        terms
    }

    pub(crate) fn last(home: &Home) -> Option<Self> {
        serde_json::from_slice(&files::read(&file(home), 4096).ok()??).ok()
    }

    /// Whether it was noted for these very managed and user sources.
    pub(super) fn is_of(&self, sources: &Sources) -> bool {
        self.sources == sources.own_key().to_hex().as_str()
    }

    /// The posture of sources that have loaded as `policy`. A project's layer is left out, because
    /// it never keeps the others from loading.
    pub(super) fn of_own(sources: &Sources, policy: &Policy) -> Self {
        let own: Vec<Source> = sources.own().cloned().collect();
        let without_project =
            sources.has(Layer::Project).then(|| Policy::load(&own).ok()).flatten();
        Self {
            had_user_policy: sources.has(Layer::User),
            sources: sources.own_key().to_string(),
            terms: FailureTerms::of(without_project.as_ref().unwrap_or(policy)),
        }
    }

    /// Changes the posture while the policy itself cannot be loaded.
    pub(crate) fn amend(home: &Home, change: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let mut posture = Self::last(home).unwrap_or_else(Self::closed);
        change(&mut posture);
        posture.sources.clear();
        posture.save(home)
    }

    pub(super) fn save(&self, home: &Home) -> Result<(), Error> {
        // Padded, so that any later posture fits over this one on a full disk.
        let text = format!("{:<255}\n", serde_json::to_string(self)?);
        let file = file(home);
        files::replace_even_if_full(&file, text.as_bytes()).map_err(Error::file("write", &file))
    }
}

impl Floor {
    fn of(home: &Home, file: &Path, managed_loads: bool) -> Self {
        let earlier = last_loaded::recall(home, Layer::Managed, file).map(|it| Stance::of(&it));
        let (may_enforce, now) = match sources::managed_at(home, file) {
            Ok(None) => return Self::default(),
            Ok(Some(source)) => {
                let (change, now) = (Change::to(home, &source), Stance::of(&source));
                if managed_loads && change.check().is_ok() {
                    let _ = change.accept(home);
                    return Self { enforces: now.enforces(), suspends: now.suspends() };
                }
                (speaks_of_enforcing(&source) || now.is_empty && earlier.is_none(), now)
            }
            Err(Error::File { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                (earlier.is_none(), Stance::default())
            }
            // What cannot be read may say anything.
            Err(_) => (true, Stance::default()),
        };
        let earlier = earlier.unwrap_or_default();
        Self {
            enforces: may_enforce || now.enforces() || earlier.enforces(),
            suspends: now.suspends() || earlier.suspends(),
        }
    }
}

/// A managed policy that does not load is taken to enforce if it says so outside its comments.
fn speaks_of_enforcing(source: &Source) -> bool {
    let mut settings = source.text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
    settings.any(|line| line.to_lowercase().contains("enforce"))
}

fn file(home: &Home) -> PathBuf {
    home.dir().join("last-loaded.json")
}
