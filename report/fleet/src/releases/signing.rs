//! What every command that signs a release shares.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chrono::{SubsecRound, Utc};
use serde::Serialize;
use tallygate_core::{RELEASE, Time, when};
use tallygate_policy::Source;
use tallygate_receipts::{Error, PublicKey, Role, SigningKey};
use tallygate_view::page::{Format, Page};

use super::channel::{Channel, History};
use super::manifest::{Candidate, Manifest, NamedPolicy};
use crate::bucket::{Address, Bucket};

/// JSON readers keep whole numbers exact only so far.
const MAX_SERIAL: u64 = (1 << 53) - 1;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct SigningArgs {
    /// s3://BUCKET/PREFIX, or a folder: where the fleet ships to
    pub(super) url: String,
    /// The private key, from `tallygate fleet keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The fleet's public keys, if another of them signed an earlier release
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
    /// Until when machines take this release: an age or a date
    #[arg(long, value_name = "WHEN", default_value = "90d", value_parser = expiry)]
    expires: Time,
    /// The serial to use, if the bucket has lost releases [default: the next]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_SERIAL))]
    serial: Option<u64>,
    /// Show what would be released, and sign nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    pub(super) format: Format,
}

fn expiry(text: &str) -> Result<Time, &'static str> {
    let now = Utc::now();
    let after = when::age(text.trim()).and_then(|age| now.checked_add_signed(age));
    let end = after.or_else(|| when::dated(text));
    let end = end.ok_or("expected an age such as 30d or 12w, or a date such as 2027-03-01")?;
    (end > now).then_some(end).ok_or("that is already past")
}

/// Somebody with the key, at the fleet's bucket.
pub(super) struct Signer<'a> {
    args: &'a SigningArgs,
    key: SigningKey,
    address: Address,
    /// Absent for a folder that the first release will make.
    pub(super) channel: Option<Channel>,
    pub(super) history: History,
}

/// What a command did. Serialised, it is the object that `--format json` prints.
#[derive(Serialize)]
pub(super) struct Release {
    url: String,
    /// False in a dry run.
    released: bool,
    #[serde(flatten)]
    pub(super) manifest: Manifest,
}

impl SigningArgs {
    pub(super) fn open(&self) -> Result<Signer<'_>> {
        let key = SigningKey::read(&self.key);
        let key = key.with_context(|| format!("cannot sign with {}", self.key.display()))?;
        ensure!(key.public().role() != Role::Collector, Error::KeyOfACollector(self.key.clone()));
        let mut trusted: Vec<PublicKey> = vec![key.public()];
        trusted.extend(
            self.trust.as_deref().map(PublicKey::read_trusted).transpose()?.unwrap_or_default(),
        );
        let address = Address::parse(&self.url)?;
        let channel = match &address {
            Address::Folder(folder) if !folder.exists() => None,
            _ => Some(Channel(Bucket::open(address.clone())?)),
        };
        let history = channel.as_ref().map(|channel| channel.history(&trusted)).transpose()?;
        Ok(Signer { args: self, key, address, channel, history: history.unwrap_or_default() })
    }
}

impl Signer<'_> {
    pub(super) fn text_of(&self, policy: &NamedPolicy) -> Result<Source> {
        let text = self.channel.as_ref().context("nothing has been released")?.policy(policy);
        text.with_context(|| format!("release your own copy of {} for all", policy.name))
    }

    pub(super) fn url(&self) -> &str {
        &self.args.url
    }

    /// What signing `next` would do that its flags do not say.
    pub(super) fn cautions(&self, next: &Manifest) -> Vec<String> {
        let mut cautions = Vec::new();
        if self.history.fleet().is_none() {
            cautions
                .push(format!("This is the first release at {}, and starts a fleet", self.address));
        }
        cautions.extend(self.history.unverified_latest().map(|serial| {
            format!("Serial {serial} is altered, or another key's. Only machines that trust this key will follow")
        }));
        let latest = self.history.latest_verified();
        let Some(was) = latest.and_then(|latest| latest.candidate.as_ref()) else {
            return cautions;
        };
        let goes_on = next.candidate.as_ref().is_some_and(|now| {
            now.policy.hash == was.policy.hash && now.percent >= was.percent && !now.shadow
        });
        if !was.shadow && !goes_on && next.stable.hash != was.policy.hash {
            let Candidate { policy, percent, .. } = was;
            cautions
                .push(format!("{} is in force on {percent}%, and this takes it back", policy.name));
        }
        cautions
    }

    pub(super) fn serial(&self) -> Result<u64> {
        let next = self
            .history
            .next_serial()
            .context("the serials are used up; release with a new key")?;
        let serial = self.args.serial.unwrap_or(next);
        ensure!(serial >= next, "a serial only rises, and the next is {next}");
        Ok(serial)
    }

    pub(super) fn draft(
        &self,
        stable: NamedPolicy,
        candidate: Option<Candidate>,
    ) -> Result<Manifest> {
        let fleet = match self.history.fleet() {
            Some(fleet) => fleet.to_owned(),
            None => format!("{:016x}", getrandom::u64().context("cannot name the fleet")?),
        };
        Ok(Manifest {
            fleet,
            serial: self.serial()?,
            issued: Utc::now().trunc_subsecs(3),
            expires: self.args.expires.trunc_subsecs(3),
            made_with: RELEASE.into(),
            stable,
            candidate,
            rollback: false,
        })
    }

    /// `texts` are those of the manifest's policies, the stable one first.
    pub(super) fn release(&self, manifest: Manifest, texts: &[&str]) -> Result<Release> {
        if !self.args.dry_run {
            let channel = Channel(Bucket::open_to_write(self.address.clone())?);
            channel.publish(&manifest, texts, &self.key)?;
        }
        Ok(Release { url: self.address.to_string(), released: !self.args.dry_run, manifest })
    }
}

impl Release {
    pub(super) fn page(&self) -> Page {
        let Self { url, released, manifest } = self;
        let mut page = Page::new();
        let verb = if *released { "Released" } else { "Would release" };
        page.headline(format!("{verb} serial {}: {manifest}", manifest.serial));
        page.sentence(match released {
            true => format!(
                "Each machine takes it from {url} at its next sync, until {}.",
                manifest.expires.date_naive()
            ),
            false => "Nothing was signed.".to_owned(),
        });
        page
    }
}
