//! A repository's branches, and git's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use tallygate_core::branches::{PushQuestion, PushSettings, Unmerged};
use tallygate_core::{Answer, NoAnswer};

use super::files::start_of;
use super::git;
use super::repository::{Repository, TIME_LIMIT};

/// The branch that is checked out; empty if there is none.
pub(super) fn current(repository: &Repository) -> Answer<String> {
    let head = start_of(&repository.data().join("HEAD"), 4096).unwrap_or_default();
    match head.trim().strip_prefix("ref: refs/heads/").unwrap_or_default() {
        // The references are kept in a reftable.
        ".invalid" => Ok(ask_git(repository, &["branch", "--show-current"])?.trim().to_owned()),
        name => Ok(name.to_owned()),
    }
}

pub(super) fn local(repository: &Repository) -> Answer<Vec<String>> {
    let names =
        ask_git(repository, &["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"])?;
    Ok(names.lines().map(str::to_owned).collect())
}

pub(super) fn unmerged(repository: &Repository, asked: &Unmerged) -> Answer<Vec<String>> {
    let excluded: Vec<String> =
        asked.drops.iter().map(|name| format!("--exclude={name}")).collect();
    let mut unmerged = Vec::new();
    for name in &asked.drops {
        let branch = format!("refs/heads/{name}");
        let mut args = vec!["rev-list", "-n1", "--ignore-missing", &branch, "--not"];
        args.extend(excluded.iter().map(String::as_str).chain([
            "--branches",
            "--tags",
            "--remotes",
        ]));
        args.extend(
            asked.keeps.iter().map(String::as_str).filter(|commit| !commit.starts_with('-')),
        );
        let has_own = !ask_git(repository, &[&args[..], &["--"]].concat())?.is_empty();
        let holders = ["HEAD", "refs/remotes/origin/HEAD"].into_iter();
        let mut holders =
            holders.filter(|it| *it != "HEAD" || current(repository).is_ok_and(|it| it != *name));
        if has_own && !holders.any(|holder| has_landed(repository, &branch, holder)) {
            unmerged.push(name.clone());
        }
    }
    Ok(unmerged)
}

/// Whether every file that `branch` changes is the same in `holder`, as after a squashed merge.
fn has_landed(repository: &Repository, branch: &str, holder: &str) -> bool {
    let differing = |option| {
        let listed =
            ask_git(repository, &["diff-tree", "-r", "--name-only", option, holder, branch, "--"])
                .ok()?;
        Some(listed.lines().map(str::to_owned).collect::<BTreeSet<_>>())
    };
    differing("--merge-base").is_some_and(|own| {
        differing("-r").is_some_and(|all| !own.is_empty() && own.is_disjoint(&all))
    })
}

pub(super) fn aliases(folder: &Path) -> BTreeMap<String, String> {
    let anywhere = Repository::found_from(folder).unwrap_or(Repository { root: folder.to_owned() });
    let listed =
        ask_git(&anywhere, &["config", "-z", "--get-regexp", r"^alias\."]).unwrap_or_default();
    let pairs =
        listed.split('\0').filter_map(|setting| setting.strip_prefix("alias.")?.split_once('\n'));
    pairs.map(|(name, meaning)| (name.to_lowercase(), meaning.to_owned())).collect()
}

pub(super) fn push_settings(repository: &Repository, asked: &PushQuestion) -> Answer<PushSettings> {
    let listed = ask_git(repository, &["config", "-z", "--list"])?;
    let stored = listed.split_terminator('\0').map(|setting| name_and_value(setting, '\n'));
    let given = asked.settings.iter().map(|setting| name_and_value(setting, '='));
    let settings: Vec<_> = stored.chain(given).collect();
    let all = |wanted: String| {
        let named = settings.iter().filter(move |(name, _)| *name == wanted);
        named.map(|(_, value)| (*value).to_owned())
    };
    let last = |wanted: String| all(wanted).next_back();

    let branch = &asked.branch;
    let remote = Some(asked.remote.clone())
        .filter(|remote| !remote.is_empty())
        .or_else(|| last(format!("branch.{branch}.pushremote")))
        .or_else(|| last("remote.pushdefault".into()))
        .or_else(|| last(format!("branch.{branch}.remote")))
        .or_else(|| sole_remote(&settings))
        .unwrap_or_else(|| "origin".into());
    let is_true =
        |value: String| !["false", "no", "off", "0", ""].contains(&&*value.to_lowercase());
    Ok(PushSettings {
        default: last("push.default".into()).unwrap_or_default(),
        upstream: last(format!("branch.{branch}.merge")).unwrap_or_default(),
        refspecs: all(format!("remote.{remote}.push")).collect(),
        mirror: last(format!("remote.{remote}.mirror")).is_some_and(is_true),
    })
}

/// A name without a value is true. Only the middle part of a name minds its letter case.
fn name_and_value(setting: &str, separator: char) -> (String, &str) {
    let (name, value) = setting.split_once(separator).unwrap_or((setting, "true"));
    let mut name = name.to_owned();
    let (section_end, key_start) = (name.find('.').unwrap_or(0), name.rfind('.').unwrap_or(0));
    name[..section_end].make_ascii_lowercase();
    name[key_start..].make_ascii_lowercase();
    (name, value)
}

fn sole_remote(settings: &[(String, &str)]) -> Option<String> {
    let names = settings.iter().map(|(name, _)| name);
    let mut remotes = names.filter_map(|name| name.strip_prefix("remote.")?.strip_suffix(".url"));
    let first = remotes.next()?;
    remotes.all(|other| other == first).then(|| first.to_owned())
}

fn ask_git(repository: &Repository, args: &[&str]) -> Answer<String> {
    match git::output(git::command(&repository.root).args(args), Instant::now() + TIME_LIMIT) {
        Some((0, output)) => Ok(String::from_utf8_lossy(&output).into_owned()),
        _ => Err(NoAnswer::Failed(format!(
            "git failed in {}, or it took too long",
            repository.root.display()
        ))),
    }
}
