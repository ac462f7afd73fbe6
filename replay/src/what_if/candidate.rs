//! The policy on trial, in the place of one layer of each recorded policy.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use tallygate_core::{Finding, Mode};
use tallygate_engine::internal::FailureTerms;
use tallygate_policy::{KeyedInfo, Policy, PolicyChange, RuleInfo, Source};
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
    recorded_hash: String,
    /// Its totals by key, and those of the recorded policy.
    keyed: [Vec<KeyedInfo>; 2],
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
    pub(super) fn alone(&self) -> &Arc<Trial> {
        &self.alone
    }

    pub(super) fn in_place_of(&self, recorded: Policy) -> Result<Trial> {
        let mut sources = recorded.sources();
        sources.retain(|source| source.layer != self.source.layer);
        sources.push(self.source.clone());
        sources.sort_by_key(|source| source.layer);
        let mut trial = Trial::new(Policy::load(&sources)?, self.enforces_all);
        trial.recorded_hash = hash_of(&recorded);
        trial.is_recorded = *trial.hash == trial.recorded_hash;
        trial.keyed[1] = recorded.keyed_totals();
        trial.evidence_was_watched = recorded.gathers_evidence();
        trial.recorded = Some(recorded);
        Ok(trial)
    }
}

impl Trial {
    fn new(policy: Policy, enforces_all: bool) -> Self {
        let hash = hash_of(&policy).into();
        Self {
            keyed: [policy.keyed_totals(), Vec::new()],
            recorded_hash: String::new(),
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

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.recorded_hash == other.recorded_hash
    }

    /// The totals by key to which a call of this tool, or of any, may add.
    pub(super) fn totals_fed_by(&self, tool: Option<&str>) -> Vec<String> {
        match tool.filter(|_| !self.keyed[0].is_empty()) {
            Some(tool) => self.policy.totals_fed_by(tool),
            None => self.keyed[0].iter().map(|total| total.name.clone()).collect(),
        }
    }

    /// A recorded total that groups calls as the one called `name` does. One of that name is preferred.
    pub(super) fn recorded_twin_of(&self, name: &str) -> Option<&str> {
        let [tried, recorded] = &self.keyed;
        let is_twin = |twin: &&KeyedInfo| {
            let others = recorded.iter().filter(|it| it.name == twin.name);
            tried
                .iter()
                .filter(|it| it.name == name)
                .chain(others)
                .all(|it| it.has_the_key_of(twin))
        };
        recorded.iter().filter(is_twin).min_by_key(|twin| twin.name != name).map(|it| &*it.name)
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
