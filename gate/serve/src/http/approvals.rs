//! Listing and deciding approvals, with the approver key.

use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use tallygate_core::text;
use tallygate_engine::{Approval, Error, Gate};

use super::keys::Right;
use super::refusal::Refusal;
use super::{Service, Shared};

const MAX_NAME: usize = 200;

type Answer = Result<Json<Value>, Refusal>;

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    all: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    by: Option<String>,
}

pub(super) async fn list(State(service): Shared, request: Request) -> Answer {
    let filter = Query::<Filter>::try_from_uri(request.uri());
    service.body(request, Right::Approve).await?;
    let all = filter.map_err(|_| Refusal::bad_request("`all` is neither true nor false"))?.all;
    let listed = if all { Gate::approvals } else { Gate::open_approvals };
    let approvals = service.checker.run(listed).await.map_err(Refusal::unavailable)??;
    let now = Utc::now();
    let shown: Vec<Value> = approvals.iter().map(|approval| approval.to_json(now)).collect();
    Ok(Json(json!({ "approvals": shown })))
}

pub(super) async fn approve(
    State(service): Shared,
    Path(id): Path<String>,
    request: Request,
) -> Answer {
    decide(&service, id, true, request).await
}

pub(super) async fn deny(
    State(service): Shared,
    Path(id): Path<String>,
    request: Request,
) -> Answer {
    decide(&service, id, false, request).await
}

async fn decide(service: &Service, id: String, approve: bool, request: Request) -> Answer {
    let by = approver(&service.body(request, Right::Approve).await?.1)?;
    let answered = service.checker.run(move |gate| match gate.answer(&id, approve, &by) {
        Err(Error::Refused(cause)) => {
            let exists = gate.approvals()?.iter().any(|approval: &Approval| approval.is_named(&id));
            Err(Refusal::new(
                if exists { StatusCode::CONFLICT } else { StatusCode::NOT_FOUND },
                cause,
            ))
        }
        answered => Ok(answered?),
    });
    Ok(Json(answered.await.map_err(Refusal::unavailable)??.to_json(Utc::now())))
}

/// Whom the receipt names. It shows that the name is only the key holder's word.
fn approver(body: &[u8]) -> Result<String, Refusal> {
    let signature = match body.trim_ascii() {
        [] => Signature::default(),
        body => {
            serde_json::from_value(tallygate_hosts::read_json(body).map_err(Refusal::bad_request)?)
                .map_err(|error| {
                    Refusal::bad_request(format!("the body may only hold `by`, as text: {error}"))
                })?
        }
    };
    Ok(match text::one_line(&signature.by.unwrap_or_default(), MAX_NAME).as_str() {
        "" => "the approver key".to_owned(),
        name => format!("{name} (by the approver key)"),
    })
}
