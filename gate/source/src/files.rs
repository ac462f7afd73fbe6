//! Reading a project's files.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tallygate_core::paths;
use tallygate_core::text::{among, plain};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// How far a repository is searched for the members of a workspace.
const MAX_DEPTH: usize = 5;
const MAX_FOLDERS: usize = 4000;

/// A file's [`plain`] text; empty if it is absent.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(String::new());
        }
        other => other?,
    };
    // Opening a FIFO would hold the hook until its deadline.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(plain(&String::from_utf8_lossy(&fs::read(path)?)))
}

/// For a file that can only vouch for something: if it cannot be read, it vouches for nothing.
pub(crate) fn text(path: &Path) -> String {
    read(path).unwrap_or_default()
}

/// The names in a folder; none if it cannot be read.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub(crate) fn paths_in(folder: &Path) -> Vec<PathBuf> {
    names_in(folder).into_iter().map(|name| folder.join(name)).collect()
}

/// `folder` and those above it, up to the root of its repository.
pub(crate) fn upwards(folder: &Path) -> Vec<&Path> {
    let root = folder.ancestors().position(is_repository);
    folder.ancestors().take(root.map_or(usize::MAX, |root| root + 1)).collect()
}

pub(crate) fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// `root` and the folders below it that may hold the project's own code, nearest first.
pub(crate) fn downwards(root: &Path) -> Vec<PathBuf> {
    const FOREIGN: &str = "node_modules site-packages venv __pycache__ target dist vendor";
    let mut found = Vec::new();
    let mut queue = VecDeque::from([(root.to_owned(), 0)]);
    while let Some((folder, depth)) = queue.pop_front().filter(|_| found.len() < MAX_FOLDERS) {
        let entries = (depth < MAX_DEPTH).then(|| fs::read_dir(&folder).ok()).flatten();
        for entry in entries.into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_own = !name.starts_with('.') && !among(FOREIGN, &name);
            if is_own && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                queue.push_back((entry.path(), depth + 1));
            }
        }
        found.push(folder);
    }
    found
}

/// `path` from `base`, with `.` and `..` resolved by name.
pub(crate) fn joined(base: &Path, path: &str) -> PathBuf {
    paths::resolve(&base.to_string_lossy(), path).into()
}

/// `path` with the links followed in as much of it as exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    let resolved = path
        .ancestors()
        .find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
    resolved.unwrap_or_else(|| path.to_owned())
}
