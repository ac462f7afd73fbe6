//! What a call would do, in the same form for shell, file and patch tools.
//!
//! Effects are stored with receipts, so every field and every word in them is permanent.

use serde::{Deserialize, Serialize};

use crate::branches::Branching;
use crate::disk::{Selection, Standing};
use crate::exposure::Exposure;
use crate::hosts::Contact;

/// Everything that a call would do, as far as it can be told without running it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Effects {
    /// In the order in which they would start, on every branch.
    #[serde(skip_serializing_if = "is_default")]
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Vec<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Vec<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub deletes: Vec<Target>,
    /// Where git would throw work away.
    #[serde(skip_serializing_if = "is_default")]
    pub discards: Vec<Target>,
    /// Files that would be run: by a shell, or as a program named by its path.
    #[serde(skip_serializing_if = "is_default")]
    pub scripts: Vec<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub unreadable: Vec<Unreadable>,
    /// Variables and whole folders that would be shown, sent away or staged.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "is_default")]
    pub exposures: Vec<Exposure>,
    /// The hosts that it names and would contact.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "is_default")]
    pub contacts: Vec<Contact>,
}

impl Effects {
    /// The runs that the call itself starts. Those of its scripts come after them.
    #[doc(hidden)]
    pub fn own_runs(&self) -> &[Run] {
        &self.runs[..self.runs.partition_point(|run| run.script.is_empty())]
    }

    /// Every file or folder that would be touched, and what would be done with it.
    #[doc(hidden)]
    pub fn targets(&self) -> impl Iterator<Item = (Action, &Target)> {
        let lists = [
            (Action::Read, &self.reads),
            (Action::Write, &self.writes),
            (Action::Delete, &self.deletes),
            (Action::Discard, &self.discards),
            (Action::Execute, &self.scripts),
        ];
        lists.into_iter().flat_map(|(action, list)| list.iter().map(move |target| (action, target)))
    }
}

crate::words! {
    /// What a call does with a file: the list of [`Effects`] that holds it.
    #[doc(hidden)]
    pub enum Action {
        Read => "read",
        Write => "write",
        Delete => "delete",
        Discard => "discard",
        Execute => "execute",
    }
}

/// A program or shell builtin that would start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Run {
    /// Its name, without a folder. Empty for a redirect that belongs to no single program.
    pub program: String,
    /// How it was named, if that differs: `./bin/tool`.
    #[serde(skip_serializing_if = "is_default")]
    pub written: String,
    /// Without quotes, and with variables and braces expanded. Globs stay as they are.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// The positions in `args` that are not wholly known. Those parts stand as `$NAME` or `$(…)`.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: Vec<usize>,
    /// The arguments as the program sorts them, where a leading dash does not tell.
    #[serde(skip_serializing_if = "is_default")]
    pub sorted: Option<SortedArgs>,
    /// Its folder: empty for the call's own, and [`Run::UNKNOWN_FOLDER`] if that cannot be told.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: String,
    /// The assignments in front of it, as `NAME=value`.
    #[serde(skip_serializing_if = "is_default")]
    pub env: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub redirects: Vec<Redirect>,
    /// The programs that start it, outermost first. Each of them is a run too.
    #[serde(skip_serializing_if = "is_default")]
    pub via: Vec<String>,
    /// Whether it starts a command that is listed as a run of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub wraps: bool,
    /// Whether it runs on another machine or in a container, where its paths mean other files.
    #[serde(skip_serializing_if = "is_default")]
    pub remote: bool,
    /// The position of the nearest run that must have succeeded for this one to start (`&&`).
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<usize>,
    /// What a database client is told to do: each statement's words in capitals, without its
    /// strings, comments and bracketed parts. `DELETE FROM USERS WHERE ID`.
    #[serde(skip_serializing_if = "is_default")]
    pub statements: Vec<String>,
    /// What a git command does to branches.
    #[serde(skip_serializing_if = "is_default")]
    pub branching: Option<Box<Branching>>,
    /// Whether it publishes a package, an image or a release.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "is_default")]
    pub publishes: Publishing,
    /// What becomes of what it prints.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Output,
    /// Whether a script starts it only if some test comes out one way.
    #[serde(skip_serializing_if = "is_default")]
    pub conditional: bool,
    /// The way to the script or recipe that starts it. Empty if the call itself does.
    #[serde(skip_serializing_if = "is_default")]
    pub script: String,
}

crate::words! {
    /// What becomes of a program's output.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Output {
        /// It reaches the call's output, and so the model.
        #[default]
        Shown => "shown",
        /// What a filter such as `grep` or `jq` picks from it is shown.
        Filtered => "filtered",
        /// It is captured, counted, saved or handed to a program.
        Used => "used",
    }
}

crate::words! {
    /// Whether a program publishes.
    #[derive(Default)]
    pub enum Publishing {
        #[default]
        No => "no",
        /// It depends on a word that is unknown.
        Perhaps => "perhaps",
        Yes => "yes",
    }
}

impl Run {
    pub const UNKNOWN_FOLDER: &'static str = "?";

    pub fn new(program: impl Into<String>, args: Vec<String>) -> Self {
        Self { program: program.into(), args, ..Self::default() }
    }

    /// Its program as the command names it, which may be with a folder.
    #[doc(hidden)]
    pub fn as_named(&self) -> &str {
        if self.written.is_empty() { &self.program } else { &self.written }
    }

    /// Its options, one each and in full: `-u`, `-f`, `--force`, `--prune=now`.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        let all = self.sorted.as_ref().map_or(&self.args, |sorted| &sorted.options);
        all.iter().map(String::as_str).filter(|arg| self.sorted.is_some() || arg.starts_with('-'))
    }

    /// Its subcommands and operands, without options and their values.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let all = self.sorted.as_ref().map_or(&self.args, |sorted| &sorted.operands);
        all.iter().map(String::as_str).filter(|arg| self.sorted.is_some() || !arg.starts_with('-'))
    }
}

/// A run's arguments, told apart. See [`Run::options`] and [`Run::operands`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SortedArgs {
    #[serde(skip_serializing_if = "is_default")]
    pub options: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub operands: Vec<String>,
}

/// A redirect, such as `2>` and `errors.log`. A heredoc is `<<` with no target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Redirect {
    pub op: String,
    #[serde(skip_serializing_if = "is_default")]
    pub target: String,
}

/// A file or folder that would be touched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Target {
    /// Absolute, with links followed as the program would follow them.
    pub path: String,
    /// The absolute path as the call names it, if a link or a move makes that differ.
    #[serde(skip_serializing_if = "is_default")]
    pub written: String,
    /// The program or tool, with git's subcommand: `rm`, `git reset`, `Write`, `>`.
    #[serde(skip_serializing_if = "is_default")]
    pub by: String,
    #[serde(skip_serializing_if = "is_default")]
    pub how: How,
    /// Whether what lies in a folder is touched too.
    #[serde(skip_serializing_if = "is_default")]
    pub recursive: bool,
    /// Whether `path` is a glob. An unknown part of a path stands in it as `*` or `**`.
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: bool,
    /// Whether the disk could not be asked about links, so that `path` is taken as written.
    #[serde(skip_serializing_if = "is_default")]
    pub unverified: bool,
    /// If set, only what it picks in and under `path` is touched.
    #[serde(skip_serializing_if = "is_default")]
    pub only: Option<Selection>,
    /// If any are named, only work of these kinds is touched.
    #[serde(skip_serializing_if = "is_default")]
    pub takes: Vec<Standing>,
    /// Whether a glob found it, so that the call does not name it.
    #[serde(skip_serializing_if = "is_default")]
    pub matched: bool,
    /// Read: how much of it comes out.
    #[serde(skip_serializing_if = "is_default")]
    pub yields: Yields,
    /// Read: how many lines from its start reach the model as they are.
    #[serde(skip_serializing_if = "is_default")]
    pub shown_lines: u32,
    /// Written: whether the text is new: the call holds it, or a program prints it without reading a file.
    #[serde(skip_serializing_if = "is_default")]
    pub authored: bool,
    /// Written: whether what it held outlasts the write, since the call first moves or copies it
    /// away, makes the new text from it, or has found it absent.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps: bool,
    /// Written: the file or folder that is copied or moved there.
    #[serde(skip_serializing_if = "is_default")]
    pub from: String,
    /// Run: whether the script's text has been read, so that its effects are among the call's.
    #[serde(skip_serializing_if = "is_default")]
    pub followed: bool,
    /// The way to the script or recipe that touches it. Empty if the call itself does.
    #[serde(skip_serializing_if = "is_default")]
    pub script: String,
    /// Whether a commit holds that script as it is.
    #[serde(skip_serializing_if = "is_default")]
    pub routine: bool,
}

crate::words! {
    /// How much of a file that is read comes out.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Yields {
        #[default]
        Text => "text",
        /// What stands before the `=` of each line.
        Names => "names",
        /// The keys of its JSON.
        Keys => "keys",
        /// How many lines there are, or whether there is one.
        Count => "count",
    }
}

impl Target {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Its real path, and then the one that the call names, if that differs.
    #[doc(hidden)]
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &str> {
        [self.path.as_str(), self.written.as_str()].into_iter().filter(|path| !path.is_empty())
    }
}

crate::words! {
    /// The way in which a target is touched.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum How {
        /// The usual way for the list that holds the target: read, written afresh, deleted, discarded,
        /// or run by a shell.
        #[default]
        Plain => "plain",
        /// Read: copied, archived or uploaded.
        Copy => "copy",
        /// Read: searched, or matched by name.
        Search => "search",
        /// Read: handed to a program of which nothing is known.
        Argument => "argument",
        /// Written: added to.
        Append => "append",
        /// Written: changed in place.
        Edit => "edit",
        /// Written: made if it is absent, and otherwise left as it is.
        Create => "create",
        /// Written: its mode, owner or attributes.
        Permissions => "permissions",
        /// Written: moved away, or removed if it is an empty folder.
        Move => "move",
        /// Discarded: in the whole repository that holds it.
        Repository => "repository",
        /// Discarded: in the submodules at or under it.
        Submodules => "submodules",
        /// Run: started as a program, so it may be a script or a binary.
        Program => "program",
    }
}

/// A part of the call whose effects cannot be told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unreadable {
    /// Why it cannot be read: a constant such as [`Unreadable::SYNTAX`].
    pub kind: String,
    /// The part, or what is wrong with it, on one short line.
    pub text: String,
    /// The way to the script or recipe that holds it. Empty if the call itself does.
    #[serde(skip_serializing_if = "is_default")]
    pub script: String,
}

impl Unreadable {
    /// The command does not parse, or the call lacks its command or path.
    pub const SYNTAX: &'static str = "syntax";
    /// The command is too long, too deep, or expands to too much.
    pub const LIMIT: &'static str = "limit";
    /// The command is for PowerShell or `cmd.exe`.
    pub const POWERSHELL: &'static str = "powershell";
    /// The name of a program is not known.
    pub const PROGRAM: &'static str = "program";
    /// Code that is handed to a shell is not known.
    pub const CODE: &'static str = "code";
    /// A download is run as code.
    pub const DOWNLOAD: &'static str = "download";
    /// What is deleted is not known.
    pub const DELETE: &'static str = "delete";
    /// Where git discards work is not known.
    pub const DISCARD: &'static str = "discard";
    /// What is written is not known.
    pub const WRITE: &'static str = "write";

    pub fn new(kind: &str, text: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), text: text.into(), script: String::new() }
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
