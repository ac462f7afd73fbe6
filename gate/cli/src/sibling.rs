//! The commands that belong to the larger programs, handed over as git does.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::{Result, bail};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show what enforcement would have blocked (tallygate-report)
    Report(Rest),
    /// Decide past calls again: what-if, history, suggestions (tallygate-replay)
    Replay(Rest),
    /// Run the gate over HTTP, or as an MCP proxy (tallygate-serve)
    Serve(Rest),
    /// Play a week of agent work through the gate, in a scratch folder
    Demo(Rest),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Rest {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

pub(crate) fn run(command: Command, home: Option<PathBuf>) -> Result<ExitCode> {
    let (name, folder, first, rest) = match command {
        Command::Report(rest) => ("tallygate-report", "report", None, rest),
        Command::Replay(rest) => ("tallygate-replay", "replay", None, rest),
        Command::Serve(rest) => ("tallygate-serve", "gate/serve", None, rest),
        Command::Demo(rest) => ("tallygate-replay", "replay", Some("demo"), rest),
    };
    let beside = std::env::current_exe().ok().map(|this| this.with_file_name(name));
    let mut sibling =
        process::Command::new(beside.filter(|path| path.exists()).unwrap_or(name.into()));
    let error =
        sibling.args(first).args(rest.args).envs(home.map(|dir| ("TALLYGATE_HOME", dir))).exec();
    if error.kind() == ErrorKind::NotFound {
        bail!(
            "{name} is not installed. In a checkout of Tallygate, run:\n  \
             cargo install --locked --path {folder}"
        );
    }
    bail!("{name} did not start: {error}")
}
