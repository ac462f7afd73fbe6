//! What the built-in guard needs to know about a target beyond its path.

use tallygate_core::disk::Selection;
use tallygate_core::effects::Target;
use tallygate_core::letter_case::{IgnoresCase, Spelling};
use tallygate_core::text::lowercase;

use super::targets::any_choice;
use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value};
use crate::glob;

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("target.place", Type::TEXT, "`project`, `temp` or `outside`. A project or a home that lies in a temporary folder is not temporary",
        |scope, args| Ok(place(scope, args[0].target()?)?.into())),
    Entry::field("target.narrow", Type::BOOL, "Whether the call picks files in the folder by more than their type, as `find -name` does",
        |_, args| Ok(args[0].target()?.only.as_ref().is_some_and(Selection::is_narrow).into())),
    Entry::function("sweeps", &[Type::TARGET, Type::TEXT], Type::BOOL, "Whether the target takes in the whole of that absolute folder: it is the folder, a folder above it, or all the contents of either, and `target.narrow` is false",
        |scope, args| Ok(sweeps(scope, args[0].target()?, args[1].text()?).into())),
    Entry::function("names", &[Type::TARGET, Type::TEXTS], Type::BOOL, "Like `glob`, but ignores letter case. A target that is itself a glob matches only by its literal text",
        names).over_globs(),
    Entry::function("shellQuote", &[Type::TEXT], Type::TEXT, "The text as one word of a shell command",
        |_, args| Ok(shell_quote(args[0].text()?).into())),
]};

/// The innermost of the workspace's folders that holds the target decides.
pub(super) fn place(scope: &mut Scope<'_>, target: &Target) -> Result<&'static str, Stop> {
    let workspace = scope.workspace()?;
    let place = |spelled: Spelling| {
        let path = spelled(&target.path);
        let [project, home] = [&workspace.project, &workspace.home].map(|folder| spelled(folder));
        let depth = |folder: &str| glob::below(folder, &path).map(|_| folder.len());
        let is_inside = |rest: &str| !rest.is_empty() || target.only.is_some();
        let temp = workspace.temp.iter().map(|folder| spelled(folder));
        let holding = temp.filter(|folder| glob::below(folder, &path).is_some_and(is_inside));
        let in_temp = holding.map(|folder| folder.len()).max();
        let holds_either = [&project, &home].iter().any(|it| glob::below(&path, it).is_some());
        match depth(&project) {
            in_project
                if in_temp.is_some()
                    && in_temp >= in_project.max(depth(&home))
                    && !holds_either =>
            {
                "temp"
            }
            Some(_) => "project",
            None => "outside",
        }
    };
    Ok(IgnoresCase::compare(scope.facts, &target.path, place))
}

fn sweeps(scope: &mut Scope<'_>, target: &Target, folder: &str) -> bool {
    let path = if target.pattern { target.path.trim_end_matches('*') } else { &target.path };
    let holds = |spelled: Spelling| glob::below(&spelled(path), &spelled(folder)).is_some();
    (!target.pattern || path.ends_with('/'))
        && !target.only.as_ref().is_some_and(Selection::is_narrow)
        && IgnoresCase::compare(scope.facts, path, holds)
}

fn names<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let Target { path, written, .. } = args[0].target()?;
    let paths = [lowercase(path), lowercase(written)];
    let sieve = if let Value::Texts(globs) = args[1] { globs.sieve() } else { None };
    let is_ruled_out = sieve.is_some_and(|sieve| paths.iter().all(|path| sieve.rules_out(path)));
    let fits = |scope: &mut Scope<'_>, glob: &str| {
        let is_absolute = glob.starts_with('/') || glob.starts_with("**");
        let workspace = (!is_absolute).then(|| scope.workspace()).transpose()?;
        // Only now, so that the same facts are asked for either way.
        if is_ruled_out {
            return Ok(false);
        }
        let (base, glob) = match (workspace, glob::below("~", glob)) {
            (None, _) => (None, glob),
            (Some(workspace), Some(rest)) => (Some(&workspace.home), rest),
            (Some(workspace), None) => (Some(&workspace.project), glob),
        };
        // The last letter rules out most of the other globs.
        let last = glob::last_letter(glob).map(|letter| letter.to_ascii_lowercase());
        let may_fit = |end: &u8| last.is_none_or(|last| last == *end);
        let paths = paths.iter().filter(|path| path.as_bytes().last().is_some_and(may_fit));
        let mut inside = paths.filter_map(|path| {
            base.map_or(Some(&**path), |base| glob::below(&lowercase(base), path))
        });
        Ok(inside.any(|path| glob::matches(&lowercase(glob), path)))
    };
    Ok(scope.any(true, args[1].texts()?, |scope, glob| any_choice(scope, glob, fits))?.into())
}

fn shell_quote(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+:@%,".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    ["'", &text.replace('\'', r"'\''"), "'"].concat()
}
