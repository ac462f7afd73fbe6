//! What a client on HTTP gets: the server's answer, or the proxy's own.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::{ALLOW, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};

use super::events::Event;
use super::headers::{EVENT_STREAM, JSON};
use super::relay::Reply;
use crate::mcp::message::{INTERNAL_ERROR, INVALID_REQUEST, Line, error_response};

/// `refused` holds the responses to those messages of a batch that were stopped.
pub(super) fn respond(mut reply: Reply, refused: Option<String>) -> Response {
    if let Some(mut events) = reply.events {
        reply.headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
        let events = stream::poll_fn(move |context| events.poll_recv(context));
        let events = stream::iter(refused.map(Event::of)).chain(events);
        let body = Body::from_stream(events.map(|event| Ok::<_, Infallible>(event.into_bytes())));
        return (reply.status, reply.headers, body).into_response();
    }
    let has_failed = reply.status == StatusCode::BAD_GATEWAY;
    let is_complete = reply.errors.is_empty() && refused.is_none();
    // A client acts on the server's own refusals: it signs in, or starts a session anew.
    if !has_failed && (is_complete || !reply.status.is_success()) {
        let mut response = Response::new(Body::from(reply.body));
        (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
        return response;
    }
    let answered = Line::parse(&reply.body)
        .ok()
        .filter(|line| line.is_batch || reply.errors.is_empty() && !has_failed);
    let stopped = refused.as_ref().and_then(|text| Line::parse(text.as_bytes()).ok());
    let others = answered.into_iter().chain(stopped).flat_map(|line| line.messages);
    let others: Vec<_> = others.map(|message| message.get()).collect();
    match (&others[..], &reply.errors[..]) {
        ([], []) => refusal(StatusCode::BAD_GATEWAY, &reply.cause),
        ([], [error]) => json(StatusCode::BAD_GATEWAY, error.clone()),
        (others, errors) => {
            let all = others.iter().copied().chain(errors.iter().map(String::as_str));
            json(StatusCode::OK, format!("[{}]", all.collect::<Vec<_>>().join(",")))
        }
    }
}

/// The proxy's own answer to a request that it does not pass on.
pub(super) fn refusal(status: StatusCode, cause: &str) -> Response {
    let code = if status.is_server_error() { INTERNAL_ERROR } else { INVALID_REQUEST };
    let mut response = json(status, error_response(None, code, &format!("Tallygate: {cause}.")));
    if status == StatusCode::METHOD_NOT_ALLOWED {
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST, GET, DELETE"));
    }
    response
}

pub(super) fn json(status: StatusCode, body: String) -> Response {
    (status, [(CONTENT_TYPE, JSON)], body).into_response()
}
