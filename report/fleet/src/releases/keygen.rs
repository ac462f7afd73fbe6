//! `keygen`: the key that signs a fleet's releases, or its digests and bundles.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use tallygate_receipts::{Role, SigningKey};
use tallygate_view::console::{inform, print};
use tallygate_view::page::{Format, Page};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct KeygenArgs {
    /// Where to write the private key. A file that is there is never replaced
    file: PathBuf,
    /// Make a collector's key, which signs digests and bundles, and no releases
    #[arg(long)]
    collector: bool,
    /// How to print the result: text or json
    #[arg(long, default_value = "text")]
    format: Format,
}

impl KeygenArgs {
    pub(super) fn run(&self) -> Result<ExitCode> {
        let file = self.file.display();
        if self.file.symlink_metadata().is_ok() {
            // The shell may just have emptied the file that held the public key.
            let public = SigningKey::read(&self.file)
                .map(|key| format!(". Its public key is\n{}", key.public()));
            bail!("{file} is there already, and stays{}", public.unwrap_or_default());
        }
        let (role, advice) = match self.collector {
            true => (Role::Collector, "Add the public key to the fleet's key file."),
            false => (Role::Releaser, "Machines get only the public key."),
        };
        let public = SigningKey::make(role, &self.file)?.public().to_string();
        match self.format {
            Format::Json => {
                Page::new()
                    .print(self.format, &json!({ "file": self.file, "public_key": public }))?;
            }
            _ => print(&format!("{public}\n"))?,
        }
        inform(format_args!("Wrote the private key to {file}. {advice}"));
        Ok(ExitCode::SUCCESS)
    }
}
