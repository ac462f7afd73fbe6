//! Whether something at or under a path is held by no commit.

use std::fs::FileType;
use std::path::{Path, PathBuf};

use tallygate_core::disk::{Standing, Unsaved, Work};

use super::repository::{Repositories, Repository};
use super::selection::Entry;
use super::{Budget, TooMuch};

pub(super) struct Search<'a> {
    pub(super) question: &'a Unsaved,
    pub(super) project: &'a Path,
    pub(super) budget: &'a Budget,
}

fn work(path: &Path, standing: Standing) -> Work {
    Work { path: path.to_string_lossy().into_owned(), standing }
}

fn letter(kind: FileType) -> char {
    match () {
        () if kind.is_dir() => 'd',
        () if kind.is_symlink() => 'l',
        () => 'f',
    }
}

fn letter_at(path: &Path) -> Option<char> {
    path.symlink_metadata().ok().map(|found| letter(found.file_type()))
}

impl Search<'_> {
    pub(super) fn first(&self, repositories: &mut Repositories) -> Option<Work> {
        let mut path = PathBuf::from(&self.question.path);
        let kind = letter_at(&path);
        if kind.is_none() && self.question.takes.is_empty() {
            return None;
        }
        let folder = if kind == Some('d') { &path } else { path.parent().unwrap_or(&path) };
        let Some(mut repository) = Repository::holding(folder) else {
            return self.lost(&path, &path, Standing::OutsideGit);
        };
        if self.question.repository {
            path.clone_from(&repository.root);
        } else if kind.is_none()
            && self.takes(Standing::Changed)
            && self.takes(Standing::Untracked)
            && let Some(root) =
                path.strip_prefix(self.project).ok().and_then(|name| repository.worktree(name))
        {
            (path, repository) = (root.clone(), Repository { root });
        }
        if self.takes(Standing::Stashed) {
            match repositories.has_stash(&repository) {
                Some(true) => return Some(work(&repository.root, Standing::Stashed)),
                None => return Some(work(&repository.root, Standing::Unchecked)),
                Some(false) if self.question.takes.len() == 1 => return None,
                Some(false) => {}
            }
        }
        self.in_repository(&path, &repository, repositories)
    }

    fn takes(&self, standing: Standing) -> bool {
        let takes = &self.question.takes;
        takes.contains(&standing) || (takes.is_empty() && standing != Standing::Stashed)
    }

    fn in_repository(
        &self,
        path: &Path,
        repository: &Repository,
        repositories: &mut Repositories,
    ) -> Option<Work> {
        let data = repository.root.join(".git");
        if path.starts_with(&data) {
            let is_stale_lock = path.extension().is_some_and(|extension| extension == "lock");
            return self.lost(path, path, Standing::History).filter(|_| !is_stale_lock);
        }
        let Some(status) = repositories.status(repository) else {
            return Some(work(path, Standing::Unchecked));
        };
        let from =
            |start: &Path| &status[status.partition_point(|(other, _)| other.as_path() < start)..];
        let around = path
            .ancestors()
            .skip(1)
            .find_map(|folder| from(folder).first().filter(|(other, _)| other == folder));
        let lost = around.and_then(|(folder, standing)| match standing {
            // `git clean -x` removes an ignored folder whole, whichever path in it is named.
            Standing::Ignored if self.question.takes.contains(standing) => {
                self.lost(folder, folder, *standing)
            }
            Standing::Ignored | Standing::Untracked => self.lost(path, path, *standing),
            _ => None,
        });
        let mut within = from(path).iter().take_while(|(other, _)| other.starts_with(path));
        lost.or_else(|| within.find_map(|(other, standing)| self.lost(path, other, *standing)))
            .or_else(|| {
                (data.starts_with(path) && data.is_dir())
                    .then(|| self.lost(path, &data, Standing::History))?
            })
            .or_else(|| {
                // Git's own commands leave submodules alone unless they are named.
                let submodules = self.question.takes.is_empty().then(|| repository.submodules())?;
                let mut within =
                    submodules.iter().filter(|submodule| submodule.root.starts_with(path));
                within.find_map(|submodule| self.in_repository(path, submodule, repositories))
            })
    }

    /// The first file at or under `unsaved` that would go if `root` were touched.
    fn lost(&self, root: &Path, unsaved: &Path, standing: Standing) -> Option<Work> {
        let is_tracked = matches!(standing, Standing::Changed | Standing::Staged);
        // What is staged can be discarded even if its file is gone.
        let kind =
            letter_at(unsaved).or((is_tracked && !self.question.takes.is_empty()).then_some('f'))?;
        if !self.takes(standing) || (!is_tracked && self.is_spared(unsaved, kind)) {
            return None;
        }
        let mut folders: Vec<_> =
            unsaved.ancestors().skip(1).take_while(|folder| folder.starts_with(root)).collect();
        let mut is_doomed = false;
        while let Some(folder) = folders.pop() {
            is_doomed = self.enters(root, folder, is_doomed)?;
        }
        // Without `-d`, `git clean` leaves untracked folders.
        if self.question.shallow && kind == 'd' && !self.question.takes.is_empty() {
            return None;
        }
        match self.first_file(
            root,
            unsaved,
            if is_tracked && kind == 'd' { 'f' } else { kind },
            is_doomed,
        ) {
            Ok(file) => file.map(|file| {
                work(if standing == Standing::History { unsaved } else { &file }, standing)
            }),
            Err(TooMuch) => Some(work(unsaved, Standing::Unchecked)),
        }
    }

    /// Whether what lies in `folder` is reached, and if so, whether all of it goes.
    fn enters(&self, root: &Path, folder: &Path, is_doomed: bool) -> Option<bool> {
        let Unsaved { only, shallow, takes, .. } = self.question;
        let Some(only) = only.as_ref().filter(|_| !is_doomed) else {
            return (!*shallow || !takes.is_empty()).then_some(true);
        };
        let entry = Entry { path: folder, below: folder.strip_prefix(root).ok()?, kind: 'd' };
        let is_doomed = !*shallow && entry.is_picked(only);
        (is_doomed || entry.is_entered(only)).then_some(is_doomed)
    }

    fn first_file(
        &self,
        root: &Path,
        start: &Path,
        kind: char,
        is_doomed: bool,
    ) -> Result<Option<PathBuf>, TooMuch> {
        let mut waiting = vec![(start.to_owned(), kind, is_doomed)];
        while let Some((path, kind, is_doomed)) = waiting.pop() {
            let only = self.question.only.as_ref().filter(|_| !is_doomed);
            let below = path.strip_prefix(root).unwrap_or(Path::new(""));
            if kind == 'd'
                || (kind == 'l' && only.is_some_and(|only| only.follows_links) && path.is_dir())
            {
                let Some(is_doomed) = self.enters(root, &path, is_doomed) else { continue };
                let entries = self.budget.list(&path)?.into_iter().rev();
                let kept = entries
                    .filter(|(name, kind)| !(kind.is_dir() && self.question.spare.contains(name)));
                waiting.extend(kept.map(|(name, kind)| (path.join(name), letter(kind), is_doomed)));
            } else if only.is_none_or(|only| Entry { path: &path, below, kind }.is_picked(only)) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Whether it is, or lies in, a folder of the project that has a spared name.
    fn is_spared(&self, path: &Path, kind: char) -> bool {
        let folder = if kind == 'd' { Some(path) } else { path.parent() };
        let inside = |folder: &'_ Path| folder.starts_with(self.project) && folder != self.project;
        let is_spare =
            |folder: &Path| self.question.spare.iter().any(|name| folder.ends_with(name));
        let Some(folder) = folder else { return false };
        if inside(path) {
            return folder.ancestors().take_while(|folder| inside(folder)).any(is_spare);
        }
        let root = Repository::holding(folder).map(|repository| repository.root);
        root.is_some_and(|root| {
            folder.ancestors().take_while(|folder| *folder != root).any(is_spare)
        })
    }
}
