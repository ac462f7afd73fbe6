//! Where a Python import leads.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tallygate_core::evidence::Ecosystem::Python;
use tallygate_core::text::among;

use super::python_names::{is_namespace, is_standard, package_of, usual_names};
use super::{Around, Outside};
use crate::files;
use crate::manifest::Manifest;

/// Files that declare dependencies and are not parsed: any word in them counts as declared.
const OLDER_MANIFESTS: &str = "setup.py setup.cfg";

pub(super) fn outside(around: &Around<'_>, imports: &BTreeSet<String>) -> Vec<Outside> {
    let declared = LazyCell::new(|| declared(around));
    let environments = LazyCell::new(|| site_packages(around));
    let roots = LazyCell::new(|| other_roots(around));
    let in_project = LazyCell::new(|| {
        around.folders.last().is_some_and(|root| files::is_repository(root)) || declared.is_some()
    });

    let judge = |module: &String| {
        let top = module.split('.').next()?;
        let is_near =
            |folder: &&Path| holds(around, folder, top) || holds(around, &folder.join("src"), top);
        if is_standard(top) || around.folders.iter().any(is_near) {
            return None;
        }
        let package = package_of(module)?;
        let declares = |name: String| declared.as_ref().is_some_and(|all| all.contains(&name));
        let is_declared =
            package.names().map(|name| Python.fold(name)).chain(usual_names(top)).any(declares);
        let is_installed = || {
            environments.iter().any(|(folder, names)| match is_namespace(top) {
                true => is_in_namespace(folder, module),
                false => names.iter().any(|name| provides(name, top)),
            })
        };
        let lacking = !is_declared && !is_installed() && *in_project;
        (!lacking || !roots.iter().any(|root| holds(around, root, top)))
            .then_some(Outside { package, lacking })
    };
    imports.iter().filter_map(judge).collect()
}

/// Whether `folder` holds the module. A folder without Python in it, such as `docker`, is none.
fn holds(around: &Around<'_>, folder: &Path, module: &str) -> bool {
    fn has_code(folder: &Path, depth: usize) -> bool {
        let names = files::names_in(folder);
        names.iter().any(|name| name.ends_with(".py"))
            || (depth > 0 && names.iter().any(|name| has_code(&folder.join(name), depth - 1)))
    }
    let package = folder.join(module);
    ["py", "pyi", "pyx"].into_iter().any(|ending| around.exists(&package.with_extension(ending)))
        || around.patched.iter().any(|file| file.path.starts_with(&package))
        || has_code(&package, 2)
}

/// The folded names that the manifests above the file declare; `None` if there is no manifest.
fn declared(around: &Around<'_>) -> Option<BTreeSet<String>> {
    use Manifest::{CondaEnvironment, Pipfile, Pyproject, Requirements};
    let above = around.folders.iter();
    let folders = above.flat_map(|folder| [folder.to_path_buf(), folder.join("requirements")]);
    let on_disk = folders.flat_map(|folder| files::paths_in(&folder));
    let mut declared: Option<BTreeSet<String>> = None;
    for path in on_disk.chain(around.patched.iter().map(|file| file.path.clone())) {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let names: Vec<String> = match Manifest::at(&path) {
            Some(manifest @ (Pyproject | Requirements | Pipfile | CondaEnvironment)) => {
                manifest.declared(&around.text(&path)).into_iter().map(|entry| entry.name).collect()
            }
            _ if among(OLDER_MANIFESTS, &file) => {
                let ends_a_name = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
                around.text(&path).split(ends_a_name).map(str::to_owned).collect()
            }
            _ => continue,
        };
        declared.get_or_insert_default().extend(names.iter().map(|name| Python.fold(name)));
    }
    declared
}

/// The package folders of the project's environments, each with the names in it.
fn site_packages(around: &Around<'_>) -> Vec<(PathBuf, Vec<String>)> {
    let usual = [".venv", "venv", "env", ".env"];
    let own = around.folders.iter().flat_map(|folder| usual.map(|name| folder.join(name)));
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let libraries = own.chain(active).map(|environment| environment.join("lib"));
    let versions = libraries.flat_map(|library| {
        let names = files::names_in(&library).into_iter().filter(|name| name.starts_with("py"));
        names.map(move |name| library.join(name).join("site-packages"))
    });
    versions.map(|folder| (folder.clone(), files::names_in(&folder))).collect()
}

/// Whether an entry of `site-packages` is the module, or the record of a package of that name.
fn provides(entry: &str, module: &str) -> bool {
    match entry.strip_suffix(".dist-info").and_then(|stem| stem.split('-').next()) {
        Some(package) => package.eq_ignore_ascii_case(module),
        None => entry.split('.').next() == Some(module),
    }
}

/// Many packages share the first folders of a namespace, so the module's own must be there.
fn is_in_namespace(site_packages: &Path, module: &str) -> bool {
    let mut folder = site_packages.to_owned();
    module.split('.').any(|part| {
        folder.push(part);
        folder.join("__init__.py").exists() || folder.with_extension("py").exists()
    })
}

/// Where else in a monorepo modules are imported from: other projects, and folders of scripts.
fn other_roots(around: &Around<'_>) -> Vec<PathBuf> {
    let mut folders = around.below_root(&["pyproject.toml"]);
    let root = folders.first().cloned();
    folders.retain(|folder| {
        let has = |name| folder.join(name).exists();
        let is_top = folder.parent() == root.as_deref() && !has("__init__.py");
        is_top || folder.ends_with("src") || has("pyproject.toml") || has("setup.py")
    });
    folders
}
