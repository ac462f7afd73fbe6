//! Resolves what the layers tell the engine. The strictest wins, or else the highest layer.

use std::path::Path;

use tallygate_core::{Layer, Mode, Verdict};

use super::files::{Files, Merged, says_suspended};
use crate::compiled::Unit;
use crate::document::Item;
use crate::expr::compile_regex;
use crate::problem::Flaw;
use crate::{Escalation, Settings, SyncMode};

/// What only a trusted policy may say: it runs a program, reads a file, or hides from the record.
pub(crate) const NEEDS_TRUST: [&str; 6] =
    ["decider", "shadow", "approvals", "receipts", "serve", "mandate.quiet_tools"];

pub(super) fn resolve(
    files: &Files,
    merged: &[Merged],
    units: &[Unit],
    flaws: &mut Vec<Flaw>,
    warnings: &mut Vec<String>,
) -> Settings {
    let (untrusted, trusted): (Vec<&Merged>, Vec<&Merged>) =
        merged.iter().partition(|merged| merged.layer == Layer::Project);
    for project in untrusted {
        ignore_what_needs_trust(&project.policy, flaws, warnings);
        if files.restrains(project.layer) {
            tell_of_restraint(&project.policy, units, warnings);
        }
    }
    merged.iter().for_each(|merged| check_values(&merged.policy, flaws));

    let policies = || trusted.iter().map(|merged| &merged.policy);
    let highest = |path: &str| trusted.iter().find(|merged| merged.policy.at(path).is_some());
    let program =
        |path| highest(path).iter().flat_map(|m| m.policy.texts(path)).map(str::to_owned).collect();
    let text = |path| highest(path)?.policy.text(path).map(str::to_owned);
    let longest = |path| {
        let days = policies().filter_map(|policy| policy.int(path)).max();
        days.map(|days| days.try_into().unwrap_or(u32::MAX))
    };
    let says = |path, word| policies().any(|policy| policy.text(path) == Some(word));
    let queues = merged.iter().any(|merged| merged.policy.text("escalation") == Some("queue"));
    // Failures are acted on only for the sake of the layers that enforce something.
    let acting =
        units.iter().filter(|unit| unit.enforces || !units.iter().any(|unit| unit.enforces));

    let mut settings = Settings {
        mode: units.iter().map(|unit| unit.mode).max().unwrap_or(Mode::Observe),
        suspended: units.iter().any(|unit| unit.suspended),
        on_error: acting.map(|unit| unit.on_error).max().unwrap_or(Verdict::Block),
        escalation: if queues { Escalation::Queue } else { Escalation::Ask },
        decider: program("decider"),
        decider_layer: highest("decider").map(|merged| merged.layer),
        shadow: highest("shadow").and_then(|merged| shadow(files, merged.policy.get("shadow")?)),
        reads_call_counts: units.iter().any(|unit| unit.reads_call_counts),
        ..Settings::default()
    };
    let approvals = &mut settings.approvals;
    let shortest = policies().filter_map(|policy| policy.int("approvals.ttl")).min();
    approvals.ttl_seconds = shortest.map_or(approvals.ttl_seconds, i64::unsigned_abs);
    approvals.defer = policies().find_map(|policy| policy.flag("approvals.defer")).unwrap_or(false);
    approvals.notify = program("approvals.notify");
    approvals.url = text("approvals.url").map(|url| url.trim().trim_end_matches('/').to_owned());

    let receipts = &mut settings.receipts;
    let syncs = [("always", SyncMode::Always), ("stops", SyncMode::Stops)];
    receipts.sync =
        syncs.into_iter().find(|(word, _)| says("receipts.sync", word)).map(|(_, sync)| sync);
    receipts.redact =
        policies().flat_map(|policy| policy.texts("receipts.redact")).map(str::to_owned).collect();
    let personal = policies().flat_map(|policy| policy.texts("receipts.redact_personal"));
    // The format's own check has reported a word that is none of them.
    receipts.redact_personal =
        personal.filter_map(|word| serde_json::from_value(word.into()).ok()).collect();
    receipts.own_rules_read_input = merged.iter().any(|merged| {
        let text = merged.policy.to_json().to_string();
        text.contains("tool.command") || text.contains("tool.input")
    });
    receipts.keep_receipts_days = longest("receipts.keep_receipts_days");
    receipts.keep_bodies_days = longest("receipts.keep_bodies_days");
    let mut heard = files.layers.iter().filter(|file| !file.is_untrusted());
    receipts.legal_hold = heard.any(|file| file.policy.flag("receipts.legal_hold") == Some(true));

    settings.serve.api_key = text("serve.api_key");
    settings.serve.approver_key = text("serve.approver_key");
    settings
}

fn shadow(files: &Files, item: &Item) -> Option<String> {
    let name = item.as_text()?;
    // Only the engine knows the user's home.
    if name.starts_with("~/") {
        return Some(name.to_owned());
    }
    let path = Path::new(files.path(item.span.file)).parent()?.join(name);
    Some(path.to_string_lossy().into_owned())
}

fn ignore_what_needs_trust(policy: &Item, flaws: &mut Vec<Flaw>, warnings: &mut Vec<String>) {
    for (path, item) in NEEDS_TRUST.iter().filter_map(|path| Some((path, policy.at(path)?))) {
        let message = format!("`{path}` is ignored while this policy is not trusted");
        let flaw = Flaw::warning(item.key_span, message);
        flaws.push(flaw.help("read it, and then run `tallygate policy trust`"));
        warnings.push(format!(
            "`{path}` in the project's policy is ignored until `tallygate policy trust`"
        ));
    }
}

fn tell_of_restraint(policy: &Item, units: &[Unit], warnings: &mut Vec<String>) {
    if says_suspended(policy) {
        let text = "The project's policy would suspend the agent, and cannot until `tallygate policy trust`";
        warnings.push(text.to_owned());
    }
    let mut modes = policy.table("rules").map(|(_, mode)| mode).chain(policy.get("mode"));
    if modes.any(|mode| mode.as_text() == Some("enforce")) && !units.iter().any(|it| it.enforces) {
        let text = "The project's policy would enforce rules, but only observes until \
                    `tallygate policy trust`, or until you enforce a rule yourself";
        warnings.push(text.to_owned());
    }
}

/// Whether a page's path can be put after it.
fn is_base_url(url: &str) -> bool {
    let Some((scheme, rest)) = url.trim().split_once("://") else { return false };
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        && rest.starts_with(|c: char| c.is_alphanumeric() || c == '[')
        && !rest.contains(|c: char| c.is_whitespace() || c.is_control() || "?#".contains(c))
}

fn check_values(policy: &Item, flaws: &mut Vec<Flaw>) {
    crate::tiers::check(policy, flaws);
    if let Some(version) = policy.get("version").filter(|_| policy.int("version") != Some(1)) {
        let flaw =
            Flaw::error(version.span, "this release reads only version 1 of the policy format");
        flaws.push(flaw.help("a later version needs a later Tallygate"));
    }
    for pattern in policy.list("receipts.redact") {
        let fault = compile_regex(pattern.as_text().unwrap_or_default()).err();
        flaws.extend(fault.map(|fault| Flaw::error(pattern.span, fault)));
    }
    if let Some(url) =
        policy.at("approvals.url").filter(|url| !url.as_text().is_some_and(is_base_url))
    {
        let flaw = Flaw::error(url.span, "`url` must be an http or https address, with no query");
        flaws.push(flaw.help("as in \"https://gate.example.com\""));
    }
}
