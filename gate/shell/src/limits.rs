//! How much is read before a command counts as unreadable. `docs/guard.md` lists these too.

/// Characters in a command.
pub(crate) const MAX_LENGTH: usize = 200_000;

/// Levels of substitutions, groups, wrappers and function calls.
pub(crate) const MAX_DEPTH: usize = 64;

/// Commands that are followed, counting each turn of a loop.
pub(crate) const MAX_COMMANDS: usize = 4_000;

/// Words that one word's braces expand to.
pub(crate) const MAX_BRACE_WORDS: usize = 10_000;

/// Bytes that all expansions together make.
pub(crate) const MAX_EXPANDED: usize = 8 << 20;

/// Files and folders that a call touches.
pub(crate) const MAX_TARGETS: usize = 10_000;

/// Bytes in a path. No system opens a longer one.
pub(crate) const MAX_PATH: usize = 4_096;

/// Turns of nested `for` loops that are followed one by one. Past that, the variable is unknown.
pub(crate) const MAX_TURNS: usize = 128;

/// Folders that the shell may be in. Past that, its folder is unknown.
pub(crate) const MAX_FOLDERS: usize = 16;

/// Matches of a glob that are listed one by one. Past that, the glob stands for them.
pub(crate) const MAX_MATCHES: usize = 64;

/// Scripts and recipes that one call starts itself.
pub(crate) const MAX_SCRIPT_STARTS: usize = 128;

/// Levels of scripts and recipes that start one another.
pub(crate) const MAX_SCRIPT_DEPTH: usize = 12;

/// Files that one start of a script leads to.
pub(crate) const MAX_SCRIPT_FILES: usize = 128;

/// Bytes that the effects of all of a call's scripts take in its receipt.
pub(crate) const MAX_SCRIPT_EFFECTS: usize = 64 << 10;

/// The archives that are opened for one glob.
pub(crate) const MAX_ARCHIVES: usize = 4;

/// Hosts that are listed one by one. Past that, one that cannot be told stands for the rest.
pub(crate) const MAX_HOSTS: usize = 64;
