//! The text of one policy file.

use std::io::{self, Read};

use tallygate_core::{Layer, text};

use crate::document::{Data, Item};

/// The keys whose text is only shown to people, so that a stray byte in it changes no verdict.
const PROSE: [&str; 8] =
    ["reason", "remedy", "description", "note", "name", "owner", "approver", "principal"];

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
    #[doc(hidden)]
    pub const MAX_BYTES: u64 = 4 << 20;

    /// A project's policy starts out untrusted.
    pub fn new(layer: Layer, path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { layer, path: path.into(), text: text.into(), trusted: layer != Layer::Project }
    }

    /// Takes a policy from `file`, however an editor saved it.
    #[doc(hidden)]
    pub fn read(layer: Layer, path: impl Into<String>, file: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", Self::MAX_BYTES >> 20)));
        }
        let (text, has_strays) = text::decode(&bytes);
        if text.contains('\0') {
            return Err(io::Error::other("it holds NUL bytes; save it as UTF-8"));
        }
        if let Some(line) = has_strays.then(|| line_of_harmful_stray(&text)).flatten() {
            return Err(io::Error::other(format!("line {line} is not UTF-8; save it as UTF-8")));
        }
        Ok(Self::new(layer, path, text))
    }
}

/// A path or a name with a lost character would never match, and so would silence its rule.
fn line_of_harmful_stray(text: &str) -> Option<usize> {
    let text = text::plain(text);
    let offset = first_stray(&Item::parse(0, &text).0)?;
    Some(text.get(..offset)?.matches('\n').count() + 1)
}

fn first_stray(item: &Item) -> Option<usize> {
    let has_stray = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    match &item.data {
        Data::Text(text) => has_stray(text).then_some(item.span.start),
        Data::List(items) => items.iter().find_map(first_stray),
        _ => item.entries().filter(|(key, _)| !PROSE.contains(key)).find_map(|(key, item)| {
            has_stray(key).then_some(item.key_span.start).or_else(|| first_stray(item))
        }),
    }
}
