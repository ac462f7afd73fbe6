//! The tables `receipts` and `findings`, which hold no command, path or name.

use anyhow::Result;
use tallygate_core::{GateAction, Mode, Time, Verdict};
use tallygate_receipts::{Receipt, Replay};
use tallygate_view::body::CallBody;

use super::table::{Layout, Rows, Type, Value};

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
