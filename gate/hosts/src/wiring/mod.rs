//! Putting the hook into a host's settings, taking it out, and finding out whether it will fire.

mod command;
mod deny_list;
mod entries;
mod inspect;
mod notes;
mod plan;
mod plugin;
mod settings;
mod site;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub use command::HookCommand;
pub(crate) use inspect::switches_gate_off;
pub use inspect::{Flaw, Severity};
use notes::Notes;
pub use plan::{Change, Install, Plan};
use settings::Settings;
pub use site::{Scope, Site};

use crate::{Folders, Host, files};

/// The hosts' settings, as they apply in one project.
#[derive(Clone, Debug)]
pub struct Wiring {
    folders: Folders,
    project: PathBuf,
}

/// A settings file that runs the hook before each call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wired {
    pub site: Site,
    pub command: HookCommand,
    /// The shell line as the file has it, which may hold `~` or a variable.
    pub written: String,
}

/// Why a host's settings could not be read or changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WiringError(String);

impl WiringError {
    fn at(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

impl Wiring {
    /// For the repository around `folder`, or else for `folder` itself.
    pub fn new(folders: Folders, folder: &Path) -> Self {
        // A home that is kept in git is not the project of everything in it.
        let mut around = folder.ancestors().take_while(|outer| *outer != folders.user);
        let project = around.find(|outer| outer.join(".git").exists()).unwrap_or(folder).to_owned();
        Self { folders, project }
    }

    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    /// The files that run the hook for `host` in this project.
    pub fn wired(&self, host: Host) -> Vec<Wired> {
        let sites = self.sites(host);
        let plugin = (host == Host::ClaudeCode).then(|| plugin::enabled(&sites)).flatten();
        sites.into_iter().filter_map(Wired::at).chain(plugin).collect()
    }

    /// The files in which this gate's hook is the user's to change: the user's own, those of every
    /// project that was wired from here, and this project's if they name this gate's home.
    pub fn installed(&self) -> Vec<Site> {
        let mut sites: Vec<Site> = Notes::read(&self.folders).sites().cloned().collect();
        for site in Host::ALL.into_iter().flat_map(|host| self.sites(host)) {
            let names_this_home = |wired: Wired| wired.command.names_home(&self.folders.gate);
            let ours = match site.scope {
                Scope::User => true,
                Scope::Project | Scope::Local => {
                    Wired::at(site.clone()).is_some_and(names_this_home)
                }
                Scope::Managed | Scope::Plugin => false,
            };
            if ours && !sites.iter().any(|known| files::same(&known.path, &site.path)) {
                sites.push(site);
            }
        }
        sites
    }

    /// Whether `command` writes to this gate's home, as far as it says.
    pub fn is_this_gate(&self, command: &HookCommand) -> bool {
        command.home().is_none() || command.names_home(&self.folders.gate)
    }
}

impl Wired {
    pub(crate) fn at(site: Site) -> Option<Self> {
        let settings = Settings::open(&site.path, site.host).ok()?;
        let found = entries::before_a_call(&settings.value, site.host).next()?;
        let line = found.entry["command"].as_str().filter(|_| found.entry["args"].is_null());
        let written = line.map_or_else(|| found.command.line(), str::to_owned);
        Some(Self { site, command: found.command, written })
    }
}
