//! Every command, and which module carries it out.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};
use tallygate_view::page::Format;

use crate::{
    allow, approvals, audit, evidence, explain, fleet, hook, output, policy, sibling, status,
    switches, trust, wiring,
};

/// The id of the `--format` that [`parser`] adds.
const ADDED_FORMAT: &str = "added-format";
const AFTER_HELP: &str = "\
Example:
  tallygate init           wire Claude Code, observing only
  tallygate report         see what enforcement would have stopped
  tallygate mode enforce   start stopping it

Exit codes: 0 fine, 1 a finding, 2 could not run.";

/// Judges every tool call of an AI agent, and writes a receipt for each.
#[derive(Parser)]
#[command(name = "tallygate", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The gate's own folder [default: $TALLYGATE_HOME, or ~/.tallygate]
    #[arg(long, global = true, value_name = "DIR", display_order = 100)]
    home: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Wiring(wiring::Command),
    Status(status::Args),
    #[command(flatten)]
    Switch(switches::Command),
    Explain(explain::Args),
    #[command(flatten)]
    Search(Box<tallygate_search::Command>),
    #[command(flatten)]
    Approval(approvals::Command),
    Allow(allow::Args),
    Override(evidence::OverrideArgs),
    Policy(policy::Args),
    Trust(trust::Args),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Sibling(sibling::Command),
    Fleet(fleet::Args),
    Hook(hook::Args),
    /// Print a shell's completions
    #[command(after_help = "Example:\n  tallygate completions zsh > ~/.zfunc/_tallygate")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Gives `--format` to the commands that only act and say so. Their JSON is what they say.
fn parser() -> clap::Command {
    let format = Arg::new(ADDED_FORMAT).long("format").value_name("FORMAT").default_value("text");
    let format = format.value_parser(output::text_or_json()).ignore_case(true);
    let add = |cli: clap::Command, name| cli.mut_subcommand(name, |command| command.arg(&format));
    let acting = ["init", "uninstall", "mode", "suspend", "resume", "allow", "override"];
    acting
        .into_iter()
        .fold(Cli::command(), add)
        .mut_subcommand("policy", |policy| add(policy, "trust"))
}

pub(crate) fn run() -> Result<ExitCode> {
    let matches = parser().get_matches();
    let cli = Cli::from_arg_matches(&matches)?;
    let mut levels = std::iter::successors(Some(&matches), |outer| Some(outer.subcommand()?.1));
    if levels.any(|level| matches!(level.try_get_one(ADDED_FORMAT), Ok(Some(Format::Json)))) {
        output::capture_as_json(|| carry_out(cli))
    } else {
        carry_out(cli)
    }
}

fn carry_out(Cli { command, home }: Cli) -> Result<ExitCode> {
    let gate = || crate::wiring::open_gate(home.clone());
    match command {
        Command::Wiring(command) => wiring::run(command, &gate()?),
        Command::Status(args) => status::run(&args, &gate()?),
        Command::Switch(command) => switches::run(command, &gate()?),
        Command::Explain(args) => explain::run(args, &gate()?),
        Command::Search(command) => command.run_or_hand_over(home),
        Command::Approval(command) => approvals::run(command, &gate()?),
        Command::Allow(args) => allow::run(args, &gate()?),
        Command::Override(_) => evidence::run_override(&gate()?),
        Command::Policy(args) => policy::run(args, &gate()?),
        Command::Trust(args) => trust::run(args),
        Command::Audit(command) => audit::run(command, &gate()?),
        Command::Sibling(command) => sibling::run(command, home),
        Command::Fleet(args) => fleet::run(args, home),
        Command::Hook(args) => Ok(hook::run(args.host, home)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut parser(), "tallygate", &mut script);
            output::say(String::from_utf8(script)?.trim_end());
            Ok(ExitCode::SUCCESS)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacking_an_example(command: &clap::Command) -> Vec<String> {
        let help =
            command.get_after_help().or(command.get_after_long_help()).map(ToString::to_string);
        // These hand `--help` on to the program that they start.
        let has_one =
            help.is_some_and(|help| help.contains("Example")) || command.is_disable_help_flag_set();
        let own = (!has_one && !command.has_subcommands()).then(|| command.get_name().to_owned());
        command.get_subcommands().flat_map(lacking_an_example).chain(own).collect()
    }

    #[test]
    fn every_command_has_help_with_an_example() {
        parser().debug_assert();
        assert_eq!(lacking_an_example(&Cli::command()), Vec::<String>::new());
    }
}
