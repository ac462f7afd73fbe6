//! From a word that names files to the targets that it touches.

mod relocation;
mod resolve;

use tallygate_core::disk::{Selection, Standing, Test};
use tallygate_core::effects::{How, Target, Unreadable};
use tallygate_core::letter_case::{IgnoresCase, Spelling};

use crate::limits::{MAX_PATH, MAX_TARGETS};
use crate::trace::Written;
use crate::walk::Walker;
use crate::{marks, paths};
pub(crate) use relocation::Relocation;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Read,
    Write,
    Delete,
    Discard,
    Run,
}

/// What is done to a path, and by what.
#[derive(Clone)]
pub(crate) struct Touch {
    action: Action,
    /// Whether a link at the end of the path is followed.
    follows: bool,
    /// Every target of this touch is a copy of this, with its own path.
    template: Target,
}

impl Touch {
    fn new(action: Action, by: &str) -> Self {
        let mut template = Target::default();
        template.by = marks::shown(by).into_owned();
        Self { action, follows: !matches!(action, Action::Delete | Action::Discard), template }
    }

    pub(crate) fn read(by: &str) -> Self {
        Self::new(Action::Read, by)
    }

    pub(crate) fn write(by: &str) -> Self {
        Self::new(Action::Write, by)
    }

    pub(crate) fn delete(by: &str) -> Self {
        Self::new(Action::Delete, by)
    }

    pub(crate) fn discard(by: &str) -> Self {
        Self::new(Action::Discard, by).recursive(true)
    }

    pub(crate) fn run(by: &str) -> Self {
        Self::new(Action::Run, by)
    }

    pub(crate) fn how(mut self, how: How) -> Self {
        self.template.how = how;
        self.follows &= how != How::Move;
        self
    }

    pub(crate) fn recursive(mut self, recursive: bool) -> Self {
        self.template.recursive = recursive;
        self
    }

    pub(crate) fn follows(mut self, follows: bool) -> Self {
        self.follows = follows;
        self
    }

    pub(crate) fn only(mut self, only: Option<Selection>) -> Self {
        self.template.only = only;
        self
    }

    /// The text that is written is the call's own.
    pub(crate) fn authored(mut self, authored: bool) -> Self {
        self.template.authored = authored;
        self
    }

    /// What is written is copied or moved from this absolute path.
    pub(crate) fn from(mut self, source: Option<String>) -> Self {
        self.template.from = source.unwrap_or_default();
        self
    }

    /// The file that is there is kept, or makes the program give up.
    pub(crate) fn keeps(mut self, keeps: bool) -> Self {
        self.template.keeps = keeps;
        self
    }

    pub(crate) fn takes(mut self, takes: &[Standing]) -> Self {
        self.template.takes = takes.to_vec();
        self
    }
}

/// What a `find` that is being followed would hand to its command.
#[derive(Clone)]
pub(crate) struct Found {
    pub(crate) roots: Vec<String>,
    /// The folders that the roots start from.
    pub(crate) folders: Vec<String>,
    pub(crate) selection: Selection,
}

impl Found {
    /// Paths that stand for what is found: one for each name that is asked for.
    pub(crate) fn likenesses(&self) -> Vec<String> {
        let name = |tests: &Vec<Test>| {
            tests.iter().find_map(|test| match test {
                Test::Name(glob) | Test::AnyCaseName(glob) => {
                    Some(["/", &marks::active(glob)].concat())
                }
                _ => None,
            })
        };
        let names = self.selection.any.iter().map(|tests| name(tests).unwrap_or_default());
        let under = |name: String| {
            self.roots.iter().map(move |root| format!("{root}/{}{name}", marks::unknown("")))
        };
        names.flat_map(under).take(MAX_TARGETS).collect()
    }
}

impl Walker<'_> {
    /// Records that `touch` happens to whatever `word` names.
    pub(crate) fn touch(&mut self, word: &str, touch: &Touch) {
        let is_no_path =
            word.is_empty() || word.len() > MAX_PATH || marks::pipe_number(word).is_some();
        if self.remote || self.halted || is_no_path {
            return;
        }
        if word == marks::FOUND
            && let Some(found) = self.found.take()
        {
            self.touch_found(&found, touch);
            self.found = Some(found);
            return;
        }
        if word == marks::FOUND && touch.action == Action::Read {
            let items = std::mem::take(&mut self.piped);
            items.iter().for_each(|item| self.touch(item, touch));
            self.piped = items;
        }
        for path in self.candidates(word, touch) {
            for origin in self.origins(&path, touch) {
                if marks::is_open(&origin) {
                    self.touch_unknown(word, &origin, touch);
                } else if !paths::is_stream(&origin) || touch.action == Action::Delete {
                    for mut target in self.resolve(&origin, touch) {
                        if touch.action == Action::Write
                            && target.how == How::Plain
                            && origin == path
                        {
                            target.keeps |= self.is_out_of_the_way(&target);
                        }
                        self.record(touch.action, target);
                    }
                }
            }
        }
    }

    pub(crate) fn touch_all(&mut self, words: &[&str], touch: &Touch) {
        for word in words {
            self.touch(word, touch);
        }
    }

    /// Records a tool's own glob as a pattern: what matters is what it names, not what it matches.
    pub(crate) fn touch_named(&mut self, root: &str, glob: &str, touch: &Touch) {
        for glob in self.alternatives(glob) {
            let path = paths::join(root, &marks::active(&glob));
            if !marks::has_marks(&path) {
                self.touch(&path, touch);
            } else if !self.remote && path.len() <= MAX_PATH {
                for path in self.absolute(&path) {
                    let target = self.pattern(&path, touch);
                    self.record(touch.action, target);
                }
            }
        }
    }

    pub(crate) fn touch_found(&mut self, found: &Found, touch: &Touch) {
        for folder in &found.folders {
            if touch.action == Action::Read {
                for likeness in found.likenesses() {
                    self.touch(&paths::join(folder, &likeness), touch);
                }
                continue;
            }
            for root in &found.roots {
                let mut only = found.selection.clone();
                only.start = marks::shown(root).into_owned();
                let touch = touch.clone().follows(only.follows_links).only(Some(only));
                self.touch(&paths::join(folder, root), &touch);
            }
        }
    }

    fn touch_unknown(&mut self, word: &str, path: &str, touch: &Touch) {
        let place = if marks::is_open(word) { "" } else { " in a folder that is not known" };
        let part = format!("{} {}{place}", touch.template.by, marks::shown(word));
        let is_script = touch.template.how != How::Program || word.ends_with(".sh");
        match touch.action {
            Action::Read => {}
            Action::Write => self.unreadable(Unreadable::WRITE, &part),
            Action::Delete => self.unreadable(Unreadable::DELETE, &part),
            Action::Discard => return self.unreadable(Unreadable::DISCARD, &part),
            Action::Run if is_script => return self.unreadable(Unreadable::CODE, &part),
            Action::Run => return,
        }
        // The known part of the path still tells something: `$DIR/.env`, `/usr/lib/$NAME`.
        let mut target = self.pattern(path, touch);
        match touch.action {
            _ if target.path == "/**" => {}
            Action::Delete => {
                target.how = How::Move;
                self.record(Action::Write, target);
            }
            action => self.record(action, target),
        }
    }

    fn record(&mut self, action: Action, target: Target) {
        if action == Action::Run && self.is_rewritten(&target) {
            let part = format!("{}, which this command writes first", target.path);
            self.unreadable(Unreadable::CODE, &part);
        }
        let tests =
            target.only.iter().flat_map(|only| only.any.iter().chain(&only.pruned)).flatten();
        self.charge(target.path.len() + tests.map(test_size).sum::<usize>());
        self.targets += 1;
        if self.targets > MAX_TARGETS {
            return self.give_up("it touches more than 10,000 paths");
        }
        let list = match action {
            Action::Read => &mut self.effects.reads,
            Action::Write => &mut self.effects.writes,
            Action::Delete => &mut self.effects.deletes,
            Action::Discard => &mut self.effects.discards,
            Action::Run => &mut self.effects.scripts,
        };
        let mut recent = (0..list.len()).rev().take(64);
        let position = recent.find(|at| list[*at] == target).unwrap_or_else(|| {
            list.push(target);
            list.len() - 1
        });
        match action {
            Action::Read => self.trace.reads.push(position),
            Action::Write => self.trace.writes.push(Written { position, text: None }),
            _ => {}
        }
    }

    /// Whether the script on the disk is not the one that would run.
    fn is_rewritten(&mut self, script: &Target) -> bool {
        // What is copied or built and then started by its path is more often a binary.
        let may_be_binary = script.how == How::Program && !script.path.ends_with(".sh");
        self.effects.writes.iter().any(|write| {
            let is_text =
                write.by.ends_with('>') || matches!(&*write.by, "tee" | "sed" | "apply_patch");
            let is_same = |spelled: Spelling| spelled(&write.path) == spelled(&script.path);
            matches!(write.how, How::Plain | How::Append | How::Edit)
                && (is_text || !may_be_binary)
                && IgnoresCase::compare(self.facts, &script.path, is_same)
        })
    }
}

fn test_size(test: &Test) -> usize {
    size_of::<Test>()
        + match test {
            Test::Name(text) | Test::AnyCaseName(text) | Test::Path(text) | Test::Type(text) => {
                text.len()
            }
            Test::Not(inner) => test_size(inner),
            _ => 0,
        }
}
