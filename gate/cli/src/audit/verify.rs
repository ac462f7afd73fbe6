//! `verify`.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use tallygate_engine::Home;
use tallygate_receipts::{KeyFile, PublicKey, Scan, Store, Verification};

use super::counted;
use crate::output::{FINDING, FormatFlag, say, say_json};

const LARGEST_FILE: u64 = 1 << 20;
const GAPS_SHOWN: usize = 10;

/// Check that the receipts, their bodies and their policies are as they were written
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate verify\n  \
                        tallygate verify march.tar --key laptop.pub --checkpoint march.note")]
pub(crate) struct Args {
    /// A `receipts` folder or a bundle [default: your own receipts]
    #[arg(value_name = "STORE")]
    stores: Vec<PathBuf>,
    /// A checkpoint that was kept elsewhere, which the log must still hold. May be repeated
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// A file or folder of public keys, one of which must have signed the store [default: your own]
    #[arg(long, value_name = "FILE", alias = "keys")]
    key: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
}

pub(super) fn run(args: &Args, home: &Home) -> Result<ExitCode> {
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
    for file in &args.checkpoint {
        scan = scan.checkpoint(read(file)?.parse().with_context(|| file.display().to_string())?);
    }
    let results = scan.verify()?;
    let status = results.iter().map(|result| result.status).max().unwrap_or_default();
    if args.format.is_json() {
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

fn read(file: &Path) -> Result<String> {
    let text = File::open(file).and_then(|opened| io::read_to_string(opened.take(LARGEST_FILE)));
    text.with_context(|| format!("cannot read {}", file.display()))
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
