//! Programs that send files away.

use tallygate_core::effects::How;

use super::Started;
use super::transfers::is_elsewhere;
use crate::touch::Touch;
use crate::walk::Walker;

impl Walker<'_> {
    /// `@FILE`, `name=@FILE`, `name@FILE` or `name=<FILE`, perhaps followed by `;type=…`.
    pub(super) fn upload(&mut self, by: &str, data: &str) {
        let Some((field, file)) = data.split_once(['@', '<']) else { return };
        let is_field = |c: char| c.is_alphanumeric() || "_-.[]".contains(c);
        if field.strip_suffix('=').unwrap_or(field).chars().all(is_field) {
            self.read_file(file.split(';').next().unwrap_or(file), &Touch::read(by).how(How::Copy));
        }
    }

    /// A service's client, some of whose subcommands upload files.
    pub(super) fn share(&mut self, started: &Started) {
        let operands = started.args.operands.as_slice();
        let sends = |word: &&str| {
            matches!(*word, "cp" | "mv" | "sync" | "rsync" | "copy" | "copyto" | "scp" | "upload")
        };
        let local = match operands {
            ["gist", "create", files @ ..] | ["release", "upload" | "create", _, files @ ..] => {
                files
            }
            _ => match operands.iter().take(3).position(sends) {
                Some(verb) => operands.get(verb + 1..operands.len() - 1).unwrap_or_default(),
                None => &[],
            },
        };
        for file in local.iter().filter(|file| !is_elsewhere(file)) {
            self.read_file(file, &Touch::read(started.name).how(How::Copy).recursive(true));
        }
    }
}
