//! A git repository: where it is, and what in it no commit holds.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tallygate_core::disk::Standing;
use tallygate_core::exposure::Among;
use tallygate_core::scripts::FileText;
use tallygate_core::text;
use tallygate_git::{Checkout, Listing, Location};

use super::files::{ignores_case, start_of};
use super::{git, hidden};

/// How long git may take over all the questions of one call.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(5);
const MAX_SETTINGS: u64 = 1 << 20;
/// After this many paths of one repository, as from a glob, it is quicker to look at all of it once.
const MAX_PARTS: usize = 32;

pub(super) struct Repository {
    pub(super) root: PathBuf,
}

/// What no commit holds, sorted by path. An untracked or ignored folder stands for all in it.
pub(super) type Status = Rc<[(PathBuf, Standing)]>;

/// Answers from a repository's own files where that is certain, and else asks git, once for each.
#[derive(Default)]
pub(super) struct Repositories {
    known: BTreeMap<PathBuf, Known>,
    deadline: Option<Instant>,
}

struct Known {
    /// `None` if only git can answer.
    checkout: Option<Checkout>,
    /// Each is whole for its path: it has all that lies at, under or above that.
    statuses: Vec<(PathBuf, Option<Status>)>,
}

fn sorted(mut status: Vec<(PathBuf, Standing)>) -> Status {
    status.sort_by(|one, other| one.0.cmp(&other.0));
    status.into()
}

impl Repositories {
    fn deadline(&mut self) -> Instant {
        *self.deadline.get_or_insert_with(|| Instant::now() + TIME_LIMIT)
    }

    fn known(&mut self, repository: &Repository) -> &mut Known {
        self.known.entry(repository.root.clone()).or_insert_with_key(|root| {
            let (data, shared) = (repository.data(), repository.shared_data());
            let location = Location { root: root.clone(), data, shared };
            Known { checkout: Checkout::open(location, &git::environment()), statuses: Vec::new() }
        })
    }

    fn checkout(&mut self, repository: &Repository) -> Option<&Checkout> {
        self.known(repository).checkout.as_ref()
    }

    /// A status that has at least what lies at, under or above `path`. `None` if git fails or is too slow.
    pub(super) fn status(&mut self, repository: &Repository, path: &Path) -> Option<Status> {
        let (root, Known { checkout, statuses }) = (&repository.root, self.known(repository));
        let part = if path.starts_with(root) && statuses.len() < MAX_PARTS { path } else { root };
        if let Some((_, status)) = statuses.iter().find(|(other, _)| part.starts_with(other)) {
            return status.clone();
        }
        let (part, status) = match checkout.as_ref().and_then(|checkout| checkout.status(part)) {
            Some(status) => (part.to_owned(), Some(sorted(status))),
            None => (root.clone(), repository.status(self.deadline())),
        };
        self.known(repository).statuses.push((part, status.clone()));
        status
    }

    pub(super) fn has_stash(&mut self, repository: &Repository) -> Option<bool> {
        let mut git = git::command(&repository.root);
        match git::output(
            git.args(["rev-parse", "--quiet", "--verify", "refs/stash"]),
            self.deadline(),
        )? {
            (code @ (0 | 1), _) => Some(code == 0),
            _ => None,
        }
    }

    /// What the last commit holds of `file`, as far as a file's text is read.
    pub(super) fn committed_text(&mut self, file: &Path) -> Option<String> {
        let repository = Repository::holding(file.parent()?)?;
        let read = self.checkout(&repository).and_then(|checkout| checkout.committed(file));
        let mut bytes = read.unwrap_or_else(|| repository.committed(file, self.deadline()))?;
        FileText::cut(&mut bytes);
        Some(text::decode(&bytes).0)
    }

    /// Those of the `files` under `folder` that stand in git as `among` says. If git fails, all do.
    pub(super) fn those_among(
        &mut self,
        folder: &Path,
        mut files: Vec<PathBuf>,
        among: Among,
    ) -> Vec<PathBuf> {
        use Listing::{Ignored, Tracked, Untracked};
        let (listings, options): (&[Listing], &[&str]) = match among {
            Among::All | Among::NotIgnored => {
                (&[Tracked, Untracked], &["--cached", "--others", "--exclude-standard"])
            }
            Among::Tracked => (&[Tracked], &["--cached"]),
            Among::Untracked => (&[Untracked], &["--others", "--exclude-standard"]),
            Among::NotTracked => (&[Untracked, Ignored], &["--others"]),
        };
        let Some(repository) = Repository::holding(folder) else { return files };
        let read: Option<Vec<_>> = self.checkout(&repository).and_then(|checkout| {
            files.iter().map(|file| Some((file, checkout.listing(file)?))).collect()
        });
        if let Some(read) = read {
            let wanted = read.into_iter().filter(|(_, listing)| listings.contains(listing));
            return wanted.map(|(file, _)| file.clone()).collect();
        }
        let root = repository.root;
        let mut git = git::command(&root);
        git.args(["--literal-pathspecs", "ls-files", "-z"]).args(options).arg("--").args(&files);
        if let Some((0, listed)) = git::output(&mut git, self.deadline()) {
            let listed: Vec<PathBuf> = listed
                .split(|byte| *byte == 0)
                .map(|it| root.join(OsStr::from_bytes(it)))
                .collect();
            files.retain(|file| listed.contains(file));
        }
        files
    }

    /// Whether a branch or the stash has a commit that no remote is known to hold.
    pub(super) fn has_own_commits(&mut self, repository: &Repository) -> Option<bool> {
        let mut git = git::command(&repository.root);
        git.args(["rev-list", "-n1", "--ignore-missing", "--branches", "refs/stash"]);
        let (code, commit) = git::output(git.args(["--not", "--remotes", "--"]), self.deadline())?;
        (code == 0).then_some(!commit.is_empty())
    }
}

impl Repository {
    /// The innermost repository, worktree or submodule that `path` is or lies in.
    pub(super) fn holding(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::at)
    }

    /// The repository that git finds from `folder`, which may also be a repository's own data.
    pub(super) fn found_from(folder: &Path) -> Option<Self> {
        let is_data = |folder: &Path| {
            folder.join("HEAD").is_file()
                && ["objects", "commondir"].iter().any(|name| folder.join(name).exists())
        };
        let bare = |folder: &Path| is_data(folder).then(|| Self { root: folder.to_owned() });
        let found = |folder| Self::at(folder).filter(Self::has_head).or_else(|| bare(folder));
        folder.ancestors().find_map(found)
    }

    pub(super) fn at(folder: &Path) -> Option<Self> {
        folder.join(".git").exists().then(|| Self { root: folder.to_owned() })
    }

    /// Some tools leave an empty `.git` in their caches, which makes no repository.
    pub(super) fn has_head(&self) -> bool {
        self.data().join("HEAD").exists()
    }

    pub(super) fn ignores_case(&self) -> bool {
        self.root.join(".GIT").exists() && ignores_case(&self.root)
    }

    /// The folder of git's own data. It is `.git`, except in a worktree or a submodule.
    pub(super) fn data(&self) -> PathBuf {
        let usual = self.root.join(".git");
        let Some(pointer) = start_of(&usual, 4096) else {
            return if usual.exists() { usual } else { self.root.clone() };
        };
        pointer.strip_prefix("gitdir:").map_or(usual, |folder| self.root.join(folder.trim()))
    }

    /// The data that all its worktrees share.
    fn shared_data(&self) -> PathBuf {
        let data = self.data();
        data.join(start_of(&data.join("commondir"), 4096).unwrap_or_default().trim())
    }

    /// The submodules that are checked out.
    pub(super) fn submodules(&self) -> Vec<Self> {
        let listed = start_of(&self.root.join(".gitmodules"), MAX_SETTINGS).unwrap_or_default();
        let paths = listed
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(key, _)| key.trim() == "path");
        let folders = paths.map(|(_, path)| self.root.join(path.trim().trim_matches('"')));
        let is_inside = |folder: &PathBuf| *folder != self.root && folder.starts_with(&self.root);
        folders
            .filter_map(|folder| folder.canonicalize().ok())
            .filter(is_inside)
            .filter_map(|folder| Self::at(&folder))
            .collect()
    }

    /// The worktree whose path ends in `name`, which is how git lets one be named.
    pub(super) fn worktree(&self, name: &Path) -> Option<PathBuf> {
        let entries = self.shared_data().join("worktrees").read_dir().ok()?.flatten();
        let pointers = entries.filter_map(|entry| {
            Some(entry.path().join(start_of(&entry.path().join("gitdir"), 4096)?.trim()))
        });
        pointers
            .filter_map(|pointer| pointer.parent()?.canonicalize().ok())
            .find(|root| root.ends_with(name))
    }

    fn status(&self, deadline: Instant) -> Option<Status> {
        let mut git = self.without_filters(deadline)?;
        git.args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]);
        // Git would look into a submodule under that one's own settings, filters and all.
        git.args(["--ignored=matching", "--ignore-submodules=dirty"]);
        let (0, output) = git::output(&mut git, deadline)? else { return None };
        let mut status = Vec::new();
        for line in output.split(|byte| *byte == 0) {
            let [index, tree, b' ', path @ ..] = line else { continue };
            let path = self.root.join(OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)));
            let standings = match (index, tree) {
                (b'?', _) => [Some(Standing::Untracked), None],
                (b'!', _) => [Some(Standing::Ignored), None],
                // Git says nothing more of a folder that has taken a tracked file's place.
                (_, b'D') if path.symlink_metadata().is_ok_and(|found| found.is_dir()) => {
                    [Some(Standing::Untracked), (*index != b' ').then_some(Standing::Staged)]
                }
                // Undoing a deletion loses nothing.
                _ => [(tree, Standing::Changed), (index, Standing::Staged)]
                    .map(|(letter, standing)| (!matches!(letter, b' ' | b'D')).then_some(standing)),
            };
            status.extend(standings.into_iter().flatten().map(|standing| (path.clone(), standing)));
        }
        status.extend(
            hidden::changes(self, deadline)?.into_iter().map(|path| (path, Standing::Changed)),
        );
        Some(sorted(status))
    }

    fn committed(&self, file: &Path, deadline: Instant) -> Option<Vec<u8>> {
        let mut name = std::ffi::OsString::from("HEAD:");
        name.push(file.strip_prefix(&self.root).ok()?);
        let mut git = git::command(&self.root);
        let (code, bytes) = git::output(git.args(["cat-file", "blob"]).arg(name), deadline)?;
        (code == 0).then_some(bytes)
    }

    /// Git, with every filter switched off if the repository's settings could define one.
    fn without_filters(&self, deadline: Instant) -> Option<Command> {
        let mut git = git::command(&self.root);
        let files = [self.shared_data().join("config"), self.data().join("config.worktree")];
        let may_define_one =
            files.iter().filter_map(|file| start_of(file, MAX_SETTINGS)).any(|settings| {
                let settings = settings.to_ascii_lowercase();
                settings.len() as u64 >= MAX_SETTINGS
                    || ["[filter", "[include", "extension."]
                        .iter()
                        .any(|word| settings.contains(word))
                    || settings.contains("[lfs \"")
            });
        if !may_define_one {
            return Some(git);
        }
        let mut list = git::command(&self.root);
        list.args([
            "config",
            "-z",
            "--name-only",
            "--get-regexp",
            r"^filter\..*\.(clean|process|required)$",
        ]);
        let (0 | 1, keys) = git::output(&mut list, deadline)? else { return None };
        for key in keys.split(|byte| *byte == 0).filter(|key| !key.is_empty()) {
            // `-c` cannot name a key that holds `=`.
            if key.contains(&b'=') {
                return None;
            }
            git.arg("-c").arg(OsStr::from_bytes(&[key, b"="].concat()));
        }
        Some(git)
    }
}
