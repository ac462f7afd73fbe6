//! What the earlier calls of an example or a scenario have added up to.

use std::collections::BTreeMap;

use serde_json::Value;
use tallygate_core::keyed::{KeyedTotal, Lookup, Share, Totals};
use tallygate_core::session::{Advance, CallDigests, Mark, Rate, SessionState, SessionStep, Total};
use tallygate_core::{Answer, Call, GateAction, Question, Time};

use crate::document::Item;
use crate::keyed::Measure;

#[derive(Default)]
pub(super) struct History {
    sessions: BTreeMap<String, SessionState>,
    totals: Totals,
    /// What is said outright of one session or of all, by question and name.
    preset: BTreeMap<(Option<String>, &'static str, String), Value>,
    /// What is said of a total or a rate by key, until a call comes that has a key for it.
    unplaced: BTreeMap<String, f64>,
    /// The names among those for which the current call has a key.
    placing: Vec<String>,
    /// What has been said for each key.
    placed: Totals,
}

impl History {
    /// Takes in what is said of `session`, or of every session.
    pub(super) fn learn(&mut self, said: &Item, session: Option<&str>) {
        let mut preset = |question, name: &str, value| {
            self.preset.insert((session.map(str::to_owned), question, name.to_owned()), value);
        };
        for (question, measure) in [(Total::NAME, Measure::Total), (Rate::NAME, Measure::Rate)] {
            for (name, amount) in said.table(measure.table()) {
                let amount = amount.to_json();
                self.unplaced.extend(amount.as_f64().map(|it| (measure.stored_name(name), it)));
                preset(question, name, amount);
            }
        }
        said.texts("marks").for_each(|name| preset(Mark::NAME, name, true.into()));
    }

    /// Counts a call that runs. `failed` is what its caller reports, if anything.
    pub(super) fn run(
        &mut self,
        call: &Call,
        advance: &Advance,
        approved: bool,
        failed: Option<bool>,
    ) {
        let mut digests = digests_of(call);
        // An approval lets a call through once.
        digests.retry.take_if(|_| approved);
        let (tool, call_id, effect) = (&call.tool, call.id.as_deref(), GateAction::Passed);
        let ran = SessionStep::Call { tool, call_id, digests: Some(&digests), advance, effect };
        let (digest, advance) = (Some(&*digests.outcome), &Advance::default());
        let ended =
            failed.map(|it| SessionStep::Outcome { call_id, digest, succeeded: !it, advance });
        let session = self.sessions.entry(call.session.clone()).or_default();
        for step in [ran].into_iter().chain(ended) {
            self.totals.apply(&session.apply(step, call.at), call.at);
        }
    }

    /// Ends a decision, after which what was said for its keys goes to no others.
    pub(super) fn decided(&mut self, advance: &Advance, now: Time) {
        for Share { name, key, seconds, .. } in &advance.keyed {
            self.place(name, Lookup { key, seconds: *seconds }, now);
        }
        for name in self.placing.drain(..) {
            self.unplaced.remove(&name);
        }
    }

    /// The sum under one key of the total that `subject` names.
    pub(super) fn sum(&mut self, call: &Call, subject: &str, lookup: Lookup<'_>) -> Answer<Value> {
        self.place(subject.split('#').next().unwrap_or(subject), lookup, call.at);
        let session = self.sessions.entry(call.session.clone()).or_default();
        let seen = session.as_seen_by(Some(&digests_of(call)), call.at);
        let grown = seen.sum(&self.totals, lookup, call.at)?.as_f64().unwrap_or(0.0);
        let said = self.placed.windows.get(lookup.key).map_or(0.0, |window| window.sum(call.at));
        KeyedTotal::reply(Ok(crate::expr::add(grown, said)))
    }

    pub(super) fn of_session(&mut self, call: &Call, name: &str, subject: &str) -> Answer<Value> {
        let session = self.sessions.entry(call.session.clone()).or_default();
        let seen = session.as_seen_by(Some(&digests_of(call)), call.at);
        let grown = seen.session.answer(name, subject, call.at)?;
        let said = [Some(call.session.clone()), None].into_iter().find_map(|session| {
            self.preset.get(&(session, name, unprefixed(subject).to_owned())).cloned()
        });
        Ok(match (said, grown.as_u64(), grown.as_f64()) {
            (None, ..) => grown,
            (Some(said), Some(count), _) => (count + said.as_u64().unwrap_or(0)).into(),
            (Some(said), _, Some(total)) => (total + said.as_f64().unwrap_or(0.0)).into(),
            (Some(said), ..) => said,
        })
    }

    fn place(&mut self, name: &str, Lookup { key, seconds }: Lookup<'_>, now: Time) {
        let Some(&amount) = self.unplaced.get(unprefixed(name)) else { return };
        self.placing.push(unprefixed(name).to_owned());
        self.placed.windows.remove(key);
        let share = Share { key: key.to_owned(), amount, seconds, ..Share::default() };
        self.placed.apply(&[share.charged(now)], now);
    }
}

fn digests_of(call: &Call) -> CallDigests {
    CallDigests::of(&[0; 32], call)
}

/// A test speaks of every layer's total of a name.
fn unprefixed(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
