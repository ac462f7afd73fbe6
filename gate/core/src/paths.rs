//! Paths as text. Nothing here looks at a disk, so `..` is resolved by name and no link is followed.

/// `path` as a program that runs in `folder` means it, in its [`normal`] form.
pub fn resolve(folder: &str, path: &str) -> String {
    if path.starts_with('/') { normal(path) } else { under(folder, path) }
}

/// The [`normal`] form of `rest` appended to `folder`, even if `rest` starts with a slash.
pub fn under(folder: &str, rest: &str) -> String {
    let path = [folder, "/", rest].concat();
    if is_normal(&path) { path } else { normal(&path) }
}

/// Whether one look shows that [`normal`] would leave `path` as it is.
pub fn is_normal(path: &str) -> bool {
    // Without an early exit, the loop is vectorised.
    let is_odd = |[a, b, c]: &[u8; 3]| {
        (*a == b'/') & ((*b == b'/') | (*b == b'.') & ((*c == b'/') | (*c == b'.')))
    };
    path.starts_with('/')
        && !path.ends_with(['/', '.'])
        && !path.as_bytes().array_windows().fold(false, |any, three| any | is_odd(three))
}

/// `path` from the root, without `.`, `..` and doubled or final slashes.
pub fn normal(path: &str) -> String {
    normal_keeping(path, |_| false)
}

/// Like [`normal`], but `..` does not remove a name that `is_kept`, such as one of unknown depth.
pub fn normal_keeping(path: &str, is_kept: impl Fn(&str) -> bool) -> String {
    if is_normal(path) {
        return path.to_owned();
    }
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
