//! Whether a call touches the files that a person asks about.

use std::path::{Component, Path, PathBuf};

use fast_glob::glob_match;
use memchr::memmem::Finder;
use tallygate_core::disk::{Selection, Test};
use tallygate_core::effects::{How, Target};
use tallygate_view::body::DecisionBytes;

/// Where `~` may be on the machines of a fleet.
const HOMES: [&str; 3] = ["/home/*", "/Users/*", "/root"];
const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

/// The value of `--path`.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    /// A path that fits any of these is meant.
    globs: Vec<String>,
    /// The folders that the pattern leads through, as globs.
    folders: Vec<String>,
    /// The one path that is meant, if the pattern names no more.
    exact: Option<String>,
    /// The last part of the pattern, if that is a plain name.
    name: Option<String>,
    /// Text that every path which fits a glob holds. Looking for it is quicker than matching.
    clue: Finder<'static>,
}

impl PathPattern {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("expected a path or a glob".into());
        }
        fast_glob::validate(text).map_err(|error| format!("not a glob: {error}"))?;
        let (starts, rest) = match Path::new(text).components().next() {
            Some(Component::RootDir) => (vec![String::new()], tidy(text.into())),
            Some(Component::CurDir | Component::ParentDir) => {
                let here = std::env::current_dir().map_err(|error| error.to_string())?;
                (vec![String::new()], tidy(here.join(text)))
            }
            Some(Component::Normal(first)) if first == "~" => {
                let own = std::env::home_dir().map(tidy);
                (HOMES.map(String::from).into_iter().chain(own).collect(), tidy(text[1..].into()))
            }
            _ => (vec!["**".into()], tidy(text.into())),
        };
        let name = rest.rsplit('/').next().filter(|name| !name.contains(['*', '?', '{']));
        // Brackets stand in the names of real files too.
        let mut ends = vec![rest.clone(), rest.replace('[', "\\[").replace(']', "\\]")];
        ends.dedup();
        let (mut globs, mut folders) = (Vec::new(), Vec::new());
        for (start, end) in starts.iter().flat_map(|start| ends.iter().map(move |end| (start, end)))
        {
            let glob = format!("{start}{end}");
            folders.extend(folders_on_the_way(&glob));
            globs.extend(name.map(|_| format!("{glob}/**")));
            globs.push(glob);
        }
        let is_unlike_in_json = |c: char| WILD.contains(&c) || c == '"' || c.is_control();
        let before_choices = rest.split(['{', '[']).next().unwrap_or_default();
        let clue = before_choices
            .split(is_unlike_in_json)
            .max_by_key(|piece| piece.len())
            .unwrap_or_default();
        Ok(Self {
            globs,
            folders,
            exact: (starts == [""] && !rest.contains(WILD)).then(|| rest.clone()),
            name: name.map(str::to_owned),
            clue: Finder::new(clue.trim_matches('/')).into_owned(),
        })
    }

    /// Most calls are settled by their bytes, since parsing their targets costs more than verifying them.
    pub(crate) fn is_touched_in(&self, decision: DecisionBytes<'_>) -> bool {
        let may_be_named = self.clue.find(decision.0).is_some();
        let may_be_reached = || !self.folders.is_empty() && decision.may_reach_further();
        may_be_named && decision.first_paths().any(|path| self.fits(path))
            || (may_be_named || may_be_reached())
                && decision.targets().any(|it| self.is_touched_by(&it))
    }

    fn fits(&self, path: &[u8]) -> bool {
        self.globs.iter().any(|glob| glob_match(glob, path))
    }

    fn is_touched_by(&self, target: &Target) -> bool {
        target.paths().any(|path| {
            self.fits(path.as_bytes())
                || self.is_taken_by_glob(target, path)
                || self.is_taken_with_folder(target, path)
        })
    }

    /// A glob that ends in `**` stands for a path that is unknown, and would fit every file.
    fn is_taken_by_glob(&self, target: &Target, glob: &str) -> bool {
        let Some(exact) = self.exact.as_deref() else { return false };
        target.pattern
            && !glob.ends_with("**")
            && (glob_match(glob, exact)
                || takes_contents(target) && glob_match(format!("{glob}/**"), exact))
    }

    fn is_taken_with_folder(&self, target: &Target, folder: &str) -> bool {
        let may_pick = |only: &Selection| {
            !only.is_narrow() || self.name.as_deref().is_some_and(|name| may_pick(only, name))
        };
        takes_contents(target)
            && self.folders.iter().any(|glob| glob_match(glob, folder))
            && target.only.as_ref().is_none_or(may_pick)
    }
}

/// A search of a folder is left out: agents search the whole project all day.
fn takes_contents(target: &Target) -> bool {
    (target.recursive || target.only.is_some()) && target.how != How::Search
}

/// Only a file's name is known here, so any other test may have passed.
fn may_pick(only: &Selection, name: &str) -> bool {
    fn passes(test: &Test, name: &str) -> Option<bool> {
        match test {
            Test::Name(glob) => Some(glob_match(glob, name)),
            Test::AnyCaseName(glob) => Some(glob_match(glob.to_lowercase(), name.to_lowercase())),
            Test::Not(inner) => passes(inner, name).map(|passes| !passes),
            _ => None,
        }
    }
    only.any.iter().any(|tests| tests.iter().all(|test| passes(test, name) != Some(false)))
}

/// `/a` and `/a/b` for `/a/b/c`. It stops where a folder could be any.
fn folders_on_the_way(glob: &str) -> impl Iterator<Item = String> {
    let start = if glob.starts_with("**/") { 3 } else { 0 };
    let is_telling =
        move |folder: &&str| !folder[start..].contains(['{']) && !folder[start..].contains("**");
    let folders =
        glob.match_indices('/').filter(move |(at, _)| *at >= start).map(|(at, _)| &glob[..at]);
    folders
        .take_while(is_telling)
        .map(|folder| if folder.is_empty() { "/" } else { folder }.to_owned())
}

/// The path's names, each after a slash, with `.` and `..` worked out.
fn tidy(path: PathBuf) -> String {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(format!("/{}", name.to_string_lossy())),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    names.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(pattern: &str, path: &str, shape: fn(&mut Target)) -> bool {
        let (pattern, mut target) = (PathPattern::parse(pattern).unwrap(), Target::new(path));
        shape(&mut target);
        let decision = serde_json::json!({ "effects": { "file": { "reads": [target] } } });
        pattern.is_touched_in(DecisionBytes(decision.to_string().as_bytes()))
    }

    #[test]
    fn a_pattern_names_files_at_any_depth_or_from_the_root_and_a_folder_holds_its_files() {
        for (pattern, path, found) in [
            (".env", "/app/.env", true),
            (".env", "/app/my.env", false),
            ("src/*.rs", "/app/src/main.rs", true),
            ("src/*.rs", "/app/src/deep/main.rs", false),
            ("/app/data/", "/app/data/a/b", true),
            ("/app/data", "/app/data2/a", false),
            ("/app/x/../data", "/app/data", true),
            ("/", "/app/data", true),
            ("~/.ssh", "/Users/ada/.ssh/id_rsa", true),
            ("~/.ssh", "/srv/.ssh/id_rsa", false),
            ("pages/[id].tsx", "/app/pages/[id].tsx", true),
            ("a\"b", "/app/a\"b", true),
            ("*.{yml,yaml}", "/app/ci.yaml", true),
        ] {
            assert_eq!(finds(pattern, path, |_| {}), found, "{pattern} on {path}");
        }
    }

    #[test]
    fn a_file_goes_with_its_folder_unless_that_is_only_searched_or_sifted() {
        let whole = |target: &mut Target| target.recursive = true;
        assert!(finds("/app/src/a.rs", "/app", whole) && finds("src/a.rs", "/app/src", whole));
        assert!(!finds("/app/src/a.rs", "/app/docs", whole) && !finds("a.rs", "/app", whole));
        assert!(!finds("/app/a.rs", "/app", |it| (it.recursive, it.how) = (true, How::Search)));
        let logs = |target: &mut Target| {
            let mut only = Selection::default();
            only.any = vec![vec![Test::Name("*.log".into())]];
            (target.recursive, target.only) = (true, Some(only));
        };
        assert!(finds("/app/a.log", "/app", logs) && !finds("/app/a.rs", "/app", logs));
    }

    #[test]
    fn a_glob_of_the_call_takes_what_it_fits_but_an_unknown_path_takes_nothing() {
        let glob = |target: &mut Target| target.pattern = true;
        assert!(finds("/app/a.log", "/app/*.log", glob) && !finds("/app/a.rs", "/app/*.log", glob));
        assert!(!finds("/app/a.rs", "/app/**", glob));
    }
}
