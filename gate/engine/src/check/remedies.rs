//! Which remedies a call is told of.
//!
//! The built-in packs are written for a person who owns their gate, so some remedies hand the step
//! to that person. Under a managed policy, that would be advice on how to get around it. Behind a
//! service, the person has no terminal on the gate's machine.

use tallygate_core::{Finding, Layer};
use tallygate_policy::Policy;
use toml_edit::{DocumentMut, Item};

/// How the built-in packs speak of whoever sits behind the agent.
const PERSON: [&str; 2] = ["the person", "a person"];
/// What joins two pieces of advice, of which the first stands by itself.
const JOINTS: [&str; 2] = [", or ", ", and "];

/// What a remote caller is told in the place of a remedy that needs the gate's machine.
fn remote_remedy(rule: &str) -> Option<&'static str> {
    Some(match rule {
        Finding::ERROR => "Tell the person. If it lasts, the service's operator can look into it",
        Finding::SUSPENDED => "Stop, and tell the person; only that policy's owner can lift it",
        "gate.unknown-tool" => "Ask the service's operator to give the tool a route",
        "self.command" => "Ask the service's operator",
        "self.signing-key" | "self.service-key" | "self.tools.key" => "Do without it",
        "self.host.switched-off" => "Undo the change",
        _ => return None,
    })
}

pub(super) fn keep_away_from_terminal(finding: &mut Finding) {
    if let Some(remedy) = remote_remedy(&finding.rule).filter(|_| !finding.remedy.is_empty()) {
        remedy.clone_into(&mut finding.remedy);
    }
}

/// Keeps what the agent can do instead, and all that the managed policy's own author wrote.
pub(super) fn keep_within_managed_policy(policy: &Policy, findings: &mut [Finding]) {
    for finding in findings {
        if finding.layer != Layer::Managed {
            // Meeting another layer's demand would not get the call through.
            finding.remedy.clear();
        } else if let Some(kept) = before_the_person(&finding.remedy)
            && finding.rule != Finding::SUSPENDED
            && !is_the_authors(policy, &finding.rule)
        {
            finding.remedy.truncate(kept);
        }
    }
}

/// The length of the advice that comes before any that needs the person, if some does.
fn before_the_person(remedy: &str) -> Option<usize> {
    let mention = PERSON.iter().filter_map(|words| remedy.find(words)).min()?;
    Some(JOINTS.iter().filter_map(|joint| remedy[..mention].rfind(joint)).max().unwrap_or(0))
}

/// Whether the rule belongs to a contract in a managed policy's own text.
fn is_the_authors(policy: &Policy, rule: &str) -> bool {
    let sources = policy.sources().into_iter().filter(|source| source.layer == Layer::Managed);
    sources.filter_map(|source| source.text.parse::<DocumentMut>().ok()).any(|document| {
        let contracts = (0..).map_while(|place| document.get("contract")?.get(place));
        let mut ids = contracts.filter_map(|contract| contract.get("id").and_then(Item::as_str));
        ids.any(|id| rule.strip_prefix(id).is_some_and(|rest| rest.starts_with('.')))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tallygate_policy::Source;

    use super::*;

    /// Each constraint under `value`, with its rule's id.
    fn constraints(value: &Value) -> Vec<(String, &Value)> {
        match (value, value["id"].as_str(), value["constraint"].as_array()) {
            (_, Some(contract), Some(own)) => {
                let id_of = |it: &Value| format!("{contract}.{}", it["id"].as_str().unwrap());
                own.iter().map(|constraint| (id_of(constraint), constraint)).collect()
            }
            (Value::Array(items), ..) => items.iter().flat_map(constraints).collect(),
            (Value::Object(fields), ..) => fields.values().flat_map(constraints).collect(),
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_built_in_remedy_that_needs_a_terminal_has_one_for_remote_callers() {
        let packs =
            r#"packs = ["guard", "infra", "self", "company", "tiers", "trust", "evidence"]"#;
        let policy = Policy::load(&[Source::new(Layer::User, "policy.toml", packs)]).unwrap();
        let snapshot: Value = serde_json::from_slice(&policy.snapshot()).unwrap();
        let needs_terminal = |text: &Value| {
            let text = text.as_str().unwrap_or_default();
            ["tallygate ", "terminal", "`! ", "policy.toml"].iter().any(|word| text.contains(word))
        };
        let mut reworded = 0;
        for (rule, constraint) in constraints(&snapshot) {
            assert!(!needs_terminal(&constraint["reason"]), "{rule}");
            assert_eq!(
                needs_terminal(&constraint["remedy"]),
                remote_remedy(&rule).is_some(),
                "{rule}"
            );
            reworded += usize::from(remote_remedy(&rule).is_some());
        }
        assert_eq!(reworded, 6);
    }
}
