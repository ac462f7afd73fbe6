//! The files that a program's operands and options name.

use tallygate_catalogue::{Meaning, OperandKind, Reading, Writing};
use tallygate_core::effects::How;

use super::Started;
use crate::touch::Touch;
use crate::walk::{Input, Walker};
use crate::{marks, paths, tools};

impl Walker<'_> {
    pub(super) fn touch_options(&mut self, started: &Started) {
        let Started { name, args, .. } = started;
        args.values_of(Meaning::Folder).for_each(|folder| self.enter(folder));
        args.values_of(Meaning::Reads).for_each(|file| self.read_file(file, &Touch::read(name)));
        for file in args.values_of(Meaning::Writes).filter(|file| *file != "-") {
            self.touch(file, &Touch::write(name));
        }
        for file in args.values_of(Meaning::Deletes) {
            self.touch(file, &Touch::delete(name).recursive(true));
        }
        args.values_of(Meaning::Uploads).for_each(|data| self.upload(name, data));
        for glob in args.values_of(Meaning::Searches).filter(|glob| !glob.starts_with('!')) {
            self.touch_named(".", &marks::shown(glob), &Touch::read(name).how(How::Search));
        }
    }

    /// `read` are the operands that the program reads.
    pub(super) fn touch_operands(&mut self, started: &Started, read: &[&str]) {
        let Started { name, program, args, .. } = started;
        match program.operands {
            Some(OperandKind::Uploads) => args.operands.iter().for_each(|it| self.upload(name, it)),
            Some(OperandKind::Addresses) => self.read_addresses(started),
            Some(OperandKind::Text) | None => {}
        }
        if program.reads.is_some() {
            self.read_operands(started, read);
        }
        if program.writes.is_some() {
            let how = match program.writing {
                None if args.has_any(Meaning::Appends) => How::Append,
                None => How::Plain,
                Some(Writing::Append) => How::Append,
                Some(Writing::Edit) => How::Edit,
                Some(Writing::Create) => How::Create,
                Some(Writing::Permissions) => How::Permissions,
                Some(Writing::Move) => How::Move,
            };
            let write = Touch::write(name).how(how).recursive(started.is_recursive(false));
            let write = write.authored(*name == "touch");
            // With `git diff | patch -R`, the changes are taken back.
            self.take_back(started);
            self.touch_all(args.select(program.writes), &write);
        }
        if program.deletes.is_some() {
            self.delete_operands(started);
        }
    }

    fn read_operands(&mut self, started: &Started, files: &[&str]) {
        let Started { name, program, args, invocation, .. } = started;
        if args.has_any(Meaning::InPlace) {
            // In BSD's `sed -i '' script file`, the empty word is the option's.
            let skipped = usize::from(args.operands.first() == Some(&""));
            let files = files.get(skipped..).unwrap_or_default();
            let script = args.value("-e --expression").or(args.operands.get(skipped).copied());
            let empties = *name == "sed"
                && script.is_some_and(|it| matches!(&*marks::shown(it), "d" | "1,$d"));
            let how = if empties { How::Plain } else { How::Edit };
            return self.touch_all(files, &Touch::write(name).how(how).authored(true));
        }
        let recursive = started.is_recursive(false);
        let how = match program.reading {
            Some(Reading::Copy | Reading::Send) => How::Copy,
            // What goes through folders shows what is in their files, as a search does.
            None if !recursive => How::Plain,
            _ => How::Search,
        };
        // With no file, `grep -r` searches its folder. So does `rg`, unless it is fed.
        let is_fed = !matches!(invocation.input, Input::Inherited);
        let searches_folder = program.reading == Some(Reading::Search)
            && (args.has_any(Meaning::Recursive) || (recursive && !is_fed));
        let files = if files.is_empty() && searches_folder { &["."] } else { files };
        self.read_files(files, &Touch::read(name).how(how).recursive(recursive));
    }

    fn delete_operands(&mut self, started: &Started) {
        let Started { name, program, words, args, .. } = started;
        // An unknown word among the options may be `-r`.
        let may_be_told = program.has_option_that(Meaning::Recursive)
            && words.iter().any(|word| marks::is_open(word) && word != marks::FOUND);
        let delete = Touch::delete(name)
            .recursive(started.is_recursive(true) || may_be_told)
            .follows(program.follows_links);
        for file in args.select(program.deletes) {
            match program.expands_globs {
                true => self.touch(&marks::active(file), &delete),
                false => self.touch(file, &delete),
            }
        }
    }

    /// The subcommand that evaluates an expression may be left out.
    pub(super) fn yq(&mut self, started: &Started) {
        let Started { program, args, .. } = started;
        let is_named = matches!(args.operands.first(), Some(&("e" | "eval" | "ea" | "eval-all")));
        let files = args.select(program.reads).get(usize::from(is_named)..);
        self.read_operands(started, files.unwrap_or_default());
    }

    pub(super) fn dd(&mut self, started: &Started) {
        for operand in &started.args.operands {
            match operand.split_once('=') {
                Some(("if", file)) => self.read_file(file, &Touch::read(started.name)),
                Some(("of", file)) => self.touch(file, &Touch::write(started.name)),
                _ => {}
            }
        }
    }

    /// `ssh-keygen` replaces a key only if it is told yes.
    pub(super) fn make_key(&mut self, started: &Started) {
        let Started { name, args, invocation, .. } = started;
        if invocation.input.text().is_some() {
            let kind = args.value("-t").unwrap_or("ed25519");
            let usual = paths::join(&self.home(), &format!(".ssh/id_{kind}"));
            self.touch(args.value("-f").unwrap_or(&usual), &Touch::write(name));
        }
    }

    pub(super) fn patch_by_command(&mut self, started: &Started) {
        let patch = started.args.operands.first().copied().or(started.invocation.input.text());
        tools::apply_patch(self, patch.unwrap_or_default());
    }

    pub(super) fn read_files(&mut self, files: &[&str], touch: &Touch) {
        files.iter().for_each(|file| self.read_file(file, touch));
    }

    /// Many programs expand a `~` that the shell left alone, so it is taken as home.
    pub(crate) fn read_file(&mut self, file: &str, touch: &Touch) {
        if let Some(rest) = file.strip_prefix("~/") {
            let path = paths::join(&self.home(), rest);
            self.touch(&path, touch);
        } else if file != "-" {
            self.touch(file, touch);
        }
    }

    /// Notes the `file:` addresses among the operands of a program that downloads.
    fn read_addresses(&mut self, started: &Started) {
        for address in &started.args.operands {
            if started.args.has("--remote-name") || started.name == "curl" && started.args.has("-O")
            {
                let name = paths::name(address.split(['?', '#']).next().unwrap_or(address));
                if marks::is_known(name) && !started.args.has("--output-dir --no-clobber") {
                    self.touch(name, &Touch::write(started.name));
                }
            }
            if let Some((scheme, rest)) = address.split_once(':')
                && scheme.eq_ignore_ascii_case("file")
            {
                self.read_file(rest.trim_start_matches("//localhost"), &Touch::read(started.name));
            }
        }
    }

    /// Notes the hidden files, the system's and any that could be a policy, among the arguments of a
    /// program of which nothing is known.
    pub(super) fn hand_over(&mut self, by: &str, words: &[String]) {
        const NOT_SHOWN: [&str; 8] =
            ["env", "config", "key", "identity", "exclude", "ignore", "netrc", "credential"];
        let mut option = "";
        for word in words {
            let (named, value) = match word.split_once('=') {
                Some(pair) if word.starts_with('-') => pair,
                _ => (option, word.as_str()),
            };
            option = if word.starts_with('-') && !word.contains('=') { word } else { "" };
            let is_hidden = value
                .split('/')
                .any(|name| name.starts_with('.') && !matches!(name, "." | ".." | "..."));
            let may_be_guarded = is_hidden
                || value.ends_with(".toml")
                || ["/etc/", "/proc/"].iter().any(|folder| value.starts_with(folder));
            let is_path = !value.contains([' ', '\n', ':', '=']) && !marks::has_marks(value);
            if may_be_guarded && is_path && !NOT_SHOWN.iter().any(|part| named.contains(part)) {
                self.read_file(value, &Touch::read(by).how(How::Argument));
            }
        }
    }
}
