//! What a command line writes into files, and whether their old text outlasts that.

use std::rc::Rc;

use tallygate_catalogue::{BUILT_IN, Reader};
use tallygate_core::Facts;
use tallygate_core::effects::{How, Target};
use tallygate_core::form::Form;

use super::Printed;
use crate::walk::Walker;
use crate::{marks, paths, tools};

/// One write, which may be a repeat of an earlier one.
pub(crate) struct Written {
    /// Its position among the effects' writes.
    pub(crate) position: usize,
    pub(crate) text: Option<Rc<str>>,
}

/// Each write of a shell command, in order, with its text if that is known: that of `echo`, `printf`
/// or a heredoc, written by a redirect or by `tee`.
pub fn texts_written(form: &Form<'_>, facts: &mut dyn Facts) -> Vec<(Target, Option<String>)> {
    let mut walker = Walker::new(&form.call.cwd, facts);
    tools::enter_folder(&mut walker, form);
    tools::run_commands(&mut walker, form);
    let mut writes: Vec<_> = walker.effects.writes.into_iter().map(|it| (it, None)).collect();
    for Written { position, text } in walker.trace.writes {
        let (target, first) = &mut writes[position];
        let text = text.filter(|text| marks::is_known(text) && is_typed(target));
        *first = first.take().or(text.map(|text| marks::shown(&text).into_owned()));
    }
    writes
}

fn fetches_data(reader: Reader) -> bool {
    use Reader::{CloudClient, Git, Mongo, Mysql, Redis, Sql, Sqlite};
    matches!(reader, Git | CloudClient | Sql | Mysql | Sqlite | Mongo | Redis)
}

fn is_typed(write: &Target) -> bool {
    matches!(write.by.as_str(), ">" | ">>" | "tee")
}

impl Walker<'_> {
    /// Notes `text` as that of the writes from `first` on which `by` makes, and have none yet.
    pub(crate) fn fill_writes(&mut self, first: usize, by: &[&str], text: &str) {
        if self.trace.writes.len() == first {
            return;
        }
        // Only what was read to its end before the file is emptied can go back into it.
        let sources = self.trace.ancestors(text).into_iter();
        let whole = sources.filter(|printed| printed.fate.is_taken || by == ["sponge"]);
        let read: Vec<usize> =
            whole.flat_map(|printed| &self.trace.reads[printed.reads.clone()]).copied().collect();
        // What a program prints of its own accord is new too. What it reads or fetches is a copy.
        let is_copy = |printed: &&Printed| {
            let fetches = BUILT_IN
                .find(&printed.by)
                .is_some_and(|(_, it)| it.read_as.is_some_and(fetches_data));
            let is_remote = printed
                .run
                .is_some_and(|run| self.effects.runs.get(run).is_some_and(|it| it.remote));
            !printed.reads.is_empty() || fetches || is_remote || printed.by.contains("dump")
        };
        let is_authored = !self.trace.ancestors(text).iter().any(is_copy)
            && !marks::is_download(text)
            && !text.contains(&marks::unknown(""));
        let (text, mut is_used): (Rc<str>, _) = (text.into(), false);
        for written in self.trace.writes[first..].iter_mut().filter(|it| it.text.is_none()) {
            let target = &mut self.effects.writes[written.position];
            if by.contains(&target.by.as_str()) {
                target.keeps |= read.iter().any(|at| self.effects.reads[*at].path == target.path);
                target.authored = if is_typed(target) { is_authored } else { target.authored };
                (written.text, is_used) = (Some(Rc::clone(&text)), true);
            }
        }
        if is_used {
            self.deliver(&text, None);
        }
    }

    /// The texts that the file at `path` may have by now, if the call has written it. A text is
    /// `None` if it is not known, or is only a part of the file.
    pub(crate) fn texts_at(&self, path: &str) -> Vec<Option<String>> {
        let mut texts: Vec<Option<String>> = Vec::new();
        for Written { position, text } in &self.trace.writes {
            let target = &self.effects.writes[*position];
            match (target.how, text) {
                _ if !target.paths().any(|own| own == path) => {}
                (How::Plain, text) => texts.push(text.as_deref().map(str::to_owned)),
                (How::Append, Some(text)) if let Some(Some(last)) = texts.last_mut() => {
                    last.push_str(text)
                }
                (How::Append | How::Edit, _) => texts.push(None),
                _ => {}
            }
        }
        texts
    }

    /// Something that is made from all that the call has written to `path`.
    pub(crate) fn stored_at(&mut self, path: &str) -> String {
        self.charge(self.trace.writes.len());
        let is_there = |written: &&Written| {
            self.effects.writes[written.position].paths().any(|own| own == path)
        };
        let texts = self.trace.writes.iter().filter(is_there).filter_map(|it| it.text.as_deref());
        texts.map(marks::derived).collect()
    }

    /// Whether what is at the path of `write` has been moved or copied away, or found absent.
    pub(crate) fn is_out_of_the_way(&mut self, write: &Target) -> bool {
        self.charge(self.effects.writes.len());
        let is_at = |path: &str| write.paths().any(|own| own == path);
        let holds = |folder: &str| {
            !folder.is_empty() && write.paths().any(|own| paths::below(own, folder).is_some())
        };
        self.absent().iter().any(|path| is_at(path))
            || self
                .effects
                .writes
                .iter()
                .any(|earlier| holds(&earlier.from) && earlier.path != write.path)
    }

    /// A program that reads a file and writes it, as `sort -o` does, edits it.
    pub(super) fn note_rewrites_in_place(&mut self) {
        let reads = &self.effects.reads;
        let plain = self.effects.writes.iter_mut().filter(|write| write.how == How::Plain);
        for write in plain.take(crate::limits::MAX_MATCHES) {
            write.keeps |= reads.iter().any(|read| read.by == write.by && read.path == write.path);
        }
    }
}
