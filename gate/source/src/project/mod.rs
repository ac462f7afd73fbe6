//! What the project around a file has of its own, declares and has installed.

mod installed;
mod node;
mod python;
mod python_names;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use installed::installed_at;
use serde_json::Value;
use tallygate_core::evidence::{Ecosystem, Package, Supply};

use crate::files;
use crate::imports::Language;
use crate::manifest::python_project_name;
use crate::patch::Patched;

/// Each package manager, and the files that only it leaves.
const NPM_MANAGERS: &str = "pnpm:pnpm-lock.yaml pnpm:pnpm-workspace.yaml bun:bun.lock bun:bun.lockb \
    yarn-berry:.yarnrc.yml yarn:yarn.lock npm:package-lock.json";
const PYTHON_MANAGERS: &str = "uv:uv.lock uv:uv.toml poetry:poetry.lock";

/// An import that is not standard library, local or an alias.
pub(crate) struct Outside {
    pub(crate) package: Package,
    /// Whether it is neither declared nor installed.
    pub(crate) lacking: bool,
}

/// The folders above a file, as they will be once the call's patch has been applied.
struct Around<'a> {
    /// Nearest first.
    folders: Vec<&'a Path>,
    patched: &'a [Patched<'a>],
}

pub(crate) fn outside(
    language: Language,
    file: &Path,
    imports: &BTreeSet<String>,
    patched: &[Patched<'_>],
) -> Vec<Outside> {
    let around = Around { folders: files::upwards(file.parent().unwrap_or(file)), patched };
    match language {
        Language::JavaScript | Language::Component => node::outside(&around, imports),
        Language::Python | Language::Notebook => python::outside(&around, imports),
    }
}

pub(crate) fn supply(ecosystem: Ecosystem, name: &str, folder: &Path) -> Supply {
    let around = Around { folders: files::upwards(folder), patched: &[] };
    let (manager, local) = match ecosystem {
        Ecosystem::Npm => (
            around.folders.iter().find_map(|folder| npm_manager(folder)),
            node::members(&around).contains(name),
        ),
        Ecosystem::Python => {
            let names = |folder: &PathBuf| {
                python_project_name(&files::text(&folder.join("pyproject.toml")))
            };
            let folders = around.below_root("pyproject.toml");
            let local = folders.iter().filter_map(names).any(|own| own == ecosystem.fold(name));
            (around.folders.iter().find_map(|folder| python_manager(folder)), local)
        }
        _ => (None, false),
    };
    Supply { manager: manager.unwrap_or_default().to_owned(), local }
}

fn by_its_files(managers: &'static str, folder: &Path) -> Option<&'static str> {
    let mut signs = managers.split(' ').filter_map(|sign| sign.split_once(':'));
    signs.find(|(_, file)| folder.join(file).exists()).map(|(manager, _)| manager)
}

fn npm_manager(folder: &Path) -> Option<&'static str> {
    let manifest: Value =
        serde_json::from_str(&files::text(&folder.join("package.json"))).unwrap_or_default();
    match manifest["packageManager"].as_str().and_then(|named| named.split_once('@')) {
        Some(("yarn", version)) if !version.starts_with("1.") => Some("yarn-berry"),
        Some((named, _)) => {
            ["npm", "pnpm", "yarn", "bun"].into_iter().find(|known| *known == named)
        }
        None => by_its_files(NPM_MANAGERS, folder),
    }
}

fn python_manager(folder: &Path) -> Option<&'static str> {
    by_its_files(PYTHON_MANAGERS, folder).or_else(|| {
        let manifest = files::text(&folder.join("pyproject.toml"));
        ["uv", "poetry"].into_iter().find(|tool| manifest.contains(&format!("[tool.{tool}")))
    })
}

impl Around<'_> {
    fn text(&self, path: &Path) -> String {
        let on_disk = files::text(path);
        match self.patched.iter().find(|file| file.path == path) {
            Some(file) => file.apply(&on_disk),
            None => on_disk,
        }
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists() || self.patched.iter().any(|file| file.path.starts_with(path))
    }

    /// Every folder of the repository, or outside one, of the outermost project with this manifest.
    fn below_root(&self, manifest: &str) -> Vec<PathBuf> {
        let is_root =
            |folder: &&&Path| files::is_repository(folder) || folder.join(manifest).exists();
        self.folders.iter().rfind(is_root).map(|root| files::downwards(root)).unwrap_or_default()
    }
}
