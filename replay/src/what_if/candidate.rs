//! The policy on trial, in the place of one layer of each recorded policy.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use tallygate_core::{Finding, Mode};
use tallygate_engine::internal::FailureTerms;
use tallygate_policy::{Policy, PolicyChange, RuleInfo, Source};
use tallygate_recheck::policies::hash_of;

pub(crate) struct Candidate {
    source: Source,
    enforces_all: bool,
    alone: Arc<Trial>,
}

/// The candidate together with the other layers that a call was judged under.
pub(super) struct Trial {
    pub(super) policy: Policy,
    pub(super) hash: Arc<str>,
    /// The policy that the call was judged under, if one had loaded.
    recorded: Option<Policy>,
    /// Whether the candidate is identical to the recorded policy.
    pub(super) is_recorded: bool,
    /// Whether the recorded policy had outcomes read for evidence.
    pub(super) evidence_was_watched: bool,
    enforces_all: bool,
    changes: OnceLock<Vec<PolicyChange>>,
    rules: OnceLock<[Vec<RuleInfo>; 2]>,
}

impl Candidate {
    pub(super) fn new(source: Source, enforces_all: bool) -> Result<Self> {
        let alone = Trial::new(Policy::load(std::slice::from_ref(&source))?, enforces_all);
        Ok(Self { source, enforces_all, alone: Arc::new(alone) })
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    /// Names this what-if in the export. The same question always gets the same name.
    pub(super) fn run_name(&self) -> String {
        let enforced = if self.enforces_all { "-enforced" } else { "" };
        format!("what-if-{:.12}{enforced}", self.alone.hash)
    }

    /// The candidate with no other layer, for a call that was recorded when no policy loaded.
    pub(super) fn alone(&self) -> Arc<Trial> {
        self.alone.clone()
    }

    pub(super) fn in_place_of(&self, recorded: Policy) -> Result<Trial> {
        let mut sources = recorded.sources();
        sources.retain(|source| source.layer != self.source.layer);
        sources.push(self.source.clone());
        sources.sort_by_key(|source| source.layer);
        let mut trial = Trial::new(Policy::load(&sources)?, self.enforces_all);
        trial.is_recorded = *trial.hash == hash_of(&recorded);
        trial.evidence_was_watched = recorded.gathers_evidence();
        trial.recorded = Some(recorded);
        Ok(trial)
    }
}

impl Trial {
    fn new(policy: Policy, enforces_all: bool) -> Self {
        let hash = hash_of(&policy).into();
        Self {
            policy,
            hash,
            recorded: None,
            is_recorded: false,
            evidence_was_watched: false,
            enforces_all,
            changes: OnceLock::new(),
            rules: OnceLock::new(),
        }
    }

    /// What the candidate changes in the recorded policy.
    pub(super) fn changes(&self) -> &[PolicyChange] {
        self.changes.get_or_init(|| self.recorded().changes_to(&self.policy))
    }

    /// The rules as they were recorded, and as they are on trial.
    pub(super) fn rules(&self) -> &[Vec<RuleInfo>; 2] {
        self.rules.get_or_init(|| [self.recorded().rules(), self.policy.rules()])
    }

    pub(super) fn enforces_rule(&self, rule: &RuleInfo) -> bool {
        rule.mode.is_some_and(|mode| self.enforces_all || mode == Mode::Enforce)
    }

    /// The policy whose settings explain what a receipt recorded.
    pub(super) fn recorded(&self) -> &Policy {
        self.recorded.as_ref().unwrap_or(&self.policy)
    }

    pub(super) fn failure_terms(&self) -> FailureTerms {
        let terms = FailureTerms::of(&self.policy);
        FailureTerms { mode: if self.enforces_all { Mode::Enforce } else { terms.mode }, ..terms }
    }

    pub(super) fn enforces_anything(&self) -> bool {
        self.enforces_all || self.policy.enforces_anything()
    }

    pub(super) fn enforces(&self, finding: &Finding) -> bool {
        self.enforces_all || self.policy.mode_of(finding) == Mode::Enforce
    }
}
