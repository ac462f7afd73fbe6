//! Questions about files and git. Every path in them is absolute.

use serde::{Deserialize, Serialize};

use crate::Question;
use crate::effects::{How, Target, is_default};

/// Where the call happens. It has no subject. The paths have their links resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    pub project: String,
    pub home: String,
    /// The temporary folders, the usual one first.
    pub temp: Vec<String>,
    /// `$TMPDIR`; empty if it is not set.
    #[serde(skip_serializing_if = "is_default")]
    pub tmpdir: String,
    /// `$TALLYGATE_HOME`.
    pub gate_home: String,
    /// The managed policy files and, for one that is a link, the file it leads to.
    #[serde(skip_serializing_if = "is_default")]
    pub managed_policy: Vec<String>,
    /// The file that the user's policy leads to, if it is a link.
    #[serde(skip_serializing_if = "is_default")]
    pub linked_policy: Vec<String>,
    /// The folders to which variables such as `CODEX_HOME` have moved the hosts' settings.
    #[serde(skip_serializing_if = "is_default")]
    pub moved_settings: Vec<String>,
}

impl Question for Workspace {
    const NAME: &'static str = "workspace";
    type Answer = Self;
}

/// The gate's own files and folders that hold a key of the service. It has no subject.
pub struct KeyFiles;

impl Question for KeyFiles {
    const NAME: &'static str = "key_files";
    type Answer = Vec<String>;
}

/// The branch checked out in a folder; empty when there is none. No subject means the call's folder.
pub struct Branch;

impl Question for Branch {
    const NAME: &'static str = "branch";
    type Answer = String;
}

/// Where a path leads once its links are followed. The part that does not exist stays as written.
pub struct RealPath;

impl Question for RealPath {
    const NAME: &'static str = "real";
    type Answer = String;
}

/// The sorted names of the files in a folder; none if it is absent.
pub struct FilesIn;

impl Question for FilesIn {
    const NAME: &'static str = "files";
    type Answer = Vec<String>;
}

/// The sorted paths that a shell would expand a glob to. It fails if there are too many.
pub struct Matches;

impl Question for Matches {
    const NAME: &'static str = "glob";
    type Answer = Vec<String>;
}

/// What is at a path, once its links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    Absent,
    Folder,
    File,
    /// A file that a shell would run if it were started as a program.
    Script,
    /// A device, a pipe or a socket.
    Special,
}

impl Question for Kind {
    const NAME: &'static str = "kind";
    type Answer = Self;
}

/// What the call's session knows of the file that is the subject, as that now is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Familiarity {
    Unseen,
    /// The session has read or written all of it, or has made every change since the last commit.
    Seen,
    /// It is a shell script that a commit holds, and the session has written every change since.
    Edited,
    /// The session wrote its text from nothing, and nobody else has changed it.
    Own,
}

impl Question for Familiarity {
    const NAME: &'static str = "familiarity";
    type Answer = Self;
}

/// The state in git of work that no commit holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    /// A tracked file that differs from the index.
    Changed,
    /// A change in the index.
    Staged,
    Untracked,
    Ignored,
    /// It lies in no repository.
    OutsideGit,
    /// It is a repository's own data: `.git`.
    History,
    Stashed,
    /// Git failed or was too slow, so it counts as changed.
    Unchecked,
}

/// Whether something at or under a path is held by no commit. Its subject is this, as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unsaved {
    pub path: String,
    /// Look at the whole repository that holds the path.
    #[serde(skip_serializing_if = "is_default")]
    pub repository: bool,
    /// Leave out what lies in folders that are picked or untracked.
    #[serde(skip_serializing_if = "is_default")]
    pub shallow: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub only: Option<Selection>,
    /// The kinds of work that count. If none is named, all but a stash do.
    #[serde(skip_serializing_if = "is_default")]
    pub takes: Vec<Standing>,
    /// The names of folders in which only changes to tracked files count.
    #[serde(skip_serializing_if = "is_default")]
    pub spare: Vec<String>,
    /// The path is temporary. Only what lies in a repository counts, and of its history only
    /// commits that no remote holds.
    #[serde(skip_serializing_if = "is_default")]
    pub temporary: bool,
    /// Look only in the submodules at or under the path.
    #[serde(skip_serializing_if = "is_default")]
    pub submodules: bool,
    /// If any are given, an ignored file counts only if it, or a folder that holds it, has a name
    /// that fits one of these patterns.
    #[serde(skip_serializing_if = "is_default")]
    pub precious: Vec<String>,
    /// Files are written over. Links, empty files and compiled programs do not count.
    #[serde(skip_serializing_if = "is_default")]
    pub replaced: bool,
    /// Only the files count that this file or folder has too, and with other contents.
    #[serde(skip_serializing_if = "is_default")]
    pub from: String,
}

impl Unsaved {
    /// The question of what touching `target` would lose.
    pub fn about(target: &Target) -> Self {
        Self {
            path: target.path.clone(),
            repository: target.how == How::Repository,
            submodules: target.how == How::Submodules,
            shallow: !target.recursive,
            only: target.only.clone(),
            takes: target.takes.clone(),
            ..Self::default()
        }
    }

    pub fn subject(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl Question for Unsaved {
    const NAME: &'static str = "unsaved";
    /// The first piece of unsaved work, if there is any.
    type Answer = Option<Work>;
}

/// Like [`Unsaved`], and with the same subject, but the answer lists all the unsaved work.
pub struct EachUnsaved;

impl EachUnsaved {
    /// The longest list that is given. If there is more unsaved work, the question fails.
    pub const MOST: usize = 200;
}

impl Question for EachUnsaved {
    const NAME: &'static str = "each-unsaved";
    type Answer = Vec<Work>;
}

/// A file or folder whose contents no commit holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub path: String,
    pub standing: Standing,
}

/// Some of what lies in and under a folder, picked as `find` picks it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Selection {
    /// An entry is picked if it passes every test of any one of these.
    pub any: Vec<Vec<Test>>,
    /// A folder that passes every test of any one of these is not entered.
    #[serde(skip_serializing_if = "is_default")]
    pub pruned: Vec<Vec<Test>>,
    /// What stands for the folder in the paths that are tested.
    #[serde(skip_serializing_if = "is_default")]
    pub start: String,
    #[serde(skip_serializing_if = "is_default")]
    pub min_depth: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub max_depth: Option<usize>,
    /// Whether links to folders are entered.
    #[serde(skip_serializing_if = "is_default")]
    pub follows_links: bool,
}

impl Selection {
    /// Whether it leaves files out by more than their type.
    pub fn is_narrow(&self) -> bool {
        let is_wide = |test: &Test| match test {
            Test::Type(letters) => letters.contains(['f', 'd']),
            Test::Not(inner) => matches!(**inner, Test::Type(_)),
            Test::Name(glob) | Test::AnyCaseName(glob) | Test::Path(glob) => glob == "*",
            Test::Empty | Test::Other => false,
        };
        !self.any.iter().any(|tests| tests.iter().all(is_wide))
    }
}

/// One test of an entry in a folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Test {
    /// Its name matches a glob.
    Name(String),
    /// Its name matches a glob, in either case.
    AnyCaseName(String),
    /// Its path matches a glob in which `*` crosses slashes.
    Path(String),
    /// Its type is among these letters: `f`, `d`, `l`.
    Type(String),
    Empty,
    Not(Box<Test>),
    /// A test that is not modelled, such as one of age. Anything may pass it.
    Other,
}
