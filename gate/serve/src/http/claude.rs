//! `POST /v1/hooks/claude-code`. Claude Code runs the call after any status but 2xx, so every
//! answer here is a 200, a refused key included.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use tallygate_core::Event;
use tallygate_engine::internal::unread_call;
use tallygate_hosts::{Dialect, Reply, claude_code, read_event, read_outlined_event};

use super::intake::Arrived;
use super::keys::Right;
use super::{Service, Shared};
use crate::checker::stopped;

pub(super) async fn hook(State(service): Shared, request: Request) -> Response {
    let reply = answer(&service, request).await;
    ([(CONTENT_TYPE, "application/json")], claude_code::http_body(reply)).into_response()
}

async fn answer(service: &Service, request: Request) -> Reply {
    let claude = Dialect::of(claude_code::HOST);
    let (host, now) = (claude_code::HOST, Utc::now);
    let (_, unread) = match service.admit(request, Right::Check) {
        Ok(admitted) => admitted,
        Err(refusal) => return claude.answer(&stopped(&refusal.cause)),
    };
    let read = match unread.event().await {
        Arrived::Whole(body) => read_event(host, &body, now(), None),
        Arrived::Outlined(outline, refusal) => {
            read_outlined_event(host, &outline, refusal.cause, now(), None)
        }
    };
    let received = match read {
        Ok(received) => received,
        Err(error) if error.gates_a_call => {
            let (dialect, call) = (error.dialect, Arc::new(unread_call(&error.session)));
            let failing = service.checker.fail(call, error.to_string(), dialect.can_ask());
            return dialect.answer(&service.measured(failing).await);
        }
        Err(error) => return error.dialect.notice(&[format!("Tallygate: {error}")]),
    };
    let dialect = received.dialect;
    match received.event {
        Some(Event::Call(call)) => {
            dialect.answer(&service.judge(call, dialect.can_ask(), None).await)
        }
        Some(event) => dialect.notice(&service.checker.note(event).await),
        None => dialect.notice(&[]),
    }
}
