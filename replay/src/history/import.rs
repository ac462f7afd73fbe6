//! Taking past calls through the gate.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use chrono::Utc;
use tallygate_analysis::progress_bar;
use tallygate_core::disk::Workspace;
use tallygate_core::{Event, RecordedFacts};
use tallygate_engine::Gate;
use tallygate_engine::internal::{BulkStore, Options};
use tallygate_hosts::transcripts::{Fate, History, PastCall, PastSession};
use tallygate_receipts::Log;

/// The temporary folders of Linux and macOS, since a transcript does not name its own.
const TEMPORARY: [&str; 5] =
    ["/tmp", "/private/tmp", "/var/tmp", "/var/folders", "/private/var/folders"];

/// Judges every call of `history` into a new store in `folder`, and counts them by host.
pub(super) fn import(
    history: &mut History,
    gate: Gate,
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
        judge(&gate, session)?;
        bar.set_position(history.progress().0);
    }
    store.finish(Utc::now())?;
    Ok(hosts)
}

fn judge(gate: &Gate, session: PastSession) -> Result<()> {
    for PastCall { call, fate, output, .. } in session.calls {
        // A transcript tells nothing else about the disk, so every other question stays unknown.
        let started_around =
            call.started_in.as_ref().filter(|start| Path::new(&call.cwd).starts_with(start));
        let workspace = Workspace {
            project: started_around.unwrap_or(&call.cwd).clone(),
            home: session.home.clone(),
            temp: TEMPORARY.map(str::to_owned).into(),
            gate_home: format!("{}/.tallygate", session.home),
            ..Workspace::default()
        };
        let mut facts = RecordedFacts::default().with::<Workspace>("", workspace);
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
