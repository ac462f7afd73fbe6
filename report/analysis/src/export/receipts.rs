//! The tables `receipts`, `findings` and `payloads`.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use tallygate_core::{GateAction, Mode, Time, Verdict};
use tallygate_receipts::{Kind, Receipt, Replay, Status};
use tallygate_view::body::{self, CallBody};

use super::table::{Layout, Rows, TableFile, Type, Value};
use super::{Folder, Place, prefix};
use crate::Stores;

pub const RECEIPTS: Layout = Layout {
    name: "receipts",
    mode: 0o666,
    columns: &[
        ("log", Type::Word),
        ("seq", Type::Seq),
        ("at", Type::Time),
        ("received_at", Type::Time),
        ("kind", Type::Word),
        ("session", Type::Word),
        ("call", Type::Text),
        ("actor", Type::Word),
        ("tool", Type::Word),
        ("mode", Type::Word),
        ("verdict", Type::Word),
        ("effect", Type::Word),
        ("rules", Type::Words),
        ("policy", Type::Word),
        ("engine", Type::Word),
        ("replay", Type::Word),
        ("hash", Type::Text),
        ("prev", Type::Text),
        ("body", Type::Text),
        ("integrity", Type::Word),
    ],
};

pub const FINDINGS: Layout = Layout {
    name: "findings",
    mode: 0o666,
    columns: &[
        ("log", Type::Word),
        ("seq", Type::Seq),
        ("rule", Type::Word),
        ("verdict", Type::Word),
        ("certain", Type::Flag),
        ("enforced", Type::Flag),
    ],
};

const PAYLOADS: Layout = Layout {
    name: "payloads",
    mode: crate::output::PRIVATE,
    columns: &[
        ("log", Type::Word),
        ("seq", Type::Seq),
        ("person", Type::Word),
        ("machine", Type::Word),
        ("project", Type::Word),
        ("session_id", Type::Word),
        ("tool_name", Type::Word),
        ("target", Type::Text),
        ("input", Type::Text),
        ("reasons", Type::Words),
    ],
};

/// A folder to write receipts and their findings to, while stores are scanned.
pub(crate) struct Export {
    folder: Folder,
    tables: &'static [&'static Layout],
}

impl Export {
    /// With `payloads`, commands, paths and names are written too, as a table of their own.
    pub(crate) fn new(dir: &Path, payloads: bool, stores: &Stores) -> Result<Self> {
        let tables: &[_] =
            if payloads { &[&RECEIPTS, &FINDINGS, &PAYLOADS] } else { &[&RECEIPTS, &FINDINGS] };
        Ok(Self { folder: Folder::prepare(dir, tables, stores.backend()?)?, tables })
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
            let Export { folder, tables } = self.export;
            (place, tables.iter().map(|layout| folder.new_file(layout)).collect())
        });
        place.last = receipt.seq;
        push_receipt(&mut files[0], receipt, None, integrity.as_str())?;
        let has_payloads = files.len() > 2;
        if receipt.kind == Kind::Call && (has_payloads || !receipt.rules.is_empty()) {
            let body: Option<CallBody> = body::parse(body);
            push_findings(&mut files[1], receipt, body.as_ref())?;
            if let (Some(file), Some(body)) = (files.get_mut(2), &body) {
                push_payload(file, receipt, body)?;
            }
        }
        Ok(())
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        let Some((place, files)) = self.open.take() else { return Ok(()) };
        files.into_iter().try_for_each(|file| self.export.folder.save(file, &place))
    }
}

pub fn push_receipt(
    file: &mut dyn Rows,
    receipt: &Receipt<'_>,
    received: Option<Time>,
    integrity: &str,
) -> Result<()> {
    file.push(&[
        Value::Text(Some(&receipt.log)),
        Value::Seq(receipt.seq),
        Value::Time(Some(receipt.at)),
        Value::Time(received),
        Value::Text(Some(receipt.kind.as_str())),
        Value::Text(receipt.session.as_deref()),
        Value::Text(receipt.call.as_deref()),
        Value::Text(receipt.actor.as_deref()),
        Value::Text(receipt.tool.as_deref()),
        Value::Text(receipt.mode.map(Mode::as_str)),
        Value::Text(receipt.verdict.map(Verdict::as_str)),
        Value::Text(receipt.effect.map(GateAction::as_str)),
        Value::Words(&receipt.rules),
        Value::Text(receipt.policy.as_deref()),
        Value::Text(Some(&receipt.engine)),
        Value::Text(receipt.replay.map(Replay::as_str)),
        Value::Text(Some(&receipt.hash)),
        Value::Text(Some(&receipt.prev)),
        Value::Text(receipt.body.as_deref()),
        Value::Text(Some(integrity)),
    ])
}

pub fn push_findings(
    file: &mut dyn Rows,
    receipt: &Receipt<'_>,
    body: Option<&CallBody>,
) -> Result<()> {
    let mut push = |rule: &str, verdict: Option<Verdict>, certain, enforced| {
        file.push(&[
            Value::Text(Some(&receipt.log)),
            Value::Seq(receipt.seq),
            Value::Text(Some(rule)),
            Value::Text(verdict.map(Verdict::as_str)),
            Value::Flag(certain),
            Value::Flag(enforced),
        ])
    };
    let Some(body) = body else {
        // Of several rules on a blocked call's line, any one may have been the one that blocked.
        let verdict = receipt.verdict.filter(|&v| v != Verdict::Block || receipt.rules.len() == 1);
        return receipt.rules.iter().try_for_each(|rule| push(rule, verdict, None, None));
    };
    body.findings_by_rule().into_iter().try_for_each(|finding| {
        let enforced = body.enforced.contains(&finding.rule);
        push(
            &finding.rule,
            Some(finding.live_verdict()),
            Some(finding.is_certain()),
            Some(enforced),
        )
    })
}

fn push_payload(file: &mut dyn Rows, receipt: &Receipt<'_>, body: &CallBody) -> Result<()> {
    let reasons = body.decision.findings.iter().map(|finding| Cow::from(&finding.reason));
    file.push(&[
        Value::Text(Some(&receipt.log)),
        Value::Seq(receipt.seq),
        Value::Text(Some(&body.person)),
        Value::Text(Some(&body.machine)),
        Value::Text(Some(&body.project)),
        Value::Text(Some(&body.call.session)),
        Value::Text(Some(&body.call.tool)),
        Value::Text(Some(&body.call.target())),
        Value::Text(Some(&body.call.input.to_string())),
        Value::Words(&reasons.collect::<Vec<_>>()),
    ])
}
