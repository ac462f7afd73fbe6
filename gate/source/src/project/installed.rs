//! Which installed package a file belongs to.

use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;

use super::python_names::package_of;
use crate::package_in;

/// The installed package that holds the file or folder at `path`, going by the path alone.
pub fn installed_at(path: &str) -> Option<Package> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    // The innermost package counts, and a path that climbs out of it again names none.
    let innermost = parts.iter().enumerate().rfind(|(at, part)| {
        matches!(**part, "node_modules" | "site-packages" | "dist-packages")
            || matches!(parts[*at..], ["registry", "src", ..] | ["pkg", "mod", ..])
    });
    let Some((at, _)) = innermost else { return under_a_common_name(&parts) };
    match &parts[at..] {
        inside if inside.contains(&"..") => None,
        ["node_modules", scope, name, ..] if scope.starts_with('@') => {
            package_in(Ecosystem::Npm, &[*scope, name].join("/"))
        }
        ["node_modules", name, ..] => package_in(Ecosystem::Npm, name),
        ["registry", "src", _index, folder, ..] => {
            package_in(Ecosystem::Cargo, without_version(folder)?)
        }
        ["pkg", "mod", module @ ..] => {
            // The cache writes a capital as `!` and the small letter.
            package_in(Ecosystem::Go, &module.join("/").split_once('@')?.0.replace('!', ""))
        }
        ["site-packages" | "dist-packages", first, rest @ ..] => {
            match first.strip_suffix(".dist-info") {
                Some(record) => package_in(Ecosystem::Python, without_version(record)?),
                None => package_of(&[&[first.trim_end_matches(".py")], rest].concat().join(".")),
            }
        }
        _ => None,
    }
}

/// Packages of other kinds hold folders with these names too, so these count only outside them.
fn under_a_common_name(parts: &[&str]) -> Option<Package> {
    const NO_VENDORS: &str = "bin bundle cache composer assets javascript gems plugins";
    let found = (0..parts.len()).rev().find_map(|at| match parts[at..] {
        [_, "gems", folder, ..] => package_in(Ecosystem::Gem, without_version(folder)?),
        [".nuget", "packages", name, ..] => package_in(Ecosystem::Nuget, name),
        ["vendor", vendor, name, ref inside @ ..] => {
            // Go and Cargo keep a folder of this name as well.
            let is_php = inside.last().map_or(!name.contains('.'), |file| {
                !file.contains('.')
                    || file.ends_with(".php")
                    || among("composer.json README.md", file)
            });
            let is_vendor = !vendor.contains('.') && !among(NO_VENDORS, vendor) && name != "src";
            package_in(Ecosystem::Composer, &[vendor, name].join("/"))
                .filter(|_| is_php && is_vendor)
        }
        _ => None,
    });
    found.filter(|_| !parts.contains(&".."))
}

/// `md-5` in `md-5-0.10.6`.
pub(super) fn without_version(folder: &str) -> Option<&str> {
    let before_minor = folder.match_indices('.').find(|(at, _)| folder[..*at].contains('-'))?.0;
    Some(folder[..before_minor].rsplit_once('-')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_the_innermost_installed_package() {
        for (path, expected) in [
            ("node_modules/.pnpm/a@1/node_modules/@scope/b/index.js", Some("@scope/b")),
            ("/app/.venv/lib/python3.12/site-packages/yaml/loader.py", Some("PyYAML")),
            ("site-packages/zope.interface-7.1.dist-info/METADATA", Some("zope.interface")),
            ("/h/.cargo/registry/src/index-1/md-5-0.10.6-rc.1/src/lib.rs", Some("md-5")),
            (
                "/h/go/pkg/mod/example.com/!team/lib/v2@v2.0.1/lib.go",
                Some("example.com/team/lib/v2"),
            ),
            ("vendor/bundle/ruby/3.3.0/gems/rack-test-2.1.0/README.md", Some("rack-test")),
            ("vendor/psr/log/src/LoggerInterface.php", Some("psr/log")),
            ("/h/.nuget/packages/serilog/4.0.0/serilog.nuspec", Some("serilog")),
            ("node_modules/a/vendor/b/c/d.php", Some("a")),
            ("vendor/example.com/lib/lib.go", None),
            ("vendor/serde/src/lib.rs", None),
            ("node_modules/.bin/tsc", None),
            ("node_modules/*/package.json", None),
            ("node_modules/made-up/../../README.md", None),
            ("src/node_modules", None),
        ] {
            assert_eq!(
                installed_at(path).map(|package| package.name).as_deref(),
                expected,
                "{path}"
            );
        }
    }
}
