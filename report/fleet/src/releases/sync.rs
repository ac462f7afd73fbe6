//! `sync`: verifying the fleet's release, and installing it as this machine's managed policy.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use serde::Serialize;
use tallygate_core::release::{Cause, Installed, Refusal, Standing};
use tallygate_core::text::one_line;
use tallygate_core::{RELEASE, Time};
use tallygate_engine::Home;
use tallygate_engine::internal::managed_policy_enforces;
use tallygate_hosts::managed::follow_mode;
use tallygate_policy::Source;
use tallygate_receipts::PublicKey;
use tallygate_view::console::inform;
use tallygate_view::page::{Format, Page};

use super::channel::Channel;
use super::manifest::{Manifest, NamedPolicy, Refused, Verified};
use super::site::Site;
use super::vetting;
use crate::bucket::{Address, Bucket};

const LONGEST_EXPLANATION: usize = 600;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct SyncArgs {
    /// s3://BUCKET/PREFIX, or a folder
    url: String,
    /// The fleet's public keys, one on each line
    #[arg(long, value_name = "FILE")]
    trust: PathBuf,
    /// The managed policy to replace [default: /etc/tallygate/policy.toml]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// The name that decides whether this machine is in a canary [default: its host name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    machine: Option<String>,
    /// Take a policy that names a `decider` or a notifier, and so let the key run programs here
    #[arg(long)]
    allow_programs: bool,
    /// Refuse any lower serial, also on a machine that has never synced
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_serial: u64,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
}

/// What is in force after a run. Serialised, it is the object that `--format json` prints.
#[derive(Serialize)]
struct Synced {
    machine: String,
    file: PathBuf,
    serial: u64,
    name: String,
    /// Whether the policy in force is the candidate.
    candidate: bool,
    shadow: Option<String>,
    changed: bool,
    stale: bool,
    refused: Option<Cause>,
    explanation: Option<String>,
}

/// One run, with the site locked.
struct Run<'a> {
    args: &'a SyncArgs,
    machine: String,
    trusted: Vec<PublicKey>,
    channel: Channel,
    site: Site,
    now: Time,
    /// The serial on offer, once its signature has proved good.
    offered: Option<u64>,
}

impl SyncArgs {
    /// The exit code is 1 if the release is refused.
    pub(super) fn run(&self) -> Result<ExitCode> {
        let mut run = Run {
            args: self,
            machine: self.machine.clone().unwrap_or_else(host_name),
            trusted: PublicKey::read_trusted(&self.trust)?,
            channel: Channel(Bucket::open(Address::parse(&self.url)?)?),
            site: Site::open(&self.to.clone().unwrap_or_else(Home::synced_policy))?,
            now: Utc::now(),
            offered: None,
        };
        let taken = match run.take_release() {
            Ok(changed) => Ok(changed),
            Err(error) => Err(error.downcast::<Refused>()?),
        };
        run.remember(taken.as_ref().err())?;
        // Done on every run, so that one which was killed before this step is made good.
        let enforces = managed_policy_enforces(run.site.policy()).unwrap_or(true);
        let followed = follow_mode(run.site.policy(), enforces);

        let standing = run.site.status.standing(&run.site.policy_hash()?);
        let synced = run.synced(&standing, matches!(taken, Ok(true)));
        synced.page(&standing).print(self.format, &synced)?;
        if let Err(refused) = &taken {
            inform(format_args!("The release is refused: {refused}"));
        }
        followed.context("a host's managed hook does not follow the policy's mode")?;
        Ok(if taken.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// A Mac's domain changes with its network, and must not move it into or out of a canary.
fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}

impl Run<'_> {
    /// Whether anything changed. A release that is not to be taken gives a [`Refused`].
    fn take_release(&mut self) -> Result<bool> {
        let last = self.site.status.installed.clone();
        let Some(note) = self.channel.current()? else {
            ensure!(last.is_some(), "nothing has been released to {}", self.channel.0.address);
            bail!(Refused::new(Cause::Missing, "the bucket no longer holds any release"));
        };
        let verified = Manifest::verify(&note, &self.trusted)?;
        let Verified { manifest, signer, digest } = &verified;
        self.offered = Some(manifest.serial);
        self.check_order(&verified, last.as_ref())?;

        let (policy, shadow) = manifest.policies_of(&self.machine);
        let known = last.filter(|last| last.manifest == *digest);
        // Under the signer's own version, the tests would only give again what they gave there.
        let tests = manifest.made_with != RELEASE && known.is_none();
        let text = self.fetch(policy, manifest, tests)?.text;
        let shadow = shadow.map(|shadow| self.fetch(shadow, manifest, tests)).transpose()?;
        let release = Installed {
            policy: policy.hash.clone(),
            standing: manifest.standing_of(&self.machine),
            fleet: manifest.fleet.clone(),
            manifest: digest.clone(),
            signer: signer.to_string(),
            issued: known.map_or(manifest.issued.min(self.now), |known| known.issued),
        };
        self.site.install(release, &text, shadow.as_ref().map(|shadow| &*shadow.text))
    }

    fn check_order(&self, offered: &Verified, last: Option<&Installed>) -> Result<(), Refused> {
        let Manifest { fleet, serial, issued, expires, .. } = &offered.manifest;
        let older = |than| Err(Refused::new(Cause::Older, format!("serial {serial} is {than}")));
        if *serial < self.args.min_serial {
            return older(format!("below --min-serial {}", self.args.min_serial));
        }
        // A stolen key may have signed a huge serial. Once it is withdrawn, any later release will do.
        let still_binds = |last: &&Installed| {
            *issued <= last.issued || self.trusted.iter().any(|key| key.to_string() == last.signer)
        };
        if let Some(last) = last.filter(still_binds) {
            let taken = last.standing.serial;
            if *fleet != last.fleet {
                let why = format!("it is for fleet {fleet}, and this machine is in {}", last.fleet);
                return Err(Refused::new(Cause::OtherFleet, why));
            }
            if *serial < taken {
                return older(format!("older than serial {taken}, which this machine has"));
            }
            if *serial == taken && offered.digest != last.manifest {
                return older("not the release that this machine has under it".into());
            }
        }
        if *expires <= self.now {
            let why = format!("serial {serial} expired on {}", expires.date_naive());
            return Err(Refused::new(Cause::Expired, why));
        }
        Ok(())
    }

    fn fetch(&self, named: &NamedPolicy, manifest: &Manifest, tests: bool) -> Result<Source> {
        let source = self.channel.policy(named)?;
        let unfit = |problems| {
            let versions = format!("Tallygate {RELEASE}, and was made with {}", manifest.made_with);
            Refused::new(
                Cause::BadPolicy,
                format!("{} fails under {versions}: {problems}", named.name),
            )
        };
        let policy = vetting::load(&source).map_err(unfit)?;
        if let Some(key) = vetting::program_key(&policy).filter(|_| !self.args.allow_programs) {
            let why =
                format!("`{key}` in {} runs a program, which needs --allow-programs", named.name);
            bail!(Refused::new(Cause::RunsProgram, why));
        }
        if tests {
            vetting::test(&source, manifest.issued).map_err(unfit)?;
        }
        Ok(source)
    }

    fn remember(&mut self, refused: Option<&Refused>) -> Result<()> {
        let (status, serial) = (&mut self.site.status, self.offered);
        status.checked = Some(self.now);
        status.explanation = refused.map(|it| one_line(&it.explanation, LONGEST_EXPLANATION));
        let earlier = status.refusal.take();
        status.refusal = match refused {
            None => earlier.map(|refusal| Refusal { ended: true, ..refusal }),
            // A refusal that goes on stays one refusal, and so one receipt.
            Some(&Refused { cause, .. }) => earlier
                .filter(|it| (it.cause, it.serial, it.ended) == (cause, serial, false))
                .or(Some(Refusal { cause, serial, since: self.now, ended: false })),
        };
        self.site.save()
    }

    fn synced(&self, standing: &Standing, changed: bool) -> Synced {
        Synced {
            machine: self.machine.clone(),
            file: self.site.policy().to_owned(),
            serial: standing.serial,
            name: standing.name.clone(),
            candidate: standing.runs_candidate(),
            shadow: standing.shadow().map(str::to_owned),
            changed,
            stale: standing.is_stale(self.now),
            refused: standing.refusing().map(|refusal| refusal.cause),
            explanation: self.site.status.explanation.clone(),
        }
    }
}

impl Synced {
    fn page(&self, standing: &Standing) -> Page {
        let mut page = Page::new();
        let verb = if self.changed { "now runs" } else { "still runs" };
        page.headline(format!("{} {verb} {standing}", self.machine));
        page
    }
}
