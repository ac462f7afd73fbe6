//! The files and variables that a call would show, send away or stage without naming them.
//!
//! Where the disk cannot be asked, as in a transcript, no files are found. Every search would
//! otherwise be in doubt.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use regex_lite::Regex;
use serde_json::json;
use tallygate_core::effects::Target;
use tallygate_core::exposure::{Exposure, LineTest, Looks, NamedFiles, PassingVariables};
use tallygate_core::wildcard::like;

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value, compile_regex};
use crate::glob;

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("tool.outlets", Type::TEXT.list(), "Where the call would put the values of variables or the contents of a folder: `shown` to the model, `sent` to another machine, or `staged` in git",
        |scope, _| Ok(Value::list_of(scope.effects.exposures.iter().map(|it| it.to.as_str())))),
    Entry::function("exposedFiles", &[Type::TEXT, Type::TEXTS], Type::TARGET.list(), "The files inside folders that would reach this outlet of `tool.outlets`, and whose names match the last part of one of the globs. For a search, only the files with a matching line count",
        exposed_files).over_globs(),
    Entry::function("exposedVariables", &[Type::TEXTS], Type::record("variable").list(), "The environment variables whose values would be shown or sent. If the command filters the environment, the variables that you list are assumed to be set",
        exposed_variables),
    Entry::member("variable.name", Type::TEXT, "Its name; `*` for all, or the words that a filter looks for"),
    Entry::member("variable.by", Type::TEXT, "The program that prints it"),
    Entry::member("variable.to", Type::TEXT, "`shown` or `sent`"),
    Entry::member("variable.script", Type::TEXT, "The chain of scripts or recipes through which the call reaches this; empty if it stands in the call itself"),
    Entry::function("looks", &[Type::TARGET], Type::TEXT, "`key` if the file holds a private key or a client's token, `settings` if all its lines are `NAME=value` or it cannot be looked at, and otherwise `other`",
        |scope, args| Ok(json!(scope.ask_if_known::<Looks>(&args[0].target()?.path)?.unwrap_or(Looks::Settings)).into())),
]};

/// The tests of a pipe of searches, ready to try on lines.
pub struct LineFilter(Vec<(Option<Regex>, bool)>);

impl LineFilter {
    pub fn new(tests: &[LineTest]) -> Self {
        Self(tests.iter().map(|test| (compile_regex(&test.regex).ok(), test.inverted)).collect())
    }

    /// The later searches see the line behind the name of its `file`. An expression that is not
    /// understood lets every line through.
    pub fn passes(&self, line: &str, file: &str) -> bool {
        self.0.iter().enumerate().all(|(at, (regex, inverted))| {
            let finds = |regex: &Regex| {
                regex.is_match(line) || at > 0 && regex.is_match(&format!("{file}:{line}"))
            };
            regex.as_ref().is_none_or(|regex| finds(regex) != *inverted)
        })
    }
}

fn exposed_files<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let (outlet, effects, mut found) = (args[0].text()?, scope.effects, Vec::new());
    let of_this_call = OnceLock::new();
    let names = if let Value::Texts(texts) = args[1] { &texts.last_names } else { &of_this_call };
    for exposure in effects.exposures.iter().filter(|it| it.to.as_str() == outlet) {
        let Some(tree) = exposure.tree.clone() else { continue };
        let globs = args[1].texts()?;
        let names = names.get_or_init(|| last_names(scope, globs)).clone();
        let question = NamedFiles { tree, lines: exposure.lines.clone(), names };
        let question = serde_json::to_string(&question).unwrap_or_default();
        for path in scope.ask_if_known::<NamedFiles>(&question)?.unwrap_or_default() {
            let mut target = Target::new(path);
            (target.by, target.script) = (exposure.by.clone(), exposure.script.clone());
            found.push(target);
        }
    }
    Ok(Value::list_of(found))
}

/// The names that the `globs` end in, as [`NamedFiles::names`] has them.
fn last_names<'g>(scope: &Scope<'_>, globs: impl Iterator<Item = &'g str>) -> String {
    let choices = globs.flat_map(|glob| glob::choices(glob, scope.policy.head.semantics));
    let name = |glob: String| {
        let mut names = glob.rsplit('/');
        match names.next().unwrap_or_default() {
            "*" | "**" => format!("{}/", names.next().unwrap_or_default()),
            name => name.to_owned(),
        }
    };
    let names: BTreeSet<String> = choices.map(|glob| name(glob).to_lowercase()).collect();
    let patterns: Vec<&String> = names.iter().filter(|name| name.contains('*')).collect();
    let is_implied =
        |name: &&String| patterns.iter().any(|other| other != name && like(other, name));
    names.iter().filter(|name| !is_implied(name)).map(String::as_str).collect::<Vec<_>>().join(" ")
}

fn exposed_variables<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let (effects, mut found) = (scope.effects, Vec::new());
    for exposure in effects.exposures.iter().filter(|it| !it.variable.is_empty()) {
        let names =
            match exposure.variable == Exposure::EVERY_VARIABLE && !exposure.lines.is_empty() {
                true => picked_variables(scope, &exposure.lines, args[0].texts()?)?,
                false => vec![exposure.variable.clone()],
            };
        let told = |name| json!({ "name": name, "by": exposure.by, "to": exposure.to, "script": exposure.script });
        found.extend(names.into_iter().map(told));
    }
    Ok(Value::list_of(found))
}

/// The command's shell may have variables that the gate lacks, so the words of the filter count too.
fn picked_variables<'u>(
    scope: &mut Scope<'_>,
    tests: &[LineTest],
    usual: impl Iterator<Item = &'u str>,
) -> Result<Vec<String>, Stop> {
    let mut names =
        scope.ask_if_known::<PassingVariables>(&json!(tests).to_string())?.unwrap_or_default();
    let sought = tests.iter().filter(|test| !test.inverted).map(|test| &test.regex);
    let words =
        sought.flat_map(|regex| regex.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let filter = LineFilter::new(tests);
    let guessed = words.map(str::to_uppercase).chain(usual.map(str::to_owned));
    names.extend(guessed.filter(|name| filter.passes(&format!("{name}="), "")));
    Ok(names)
}
