//! `init`, `uninstall` and `doctor`: the hook's place in each host's settings.

mod doctor;
mod init;
mod record;
mod registries;
mod uninstall;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tallygate_engine::{Error, Gate, Home};
use tallygate_hosts::wiring::{Change, Enforcement, Plan, Scope, Site, Wiring};
use tallygate_hosts::{Folders, Host};

use crate::output::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(init::Args),
    Uninstall(uninstall::Args),
    Doctor(doctor::Args),
}

/// Which of a host's settings files is meant.
#[derive(clap::Args)]
#[group(multiple = false)]
struct ScopeArgs {
    /// This project's settings, not the user's
    #[arg(long)]
    project: bool,
    /// Claude Code's settings for this project that stay out of git
    #[arg(long)]
    local: bool,
}

impl ScopeArgs {
    fn chosen(&self) -> Option<Scope> {
        self.project.then_some(Scope::Project).or(self.local.then_some(Scope::Local))
    }
}

pub(crate) fn run(command: Command, gate: &Gate) -> Result<ExitCode> {
    match command {
        Command::Init(args) => init::run(&args, gate),
        Command::Uninstall(args) => uninstall::run(&args, gate),
        Command::Doctor(args) => doctor::run(&args, gate),
    }
}

/// Brings each host's `onFailure` in step with `gate.fails_closed()`. Returns warnings.
pub(crate) fn keep_in_step(gate: &Gate) -> Vec<String> {
    let (wiring, fails_closed) = (wiring_here(gate), gate.fails_closed());
    let warning = |site: &Site| {
        let plan = wiring.keep_in_step(site, fails_closed);
        match plan.and_then(|plan| plan.apply().map(|()| plan)) {
            Err(error) => {
                Some(format!("{}'s `onFailure` was not updated: {error}", site.host.title()))
            }
            Ok(plan) if plan.changes().is_empty() => None,
            Ok(_) => site.advice_after_a_change(),
        }
    };
    wiring.installed().iter().filter_map(warning).collect()
}

/// One line for each settings file that holds the hook.
pub(crate) fn wired(gate: &Gate) -> Vec<String> {
    let wiring = wiring_here(gate);
    Host::ALL
        .iter()
        .flat_map(|host| wiring.wired(*host))
        .map(|wired| wired.site.to_string())
        .collect()
}

fn enforcement(gate: &Gate) -> Enforcement {
    match (gate.fails_closed(), gate.failure_terms().is_managed) {
        (false, _) => Enforcement::Nothing,
        (true, false) => Enforcement::OwnRules,
        (true, true) => Enforcement::ManagedRules,
    }
}

fn wiring_here(gate: &Gate) -> Wiring {
    let home = gate.home();
    // The way out must work from a folder that has been deleted.
    let folder = std::env::current_dir().unwrap_or_else(|_| home.user_home().to_owned());
    Wiring::new(Folders::from_env(home.dir(), home.user_home()), &folder)
}

fn show(plan: &Plan) {
    for Change { path, text } in plan.changes() {
        match text {
            Some(text) => {
                let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
                say(format_args!("Would write {}:\n{}", path.display(), lines.join("\n")));
            }
            None => say(format_args!("Would remove {}", path.display())),
        }
    }
}

/// The gate in `gate_home`, or else the user's, which guards the settings wherever `init` puts them.
pub(crate) fn open_gate(gate_home: Option<PathBuf>) -> Result<Gate, Error> {
    let home = Home::from_env_or(gate_home)?;
    let moved = Folders::from_env(home.dir(), home.user_home()).moved();
    Ok(Gate::open(home.with_moved_settings(moved)))
}
