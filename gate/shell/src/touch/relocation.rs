//! Moves and links that a command makes before it uses them. The disk does not show them yet.

use tallygate_core::effects::How;
use tallygate_core::letter_case::IgnoresCase;

use super::{Action, Touch};
use crate::walk::Walker;
use crate::{marks, paths};

const MAX_RELOCATIONS: usize = 500;
const MAX_ORIGINS: usize = 500;

pub(crate) struct Relocation {
    from: String,
    to: String,
    is_link: bool,
}

impl Relocation {
    pub(crate) fn leads_to(&self, path: &str) -> bool {
        self.to == path
    }

    /// Where what `path` would name lies now.
    fn origin(&self, path: &str, touch: &Touch) -> Option<String> {
        let tidy = paths::tidy(path);
        let (to, unknown_name) = paths::split_known(&self.to);
        if let Some(rest) = paths::below(&tidy, to).filter(|_| !to.is_empty() && to != "/") {
            let enters = !rest.is_empty() || touch.follows || path.ends_with('/');
            let rest = if unknown_name.is_empty() { rest } else { "" };
            return (enters || !self.is_link).then(|| [&self.from, rest].concat());
        }
        if self.is_link {
            return None;
        }
        let glob = marks::as_glob(&tidy);
        let holds =
            touch.template.recursive && fast_glob::glob_match(format!("{glob}/**"), &self.to);
        (holds || fast_glob::glob_match(&glob, &self.to)).then(|| self.from.clone())
    }
}

impl Walker<'_> {
    /// Notes that what lies at `from` will be reached at `to`.
    pub(crate) fn relocate(&mut self, from: &str, to: &str, is_link: bool) {
        if self.remote {
            return;
        }
        for folder in self.folders().to_vec() {
            let to = paths::tidy(&paths::join(&folder, to));
            let from = paths::join(if is_link { paths::parent(&to) } else { &folder }, from);
            self.relocations.push(Relocation { from, to, is_link });
        }
        if self.relocations.len() > MAX_RELOCATIONS {
            self.give_up("it moves or links more than 500 paths");
        }
    }

    /// `path`, and the paths from which earlier commands would bring something to it.
    pub(super) fn origins(&mut self, path: &str, touch: &Touch) -> Vec<String> {
        let mut origins = vec![path.to_owned()];
        let follows_moves = match touch.action {
            Action::Delete => true,
            Action::Read => !touch.template.recursive,
            // What has been moved there is what a write replaces.
            Action::Write => touch.template.how == How::Plain && !touch.template.recursive,
            Action::Discard | Action::Run => false,
        };
        let mut cost = 0;
        for relocation in self.relocations.iter().rev().filter(|r| r.is_link || follows_moves) {
            cost += origins.iter().map(String::len).sum::<usize>();
            let origin = |path: &String| {
                let respelled = IgnoresCase::respell(self.facts, path, &relocation.to);
                relocation.origin(respelled.as_ref().unwrap_or(path), touch)
            };
            let mut earlier: Vec<_> = origins.iter().filter_map(origin).collect();
            earlier.retain(|origin| !origins.contains(origin));
            origins.extend(earlier);
            if origins.len() > MAX_ORIGINS {
                self.give_up("its moves and links lead to more than 500 paths");
                break;
            }
        }
        self.charge(cost);
        origins
    }
}
