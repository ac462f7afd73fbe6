//! Following the server's answers for a client on stdio, across streams that break and resume.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::exchange::Exchange;
use super::handshake::Handshake;
use super::headers::{JSON, LAST_EVENT, SESSION, has_type};
use super::relay::{Outgoing, RESUME_WITHIN, Relay, Reply};
use super::room::Share;
use crate::mcp::calls::Client;
use crate::mcp::gating::fresh_id;
use crate::mcp::message::on_one_line;
use crate::mcp::stdio::Output;
use crate::tell;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const PING_WITHIN: Duration = Duration::from_secs(5);
/// After so many attempts in a row that bring no event, an answer is given up.
const MAX_FAILURES: u32 = 4;

pub(super) struct Follower {
    pub(super) relay: Arc<Relay>,
    pub(super) client: Arc<Output>,
    pub(super) handshake: Mutex<Handshake>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The client's own `initialize`.
    Greeting,
    /// Its repetition, whose answer the client does not expect.
    Renewal,
    Other,
}

/// How far a stream has been read.
#[derive(Default)]
struct Position {
    last_event: Option<HeaderValue>,
    pause: Option<Duration>,
    failures: u32,
}

impl Follower {
    /// Posts once, and then only ever asks for the rest of the answer.
    pub(super) async fn follow(self: Arc<Self>, mut outgoing: Outgoing, purpose: Purpose) {
        let (exchange, mut position) = (outgoing.exchange.clone(), Position::default());
        let is_request = exchange.conversation.awaits_answer();
        loop {
            let reply = self.fetch(outgoing, purpose, &mut position).await;
            if !is_request && !reply.status.is_success() {
                tell(format_args!("a message was not delivered: {}", reply.cause));
            }
            if !exchange.conversation.awaits_answer() {
                return;
            }
            if position.failures == MAX_FAILURES || position.last_event.is_none() {
                let cause = self.relay.upstream.did("closed the stream, and does not resume it");
                for error in self.relay.give_up(&exchange, None, &cause).await {
                    self.deliver(error.into(), purpose).await;
                }
                return;
            }
            let _ = timeout(position.pause(), exchange.stopped()).await;
            outgoing = self.resumption(exchange.clone(), &position);
        }
    }

    /// Keeps a stream open for what the server says of its own accord, if it offers one.
    pub(super) async fn listen(self: Arc<Self>) {
        let mut position = Position::default();
        loop {
            if let Ok(exchange) =
                self.relay.exchanges.open(Client::default(), &[], Share::default())
            {
                let outgoing = self.resumption(exchange, &position);
                let reply = self.fetch(outgoing, Purpose::Other, &mut position).await;
                // A server that has not yet missed the stream before answers 409.
                let is_passing = reply.status.is_server_error()
                    || matches!(reply.status, StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS);
                if reply.events.is_none() && !is_passing {
                    return;
                }
            }
            sleep(position.pause()).await;
        }
    }

    fn resumption(&self, exchange: Arc<Exchange>, position: &Position) -> Outgoing {
        let mut headers = self.handshake.lock().headers();
        headers.extend(position.last_event.clone().map(|id| (LAST_EVENT, id)));
        Outgoing { exchange, method: Method::GET, headers, body: Vec::new() }
    }

    /// Makes one HTTP request, and gives the client all that comes of it.
    async fn fetch(&self, outgoing: Outgoing, purpose: Purpose, position: &mut Position) -> Reply {
        let is_post = outgoing.method == Method::POST;
        let session = outgoing.headers.get(SESSION).cloned();
        let is_request = is_post && outgoing.exchange.conversation.awaits_answer();
        let (answer, reply) = oneshot::channel();
        tokio::spawn(self.relay.clone().carry(outgoing, answer));
        let mut reply = reply.await.unwrap_or_default();
        position.failures += 1;
        let is_forgotten = is_post && session.is_some() && self.is_forgotten(reply.status).await;
        {
            let mut handshake = self.handshake.lock();
            if is_forgotten {
                handshake.is_expired |= handshake.session == session;
            }
            if is_post && purpose != Purpose::Other {
                handshake.session = reply.headers.get(SESSION).cloned();
            }
        }
        if is_request && reply.is_challenge() {
            tell(format_args!("{}. Give them with --header-from", reply.cause));
        }
        let is_json = reply.status.is_success() && has_type(&reply.headers, JSON);
        if is_request && (reply.errors.is_empty() || is_json && reply.body.starts_with(b"[")) {
            self.deliver(std::mem::take(&mut reply.body), purpose).await;
        }
        for error in reply.errors.drain(..) {
            self.deliver(error.into(), purpose).await;
        }
        while let Some(events) = &mut reply.events
            && let Some(event) = events.recv().await
        {
            position.failures = 0;
            position.pause = event.retry.map(Duration::from_millis).or(position.pause);
            if let Some(id) = event.id {
                position.last_event = id.parse().ok().filter(|_| !id.is_empty());
            }
            if event.kind.is_none_or(|kind| kind == "message" || kind.is_empty()) {
                self.deliver(event.data.unwrap_or_default(), purpose).await;
            }
        }
        reply
    }

    /// Whether the `status` of a POST means that the server no longer knows the session. Many say
    /// so with 400, which only a request that cannot be at fault tells from an ordinary one.
    async fn is_forgotten(&self, status: StatusCode) -> bool {
        if status != StatusCode::BAD_REQUEST {
            return status == StatusCode::NOT_FOUND;
        }
        let headers = self.handshake.lock().headers();
        let ping = json!({ "jsonrpc": "2.0", "id": fresh_id(), "method": "ping" }).to_string();
        let refused = async {
            let mut answer =
                self.relay.upstream.send(Method::POST, headers, ping.into()).await.ok()?;
            let status = answer.status();
            // Some servers take it badly if nobody reads their answer.
            while status.is_success() && answer.chunk().await.ok()?.is_some() {}
            Some(matches!(status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND))
        };
        timeout(PING_WITHIN, refused).await == Ok(Some(true))
    }

    async fn deliver(&self, message: Vec<u8>, purpose: Purpose) {
        if purpose != Purpose::Other {
            self.handshake.lock().hear(&message);
        }
        if purpose == Purpose::Renewal || message.trim_ascii().is_empty() {
            return;
        }
        let (client, mut line) = (self.client.clone(), on_one_line(message));
        line.push(b'\n');
        // As a task, so that a cancellation cannot cut a line in half.
        let _ = tokio::spawn(async move { client.send(&line).await }).await;
    }
}

impl Position {
    /// What the server has asked for, doubled with each failure.
    fn pause(&self) -> Duration {
        let pause = self.pause.unwrap_or(FIRST_PAUSE).max(SHORTEST_PAUSE);
        pause.saturating_mul(2_u32.saturating_pow(self.failures)).min(RESUME_WITHIN / 2)
    }
}
