//! Exporting in the same pass as another reader.

use std::collections::BTreeMap;

use anyhow::Result;
use tallygate_receipts::{Body, Reader, Receipt, Status, Store};

use super::writer::{Export, ReceiptsPart};

pub(crate) struct Exporting<'a, R> {
    export: &'a Export,
    reader: &'a R,
    /// If given, only these logs are exported, and their rows say what is wrong with them.
    faults: Option<BTreeMap<String, Status>>,
}

impl<'a, R> Exporting<'a, R> {
    pub(crate) fn along(export: &'a Export, reader: &'a R) -> Self {
        Self { export, reader, faults: None }
    }
}

impl<'a> Exporting<'a, Alone> {
    pub(crate) fn marking(export: &'a Export, faults: BTreeMap<String, Status>) -> Self {
        Self { export, reader: &Alone, faults: Some(faults) }
    }
}

impl<'a, R: Reader<Error = anyhow::Error>> Reader for Exporting<'a, R> {
    type Segment = (R::Segment, ReceiptsPart<'a>);
    type Error = anyhow::Error;
    const STACK_BYTES: usize = R::STACK_BYTES;

    fn begin(&self, store: &Store) -> Self::Segment {
        (self.reader.begin(store), self.export.part())
    }

    fn recall(&self, (inner, _): &mut Self::Segment, receipt: &Receipt<'_>) {
        self.reader.recall(inner, receipt);
    }

    fn visit(
        &self,
        (inner, part): &mut Self::Segment,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        let status = match &self.faults {
            Some(faults) => faults.get(&*receipt.log).copied(),
            None => Some(Status::Intact),
        };
        status.map_or(Ok(()), |status| part.push(receipt, body.bytes(), status))?;
        self.reader.visit(inner, receipt, body)
    }

    fn end(&self, (inner, part): &mut Self::Segment, status: Status) -> Result<()> {
        part.save()?;
        self.reader.end(inner, status)
    }
}

/// No other reader.
pub(crate) struct Alone;

impl Reader for Alone {
    type Segment = ();
    type Error = anyhow::Error;

    fn begin(&self, _: &Store) {}

    fn visit(&self, (): &mut (), _: &Receipt<'_>, _: Body<'_>) -> Result<()> {
        Ok(())
    }
}
