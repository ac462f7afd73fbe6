//! When the kill switch was set and lifted.

use tallygate_core::record::ConfigRecord;
use tallygate_view::page::{Cell, Page, count};

use super::bodies::{Bodies, at_least};
use super::lists::{Place, Timeline};

#[derive(Default)]
pub(super) struct Suspensions {
    switched: Timeline,
    suspensions: u64,
    /// The calls that met a suspended mandate, whatever had suspended it.
    pub(super) calls: u64,
}

impl Suspensions {
    pub(super) fn add(&mut self, place: &Place, record: &ConfigRecord) {
        self.suspensions += u64::from(record.change == "suspend");
        self.switched.add(place, [Cell::name(&record.by), Cell::name(&record.change)]);
    }

    pub(super) fn page(&self, bodies: &Bodies) -> Page {
        let mut page = Page::new();
        page.sentence(format!(
            "A suspension stops every call, in any mode. Suspensions with `tallygate suspend`: {}. Calls that a suspension stopped: {}.",
            at_least(self.suspensions, bodies.changes_without),
            count(self.calls),
        ));
        page.sentence("A release or an edited file can suspend too. Such a policy has the mode `suspended` above.");
        bodies.doubt_changes(&mut page, "whether it suspended or resumed");
        page.table(self.switched.table("Suspended and resumed", &["By", "Change"]));
        page
    }
}
