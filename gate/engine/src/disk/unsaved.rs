//! What at or under a path is held by no commit.

use std::fs::FileType;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use tallygate_core::disk::{Standing, Unsaved, Work};
use tallygate_core::letter_case::respelled;
use tallygate_core::wildcard::like;

use super::repository::{Repositories, Repository, Status};
use super::selection::Entry;
use super::{Budget, TooMuch, texts};

pub(super) struct Search<'a> {
    pub(super) question: &'a Unsaved,
    pub(super) project: &'a Path,
    /// The temporary folders, if the question is about a temporary path.
    pub(super) temp: &'a [String],
    pub(super) budget: &'a Budget,
    pub(super) repositories: &'a mut Repositories,
    /// The search ends once it has found this many.
    pub(super) wanted: usize,
    pub(super) found: Vec<Work>,
}

/// What file browsers and compilers leave in folders, and make again.
const LITTER: [&str; 4] = [".DS_Store", "Thumbs.db", "*.pyc", "*.tsbuildinfo"];

/// `Break` ends the search once enough is found.
type Searched = ControlFlow<()>;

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

/// `path`, and what else git may call it on a disk that ignores case.
fn spellings(path: &Path, repository: &Repository, status: &Status) -> Vec<PathBuf> {
    let mut spellings = vec![path.to_owned()];
    if repository.ignores_case() {
        let submodules = repository.submodules().into_iter().map(|submodule| submodule.root);
        let known = status.iter().map(|(other, _)| other.clone());
        let known = known.chain(submodules).chain([repository.root.join(".git")]);
        let own = path.to_string_lossy();
        let others = known.filter_map(|other| respelled(&own, &other.to_string_lossy()));
        spellings.extend(others.map(PathBuf::from));
        spellings.dedup();
    }
    spellings
}

impl Search<'_> {
    pub(super) fn finish(mut self) -> Vec<Work> {
        let _ = self.search();
        self.found
    }

    fn search(&mut self) -> Searched {
        let mut path = PathBuf::from(&self.question.path);
        let kind = letter_at(&path);
        if kind.is_none() && self.question.takes.is_empty() {
            return Continue(());
        }
        let folder = if kind == Some('d') { &path } else { path.parent().unwrap_or(&path) };
        let mut repository = match Repository::holding(folder).filter(|it| self.counts(it)) {
            Some(repository) => repository,
            None if self.question.temporary => return self.in_repositories_under(&path),
            None => return self.lost(&path, &path, Standing::OutsideGit),
        };
        if self.question.submodules {
            return self.in_submodules(&path, &repository);
        } else if self.question.repository {
            path.clone_from(&repository.root);
        } else if kind.is_none()
            && self.takes(Standing::Ignored)
            && let Some(root) =
                path.strip_prefix(self.project).ok().and_then(|name| repository.worktree(name))
        {
            (path, repository) = (root.clone(), Repository { root });
        }
        if self.takes(Standing::Stashed) {
            match self.repositories.has_stash(&repository) {
                Some(true) => self.note(&repository.root, Standing::Stashed)?,
                None => self.note(&repository.root, Standing::Unchecked)?,
                Some(false) => {}
            }
            if self.question.takes.len() == 1 {
                return Continue(());
            }
        }
        self.in_repository(&path, &repository)
    }

    /// `repository` is the innermost that holds `path`, and so may be the submodule that is meant.
    fn in_submodules(&mut self, path: &Path, repository: &Repository) -> Searched {
        if repository.root == path && path != self.project && path.join(".git").is_file() {
            self.in_repository(path, repository)?;
        }
        for submodule in repository.submodules().iter().filter(|it| it.root.starts_with(path)) {
            self.in_repository(&submodule.root, submodule)?;
        }
        Continue(())
    }

    /// Whether a file that the search has got to counts.
    fn is_work(&self, path: &Path, standing: Standing) -> bool {
        let Unsaved { precious, replaced, from, .. } = self.question;
        let is_precious = |name: &std::ffi::OsStr| {
            let name = name.to_string_lossy().to_lowercase();
            precious.iter().any(|pattern| like(pattern, &name))
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if LITTER.iter().any(|pattern| like(pattern, &name)) {
            return false;
        }
        if standing == Standing::Ignored
            && !precious.is_empty()
            && !path.strip_prefix(self.project).unwrap_or(path).iter().any(is_precious)
        {
            return false;
        }
        let differs_from_source = || {
            let below =
                path.strip_prefix(&self.question.path).ok().filter(|it| *it != Path::new(""));
            let source =
                below.map_or_else(|| PathBuf::from(from), |below| Path::new(from).join(below));
            (below.is_none() || source.is_file()) && !texts::are_same(path, &source)
        };
        !replaced
            || path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
                && (from.is_empty() || differs_from_source())
                && !texts::is_compiled(path)
    }

    fn note(&mut self, path: &Path, standing: Standing) -> Searched {
        let work = Work { path: path.to_string_lossy().into_owned(), standing };
        if !self.found.contains(&work) {
            self.found.push(work);
        }
        if self.found.len() < self.wanted { Continue(()) } else { Break(()) }
    }

    fn takes(&self, standing: Standing) -> bool {
        let takes = &self.question.takes;
        // The index keeps what is staged when its file is written over.
        let outlasts =
            self.question.replaced && matches!(standing, Standing::Staged | Standing::History);
        takes.contains(&standing)
            || (takes.is_empty() && standing != Standing::Stashed && !outlasts)
    }

    /// A repository that holds a whole temporary folder does not make all of that work.
    fn counts(&self, repository: &Repository) -> bool {
        let holds = |folder: &String| Path::new(folder).starts_with(&repository.root);
        !self.question.temporary || (repository.has_head() && !self.temp.iter().any(holds))
    }

    fn in_repositories_under(&mut self, root: &Path) -> Searched {
        let mut waiting = Vec::new();
        waiting.extend((letter_at(root) == Some('d')).then(|| (root.to_owned(), false)));
        while let Some((folder, is_doomed)) = waiting.pop() {
            let Some(is_doomed) = self.enters(root, &folder, is_doomed) else { continue };
            if let Some(repository) = Repository::at(&folder).filter(|it| self.counts(it)) {
                self.in_repository(root, &repository)?;
                continue;
            }
            let Ok(entries) = self.budget.list(&folder) else {
                return self.note(root, Standing::Unchecked);
            };
            let folders = entries.into_iter().rev().filter(|(_, kind)| kind.is_dir());
            let kept = folders.filter(|(name, _)| !self.question.spare.contains(name));
            waiting.extend(kept.map(|(name, _)| (folder.join(name), is_doomed)));
        }
        Continue(())
    }

    fn in_repository(&mut self, path: &Path, repository: &Repository) -> Searched {
        // Git's status says nothing of its own data.
        let status = match path.starts_with(repository.root.join(".git")) {
            true => Some(Status::default()),
            false => self.repositories.status(repository, path),
        };
        let Some(status) = status else { return self.note(path, Standing::Unchecked) };
        for path in spellings(path, repository, &status) {
            self.as_spelled(&path, repository, &status)?;
        }
        Continue(())
    }

    fn as_spelled(&mut self, path: &Path, repository: &Repository, status: &Status) -> Searched {
        let data = repository.root.join(".git");
        if path.starts_with(&data) {
            let is_stale_lock = path.extension().is_some_and(|extension| extension == "lock");
            return if is_stale_lock { Continue(()) } else { self.history(path, path, repository) };
        }
        let from =
            |start: &Path| &status[status.partition_point(|(other, _)| other.as_path() < start)..];
        let around = path
            .ancestors()
            .skip(1)
            .find_map(|folder| from(folder).first().filter(|(other, _)| other == folder));
        match around {
            // `git clean -x` removes an ignored folder whole, whichever path in it is named.
            Some((folder, Standing::Ignored))
                if self.question.takes.contains(&Standing::Ignored) =>
            {
                self.lost(folder, folder, Standing::Ignored)?;
            }
            Some((_, standing @ (Standing::Ignored | Standing::Untracked))) => {
                self.lost(path, path, *standing)?;
            }
            _ => {}
        }
        for (other, standing) in from(path).iter().take_while(|(other, _)| other.starts_with(path))
        {
            self.lost(path, other, *standing)?;
        }
        if data.starts_with(path) && data.is_dir() {
            self.history(path, &data, repository)?;
        }
        // Git's own commands leave submodules alone unless they are named.
        if self.question.takes.is_empty() {
            for submodule in repository.submodules().iter().filter(|it| it.root.starts_with(path)) {
                self.in_repository(path, submodule)?;
            }
        }
        Continue(())
    }

    /// A temporary clone can be made again, unless it has commits of its own.
    fn history(&mut self, root: &Path, data: &Path, repository: &Repository) -> Searched {
        if self.question.temporary && self.repositories.has_own_commits(repository) == Some(false) {
            return Continue(());
        }
        self.lost(root, data, Standing::History)
    }

    /// Notes the files at or under `unsaved` that would go if `root` were touched.
    fn lost(&mut self, root: &Path, unsaved: &Path, standing: Standing) -> Searched {
        let Some(start) = self.reached(root, unsaved, standing) else { return Continue(()) };
        let mut waiting = vec![start];
        while let Some((path, kind, is_doomed)) = waiting.pop() {
            let only = self.question.only.as_ref().filter(|_| !is_doomed);
            let below = path.strip_prefix(root).unwrap_or(Path::new(""));
            if kind == 'd'
                || (kind == 'l' && only.is_some_and(|only| only.follows_links) && path.is_dir())
            {
                let Some(is_doomed) = self.enters(root, &path, is_doomed) else { continue };
                let entries = match self.budget.list(&path) {
                    Ok(entries) => entries.into_iter().rev(),
                    Err(TooMuch) => return self.note(unsaved, Standing::Unchecked),
                };
                let kept = entries
                    .filter(|(name, kind)| !(kind.is_dir() && self.question.spare.contains(name)));
                waiting.extend(kept.map(|(name, kind)| (path.join(name), letter(kind), is_doomed)));
            } else if only.is_none_or(|only| Entry { path: &path, below, kind }.is_picked(only)) {
                if standing == Standing::History {
                    return self.note(unsaved, standing);
                }
                if self.is_work(&path, standing) {
                    self.note(&path, standing)?;
                }
            }
        }
        Continue(())
    }

    /// If touching `root` gets to `unsaved`: that path, its kind, and whether all in it goes.
    fn reached(
        &self,
        root: &Path,
        unsaved: &Path,
        standing: Standing,
    ) -> Option<(PathBuf, char, bool)> {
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
        Some((unsaved.to_owned(), if is_tracked && kind == 'd' { 'f' } else { kind }, is_doomed))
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

    /// Whether `path` is, or lies in, a folder of the project whose name is in [`Unsaved::spare`].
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
