//! `keygen`: the key that signs a fleet's releases.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use tallygate_receipts::SigningKey;
use tallygate_view::console::{inform, print};
use tallygate_view::page::{Format, Page};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct KeygenArgs {
    /// Where to write the private key. A file that is there is never replaced
    file: PathBuf,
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
        let public =
            SigningKey::make(tallygate_receipts::Role::Releaser, &self.file)?.public().to_string();
        match self.format {
            Format::Json => {
                Page::new()
                    .print(self.format, &json!({ "file": self.file, "public_key": public }))?;
            }
            _ => print(&format!("{public}\n"))?,
        }
        inform(format_args!("Wrote the private key to {file}. Machines get only the public key."));
        Ok(ExitCode::SUCCESS)
    }
}
