//! The policy files of each layer, and which project policies the user trusts.

use std::path::{Path, PathBuf};

use tallygate_core::Layer;
use tallygate_core::release::Beside;
use tallygate_policy::Source;

use crate::files::{self, Worth};
use crate::{Error, Home};

const MAX_TRUST_LIST_BYTES: u64 = 4 << 20;
const TRUST_ENDED: &str = "The project's policy has changed since you trusted it, so it is \
                           untrusted until `tallygate policy trust`";

/// The text of every layer that applies in one project.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) list: Vec<Source>,
    /// The project, if it has a policy of its own.
    pub(crate) project: String,
    /// Why the project's policy could not be read, or has lost the user's trust.
    pub(crate) project_warning: Option<String>,
}

impl Sources {
    pub(crate) fn read(home: &Home, project: Option<&str>) -> Result<Self, Error> {
        let mut list = managed(home)?;
        list.extend(source(Layer::User, &home.policy_file())?);
        let mut sources = Self { list, project: String::new(), project_warning: None };
        if let Some(project) = project {
            sources.add_project(home, project);
        }
        Ok(sources)
    }

    fn add_project(&mut self, home: &Home, project: &str) {
        let file = project_policy(project);
        match source(Layer::Project, &file) {
            Ok(None) => return,
            // In the home folder, `.tallygate/policy.toml` is the user's own.
            Ok(Some(_)) if file.canonicalize().ok() == home.policy_file().canonicalize().ok() => {
                return;
            }
            Ok(Some(mut source)) => {
                let (list, wanted) = (trusted(home), trust_line(&source));
                let entry = list.lines().find(|line| path_of(line) == path_of(&wanted));
                source.trusted = entry == Some(&wanted);
                if entry.is_some() && !source.trusted {
                    self.project_warning = Some(TRUST_ENDED.into());
                }
                self.list.push(source);
            }
            Err(error) => {
                self.project_warning = Some(format!("The project's policy is ignored: {error}"))
            }
        }
        project.clone_into(&mut self.project);
    }

    pub(crate) fn with_user_policy(mut self, file: &Path) -> Result<Self, Error> {
        let replacement = required(Layer::User, file)?;
        self.list.retain(|source| source.layer != Layer::User);
        self.list.push(replacement);
        self.list.sort_by_key(|source| source.layer);
        Ok(self)
    }

    /// Puts the fleet's candidate in the place of the managed policy that it lies beside.
    pub(super) fn with_candidate_for(mut self, managed: &Path) -> Result<Self, Error> {
        let candidate = required(Layer::Managed, &Beside::Shadow.of(managed))?;
        let replaced = self.list.iter_mut().filter(|source| Path::new(&source.path) == managed);
        replaced.for_each(|source| source.clone_from(&candidate));
        Ok(self)
    }

    pub(super) fn paths_of(&self, layer: Layer) -> impl Iterator<Item = &str> {
        self.list.iter().filter(move |source| source.layer == layer).map(|source| &*source.path)
    }

    pub(crate) fn has(&self, layer: Layer) -> bool {
        self.paths_of(layer).next().is_some()
    }

    /// A hash that changes whenever any source does.
    pub(crate) fn key(&self) -> blake3::Hash {
        key_of(self.list.iter(), self.project_warning.as_deref())
    }

    /// The managed and the user's sources, without the project's.
    pub(super) fn own(&self) -> impl Iterator<Item = &Source> {
        self.list.iter().filter(|source| source.layer != Layer::Project)
    }

    pub(super) fn own_key(&self) -> blake3::Hash {
        key_of(self.own(), None)
    }
}

fn key_of<'s>(list: impl Iterator<Item = &'s Source>, warning: Option<&str>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    // The version is hashed too, so that an upgrade does not rely on what the last release noted.
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    for source in list {
        hasher.update(&[source.layer as u8, source.trusted.into()]);
        for part in [&source.path, &source.text] {
            hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
    }
    hasher.update(warning.unwrap_or_default().as_bytes()).finalize()
}

pub(crate) fn managed(home: &Home) -> Result<Vec<Source>, Error> {
    home.managed_policies().filter_map(|file| managed_at(home, &file).transpose()).collect()
}

pub(super) fn managed_at(home: &Home, file: &Path) -> Result<Option<Source>, Error> {
    // A link that leads nowhere has not been deleted.
    let must_exist = home.named_policy() == Some(file) || file.is_symlink();
    if must_exist { required(Layer::Managed, file).map(Some) } else { source(Layer::Managed, file) }
}

fn required(layer: Layer, file: &Path) -> Result<Source, Error> {
    source(layer, file)?.ok_or_else(|| Error::file("read", file)(rustix::io::Errno::NOENT.into()))
}

pub(crate) fn source(layer: Layer, file: &Path) -> Result<Option<Source>, Error> {
    let bytes = files::read(file, Source::MAX_BYTES).map_err(Error::file("read", file))?;
    let source = bytes.map(|bytes| Source::read(layer, file.to_string_lossy(), &bytes[..]));
    source.transpose().map_err(Error::file("read", file))
}

pub(crate) fn project_policy(project: &str) -> PathBuf {
    Path::new(project).join(".tallygate/policy.toml")
}

/// Trusts exactly this content at this path, in the place of whatever was trusted there.
pub(crate) fn trust(home: &Home, source: &Source) -> Result<(), Error> {
    let line = trust_line(source);
    let before = trusted(home);
    let kept = before.lines().filter(|old| path_of(old) != path_of(&line));
    let text: String = kept.chain([line.as_str()]).flat_map(|line| [line, "\n"]).collect();
    let file = trust_file(home);
    files::replace(&file, text.as_bytes(), Worth::Durable).map_err(Error::file("write", &file))
}

fn trust_line(source: &Source) -> String {
    format!("{} {}", blake3::hash(source.text.as_bytes()), source.path.escape_debug())
}

fn path_of(trust_line: &str) -> Option<&str> {
    trust_line.split_once(' ').map(|(_, path)| path)
}

fn trust_file(home: &Home) -> PathBuf {
    home.dir().join("trusted-projects")
}

/// An unreadable list trusts nothing.
fn trusted(home: &Home) -> String {
    let bytes = files::read(&trust_file(home), MAX_TRUST_LIST_BYTES).ok().flatten();
    String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
}
