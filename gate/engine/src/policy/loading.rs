//! Loading the policy for a call, in such a way that enforcement never ends by accident.

use std::sync::Arc;

use tallygate_core::Layer;
use tallygate_policy::Policy;

use super::change::{self, Change};
use super::sources::Sources;
use super::{ActivePolicy, Posture, cache, last_loaded, release};
use crate::{Error, Gate};

/// A long-running gate sees few projects; past this many it starts remembering afresh.
const MAX_REMEMBERED: usize = 256;

impl Gate {
    pub(crate) fn load_policy(&self, project: Option<&str>) -> Result<Arc<ActivePolicy>, Error> {
        if let Some(policy) = &self.fixed_policy {
            return Ok(policy.clone());
        }
        let is_known = |sources: &_| Posture::last(&self.home).is_some_and(|it| it.is_of(sources));
        let mut sources = Sources::read(&self.home, project)?;
        if !is_known(&sources) || sources.project_warning.is_some() {
            sources = change::once_at_rest(&self.home, project, sources)?;
            if !is_known(&sources) {
                return self.load_changed(&sources);
            }
        }
        self.compile(&sources.project, &sources)
    }

    /// The shadow of `policy`, if it has one: the same layers, with the fleet's candidate for the
    /// managed policy, or else with the file that `shadow` names for the user's.
    pub(crate) fn shadow_of(
        &self,
        policy: &ActivePolicy,
        project: Option<&str>,
    ) -> Option<Result<Arc<ActivePolicy>, Error>> {
        if !self.acts {
            return None;
        }
        let now = || Sources::read(&self.home, project);
        let sources = match release::shadowed(policy) {
            Some(managed) => now().and_then(|it| it.with_candidate_for(managed)),
            None => {
                let name = policy.settings().shadow.as_deref()?;
                let file = match name.strip_prefix("~/") {
                    Some(rest) => self.home.user_home().join(rest),
                    None => self.home.dir().join(name),
                };
                now().and_then(|it| it.with_user_policy(&file))
            }
        };
        Some(sources.and_then(|it| self.compile(&format!("shadow:{}", it.project), &it)))
    }

    /// Whether the files still say what `policy` was compiled from.
    pub(crate) fn is_current(&self, policy: &ActivePolicy, project: Option<&str>) -> bool {
        self.fixed_policy.is_some()
            || Sources::read(&self.home, project).is_ok_and(|sources| sources.key() == policy.key)
    }

    /// Memory and the cache on disk each keep the latest policy of every `slot`.
    fn compile(&self, slot: &str, sources: &Sources) -> Result<Arc<ActivePolicy>, Error> {
        let key = sources.key();
        if let Some(known) = self.compiled.lock().get(slot).filter(|known| known.key == key) {
            return Ok(known.clone());
        }
        let (policy, hash) = match cache::read(&self.home, slot, &key) {
            Some(cached) => cached,
            None => {
                let policy = Policy::load(&sources.list)?;
                let hash = blake3::hash(&policy.snapshot());
                cache::write(&self.home, slot, &key, &policy, &hash);
                (policy, hash)
            }
        };
        let policy = Arc::new(ActivePolicy {
            policy,
            hash: hash.to_string(),
            key,
            project: sources.project.clone(),
            project_warning: sources.project_warning.clone(),
            managed_files: sources.paths_of(Layer::Managed).map(str::to_owned).collect(),
        });
        let mut remembered = self.compiled.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(slot.to_owned(), policy.clone());
        Ok(policy)
    }

    fn load_changed(&self, sources: &Sources) -> Result<Arc<ActivePolicy>, Error> {
        let home = &self.home;
        self.record_deleted_managed_policies(sources);
        let last = Posture::last(home);
        if !sources.has(Layer::User) && last.as_ref().is_some_and(|last| last.had_user_policy) {
            return Err(Error::PolicyVanished(home.policy_file()));
        }
        let policy = self.compile(&sources.project, sources)?;
        let posture = Posture::of_own(sources, &policy);
        let stops_no_more =
            last.is_some_and(|last| last.terms.stops_calls()) && !posture.terms.stops_calls();
        let changes = Change::to_each(home, sources, stops_no_more);
        changes.iter().try_for_each(Change::check)?;
        // Compiling took a while, and a note of sources that are already outdated would mislead.
        if Sources::read(home, None).is_ok_and(|now| now.own_key() == sources.own_key()) {
            // What was compiled from the earlier files may hold keys that are in no policy any more.
            cache::clear_all_but(home, &sources.project);
            // What cannot be noted leaves a later failure on the safe side, or as it was.
            changes.iter().for_each(|change| drop(change.accept(home)));
            let _ = posture.save(home);
        }
        Ok(policy)
    }

    fn record_deleted_managed_policies(&self, sources: &Sources) {
        for gone in change::deleted_managed(&self.home, sources) {
            if last_loaded::forget(&self.home, Layer::Managed, gone.path.as_ref()) {
                let detail = format!("the managed policy {} was deleted", gone.path);
                // A receipt that cannot be written is recorded as a gap.
                let _ = self.record_change("managed-policy", &detail);
            }
        }
    }
}
