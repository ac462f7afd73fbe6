//! A client on stdio: each of its lines becomes a POST.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;
use tallygate_hosts::Outline;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::{Instant, sleep_until, timeout};

use super::cut::CANCELLED;
use super::exchange::Exchange;
use super::following::{Follower, Purpose};
use super::headers::is_stateless;
use super::relay::{Outgoing, Relay};
use super::room::{NoRoom, Share};
use crate::mcp::GRACE;
use crate::mcp::calls::Client;
use crate::mcp::message::{INTERNAL_ERROR, Message, error_response, request_id_in};
use crate::mcp::stdio::{Input, Output, Read};
use crate::signals::Stop;
use crate::tell;

/// A cancellation travels on a connection of its own, and must not overtake its request.
const HEAD_START: Duration = Duration::from_millis(500);
const INITIALIZE: &str = "initialize";
const INITIALIZED: &str = "notifications/initialized";

struct Bridge {
    follower: Arc<Follower>,
    flights: Vec<Flight>,
}

/// A request that the client may yet cancel.
struct Flight {
    id: Value,
    is_stateless: bool,
    sent: Instant,
    task: AbortHandle,
    exchange: Weak<Exchange>,
}

/// Ends when the client closes stdin and has its answers, or on a signal.
pub(super) async fn run(relay: Arc<Relay>, mut stop: Stop) {
    let follower = Arc::new(Follower {
        relay: relay.clone(),
        client: Arc::new(Output::new()),
        handshake: Mutex::default(),
    });
    let reading = tokio::spawn(Bridge { follower: follower.clone(), flights: Vec::new() }.read());
    let checker = &relay.gating.checker;
    tokio::select! {
        () = async { drop(reading.await); relay.exchanges.settle(checker.timeout).await } => {}
        () = stop.requested() => {}
    }
    follower.handshake.lock().listen_with(None);
    relay.exchanges.stop(checker.longest_check()).await;
    relay.gating.end().await;
    if follower.handshake.lock().session.is_some() {
        let headers = follower.handshake.lock().headers();
        let _ = timeout(GRACE, relay.upstream.send(Method::DELETE, headers, Vec::new())).await;
    }
}

impl Bridge {
    /// Lines are judged in their order, and then travel side by side.
    async fn read(mut self) -> io::Result<()> {
        let mut input = Input::new();
        while let Some(read) = input.next().await? {
            let refusal = match read {
                Read::Line(line) if line.trim_ascii().is_empty() => None,
                Read::Line(line) => self.take(line).await,
                Read::Overlong(line) => {
                    self.follower.relay.gating.refuse_overlong(&line).await.refusal
                }
            };
            if let Some(refusal) = refusal {
                self.follower.client.send(format!("{refusal}\n").as_bytes()).await?;
            }
        }
        Ok(())
    }

    /// Sends on what the gate lets through, and gives the response to the rest.
    async fn take(&mut self, line: Vec<u8>) -> Option<String> {
        self.renew_session(&line).await;
        let exchange = match self.open(&line) {
            Ok(exchange) => exchange,
            Err(cause) => {
                tell(format_args!("a message was not sent: {cause}"));
                let id = request_id_in(&Outline::of(&line))?.to_string();
                return Some(error_response(
                    Some(&id),
                    INTERNAL_ERROR,
                    &format!("Tallygate: {cause}."),
                ));
            }
        };
        let screened = self.follower.relay.gating.screen(&exchange.conversation, line).await;
        if !screened.forward.is_empty() {
            self.send(exchange, screened.forward, Purpose::Greeting).await;
        }
        screened.refusal
    }

    fn open(&self, line: &[u8]) -> Result<Arc<Exchange>, String> {
        let mut share = Share::default();
        share.resize(line.len()).map_err(NoRoom::cause)?;
        self.follower.relay.exchanges.open(Client::default(), &Message::all_in(line), share)
    }

    /// `greeting` says who is to read the answer if this is an `initialize`.
    async fn send(&mut self, exchange: Arc<Exchange>, line: Vec<u8>, greeting: Purpose) {
        let follower = self.follower.clone();
        let messages = Message::all_in(&line);
        let only = messages.first().filter(|_| messages.len() == 1);
        let method = only.and_then(|message| message.text("method")).unwrap_or_default();
        let headers = {
            let mut handshake = follower.handshake.lock();
            if method == INITIALIZE {
                handshake.restart();
            }
            match (greeting, method.as_str()) {
                (Purpose::Greeting, INITIALIZE) => handshake.greetings = vec![line.clone()],
                (Purpose::Greeting, INITIALIZED) if handshake.greetings.len() == 1 => {
                    handshake.greetings.push(line.clone());
                }
                _ => {}
            }
            handshake.headers_for(&messages, &follower.relay.gating.routing)
        };
        let (is_stateless, weak) = (is_stateless(&headers), Arc::downgrade(&exchange));
        let (id, cancelled) = (
            only.and_then(|it| it.request_id().and(it.value("id"))),
            only.and_then(Message::cancels),
        );
        let body = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii().into();
        let outgoing = Outgoing { exchange, method: Method::POST, headers, body };
        self.flights.retain(|flight| !flight.task.is_finished());
        if let Some(id) = cancelled {
            return self.cancel(&id, outgoing);
        }
        let purpose = if method == INITIALIZE { greeting } else { Purpose::Other };
        let task = tokio::spawn(follower.clone().follow(outgoing, purpose));
        if let Some(id) = id {
            let (sent, task) = (Instant::now(), task.abort_handle());
            self.flights.push(Flight { id, is_stateless, sent, task, exchange: weak });
        }
        if matches!(method.as_str(), INITIALIZE | INITIALIZED) {
            self.complete_greeting(task, method == INITIALIZED).await;
        }
    }

    /// What follows the handshake needs its session, and must not overtake it.
    async fn complete_greeting(&self, task: JoinHandle<()>, is_last: bool) {
        let _ = timeout(self.follower.relay.gating.checker.timeout, task).await;
        if is_last {
            let listening = tokio::spawn(self.follower.clone().listen());
            self.follower.handshake.lock().listen_with(Some(listening.abort_handle()));
        }
    }

    /// The stateless protocol cancels by closing the stream, and earlier ones by the notification.
    fn cancel(&mut self, id: &Value, notification: Outgoing) {
        let flight = self.flights.extract_if(.., |flight| flight.id == *id).next();
        let follower = self.follower.clone();
        let is_stateless =
            flight.as_ref().map_or(is_stateless(&notification.headers), |it| it.is_stateless);
        tokio::spawn(async move {
            let _awaited = notification.exchange.clone();
            if !is_stateless {
                sleep_until(flight.as_ref().map_or(Instant::now(), |it| it.sent + HEAD_START))
                    .await;
                follower.clone().follow(notification, Purpose::Other).await;
            }
            let Some(flight) = flight else { return };
            let exchange = flight.exchange.upgrade();
            flight.task.abort();
            if let Some(exchange) = exchange {
                follower.relay.give_up(&exchange, None, CANCELLED).await;
            }
        });
    }

    /// A client on stdio never starts anew, so its handshake is repeated for its next request.
    async fn renew_session(&mut self, line: &[u8]) {
        let greetings = match &*self.follower.handshake.lock() {
            handshake if handshake.is_expired => handshake.greetings.clone(),
            _ => return,
        };
        let asks = |it: &Message<'_>| {
            it.request_id().is_some() && it.text("method").as_deref() != Some(INITIALIZE)
        };
        if !Message::all_in(line).iter().any(asks) {
            return;
        }
        for greeting in greetings {
            let Ok(exchange) = self.open(&greeting) else { return };
            let screened =
                self.follower.relay.gating.screen(&exchange.conversation, greeting).await;
            self.send(exchange, screened.forward, Purpose::Renewal).await;
            if self.follower.handshake.lock().is_expired {
                return;
            }
        }
    }
}
