//! `tallygate-serve key`: adding, listing and revoking named keys.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::{Datelike, SubsecRound, Utc};
use serde_json::{Value, json};
use tallygate_core::spelling::folds_to;
use tallygate_core::{Time, when};
use tallygate_engine::Gate;
use tallygate_engine::internal::SERVICE_KEY_PREFIX;

use super::edit::Edit;
use super::{Holder, Key, Location, Role, Status, WatchedFile, file, hashed, holds_secret, seen};
use crate::tell;

const ID_DIGITS: usize = 12;

const AFTER_HELP: &str = "\
Example:
  tallygate-serve key add support-bot --role caller --platform tenant=acme
  tallygate-serve key add dana --role approver --expires 90d
  tallygate-serve key revoke support-bot

Once there is a key file, every request needs a key. A change counts at the next request.";

/// Add, list and revoke the service's named keys
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    /// How to print the result
    #[arg(long, global = true, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[value(alias = "text")]
    Table,
    Json,
}

#[derive(clap::Subcommand)]
enum Action {
    Add(Addition),
    /// List the keys, without their secrets
    List,
    /// Revoke one key, or every key of a name
    Revoke {
        #[arg(value_name = "NAME-or-ID")]
        which: String,
    },
}

/// Make a key, and print its secret this once
#[derive(clap::Args)]
struct Addition {
    /// Whom receipts name. Keys with one name are one caller, or one person
    name: String,
    /// `caller` checks calls, and `approver` answers approvals
    #[arg(long)]
    role: Role,
    /// A field of `platform` that the key fixes, such as tenant=acme; may be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    platform: Vec<String>,
    /// When it stops working: after 90d or 12h, or on a date such as 2030-03-01 (UTC)
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
}

pub(crate) fn run(args: Args, gate: &Gate, location: &Location) -> Result<()> {
    let command = Command { gate, location, format: args.format, now: Utc::now() };
    match args.action {
        Action::Add(addition) => command.add(addition),
        Action::List => command.list(),
        Action::Revoke { which } => command.revoke(which.trim()),
    }
}

struct Command<'a> {
    gate: &'a Gate,
    location: &'a Location,
    format: Format,
    now: Time,
}

impl Command<'_> {
    fn add(&self, addition: Addition) -> Result<()> {
        let Addition { name, role, platform, expires } = addition;
        file::check_name(&name)?;
        let platform = fixed_fields(&platform)?;
        let expires = expires.map(|text| expiry(&text, self.now)).transpose()?;
        let mut edit = Edit::begin(&self.location.path)?;
        let mut holder = Holder { name: Some(name), role, platform };
        self.join_namesakes(&mut holder, &edit.file.keys)?;

        let mut random = [0; 32];
        getrandom::fill(&mut random).context("the system gives no random numbers")?;
        let secret = format!("{SERVICE_KEY_PREFIX}{}", blake3::Hash::from_bytes(random));
        let hash = blake3::hash(secret.as_bytes());
        let id = hash.to_hex()[..ID_DIGITS].to_owned();
        let (holder, added) = (Arc::new(holder), Some(self.now));
        let key = Key { id, holder, added, expires, revoked: None, hash: Some(hash) };
        edit.add(&key)?;
        self.record(&edit, &format!("added the {key}"));

        let mut shown = self.to_json(&key);
        shown["secret"] = secret.as_str().into();
        let printed = if self.format == Format::Json { format!("{shown:#}") } else { secret };
        writeln!(io::stdout(), "{printed}")
            .with_context(|| format!("the secret could not be shown, so revoke {}", key.id))?;
        if self.format == Format::Table {
            tell(format_args!("added the {key}. Its secret is shown only this once."));
        }
        if !edit.file.keys.iter().any(|key| key.holder.role == Role::Caller) {
            tell(
                "checks now need a key too: add one with `--role caller`, or use TALLYGATE_API_KEY",
            );
        }
        Ok(())
    }

    /// A key that replaces another must not lose the other's tenant by an oversight.
    fn join_namesakes(&self, holder: &mut Holder, keys: &[Key]) -> Result<()> {
        let name = holder.name.clone().unwrap_or_default();
        for key in keys {
            ensure!(!folds_to(&key.id, &name), "{name} is the id of a key");
            if !folds_to(key.name(), &name) {
                continue;
            }
            let role = key.holder.role;
            ensure!(
                role == holder.role,
                "{name} has the role {role}, and one name cannot have both"
            );
            ensure!(
                key.status(self.now) != Status::Active || key.holder.platform == holder.platform,
                "keys with one name must fix the same `platform` fields, and there is the {key}"
            );
            holder.name.clone_from(&key.holder.name);
        }
        Ok(())
    }

    fn list(&self) -> Result<()> {
        let file = WatchedFile::new(self.location.clone()).current().map_err(|it| anyhow!(it))?;
        let keys = file.as_ref().map_or(&[][..], |file| &file.keys);
        if keys.is_empty() && self.format == Format::Table {
            tell("there are no named keys; `tallygate-serve key add` makes one");
            return Ok(());
        }
        self.print(keys.iter())
    }

    fn revoke(&self, which: &str) -> Result<()> {
        let path = &self.location.path;
        ensure!(path.exists(), "there is no key file at {}", path.display());
        let (mut edit, as_secret) = (Edit::begin(path)?, hashed(which));
        let is_meant = |key: &Key| {
            folds_to(&key.id, which)
                || folds_to(key.name(), which)
                || key.hash.is_some() && key.hash == as_secret
        };
        let keys = &edit.file.keys;
        let meant: Vec<usize> = (0..keys.len()).filter(|place| is_meant(&keys[*place])).collect();
        if meant.is_empty() {
            let shown = if holds_secret(which) { "that secret" } else { which };
            bail!("no key goes by {shown}; `tallygate-serve key list` shows them");
        }
        let mut unrevoked = meant.clone();
        unrevoked.retain(|place| keys[*place].revoked.is_none());
        if !unrevoked.is_empty() {
            let named: Vec<_> = unrevoked.iter().map(|place| keys[*place].to_string()).collect();
            edit.revoke(&unrevoked, self.now)?;
            self.record(&edit, &format!("revoked the {}", named.join("; the ")));
        }
        self.print(meant.iter().map(|place| &edit.file.keys[*place]))
    }

    /// The change holds even if it gets no receipt, since a revocation must never wait for the log.
    fn record(&self, edit: &Edit, change: &str) {
        if let Err(error) = self.gate.record_change(seen::CHANGE, change) {
            tell(format_args!(
                "the change has no receipt yet, and will be recorded as a gap: {error}"
            ));
        }
        if !self.location.is_named
            && let Err(error) = seen::keep(self.gate.home(), &edit.file)
        {
            tell(format_args!("{error:#}"));
        }
    }

    fn print<'k>(&self, keys: impl Iterator<Item = &'k Key>) -> Result<()> {
        let printed = match self.format {
            Format::Json => {
                let keys: Vec<Value> = keys.map(|key| self.to_json(key)).collect();
                format!("{:#}", json!({ "keys": keys }))
            }
            Format::Table => {
                let mut table = comfy_table::Table::new();
                table.load_style(comfy_table::presets::NOTHING);
                table.set_header(["ID", "NAME", "ROLE", "STATUS", "ADDED", "EXPIRES", "PLATFORM"]);
                table.add_rows(keys.map(|key| self.to_row(key)));
                table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
                table.trim_fmt()
            }
        };
        match writeln!(io::stdout(), "{printed}") {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot print the keys"),
        }
    }

    fn to_json(&self, key: &Key) -> Value {
        json!({
            "id": key.id, "name": key.name(), "role": key.holder.role,
            "platform": key.holder.platform, "status": key.status(self.now),
            "added": key.added.map(file::written), "expires": key.expires.map(file::written),
            "revoked": key.revoked.map(file::written),
        })
    }

    fn to_row(&self, key: &Key) -> [String; 7] {
        let time = |time: Option<Time>| time.map(file::written).unwrap_or_default();
        let fixed = key.holder.platform.iter().map(|(name, value)| format!("{name}={value}"));
        [
            key.id.clone(),
            key.name().to_owned(),
            key.holder.role.to_string(),
            key.status(self.now).to_string(),
            time(key.added),
            time(key.expires),
            fixed.collect::<Vec<_>>().join(" "),
        ]
    }
}

fn fixed_fields(pairs: &[String]) -> Result<BTreeMap<String, String>> {
    let mut fields = BTreeMap::new();
    for pair in pairs {
        let (name, value) =
            pair.split_once('=').context("--platform takes FIELD=VALUE, such as tenant=acme")?;
        let earlier = fields.insert(name.trim().to_owned(), value.trim().to_owned());
        ensure!(earlier.is_none(), "`platform.{name}` is given twice");
    }
    file::check_platform(&fields).map(|()| fields)
}

fn expiry(text: &str, now: Time) -> Result<Time> {
    const LAST_YEAR: i32 = 9999;
    let ahead = when::age(text.trim()).and_then(|age| now.checked_add_signed(age));
    let time = ahead.or_else(|| when::dated(text)).filter(|time| time.year() <= LAST_YEAR);
    let time =
        time.context("--expires takes a span such as 90d or 12h, or a date such as 2030-03-01")?;
    ensure!(time > now, "--expires names {}, which is past", file::written(time));
    Ok(time.trunc_subsecs(0))
}
