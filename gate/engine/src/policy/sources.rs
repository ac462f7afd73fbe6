//! The policy files of each layer, and which project policies the user trusts.

use std::io;
use std::path::{Path, PathBuf};

use tallygate_core::Layer;
use tallygate_policy::Source;

use crate::files::{self, Worth};
use crate::{Error, Home};

const MANAGED_POLICY: &str = "/etc/tallygate/policy.toml";
const MAX_POLICY_BYTES: u64 = 4 << 20;

/// The text of every layer that applies in one project.
pub(crate) struct Sources {
    pub(crate) list: Vec<Source>,
    /// The project, if it has a policy of its own.
    pub(crate) project: String,
    /// Why the project's policy could not even be read.
    pub(crate) unread_project: Option<String>,
}

impl Sources {
    pub(crate) fn read(home: &Home, project: Option<&str>) -> Result<Self, Error> {
        let mut list = managed(home)?;
        list.extend(source(Layer::User, &home.policy_file())?);
        let mut sources = Self { list, project: String::new(), unread_project: None };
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
                source.trusted = trusted(home).lines().any(|line| line == trust_line(&source));
                self.list.push(source);
            }
            Err(error) => {
                self.unread_project = Some(format!("The project's policy is ignored: {error}"))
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

    pub(crate) fn has(&self, layer: Layer) -> bool {
        self.list.iter().any(|source| source.layer == layer)
    }

    /// Equal for equal sources.
    pub(crate) fn key(&self) -> blake3::Hash {
        key_of(&self.list, self.unread_project.as_deref())
    }
}

pub(crate) fn key_of(list: &[Source], unread: Option<&str>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for source in list {
        hasher.update(&[source.layer as u8, source.trusted.into()]);
        for part in [&source.path, &source.text] {
            hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
    }
    hasher.update(unread.unwrap_or_default().as_bytes()).finalize()
}

pub(crate) fn managed(home: &Home) -> Result<Vec<Source>, Error> {
    let fixed = source(Layer::Managed, Path::new(MANAGED_POLICY))?;
    // An addition, never a replacement, so that the environment cannot loosen anything.
    let named = home.named_policy().map(|file| required(Layer::Managed, file)).transpose()?;
    Ok(fixed.into_iter().chain(named).collect())
}

fn required(layer: Layer, file: &Path) -> Result<Source, Error> {
    source(layer, file)?.ok_or_else(|| Error::file("read", file)(io::ErrorKind::NotFound.into()))
}

pub(crate) fn source(layer: Layer, file: &Path) -> Result<Option<Source>, Error> {
    let bytes = files::read(file, MAX_POLICY_BYTES).map_err(Error::file("read", file))?;
    let text = bytes.map(String::from_utf8).transpose();
    let text =
        text.map_err(|_| Error::file("read", file)(io::Error::other("it is not UTF-8 text")))?;
    Ok(text.map(|text| Source::new(layer, file.to_string_lossy(), text)))
}

pub(crate) fn project_policy(project: &str) -> PathBuf {
    Path::new(project).join(".tallygate/policy.toml")
}

/// Trusts exactly this content at this path, in the place of whatever was trusted there.
pub(crate) fn trust(home: &Home, source: &Source) -> Result<(), Error> {
    let line = trust_line(source);
    let path_of = |line: &str| line.split_once(' ').map(|(_, path)| path.to_owned());
    let before = trusted(home);
    let kept = before.lines().filter(|old| path_of(old) != path_of(&line));
    let text: String = kept.chain([line.as_str()]).flat_map(|line| [line, "\n"]).collect();
    let file = trust_file(home);
    files::replace(&file, text.as_bytes(), Worth::Durable).map_err(Error::file("write", &file))
}

fn trust_line(source: &Source) -> String {
    format!("{} {}", blake3::hash(source.text.as_bytes()), source.path.escape_debug())
}

fn trust_file(home: &Home) -> PathBuf {
    home.dir().join("trusted-projects")
}

/// An unreadable list trusts nothing.
fn trusted(home: &Home) -> String {
    let bytes = files::read(&trust_file(home), MAX_POLICY_BYTES).ok().flatten();
    String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
}
