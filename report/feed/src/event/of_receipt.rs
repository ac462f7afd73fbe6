//! The event that a receipt makes. Its chain line is enough, and its body adds to it.

use tallygate_core::record::{ApprovalRecord, ConfigRecord, Settlement};
use tallygate_core::{GateAction, Verdict};
use tallygate_receipts::{Gap, Kind, Receipt};
use tallygate_view::body::{self, CallBody};

use super::{Answer, Change, Event, Fate, Fields, Happening, Payload};

/// What is sent.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Selection {
    /// Of the calls, send only those that were, or would have been, stopped or asked about
    #[arg(long)]
    stops: bool,
    /// Send commands, paths and names too. No erasure can call them back
    #[arg(long)]
    pub(crate) payloads: bool,
}

type Told = (Happening, Option<Payload>);

impl Selection {
    pub(crate) fn event_of(self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> Option<Event> {
        let (happening, payload) = match receipt.kind {
            Kind::Call if self.wants_call(receipt) => self.call(receipt, body),
            Kind::Approval => approval(body::parse(body)),
            Kind::Config => change(receipt, body::parse(body)),
            Kind::Erasure => (Happening::Change(Change::Erasure), None),
            Kind::Gap => gap(&Gap::of(receipt), body::parse(body)),
            _ => return None,
        };
        let payload = payload.map(Box::new);
        let mut fields = Fields { payload, ..fields_of(receipt) };
        // The words of such a change are modes and rules' ids, and name nobody.
        if let (Happening::Change(Change::Mode), Some(payload)) = (&happening, &fields.payload) {
            fields.add("modes", payload.detail.clone());
        }
        if receipt.kind == Kind::Call && body.is_some_and(body::is_retry) {
            fields.add("retry", true);
        }
        Some(Event { id: receipt.hash.to_string(), at: receipt.at, happening, fields })
    }

    fn wants_call(self, receipt: &Receipt<'_>) -> bool {
        !self.stops || receipt.verdict != Some(Verdict::Allow)
    }

    fn call(self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> Told {
        let is_objected_to = receipt.verdict != Some(Verdict::Allow);
        let body: Option<CallBody<'_>> =
            body::parse(body.filter(|_| self.payloads || is_objected_to));
        let fate = match (receipt.effect, body.as_ref().and_then(|it| it.settlement.as_ref())) {
            (Some(GateAction::Stopped), Some(Settlement::Staged { .. })) => Fate::Queued,
            (Some(GateAction::Stopped), _) => Fate::Stopped,
            (Some(GateAction::Asked), _) => Fate::Asked,
            (_, Some(Settlement::Approved { .. })) => Fate::Approved,
            _ if is_objected_to => Fate::Observed,
            _ => Fate::Allowed,
        };
        (Happening::Call(fate), body.filter(|_| self.payloads).as_ref().map(Payload::of_call))
    }
}

fn approval(record: Option<ApprovalRecord>) -> Told {
    let answer = record.as_ref().map(|record| match record.approved {
        true if record.is_final() => Answer::Granted,
        true => Answer::Partial,
        false => Answer::Refused,
    });
    (Happening::Approval(answer), record.as_ref().map(Payload::of_approval))
}

fn change(receipt: &Receipt<'_>, record: Option<ConfigRecord>) -> Told {
    let change = Change::of(receipt.details(), record.as_ref());
    (Happening::Change(change), record.as_ref().map(Payload::of_change))
}

/// A gap's body has a `detail`, as that of a change has.
fn gap(gap: &Gap, record: Option<ConfigRecord>) -> Told {
    let word = if gap.lost_receipts() || gap.cause == "store-lost" { "lost" } else { "gap" };
    let sentence = format!("The log has a gap: {}", gap.lack());
    (Happening::Chain(word, sentence), record.as_ref().map(Payload::of_change))
}

fn fields_of(receipt: &Receipt<'_>) -> Fields {
    let rules = || receipt.rules.iter().map(ToString::to_string).collect();
    let mut fields = Fields {
        log: Some(receipt.log.to_string()),
        seq: receipt.seq,
        hash: Some(receipt.hash.to_string()),
        session: receipt.session.as_deref().map(Into::into),
        call: receipt.call.as_deref().map(Into::into),
        actor: receipt.actor.as_deref().map(Into::into),
        tool: receipt.tool.as_deref().map(Into::into),
        mode: receipt.mode,
        verdict: receipt.verdict,
        effect: receipt.effect,
        rules: (receipt.kind == Kind::Call).then(rules),
        policy: receipt.policy.as_deref().map(Into::into),
        ..Fields::default()
    };
    let details = receipt.details();
    if let Some(more) = details.more_rules {
        fields.add("more_rules", more);
    }
    if let Some(host) = details.unwired.as_deref().or(details.wired.as_deref()) {
        fields.add("host", host);
    }
    if let Some(release) = &details.release {
        fields.add("serial", release.serial);
        fields.add("candidate", release.runs_candidate());
        fields.add("altered", release.altered);
        fields.add("refusal", release.refusing().map(|refusal| refusal.cause.as_str()));
    }
    if receipt.kind == Kind::Gap {
        fields.add("cause", details.cause.as_deref());
        fields.add("unrecorded", details.unrecorded);
        fields.add("follows", details.follows.as_deref());
    }
    fields
}
