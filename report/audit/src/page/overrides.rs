//! When the evidence pack was overridden, and the calls that the override or the decider let off.

use tallygate_core::record::ConfigRecord;
use tallygate_view::page::{Cell, Page};

use super::bodies::{Bodies, at_least};
use super::events::Call;
use super::lists::{Place, Timeline};

#[derive(Default)]
pub(super) struct Overrides {
    granted: Timeline,
    /// Prompts that asked for an override. It is granted once a person is known to have written one.
    claims: u64,
    lifted: Timeline,
    decided: Timeline,
}

impl Overrides {
    pub(super) fn add(&mut self, place: &Place, record: &ConfigRecord) {
        if record.change != "override" {
            self.claims += 1;
            return;
        }
        let until = record.overriding.as_ref().map_or_else(Cell::blank, |it| Cell::time(it.until));
        self.granted.add(place, [Cell::name(&record.by), until, Cell::text(&record.detail)]);
    }

    pub(super) fn add_lifted(&mut self, place: &Place, call: &Call) {
        self.lifted.add(place, call.cells());
    }

    pub(super) fn add_decided(&mut self, place: &Place, call: &Call) {
        self.decided.add(place, call.cells());
    }

    pub(super) fn page(&self, bodies: &Bodies) -> Page {
        let mut page = Page::new();
        page.sentence(format!(
            "An override lifts, for a while, the rules that make an agent check its facts before it acts. Overrides: {}. Prompts that asked for one: {}.",
            at_least(self.granted.total(), bodies.changes_without),
            at_least(self.claims, bodies.changes_without),
        ));
        page.sentence(format!(
            "Calls with a finding that an override lifted: {}. Calls that the decider, a program which a policy names, let pass: {}.",
            at_least(self.lifted.total(), bodies.calls_without),
            at_least(self.decided.total(), bodies.calls_without),
        ));
        bodies.doubt_changes(&mut page, "whether it was an override");
        bodies.doubt_calls(&mut page, "whether an override or the decider lifted a finding");
        page.table(self.granted.table("Overrides", &["By", "Until", "Detail"]));
        page.table(self.lifted.table("Lifted by an override", &Call::COLUMNS));
        page.table(self.decided.table("Passed by the decider", &Call::COLUMNS));
        page
    }
}
