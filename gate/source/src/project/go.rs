//! Where a Go import leads.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use tallygate_core::evidence::Ecosystem;

use super::{Around, Outside};
use crate::go_module::is_later_major;
use crate::manifest::{Manifest, module_name};
use crate::{module_of_import, package_in};

pub(super) fn outside(around: &Around<'_>, imports: &BTreeSet<String>) -> Vec<Outside> {
    let manifests = LazyCell::new(|| around.texts_above(&["go.mod"]));
    let required = LazyCell::new(|| {
        manifests.iter().flat_map(|text| Manifest::GoMod.declared(text)).collect::<Vec<_>>()
    });
    let members = LazyCell::new(|| members(around));

    let judge = |path: &String| {
        // The paths of the standard library have no dot in their first part, and so name no package.
        package_in(Ecosystem::Go, path)?;
        let holders = required.iter().filter(|entry| holds(&entry.name, path));
        if let Some(entry) = holders.max_by_key(|entry| entry.name.len()) {
            return Some(Outside { package: entry.package.clone()?, lacking: false });
        }
        let mut own = manifests.iter().filter_map(|text| module_name(text));
        if own.any(|own| is_within(&own, path)) || members.iter().any(|own| holds(own, path)) {
            return None;
        }
        let is_vendored = around.folders.iter().any(|it| it.join("vendor").join(path).is_dir());
        // Go builds nothing that lies in `testdata`.
        let is_built = !around.folders.iter().any(|folder| folder.ends_with("testdata"));
        let lacking = !manifests.is_empty() && is_built && !is_vendored;
        Some(Outside { package: module_of_import(path), lacking })
    };
    imports.iter().filter_map(judge).collect()
}

/// The modules whose source is in the repository.
fn members(around: &Around<'_>) -> Vec<String> {
    let manifests = around.all_named(&["go.mod", "go.work"]);
    manifests.iter().filter_map(|path| module_name(&around.text(path))).collect()
}

fn is_within(module: &str, path: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `lib/v2` is another module than `lib`.
fn holds(module: &str, path: &str) -> bool {
    is_within(module, path) && !path[module.len()..].split('/').nth(1).is_some_and(is_later_major)
}
