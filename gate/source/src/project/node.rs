//! Where a JavaScript import leads.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;

use super::{Around, Outside};
use crate::files;
use crate::imports::javascript::Token::{Sign, Text, Word};
use crate::imports::javascript::tokens;
use crate::loose_json::{keys, member, texts, value_of};
use crate::manifest::{Declared, Manifest};
use crate::spec::{package_in, package_with_scheme, without_subpath};

/// Node's own modules, and those that other runtimes provide under a bare name.
const BUILT_IN: &str = "assert async_hooks buffer child_process cluster console constants crypto \
    dgram diagnostics_channel dns domain events fs http http2 https inspector module net os path \
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls \
    trace_events tty url util v8 vm wasi worker_threads zlib bun claude-code vscode";
const BUNDLERS: &str = "vite vitest webpack rollup rspack babel svelte astro nuxt next";
const DENO_FILES: [&str; 3] = ["deno.json", "deno.jsonc", "import_map.json"];
const MAX_EXTENDS: usize = 8;

pub(super) fn outside(around: &Around<'_>, imports: &BTreeSet<String>) -> Vec<Outside> {
    let manifests = LazyCell::new(|| around.texts_above(&["package.json"]));
    let declared = LazyCell::new(|| {
        manifests.iter().flat_map(|text| Manifest::PackageJson.declared(text)).collect::<Vec<_>>()
    });
    let deno = LazyCell::new(|| around.texts_above(&DENO_FILES));
    let mapped = LazyCell::new(|| {
        deno.iter().flat_map(|text| Manifest::DenoJson.declared(text)).collect::<Vec<_>>()
    });
    let aliases = LazyCell::new(|| Aliases::of(around));
    let members = LazyCell::new(|| members(around));

    let judge = |specifier: &String| {
        let package = package_of(specifier)?;
        let name = package.name.as_str();
        if package.ecosystem == Ecosystem::Jsr && deno.is_empty() {
            return None;
        }
        let maps = |entry: &&Declared| {
            let rest = specifier.strip_prefix(entry.name.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                || entry.package.as_ref() == Some(&package)
        };
        if let Some(entry) = mapped.iter().find(maps) {
            return Some(Outside { package: entry.package.clone()?, lacking: false });
        }
        let types = format!("@types/{}", name.trim_start_matches('@').replace('/', "__"));
        if let Some(entry) = declared.iter().find(|entry| entry.name == name || entry.name == types)
        {
            let real = entry.package.clone()?;
            let package = if entry.name == name { real } else { package };
            return Some(Outside { package, lacking: false });
        }
        let is_installed = |name: &str| {
            around.folders.iter().any(|folder| folder.join("node_modules").join(name).exists())
        };
        if aliases.claim(specifier, around) {
            return None;
        }
        // Deno has import maps that are not read here, so only a name with its scheme is certain.
        let is_judged = !manifests.is_empty() || (!deno.is_empty() && specifier.contains(':'));
        let lacking = !is_installed(name) && !is_installed(&types) && is_judged;
        (!lacking || !members.contains(name)).then_some(Outside { package, lacking })
    };
    imports.iter().filter_map(judge).collect()
}

fn package_of(specifier: &str) -> Option<Package> {
    let specifier = specifier.split('?').next()?;
    let bare = Some(without_subpath(specifier)).filter(|name| !among(BUILT_IN, name));
    package_with_scheme(specifier).or_else(|| package_in(Ecosystem::Npm, bare?))
}

/// The other package for which Deno's import map lets `name` stand.
pub(super) fn mapped(around: &Around<'_>, name: &str) -> Option<Package> {
    let maps = around.texts_above(&DENO_FILES);
    let mut entries = maps.iter().flat_map(|text| Manifest::DenoJson.declared(text));
    let package = entries.find(|entry| entry.name == name)?.package;
    package.filter(|package| *package != Package::new(Ecosystem::Npm, name))
}

/// The names of the packages whose source is in the repository.
pub(super) fn members(around: &Around<'_>) -> BTreeSet<String> {
    let manifests = around.all_named(&["package.json", "deno.json", "deno.jsonc"]);
    manifests.iter().filter_map(|path| name_in(&around.text(path))).collect()
}

/// The name that a manifest in JSON gives its own package.
pub(super) fn name_in(manifest: &str) -> Option<String> {
    texts(member(&tokens(manifest), "name")).next().map(str::to_owned)
}

/// The bare specifiers that a compiler or bundler sends to the project's own files.
#[derive(Default)]
struct Aliases {
    /// Each may hold one `*`.
    patterns: Vec<String>,
    /// Folders in which any specifier is looked for first.
    bases: Vec<PathBuf>,
}

impl Aliases {
    fn of(around: &Around<'_>) -> Self {
        let mut aliases = Self::default();
        for folder in &around.folders {
            let patched = around.patched.iter().filter(|file| file.path.parent() == Some(folder));
            let mut names = files::names_in(folder);
            names.extend(
                patched.filter_map(|file| Some(file.path.file_name()?.to_str()?.to_owned())),
            );
            for name in names {
                let path = folder.join(&name);
                if (name.starts_with("tsconfig") || name.starts_with("jsconfig"))
                    && name.ends_with(".json")
                {
                    aliases.read_compiler(around, &path, &mut (0..MAX_EXTENDS));
                } else if name.split_once(".config.").is_some_and(|(tool, _)| among(BUNDLERS, tool))
                {
                    aliases.read_bundler(&around.text(&path));
                }
            }
        }
        aliases
    }

    fn read_compiler(&mut self, around: &Around<'_>, path: &Path, budget: &mut Range<usize>) {
        let (Some(folder), Some(_)) = (path.parent(), budget.next()) else { return };
        let text = around.text(path);
        let tokens = tokens(&text);
        let base =
            texts(value_of(&tokens, "baseUrl")).next().map(|base| files::joined(folder, base));
        let paths = value_of(&tokens, "paths");
        self.patterns.extend(keys(paths).filter(|key| *key != "*").map(str::to_owned));
        // A catch-all is tried for every package too, so it claims only what is there.
        let from = base.as_deref().unwrap_or(folder);
        self.bases.extend(
            texts(value_of(paths, "*")).map(|to| files::joined(from, to.trim_end_matches('*'))),
        );
        self.bases.extend(base);
        for parent in texts(value_of(&tokens, "extends")) {
            let file = format!("{}.json", parent.strip_suffix(".json").unwrap_or(parent));
            let installed =
                around.folders.iter().map(|folder| folder.join("node_modules").join(&file));
            let mut places = [files::joined(folder, &file)].into_iter().chain(installed);
            if let Some(found) = places.find(|path| around.exists(path)) {
                self.read_compiler(around, &found, budget);
            }
        }
    }

    fn read_bundler(&mut self, code: &str) {
        let tokens = tokens(code);
        let table = value_of(&tokens, "alias");
        let listed = table.windows(3).filter_map(|entry| match *entry {
            [Word("find"), Sign(b':'), Text(name)] => Some(name),
            _ => None,
        });
        for name in keys(table).chain(listed) {
            self.patterns.extend([name.to_owned(), format!("{}/*", name.trim_end_matches('/'))]);
        }
    }

    fn claim(&self, specifier: &str, around: &Around<'_>) -> bool {
        let fits = |pattern: &String| match pattern.split_once('*') {
            Some((start, end)) => {
                specifier.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
            }
            None => pattern == specifier,
        };
        let first = specifier.split('/').next().unwrap_or_default();
        let is_in = |base: &PathBuf| {
            let mut endings = " .ts .tsx .d.ts .js .jsx .json".split(' ');
            endings.any(|ending| around.exists(&base.join([first, ending].concat())))
        };
        self.patterns.iter().any(fits) || self.bases.iter().any(is_in)
    }
}
