//! What a write or a git command would lose, and what the session knows of a file.
//!
//! Where the disk cannot be asked, as in a transcript, these find nothing. Every write would
//! otherwise be in doubt.

use serde_json::json;
use tallygate_core::branches::{UNKNOWN, Unmerged};
use tallygate_core::disk::{EachUnsaved, Familiarity, Kind, Unsaved, Work};
use tallygate_core::effects::{How, Run, Target};

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value};

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("familiarity", &[Type::TARGET], Type::TEXT, "`own` if the session created the file, `edited` if it is a committed script that only the session has changed, `seen` if the session knows all of its present text, and otherwise `unseen`",
        |scope, args| Ok(json!(familiarity(scope, &args[0].target()?.path)?).into())),
    Entry::function("replaces", &[Type::TARGET, Type::TEXTS, Type::TEXTS], Type::WORK.list(), "What a write would replace that no commit holds and the session has not seen. The lists are as for `unsaved`",
        replaces),
    Entry::function("unmergedBranches", &[Type::RUN], Type::TEXT.list(), "The branches that the command would delete or move, and whose commits no other branch, tag or remote holds",
        unmerged_branches),
]};

fn familiarity(scope: &mut Scope<'_>, path: &str) -> Result<Familiarity, Stop> {
    Ok(scope.ask_if_known::<Familiarity>(path)?.unwrap_or(Familiarity::Unseen))
}

fn replaces<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let target = args[0].target()?;
    let mut found = Vec::new();
    if target.how == How::Plain && !target.keeps && !target.pattern {
        let mut question = Unsaved::about(target);
        (question.replaced, question.from) = (true, target.from.clone());
        question.spare = args[1].texts()?.map(str::to_owned).collect();
        question.precious = args[2].texts()?.map(str::to_owned).collect();
        found = unseen_work(scope, target, question)?;
    }
    Ok(Value::list_of(found))
}

fn unseen_work(
    scope: &mut Scope<'_>,
    target: &Target,
    mut question: Unsaved,
) -> Result<Vec<Work>, Stop> {
    let kind = scope.ask_if_known::<Kind>(&target.path)?;
    let is_file = matches!(kind, Some(Kind::File | Kind::Script));
    // Git is slower to ask than the session.
    let is_at_stake = if is_file {
        familiarity(scope, &target.path)? == Familiarity::Unseen
    } else {
        kind == Some(Kind::Folder) && !target.from.is_empty()
    };
    if !is_at_stake {
        return Ok(Vec::new());
    }
    question.temporary = super::guard::place(scope, target)? == "temp";
    question.shallow = is_file;
    let all = if is_file { None } else { scope.ask::<EachUnsaved>(&question.subject()).ok() };
    let Some(all) = all else {
        return Ok(scope
            .ask_if_known::<Unsaved>(&question.subject())?
            .flatten()
            .into_iter()
            .collect());
    };
    let mut unseen = Vec::new();
    for work in all {
        if familiarity(scope, &work.path)? == Familiarity::Unseen {
            unseen.push(work);
        }
    }
    Ok(unseen)
}

fn unmerged_branches<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let (run, mut found) = (args[0].run()?, Vec::new());
    let Some(own) = run.branching.as_deref().filter(|_| !run.remote) else {
        return Ok(Value::list_of(found));
    };
    let earlier = scope.effects.runs.iter().take_while(|other| !std::ptr::eq(*other, run));
    let is_saved = |name: &String| earlier.clone().any(|other| saves(other, name));
    let drops: Vec<String> = own.drops.iter().filter(|name| !is_saved(name)).cloned().collect();
    for folder in own.folders.iter().filter(|_| !drops.is_empty()) {
        let question =
            Unmerged { folder: folder.clone(), drops: drops.clone(), keeps: own.keeps.clone() };
        match folder.as_str() {
            UNKNOWN if own.keeps.is_empty() && run.script.is_empty() => {
                found.extend(question.drops)
            }
            UNKNOWN => {}
            _ => found.extend(
                scope.ask_if_known::<Unmerged>(&json!(question).to_string())?.unwrap_or_default(),
            ),
        }
    }
    Ok(Value::list_of(found))
}

/// Whether `run` gives the commits of the branch `name` another holder.
fn saves(run: &Run, name: &str) -> bool {
    run.program == "git"
        && matches!(run.operands().next(), Some("merge" | "push" | "tag"))
        && run.operands().any(|word| word == name)
        && !run.options().any(|option| matches!(option, "-d" | "--delete"))
}
