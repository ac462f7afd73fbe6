//! Loading the policy for a call, in such a way that enforcement never ends by accident.

use std::sync::Arc;

use tallygate_core::Layer;

use super::change::{self, Change};
use super::sources::Sources;
use super::{ActivePolicy, Policies, Posture, cache, last_loaded};
use crate::{Error, Gate};

impl Gate {
    pub(crate) fn load_policy(&self, project: Option<&str>) -> Result<Arc<ActivePolicy>, Error> {
        if let Policies::Fixed(policy) = &self.policies {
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
        self.policies.compiled(&self.home, &sources.project, &sources)
    }

    fn load_changed(&self, sources: &Sources) -> Result<Arc<ActivePolicy>, Error> {
        let home = &self.home;
        self.record_deleted_managed_policies(sources);
        let last = Posture::last(home);
        if !sources.has(Layer::User) && last.as_ref().is_some_and(|last| last.had_user_policy) {
            return Err(Error::PolicyVanished(home.policy_file()));
        }
        let policy = self.policies.compiled(home, &sources.project, sources)?;
        let posture = Posture::of_own(sources, &policy);
        let stops_no_more = last.is_some_and(|last| last.stops_calls()) && !posture.stops_calls();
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
