//! What the project around a file has of its own, declares and has installed.

mod go;
mod installed;
mod node;
mod python;
mod python_names;
mod rust;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use installed::installed_at;
use serde_json::Value;
use tallygate_core::evidence::{Ecosystem, Package, Supply};

use crate::files;
use crate::imports::Language;
use crate::manifest::{Crate, python_project_name};
use crate::patch::Patched;

/// Each package manager, and the files that only it leaves.
const NPM_MANAGERS: &str = "pnpm:pnpm-lock.yaml pnpm:pnpm-workspace.yaml bun:bun.lock bun:bun.lockb \
    yarn-berry:.yarnrc.yml yarn:yarn.lock npm:package-lock.json deno:deno.lock deno:deno.json \
    deno:deno.jsonc";
const JSR_MANAGERS: &str =
    "deno-jsr:deno.lock deno-jsr:deno.json deno-jsr:deno.jsonc jsr:package.json";
const PYTHON_MANAGERS: &str =
    "uv:uv.lock uv:uv.toml poetry:poetry.lock pdm:pdm.lock pipenv:Pipfile";

/// An import that is not standard library, local or an alias.
pub(crate) struct Outside {
    pub(crate) package: Package,
    /// Whether it is neither declared nor installed.
    pub(crate) lacking: bool,
}

/// The folders above a file, as they will be once the call's patch has been applied.
struct Around<'a> {
    file: &'a Path,
    /// Nearest first.
    folders: Vec<&'a Path>,
    patched: &'a [Patched<'a>],
}

pub(crate) fn outside(
    language: Language,
    file: &Path,
    code: &str,
    imports: &BTreeSet<String>,
    patched: &[Patched<'_>],
) -> Vec<Outside> {
    let around = Around { file, folders: files::upwards(file.parent().unwrap_or(file)), patched };
    match language {
        Language::JavaScript | Language::Component => node::outside(&around, imports),
        Language::Python | Language::Notebook => python::outside(&around, imports),
        Language::Go => go::outside(&around, imports),
        Language::Rust => rust::outside(&around, imports, code),
    }
}

pub(crate) fn supply(ecosystem: Ecosystem, name: &str, folder: &Path) -> Supply {
    let around = Around { file: folder, folders: files::upwards(folder), patched: &[] };
    let is_named_in = |manifest, name_in: fn(&str) -> Option<String>| {
        let names = around.all_named(&[manifest]).into_iter().map(|it| name_in(&files::text(&it)));
        names.flatten().any(|own| own == ecosystem.fold(name))
    };
    let (manager, local) = match ecosystem {
        Ecosystem::Npm => (
            around.folders.iter().find_map(|folder| npm_manager(folder)),
            node::members(&around).contains(name),
        ),
        Ecosystem::Python => {
            let local = is_named_in("pyproject.toml", python_project_name);
            (around.folders.iter().find_map(|folder| python_manager(folder)), local)
        }
        Ecosystem::Jsr => (
            around.folders.iter().find_map(|folder| by_its_files(JSR_MANAGERS, folder)),
            node::members(&around).contains(name),
        ),
        Ecosystem::Cargo => (None, is_named_in("Cargo.toml", |text| Some(Crate::of(text)?.name))),
        Ecosystem::Composer => (None, is_named_in("composer.json", node::name_in)),
        _ => (None, false),
    };
    let mapped = (ecosystem == Ecosystem::Npm).then(|| node::mapped(&around, name)).flatten();
    Supply { manager: manager.unwrap_or_default().to_owned(), local, mapped }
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
        ["uv", "poetry", "pdm"].into_iter().find(|tool| manifest.contains(&format!("[tool.{tool}")))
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

    /// The texts of the files above that have one of these names, nearest first.
    fn texts_above(&self, names: &[&str]) -> Vec<String> {
        let paths = self.folders.iter().flat_map(|it| names.iter().map(|name| it.join(name)));
        paths.filter(|path| self.exists(path)).map(|path| self.text(&path)).collect()
    }

    /// The files anywhere in the project that have one of these names.
    fn all_named(&self, names: &[&str]) -> Vec<PathBuf> {
        let folders = self.below_root(names);
        let on_disk = folders.iter().flat_map(|it| names.iter().map(|name| it.join(name)));
        let patched = self.patched.iter().map(|file| file.path.clone());
        let patched = patched.filter(|path| names.iter().any(|name| path.ends_with(name)));
        on_disk.filter(|path| path.exists()).chain(patched).collect()
    }

    /// Every folder of the repository, or outside one, of the outermost project with such a manifest.
    fn below_root(&self, manifests: &[&str]) -> Vec<PathBuf> {
        let is_root = |folder: &&&Path| {
            files::is_repository(folder) || manifests.iter().any(|name| folder.join(name).exists())
        };
        self.folders.iter().rfind(is_root).map(|root| files::downwards(root)).unwrap_or_default()
    }
}
