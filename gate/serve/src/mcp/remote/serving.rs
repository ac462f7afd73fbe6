//! One request of a client on HTTP, and what is checked before it is sent on.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::Response;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::cut::CANCELLED;
use super::headers::{JSON, LAST_EVENT, client_of, has_type, is_plain, passing};
use super::relay::{Outgoing, Relay};
use super::responses::{json, refusal, respond};
use super::room::{NoRoom, Share};
use crate::mcp::calls::Client;
use crate::mcp::message::{HEADER_MISMATCH, INVALID_REQUEST, Message, error_response, on_one_line};

/// A request that goes on to the server.
struct Passed {
    outgoing: Outgoing,
    /// The responses to those messages of a batch that were stopped.
    refusal: Option<String>,
}

/// What the client stops waiting for, if the server accepts the request.
enum Withdrawal {
    Request(Value),
    Session,
}

pub(super) async fn serve(relay: Arc<Relay>, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let (body, share) = match timeout(relay.gating.checker.timeout, read(&relay, body)).await {
        Ok(Ok(read)) => read,
        Ok(Err(refusal)) => return *refusal,
        Err(_) => return refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"),
    };
    let (client, withdrawals) = {
        let messages = Message::all_in(&body);
        (client_of(&head.headers, &messages), withdrawals(&head.method, &messages))
    };
    // This future is dropped when the client leaves, so whatever gets recorded runs as a task.
    let ((verdict, screened), (answer, reply)) = (oneshot::channel(), oneshot::channel());
    let carrier = relay.clone();
    tokio::spawn(async move {
        match screen(&carrier, client, head, body, share).await {
            Ok(Passed { outgoing, refusal }) => {
                let _ = verdict.send(Ok(refusal));
                carrier.carry(outgoing, answer).await;
            }
            Err(response) => drop(verdict.send(Err(response))),
        }
    });
    let (refused, reply) = match (screened.await, reply.await) {
        (Ok(Ok(refused)), Ok(reply)) => (refused, reply),
        (Ok(Err(response)), _) => return *response,
        _ => return refusal(StatusCode::INTERNAL_SERVER_ERROR, "the proxy has failed"),
    };
    if reply.status.is_success() && !withdrawals.is_empty() {
        let _ = tokio::spawn(withdraw(relay, client, withdrawals)).await;
    }
    respond(reply, refused)
}

async fn read(relay: &Relay, mut body: Incoming) -> Result<(Vec<u8>, Share), Box<Response>> {
    let (mut bytes, mut share, mut lack) = (Vec::new(), Share::default(), None);
    // A client that is cut off while it sends never gets to read why.
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| refusal(StatusCode::BAD_REQUEST, "the body is cut short"))?;
        let chunk = frame.into_data().unwrap_or_default();
        lack = lack.or_else(|| share.resize(bytes.len() + chunk.len()).err());
        if lack.is_none() {
            bytes.extend_from_slice(&chunk);
        }
    }
    match lack {
        Some(lack @ NoRoom::TooLarge) => {
            Err(refuse_unread(relay, StatusCode::PAYLOAD_TOO_LARGE, lack.cause()).await)
        }
        Some(lack) => Err(refusal(StatusCode::SERVICE_UNAVAILABLE, &lack.cause()).into()),
        // What is not JSON must not become so.
        None if serde_json::from_slice::<IgnoredAny>(&bytes).is_err() => Ok((bytes, share)),
        None => Ok((on_one_line(bytes), share)),
    }
}

async fn screen(
    relay: &Relay,
    client: Client,
    Parts { method, headers, .. }: Parts,
    body: Vec<u8>,
    share: Share,
) -> Result<Passed, Box<Response>> {
    let is_post = method == Method::POST;
    if is_post && !(has_type(&headers, JSON) && is_plain(&headers)) {
        let cause = format!("a message is not {JSON} in UTF-8, without compression");
        return Err(refuse_unread(relay, StatusCode::UNSUPPORTED_MEDIA_TYPE, cause).await);
    }
    if is_post == body.trim_ascii().is_empty() {
        return Err(
            refusal(StatusCode::BAD_REQUEST, "a POST has a body, and nothing else does").into()
        );
    }
    let (headers, messages) = (passing(&headers), Message::all_in(&body));
    if let Err(cause) = relay.gating.routing.check(&headers, &messages)
        && let Err(reason) = relay.gating.fail_unread(cause).await
    {
        let id = messages.first().and_then(Message::request_id);
        return Err(
            json(StatusCode::BAD_REQUEST, error_response(id, HEADER_MISMATCH, &reason)).into()
        );
    }
    let last_event = headers.get(LAST_EVENT).filter(|_| method == Method::GET);
    let exchange = match last_event.and_then(|id| relay.exchanges.resumed_by(client, id.as_bytes()))
    {
        Some(exchange) => exchange,
        None => (relay.exchanges.open(client, &messages, share))
            .map_err(|cause| refusal(StatusCode::SERVICE_UNAVAILABLE, &cause))?,
    };
    let screened = relay.gating.screen(&exchange.conversation, body).await;
    if is_post && screened.forward.is_empty() {
        return Err(Box::new(match screened.refusal {
            Some(text) if is_error(&text) => json(StatusCode::BAD_REQUEST, text),
            Some(text) => json(StatusCode::OK, text),
            None => refusal(StatusCode::BAD_REQUEST, "the gate has stopped this notification"),
        }));
    }
    let outgoing = Outgoing { exchange, method, headers, body: screened.forward };
    Ok(Passed { outgoing, refusal: screened.refusal })
}

fn withdrawals(method: &Method, messages: &[Message<'_>]) -> Vec<Withdrawal> {
    let requests = messages.iter().filter_map(Message::cancels).map(Withdrawal::Request);
    requests.chain((method == Method::DELETE).then_some(Withdrawal::Session)).collect()
}

/// A server need not answer what is cancelled, nor close its stream.
async fn withdraw(relay: Arc<Relay>, client: Client, withdrawals: Vec<Withdrawal>) {
    for exchange in relay.exchanges.in_session_of(client) {
        for withdrawal in &withdrawals {
            match withdrawal {
                Withdrawal::Request(id) => relay.give_up(&exchange, Some(id), CANCELLED).await,
                Withdrawal::Session => {
                    relay.give_up(&exchange, None, "its session has ended").await
                }
            };
        }
    }
}

async fn refuse_unread(relay: &Relay, status: StatusCode, cause: String) -> Box<Response> {
    let reason = relay.gating.refuse_unread(cause).await;
    json(status, error_response(None, INVALID_REQUEST, &reason)).into()
}

fn is_error(response: &str) -> bool {
    serde_json::from_str::<Value>(response).is_ok_and(|response| response.get("error").is_some())
}
