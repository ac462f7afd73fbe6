//! `policy`: checking, testing, showing, comparing and trusting policies.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::Utc;
use clap::Subcommand;
use serde_json::{Value, json};
use tallygate_core::{Layer, Mode};
use tallygate_engine::{Error, Gate};
use tallygate_policy::{Policy, Problem, SettingInfo, Severity, Source};
use tallygate_search::PolicyCommand;
use tallygate_view::page::listing;

use crate::output::{self, FINDING, FormatFlag, say, say_json};

/// Check, test, show, compare or trust a policy
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report what is wrong with a policy, with line and column
    #[command(after_help = "Example:\n  tallygate policy check candidate.toml")]
    Check(FileArgs),
    /// Run the examples inside each rule, and the policy's scenarios
    #[command(
        after_help = "Example:\n  tallygate policy test datasets/policies/payment-budget.toml"
    )]
    Test(FileArgs),
    #[command(flatten)]
    Read(PolicyCommand),
    /// Trust this project's policy as it is now, which merges it into your own
    #[command(after_help = "Example:\n  less .tallygate/policy.toml && tallygate policy trust")]
    Trust {
        /// A folder of the project [default: the current one]
        folder: Option<PathBuf>,
    },
    /// Print the JSON Schema of a policy file, for editors
    #[command(after_help = "Example:\n  tallygate policy schema > policy.schema.json")]
    Schema,
    Import(crate::import::Args),
}

#[derive(clap::Args)]
struct FileArgs {
    /// A policy file to take on its own [default: every layer that applies here]
    file: Option<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
}

pub(crate) fn run(args: Args, gate: &Gate) -> Result<ExitCode> {
    let is_fine = match args.command {
        Command::Check(chosen) => check(&chosen, gate)?,
        Command::Test(chosen) => test(&chosen.sources(gate)?, chosen.format),
        Command::Read(PolicyCommand::Show(args)) if !args.is_of_a_stored_policy() => {
            let chosen = FileArgs { file: args.policy, format: args.format };
            show(&chosen.sources(gate)?, chosen.format).map(|()| true)?
        }
        Command::Read(command) => return command.run_or_hand_over(Some(gate.home().dir().into())),
        Command::Trust { folder } => trust(folder.as_deref(), gate).map(|()| true)?,
        Command::Import(args) => return crate::import::run(&args, gate),
        Command::Schema => {
            say_json(&tallygate_policy::json_schema());
            true
        }
    };
    Ok(if is_fine { ExitCode::SUCCESS } else { FINDING.into() })
}

impl FileArgs {
    fn sources(&self, gate: &Gate) -> Result<Vec<Source>> {
        match &self.file {
            Some(file) => {
                let read = |opened| Source::read(Layer::User, file.to_string_lossy(), opened);
                let source = File::open(file).and_then(read);
                Ok(vec![source.with_context(|| format!("cannot read {}", file.display()))?])
            }
            None => {
                let folder = output::current_folder()?;
                match gate.policy(&folder) {
                    // What is left of such a file would load, and is not what the gate goes by.
                    Err(loss @ (Error::PolicyVanished(_) | Error::PolicyIncomplete { .. })) => {
                        Err(loss.into())
                    }
                    _ => Ok(gate.sources(&folder)?),
                }
            }
        }
    }
}

fn check(chosen: &FileArgs, gate: &Gate) -> Result<bool> {
    let sources = chosen.sources(gate)?;
    let problems = Policy::check(&sources, Utc::now());
    let errors = problems.iter().filter(|problem| problem.severity == Severity::Error).count();
    let files: Vec<&str> = sources.iter().map(|source| source.path.as_str()).collect();
    if chosen.file.is_none() && problems.is_empty() {
        // A project's file that cannot be read is not among the sources.
        gate.policy(&output::current_folder()?)?.warnings(Utc::now()).iter().for_each(output::warn);
    }
    if chosen.format.is_json() {
        say_json(&json!({ "valid": errors == 0, "files": files, "problems": problems }));
        return Ok(errors == 0);
    }
    say_problems(&problems);
    say(match (errors, &files[..]) {
        (0, []) => "There is no policy file, so the built-in default applies.".to_owned(),
        (0, _) => format!(
            "{}: valid, {}",
            files.join(", "),
            counted(Policy::load(&sources)?.rules().len(), "rule")
        ),
        _ => format!("The policy does not load: {}", counted(errors, "error")),
    });
    Ok(errors == 0)
}

fn test(sources: &[Source], format: FormatFlag) -> bool {
    let report = Policy::test(sources, Utc::now());
    let passed = report.as_ref().is_ok_and(|report| report.failures.is_empty());
    match (report, format.is_json()) {
        (Ok(report), true) => {
            let mut object = json!(report);
            object["passed"] = passed.into();
            say_json(&object);
        }
        (Err(error), true) => say_json(&json!({ "passed": false, "failures": error.problems() })),
        (Ok(report), false) => {
            say_problems(&report.failures);
            if !report.untested.is_empty() {
                say(format_args!(
                    "Without both `hits` and `passes`: {}",
                    report.untested.join(", ")
                ));
            }
            let (examples, scenarios) =
                (counted(report.examples, "example"), counted(report.scenarios, "scenario"));
            let outcome = if passed {
                "all passed".to_owned()
            } else {
                format!("{} failed", report.failures.len())
            };
            say(format_args!("{examples} and {scenarios}: {outcome}"));
        }
        (Err(error), false) => say_problems(error.problems()),
    }
    passed
}

fn show(sources: &[Source], format: FormatFlag) -> Result<()> {
    let policy = Policy::load(sources)?;
    let (settings, rules, warnings) =
        (Policy::overview(sources), policy.rules(), policy.warnings(Utc::now()));
    if format.is_json() {
        let file = |source: &Source| json!({ "layer": source.layer, "path": source.path, "trusted": source.trusted });
        let layers: Vec<Value> = sources.iter().map(file).collect();
        let mode = policy.settings().mode;
        say_json(
            &json!({ "mode": mode, "layers": layers, "settings": settings, "rules": rules, "warnings": warnings }),
        );
        return Ok(());
    }
    warnings.iter().for_each(output::warn);
    for source in sources {
        let standing = match (source.layer, source.trusted) {
            (Layer::Project, true) => " (trusted, so merged into the user's)",
            (Layer::Project, false) => {
                " (not trusted, so it can only tighten what another layer enforces)"
            }
            _ => "",
        };
        say(format_args!("{:<8} {}{standing}", source.layer.as_str(), source.path));
    }
    if sources.is_empty() {
        say("There is no policy file, so the built-in default applies.");
    }
    for of_layer in settings.chunk_by(|a, b| a.layer == b.layer) {
        let layer = of_layer[0].layer;
        say(format_args!("\nThe {} layer", layer.as_str()));
        say(listing(
            ["SETTING", "FROM", "VALUE"],
            &of_layer.iter().map(setting_row).collect::<Vec<_>>(),
        ));
        say("");
        let rows = rules.iter().filter(|rule| rule.layer == layer).map(|rule| {
            let mode = rule.mode.map_or("off", Mode::as_str);
            [rule.id.clone(), mode.to_owned(), rule.verdict.to_string(), rule.description.clone()]
        });
        say(listing(["RULE", "MODE", "VERDICT", "STOPS"], &rows.collect::<Vec<_>>()));
    }
    Ok(())
}

fn setting_row(setting: &SettingInfo) -> [String; 3] {
    let from = setting.from.map_or("default", Layer::as_str);
    let from = if setting.ignored { format!("{from}, ignored") } else { from.to_owned() };
    let value = match (&setting.value, &setting.value["constraint"]) {
        (_, Value::Array(rules)) => counted(rules.len(), "rule"),
        (Value::String(text), _) => text.clone(),
        (value, _) => value.to_string(),
    };
    [setting.key.clone(), from, value]
}

fn trust(folder: Option<&Path>, gate: &Gate) -> Result<()> {
    let folder = folder.unwrap_or(Path::new("."));
    let folder =
        folder.canonicalize().with_context(|| format!("cannot find {}", folder.display()))?;
    let file = gate.trust_project(&folder.to_string_lossy())?;
    say(format_args!("Trusted {} as it is now. Any change to it ends the trust.", file.display()));
    Ok(())
}

fn say_problems(problems: &[Problem]) {
    problems.iter().for_each(|problem| say(format_args!("{problem}\n")));
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
