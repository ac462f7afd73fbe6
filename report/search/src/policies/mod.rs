//! `policy show` for a stored policy, and `policy diff`.

mod diff;
mod find;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_core::text::printable;
use tallygate_policy::Policy;
use tallygate_recheck::with_stack_to_decide;
use tallygate_view::console::print;

use crate::FormatFlag;
use diff::DiffArgs;
use find::{Finder, Named};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Print the resolved policy, or a stored one as TOML
    #[command(after_help = SHOW_EXAMPLES)]
    Show(ShowArgs),
    /// Compare two policies in rules, modes and exceptions
    #[command(after_help = DIFF_EXAMPLES)]
    Diff(DiffArgs),
}

const SHOW_EXAMPLES: &str = "\
Examples:
  tallygate policy show --format json
  tallygate policy show c0cb628a
  tallygate policy show c0cb628a march.zip --built-in";

const DIFF_EXAMPLES: &str = "\
Examples:
  tallygate policy diff c0cb628a 7e41d9b3
  tallygate policy diff c0cb628a next.toml s3://audit/agents --keys fleet.keys

Exits with 0 whether or not they differ.";

impl PolicyCommand {
    /// `home` is the gate's own folder.
    pub fn run_or_hand_over(mut self, home: Option<PathBuf>) -> Result<ExitCode> {
        crate::hand_over_if_needed(self.stores())?;
        self.run(home, None)
    }

    fn stores(&mut self) -> &mut StoreArgs {
        match self {
            Self::Show(args) => &mut args.stores,
            Self::Diff(args) => &mut args.stores,
        }
    }

    pub(crate) fn run(
        mut self,
        home: Option<PathBuf>,
        backend: Option<&'static dyn Backend>,
    ) -> Result<ExitCode> {
        self.stores().home = home;
        let text = with_stack_to_decide(|| match &self {
            Self::Show(args) => args.text(backend),
            Self::Diff(args) => args.text(backend),
        })?;
        print(&text).map(|()| ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ShowArgs {
    /// A policy file to take on its own, or a stored policy: its hash, the start of that, or its
    /// snapshot [default: every layer that applies here]
    #[arg(value_name = "FILE | HASH")]
    pub policy: Option<PathBuf>,
    /// Also print a stored policy's built-in packs and routes, as they then were
    #[arg(long, requires = "policy")]
    built_in: bool,
    #[command(flatten)]
    pub format: FormatFlag,
    #[command(flatten)]
    stores: StoreArgs,
}

impl ShowArgs {
    /// Whether it asks for a stored policy, and not for the files that the gate would load.
    pub fn is_of_a_stored_policy(&self) -> bool {
        let has_flags_for_one = self.built_in || !self.stores.stores.is_empty();
        self.policy
            .as_deref()
            .is_some_and(|word| has_flags_for_one || find::names_a_stored_policy(word))
    }

    fn text(&self, backend: Option<&'static dyn Backend>) -> Result<String> {
        let word = self.policy.as_deref().unwrap_or(Path::new(""));
        let Named::Stored { hash, policy } = Finder::new(&self.stores, backend).find(word)? else {
            bail!(
                "{} is a policy file. A STORE and --built-in go with a stored policy",
                word.display()
            );
        };
        let toml = format!(
            "# The stored policy {hash}\n# A snapshot keeps no comments, examples or keys.\n\n{}",
            policy.to_toml(self.built_in)
        );
        if !self.format.is_json() {
            return Ok(printable(&toml));
        }
        let sources = policy.sources();
        let layers = sources
            .iter()
            .map(|it| json!({ "layer": it.layer, "trusted": it.trusted, "toml": it.text }));
        let json = json!({
            "hash": hash,
            "mode": policy.settings().mode,
            "layers": Value::from_iter(layers),
            "in_force": policy.settings_in_force(),
            "settings": Policy::overview(&sources),
            "rules": policy.rules(),
            "toml": toml,
        });
        Ok(format!("{json:#}\n"))
    }
}
