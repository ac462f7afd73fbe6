//! The what-if: how another policy would have judged the recorded calls.
//!
//! Most calls never ask about state, and are judged in parallel as they are read. The rest wait for
//! their turn in the fold, which rebuilds sessions and totals in order. Where state spans logs, that
//! turn comes once all logs are read.

mod actions;
mod answers;
mod attempt;
mod bodiless;
mod book;
mod candidate;
mod event;
mod fold;
mod judge;
mod keys;
mod lock_order;
mod reading;
mod routing;
mod sessions;
mod shelf;
mod spool;
mod summary;
mod sums;
mod witness;

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::Utc;
use tallygate_analysis::export::{Replays, ReplaysPart};
use tallygate_analysis::{People, Stores};
use tallygate_core::when::moment;
use tallygate_core::{Layer, Time};
use tallygate_policy::Source;
use tallygate_receipts::Step;
use tallygate_recheck::policies::{PolicyCache, read_source};
use tallygate_recheck::with_stack_to_decide;

use actions::Maker;
use candidate::Candidate;
use fold::Fold;
use judge::CallLine;
use reading::{Segment, TrialReader};
use routing::Router;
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
    /// Keep each log's totals by key apart, as laptops do, unless the logs shared their state
    #[arg(long, requires = "policy")]
    apart: bool,
}

tallygate_core::words! {
    /// How totals by key count across logs that did not share their state.
    enum Logs { Merged => "merged", Apart => "apart" }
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
    logs: Logs,
}

impl Scope {
    /// Calls that do not count still build state.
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
    let logs = if args.apart { Logs::Apart } else { Logs::Merged };
    let scope = Scope { since: args.since, shadowed: args.shadowed, logs };
    let what_if = try_out(&stores, candidate, scope, replays.as_ref().map(Replays::part))?;
    replays.map(Replays::finish).transpose()?;
    Ok(what_if)
}

/// What `policy_text` would have changed as the managed policy, beside each call's other layers.
/// Each machine counts for itself. `name` stands for the policy in the result and in errors.
pub fn managed_what_if(
    stores: &Stores,
    name: &str,
    policy_text: &str,
    since: Option<Time>,
) -> Result<WhatIf> {
    with_stack_to_decide(|| {
        let candidate = Candidate::new(Source::new(Layer::Managed, name, policy_text), false)?;
        try_out(stores, &candidate, Scope { since, shadowed: false, logs: Logs::Apart }, None)
    })
}

fn try_out(
    stores: &Stores,
    candidate: &Candidate,
    scope: Scope,
    rows: Option<ReplaysPart<'_>>,
) -> Result<WhatIf> {
    let merges = scope.logs == Logs::Merged;
    let mut router = Router::new(Fold::new(scope, rows), stores.are_several(), merges);
    let reader = TrialReader { candidate, trials: PolicyCache::default() };
    let (mut people, mut latest) = (People::default(), None);
    let integrity = stores.scan_and_export(&&reader, |_, step| match step {
        Step::Segment(Segment {
            log, imported, entries, unbroken, actors, latest_trial, ..
        }) => {
            latest = latest_trial.map(|(_, trial)| trial).or(latest.take());
            for (actor, origin) in actors {
                people.learn(stores, &log, &actor, origin);
            }
            router.take_segment((&log, imported), &unbroken, entries)
        }
        Step::End => {
            latest.take().inspect(|trial| router.fold().tally.note_changes(trial.changes()));
            router.end_log()
        }
    })?;
    let fold = router.finish()?;
    let logs = fold.counted_logs();
    fold.rows.map(ReplaysPart::finish).transpose()?;
    let name_of = |it: &Maker| people.name(stores, &it.log, &it.actor, it.person.as_deref());
    Ok(WhatIf::new(fold.tally, candidate.source(), logs, integrity, name_of))
}
