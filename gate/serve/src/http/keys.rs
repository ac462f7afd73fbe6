//! Bearer keys, and the right that each gives.

use std::env::{self, VarError};

use anyhow::{Result, bail, ensure};
use axum::http::header::{AUTHORIZATION, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use blake3::Hash;
use parking_lot::RwLock;
use tallygate_policy::ServeSettings;

use super::refusal::Refusal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    Check,
    Approve,
}

/// Keys are held as hashes, which are of one length and compare in constant time.
#[derive(Clone, Copy, Default)]
struct Pair {
    check: Option<Hash>,
    approve: Option<Hash>,
}

pub(super) struct Keys {
    from_environment: Pair,
    current: RwLock<Pair>,
}

impl Keys {
    pub(super) fn new(policy: &ServeSettings) -> Result<Self> {
        let from_environment = Pair {
            check: variable("TALLYGATE_API_KEY")?,
            approve: variable("TALLYGATE_APPROVER_KEY")?,
        };
        let keys = Self { from_environment, current: RwLock::default() };
        keys.update(policy)?;
        Ok(keys)
    }

    /// Follows the policy. Taking the key for checks out of it does not open the service.
    pub(super) fn update(&self, policy: &ServeSettings) -> Result<()> {
        let in_policy = |key: &Option<String>| hashed(key.as_deref()?);
        let earlier = self.current.read().check;
        let check = self.from_environment.check.or(in_policy(&policy.api_key)).or(earlier);
        let approve = self.from_environment.approve.or(in_policy(&policy.approver_key));
        ensure!(
            check.is_none() || check != approve,
            "the API key and the approver key are the same, so an agent could approve its own calls"
        );
        *self.current.write() = Pair { check, approve };
        Ok(())
    }

    pub(super) fn guard_checks(&self) -> bool {
        self.current.read().check.is_some()
    }

    pub(super) fn admit(&self, headers: &HeaderMap, right: Right) -> Result<(), Refusal> {
        let Pair { check, approve } = *self.current.read();
        let (needed, other, name) = match right {
            Right::Check => (check, approve, "API key"),
            Right::Approve => (approve, check, "approver key"),
        };
        let (status, cause) = match (needed, bearer(headers)) {
            (None, _) if right == Right::Approve => (
                StatusCode::FORBIDDEN,
                "the service has no approver key: set TALLYGATE_APPROVER_KEY".into(),
            ),
            // Any web page can reach loopback through the person's browser.
            (None, _) if headers.contains_key(ORIGIN) => (
                StatusCode::FORBIDDEN,
                "a request from a web page needs a key, and the service has none".into(),
            ),
            (None, _) => return Ok(()),
            (_, None) => (
                StatusCode::UNAUTHORIZED,
                format!("send the {name} as `Authorization: Bearer KEY`"),
            ),
            (_, given) if given == needed => return Ok(()),
            (_, given) if given == other => {
                (StatusCode::FORBIDDEN, format!("this route needs the {name}"))
            }
            _ => (StatusCode::UNAUTHORIZED, "the key is wrong".into()),
        };
        Err(Refusal::new(status, cause))
    }
}

fn variable(name: &str) -> Result<Option<Hash>> {
    match env::var(name) {
        Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8 text"),
        value => Ok(hashed(&value.unwrap_or_default())),
    }
}

fn bearer(headers: &HeaderMap) -> Option<Hash> {
    let (scheme, key) =
        str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    hashed(key).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}

/// A blank key is no key.
fn hashed(key: &str) -> Option<Hash> {
    Some(key.trim()).filter(|key| !key.is_empty()).map(|key| blake3::hash(key.as_bytes()))
}
