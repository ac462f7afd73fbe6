//! Handing each receipt to the tables that an export writes.

use std::path::Path;

use anyhow::Result;
use tallygate_receipts::{Kind, Receipt, Status};
use tallygate_view::body::{self, CallBody};

use super::effects::{EFFECTS, push_effects};
use super::outcomes::Outcomes;
use super::payloads::{PAYLOADS, push_payload};
use super::receipts::{FINDINGS, RECEIPTS, push_findings, push_receipt};
use super::table::{Layout, TableFile};
use super::{Folder, Place, prefix};
use crate::Stores;

/// A folder to write the tables of receipts to, while stores are scanned.
pub(crate) struct Export {
    folder: Folder,
    tables: &'static [&'static Layout],
    outcomes: Outcomes,
}

impl Export {
    /// With `payloads`, commands, paths and names are written too, as tables of their own. That
    /// reads the stores once here, for the outcomes.
    pub(crate) fn new(dir: &Path, payloads: bool, stores: &Stores) -> Result<Self> {
        let tables: &[_] = match payloads {
            true => &[&RECEIPTS, &FINDINGS, &PAYLOADS, &EFFECTS],
            false => &[&RECEIPTS, &FINDINGS],
        };
        let folder = Folder::prepare(dir, tables, stores.backend()?)?;
        let outcomes = if payloads { Outcomes::of(stores)? } else { Outcomes::default() };
        Ok(Self { folder, tables, outcomes })
    }

    /// A writer for one segment.
    pub(crate) fn part(&self) -> ReceiptsPart<'_> {
        ReceiptsPart { export: self, open: None }
    }

    pub(crate) fn finish(&self) -> Result<()> {
        self.tables.iter().try_for_each(|layout| self.folder.sweep(layout))
    }
}

pub(crate) struct ReceiptsPart<'a> {
    export: &'a Export,
    /// The files are in the order of `Export::tables`.
    open: Option<(Place, Vec<TableFile>)>,
}

impl ReceiptsPart<'_> {
    pub(crate) fn push(
        &mut self,
        receipt: &Receipt<'_>,
        body: Option<&[u8]>,
        integrity: Status,
    ) -> Result<()> {
        let (log, day) = (&*receipt.log, receipt.at.date_naive());
        if self.open.as_ref().is_some_and(|(place, _)| !place.holds(log, day)) {
            self.save()?;
        }
        let (place, files) = self.open.get_or_insert_with(|| {
            let place = Place::new(log, day, prefix(&[log]), receipt.seq);
            let Export { folder, tables, .. } = self.export;
            (place, tables.iter().map(|layout| folder.new_file(layout)).collect())
        });
        place.last = receipt.seq;
        push_receipt(&mut files[0], receipt, None, integrity.as_str())?;
        let has_payloads = files.len() > 2;
        if receipt.kind == Kind::Call && (has_payloads || !receipt.rules.is_empty()) {
            let body: Option<CallBody> = body::parse(body);
            push_findings(&mut files[1], receipt, body.as_ref())?;
            if let ([_, _, payloads, effects], Some(body)) = (&mut files[..], &body) {
                push_payload(payloads, receipt, body, self.export.outcomes.word_for(receipt))?;
                push_effects(effects, receipt, body)?;
            }
        }
        Ok(())
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        let Some((place, files)) = self.open.take() else { return Ok(()) };
        files.into_iter().try_for_each(|file| self.export.folder.save(file, &place))
    }
}
