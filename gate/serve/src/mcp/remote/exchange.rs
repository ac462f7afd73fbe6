//! What a client has sent in one HTTP request, from then until all of it is answered.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use blake3::Hash;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use super::room::{Share, places};
use crate::mcp::calls::Client;
use crate::mcp::conversation::Conversation;
use crate::mcp::message::Message;

/// A client resumes from the last event that it has read, which need not be the last one sent.
const MAX_EVENT_IDS: usize = 256;

pub(super) struct Exchange {
    pub(super) conversation: Conversation,
    event_ids: Mutex<VecDeque<Hash>>,
    /// Counts its readers. A stream that resumes it takes over from the one before.
    turn: watch::Sender<u64>,
    is_stopping: watch::Receiver<bool>,
    _awaited: Option<watch::Receiver<()>>,
    _share: Share,
}

/// The open exchanges. Each holds a receiver of these channels, which close when the last one ends.
#[derive(Default)]
pub(super) struct Exchanges {
    open: Mutex<Vec<Weak<Exchange>>>,
    is_stopping: watch::Sender<bool>,
    /// Held by those that end by themselves, as a subscription does not.
    awaited: watch::Sender<()>,
}

impl Exchanges {
    /// Without `messages` it is a stream that only listens.
    pub(super) fn open(
        &self,
        client: Client,
        messages: &[Message<'_>],
        share: Share,
    ) -> Result<Arc<Exchange>, String> {
        let mut open = self.open.lock();
        open.retain(|exchange| exchange.strong_count() > 0);
        // A cancellation, or an answer to the server, must get through to free a place.
        let is_brief = !messages.is_empty() && messages.iter().all(|it| it.request_id().is_none());
        let places = places();
        if open.len() >= places + if is_brief { places / 4 } else { 0 } {
            return Err(format!("{places} requests are already open"));
        }
        if *self.is_stopping.borrow() {
            return Err("the proxy is stopping".into());
        }
        let ends = |it: &Message<'_>| it.text("method").as_deref() != Some("subscriptions/listen");
        let exchange = Arc::new(Exchange {
            conversation: Conversation::with(client),
            event_ids: Mutex::default(),
            turn: watch::Sender::default(),
            is_stopping: self.is_stopping.subscribe(),
            _awaited: messages.iter().any(ends).then(|| self.awaited.subscribe()),
            _share: share,
        });
        open.push(Arc::downgrade(&exchange));
        Ok(exchange)
    }

    /// The exchanges that are surely this client's own. Without a session, nothing shows that.
    pub(super) fn in_session_of(&self, client: Client) -> Vec<Arc<Exchange>> {
        self.matching(|it| {
            client.session.is_some() && it.conversation.client.session == client.session
        })
    }

    /// The exchange whose stream had the event with this `id`.
    pub(super) fn resumed_by(&self, client: Client, id: &[u8]) -> Option<Arc<Exchange>> {
        let id = blake3::hash(id);
        let found = self.matching(|exchange| {
            let owner = exchange.conversation.client;
            (owner == client || owner.session.is_some() && owner.session == client.session)
                && exchange.event_ids.lock().contains(&id)
        });
        // An answer that may be another client's is not taken for an outcome.
        <[_; 1]>::try_from(found).ok().map(|[exchange]| exchange)
    }

    /// Waits for the answers that are due.
    pub(super) async fn settle(&self, patience: Duration) {
        let _ = timeout(patience, self.awaited.closed()).await;
    }

    /// Breaks off all exchanges, and waits until they have been recorded.
    pub(super) async fn stop(&self, patience: Duration) {
        self.is_stopping.send_replace(true);
        let _ = timeout(patience, self.is_stopping.closed()).await;
    }

    fn matching(&self, is_meant: impl Fn(&Exchange) -> bool) -> Vec<Arc<Exchange>> {
        self.open.lock().iter().filter_map(Weak::upgrade).filter(|it| is_meant(it)).collect()
    }
}

impl Exchange {
    pub(super) async fn stopped(&self) {
        let _ = self.is_stopping.clone().wait_for(|is_stopping| *is_stopping).await;
    }

    pub(super) fn note_event(&self, id: &str) {
        let mut ids = self.event_ids.lock();
        ids.truncate(MAX_EVENT_IDS - 1);
        ids.push_front(blake3::hash(id.as_bytes()));
    }

    pub(super) fn is_resumable(&self) -> bool {
        !self.event_ids.lock().is_empty()
    }

    /// Relieves the reader before, and gives the number of the new one.
    pub(super) fn take_turn(&self) -> u64 {
        let mut own = 0;
        self.turn.send_modify(|turn| {
            *turn += 1;
            own = *turn;
        });
        own
    }

    pub(super) async fn relieved(&self, own: u64) {
        let _ = self.turn.subscribe().wait_for(|turn| *turn != own).await;
    }
}
