//! The branches that a git command would change, in its repository or on a remote.

use tallygate_core::Question;
use tallygate_core::branches::{
    Branching, LocalBranches, Push, PushQuestion, PushSettings, RepositoryOf, UNKNOWN,
};
use tallygate_core::disk::Branch;
use tallygate_core::effects::Run;
use tallygate_core::letter_case::{IgnoresCase, Spelling};
use tallygate_core::wildcard::like;

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value};
use crate::glob;

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("changedBranches", &[Type::RUN, Type::TEXTS], Type::TEXT.list(), "The branches that fit a pattern, as for `like`, and that it would push to, or change by `git commit`, `merge`, `rebase`, `cherry-pick`, `revert` or `am`. They are those of the folder in which git runs, after any switch earlier in the call",
        changed_branches),
]};

/// Branches, or why one cannot be told. A name with a `*` stands for every branch that fits it.
type Names = Vec<Result<String, Stop>>;

/// If one branch is known to fit, it does not matter that others cannot be told.
fn changed_branches<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let (run, runs) = (args[0].run()?, &scope.effects.runs);
    let (mut fitting, mut doubt) = (Vec::new(), None);
    let Some(own) = run.branching.as_deref() else { return Ok(Value::list_of(fitting)) };
    let position = runs.iter().position(|other| std::ptr::eq(other, run)).unwrap_or_default();
    for folder in &own.folders {
        scope.spend(runs.len())?;
        let mut git = Git { scope, runs: &runs[..=position], own, folder };
        let names = match &own.push {
            Some(push) => git.pushed(push),
            None if own.commits => git.checked_out(),
            None => Vec::new(),
        };
        for name in names {
            match name {
                Ok(name) if name.is_empty() || own.catches_up.as_ref() == Some(&name) => {}
                Ok(name) => {
                    for found in args[1].texts()?.filter_map(|it| git.fit(&name, it)) {
                        if !fitting.contains(&found) {
                            fitting.push(found);
                        }
                    }
                }
                Err(stop) => doubt = Some(Stop::and(doubt, stop)),
            }
        }
    }
    doubt.filter(|_| fitting.is_empty()).map_or(Ok(Value::list_of(fitting)), Err)
}

/// One git command in one of the folders that it may run in.
struct Git<'g, 'a> {
    scope: &'g mut Scope<'a>,
    /// The call's runs, up to and with this one.
    runs: &'a [Run],
    own: &'a Branching,
    folder: &'a str,
}

impl Git<'_, '_> {
    /// Git keeps a branch in a file of its name, so a disk that ignores case takes `Main` for `main`.
    fn fit(&mut self, name: &str, pattern: &str) -> Option<String> {
        let fits = |spelled: Spelling| like(&spelled(pattern), &spelled(name));
        if IgnoresCase::compare(self.scope.facts, &format!("{}/.git", self.folder), fits) {
            return Some(name.to_owned());
        }
        like(name, pattern).then(|| pattern.to_owned())
    }

    fn ask<Q: Question>(&mut self, folder: &str) -> Result<Q::Answer, Stop> {
        match folder {
            UNKNOWN => Err(Stop::Unknown(vec!["the folder in which git runs".into()])),
            _ if folder == self.scope.call.cwd => self.scope.ask::<Q>(""),
            _ => self.scope.ask::<Q>(folder),
        }
    }

    /// Each branch that may be checked out by then.
    fn checked_out(&mut self) -> Names {
        let mut names = Vec::new();
        let mut must_succeed = self.runs.len().checked_sub(1);
        for (position, run) in self.runs.iter().enumerate().rev() {
            let has_succeeded = must_succeed == Some(position);
            if has_succeeded {
                must_succeed = run.after;
            }
            if let Some(earlier) = run.branching.as_deref()
                && let Some(name) = &earlier.checks_out
                && earlier.folders.iter().any(|folder| self.may_reach(earlier, folder))
            {
                names.push(known_name(name));
                // Whatever lets this git run has let that one run too.
                let has_run = run.after.is_none() || run.after == must_succeed;
                let has_succeeded = has_succeeded
                    || earlier.branches_off && has_run && self.is_free(name, position);
                if has_succeeded && self.surely_switches(earlier, name) {
                    return names;
                }
            }
        }
        names.push(self.ask::<Branch>(self.folder));
        names
    }

    /// Whether a branch of this name can be made at `position`. Git keeps each as a file, so `fix`
    /// is in the way of `fix/a`.
    fn is_free(&mut self, name: &str, position: usize) -> bool {
        let name = name.to_lowercase();
        let is_in_the_way = |other: &String| {
            let other = other.to_lowercase();
            glob::below(&other, &name).is_some() || glob::below(&name, &other).is_some()
        };
        let earlier = self.runs[..position].iter().filter(|run| run.program == "git");
        !earlier.flat_map(|run| &run.args).any(is_in_the_way)
            && self
                .ask::<LocalBranches>(self.folder)
                .is_ok_and(|all| !all.iter().any(is_in_the_way))
    }

    /// Whether what `earlier` checks out in `folder` may be checked out here.
    fn may_reach(&mut self, earlier: &Branching, folder: &str) -> bool {
        if earlier.makes_folder {
            return glob::below(folder, self.folder).is_some();
        }
        folder == self.folder
            || match (self.ask::<RepositoryOf>(folder), self.ask::<RepositoryOf>(self.folder)) {
                (Ok(one), Ok(other)) => one == other,
                _ => true,
            }
    }

    fn surely_switches(&mut self, earlier: &Branching, name: &String) -> bool {
        let is_here = earlier.makes_folder || earlier.folders == self.own.folders;
        is_here
            && self.folder != UNKNOWN
            && (!earlier.is_ambiguous
                || self.ask::<LocalBranches>(self.folder).is_ok_and(|all| all.contains(name)))
    }

    /// Each branch that the repository may have by then.
    fn local(&mut self) -> Names {
        let mut names = self.checked_out();
        match self.ask::<LocalBranches>(self.folder) {
            Ok(local) => names.extend(local.into_iter().map(Ok)),
            Err(stop) => names.push(Err(stop)),
        }
        names
    }

    fn pushed(&mut self, push: &Push) -> Names {
        if push.refspecs.is_empty() {
            let current = self.checked_out();
            return each(current, |branch| self.pushed_by_default(push, branch));
        }
        let given = push.refspecs.iter().map(|refspec| known_name(refspec.trim_start_matches('+')));
        each(given.collect(), |refspec| {
            let is_bare_name = !refspec.contains([':', '*', '^']) && !is_head(&refspec);
            match branch_of(&refspec).filter(|_| is_bare_name) {
                Some(branch) => self.pushed_by_name(push, branch),
                None => Ok(self.destinations(&refspec, push.prunes)),
            }
        })
    }

    fn pushed_by_default(&mut self, push: &Push, branch: String) -> Result<Names, Stop> {
        let settings = self.settings(push, &branch)?;
        let refspecs = settings.refspecs.iter().map(|refspec| refspec.trim_start_matches('+'));
        Ok(match settings.default.as_str() {
            _ if settings.mirror => vec![Ok("*".into())],
            _ if !settings.refspecs.is_empty() => {
                refspecs.flat_map(|refspec| self.destinations(refspec, push.prunes)).collect()
            }
            "nothing" => Vec::new(),
            "matching" => self.local(),
            // A branch that has none yet may get one earlier in the call.
            _ if follows_upstream(&settings) && settings.upstream.is_empty() => {
                vec![known_name(UNKNOWN)]
            }
            _ if follows_upstream(&settings) => named(&settings.upstream),
            _ => vec![Ok(branch)],
        })
    }

    /// Where a refspec names no destination, git looks for one in its settings.
    fn pushed_by_name(&mut self, push: &Push, branch: &str) -> Result<Names, Stop> {
        let settings = self.settings(push, branch)?;
        let mapped = settings.refspecs.iter().find_map(|refspec| {
            let (source, destination) = refspec.trim_start_matches('+').rsplit_once(':')?;
            mapped(branch, source, destination)
        });
        Ok(match mapped {
            Some(destination) => named(&destination),
            None if follows_upstream(&settings) && !settings.upstream.is_empty() => {
                named(&settings.upstream)
            }
            None => vec![Ok(branch.to_owned())],
        })
    }

    /// A repository that cannot be asked is taken to have git's defaults.
    fn settings(&mut self, push: &Push, branch: &str) -> Result<PushSettings, Stop> {
        if self.folder == UNKNOWN {
            return Ok(PushSettings::default());
        }
        let question = PushQuestion {
            folder: self.folder.to_owned(),
            branch: branch.to_owned(),
            remote: push.remote.clone(),
            settings: push.settings.clone(),
        };
        match self.scope.ask::<PushQuestion>(&serde_json::to_string(&question).unwrap_or_default())
        {
            Err(Stop::Unknown(_)) => Ok(PushSettings::default()),
            answer => answer,
        }
    }

    fn destinations(&mut self, refspec: &str, prunes: bool) -> Names {
        let (source, destination) = refspec.rsplit_once(':').unwrap_or((refspec, refspec));
        match destination {
            // A negative refspec only takes back some of what the others name.
            _ if refspec.starts_with('^') => Vec::new(),
            "" if source.is_empty() => self.local(),
            "refs/*" if prunes => vec![Ok("*".into())],
            _ if is_head(destination) => self.checked_out(),
            _ if destination.contains('*') && !prunes && is_from_branches(source) => {
                let to = |branch: String| mapped(&branch, source, destination).unwrap_or_default();
                each(self.local(), |branch| Ok(named(&to(branch))))
            }
            _ => named(destination),
        }
    }
}

/// What `next` gives for each name that is known, and the doubts of both.
fn each(names: Names, mut next: impl FnMut(String) -> Result<Names, Stop>) -> Names {
    let given = names.into_iter().map(|name| name.and_then(&mut next));
    given.flat_map(|names| names.unwrap_or_else(|stop| vec![Err(stop)])).collect()
}

fn known_name(name: &str) -> Result<String, Stop> {
    match name {
        UNKNOWN => Err(Stop::Unknown(vec!["the branch that git would change".into()])),
        name => Ok(name.to_owned()),
    }
}

fn is_head(reference: &str) -> bool {
    matches!(reference, "HEAD" | "@")
}

fn is_from_branches(source: &str) -> bool {
    source == "refs/*" || branch_of(source).is_some()
}

fn follows_upstream(settings: &PushSettings) -> bool {
    matches!(settings.default.as_str(), "upstream" | "tracking")
}

/// The branch that a reference names, unless it is a tag or another kind.
fn branch_of(reference: &str) -> Option<&str> {
    let branch = reference.strip_prefix("refs/heads/").or(reference.strip_prefix("heads/"));
    branch.or(Some(reference).filter(|_| !reference.starts_with("refs/")))
}

fn named(reference: &str) -> Names {
    branch_of(reference).map(|branch| Ok(branch.to_owned())).into_iter().collect()
}

/// Where the refspec `source:destination` sends `branch`, if its source fits that.
fn mapped(branch: &str, source: &str, destination: &str) -> Option<String> {
    let Some((before, after)) = source.split_once('*') else {
        return (branch_of(source) == Some(branch)).then(|| destination.to_owned());
    };
    let reference = format!("refs/heads/{branch}");
    let fitted = reference.strip_prefix(before).or(branch.strip_prefix(before))?;
    Some(destination.replacen('*', fitted.strip_suffix(after)?, 1))
}
