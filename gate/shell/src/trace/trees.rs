//! Which files of a folder, and which of their lines, a search or an upload takes.

use tallygate_catalogue::Args;
use tallygate_core::archives::is_named_as_archive;
use tallygate_core::disk::{Selection, Test};
use tallygate_core::effects::Target;
use tallygate_core::exposure::{Among, LineTest, Outlet, Tree};

use crate::walk::Walker;
use crate::{marks, paths};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Literal,
    /// POSIX's basic expressions, in which `\|` parts choices and `|` is only a bar.
    Basic,
    Extended,
}

/// The test that a line matches any of `patterns`.
pub(crate) fn line_test(
    patterns: &[&str],
    dialect: Dialect,
    any_case: bool,
    inverted: bool,
) -> LineTest {
    const NO_LINE: &str = r"[^\s\S]";
    let each = patterns.iter().flat_map(|pattern| pattern.split('\n'));
    let choices: Vec<String> = each.map(|it| translated(&marks::shown(it), dialect)).collect();
    let choices = if choices.is_empty() { NO_LINE.to_owned() } else { choices.join("|") };
    LineTest { regex: format!("(?{}:{choices})", if any_case { "i" } else { "" }), inverted }
}

fn translated(pattern: &str, dialect: Dialect) -> String {
    const SWAPPED: &str = "|(){}+?";
    let mut regex = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let is_escaped = match dialect {
            Dialect::Literal => r"\.*^$[]".contains(c) || SWAPPED.contains(c),
            Dialect::Basic => SWAPPED.contains(c),
            Dialect::Extended => false,
        };
        match c {
            _ if is_escaped => regex.extend(['\\', c]),
            '\\' => match chars.next().unwrap_or('\\') {
                next if dialect == Dialect::Basic && SWAPPED.contains(next) => regex.push(next),
                next => regex.extend(['\\', next]),
            },
            _ => regex.push(c),
        }
    }
    regex
}

/// The files that fit one of the `included` globs, if there are any, and none of the `excluded`.
/// A glob counts by its last name.
pub(crate) fn picking(included: &[String], excluded: &[String]) -> Option<Selection> {
    let name = |glob: &String| {
        let folder = glob.trim_end_matches('*').strip_suffix('/').filter(|it| !it.is_empty());
        Test::Name(marks::shown(paths::name(folder.unwrap_or(glob))).into_owned())
    };
    let takes_folder = |glob: &String| glob.trim_end_matches('*').ends_with('/');
    let others: Vec<Test> = excluded.iter().map(|glob| Test::Not(Box::new(name(glob)))).collect();
    let mut selection = Selection::default();
    selection.pruned = excluded.iter().map(|glob| vec![name(glob)]).collect();
    let with =
        |glob: &String| [&others[..], &[name(glob)][..usize::from(!takes_folder(glob))]].concat();
    selection.any =
        if included.is_empty() { vec![others] } else { included.iter().map(with).collect() };
    (!included.is_empty() || !excluded.is_empty()).then_some(selection)
}

/// What reading `target` takes in, if that is more than the files that the call names.
pub(super) fn tree_at(target: &Target, options: &Tree, outlet: Outlet) -> Option<Tree> {
    if outlet == Outlet::Sent && !target.pattern && is_named_as_archive(&target.path) {
        return Some(Tree { path: target.path.clone(), packed: true, ..Tree::default() });
    }
    let mut tree = options.clone();
    match target.path.split_once("/**").filter(|_| target.pattern) {
        // What `find` hands on stands as `folder/**/name`.
        Some((folder, rest)) if !folder.is_empty() && !folder.contains(['*', '?', '[']) => {
            let name = Some(paths::name(rest).to_owned()).filter(|name| !name.is_empty());
            tree = Tree { only: picking(name.as_slice(), &[]), ..Tree::default() };
            folder.clone_into(&mut tree.path);
        }
        None if target.recursive && !target.pattern => tree.path.clone_from(&target.path),
        _ => return None,
    }
    Some(tree)
}

impl Walker<'_> {
    /// Which files the program takes from a folder.
    pub(crate) fn tree_options(&mut self, name: &str, words: &[String], args: &Args) -> Tree {
        let mut globs = |options: &str| -> Vec<String> {
            let given = args.values(options).take(crate::limits::MAX_MATCHES);
            given.flat_map(|glob| self.alternatives(&marks::shown(glob))).collect()
        };
        let (mut included, mut excluded) = (Vec::new(), globs("--exclude --exclude-dir --ignore"));
        let mut tree = Tree::default();
        match name {
            "rg" => {
                for glob in globs("-g --glob --iglob") {
                    match glob.strip_prefix('!') {
                        Some(glob) => excluded.push(glob.to_owned()),
                        None => included.push(glob),
                    }
                }
                let unrestricted = args.options().filter(|(name, _)| *name == "-u").count();
                // A glob brings back what would be left out.
                if included.is_empty() {
                    tree.skips_hidden = !args.has("--hidden -.") && unrestricted < 2;
                    if !args.has("--no-ignore --no-ignore-vcs --unrestricted") && unrestricted == 0
                    {
                        tree.among = Among::NotIgnored;
                    }
                }
                included.extend(globs("-t --type").iter().map(|kind| format!("*.{kind}")));
            }
            "ag" if !args.has("-u --unrestricted") => {
                tree.skips_hidden = !args.has("--hidden");
                tree.among = if args.has("-U -a -t") { Among::All } else { Among::NotIgnored };
            }
            "git" if args.has("--no-index --no-exclude-standard") => {}
            "git" if args.has("--untracked") => tree.among = Among::NotIgnored,
            "git" => tree.among = Among::Tracked,
            "az" => included = globs("--pattern"),
            "hf" | "huggingface-cli" => tree.among = Among::NotIgnored,
            "zip" => {
                let after = words.iter().skip_while(|word| *word != "-x" && *word != "--exclude");
                excluded.extend(after.filter(|word| !word.starts_with('-')).cloned());
            }
            _ if name.ends_with("grep") => included = globs("--include"),
            // Such a list is nearly always the one that git has.
            _ if args.has("--exclude-from --exclude-vcs-ignores --filter --files-from") => {
                tree.among = Among::NotIgnored
            }
            // Everything is left out but what is then included.
            _ if excluded.iter().any(|glob| glob == "*") && args.has("--include") => {
                (included, excluded) = (globs("--include"), Vec::new());
            }
            _ => {}
        }
        tree.only = picking(&included, &excluded);
        tree
    }
}
