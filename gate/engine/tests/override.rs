//! The override against a clock.

use chrono::TimeDelta;
use serde_json::json;
use tallygate_engine::{Call, Gate, Home, Layer, MemoryStore, Policy, Source};

#[test]
fn the_override_ends_after_fifteen_minutes() {
    let text = "mode = \"enforce\"\npacks = [\"evidence\"]\n";
    let gate = Gate::open(Home::at("/no/such/gate", "/no/such"))
        .with_policy(Policy::load(&[Source::new(Layer::User, "inline", text)]).unwrap())
        .with_store(MemoryStore::default());
    let start = chrono::Utc::now();
    let until = gate.override_evidence().unwrap();
    let passes = |at| {
        let input = json!({ "command": "cargo add serde" });
        gate.check(&Call::new("Bash", input, "session", "/no/such/app", at)).proceed()
    };
    assert_eq!((until - start).num_minutes(), 15);
    assert_eq!([until - TimeDelta::seconds(1), until].map(passes), [true, false]);
}
