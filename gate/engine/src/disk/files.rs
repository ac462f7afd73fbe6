//! Links, kinds of file, letter case, and small reads that cannot hang.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use tallygate_core::disk::Kind;
use tallygate_core::{Answer, NoAnswer};

/// Linux also gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// Follows links, and reads each only once.
#[derive(Default)]
pub(super) struct Links(BTreeMap<String, Entry>);

#[derive(Clone)]
enum Entry {
    Link(String),
    Plain,
    Absent,
}

impl Links {
    /// Where `path` leads. Unlike `canonicalize`, this goes on where something is absent.
    pub(super) fn real(&mut self, path: &str) -> String {
        let mut waiting: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let (mut real, mut followed) = (String::new(), 0);
        let mut absent_from = usize::MAX;
        while let Some(name) = waiting.pop() {
            let parent = real.len();
            match name.as_str() {
                "" | "." => continue,
                ".." => {
                    real.truncate(real.rfind('/').unwrap_or(0));
                    continue;
                }
                name => real.extend(["/", name]),
            }
            if parent > absent_from {
                continue;
            }
            absent_from = usize::MAX;
            match self.entry(&real) {
                Entry::Link(target) if followed < MAX_LINKS => {
                    followed += 1;
                    real.truncate(if target.starts_with('/') { 0 } else { parent });
                    waiting.extend(target.rsplit('/').map(str::to_owned));
                }
                Entry::Absent => absent_from = parent,
                _ => {}
            }
        }
        if real.is_empty() { "/".to_owned() } else { real }
    }

    fn entry(&mut self, path: &str) -> Entry {
        let read = || match fs::read_link(path) {
            Ok(target) => Entry::Link(target.to_string_lossy().into_owned()),
            Err(error) if error.kind() == ErrorKind::InvalidInput => Entry::Plain,
            Err(_) => Entry::Absent,
        };
        self.0.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

pub(super) fn kind(path: &Path) -> Kind {
    match fs::metadata(path) {
        Err(_) => Kind::Absent,
        Ok(found) if found.is_dir() => Kind::Folder,
        Ok(found) if !found.is_file() => Kind::Special,
        Ok(found) => {
            let is_executable = found.permissions().mode() & 0o111 != 0;
            let start = start_of(path, 128).unwrap_or_default();
            if is_shell_script(&start, is_executable) { Kind::Script } else { Kind::File }
        }
    }
}

/// Whether a name in `folder` is found in the other letter case too. A folder that is absent, or
/// has no name to try, is taken to be like the one that holds it.
pub(super) fn ignores_case(folder: &Path) -> bool {
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name())
    };
    let tried = |folder: &Path| {
        let other = names(folder).find_map(|name| {
            [name.to_ascii_uppercase(), name.to_ascii_lowercase()]
                .into_iter()
                .find(|it| *it != name)
        })?;
        let is_found = folder.join(&other).symlink_metadata().is_ok();
        Some(is_found && !names(folder).any(|name| name == other))
    };
    folder.ancestors().find_map(tried).unwrap_or(false)
}

/// A shell runs executable text without a `#!` line itself.
fn is_shell_script(start: &str, is_executable: bool) -> bool {
    let Some(line) = start.strip_prefix("#!").and_then(|rest| rest.lines().next()) else {
        return is_executable && !start.is_empty() && !start.contains('\0');
    };
    line.split([' ', '\t', '/'])
        .any(|word| matches!(word, "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish"))
}

/// The text in up to `limit` bytes of a file.
pub(super) fn start_of(path: &Path, limit: u64) -> Option<String> {
    Some(String::from_utf8_lossy(&bytes_of(path, limit)?).into_owned())
}

/// A file with its length. A FIFO or a device in its place does not hold this up, and is not opened.
pub(super) fn open(path: &Path) -> Option<(File, u64)> {
    let length = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Some((File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?), length))
}

/// Up to `limit` bytes of a file.
pub(crate) fn bytes_of(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let (file, length) = open(path)?;
    let mut bytes = Vec::with_capacity(usize::try_from(length.min(limit)).ok()? + 1);
    file.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(super) fn files_in(folder: &Path) -> Answer<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries.flatten(),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        Err(error) => {
            return Err(NoAnswer::Failed(format!(
                "{} cannot be listed: {error}",
                folder.display()
            )));
        }
    };
    let files = entries.filter(|entry| entry.path().is_file());
    let mut names: Vec<_> =
        files.map(|file| file.file_name().to_string_lossy().into_owned()).collect();
    names.sort_unstable();
    Ok(names)
}
