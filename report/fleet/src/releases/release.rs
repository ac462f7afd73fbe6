//! `release`: checking a policy, showing what it would do to the fleet, and signing it.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use serde::Serialize;
use serde_json::json;
use tallygate_analysis::{EVIDENCE, StoreArgs};
use tallygate_core::{Layer, Time, when};
use tallygate_policy::{Policy, Source};
use tallygate_replay::WhatIf;
use tallygate_view::console::{complain, inform};
use tallygate_view::page::{Format, Page, counted};

use super::manifest::{Candidate, Manifest, NamedPolicy};
use super::signing::{Release, Signer, SigningArgs};
use super::vetting;
use crate::Storage;
use crate::bucket::names;

const LONGEST_NAME: usize = 40;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct ReleaseArgs {
    #[command(flatten)]
    signing: SigningArgs,
    /// The policy that becomes the managed one
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Give it to this share of the machines only, as the candidate
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    canary: Option<u8>,
    /// Have it decided beside the policy in force, where it never acts
    #[arg(long)]
    shadow: bool,
    /// What reports and `rollback --to` call it [default: the name that it had, or rSERIAL]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// Do not ask before signing, on a terminal
    #[arg(long, short)]
    yes: bool,
    /// Try it on the calls from then on
    #[arg(long, value_name = "WHEN", default_value = "30d", value_parser = moment, help_heading = "What-if")]
    since: Time,
    /// Use only the receipts of the machines in this key file
    #[arg(long, value_name = "FILE", help_heading = "What-if")]
    keys: Vec<PathBuf>,
    /// Where the fleet's bodies were shipped to [default: beside its receipts]
    #[arg(long, value_name = "URL", help_heading = "What-if")]
    bodies: Option<String>,
    /// Do not read the fleet's receipts
    #[arg(long, help_heading = "What-if")]
    no_what_if: bool,
}

fn percent(text: &str) -> Result<u8, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| *number <= 100).ok_or("expected a whole number from 0 to 100")
}

fn name(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    // A bare number would read as a serial.
    let fits = is_plain && text.len() <= LONGEST_NAME && !text.chars().all(|c| c.is_ascii_digit());
    fits.then(|| text.to_owned()).ok_or_else(|| {
        format!("expected up to {LONGEST_NAME} letters, digits, dots, hyphens or underscores, and not only digits")
    })
}

fn moment(text: &str) -> Result<Time, &'static str> {
    when::moment(text, Utc::now())
}

#[derive(Serialize)]
struct Printed {
    #[serde(flatten)]
    release: Release,
    what_if: Option<WhatIf>,
}

impl ReleaseArgs {
    /// The exit code is 1 if the policy is unfit, or if a dry run finds a call that it lets off.
    pub(super) fn run(&self) -> Result<ExitCode> {
        let (format, path) = (self.signing.format, self.policy.to_string_lossy());
        let source =
            File::open(&self.policy).and_then(|it| Source::read(Layer::Managed, &*path, it));
        let source = source.with_context(|| format!("cannot read {path}"))?;
        let signer = self.signing.open()?;
        let mut page = match vet(&source) {
            Ok(page) => page,
            Err(problems) => {
                complain(format_args!("{problems}\n\nNothing was released."));
                Page::new().print(format, &json!({ "released": false, "problems": problems }))?;
                return Ok(ExitCode::FAILURE);
            }
        };
        let (manifest, stable) = self.draft(&signer, &source)?;
        let what_if = self.what_if(&signer, &source, &mut page)?;
        if self.asks_first() {
            std::mem::take(&mut page).print(format, &())?;
            ensure!(is_confirmed(&manifest)?, "nothing was released");
        }
        let texts: Vec<&str> = stable.iter().chain([&source]).map(|it| &*it.text).collect();
        let release = signer.release(manifest, &texts)?;
        page.append(release.page());
        let is_milder = what_if.as_ref().is_some_and(|it| it.loosens() || it.lifts_stops());
        let is_finding = self.signing.dry_run && is_milder;
        page.print(format, &Printed { release, what_if })?;
        Ok(if is_finding { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// The manifest, and the text of the policy that stays beside a candidate.
    fn draft(&self, signer: &Signer<'_>, source: &Source) -> Result<(Manifest, Option<Source>)> {
        let policy = self.named(signer, source)?;
        if self.canary.is_none() && !self.shadow {
            return Ok((signer.draft(policy, None)?, None));
        }
        let stable = signer.history.latest()?.stable.clone();
        ensure!(
            stable.hash != policy.hash,
            "all machines have this policy already, as {}",
            stable.name
        );
        let text = signer.text_of(&stable)?;
        let candidate =
            Candidate { policy, percent: self.canary.unwrap_or(100), shadow: self.shadow };
        Ok((signer.draft(stable, Some(candidate))?, Some(text)))
    }

    /// A name always means one text, so that a report and a rollback cannot mistake it.
    fn named(&self, signer: &Signer<'_>, source: &Source) -> Result<NamedPolicy> {
        let hash = blake3::hash(source.text.as_bytes()).to_string();
        let mut released = signer.history.manifests().rev().flat_map(Manifest::policies);
        let known = released.find(|policy| policy.hash == hash).map(|policy| policy.name.clone());
        let name = self.name.clone().or(known).unwrap_or(format!("r{}", signer.serial()?));
        ensure!(
            signer.history.find(&name).is_none_or(|earlier| earlier.hash == hash),
            "another policy was released as {name}; choose a new --name"
        );
        Ok(NamedPolicy { name, hash, length: source.text.len() })
    }

    fn what_if(
        &self,
        signer: &Signer<'_>,
        source: &Source,
        page: &mut Page,
    ) -> Result<Option<WhatIf>> {
        if self.no_what_if {
            return Ok(None);
        }
        let tried = || {
            let folders = match &signer.channel {
                Some(channel) => channel.0.list(EVIDENCE)?.1,
                None => Vec::new(),
            };
            if !folders.iter().any(|folder| names::log_in(folder).is_some()) {
                return Ok(None);
            }
            let (keys, bodies) = (self.keys.clone(), self.bodies.clone());
            let stores = StoreArgs { stores: vec![self.signing.url.clone().into()], keys, bodies };
            let stores = stores.open(Some(&Storage))?;
            tallygate_replay::managed_what_if(&stores, &source.path, &source.text, Some(self.since))
                .map(Some)
        };
        let what_if = tried().context("the what-if failed, and --no-what-if would leave it out")?;
        match &what_if {
            Some(what_if) => page.append(what_if.page()),
            None => page.sentence("No machine has shipped receipts here, so there is no what-if."),
        }
        Ok(what_if)
    }

    fn asks_first(&self) -> bool {
        let is_attended = io::stdin().is_terminal() && io::stdout().is_terminal();
        is_attended && !self.yes && !self.signing.dry_run && self.signing.format == Format::Table
    }
}

/// What the signer should know of a policy that may go out, or else why it may not.
fn vet(source: &Source) -> Result<Page, String> {
    let (now, path) = (Utc::now(), &source.path);
    let policy = vetting::load_to_sign(source, now)?;
    let settings = policy.settings();
    if settings.serve.api_key.is_some() || settings.serve.approver_key.is_some() {
        return Err(format!("{path} holds a key under [serve], which every user could then read"));
    }
    if settings.shadow.is_some() {
        return Err(format!("{path} names a `shadow` file, which machines lack: use --shadow"));
    }
    let (examples, scenarios) = vetting::test(source, now)?;
    Policy::check(std::slice::from_ref(source), now).iter().for_each(inform);
    let mut page = Page::new();
    page.sentence(format!(
        "{path} is valid, in {} mode. {} and {} pass.",
        settings.mode,
        counted(examples as u64, "example"),
        counted(scenarios as u64, "scenario")
    ));
    let program = vetting::program_key(&policy).map(|key| {
        format!("`{key}` runs a program, so only machines with --allow-programs will take this")
    });
    let suspension = settings.suspended.then(|| "It suspends every agent that gets it".to_owned());
    for alarm in program.into_iter().chain(suspension) {
        page.alarm(alarm);
    }
    Ok(page)
}

fn is_confirmed(manifest: &Manifest) -> Result<bool> {
    inform(format_args!("\nRelease {manifest}? [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
