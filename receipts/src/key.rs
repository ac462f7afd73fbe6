//! Ed25519 keys, spelled as C2SP signed notes spell them: `name+id+base64`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};
use tallygate_core::text;

use crate::error::{Error, Result, if_found};
use crate::files::{self, Pending};

const ED25519: u8 = 1;
/// Hex digits follow it in the name of a key that signs checkpoints.
const LOG_PREFIX: &str = "tallygate-";
const RELEASE_PREFIX: &str = "tallygate-release-";
const COLLECTOR_PREFIX: &str = "tallygate-collector-";
pub(crate) const PRIVATE: &str = "PRIVATE+KEY+";

/// What a key signs, as its name says. No key is accepted in another role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A log's checkpoints.
    Machine,
    /// A fleet's daily digests and its bundles.
    Collector,
    /// A fleet's policies.
    Releaser,
}

/// The key that checks signatures. It prints and parses as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    name: String,
    key: VerifyingKey,
}

impl PublicKey {
    /// The public half of the signing key in `file`, if there is such a file.
    pub fn of_signing_key(file: &Path) -> Result<Option<Self>> {
        Ok(if_found(SigningKey::read(file))?.map(|key| key.public()))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `NAME+ID`, by which other files refer to it. Names alone would collide in a large fleet.
    pub fn label(&self) -> String {
        format!("{}+{:08x}", self.name, u32::from_be_bytes(self.id()))
    }

    pub fn has_label(&self, label: &str) -> bool {
        label.starts_with(&self.name) && label == self.label()
    }

    pub fn role(&self) -> Role {
        match &self.name {
            name if name.starts_with(COLLECTOR_PREFIX) => Role::Collector,
            name if name.starts_with(RELEASE_PREFIX) => Role::Releaser,
            _ => Role::Machine,
        }
    }

    pub(crate) fn is_of_a_log(&self) -> bool {
        self.name.strip_prefix(LOG_PREFIX).is_some_and(|rest| u32::from_str_radix(rest, 16).is_ok())
    }

    pub(crate) fn id(&self) -> [u8; 4] {
        let digest =
            Sha256::digest([self.name.as_bytes(), b"\n", &[ED25519], self.key.as_bytes()].concat());
        [digest[0], digest[1], digest[2], digest[3]]
    }

    pub(crate) fn signed(&self, text: &str, signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.key.verify_strict(text.as_bytes(), &signature).is_ok())
    }

    fn spell(&self, material: &[u8; 32]) -> String {
        let encoded = BASE64.encode([&[ED25519], &material[..]].concat());
        format!("{}+{encoded}", self.label())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(self.key.as_bytes()))
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    /// Also takes a signing key, and keeps its public half.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.starts_with(PRIVATE) {
            return Ok(SigningKey::parse(text)?.public());
        }
        let (name, id, material) = split(text)?;
        let key = VerifyingKey::from_bytes(&material)
            .map_err(|_| Error::BadKey("it is no Ed25519 key"))?;
        let key = Self { name, key };
        (key.id() == id).then_some(key).ok_or(Error::BadKey("its id does not match its key"))
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

pub struct SigningKey {
    name: String,
    key: ed25519_dalek::SigningKey,
}

impl SigningKey {
    pub(crate) fn read_or_make(file: &Path) -> Result<Self> {
        Self::make(Role::Machine, file)
    }

    /// Keeps a key that is in `file` already.
    pub fn make(role: Role, file: &Path) -> Result<Self> {
        if let Some(key) = if_found(Self::read(file))? {
            return Ok(key);
        }
        let prefix = match role {
            Role::Machine => LOG_PREFIX,
            Role::Collector => COLLECTOR_PREFIX,
            Role::Releaser => RELEASE_PREFIX,
        };
        let seed = files::random()?;
        let name = format!("{prefix}{}", files::random_hex::<4>()?);
        let made = Self { name, key: ed25519_dalek::SigningKey::from_bytes(&seed) };
        let text = format!("{PRIVATE}{}\n", made.public().spell(&seed));
        // Of two processes that make a key at once, both use the first.
        files::put(file, text.as_bytes(), Pending::offer)?;
        Self::read(file)
    }

    pub fn public(&self) -> PublicKey {
        PublicKey { name: self.name.clone(), key: self.key.verifying_key() }
    }

    pub(crate) fn sign(&self, text: &str) -> [u8; 64] {
        self.key.sign(text.as_bytes()).to_bytes()
    }

    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(text::plain(&text::decode(&files::read(file)?).0).trim())
    }

    fn parse(text: &str) -> Result<Self> {
        let text = text.strip_prefix(PRIVATE);
        let text = text.ok_or(Error::BadKey("a signing key starts with PRIVATE+KEY"))?;
        let (name, id, seed) = split(text)?;
        let key = Self { name, key: ed25519_dalek::SigningKey::from_bytes(&seed) };
        (key.public().id() == id).then_some(key).ok_or(Error::BadKey("the signing key is damaged"))
    }
}

fn split(text: &str) -> Result<(String, [u8; 4], [u8; 32])> {
    let parts = || {
        let (name, rest) = text.split_once('+')?;
        let (id, encoded) = rest.split_once('+')?;
        let material = BASE64.decode(encoded).ok()?.strip_prefix(&[ED25519])?.try_into().ok()?;
        Some((name.to_owned(), u32::from_str_radix(id, 16).ok()?.to_be_bytes(), material))
    };
    parts().ok_or(Error::BadKey("expected one line of the form name+id+base64"))
}
