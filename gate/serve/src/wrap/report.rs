//! What `wrap` and `unwrap` tell. It holds names and reasons, and never a value from the settings.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tallygate_core::text;

use super::plan::{Fate, Plan, Step};
use super::{Args, Direction};
use crate::keys::command::Format;
use crate::tell;

const MAX_LABEL: usize = 300;
const SIGN_IN: &str = "A server marked * may be one that your client signs in to by OAuth. If so, it \
    will not work now: a client does not sign in to a server on stdio. Take it out again with \
    `tallygate-serve unwrap FILE --only NAME`, and pass it over with `wrap --except NAME`.";

pub(super) fn print(
    files: &[(&Path, Result<Plan>)],
    direction: Direction,
    args: &Args,
) -> Result<()> {
    tell_errors(files);
    let printed = match args.format {
        Format::Json => {
            let files: Vec<Value> = files.iter().map(|(file, plan)| to_json(file, plan)).collect();
            format!("{:#}\n", json!({ "dry_run": args.dry_run, "files": files }))
        }
        Format::Table => {
            let lines = to_lines(files, direction, args.dry_run);
            lines.iter().map(|line| text::printable(line) + "\n").collect()
        }
    };
    match io::stdout().write_all(printed.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot print the result"),
    }
}

pub(super) fn tell_errors(files: &[(&Path, Result<Plan>)]) {
    for (file, error) in files.iter().filter_map(|(file, it)| Some((file, it.as_ref().err()?))) {
        tell(format_args!("error: {} was left as it is: {error:#}", file.display()));
    }
}

fn to_json(file: &Path, plan: &Result<Plan>) -> Value {
    json!({
        "file": file.to_string_lossy(),
        "error": plan.as_ref().err().map(|error| format!("{error:#}")),
        "servers": plan.as_ref().map_or(&[][..], |plan| &plan.servers),
    })
}

fn to_lines(files: &[(&Path, Result<Plan>)], direction: Direction, is_dry: bool) -> Vec<String> {
    let (mut lines, mut steps) = (Vec::new(), Vec::new());
    for (file, plan) in files.iter().filter_map(|(file, it)| Some((file, it.as_ref().ok()?))) {
        let emptiness = if plan.servers.is_empty() { " lists no server" } else { "" };
        lines.push(format!("{}{emptiness}", file.display()));
        let told = |step: &Step| format!("  {}: {}", step.label(), fate_of(step, direction));
        lines.extend(plan.servers.iter().map(told));
        steps.extend(&plan.servers);
    }
    if steps.iter().any(|step| step.may_need_sign_in) {
        lines.push(SIGN_IN.into());
    }
    if is_dry {
        lines.push("This was a dry run. Nothing was written.".into());
    } else if steps.iter().any(|step| step.is_change()) {
        lines.push("Restart the client for this to count.".into());
    }
    lines
}

fn fate_of(step: &Step, direction: Direction) -> String {
    match (step.result, direction) {
        (Fate::Wrapped, _) if step.may_need_sign_in => "wrapped *",
        (Fate::Wrapped, _) => "wrapped",
        (Fate::Mended, _) => "wrapped already, and now starts this program",
        (Fate::Unwrapped, _) => "unwrapped",
        (Fate::Unchanged, Direction::Wrap) => "wrapped already",
        (Fate::Unchanged, Direction::Unwrap) => "was not wrapped",
        (Fate::Skipped, _) => "skipped",
        (Fate::LeftAlone, _) => "left alone, because ",
    }
    .to_owned()
        + step.reason.as_deref().unwrap_or_default()
}

impl Step {
    pub(super) fn label(&self) -> String {
        let project = self.project.as_ref().map(|project| format!(" in {project}"));
        text::one_line(&format!("{}{}", self.name, project.unwrap_or_default()), MAX_LABEL)
    }

    pub(super) fn is_change(&self) -> bool {
        matches!(self.result, Fate::Wrapped | Fate::Mended | Fate::Unwrapped)
    }
}
