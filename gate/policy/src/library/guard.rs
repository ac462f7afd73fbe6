//! What the built-in guard needs to know about a target beyond its path.

use std::borrow::Cow;

use tallygate_core::disk::{Selection, Workspace};
use tallygate_core::effects::Target;

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Type, Value};
use crate::glob;

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("target.place", Type::TEXT, "`project`, `temp` or `outside`. A project or a home that lies in a temporary folder is not temporary",
        |scope, args| Ok(place(&*scope.workspace()?, args[0].target()?).into())),
    Entry::field("target.narrow", Type::BOOL, "Whether files in it are left out by more than their type, as by `find -name`",
        |_, args| Ok(args[0].target()?.only.as_ref().is_some_and(Selection::is_narrow).into())),
    Entry::function("sweeps", &[Type::TARGET, Type::TEXT], Type::BOOL, "Whether it is that absolute folder, a folder that holds it, or everything in either, and is not narrow",
        |_, args| Ok(sweeps(args[0].target()?, args[1].text()?).into())),
    Entry::function("names", &[Type::TARGET, Type::TEXTS], Type::BOOL, "Like `glob`, but in either letter case, and a pattern fits only by what it spells out",
        names).over_globs(),
    Entry::function("shellQuote", &[Type::TEXT], Type::TEXT, "The text as one word of a shell command",
        |_, args| Ok(shell_quote(args[0].text()?).into())),
]};

/// The innermost of the workspace's folders that holds the target decides.
fn place(workspace: &Workspace, Target { path, only, .. }: &Target) -> &'static str {
    let Workspace { project, home, temp, .. } = workspace;
    let depth = |folder: &String| glob::below(folder, path).map(|_| folder.len());
    let inside = |folder: &&String| {
        glob::below(folder, path).is_some_and(|rest| !rest.is_empty() || only.is_some())
    };
    let in_temp = temp.iter().filter(inside).map(String::len).max();
    let holds_either = [project, home].iter().any(|folder| glob::below(path, folder).is_some());
    match depth(project) {
        in_project
            if in_temp.is_some() && in_temp >= in_project.max(depth(home)) && !holds_either =>
        {
            "temp"
        }
        Some(_) => "project",
        None => "outside",
    }
}

fn sweeps(target: &Target, folder: &str) -> bool {
    let path = if target.pattern { target.path.trim_end_matches('*') } else { &target.path };
    (!target.pattern || path.ends_with('/'))
        && glob::below(path, folder).is_some()
        && !target.only.as_ref().is_some_and(Selection::is_narrow)
}

fn names<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let Target { path, written, .. } = args[0].target()?;
    let paths = [lowercase(path), lowercase(written)];
    let fits = scope.any(true, args[1].texts()?, |scope, glob| {
        let is_absolute = glob.starts_with('/') || glob.starts_with("**");
        let workspace = (!is_absolute).then(|| scope.workspace()).transpose()?;
        let (base, glob) = match (workspace.as_deref(), glob::below("~", glob)) {
            (None, _) => (None, glob),
            (Some(workspace), Some(rest)) => (Some(lowercase(&workspace.home)), rest),
            (Some(workspace), None) => (Some(lowercase(&workspace.project)), glob),
        };
        let paths = paths.iter().filter(|path| !path.is_empty());
        let mut inside = paths
            .filter_map(|path| base.as_ref().map_or(Some(&**path), |base| glob::below(base, path)));
        Ok(inside.any(|path| glob::matches(&lowercase(glob), path)))
    })?;
    Ok(fits.into())
}

fn lowercase(text: &str) -> Cow<'_, str> {
    let may_change = |byte: u8| byte.is_ascii_uppercase() | !byte.is_ascii();
    // Without an early exit, the loop is vectorised.
    if text.bytes().fold(false, |any, byte| any | may_change(byte)) {
        text.to_lowercase().into()
    } else {
        text.into()
    }
}

fn shell_quote(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+:@%,".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    ["'", &text.replace('\'', r"'\''"), "'"].concat()
}
