//! The keys that say what may settle a rule's findings.

use tallygate_core::{Finding, Layer, Verdict};
use tallygate_policy::{Policy, Recourse, Source};

use crate::support::*;

const BOTH: &str = "settled_by = ['Decider', 'override']";

fn with_rule(layer: Layer, keys: &str) -> Source {
    let rule = "[[contract.constraint]]\nid = 'mine'\nforbids = true\notherwise = 'ESCALATE'";
    Source::new(layer, "policy.toml", format!("[[contract]]\nid = 'evidence'\n{rule}\n{keys}"))
}

fn recourse(policy: &Policy, layer: Layer, rule: &str) -> Recourse {
    policy.recourse_for(&Finding::new(rule, Verdict::Escalate, layer, String::new()))
}

fn settlers(policy: &Policy, layer: Layer) -> (bool, bool) {
    let recourse = recourse(policy, layer, "evidence.mine");
    (recourse.decider_may_settle, recourse.override_lifts)
}

#[test]
fn the_key_and_not_the_id_says_what_may_settle_a_finding() {
    for (keys, expected) in
        [("", (false, false)), ("settled_by = 'override'", (false, true)), (BOTH, (true, true))]
    {
        let policy = load(&[with_rule(Layer::User, keys)]);
        let stored = Policy::from_snapshot(&policy.snapshot()).unwrap();
        assert_eq!([policy, stored].map(|it| settlers(&it, Layer::User)), [expected; 2], "{keys}");
    }
    assert_eq!(recourse(&load(&[]), Layer::User, Finding::ERROR), Recourse::default());
}

#[test]
fn no_layer_opens_a_rule_of_another() {
    let layers = [Layer::Managed, Layer::User, Layer::Project];
    for open in layers {
        let policy = load(&layers.map(|it| with_rule(it, if it == open { BOTH } else { "" })));
        assert_eq!(
            layers.map(|it| settlers(&policy, it)),
            layers.map(|it| (it == open, it == open))
        );
    }
    let two_managed = load(&["", BOTH].map(|keys| with_rule(Layer::Managed, keys)));
    assert_eq!(settlers(&two_managed, Layer::Managed), (false, false));
}

#[test]
fn a_settler_that_cannot_act_is_an_error() {
    let error = |text: &str| Policy::load(&[user(text)]).unwrap_err().to_string();
    let text = with_rule(Layer::User, BOTH).text;
    assert!(error(&text.replace("ESCALATE", "BLOCK")).contains("a decider cannot settle a BLOCK"));
    assert!(error(&text.replace("override", "overide")).contains("did you mean `override`"));
}

#[test]
fn a_snapshot_of_the_first_release_settles_as_the_packs_do_today() {
    let snapshot = include_bytes!("first-release.snapshot.json");
    let first = Policy::from_snapshot(snapshot).unwrap();
    assert_eq!(first.snapshot(), snapshot);
    assert!(recourse(&first, Layer::User, "guard.delete.unsaved").decider_may_settle);

    // A snapshot that names no semantics is read as the first release's, which had no such keys.
    let today = load(&[user("packs = ['guard', 'infra', 'tiers', 'trust', 'evidence']")]);
    let mut stored: serde_json::Value = serde_json::from_slice(&today.snapshot()).unwrap();
    stored.as_object_mut().unwrap().remove("semantics");
    let by_id = Policy::from_snapshot(stored.to_string().as_bytes()).unwrap();
    for rule in first
        .rules()
        .iter()
        .map(|rule| rule.id.as_str())
        .chain(["tiers.external", "evidence.import"])
    {
        let [then, now] = [&by_id, &today].map(|policy| recourse(policy, Layer::User, rule));
        // A decider never saw a BLOCK, and a contract's refusal has no keys.
        if !rule.ends_with(".require") && rule != "guard.delete.root" {
            assert_eq!(then, now, "{rule}");
        }
    }
}
