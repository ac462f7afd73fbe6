//! Where a Rust import leads.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use tallygate_core::evidence::Ecosystem::Cargo;

use super::installed::without_version;
use super::{Around, Outside};
use crate::imports::rust::Names;
use crate::manifest::{Crate, Declared, Manifest};
use crate::{files, package_in};

/// How many of a crate's files are searched for a name.
const MAX_FILES: usize = 2000;

pub(super) fn outside(around: &Around<'_>, imports: &BTreeSet<String>, code: &str) -> Vec<Outside> {
    let manifests = around.texts_above(&["Cargo.toml"]);
    let declared: Vec<Declared> =
        manifests.iter().flat_map(|text| Manifest::CargoToml.declared(text)).collect();
    let own = manifests.first().and_then(|text| Crate::of(text));
    let members = LazyCell::new(|| members(around));
    let fetched = LazyCell::new(|| fetched(&declared));
    let globs = LazyCell::new(|| Names::of(code).globs);
    let in_crate = LazyCell::new(|| {
        let sees_others = !globs.is_empty() || own.as_ref().is_some_and(|it| it.is_of_2015);
        names_in_crate(around, imports, sees_others)
    });
    let is_globbed = |root: &str| {
        let is_opened = |library: &&Library| {
            globs.iter().any(|path| matches!(path[..], [only] if Cargo.fold(only) == library.name))
        };
        fetched.iter().filter(is_opened).any(|library| library.has(root))
    };

    let judge = |root: &String| {
        let name = Cargo.fold(root);
        let entry = declared.iter().find(|entry| Cargo.fold(&entry.name) == name);
        let is_own = |own: &Crate| own.library == name;
        if entry.is_none() && (own.iter().any(is_own) || members.iter().any(is_own)) {
            return None;
        }
        let entry = entry
            .or_else(|| declared.iter().find(|entry| is_usual_library(&entry.name, &name)))
            .or_else(|| Some(fetched.iter().find(|library| library.name == name)?.entry));
        match entry {
            // A member's `workspace = true` leaves it to the root to say where the crate is from.
            Some(entry) => {
                let mut same = declared.iter().filter(|other| other.name == entry.name);
                Some(Outside { package: same.find_map(|it| it.package.clone())?, lacking: false })
            }
            None if in_crate.contains(root) || is_globbed(root) => None,
            None => {
                Some(Outside { package: package_in(Cargo, root)?, lacking: !manifests.is_empty() })
            }
        }
    };
    imports.iter().filter_map(judge).collect()
}

/// The packages whose source is in the repository.
fn members(around: &Around<'_>) -> Vec<Crate> {
    let manifests = around.all_named(&["Cargo.toml"]);
    manifests.iter().filter_map(|path| Crate::of(&around.text(path))).collect()
}

/// Whether a package is likely to call its library so: `md-5` has `md5`, and `rust-ini` has `ini`.
fn is_usual_library(package: &str, library: &str) -> bool {
    let package = Cargo.fold(package);
    let mut words: Vec<&str> = package.split('-').collect();
    words.retain(|word| !matches!(*word, "rs" | "rust"));
    words.concat() == library.replace('-', "")
}

/// The library of a declared package that Cargo has fetched.
struct Library<'a> {
    name: String,
    entry: &'a Declared,
    folder: PathBuf,
}

impl Library<'_> {
    /// Whether its root has a module or an import of this name.
    fn has(&self, name: &str) -> bool {
        let code = files::text(&self.folder.join("src/lib.rs"));
        let names = Names::of(&code);
        names.defined.contains(name) || names.brought.contains(name)
    }
}

fn fetched(declared: &[Declared]) -> Vec<Library<'_>> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let Some(home) = home.or_else(|| Some(env::home_dir()?.join(".cargo"))) else {
        return Vec::new();
    };
    let library = |folder: PathBuf| {
        let package = without_version(folder.file_name()?.to_str()?)?;
        let entry = declared.iter().find(|entry| entry.name == package)?;
        let name = Crate::of(&files::text(&folder.join("Cargo.toml")))?.library;
        Some(Library { name, entry, folder })
    };
    let registries = files::paths_in(&home.join("registry/src"));
    registries.iter().flat_map(|registry| files::paths_in(registry)).filter_map(library).collect()
}

/// Those of `wanted` that are modules of the crate. A file that `sees_others` may also use what they import.
fn names_in_crate(
    around: &Around<'_>,
    wanted: &BTreeSet<String>,
    sees_others: bool,
) -> BTreeSet<String> {
    let root = around.folders.iter().find(|folder| around.exists(&folder.join("Cargo.toml")));
    let folders = root.map(|root| files::downwards(root)).unwrap_or_default();
    let on_disk = folders.iter().flat_map(|folder| files::paths_in(folder));
    let paths = around.patched.iter().map(|file| file.path.clone()).chain(on_disk);
    let mut found = BTreeSet::new();
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "rs")).take(MAX_FILES) {
        let code = around.text(&path);
        let names = LazyCell::new(|| Names::of(&code));
        let has = |name: &str| {
            names.defined.contains(name) || (sees_others && names.brought.contains(name))
        };
        let is_here = |name: &&String| {
            is_module_file(around, &path, name) || (code.contains(*name) && has(name))
        };
        found.extend(wanted.iter().filter(is_here).cloned());
    }
    found
}

/// A module may be written before its `mod` is. A file may also be named after the crate that it uses.
fn is_module_file(around: &Around<'_>, path: &Path, name: &str) -> bool {
    let is_beside = |folder: &&Path| {
        path.with_extension("") == folder.join(name) || path == folder.join(name).join("mod.rs")
    };
    path != around.file && around.folders.first().is_some_and(is_beside)
}
