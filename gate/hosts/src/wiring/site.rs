//! Which files each host reads its hooks from.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Wiring, WiringError};
use crate::{Host, files};

/// Whom a settings file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    /// Everyone on the machine. Only its administrator changes it.
    Managed,
    User,
    Project,
    /// This user in this project. Only Claude Code has it.
    Local,
    /// A Claude Code settings file that enables Tallygate's plugin.
    Plugin,
}

/// One settings file of one host. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    pub host: Host,
    pub scope: Scope,
    pub path: PathBuf,
}

impl Wiring {
    /// The file that the hook is installed in.
    pub fn site(&self, host: Host, scope: Scope) -> Result<Site, WiringError> {
        let (user, project) = (self.folders.of(host), &self.project);
        let path = match (host, scope) {
            (Host::ClaudeCode | Host::Gemini, Scope::User) => user.join("settings.json"),
            (Host::Codex, Scope::User) => user.join("hooks.json"),
            (Host::Copilot, Scope::User) => user.join("hooks/tallygate.json"),
            (Host::ClaudeCode, Scope::Project) => project.join(".claude/settings.json"),
            (Host::Codex, Scope::Project) => project.join(".codex/hooks.json"),
            (Host::Gemini, Scope::Project) => project.join(".gemini/settings.json"),
            (Host::Copilot, Scope::Project) => project.join(".github/hooks/tallygate.json"),
            (Host::ClaudeCode, Scope::Local) => project.join(".claude/settings.local.json"),
            _ => {
                return Err(WiringError(format!(
                    "{} has no {scope} settings to install in",
                    host.title()
                )));
            }
        };
        Ok(Site { host, scope, path })
    }

    /// Every file that `host` takes hooks from here, the machine's first.
    pub(super) fn sites(&self, host: Host) -> Vec<Site> {
        let folder = self.folders.managed(host);
        let managed = match host {
            Host::ClaudeCode => {
                let main = vec![folder.join("managed-settings.json")];
                [main, json_files(&folder.join("managed-settings.d"))].concat()
            }
            Host::Codex => vec![folder.join("hooks.json")],
            Host::Gemini => vec![folder.join("settings.json")],
            Host::Copilot => json_files(&folder.join("policy.d")),
        };
        let mut sites: Vec<Site> =
            managed.into_iter().map(|path| Site { host, scope: Scope::Managed, path }).collect();
        for scope in [Scope::User, Scope::Project, Scope::Local] {
            // In the home folder, the project's settings are the user's.
            let is_new =
                |site: &Site| !sites.iter().any(|known| files::same(&known.path, &site.path));
            sites.extend(self.site(host, scope).ok().filter(is_new));
        }
        sites
    }
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Managed => "managed",
            Self::User => "user",
            Self::Project => "project",
            Self::Local => "local",
            Self::Plugin => "plugin",
        })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.host.title(), self.scope, self.path.display())
    }
}
