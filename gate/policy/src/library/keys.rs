//! Which calls come at the files that hold the gate's keys. The disk is asked which files those are
//! only for a call that comes near the gate's own.

use std::borrow::Cow;

use serde_json::Value as Json;
use tallygate_core::disk::{KeyFiles, Workspace};
use tallygate_core::effects::Target;
use tallygate_core::letter_case::{IgnoresCase, Spelling};

use super::targets::covers_as_spelled;
use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Type, Value};
use crate::glob;

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("keyFiles", &[Type::TARGET], Type::TEXT.list(), "The gate's own files that reading it could show, and that hold a key of the service",
        key_files),
    Entry::field("tool.named_key_files", Type::TEXT.list(), "The gate's key files whose path appears anywhere in the input",
        named_key_files),
]};

fn key_files<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let target = args[0].target()?;
    let is_near = places(scope.workspace()?).any(|place| may_read(scope, target, &place));
    let mut files = if is_near { scope.ask::<KeyFiles>("")? } else { Vec::new() };
    files.retain(|file| may_read(scope, target, file));
    Ok(Value::list_of(files))
}

fn named_key_files<'a>(scope: &mut Scope<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    // A caller that gives no workspace works on another machine than the one with the keys.
    let Ok(workspace) = scope.workspace() else { return Ok(Value::list_of(None::<String>)) };
    let call = scope.call;
    let is_named = |path: &str| {
        // The home has many spellings, so only what follows it is looked for.
        let tail = glob::below(&workspace.home, path).filter(|tail| !tail.is_empty());
        holds_text(&call.input, tail.unwrap_or(path))
    };
    let mut files = Vec::new();
    if places(workspace).any(|place| is_named(&place)) {
        files = scope.ask::<KeyFiles>("")?;
        files.extend(
            ["signing", "digest"].map(|it| format!("{}/keys/{it}.key", workspace.gate_home)),
        );
        files.retain(|file| is_named(file));
    }
    Ok(Value::list_of(files))
}

/// The files and folders in which the gate's policies lie.
pub(crate) fn places(workspace: &Workspace) -> impl Iterator<Item = Cow<'_, str>> {
    let files = workspace.managed_policy.iter().chain(&workspace.linked_policy);
    let folders = files.clone().filter_map(|file| Some(file.rsplit_once('/')?.0));
    let folders = folders.filter(|folder| folder.ends_with("/tallygate"));
    let own =
        [Cow::from(&workspace.gate_home), [&workspace.gate_home, "/policy.toml"].concat().into()];
    own.into_iter().chain(files.map(Cow::from)).chain(folders.map(Cow::from))
}

/// Whether reading `target` could read the file at `path`, or something in the folder there.
fn may_read(scope: &mut Scope<'_>, target: &Target, path: &str) -> bool {
    if glob::lie_apart(&target.path, path) {
        return false;
    }
    let may_read = |spelled: Spelling| may_read_as_spelled(target, path, spelled);
    IgnoresCase::compare(scope.facts, &target.path, may_read)
}

fn may_read_as_spelled(target: &Target, path: &str, spelled: Spelling) -> bool {
    let (own, path) = (spelled(&target.path), spelled(path));
    if glob::below(&path, &own).is_some() {
        return true;
    }
    match own.trim_start_matches('/').strip_prefix("**").filter(|_| target.pattern) {
        // A path of which nothing is known could be any file, so only what it spells out counts.
        Some(known) => {
            let known = known.trim_start_matches(['*', '/']);
            !known.is_empty() && glob::matches(&format!("**/{known}"), &path)
        }
        None => {
            let inside = || glob::overlap(&own, &(glob::escape(&path) + "/**"));
            covers_as_spelled(target, &path, spelled) || target.pattern && inside()
        }
    }
}

fn holds_text(input: &Json, wanted: &str) -> bool {
    match input {
        Json::String(text) => text.contains(wanted),
        Json::Array(items) => items.iter().any(|item| holds_text(item, wanted)),
        Json::Object(fields) => fields.values().any(|field| holds_text(field, wanted)),
        _ => false,
    }
}
