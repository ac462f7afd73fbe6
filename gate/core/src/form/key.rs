//! The keys of a route, which say what a tool's arguments mean.

use serde::{Deserialize, Serialize};

/// One entry under a key of a route: `reads = ["a", "b"]` has two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteKey<'a> {
    pub role: Role,
    /// An argument's name, with a dot before each name inside it. For a setting, its value.
    pub name: &'a str,
    /// Whether a policy's own route gives it. Nothing else is known of such a tool, so the name
    /// matches in any letter case, and a value of the wrong kind makes the call unreadable.
    pub is_from_policy: bool,
}

impl<'a> RouteKey<'a> {
    pub fn built_in(role: Role, name: &'a str) -> Self {
        Self { role, name, is_from_policy: false }
    }

    /// The field of the input in which the argument lies.
    pub fn field(&self) -> &'a str {
        self.name.split('.').next().unwrap_or_default()
    }
}

/// The roles that some keys have.
#[derive(Clone, Copy, Debug)]
pub struct Roles(u64);

impl Roles {
    pub fn of(keys: &[RouteKey<'_>]) -> Self {
        const { assert!((Role::Guessed as u32) < u64::BITS) };
        Self(keys.iter().fold(0, |roles, key| roles | 1 << key.role as u8))
    }

    #[inline]
    pub fn holds(self, role: Role) -> bool {
        self.0 >> role as u8 & 1 == 1
    }
}

/// The keys, by their names in a policy. The policy format describes each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    When,

    Command,
    CommandLines,
    Arguments,
    Keystrokes,
    Sql,
    /// An argument that a template under `runs` names. No route gives it.
    Operand,
    Folder,
    Reads,
    ReadsMatching,
    Copies,
    Lists,
    Searches,
    Globs,
    Filters,
    Writes,
    Edits,
    Appends,
    Creates,
    Deletes,
    Patch,
    Handed,
    HandedIfAbsolute,

    Part,
    Pattern,
    Literal,
    IgnoreCase,
    OutputMode,
    NamesOnly,

    Content,
    OldText,
    NewText,
    Replacements,
    Withhold,
    AfterLine,
    BeforeLine,
    WithholdBesidePath,
    /// A name that a file's path usually has, in any tool. No route gives it.
    Path,

    Url,
    UrlsIn,
    Library,
    RepositoryOwner,
    Repository,
    Branch,
    Server,
    Background,

    // These are settings, and name no argument.
    AlwaysReads,
    AlwaysIgnoresCase,
    SearchesIgnored,
    DeletesWorktreeIn,
    Powershell,
    Watches,
    ReportsFailure,
    Runs,
    Statement,
    MayBeNoShell,
    /// The keys were chosen by the name of an MCP server's tool. No route gives it.
    Guessed,
}

impl Role {
    /// Whether the call's effects are worked out from the argument, so that a receipt must keep it.
    #[inline]
    pub fn shapes_effects(self) -> bool {
        use Role::{Arguments, Branch, Folder, Pattern, When};
        self.names_files()
            || self.is_switch()
            || self.holds_code()
            || matches!(self, When | Arguments | Folder | Pattern | Branch)
    }

    /// Whether the argument may only choose how the tool works, and so may hold any kind of value.
    pub fn is_switch(self) -> bool {
        use Role::{IgnoreCase, Literal, NamesOnly, Operand, OutputMode, Part};
        matches!(self, Part | Literal | IgnoreCase | OutputMode | NamesOnly | Operand)
    }

    pub fn holds_code(self) -> bool {
        matches!(self, Self::Command | Self::CommandLines | Self::Keystrokes | Self::Sql)
    }

    pub fn names_files(self) -> bool {
        use Role::{Copies, Filters, Globs, Handed, Lists, Reads, ReadsMatching, Searches};
        self.changes_files()
            || matches!(self, Reads | ReadsMatching | Copies | Handed | Self::HandedIfAbsolute)
            || matches!(self, Lists | Searches | Globs | Filters)
    }

    pub fn changes_files(self) -> bool {
        self.writes_files() || self == Self::Deletes
    }

    pub fn writes_files(self) -> bool {
        matches!(self, Self::Writes | Self::Edits | Self::Appends | Self::Creates | Self::Patch)
    }

    /// Whether the argument holds text that receipts leave out.
    pub fn holds_content(self) -> bool {
        use Role::{Content, NewText, OldText, Replacements, Withhold};
        matches!(self, Content | OldText | NewText | Replacements | Withhold)
    }

    pub fn is_setting(self) -> bool {
        use Role::{AlwaysIgnoresCase, AlwaysReads, DeletesWorktreeIn, Guessed, MayBeNoShell};
        use Role::{Powershell, ReportsFailure, Runs, SearchesIgnored, Statement, Watches};
        matches!(self, AlwaysReads | DeletesWorktreeIn | Powershell | Watches | ReportsFailure)
            || matches!(self, AlwaysIgnoresCase | Runs | Statement | MayBeNoShell | Guessed)
            || self == SearchesIgnored
    }
}
