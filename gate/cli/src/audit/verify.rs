//! `verify`.

use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use tallygate_analysis::VerifyArgs;
use tallygate_engine::Home;
use tallygate_receipts::{KeyFile, PublicKey, Scan, Store, Verification};
use tallygate_view::sibling;

use super::counted;
use crate::output::{FINDING, FormatFlag, say, say_json};

const GAPS_SHOWN: usize = 10;

/// Check that the receipts, their bodies and their policies are as they were written, and that a fleet's period is complete
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate verify\n  \
                        tallygate verify march.tar --key laptop.pub --checkpoint march.note\n  \
                        tallygate verify march.zip --key fleet.keys --html march.html\n  \
                        tallygate verify s3://audit/agents --key fleet.keys --since 2026-03-01 --until 2026-04-01\n\n\
                        Exits with 1 if the receipts do not verify, or a fleet's period is not complete.")]
pub(crate) struct Args {
    #[command(flatten)]
    what: VerifyArgs,
    #[command(flatten)]
    format: FormatFlag,
}

pub(super) fn run(Args { what: args, format }: &Args, home: &Home) -> Result<ExitCode> {
    if args.reviews_a_period() {
        return Err(sibling::hand_to_report(sibling::VERIFY));
    }
    let mut stores = args.stores.iter().map(Store::open).collect::<Result<Vec<_>, _>>()?;
    stores.extend(args.stores.is_empty().then(|| home.log().store()));

    let progress = Progress::new();
    let show = |done, total| progress.show(done, total);
    let mut scan = Scan::of(&stores).progress(&show);
    if args.key.is_empty() {
        scan = PublicKey::of_signing_key(&home.signing_key())?.into_iter().fold(scan, Scan::key);
    }
    for enrolled in KeyFile::read(&args.key)?.machines {
        scan = scan.only_these_keys().key(enrolled.key);
    }
    let results = args.checkpoints()?.into_iter().fold(scan, Scan::checkpoint).verify()?;
    let status = results.iter().map(|result| result.status).max().unwrap_or_default();
    if format.is_json() {
        say_json(&json!({
            "intact": status.is_intact(),
            "status": status,
            "receipts": results.iter().map(|result| result.receipts).sum::<u64>(),
            "stores": results,
        }));
    } else {
        results.iter().for_each(|result| describe(&result.store, result));
    }
    Ok(if status.is_intact() { ExitCode::SUCCESS } else { FINDING.into() })
}

pub(super) fn describe(name: &str, result: &Verification) {
    say(format_args!("{name}: {}{result}", if result.intact { "" } else { "DOES NOT VERIFY: " }));
    let indented = |line: &dyn std::fmt::Display| say(format_args!("  {line}"));
    if let Some((earliest, latest)) = result.earliest.zip(result.latest) {
        let [earliest, latest] = [earliest, latest].map(|at| at.format("%F %R"));
        indented(&format_args!("dated from {earliest} to {latest} UTC"));
    }
    result.problems.iter().for_each(|problem| indented(problem));
    result.gaps.iter().take(GAPS_SHOWN).for_each(|gap| indented(gap));

    let more_gaps = result.gaps.len().saturating_sub(GAPS_SHOWN) as u64;
    for (count, one, several, what) in [
        (result.more_problems, "problem", "problems", "more"),
        (more_gaps, "gap", "gaps", "more"),
        (result.torn_writes, "write", "writes", "never finished, as after a crash"),
        (result.erased, "body", "bodies", "erased"),
        (result.expired, "body", "bodies", "expired"),
        (result.claimed, "erasure or expiry", "erasures or expiries", "only claimed, not proved"),
        (result.omitted, "body", "bodies", "left out of the bundle"),
        (result.first, "receipt", "receipts", "came before the first that is here"),
        (result.unchecked_checkpoints, "checkpoint", "checkpoints", "not checked: give --key"),
    ] {
        if count > 0 {
            indented(&format_args!("{} {what}", counted(count, one, several)));
        }
    }
    if let Some(key) = &result.bundled_key {
        indented(&format_args!("checked with the bundle's own key; compare it with yours: {key}"));
    }
    if result.unsigned_bundle {
        indented(
            &"bundle.json is unsigned, as in release 0.1.0: what it leaves out is only claimed",
        );
    }
    if result.imported {
        indented(&"these calls were judged afterwards, from transcripts");
    }
    if let Some(last) = result.anchored_outside.checked_sub(1) {
        indented(&format_args!("the given checkpoint holds, up to receipt {last}"));
    }
}

/// A line on stderr, once a run has turned out to be long.
struct Progress {
    due: Cell<Instant>,
    shown: Cell<bool>,
}

impl Progress {
    fn new() -> Self {
        Self { due: (Instant::now() + Duration::from_millis(500)).into(), shown: false.into() }
    }

    fn show(&self, done: u64, total: u64) {
        let mut stderr = io::stderr();
        let in_place = stderr.is_terminal();
        if done == total && self.shown.get() && in_place {
            let _ = write!(stderr, "\r\x1b[K");
        } else if done < total && Instant::now() >= self.due.get() {
            let (end, pause) = if in_place { ('\r', 100) } else { ('\n', 5000) };
            let _ = write!(stderr, "Verifying: {}% of {total} segments{end}", 100 * done / total);
            self.due.set(Instant::now() + Duration::from_millis(pause));
            self.shown.set(true);
        }
    }
}
