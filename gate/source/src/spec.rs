//! The package that a spec names, as it is written on a command line or in a manifest.

use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;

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
        Ecosystem::Gem => gem(spec),
        Ecosystem::Composer => composer(spec),
        Ecosystem::Nuget => nuget(spec),
        Ecosystem::Conda => conda(spec),
        Ecosystem::Jsr => npm(spec.trim_start_matches("jsr:")).filter(|name| name.starts_with('@')),
        _ => None,
    };
    let package = Package::new(ecosystem, name.filter(|name| name.len() <= MAX_NAME_BYTES)?);
    Some(from_channels(package, spec.split_once("::").map(|(channel, _)| channel)))
}

/// The package in a specifier that names its registry, as `npm:chalk@5/ansi` and `jsr:@std/path` do.
pub fn package_with_scheme(specifier: &str) -> Option<Package> {
    let (ecosystem, rest) = match specifier.split_once(':')? {
        ("npm", rest) => (Ecosystem::Npm, rest),
        ("jsr", rest) => (Ecosystem::Jsr, rest),
        _ => return None,
    };
    package_in(ecosystem, without_subpath(rest.trim_start_matches('/')))
}

/// `@scope/a` for `@scope/a/dist/b.js`.
pub(crate) fn without_subpath(specifier: &str) -> &str {
    let slash = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    slash.map_or(specifier, |(at, _)| &specifier[..at])
}

/// Notes the channels of a conda package. An address is left out, since it may hold a token.
pub fn from_channels<'a>(
    mut package: Package,
    channels: impl IntoIterator<Item = &'a str>,
) -> Package {
    let is_named = |channel: &&str| made_of(channel, "-_/") && *channel != "nodefaults";
    if package.ecosystem == Ecosystem::Conda && package.channels.is_empty() {
        package.channels.extend(channels.into_iter().filter(is_named).map(str::to_owned));
    }
    package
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

/// Whether a word is a name, and neither a version nor a file with one of these endings.
fn is_plain_name(word: &str, endings: &str) -> bool {
    let (stem, ending) = word.rsplit_once('.').unwrap_or((word, ""));
    let is_version = stem.split('.').next().is_some_and(|major| major.parse::<u32>().is_ok());
    made_of(word, "-_.") && !is_version && !among(endings, ending)
}

fn gem(spec: &str) -> Option<&str> {
    // A search is for a pattern, which `^` and `$` hold to the whole name.
    let spec = spec.strip_prefix('^').map_or(spec, |whole| whole.trim_end_matches('$'));
    let (name, version) = spec.split_once(':').unwrap_or((spec, ""));
    (is_plain_name(name, "gem") && !version.contains('/')).then_some(name)
}

/// What has no vendor, as `php` and `ext-intl`, is a part of the platform.
fn composer(spec: &str) -> Option<&str> {
    let name = spec.split([':', '=', ' ', '@']).next()?;
    let (vendor, own) = name.split_once('/')?;
    (made_of(vendor, "-_.") && made_of(own, "-_.")).then_some(name)
}

fn nuget(spec: &str) -> Option<&str> {
    let name = spec.split("::").next()?.split('@').next()?;
    is_plain_name(name, "nupkg csproj fsproj vbproj").then_some(name)
}

/// Python and pip are what an environment is made of, and no choice of the agent's.
fn conda(spec: &str) -> Option<&str> {
    let name = spec.rsplit("::").next()?.split([' ', '<', '>', '=', '!', '~', '[']).next()?;
    (is_plain_name(name, "conda bz2 yml yaml txt lock") && !among("python pip", name))
        .then_some(name)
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
        assert_eq!(
            names(Ecosystem::Gem, "pg:1.5 | ^rails$ | http_parser.rb"),
            "pg rails http_parser.rb"
        );
        assert_eq!(names(Ecosystem::Composer, "a/b:^1 | a/c=2 | a/d ^3"), "a/b a/c a/d");
        assert_eq!(names(Ecosystem::Nuget, "A.B@1.0 | A.C::2.0 | 7z.Libs"), "A.B A.C 7z.Libs");
        assert_eq!(names(Ecosystem::Conda, "a=1=py_0 | forge/linux-64::b>=2 | c 1.*"), "a b c");
    }

    #[test]
    fn paths_addresses_and_shell_syntax_name_nothing() {
        let npm = "./a | ~/a | a.tgz | owner/repo | a@workspace:* | a@file:.. | git@host:a | a;b";
        assert_eq!(names(Ecosystem::Npm, npm), "- - - - - - - -");
        assert_eq!(names(Ecosystem::Gem, "a-1.gem | ./a | 7.1 | https://h/a | $A"), "- - - - -");
        assert_eq!(names(Ecosystem::Composer, "php | ext-intl | a/* | ./a | a/b/c"), "- - - - -");
        assert_eq!(names(Ecosystem::Conda, "python=3 | a-1.conda | https://h/a | a*"), "- - - -");
        let python = ". | .[dev] | dist/a.whl | a.tar.gz | git+https://h/a | a @ file:///a | a/b";
        assert_eq!(names(Ecosystem::Python, python), "- - - - - - -");
        assert_eq!(
            names(Ecosystem::Go, "./... | go@1.22 | example.com/a@none | main.go"),
            "- - - -"
        );
    }
}
