//! `pyproject.toml`, `Pipfile` and requirements files.

use tallygate_core::evidence::Ecosystem::Python;
use tallygate_core::text::among;
use toml::de::DeValue;

use super::{Declared, at, each, entries, is_elsewhere, version_of};
use crate::package_in;

/// Arrays of requirements.
const LISTS: &str = "project.dependencies build-system.requires tool.uv.dev-dependencies \
    tool.uv.constraint-dependencies tool.uv.override-dependencies";
/// Tables of such arrays.
const GROUPS: &str = "project.optional-dependencies dependency-groups tool.pdm.dev-dependencies";

pub(super) fn pyproject(root: &DeValue<'_>) -> Vec<Declared> {
    let in_each = |path, key| entries(at(root, path)).filter_map(move |(_, table)| at(table, key));
    let lists = LISTS.split(' ').filter_map(|path| at(root, path));
    let groups = GROUPS.split(' ').flat_map(|path| entries(at(root, path))).map(|(_, list)| list);
    let specs =
        lists.chain(groups).chain(in_each("tool.hatch.envs", "dependencies")).flat_map(each);
    let mut all: Vec<Declared> =
        specs.filter_map(DeValue::as_str).filter_map(requirement).collect();

    let poetry = ["tool.poetry.dependencies", "tool.poetry.dev-dependencies"];
    let poetry = poetry.into_iter().filter_map(|path| at(root, path));
    let poetry = poetry.chain(in_each("tool.poetry.group", "dependencies"));
    let mut elsewhere: Vec<&str> =
        at(root, "project.name").and_then(DeValue::as_str).into_iter().collect();
    let poetry = poetry.flat_map(|table| entries(Some(table)));
    for (name, value) in poetry.filter(|(name, _)| *name != "python") {
        for one in each(value) {
            all.push(Declared::new(name, package_in(Python, name), version_of(one)));
        }
        elsewhere.extend(is_elsewhere(value).then_some(name));
    }
    for (name, source) in entries(at(root, "tool.uv.sources")) {
        elsewhere.extend(each(source).into_iter().all(is_elsewhere).then_some(name));
    }

    let elsewhere: Vec<String> = elsewhere.into_iter().map(|name| Python.fold(name)).collect();
    for entry in all.iter_mut().filter(|entry| elsewhere.contains(&Python.fold(&entry.name))) {
        entry.package = None;
    }
    all
}

/// Every table of a Pipfile is a category of packages, but for those that hold its settings.
pub(super) fn pipfile(root: &DeValue<'_>) -> Vec<Declared> {
    let categories =
        entries(Some(root)).filter(|(name, _)| !among("source requires scripts pipenv", name));
    let declare = |(name, value): (&str, &DeValue<'_>)| {
        let is_listed = !is_elsewhere(value) && value.get("file").is_none();
        Declared::new(name, package_in(Python, name).filter(|_| is_listed), version_of(value))
    };
    categories.flat_map(|(_, category)| entries(Some(category))).map(declare).collect()
}

pub(super) fn requirements(text: &str) -> Vec<Declared> {
    let declare = |line: &str| match line.split_once("#egg=") {
        Some((_, name)) => Some(Declared::new(name.split(['&', '[', ' ']).next()?, None, "")),
        None => requirement(line.split('#').next()?.split(" --").next()?),
    };
    text.replace("\\\n", " ").lines().filter_map(declare).collect()
}

/// One requirement: a name, then extras, versions and markers. Options and prose are none.
fn requirement(spec: &str) -> Option<Declared> {
    let spec = spec.split(';').next()?.trim();
    let end = spec.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = spec.split_at(end.unwrap_or(spec.len()));
    let pin = rest.rsplit(']').next()?.trim();
    let is_requirement = pin.is_empty() || pin.starts_with(['<', '>', '=', '!', '~', '(', '@']);
    (is_requirement && !name.is_empty()).then(|| Declared::new(name, package_in(Python, spec), pin))
}
