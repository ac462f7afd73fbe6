//! `releases`: what has been released, and whether machines would take the latest.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use chrono::Utc;
use serde_json::json;
use tallygate_receipts::PublicKey;
use tallygate_view::page::{Cell, Format, Page, Table};

use super::channel::{Channel, History};
use crate::bucket::{Address, Bucket};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct ListingArgs {
    /// s3://BUCKET/PREFIX, or a folder
    url: String,
    /// The fleet's public keys
    #[arg(long, value_name = "FILE")]
    trust: PathBuf,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
}

impl ListingArgs {
    /// The exit code is 1 if the bucket does not offer the latest release, whole and unexpired.
    pub(super) fn run(&self) -> Result<ExitCode> {
        let channel = Channel(Bucket::open(Address::parse(&self.url)?)?);
        let history = channel.history(&PublicKey::read_trusted(&self.trust)?)?;
        let problem = problem(&channel, &history);
        let is_verified = |serial: &u64| history.manifests().any(|it| it.serial == *serial);
        let unverified: Vec<u64> =
            history.taken.iter().copied().filter(|it| !is_verified(it)).collect();

        let mut page = Page::new();
        problem.iter().for_each(|it| page.alarm(format!("Machines refuse what is offered: {it}")));
        page.headline(history.latest_verified().map_or_else(
            || "No trusted key has released anything here".to_owned(),
            |latest| format!("Serial {}: {latest}", latest.serial),
        ));
        let mut table = Table::new("Releases", &["Serial", "Signed (UTC)", "Expires", "Gives"]);
        for release in history.manifests().rev() {
            let how = if release.rollback { "back to " } else { "" };
            table.row([
                Cell::name(&release.serial.to_string()),
                Cell::time(release.issued),
                Cell::name(&release.expires.date_naive().to_string()),
                Cell::text(&format!("{how}{release}")),
            ]);
        }
        if !unverified.is_empty() {
            table.note(format!("Altered, or signed by no trusted key: serials {unverified:?}."));
        }
        page.table(table);
        let releases = history.verified.iter().map(|it| {
            let mut release = json!(it.manifest);
            release["signer"] = it.signer.name().into();
            release
        });
        let releases = Vec::from_iter(releases);
        let object = json!({ "releases": releases, "unverified": unverified, "problem": problem });
        page.print(self.format, &object)?;
        Ok(if problem.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn problem(channel: &Channel, history: &History) -> Option<String> {
    match (&history.current, history.latest_verified()) {
        (Some(Err(refused)), _) => Some(refused.to_string()),
        (_, None) => None,
        (None, Some(_)) => Some("it is missing".into()),
        (Some(Ok(offered)), Some(latest)) if *offered != latest.serial => {
            Some(format!("it is serial {offered}, not {}", latest.serial))
        }
        (_, Some(latest)) if latest.expires <= Utc::now() => Some("it has expired".into()),
        (_, Some(latest)) => {
            latest.policies().find_map(|it| channel.policy(it).err()).map(|it| format!("{it:#}"))
        }
    }
}
