//! The words by which an entry steers the reader in `gate/shell`.

use serde::{Deserialize, Serialize};

/// What a program prints.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prints {
    Nothing,
    /// The lines that it is given, or some of them, as they are.
    Input,
    /// What it picks from its input, so that a complaint in that may be lost.
    Selection,
    /// How much its input holds.
    Count,
    /// Nothing of its input that could be read back, as a hash.
    Digest,
    Download,
}

/// A reader in `gate/shell`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reader {
    Builtin,
    /// Its output can be told from its arguments.
    KnownOutput,
    Shell,
    Powershell,
    Python,
    Javascript,
    /// Its first operand is JavaScript.
    JavascriptOperand,
    Perl,
    Find,
    Xargs,
    Fd,
    Parallel,
    Yq,
    Awk,
    Make,
    Just,
    /// Its operands name scripts of the nearest `package.json`.
    RunAll,
    Printenv,
    Dd,
    SshKeygen,
    ApplyPatch,
    Copy,
    Install,
    Move,
    Link,
    /// It copies, and `host:path` is elsewhere.
    RemoteCopy,
    Rsync,
    /// Some of its subcommands upload files.
    CloudClient,
    Tar,
    Zip,
    Unzip,
    SevenZip,
    Compressor,
    Sql,
    Mysql,
    Sqlite,
    Mongo,
    Redis,
    /// Git itself, whose aliases and branches are followed.
    Git,
    /// A subcommand of git that can throw work away, or shows files.
    GitSubcommand,
    GitAdd,
}
