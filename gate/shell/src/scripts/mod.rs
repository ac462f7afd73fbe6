//! Reading on: into the scripts, recipes and aliases that a call starts.
//!
//! A script is read by a walker of its own, which changes nothing for the command line around it.
//! Its effects are then one fact, so replay needs no text and still reads the command line afresh.

mod aliases;
mod allowance;
mod files;
mod just;
mod make;
mod manifests;
mod packages;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tallygate_core::effects::{How, Output, Publishing, Run, Target, Unreadable};
use tallygate_core::exposure::Outlet;
use tallygate_core::hosts::Contact;
use tallygate_core::scripts::{CommittedText, FileText, ScriptEffects};
use tallygate_core::{Effects, Facts, NoAnswer, Question, text};

use crate::limits::{MAX_SCRIPT_DEPTH, MAX_SCRIPT_EFFECTS, MAX_SCRIPT_FILES, MAX_SCRIPT_STARTS};
use crate::trace::Printed;
use crate::walk::Walker;
use crate::{marks, paths};

/// Bytes of committed files that are searched for the lines of recipes. Past that, a recipe in a
/// changed file counts as changed.
const MAX_COMPARED: usize = 64 << 20;

/// Reads something that is started, and gives its output.
type Read<'r> = &'r dyn Fn(&mut Walker<'_>) -> String;

#[derive(Default)]
pub(crate) struct Scripts {
    is_inside: bool,
    /// The parts that are being read, the outermost first.
    open: Vec<Open>,
    texts: BTreeMap<String, Option<Rc<FileText>>>,
    /// The texts of those files whose line ends or byte order mark a shell would stumble over.
    saved: BTreeMap<String, Rc<str>>,
    /// Whether one of those is being read.
    pub(crate) reads_as_saved: bool,
    /// How many of the files are there.
    found: usize,
    /// The manifests of packages, by their paths and by whether they may have comments.
    manifests: BTreeMap<(String, bool), Rc<serde_json::Value>>,
    committed: BTreeMap<String, Option<Rc<str>>>,
    compared_bytes: usize,
    /// The way to the first part that was read.
    first_way: String,
    /// The values that scripts give to their variables, each with the name.
    settings: BTreeSet<(String, String)>,
    starts: usize,
    /// What the call's own starts came to, each with the text that stands for its output.
    started: Vec<(ScriptEffects, String)>,
    stored_bytes: usize,
}

/// A file, or one script or recipe in it.
#[derive(Clone, Copy)]
struct Part<'p> {
    /// Empty for a part of the user's own settings.
    path: &'p str,
    /// Empty for a whole file.
    entry: &'p str,
    text: &'p str,
}

struct Open {
    path: String,
    entry: String,
    way: String,
    text: String,
}

/// How long each list of the effects is.
struct Lengths {
    runs: usize,
    targets: [usize; 5],
    unreadable: usize,
    contacts: usize,
}

impl Lengths {
    fn of(effects: &mut Effects) -> Self {
        let (runs, unreadable) = (effects.runs.len(), effects.unreadable.len());
        let contacts = effects.contacts.len();
        Self { runs, unreadable, contacts, targets: target_lists(effects).map(|list| list.len()) }
    }

    /// The targets that have been found since, and that no inner part has claimed.
    fn new_targets<'e>(
        &self,
        effects: &'e mut Effects,
    ) -> impl Iterator<Item = &'e mut Target> + use<'e> {
        let lists = target_lists(effects).into_iter().zip(self.targets);
        lists.flat_map(|(list, first)| &mut list[first..]).filter(|target| target.script.is_empty())
    }
}

fn target_lists(effects: &mut Effects) -> [&mut Vec<Target>; 5] {
    let Effects { reads, writes, deletes, discards, scripts, .. } = effects;
    [reads, writes, deletes, discards, scripts]
}

impl Scripts {
    pub(crate) fn inside() -> Self {
        Self { is_inside: true, ..Self::default() }
    }

    pub(crate) fn is_inside(&self) -> bool {
        self.is_inside
    }

    /// The path of the script that is being read, if that is a whole file.
    pub(crate) fn file(&self) -> Option<&str> {
        self.open.last().filter(|open| open.entry.is_empty()).map(|open| open.path.as_str())
    }

    /// The file that is being read as it is saved, if `text` is that file's and differs from it.
    pub(crate) fn as_saved(&self, text: &str) -> Option<Rc<str>> {
        let saved = self.saved.get(self.file()?)?;
        self.open.last().filter(|open| open.text == text).map(|_| Rc::clone(saved))
    }

    /// Whether a script is being read, and nothing that is open holds `text`.
    pub(crate) fn lacks(&self, text: &str) -> bool {
        self.is_inside && !self.open.iter().any(|open| open.text.contains(text))
    }

    /// Notes a value that a script gives to a variable. Only that name may tell that it is a secret.
    pub(crate) fn note_setting(&mut self, name: &str, value: &str) {
        if self.is_inside
            && (4..=1024).contains(&value.len())
            && self.settings.len() < crate::limits::MAX_COMMANDS
        {
            self.settings.insert((name.to_owned(), marks::shown(value).into_owned()));
        }
    }

    /// Whether a script gives the variable a value of its own, if only on some branches.
    pub(crate) fn set(&self, variable: &str) -> bool {
        let assignment = format!("{variable}=");
        let sets = |line: &str| {
            line.split_once(&assignment)
                .is_some_and(|(_, value)| !value.contains(variable) && !value.contains("$("))
        };
        self.texts.values().flatten().any(|file| file.text.lines().any(sets))
    }

    /// The way to the part that is being read, or else to the first that was.
    pub(crate) fn way(&self) -> String {
        self.open.last().map_or(&self.first_way, |open| &open.way).clone()
    }
}

impl Walker<'_> {
    /// Reads what `by` finds in files, and gives its output.
    fn read_on(&mut self, by: &str, read: Read<'_>) -> String {
        if self.halted {
            return String::new();
        } else if self.scripts.is_inside {
            return self.claiming_limits(read);
        }
        self.scripts.starts += 1;
        if self.scripts.started.len() >= MAX_SCRIPT_STARTS {
            self.unreadable(Unreadable::LIMIT, "it starts more than 128 scripts");
            return marks::unknown("");
        }
        let subject = format!("{} {}", self.scripts.starts, marks::shown(by));
        let (fork, room) =
            (self.fork(), MAX_SCRIPT_EFFECTS.saturating_sub(self.scripts.stored_bytes));
        let answer =
            self.facts.derive(ScriptEffects::NAME, &subject, &mut |facts: &mut dyn Facts| {
                let mut walker = fork.walker(facts);
                let output = walker.subshell(|walker| {
                    let output = walker.claiming_limits(read);
                    walker.ended(output)
                });
                walker.deliver(&output.output, Some(Outlet::Shown));
                // Where no script is found, nothing is recorded, and replay finds none either.
                ScriptEffects::reply(
                    walker
                        .into_stored(room)
                        .ok_or_else(|| NoAnswer::unknown(ScriptEffects::NAME, &subject)),
                )
            });
        let Ok(answer) = answer else { return marks::unknown("") };
        self.scripts.stored_bytes += answer.to_string().len();
        let output = self.trace.add(Printed::default(), "");
        match serde_json::from_value(answer) {
            Ok(found) => self.scripts.started.push((found, output.clone())),
            Err(_) => self.unreadable(Unreadable::CODE, &format!("what {by} would run")),
        }
        output
    }

    /// A limit that is passed between the parts has none to claim it. It counts if a file is changed.
    fn claiming_limits(&mut self, read: Read<'_>) -> String {
        let before = self.effects.unreadable.len();
        let output = read(self);
        let is_unclaimed = |it: &Unreadable| it.kind == Unreadable::LIMIT && it.script.is_empty();
        if self.effects.unreadable[before..].iter().any(is_unclaimed)
            && let Some(path) = self.first_changed_file()
        {
            let way = self.way_to(Part { path: &path, entry: "", text: "" });
            let doubts = self.effects.unreadable[before..].iter_mut();
            doubts.filter(|it| is_unclaimed(it)).for_each(|it| it.script.clone_from(&way));
            if self.scripts.first_way.is_empty() {
                self.scripts.first_way = way;
            }
        }
        output
    }

    /// Of the files that have been read, the first that is not as a commit holds it.
    fn first_changed_file(&mut self) -> Option<String> {
        let files = self.scripts.texts.iter();
        let files: Vec<_> =
            files.filter_map(|(path, it)| Some((path.clone(), it.clone()?))).collect();
        let is_changed = |(path, file): &(String, Rc<FileText>)| {
            self.committed_text(path).is_none_or(|old| *old != *file.text)
        };
        files.into_iter().find(is_changed).map(|(path, _)| path)
    }

    /// Adds the effects of the scripts to those of the call.
    pub(crate) fn add_scripts(&mut self) {
        for (ScriptEffects { files, mut effects }, output) in
            std::mem::take(&mut self.scripts.started)
        {
            if !self.trace.is_shown(&output) {
                effects.runs.iter_mut().for_each(|run| run.output = Output::Used);
                effects.exposures.retain(|exposure| exposure.to != Outlet::Shown);
                effects.reads.iter_mut().for_each(|target| target.shown_lines = 0);
            }
            let all = &mut self.effects;
            for (list, more) in target_lists(all).into_iter().zip(target_lists(&mut effects)) {
                extend(list, std::mem::take(more));
            }
            extend(&mut all.runs, effects.runs);
            extend(&mut all.unreadable, effects.unreadable);
            extend(&mut all.exposures, effects.exposures);
            extend(&mut all.contacts, effects.contacts);
            for script in &mut all.scripts {
                script.followed |= files.contains_key(&script.path);
            }
        }
    }

    /// The text of the file at an absolute path, without a byte order mark and with plain line ends.
    fn file_text(&mut self, path: &str) -> Option<Rc<FileText>> {
        if let Some(known) = self.scripts.texts.get(path) {
            return known.clone();
        } else if marks::has_marks(path) {
            return None;
        } else if self.scripts.found >= MAX_SCRIPT_FILES {
            self.give_up("it leads to more than 128 files");
            return None;
        }
        let file = FileText::ask(self.facts, path).ok().flatten().map(|mut file| {
            let saved = as_a_shell_reads(&file.text);
            file.text = plain(&file.text);
            if saved != file.text {
                self.scripts.saved.insert(path.to_owned(), saved.into());
            }
            Rc::new(file)
        });
        self.scripts.found += usize::from(file.is_some());
        self.scripts.texts.insert(path.to_owned(), file.clone());
        file
    }

    /// As [`Self::file_text`], for a file that is about to be searched for its recipes or scripts.
    fn text_to_parse(&mut self, path: &str) -> Option<Rc<FileText>> {
        let file = self.file_text(path)?;
        if file.is_cut {
            let cause = format!("{} is longer than 512 KiB", paths::name(path));
            self.unreadable(Unreadable::LIMIT, &cause);
        }
        self.charge(file.text.len());
        Some(file)
    }

    fn committed_text(&mut self, path: &str) -> Option<Rc<str>> {
        let ask = || Some(plain(&CommittedText::ask(self.facts, path).ok()??).into());
        self.scripts.committed.entry(path.to_owned()).or_insert_with(ask).clone()
    }

    /// The path of the nearest file with one of these names, from `folder` upwards.
    fn nearest(&mut self, folder: &str, names: &[&str]) -> Option<String> {
        paths::named_upwards(folder, names).find(|path| self.file_text(path).is_some())
    }

    /// Reads a part with `read`, which gets its text. What it finds is marked with the way there.
    fn read_part(
        &mut self,
        part: Part<'_>,
        read: &dyn Fn(&mut Walker<'_>, &str) -> String,
    ) -> String {
        if !part.entry.is_empty() {
            // Its text has been put together, even if it is open already.
            self.charge(part.text.len());
        }
        let open = &self.scripts.open;
        if self.halted || open.iter().any(|it| it.path == part.path && it.entry == part.entry) {
            return marks::unknown("");
        } else if open.len() >= MAX_SCRIPT_DEPTH {
            self.unreadable(
                Unreadable::LIMIT,
                "its scripts start one another more than 12 levels deep",
            );
            return marks::unknown("");
        }
        let (before, fork, way) = (Lengths::of(&mut self.effects), self.fork(), self.way_to(part));
        let opened = || {
            let (path, entry, text) =
                (part.path.to_owned(), part.entry.to_owned(), part.text.to_owned());
            Open { path, entry, text, way: way.clone() }
        };
        if self.scripts.first_way.is_empty() {
            self.scripts.first_way.clone_from(&way);
        }
        self.scripts.open.push(opened());
        let output = self.deeper(|walker| {
            let output = read(walker, part.text);
            walker.ended(output)
        });
        self.scripts.open.pop();
        let is_cut =
            part.entry.is_empty() && self.file_text(part.path).is_some_and(|file| file.is_cut);
        if is_cut
            || self.halted
                && !self.effects.unreadable[before.unreadable..]
                    .iter()
                    .any(|it| it.script.is_empty())
        {
            let cause = if is_cut {
                "a script is longer than 512 KiB"
            } else {
                "a script is too large to read to its end"
            };
            self.effects.unreadable.push(Unreadable::new(Unreadable::LIMIT, cause));
        }

        let is_committed = self.depends_on_commit(&before) && self.is_committed(part);
        if !is_committed
            && self.effects.unreadable.len() > before.unreadable
            && part.entry.is_empty()
            && let Some(old) = self.committed_text(part.path)
        {
            // In a file that has been changed, only the doubts count that the change has brought.
            let mut walker = fork.walker(self.facts);
            walker.scripts.open.push(opened());
            read(&mut walker, &old);
            let old = walker.effects.unreadable;
            let is_old = |doubt: &mut Unreadable| doubt.script.is_empty() && old.contains(doubt);
            self.effects.unreadable.extract_if(before.unreadable.., is_old).for_each(drop);
        }
        self.claim(&before, &way, is_committed);
        output.output
    }

    fn way_to(&mut self, part: Part<'_>) -> String {
        let project = self.workspace().map(|it| it.project.clone()).unwrap_or_default();
        let file = paths::below(part.path, &project).filter(|_| !project.is_empty());
        let file = file.map_or(part.path, |rest| rest.trim_start_matches('/'));
        let step = match (self.scripts.open.last(), part.entry) {
            (Some(outer), entry) if outer.path == part.path && !entry.is_empty() => {
                entry.to_owned()
            }
            (_, "") => file.to_owned(),
            (_, entry) if file.is_empty() => entry.to_owned(),
            (_, entry) => format!("{entry} in {file}"),
        };
        let step = text::one_line(&marks::shown(&step), 100);
        self.scripts
            .open
            .last()
            .map_or_else(|| step.clone(), |outer| format!("{} → {step}", outer.way))
    }

    /// Asking git takes time, and most parts only start programs.
    fn depends_on_commit(&mut self, before: &Lengths) -> bool {
        let touches = before.new_targets(&mut self.effects).any(|target| target.how != How::Create);
        let Effects { runs, unreadable, contacts, .. } = &self.effects;
        let is_doubtful = |run: &Run| run.program == "eval" || run.publishes == Publishing::Perhaps;
        touches
            || contacts[before.contacts..].iter().any(|it| it.script.is_empty() && it.is_untold())
            || unreadable[before.unreadable..].iter().any(|it| it.script.is_empty())
            || runs.iter().skip(before.runs).any(|run| run.script.is_empty() && is_doubtful(run))
    }

    fn is_committed(&mut self, part: Part<'_>) -> bool {
        // What a build has made comes from files that the agent does not run itself.
        let is_built = |name| text::among("dist build out target .next .output", name);
        let project = self.workspace().map(|it| it.project.clone()).unwrap_or_default();
        let is_generated =
            paths::below(part.path, &project).is_some_and(|rest| rest.split('/').any(is_built));
        if part.path.is_empty() || is_generated && !part.path.ends_with("sh") {
            return true;
        }
        let Some(old) = self.committed_text(part.path) else { return false };
        // The file may spell a line with escapes, or spread it over several.
        let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\\', "");
        self.file_text(part.path).is_some_and(|file| *file.text == *old)
            || !part.entry.is_empty() && {
                let compared = &mut self.scripts.compared_bytes;
                *compared += old.len() * (part.text.lines().count() + 1);
                *compared <= MAX_COMPARED && {
                    let old = bare(&old);
                    part.text.lines().all(|line| old.contains(&bare(line)))
                }
            }
    }

    /// Marks what has been found since `before`, and is not some inner part's, as this part's.
    fn claim(&mut self, before: &Lengths, way: &str, is_committed: bool) {
        for target in before.new_targets(&mut self.effects) {
            (target.script, target.routine) = (way.to_owned(), is_committed);
        }
        let Effects { runs, unreadable, contacts, .. } = &mut self.effects;
        let is_excused = |it: &mut Contact| is_committed && it.script.is_empty() && it.is_untold();
        contacts.extract_if(before.contacts.., is_excused).for_each(drop);
        for contact in contacts[before.contacts..].iter_mut().filter(|it| it.script.is_empty()) {
            way.clone_into(&mut contact.script);
        }
        for run in runs.iter_mut().skip(before.runs).filter(|run| run.script.is_empty()) {
            way.clone_into(&mut run.script);
            if is_committed && run.program == "eval" {
                run.program.clear();
            }
            if is_committed && run.publishes == Publishing::Perhaps {
                run.publishes = Publishing::No;
            }
        }
        let mut own = unreadable.split_off(before.unreadable);
        // That a download is run is known, even if its text is not.
        own.retain(|doubt| {
            !doubt.script.is_empty()
                || doubt.kind == Unreadable::DOWNLOAD
                || !is_committed && doubt.kind != Unreadable::WRITE
        });
        own.iter_mut()
            .filter(|it| it.script.is_empty())
            .for_each(|it| way.clone_into(&mut it.script));
        unreadable.append(&mut own);
    }
}

fn plain(text: &str) -> String {
    text::plain(&as_a_shell_reads(text))
}

/// Shells pass over zero bytes, so some run a script that is saved as UTF-16 without a mark.
fn as_a_shell_reads(text: &str) -> String {
    marks::inert(&text.replace('\0', ""))
}

fn extend<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
