//! The part of counting that can be done in parallel: a segment's receipts as compact events.

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::HashMap;
use tallygate_core::record::{
    ApprovalRecord, ConfigRecord, SessionEvent, SessionRecord, Settlement,
};
use tallygate_core::text::one_line;
use tallygate_core::{Finding, GateAction, Time, Verdict};
use tallygate_receipts::{Body, Gap, Kind, Reader, Receipt, Store};
use tallygate_view::Filter;
use tallygate_view::attempts::Reported;
use tallygate_view::body::{self, CallBody, Names, Origin};
use tallygate_view::spanning::Thread;

use super::excerpts::Detail;
use super::identities::Actor;
use super::names::Numbered;
use crate::UNKNOWN;
use crate::fleet::health::HostWiring;

pub(super) const LONGEST: usize = 400;

/// A pseudonym, hashed to a number. These are only compared within one log or one session.
pub(super) type ShortPseudonym = u64;

#[derive(Default)]
pub(crate) struct Digest {
    pub(super) log: String,
    pub(super) imported: bool,
    pub(super) tools: Numbered<String>,
    pub(super) origins: Numbered<Origin>,
    pub(super) callers: Numbered<String>,
    pub(super) policies: Numbered<String>,
    pub(super) actors: Numbered<String, Actor>,
    /// The id behind each session's pseudonym, where a body tells it.
    pub(super) session_ids: HashMap<ShortPseudonym, String>,
    /// The changes from before a bundle's period, which tell only how the machine stood.
    pub(super) earlier_changes: Vec<(Box<ConfigRecord>, Option<HostWiring>)>,
    pub(super) events: Vec<Event>,
    /// One for each call among the events, if the web page is asked for.
    pub(super) details: Option<VecDeque<Detail>>,
    origin_of_bytes: HashMap<Vec<u8>, usize>,
}

pub(super) struct Event {
    pub(super) seq: u64,
    pub(super) at: Time,
    pub(super) session: ShortPseudonym,
    /// It is left out where there is no other log that the session could go on in.
    pub(super) thread: Option<Thread>,
    /// Whether the filter on sessions takes its pseudonym.
    pub(super) is_chosen: bool,
    /// Whether it passes the filters on time and session. The tally works that out.
    pub(super) in_scope: bool,
    pub(super) what: EventKind,
}

pub(super) enum EventKind {
    Call(CallEvent),
    Outcome { call: Option<ShortPseudonym>, tool: usize, policy: usize, reported: Option<Reported> },
    Approval(Box<ApprovalRecord>),
    SessionEnded,
    Change { record: Box<ConfigRecord>, policy: Option<usize>, wiring: Option<Box<HostWiring>> },
    Gap(String),
}

/// A call. Its numbers stand for names in the digest's tables.
pub(super) struct CallEvent {
    pub(super) call: Option<ShortPseudonym>,
    pub(super) tool: usize,
    pub(super) origin: usize,
    pub(super) actor: usize,
    pub(super) caller: Option<usize>,
    pub(super) policy: usize,
    pub(super) verdict: Verdict,
    pub(super) effect: GateAction,
    pub(super) has_body: bool,
    pub(super) is_retry: bool,
    pub(super) objection: Option<Box<Objection>>,
}

/// What is kept of a call in which the policy or its shadow found something.
#[derive(Default)]
pub(super) struct Objection {
    pub(super) hits: Vec<Hit>,
    /// What the call acts on. It is empty if the body is gone.
    pub(super) target: String,
    pub(super) session: String,
    pub(super) failure: Option<String>,
    /// The id of the approval that the call waits for.
    pub(super) staged: Option<String>,
    pub(super) shadow: Option<(Verdict, BTreeSet<String>)>,
}

pub(super) struct Hit {
    pub(super) rule: String,
    pub(super) verdict: Verdict,
    pub(super) certain: bool,
    pub(super) enforced: bool,
    pub(super) reason: String,
    /// The offending part of the call.
    pub(super) part: String,
}

/// Makes a digest of each segment.
pub(crate) struct DigestReader {
    pub(super) filter: Filter,
    pub(super) reads_details: bool,
    pub(super) reads_several_logs: bool,
}

impl Reader for DigestReader {
    type Segment = Digest;
    type Error = anyhow::Error;

    fn begin(&self, _: &Store) -> Digest {
        Digest { details: self.reads_details.then(VecDeque::new), ..Digest::default() }
    }

    fn recall(&self, digest: &mut Digest, receipt: &Receipt<'_>) {
        digest.log = one_line(&receipt.log, LONGEST);
        if receipt.kind == Kind::Config {
            digest.earlier_changes.push((change_of(receipt, None), HostWiring::of(receipt)));
        }
    }

    fn visit(&self, digest: &mut Digest, receipt: &Receipt<'_>, body: Body<'_>) -> Result<()> {
        digest.add(receipt, body.bytes(), self);
        Ok(())
    }
}

impl Digest {
    fn add(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>, reader: &DigestReader) {
        let filter = &reader.filter;
        if self.log.is_empty() {
            self.log = one_line(&receipt.log, LONGEST);
        }
        self.imported |= receipt.details().imported;
        let Some(what) = self.what(receipt, body) else { return };
        if let (Some(details), EventKind::Call(_)) = (&mut self.details, &what) {
            let is_wanted = filter.has_time(receipt.at);
            details.push_back(if is_wanted {
                Detail::of(receipt, body)
            } else {
                Detail::default()
            });
        }
        let pseudonym = receipt.session.as_deref().unwrap_or_default();
        let session = key(pseudonym);
        if body.is_some() && receipt.session.is_some() && !self.session_ids.contains_key(&session) {
            let id = Names::of(body).session.filter(|id| !id.is_empty());
            self.session_ids.extend(id.map(|id| (session, id)));
        }
        self.events.push(Event {
            seq: receipt.seq,
            at: receipt.at,
            session,
            thread: reader.reads_several_logs.then(|| Thread::of(receipt)).flatten(),
            is_chosen: filter.has_session(pseudonym),
            in_scope: false,
            what,
        });
    }

    fn what(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> Option<EventKind> {
        Some(match receipt.kind {
            Kind::Call => EventKind::Call(self.call_event(receipt, body)),
            Kind::Outcome => EventKind::Outcome {
                call: receipt.call.as_deref().map(key),
                tool: self.tool(receipt, body),
                policy: self.policies.number(receipt.policy.as_deref().unwrap_or_default()),
                reported: self.details.as_ref().map(|_| Reported::of(body)),
            },
            Kind::Approval => EventKind::Approval(body::parse(body)?),
            Kind::Session => {
                // With its body erased it may have been the end, and a session can always resume.
                let event = body::parse(body).map(|record: SessionRecord| record.event);
                (body.is_none() || event == Some(SessionEvent::Ended))
                    .then_some(EventKind::SessionEnded)?
            }
            Kind::Config => EventKind::Change {
                record: change_of(receipt, body),
                policy: receipt.policy.as_deref().map(|hash| self.policies.number(hash)),
                wiring: HostWiring::of(receipt).map(Box::new),
            },
            Kind::Gap => EventKind::Gap(Gap::of(receipt).lack()),
            _ => return None,
        })
    }

    fn call_event(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> CallEvent {
        let verdict = receipt.verdict.unwrap_or(Verdict::Allow);
        let objected = verdict != Verdict::Allow || body.is_some_and(body::may_have_findings);
        let origin = self.origin(body);
        let actor = self.actors.number(receipt.actor.as_deref().unwrap_or_default());
        self.actors.value(actor).note_call(body.map(|_| self.origins.name(origin)));
        CallEvent {
            call: receipt.call.as_deref().map(key),
            tool: self.tool(receipt, body),
            origin,
            actor,
            caller: body.and_then(body::caller_of).map(|name| self.callers.number(&name)),
            policy: self.policies.number(receipt.policy.as_deref().unwrap_or_default()),
            verdict,
            effect: receipt.effect.unwrap_or(GateAction::Passed),
            has_body: body.is_some(),
            is_retry: body.is_some_and(body::is_retry),
            objection: objected.then(|| match body::parse(body) {
                Some(body) => Box::new(Objection::of_body(&body)),
                None => Box::new(Objection::of_line(receipt, verdict)),
            }),
        }
    }

    fn tool(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> usize {
        match receipt.tool.as_deref() {
            Some(tool) => self.tools.number(tool),
            None => self.tools.number(&Names::of(body).tool),
        }
    }

    fn origin(&mut self, body: Option<&[u8]>) -> usize {
        let bytes = body.map_or(Some(&[][..]), body::origin_bytes);
        if let Some(&number) = bytes.and_then(|bytes| self.origin_of_bytes.get(bytes)) {
            return number;
        }
        let Origin { person, machine, project } = body::parse(body).unwrap_or_default();
        let [person, machine, project] = [person, machine, project].map(|name| shown(&name));
        let number = self.origins.number(&Origin { person, machine, project });
        self.origin_of_bytes.extend(bytes.map(|bytes| (bytes.to_vec(), number)));
        number
    }
}

impl Hit {
    /// Live, an unknown really goes to a person. In `imported` history it is only not known.
    pub(super) fn depends(&self, imported: bool) -> bool {
        imported && !self.certain
    }

    /// If the hit depends on the work tree, this is the worst that it could have been.
    pub(super) fn counted_verdict(&self, imported: bool) -> Verdict {
        if self.certain || imported { self.verdict } else { Verdict::Escalate }
    }
}

impl Objection {
    /// Whether the gate could not judge the call.
    pub(super) fn is_failure(&self) -> bool {
        self.hits.iter().any(|hit| hit.rule == Finding::ERROR)
    }

    fn of_body(body: &CallBody) -> Self {
        let hit = |finding: &Finding| Hit {
            rule: shown(&finding.rule),
            verdict: finding.verdict,
            certain: finding.is_certain(),
            enforced: body.enforced.contains(&finding.rule),
            reason: one_line(&finding.reason, LONGEST),
            part: one_line(
                &why_unread(body).unwrap_or_else(|| body.offending_part(finding)),
                LONGEST,
            ),
        };
        Self {
            hits: body.findings_by_rule().into_iter().map(hit).collect(),
            target: target_of(body),
            session: shown(&body.call.session),
            failure: body.failure.clone(),
            staged: match &body.settlement {
                Some(Settlement::Staged { approval, .. }) => Some(approval.clone()),
                _ => None,
            },
            shadow: body.shadow.as_ref().map(|shadow| {
                let verdict = shadow.findings.iter().map(Finding::live_verdict).max();
                let rules = shadow.findings.iter().map(|finding| shown(&finding.rule));
                (verdict.unwrap_or(Verdict::Allow), rules.collect())
            }),
        }
    }

    /// A chain line has one verdict and one effect, which then stand for each of its rules.
    fn of_line(receipt: &Receipt<'_>, verdict: Verdict) -> Self {
        let enforced = receipt.effect.is_some_and(|effect| effect != GateAction::Passed);
        let hit = |rule| Hit {
            rule,
            verdict,
            certain: true,
            enforced,
            reason: String::new(),
            part: String::new(),
        };
        Self {
            hits: receipt.rules.iter().map(|rule| hit(shown(rule))).collect(),
            session: shown(receipt.session.as_deref().unwrap_or_default()),
            ..Self::default()
        }
    }
}

/// What a call acts on, or else why that is not known.
pub(super) fn target_of(body: &CallBody) -> String {
    one_line(&why_unread(body).unwrap_or_else(|| body.call.target()), LONGEST)
}

fn why_unread(body: &CallBody) -> Option<String> {
    body.failure.clone().filter(|_| body.call.input.is_null())
}

/// A release is read from its line, which outlasts the body and says all that it does.
fn change_of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Box<ConfigRecord> {
    let mut record = body::parse(body).unwrap_or_else(|| Box::new(change_of_line(receipt)));
    record.release.clone_from(&receipt.details().release);
    if let Some(standing) = &record.release {
        (record.change, record.detail) = ("release".into(), standing.to_string());
    }
    record
}

/// All that a chain line tells of another change is the wiring or the policy that followed it.
fn change_of_line(receipt: &Receipt<'_>) -> ConfigRecord {
    let mut record = ConfigRecord::default();
    record.change = receipt.kind.as_str().to_owned();
    record.detail = match (HostWiring::of(receipt), &receipt.policy) {
        (Some(HostWiring { host, is_wired: true }), _) => format!("{host} is then wired"),
        (Some(HostWiring { host, .. }), _) => format!("{host} is then unwired"),
        (None, Some(hash)) => format!("the policy is then {hash:.8}"),
        (None, None) => String::new(),
    };
    record
}

/// A name as the report shows it.
pub(super) fn shown(name: &str) -> String {
    if name.is_empty() { UNKNOWN.to_owned() } else { one_line(name, LONGEST) }
}

pub(super) fn key(pseudonym: &str) -> ShortPseudonym {
    foldhash::quality::FixedState::default().hash_one(pseudonym)
}
