//! Conditions that describe a call, from the narrowest to the widest.
//!
//! An exception may use its rule's variables, so some speak of `target` or `run`. Those that a rule
//! lacks do not load, and are dropped then.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use serde_json::Value;
use tallygate_core::Question;
use tallygate_core::disk::Workspace;
use tallygate_core::effects::{Run, Target};
use tallygate_core::session::SessionState;
use tallygate_recheck::stored::StoredCall;

/// Nobody would review a longer condition.
const LONGEST: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Condition {
    pub(super) width: Width,
    pub(super) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Width {
    /// The condition matches only this very call.
    Call,
    /// It matches one path or one program's line, whatever else the call does.
    Part,
    /// It matches a folder, a subcommand with the same options, or a tool.
    Kind,
}

pub(super) fn describing(stored: &StoredCall<'_>) -> BTreeSet<Condition> {
    let workspace = Workspace::ask(&mut stored.recorded(), "").unwrap_or_default();
    let mut found = Vec::from_iter(whole(stored).map(|text| (Width::Call, text)));
    let mut has_parts = false;
    for effects in stored.decision.effects().values() {
        let targets = [
            &effects.reads,
            &effects.writes,
            &effects.deletes,
            &effects.discards,
            &effects.scripts,
        ];
        has_parts |= !effects.runs.is_empty() || targets.iter().any(|list| !list.is_empty());
        found
            .extend(targets.into_iter().flatten().flat_map(|target| of_target(target, &workspace)));
        found.extend(effects.runs.iter().flat_map(of_run));
    }
    // For a budget or a rate, excusing the tool would be the end of the rule.
    if !has_parts && !stored.facts.0.keys().any(|fact| SessionState::covers(fact)) {
        found.push((Width::Kind, format!("tool.name == {}", quoted(&stored.call.tool))));
    }
    // A placeholder for a secret would match no real call.
    found.retain(|(_, text)| text.len() <= LONGEST && !text.contains("REDACTED"));
    found.into_iter().map(|(width, text)| Condition { width, text }).collect()
}

fn whole(stored: &StoredCall<'_>) -> Option<String> {
    let call = &stored.call;
    let tool = format!("tool.name == {}", quoted(&call.tool));
    if let Some(field) = call.shown_field().filter(|_| stored.family() == "command") {
        return Some(format!("{tool} && tool.input.{field} == {}", quoted(&call.target())));
    }
    let fields = call.input.as_object()?.iter().map(|(name, value)| {
        let value = match value {
            Value::String(text) => quoted(text),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            _ => return None,
        };
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_plain.then(|| format!(" && has(tool.input.{name}) && tool.input.{name} == {value}"))
    });
    Some(tool + &fields.collect::<Option<String>>()?)
}

fn of_target(target: &Target, workspace: &Workspace) -> Vec<(Width, String)> {
    let path = Path::new(&target.path);
    let itself = place(path, workspace).map(|path| (Width::Part, format!("target.path == {path}")));
    let folder = path.parent().and_then(|folder| place(folder, workspace));
    let folder = folder.map(|folder| (Width::Kind, format!("target.path.under({folder})")));
    if target.pattern { Vec::new() } else { itself.into_iter().chain(folder).collect() }
}

/// An expression for `path` that holds on everybody's machine. None for a whole project, a whole
/// home or a folder at the top of the disk.
fn place(path: &Path, workspace: &Workspace) -> Option<String> {
    let roots = [("workspace.project", &workspace.project), ("workspace.home", &workspace.home)];
    if roots.iter().any(|(_, root)| Path::new(root).starts_with(path))
        || path.components().count() < 3
    {
        return None;
    }
    let inside = |(name, root): (&str, &String)| {
        let rest = path.strip_prefix(root).ok().filter(|_| !root.is_empty())?;
        Some(format!("{name} + {}", quoted(&format!("/{}", rest.display()))))
    };
    roots.into_iter().find_map(inside).or_else(|| Some(quoted(path.to_str()?)))
}

fn of_run(run: &Run) -> Vec<(Width, String)> {
    if run.program.is_empty() || !run.unknown.is_empty() {
        return Vec::new();
    }
    let program = format!("run.program == {}", quoted(&run.program));
    let args = listed(run.args.iter().map(String::as_str));
    let mut found = vec![(Width::Part, format!("{program} && run.args == {args}"))];
    if let Some(subcommand) = run.operands().next() {
        let (subcommand, options) = (quoted(subcommand), listed(run.options()));
        found.push((
            Width::Kind,
            format!("{program} && run.subcommand == {subcommand} && run.options == {options}"),
        ));
    }
    found
}

fn listed<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", texts.map(quoted).collect::<Vec<_>>().join(", "))
}

/// `text` as a literal in an expression, with nothing in it that a reviewer could not see.
pub(super) fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        // Writing to a string cannot fail.
        let _ = match c {
            '"' | '\\' => write!(literal, "\\{c}"),
            '\n' => write!(literal, "\\n"),
            ' '..='~' => write!(literal, "{c}"),
            ..='\u{ffff}' => write!(literal, "\\u{:04x}", u32::from(c)),
            _ => write!(literal, "\\U{:08x}", u32::from(c)),
        };
    }
    literal + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_literal_or_hide_in_it() {
        assert_eq!(quoted("a\" || true\\\n\u{202e}\x1b"), r#""a\" || true\\\n\u202e\u001b""#);
    }

    #[test]
    fn a_path_is_named_from_its_project_or_home_and_never_covers_either() {
        let workspace = Workspace {
            project: "/home/a/app".into(),
            home: "/home/a".into(),
            ..Workspace::default()
        };
        let place = |path: &str| place(Path::new(path), &workspace);
        assert_eq!(place("/home/a/app/out").unwrap(), r#"workspace.project + "/out""#);
        assert_eq!(place("/home/a/.cache").unwrap(), r#"workspace.home + "/.cache""#);
        assert_eq!(place("/srv/data").unwrap(), r#""/srv/data""#);
        for whole in ["/home/a/app", "/home/a", "/home", "/etc", "/"] {
            assert_eq!(place(whole), None, "{whole}");
        }
    }
}
