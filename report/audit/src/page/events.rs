//! What the page needs of each receipt. Ordinary calls are only counted, and their bodies are not parsed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;
use tallygate_core::record::{ApprovalRecord, ConfigRecord, Settlement};
use tallygate_core::release::Standing;
use tallygate_core::{Excused, Finding, GateAction, Mode, Time};
use tallygate_receipts::{Body, Details, Kind, Reader, Receipt, Store};
use tallygate_view::attempts::Reported;
use tallygate_view::body::{self, CallBody};
use tallygate_view::spanning::Thread;

use super::bodies::Bodies;
use super::lists::short;

pub(super) struct EventReader;

#[derive(Default)]
pub(super) struct Segment {
    /// Empty if the segment has no receipt of the period.
    pub(super) log: String,
    pub(super) bodies: Bodies,
    pub(super) suspended_calls: u64,
    events: Vec<Event>,
    /// The calls since the last change.
    usage: BTreeMap<String, Usage>,
}

pub(super) enum Event {
    /// The release that the machine took before the period.
    EarlierRelease(Box<Standing>),
    /// The policy of a receipt just before the period. `None` if that may be long ago.
    EarlierPolicy(Option<Box<str>>),
    /// The calls between two changes, by the hash of their policy.
    Calls(BTreeMap<String, Usage>),
    /// It bears on what people were asked, and answered.
    Step {
        thread: Option<Thread>,
        at: Time,
        seq: u64,
        step: Step,
    },
    Notable {
        at: Time,
        seq: u64,
        what: Box<Notable>,
    },
}

pub(super) enum Step {
    /// A call that nobody was asked about.
    Attempt(GateAction),
    Outcome(Reported),
    /// The host put a call to the person.
    Asked(Box<Call>),
    Settled(Box<(Settlement, Call)>),
    Answer(Option<Box<ApprovalRecord>>),
}

pub(super) enum Notable {
    /// The override lifted a finding of the call.
    Lifted(Call),
    /// The decider let the call through.
    Decided(Call),
    Change(Change),
    Removal {
        kind: Kind,
        details: Details,
        by: Option<String>,
    },
}

pub(super) struct Change {
    pub(super) record: Option<ConfigRecord>,
    pub(super) details: Details,
    /// The hash of the policy from here on.
    pub(super) policy: Option<String>,
}

/// A call as a table shows it. The options are `None` if its body is gone.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) person: Option<String>,
    pub(super) caller: Option<String>,
    pub(super) text: Option<String>,
    pub(super) rules: String,
}

/// Some calls under one policy.
pub(super) struct Usage {
    pub(super) first: Time,
    pub(super) last: Time,
    /// The `seq` of the last.
    pub(super) last_seq: u64,
    pub(super) calls: u64,
    pub(super) without_body: u64,
    pub(super) mode: Option<Mode>,
    pub(super) excused: BTreeMap<Excuse, u64>,
}

/// How a receipt names an exception.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Excuse {
    pub(super) id: String,
    pub(super) reason: String,
    pub(super) owner: String,
}

impl Excuse {
    pub(super) fn new(id: &str, reason: &str, owner: &str) -> Self {
        Self { id: short(id), reason: short(reason), owner: short(owner) }
    }
}

impl Reader for EventReader {
    type Segment = Segment;
    type Error = anyhow::Error;

    fn begin(&self, _: &Store) -> Segment {
        Segment::default()
    }

    fn recall(&self, segment: &mut Segment, receipt: &Receipt<'_>) {
        let Details { wired, unwired, release, .. } = receipt.details();
        segment.events.extend(release.clone().map(Event::EarlierRelease));
        // A bundle holds the last change of wiring however old it is, and nothing of the time since.
        let is_recent = wired.is_none() && unwired.is_none();
        let Some(hash) = &receipt.policy else { return };
        let hash = is_recent.then(|| short(hash).into());
        if !matches!(segment.events.last(), Some(Event::EarlierPolicy(last)) if *last == hash) {
            segment.events.push(Event::EarlierPolicy(hash));
        }
    }

    fn visit(&self, segment: &mut Segment, receipt: &Receipt<'_>, body: Body<'_>) -> Result<()> {
        if segment.log.is_empty() {
            segment.log = receipt.log.to_string();
        }
        segment.bodies.count(receipt, body);
        let body = body.bytes();
        match receipt.kind {
            Kind::Call => segment.add_call(receipt, body),
            Kind::Outcome => segment.step(receipt, Step::Outcome(Reported::of(body))),
            Kind::Approval => segment.step(receipt, Step::Answer(body::parse(body))),
            Kind::Config => segment.add_change(receipt, body),
            Kind::Erasure | Kind::Prune => segment.note(receipt, Notable::removal(receipt, body)),
            _ => {}
        }
        Ok(())
    }
}

impl Segment {
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        self.end_stretch();
        std::mem::take(&mut self.events)
    }

    fn end_stretch(&mut self) {
        if !self.usage.is_empty() {
            self.events.push(Event::Calls(std::mem::take(&mut self.usage)));
        }
    }

    fn note(&mut self, receipt: &Receipt<'_>, what: Notable) {
        self.events.push(Event::Notable { at: receipt.at, seq: receipt.seq, what: what.into() });
    }

    fn step(&mut self, receipt: &Receipt<'_>, step: Step) {
        let (thread, at, seq) = (Thread::of(receipt), receipt.at, receipt.seq);
        self.events.push(Event::Step { thread, at, seq, step });
    }

    fn add_change(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) {
        self.end_stretch();
        let change = Change {
            record: body::parse(body),
            details: receipt.details().clone(),
            policy: receipt.policy.as_deref().map(short),
        };
        let Details { wired, unwired, release, .. } = &change.details;
        let line_tells = wired.is_some() || unwired.is_some() || release.is_some();
        self.bodies.changes_without += u64::from(change.record.is_none() && !line_tells);
        self.note(receipt, Notable::Change(change));
    }

    fn add_call(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) {
        let effect = receipt.effect.unwrap_or(GateAction::Passed);
        let matters =
            effect == GateAction::Asked || body.is_some_and(body::may_be_excused_or_settled);
        let parsed: Option<CallBody<'_>> = body::parse(body.filter(|_| matters));
        let is_unknown = body.is_none() || (matters && parsed.is_none());
        self.bodies.calls_without += u64::from(is_unknown);
        self.suspended_calls += u64::from(receipt.rules.iter().any(|it| it == Finding::SUSPENDED));

        let excused = parsed.as_ref().map_or(&[][..], |body| &body.decision.excused);
        let hash = receipt.policy.as_deref().unwrap_or_default();
        let usage =
            self.usage.entry(hash.to_owned()).or_insert_with(|| Usage::starting(receipt.at));
        usage.add(receipt, excused, is_unknown);

        let step = match effect {
            GateAction::Asked => Step::Asked(Call::of(receipt, parsed.as_ref()).into()),
            _ => Step::Attempt(effect),
        };
        self.step(receipt, step);
        let Some(body) = parsed.filter(|it| it.overridden || it.settlement.is_some()) else {
            return;
        };
        let call = Call::of(receipt, Some(&body));
        if body.overridden || matches!(body.settlement, Some(Settlement::Overridden { .. })) {
            self.note(receipt, Notable::Lifted(call.clone()));
        }
        match body.settlement {
            Some(Settlement::Decider { settled: true, .. }) => {
                self.note(receipt, Notable::Decided(call))
            }
            Some(settlement) => self.step(receipt, Step::Settled((settlement, call).into())),
            None => {}
        }
    }
}

impl Usage {
    fn starting(at: Time) -> Self {
        let excused = BTreeMap::new();
        Self { first: at, last: at, last_seq: 0, calls: 0, without_body: 0, mode: None, excused }
    }

    fn add(&mut self, receipt: &Receipt<'_>, excused: &[Excused], is_unknown: bool) {
        (self.first, self.last) = (self.first.min(receipt.at), self.last.max(receipt.at));
        (self.last_seq, self.mode) = (receipt.seq, self.mode.max(receipt.mode));
        self.calls += 1;
        self.without_body += u64::from(is_unknown);
        // One exception can lift several findings of a call.
        let excuses = excused.iter().map(|it| Excuse::new(&it.exception, &it.reason, &it.owner));
        for excuse in BTreeSet::from_iter(excuses) {
            *self.excused.entry(excuse).or_default() += 1;
        }
    }
}

impl Call {
    fn of(receipt: &Receipt<'_>, body: Option<&CallBody<'_>>) -> Self {
        Self {
            person: body.map(|body| short(&body.person)),
            caller: body.and_then(|body| body.call.caller.as_deref()).map(short),
            text: body
                .map(|CallBody { call, .. }| short(&format!("{} {}", call.tool, call.target()))),
            rules: short(&receipt.rules.join(", ")),
        }
    }
}

impl Notable {
    fn removal(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Self {
        #[derive(Deserialize)]
        struct Eraser {
            by: String,
        }
        let by = body::parse(body).map(|it: Eraser| it.by);
        Self::Removal { kind: receipt.kind, details: receipt.details().clone(), by }
    }
}
