//! `promote` and `rollback`: giving all machines a policy that has been released before.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use chrono::Utc;

use super::manifest::{Manifest, NamedPolicy};
use super::signing::{Signer, SigningArgs};
use super::vetting;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct PromoteArgs {
    #[command(flatten)]
    signing: SigningArgs,
}

#[derive(Clone, Debug, clap::Args)]
pub(super) struct RollbackArgs {
    #[command(flatten)]
    signing: SigningArgs,
    /// A policy that all have had: its name, or a serial under which they had it
    #[arg(long, value_name = "NAME")]
    to: Option<String>,
}

impl PromoteArgs {
    pub(super) fn run(&self) -> Result<ExitCode> {
        let signer = self.signing.open()?;
        let latest = signer.history.latest()?;
        let candidate = latest.candidate.as_ref();
        let candidate = candidate.with_context(|| format!("there is no candidate: {latest}"))?;
        give_to_all(&self.signing, &signer, &candidate.policy, false)
    }
}

impl RollbackArgs {
    pub(super) fn run(&self) -> Result<ExitCode> {
        let signer = self.signing.open()?;
        let history = &signer.history;
        let policy = match &self.to {
            Some(wanted) => history.find_stable(wanted.trim()).with_context(|| {
                format!(
                    "no policy for all was released as {wanted}; see `tallygate fleet releases`"
                )
            })?,
            None => match history.latest()? {
                Manifest { candidate: Some(_), stable, .. } => stable,
                latest => history.earlier_stable().with_context(|| {
                    format!("there is nothing before {} to go back to", latest.stable.name)
                })?,
            },
        };
        give_to_all(&self.signing, &signer, policy, true)
    }
}

/// It reads no receipts and runs no tests, since a way back must be quick and sure.
fn give_to_all(
    args: &SigningArgs,
    signer: &Signer<'_>,
    policy: &NamedPolicy,
    rollback: bool,
) -> Result<ExitCode> {
    let source = signer.text_of(policy)?;
    vetting::load_to_sign(&source, Utc::now()).map_err(|problems| anyhow!(problems))?;
    let manifest = Manifest { rollback, ..signer.draft(policy.clone(), None)? };
    let release = signer.release(manifest, &[&source.text])?;
    release.page().print(args.format, &release)?;
    Ok(ExitCode::SUCCESS)
}
