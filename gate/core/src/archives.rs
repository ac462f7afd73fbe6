//! Questions about what is in an archive.

use serde::{Deserialize, Serialize};

use crate::Question;
use crate::effects::is_default;

/// Whether the file is worth a look inside.
pub fn is_named_as_archive(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    [".zip", ".tar", ".tgz", ".tar.gz"].iter().any(|ending| path.ends_with(ending))
}

/// The files that unpacking an archive would give other contents. Its subject is this, as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unpacking {
    pub archive: String,
    pub folder: String,
    /// How many folders are taken off the start of each name. The last name always stays.
    #[serde(skip_serializing_if = "is_default")]
    pub strip: usize,
    /// If any are given, only the entries at or under these names or patterns are unpacked.
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<String>,
    /// The entries that have such a name, or lie in a folder that has, are left out.
    #[serde(skip_serializing_if = "is_default")]
    pub excluded: Vec<String>,
    /// Whether new files count too if they lie where settings do: in or under a hidden name.
    #[serde(skip_serializing_if = "is_default")]
    pub new_settings: bool,
}

impl Question for Unpacking {
    const NAME: &'static str = "unpacking";
    /// Their absolute paths.
    type Answer = Vec<String>;
}
