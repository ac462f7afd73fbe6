//! Reading segments in parallel. Most calls never ask about state, and are judged here.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use tallygate_core::keyed::KeyedTotal;
use tallygate_core::pins::PIN_CARRIER;
use tallygate_core::{Finding, GateAction, NoAnswer, Question, Time};
use tallygate_policy::STACK_BYTES;
use tallygate_receipts::{Body, Gap, Kind, Reader, Receipt, Store};
use tallygate_recheck::policies::{PolicyCache, StorePolicies};
use tallygate_recheck::stored::{Gone, StoredCall};
use tallygate_view::body::{self, Origin};

use super::actions::Maker;
use super::attempt::Attempt;
use super::bodiless;
use super::candidate::{Candidate, Trial};
use super::event::{Counting, Entry, Event, Judged, Keeper, PastCall, short};
use super::judge::{CallLine, Comparison};
use super::keys::CallKey;
use super::sessions::EvidenceReader;
use super::witness::Witness;

pub(super) struct TrialReader<'a> {
    pub(super) candidate: &'a Candidate,
    pub(super) trials: PolicyCache<Trial>,
}

pub(super) struct Segment<'a> {
    trials: StorePolicies<'a, Trial>,
    pub(super) log: String,
    pub(super) imported: bool,
    pub(super) entries: Vec<Entry>,
    /// The stretches of receipts that follow each other without a break.
    pub(super) unbroken: Vec<Unbroken>,
    /// Each person's pseudonym, with the origin of their first call that has a body.
    pub(super) actors: BTreeMap<String, Option<Origin>>,
    /// The latest recorded policy that the store has, by its hash. Calls borrow its trial from here,
    /// since threads that all count references to it would hold each other up.
    pub(super) latest_trial: Option<(String, Arc<Trial>)>,
}

#[derive(Clone, Copy)]
pub(super) struct Unbroken {
    /// The `seq` of its first receipt, unless that says that others were lost before it.
    pub(super) first: Option<u64>,
    pub(super) from: Time,
    pub(super) next: u64,
    pub(super) until: Time,
}

impl<'a> Reader for &'a TrialReader<'a> {
    type Segment = Segment<'a>;
    type Error = anyhow::Error;
    const STACK_BYTES: usize = STACK_BYTES;

    fn begin(&self, store: &Store) -> Segment<'a> {
        let (log, imported, entries, unbroken, actors, latest_trial) = Default::default();
        let trials = self.trials.of(store);
        Segment { trials, log, imported, entries, unbroken, actors, latest_trial }
    }

    fn visit(
        &self,
        segment: &mut Segment<'a>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        if segment.log.is_empty() {
            segment.log = receipt.log.to_string();
        }
        segment.imported |= receipt.details().imported;
        segment.note_place(receipt);
        let event = match receipt.kind {
            Kind::Call => Event::Call(Box::new(self.call(segment, receipt, body)?)),
            Kind::Outcome => {
                let outcome = body.bytes().and_then(body::parse_outcome);
                outcome.map(Box::new).map_or(Event::LostStep, Event::Outcome)
            }
            Kind::Session => body::parse(body.bytes()).map_or(Event::LostStep, Event::Turn),
            Kind::Carry if receipt.session.as_deref() == Some(PIN_CARRIER) => return Ok(()),
            // A carry sums up calls whose bodies are gone, so another policy cannot judge them.
            Kind::Carry => Event::LostCalls,
            _ => return Ok(()),
        };
        let (session, call) = (short(&receipt.session), short(&receipt.call));
        segment.entries.push(Entry { log: 0, at: receipt.at, session, call, event });
        Ok(())
    }
}

impl Segment<'_> {
    fn note_actor(&mut self, receipt: &Receipt<'_>, body: Body<'_>) {
        let actor = receipt.actor.as_deref().unwrap_or_default();
        if self.actors.get(actor).is_none_or(|known| known.is_none() && body.bytes().is_some()) {
            self.actors.insert(actor.to_owned(), body::parse(body.bytes()));
        }
    }

    fn note_place(&mut self, receipt: &Receipt<'_>) {
        let tells_of_loss = receipt.kind == Kind::Gap && Gap::of(receipt).lost_receipts();
        let (first, at) = (Some(receipt.seq).filter(|_| !tells_of_loss), receipt.at);
        let next = receipt.seq.saturating_add(1);
        match self.unbroken.last_mut().filter(|last| first == Some(last.next)) {
            Some(last) => (last.next, last.until) = (next, at),
            None => self.unbroken.push(Unbroken { first, from: at, next, until: at }),
        }
    }
}

impl TrialReader<'_> {
    fn call(
        &self,
        segment: &mut Segment<'_>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<PastCall> {
        segment.note_actor(receipt, body);
        let mut line = CallLine::of(receipt);
        line.imported = segment.imported;
        let (trials, make) = (&mut segment.trials, |recorded| self.candidate.in_place_of(recorded));
        let trial = match receipt.policy.as_deref() {
            Some(hash) => {
                let latest = &mut segment.latest_trial;
                if latest.as_ref().is_none_or(|(known, _)| known != hash)
                    && let Some(trial) = trials.get(hash, make)?
                {
                    *latest = Some((hash.to_owned(), trial));
                }
                latest.as_ref().filter(|(known, _)| known == hash).map(|(_, trial)| trial)
            }
            None => Some(self.candidate.alone()),
        };
        let stored = StoredCall::of(body);
        let past = |judged: Judged, counting| {
            let acts_alike = matches!(&judged, Judged::Already(it) if it.grounds.is_none());
            let maker = (!acts_alike).then(|| {
                Box::new(Maker {
                    log: receipt.log.to_string(),
                    actor: receipt.actor.as_deref().unwrap_or_default().to_owned(),
                    person: stored.as_ref().ok().map(|stored| stored.person.to_string()),
                })
            });
            PastCall { judged, maker, counting }
        };
        let (stored, trial) = match (&stored, trial) {
            (Ok(stored), Some(trial)) => (stored, trial),
            (stored, trial) => {
                let why = stored.as_ref().err().copied().unwrap_or(Gone::Missing);
                let grounds = trial.and_then(|it| bodiless::new_action(line, receipt, it));
                let trial = trial.unwrap_or_else(|| self.candidate.alone());
                let lost_totals = totals_lost_with(receipt, trial);
                let counting = Counting { lost_totals, ..Counting::default() };
                return Ok(past(Judged::Already(Comparison::gone(line, why, grounds)), counting));
            }
        };
        let shadow = stored.shadow.as_ref().map(|shadow| trials.get(&shadow.policy, make));
        line.shadowed = shadow.is_some();
        line.evidence_reader = match shadow.transpose()?.flatten() {
            Some(shadow) if shadow.evidence_was_watched => Some(EvidenceReader::Shadow),
            _ => trial.evidence_was_watched.then_some(EvidenceReader::Policy),
        };

        let (mut reads_state, mut reads_keys) = (false, false);
        let comparison = Comparison::new(line, stored, trial, &mut |name: &str, subject: &str| {
            (reads_state, reads_keys) = (true, reads_keys || name == KeyedTotal::NAME);
            Err(NoAnswer::unknown(name, subject))
        });
        let adds = comparison.session_change.as_ref().is_some_and(|it| !it.advance.is_empty());
        let counting = counting_of(line, stored, trial, reads_state || adds, reads_keys);
        let judged = match body.bytes().filter(|_| reads_state) {
            Some(bytes) => {
                let (body, trial) = (str::from_utf8(bytes)?.into(), Some(Arc::clone(trial)));
                Judged::NotYet { line, body, trial }
            }
            None => Judged::Already(comparison),
        };
        Ok(past(judged, counting))
    }
}

fn counting_of(
    line: CallLine,
    stored: &StoredCall<'_>,
    trial: &Trial,
    meets_state: bool,
    reads_keys: bool,
) -> Counting {
    if stored.failure.is_some() {
        return Counting::default();
    }
    let shared = stored.shared_state.as_ref().map(short);
    let witness = shared.and_then(|_| Witness::of(stored, line.effect)).map(Box::new);
    let has_keys = reads_keys || !trial.totals_fed_by(Some(&stored.call.tool)).is_empty();
    let counts = meets_state
        || has_keys
        || witness.is_some()
        || stored.digests.is_some()
        || trial.policy.settings().reads_call_counts;
    Counting {
        keeper: shared.map_or(Keeper::Log, Keeper::Replicas),
        attempt: counts.then(|| Box::new(Attempt::of(stored))),
        keys: if has_keys { CallKey::all_of(stored, trial) } else { Vec::new() },
        witness,
        lost_totals: Vec::new(),
    }
}

/// The totals to which the call may have added, for all that its line tells.
fn totals_lost_with(receipt: &Receipt<'_>, trial: &Trial) -> Vec<String> {
    let is_no_rules = |id: &str| [Finding::ERROR, Finding::SUSPENDED].contains(&id);
    let counted_nothing = receipt.rules.iter().any(|rule| is_no_rules(rule))
        || (trial.is_recorded && receipt.effect == Some(GateAction::Stopped));
    if counted_nothing { Vec::new() } else { trial.totals_fed_by(receipt.tool.as_deref()) }
}
