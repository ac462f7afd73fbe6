//! Programs that copy, move and link.

use tallygate_catalogue::Reader;
use tallygate_core::disk::{Kind, Selection, Test};
use tallygate_core::effects::{How, Unreadable};

use super::Started;
use crate::limits::MAX_MATCHES;
use crate::touch::Touch;
use crate::walk::Walker;
use crate::{marks, paths};

/// Whether `word` is `host:path`, or a URL.
pub(crate) fn is_elsewhere(word: &str) -> bool {
    word.split('/').next().is_some_and(|first| first.contains(':'))
}

impl Walker<'_> {
    /// `cp`, `mv`, `ln` and their kind: sources, and then where they go.
    pub(super) fn transfer(&mut self, started: &Started, reader: Reader) {
        let Started { name, args, .. } = started;
        if reader == Reader::Install && args.has("-d --directory") {
            return self.touch_all(&args.operands, &Touch::write(name).how(How::Create));
        }
        let folder = args.value("-t --target-directory");
        let (sources, to) = match (folder, args.operands.as_slice()) {
            (Some(folder), sources) => (sources, folder),
            (None, sources @ [_]) if reader == Reader::Link => (sources, "."),
            (None, [sources @ .., to]) => (sources, *to),
            (None, []) => return,
        };
        let is_local = |word: &str| {
            !matches!(reader, Reader::RemoteCopy | Reader::Rsync) || !is_elsewhere(word)
        };
        let recursive = started.is_recursive(false);
        let into_folder = !args.has("-T --no-target-directory")
            && (folder.is_some()
                || sources.len() > 1
                || to.ends_with('/')
                || (is_local(to) && self.is_folder(to)));
        let spares_existing =
            args.has("-n --no-clobber --ignore-existing") && reader != Reader::Link;
        let asks_or_backs_up = match reader {
            Reader::Link => !args.has("-f --force"),
            Reader::Rsync => args.has("-b --backup"),
            Reader::RemoteCopy => false,
            _ => args.has("-b --backup") || args.has("-i --interactive") && !args.has("-f --force"),
        };
        let write = Touch::write(name)
            .how(if spares_existing { How::Create } else { How::Plain })
            .keeps(asks_or_backs_up || args.value("--update") == Some("none"))
            .recursive(recursive)
            .follows(!matches!(reader, Reader::Move | Reader::Link));
        let copy = Touch::read(name).how(How::Copy).recursive(recursive);
        for source in sources {
            let spills =
                source.ends_with("/.") || (reader == Reader::Rsync && source.ends_with('/'));
            let own_name = paths::name(source.rsplit(':').next().unwrap_or(source));
            let arrival = if into_folder && !spills {
                [to.trim_end_matches('/'), "/", own_name].concat()
            } else {
                to.to_owned()
            };
            match reader {
                Reader::Move if to == "/dev/null" => {
                    self.touch(source, &Touch::delete(name).recursive(true))
                }
                Reader::Move => {
                    self.touch(source, &Touch::write(name).how(How::Move).recursive(true))
                }
                Reader::Link if args.has("-s --symbolic") => {}
                _ if is_local(source) => self.read_file(source, &copy),
                _ => {}
            }
            if is_local(to) {
                let from =
                    self.sole_path(source).filter(|_| is_local(source) && reader != Reader::Link);
                let (first, moved) =
                    (self.trace.writes.len(), from.clone().filter(|_| reader == Reader::Move));
                for (arrival, from) in self.arrivals(source, &arrival, from) {
                    self.touch(&arrival, &write.clone().from(from));
                }
                if let Some(text) =
                    moved.map(|from| self.stored_at(&from)).filter(|it| !it.is_empty())
                {
                    self.fill_writes(first, &[name], &text);
                }
            }
            self.mirror(started, &arrival, into_folder || spills, own_name);
            if reader == Reader::Move || (reader == Reader::Link && args.has("-s --symbolic")) {
                self.relocate(source, &arrival, reader == Reader::Link);
            }
        }
    }

    /// Where each file lands, and where it comes from. A glob's matches arrive under their own names.
    fn arrivals(
        &mut self,
        source: &str,
        arrival: &str,
        from: Option<String>,
    ) -> Vec<(String, Option<String>)> {
        let is_glob =
            marks::is_known(source) && marks::has_marks(paths::name(arrival)) && !self.remote;
        let matches = match self.absolute(source).as_slice() {
            [glob] if is_glob && !marks::is_open(glob) => self.matches(glob).unwrap_or_default(),
            _ => Vec::new(),
        };
        if !(1..=MAX_MATCHES).contains(&matches.len()) {
            return vec![(arrival.to_owned(), from)];
        }
        let folder = paths::parent(arrival);
        matches.into_iter().map(|one| (paths::join(folder, paths::name(&one)), Some(one))).collect()
    }

    /// `rsync --delete` removes from its destination whatever its source lacks.
    fn mirror(&mut self, started: &Started, arrival: &str, is_final: bool, own_name: &str) {
        let args = &started.args;
        if !args.has("--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded") {
            return;
        }
        if is_elsewhere(arrival) {
            return self.unreadable(Unreadable::DELETE, &format!("rsync --delete in {arrival}"));
        }
        let kept = args.values("--exclude").filter(|_| !args.has("--delete-excluded --include"));
        let only = all_but(kept);
        let arrival = if is_final { arrival.to_owned() } else { paths::join(arrival, own_name) };
        self.touch(&arrival, &Touch::delete(started.name).recursive(true).follows(true).only(only));
    }

    /// Whether `word` is a folder, or an earlier `mkdir` makes it one.
    pub(crate) fn is_folder(&mut self, word: &str) -> bool {
        let made = |path: &String| {
            let path = paths::tidy(path);
            let mut folders = self.effects.writes.iter().filter(|write| write.by == "mkdir");
            folders.any(|made| made.paths().any(|made| paths::below(made, &path).is_some()))
        };
        self.absolute(word).iter().any(made) || self.kind(word) == Some(Kind::Folder)
    }
}

/// Every file but those that have, or lie in a folder that has, one of these names.
pub(super) fn all_but<'a>(globs: impl Iterator<Item = &'a str>) -> Option<Selection> {
    let names = globs
        .map(|glob| glob.trim_matches('/'))
        .filter(|glob| !glob.contains('/') && marks::is_known(glob));
    let names: Vec<_> = names.map(|glob| Test::Name(marks::shown(glob).into_owned())).collect();
    let mut selection = Selection::default();
    let others = names.iter().map(|name| Test::Not(Box::new(name.clone())));
    selection.any = vec![others.chain([Test::Type("fl".to_owned())]).collect()];
    selection.pruned = names.into_iter().map(|name| vec![name]).collect();
    Some(selection).filter(|selection| !selection.pruned.is_empty())
}
