//! Following links and globs, by asking about the disk.

use tallygate_core::disk::{Kind, Matches, RealPath, Selection, Test};
use tallygate_core::effects::{How, Target};
use tallygate_core::{NoAnswer, Question};

use super::{Action, Touch};
use crate::limits::MAX_MATCHES;
use crate::walk::Walker;
use crate::{marks, paths};

impl Walker<'_> {
    /// The path that `word` names from each folder that the shell may be in.
    pub(crate) fn absolute(&self, word: &str) -> Vec<String> {
        let mut all: Vec<_> =
            self.folders().iter().map(|folder| paths::join(folder, word)).collect();
        all.dedup();
        all
    }

    /// Like [`Self::absolute`], but a `cd` that may have failed adds no path at which nothing is.
    pub(super) fn candidates(&mut self, word: &str, touch: &Touch) -> Vec<String> {
        let all = self.absolute(word);
        let needs_file = matches!(touch.action, Action::Run | Action::Delete);
        if all.len() < 2 || !needs_file || !self.relocations.is_empty() {
            return all;
        }
        let mut present = all.clone();
        present.retain(|path| self.kind(path) != Some(Kind::Absent));
        if present.is_empty() { all.into_iter().take(1).collect() } else { present }
    }

    /// What is at `word`, if that is known.
    pub(crate) fn kind(&mut self, word: &str) -> Option<Kind> {
        let path = self.absolute(word).into_iter().next()?;
        if self.remote || marks::has_marks(&path) {
            return None;
        }
        Kind::ask(self.facts, &path).ok()
    }

    /// What a glob matches. `None` if that is not known, or is too much to read.
    pub(crate) fn matches(&mut self, path: &str) -> Option<Vec<String>> {
        match Matches::ask(self.facts, &marks::as_glob(path)) {
            Ok(matches) => Some(matches),
            Err(NoAnswer::Unknown(_)) => None,
            Err(NoAnswer::Failed(cause)) => {
                self.give_up(&format!("{}: {cause}", marks::shown(path)));
                None
            }
        }
    }

    /// The targets of an absolute path or glob.
    pub(super) fn resolve(&mut self, path: &str, touch: &Touch) -> Vec<Target> {
        if self.is_garbled(path) {
            return Vec::new();
        } else if !marks::has_marks(path) {
            return vec![self.literal(path, touch)];
        }
        let mut matches = self.matches(path);
        if self.halted {
            return Vec::new();
        }
        if matches.take_if(|matches| matches.len() > MAX_MATCHES).is_some()
            && let Some(folder) = self.as_selection(path, touch)
        {
            return vec![folder];
        }
        let mut targets: Vec<_> =
            matches.iter().flatten().map(|one| self.literal(one, touch)).collect();
        targets.iter_mut().for_each(|target| target.matched = true);
        // `~/*` is more than the sum of its matches.
        let pattern = self.pattern(path, touch);
        let empties = touch.action == Action::Delete || touch.template.how == How::Permissions;
        let folder = pattern.path.trim_end_matches('*').strip_suffix('/').filter(|_| empties);
        if targets.is_empty()
            || folder.is_some_and(|folder| paths::below(&self.home(), folder).is_some())
        {
            targets.insert(0, pattern);
        }
        targets
    }

    /// A delete of `folder/glob` as one target, so that git is not asked about each of its matches.
    fn as_selection(&mut self, path: &str, touch: &Touch) -> Option<Target> {
        let (folder, glob) = paths::split_known(path);
        let is_simple =
            !glob.contains('/') && !glob.starts_with('.') && touch.template.only.is_none();
        if touch.action != Action::Delete || !is_simple {
            return None;
        }
        let mut target = self.literal(folder, touch);
        let workspace = self.workspace()?;
        let holds = |kept: &str| paths::below(kept, &target.path).is_some();
        if holds(&workspace.home) || holds(&workspace.gate_home) {
            return None;
        }
        let mut only = Selection::default();
        let hidden = Box::new(Test::Name(".*".to_owned()));
        only.any = vec![vec![Test::Name(marks::as_glob(glob)), Test::Not(hidden)]];
        (only.min_depth, only.max_depth) = (1, Some(1));
        target.only = Some(only);
        Some(target)
    }

    fn literal(&mut self, path: &str, touch: &Touch) -> Target {
        let written = paths::tidy(path);
        let name = paths::name(path);
        let is_followed = touch.follows || path.ends_with('/') || matches!(name, "." | "..");
        let real = match is_followed {
            // Asking about every argument of every program would cost more than it tells.
            _ if touch.template.how == How::Argument => Some(written.clone()),
            true => self.real(path),
            false => self.real(paths::parent(path)).map(|folder| paths::join(&folder, name)),
        };
        target(touch, real, written)
    }

    /// A glob as a target, with the links in its known folders followed.
    pub(super) fn pattern(&mut self, path: &str, touch: &Touch) -> Target {
        let (folder, rest) = paths::split_known(path);
        let real = if folder.is_empty() { Some(String::new()) } else { self.real(folder) };
        let glob = |path: &str| marks::as_glob(&paths::tidy(path));
        let mut target =
            target(touch, real.map(|real| glob(&[&real, "/", rest].concat())), glob(path));
        target.pattern = true;
        target
    }

    pub(crate) fn real(&mut self, path: &str) -> Option<String> {
        let subject = if path.contains("..") { path.to_owned() } else { paths::tidy(path) };
        RealPath::ask(self.facts, &subject).ok()
    }
}

fn target(touch: &Touch, real: Option<String>, written: String) -> Target {
    let mut target = touch.template.clone();
    target.unverified = real.is_none();
    match real.filter(|real| *real != written) {
        Some(real) => (target.path, target.written) = (real, written),
        None => target.path = written,
    }
    target
}
