//! `allow`: one more entry in the allowlist of the user's policy.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use chrono::{SecondsFormat, TimeDelta, Utc};
use tallygate_core::Time;
use tallygate_engine::Gate;
use tallygate_policy::Policy;
use toml_edit::{ArrayOfTables, Datetime, DocumentMut, Item, Table, value};

use crate::output::{current_folder, say, warn};

/// Allowlist a shell command for the tiers pack
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate allow 'npm test*' --folder '~/work/*' --for 30d")]
pub(crate) struct Args {
    /// A glob that must match a whole command: `*` is any run of characters, `?` is one
    command: String,
    /// Only in the folders that this glob matches
    #[arg(long, value_name = "GLOB")]
    folder: Option<String>,
    /// Only for this long, such as 12h or 30d
    #[arg(long = "for", value_name = "TIME", value_parser = lifetime)]
    lifetime: Option<TimeDelta>,
    /// Why it is safe
    #[arg(long)]
    note: Option<String>,
}

/// A `[[tiers.allow]]` entry.
pub(crate) struct Allowance {
    pub(crate) command: String,
    pub(crate) folder: Option<String>,
    pub(crate) expires: Option<Time>,
    pub(crate) approver: Option<String>,
    pub(crate) note: Option<String>,
}

pub(crate) fn run(Args { command, folder, lifetime, note }: Args, gate: &Gate) -> Result<ExitCode> {
    let entry = Allowance {
        command,
        folder: folder.map(from_here).transpose()?,
        expires: lifetime.map(|lifetime| Utc::now() + lifetime),
        approver: Some(gate.person().to_owned()),
        note,
    };
    let table = entry.to_table(gate.own_policy().ok().as_ref().map(|active| &***active))?;
    gate.edit_policy(|document| append(document, table))?;

    let place = entry.folder.iter().map(|folder| format!(" in {folder}"));
    let end = entry.expires.iter().map(|end| format!(" until {}", end.format("%F %R UTC")));
    let detail = format!("`{}`{}", entry.command, place.chain(end).collect::<String>());
    if let Err(error) = gate.record_change("allow", &detail) {
        warn(format_args!("the entry has no receipt yet, and will be recorded as a gap: {error}"));
    }
    say(format_args!("Allowlisted {detail}."));
    if !gate.own_policy()?.rules().iter().any(|rule| rule.recourse.tier.is_some()) {
        warn("the entry does nothing until \"tiers\" is among the policy's `packs`");
    }
    Ok(ExitCode::SUCCESS)
}

impl Allowance {
    /// `policy` may know more secrets than are built in.
    pub(crate) fn to_table(&self, policy: Option<&Policy>) -> Result<Table> {
        ensure!(!self.command.trim().is_empty(), "the command is empty");
        ensure!(
            !tallygate_engine::internal::holds_secret(&self.command, policy),
            "the command holds a secret, and policies are kept for good; put `*` in its place"
        );
        let mut table = Table::new();
        table["command"] = value(&self.command);
        for (key, text) in
            [("folder", &self.folder), ("approver", &self.approver), ("note", &self.note)]
        {
            table.extend(text.as_ref().map(|text| (key, value(text))));
        }
        if let Some(expires) = self.expires {
            let spelled = expires.to_rfc3339_opts(SecondsFormat::Secs, true);
            table["expires"] =
                value(spelled.parse::<Datetime>().context("the expiry is out of range")?);
        }
        Ok(table)
    }
}

/// Keeps to the way in which the policy already writes its list.
fn append(document: &mut DocumentMut, entry: Table) {
    let tiers = document.entry("tiers").or_insert_with(|| {
        let mut unwritten = Table::new();
        unwritten.set_implicit(true);
        unwritten.into()
    });
    let empty = match tiers.is_table() {
        true => ArrayOfTables::new().into(),
        false => value(toml_edit::Array::new()),
    };
    match tiers.as_table_like_mut().map(|tiers| tiers.entry("allow").or_insert(empty)) {
        Some(Item::ArrayOfTables(entries)) => entries.push(entry),
        Some(Item::Value(toml_edit::Value::Array(entries))) => {
            entries.push(entry.into_inline_table())
        }
        // Such a policy does not load, and so it is not saved.
        _ => {}
    }
}

/// A relative folder is the one that the person sees, whichever project the agent is in.
fn from_here(glob: String) -> Result<String> {
    if glob.starts_with(['/', '~', '*']) {
        return Ok(glob);
    }
    let here = current_folder()?.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
    let joined: std::path::PathBuf = Path::new(&here).join(glob).components().collect();
    Ok(joined.to_string_lossy().into_owned())
}

fn lifetime(text: &str) -> Result<TimeDelta, String> {
    let length =
        tallygate_core::when::age(text).filter(|length| (0..=36_500).contains(&length.num_days()));
    length.ok_or_else(|| "give a length of time, such as 90m, 12h or 30d".into())
}
