//! Taking past calls through the gate.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_analysis::progress_bar;
use tallygate_core::disk::{Kind, Workspace};
use tallygate_core::{Call, Event, RecordedFacts, Time};
use tallygate_engine::Gate;
use tallygate_engine::internal::{BulkStore, Options};
use tallygate_hosts::Host;
use tallygate_hosts::transcripts::{Fate, History, PastCall, PastSession};
use tallygate_policy::Policy;
use tallygate_receipts::Log;

use super::branches::paths_taken_for_branches;
use super::by_time::ByTime;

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

    let mut by_time = (!policy.keyed_totals().is_empty()).then(ByTime::new).transpose()?;
    let mut hosts = BTreeMap::new();
    let bar = progress_bar("Judging", history.progress().1);
    while let Some(session) = history.next() {
        *hosts.entry(session.host.name()).or_default() += session.calls.len() as u64;
        let is_own = Path::new(&session.home) == gate.home().user_home();
        let person =
            if is_own { &own_name } else { session.home.rsplit('/').next().unwrap_or_default() };
        let mut latest = Time::MIN_UTC;
        for step in steps_of(person.to_owned(), session, policy) {
            latest = latest.max(step.call.at);
            match &mut by_time {
                Some(by_time) => by_time.push(latest, &step)?,
                None => gate = step.take(gate)?,
            }
        }
        bar.set_position(history.progress().0);
    }
    for step in by_time.into_iter().flat_map(ByTime::sorted) {
        gate = step?.take(gate)?;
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

/// A past call, with all that the gate is told of it.
#[derive(Serialize, Deserialize)]
struct Step {
    host: String,
    person: String,
    call: Call,
    facts: RecordedFacts,
    /// Whether it succeeded, if it ran.
    succeeded: Option<bool>,
    output: Value,
    /// The id of the session, if this is its last call.
    ends: Option<String>,
}

fn steps_of(person: String, session: PastSession, policy: &Policy) -> impl Iterator<Item = Step> {
    let facts_of = |past: &PastCall| {
        let facts = workspace_facts(&past.call, &session.home);
        let branches = paths_taken_for_branches(past, &session.calls, policy, &facts);
        branches.iter().fold(facts, |facts, path| facts.with::<Kind>(path, Kind::Absent))
    };
    let facts: Vec<RecordedFacts> = session.calls.iter().map(facts_of).collect();
    let PastSession { host, id, calls, .. } = session;
    let left = (0..calls.len()).rev();
    calls.into_iter().zip(facts).zip(left).map(move |((past, facts), left)| Step {
        host: host.name().to_owned(),
        person: person.clone(),
        call: past.call,
        facts,
        succeeded: matches!(past.fate, Fate::Succeeded | Fate::Failed)
            .then_some(past.fate == Fate::Succeeded),
        output: past.output,
        ends: (left == 0).then(|| id.clone()),
    })
}

impl Step {
    fn take(self, gate: Gate) -> Result<Gate> {
        let Self { host, person, call, mut facts, succeeded, output, ends } = self;
        let now = call.at;
        let gate = gate.with_identity(person, "imported").with_clock(move || now);
        let mut options = Options::default();
        options.facts = Some(&mut facts);
        gate.check_with(&call, options);
        if let Some((host, succeeded)) = Host::named(&host).zip(succeeded) {
            gate.try_note(&Event::Outcome(host.outcome(call, succeeded, output)))?;
        }
        if let Some(session) = ends {
            gate.try_note(&Event::SessionEnd { session, cwd: String::new() })?;
        }
        Ok(gate)
    }
}
