//! Named keys: the file that holds their hashes, and the commands that change it.

pub(crate) mod command;
mod edit;
mod file;
pub(crate) mod seen;
mod watched;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;
use std::sync::Arc;

use blake3::Hash;
pub(crate) use edit::replace;
use tallygate_core::Time;
use tallygate_engine::Home;
use tallygate_engine::internal::SERVICE_KEY_PREFIX;
pub(crate) use watched::{Loaded, WatchedFile};

tallygate_core::words! {
    /// What a key may do. No key may do both, or an agent could approve its own calls.
    pub(crate) enum Role {
        Caller => "caller",
        Approver => "approver",
    }
}

/// Whoever sent a request, as far as its key tells.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Holder {
    /// `None` for the two shared keys, and on a service without keys.
    pub(crate) name: Option<String>,
    pub(crate) role: Role,
    /// The fields of `platform` that the key fixes.
    pub(crate) platform: BTreeMap<String, String>,
}

impl Holder {
    pub(crate) fn unnamed(role: Role) -> Self {
        Self { name: None, role, platform: BTreeMap::new() }
    }
}

/// One entry of the key file.
pub(crate) struct Key {
    id: String,
    pub(crate) holder: Arc<Holder>,
    added: Option<Time>,
    expires: Option<Time>,
    revoked: Option<Time>,
    /// A revoked key needs none.
    hash: Option<Hash>,
}

tallygate_core::words! {
    pub(crate) enum Status {
        Active => "active",
        Expired => "expired",
        Revoked => "revoked",
    }
}

impl Key {
    fn name(&self) -> &str {
        self.holder.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn status(&self, now: Time) -> Status {
        match (self.revoked, self.expires) {
            (Some(_), _) => Status::Revoked,
            (_, Some(expires)) if expires <= now => Status::Expired,
            _ => Status::Active,
        }
    }
}

/// All that the key permits, on one line.
impl Display for Key {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "key {} of the {} {}", self.id, self.holder.role, self.name())?;
        self.holder.platform.iter().try_for_each(|(name, value)| write!(f, ", {name}={value}"))?;
        self.expires.map_or(Ok(()), |expires| write!(f, ", until {}", file::written(expires)))
    }
}

/// Where the key file is.
#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) path: PathBuf,
    /// Whether `--keys` names it. It must then exist.
    is_named: bool,
}

impl Location {
    pub(crate) fn of(named: Option<PathBuf>, home: &Home) -> Self {
        let in_environment = || std::env::var_os("TALLYGATE_KEYS").filter(|it| !it.is_empty());
        match named.or_else(|| in_environment().map(PathBuf::from)) {
            Some(path) => Self { path, is_named: true },
            None => Self { path: home.dir().join("keys.toml"), is_named: false },
        }
    }
}

/// A blank key is no key. Hashes are of one length, and compare in constant time.
pub(crate) fn hashed(secret: &str) -> Option<Hash> {
    Some(secret.trim()).filter(|it| !it.is_empty()).map(|it| blake3::hash(it.as_bytes()))
}

/// Whether `text` holds the secret of a named key.
pub(crate) fn holds_secret(text: &str) -> bool {
    let mut tails = text.split(SERVICE_KEY_PREFIX).skip(1);
    tails.any(|tail| tail.get(..2 * blake3::OUT_LEN).is_some_and(|hex| Hash::from_hex(hex).is_ok()))
}
