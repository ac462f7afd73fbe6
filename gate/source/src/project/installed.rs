//! Which installed package a file belongs to.

use tallygate_core::evidence::{Ecosystem, Package};

use super::python_names::package_of;
use crate::package_in;

/// The installed package that holds the file or folder at `path`, going by the path alone.
pub fn installed_at(path: &str) -> Option<Package> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    // The innermost package counts, and a path that climbs out of it again names none.
    let (at, _) = parts.iter().enumerate().rfind(|(at, part)| {
        matches!(**part, "node_modules" | "site-packages" | "dist-packages")
            || matches!(parts[*at..], ["registry", "src", ..] | ["pkg", "mod", ..])
    })?;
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

/// `md-5` in `md-5-0.10.6`.
fn without_version(folder: &str) -> Option<&str> {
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
