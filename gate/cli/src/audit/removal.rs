//! `erase` and `prune`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_core::Time;
use tallygate_engine::Gate;
use tallygate_receipts::{Log, Receipt, Retention};
use tallygate_view::NamedSessions;

use super::{counted, imports, moment};
use crate::output::{FINDING, FormatFlag, say, say_json};

/// Remove the commands, paths and names of a session, or of old calls. The chain still verifies
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
#[command(
    after_help = "Example:\n  tallygate erase --session 6f1c0a52-77e3-4b0e-9d44-0c2b6e1f8a90\n  \
                        tallygate erase --older-than 90d --dry-run"
)]
pub(crate) struct EraseArgs {
    /// The session's whole id, or its pseudonym in the chain. May be repeated
    #[arg(long, value_name = "ID", group = "which", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Vec<String>,
    /// Only what is older than this: 90d, a date (UTC) or an RFC 3339 time
    #[arg(long, visible_alias = "before", value_name = "WHEN", group = "which", value_parser = cut_off)]
    older_than: Option<Time>,
    #[command(flatten)]
    common: RemovalFlags,
}

/// Remove what is older than the policy's `[receipts]` table keeps. Nothing, until that is set
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate prune --dry-run")]
pub(crate) struct PruneArgs {
    #[command(flatten)]
    common: RemovalFlags,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct RemovalFlags {
    /// Say what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatFlag,
}

/// Somebody who means six months must not erase all but six minutes.
fn cut_off(text: &str) -> Result<Time, &'static str> {
    if text.trim().ends_with(['m', 'M']) {
        return Err("`m` could be minutes or months: write 30min, or 180d");
    }
    moment(text)
}

pub(super) fn erase(args: &EraseArgs, gate: &Gate) -> Result<ExitCode> {
    retention(gate)?;
    let (log, imports) = (gate.home().log(), imports::find(gate));
    let mut sessions = NamedSessions::new(&args.session);
    if !imports.is_empty() && !args.session.is_empty() {
        imports.iter().chain([&log]).try_for_each(|log| sessions.learn_ids(log))?;
    }
    let picks = args.picks(&log, &mut sessions);
    let mut erasure = match args.common.dry_run {
        true => log.would_erase(picks)?,
        false => gate.upkeep(|upkeep| upkeep.erase(gate.person(), picks))?,
    };
    let mut imported = 0;
    for import in &imports {
        let picks = args.picks(import, &mut sessions);
        imported += imports::erase(import, gate, args.common.dry_run, picks)?;
    }
    erasure.erased += imported;

    let mut bodies = counted(erasure.erased, "body", "bodies");
    if imported > 0 {
        bodies += &format!(", {imported} of them imported");
    }
    let recorded = erasure.receipt.map(|seq| format!("; receipt {seq} records it"));
    let words = match erasure.erased {
        0 if args.session.is_empty() => "No body is that old.".into(),
        0 => "No body belongs to that session: it is unknown, or erased already.".into(),
        _ if args.common.dry_run => format!("This would erase {bodies}."),
        _ => format!(
            "Erased {bodies}{}.\n\
             The next `ship` removes any that were shipped. Bundles, exports and backups are \
             copies: erase those too.",
            recorded.unwrap_or_default()
        ),
    };
    let mut result = json!(erasure);
    result["imported"] = imported.into();
    args.common.conclude(result, &words);
    // A mistyped id must not pass for an erasure.
    let unmatched = erasure.erased == 0 && !args.session.is_empty();
    Ok(if unmatched { FINDING.into() } else { ExitCode::SUCCESS })
}

impl EraseArgs {
    fn picks(
        &self,
        log: &Log,
        sessions: &mut NamedSessions,
    ) -> impl FnMut(&Receipt<'_>, Option<&[u8]>) -> bool {
        let mut ages = log.ages(Utc::now());
        move |receipt, body| {
            let is_old = |limit| ages.written_by(receipt.seq, receipt.at) < limit;
            self.older_than.is_none_or(is_old)
                && (self.session.is_empty() || sessions.includes(receipt, body))
        }
    }
}

pub(super) fn prune(args: &PruneArgs, gate: &Gate) -> Result<ExitCode> {
    let retention = retention(gate)?;
    let mut pruning = match args.common.dry_run {
        true => gate.home().log().would_prune(Utc::now(), retention)?,
        false => gate.upkeep(|upkeep| upkeep.prune(retention))?,
    };
    let bodies_before = retention.receipts_before.max(retention.bodies_before);
    if let Some(limit) = bodies_before {
        // An import is not in order of time, so its bodies go one by one and its lines stay.
        for import in imports::find(gate) {
            let is_old = |receipt: &Receipt<'_>, _: Option<&[u8]>| receipt.at < limit;
            pruning.expired += imports::erase(&import, gate, args.common.dry_run, is_old)?;
        }
    }
    let mut words = match (bodies_before, pruning.pruned + pruning.expired) {
        (None, _) => "Pruning is off. To turn it on, set keep_receipts_days or keep_bodies_days \
                      under [receipts] in the policy."
            .into(),
        (_, 0) if pruning.unshipped > 0 => "Nothing can be pruned yet.".into(),
        (_, 0) => "Nothing is old enough to prune.".into(),
        _ => format!(
            "{} {}, and the bodies of {} more.",
            if args.common.dry_run { "This would remove" } else { "Removed" },
            counted(pruning.pruned, "receipt", "receipts"),
            pruning.expired
        ),
    };
    if let Some(url) = &pruning.waiting_for {
        words += &format!(
            "\nKeeping {} until {url} has them. Ship there or, if it is retired, run \
             `tallygate forget-bucket`.",
            counted(pruning.unshipped, "old receipt", "old receipts")
        );
    }
    args.common.conclude(json!(pruning), &words);
    Ok(ExitCode::SUCCESS)
}

/// What the policy lets go. A legal hold is an error.
fn retention(gate: &Gate) -> Result<Retention> {
    let policy = gate.own_policy().context("the policy has to say whether a legal hold applies")?;
    let settings = &policy.settings().receipts;
    ensure!(!settings.legal_hold, "nothing may be removed: the policy sets receipts.legal_hold");
    let ago = |days: Option<u32>| {
        days.map(|days| {
            Utc::now().checked_sub_signed(TimeDelta::days(days.into())).unwrap_or(Time::MIN_UTC)
        })
    };
    let mut retention = Retention::default();
    retention.receipts_before = ago(settings.keep_receipts_days);
    retention.bodies_before = ago(settings.keep_bodies_days);
    Ok(retention)
}

impl RemovalFlags {
    fn conclude(&self, mut object: Value, words: &str) {
        object["dry_run"] = self.dry_run.into();
        if self.format.is_json() { say_json(&object) } else { say(words) }
    }
}
