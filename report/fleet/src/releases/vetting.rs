//! What a policy must be to go out to a fleet. The signer and each machine ask the same.

use tallygate_core::Time;
use tallygate_policy::{Policy, Problem, Source, Stance};

/// A policy that loads, and names its mode.
pub(super) fn load(source: &Source) -> Result<Policy, String> {
    let policy = Policy::load(std::slice::from_ref(source)).map_err(|it| listed(it.problems()))?;
    // A machine takes a policy that has lost its mode for a damaged one.
    if Stance::of(source).mode.is_none() {
        return Err(format!(
            "{} names no mode: start it with `mode = \"observe\"` or `mode = \"enforce\"`",
            source.path
        ));
    }
    Ok(policy)
}

/// Like [`load`], for the signer. A machine does not ask this, since it may be meant to run out there.
pub(super) fn load_to_sign(source: &Source, now: Time) -> Result<Policy, String> {
    let policy = load(source)?;
    if policy.has_expired(now) {
        return Err(format!(
            "the mandate of {} has expired, so every call would be BLOCK",
            source.path
        ));
    }
    Ok(policy)
}

/// Runs its examples and scenarios as at `now`, and says how many there are of each.
pub(super) fn test(source: &Source, now: Time) -> Result<(usize, usize), String> {
    let report =
        Policy::test(std::slice::from_ref(source), now).map_err(|it| listed(it.problems()))?;
    match &report.failures[..] {
        [] => Ok((report.examples, report.scenarios)),
        failures => Err(listed(failures)),
    }
}

/// The key with which the policy has every machine start a program.
pub(super) fn program_key(policy: &Policy) -> Option<&'static str> {
    let settings = policy.settings();
    let keys = [("decider", &settings.decider), ("approvals.notify", &settings.approvals.notify)];
    keys.into_iter().find(|(_, program)| !program.is_empty()).map(|(key, _)| key)
}

fn listed(problems: &[Problem]) -> String {
    problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n\n")
}
