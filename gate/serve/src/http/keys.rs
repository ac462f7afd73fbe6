//! Admitting a request by its bearer key: one of the two shared keys, or a named one.

use std::env::{self, VarError};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow, bail, ensure};
use axum::http::header::{AUTHORIZATION, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use blake3::Hash;
use chrono::Utc;
use parking_lot::RwLock;
use tallygate_engine::Home;
use tallygate_policy::ServeSettings;

use super::refusal::Refusal;
use crate::keys::{
    Holder, Loaded, Location, Role, Status, WatchedFile, hashed, holds_secret, seen,
};

/// What a route asks of a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    Check,
    Approve,
    /// A key of either role will do.
    Either,
}

/// The two shared keys.
#[derive(Clone, Copy, Default)]
struct Pair {
    check: Option<Hash>,
    approve: Option<Hash>,
}

pub(super) struct Keys {
    from_environment: Pair,
    shared: RwLock<Pair>,
    file: WatchedFile,
    /// Once it is set, nothing that happens to the file opens the service.
    has_had_file: AtomicBool,
}

impl Keys {
    pub(super) fn new(policy: &ServeSettings, location: Location, home: &Home) -> Result<Self> {
        let from_environment = Pair {
            check: variable("TALLYGATE_API_KEY")?,
            approve: variable("TALLYGATE_APPROVER_KEY")?,
        };
        let keys = Self {
            from_environment,
            shared: RwLock::default(),
            file: WatchedFile::new(location),
            has_had_file: seen::path(home).exists().into(),
        };
        keys.update(policy)?;
        keys.named().map_err(|cause| anyhow!(cause))?;
        Ok(keys)
    }

    /// Follows the policy. Taking the key for checks out of it does not open the service.
    pub(super) fn update(&self, policy: &ServeSettings) -> Result<()> {
        let in_policy = |key: &Option<String>| hashed(key.as_deref()?);
        let earlier = self.shared.read().check;
        let check = self.from_environment.check.or(in_policy(&policy.api_key)).or(earlier);
        let approve = self.from_environment.approve.or(in_policy(&policy.approver_key));
        ensure!(
            check.is_none() || check != approve,
            "the API key and the approver key are the same, so an agent could approve its own calls"
        );
        *self.shared.write() = Pair { check, approve };
        Ok(())
    }

    /// The named keys as they are now.
    pub(super) fn named(&self) -> Loaded {
        let loaded = self.file.current();
        if !matches!(loaded, Ok(None)) {
            self.has_had_file.store(true, Ordering::SeqCst);
        }
        loaded
    }

    pub(super) fn location(&self) -> &Location {
        &self.file.location
    }

    pub(super) fn has_had_file(&self) -> bool {
        self.has_had_file.load(Ordering::SeqCst)
    }

    pub(super) fn guard_checks(&self) -> bool {
        self.shared.read().check.is_some() || self.has_had_file()
    }

    /// Who holds the request's key, if that gives `right`. A request that waits can ask again.
    pub(super) fn admit(&self, headers: &HeaderMap, right: Right) -> Result<Arc<Holder>, Refusal> {
        let forbidden = |cause: &str| Err(Refusal::new(StatusCode::FORBIDDEN, cause));
        let holder = self.holder_of(bearer(headers).unwrap_or_default());
        let role = holder.as_ref().ok().map(|holder| holder.role);
        match (right, role) {
            (Right::Check | Right::Either, Some(Role::Caller))
            | (Right::Approve | Right::Either, Some(Role::Approver)) => holder,
            (Right::Approve, _) if self.shared.read().approve.is_none() && !self.has_had_file() => {
                forbidden(
                    "the service has no approver key: it needs a named one, or TALLYGATE_APPROVER_KEY",
                )
            }
            (Right::Approve, Some(_)) => forbidden("this route needs an approver key"),
            (Right::Approve, None) => holder,
            // Any web page can reach loopback through the person's browser.
            _ if !self.guard_checks() && headers.contains_key(ORIGIN) => {
                forbidden("a request from a web page needs a key, and the service has none")
            }
            _ if !self.guard_checks() => Ok(Arc::new(Holder::unnamed(Role::Caller))),
            (_, Some(_)) => forbidden("this route needs the API key, or a caller's key"),
            (_, None) => holder,
        }
    }

    fn holder_of(&self, secret: &str) -> Result<Arc<Holder>, Refusal> {
        let refused = |cause: &str| Err(Refusal::new(StatusCode::UNAUTHORIZED, cause));
        let (named, shared) = (self.named(), *self.shared.read());
        let Some(hash) = hashed(secret) else {
            return refused("send a key as `Authorization: Bearer KEY`");
        };
        // Clients read TALLYGATE_API_KEY too, so a named key may stand there. It gains nothing by that.
        let is = |shared: Option<Hash>| shared == Some(hash) && !holds_secret(secret);
        let key = named.as_ref().ok().and_then(|file| file.as_ref()?.find(&hash));
        match key.map(|key| (key, key.status(Utc::now()))) {
            Some((key, Status::Active)) => Ok(key.holder.clone()),
            Some((_, status)) => refused(&format!("the key is {status}")),
            None if is(shared.check) => Ok(Arc::new(Holder::unnamed(Role::Caller))),
            None if is(shared.approve) => Ok(Arc::new(Holder::unnamed(Role::Approver))),
            None if named.is_err() => refused("the service cannot use its key file just now"),
            None => refused("the key is wrong"),
        }
    }
}

fn variable(name: &str) -> Result<Option<Hash>> {
    match env::var(name) {
        Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8 text"),
        value => Ok(hashed(&value.unwrap_or_default())),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) =
        str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(key)
}
