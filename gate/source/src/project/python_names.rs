//! Python's own modules, and the packages whose name is not that of their import.

use tallygate_core::evidence::Ecosystem::Python;
use tallygate_core::evidence::Package;
use tallygate_core::text::among;

use crate::package_in;

/// Of Python 3.8 to 3.14. Names that start with an underscore are taken for private ones.
const STANDARD: &str = include_str!("python_standard_modules.txt");

/// Each line is `import=package`, with the usual package first where several provide the import.
const RENAMED: &str = include_str!("python_renamed_imports.txt");

/// Top folders that many packages share. The package is named after two or three parts.
const NAMESPACES: &str =
    "google azure zope ruamel jaraco backports sphinxcontrib snowflake databricks";

pub(super) fn is_standard(top: &str) -> bool {
    top.starts_with('_') || among(STANDARD, top)
}

pub(super) fn is_namespace(top: &str) -> bool {
    among(NAMESPACES, top)
}

/// The package that provides a dotted module.
pub(super) fn package_of(module: &str) -> Option<Package> {
    let parts: Vec<&str> = module.split('.').collect();
    let provides = |import: &str| {
        module.strip_prefix(import).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let mut renamed = RENAMED.lines().filter_map(|row| row.split_once('='));
    let mut names: Vec<String> = match renamed.find(|(import, _)| provides(import)) {
        Some((_, packages)) => packages.split(',').map(str::to_owned).collect(),
        None if is_namespace(parts[0]) && parts.len() > 1 => {
            let is_group = among("cloud storage mgmt ai keyvault data monitor search", parts[1]);
            let likeliest_first = if is_group { [3, 4, 2] } else { [2, 3, 4] };
            let name = |count| Some(parts.get(..count)?.join("-"));
            likeliest_first.into_iter().filter_map(name).collect()
        }
        None => vec![parts[0].to_owned()],
    };
    names.retain(|name| package_in(Python, name).is_some_and(|package| package.name == *name));
    let mut names = names.into_iter();
    let mut package = Package::new(Python, names.next()?);
    package.or.extend(names);
    Some(package)
}

/// The folded names that a package with this import often has. Good for finding one that is declared.
pub(super) fn usual_names(top: &str) -> impl Iterator<Item = String> {
    let forms = "* python-* py* py-* *-python *-py *py *-binary *-sdk *-client django-*";
    forms.split(' ').map(move |form| Python.fold(&form.replace('*', top)))
}
