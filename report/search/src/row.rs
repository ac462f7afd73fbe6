//! A receipt that was found, read again to be shown.

use serde::Serialize;
use serde_json::value::RawValue;
use tallygate_core::record::{ApprovalRecord, ConfigRecord, SessionEvent, SessionRecord};
use tallygate_core::text::one_line;
use tallygate_core::{GateAction, Mode, Time, Verdict};
use tallygate_receipts::{Body, Gap, Kind, Receipt, Status};
use tallygate_view::attempts::{Outcome, Reported};
use tallygate_view::body::{self, CallBody, Names, Origin};
use tallygate_view::story::Fate;

use crate::kept::Entry;
use crate::reader::Segment;
use crate::search::Found;
use crate::sequels::Answer;

const NO_BODY: &str = "(no body)";

pub(crate) struct Row<'a> {
    pub(crate) receipt: Receipt<'a>,
    pub(crate) body: Option<&'a [u8]>,
    lack: Option<Body<'static>>,
    pub(crate) segment: &'a Segment,
    /// The body, if this is a call.
    pub(crate) call: Option<CallBody<'a>>,
    pub(crate) origin: Origin,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) answers: Vec<&'a Answer>,
    /// What verifying its log found.
    pub(crate) integrity: Status,
    is_among_several_logs: bool,
}

/// A row as `--format json` prints it.
#[derive(Serialize)]
struct Json<'a> {
    log: &'a str,
    seq: u64,
    hash: &'a str,
    at: Time,
    kind: Kind,
    session: Option<&'a str>,
    call: Option<&'a str>,
    tool: Option<&'a str>,
    mode: Option<Mode>,
    verdict: Option<Verdict>,
    effect: Option<GateAction>,
    rules: Vec<&'a str>,
    policy: Option<&'a str>,
    person: &'a str,
    machine: &'a str,
    caller: Option<String>,
    retry: bool,
    outcome: Option<Outcome>,
    answers: &'a [&'a Answer],
    integrity: Status,
    body: Option<&'a RawValue>,
}

impl<'a> Row<'a> {
    /// `bytes` are a chain line, and then its body if it has one.
    pub(crate) fn read(bytes: &'a [u8], entry: &'a Entry, found: &'a Found<'_>) -> Option<Self> {
        let (line, body) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
        let (receipt, body) = (Receipt::parse(line)?, Some(body).filter(|body| !body.is_empty()));
        let call: Option<CallBody<'_>> = body::parse(body.filter(|_| receipt.kind == Kind::Call));
        let recorded = call.as_ref().map(|call| Origin {
            person: call.person.to_string(),
            machine: call.machine.to_string(),
            project: call.project.to_string(),
        });
        let actor = receipt.actor.as_deref().unwrap_or_default();
        // Where either body is gone, only the call's pseudonym ties an answer to it.
        let by_pseudonym = entry.answers.iter().filter(|it| it.record.is_none() || call.is_none());
        let by_id =
            call.as_ref().and_then(CallBody::approval).map(|id| found.answers.to(&receipt, id));
        let mut answers = Vec::from_iter(by_pseudonym.chain(by_id.into_iter().flatten()));
        answers.sort_by_key(|answer| answer.at);
        Some(Self {
            origin: found.learned.people.origin(found.stores, &receipt.log, actor, recorded),
            lack: entry.lack,
            segment: &entry.segment,
            outcome: entry.outcome,
            answers,
            integrity: found.status(&receipt.log),
            is_among_several_logs: found.integrity.chains().len() > 1,
            receipt,
            body,
            call,
        })
    }

    pub(crate) fn body_or_why_not(&self) -> Body<'a> {
        self.lack.unwrap_or(Body::Present(self.body.unwrap_or_default()))
    }

    /// What `tallygate why` takes.
    pub(crate) fn number(&self) -> String {
        match self.is_among_several_logs {
            true => format!("{:.8}:{}", self.receipt.log, self.receipt.seq),
            false => self.receipt.seq.to_string(),
        }
    }

    /// The verdict of a call, and the kind of any other receipt.
    pub(crate) fn heading(&self) -> &'static str {
        self.receipt.verdict.map_or(self.receipt.kind.as_str(), Verdict::as_str)
    }

    pub(crate) fn fate(&self) -> Fate {
        Fate::of(&self.receipt, self.call.as_ref())
    }

    /// The name of the key with which a call or an outcome came to the service.
    pub(crate) fn caller(&self) -> Option<String> {
        self.body.and_then(body::caller_of)
    }

    pub(crate) fn is_retry(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.retry)
    }

    /// The host's id for the session, or else its pseudonym.
    pub(crate) fn session(&self) -> Option<String> {
        let id = self.call.as_ref().map(|call| call.call.session.clone());
        id.or_else(|| Names::of(self.body).session).or(self
            .receipt
            .session
            .as_deref()
            .map(Into::into))
    }

    /// What the receipt records, in a few words.
    pub(crate) fn summary(&self) -> String {
        let (receipt, body) = (&self.receipt, self.body);
        let tool = || receipt.tool.as_deref().map_or_else(|| Names::of(body).tool, Into::into);
        let told = match receipt.kind {
            Kind::Call => Some(match &self.call {
                Some(CallBody { call, failure, .. }) => {
                    format!("{} {}", call.tool, failure.clone().unwrap_or_else(|| call.target()))
                }
                None => format!("{} {NO_BODY} {}", tool(), receipt.rules.join(", ")),
            }),
            Kind::Outcome => Some(format!("{} {}", tool(), Reported::of(body).outcome)),
            Kind::Approval => body::parse(body).map(|it| answer_in_full(&it)),
            Kind::Config => {
                let change = body::parse(body).map(|it: ConfigRecord| (it.change, it.detail));
                let details = receipt.details();
                let on_line = (details.unwired.clone().map(|host| ("unwired".into(), host)))
                    .or_else(|| Some(("wired".into(), details.wired.clone()?)))
                    .or_else(|| Some(("release".into(), details.release.as_ref()?.to_string())))
                    .or_else(|| Some((details.pins.clone()?, NO_BODY.into())));
                change.or(on_line).map(|(change, detail)| format!("{change}: {detail}"))
            }
            Kind::Session => body::parse(body).map(|it: SessionRecord| match it.event {
                SessionEvent::Ended => "the session ended".into(),
                SessionEvent::Cleared => "the conversation was cleared".into(),
                _ => "the calls that waited for an answer did not run".into(),
            }),
            Kind::Erasure => {
                let bodies = receipt
                    .details()
                    .erased
                    .iter()
                    .map(|(first, last)| format!("{first} to {last}"));
                Some(format!("the bodies of {}", Vec::from_iter(bodies).join(", ")))
            }
            Kind::Gap => Some(Gap::of(receipt).lack()),
            _ => Some(String::new()),
        };
        told.unwrap_or_else(|| NO_BODY.into())
    }

    pub(crate) fn json(&self) -> impl Serialize {
        let receipt = &self.receipt;
        Json {
            log: &receipt.log,
            seq: receipt.seq,
            hash: &receipt.hash,
            at: receipt.at,
            kind: receipt.kind,
            session: receipt.session.as_deref(),
            call: receipt.call.as_deref(),
            tool: receipt.tool.as_deref(),
            mode: receipt.mode,
            verdict: receipt.verdict,
            effect: receipt.effect,
            rules: receipt.rules.iter().map(AsRef::as_ref).collect(),
            policy: receipt.policy.as_deref(),
            person: &self.origin.person,
            machine: &self.origin.machine,
            caller: self.caller(),
            retry: self.is_retry(),
            outcome: self.outcome,
            answers: &self.answers,
            integrity: self.integrity,
            body: body::parse(self.body),
        }
    }
}

pub(crate) fn answer(record: &ApprovalRecord) -> String {
    let verb = if record.approved { "approved" } else { "denied" };
    let rest = match record.awaits {
        awaits if !record.is_final() => format!(" (awaits {awaits} more)"),
        _ => String::new(),
    };
    format!("{} {verb} {}{rest}", record.by, record.approval)
}

pub(crate) fn answer_in_full(record: &ApprovalRecord) -> String {
    let key = record.key.as_ref().map(|key| format!(", with the key {key}")).unwrap_or_default();
    let comment = Some(&record.comment).filter(|it| !it.is_empty()).map(|it| format!(": {it}"));
    one_line(&format!("{}{key}{}", answer(record), comment.unwrap_or_default()), usize::MAX)
}
