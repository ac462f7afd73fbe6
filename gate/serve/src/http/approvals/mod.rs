//! Approvals over HTTP: who may see which, and answering them.

pub(super) mod listing;
pub(super) mod page;
pub(super) mod waiting;

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, Uri};
use chrono::Utc;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tallygate_core::text;
use tallygate_engine::internal::Answering;
use tallygate_engine::{Approval, Error, Gate};

use super::keys::Right;
use super::refusal::Refusal;
use super::{Service, Shared};
use crate::keys::{Holder, Role};

const MAX_NAME: usize = 200;
/// What the shared key is called. No named key can have a space in its name.
const SHARED_KEY: &str = "the approver key";

type Answer = Result<Json<Value>, Refusal>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Remarks {
    by: Option<String>,
    comment: Option<String>,
}

/// Whose key the request came with.
pub(super) async fn approver(State(service): Shared, request: Request) -> Answer {
    let (holder, _) = service.body(request, Right::Approve).await?;
    Ok(Json(json!({ "name": key_name(&holder), "platform": holder.platform })))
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
    let headers = request.headers().clone();
    let (_, body) = service.body(request, Right::Approve).await?;
    // The key may have been revoked while the body was on its way.
    let holder = service.keys.admit(&headers, Right::Approve)?;
    let Remarks { by, comment } = Remarks::read(&body)?;
    let (by, comment) = (giver(&holder, by), comment.unwrap_or_default());
    Answering::check_comment(&comment).map_err(Refusal::bad_request)?;

    let id = service.approval_for(holder.clone(), id).await?.id;
    let answerer = holder.clone();
    let answer = move |gate: &Gate| {
        let key = Some(key_name(&answerer));
        gate.answer_with(&id, Answering { approve, by: &by, key, comment: &comment })
    };
    let answered = service.ask_of_approvals(answer).await?;
    service.waiters.wake(&answered.id);
    service.backlog.note_change();
    service.log.answer(&answered, approve, &holder);
    Ok(Json(answered.to_json(Utc::now())))
}

impl Service {
    /// The approval that `id` names. One that `holder` may not see is treated as absent.
    async fn approval_for(&self, holder: Arc<Holder>, id: String) -> Result<Approval, Refusal> {
        let absent = format!("there is no approval {} for this key", text::one_line(&id, MAX_NAME));
        let find = move |gate: &Gate| match holder.role {
            Role::Approver => gate.approval_among(&id, &|it| may_see(&holder, it)),
            // Looking for a call's id reads every approval, which no agent may make others wait for.
            Role::Caller => Ok(gate.approval(&id)?.filter(|it| may_see(&holder, it))),
        };
        self.ask_of_approvals(find)
            .await?
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, absent))
    }

    async fn ask_of_approvals<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Gate) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Refusal> {
        match self.checker.run(work).await.map_err(Refusal::unavailable)? {
            Err(Error::Refused(cause)) => Err(Refusal::new(StatusCode::CONFLICT, cause)),
            done => Ok(done?),
        }
    }
}

/// A caller sees its own calls and an approver sees all, each within the platform that its key fixes.
fn may_see(holder: &Holder, approval: &Approval) -> bool {
    (holder.role == Role::Approver || holder.name == approval.caller)
        && approval.platform_has(&holder.platform)
}

fn key_name(holder: &Holder) -> &str {
    holder.name.as_deref().unwrap_or(SHARED_KEY)
}

/// Whom the receipt names. With the shared key it shows that a name is only the holder's word.
fn giver(holder: &Holder, claimed: Option<String>) -> String {
    match text::one_line(&claimed.unwrap_or_default(), MAX_NAME) {
        name if holder.name.is_none() && !name.is_empty() => format!("{name} (by {SHARED_KEY})"),
        _ => key_name(holder).to_owned(),
    }
}

/// The query of `uri`. `usage` says what it may hold.
fn query<T: DeserializeOwned>(uri: &Uri, usage: &str) -> Result<T, Refusal> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|_| Refusal::bad_request(usage))
}

impl Remarks {
    fn read(body: &[u8]) -> Result<Self, Refusal> {
        if body.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let json = tallygate_hosts::read_json(body).map_err(Refusal::bad_request)?;
        serde_json::from_value(json).map_err(|error| {
            let cause = format!("the body may only hold `comment` and `by`, as text: {error}");
            Refusal::bad_request(cause)
        })
    }
}
