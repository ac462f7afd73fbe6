//! `POST /v1/gaps`: a client's word that calls ran while it could not reach the service.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use tallygate_core::Time;
use tallygate_engine::internal::FailureTerms;
use tallygate_engine::{Error, Gate};
use tallygate_receipts::Unreached;

use super::Shared;
use super::keys::Right;
use super::refusal::Refusal;

const LONGEST_GAP: Duration = Duration::from_hours(10 * 366 * 24);

#[derive(Deserialize)]
struct Missed {
    calls: NonZeroU32,
    /// An age and not a time, so that the client's clock has no say.
    seconds: Option<f64>,
}

pub(super) async fn record(
    State(service): Shared,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let (holder, unread) = service.admit(request, Right::Check)?;
    let Missed { calls, seconds } = serde_json::from_value(unread.json().await?)
        .map_err(|error| Refusal::bad_request(format!("this is no count of `calls`: {error}")))?;
    let since = seconds.map(time_before).transpose()?;
    let unreached = Unreached { calls: calls.get().into(), since, caller: holder.name.clone() };
    let record = move |gate: &Gate| -> Result<bool, Error> {
        gate.record_unreached(&unreached)?;
        Ok(gate.own_policy().map_or(true, |policy| FailureTerms::of(&policy).stops_calls()))
    };
    let enforcing = service.checker.run(record).await.map_err(Refusal::unavailable)??;
    Ok(Json(json!({ "recorded": true, "enforcing": enforcing })))
}

fn time_before(seconds: f64) -> Result<Time, Refusal> {
    let age = Duration::try_from_secs_f64(seconds).ok().filter(|age| *age <= LONGEST_GAP);
    age.map(|age| Utc::now() - age)
        .ok_or_else(|| Refusal::bad_request("`seconds` is below zero, or over ten years"))
}
