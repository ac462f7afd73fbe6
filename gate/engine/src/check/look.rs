//! One look at the gate's files, shared by the checks that were already waiting when it began.
//!
//! No check goes by a look that began before it arrived. So a change that was made before a call
//! was sent always counts for that call, just as if each check read the files for itself.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;
use tallygate_core::disk::Workspace;
use tallygate_core::release::Standing;
use tallygate_core::{Answer, Call, Facts, Question};

use crate::{ActivePolicy, Error, Gate, Transaction};

const MAX_KEPT: usize = 32;
/// A look from a folder with a longer name than any real one is not kept.
const MAX_PATH_BYTES: usize = 4096;

/// The latest look from each of a few places.
#[derive(Default)]
pub(crate) struct Looks(Mutex<VecDeque<Arc<Look>>>);

/// The folder that a call is made in, and the one that its host started in.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place<'a>(&'a str, Option<&'a str>);

impl<'a> Place<'a> {
    pub(super) fn of(call: &'a Call) -> Self {
        Self(call.host_folder(), call.started_in.as_deref())
    }
}

pub(super) struct Look {
    /// `None` for calls that are not made on this disk.
    place: Option<(String, Option<String>)>,
    began: Instant,
    /// When the files were last found to say what `policy` was compiled from.
    confirmed: Mutex<Instant>,
    /// The project whose policy applies.
    project: Option<String>,
    pub(super) policy: Arc<ActivePolicy>,
    pub(super) shadow: Option<Result<Arc<ActivePolicy>, Error>>,
    workspace: OnceLock<Answer<Value>>,
    release: OnceLock<Option<Standing>>,
}

impl Gate {
    /// A look from `place` that began after `moment`. No check waits for another's, which may hang.
    pub(super) fn look_since(
        &self,
        moment: Instant,
        place: Option<Place<'_>>,
    ) -> Result<Arc<Look>, Error> {
        let fits = |look: &&Arc<Look>| look.began > moment && look.place() == place;
        if let Some(look) = self.looks.0.lock().iter().find(fits) {
            return Ok(look.clone());
        }
        let began = Instant::now();
        let project = place.and_then(|Place(cwd, started_in)| self.project_of(cwd, started_in));
        let policy = self.load_policy(project.as_deref())?;
        let look = Arc::new(Look {
            place: place.map(|Place(cwd, started_in)| (cwd.into(), started_in.map(Into::into))),
            began,
            confirmed: Mutex::new(began),
            shadow: self.shadow_of(&policy, project.as_deref()),
            project,
            policy,
            workspace: OnceLock::new(),
            release: OnceLock::new(),
        });
        let longest = |Place(cwd, started_in)| cwd.len().max(started_in.map_or(0, str::len));
        if place.map_or(0, longest) <= MAX_PATH_BYTES {
            let mut kept = self.looks.0.lock();
            kept.retain(|earlier| earlier.place() != place);
            kept.truncate(MAX_KEPT - 1);
            kept.push_front(look.clone());
        }
        Ok(look)
    }
}

impl Look {
    fn place(&self) -> Option<Place<'_>> {
        self.place.as_ref().map(|(cwd, started_in)| Place(cwd, started_in.as_deref()))
    }

    /// Answers from `disk`, which is asked for the workspace only once.
    pub(super) fn answer(&self, disk: &mut dyn Facts, name: &str, subject: &str) -> Answer<Value> {
        match name {
            Workspace::NAME => self.workspace.get_or_init(|| disk.answer(name, subject)).clone(),
            _ => disk.answer(name, subject),
        }
    }

    pub(super) fn release(&self, gate: &Gate) -> Option<&Standing> {
        self.release.get_or_init(|| gate.release_to_record()).as_ref()
    }

    /// Whether its policy may still be recorded in `turn`.
    pub(super) fn is_current(&self, gate: &Gate, turn: &dyn Transaction) -> bool {
        if turn.is_undisturbed_since(*self.confirmed.lock()) {
            return true;
        }
        let began = Instant::now();
        let is_current = gate.is_current(&self.policy, self.project.as_deref());
        if is_current {
            *self.confirmed.lock() = began;
        }
        is_current
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tallygate_core::Mode;
    use tempfile::TempDir;

    use super::*;
    use crate::Home;

    #[test]
    fn a_look_serves_only_the_checks_from_its_place_that_arrived_before_it() {
        let folder = TempDir::new().unwrap();
        let home = Home::at(folder.path(), folder.path());
        let (file, gate) = (home.policy_file(), Gate::open(home));
        let look = |arrived, cwd| gate.look_since(arrived, Some(Place(cwd, None))).unwrap();
        fs::write(&file, "mode = \"observe\"\n").unwrap();
        let early = Instant::now();
        let first = look(Instant::now(), "/one");
        fs::write(&file, "mode = \"enforce\"\n").unwrap();

        assert!(Arc::ptr_eq(&look(early, "/one"), &first));
        assert_eq!(look(early, "/other").policy.settings().mode, Mode::Enforce);
        assert_eq!(look(Instant::now(), "/one").policy.settings().mode, Mode::Enforce);
        assert!(!first.is_current(&gate, &*gate.begin().unwrap()));
    }
}
