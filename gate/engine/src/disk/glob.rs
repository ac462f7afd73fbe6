//! Globs, expanded as a shell expands them.

use std::path::Path;

use tallygate_core::{Answer, NoAnswer};

use super::{Budget, TooMuch};

const MAX_MATCHES: usize = 20_000;

/// The paths that an absolute glob matches. `**` goes down any number of folders, as in zsh.
pub(super) fn matches(glob: &str, budget: &Budget) -> Answer<Vec<String>> {
    expand(glob, budget)
        .map_err(|TooMuch| NoAnswer::Failed("it matches too many paths to look at".into()))
}

fn expand(glob: &str, budget: &Budget) -> Result<Vec<String>, TooMuch> {
    let mut paths = vec![String::new()];
    let mut names = glob.split('/').skip(1).peekable();
    let mut handled = 0;
    while let Some(name) = names.next() {
        let goes_on = names.peek().is_some();
        let mut next = Vec::new();
        if let Some(name) = literal(name) {
            next.extend(paths.drain(..).map(|path| path + "/" + &name));
        }
        while let Some(folder) = paths.pop() {
            let entries = budget.list(Path::new(&format!("{folder}/")))?;
            let shown = entries
                .iter()
                .filter(|(entry, _)| !entry.starts_with('.') || name.starts_with('.'));
            let path_of = |entry| format!("{folder}/{entry}");
            if name == "**" && goes_on {
                paths.extend(
                    shown.filter(|(_, kind)| kind.is_dir()).map(|(entry, _)| path_of(entry)),
                );
                next.push(folder);
            } else {
                let fitting =
                    shown.filter(|(entry, kind)| !(goes_on && kind.is_file()) && fits(name, entry));
                next.extend(fitting.map(|(entry, _)| path_of(entry)));
            }
            if next.len() > MAX_MATCHES {
                return Err(TooMuch);
            }
        }
        handled += next.len();
        if handled > Budget::ENTRIES {
            return Err(TooMuch);
        }
        paths = next;
    }
    paths.retain(|path| Path::new(path).symlink_metadata().is_ok());
    paths.sort_unstable();
    Ok(paths)
}

/// The name that `glob` spells, if it has no wildcards.
fn literal(glob: &str) -> Option<String> {
    let mut name = String::new();
    let mut chars = glob.chars();
    while let Some(c) = chars.next() {
        match c {
            '*' | '?' | '[' => return None,
            '\\' => name.extend(chars.next()),
            c => name.push(c),
        }
    }
    Some(name)
}

/// Whether `text` matches `glob`, in which `*` crosses slashes and braces mean nothing.
pub(super) fn fits(glob: &str, text: &str) -> bool {
    // A class such as `[[:digit:]]` is taken to match any character.
    if let Some((before, class)) = glob.split_once("[[:")
        && let Some((_, after)) = class.split_once(":]]")
    {
        return fits(&[before, "?", after].concat(), text);
    }
    if !glob.contains(['/', '{', '!']) && !text.contains('/') {
        return fast_glob::glob_match(glob, text);
    }
    // The leading letter keeps a `!` from negating the glob.
    let flat = |text: &str| ["a", text].concat().replace('/', "\u{1}").replace('{', "\u{2}");
    fast_glob::glob_match(flat(glob), flat(text))
}
