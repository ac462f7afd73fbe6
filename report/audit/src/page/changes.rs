//! The changes to a machine's set-up that no other chapter tells of.

use tallygate_core::pins::PinEvent;
use tallygate_receipts::Details;
use tallygate_view::page::{Cell, Page};

use super::bodies::Bodies;
use super::events::Change;
use super::lists::{Place, Timeline, name_or_unknown};

#[derive(Default)]
pub(super) struct Changes(Timeline);

impl Changes {
    pub(super) fn add(&mut self, place: &Place, Change { record, details, .. }: &Change) {
        let by = name_or_unknown(record.as_ref().map(|record| &*record.by));
        let (by, kind, detail) = match (details, record) {
            // Taking a release is routine, and is counted beside that release.
            (Details { release: Some(release), .. }, _) => {
                if release.serial > 0 && !release.altered && release.refusing().is_none() {
                    return;
                }
                (Cell::text("not recorded"), "release", release.to_string())
            }
            // The gate found the file gone, and names only the account that it then ran for.
            (_, Some(record)) if record.change == "managed-policy" => {
                (Cell::text("not recorded"), &*record.change, record.detail.clone())
            }
            // A server did this, and no person.
            (_, Some(record))
                if matches!(record.change.parse(), Ok(PinEvent::Pinned | PinEvent::Changed)) =>
            {
                (Cell::text("the server"), &*record.change, record.detail.clone())
            }
            (_, Some(record)) => (by, &*record.change, record.detail.clone()),
            (Details { unwired: Some(host), .. }, None) => (by, "unwired", host.clone()),
            (Details { wired: Some(host), .. }, None) => (by, "wired", host.clone()),
            _ => return,
        };
        self.0.add(place, [by, Cell::name(kind), Cell::text(&detail)]);
    }

    pub(super) fn page(&self, bodies: &Bodies) -> Page {
        let mut page = Page::new();
        page.table(self.0.table("Changes of mode, trust and wiring", &["By", "Change", "Detail"]));
        bodies.doubt_changes(&mut page, "what kind of change it was, and who made it");
        page
    }
}
