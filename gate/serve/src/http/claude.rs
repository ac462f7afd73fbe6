//! `POST /v1/hooks/claude-code`. Claude Code runs the call after any status but 2xx, so every
//! answer here is a 200, a refused key included.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use tallygate_core::{Event, Outcome};
use tallygate_engine::internal::unread_call;
use tallygate_hosts::{Dialect, Received, Reply, claude_code, read_event, read_outlined_event};

use super::intake::Arrived;
use super::keys::Right;
use super::{Service, Shared};
use crate::checker::stopped;
use crate::keys::Holder;

/// What a `cwd` that is missing or relative starts from. The service's own folder means nothing.
const ROOT: Option<&str> = Some("/");

pub(super) async fn hook(State(service): Shared, request: Request) -> Response {
    let reply = match service.admit(request, Right::Check) {
        Ok((holder, unread)) => answer(&service, &holder, unread.event().await).await,
        Err(refusal) => Dialect::of(claude_code::HOST).answer(&stopped(&refusal.cause)),
    };
    ([(CONTENT_TYPE, "application/json")], claude_code::http_body(reply)).into_response()
}

async fn answer(service: &Service, holder: &Holder, arrived: Arrived) -> Reply {
    let (host, now) = (claude_code::HOST, Utc::now());
    let read = match &arrived {
        Arrived::Whole(body) => read_event(host, body, now, ROOT),
        Arrived::Outlined(outline, refusal) => {
            read_outlined_event(host, outline, refusal.cause.clone(), now, ROOT)
        }
    };
    // Only a key that fixes something pays for reading the payload twice.
    let payload = Some(arrived).filter(|_| !holder.platform.is_empty());
    let payload = payload.and_then(|arrived| arrived.whole_or_shortened().ok());
    let rival = payload.and_then(|payload| holder.check_payload(&payload).err());

    let Received { mut event, dialect, .. } = match read {
        Ok(received) => received,
        Err(error) if error.gates_a_call => {
            let (dialect, mut call) = (error.dialect, unread_call(&error.session));
            holder.sign(&mut call);
            let ruling = match rival {
                Some(refusal) => service.refuse(holder, call, &refusal).await,
                None => {
                    let failing =
                        service.checker.fail(Arc::new(call), error.to_string(), dialect.can_ask());
                    service.measured(holder, failing).await
                }
            };
            return dialect.answer(&ruling);
        }
        Err(error) => return error.dialect.notice(&[format!("Tallygate: {error}")]),
    };
    if let Some(Event::Call(call) | Event::Outcome(Outcome { call, .. })) = &mut event {
        call.started_in.take_if(|folder| Some(folder.as_str()) == ROOT);
        holder.sign(call);
    }
    match (event, rival) {
        (Some(Event::Call(call)), None) => {
            dialect.answer(&service.judge(holder, call, dialect.can_ask(), None).await)
        }
        (Some(Event::Call(call)), Some(refusal)) => {
            dialect.answer(&service.refuse(holder, call, &refusal).await)
        }
        (Some(event), None) => dialect.notice(&service.checker.note(event).await),
        (Some(_), Some(refusal)) => {
            service.refuse(holder, unread_call(""), &refusal).await;
            dialect.notice(&[format!("Tallygate refused an event: {}", refusal.cause)])
        }
        (None, _) => dialect.notice(&[]),
    }
}
