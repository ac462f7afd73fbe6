//! Web addresses, and the package that one names on a registry.

use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;
use tallygate_source::{module_of_import, package_in};

/// A host and a path, in small letters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) host: String,
    path: Vec<String>,
}

impl Address {
    /// `None` for anything that a client might read as another place than it seems.
    pub(super) fn of_url(url: &str) -> Option<Self> {
        let url = url.trim().to_ascii_lowercase();
        let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
        let rest = rest.split(['?', '#']).next().filter(|rest| !rest.contains('\\'))?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let host = authority.rsplit('@').next()?.trim_end_matches(":443");
        let path = path.replace("%2f", "/").replace("%40", "@").replace("%2e", ".");
        let path: Vec<String> =
            path.split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect();
        let is_host = !host.is_empty()
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        (is_host && !path.iter().any(|part| part == ".."))
            .then(|| Self { host: host.to_owned(), path }.on_github())
    }

    /// An entry of a table, which may lack its scheme.
    pub(super) fn of_site(site: &str) -> Option<Self> {
        if site.contains("://") {
            Self::of_url(site)
        } else {
            Self::of_url(&["https://", site].concat())
        }
    }

    pub(super) fn of_repository(name: &str) -> Option<Self> {
        Self::of_url(&["https://github.com/", name].concat())
    }

    /// A repository's files and its API are the repository.
    fn on_github(mut self) -> Self {
        let is_api =
            self.host == "api.github.com" && self.path.first().is_some_and(|part| part == "repos");
        if is_api || self.host == "raw.githubusercontent.com" {
            self.path.drain(..usize::from(is_api));
            "github.com".clone_into(&mut self.host);
        }
        self
    }

    /// Whether it lies within `site`. Anyone can write a repository's threads, so those do not.
    pub(super) fn is_on(&self, site: &str) -> bool {
        let is_thread = self.host == "github.com"
            && self.path.get(2).is_some_and(|part| among("issues pull pulls discussions", part));
        !is_thread && Self::of_site(site).is_some_and(|site| self.below(&site).is_some())
    }

    fn below(&self, site: &Self) -> Option<Vec<&str>> {
        let label = self.host.strip_suffix(&site.host)?;
        let rest = self
            .path
            .strip_prefix(&site.path[..])
            .filter(|_| matches!(label, "" | "www." | "docs."))?;
        Some(rest.iter().map(String::as_str).collect())
    }

    /// The package whose page this is on `registry`.
    pub(super) fn package_on(&self, ecosystem: Ecosystem, registry: &str) -> Option<Package> {
        if let Some(site) = registry.strip_suffix("/NAME") {
            return named_first(ecosystem, &self.below(&Self::of_site(site)?)?);
        }
        let mut registry = Self::of_site(registry)?;
        // A Python index is named by its `simple` pages, and keeps its other pages beside them.
        registry.path.pop_if(|last| ecosystem == Ecosystem::Python && last.ends_with("simple"));
        let path = self.below(&registry)?;
        let name = match (ecosystem, &path[..]) {
            (_, [] | ["search"]) => return None,
            (Ecosystem::Npm, ["package", name @ ..] | ["-", "web", "detail", name @ ..] | name) => {
                name.get(..if name.first()?.starts_with('@') { 2 } else { 1 })?.join("/")
            }
            (Ecosystem::Go, module) => {
                module.join("/").split('@').next()?.trim_end_matches('/').replace('!', "")
            }
            (Ecosystem::Python, ["simple" | "+simple" | "project" | "pypi", name, ..] | [name])
            | (
                Ecosystem::Cargo,
                ["api", "v1", "crates", name, ..]
                | ["crates" | "crate" | "1" | "2", name, ..]
                | ["3", _, name],
            )
            | (Ecosystem::Brew, ["api", "formula" | "cask", name] | ["formula" | "cask", name]) => {
                name.trim_end_matches(".json").to_owned()
            }
            (Ecosystem::Cargo, [first, second, name])
                if name.get(..4) == Some(&[*first, second].concat()) =>
            {
                (*name).to_owned()
            }
            (Ecosystem::Cargo, [name, ..]) => (*name).to_owned(),
            (Ecosystem::Python | Ecosystem::Brew, _) => return None,
            (_, ["gems" | "packages" | "p2" | "info", rest @ ..] | rest) => {
                return named_first(ecosystem, rest);
            }
        };
        package_in(ecosystem, &name).filter(|package| package.name != "simple")
    }
}

/// The package whose name begins `path`. What follows is its version, or a part of its page.
fn named_first(ecosystem: Ecosystem, path: &[&str]) -> Option<Package> {
    let name = match (ecosystem, path) {
        (Ecosystem::Go, _) => {
            let parts = path.iter().take_while(|part| !part.starts_with('@'));
            let parts: Vec<&str> = parts.filter_map(|part| part.split('@').next()).collect();
            let mut package = package_in(ecosystem, &parts.join("/").replace('!', ""))?;
            // The page vouches for the package's module too, where no shorter path could be that.
            let module = module_of_import(&package.name);
            let is_sure = module.or.iter().all(|other| other.len() > module.name.len());
            package.or.extend(Some(module.name).filter(|name| is_sure && *name != package.name));
            return Some(package);
        }
        (Ecosystem::Composer, [vendor, name, ..]) => [*vendor, name].join("/"),
        (_, [scope, name, ..]) if scope.starts_with('@') => [*scope, name].join("/"),
        // The channel comes first.
        (Ecosystem::Conda, ["channels", _, "packages", name, ..] | [_, name, ..]) => {
            (*name).to_owned()
        }
        (Ecosystem::Conda, _) | (_, []) => return None,
        (_, [name, ..]) => (*name).to_owned(),
    };
    // These two registries end the address of a package's data so. Elsewhere it is part of a name.
    let ending =
        if matches!(ecosystem, Ecosystem::Gem | Ecosystem::Composer) { ".json" } else { "" };
    package_in(ecosystem, name.strip_suffix(ending).unwrap_or(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_alike_is_not_on_a_site() {
        let is_on = |url, site| Address::of_url(url).is_some_and(|address| address.is_on(site));
        assert!(is_on("HTTPS://www.Lib.example:443/docs/a?b#c", "lib.example/docs"));
        assert!(is_on(
            "https://raw.githubusercontent.com/team/lib/main/README.md",
            "github.com/team/lib"
        ));
        for url in [
            "https://lib.example.evil.test/docs",
            "https://notlib.example/docs",
            "https://lib.example@evil.test/docs",
            "https://evil.test\\@lib.example/docs",
            "https://evil.test#@lib.example/docs",
            "https://lib.example/docs/%2e%2e/forum",
            "https://lib.example/docs-by-fans",
        ] {
            assert!(!is_on(url, "lib.example/docs"), "{url}");
        }
        assert!(!is_on("https://github.com/team/lib/issues/1", "github.com/team/lib"));
    }

    #[test]
    fn a_page_on_a_registry_names_one_package() {
        use Ecosystem::{Cargo, Go, Npm, Python};
        for (ecosystem, registry, path, expected) in [
            (Npm, "/npm/", "/npm/@scope%2Fa/latest", Some("@scope/a")),
            (Npm, "", "/package/zod/v/3.0.0", Some("zod")),
            (Npm, "", "/-/v1/search?text=zod", None),
            (Npm, "/npm/", "/other/zod", None),
            (Python, "/simple", "/simple/rich/", Some("rich")),
            (Python, "/simple", "/pypi/rich/json", Some("rich")),
            (Python, "/simple", "/simple/", None),
            (Cargo, "", "/se/rd/serde", Some("serde")),
            (Cargo, "", "/api/v1/crates/serde/versions", Some("serde")),
            (Go, "", "/example.com/!team/lib/@v/list", Some("example.com/team/lib")),
        ] {
            let address = Address::of_url(&format!("https://packages.example{path}")).unwrap();
            let package =
                address.package_on(ecosystem, &format!("https://packages.example{registry}"));
            assert_eq!(package.map(|package| package.name).as_deref(), expected, "{path}");
        }
    }
}
