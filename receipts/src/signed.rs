//! The C2SP signed-note envelope, which checkpoints and a fleet's releases share. Each has a first
//! line of its own, so that one can never pass for the other.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::key::{PublicKey, SigningKey};

const SIGNATURE: &str = "— ";
/// As many as C2SP asks every verifier to take. Checking one means hashing the whole text.
const MAX_SIGNATURES: usize = 16;

/// Lines of text with their signatures. It prints as its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signed {
    /// What was signed, exactly.
    text: String,
    /// Each signer's name, and its key id followed by its signature.
    signatures: Vec<(String, Vec<u8>)>,
}

impl Signed {
    /// Each line of `text` must end in an LF.
    pub fn new(text: String, key: &SigningKey) -> Self {
        let public = key.public();
        let signature = [&public.id()[..], &key.sign(&text)].concat();
        Self { text, signatures: vec![(public.name().to_owned(), signature)] }
    }

    /// Takes a note that went through mail or an editor too: no line of one has spaces around it.
    /// Whatever follows the first `lines` lines must be signatures, and one at least. The error says why not.
    pub fn parse(note: &str, lines: usize) -> Result<Self, &'static str> {
        let mut all = lines_of(note);
        let text = all.by_ref().take(lines).flat_map(|line| [line, "\n"]).collect();
        let signatures: Option<Vec<_>> = all.by_ref().take(MAX_SIGNATURES).map(signature).collect();
        let signatures = signatures.filter(|signatures| !signatures.is_empty());
        let signatures = signatures.ok_or("its signature is missing or unreadable")?;
        match all.next() {
            Some(_) => Err("it has more than 16 signatures"),
            None => Ok(Self { text, signatures }),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.claims_of(key).any(|signature| key.signed(&self.text, signature))
    }

    /// Whether a signature says that it is by `key`, rightly or not.
    pub fn names(&self, key: &PublicKey) -> bool {
        self.claims_of(key).next().is_some()
    }

    fn claims_of(&self, key: &PublicKey) -> impl Iterator<Item = &[u8]> {
        let named = self.signatures.iter().filter(move |(name, _)| name == key.name());
        named.filter_map(move |(_, bytes)| bytes.strip_prefix(&key.id()))
    }
}

impl fmt::Display for Signed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        let mut signatures = self.signatures.iter();
        signatures
            .try_for_each(|(name, bytes)| writeln!(f, "{SIGNATURE}{name} {}", BASE64.encode(bytes)))
    }
}

pub(crate) fn lines_of(note: &str) -> impl Iterator<Item = &str> {
    note.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}

fn signature(line: &str) -> Option<(String, Vec<u8>)> {
    let (name, encoded) = line.strip_prefix(SIGNATURE)?.split_once(' ')?;
    Some((name.to_owned(), BASE64.decode(encoded).ok()?))
}
