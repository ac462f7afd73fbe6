//! Taking past calls through the gate.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use chrono::Utc;
use tallygate_analysis::progress_bar;
use tallygate_core::disk::{Kind, Workspace};
use tallygate_core::{Call, Event, RecordedFacts};
use tallygate_engine::Gate;
use tallygate_engine::internal::{BulkStore, Options};
use tallygate_hosts::transcripts::{Fate, History, PastCall, PastSession};
use tallygate_policy::Policy;
use tallygate_receipts::Log;

use super::branches::paths_taken_for_branches;

/// The temporary folders of Linux and macOS, since a transcript does not name its own.
const TEMPORARY: [&str; 5] =
    ["/tmp", "/private/tmp", "/var/tmp", "/var/folders", "/private/var/folders"];

/// Judges every call of `history` into a new store in `folder`, and counts them by host.
pub(super) fn import(
    history: &mut History,
    gate: Gate,
    policy: &Policy,
    folder: &Path,
) -> Result<BTreeMap<&'static str, u64>> {
    let store = BulkStore::open(Log::at(folder).imported())?;
    let mut gate = gate.with_store(store.clone()).in_hindsight();
    let own_name = gate.person().to_owned();

    let mut hosts = BTreeMap::new();
    let bar = progress_bar("Judging", history.progress().1);
    while let Some(session) = history.next() {
        *hosts.entry(session.host.name()).or_default() += session.calls.len() as u64;
        let is_own = Path::new(&session.home) == gate.home().user_home();
        let person =
            if is_own { &own_name } else { session.home.rsplit('/').next().unwrap_or_default() };
        let end = session.calls.last().map(|last| last.call.at).unwrap_or_default();
        gate = gate.with_identity(person, "imported").with_clock(move || end);
        judge(&gate, policy, session)?;
        bar.set_position(history.progress().0);
    }
    store.finish(Utc::now())?;
    Ok(hosts)
}

/// A transcript tells nothing else about the disk, so every other question stays unknown.
fn workspace_facts(call: &Call, home: &str) -> RecordedFacts {
    let started_around =
        call.started_in.as_ref().filter(|start| Path::new(&call.cwd).starts_with(start));
    let workspace = Workspace {
        project: started_around.unwrap_or(&call.cwd).clone(),
        home: home.to_owned(),
        temp: TEMPORARY.map(str::to_owned).into(),
        gate_home: format!("{home}/.tallygate"),
        ..Workspace::default()
    };
    RecordedFacts::default().with::<Workspace>("", workspace)
}

fn judge(gate: &Gate, policy: &Policy, session: PastSession) -> Result<()> {
    let facts_of = |past: &PastCall| {
        let facts = workspace_facts(&past.call, &session.home);
        let branches = paths_taken_for_branches(past, &session.calls, policy, &facts);
        branches.iter().fold(facts, |facts, path| facts.with::<Kind>(path, Kind::Absent))
    };
    let facts: Vec<RecordedFacts> = session.calls.iter().map(facts_of).collect();
    for (PastCall { call, fate, output, .. }, mut facts) in session.calls.into_iter().zip(facts) {
        let mut options = Options::default();
        options.facts = Some(&mut facts);
        gate.check_with(&call, options);
        if matches!(fate, Fate::Succeeded | Fate::Failed) {
            gate.try_note(&Event::Outcome(session.host.outcome(
                call,
                fate == Fate::Succeeded,
                output,
            )))?;
        }
    }
    gate.try_note(&Event::SessionEnd { session: session.id, cwd: String::new() })?;
    Ok(())
}
