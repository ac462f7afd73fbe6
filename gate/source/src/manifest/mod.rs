//! What a manifest declares, and what an edit adds to that.
//!
//! A file that does not parse is read as far as it can be. Otherwise a dependency could enter with
//! one edit that breaks the file and another that mends it.

mod cargo;
mod composer;
mod conda;
mod deno;
mod go;
mod npm;
mod nuget;
mod python;
mod ruby;

use std::collections::BTreeSet;
use std::path::Path;

pub(crate) use cargo::Crate;
pub(crate) use go::module_name;
use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;
use toml::de::DeValue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Manifest {
    PackageJson,
    Pyproject,
    Requirements,
    CargoToml,
    GoMod,
    Pipfile,
    CondaEnvironment,
    DenoJson,
    /// A gemspec too.
    Gemfile,
    ComposerJson,
    /// A project of .NET, or another of its files in XML that lists packages.
    DotnetProject,
    DotnetTools,
}

/// One dependency.
pub(crate) struct Declared {
    /// What the project calls it.
    pub(crate) name: String,
    /// `None` unless it comes from a registry.
    pub(crate) package: Option<Package>,
    /// The versions that it may have.
    pin: String,
}

impl Manifest {
    pub(crate) fn at(path: &Path) -> Option<Self> {
        // The same file, on a disk that ignores case.
        let name = path.file_name()?.to_str()?.to_ascii_lowercase();
        let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
        let manifest = match name.as_str() {
            "package.json" => Self::PackageJson,
            "pyproject.toml" => Self::Pyproject,
            "cargo.toml" => Self::CargoToml,
            "go.mod" => Self::GoMod,
            "pipfile" => Self::Pipfile,
            "deno.json" | "deno.jsonc" | "import_map.json" => Self::DenoJson,
            "gemfile" | "gems.rb" => Self::Gemfile,
            "composer.json" => Self::ComposerJson,
            "packages.config" | "directory.build.targets" => Self::DotnetProject,
            "dotnet-tools.json" => Self::DotnetTools,
            _ if among("gemspec gemfile", ending) => Self::Gemfile,
            _ if among("csproj fsproj vbproj props", ending) => Self::DotnetProject,
            _ if among("yml yaml", ending) => {
                let mut words = name.split(['-', '_', '.']);
                words
                    .any(|word| among("environment conda", word))
                    .then_some(Self::CondaEnvironment)?
            }
            _ => {
                let stem = name.strip_suffix(".txt").or_else(|| name.strip_suffix(".in"))?;
                let mut words = stem.split(['-', '_', '.']);
                let is_listed = stem.starts_with("requirements")
                    || words.clone().next() == Some("constraints")
                    || words.next_back() == Some("requirements")
                    || path.parent()?.ends_with("requirements");
                is_listed.then_some(Self::Requirements)?
            }
        };
        let installed = |part| part == "node_modules" || part == "site-packages";
        (!path.iter().any(installed)).then_some(manifest)
    }

    pub(crate) fn declared(self, text: &str) -> Vec<Declared> {
        match self {
            Self::PackageJson => npm::declared(text).unwrap_or_else(|| npm::pairs(text)),
            Self::Pyproject => python::pyproject(&toml_of(text)),
            Self::Requirements => python::requirements(text),
            Self::CargoToml => cargo::declared(&toml_of(text)),
            Self::GoMod => go::declared(text),
            Self::Pipfile => python::pipfile(&toml_of(text)),
            Self::CondaEnvironment => conda::declared(text),
            Self::DenoJson => deno::declared(text),
            Self::Gemfile => ruby::declared(text),
            Self::ComposerJson => composer::declared(text),
            Self::DotnetProject => nuget::project(text),
            Self::DotnetTools => nuget::tools(text),
        }
    }

    /// The registry packages that are new in `after`, or pinned differently.
    pub(crate) fn added(self, before: &str, after: &str) -> Vec<Package> {
        let mut known = self.declared(before);
        if self == Self::PackageJson && npm::declared(after).is_none() {
            known.extend(npm::pairs(before));
        }
        let known: BTreeSet<_> = known.iter().filter_map(Declared::identity).collect();
        let mut new = self.declared(after);
        new.retain(|entry| entry.identity().is_some_and(|identity| !known.contains(&identity)));
        let packages: BTreeSet<Package> =
            new.into_iter().filter_map(|entry| entry.package).collect();
        packages.into_iter().collect()
    }
}

impl Declared {
    fn new(name: &str, package: Option<Package>, pin: &str) -> Self {
        Self { name: name.to_owned(), package, pin: pin.split_whitespace().collect() }
    }

    fn identity(&self) -> Option<(Ecosystem, String, &str)> {
        let Package { ecosystem, name, .. } = self.package.as_ref()?;
        Some((*ecosystem, ecosystem.fold(name), &self.pin))
    }
}

/// The name that a `pyproject.toml` gives its own package.
pub(crate) fn python_project_name(text: &str) -> Option<String> {
    let root = toml_of(text);
    let name = at(&root, "project.name").or_else(|| at(&root, "tool.poetry.name"))?;
    Some(Ecosystem::Python.fold(name.as_str()?))
}

fn toml_of(text: &str) -> DeValue<'_> {
    DeValue::Table(toml::de::DeTable::parse_recoverable(text).0.into_inner())
}

fn at<'a, 'i>(value: &'a DeValue<'i>, path: &str) -> Option<&'a DeValue<'i>> {
    path.split('.').try_fold(value, |value, key| Some(value.get(key)?.get_ref()))
}

fn entries<'a, 'i>(
    table: Option<&'a DeValue<'i>>,
) -> impl Iterator<Item = (&'a str, &'a DeValue<'i>)> {
    let pairs = table.and_then(DeValue::as_table).into_iter().flatten();
    pairs.map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}

/// The elements of an array, or the value itself.
fn each<'a, 'i>(value: &'a DeValue<'i>) -> Vec<&'a DeValue<'i>> {
    value.as_array().map_or(vec![value], |items| items.iter().map(|item| item.get_ref()).collect())
}

/// Whether a dependency's table says that it comes from somewhere other than a registry.
fn is_elsewhere(table: &DeValue<'_>) -> bool {
    "path git url workspace".split(' ').any(|key| table.get(key).is_some())
}

/// The version in `name = "1"` or `name = { version = "1" }`.
fn version_of<'a>(value: &'a DeValue<'_>) -> &'a str {
    at(value, "version").unwrap_or(value).as_str().unwrap_or_default()
}
