//! The start of `why`: what a receipt records, with each rule's reason and remedy.

use std::collections::BTreeSet;

use tallygate_core::definition::{Definition, Hints, Listing, PinStatus};
use tallygate_core::text::one_line;
use tallygate_receipts::Kind;
use tallygate_view::body::DecisionBytes;

use crate::row::{Row, answer_in_full};
use crate::story::{LONGEST, course};

pub(super) fn explain(row: &Row<'_>) -> String {
    let receipt = &row.receipt;
    let start =
        format!("Receipt {}, {}: {}", row.number(), receipt.at.format("%F %T UTC"), row.heading());
    let caller =
        row.caller().map(|caller| format!(", for the caller {caller}")).unwrap_or_default();
    let who = format!("By {} on {}{caller}", row.origin.person, row.origin.machine);
    let who = one_line(&who, usize::MAX);
    if receipt.kind != Kind::Call {
        return format!("{start}\n{who}\n\n{}", row.summary());
    }
    let mut lines = vec![format!("{start}, {}", course(row)), who];
    match &row.call {
        None => {
            let rules =
                if receipt.rules.is_empty() { "none".into() } else { receipt.rules.join(", ") };
            lines.push(format!("\nIt has no body. Rules that objected: {rules}"));
        }
        Some(record) => {
            let (call, decision) = (&record.call, &record.decision);
            lines.push(format!(
                "\n{} in {}\n  {}",
                indented(&call.tool),
                indented(&call.cwd),
                call.target().replace('\n', "\n  ")
            ));
            lines.extend(row.body.map(DecisionBytes::of).into_iter().flat_map(effects));
            lines.extend(call.definition.as_deref().into_iter().flat_map(definition));
            if record.retry {
                lines.push("It is a retry of a call that had passed, and added nothing.".into());
            }
            for finding in &decision.findings {
                let (verdict, layer) = (finding.verdict, finding.layer.as_str());
                lines.push(format!(
                    "\n{verdict} {} ({layer} policy)\n  {}",
                    finding.rule,
                    indented(&finding.reason)
                ));
                if !finding.is_certain() {
                    lines.push(format!("  Unknown: {}", indented(&finding.missing.join(", "))));
                }
                if !finding.remedy.is_empty() {
                    lines.push(format!("  Remedy: {}", indented(&finding.remedy)));
                }
            }
            if decision.findings.is_empty() && decision.excused.is_empty() {
                lines.push("\nNo rule objected.".into());
            }
            for excused in &decision.excused {
                lines.push(format!(
                    "\nExcused {} by {}: {}",
                    excused.rule,
                    excused.exception,
                    indented(&excused.reason)
                ));
            }
        }
    }
    if row.answers.iter().any(|given| given.record.is_some()) {
        lines.push("\nAnswers:".into());
    }
    for given in &row.answers {
        let time = given.at.format("%F %T UTC");
        lines.extend(given.record.iter().map(|it| format!("  {time}  {}", answer_in_full(it))));
    }
    lines.join("\n")
}

/// Keeps a text of several lines from passing for lines of ours.
fn indented(text: &str) -> String {
    text.replace('\n', "\n    ")
}

/// What the MCP proxy knew of the tool.
fn definition(definition: &Definition) -> Vec<String> {
    let status = match definition.status {
        PinStatus::None => "never listed",
        PinStatus::Pinned => "as pinned",
        PinStatus::Changed => "changed, and not accepted",
        PinStatus::Unknown => "not comparable with its pin",
    };
    let listing = match definition.listing {
        Listing::None => ". The tool had not been listed since the proxy started",
        Listing::Current => "",
        Listing::Outdated => ". The server had announced a change that was not yet listed",
    };
    let annotations = |Hints(hints): &Hints| {
        let hints = Vec::from_iter(hints.iter().map(|(name, holds)| format!("{name} = {holds}")));
        format!("Annotations: {}", one_line(&hints.join(", "), LONGEST))
    };
    let first = format!("Definition: {status}{listing}");
    [first].into_iter().chain(definition.annotations.iter().map(annotations)).collect()
}

/// What `--program`, `--path` and `--host` go by.
fn effects(decision: DecisionBytes<'_>) -> Vec<String> {
    let lists: [(_, BTreeSet<String>); 3] = [
        ("Programs", decision.programs().filter(|it| !it.is_empty()).map(Into::into).collect()),
        ("Paths", decision.targets().map(|target| target.path).collect()),
        ("Hosts", decision.contacts().map(|contact| contact.host).collect()),
    ];
    let line =
        |(title, list)| format!("{title}: {}", one_line(&Vec::from_iter(list).join(", "), LONGEST));
    lists.into_iter().filter(|(_, list)| !list.is_empty()).map(line).collect()
}
