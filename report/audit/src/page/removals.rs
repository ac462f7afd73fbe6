//! Erasures and prunings, in the period and after it.

use tallygate_receipts::{Details, Kind};
use tallygate_view::page::{Cell, Page, count, counted};

use super::lists::{Place, Timeline, name_or_unknown};

const COLUMNS: [&str; 3] = ["Kind", "By", "What was removed"];
const OUTSIDE: &str = "The bundle's files `logs/LOG/outside.jsonl` have them all.";

#[derive(Default)]
pub(super) struct Removals {
    during: Timeline,
    later: Timeline,
}

impl Removals {
    pub(super) fn add(&mut self, place: &Place, kind: Kind, details: &Details, by: Option<&str>) {
        self.during.add(place, cells(kind, details, by));
    }

    pub(super) fn add_later(&mut self, place: &Place, kind: Kind, details: &Details) {
        if matches!(kind, Kind::Erasure | Kind::Prune) {
            self.later.add(place, cells(kind, details, None));
        }
    }

    pub(super) fn page(&self) -> Page {
        let mut page = Page::new();
        page.sentence(format!(
            "Receipts of erasures and prunings in the period: {}. From after it, as far as the bundle tells: {}.",
            count(self.during.total()),
            count(self.later.total()),
        ));
        page.table(self.during.table("In the period", &COLUMNS));
        let mut later = self.later.table_with_advice("After the period", &COLUMNS, OUTSIDE);
        if !later.is_empty() {
            later.note("These can reach back into the period. Of them the bundle holds only the chain lines, so it does not say who made them.");
        }
        page.table(later);
        page
    }
}

fn cells(kind: Kind, details: &Details, by: Option<&str>) -> [Cell; 3] {
    let what = match (details.first_kept, details.first_body) {
        _ if kind == Kind::Erasure => erased(&details.erased),
        (Some(first), _) => format!("the receipts before number {first}"),
        (None, first) => {
            format!("the text of the receipts before number {}", first.unwrap_or_default())
        }
    };
    let by = if kind == Kind::Prune { Cell::text("not recorded") } else { name_or_unknown(by) };
    [Cell::name(kind.as_str()), by, Cell::text(&what)]
}

fn erased(ranges: &[(u64, u64)]) -> String {
    let sizes = ranges.iter().map(|(first, last)| last.saturating_sub(*first).saturating_add(1));
    let listed = ranges.iter().map(|(first, last)| match first == last {
        true => first.to_string(),
        false => format!("{first} to {last}"),
    });
    let receipts = counted(sizes.fold(0, u64::saturating_add), "receipt");
    format!("the text of {receipts} (numbered {})", Vec::from_iter(listed).join(", "))
}
