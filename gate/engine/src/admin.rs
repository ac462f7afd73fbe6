//! What a person does to the gate. Each act leaves a receipt that names them.

use std::path::PathBuf;

use tallygate_core::record::ConfigRecord;
use tallygate_core::{Layer, Mode};
use tallygate_policy::{Policy, Stance};
use tallygate_receipts::Draft;
use toml_edit::DocumentMut;

use crate::check::FailureTerms;
use crate::policy::change::Change;
use crate::policy::edit::{self, PolicyFile};
use crate::policy::{Posture, last_loaded, sources};
use crate::{Body, Entry, Error, Gate};

/// What an edit of the user's policy is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edit {
    /// The person says which mode is meant, whatever the file said before.
    OverallMode,
    Other,
}

#[doc(hidden)]
impl Gate {
    /// Sets the user's mode, for the rules that `patterns` match, or for all if there are none. One
    /// bad pattern leaves the file as it was. Observing all is the way out: it works with a broken
    /// policy, a broken store and a full disk. Returns warnings, such as that the change has no receipt.
    pub fn set_mode(&self, mode: Mode, patterns: &[String]) -> Result<Vec<String>, Error> {
        let detail =
            patterns.iter().fold(mode.to_string(), |words, next| format!("{words} {next}"));
        let mut lifted = Vec::new();
        let change = |document: &mut DocumentMut| match patterns {
            [] => lifted = edit::set_mode(document, mode),
            _ => patterns.iter().for_each(|it| edit::set_in(document, "rules", it, mode.as_str())),
        };
        let mut warnings = Vec::new();
        if mode == Mode::Observe && patterns.is_empty() {
            warnings = self.force(Edit::OverallMode, change, |posture| {
                (posture.terms.mode, posture.had_user_policy) = (Mode::Observe, true);
            })?;
        } else {
            self.edit(if patterns.is_empty() { Edit::OverallMode } else { Edit::Other }, change)?;
        }
        if !lifted.is_empty() {
            warnings.push(format!(
                "These `enforce` entries were removed from [rules]: {}. \
                 `tallygate mode enforce 'PATTERN'` puts one back",
                lifted.join(", ")
            ));
        }
        warnings.extend(self.record_or_warn("mode", &detail));
        Ok(warnings)
    }

    /// Sets or lifts the kill switch. Setting it works with a broken policy too. Returns warnings.
    pub fn set_suspended(&self, suspended: bool) -> Result<Vec<String>, Error> {
        let (change, status) =
            if suspended { ("suspend", "suspended") } else { ("resume", "active") };
        let edit = |document: &mut DocumentMut| edit::set_in(document, "mandate", "status", status);
        let mut warnings =
            self.force(Edit::Other, edit, |posture| posture.terms.suspended = suspended)?;
        warnings.extend(self.record_or_warn(change, &format!("the mandate is {status}")));
        Ok(warnings)
    }

    /// Changes the user's policy file, keeping its comments. Nothing is written unless it loads.
    pub fn edit_policy(&self, change: impl FnOnce(&mut DocumentMut)) -> Result<(), Error> {
        self.edit(Edit::Other, change)
    }

    fn edit(&self, about: Edit, change: impl FnOnce(&mut DocumentMut)) -> Result<(), Error> {
        let mut file = self.open_policy(about)?;
        change(&mut file.document);
        let source = file.source();
        Policy::load(&[sources::managed(&self.home)?, vec![source.clone()]].concat())?;
        if about == Edit::Other {
            Change::to(&self.home, &source).check()?;
        }
        self.save_policy(about, &file)
    }

    fn save_policy(&self, about: Edit, file: &PolicyFile) -> Result<(), Error> {
        file.save()?;
        if about == Edit::OverallMode {
            // The old copy is removed first, because on a full disk the new one cannot be written.
            self.forget_user_policy();
            let _ = last_loaded::keep(&self.home, &file.source());
        }
        Ok(())
    }

    fn forget_user_policy(&self) {
        last_loaded::forget(&self.home, Layer::User, &self.home.policy_file());
    }

    /// A file that has vanished gets its last text back, and so does an emptied one whose mode is
    /// being set. With no such text it goes on enforcing if it did. A lost suspension is written back.
    fn open_policy(&self, about: Edit) -> Result<PolicyFile, Error> {
        let path = self.home.policy_file();
        let mut file = PolicyFile::open(&path)?;
        let Some(loss) = self.loss_of_user_policy() else { return Ok(file) };
        let earlier = last_loaded::recall(&self.home, Layer::User, &path);
        let has_vanished = matches!(loss, Error::PolicyVanished(_));
        let wants_text =
            has_vanished || about == Edit::OverallMode && Stance::of(&file.source()).is_empty;
        let is_restored =
            wants_text && earlier.as_ref().is_some_and(|earlier| file.restore(earlier));
        if has_vanished && !is_restored && self.fails_closed() {
            edit::set_mode(&mut file.document, Mode::Enforce);
        }
        if earlier.is_some_and(|earlier| Stance::of(&earlier).suspends())
            && Stance::of(&file.source()).suspended.is_none()
        {
            edit::set_in(&mut file.document, "mandate", "status", "suspended");
        }
        Ok(file)
    }

    /// The error, if the user's file has vanished or is incomplete.
    fn loss_of_user_policy(&self) -> Option<Error> {
        self.own_policy().err().filter(|error| match error {
            Error::PolicyIncomplete { path, .. } => *path == self.home.policy_file(),
            other => matches!(other, Error::PolicyVanished(_)),
        })
    }

    /// Makes a change that must take effect even if the policy does not load before or after it.
    fn force(
        &self,
        about: Edit,
        change: impl FnOnce(&mut DocumentMut),
        instead: impl FnOnce(&mut Posture),
    ) -> Result<Vec<String>, Error> {
        if let Ok(mut file) = self.open_policy(about) {
            change(&mut file.document);
            match self.save_policy(about, &file) {
                // A file that is gone or empty says nothing against the change.
                Err(error) if self.loss_of_user_policy().is_none() => return Err(error),
                Err(_) if about == Edit::OverallMode => self.forget_user_policy(),
                _ => {}
            }
        }
        if self.own_policy().is_err() {
            Posture::amend(&self.home, instead)?;
        }
        let Err(error) = self.own_policy() else { return Ok(Vec::new()) };
        Ok(vec![format!(
            "No rule is decided until this is mended; after that, repeat this command: {}",
            error.summary()
        )])
    }

    /// Whether a failure of the gate stops calls, which the host's own setting should match.
    pub fn fails_closed(&self) -> bool {
        self.failure_terms().mode == Mode::Enforce
    }

    /// What the managed and the user's policy make of a failure, whether or not they load.
    pub fn failure_terms(&self) -> FailureTerms {
        let without_policy = |_| Posture::without_policy(&self.home);
        self.own_policy().map_or_else(without_policy, |policy| FailureTerms::of(&policy))
    }

    /// The managed policies that stopped calls when they last loaded, and that only another
    /// environment than this one names, such as the agent's.
    pub fn managed_policies_elsewhere(&self) -> Vec<String> {
        let is_here = |path: &str| self.home.managed_policies().any(|file| file == *path);
        let known = last_loaded::managed(&self.home).filter(|it| Stance::of(it).stops_calls());
        known.map(|source| source.path).filter(|path| !is_here(path)).collect()
    }

    /// Trusts the present content of the policy of the project around `folder`, and returns its path.
    pub fn trust_project(&self, folder: &str) -> Result<PathBuf, Error> {
        let mut layers = self.sources(folder)?;
        let file =
            sources::project_policy(self.project_of(folder, None).as_deref().unwrap_or(folder));
        let project = layers.iter_mut().find(|source| source.layer == Layer::Project);
        let project = project.ok_or_else(|| {
            Error::Refused(format!("there is no project policy at {}", file.display()))
        })?;
        project.trusted = true;
        let project = project.clone();
        Policy::load(&layers)?;
        self.record_change(
            "trust",
            &format!("{} with content {}", project.path, blake3::hash(project.text.as_bytes())),
        )?;
        sources::trust(&self.home, &project)?;
        Ok(file)
    }

    /// Writes a `config` receipt. If it cannot, the gap is recorded later.
    pub fn record_change(&self, change: &str, detail: &str) -> Result<(), Error> {
        self.record_change_with(change, detail, |_| ())
    }

    /// Like [`Gate::record_change`], where `amend` adds what the chain line should say too.
    pub fn record_change_with(
        &self,
        change: &str,
        detail: &str,
        amend: impl FnOnce(&mut Draft),
    ) -> Result<(), Error> {
        let mut record = ConfigRecord::default();
        (record.change, record.detail) = (change.to_owned(), detail.to_owned());
        (record.by, record.machine) = (self.person.clone(), self.machine.clone());
        let policy = self.own_policy().ok();
        let mut entry = Entry::new(Body::Config(record), self.now(), policy.as_deref());
        amend(&mut entry.line);
        let written = self.begin_unshared().and_then(|turn| self.commit(turn, entry, None, true));
        written
            .map(drop)
            .inspect_err(|error| self.store.missed(&format!("{change} ({detail}): {error}")))
    }

    fn record_or_warn(&self, change: &str, detail: &str) -> Option<String> {
        let error = self.record_change(change, detail).err()?;
        Some(format!("The change has no receipt yet, and will be recorded as a gap: {error}"))
    }
}
