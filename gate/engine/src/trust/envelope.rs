//! The record that travels with a piece of text and says where it came from.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tallygate_core::Time;

use super::{Authority, MemoryClass, SCHEMA_VERSION};

/// What the caller knows of a text's origin. It cannot claim an authority.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Provenance {
    /// By default derived from the kind, actor, channel, parent and content.
    pub source_id: Option<String>,
    pub source_kind: String,
    /// By default, the class that the kind of source has.
    pub memory_class: Option<MemoryClass>,
    pub actor: Option<String>,
    pub channel: Option<String>,
    pub parent_source_id: Option<String>,
    pub metadata: Map<String, Value>,
}

/// A text's origin, bound to its content by a hash.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Envelope {
    pub schema_version: u32,
    pub source_id: String,
    pub source_kind: String,
    pub authority: Authority,
    pub memory_class: MemoryClass,
    pub actor: Option<String>,
    pub channel: Option<String>,
    /// SHA-256, in hex.
    pub content_hash: String,
    pub parent_source_id: Option<String>,
    pub created_at: Time,
    pub metadata: Map<String, Value>,
}

impl Provenance {
    pub fn new(source_kind: impl Into<String>) -> Self {
        Self { source_kind: source_kind.into(), ..Self::default() }
    }

    /// The envelope for `content`.
    pub fn seal(self, content: &[u8], created_at: Time) -> Envelope {
        let content_hash = sha256(content);
        let [actor, channel, parent] = [&self.actor, &self.channel, &self.parent_source_id]
            .map(|part| part.as_deref().unwrap_or_default());
        let identity = [&self.source_kind, actor, channel, parent, &content_hash].join("\0");
        let derived = || format!("src_{}", &sha256(identity.as_bytes())[..24]);
        Envelope {
            schema_version: SCHEMA_VERSION,
            source_id: self.source_id.unwrap_or_else(derived),
            authority: Authority::of(&self.source_kind),
            memory_class: self.memory_class.unwrap_or(MemoryClass::of(&self.source_kind)),
            source_kind: self.source_kind,
            actor: self.actor,
            channel: self.channel,
            content_hash,
            parent_source_id: self.parent_source_id,
            created_at,
            metadata: self.metadata,
        }
    }
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_id_follows_from_the_origin_and_a_claimed_authority_is_ignored() {
        let claimed = json!({ "source_kind": "email", "actor": "a", "authority": "trusted_user" });
        let envelope = Provenance::deserialize(claimed).unwrap().seal(b"abc", Time::default());
        assert_eq!(envelope.authority, Authority::UntrustedContent);
        assert!(envelope.content_hash.starts_with("ba7816bf8f01cfea"));
        assert_eq!(envelope.source_id, "src_c873934fe324b5c3aa2fa202");
    }
}
