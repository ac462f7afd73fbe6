//! Whether each call, decided again from its receipt, comes out as it was recorded.

use anyhow::Result;
use tallygate_analysis::Stores;
use tallygate_policy::LoadError;
use tallygate_view::page::{Page, count, counted};

pub(super) fn page(stores: &Stores) -> Result<Page> {
    let mut page = Page::new();
    let tally = match tallygate_replay::recheck_all(stores) {
        Ok(tally) => tally,
        // One machine's policy must not keep the auditor from the rest of the page.
        Err(error) if error.is::<LoadError>() => {
            page.alarm("The result is unknown: this release of Tallygate cannot read one of the policies. `tallygate replay BUNDLE` names it.");
            return Ok(page);
        }
        Err(error) => return Err(error),
    };
    if tally.calls == 0 {
        page.sentence("The period has no calls to replay.");
        return Ok(page);
    }
    let unchecked = tally.calls - tally.identical - tally.different;
    match unchecked {
        0 => page.headline(tally.in_words()),
        _ if unchecked == tally.calls => {
            page.headline(format!("Unknown: {} could not be replayed", counted(unchecked, "call")))
        }
        _ => page.headline(format!("{}, {} unknown", tally.in_words(), count(unchecked))),
    }
    if tally.has_findings() {
        page.alarm("Some calls do not come out as recorded, or their evidence is lost. `tallygate replay BUNDLE --all` lists them.");
    }
    page.sentence("Replay decides each call again, from its stored policy and facts. It shows that a verdict follows from those, and not that the facts were true.");
    tally.add_tables_to(&mut page);
    Ok(page)
}
