//! `wrap` and `unwrap`: the proxy's place before each server in an MCP client's settings.

mod document;
mod edit;
mod plan;
mod proxy;
mod remote;
mod report;
mod wrapped;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, bail};
use plan::{Fate, Plan, Step};
use proxy::{HOME_VARIABLES, Proxy};
use tallygate_engine::Gate;

use crate::keys::command::Format;
use crate::tell;

const AFTER_HELP: &str = "\
Example:
  tallygate-serve wrap ~/.cursor/mcp.json .vscode/mcp.json
  tallygate-serve unwrap ~/.cursor/mcp.json --only notion

The exit code is 1 if a server had to be left alone, and 2 if a file could not be changed.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// A client's settings, in JSON or TOML
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change only this server; may be repeated
    #[arg(long, value_name = "NAME", allow_hyphen_values = true, conflicts_with = "except")]
    only: Vec<String>,
    /// Change all servers but this one; may be repeated
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    except: Vec<String>,
    /// Tell what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// How to print the result
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Wrap,
    Unwrap,
}

impl Args {
    fn chooses(&self, server: &str) -> bool {
        let is_among = |names: &[String]| names.iter().any(|name| name == server);
        (self.only.is_empty() || is_among(&self.only)) && !is_among(&self.except)
    }
}

pub(crate) fn run(
    direction: Direction,
    args: &Args,
    gate: &Gate,
    has_home_option: bool,
) -> Result<ExitCode> {
    let has_home_variable = env::var_os(HOME_VARIABLES[0]).is_some_and(|it| !it.is_empty());
    let proxy = Proxy::of(gate, has_home_option || has_home_variable)?;
    let mut seen = BTreeSet::new();
    let distinct = args.files.iter().filter(|file| seen.insert(real_path(file)));
    let mut files: Vec<(&Path, Result<Plan>)> =
        distinct.map(|file| (file.as_path(), Plan::of(file, direction, args, &proxy))).collect();

    // A misspelt `--except` would change the very server that was to be spared.
    let is_listed = |name: &&String| steps_of(&files).any(|step| step.name == **name);
    if let Some(name) = args.only.iter().chain(&args.except).find(|name| !is_listed(name)) {
        report::tell_errors(&files);
        bail!("no server is called {name}, so nothing was changed");
    }
    if !args.dry_run {
        for (_, plan) in &mut files {
            if let Ok(Err(error)) = plan.as_ref().map(Plan::apply) {
                *plan = Err(error);
            }
        }
        // Only now, so that a store that hangs cannot hold up the way out.
        for (file, plan) in &files {
            plan.iter().for_each(|plan| record(gate, direction, file, plan));
        }
    }
    report::print(&files, direction, args)?;
    let has_finding = steps_of(&files).any(|step| step.result == Fate::LeftAlone);
    let has_failed = files.iter().any(|(_, plan)| plan.is_err());
    Ok(ExitCode::from(if has_failed { 2 } else { u8::from(has_finding) }))
}

fn steps_of<'p>(files: &'p [(&Path, Result<Plan>)]) -> impl Iterator<Item = &'p Step> {
    files.iter().flat_map(|(_, plan)| plan).flat_map(|plan| &plan.servers)
}

fn real_path(file: &Path) -> PathBuf {
    fs::canonicalize(file).unwrap_or_else(|_| file.to_owned())
}

/// The change has names of its own, since audits take `init` and `uninstall` to be about the hook.
fn record(gate: &Gate, direction: Direction, file: &Path, plan: &Plan) {
    let changed: Vec<_> =
        plan.servers.iter().filter(|it| it.is_change()).map(Step::label).collect();
    if changed.is_empty() {
        return;
    }
    let change = match direction {
        Direction::Wrap => "wrap",
        Direction::Unwrap => "unwrap",
    };
    let detail = format!("{}: {}", real_path(file).display(), changed.join(", "));
    if let Err(error) = gate.record_change(change, &detail) {
        tell(format_args!("the change has no receipt yet, and will be recorded as a gap: {error}"));
    }
}
