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
use tokio::time::{sleep, timeout};

use super::events::{Event, Parser};
use super::exchange::{Exchange, Exchanges};
use super::headers::{EVENT_STREAM, has_type, is_stateless, passing};
use super::room::{NoRoom, Share};
use super::upstream::Upstream;
use crate::mcp::GRACE;
use crate::mcp::gating::Gating;
use crate::mcp::message::{INTERNAL_ERROR, error, on_one_line, response};

/// How long a client has to resume a stream that was closed before its answer.
pub(super) const RESUME_WITHIN: Duration = Duration::from_secs(120);
pub(super) const CANCELLED: &str = "the client has cancelled the request";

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

/// Why no more is read.
enum Cut {
    /// A stream whose events have ids can be resumed after this.
    Passing(String),
    Final(String),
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
        let text = format!("Tallygate has no answer: {cause}. It does not send a request twice.");
        self.give_up_with(exchange, id, &error(INTERNAL_ERROR, &text)).await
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

    async fn break_off(&self, exchange: &Exchange, cut: &Cut) -> Vec<String> {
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
        reply.body = self.gating.observe(conversation, on_one_line(reply.body)).await;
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

    async fn stream(
        &self,
        exchange: &Exchange,
        mut answer: Response,
        client: mpsc::Sender<Event>,
        can_resume: bool,
    ) {
        let Err(cut) = self.pass_events(exchange, &mut answer, &client, can_resume).await else {
            // A connection is only used again if its answer was read to the end.
            tokio::spawn(timeout(
                GRACE,
                async move { while let Ok(Some(_)) = answer.chunk().await {} },
            ));
            return;
        };
        drop(answer);
        for error in self.break_off(exchange, &cut).await {
            let _ = client.send_timeout(Event::of(error), GRACE).await;
        }
    }

    /// Passes each event on as it arrives, until all requests are answered.
    async fn pass_events(
        &self,
        exchange: &Exchange,
        answer: &mut Response,
        client: &mpsc::Sender<Event>,
        can_resume: bool,
    ) -> Result<(), Cut> {
        let conversation = &exchange.conversation;
        let (mut parser, mut share) = (Parser::default(), Share::default());
        loop {
            let chunk = async { answer.chunk().await.map_err(|error| self.broken(error)) };
            let chunk = unless_cut(exchange, client.closed(), chunk).await?;
            let chunk =
                chunk.ok_or_else(|| Cut::Passing(self.upstream.did("closed the stream")))?;
            share.resize(parser.held_bytes() + chunk.len())?;
            for mut event in parser.push(&chunk) {
                if event.kind.as_deref() == Some("endpoint") {
                    // It tells the client to post its calls elsewhere.
                    return Err(Cut::Final(self.upstream.did("speaks the old HTTP+SSE transport")));
                }
                let was_awaited = conversation.awaits_answer();
                if let Some(id) = event.id.as_ref().filter(|id| can_resume && !id.is_empty()) {
                    exchange.note_event(id);
                }
                if let Some(data) = event.data.take_if(|data| !data.is_empty()) {
                    // Recorded first, so that the client's next call is judged in the light of it.
                    event.data = Some(on_one_line(self.gating.observe(conversation, data).await));
                }
                let is_last = was_awaited && !conversation.awaits_answer();
                let sent = async { Ok(client.send(event).await) };
                let _ = unless_cut(exchange, client.closed(), sent).await?;
                if is_last {
                    return Ok(());
                }
            }
            share.resize(parser.held_bytes())?;
        }
    }

    fn broken(&self, error: reqwest::Error) -> Cut {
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

impl Cut {
    fn cause(&self) -> &str {
        let (Self::Passing(cause) | Self::Final(cause)) = self;
        cause
    }
}

impl From<NoRoom> for Cut {
    fn from(lack: NoRoom) -> Self {
        Self::Final(lack.cause())
    }
}

async fn unless_cut<T>(
    exchange: &Exchange,
    client_left: impl Future<Output = ()>,
    work: impl Future<Output = Result<T, Cut>>,
) -> Result<T, Cut> {
    tokio::select! {
        biased;
        () = exchange.stopped() => Err(Cut::Final("the proxy was stopped".into())),
        () = client_left => Err(Cut::Passing(CANCELLED.into())),
        done = work => done,
    }
}

fn responses(ids: &[Value], error: &Value) -> Vec<String> {
    ids.iter().map(|id| response(Some(&id.to_string()), "error", error)).collect()
}
