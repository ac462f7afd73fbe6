//! Running the wired command as its host would, and looking for its receipt.

use std::env;
use std::io::Write;
use std::ops::ControlFlow;
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use chrono::Utc;
use serde_json::json;
use tallygate_core::record::ConfigRecord;
use tallygate_core::text;
use tallygate_engine::Gate;
use tallygate_hosts::PROBE_EVENT;
use tallygate_hosts::wiring::{Scope, Wired};
use tallygate_view::body;

use super::{Check, Status};

const POLL: Duration = Duration::from_millis(5);
/// Other sessions may have written after the probe, but not this much.
const MAX_RECEIPTS_SEARCHED: usize = 10_000;

pub(super) fn check(gate: &Gate, wired: &Wired) -> Check {
    let program = wired.command.program();
    let is_this_program = || {
        program.canonicalize().ok() == env::current_exe().and_then(|own| own.canonicalize()).ok()
    };
    let host = wired.site.host;
    let reinstall = |status, detail: String| {
        let remedy = match wired.site.scope {
            Scope::Managed => wired.site.remedy(),
            _ => format!("Run `tallygate init --host {host}` again, with the same options"),
        };
        Check::new("fires", status, detail).remedy(remedy)
    };
    let line = match wired.site.scope {
        // A project's settings may be a stranger's, so nothing that they chose is run.
        Scope::Project | Scope::Local if is_this_program() => wired.command.line(),
        Scope::Project | Scope::Local if program.is_absolute() && !program.exists() => {
            return reinstall(Status::Problem, format!("{} is missing", program.display()));
        }
        Scope::Project | Scope::Local => {
            let detail =
                format!("{} was not tried, because the project chose it", program.display());
            return reinstall(Status::Warning, detail);
        }
        _ => wired.written.clone(),
    };
    let token = format!("probe {}-{}", std::process::id(), Utc::now().timestamp_micros());
    let output = match run(wired, &line, &token) {
        Ok(output) => output,
        Err(error) => return reinstall(Status::Problem, format!("`{line}` {error:#}")),
    };
    if has_receipt(gate, &token) {
        return Check::new("fires", Status::Ok, "The hook runs, and wrote a receipt");
    }
    let store = gate.home().store_dir();
    let detail = format!(
        "The hook runs, but wrote no receipt to {}: {}",
        store.display(),
        complaint(wired, &output)
    );
    Check::new("writes", Status::Problem, detail)
        .remedy("Check the folder's permissions and the room on its disk")
}

fn run(wired: &Wired, line: &str, token: &str) -> Result<Output> {
    let mut shell = Command::new("/bin/sh");
    let mut child = shell
        .args(["-c", line])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let event = json!({ "hook_event_name": PROBE_EVENT, "session_id": token });
    // A command that has already failed reads nothing; its exit code says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(event.to_string().as_bytes()));
    let deadline = Instant::now() + Gate::DEADLINE;
    while child.try_wait()?.is_none() {
        if Instant::now() > deadline {
            child.kill()?;
            bail!("gave no answer in {} s", Gate::DEADLINE.as_secs());
        }
        thread::sleep(POLL);
    }
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "failed ({}): {}", output.status, complaint(wired, &output));
    Ok(output)
}

fn complaint(wired: &Wired, output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    match wired.warning_in(&output.stdout).as_deref().unwrap_or(&stderr) {
        "" => "it gave no cause".to_owned(),
        cause => text::one_line(cause, 300),
    }
}

fn has_receipt(gate: &Gate, token: &str) -> bool {
    let (mut found, mut searched) = (false, 0);
    let read = gate.home().log().read_back(|_, body| {
        let record = body::parse::<ConfigRecord>(body);
        found = record.is_some_and(|record| record.detail == token);
        searched += 1;
        if found || searched == MAX_RECEIPTS_SEARCHED {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    read.is_ok() && found
}
