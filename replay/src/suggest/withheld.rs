//! The rules to which no exception is proposed, however often they object.

use tallygate_core::wildcard::like;

const WITHHELD: [(&str, &str); 2] = [
    (
        "guard.secret.*",
        "No exception is proposed: a secret is at stake each time, however often it happens.",
    ),
    (
        "guard.privilege.*",
        "No exception is proposed: with another user's rights, an agent can get past every rule.",
    ),
];

/// Why an exception to `rule` must be a person's own idea, if it must.
pub(super) fn why_withheld(rule: &str) -> Option<&'static str> {
    WITHHELD.into_iter().find(|(pattern, _)| like(pattern, rule)).map(|(_, why)| why)
}
