//! The package that a spec names, as it is written on a command line or in a manifest.

use tallygate_core::evidence::{Ecosystem, Package};

const MAX_NAME_BYTES: usize = 214;

/// The registry package in a spec such as `zod@^3` or `rich[jupyter]>=13`. Paths, archives and
/// addresses name none. A name that is returned is safe to put on a command line.
pub fn package_in(ecosystem: Ecosystem, spec: &str) -> Option<Package> {
    let spec = spec.trim();
    let name = match ecosystem {
        Ecosystem::Npm => npm(spec),
        Ecosystem::Python => python(spec),
        Ecosystem::Cargo => spec.split('@').next().filter(|name| made_of(name, "-_")),
        Ecosystem::Go => go(spec),
        Ecosystem::Brew => brew(spec),
        _ => None,
    };
    name.filter(|name| name.len() <= MAX_NAME_BYTES).map(|name| Package::new(ecosystem, name))
}

fn made_of(name: &str, signs: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

fn is_file(name: &str) -> bool {
    let endings = ".tgz .tar .tar.gz .tar.bz2 .zip .whl .txt .rb";
    endings.split(' ').any(|ending| name.ends_with(ending))
}

fn npm(spec: &str) -> Option<&str> {
    let spec = spec.rsplit_once("npm:").map_or(spec, |(_alias, real)| real);
    let at = spec.rfind('@').filter(|at| *at > 0);
    let (name, range) = at.map_or((spec, ""), |at| (&spec[..at], &spec[at + 1..]));
    let is_name = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
        Some((scope, own)) => made_of(scope, "-_.") && made_of(own.trim_start_matches('_'), "-_."),
        None => made_of(name, "-_."),
    };
    // `~1.2.3` is a range and `~/lib` a path: the slash tells them apart.
    let from_registry = !range.contains([':', '/']) && !range.starts_with('.') && !is_file(spec);
    (is_name && from_registry).then_some(name)
}

fn python(spec: &str) -> Option<&str> {
    let end = spec.find(|c: char| c.is_whitespace() || "<>=!~^[;(@,".contains(c));
    let (name, rest) = spec.split_at(end.unwrap_or(spec.len()));
    // `name @ https://…` comes from an address; `name@1.2` is a version to uv and Poetry.
    let origin = rest.split(';').next()?.split_once('@').map_or("", |(_, origin)| origin.trim());
    let direct = origin.contains([':', '/']) || origin.starts_with('.');
    (made_of(name, "-_.") && !is_file(name) && !direct).then_some(name)
}

fn go(spec: &str) -> Option<&str> {
    let (path, version) = spec.split_once('@').unwrap_or((spec, ""));
    let path = path.trim_end_matches("/...");
    let is_remote =
        path.split('/').next()?.contains('.') && (path.contains('/') || !path.ends_with(".go"));
    (made_of(path, "-_./~") && is_remote && version != "none").then_some(path)
}

fn brew(spec: &str) -> Option<&str> {
    let name = spec.rsplit('/').next()?;
    (made_of(spec, "-_.@+/") && made_of(name, "-_.@+") && !is_file(name)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(ecosystem: Ecosystem, specs: &str) -> String {
        let name = |spec| package_in(ecosystem, spec).map_or("-".into(), |package| package.name);
        specs.split(" | ").map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn versions_and_aliases_are_dropped() {
        let npm = "zod@~3.1.0 | @scope/a@next | old@npm:@scope/new@^1 | lodash.merge | a@>=1 <2";
        assert_eq!(names(Ecosystem::Npm, npm), "zod @scope/a @scope/new lodash.merge a");
        let python = "rich[jupyter]>=13 | ruff@0.5 | a (>=1) | zope.interface; os_name=='nt'";
        assert_eq!(names(Ecosystem::Python, python), "rich ruff a zope.interface");
        assert_eq!(names(Ecosystem::Go, "example.com/a/v2/...@latest"), "example.com/a/v2");
        assert_eq!(names(Ecosystem::Brew, "team/tap/tool | python@3.12"), "tool python@3.12");
    }

    #[test]
    fn paths_addresses_and_shell_syntax_name_nothing() {
        let npm = "./a | ~/a | a.tgz | owner/repo | a@workspace:* | a@file:.. | git@host:a | a;b";
        assert_eq!(names(Ecosystem::Npm, npm), "- - - - - - - -");
        let python = ". | .[dev] | dist/a.whl | a.tar.gz | git+https://h/a | a @ file:///a | a/b";
        assert_eq!(names(Ecosystem::Python, python), "- - - - - - -");
        assert_eq!(
            names(Ecosystem::Go, "./... | go@1.22 | example.com/a@none | main.go"),
            "- - - -"
        );
    }
}
