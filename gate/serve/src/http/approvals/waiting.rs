//! `GET /v1/approvals/ID`, which can wait for the answer.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use chrono::Utc;
use serde::Deserialize;
use tallygate_engine::internal::ApprovalStatus;
use tokio::sync::{Mutex, Semaphore, broadcast, watch};
use tokio::time::{Instant, sleep_until};

use super::{Answer, query};
use crate::http::keys::Right;
use crate::http::refusal::Refusal;
use crate::http::{Service, Shared, connections};
use crate::keys::{Holder, Role};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How soon a waiter learns of an answer that another process recorded.
const POLL_EVERY: Duration = Duration::from_millis(500);
/// A waiter that falls further behind than this many answers looks for itself.
const ANSWERS_KEPT: usize = 256;
const USAGE: &str = "`wait` is a number of seconds, such as 30";

/// What the requests that wait for an answer share.
pub(crate) struct Waiters {
    /// Half of the connections, so that checks always find one.
    places: Semaphore,
    /// Waiters look one at a time, so that together they take one thread at most.
    looking: Mutex<()>,
    answered: broadcast::Sender<String>,
    is_stopping: watch::Sender<bool>,
}

#[derive(Deserialize)]
struct Patience {
    #[serde(default)]
    wait: f64,
}

pub(crate) async fn fetch(
    State(service): Shared,
    Path(id): Path<String>,
    request: Request,
) -> Answer {
    let (patience, headers) = (query(request.uri(), USAGE), request.headers().clone());
    service.body(request, Right::Either).await?;
    let Patience { wait } = patience?;
    let wait = Duration::try_from_secs_f64(wait).map_err(|_| Refusal::bad_request(USAGE))?;
    let deadline = Instant::now() + wait.min(LONGEST_WAIT);

    let waiters = &service.waiters;
    let mut answered = waiters.answered.subscribe();
    let mut approval = service.approval_for(service.reader(&headers)?, id).await?;
    // Without a place it is answered at once, and can ask again.
    let place = waiters.places.try_acquire();
    while place.is_ok()
        && approval.status(Utc::now()) == ApprovalStatus::Pending
        && Instant::now() < deadline
    {
        let mut is_stopping = waiters.is_stopping.subscribe();
        tokio::select! {
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => break,
            () = next_answer(&mut answered, &approval.id) => {}
            () = sleep_until(deadline.min(Instant::now() + POLL_EVERY)) => {}
        }
        let _turn = tokio::select! {
            biased;
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => break,
            turn = waiters.looking.lock() => turn,
        };
        approval = service.approval_for(service.reader(&headers)?, approval.id).await?;
    }
    Ok(Json(approval.to_json(Utc::now())))
}

async fn next_answer(answered: &mut broadcast::Receiver<String>, id: &str) {
    while answered.recv().await.is_ok_and(|other| other != id) {}
}

impl Waiters {
    pub(crate) fn new() -> Self {
        Self {
            places: Semaphore::new(connections::places() / 2),
            looking: Mutex::default(),
            answered: broadcast::Sender::new(ANSWERS_KEPT),
            is_stopping: watch::Sender::new(false),
        }
    }

    pub(super) fn wake(&self, approval: &str) {
        let _ = self.answered.send(approval.to_owned());
    }

    /// Ends every wait, now and from now on.
    pub(crate) fn stop(&self) {
        self.is_stopping.send_replace(true);
    }
}

impl Service {
    /// Who asks, if their key is still good.
    fn reader(&self, headers: &HeaderMap) -> Result<Arc<Holder>, Refusal> {
        let holder = self.keys.admit(headers, Right::Either)?;
        if holder.role == Role::Caller && !self.keys.guard_checks() && may_be_a_page(headers) {
            let cause = "a request from a web page, or to another name than localhost, needs a key";
            return Err(Refusal::new(StatusCode::FORBIDDEN, cause));
        }
        Ok(holder)
    }
}

/// A browser's GET need not name its origin. To a loopback address it says which site sent it, and a
/// site that has pointed its own name at loopback shows that name in `Host`.
fn may_be_a_page(headers: &HeaderMap) -> bool {
    let is_local = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    let mut hosts = headers.get_all(HOST).iter().map(|host| Authority::try_from(host.as_bytes()));
    headers.contains_key("sec-fetch-site")
        || !hosts.all(|host| host.is_ok_and(|host| is_local(host.host())))
}
