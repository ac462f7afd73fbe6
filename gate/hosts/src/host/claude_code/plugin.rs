//! The hook as Claude Code's plugin runs it.

use serde_json::{Value, json};

use crate::wiring::{HookCommand, Plugin, Scope, Settings, Site, Wired};

pub(super) const PLUGIN: Plugin =
    Plugin { enabled_in, uninstall: "claude plugin uninstall tallygate" };

/// Whether these settings switch the plugin on or off, from any marketplace.
pub(super) fn switch_in(settings: &Value) -> Option<bool> {
    let plugins = settings["enabledPlugins"].as_object()?.iter();
    plugins
        .filter(|(name, _)| name.starts_with("tallygate@"))
        .filter_map(|(_, on)| on.as_bool())
        .max()
}

fn enabled_in(sites: &[Site]) -> Option<Wired> {
    let (managed, own): (Vec<&Site>, Vec<&Site>) =
        sites.iter().partition(|site| site.scope == Scope::Managed);
    let mut by_precedence = managed.into_iter().chain(own.into_iter().rev());
    let (site, on) =
        by_precedence.find_map(|site| Some((site, switch_in(&Settings::peek(&site.path))?)))?;
    let command = HookCommand::of(&json!({ "command": "tallygate hook" })).filter(|_| on)?;
    Some(Wired {
        site: Site { scope: Scope::Plugin, ..site.clone() },
        // The plugin's script looks for the program in Cargo's folder too.
        written: format!("PATH=\"$PATH:$HOME/.cargo/bin\" {}", command.line()),
        command,
    })
}
