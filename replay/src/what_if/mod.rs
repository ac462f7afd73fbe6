//! The what-if: how another policy would have judged the recorded calls.
//!
//! Most calls never ask about their session, and are judged in parallel as they are read. The rest
//! wait for their turn in the fold, which rebuilds each session's state in order.

mod actions;
mod bodiless;
mod candidate;
mod judge;
mod sessions;
mod summary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use chrono::Utc;
use tallygate_analysis::export::{Replayed, Replays, ReplaysPart};
use tallygate_analysis::{People, Stores};
use tallygate_core::record::{OutcomeRecord, SessionEvent, SessionRecord};
use tallygate_core::when::moment;
use tallygate_core::{Layer, NoAnswer, Time};
use tallygate_policy::{STACK_BYTES, Source};
use tallygate_receipts::{Body, Kind, Reader, Receipt, Step, Store};
use tallygate_recheck::policies::{PolicyCache, StorePolicies, read_source};
use tallygate_recheck::stored::{Gone, StoredCall};
use tallygate_recheck::with_stack_to_decide;
use tallygate_view::body::{self, Origin};

use actions::Maker;
use candidate::{Candidate, Trial};
use judge::{CallLine, Comparison};
use sessions::{EvidenceReader, Sessions, ShortPseudonym};
use summary::Tally;
pub use summary::WhatIf;

#[derive(clap::Args)]
#[command(next_help_heading = "What-if", about = None, long_about = None)]
pub(crate) struct Args {
    /// Decide under this policy, in the place of the user's own of the time
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The file takes the place of the managed policy instead
    #[arg(long, requires = "policy")]
    managed: bool,
    /// Follow each session as if every rule were enforced, whatever the file's modes
    #[arg(long, requires = "policy")]
    enforce: bool,
    /// Count only calls from this time on: 12h, 7d, 4w, a date (UTC) or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Utc::now()), requires = "policy")]
    since: Option<Time>,
    /// Count only calls that were recorded beside a shadow policy
    #[arg(long, requires = "policy")]
    shadowed: bool,
}

impl Args {
    pub(crate) fn candidate(&self) -> Result<Option<Candidate>> {
        let layer = if self.managed { Layer::Managed } else { Layer::User };
        let load = |file| Candidate::new(read_source(layer, file)?, self.enforce);
        self.policy.as_deref().map(load).transpose()
    }
}

/// Which calls count.
#[derive(Clone, Copy)]
struct Scope {
    since: Option<Time>,
    shadowed: bool,
}

impl Scope {
    /// Calls that do not count still build their session's state.
    fn counts(self, line: &CallLine) -> bool {
        self.since.is_none_or(|since| line.at >= since) && (line.shadowed || !self.shadowed)
    }
}

pub(crate) fn run(
    mut stores: Stores,
    candidate: &Candidate,
    args: &Args,
    parquet: Option<&Path>,
) -> Result<WhatIf> {
    let mut replays = None;
    if let Some(dir) = parquet {
        stores = stores.exporting(dir, false)?;
        replays = Some(Replays::new(dir, &candidate.run_name(), stores.backend()?)?);
    }
    let scope = Scope { since: args.since, shadowed: args.shadowed };
    let what_if = try_out(&stores, candidate, scope, replays.as_ref().map(Replays::part))?;
    replays.map(Replays::finish).transpose()?;
    Ok(what_if)
}

/// What `policy_text` would have changed as the managed policy, beside each call's other layers.
/// `name` stands for the policy in the result and in errors.
pub fn managed_what_if(
    stores: &Stores,
    name: &str,
    policy_text: &str,
    since: Option<Time>,
) -> Result<WhatIf> {
    with_stack_to_decide(|| {
        let candidate = Candidate::new(Source::new(Layer::Managed, name, policy_text), false)?;
        try_out(stores, &candidate, Scope { since, shadowed: false }, None)
    })
}

fn try_out(
    stores: &Stores,
    candidate: &Candidate,
    scope: Scope,
    rows: Option<ReplaysPart<'_>>,
) -> Result<WhatIf> {
    let mut fold =
        SessionReplay { scope, sessions: Sessions::default(), tally: Tally::default(), rows };
    let reader = TrialReader { candidate, trials: PolicyCache::default() };
    let (mut people, mut latest) = (People::default(), None);
    let integrity = stores.scan_and_export(&&reader, |_, step| {
        match step {
            Step::Segment(Segment { log, events, actors, latest_trial, .. }) => {
                latest = latest_trial.or(latest.take());
                for (actor, origin) in actors {
                    people.learn(stores, &log, &actor, origin);
                }
                for (session, event) in events {
                    fold.take(&log, session, event)?;
                }
            }
            Step::End => {
                // A session never continues in another log.
                fold.sessions = Sessions::default();
                latest.take().inspect(|trial| fold.tally.note_changes(trial.changes()));
            }
        }
        Ok(())
    })?;
    let SessionReplay { tally, rows, .. } = fold;
    rows.map(ReplaysPart::finish).transpose()?;
    let name_of = |it: &Maker| people.name(stores, &it.log, &it.actor, it.person.as_deref());
    Ok(WhatIf::new(tally, candidate.source(), integrity, name_of))
}

struct TrialReader<'a> {
    candidate: &'a Candidate,
    trials: PolicyCache<Trial>,
}

struct Segment<'a> {
    trials: StorePolicies<'a, Trial>,
    log: String,
    imported: bool,
    events: Vec<(ShortPseudonym, Event)>,
    /// Each person's pseudonym, with the origin of their first call that has a body.
    actors: BTreeMap<String, Option<Origin>>,
    latest_trial: Option<Arc<Trial>>,
}

enum Event {
    /// A call that is judged, with its maker if the gate would have acted otherwise.
    Comparison(Box<Comparison>, Option<Box<Maker>>),
    /// A call that needs its session's state.
    Waiting(CallLine, Arc<Trial>, Box<[u8]>, Box<Maker>),
    Outcome(Box<OutcomeRecord>, Time),
    Turn(SessionEvent, Time),
    /// Something happened in the session, and what it was is no longer on record.
    Lost,
}

impl<'a> Reader for &'a TrialReader<'a> {
    type Segment = Segment<'a>;
    type Error = anyhow::Error;
    const STACK_BYTES: usize = STACK_BYTES;

    fn begin(&self, store: &Store) -> Segment<'a> {
        Segment {
            trials: self.trials.of(store),
            log: String::new(),
            imported: false,
            events: Vec::new(),
            actors: BTreeMap::new(),
            latest_trial: None,
        }
    }

    fn visit(
        &self,
        segment: &mut Segment<'a>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        if segment.log.is_empty() {
            segment.log = receipt.log.to_string();
        }
        segment.imported |= receipt.details().imported;
        let event = match receipt.kind {
            Kind::Call => Some(self.call(segment, receipt, body)?),
            Kind::Outcome => {
                body::parse(body.bytes()).map(|record| Event::Outcome(record, receipt.at))
            }
            Kind::Session => body::parse(body.bytes())
                .map(|record: SessionRecord| Event::Turn(record.event, receipt.at)),
            // A carry sums up calls whose bodies are gone, so another policy cannot judge them.
            Kind::Carry => None,
            _ => return Ok(()),
        };
        let session = sessions::key(receipt.session.as_deref().unwrap_or_default());
        segment.events.push((session, event.unwrap_or(Event::Lost)));
        Ok(())
    }
}

impl Segment<'_> {
    fn note_actor(&mut self, receipt: &Receipt<'_>, body: Body<'_>) {
        let actor = receipt.actor.as_deref().unwrap_or_default();
        if self.actors.get(actor).is_none_or(|known| known.is_none() && body.bytes().is_some()) {
            self.actors.insert(actor.to_owned(), body::parse(body.bytes()));
        }
    }
}

impl TrialReader<'_> {
    fn call(
        &self,
        segment: &mut Segment<'_>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<Event> {
        segment.note_actor(receipt, body);
        let mut line = CallLine::of(receipt);
        line.imported = segment.imported;
        let (trials, make) = (&mut segment.trials, |recorded| self.candidate.in_place_of(recorded));
        let trial = match receipt.policy.as_deref() {
            Some(hash) => trials.get(hash, make)?,
            None => Some(self.candidate.alone()),
        };
        if receipt.policy.is_some() && trial.is_some() {
            segment.latest_trial.clone_from(&trial);
        }
        let stored = StoredCall::of(body);
        let maker = || {
            Box::new(Maker {
                log: receipt.log.to_string(),
                actor: receipt.actor.as_deref().unwrap_or_default().to_owned(),
                person: stored.as_ref().ok().map(|stored| stored.person.to_string()),
            })
        };
        let judged = |comparison: Comparison| {
            let maker = comparison.grounds.is_some().then(maker);
            Event::Comparison(Box::new(comparison), maker)
        };
        let (stored, trial) = match (&stored, trial) {
            (Ok(stored), Some(trial)) => (stored, trial),
            (Ok(_), None) => return Ok(judged(Comparison::gone(line, Gone::Missing, None))),
            (Err(why), trial) => {
                let grounds = trial.and_then(|trial| bodiless::new_action(line, receipt, &trial));
                return Ok(judged(Comparison::gone(line, *why, grounds)));
            }
        };
        let shadow = stored.shadow.as_ref().map(|shadow| trials.get(&shadow.policy, make));
        line.shadowed = shadow.is_some();
        line.evidence_reader = match shadow.transpose()?.flatten() {
            Some(shadow) if shadow.evidence_was_watched => Some(EvidenceReader::Shadow),
            _ => trial.evidence_was_watched.then_some(EvidenceReader::Policy),
        };

        let mut needs_session = false;
        let comparison = Comparison::new(line, stored, &trial, &mut |name: &str, subject: &str| {
            needs_session = true;
            Err(NoAnswer::unknown(name, subject))
        });
        Ok(match body.bytes().filter(|_| needs_session) {
            Some(bytes) => Event::Waiting(line, trial, bytes.into(), maker()),
            None => judged(comparison),
        })
    }
}

/// Judges the calls that need their session's state, which must be done in order.
struct SessionReplay<'a> {
    scope: Scope,
    sessions: Sessions,
    tally: Tally,
    rows: Option<ReplaysPart<'a>>,
}

impl SessionReplay<'_> {
    fn take(&mut self, log: &str, key: ShortPseudonym, event: Event) -> Result<()> {
        let session = self.sessions.get(key)?;
        let counterfactual = session.has_diverged;
        let (mut comparison, maker) = match event {
            Event::Comparison(comparison, maker) => {
                session.note_call(&comparison, &comparison);
                (*comparison, maker)
            }
            Event::Waiting(line, trial, body, maker) => {
                let stored = body::parse(Some(&body)).unwrap_or_default();
                (session.judge(line, &stored, &trial), Some(maker))
            }
            Event::Outcome(record, at) => {
                session.note_outcome(&record, at);
                return Ok(());
            }
            Event::Turn(event, at) => return self.sessions.turn(key, &event, at),
            Event::Lost => {
                session.lose_track();
                return Ok(());
            }
        };
        if !self.scope.counts(&comparison.line) {
            return Ok(());
        }
        if let Some(rows) = &mut self.rows {
            let mut row = Replayed::new(
                log,
                comparison.line.seq,
                comparison.line.at,
                comparison.change.as_str(),
            );
            (row.recorded, row.counterfactual) = (Some(comparison.line.verdict), counterfactual);
            (row.at_least, row.at_most) =
                (Some(comparison.now.at_least), Some(comparison.now.at_most));
            (row.policy, row.missing_facts) = (comparison.policy.as_deref(), &comparison.missing);
            rows.push(&row)?;
        }
        if let Some((maker, grounds)) = maker.zip(comparison.grounds.take()) {
            self.tally.actions.add(*maker, *grounds);
        }
        self.tally.add(log, comparison, counterfactual);
        Ok(())
    }
}
