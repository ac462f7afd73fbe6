//! `release`: checking a policy, showing what it would do to the fleet, and signing it.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use serde::Serialize;
use serde_json::json;
use tallygate_core::{Layer, Mode};
use tallygate_policy::{Policy, Source};
use tallygate_receipts::SigningKey;
use tallygate_replay::WhatIf;
use tallygate_view::console::{complain, inform};
use tallygate_view::page::{Format, Page, counted};

use super::manifest::{Candidate, Manifest, NamedPolicy};
use super::signing::{Release, Signer, SigningArgs};
use super::trial::{Trial, TrialArgs};
use super::vetting;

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
    #[command(flatten)]
    trial: TrialArgs,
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

#[derive(Serialize)]
struct Printed {
    #[serde(flatten)]
    release: Release,
    warnings: Vec<String>,
    what_if: Option<WhatIf>,
}

impl ReleaseArgs {
    /// The exit code is 1 if the policy is unfit, or if a dry run finds that it may be milder.
    pub(super) fn run(&self) -> Result<ExitCode> {
        let (format, path) = (self.signing.format, self.policy.to_string_lossy());
        // An error in a policy quotes its line.
        ensure!(SigningKey::read(&self.policy).is_err(), "{path} is a private key, and no policy");
        let source =
            File::open(&self.policy).and_then(|it| Source::read(Layer::Managed, &*path, it));
        let source = source.with_context(|| format!("cannot read {path}"))?;
        let signer = self.signing.open()?;
        let (mut page, cautions) = match vet(&source) {
            Ok(vetted) => vetted,
            Err(problems) => {
                complain(format_args!("{problems}\n\nNothing was released."));
                Page::new().print(format, &json!({ "released": false, "problems": problems }))?;
                return Ok(ExitCode::FAILURE);
            }
        };
        let (manifest, stable) = self.draft(&signer, &source)?;
        let tried = self.trial.run(&signer, &source, &mut page);
        let Trial { what_if, doubts } =
            tried.context("the what-if failed, and --no-what-if would leave it out")?;
        let is_finding = self.signing.dry_run && !doubts.is_empty();
        let warnings = [doubts, cautions, signer.cautions(&manifest)].concat();
        warnings.iter().for_each(|warning| page.alarm(warning));
        if self.asks_first() {
            std::mem::take(&mut page).print(format, &())?;
            ensure!(is_confirmed(&manifest)?, "nothing was released");
        }
        let texts: Vec<&str> = stable.iter().chain([&source]).map(|it| &*it.text).collect();
        let release = signer.release(manifest, &texts)?;
        page.append(release.page());
        page.print(format, &Printed { release, warnings, what_if })?;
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
            !signer.history.has_other_under(&name, &hash),
            "another policy was released as {name}; choose a new --name"
        );
        Ok(NamedPolicy { name, hash, length: source.text.len() })
    }

    fn asks_first(&self) -> bool {
        let is_attended = io::stdin().is_terminal() && io::stdout().is_terminal();
        is_attended && !self.yes && !self.signing.dry_run && self.signing.format == Format::Table
    }
}

/// What the signer should know of a policy that may go out, or else why it may not.
fn vet(source: &Source) -> Result<(Page, Vec<String>), String> {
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
    let (mut page, rules) = (Page::new(), policy.rules());
    let enforced = rules.iter().filter(|rule| rule.mode == Some(Mode::Enforce)).count();
    page.sentence(format!(
        "{path} is valid, and enforces {enforced} of its {}. {} and {} pass.",
        counted(rules.len() as u64, "rule"),
        counted(examples as u64, "example"),
        counted(scenarios as u64, "scenario")
    ));
    let program = vetting::program_key(&policy).map(|key| {
        format!("`{key}` runs a program, so only machines with --allow-programs will take this")
    });
    let suspension = settings.suspended.then(|| "It suspends every agent that gets it".to_owned());
    Ok((page, program.into_iter().chain(suspension).collect()))
}

fn is_confirmed(manifest: &Manifest) -> Result<bool> {
    inform(format_args!("\nRelease {manifest}? [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
