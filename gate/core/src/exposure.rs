//! What a call would show, send away or stage without naming a file: variables, and all that lies in
//! a folder. These are stored with receipts, so every field and every word in them is permanent.

use serde::{Deserialize, Serialize};

use crate::Question;
use crate::disk::Selection;
use crate::effects::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Exposure {
    /// The program or tool.
    pub by: String,
    pub to: Outlet,
    /// A variable's name, or [`Exposure::EVERY_VARIABLE`].
    #[serde(skip_serializing_if = "is_default")]
    pub variable: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tree: Option<Tree>,
    /// Only the lines that pass all of these get out.
    #[serde(skip_serializing_if = "is_default")]
    pub lines: Vec<LineTest>,
    /// The way to the script or recipe that does it. Empty if the call itself does.
    #[serde(skip_serializing_if = "is_default")]
    pub script: String,
}

impl Exposure {
    pub const EVERY_VARIABLE: &'static str = "*";
}

crate::words! {
    /// Where something gets to.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Outlet {
        /// To the model.
        #[default]
        Shown => "shown",
        /// To another machine.
        Sent => "sent",
        /// Into git's index.
        Staged => "staged",
    }
}

/// Some of the files at and under a path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tree {
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub only: Option<Selection>,
    #[serde(skip_serializing_if = "is_default")]
    pub among: Among,
    #[serde(skip_serializing_if = "is_default")]
    pub skips_hidden: bool,
    /// Whether the path is an archive, whose entries are meant.
    #[serde(skip_serializing_if = "is_default")]
    pub packed: bool,
}

crate::words! {
    /// Which files are meant, by how they stand in git.
    #[derive(Default)]
    pub enum Among {
        #[default]
        All => "all",
        NotIgnored => "not-ignored",
        Tracked => "tracked",
        /// Those that are neither tracked nor ignored.
        Untracked => "untracked",
        /// Those that are not tracked, ignored or not.
        NotTracked => "not-tracked",
    }
}

/// What a search asks of a line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LineTest {
    pub regex: String,
    /// Whether the lines that do not match are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub inverted: bool,
}

/// The files of a tree that have one of some names. Its subject is this, as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NamedFiles {
    pub tree: Tree,
    /// A file counts only if one of its lines passes all of these.
    pub lines: Vec<LineTest>,
    /// Patterns in small letters, parted by spaces. One that ends in `/` names a folder, all of
    /// whose files count.
    pub names: String,
}

impl Question for NamedFiles {
    const NAME: &'static str = "named-files";
    /// The first few, from the top of the tree down.
    type Answer = Vec<String>;
}

/// The variables that the gate was started with, and whose line passes every test. Its subject is
/// those tests, as JSON.
pub struct PassingVariables;

impl Question for PassingVariables {
    const NAME: &'static str = "variables";
    /// Their names.
    type Answer = Vec<String>;
}

/// What the text of the file that is the subject looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Looks {
    /// It holds a private key, or a client's token.
    Key,
    /// Each line is blank, a comment or `NAME=value`.
    Settings,
    Other,
}

impl Question for Looks {
    const NAME: &'static str = "looks";
    type Answer = Self;
}
