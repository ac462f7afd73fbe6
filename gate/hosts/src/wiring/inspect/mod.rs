//! The ways in which a hook that looks wired does not fire, most of them silent.

mod claude;
mod codex;
mod copilot;
mod entry;
mod gemini;
mod schema;

use std::fmt::Display;
use std::path::Path;

pub(crate) use claude::switches_gate_off;
use serde::Serialize;

use super::notes::Notes;
use super::{Scope, Settings, Site, Wired, Wiring};
use crate::Host;

/// Something wrong with a host's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// A permanent name for its kind, such as `hooks-disabled`.
    pub id: &'static str,
    pub severity: Severity,
    pub what: String,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    Warning,
    /// Calls go ungated, or are stopped for no reason.
    Problem,
}

impl Flaw {
    fn problem(id: &'static str, place: &Path, what: impl Display, remedy: impl Display) -> Self {
        let what = format!("{}: {what}", place.display());
        Self { id, severity: Severity::Problem, what, remedy: remedy.to_string() }
    }

    fn warning(id: &'static str, place: &Path, what: impl Display, remedy: impl Display) -> Self {
        Self { severity: Severity::Warning, ..Self::problem(id, place, what, remedy) }
    }
}

/// The files of one host that exist and parse.
type Files = [(Site, Settings)];

impl Wiring {
    /// What keeps the hook of `host` from gating every call in this project. No program is run.
    pub fn inspect(&self, host: Host, fails_closed: bool) -> Vec<Flaw> {
        let (notes, wired) = (Notes::read(&self.folders), self.wired(host));
        let (mut flaws, mut files) = (Vec::new(), Vec::new());
        for site in self.sites(host) {
            let holds_the_hook = wired.iter().any(|wired| wired.site == site);
            let was_wired = notes.about(&site.path).is_some();
            match Settings::open(&site.path, host) {
                Ok(settings) if holds_the_hook => {
                    flaws.extend(entry::flaws(self, &site, &settings, fails_closed));
                    files.push((site, settings));
                }
                Ok(settings) => {
                    let gone = || {
                        Flaw::problem(
                            "hook-removed",
                            &site.path,
                            "the hook is gone from it",
                            rewire(&site),
                        )
                    };
                    flaws.extend(was_wired.then(gone));
                    files.push((site, settings));
                }
                Err(error) => flaws.push(Flaw {
                    id: "unreadable-settings",
                    severity: if was_wired || wired.is_empty() {
                        Severity::Problem
                    } else {
                        Severity::Warning
                    },
                    what: error.to_string(),
                    remedy: format!(
                        "Mend the file; until then {} runs no hook from it",
                        host.title()
                    ),
                }),
            }
        }
        if !wired.is_empty() {
            flaws.extend(match host {
                Host::ClaudeCode => claude::flaws(self, &files, &wired),
                Host::Codex => codex::flaws(self, &files),
                Host::Gemini => gemini::flaws(self, &files, &wired),
                Host::Copilot => copilot::flaws(self, &files, &wired),
            });
            flaws.extend(twice(&wired));
        }
        flaws
    }

    /// Whether `host` is wired here, or was once.
    pub fn expects(&self, host: Host) -> bool {
        let notes = Notes::read(&self.folders);
        !self.wired(host).is_empty()
            || self.sites(host).iter().any(|site| notes.about(&site.path).is_some())
    }
}

fn disabled(place: &Path, how: impl Display) -> Flaw {
    Flaw::problem(
        "hooks-disabled",
        place,
        format_args!("{how}, so the hook does not run"),
        "Remove that setting",
    )
}

/// Claude Code and Gemini run equal commands once. The others run each.
fn twice(wired: &[Wired]) -> Option<Flaw> {
    let (first, rest) = wired.split_first()?;
    let merges = matches!(first.site.host, Host::ClaudeCode | Host::Gemini);
    let second = rest.iter().find(|other| {
        !merges || other.command != first.command || other.site.scope == Scope::Plugin
    })?;
    let what =
        format!("the hook also runs from {}, so each call counts twice", first.site.path.display());
    Some(Flaw::warning("wired-twice", &second.site.path, what, "Keep one of the two"))
}

fn rewire(site: &Site) -> String {
    let flag = match site.scope {
        Scope::Managed => return "Ask the machine's administrator to mend it".into(),
        Scope::Project => " --project",
        Scope::Local => " --local",
        Scope::User | Scope::Plugin => "",
    };
    format!("Run `tallygate init --host {}{flag}`", site.host)
}
