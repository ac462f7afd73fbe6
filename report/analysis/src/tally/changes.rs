//! What each change of policy changed. A receipt names only the new policy, so the one before it is
//! remembered, and the two snapshots are compared once their log has been read.

use std::rc::Rc;

use foldhash::HashMap;
use tallygate_policy::PolicyChange;

use super::names::Numbered;
use super::rules::PolicyUse;
use crate::snapshots::Snapshot;
use crate::summary::Timeline;

/// The numbers of a policy and of the one that took its place.
pub(crate) type Succession = (usize, usize);

#[derive(Default)]
pub(super) struct PolicyChanges {
    /// The latest policy of each project in the log that is being read. Most have none of their own,
    /// and share the empty name.
    in_force: HashMap<String, usize>,
    compared: HashMap<Succession, Vec<PolicyChange>>,
}

impl PolicyChanges {
    /// Notes that `policy` is now in force, and says if it took the place of another.
    pub(super) fn note(&mut self, project: &str, policy: usize) -> Option<Succession> {
        let before = self.in_force.insert(project.to_owned(), policy)?;
        (before != policy).then_some((before, policy))
    }

    /// Ends a log, and explains those of its changes that are still listed.
    pub(super) fn close_log(
        &mut self,
        listed: &mut Timeline,
        policies: &Numbered<String, PolicyUse>,
        snapshot: impl Fn(&str) -> Option<Rc<Snapshot>>,
    ) {
        self.in_force.clear();
        let load = |policy| snapshot(policies.name(policy));
        for entry in &mut listed.latest {
            let Some(pair @ (before, after)) = entry.succession.take() else { continue };
            if !self.compared.contains_key(&pair)
                && let Some((before, after)) = load(before).zip(load(after))
                && let Some((before, after)) = before.policy().zip(after.policy())
            {
                self.compared.insert(pair, before.changes_to(after));
            }
            entry.policy_changes = self.compared.get(&pair).cloned().unwrap_or_default();
        }
    }
}
