//! Reading and replacing files that belong to a host.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const MAX_TEXT_BYTES: u64 = 8 << 20;
const MAX_LINKS: usize = 40;
/// Everyone may read a managed file or folder, and only its owner may change it.
pub(crate) const PUBLIC_FILE: u32 = 0o644;
const PUBLIC_FOLDER: u32 = 0o755;

/// Opens nothing but a regular file: a FIFO would hold the hook until its host gave up on it.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// A small file's text, or `None` if it is absent.
pub fn read_text(path: &Path) -> io::Result<Option<String>> {
    let mut file = match open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened?,
    };
    if file.metadata()?.len() > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let refused = |_| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8; save it as UTF-8");
    String::from_utf8(bytes).map(Some).map_err(refused)
}

/// Replaces what `path` leads to in one step, keeping its mode and owner. Where no second file can
/// be made, as on a full disk, text that is no longer than the old is written over it.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let target = behind_links(path);
    replace_by_rename(&target, text).or_else(|error| {
        let fits = fs::metadata(&target).is_ok_and(|old| old.len() >= text.len() as u64);
        let Some(mut file) =
            fits.then(|| OpenOptions::new().write(true).open(&target).ok()).flatten()
        else {
            return Err(error);
        };
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)
    })
}

fn replace_by_rename(target: &Path, text: &str) -> io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(target) {
        // Only root may give a file away, and only root needs to.
        let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    put_in_place(draft, target)
}

/// Replaces what `path` leads to in one step, with a file for everyone to read whatever the umask.
pub(crate) fn publish(path: &Path, text: &str) -> io::Result<()> {
    let target = behind_links(path);
    let mut draft = NamedTempFile::new_in(public_folder_of(&target)?)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(Permissions::from_mode(PUBLIC_FILE))?;
    put_in_place(draft, &target)
}

/// Makes `path` a link to `target` in one step.
pub(crate) fn publish_link(path: &Path, target: &Path) -> io::Result<()> {
    let link = |draft: &Path| symlink(target, draft);
    let draft = tempfile::Builder::new().make_in(public_folder_of(path)?, link)?;
    draft.persist(path).map_err(|failed| failed.error)
}

fn put_in_place(draft: NamedTempFile, target: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(target).map(drop).map_err(|failed| failed.error)
}

/// The folder that holds `path`, which is made for everyone to read if it is missing.
pub fn public_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    let missing: Vec<&Path> = folder.ancestors().take_while(|outer| !outer.exists()).collect();
    for made in missing.into_iter().rev() {
        DirBuilder::new().recursive(true).mode(PUBLIC_FOLDER).create(made)?;
        fs::set_permissions(made, Permissions::from_mode(PUBLIC_FOLDER))?;
    }
    Ok(folder)
}

/// The file that `path` leads to, which need not exist yet.
pub(crate) fn behind_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), next);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}

/// Whether two paths are spelled alike or lead to one file.
pub(crate) fn same(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|p| p == one))
}
