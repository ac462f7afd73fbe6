//! Everything that the gate knows about one session, folded from its receipts.

use serde::{Deserialize, Serialize};
use tallygate_core::keyed::{Movement, Totals};
use tallygate_core::record::{CallRecord, CarryRecord, SessionEvent, Settlement};
use tallygate_core::session::{Lost, SessionState, ToolCounts};
use tallygate_core::{GateAction, Question, SessionStep, Time};

use crate::approval::Approvals;
use crate::evidence::Overrides;
use crate::known_files::KnownFiles;
use crate::{Body, Entry};

/// A session's state. A store keeps it as it is, or folds it again from the entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub(crate) id: String,
    /// The name that stands for the session in chain lines.
    pub(crate) pseudonym: Option<String>,
    pub(crate) state: SessionState,
    /// The state as the shadow policy counts it.
    pub(crate) shadow: SessionState,
    /// Its part of the totals by key, unless the store keeps those apart.
    pub(crate) keyed: Totals,
    pub(crate) approvals: Approvals,
    /// Whether a call of it has ever been staged.
    pub(crate) has_staged: bool,
    pub(crate) overrides: Overrides,
    pub(crate) files: KnownFiles,
    /// What the person was last warned of.
    pub(crate) warned: Vec<String>,
    /// Whether any of it [counts](is_counted) towards a limit.
    pub(crate) is_counted: bool,
    tool_counts_were_read: bool,
}

impl Session {
    /// The id that the host gave the session.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Takes in the session's next entry.
    pub fn apply(&mut self, entry: &Entry<'_>) {
        let movements = self.take(entry);
        self.keyed.apply(&movements, entry.line.at);
    }

    /// Like [`Session::apply`], but leaves to the caller what the entry does to totals by key.
    pub(crate) fn take(&mut self, entry: &Entry<'_>) -> Vec<Movement> {
        if self.pseudonym.is_none() {
            self.pseudonym.clone_from(&entry.line.session);
        }
        if self.id.is_empty() {
            entry.body.session().unwrap_or_default().clone_into(&mut self.id);
        }
        let call = entry.line.call.as_deref().unwrap_or_default();
        let at = entry.line.at;
        match &entry.body {
            Body::Call(record) => {
                if entry.line.effect.is_some_and(|effect| effect != GateAction::Stopped) {
                    self.files.expect(call, record);
                }
                self.approvals.apply_call(record, entry.line.call.as_ref());
                return self.apply_call(record, entry.line.effect);
            }
            Body::Outcome(record) => {
                self.files.learn(call, &record.files);
                let (call_id, digest) = (record.call_id.as_deref(), record.digest.as_deref());
                let succeeded = record.may_have_acted();
                let step = |advance| SessionStep::Outcome { call_id, digest, succeeded, advance };
                return self.step(step(&record.advance), Some(step(&record.shadow)), at);
            }
            Body::Session(record) => {
                if record.event == SessionEvent::Cleared {
                    (self.overrides, self.files) = Default::default();
                }
                let turn = SessionStep::Turn(record);
                return self.step(turn, Some(turn), at);
            }
            Body::Approval(record) => self.approvals.apply_answer(record, at),
            Body::Config(record) => self.overrides.apply(record),
        }
        Vec::new()
    }

    fn step(
        &mut self,
        step: SessionStep<'_>,
        in_shadow: Option<SessionStep<'_>>,
        at: Time,
    ) -> Vec<Movement> {
        let mut movements = self.state.apply(step, at);
        movements.extend(in_shadow.into_iter().flat_map(|step| self.shadow.apply(step, at)));
        movements
    }

    /// Whether either policy counts a call under this id that a retry or an outcome could touch.
    pub(crate) fn has_open_call(&self, id: &str) -> bool {
        self.state.has_open_call(id) || self.shadow.has_open_call(id)
    }

    pub(crate) fn whole_digest(&self, digest: String) -> String {
        let whole = self.state.whole_digest(&digest).or_else(|| self.shadow.whole_digest(&digest));
        whole.unwrap_or(digest)
    }

    pub(crate) fn lose(&mut self, lost: Lost) {
        self.state.lose(lost);
        self.shadow.lose(lost);
    }

    /// What must be written down before its bodies go, if anything must.
    pub(crate) fn to_carry(&self, now: Time) -> Option<CarryRecord> {
        // With its id gone too, a session that was never counted cannot be met again.
        let is_in_doubt = self.state.lost() == Lost::Everything && !self.id.is_empty();
        (self.is_counted || self.tool_counts_were_read || is_in_doubt).then(|| {
            let mut record = CarryRecord::default();
            record.state = self.state.carried(now, self.tool_counts_were_read);
            record.shadow = self.shadow.carried(now, false);
            record
        })
    }

    pub(crate) fn resume(&mut self, record: CarryRecord) {
        self.tool_counts_were_read = record.state.tools.is_some();
        self.state.resume(record.state);
        self.shadow.resume(record.shadow);
    }

    fn apply_call(&mut self, record: &CallRecord, effect: Option<GateAction>) -> Vec<Movement> {
        let call = &record.call;
        let (call_id, effect) = (call.id.as_deref(), effect.unwrap_or(GateAction::Stopped));
        let (tool, digests) = (&*call.tool, record.digests.as_ref());
        let step = |advance| SessionStep::Call { tool, call_id, digests, advance, effect };
        if !record.warnings.is_empty() {
            self.warned.clone_from(&record.warnings);
        }
        self.has_staged |= matches!(record.settlement, Some(Settlement::Staged { .. }));
        self.is_counted |= is_counted(record, effect);
        self.tool_counts_were_read |= read_tool_counts(record);
        let in_shadow = record.shadow.as_ref().map(|shadow| step(&shadow.advance));
        self.step(step(&record.decision.advance), in_shadow, call.at)
    }
}

/// Whether losing the call's body could loosen a limit of its session.
pub(crate) fn is_counted(record: &CallRecord, effect: GateAction) -> bool {
    let adds = !record.decision.advance.is_empty()
        || record.shadow.as_ref().is_some_and(|shadow| !shadow.advance.is_empty());
    effect != GateAction::Stopped && (adds || read_tool_counts(record))
}

fn read_tool_counts(record: &CallRecord) -> bool {
    record.facts.0.contains_key(ToolCounts::NAME)
}
