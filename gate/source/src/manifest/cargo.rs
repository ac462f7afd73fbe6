//! `Cargo.toml`.

use tallygate_core::evidence::Ecosystem;
use toml::de::DeValue;

use super::{Declared, at, entries, is_elsewhere, toml_of, version_of};
use crate::package_in;

/// What a manifest says of its own package.
pub(crate) struct Crate {
    pub(crate) name: String,
    /// What code calls it, with dashes in the place of underscores.
    pub(crate) library: String,
    /// In that edition, a path in `use` starts from the crate's root.
    pub(crate) is_of_2015: bool,
}

impl Crate {
    /// `None` for a manifest that only gathers a workspace.
    pub(crate) fn of(text: &str) -> Option<Self> {
        let root = toml_of(text);
        let name = at(&root, "package.name")?.as_str()?;
        let library = at(&root, "lib.name").and_then(DeValue::as_str).unwrap_or(name);
        let edition = at(&root, "package.edition");
        Some(Self {
            name: Ecosystem::Cargo.fold(name),
            library: Ecosystem::Cargo.fold(library),
            is_of_2015: edition.is_none_or(|edition| edition.as_str() == Some("2015")),
        })
    }
}

pub(super) fn declared(root: &DeValue<'_>) -> Vec<Declared> {
    let targets = entries(at(root, "target")).map(|(_, target)| target);
    let owners = [root].into_iter().chain(at(root, "workspace")).chain(targets);
    let sections = owners.flat_map(|owner| entries(Some(owner)));
    let sections = sections.filter(|(section, _)| section.ends_with("dependencies"));
    let declare = |(name, value): (&str, &DeValue<'_>)| {
        let real = at(value, "package").and_then(DeValue::as_str).unwrap_or(name);
        let package = package_in(Ecosystem::Cargo, real).filter(|_| !is_elsewhere(value));
        Declared::new(name, package, version_of(value))
    };
    sections.flat_map(|(_, section)| entries(Some(section))).map(declare).collect()
}
