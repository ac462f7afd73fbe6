//! `mode`, `suspend` and `resume`.

use std::process::ExitCode;

use anyhow::Result;
use tallygate_core::wildcard::like;
use tallygate_core::{Layer, Mode};
use tallygate_engine::Gate;

use crate::output::{current_folder, say, warn};
use crate::wiring;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Observe or enforce: everything, or the rules that match some patterns
    #[command(
        after_help = "Example:\n  tallygate mode enforce guard.privilege.sudo 'guard.git.*'\n  \
                            tallygate mode observe    (the way out: lifts every rule's enforcement)"
    )]
    Mode {
        /// `observe` or `enforce`. Without it, the mode is printed
        mode: Option<Mode>,
        /// Rules' ids, in which `*` stands for anything. All of them change, or none does
        #[arg(value_name = "RULE")]
        rules: Vec<String>,
    },
    /// Stop every call, in either mode, until `resume`
    #[command(after_help = "Example:\n  tallygate suspend")]
    Suspend,
    /// Lift a suspension
    #[command(after_help = "Example:\n  tallygate resume")]
    Resume,
}

pub(crate) fn run(command: Command, gate: &Gate) -> Result<ExitCode> {
    match command {
        Command::Mode { mode: None, .. } => say(gate.own_policy()?.settings().mode),
        Command::Mode { mode: Some(mode), rules } => set_mode(gate, mode, &rules)?,
        Command::Suspend => {
            let warnings = gate.set_suspended(true)?;
            say("Suspended: every call is stopped until `tallygate resume`.");
            warnings.iter().for_each(warn);
        }
        Command::Resume => {
            let warnings = gate.set_suspended(false)?;
            let still = suspension(gate);
            say(if still.is_some() { "Your own suspension is lifted." } else { "Resumed." });
            warnings.iter().chain(&still).for_each(warn);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn set_mode(gate: &Gate, mode: Mode, patterns: &[String]) -> Result<()> {
    let warnings = gate.set_mode(mode, patterns)?;
    let mut overruled: Vec<String> = match patterns {
        [] => Vec::from_iter(overruled(gate, mode, None)),
        _ => patterns.iter().filter_map(|it| overruled(gate, mode, Some(it))).collect(),
    };
    overruled.dedup();
    let done = match (mode, (!patterns.is_empty()).then(|| patterns.join(", "))) {
        (Mode::Observe, None) if !overruled.is_empty() => "Your own policy only observes.".into(),
        (Mode::Observe, None) => {
            "Observing: calls are judged and recorded, and none is stopped.".into()
        }
        (Mode::Enforce, None) if gate.failure_terms().is_managed => {
            "Your own policy enforces, beside the managed one.".into()
        }
        (Mode::Enforce, None) => "Enforcing. `tallygate mode observe` is the way back.".into(),
        (Mode::Observe, Some(pattern)) => format!("Observing {pattern}."),
        (Mode::Enforce, Some(pattern)) => {
            format!("Enforcing {pattern}, and the gate's own protection with it.")
        }
    };
    say(done);
    warnings.iter().for_each(warn);
    wiring::keep_in_step(gate).iter().for_each(warn);
    overruled.iter().for_each(warn);
    Ok(())
}

/// Says why a change of mode will have no effect, if something overrules it.
fn overruled(gate: &Gate, mode: Mode, pattern: Option<&str>) -> Option<String> {
    let here = current_folder().ok().and_then(|folder| gate.policy(&folder).ok());
    let project = here.as_ref().map(|here| here.project()).filter(|project| !project.is_empty());
    let project = project.map(|project| format!("{project}/.tallygate/policy.toml"));
    let enforces = here.as_ref().is_some_and(|here| here.enforces_anything());
    let names_a_rule =
        |pattern| here.iter().flat_map(|here| here.rules()).any(|rule| like(pattern, &rule.id));
    suspension(gate).or_else(|| match (mode, pattern, project) {
        (Mode::Observe, None, _) if gate.fails_closed() => Some(
            "the managed policy still enforces rules; only its administrator can change that"
                .into(),
        ),
        (Mode::Observe, None, Some(file)) if enforces => {
            Some(format!("{file} still enforces rules there"))
        }
        (Mode::Observe, None, _) => gate.managed_policies_elsewhere().first().map(|file| {
            format!("the managed policy {file} still stops calls wherever the environment names it")
        }),
        (Mode::Observe, Some(_), _) if gate.failure_terms().is_managed => {
            Some("what the managed policy enforces stays enforced".into())
        }
        (Mode::Observe, Some(pattern), _)
            if enforces && tallygate_policy::protects_the_gate(pattern) =>
        {
            Some("the self pack stays enforced for as long as any rule is".into())
        }
        (Mode::Enforce, _, Some(file)) if !enforces => {
            Some(format!("nothing is enforced here: {file} is trusted, and overrides this"))
        }
        (Mode::Enforce, Some(pattern), _) if !enforces => {
            Some(format!("nothing is enforced: {pattern} names no rule of the policy's `packs`"))
        }
        (Mode::Enforce, Some(pattern), _) if !names_a_rule(pattern) => {
            Some(format!("{pattern} names no rule of the policy's `packs`, so it changes nothing"))
        }
        _ => None,
    })
}

/// Whose file suspends the agent in this folder.
pub(crate) fn suspender(gate: &Gate) -> Option<Layer> {
    let here = current_folder().ok().and_then(|folder| gate.policy(&folder).ok());
    let own = gate.failure_terms();
    match &here {
        Some(_) if own.suspended => gate.own_policy().ok()?.suspended_by(),
        Some(here) => here.suspended_by().map(|_| Layer::Project),
        None => own.suspended.then_some(if own.is_managed { Layer::Managed } else { Layer::User }),
    }
}

fn suspension(gate: &Gate) -> Option<String> {
    let words = match suspender(gate)? {
        Layer::Managed => {
            "the managed policy still suspends the agent; only its administrator can change that"
        }
        Layer::User => "the agent is suspended, so every call is stopped; see `tallygate resume`",
        Layer::Project => {
            "this project's trusted policy suspends the agent, for as long as it says so"
        }
    };
    Some(words.to_owned())
}
