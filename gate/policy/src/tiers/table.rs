//! The `[tiers]` table of a policy.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex_lite::Regex;
use serde::Deserialize;
use tallygate_core::Time;

use super::Rating;
use crate::document::Item;
use crate::expr::compile_regex;
use crate::format::Key;
use crate::format::Shape::{self, Bool, Date, List, Map, Several, Short, Text, Word};
use crate::glob;
use crate::problem::Flaw;

pub(super) const KEY: Key =
    Key::optional("tiers", Shape::Table(&[KEYS]), "The settings of the tiers pack");

const TIER: Shape = Word(&["read", "internal", "draft", "external", "irreversible"]);

#[rustfmt::skip]
const KEYS: &[Key] = &[
    Key::optional("default", TIER, "The tier of a tool that has no other; external by default"),
    Key::optional("tools", Map(&TIER), "The tier of each tool, by its name or by a prefix that ends in *"),
    Key::optional("families", Map(&TIER), "The tier of each family, in the place of the built-in table"),
    Key::optional("commands", Map(&TIER), "Regular expressions, each with the tier to which it raises a command"),
    Key::optional("guarded", Several(&Text), "Globs of the files whose change is irreversible"),
    Key::optional("skip_prompt", Bool, "Whether the host is told to run an allowlisted call without asking"),
    Key::optional("allow", List(&Short(&[ALLOWANCE])), "An entry of the allowlist"),
];

#[rustfmt::skip]
const ALLOWANCE: &[Key] = &[
    Key::required("command", Text, "An anchored glob, matched against each parsed command"),
    Key::optional("folder", Text, "An anchored glob for the folder in which it runs"),
    Key::optional("expires", Date, "From this moment it no longer applies; a date means its start in UTC"),
    Key::optional("approver", Text, "Who answers for it"),
    Key::optional("note", Text, "Why it is safe"),
];

tallygate_core::words! {
    /// How far the effects of a call reach. Ordered by severity.
    #[derive(Default)]
    pub enum Tier {
        Read => "read",
        Internal => "internal",
        Draft => "draft",
        #[default]
        External => "external",
        Irreversible => "irreversible",
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Table {
    default: Tier,
    tools: BTreeMap<String, Tier>,
    families: Option<BTreeMap<String, Tier>>,
    pub(super) commands: BTreeMap<String, Tier>,
    pub(super) guarded: Vec<String>,
    pub(super) skip_prompt: bool,
    pub(super) allow: Vec<Allowance>,
    #[serde(skip)]
    regexes: OnceLock<Vec<Result<Regex, String>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Allowance {
    pub(super) command: String,
    pub(super) folder: Option<String>,
    pub(super) expires: Option<Time>,
    pub(super) approver: String,
    pub(super) note: String,
}

impl Table {
    /// One for each of the `commands`.
    pub(super) fn regexes(&self) -> &[Result<Regex, String>] {
        self.regexes.get_or_init(|| self.commands.keys().map(|it| compile_regex(it)).collect())
    }

    /// The tier before anything raises it.
    pub(super) fn tier_of(&self, tool: &str, family: &str) -> Rating {
        let leads = |name: &str| name.strip_suffix('*').is_some_and(|stem| tool.starts_with(stem));
        let prefixes = self.tools.iter().filter(|(name, _)| leads(name));
        let named = self.tools.get_key_value(tool).or(prefixes.max_by_key(|(name, _)| name.len()));
        let of_family = match (&self.families, family) {
            (Some(own), _) => own.get(family).copied(),
            (None, "file_read" | "search") => Some(Tier::Read),
            (None, "file_write" | "agent" | "housekeeping") => Some(Tier::Internal),
            (None, _) => None,
        };
        match (named, of_family) {
            (Some((name, tier)), _) => (*tier, format!("the policy says so of {name}")),
            (None, Some(tier)) => (tier, format!("the policy says so of the family {family}")),
            (None, None) => (self.default, format!("the policy gives {tool} no other")),
        }
    }
}

/// Finds the names and patterns that could never match.
pub(crate) fn check(policy: &Item, flaws: &mut Vec<Flaw>) {
    for (name, item) in policy.table("tiers.tools") {
        if name.strip_suffix('*').unwrap_or(name).contains('*') {
            flaws.push(Flaw::error(item.key_span, "a tool's name may have a `*` only at its end"));
        }
    }
    for (pattern, item) in policy.table("tiers.commands") {
        flaws.extend(compile_regex(pattern).err().map(|fault| Flaw::error(item.key_span, fault)));
        if pattern.contains('\u{8}') {
            let flaw = Flaw::error(item.key_span, r"between double quotes, \b is a backspace");
            flaws.push(flaw.help("write the pattern between single quotes"));
        }
    }
    for item in policy.list("tiers.guarded") {
        let fault = glob::validate(item.as_text().unwrap_or_default()).err();
        flaws.extend(fault.map(|fault| Flaw::error(item.span, fault)));
    }
}
