//! Paths as text. Nothing here looks at a disk, so `..` is resolved by name and no link is followed.

/// `path` as a program that runs in `folder` means it, in its [`normal`] form.
pub fn resolve(folder: &str, path: &str) -> String {
    if path.starts_with('/') { normal(path) } else { under(folder, path) }
}

/// The [`normal`] form of `rest` appended to `folder`, even if `rest` starts with a slash.
pub fn under(folder: &str, rest: &str) -> String {
    normal(&[folder, "/", rest].concat())
}

/// `path` from the root, without `.`, `..` and doubled or final slashes.
pub fn normal(path: &str) -> String {
    normal_keeping(path, |_| false)
}

/// Like [`normal`], but `..` does not remove a name that `is_kept`, such as one of unknown depth.
pub fn normal_keeping(path: &str, is_kept: impl Fn(&str) -> bool) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop_if(|last| !is_kept(last))),
            name => names.push(name),
        }
    }
    ["/", &names.join("/")].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved_by_name_and_never_leave_the_root() {
        assert_eq!(resolve("/a/b", "../c/./d//"), "/a/c/d");
        assert_eq!(resolve("/a/b", "/../../c"), "/c");
        assert_eq!(resolve("/a", ".."), "/");
        assert_eq!(under("/home", "/.ssh"), "/home/.ssh");
        assert_eq!(normal_keeping("/a/?/b/../../c", |name| name == "?"), "/a/?/c");
    }
}
