//! `policy import`: the tiers and the allowlist of `@justfortytwo/gate`, as a policy of ours.

mod convert;
mod manifest;
mod pattern;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use convert::Conversion;
use serde_json::json;
use tallygate_core::text;
use tallygate_engine::{Gate, Layer, Mode, Policy, Source};
use tallygate_view::console::inform;

use crate::output::{FINDING, FormatFlag, say, say_json, warn};

const USUAL_FILES: [&str; 2] = [".claude/policy/capabilities.toml", "rules/bash-allowlist.jsonl"];
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Convert a capabilities.toml and a bash-allowlist.jsonl into the tiers pack
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate policy import > converted.toml\n  \
                        tallygate policy import capabilities.toml bash-allowlist.jsonl --write\n\n\
                        Exit 1: something that held calls back could not be carried over.")]
pub(crate) struct Args {
    /// A .toml manifest, a .jsonl allowlist, or both [default: their usual places in this folder]
    #[arg(value_name = "FILE", num_args = ..=2)]
    files: Vec<PathBuf>,
    /// Add the result to your own policy, and do not print it
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    format: FormatFlag,
}

pub(crate) fn run(args: &Args, gate: &Gate) -> Result<ExitCode> {
    let conversion = convert(&args.files)?;
    let mut document = toml_edit::DocumentMut::new();
    // `@justfortytwo/gate` always enforced, while a policy that names no mode only observes.
    document["mode"] = toml_edit::value("enforce");
    conversion.add_to(&mut document);
    let policy = document.to_string();
    Policy::load(&[Source::new(Layer::User, "the converted policy", &policy)])?;
    let mut warnings = Vec::new();
    if args.write {
        adopt(&conversion, gate)?;
        warnings.extend(what_is_not_held(gate)?);
    }
    let [tools, patterns, guarded, allowed] = conversion.counts();
    if args.format.is_json() {
        say_json(&json!({
            "policy": policy, "written": args.write, "tools": tools, "patterns": patterns,
            "guarded": guarded, "allowed": allowed, "notes": conversion.notes,
            "warnings": warnings,
        }));
    } else {
        match args.write {
            true => say(format_args!(
                "Added to {}. Calls that need a person go to the queue: see `tallygate list`.",
                gate.home().policy_file().display()
            )),
            false => say(policy.trim_end()),
        }
        for note in &conversion.notes {
            warn(format_args!("{}:{}: {}", note.file, note.line, note.text));
        }
        inform(format_args!(
            "Carried over: tools {tools}, patterns {patterns}, guarded files {guarded}, \
             allowlist entries {allowed}."
        ));
        warnings.iter().for_each(warn);
    }
    let loosened = conversion.notes.iter().any(|note| note.loosens);
    Ok(if loosened { FINDING.into() } else { ExitCode::SUCCESS })
}

fn adopt(conversion: &Conversion, gate: &Gate) -> Result<()> {
    let tables = gate.own_policy()?.tables("tiers");
    ensure!(
        tables.iter().all(|(layer, _)| *layer != Layer::User),
        "your policy already has a [tiers] table; run this without --write, and merge the two"
    );
    gate.edit_policy(|document| conversion.add_to(document))?;
    Ok(gate.record_change("import", "tiers and an allowlist were imported")?)
}

/// Importing leaves the mode alone, since that would switch every other rule on too.
fn what_is_not_held(gate: &Gate) -> Result<Option<String>> {
    let mut rules = gate.own_policy()?.rules();
    rules.retain(|rule| rule.layer == Layer::User && rule.recourse.tier.is_some());
    let all = rules.len();
    rules.retain(|rule| rule.mode != Some(Mode::Enforce));
    Ok(match rules.first() {
        None => None,
        Some(_) if rules.len() == all => Some(
            "Nothing is held yet: your policy does not enforce the tiers, so these calls run. \
             `tallygate mode enforce 'tiers.*'` switches them on, and `tallygate mode enforce` \
             every rule"
                .to_owned(),
        ),
        Some(rule) => Some(format!(
            "{0} holds nothing yet. `tallygate mode enforce {0}` switches it on",
            rule.id
        )),
    })
}

fn convert(named: &[PathBuf]) -> Result<Conversion> {
    let usual = USUAL_FILES.map(PathBuf::from).into_iter().filter(|file| file.exists()).collect();
    let files = if named.is_empty() { usual } else { named.to_vec() };
    ensure!(!files.is_empty(), "neither {} is here; name the files", USUAL_FILES.join(" nor "));

    let mut conversion = Conversion::default();
    for file in &files {
        let text = read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let text = text.trim_start_matches('\u{feff}');
        if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
            conversion.add_allowlist(file, text, Utc::now());
        } else {
            conversion.add_manifest(file, text);
        }
    }
    Ok(conversion)
}

fn read(file: &Path) -> Result<String> {
    let metadata = fs::metadata(file)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over {} MiB", MAX_FILE_BYTES >> 20);
    let (text, has_strays) = text::decode(&fs::read(file)?);
    ensure!(!text.contains('\0'), "it holds NUL bytes; save it as UTF-8");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // A name or a pattern with a lost character would never match.
    let is_harmed =
        |line: &str| manifest::without_comment(line).contains(char::REPLACEMENT_CHARACTER);
    if let Some(index) = text.lines().position(is_harmed).filter(|_| has_strays) {
        bail!("line {} is not UTF-8; save it as UTF-8", index + 1);
    }
    Ok(text)
}
