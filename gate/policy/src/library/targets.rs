//! The files that a call would touch, and their state on the disk and in git.

use serde_json::json;
use tallygate_core::disk::{Kind, Matches, Unsaved};
use tallygate_core::effects::{How, Target};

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
    Entry::field("target.takes", Type::TEXT.list(), "The only kinds of work that are touched; empty if all are",
        |_, args| Ok(json!(args[0].target()?.takes).into())),
    Entry::member("work.path", Type::TEXT, "What no commit holds"),
    Entry::member("work.standing", Type::TEXT, "`changed`, `staged`, `untracked`, `ignored`, `outside-git`, `history`, `stashed`, or `unchecked` if git failed"),

    Entry::function("glob", TARGET_AND_TEXTS, Type::BOOL, "Whether its path, or the path as written, fits the glob. `~/` is home, and a relative glob starts from the project. A pattern fits if it could",
        |scope, args| any(scope, args, fits)).over_globs(),
    Entry::function("under", TARGET_AND_TEXTS, Type::BOOL, "Whether it is that folder or lies in it, with `~/` and relative paths as for `glob`",
        |scope, args| any(scope, args, |scope, target, folder| Ok(glob::below(&scope.absolute(folder)?, &target.path).is_some()))),
    Entry::function("covers", TARGET_AND_TEXTS, Type::BOOL, "Whether it is that path, or is recursive and holds it",
        |scope, args| any(scope, args, |scope, target, path| Ok(covers(target, &scope.absolute(path)?)))),
    Entry::function("kind", &[Type::TEXT], Type::TEXT, "What is at a path: `absent`, `folder`, `file`, `script` or `special`",
        |scope, args| { let path = scope.absolute(args[0].text()?)?; Ok(json!(scope.ask::<Kind>(&path)?).into()) }),
    Entry::function("kind", TARGET, Type::TEXT, "The same for a target",
        |scope, args| Ok(json!(scope.ask::<Kind>(&args[0].target()?.path)?).into())),
    Entry::function("expand", TARGET, Type::TARGET.list(), "What a pattern matches on the disk; any other target gives itself",
        |scope, args| expand(scope, args[0].target()?).map(Value::list_of)),
    Entry::function("unsaved", TARGET, Type::WORK.list(), "The first thing there that no commit holds, as a list of none or one", unsaved),
    Entry::function("unsaved", TARGET_AND_TEXTS, Type::WORK.list(), "The same, but in folders with these names only changes to tracked files count", unsaved),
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

pub(crate) fn fits(scope: &mut Scope<'_>, target: &Target, glob: &str) -> Result<bool, Stop> {
    let mut paths = [&target.path, &target.written].into_iter().filter(|path| !path.is_empty());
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
        return Ok(paths.any(|pattern| glob::overlap(pattern, &whole)));
    }
    Ok(paths.any(|path| {
        let inside = if base.is_empty() { Some(path.as_str()) } else { glob::below(base, path) };
        inside.is_some_and(|inside| glob::matches(rest, inside))
    }))
}

/// Whether touching `target` touches `path`, or could if it is a pattern.
pub(crate) fn covers(target: &Target, path: &str) -> bool {
    if !target.pattern {
        return glob::below(&target.path, path)
            .is_some_and(|rest| target.recursive || rest.is_empty());
    }
    let holders = path.match_indices('/').map(|(at, _)| &path[..at]).filter(|_| target.recursive);
    holders.chain([path]).any(|path| glob::overlap(&target.path, &glob::escape(path)))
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
    let target = args[0].target()?;
    let mut question = Unsaved::default();
    (question.repository, question.shallow) = (target.how == How::Repository, !target.recursive);
    (question.only, question.takes) = (target.only.clone(), target.takes.clone());
    if let Some(spare) = args.get(1) {
        question.spare = spare.texts()?.map(str::to_owned).collect();
    }
    for found in expand(scope, target)? {
        question.path = found.path;
        if let Some(work) = scope.ask::<Unsaved>(&question.subject())? {
            return Ok(Value::list_of([work]));
        }
    }
    Ok(Value::list_of(None::<bool>))
}
