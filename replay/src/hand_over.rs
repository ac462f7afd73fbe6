//! Leaving a run that reads a bucket or writes Parquet to `tallygate-report`, which holds this
//! library too. `tallygate-replay`, and so the demo, then builds without Arrow, tokio or AWS.

use std::env;
use std::ffi::OsString;

use anyhow::{Result, ensure};
use tallygate_core::RELEASE;
use tallygate_view::sibling;

/// The first argument of such a run. The release of `tallygate-replay` follows it.
const FLAG: &str = "--replay-for=";

/// Runs the same command in `tallygate-report`, and returns only if that does not start.
pub(crate) fn to_report() -> anyhow::Error {
    let mut report = sibling::command("tallygate-report");
    sibling::exec(report.arg(format!("{FLAG}{RELEASE}")).args(env::args_os().skip(1)))
}

/// Whether `tallygate-replay` started this process to do its work.
pub fn was_handed_over() -> bool {
    release_of_sender().is_some()
}

/// The command line as the user gave it to `tallygate-replay`.
pub(crate) fn arguments() -> Result<Vec<OsString>> {
    let Some(sender) = release_of_sender() else { return Ok(env::args_os().collect()) };
    // Another release may decide otherwise, and the result would not say so.
    ensure!(
        sender == RELEASE,
        "tallygate-replay is release {sender}, but tallygate-report is {RELEASE}. {}",
        sibling::HOW_TO_INSTALL
    );
    Ok(["tallygate-replay".into()].into_iter().chain(env::args_os().skip(2)).collect())
}

fn release_of_sender() -> Option<String> {
    Some(env::args_os().nth(1)?.to_str()?.strip_prefix(FLAG)?.to_owned())
}
