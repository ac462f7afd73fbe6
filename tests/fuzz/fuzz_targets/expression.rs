//! Any expression is refused at load or is decided, and its snapshot decides the same.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use tallygate_core::{Call, Layer, RecordedFacts, Time};
use tallygate_policy::{Policy, Source, decide};

fuzz_target!(|expression: &str| {
    let quoted = json!(expression);
    let text = format!(
        "packs = []\n[[contract]]\nid = 'c'\nconstraint = [{{ id = 'r', holds = {quoted}, reason = {} }}]",
        json!(expression.split_once('#').map_or("r", |(_, template)| template)),
    );
    let policy = match Policy::load(&[Source::new(Layer::User, "policy.toml", text)]) {
        Ok(policy) => policy,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let input =
        json!({ "command": "ls é > b", "n": 7, "x": -0.5, "list": [1, "a", null], "map": {} });
    let call = Call::new("Bash", input, "s", "/p", Time::default());
    let decided = |policy: &Policy| decide(policy, &call, &mut RecordedFacts::default());
    let stored = Policy::from_snapshot(&policy.snapshot()).ok();
    assert_eq!(stored.as_ref().map(decided), Some(decided(&policy)));
});
