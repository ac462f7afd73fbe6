//! `GET /v1/approvals`, a page at a time.

use std::num::NonZero;

use axum::Json;
use axum::extract::{Request, State};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use tallygate_engine::{Approval, Gate};

use super::{Answer, may_see, query};
use crate::http::Shared;
use crate::http::keys::Right;
use crate::http::refusal::Refusal;

const USUAL_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// A page ends with the approval that takes it past this size.
const PAGE_BYTES: usize = 4 << 20;
const USAGE: &str =
    "`all` is true or false, `limit` is a number from 1, and `after` is the `next` of a page";

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    all: bool,
    limit: Option<NonZero<usize>>,
    after: Option<String>,
}

/// Where an approval stands in the list. It keeps its meaning when that approval has left the list.
type Position<'a> = (i64, &'a str);

pub(crate) async fn list(State(service): Shared, request: Request) -> Answer {
    let filter = query(request.uri(), USAGE);
    let (holder, _) = service.body(request, Right::Approve).await?;
    let Filter { all, limit, after } = filter?;
    let unreadable = || Refusal::bad_request(USAGE);
    let after = after.map(|it| read_position(&it).ok_or_else(unreadable)).transpose()?;
    let limit = limit.map_or(USUAL_LIMIT, NonZero::get).min(MAX_LIMIT);

    let list = move |gate: &Gate| {
        let mut approvals = if all { gate.approvals() } else { gate.open_approvals() }?;
        let after = after.as_ref().map(|(staged, id)| (*staged, id.as_str()));
        approvals.retain(|approval| Some(position(approval)) > after);
        approvals.sort_by(|one, other| position(one).cmp(&position(other)));
        Ok(page_of(approvals.iter().filter(|approval| may_see(&holder, approval)), limit))
    };
    service.ask_of_approvals(list).await.map(Json)
}

fn page_of<'a>(approvals: impl Iterator<Item = &'a Approval>, limit: usize) -> Value {
    let (mut approvals, now) = (approvals.peekable(), Utc::now());
    let (mut shown, mut bytes) = (Vec::new(), 0);
    while let Some(approval) = approvals.next() {
        let entry = approval.to_json(now);
        bytes += entry.to_string().len();
        shown.push(entry);
        if (shown.len() >= limit || bytes >= PAGE_BYTES) && approvals.peek().is_some() {
            let (staged, id) = position(approval);
            return json!({ "approvals": shown, "next": format!("{staged}.{id}") });
        }
    }
    json!({ "approvals": shown })
}

fn position(approval: &Approval) -> Position<'_> {
    (approval.staged.timestamp_micros(), &approval.id)
}

fn read_position(text: &str) -> Option<(i64, String)> {
    let (staged, id) = text.split_once('.')?;
    Some((staged.parse().ok()?, id.to_owned()))
}
