//! How many hits there are under each of the web page's filters, whether or not it lists them.

use std::collections::BTreeMap;
use std::rc::Rc;

use chrono::NaiveDate;

/// A fleet's month needs about half of these.
const MOST_SCOPES: usize = 200_000;

/// All that the page's filters can tell of a hit.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) rule: Rc<str>,
    pub(crate) person: Rc<str>,
    /// It is absent for the hits that were counted once the census was full.
    pub(crate) project_and_day: Option<(Rc<str>, NaiveDate)>,
}

#[derive(Default)]
pub(super) struct Census(pub(super) BTreeMap<Scope, u64>);

impl Census {
    pub(super) fn count(&mut self, mut scope: Scope) {
        if self.0.len() >= MOST_SCOPES && !self.0.contains_key(&scope) {
            scope.project_and_day = None;
        }
        *self.0.entry(scope).or_default() += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_census_stops_growing_and_loses_no_hit() {
        let name: Rc<str> = "a".into();
        let mut census = Census::default();
        for day in NaiveDate::default().iter_days().take(MOST_SCOPES + 50) {
            let project_and_day = Some((name.clone(), day));
            census.count(Scope { rule: name.clone(), person: name.clone(), project_and_day });
        }
        assert_eq!(census.0.len(), MOST_SCOPES + 1);
        assert_eq!(census.0.values().sum::<u64>(), MOST_SCOPES as u64 + 50);
    }
}
