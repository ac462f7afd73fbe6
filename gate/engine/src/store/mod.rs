//! Where receipts and the state derived from them are kept.

mod batch;
mod bulk;
mod cache;
mod catch_up;
mod file;
mod fold;
mod keeper;
mod memory;
mod pins;
mod records;
mod reserve;
mod running;
pub mod shared;
mod syncer;
#[cfg(test)]
mod tests;
mod tree;
mod unrecorded;

use std::time::Instant;

pub use batch::Flush;
pub use bulk::BulkStore;
pub use file::FileStore;
pub use memory::MemoryStore;
use serde::Serialize;
use tallygate_core::keyed::Totals;
use tallygate_core::pins::Pin;
use tallygate_core::record::{
    ApprovalRecord, CallRecord, ConfigRecord, OutcomeRecord, SessionRecord,
};
use tallygate_core::release::Standing;
use tallygate_core::{Call, ReceiptRef, Ruling, Time};
use tallygate_receipts::{Draft, Kind, Replay, Unreached};

use crate::gate::{pseudonym, random};
use crate::session::is_counted;
use crate::{ActivePolicy, Approval, Error, Session};

/// A place for receipts. The gate's guarantees about budgets and approvals rest on one thing: only
/// one [`Transaction`] is open at a time.
pub trait Store: Send + Sync {
    /// Waits for the turn to write, until `deadline` at the latest.
    fn begin(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error>;

    /// A turn that needs nothing but this gate's own log, and moves no state that replicas share.
    #[doc(hidden)]
    fn begin_unshared(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        self.begin(deadline)
    }

    /// A turn at this gate's own log, which holds its pins even among replicas.
    #[doc(hidden)]
    fn begin_in_log(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        self.begin(deadline)
    }

    /// Whether its state lies with a server, and is locked by [`Transaction::lock_state`] alone.
    #[doc(hidden)]
    fn is_shared(&self) -> bool {
        false
    }

    /// The gate calls this when it could not record a call, so that a gap can be noted later.
    #[doc(hidden)]
    fn missed_call(&self, _cause: &str) {}

    /// Like [`Store::missed_call`], for any event that is not a call.
    #[doc(hidden)]
    fn missed(&self, _what: &str) {}

    /// Writes down what the log has missed, if anything, which shows that it can be written.
    #[doc(hidden)]
    fn record_gap(&self, _deadline: Instant) -> Result<(), Error> {
        Ok(())
    }

    /// Writes down, durably, that a client ran calls without a ruling.
    #[doc(hidden)]
    fn record_unreached(&self, _calls: &Unreached, _deadline: Instant) -> Result<(), Error> {
        Err(Error::Other("this store keeps no gaps".into()))
    }

    /// The gate calls this when a session has ended, which is a good moment to sign the head.
    #[doc(hidden)]
    fn checkpoint(&self, _now: Time) -> Result<(), Error> {
        Ok(())
    }
}

/// One writer's turn. Dropping it ends the turn; what was appended stays.
pub trait Transaction {
    /// A lasting secret, for pseudonyms and for the digests that bind approvals to calls.
    fn key(&mut self) -> Result<[u8; 32], Error>;

    /// The session after every entry appended so far; the default if there is none.
    fn session(&mut self, id: &str) -> Result<Session, Error>;

    fn sessions(&mut self) -> Result<Vec<Session>, Error>;

    /// Says which call the turn is about, before its session is read or locked. That may then lack
    /// its other running calls.
    #[doc(hidden)]
    fn focus_on(&mut self, _call: &Call) {}

    /// Has a session, with its approvals, and the totals under these pseudonyms stay as they are
    /// for the rest of the turn. Where only one turn is open at a time, they do anyway.
    #[doc(hidden)]
    fn lock_state(&mut self, _session: &str, _keys: &[String]) -> Result<(), Error> {
        Ok(())
    }

    /// The id of the state that it shares with other replicas.
    #[doc(hidden)]
    fn shared_state(&self) -> Option<String> {
        None
    }

    /// The totals under these pseudonyms, over all sessions.
    #[doc(hidden)]
    fn totals(&mut self, keys: &[String]) -> Result<Totals, Error> {
        Ok(totals_in(&self.sessions()?, keys))
    }

    /// The approval with this id of its own.
    #[doc(hidden)]
    fn approval(&mut self, id: &str) -> Result<Option<Approval>, Error> {
        Ok(self.approvals(None)?.into_iter().rfind(|approval| approval.id == id))
    }

    /// Like [`Transaction::session`], but it need not hold the approvals, of which there may be many.
    #[doc(hidden)]
    fn session_without_approvals(&mut self, id: &str) -> Result<Session, Error> {
        self.session(id)
    }

    /// At least the approvals that have this digest, or under which the call's id was sent.
    #[doc(hidden)]
    fn approvals_for(&mut self, call: &Call, _digest: &str) -> Result<Vec<Approval>, Error> {
        Ok(self.session(&call.session)?.approvals.0)
    }

    /// Every approval, or at least those that are open at some time. The oldest comes first.
    #[doc(hidden)]
    fn approvals(&mut self, _open_at: Option<Time>) -> Result<Vec<Approval>, Error> {
        let sessions = self.sessions()?.into_iter();
        let mut all: Vec<Approval> = sessions.flat_map(|session| session.approvals.0).collect();
        all.sort_by_key(|approval| approval.staged);
        Ok(all)
    }

    /// What the chain calls a session, or is to call one that has no receipt yet.
    #[doc(hidden)]
    fn pseudonym_for(&mut self, id: &str) -> Result<String, Error> {
        self.session(id)?.pseudonym.map_or_else(|| Ok(pseudonym(&random()?, &[])), Ok)
    }

    /// Whether it is certain that no change of policy was recorded since `moment`, by anyone. That
    /// spares a check from reading the policy again.
    #[doc(hidden)]
    fn is_undisturbed_since(&self, _moment: Instant) -> bool {
        false
    }

    /// Whether the latest receipt of a release says this. A store that cannot tell is given none.
    #[doc(hidden)]
    fn has_recorded(&mut self, _release: &Standing) -> Result<bool, Error> {
        Ok(true)
    }

    /// The pin of an MCP server's tool, which is blank if it has none.
    #[doc(hidden)]
    fn pin(&mut self, _server: &str, _tool: &str) -> Result<Pin, Error> {
        Err(keeps_no_pins())
    }

    /// Every pin, by server and tool.
    #[doc(hidden)]
    fn pins(&mut self) -> Result<Vec<Pin>, Error> {
        Err(keeps_no_pins())
    }

    /// Records the entry, and folds it into its session with [`Session::apply`].
    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error>;

    /// Like [`Transaction::append`], just before the turn is synced. The write may wait until then.
    #[doc(hidden)]
    fn append_for_sync(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        self.append(entry)
    }

    /// Whether earlier turns still wait for their flush. This one shares their fate, so it must too.
    #[doc(hidden)]
    fn follows_unflushed(&self) -> bool {
        false
    }

    /// Ends the turn, and returns once what was appended would survive a power cut. If that fails,
    /// the call is stopped, so the store must take back what was appended.
    fn sync(self: Box<Self>) -> Result<(), Error>;

    /// Like [`Transaction::sync`], but it may leave the waiting, until `deadline`, to the caller.
    #[doc(hidden)]
    fn sync_later(self: Box<Self>, _deadline: Instant) -> Result<Option<Flush>, Error> {
        self.sync().map(|()| None)
    }
}

fn keeps_no_pins() -> Error {
    Error::Other("this store keeps no pins".into())
}

fn totals_in<'s>(sessions: impl IntoIterator<Item = &'s Session>, keys: &[String]) -> Totals {
    let mut all = Totals::default();
    for Session { keyed, .. } in sessions {
        all.lost_at = all.lost_at.max(keyed.lost_at);
        for (key, window) in keys.iter().filter_map(|key| keyed.windows.get_key_value(key)) {
            all.windows.entry(key.clone()).or_default().absorb(window);
        }
    }
    all
}

/// One receipt, before it has its place in the chain.
#[non_exhaustive]
pub struct Entry<'a> {
    pub line: Draft,
    pub body: Body,
    /// The policy that `line` names, whose snapshot replay will need.
    #[doc(hidden)]
    pub policy: Option<&'a ActivePolicy>,
    /// The shadow policy that the body names.
    #[doc(hidden)]
    pub shadow: Option<&'a ActivePolicy>,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(body: Body, at: Time, policy: Option<&'a ActivePolicy>) -> Self {
        let mut line = Draft::new(body.kind(), at);
        line.policy = policy.map(|policy| policy.hash().to_owned());
        line.mode = policy.map(|policy| policy.settings().mode);
        line.tool = body
            .tool()
            .filter(|tool| policy.is_some_and(|p| p.is_known_tool(tool)))
            .map(str::to_owned);
        Self { line, body, policy, shadow: None }
    }

    pub(crate) fn of_call(
        record: CallRecord,
        ruling: &Ruling,
        policy: Option<&'a ActivePolicy>,
    ) -> Self {
        let (at, rules) =
            (record.call.at, record.decision.rules().into_iter().map(str::to_owned).collect());
        // What replicas count does not rest on this log's bodies.
        let counted = is_counted(&record, ruling.effect) && record.shared_state.is_none();
        let mut entry = Self::new(Body::Call(Box::new(record)), at, policy);
        let line = &mut entry.line;
        (line.mode, line.verdict, line.effect) =
            (Some(ruling.mode), Some(ruling.verdict), Some(ruling.effect));
        (line.rules, line.replay, line.counted) = (rules, Some(Replay::Exact), counted);
        entry
    }
}

/// The erasable part of a receipt.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "Stores of their own match on these types")]
pub enum Body {
    Call(Box<CallRecord>),
    Outcome(OutcomeRecord),
    Approval(ApprovalRecord),
    Config(ConfigRecord),
    Session(SessionRecord),
}

impl Body {
    /// The host's id of the session that it belongs to.
    pub fn session(&self) -> Option<&str> {
        match self {
            Self::Call(record) => Some(&record.call.session),
            Self::Outcome(record) => Some(&record.session),
            Self::Approval(record) => Some(&record.session),
            Self::Session(record) => Some(&record.session),
            Self::Config(record) => Some(&record.overriding.as_ref()?.session),
        }
    }

    fn tool(&self) -> Option<&str> {
        match self {
            Self::Call(record) => Some(&record.call.tool),
            Self::Outcome(record) => Some(&record.tool),
            _ => None,
        }
    }

    fn kind(&self) -> Kind {
        match self {
            Self::Call(_) => Kind::Call,
            Self::Outcome(_) => Kind::Outcome,
            Self::Approval(_) => Kind::Approval,
            Self::Config(_) => Kind::Config,
            Self::Session(_) => Kind::Session,
        }
    }

    fn parse(kind: Kind, bytes: &[u8]) -> Option<Self> {
        let body = match kind {
            Kind::Call => serde_json::from_slice(bytes).map(Self::Call),
            Kind::Outcome => serde_json::from_slice(bytes).map(Self::Outcome),
            Kind::Approval => serde_json::from_slice(bytes).map(Self::Approval),
            Kind::Config => serde_json::from_slice(bytes).map(Self::Config),
            Kind::Session => serde_json::from_slice(bytes).map(Self::Session),
            _ => return None,
        };
        body.ok()
    }
}
