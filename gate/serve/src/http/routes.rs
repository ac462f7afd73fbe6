//! Every route, and the few that only describe the service.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::middleware::map_response;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tallygate_engine::Gate;
use tallygate_engine::internal::FailureTerms;

use super::approvals::{listing, page, waiting};
use super::refusal::Refusal;
use super::{Service, Shared, approvals, backlog, calls, claude, gaps, replay};

const OPENAPI: &str = include_str!("../../openapi.json");

fn table() -> [(&'static str, MethodRouter<Arc<Service>>); 14] {
    [
        ("/v1/check", post(calls::check)),
        ("/v1/outcomes", post(calls::outcome)),
        ("/v1/gaps", post(gaps::record)),
        ("/v1/replay", post(replay::replay)),
        ("/v1/hooks/claude-code", post(claude::hook)),
        ("/v1/approver", get(approvals::approver)),
        ("/v1/approvals", get(listing::list)),
        ("/v1/approvals/{id}", get(waiting::fetch)),
        ("/v1/approvals/{id}/approve", post(approvals::approve)),
        ("/v1/approvals/{id}/deny", post(approvals::deny)),
        ("/healthz", get(async || Json(json!({ "status": "ok" })))),
        ("/readyz", get(ready)),
        ("/metrics", get(metrics)),
        ("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], OPENAPI))),
    ]
}

pub(super) fn router(service: Arc<Service>) -> Router {
    let safeguard = map_response(page::safeguarded);
    let page = page::routes().layer(safeguard.clone());
    let router = table().into_iter().fold(page, |router, (path, methods)| {
        let is_for_page = path.starts_with("/v1/approv");
        router.route(path, if is_for_page { methods.layer(safeguard.clone()) } else { methods })
    });
    router
        .fallback(async || {
            Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
        })
        .method_not_allowed_fallback(async |method: Method| {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("this route does not take {method}"),
            )
        })
        .with_state(service)
}

async fn ready(State(service): Shared) -> Result<Json<Value>, Refusal> {
    let loaded = service.checker.run(Gate::own_policy).await.map_err(Refusal::unavailable)?;
    // No key is needed here, so the cause, which may quote the policy, goes to stderr only.
    let policy = loaded.map_err(|_| Refusal::unavailable("the policy does not load"))?;
    service.keys.named().map_err(|_| Refusal::unavailable("the key file does not load"))?;
    let can_write = matches!(service.checker.run(Gate::record_gap).await, Ok(Ok(())));
    // While nothing is enforced, calls pass without the log. Going unready would stop them.
    if !can_write && FailureTerms::of(&policy).stops_calls() {
        return Err(Refusal::unavailable("the log cannot be written"));
    }
    let mut answer = json!({ "status": "ok", "policy": policy.hash() });
    // All replicas lose the database at once. Were they then unready, no call would get a ruling or
    // a receipt, not even those that are only observed or that need no state.
    if let Some(state) = &service.checker.state {
        answer["state"] = if state.is_up() { "up" } else { "down" }.into();
    }
    Ok(Json(answer))
}

async fn metrics(State(service): Shared) -> impl IntoResponse {
    let waiting = backlog::waiting(&service).await;
    let is_state_up = service.checker.state.as_ref().map(|state| state.is_up());
    let scrape = service.metrics.scrape(waiting, service.log.dropped(), is_state_up);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], scrape.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_openapi_document_lists_exactly_the_routes() {
        let document: Value = serde_json::from_str(OPENAPI).unwrap();
        let documented: Vec<&String> = document["paths"].as_object().unwrap().keys().collect();
        assert_eq!(documented, table().map(|(path, _)| path));
        assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    }
}
