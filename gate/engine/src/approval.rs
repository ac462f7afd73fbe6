//! One-shot approvals: a staged call, and what a person said about it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tallygate_core::record::{ApprovalRecord, CallRecord, Settlement};
use tallygate_core::session::{SessionState, digest_of};
use tallygate_core::when::ZoneOffset;
use tallygate_core::{Call, Finding, Question, RecordedFacts, Time, text};

/// A call that was staged for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    pub id: String,
    pub session: String,
    /// Every id under which the host has sent the call.
    pub call_ids: Vec<String>,
    pub tool: String,
    /// The command, path or address, redacted and on one line.
    pub target: String,
    pub folder: String,
    pub tier: Option<String>,
    pub rules: Vec<String>,
    pub staged: Time,
    pub expires: Time,
    /// Who approved or denied it, once that is settled.
    pub by: Option<String>,
    /// The name of the key with which the call came to the service.
    pub caller: Option<String>,
    /// Why it was staged: one line for each finding.
    pub reason: String,
    /// How many different people must approve.
    pub approvers: u8,
    answers: Vec<GivenAnswer>,
    /// The call's input and platform as its receipt has them. It is text, so that any encoding holds it.
    shown: String,
    answer: ApprovalStatus,
    pub(crate) digest: String,
    /// The pseudonym of the call, which ties the answer's receipt to the call's.
    pub(crate) call: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct GivenAnswer {
    approved: bool,
    by: String,
    key: Option<String>,
    comment: String,
    at: Time,
}

impl GivenAnswer {
    /// Whoever holds a key is one person, whatever name they give.
    fn is_from_giver_of(&self, record: &ApprovalRecord) -> bool {
        let giver = record.key.as_ref().unwrap_or(&record.by);
        self.key.as_ref().unwrap_or(&self.by).to_lowercase() == giver.to_lowercase()
    }
}

tallygate_core::words! {
    /// Where an approval stands.
    #[non_exhaustive]
    pub enum ApprovalStatus {
        Pending => "pending",
        Approved => "approved",
        Denied => "denied",
        Spent => "spent",
        Expired => "expired"
    }
}

impl ApprovalStatus {
    /// Whether a person can still change what happens.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }
}

#[doc(hidden)]
impl Approval {
    pub fn status(&self, now: Time) -> ApprovalStatus {
        if self.answer.is_open() && now >= self.expires {
            ApprovalStatus::Expired
        } else {
            self.answer
        }
    }

    /// Whether `id` is its own id, or one under which the host sent its call.
    pub fn is_named(&self, id: &str) -> bool {
        self.id.eq_ignore_ascii_case(id) || self.call_ids.iter().any(|call| call == id)
    }

    /// What people and programs are shown of it.
    pub fn to_json(&self, now: Time) -> Value {
        let mut all = json!({
            "id": self.id, "status": self.status(now), "tier": self.tier, "tool": self.tool,
            "target": self.target, "folder": self.folder, "rules": self.rules,
            "session": self.session, "tool_use_ids": self.call_ids,
            "staged": self.staged, "expires": self.expires, "by": self.by,
            "caller": self.caller, "reason": self.reason,
            "approvers": self.approvers, "awaits": self.awaits(), "answers": self.answers,
        });
        if let (Some(all), Ok(Value::Object(shown))) =
            (all.as_object_mut(), serde_json::from_str(&self.shown))
        {
            all.extend(shown);
        }
        all
    }

    /// Whether the call's platform, as its receipt has it, holds each of these fields.
    pub fn platform_has(&self, fields: &BTreeMap<String, String>) -> bool {
        #[derive(Deserialize)]
        struct Shown {
            platform: Value,
        }
        let has_all = |shown: Shown| fields.iter().all(|(name, it)| shown.platform[name] == **it);
        fields.is_empty() || serde_json::from_str(&self.shown).is_ok_and(has_all)
    }

    /// How many more people must approve.
    pub fn awaits(&self) -> u8 {
        let given = self.answers.len().try_into().unwrap_or(u8::MAX);
        if self.answer == ApprovalStatus::Pending {
            self.approvers.saturating_sub(given)
        } else {
            0
        }
    }

    pub(crate) fn was_answered_by_giver_of(&self, record: &ApprovalRecord) -> bool {
        self.answers.iter().any(|answer| answer.is_from_giver_of(record))
    }

    /// When the approval expires; `None` once it is denied or spent.
    pub(crate) fn open_until(&self) -> Option<Time> {
        self.answer.is_open().then_some(self.expires)
    }

    /// Makes the approval expire at once, because a lost receipt may have spent or denied it.
    pub(crate) fn voided(self) -> Self {
        Self { expires: self.staged, ..self }
    }

    pub(crate) fn answered(mut self, record: &ApprovalRecord, at: Time) -> Self {
        if record.approved && self.was_answered_by_giver_of(record) {
            return self;
        }
        let ApprovalRecord { approved, by, key, comment, .. } = record.clone();
        self.answers.push(GivenAnswer { approved, by, key, comment, at });
        if approved && self.awaits() > 0 {
            return self;
        }
        if self.answer == ApprovalStatus::Pending {
            // A late answer gets as long to be used as the question had to be answered.
            self.expires = at + (self.expires - self.staged);
        }
        self.answer =
            if record.approved { ApprovalStatus::Approved } else { ApprovalStatus::Denied };
        let alike = self.answers.iter().filter(|answer| answer.approved == approved);
        self.by = Some(alike.map(|answer| &*answer.by).collect::<Vec<_>>().join(" and "));
        self
    }

    pub(crate) fn staged_by(record: &CallRecord, pseudonym: Option<String>) -> Option<Self> {
        let Some(Settlement::Staged { approval, digest, tier, expires, approvers }) =
            &record.settlement
        else {
            return None;
        };
        let findings = record.decision.findings.iter();
        let enforced = findings.filter(|finding| record.enforced.contains(&finding.rule));
        let mut reasons: Vec<&str> = enforced.map(|finding| &*finding.reason).collect();
        reasons.dedup();
        let shown = json!({
            "input": record.call.input, "platform": record.call.platform,
            "redacted": record.redacted, "withheld": record.call.withheld,
        });
        Some(Self {
            id: approval.clone(),
            session: record.call.session.clone(),
            call_ids: record.call.id.iter().cloned().collect(),
            tool: record.call.tool.clone(),
            target: text::one_line(&record.call.target(), 2000),
            folder: record.call.cwd.clone(),
            tier: tier.clone(),
            rules: record.enforced.clone(),
            staged: record.call.at,
            expires: *expires,
            by: None,
            caller: record.call.caller.clone(),
            reason: reasons.join("\n"),
            approvers: *approvers,
            answers: Vec::new(),
            shown: shown.to_string(),
            answer: ApprovalStatus::Pending,
            digest: digest.clone(),
            call: pseudonym,
        })
    }
}

/// A session's approvals, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approvals(pub(crate) Vec<Approval>);

impl Approvals {
    /// The approval that speaks for this call, if one does. Otherwise the call is staged anew, as it
    /// is if it now needs more approvers, or if a rule objects that they were not shown.
    pub(crate) fn governing(
        &self,
        call: &Call,
        digest: &str,
        (rules, approvers): (&[Finding], u8),
    ) -> Option<&Approval> {
        let closed_under_this_id = |approval: &&Approval| {
            !approval.answer.is_open()
                && call.id.as_ref().is_some_and(|id| approval.call_ids.contains(id))
        };
        // A denial stands until it would have expired, so that retrying does not nag the person.
        let stands = |approval: &&Approval| {
            let suffices = approval.answer.is_open()
                && approval.approvers >= approvers
                && rules.iter().all(|finding| approval.rules.contains(&finding.rule));
            (suffices || approval.answer == ApprovalStatus::Denied) && call.at < approval.expires
        };
        let latest = || self.0.iter().rfind(|approval| approval.digest == digest).filter(stands);
        self.0.iter().find(closed_under_this_id).or_else(latest)
    }

    pub(crate) fn apply_call(&mut self, record: &CallRecord, pseudonym: Option<&String>) {
        let (id, spends) = match &record.settlement {
            Some(Settlement::Held { approval }) => (approval, false),
            Some(Settlement::Approved { approval, .. } | Settlement::Superseded { approval }) => {
                (approval, true)
            }
            Some(Settlement::Staged { .. }) => {
                return self.0.extend(Approval::staged_by(record, pseudonym.cloned()));
            }
            _ => return,
        };
        let Some(approval) = self.0.iter_mut().find(|approval| approval.id == *id) else { return };
        let new_id = record.call.id.clone().filter(|id| !approval.call_ids.contains(id));
        approval.call_ids.extend(new_id);
        if spends {
            approval.answer = ApprovalStatus::Spent;
        }
    }

    pub(crate) fn apply_answer(&mut self, record: &ApprovalRecord, at: Time) {
        let answerable = |a: &&mut Approval| a.id == record.approval && a.answer.is_open();
        if let Some(approval) = self.0.iter_mut().find(answerable) {
            *approval = approval.clone().answered(record, at);
        }
    }
}

/// Names the raw call and all that its caller vouched for, without revealing either. It is keyed,
/// so a guess at a secret in the call cannot be checked.
pub(crate) fn digest(key: &[u8; 32], call: &Call, supplied: Option<&RecordedFacts>) -> String {
    let facts = supplied.into_iter().flat_map(|facts| &facts.0);
    let facts: Map<String, Value> = facts
        .filter(|(question, _)| !SessionState::covers(question))
        .filter(|(question, _)| !question.starts_with(ZoneOffset::NAME))
        .map(|(question, answer)| (question.clone(), answer.clone()))
        .collect();
    let Call { tool, input, cwd, session, started_in, platform, caller, .. } = call;
    let exact = json!([tool, input, cwd, session, started_in, platform, facts]);
    digest_of(key, if caller.is_some() { json!([caller, exact]) } else { exact })
}

/// What ties an outcome to its call. Where the host gives no id, identical calls share one.
pub(crate) fn identity_of(call: &Call) -> String {
    let by_content = || digest_of(&[0; 32], json!([call.tool, call.input, call.cwd, call.session]));
    call.id.clone().unwrap_or_else(by_content)
}
