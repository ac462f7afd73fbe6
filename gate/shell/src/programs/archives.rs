//! Programs that pack and unpack files.

use serde_json::json;
use tallygate_catalogue::{Args, Reader};
use tallygate_core::Question;
use tallygate_core::archives::Unpacking;
use tallygate_core::disk::Standing;
use tallygate_core::effects::{How, Run};

use super::Started;
use crate::limits::MAX_ARCHIVES;
use crate::touch::Touch;
use crate::walk::{Input, Walker};
use crate::{marks, paths};

impl Walker<'_> {
    pub(super) fn archive(&mut self, started: &Started, reader: Reader) {
        let Started { name, args, .. } = started;
        let pack = Touch::read(name).how(How::Copy).recursive(true);
        let unpack = Touch::write(name).how(How::Create).recursive(true);
        match (reader, args.operands.as_slice()) {
            (Reader::Tar, _) => self.tar(started, &pack, &unpack),
            (Reader::Zip, [archive, files @ ..]) => {
                if !args.has("-d --delete") {
                    self.read_files(split_at_excluded(started, files).0, &pack);
                }
                self.touch(archive, &Touch::write(name).how(How::Edit));
            }
            (Reader::Unzip, [archive, rest @ ..]) => self.unzip(started, archive, rest, &unpack),
            (Reader::SevenZip, ["a" | "u", archive, files @ ..]) => {
                self.read_files(files, &pack);
                self.touch(archive, &Touch::write(name).how(How::Edit));
            }
            (Reader::Zip | Reader::Unzip | Reader::SevenZip, _) => {}
            (_, files) => {
                self.read_files(files, &pack.recursive(args.has("-r --recursive")));
                if !args.has("-c --stdout -k --keep") {
                    self.touch_all(files, &Touch::write(name).how(How::Move));
                }
                // Without force they leave a file alone that is in their way.
                if args.has("-f --force") && !args.has("-c --stdout -o") {
                    let unpacks = name.contains("un") || args.has("-d --decompress");
                    let stems = files.iter().filter_map(|file| file.rsplit_once('.'));
                    for (stem, _) in stems.filter(|_| unpacks) {
                        self.touch(stem, &Touch::write(name));
                    }
                }
            }
        }
    }

    fn unzip(&mut self, started: &Started, archive: &str, rest: &[&str], unpack: &Touch) {
        let Started { name, args, invocation, .. } = started;
        let (members, excluded) = split_at_excluded(started, rest);
        if args.has("-p -c") {
            return self.print_members(name, archive, members);
        }
        let folder = args.value("-d").unwrap_or(".");
        self.touch(folder, unpack);
        // Otherwise it asks before it replaces a file, and gets no answer.
        if args.has("-o") || invocation.input.text().is_some() && !args.has("-n") {
            let strip = if args.has("-j") { usize::MAX } else { 0 };
            let ending = if paths::name(archive).contains('.') { "" } else { ".zip" };
            self.unpack_over(
                name,
                &[archive, ending].concat(),
                folder,
                unpacking(strip, members, excluded),
            );
        }
    }

    /// An entry is read as if the archive were a folder.
    fn print_members(&mut self, by: &str, archive: &str, members: &[&str]) {
        for member in members {
            self.touch(&paths::join(archive, member), &Touch::read(by));
        }
    }

    /// Notes the files in `folder` that would get other contents from `archive`, which may be a glob.
    fn unpack_over(&mut self, by: &str, archive: &str, folder: &str, mut asked: Unpacking) {
        let Some(folder) = self.sole_path(folder).filter(|_| !self.remote) else { return };
        asked.new_settings =
            self.workspace().is_some_and(|it| folder == it.project || folder == it.home);
        asked.folder = folder;
        let named = self.absolute(archive);
        for archive in self.each_file(&named).into_iter().take(MAX_ARCHIVES) {
            asked.archive = paths::tidy(&archive);
            for path in Unpacking::ask(self.facts, &json!(asked).to_string()).unwrap_or_default() {
                self.touch(&marks::inert(&path), &Touch::write(by));
            }
        }
    }

    fn tar(&mut self, started: &Started, pack: &Touch, unpack: &Touch) {
        // The first word is a cluster of options even without a dash: `tar czf out.tgz src`.
        let mut words = started.words.to_vec();
        if let Some(first) = words.first_mut().filter(|first| !first.starts_with('-')) {
            let has_file = first.contains('f');
            *first = ["-", &first.replace('f', ""), if has_file { "f" } else { "" }].concat();
        }
        let args = Args::parse(&words, started.program);
        let folder = args.value("-C --directory").unwrap_or(".");
        let archive = args.value("-f --file").filter(|archive| *archive != "-");
        if args.has("-c --create -r --append -u --update") {
            self.touch_all(archive.as_slice(), &Touch::write(started.name));
            for file in args.operands.iter().map(|file| paths::join(folder, file)) {
                self.read_file(&file, pack);
                if args.has("--remove-files") {
                    self.touch(&file, &Touch::write(started.name).how(How::Move).recursive(true));
                }
            }
        } else if args.has("-O --to-stdout") {
            self.print_members(started.name, archive.unwrap_or("."), &args.operands);
        } else if args.has("-x --extract --get") {
            self.touch(folder, unpack);
            if args.has("-k --keep-old-files --skip-old-files --backup --one-top-level") {
                return;
            }
            let archives = match (archive, started.invocation.input) {
                // Where its entries land under other names cannot be told.
                _ if args.has("--transform") => Vec::new(),
                (Some(file), _) => vec![file.to_owned()],
                (None, Input::File(file)) => vec![file.clone()],
                (None, input) => self.archives_behind(input.text().unwrap_or_default()),
            };
            let strip = args.value("--strip-components --strip").and_then(|it| it.parse().ok());
            let excluded: Vec<&str> = args.values("--exclude").collect();
            let asked = unpacking(strip.unwrap_or_default(), &args.operands, &excluded);
            for archive in archives {
                self.unpack_over(started.name, &archive, folder, asked.clone());
            }
            // What `git archive` pipes in has every tracked file, as a commit holds it.
            let fed_by = self.effects.runs[..started.run].last().filter(|_| archive.is_none());
            let is_commit =
                |run: &Run| run.program == "git" && run.operands().next() == Some("archive");
            if fed_by.is_some_and(is_commit) {
                self.touch(folder, &Touch::discard(started.name).takes(&[Standing::Changed]));
            }
        }
    }
}

/// To zip and unzip, the operands that follow `-x` are left out.
fn split_at_excluded<'a>(
    started: &Started,
    operands: &'a [&'a str],
) -> (&'a [&'a str], &'a [&'a str]) {
    let after = started.words.iter().skip_while(|word| *word != "-x" && *word != "--exclude");
    let left_out = after.filter(|word| operands.contains(&word.as_str())).count();
    operands.split_at(operands.len().saturating_sub(left_out))
}

fn unpacking(strip: usize, members: &[&str], excluded: &[&str]) -> Unpacking {
    let [members, excluded] = [members, excluded]
        .map(|names| names.iter().map(|name| marks::shown(name).into_owned()).collect());
    Unpacking { strip, members, excluded, ..Unpacking::default() }
}
