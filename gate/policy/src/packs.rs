//! The built-in packs and routes. They are policy text like any other.

/// What `packs` may name.
pub(crate) const NAMES: &[&str] =
    &["guard", "infra", "self", "tiers", "trust", "evidence", "company"];
pub(crate) const DEFAULT: &[&str] = &["guard", "infra", "self"];
/// Guards the gate itself, so it is loaded whatever `packs` says.
pub(crate) const SELF: &str = "self";
/// The gate's own rules.
pub(crate) const GATE: &str = "gate";

pub(crate) struct PackFile {
    /// From this crate's `packs` folder.
    pub(crate) path: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! files {
    ($($path:literal,)+) => {
        &[$(PackFile { path: $path, text: include_str!(concat!("../packs/", $path)) }),+]
    };
}

/// A pack is `NAME.toml`, or the files in the folder `NAME`.
#[rustfmt::skip]
pub(crate) const FILES: &[PackFile] = files![
    "company.toml",
    "evidence/families.toml",
    "evidence/rules.toml",
    "evidence/sensitive.toml",
    "gate.toml",
    "tiers.toml",
    "trust.toml",
    "guard/code.toml",
    "guard/commits.toml",
    "guard/mcp.toml",
    "guard/processes.toml",
    "guard/repository.toml",
    "guard/secrets.toml",
    "guard/shown.toml",
    "guard/startup.toml",
    "guard/system.toml",
    "guard/volumes.toml",
    "guard/work.toml",
    "infra/cloud.toml",
    "infra/data.toml",
    "infra/hosted.toml",
    "infra/remote.toml",
    "infra/requests.toml",
    "self.toml",
];

pub(crate) const ROUTES: &str =
    concat!(include_str!("../routes.toml"), include_str!("../server_tools.toml"));

impl PackFile {
    pub(crate) fn pack(&self) -> &'static str {
        self.path.split(['.', '/']).next().unwrap_or_default()
    }
}

/// Whether a rule's id, or a pattern of them, lies in the pack by which the gate protects itself.
/// No policy can give a rule of its own such an id.
pub fn protects_the_gate(id: &str) -> bool {
    of_rule(id) == SELF
}

/// The pack that a rule's id, or a pattern of them, starts with.
pub(crate) fn of_rule(id: &str) -> &str {
    id.split('.').next().unwrap_or_default()
}
