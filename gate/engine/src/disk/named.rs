//! Which files of a folder, and which variables, a search or an upload would get at.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use tallygate_core::exposure::{Among, LineTest, NamedFiles};
use tallygate_core::text;
use tallygate_core::wildcard::like;
use tallygate_policy::LineFilter;

use super::files::bytes_of;
use super::repository::Repositories;
use super::selection::Entry;
use super::{Budget, archives};

/// The most files that an answer lists.
const MOST: usize = 64;
/// The entries that are looked at, from the top of the tree down.
const MAX_ENTRIES: usize = 20_000;
const MAX_SEARCHED: u64 = 256 << 10;
/// These hold no file of the user's, and most of a project's entries.
const PASSED_OVER: &str =
    ".git node_modules .venv venv site-packages __pycache__ target .next .cache";

/// Patterns of names, sorted so that most entries need only one look-up.
#[derive(Default)]
struct Names<'n> {
    exact: BTreeSet<&'n str>,
    patterns: Vec<&'n str>,
    folders: Vec<&'n str>,
}

impl<'n> Names<'n> {
    fn of(list: &'n str) -> Self {
        let mut names = Self::default();
        for name in list.split(' ') {
            match name.strip_suffix('/') {
                Some(folder) => names.folders.push(folder),
                None if name.contains('*') => names.patterns.push(name),
                None => drop(names.exact.insert(name)),
            }
        }
        names
    }

    fn fit(&self, path: &Path) -> bool {
        let name_of =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = name_of(path);
        self.exact.contains(&*name)
            || self.patterns.iter().any(|pattern| like(pattern, &name))
            || path
                .parent()
                .is_some_and(|folder| self.folders.iter().any(|name| folder.ends_with(name)))
    }
}

pub(super) fn files(asked: &NamedFiles, repositories: &mut Repositories) -> Vec<String> {
    let root = Path::new(&asked.tree.path);
    let names = Names::of(&asked.names);
    let mut found = match root.is_file() {
        true if asked.tree.packed => archives::named(&asked.tree.path, |name| {
            names.fit(name)
                && !name.iter().any(|it| text::among(PASSED_OVER, &it.to_string_lossy()))
        }),
        true => vec![root.to_owned()],
        false => named_under(root, asked, &names),
    };
    found.retain(|file| names.fit(file));
    if !asked.lines.is_empty() && !found.is_empty() {
        let filter = LineFilter::new(&asked.lines);
        found.retain(|file| {
            let text = text::decode(&bytes_of(file, MAX_SEARCHED).unwrap_or_default()).0;
            let name = Path::new(".").join(file.strip_prefix(root).unwrap_or(file));
            let mut lines =
                text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
            lines.any(|line| filter.passes(line, &name.to_string_lossy()))
        });
    }
    found.truncate(MOST);
    // A file that is named is taken, however it stands in git.
    if asked.tree.among != Among::All && root.is_dir() && !found.is_empty() {
        found = repositories.those_among(root, found, asked.tree.among);
    }
    found.iter().map(|file| file.to_string_lossy().into_owned()).collect()
}

fn named_under(root: &Path, asked: &NamedFiles, names: &Names<'_>) -> Vec<PathBuf> {
    let (budget, only) = (Budget::default(), asked.tree.only.as_ref());
    let (mut found, mut waiting) = (Vec::new(), VecDeque::from([root.to_owned()]));
    while let Some(folder) = waiting.pop_front().filter(|_| budget.entries.get() < MAX_ENTRIES) {
        let Ok(entries) = budget.list(&folder) else { break };
        for (name, kind) in
            entries.iter().filter(|(name, _)| !asked.tree.skips_hidden || !name.starts_with('.'))
        {
            let path = folder.join(name);
            let entry =
                |kind| Entry { path: &path, below: path.strip_prefix(root).unwrap_or(&path), kind };
            if kind.is_dir()
                && !text::among(PASSED_OVER, name)
                && only.is_none_or(|only| entry('d').is_entered(only))
            {
                waiting.push_back(path);
            } else if kind.is_file()
                && names.fit(&path)
                && only.is_none_or(|only| entry('f').is_picked(only))
            {
                found.push(path);
            }
        }
    }
    found
}

pub(super) fn variables(tests: &[LineTest]) -> Vec<String> {
    let filter = LineFilter::new(tests);
    let all = std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
    let passing = all
        .filter(|(name, value)| filter.passes(&format!("{name}={}", value.to_string_lossy()), ""));
    let mut names: Vec<String> = passing.map(|(name, _)| name).collect();
    names.sort_unstable();
    names
}
