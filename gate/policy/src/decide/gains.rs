//! What a call adds to totals, marks and rates if it runs.

use std::collections::BTreeSet;

use tallygate_core::keyed::Share;
use tallygate_core::session::Advance;

use super::Scope;
use crate::compiled::Gain;
use crate::expr::{Stop, add};
use crate::keyed::Measure;

/// What one contract adds. A call that is judged for several cases still adds to a total once, or
/// once under each of its keys.
#[derive(Default)]
pub(super) struct Gained {
    in_session: Advance,
    keyed: Vec<(Measure, Share)>,
}

pub(super) enum Uncounted {
    /// The call has no key to count under, for this reason.
    Keyless(String),
    Stopped(Stop),
}

impl From<Stop> for Uncounted {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl Scope<'_> {
    pub(super) fn gain(&mut self, gain: Gain<'_>, gained: &mut Gained) -> Result<(), Uncounted> {
        let (Gain::Total { when, .. }
        | Gain::Rate { when, .. }
        | Gain::Mark { when, .. }
        | Gain::Keyed { when, .. }) = gain;
        if !when.map_or(Ok(true), |when| self.test(when))? {
            return Ok(());
        }
        let (unit, session) = (self.unit, &mut gained.in_session);
        match gain {
            Gain::Total { name, amount, .. } => {
                let amount = self.eval(amount)?.number()?;
                let total = session.totals.entry(unit.own_name(name).into()).or_insert(amount);
                *total = total.max(amount);
            }
            Gain::Mark { name, .. } => drop(session.marks.insert(unit.own_name(name).into())),
            Gain::Rate { name, seconds, .. } => {
                session.rates.insert(unit.own_name(name).into(), seconds);
            }
            Gain::Keyed { keyed, amount, .. } => {
                let share = self.share(keyed).map_err(|stop| match stop {
                    Stop::Failed(reason) => Uncounted::Keyless(reason),
                    unknown => unknown.into(),
                })?;
                let amount = amount.map_or(Ok(1.0), |amount| self.eval(amount)?.number())?;
                match gained.keyed.iter_mut().find(|(_, other)| other.key == share.key) {
                    Some((_, other)) => other.amount = other.amount.max(amount),
                    None => gained.keyed.push((keyed.measure, Share { amount, ..share })),
                }
            }
        }
        Ok(())
    }
}

impl Gained {
    /// The amounts of several contracts add up, but a call counts in a rate once. It is then given
    /// back only if each of them says so.
    pub(super) fn add_to(self, advance: &mut Advance, gives_back: bool) {
        let mut returnable = advance.returnable.take().unwrap_or_default();
        let mut kept: BTreeSet<String> = advance.rates.keys().cloned().collect();
        kept.retain(|name| !returnable.rates.contains_key(name));
        for (name, amount) in self.in_session.totals {
            for sums in [Some(&mut *advance), gives_back.then_some(&mut *returnable)] {
                if let Some(total) = sums.map(|sums| sums.totals.entry(name.clone()).or_default()) {
                    *total = add(*total, amount).clamp(f64::MIN, f64::MAX);
                }
            }
        }
        advance.marks.extend(self.in_session.marks);
        for (name, seconds) in self.in_session.rates {
            let window = advance.rates.entry(name.clone()).or_default();
            *window = seconds.max(*window);
            match gives_back && !kept.contains(&name) {
                true => returnable.rates.insert(name, *window),
                false => returnable.rates.remove(&name),
            };
        }
        advance.returnable = Some(returnable).filter(|part| !part.is_empty());
        for (measure, share) in self.keyed {
            let is_same_rate =
                |other: &&mut Share| measure == Measure::Rate && other.key == share.key;
            match advance.keyed.iter_mut().find(is_same_rate) {
                Some(counted) => counted.returnable &= gives_back,
                None => advance.keyed.push(Share { returnable: gives_back, ..share }),
            }
        }
    }
}
