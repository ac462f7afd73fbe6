//! The stored and the cached form of a policy.

use serde_json::json;
use tallygate_core::session::Total;
use tallygate_core::{Decision, Layer};
use tallygate_policy::{Policy, Source, decide};

use crate::support::*;

fn overspending(policy: &Policy) -> Decision {
    let payment = call("ledger.post", json!({ "amount": 200 }));
    decide(policy, &payment, &mut facts().with::<Total>("spend", 400.0))
}

#[test]
fn every_form_of_a_policy_decides_alike_and_has_the_same_snapshot() {
    let cloned =
        Source::new(Layer::Project, "p.toml", "route = [{ tool = 'ledger.*', family = 'mcp' }]");
    let all_packs = PAYMENTS_AND_CASES.replace("\"self\"]", "'tiers', 'trust', 'evidence']");
    let policy = load(&[user(&all_packs), cloned]);
    let stored = Policy::from_snapshot(&policy.snapshot()).unwrap();
    for other in [
        Policy::from_cache(policy.to_cache()).unwrap(),
        Policy::from_cache(stored.to_cache()).unwrap(),
        load(&stored.sources()),
        stored,
    ] {
        assert_eq!(overspending(&other), overspending(&policy));
        assert_eq!((other.snapshot(), other.rules()), (policy.snapshot(), policy.rules()));
    }
    assert!(overspending(&policy).rules().contains(&"payments.budget"));
}

#[test]
fn a_snapshot_holds_no_keys_comments_or_paths() {
    let text = "# old key: hunter1\n[serve]\napi_key = 'hunter2'\napprover_key = 'hunter3'";
    let policy = load(&[Source::new(Layer::User, "/home/hunter4/policy.toml", text)]);
    assert_eq!(policy.settings().serve.api_key.as_deref(), Some("hunter2"));
    assert!(!String::from_utf8(policy.snapshot()).unwrap().contains("hunter"));
    assert!(!format!("{policy:?} {:?}", Policy::overview(&[user(text)])).contains("hunter"));
}

/// The file was written by the first release, and must never be regenerated.
#[test]
fn a_snapshot_of_the_first_release_opens_and_decides_as_it_did() {
    let policy = Policy::from_snapshot(include_bytes!("first-release.snapshot.json")).unwrap();
    let findings = overspending(&policy).findings;
    assert!(findings.iter().any(|it| it.reason == "This session would spend more than 500"));
}

#[test]
fn a_snapshot_whose_routes_have_no_keys_still_reads_each_tool_by_its_own_arguments() {
    let policy = Policy::from_snapshot(include_bytes!("first-release.snapshot.json")).unwrap();
    let effects = |tool, input| json!(judged(&policy, tool, input).effects);
    assert_eq!(
        effects("Delete", json!({ "path": "a" }))["file_write"]["deletes"][0]["path"],
        "/p/a"
    );
    assert_eq!(effects("Edit", json!({ "path": "a" }))["file_write"]["writes"][0]["how"], "edit");
    assert_eq!(effects("LS", json!({ "path": "a" })), json!({}));
    let viewed = judged(&policy, "Edit", json!({ "command": "view", "path": "a" }));
    assert_eq!(viewed.family, "file_write");
}

#[test]
fn a_snapshot_brings_its_own_packs_and_routes() {
    let snapshot = String::from_utf8(load(&[]).snapshot()).unwrap();
    let other = snapshot.replace("\"TodoWrite\"", "\"Todo\"").replace("has no route", "is new");
    let decision =
        judged(&Policy::from_snapshot(other.as_bytes()).unwrap(), "TodoWrite", json!({}));
    assert!(decision.findings[0].reason.starts_with("The tool TodoWrite is new"));
}

#[test]
fn what_is_no_snapshot_or_cache_is_refused() {
    let later = String::from_utf8(load(&[]).snapshot()).unwrap().replacen(
        "\"format\":1",
        "\"format\":2",
        1,
    );
    assert!(
        Policy::from_snapshot(later.as_bytes()).unwrap_err().summary().contains("a later release")
    );
    assert!(Policy::from_snapshot(b"{").is_err());
    assert!(
        Policy::from_cache(Vec::new()).is_none() && Policy::from_cache(vec![0xff; 64]).is_none()
    );
}
