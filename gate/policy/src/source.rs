//! The text of one policy file.

use tallygate_core::Layer;

/// A policy file that somebody has read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub layer: Layer,
    /// Named in messages. A relative `shadow` starts from its folder.
    pub path: String,
    pub text: String,
    /// For a project's policy: whether the user trusts this exact text, which makes it part of theirs.
    pub trusted: bool,
}

impl Source {
    /// A project's policy starts out untrusted.
    pub fn new(layer: Layer, path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { layer, path: path.into(), text: text.into(), trusted: layer != Layer::Project }
    }
}
