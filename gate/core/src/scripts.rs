//! Questions about the scripts and recipes that a call would run.
//!
//! The text of a file is never stored. It is asked for only inside [`Facts::derive`](crate::Facts::derive),
//! while the reader works out what [`ScriptEffects`] then keeps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Effects, Question};

/// What one start of a script would do. Its subject says which of the call's starts that is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScriptEffects {
    /// The files that were read, each with the BLAKE3 hash of its bytes.
    pub files: BTreeMap<String, String>,
    pub effects: Effects,
}

impl Question for ScriptEffects {
    const NAME: &'static str = "script";
    type Answer = Self;
}

/// The text of the file that is the subject; none if it is absent or holds no text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileText {
    pub text: String,
    pub hash: String,
    /// Whether the file is longer than [`FileText::MOST_BYTES`], which is all that is read.
    pub is_cut: bool,
}

impl FileText {
    pub const MOST_BYTES: usize = 512 << 10;

    /// Cuts a file that is too long, and tells whether it was. Half a line could say something else
    /// than the whole, so the cut is between lines.
    pub fn cut(bytes: &mut Vec<u8>) -> bool {
        let is_long = bytes.len() > Self::MOST_BYTES;
        if is_long {
            bytes.truncate(
                bytes[..Self::MOST_BYTES].iter().rposition(|byte| *byte == b'\n').unwrap_or(0),
            );
        }
        is_long
    }
}

impl Question for FileText {
    const NAME: &'static str = "text";
    type Answer = Option<Self>;
}

/// The text that the last commit holds of a file, if it holds the file.
pub struct CommittedText;

impl Question for CommittedText {
    const NAME: &'static str = "committed-text";
    type Answer = Option<String>;
}

/// Git's aliases in the folder that is the subject, by their names in small letters.
pub struct GitAliases;

impl Question for GitAliases {
    const NAME: &'static str = "git-aliases";
    type Answer = BTreeMap<String, String>;
}
