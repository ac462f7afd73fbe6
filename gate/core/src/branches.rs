//! What a git command says about branches, and the questions that tell which ones it means.
//!
//! A folder here is absolute. It is the one that git runs in, or the repository's data that it is
//! pointed at.

use serde::{Deserialize, Serialize};

use crate::Question;
use crate::effects::is_default;

/// Stands for a folder or a name that cannot be told. Git allows no `?` in a name.
pub const UNKNOWN: &str = "?";

/// What a git command does to branches, as far as its words tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Branching {
    /// Every folder that it may work in.
    pub folders: Vec<String>,
    /// Whether it makes that folder, as a clone or a worktree.
    #[serde(skip_serializing_if = "is_default")]
    pub makes_folder: bool,
    /// The branch that it checks out first; empty if it leaves every branch.
    #[serde(skip_serializing_if = "is_default")]
    pub checks_out: Option<String>,
    /// Whether that name may as well be a file's or a commit's.
    #[serde(skip_serializing_if = "is_default")]
    pub is_ambiguous: bool,
    /// Whether it makes that branch from the present commit, outside any `if`, loop or `||`. Such a
    /// switch fails only if the name is taken.
    #[serde(skip_serializing_if = "is_default")]
    pub branches_off: bool,
    /// The branch whose copy on a remote it only fast-forwards to, as a pull would.
    #[serde(skip_serializing_if = "is_default")]
    pub catches_up: Option<String>,
    /// Whether it adds to or rewrites the branch that is checked out.
    #[serde(skip_serializing_if = "is_default")]
    pub commits: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub push: Option<Push>,
    /// The branches that it deletes or points elsewhere, whatever they hold.
    #[serde(skip_serializing_if = "is_default")]
    pub drops: Vec<String>,
    /// The commits at which it then points them.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps: Vec<String>,
}

/// Which of some branches hold work that nothing else does. Its subject is this, as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unmerged {
    pub folder: String,
    /// The branches that go.
    pub drops: Vec<String>,
    /// Commits that stay, besides the other branches, the tags and what remotes hold.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps: Vec<String>,
}

impl Question for Unmerged {
    const NAME: &'static str = "unmerged";
    type Answer = Vec<String>;
}

/// A push, with options such as `--all` and `--delete` turned into the refspecs that they mean.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Push {
    /// Empty for the default one, and [`UNKNOWN`] for an address, which has no settings.
    #[serde(skip_serializing_if = "is_default")]
    pub remote: String,
    /// If there are none, the repository's settings decide.
    #[serde(skip_serializing_if = "is_default")]
    pub refspecs: Vec<String>,
    /// Whether it deletes the remote's branches that are absent here.
    #[serde(skip_serializing_if = "is_default")]
    pub prunes: bool,
    /// The settings about pushing that the call itself makes, as `NAME=value`.
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Vec<String>,
}

/// The names of the branches in a folder's repository.
pub struct LocalBranches;

impl Question for LocalBranches {
    const NAME: &'static str = "branches";
    type Answer = Vec<String>;
}

/// The data of the worktree that a folder lies in; empty if there is none. Folders with the same
/// answer have the same branch checked out.
pub struct RepositoryOf;

impl Question for RepositoryOf {
    const NAME: &'static str = "repository";
    type Answer = String;
}

/// What a repository's settings say about pushing a branch. Its subject is this, as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PushQuestion {
    pub folder: String,
    pub branch: String,
    /// The remote that is pushed to, spelled as in [`Push::remote`].
    #[serde(skip_serializing_if = "is_default")]
    pub remote: String,
    /// The settings that `git -c` gives, as in [`Push::settings`].
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Vec<String>,
}

impl Question for PushQuestion {
    const NAME: &'static str = "push";
    type Answer = PushSettings;
}

/// Git's settings that decide where a push goes. Each is empty if it is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PushSettings {
    /// `push.default`.
    #[serde(skip_serializing_if = "is_default")]
    pub default: String,
    /// `branch.NAME.merge`.
    #[serde(skip_serializing_if = "is_default")]
    pub upstream: String,
    /// `remote.NAME.push`.
    #[serde(skip_serializing_if = "is_default")]
    pub refspecs: Vec<String>,
    /// `remote.NAME.mirror`.
    #[serde(skip_serializing_if = "is_default")]
    pub mirror: bool,
}

impl PushSettings {
    /// Whether the setting called `name` could have a say in these.
    pub fn depend_on(name: &str) -> bool {
        let key = name.rsplit('.').next().unwrap_or(name);
        ["default", "pushdefault", "push", "mirror", "merge", "remote", "pushremote"]
            .iter()
            .any(|known| key.eq_ignore_ascii_case(known))
    }
}
