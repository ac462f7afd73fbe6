//! Both ways to override the evidence pack, and the ledgers as `status` shows them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tallygate_core::evidence::Noted;
use tallygate_core::{Time, text};
use tallygate_engine::{Gate, Session};
use tallygate_hosts::Host;
use tallygate_hosts::transcripts::Origin;

use crate::output::{brief, current_folder, say, warn};

const SHOWN_SESSIONS: usize = 3;
const TRANSCRIPT_LAG: Duration = Duration::from_secs(2);

/// Suspend the evidence pack, and rules with `settled_by = "override"`, for 15 minutes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate override\n\n\
                        It holds for every session. In Claude Code, a prompt with `hook override` at\n\
                        the start of a line does the same for that session alone.")]
pub(crate) struct OverrideArgs {}

pub(crate) fn run_override(gate: &Gate) -> Result<ExitCode> {
    let until = gate.override_evidence().context("the override was not granted")?;
    say(format_args!(
        "The evidence pack is suspended for 15 minutes, until {}.",
        until.format("%H:%M UTC")
    ));
    let rules = gate.policy(&current_folder()?).map(|policy| policy.rules());
    if rules.is_ok_and(|rules| !rules.iter().any(|rule| rule.recourse.override_lifts)) {
        warn("the policy for this folder has no rule that the override lifts");
    }
    Ok(ExitCode::SUCCESS)
}

/// The text of the prompt `id`, if a person wrote it. `turn` is the prompt that is being answered.
pub(crate) fn typed_prompt(
    host: Host,
    transcript: &Path,
    id: &str,
    turn: Option<&str>,
) -> Option<String> {
    let deadline = Instant::now() + TRANSCRIPT_LAG;
    loop {
        match host.recorded_prompt(transcript, id) {
            Some(prompt) => return (prompt.origin == Origin::Person).then_some(prompt.text),
            // The client writes its transcript in batches, so a quick first call can outrun it.
            None if turn == Some(id) && Instant::now() < deadline => {
                thread::sleep(TRANSCRIPT_LAG / 40)
            }
            None => return None,
        }
    }
}

/// The sessions that hold evidence or an override, the latest first: as text, and as JSON fields.
pub(crate) fn ledgers(gate: &Gate, now: Time) -> Result<(String, Value)> {
    let mut sessions = if gate.home().store_dir().exists() { gate.sessions()? } else { Vec::new() };
    let for_all = sessions
        .iter()
        .find(|session| session.id() == "*")
        .and_then(|all| all.overridden_until(now));
    let latest = |session: &Session| {
        session.ledger().current(now).map(|noted| noted.at).max().max(session.overridden_until(now))
    };
    sessions.retain(|session| session.id() != "*" && latest(session).is_some());
    sessions.sort_by_cached_key(|session| Reverse(latest(session)));

    let left = |until: Time| format!("override for {} more", brief(until - now));
    let mut lines: Vec<String> =
        for_all.map(|until| format!("{}, in every session", left(until))).into_iter().collect();
    for session in sessions.iter().take(SHOWN_SESSIONS) {
        let overridden = session.overridden_until(now).map(|until| format!(", {}", left(until)));
        lines.push(format!(
            "session {}{}",
            text::one_line(session.id(), 40),
            overridden.unwrap_or_default()
        ));
        lines.extend(held(session, now).map(|noted| {
            format!("  {}, from {}, {} ago", noted.key, noted.source, brief(now - noted.at))
        }));
    }
    if sessions.len() > SHOWN_SESSIONS {
        lines.push(format!(
            "and {} earlier sessions; see `--format json`",
            sessions.len() - SHOWN_SESSIONS
        ));
    }
    let as_json = |session: &Session| {
        let evidence: Vec<Value> = held(session, now).map(noted_as_json).collect();
        json!({ "session": session.id(), "override_until": session.overridden_until(now), "evidence": evidence })
    };
    let ledgers: Vec<Value> = sessions.iter().map(as_json).collect();
    let text = if lines.is_empty() { "none yet".to_owned() } else { lines.join("\n") };
    Ok((text, json!({ "override_until": for_all, "ledgers": ledgers })))
}

/// Each piece of evidence that the session holds, once, however many layers hold it.
fn held(session: &Session, now: Time) -> impl Iterator<Item = Noted<'_>> {
    let mut seen = BTreeSet::new();
    session.ledger().current(now).filter(move |noted| seen.insert(noted.key))
}

fn noted_as_json(noted: Noted<'_>) -> Value {
    let (prefix, subject) = noted.key.split_once(':').unwrap_or_default();
    let (kind, ecosystem) =
        if prefix == "docs" { ("docs", None) } else { ("registry", Some(prefix)) };
    json!({ "kind": kind, "ecosystem": ecosystem, "subject": subject, "source": noted.source, "at": noted.at })
}
