//! Questions about what is in an archive.

use serde::{Deserialize, Serialize};

use crate::Question;
use crate::effects::is_default;

/// The kinds of archive that are looked into.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Zip,
    Tar,
    GzippedTar,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        let endings = [
            (".zip", Self::Zip),
            (".tar", Self::Tar),
            (".tgz", Self::GzippedTar),
            (".tar.gz", Self::GzippedTar),
        ];
        let path = path.to_ascii_lowercase();
        endings.into_iter().find_map(|(ending, format)| path.ends_with(ending).then_some(format))
    }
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
}

impl Question for Unpacking {
    const NAME: &'static str = "unpacking";
    /// Their absolute paths.
    type Answer = Vec<String>;
}
