//! Trying a policy on the fleet's own receipts, before it is signed.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tallygate_analysis::{EVIDENCE, StoreArgs, moment};
use tallygate_core::Time;
use tallygate_policy::Source;
use tallygate_replay::{WhatIf, managed_what_if};
use tallygate_view::page::{Page, counted};

use super::signing::Signer;
use crate::Storage;
use crate::bucket::names;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "What-if")]
pub(super) struct TrialArgs {
    /// Try it on the calls from then on
    #[arg(long, value_name = "WHEN", default_value = "30d", value_parser = moment)]
    since: Time,
    /// Use only the receipts of the machines in this key file
    #[arg(long, value_name = "FILE")]
    keys: Vec<PathBuf>,
    /// Where the fleet's bodies were shipped to [default: beside its receipts]
    #[arg(long, value_name = "URL")]
    bodies: Option<String>,
    /// Do not read the fleet's receipts
    #[arg(long)]
    no_what_if: bool,
}

#[derive(Default)]
pub(super) struct Trial {
    pub(super) what_if: Option<WhatIf>,
    /// Why the policy cannot be said to be as strict as the one that all machines have.
    pub(super) doubts: Vec<String>,
}

impl TrialArgs {
    pub(super) fn run(
        &self,
        signer: &Signer<'_>,
        policy: &Source,
        page: &mut Page,
    ) -> Result<Trial> {
        if self.no_what_if {
            return Ok(Trial::default());
        }
        if !has_receipts(signer)? {
            ensure!(self.keys.is_empty(), "nothing has been shipped to {}", signer.url());
            page.sentence("No machine has shipped receipts here, so there is no what-if.");
            return Ok(Trial::default());
        }
        let (keys, bodies) = (self.keys.clone(), self.bodies.clone());
        let stores = StoreArgs { stores: vec![signer.url().into()], keys, bodies, home: None };
        let stores = stores.open(Some(&Storage))?;
        let tried = |it: &Source| managed_what_if(&stores, &it.path, &it.text, Some(self.since));
        let what_if = tried(policy)?;
        page.append(what_if.page());

        let mut doubts = Vec::new();
        if !what_if.integrity().is_intact() {
            doubts.push("The receipts do not verify, so the what-if may lack calls".to_owned());
        }
        let stable = signer.history.latest().and_then(|it| signer.text_of(&it.stable)).ok();
        let is_renewal = stable.as_ref().is_some_and(|stable| stable.text == policy.text);
        if what_if.may_loosen() > 0 && !is_renewal {
            let calls = counted(what_if.may_loosen(), "call");
            doubts.push(format!("It may loosen {calls}, of which too little is on record"));
        }
        let mut milder = what_if.leniency();
        // Calls that a withdrawn release stopped pass today already.
        if let Some(stable) = stable.filter(|_| !milder.is_empty()) {
            let today = if is_renewal { None } else { Some(tried(&stable)?) };
            let today = today.as_ref().unwrap_or(&what_if).leniency();
            milder.retain(|rule, calls| today.get(rule).is_none_or(|already| already < calls));
            if milder.is_empty() {
                let name = stable.path;
                page.sentence(format!(
                    "It lets off no more than {name}, which all have, does today."
                ));
            }
        }
        if !milder.is_empty() {
            doubts
                .push(format!("It is milder in {}", Vec::from_iter(milder.into_keys()).join(", ")));
        }
        Ok(Trial { what_if: Some(what_if), doubts })
    }
}

fn has_receipts(signer: &Signer<'_>) -> Result<bool> {
    let Some(channel) = &signer.channel else { return Ok(false) };
    Ok(channel.0.list(EVIDENCE)?.1.iter().any(|folder| names::log_in(folder).is_some()))
}
