//! `forget-bucket`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tallygate_engine::Gate;

use crate::output::{FormatFlag, say, say_json};

/// Forget a retired bucket, so that `prune` no longer waits for it and erasures no longer go there
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate forget-bucket s3://old-audit/agents")]
pub(crate) struct Args {
    /// The URL or folder that receipts or bodies were shipped to
    url: String,
    #[command(flatten)]
    format: FormatFlag,
}

pub(super) fn run(args: &Args, gate: &Gate) -> Result<ExitCode> {
    let mut destinations = gate.home().log().destinations()?;
    let known = destinations.urls();
    let Some(url) = spellings(&args.url).into_iter().find(|url| known.contains(&url.as_str()))
    else {
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        bail!("this machine does not ship to {}. The places that it knows: {known}", args.url);
    };
    let has_bodies = destinations.body_places().contains(&url);
    gate.record_change("forget-bucket", &format!("no longer ships to {url}"))
        .context("nothing is forgotten without a receipt")?;
    destinations.forget(&url)?;

    if args.format.is_json() {
        say_json(&json!({ "forgotten": url, "bodies": has_bodies }));
    } else if has_bodies {
        say(format!("Forgot {url}. Erasures no longer reach the bodies there, so delete them."));
    } else {
        say(format!("Forgot {url}."));
    }
    Ok(ExitCode::SUCCESS)
}

/// The spellings under which `ship` may have noted this URL. A retired folder need not exist.
fn spellings(url: &str) -> Vec<String> {
    let url = url.trim().trim_end_matches('/');
    let folder =
        std::path::absolute(url.strip_prefix("file://").unwrap_or(url)).unwrap_or_default();
    let resolved = folder.ancestors().filter_map(|existing| {
        let mut path = existing.canonicalize().ok()?;
        path.extend(folder.strip_prefix(existing).ok()?);
        Some(path)
    });
    let paths = resolved.chain([folder.clone()]).map(|path| path.display().to_string());
    [url.to_owned()].into_iter().chain(paths).collect()
}
