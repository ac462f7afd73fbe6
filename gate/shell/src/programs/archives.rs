//! Programs that pack and unpack files.

use tallygate_catalogue::{Args, Reader};
use tallygate_core::disk::Standing;
use tallygate_core::effects::{How, Run};

use super::Started;
use crate::paths;
use crate::touch::Touch;
use crate::walk::Walker;

impl Walker<'_> {
    pub(super) fn archive(&mut self, started: &Started, reader: Reader) {
        let Started { name, args, .. } = started;
        let pack = Touch::read(name).how(How::Copy).recursive(true);
        let unpack = Touch::write(name).how(How::Create).recursive(true);
        match (reader, args.operands.as_slice()) {
            (Reader::Tar, _) => self.tar(started, &pack, &unpack),
            (Reader::Zip, [archive, files @ ..]) => {
                // What follows `-x` is left out.
                let after = started.words.iter().skip_while(|it| *it != "-x" && *it != "--exclude");
                let left_out = after.filter(|word| !word.starts_with('-')).count();
                self.read_files(&files[..files.len().saturating_sub(left_out)], &pack);
                self.touch(archive, &Touch::write(name).how(How::Edit));
            }
            (Reader::Unzip, _) => self.touch(args.value("-d").unwrap_or("."), &unpack),
            (Reader::SevenZip, ["a" | "u", archive, files @ ..]) => {
                self.read_files(files, &pack);
                self.touch(archive, &Touch::write(name).how(How::Edit));
            }
            (Reader::Zip | Reader::SevenZip, _) => {}
            (_, files) => {
                self.read_files(files, &pack.recursive(args.has("-r --recursive")));
                if !args.has("-c --stdout -k --keep") {
                    self.touch_all(files, &Touch::write(name).how(How::Move));
                }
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
        } else if args.has("-x --extract --get") && !args.has("-O --to-stdout") {
            self.touch(folder, unpack);
            // What `git archive` pipes in has every tracked file, as a commit holds it.
            let fed_by = self.effects.runs[..started.run].last().filter(|_| archive.is_none());
            let is_commit =
                |run: &Run| run.program == "git" && run.operands().next() == Some("archive");
            if fed_by.is_some_and(is_commit) && !args.has("-k --keep-old-files --skip-old-files") {
                self.touch(folder, &Touch::discard(started.name).takes(&[Standing::Changed]));
            }
        }
    }
}
