//! The files that a call would touch, and their state on the disk and in git.

use serde_json::json;
use tallygate_core::disk::{Kind, Matches, Unsaved, Work};
use tallygate_core::effects::Target;
use tallygate_core::letter_case::{IgnoresCase, Spelling};

use super::text::basename;
use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value};
use crate::glob;

const TARGET: &[Type] = &[Type::TARGET];
const TARGET_AND_TEXTS: &[Type] = &[Type::TARGET, Type::TEXTS];

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("target.path", Type::TEXT, "Its absolute path, with links followed",
        |_, args| text_of(&args[0], |target| &target.path)),
    Entry::field("target.written", Type::TEXT, "Its absolute path as the call names it",
        |_, args| text_of(&args[0], |target| if target.written.is_empty() { &target.path } else { &target.written })),
    Entry::field("target.name", Type::TEXT, "The last part of its path",
        |_, args| text_of(&args[0], |target| basename(&target.path))),
    Entry::field("target.by", Type::TEXT, "The program or tool that touches it: `rm`, `git reset`, `Write`, `>`",
        |_, args| text_of(&args[0], |target| &target.by)),
    Entry::field("target.how", Type::TEXT, "`plain`, or for a read `copy`, `search` or `argument`, and for a write `append`, `edit`, `create`, `permissions` or `move`",
        |_, args| Ok(args[0].target()?.how.as_str().into())),
    Entry::field("target.recursive", Type::BOOL, "Whether what lies in it is touched too",
        |_, args| Ok(args[0].target()?.recursive.into())),
    Entry::field("target.pattern", Type::BOOL, "Whether its path is a glob",
        |_, args| Ok(args[0].target()?.pattern.into())),
    Entry::field("target.selective", Type::BOOL, "Whether only some of what lies in it is touched, as by `find`",
        |_, args| Ok(args[0].target()?.only.is_some().into())),
    Entry::field("target.takes", Type::TEXT.list(), "The kinds of unsaved work that the call is limited to; empty if it touches all kinds",
        |_, args| Ok(json!(args[0].target()?.takes).into())),
    Entry::field("target.matched", Type::BOOL, "Whether a glob found it, so that the call does not name it",
        |_, args| Ok(args[0].target()?.matched.into())),
    Entry::field("target.yields", Type::TEXT, "What the call would show of a file that it reads: the `text`, the `names` before each `=`, the `keys` of its JSON, or a `count`",
        |_, args| Ok(args[0].target()?.yields.as_str().into())),
    Entry::field("target.keeps", Type::BOOL, "Whether the file's old text survives the write, because it is moved or copied first, becomes part of the new text, or the command has tested that the file is absent",
        |_, args| Ok(args[0].target()?.keeps.into())),
    Entry::field("target.followed", Type::BOOL, "Whether the gate has read this script, so that the script's effects are among the call's",
        |_, args| Ok(args[0].target()?.followed.into())),
    Entry::field("target.script", Type::TEXT, "The chain of scripts or recipes through which the call reaches this; empty if it stands in the call itself",
        |_, args| text_of(&args[0], |target| &target.script)),
    Entry::field("target.routine", Type::BOOL, "Whether the script in `target.script` is committed and unchanged",
        |_, args| Ok(args[0].target()?.routine.into())),
    Entry::member("work.path", Type::TEXT, "The path of the work that no commit holds"),
    Entry::member("work.standing", Type::TEXT, "`changed`, `staged`, `untracked`, `ignored`, `outside-git`, `history`, `stashed`, or `unchecked` if git failed"),

    Entry::function("glob", TARGET_AND_TEXTS, Type::BOOL, "Whether the real path, or the path as written, matches the glob. `~/` is the user's home, and a relative glob starts from the project. A target that is itself a glob matches if any file that it could name would",
        |scope, args| any(scope, args, |scope, target, glob| any_choice(scope, glob, |scope, glob| fits(scope, target, glob)))).over_globs(),
    Entry::function("under", TARGET_AND_TEXTS, Type::BOOL, "Whether it is that folder or lies in it, with `~/` and relative paths as for `glob`",
        |scope, args| any(scope, args, is_under)),
    Entry::function("covers", TARGET_AND_TEXTS, Type::BOOL, "Whether the target is that path, or is a folder that holds the path and is touched with its contents",
        |scope, args| any(scope, args, covers)),
    Entry::function("kind", &[Type::TEXT], Type::TEXT, "What is at a path: `absent`, `folder`, `file`, `script` or `special`",
        |scope, args| { let path = scope.absolute(args[0].text()?)?; Ok(json!(scope.ask::<Kind>(&path)?).into()) }),
    Entry::function("kind", TARGET, Type::TEXT, "The same for a target",
        |scope, args| Ok(json!(scope.ask::<Kind>(&args[0].target()?.path)?).into())),
    Entry::function("expand", TARGET, Type::TARGET.list(), "What a pattern matches on the disk; any other target gives itself",
        |scope, args| expand(scope, args[0].target()?).map(Value::list_of)),
    Entry::function("unsaved", TARGET, Type::WORK.list(), "The first work at the target that no commit holds, as a list that is empty or has one element", unsaved),
    Entry::function("unsaved", TARGET_AND_TEXTS, Type::WORK.list(), "The same, but in folders with these names only changes to tracked files count", unsaved),
    Entry::function("unsaved", &[Type::TARGET, Type::TEXTS, Type::TEXTS], Type::WORK.list(), "The same, but if the second list has patterns, an ignored file counts only if its name or a folder's fits one", unsaved),
    Entry::function("unsavedInRepositories", TARGET_AND_TEXTS, Type::WORK.list(), "The same for a temporary target: only what lies in a repository counts, and of its history only commits that no remote holds", unsaved_in_repositories),
]};

fn text_of<'a>(value: &Value<'a>, part: fn(&Target) -> &str) -> Outcome<'a> {
    Ok(match value {
        Value::Target(crate::expr::Shared::Borrowed(target)) => part(target).into(),
        other => part(other.target()?).to_owned().into(),
    })
}

type TargetTest = fn(&mut Scope<'_>, &Target, &str) -> Result<bool, Stop>;

fn any<'a>(scope: &mut Scope<'a>, args: &[Value<'a>], test: TargetTest) -> Outcome<'a> {
    let target = args[0].target()?;
    Ok(scope.any(true, args[1].texts()?, |scope, text| test(scope, target, text))?.into())
}

/// Whether `glob` passes `test`. If it starts with braces, each choice is tested on its own.
pub(super) fn any_choice(
    scope: &mut Scope<'_>,
    glob: &str,
    test: impl Fn(&mut Scope<'_>, &str) -> Result<bool, Stop>,
) -> Result<bool, Stop> {
    if !glob::starts_with_choice(glob) {
        return test(scope, glob);
    }
    let choices = glob::choices(glob, scope.policy.head.semantics);
    scope.spend((choices.len() - 1) * glob.len())?;
    scope.any(true, choices.iter(), |scope, choice| test(scope, choice))
}

pub(crate) fn fits(scope: &mut Scope<'_>, target: &Target, glob: &str) -> Result<bool, Stop> {
    let mut paths = target.paths();
    let (workspace, mut base, mut rest);
    (base, rest) = ("", glob);
    if !glob.starts_with('/') && !glob.starts_with("**") {
        workspace = scope.workspace()?;
        (base, rest) = match glob::below("~", glob) {
            Some(rest) => (&workspace.home, rest),
            None => (&workspace.project, glob.strip_prefix("./").unwrap_or(glob)),
        };
    }
    if target.pattern {
        let whole =
            if base.is_empty() { glob.into() } else { [&glob::escape(base), "/", rest].concat() };
        scope.spend(whole.len() * target.path.len() / 16)?;
        return Ok(paths.any(|pattern| {
            let overlaps = |spelled: Spelling| glob::overlap(&spelled(pattern), &spelled(&whole));
            IgnoresCase::compare(scope.facts, pattern, overlaps)
        }));
    }
    let fits = |path: &str, base: &str, rest: &str| {
        let inside = if base.is_empty() { Some(path) } else { glob::below(base, path) };
        inside.is_some_and(|inside| glob::matches(rest, inside))
    };
    Ok(paths.any(|path| {
        let fits = |spelled: Spelling| fits(&spelled(path), &spelled(base), &spelled(rest));
        IgnoresCase::compare(scope.facts, path, fits)
    }))
}

fn is_under(scope: &mut Scope<'_>, target: &Target, folder: &str) -> Result<bool, Stop> {
    let (folder, path) = (scope.absolute(folder)?, &target.path);
    let lies_in = |spelled: Spelling| glob::below(&spelled(&folder), &spelled(path)).is_some();
    Ok(!glob::lie_apart(path, &folder) && IgnoresCase::compare(scope.facts, path, lies_in))
}

/// Whether touching `target` touches a path of the policy's, or could if it is a pattern.
pub(crate) fn covers(scope: &mut Scope<'_>, target: &Target, path: &str) -> Result<bool, Stop> {
    let path = scope.absolute(path)?;
    if glob::lie_apart(&target.path, &path) {
        return Ok(false);
    }
    let covers = |spelled: Spelling| covers_as_spelled(target, &path, spelled);
    Ok(IgnoresCase::compare(scope.facts, &target.path, covers))
}

pub(crate) fn covers_as_spelled(target: &Target, path: &str, spelled: Spelling) -> bool {
    let (own, path) = (spelled(&target.path), spelled(path));
    if !target.pattern {
        return glob::below(&own, &path).is_some_and(|rest| target.recursive || rest.is_empty());
    }
    let holders = path.match_indices('/').map(|(at, _)| &path[..at]).filter(|_| target.recursive);
    holders.chain([&*path]).any(|path| glob::overlap(&own, &glob::escape(path)))
}

fn expand(scope: &mut Scope<'_>, target: &Target) -> Result<Vec<Target>, Stop> {
    if !target.pattern {
        return Ok(vec![target.clone()]);
    }
    let at = |path| {
        let mut found = target.clone();
        (found.path, found.written, found.pattern) = (path, String::new(), false);
        found
    };
    Ok(scope.ask::<Matches>(&target.path)?.into_iter().map(at).collect())
}

fn unsaved<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    first_unsaved(scope, args, false).map(Value::list_of)
}

/// A disk that cannot be asked is taken to have no repository there, as it is to have no links.
fn unsaved_in_repositories<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    match first_unsaved(scope, args, true) {
        Err(Stop::Unknown(_)) => Ok(None),
        found => found,
    }
    .map(Value::list_of)
}

fn first_unsaved(
    scope: &mut Scope<'_>,
    args: &[Value<'_>],
    temporary: bool,
) -> Result<Option<Work>, Stop> {
    let target = args[0].target()?;
    let mut question = Unsaved::about(target);
    question.temporary = temporary;
    if let Some(spare) = args.get(1) {
        question.spare = spare.texts()?.map(str::to_owned).collect();
    }
    if let Some(precious) = args.get(2) {
        question.precious = precious.texts()?.map(str::to_owned).collect();
    }
    for found in expand(scope, target)? {
        question.path = found.path;
        if let Some(work) = scope.ask::<Unsaved>(&question.subject())? {
            return Ok(Some(work));
        }
    }
    Ok(None)
}
