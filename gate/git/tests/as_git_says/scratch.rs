//! A scratch home with a repository in it, and what git says of that.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use tallygate_core::disk::Standing;
use tallygate_git::{Checkout, Location};
use tempfile::TempDir;

pub(crate) type Status = Vec<(PathBuf, Standing)>;

pub(crate) struct Scratch {
    _folder: TempDir,
    pub(crate) home: PathBuf,
    pub(crate) location: Location,
    pub(crate) variables: Vec<(&'static str, String)>,
    clock: Cell<u64>,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = TempDir::with_prefix("tallygate-test-").unwrap();
        let home = folder.path().canonicalize().unwrap();
        let root = home.join("project");
        fs::create_dir(&root).unwrap();
        let settings = "[user]\nname = dev\nemail = dev@example.com\n[maintenance]\nauto = no\n";
        fs::write(home.join(".gitconfig"), format!("{settings}[core]\nfsync = none\n")).unwrap();
        let variables =
            vec![("HOME", home.display().to_string()), ("PATH", std::env::var("PATH").unwrap())];
        let location = Location { data: root.join(".git"), shared: root.join(".git"), root };
        let scratch = Self { _folder: folder, home, location, variables, clock: Cell::new(0) };
        scratch.git("init -q -b main --template=");
        scratch
    }

    /// A repository that has committed these files.
    pub(crate) fn with(names: &[&str]) -> Self {
        let scratch = Self::new();
        names.iter().for_each(|name| scratch.write(name, name));
        scratch.commit();
        scratch
    }

    /// Goes on in another work tree in the home.
    pub(crate) fn move_to(&mut self, name: &str) {
        self.location.root = self.home.join(name);
        let folders = self.git("rev-parse --path-format=absolute --git-dir --git-common-dir");
        let (data, shared) = folders.trim().split_once('\n').unwrap();
        (self.location.data, self.location.shared) = (data.into(), shared.into());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.location.root.join(name)
    }

    /// Writes a file, in the place of whatever is in its way, and dates it long before any index.
    pub(crate) fn write(&self, name: &str, text: &str) {
        self.write_now(name, text);
        self.clock.set(self.clock.get() + 1);
        self.date(name, SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30 | self.clock.get()));
    }

    pub(crate) fn write_now(&self, name: &str, text: &str) {
        fs::write(self.make_room(name), text).unwrap();
    }

    pub(crate) fn make_room(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        for above in path.ancestors().take_while(|above| *above != self.location.root) {
            if above.is_symlink() || (above != path && above.is_file()) {
                let _ = fs::remove_file(above);
            }
        }
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(crate) fn date(&self, name: &str, time: SystemTime) {
        File::open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    /// What git prints, if it succeeds. The arguments are split at spaces.
    pub(crate) fn try_git(&self, arguments: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear().envs(self.variables.clone()).current_dir(&self.location.root);
        let ran = git.args(arguments.split(' ')).stdin(Stdio::null()).output().unwrap();
        ran.status.success().then(|| String::from_utf8_lossy(&ran.stdout).into_owned())
    }

    #[track_caller]
    pub(crate) fn git(&self, arguments: &str) -> String {
        self.try_git(arguments).ok_or(arguments).unwrap()
    }

    pub(crate) fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m Save");
    }

    pub(crate) fn checkout(&self) -> Option<Checkout> {
        let variables = self.variables.iter().map(|(name, value)| (name.into(), value.into()));
        Checkout::open(self.location.clone(), &variables.collect())
    }

    pub(crate) fn status(&self, name: &str) -> Option<Status> {
        self.checkout()?.status(&self.path(name)).map(sorted)
    }

    /// `None` if git fails.
    pub(crate) fn status_by_git(&self) -> Option<Status> {
        let listed = self.try_git(
            "--no-optional-locks status --porcelain -z --no-renames --untracked-files=normal \
             --ignored=matching --ignore-submodules=dirty",
        )?;
        let mut status = Status::new();
        for line in listed.split_terminator('\0') {
            let path = self.path(line[3..].trim_end_matches('/'));
            let is_work = |at: usize| !" D".contains(&line[at..=at]);
            match &line[..2] {
                "??" => status.push((path, Standing::Untracked)),
                "!!" => status.push((path, Standing::Ignored)),
                _ => {
                    status.extend(is_work(1).then(|| (path.clone(), Standing::Changed)));
                    status.extend(is_work(0).then_some((path, Standing::Staged)));
                }
            }
        }
        Some(sorted(status))
    }

    /// Whether there is an answer for `name`, which must then be git's.
    #[track_caller]
    pub(crate) fn answers(&self, name: &str) -> bool {
        let expected = around(&self.status_by_git().unwrap(), &self.path(name));
        self.status(name).inspect(|status| assert_eq!(*status, expected, "{name}")).is_some()
    }
}

pub(crate) fn sorted(mut status: Status) -> Status {
    status.sort_by(|one, other| one.0.cmp(&other.0));
    status
}

pub(crate) fn around(status: &Status, path: &Path) -> Status {
    let is_related = |other: &Path| other.starts_with(path) || path.starts_with(other);
    status.iter().filter(|(other, _)| is_related(other)).cloned().collect()
}
