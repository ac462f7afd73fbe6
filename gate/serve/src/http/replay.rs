//! `POST /v1/replay`: what this service's policy says of a stored call. Nothing is recorded or
//! spent, and the answer has no `proceed` and no receipt, so no client can take it for consent.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Request, State};
use serde::Deserialize;
use serde_json::{Value, json};
use tallygate_core::{Call, Effects, RecordedFacts};
use tallygate_engine::{Error, Gate};
use tallygate_policy::decide_from;

use super::Shared;
use super::keys::Right;
use super::refusal::Refusal;

#[derive(Deserialize)]
struct Stored {
    call: Call,
    facts: RecordedFacts,
    effects: Option<BTreeMap<String, Effects>>,
}

pub(super) async fn replay(
    State(service): Shared,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let (holder, unread) = service.admit(request, Right::Check)?;
    let stored = serde_json::from_value(unread.json().await?);
    let mut stored: Stored =
        stored.map_err(|error| Refusal::bad_request(format!("this is no stored call: {error}")))?;
    // The stored caller stays, since the question is what the policy says of that caller's call.
    holder.check(&stored.call.platform)?;
    holder.fix_platform(&mut stored.call);
    let decided = service.checker.run(move |gate| decide_again(gate, stored)).await;
    Ok(Json(decided.map_err(Refusal::unavailable)??))
}

fn decide_again(gate: &Gate, stored: Stored) -> Result<Value, Error> {
    let Stored { call, mut facts, effects } = stored;
    let policy = gate.policy_for(&call)?;
    let decision = decide_from(&policy, &call, &effects.unwrap_or_default(), &mut facts);
    Ok(json!({
        "verdict": decision.verdict(), "rules": decision.rules(),
        "at_least": decision.at_least(), "at_most": decision.at_most(), "policy": policy.hash(),
        "missing_facts": decision.missing_facts(),
    }))
}
