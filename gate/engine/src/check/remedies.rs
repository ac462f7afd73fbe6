//! Which remedies a call is told of when the managed policy stands against it.
//!
//! The built-in packs are written for a person who owns their gate, so some remedies hand the step
//! to that person. Under a managed policy, that would be advice on how to get around it.

use tallygate_core::{Finding, Layer};
use tallygate_policy::Policy;
use toml_edit::{DocumentMut, Item};

/// How the built-in packs speak of whoever sits behind the agent.
const PERSON: [&str; 2] = ["the person", "a person"];
/// What joins two pieces of advice, of which the first stands by itself.
const JOINTS: [&str; 2] = [", or ", ", and "];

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
