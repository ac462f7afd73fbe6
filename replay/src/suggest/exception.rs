//! An exception as TOML, and the policy that results from pasting it.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use serde::Serialize;
use tallygate_core::text::one_line;
use tallygate_core::{Decision, Layer, Verdict};
use tallygate_policy::{Policy, Source};
use tallygate_recheck::stored::StoredCall;

#[derive(Clone, Serialize)]
pub(super) struct Terms {
    pub(super) owner: String,
    pub(super) expires: NaiveDate,
}

#[derive(Clone, Serialize)]
pub(super) struct Exception {
    pub(super) rule: String,
    /// The strictest verdict that the rule gave.
    pub(super) verdict: Verdict,
    /// The layers that each need the exception, since no layer can loosen another.
    pub(super) layers: BTreeSet<Layer>,
    pub(super) when: String,
    /// Whether it reaches calls unlike any that were seen.
    #[serde(skip)]
    pub(super) is_wide: bool,
    #[serde(flatten)]
    pub(super) terms: Terms,
    /// The call that best shows what the exception is for.
    pub(super) example: String,
}

impl Exception {
    pub(super) fn toml(&self) -> String {
        let text = |text: &str| toml::Value::from(one_line(text, usize::MAX));
        format!(
            "[[exception]]\nrule = {}\nwhen = {}\nreason = \"Proposed from past calls, and not yet reviewed\"\nowner = {}\nexpires = {}\n",
            text(&self.rule),
            toml::Value::from(&*self.when),
            text(&self.terms.owner),
            self.terms.expires,
        )
    }

    /// `policy` with this pasted at the end of its files. `None` if that does not load.
    pub(super) fn pasted_into(&self, policy: &Policy) -> Option<Policy> {
        let mut sources = policy.sources();
        if self.layers.contains(&Layer::User)
            && sources.iter().all(|source| source.layer != Layer::User)
        {
            sources.push(Source::new(Layer::User, "policy.toml", ""));
        }
        for source in sources.iter_mut().filter(|source| self.layers.contains(&source.layer)) {
            source.text = format!("{}\n{}", source.text, self.toml());
        }
        Policy::load(&sources).ok()
    }

    /// The decision on a call that the rule objected to, if under `pasted` it no longer does.
    pub(super) fn lifts(&self, pasted: &Policy, stored: &StoredCall<'_>) -> Option<Decision> {
        let decision = stored.decide_under(pasted, &mut stored.recorded());
        (!decision.rules().contains(&&*self.rule)).then_some(decision)
    }
}
