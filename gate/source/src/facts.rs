//! The answers to the `source.*` questions.

use std::path::Path;

use serde_json::Value;
use tallygate_core::effects::Target;
use tallygate_core::evidence::{Imported, NewDependencies, NewImports, Package, Supply};
use tallygate_core::form::Form;
use tallygate_core::{Answer, Facts, NoAnswer, Question};

use crate::edit::Edit;
use crate::imports::Language;
use crate::manifest::Manifest;
use crate::{patch, project};

/// Whether a file of this name declares dependencies.
pub fn is_manifest(path: &str) -> bool {
    Manifest::at(Path::new(path)).is_some()
}

/// Whether a file of this name is in a language whose imports are read.
pub fn has_imports(path: &str) -> bool {
    Language::at(Path::new(path)).is_some()
}

/// Whether release 0.1 read such a file, as a manifest or for its imports. Its receipts hold no answers about others.
pub fn was_read_by_first_release(path: &str) -> bool {
    use Language::{Component, JavaScript, Notebook, Python};
    use Manifest::{CargoToml, GoMod, PackageJson, Pyproject, Requirements};
    let path = Path::new(path);
    matches!(Manifest::at(path), Some(PackageJson | Pyproject | Requirements | CargoToml | GoMod))
        || matches!(Language::at(path), Some(JavaScript | Component | Python | Notebook))
}

/// What one call does to source files and manifests, read from this machine's disk.
pub struct SourceFacts<'a> {
    form: &'a Form<'a>,
    written: &'a [(Target, Option<String>)],
}

impl<'a> SourceFacts<'a> {
    pub fn of(form: &'a Form<'a>) -> Self {
        Self { form, written: &[] }
    }

    /// For a shell command: its writes in order, each with its text if that is known.
    #[must_use]
    pub fn writing(self, written: &'a [(Target, Option<String>)]) -> Self {
        Self { written, ..self }
    }

    /// Whether the question called `name` is one of those answered here.
    pub fn covers(name: &str) -> bool {
        name.starts_with("source.")
    }

    fn new_dependencies(&self, path: &Path) -> Answer<Option<Vec<Package>>> {
        let Some(manifest) = Manifest::at(path) else { return Ok(Some(Vec::new())) };
        let edit = Edit::of(self.form, self.written, path)?;
        Ok(edit.after.map(|after| manifest.added(&edit.before, &after)))
    }

    fn imports(&self, path: &Path, only_lacking: bool) -> Answer<Vec<Package>> {
        let Some(language) = Language::at(path) else { return Ok(Vec::new()) };
        let edit = Edit::of(self.form, self.written, path)?;
        let before = language.imports(&edit.before);
        let after = edit.after.unwrap_or_default();
        let mut imports = language.imports(&after);
        if only_lacking {
            imports.retain(|import| !before.contains(import));
        } else {
            imports.extend(before);
        }
        if imports.is_empty() {
            return Ok(Vec::new());
        }
        let beside = patch::files_in(self.form);
        let mut outside = project::outside(language, path, &after, &imports, &beside);
        outside.retain(|found| !only_lacking || found.lacking);
        let mut packages: Vec<Package> = outside.into_iter().map(|found| found.package).collect();
        packages.sort();
        packages.dedup_by(|a, b| a.name == b.name);
        Ok(packages)
    }
}

impl Facts for SourceFacts<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        let path = Path::new(subject);
        match name {
            NewDependencies::NAME => NewDependencies::reply(self.new_dependencies(path)),
            NewImports::NAME => NewImports::reply(self.imports(path, true)),
            Imported::NAME => Imported::reply(self.imports(path, false)),
            Supply::NAME => Supply::reply(supply(subject).ok_or(NoAnswer::unknown(name, subject))),
            _ => Err(NoAnswer::unknown(name, subject)),
        }
    }
}

fn supply(subject: &str) -> Option<Supply> {
    let (ecosystem, rest) = subject.split_once(' ')?;
    let (name, folder) = rest.split_once(' ')?;
    Some(project::supply(ecosystem.parse().ok()?, name, Path::new(folder)))
}
