//! `Cargo.toml`.

use tallygate_core::evidence::Ecosystem;
use toml::de::DeValue;

use super::{Declared, at, entries, is_elsewhere, version_of};
use crate::package_in;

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
