//! One entry of the catalogue. Its fields are the keys of a `[[program]]` table.

use serde::{Deserialize, Serialize};

use crate::meaning::{Meaning, Meanings};
use crate::options::PackedOptions;
use crate::reader::{Prints, Reader};

/// A program, or one of its subcommands. The default is a program of which nothing is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Program<'a> {
    /// Its first name, after those of the programs whose subcommand it is: `docker compose`.
    pub path: &'a str,
    pub has_subcommands: bool,
    /// Whether it, or one of its subcommands, can be given a secret.
    pub takes_secrets: bool,

    /// Its own options, and then those that it shares with the programs above it.
    #[serde(borrow)]
    pub(crate) options: PackedOptions<'a>,
    /// Whether `-abc` is one option, and not three.
    pub(crate) single_dash: bool,
    /// Whether its options end at the first operand that is not its own.
    pub options_first: bool,
    /// How many operands come before its subcommand, its command or its packages.
    pub own_operands: usize,

    pub reads: Option<Operands>,
    pub writes: Option<Operands>,
    pub deletes: Option<Operands>,
    pub reading: Option<Reading>,
    pub writing: Option<Writing>,
    /// Whether what lies in a folder is touched too, whatever its options say.
    pub recursive: Option<bool>,
    /// Whether deleting a link deletes what that leads to.
    pub follows_links: bool,
    /// Whether it expands the globs that the shell left alone.
    pub expands_globs: bool,
    /// What its operands are, if they are not files that it reads, writes or deletes.
    pub operands: Option<OperandKind>,

    pub starts: Option<Starts>,
    /// Whether the command that it starts runs on another machine or in a container.
    pub remote: bool,
    /// Whether that command may be a builtin, which changes the calling shell.
    pub in_same_shell: bool,
    /// Whether that command may be named with a version, as in `rimraf@5`.
    pub versioned: bool,
    /// The Rust that reads it, if it has a grammar of its own.
    pub read_as: Option<Reader>,
    pub prints: Option<Prints>,
    /// What it expects on standard input.
    pub input: Option<Input>,
    /// The forms of its operands that hold a secret, in the words that `programs/README.md` lists.
    #[serde(borrow)]
    pub usage: Vec<&'a str>,

    /// The phrases that say which of its words name the hosts that it contacts.
    #[serde(borrow)]
    pub contacts: Vec<&'a str>,
    /// The phrases with which it publishes a package, an image or a release.
    #[serde(borrow)]
    pub publishes: Vec<&'a str>,

    /// Whose packages it manages. Empty if it is no package manager.
    pub ecosystem: &'a str,
    /// The command that looks up the package `NAME`.
    pub remedy: &'a str,
    pub packages: Option<PackageUse>,
    pub consults: Option<Consults>,
    /// Whether what it writes is text of the agent's choosing, and not a report of its own.
    pub writes_own_text: bool,
}

impl Program<'_> {
    pub fn has_file_operands(&self) -> bool {
        self.reads.or(self.writes).or(self.deletes).is_some()
    }

    /// Whether its operands are files, whatever it does with them.
    pub fn is_about_files(&self) -> bool {
        use Reader::{CloudClient, Copy, Dd, Install, Link, Move, RemoteCopy, Rsync};
        self.has_file_operands()
            || matches!(
                self.read_as,
                Some(Dd | Copy | Install | Move | Link | RemoteCopy | Rsync | CloudClient)
            )
    }

    /// Whether the entry says what its operands are. If it does not, any of them may be a file.
    pub fn explains_operands(&self) -> bool {
        self.has_file_operands()
            || self.operands.is_some()
            || self.starts.is_some()
            || self.read_as.is_some()
    }

    pub fn has_option_that(&self, meaning: Meaning) -> bool {
        self.options.meanings().any(|meanings| meanings.has(meaning))
    }

    /// Whether it can be given a secret, apart from its subcommands.
    pub(crate) fn takes_own_secrets(&self) -> bool {
        self.input.is_some_and(|input| input != Input::Code)
            || !self.usage.is_empty()
            || self.options.meanings().any(Meanings::tells_of_secret)
    }
}

/// Which of a program's operands are meant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operands {
    #[serde(rename = "operands")]
    All,
    First,
    AfterFirst,
    Last,
    BeforeLast,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
    Search,
    Copy,
    /// They are copied to another machine.
    Send,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Writing {
    Append,
    Edit,
    Create,
    Permissions,
    Move,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperandKind {
    /// Words, or files that are only listed or tested.
    Text,
    /// URLs, of which a `file:` one is read.
    Addresses,
    /// Data, in which `@FILE` is uploaded.
    Uploads,
}

/// Where the command that a program starts is written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Starts {
    /// In its operands, word by word.
    Operands,
    /// In its operands, which it joins and hands to a shell.
    Line,
    /// Each operand is a line for a shell.
    Lines,
    /// After `--`, or in an option that takes code.
    AfterDashes,
    /// After an option whose meaning is `command`.
    AfterOption,
    /// The subcommand is itself the program.
    Itself,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    Secret,
    UserAndSecret,
    /// Code that it runs, which receipts therefore keep.
    Code,
}

/// What a package manager does with the packages that its operands name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PackageUse {
    /// Adds or updates each.
    Installs,
    /// Fetches the first, and starts it.
    Runs,
    /// The same, but only given a version, a `create-` name or an option that allows it.
    MayFetch,
    /// Fetches and starts `create-NAME`.
    Creates,
    /// Its operands are settings, such as `dependencies.zod=3`.
    Sets,
    /// Asks a registry about the first.
    LooksUp,
    /// Asks about each.
    Shows,
    /// Searches for the first, and succeeds whatever it finds.
    Searches,
}

impl PackageUse {
    /// Whether the words after the package are that package's own arguments.
    pub fn starts_package(self) -> bool {
        matches!(self, Self::Runs | Self::MayFetch | Self::Creates)
    }
}

/// What a program lets the agent look at, which may be evidence of a package.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consults {
    Files,
    Pages,
    /// Repositories, named as GitHub's client names them.
    Github,
    /// Libraries, named as Context7's client names them.
    Context7,
}
