//! `uninstall`: the way out. It needs neither the policy, nor the store, nor room on the disk.

use std::process::ExitCode;

use anyhow::{Result, bail};
use tallygate_engine::Gate;
use tallygate_hosts::Host;
use tallygate_hosts::wiring::{Site, Wiring};
use tallygate_view::console::complain;

use super::{ScopeArgs, record, show, wiring_here};
use crate::output::{say, warn};

/// Take the hook out of every agent's settings; the policy and the receipts stay
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tallygate uninstall\n  tallygate uninstall --host codex --project\n\n\
                        With no option it undoes every `init`, in every project."
)]
pub(crate) struct Args {
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(help = format!("Only these, of {}; several with commas", Host::names()))]
    host: Vec<Host>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Show the files as they would be, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, gate: &Gate) -> Result<ExitCode> {
    let wiring = wiring_here(gate);
    let hosts = if args.host.is_empty() { Host::ALL } else { &args.host };
    let sites: Vec<Site> = match args.scope.chosen() {
        Some(scope) => hosts.iter().filter_map(|host| wiring.site(*host, scope).ok()).collect(),
        None => wiring.installed().into_iter().filter(|site| hosts.contains(&site.host)).collect(),
    };
    let (mut changed, mut failures) = (Vec::new(), 0);
    for site in &sites {
        match unwire(&wiring, site, args.dry_run) {
            Ok(was_wired) => changed.extend(was_wired.then_some(site)),
            Err(error) => {
                complain(error);
                failures += 1;
            }
        }
    }
    if changed.is_empty() && failures == 0 {
        say("Nothing to undo.");
    }
    if !args.dry_run {
        // Only now, so that a store that hangs cannot hold up the way out.
        changed.iter().for_each(|site| record::uninstall(gate, &wiring, site));
        tell_what_remains(&wiring, hosts);
    }
    if failures > 0 {
        bail!("the files above were left as they are, and may still hold the hook");
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether there was anything to take out.
fn unwire(wiring: &Wiring, site: &Site, dry_run: bool) -> Result<bool> {
    let plan = wiring.uninstall(site)?;
    let was_wired = !plan.changes().is_empty();
    if dry_run {
        show(&plan);
        return Ok(was_wired);
    }
    plan.apply()?;
    if was_wired {
        say(format_args!("Unwired {site}"));
    }
    Ok(was_wired)
}

fn tell_what_remains(wiring: &Wiring, hosts: &[Host]) {
    for wired in hosts.iter().flat_map(|host| wiring.wired(*host)) {
        let how = match wired.site.uninstall_command() {
            Some(command) => format!("`{command}` removes it"),
            None => "only the machine's administrator can change that".to_owned(),
        };
        warn(format_args!("the hook still runs from {}; {how}", wired.site.path.display()));
    }
}
