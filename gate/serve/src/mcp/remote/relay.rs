//! Carrying one request to the server, and its answer past the gate.
//!
//! Whatever the client, the server or a signal does, each call that was let through is accounted for.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tallygate_hosts::read_json;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::cut::{Cut, unless_cut};
use super::events::Event;
use super::exchange::{Exchange, Exchanges};
use super::headers::{EVENT_STREAM, has_type, is_stateless, passing};
use super::room::Share;
use super::upstream::Upstream;
use crate::mcp::gating::Gating;
use crate::mcp::message::{INTERNAL_ERROR, error, no_answer, on_one_line, response};

/// How long a client has to resume a stream that was closed before its answer.
pub(super) const RESUME_WITHIN: Duration = Duration::from_secs(120);

pub(super) struct Relay {
    pub(super) gating: Gating,
    pub(super) upstream: Upstream,
    pub(super) exchanges: Exchanges,
}

/// A request whose messages have been screened.
pub(super) struct Outgoing {
    pub(super) exchange: Arc<Exchange>,
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

/// Dropping it closes the stream from the server.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
    pub(super) events: Option<mpsc::Receiver<Event>>,
    /// An error response for each request that `body` leaves unanswered.
    pub(super) errors: Vec<String>,
    /// What went wrong, if the status is no success.
    pub(super) cause: String,
}

impl Relay {
    pub(super) fn new(gating: Gating, upstream: Upstream) -> Self {
        Self { gating, upstream, exchanges: Exchanges::default() }
    }

    /// Sends it once. Run this as a task, and drop the receiver of `client` to cancel it.
    pub(super) async fn carry(
        self: Arc<Self>,
        outgoing: Outgoing,
        mut client: oneshot::Sender<Reply>,
    ) {
        let Outgoing { exchange, method, headers, body } = outgoing;
        let (turn, can_resume) = (exchange.take_turn(), !is_stateless(&headers));
        let sent = async { self.upstream.send(method, headers, body).await.map_err(Cut::Passing) };
        match unless_cut(&exchange, client.closed(), sent).await {
            Ok(answer)
                if answer.status().is_success() && has_type(answer.headers(), EVENT_STREAM) =>
            {
                let (events, receiver) = mpsc::channel(1);
                let _ = client.send(Reply { events: Some(receiver), ..Reply::to(&answer) });
                self.stream(&exchange, answer, events, can_resume).await;
            }
            answer => {
                let whole = async { self.read_whole(answer?).await };
                let reply = match unless_cut(&exchange, client.closed(), whole).await {
                    Ok(reply) => self.conclude(&exchange, reply).await,
                    Err(cut) => Reply {
                        status: StatusCode::BAD_GATEWAY,
                        errors: self.break_off(&exchange, &cut).await,
                        cause: cut.cause().into(),
                        ..Reply::default()
                    },
                };
                let _ = client.send(reply);
            }
        }
        if exchange.conversation.awaits_answer() {
            tokio::select! {
                biased;
                () = exchange.relieved(turn) => return,
                () = exchange.stopped() => {}
                () = sleep(RESUME_WITHIN) => {}
            }
            self.give_up(&exchange, None, "the stream was closed, and not resumed").await;
        }
    }

    /// Stops waiting for the request with this `id`, or for all, and gives an error response for each.
    pub(super) async fn give_up(
        &self,
        exchange: &Exchange,
        id: Option<&Value>,
        cause: &str,
    ) -> Vec<String> {
        self.give_up_with(exchange, id, &no_answer(cause)).await
    }

    async fn give_up_with(
        &self,
        exchange: &Exchange,
        id: Option<&Value>,
        error: &Value,
    ) -> Vec<String> {
        let (ids, requests) = exchange.conversation.withdraw(id);
        if !ids.is_empty() && !exchange.conversation.awaits_answer() {
            // Nobody need wait any longer for it to be resumed.
            exchange.take_turn();
        }
        self.gating.give_up(requests, error).await;
        responses(&ids, error)
    }

    /// Gives up what is open, unless the client can still resume it.
    pub(super) async fn break_off(&self, exchange: &Exchange, cut: &Cut) -> Vec<String> {
        match cut {
            Cut::Passing(_) if exchange.is_resumable() => Vec::new(),
            cut => self.give_up(exchange, None, cut.cause()).await,
        }
    }

    async fn read_whole(&self, mut answer: Response) -> Result<Reply, Cut> {
        let (mut reply, mut share) = (Reply::to(&answer), Share::default());
        while let Some(chunk) = answer.chunk().await.map_err(|error| self.broken(error))? {
            share.resize(reply.body.len() + chunk.len())?;
            reply.body.extend_from_slice(&chunk);
        }
        Ok(reply)
    }

    /// Takes note of an answer that is no stream.
    async fn conclude(&self, exchange: &Exchange, mut reply: Reply) -> Reply {
        let conversation = &exchange.conversation;
        reply.cause = self.upstream.did(&format!("answered {}", reply.status));
        // A challenge to a stream's resumption comes after its call has started.
        if reply.is_challenge() && !exchange.is_resumable() {
            let (ids, requests) = conversation.withdraw(None);
            self.gating.await_authorization(requests).await;
            reply.cause += ", so it wants other credentials";
            reply.errors =
                responses(&ids, &error(INTERNAL_ERROR, &format!("Tallygate: {}.", reply.cause)));
            return reply;
        }
        // A gateway's error page is no message, however long it is.
        if !reply.body.trim_ascii_start().starts_with(b"<") {
            reply.body = self.gating.observe(conversation, on_one_line(reply.body)).await;
        }
        if !conversation.awaits_answer() {
            return reply;
        }
        // A server that refuses a request unread cannot name its id.
        let said = read_json(&reply.body).ok().and_then(|body| body.get("error").cloned());
        reply.errors = match said.filter(|error| error["code"].is_i64()) {
            Some(error) if !exchange.is_resumable() => {
                self.give_up_with(exchange, None, &error).await
            }
            _ => {
                let cause = format!("{} without a response", reply.cause);
                self.break_off(exchange, &Cut::Passing(cause)).await
            }
        };
        reply
    }

    pub(super) fn broken(&self, error: reqwest::Error) -> Cut {
        Cut::Passing(self.upstream.describe(error))
    }
}

impl Reply {
    fn to(answer: &Response) -> Self {
        Self { status: answer.status(), headers: passing(answer.headers()), ..Self::default() }
    }

    pub(super) fn is_challenge(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED
            || self.status == StatusCode::FORBIDDEN && self.headers.contains_key(WWW_AUTHENTICATE)
    }
}

fn responses(ids: &[Value], error: &Value) -> Vec<String> {
    ids.iter().map(|id| response(Some(&id.to_string()), "error", error)).collect()
}
