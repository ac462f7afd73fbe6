//! The commands that belong to the larger programs, handed over as git does.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::Result;
use tallygate_view::sibling;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show what enforcement would have blocked (tallygate-report)
    Report(ForwardedArgs),
    /// Decide past calls again: what-if, history, suggestions (tallygate-replay)
    Replay(ForwardedArgs),
    /// Run the gate over HTTP, or as an MCP proxy (tallygate-serve)
    Serve(ForwardedArgs),
    /// Play a week of agent work through the gate, in a scratch folder
    Demo(ForwardedArgs),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct ForwardedArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl ForwardedArgs {
    /// Becomes `program` with these arguments, and returns only if that does not start.
    pub(crate) fn hand_to(
        self,
        program: &mut process::Command,
        home: Option<PathBuf>,
    ) -> anyhow::Error {
        sibling::exec(program.args(self.args).envs(home.map(|dir| ("TALLYGATE_HOME", dir))))
    }
}

pub(crate) fn run(command: Command, home: Option<PathBuf>) -> Result<ExitCode> {
    let (name, first, rest) = match command {
        Command::Report(rest) => ("tallygate-report", None, rest),
        Command::Replay(rest) => ("tallygate-replay", None, rest),
        Command::Serve(rest) => ("tallygate-serve", None, rest),
        Command::Demo(rest) => ("tallygate-replay", Some("demo"), rest),
    };
    Err(rest.hand_to(sibling::command(name).args(first), home))
}
