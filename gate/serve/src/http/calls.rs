//! `POST /v1/check` and `POST /v1/outcomes`.

use std::time::Instant;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use serde::Serialize;
use serde_json::{Value, json};
use tallygate_core::{
    Call, Event, Finding, GateAction, Mode, Outcome, ReceiptRef, RecordedFacts, Ruling, Verdict,
};
use tallygate_engine::internal::unread_call;
use tallygate_hosts::read_call;

use super::keys::Right;
use super::refusal::Refusal;
use super::{Service, Shared};
use crate::checker::stopped;
use crate::facts::{FactSource, Supplied};
use crate::keys::Holder;

const FACTS_IGNORED: &str =
    "The request's `facts` are ignored: this service reads its own disk (--facts disk).";

#[derive(Serialize)]
struct Answer<'a> {
    verdict: Verdict,
    proceed: bool,
    reason: &'a str,
    mode: Mode,
    enforcing: bool,
    effect: GateAction,
    receipt: Option<&'a ReceiptRef>,
    approval: Option<&'a str>,
    retry: bool,
    findings: &'a [Finding],
    warnings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

impl<'a> Answer<'a> {
    fn of(ruling: &'a Ruling) -> Self {
        Self {
            verdict: ruling.verdict,
            proceed: ruling.proceed(),
            reason: &ruling.reason,
            mode: ruling.mode,
            enforcing: ruling.enforcing,
            effect: ruling.effect,
            receipt: ruling.receipt.as_ref(),
            approval: ruling.approval.as_deref(),
            retry: ruling.retry,
            findings: &ruling.findings,
            warnings: &ruling.warnings,
            error: None,
        }
    }
}

pub(super) async fn check(State(service): Shared, request: Request) -> Response {
    let refused = |refusal: Refusal, ruling: &Ruling| {
        refusal.with_body(Answer { error: Some(&refusal.cause), ..Answer::of(ruling) })
    };
    let (holder, unread) = match service.admit(request, Right::Check) {
        Ok(admitted) => admitted,
        Err(refusal) => {
            // Without a key, nobody can make the log grow.
            let ruling = stopped(&refusal.cause);
            return refused(refusal, &ruling);
        }
    };
    let read = unread.json().await.and_then(|payload| {
        let rival = holder.check_payload(&payload).err();
        Ok((call_with_facts(payload)?, rival))
    });
    let (call, refusal) = match read {
        Ok(((mut call, facts), None)) => {
            holder.sign(&mut call);
            // Nobody is there to ask, so an ESCALATE is staged.
            let ruling = service.judge(&holder, call, false, facts).await;
            return Json(Answer::of(&ruling)).into_response();
        }
        Ok(((call, _), Some(refusal))) => (call, refusal),
        Err(refusal) => (unread_call(""), refusal),
    };
    let ruling = service.refuse(&holder, call, &refusal).await;
    refused(refusal, &ruling)
}

pub(super) async fn outcome(
    State(service): Shared,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let (holder, unread) = service.admit(request, Right::Check)?;
    let mut payload = unread.event().await.whole_or_shortened()?;
    if let Err(refusal) = holder.check_payload(&payload) {
        service.refuse(&holder, unread_call(""), &refusal).await;
        return Err(refusal);
    }
    let error = take(&mut payload, "error");
    let interrupted = flag(&mut payload, "is_interrupt")?.unwrap_or(false);
    let succeeded = flag(&mut payload, "succeeded")?.unwrap_or_else(|| {
        error.is_none() && !interrupted && payload["hook_event_name"] != "PostToolUseFailure"
    });
    let output = take(&mut payload, "tool_response").or(error).unwrap_or_default();
    let mut call = read_call(payload, Utc::now()).map_err(Refusal::bad_request)?;
    holder.sign(&mut call);
    let mut outcome = Outcome::new(call, succeeded, output);
    outcome.interrupted = interrupted;
    let event = Event::Outcome(outcome);
    service
        .checker
        .run(move |gate| gate.try_note(&event))
        .await
        .map_err(Refusal::unavailable)??;
    Ok(Json(json!({ "recorded": true })))
}

impl Service {
    pub(super) async fn judge(
        &self,
        holder: &Holder,
        call: Call,
        can_ask: bool,
        facts: Option<RecordedFacts>,
    ) -> Ruling {
        let ignored =
            self.facts == FactSource::Disk && facts.as_ref().is_some_and(|facts| !facts.is_empty());
        let supplied =
            (self.facts == FactSource::Request).then(|| Supplied(facts.unwrap_or_default()));
        let mut ruling = self.measured(holder, self.checker.check(call, can_ask, supplied)).await;
        ruling.warnings.extend(ignored.then(|| FACTS_IGNORED.to_owned()));
        ruling
    }

    /// Stops a request in any mode, with a receipt that names its caller.
    pub(super) async fn refuse(
        &self,
        holder: &Holder,
        mut call: Call,
        refusal: &Refusal,
    ) -> Ruling {
        holder.sign(&mut call);
        self.measured(holder, self.checker.refuse(call, refusal.cause.clone())).await
    }

    /// Counts and logs the ruling.
    pub(super) async fn measured(
        &self,
        holder: &Holder,
        ruling: impl Future<Output = Ruling>,
    ) -> Ruling {
        let started = Instant::now();
        let ruling = ruling.await;
        let took = started.elapsed();
        self.metrics.count_check(&ruling, took);
        self.log.decision(&ruling, holder, took);
        if ruling.approval.is_some() {
            self.backlog.note_change();
        }
        ruling
    }
}

fn call_with_facts(mut payload: Value) -> Result<(Call, Option<RecordedFacts>), Refusal> {
    let facts = take(&mut payload, "facts").map(serde_json::from_value).transpose();
    let facts = facts.map_err(|_| Refusal::bad_request("`facts` is not a JSON object"))?;
    Ok((read_call(payload, Utc::now()).map_err(Refusal::bad_request)?, facts))
}

fn flag(payload: &mut Value, field: &str) -> Result<Option<bool>, Refusal> {
    let unclear = || Refusal::bad_request(format!("`{field}` is neither true nor false"));
    take(payload, field).map(|value| value.as_bool().ok_or_else(unclear)).transpose()
}

fn take(payload: &mut Value, field: &str) -> Option<Value> {
    payload.get_mut(field).map(Value::take).filter(|value| !value.is_null())
}
