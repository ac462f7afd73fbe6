//! The gate: its parts, and the writing of one receipt.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tallygate_core::{ReceiptRef, Time};
use tallygate_policy::{Policy, Source, SyncMode};
use tallygate_receipts::Unreached;

use crate::check::{Audience, Looks};
use crate::policy::sources::Sources;
use crate::{
    ActivePolicy, Entry, Error, FileStore, Flush, Home, Session, Store, Transaction, disk,
};

/// The wait for the lock ends well inside the hook's deadline, so that the error can name the lock.
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(10);
/// How long the flush of any receipt but a decided call's may take. It fits the hook's deadline.
pub(crate) const FLUSH_WAIT: Duration = Duration::from_secs(15);

/// Judges calls and records them. Share one between threads; many may share a home.
pub struct Gate {
    pub(crate) home: Home,
    /// Takes the place of the policy files.
    pub(crate) fixed_policy: Option<Arc<ActivePolicy>>,
    /// The files are read after each call has arrived, so an edit counts at once; compiling is what is saved.
    pub(crate) compiled: Mutex<HashMap<String, Arc<ActivePolicy>>>,
    pub(crate) looks: Looks,
    pub(crate) store: Box<dyn Store>,
    pub(crate) person: String,
    pub(crate) machine: String,
    /// False for a gate that judges calls after the fact.
    pub(crate) acts: bool,
    pub(crate) reads_projects: bool,
    pub(crate) audience: Audience,
    clock: Box<dyn Fn() -> Time + Send + Sync>,
    default_sync: SyncMode,
}

impl Gate {
    /// A gate with the policy files and the log of `home`. Nothing is read until it is used.
    pub fn open(home: Home) -> Self {
        let login = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self {
            fixed_policy: None,
            compiled: Mutex::default(),
            looks: Looks::default(),
            store: Box::new(FileStore::new(&home)),
            person: login.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw())),
            machine: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            acts: true,
            reads_projects: true,
            audience: Audience::Local,
            clock: Box::new(chrono::Utc::now),
            default_sync: SyncMode::Stops,
            home,
        }
    }

    /// Uses `policy` for every call, and reads no policy file.
    #[must_use]
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { fixed_policy: Some(Arc::new(ActivePolicy::fixed(policy))), ..self }
    }

    #[must_use]
    pub fn with_store(self, store: impl Store + 'static) -> Self {
        Self { store: Box::new(store), ..self }
    }
}

#[doc(hidden)]
impl Gate {
    /// Whom receipts name, in the place of the login and the host name.
    #[must_use]
    pub fn with_identity(self, person: impl Into<String>, machine: impl Into<String>) -> Self {
        Self { person: person.into(), machine: machine.into(), ..self }
    }

    /// For calls that are made on other machines: a folder that one names has no policy here.
    #[must_use]
    pub fn without_project_policies(self) -> Self {
        Self { reads_projects: false, ..self }
    }

    /// Words everything for callers who have no terminal on this machine, and may not see its files.
    /// A cause that is kept from them goes to `tell_operator`.
    #[must_use]
    pub fn for_remote_callers(self, tell_operator: fn(&str)) -> Self {
        Self { audience: Audience::Remote(tell_operator), ..self }
    }

    /// Flushes every receipt before its answer, unless the policy sets `receipts.sync`.
    #[must_use]
    pub fn syncing_always(self) -> Self {
        Self { default_sync: SyncMode::Always, ..self }
    }

    /// Takes the time of whatever is not a call or an outcome from `clock`. Those bring their own.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// For calls that are already past: nothing is enforced, whatever the policy says, so nobody
    /// is asked or notified. No shadow policy is decided.
    #[must_use]
    pub fn in_hindsight(self) -> Self {
        Self { acts: false, ..self }
    }

    pub(crate) fn now(&self) -> Time {
        (self.clock)()
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn person(&self) -> &str {
        &self.person
    }

    /// The policy for calls made in `folder`.
    pub fn policy(&self, folder: &str) -> Result<Arc<ActivePolicy>, Error> {
        self.load_policy(self.project_of(folder, None).as_deref())
    }

    /// The policy that judges `call`.
    pub fn policy_for(&self, call: &tallygate_core::Call) -> Result<Arc<ActivePolicy>, Error> {
        let project = self.project_of(call.host_folder(), call.started_in.as_deref());
        self.load_policy(project.as_deref())
    }

    /// The managed and the user's policy, without any project's.
    pub fn own_policy(&self) -> Result<Arc<ActivePolicy>, Error> {
        self.load_policy(None)
    }

    /// The policy files that apply in `folder`, whether or not they load.
    pub fn sources(&self, folder: &str) -> Result<Vec<Source>, Error> {
        Ok(Sources::read(&self.home, self.project_of(folder, None).as_deref())?.list)
    }

    /// Every session on record.
    pub fn sessions(&self) -> Result<Vec<Session>, Error> {
        let mut sessions = self.begin()?.sessions()?;
        sessions.retain(|session| session.pseudonym.is_some());
        Ok(sessions)
    }

    /// Writes down what the log has missed, if anything. It fails while the log cannot be written.
    pub fn record_gap(&self) -> Result<(), Error> {
        self.store.record_gap(Instant::now() + LOCK_WAIT)
    }

    /// Records a client's word that calls ran without a ruling.
    pub fn record_unreached(&self, calls: &Unreached) -> Result<(), Error> {
        self.store.record_unreached(calls, Instant::now() + LOCK_WAIT)
    }

    /// The project whose policy applies.
    pub(crate) fn project_of(&self, cwd: &str, started_in: Option<&str>) -> Option<String> {
        self.reads_projects.then(|| disk::project_root(cwd, started_in, self.home.user_home()))
    }

    pub(crate) fn begin(&self) -> Result<Box<dyn Transaction + '_>, Error> {
        self.store.begin(Instant::now() + LOCK_WAIT)
    }

    pub(crate) fn begin_unshared(&self) -> Result<Box<dyn Transaction + '_>, Error> {
        self.store.begin_unshared(Instant::now() + LOCK_WAIT)
    }

    /// Appends `entry` under its pseudonyms and ends the turn. With `needs_flush`, it is always flushed.
    pub(crate) fn commit(
        &self,
        turn: Box<dyn Transaction + '_>,
        entry: Entry<'_>,
        call: Option<&str>,
        needs_flush: bool,
    ) -> Result<ReceiptRef, Error> {
        let flush_by = Instant::now() + FLUSH_WAIT;
        let (receipt, flush) = self.commit_unflushed(turn, entry, call, needs_flush, flush_by)?;
        flush.map_or(Ok(()), |flush| flush.wait()).map(|()| receipt)
    }

    pub(crate) fn commit_unflushed(
        &self,
        mut turn: Box<dyn Transaction + '_>,
        mut entry: Entry<'_>,
        call: Option<&str>,
        needs_flush: bool,
        flush_by: Instant,
    ) -> Result<(ReceiptRef, Option<Flush>), Error> {
        let key = turn.key()?;
        entry.line.actor = Some(pseudonym(&key, &["actor", &self.person]));
        if let Some(id) = entry.body.session() {
            let session = turn.pseudonym_for(id)?;
            if let Some(call) = call {
                entry.line.call = Some(pseudonym(&key, &[&session, call]));
            }
            entry.line.session = Some(session);
        }
        let chosen = entry.policy.and_then(|policy| policy.settings().receipts.sync);
        let is_synced = needs_flush || chosen.unwrap_or(self.default_sync) == SyncMode::Always;
        let receipt = if is_synced { turn.append_for_sync(&entry) } else { turn.append(&entry) }?;
        let flushes = is_synced || turn.follows_unflushed();
        Ok((receipt, if flushes { turn.sync_later(flush_by)? } else { None }))
    }
}

pub(crate) fn pseudonym(key: &[u8; 32], parts: &[&str]) -> String {
    let hash = blake3::keyed_hash(key, parts.join("\0").as_bytes());
    format!("{:016x}", u64::from_be_bytes(hash.as_bytes().as_chunks().0[0]))
}

pub(crate) fn random() -> Result<[u8; 32], Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}
