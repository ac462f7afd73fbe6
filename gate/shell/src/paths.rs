//! Paths as text.

use crate::marks;

/// `path` as seen from `folder`.
pub(crate) fn join(folder: &str, path: &str) -> String {
    if path.starts_with('/') || marks::starts_open(path) {
        return path.to_owned();
    }
    [folder.trim_end_matches('/'), "/", path].concat()
}

/// An absolute path without `.`, `..` and doubled slashes. What is unknown stays so.
pub(crate) fn tidy(path: &str) -> String {
    tallygate_core::paths::normal_keeping(path, marks::is_open)
}

pub(crate) fn name(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    &path[path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1)..]
}

pub(crate) fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => "/",
        Some((parent, _)) => parent,
        None if path.starts_with('/') => "/",
        None => ".",
    }
}

/// An absolute folder, and then each that it lies in.
pub(crate) fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        Some(parent(folder)).filter(|parent| parent != folder && parent.starts_with('/'))
    })
}

/// The paths that `names` have in each of those folders.
pub(crate) fn named_upwards(folder: &str, names: &[&str]) -> impl Iterator<Item = String> {
    upwards(folder).flat_map(move |folder| names.iter().map(move |name| join(folder, name)))
}

/// What follows `folder` in `path`, if the path is that folder or lies in it.
pub(crate) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// Splits a path after its last folder that is wholly known.
pub(crate) fn split_known(path: &str) -> (&str, &str) {
    let Some(mark) = path.find(marks::is_mark) else { return (path, "") };
    path.split_at(path[..mark].rfind('/').map_or(0, |slash| slash + 1))
}

/// Whether it names a stream of the process itself, which is no file.
pub(crate) fn is_stream(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| {
        matches!(name, "null" | "stdin" | "stdout" | "stderr" | "tty")
            || name.strip_prefix("fd/").is_some_and(|number| number.parse::<u32>().is_ok())
    })
}
