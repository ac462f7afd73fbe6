//! The questions that a work tree's own files can answer.

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::FileType;
use tallygate_core::disk::Standing;

use crate::files::{READING, as_path};
use crate::folders::{self, MAX_DEPTH};
use crate::index::Entry;
use crate::objects::{Kind, Node, Objects, nodes_of};
use crate::rules::Rules;
use crate::settings::Settings;
use crate::tracked::{Findings, WorkTree};
use crate::{Environment, Id, Index, refs, staged, sure};

/// Where a repository's parts lie.
#[derive(Clone)]
pub struct Location {
    pub root: PathBuf,
    /// The folder that has this work tree's `HEAD` and index.
    pub data: PathBuf,
    /// The folder that has what all the work trees share.
    pub shared: PathBuf,
}

/// How `git ls-files` lists a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Tracked,
    Untracked,
    Ignored,
}

/// A work tree, with its index as it was when this was opened.
pub struct Checkout {
    pub(crate) location: Location,
    pub(crate) settings: Settings,
    pub(crate) index: Index,
    pub(crate) tree: WorkTree,
    pub(crate) rules: Rules,
    /// Git takes names that differ in letter case, or in how accents are composed, for the same.
    pub(crate) spells_loosely: bool,
    objects: Objects,
    head: OnceCell<Option<Id>>,
}

type Lines = Vec<(Vec<u8>, Standing)>;

impl Checkout {
    pub fn open(location: Location, environment: &Environment) -> Option<Self> {
        let Location { root, data, shared } = &location;
        // Whether git works in another user's repository is up to `safe.directory`.
        let user = rustix::process::geteuid().as_raw();
        let is_own = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.uid() == user);
        sure([root, &root.join(".git"), data].into_iter().all(|path| is_own(path)))?;
        sure(shared.join("refs").is_dir())?;
        let settings = Settings::of(&location, environment)?;
        let ignores_case = settings.flag("core.ignorecase", false)?;
        sure(ignores_case || !root.join(".GIT").exists())?;
        let index = Index::open(&data.join("index"))?;
        let open_root = rustix::fs::open(root, READING, rustix::fs::Mode::empty()).ok()?;
        Some(Self {
            tree: WorkTree::new(open_root, index.written, settings.flag("core.filemode", true)?),
            spells_loosely: ignores_case || settings.flag("core.precomposeunicode", false)?,
            objects: Objects::at(shared.join("objects")),
            rules: Rules::default(),
            head: OnceCell::new(),
            location,
            settings,
            index,
        })
    }

    /// What `git status --untracked-files=normal --ignored=matching` lists at, under or above `path`,
    /// without deletions. The order is by chance, but a file's change comes before its staged one.
    pub fn status(&self, path: &Path) -> Option<Vec<(PathBuf, Standing)>> {
        let (name, head) = (self.name_of(path)?, self.head()?);
        let mut lines = Lines::new();
        if let Some(folder) = self.untracked_folder_above(&name)? {
            self.note_other(folder, self.tree.kind_of(folder)?, &mut lines)?;
        } else if let Some(entry) = self.index.entry(&name)? {
            self.note_findings(self.tree.compare_file(&entry)?, &mut lines)?;
            self.note_staged(&[entry], &name, head, &mut lines)?;
        } else {
            let folder = if name.is_empty() { Vec::new() } else { [&name[..], b"/"].concat() };
            let entries = self.index.entries_in(&folder)?;
            if entries.is_empty() && !name.is_empty() {
                self.note_other(&name, self.tree.kind_of(&name)?, &mut lines)?;
            } else {
                self.note_findings(self.tree.compare_folder(&folder, &entries)?, &mut lines)?;
                self.note_staged(&entries, &folder, head, &mut lines)?;
            }
        }
        let lines = lines.iter().map(|(name, how)| (self.location.root.join(as_path(name)), *how));
        Some(
            lines.filter(|(other, _)| other.starts_with(path) || path.starts_with(other)).collect(),
        )
    }

    /// What the last commit holds of a file, if anything.
    pub fn committed(&self, file: &Path) -> Option<Option<Vec<u8>>> {
        let mut node = Some(Node::Tree(self.head()?));
        for part in self.name_of(file)?.split(|byte| *byte == b'/') {
            let Some(Node::Tree(id)) = node else { return Some(None) };
            node = nodes_of(&self.objects.read(&id, Kind::Tree)?)?.get(part).copied();
        }
        let Some(Node::Blob(_, id)) = node else { return Some(None) };
        self.objects.read(&id, Kind::Blob).map(Some)
    }

    /// How a plain file that exists is listed.
    pub fn listing(&self, file: &Path) -> Option<Listing> {
        let name = self.name_of(file)?;
        self.untracked_folder_above(&name)?;
        sure(self.tree.kind_of(&name)? == Some(FileType::RegularFile))?;
        if self.index.has(&name)? {
            return Some(Listing::Tracked);
        }
        // Git does not look into another repository.
        for folder in folders::above(&name).skip(1) {
            sure(self.tree.kind_of(&[folder, b".git"].concat())?.is_none())?;
        }
        Some(if self.is_ignored(&name, false)? { Listing::Ignored } else { Listing::Untracked })
    }

    /// The tree of the last commit.
    fn head(&self) -> Option<Id> {
        *self.head.get_or_init(|| {
            sure(!refs::replace_objects(&self.location.shared)?)?;
            self.objects.tree_of_commit(&refs::head(&self.location)?)
        })
    }

    /// What the index would call `path`.
    fn name_of(&self, path: &Path) -> Option<Vec<u8>> {
        let parts =
            path.strip_prefix(&self.location.root).ok()?.components().map(|part| match part {
                Component::Normal(part) if !part.eq_ignore_ascii_case(".git") => {
                    Some(part.as_bytes())
                }
                _ => None,
            });
        let name = parts.collect::<Option<Vec<_>>>()?.join(&b'/');
        sure(folders::depth(&name) < MAX_DEPTH)?;
        sure(!self.spells_loosely || (name.is_ascii() && !self.index.respells(&name)?))?;
        Some(name)
    }

    /// The outermost folder above `name` that holds nothing tracked. It doubts unless all that
    /// stands above is a folder, on disk and in the index.
    fn untracked_folder_above<'n>(&self, name: &'n [u8]) -> Option<Option<&'n [u8]>> {
        let mut outermost = None;
        for folder in folders::above(name).skip(1) {
            let bare = folder.strip_suffix(b"/")?;
            sure(matches!(self.tree.kind_of(bare)?, None | Some(FileType::Directory)))?;
            if outermost.is_none() {
                sure(!self.index.has(bare)?)?;
                outermost = (!self.index.has_any_in(folder)?).then_some(bare);
            }
        }
        Some(outermost)
    }

    fn note_findings(&self, findings: Findings<'_>, lines: &mut Lines) -> Option<()> {
        for (folder, least) in findings.hashed {
            sure(self.conversion_in(folder)? < least)?;
        }
        lines.extend(findings.changed.iter().map(|it| (it.name.to_vec(), Standing::Changed)));
        findings
            .others
            .iter()
            .try_for_each(|(name, kind)| self.note_other(name, Some(*kind), lines))
    }

    fn note_staged(
        &self,
        entries: &[Entry],
        name: &[u8],
        head: Id,
        lines: &mut Lines,
    ) -> Option<()> {
        let staged = staged::among(entries, name, head, &self.index, &self.objects)?;
        lines.extend(staged.iter().map(|entry| (entry.name.to_vec(), Standing::Staged)));
        Some(())
    }

    /// Notes what lies in a tracked folder and is not tracked itself.
    fn note_other(&self, name: &[u8], kind: Option<FileType>, lines: &mut Lines) -> Option<()> {
        let Some(kind) = kind else { return sure(!self.spells_loosely) };
        if self.is_ignored(name, is_folder(kind)?)? {
            lines.push((name.to_vec(), Standing::Ignored));
        } else if !is_folder(kind)? || self.holds_untracked(name, lines)? {
            lines.push((name.to_vec(), Standing::Untracked));
        }
        Some(())
    }

    /// Whether an untracked folder holds a file that is not ignored. It notes those that are.
    fn holds_untracked(&self, folder: &[u8], lines: &mut Lines) -> Option<bool> {
        sure(folders::depth(folder) < MAX_DEPTH)?;
        let mut holds_any = false;
        for (name, kind) in self.tree.list(&[folder, b"/"].concat())? {
            sure(!name.ends_with(b"/.git"))?;
            if self.is_itself_ignored(&name, is_folder(kind)?)? {
                lines.push((name, Standing::Ignored));
            } else {
                holds_any |= !is_folder(kind)? || self.holds_untracked(&name, lines)?;
            }
        }
        Some(holds_any)
    }
}

/// Pipes, sockets and devices are left to git.
fn is_folder(kind: FileType) -> Option<bool> {
    match kind {
        FileType::Directory => Some(true),
        FileType::RegularFile | FileType::Symlink => Some(false),
        _ => None,
    }
}
