//! What a client on stdio cannot know of HTTP: its session, and the headers of each message.

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use tokio::task::AbortHandle;

use super::headers::{SESSION, VERSION, is_stateless};
use crate::mcp::message::{Message, from_server};
use crate::mcp::routing::Routing;

#[derive(Default)]
pub(super) struct Handshake {
    /// The client's `initialize` and `notifications/initialized`, to start a session anew.
    pub(super) greetings: Vec<Vec<u8>>,
    pub(super) is_expired: bool,
    pub(super) session: Option<HeaderValue>,
    version: Option<HeaderValue>,
    /// The task that reads what the server says of its own accord.
    listening: Option<AbortHandle>,
}

impl Handshake {
    /// Forgets the session before, for an `initialize` that is about to be sent.
    pub(super) fn restart(&mut self) {
        self.listen_with(None);
        (self.session, self.version) = (None, None);
    }

    /// Takes in a message that has come in answer to `initialize`.
    pub(super) fn hear(&mut self, message: &[u8]) {
        for message in from_server(message) {
            if let Some(version) = message["result"]["protocolVersion"].as_str() {
                (self.version, self.is_expired) = (version.parse().ok(), false);
            }
        }
    }

    pub(super) fn listen_with(&mut self, task: Option<AbortHandle>) {
        std::mem::replace(&mut self.listening, task).iter().for_each(AbortHandle::abort);
    }

    pub(super) fn headers(&self) -> HeaderMap {
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        let known = [
            (ACCEPT, Some(accept)),
            (SESSION, self.session.clone()),
            (VERSION, self.version.clone()),
        ];
        known.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// A request of the stateless protocol names its version, and what follows it need not.
    pub(super) fn headers_for(&mut self, messages: &[Message<'_>], routing: &Routing) -> HeaderMap {
        let [message] = messages else { return self.headers() };
        let meta = message.inner("params").inner("_meta");
        let named = meta.text("io.modelcontextprotocol/protocolVersion");
        let mut headers = self.headers();
        if let Some(version) = named.and_then(|version| version.parse::<HeaderValue>().ok()) {
            headers.insert(VERSION, version.clone());
            if self.greetings.is_empty() {
                self.version = Some(version);
            }
        }
        if is_stateless(&headers) {
            headers.remove(SESSION);
            headers.extend(routing.headers_for(message));
        }
        headers
    }
}
