//! Programs that send files away.

use tallygate_catalogue::{Prints, Reader, Reading};
use tallygate_core::effects::How;
use tallygate_core::text::among;

use super::Started;
use super::transfers::is_elsewhere;
use crate::paths;
use crate::touch::Touch;
use crate::walk::Walker;

impl Walker<'_> {
    /// Whether what the program reads, or is fed, goes to another machine.
    pub(super) fn sends(&self, started: &Started) -> bool {
        let Started { name, program, args, .. } = started;
        let is_local = |word: &&str| {
            let host =
                word.split_once("://").map_or(*word, |(_, rest)| rest).split(['/', ':']).next();
            host.is_some_and(|host| among("localhost 127.0.0.1", host))
        };
        match program.read_as {
            // A container on this machine is not away.
            Some(Reader::RemoteCopy) if among("docker podman nerdctl", name) => false,
            Some(Reader::RemoteCopy | Reader::Rsync) => {
                args.operands.last().is_some_and(|to| is_elsewhere(to))
            }
            Some(Reader::CloudClient) => {
                *name != "rclone" || args.operands.iter().any(|it| is_elsewhere(it))
            }
            _ if program.reading == Some(Reading::Send) => true,
            _ => program.prints == Some(Prints::Download) && !args.operands.iter().any(is_local),
        }
    }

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
        // `gcloud compute ssh` and its kind.
        if operands.iter().take(3).any(|word| *word == "ssh") {
            let line = started.args.dashes.map(|dashes| operands[dashes..].join(" "));
            let was_remote = std::mem::replace(&mut self.remote, true);
            self.start_lines(started, line.as_deref().as_slice());
            self.remote = was_remote;
        }
        let sends = |word: &&str| {
            among("cp mv sync rsync copy copyto scp upload put mirror", word)
                || *word == "get" && started.name == "s3cmd"
        };
        let named = match operands {
            ["storage", _, verb, ..] if verb.starts_with("upload") => "-s --source -f --file",
            ["s3api" | "lambda" | "webapp", ..] => "--body --zip-file --src-path",
            _ => "",
        };
        let named = started.args.value(named).map(|file| file.trim_start_matches("fileb://"));
        let local = match operands {
            _ if named.is_some() => named.as_slice(),
            // Hugging Face's client names the repository first.
            ["upload", _, rest @ ..] => &rest[..rest.len().min(1)],
            ["gist", "create", files @ ..] | ["release", "upload" | "create", _, files @ ..] => {
                files
            }
            _ => match operands.iter().take(3).position(sends) {
                Some(verb) => operands.get(verb + 1..operands.len() - 1).unwrap_or_default(),
                None => &[],
            },
        };
        if let ([source], Some(to)) = (local, operands.last().filter(|to| !is_elsewhere(to)))
            && is_elsewhere(source)
            && !started.args.has("-n --no-clobber")
        {
            let name = paths::name(source.rsplit(':').next().unwrap_or(source));
            let file = if self.is_folder(to) { paths::join(to, name) } else { (*to).to_owned() };
            self.touch(&file, &Touch::write(started.name));
        }
        for file in local.iter().filter(|file| !is_elsewhere(file)) {
            self.read_file(file, &Touch::read(started.name).how(How::Copy).recursive(true));
        }
    }
}
