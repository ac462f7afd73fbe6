//! The text that a model, and the person behind it, reads about a call.

use std::cmp::Reverse;

use tallygate_core::{Finding, GateAction, Layer, ReceiptRef, Ruling, Verdict, text};
use tallygate_policy::Policy;

use super::judge::DecidedCall;
use super::remedies::keep_within_managed_policy;
use super::settle::Settled;
use super::{Audience, Check};
use crate::ApprovalStatus;

const MAX_FINDINGS: usize = 5;
/// A remedy may name a lookup for each package of a manifest, so a sentence can be long.
const MAX_SENTENCE: usize = 6000;
const MAX_QUOTED_COMMAND: usize = 200;

pub(super) fn reason(
    check: &Check<'_>,
    policy: &Policy,
    decided: &DecidedCall,
    settled: &Settled,
) -> String {
    let audience = &check.gate.audience;
    let listed = |findings| list(&as_told(check, policy, findings, decided, settled), audience);
    let headline = match settled.effect {
        GateAction::Passed if decided.findings.is_empty() => return String::new(),
        GateAction::Passed => {
            let headline = "Tallygate let this call pass, with findings.";
            return format!("{headline}\n{}", listed(&decided.findings).join("\n"));
        }
        GateAction::Asked => "Tallygate asks before this call runs.",
        GateAction::Stopped if settled.waits_for().is_some() => {
            "Tallygate holds this call until a person approves it."
        }
        GateAction::Stopped => "Tallygate blocked this call.",
    };
    let mut lines = vec![headline.to_owned()];
    lines.extend(listed(&decided.enforced));
    lines.extend(
        settled
            .approval()
            .zip(settled.held_as)
            .map(|(id, status)| about_approval(id, status, audience)),
    );
    if decided.enforced_verdict() == Verdict::Block
        && decided.record.decision.family == "command"
        && !is_managed(decided)
        && audience.is_local()
    {
        lines.extend(
            decided.command.as_deref().and_then(|it| by_hand(policy, it, &decided.findings)),
        );
    }
    let makers = decided.enforced.iter().map(|it| (it.layer, policy.contact_for(it)));
    lines.push(decided_by(makers.collect()));
    lines.join("\n")
}

/// The findings, with only such remedies as fit the audience and the layer that stands against the call.
pub(super) fn as_told(
    check: &Check<'_>,
    policy: &Policy,
    findings: &[Finding],
    decided: &DecidedCall,
    settled: &Settled,
) -> Vec<Finding> {
    let mut told = findings.to_vec();
    if settled.effect != GateAction::Passed && is_managed(decided) {
        keep_within_managed_policy(policy, &mut told);
    }
    check.gate.reword(&mut told, check.call);
    told
}

/// A managed question counts too, since a command that is run by hand would skip it.
fn is_managed(decided: &DecidedCall) -> bool {
    decided.enforced.iter().any(|finding| finding.layer == Layer::Managed)
}

/// Names each layer that stands against a call, the highest first, with whom to ask about it.
pub(super) fn decided_by(mut makers: Vec<(Layer, Option<&str>)>) -> String {
    makers.sort_unstable();
    makers.dedup();
    let named = makers.chunk_by(|one, other| one.0 == other.0).map(|layer| {
        let contacts: Vec<&str> = layer.iter().filter_map(|(_, contact)| *contact).collect();
        match &contacts[..] {
            [] => format!("the {} policy", layer[0].0),
            _ => format!("the {} policy (contact: {})", layer[0].0, contacts.join(", ")),
        }
    });
    format!("Decided by {}.", named.collect::<Vec<_>>().join(" and "))
}

/// Gives a ruling its receipt, and names that in the reason unless the call simply runs.
pub(super) fn add_receipt(ruling: &mut Ruling, receipt: ReceiptRef, audience: &Audience) {
    if !ruling.proceed() {
        ruling.reason += &match audience {
            Audience::Local => {
                format!(" Receipt {0}: `tallygate why {0}` explains it.", receipt.seq)
            }
            Audience::Remote(_) => format!(" Receipt {}.", receipt.seq),
        };
    }
    ruling.receipt = Some(receipt);
}

/// One line for each finding, the most severe first.
pub(super) fn list(findings: &[Finding], audience: &Audience) -> Vec<String> {
    let mut sorted: Vec<&Finding> = findings.iter().collect();
    sorted.sort_by_key(|it| (Reverse(it.live_verdict()), &it.rule, &it.reason, it.layer));
    // Two layers that run the same pack find the same thing, and the higher one's remedy stays.
    sorted.dedup_by_key(|finding| (&finding.rule, &finding.reason));

    let mut lines = Vec::new();
    let mut last_remedy = "";
    for finding in sorted.iter().take(MAX_FINDINGS) {
        let mut sentences = vec![sentence(&finding.reason)];
        if !finding.is_certain() {
            sentences.push(sentence(&format!("Unknown here: {}", finding.missing.join(", "))));
        }
        if !finding.remedy.is_empty() && finding.remedy != last_remedy {
            last_remedy = &finding.remedy;
            sentences.push(sentence(last_remedy));
        }
        lines.push(format!("[{}] {}", finding.rule, sentences.join(" ")));
    }
    if sorted.len() > MAX_FINDINGS {
        let lister = if audience.is_local() { "`tallygate why`" } else { "the receipt" };
        lines.push(format!("And {} more: {lister} lists them.", sorted.len() - MAX_FINDINGS));
    }
    lines
}

fn sentence(words: &str) -> String {
    let line = text::one_line(words, MAX_SENTENCE);
    if line.ends_with(['.', '?', '!', '…']) { line } else { line + "." }
}

fn about_approval(id: &str, status: ApprovalStatus, audience: &Audience) -> String {
    match status {
        ApprovalStatus::Pending if !audience.is_local() => format!(
            "It waits as approval {id}. Once that is given, make exactly the same call again."
        ),
        ApprovalStatus::Pending => format!(
            "Ask the person to run `tallygate approve {id}` in their own terminal, \
             then make exactly the same call again."
        ),
        ApprovalStatus::Denied => {
            format!("A person denied it (approval {id}). Do not try it again.")
        }
        _ => format!("Its approval {id} is {status}: an approval lets a call through once."),
    }
}

/// A rule about secrets declines the offer, since `!` prints into the conversation.
fn by_hand(policy: &Policy, command: &str, findings: &[Finding]) -> Option<String> {
    if !findings.iter().all(|finding| policy.recourse_for(finding).offer_by_hand) {
        return None;
    }
    let quotable = text::one_line(command, MAX_QUOTED_COMMAND) == command && !command.contains('`');
    let shown = if quotable { command } else { "command" };
    Some(format!("If it is really wanted, the person can run it with `! {shown}`."))
}
