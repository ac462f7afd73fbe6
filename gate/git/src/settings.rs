//! Git's settings: from the system, the user, the repository and the environment, in that order.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::files::{self, as_path, number};
use crate::{Location, sure, syntax};

/// The starts of the names, after `GIT_`, of the variables that are read here or change no answer.
/// Any other leaves all to git.
const UNDERSTOOD: &str = "ASKPASS ATTR_NOSYSTEM AUTHOR_ COMMITTER_ COMPLETION_ CONFIG_COUNT \
    CONFIG_GLOBAL CONFIG_KEY_ CONFIG_NOSYSTEM CONFIG_VALUE_ CURL_ EDITOR EXEC_PATH HTTP_ LFS_ \
    MERGE_ OPTIONAL_LOCKS PAGER PREFIX PROXY_ PS1_ SEQUENCE_EDITOR SSH SSL_ TERMINAL_PROMPT";

/// Where Apple's git keeps its own settings. `/usr/bin/git` only starts it.
const APPLE_FOLDERS: [&str; 2] = [
    "/Library/Developer/CommandLineTools/usr/share/git-core",
    "/Applications/Xcode.app/Contents/Developer/usr/share/git-core",
];

/// The files that are read in all, which ends a circle of includes.
const MAX_FILES: usize = 32;

/// The variables that git would be started with.
pub struct Environment(BTreeMap<OsString, OsString>);

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(variables: I) -> Self {
        let matters = |(name, _): &(OsString, OsString)| {
            matches!(name.as_bytes(), b"HOME" | b"PATH" | b"XDG_CONFIG_HOME")
                || name.as_bytes().starts_with(b"GIT_")
        };
        Self(variables.into_iter().filter(matters).collect())
    }
}

impl Environment {
    fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    fn is_understood(&self) -> bool {
        let mut names = self.0.keys().filter_map(|name| name.as_bytes().strip_prefix(b"GIT_"));
        names.all(|name| UNDERSTOOD.split(' ').any(|start| name.starts_with(start.as_bytes())))
    }

    /// Where git may have been built to look for the system's files.
    fn system_folders(&self) -> Option<Vec<PathBuf>> {
        let mut programs = std::env::split_paths(self.get("PATH")?).map(|bin| bin.join("git"));
        let git = programs.find(|git| git.is_file())?;
        let mut folders = vec![PathBuf::from("/etc")];
        if git != Path::new("/usr/bin/git") {
            for git in [git.canonicalize().ok()?, git] {
                folders.push(git.ancestors().nth(2)?.join("etc"));
            }
        } else if cfg!(target_os = "macos") {
            folders.extend(APPLE_FOLDERS.map(PathBuf::from));
        }
        folders.dedup();
        Some(folders)
    }
}

struct Setting {
    name: Vec<u8>,
    value: Vec<u8>,
    /// Git may not read a file of the system's, or one that is included on a condition.
    is_certain: bool,
}

pub(crate) struct Settings {
    all: Vec<Setting>,
    files_read: usize,
    home: PathBuf,
    /// Git's folder among the user's settings.
    user_folder: PathBuf,
    system_folders: Vec<PathBuf>,
}

impl Settings {
    pub(crate) fn of(location: &Location, environment: &Environment) -> Option<Self> {
        sure(environment.is_understood())?;
        let home = PathBuf::from(environment.get("HOME")?);
        let moved = environment.get("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let user_folder = moved.map_or_else(|| home.join(".config"), PathBuf::from).join("git");
        let users = match environment.get("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file.into()],
            None => vec![user_folder.join("config"), home.join(".gitconfig")],
        };
        sure(home.is_absolute() && user_folder.is_absolute())?;
        let system_folders = environment.system_folders()?;
        let mut settings =
            Self { all: Vec::new(), files_read: 0, home, user_folder, system_folders };
        for file in settings.system_files("gitconfig").collect::<Vec<_>>() {
            settings.read(&file, false)?;
        }
        for file in users {
            settings.read(&file, true)?;
        }
        let own_from = settings.all.len();
        settings.read(&location.shared.join("config"), true)?;
        sure(is_usual_format(&settings.all[own_from..]))?;
        if settings.flag("extensions.worktreeconfig", false)? {
            settings.read(&location.data.join("config.worktree"), true)?;
        }
        let count = environment.get("GIT_CONFIG_COUNT");
        for at in 0..count.map_or(Some(0), |count| number(count.as_bytes(), 10))? {
            let given = |part| environment.get(&format!("GIT_CONFIG_{part}_{at}"));
            let name = given("KEY")?.as_bytes().to_ascii_lowercase();
            sure(!name.starts_with(b"include"))?;
            let value = given("VALUE")?.as_bytes().to_vec();
            settings.all.push(Setting { name, value, is_certain: true });
        }
        Some(settings)
    }

    fn read(&mut self, file: &Path, is_certain: bool) -> Option<()> {
        self.files_read += 1;
        sure(file.is_absolute() && self.files_read <= MAX_FILES)?;
        for (name, value) in syntax::settings_in(&files::text(file)?)? {
            let is_conditional = name.starts_with(b"includeif.") && name.ends_with(b".path");
            if is_conditional || name == b"include.path" {
                let included = file.parent()?.join(self.path_in(&value)?);
                self.read(&included, is_certain && !is_conditional)?;
            } else {
                self.all.push(Setting { name, value, is_certain });
            }
        }
        Some(())
    }

    fn path_in(&self, value: &[u8]) -> Option<PathBuf> {
        match value {
            [b'~', b'/', below @ ..] if !below.starts_with(b"/") => {
                Some(self.home.join(as_path(below)))
            }
            [] | [b'~' | b'%' | b':', ..] => None,
            path => Some(as_path(path).to_owned()),
        }
    }

    /// The value of the setting whose name, in small letters, is `name`.
    pub(crate) fn value(&self, name: &str) -> Option<Option<&[u8]>> {
        match self.all.iter().rfind(|setting| setting.name == name.as_bytes()) {
            Some(last) => last.is_certain.then_some(Some(&last.value)),
            None => Some(None),
        }
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Option<bool> {
        let Some(value) = self.value(name)? else { return Some(default) };
        match value.to_ascii_lowercase().as_slice() {
            b"true" | b"yes" | b"on" | b"1" => Some(true),
            b"false" | b"no" | b"off" | b"0" | b"" => Some(false),
            _ => None,
        }
    }

    /// The text of the file that a setting names, or else of `usual` in git's folder of the user's.
    pub(crate) fn user_file(&self, setting: &str, usual: &str) -> Option<Vec<u8>> {
        files::text(&match self.value(setting)? {
            Some(named) => self.path_in(named).filter(|path| path.is_absolute())?,
            None => self.user_folder.join(usual),
        })
    }

    pub(crate) fn system_files(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.system_folders.iter().map(move |folder| folder.join(name))
    }
}

/// Whether a repository with these settings of its own has SHA-1, references in files, and nothing newer.
fn is_usual_format(own: &[Setting]) -> bool {
    own.iter().all(|Setting { name, value, .. }| match name.strip_prefix(b"extensions.") {
        Some(b"objectformat") => value == b"sha1",
        Some(b"refstorage") => value == b"files",
        Some(other) => matches!(other, b"worktreeconfig" | b"partialclone" | b"preciousobjects"),
        None => name != b"core.repositoryformatversion" || value == b"0" || value == b"1",
    })
}
