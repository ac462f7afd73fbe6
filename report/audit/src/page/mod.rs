//! The page for the auditor. The same evidence always gives the same bytes.

use anyhow::Result;
use tallygate_analysis::Stores;
use tallygate_core::Time;
use tallygate_receipts::KeyFile;
use tallygate_view::page::Page;

/// All that the page is made from.
pub struct Sources<'a> {
    /// A scan of these visits only the period's own receipts.
    pub stores: &'a Stores,
    pub since: Time,
    /// The first moment after the period.
    pub until: Time,
    /// When the bundle was made.
    pub made: Time,
    pub keys: &'a KeyFile,
    /// The text of each `releases/SERIAL.note`.
    pub releases: &'a [String],
    /// The chain lines of the erasures and prunings that were made after the period.
    pub later_removals: &'a [String],
    /// The answer to whether the period is complete.
    pub completeness: Page,
}

/// The page as HTML.
pub fn render(_sources: Sources<'_>) -> Result<String> {
    Ok(String::from("<!doctype html>\n"))
}
