//! The table `payloads`.

use std::borrow::Cow;

use anyhow::Result;
use tallygate_receipts::Receipt;
use tallygate_view::body::CallBody;

use super::table::{Layout, Rows, Type, Value};

pub(super) const PAYLOADS: Layout = Layout {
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
        ("outcome", Type::Word),
        ("platform", Type::Word),
        ("caller", Type::Word),
        ("retry", Type::Flag),
    ],
};

pub(super) fn push_payload(
    file: &mut dyn Rows,
    receipt: &Receipt<'_>,
    body: &CallBody,
    outcome: Option<&str>,
) -> Result<()> {
    let reasons = body.decision.findings.iter().map(|finding| Cow::from(&finding.reason));
    let platform = Some(&body.call.platform).filter(|platform| !platform.is_empty());
    let platform = platform.map(serde_json::to_string).transpose()?;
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
        Value::Text(outcome),
        Value::Text(platform.as_deref()),
        Value::Text(body.call.caller.as_deref()),
        Value::Flag(Some(body.retry)),
    ])
}
