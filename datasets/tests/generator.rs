//! What the generator writes. That it also verifies and replays is tested with `tallygate-replay`.

use std::ops::ControlFlow;

use tallygate_core::record::CallRecord;
use tallygate_datasets::{Generated, Generator};
use tallygate_receipts::{Kind, Log};

#[allow(clippy::unwrap_used)]
fn calls_in(made: &Generated) -> Vec<CallRecord> {
    let mut calls = Vec::new();
    let read = Log::at(&made.store).read_from(0, |receipt, body| {
        if receipt.kind == Kind::Call {
            calls.push(serde_json::from_slice(body.unwrap()).unwrap());
        }
        ControlFlow::Continue(())
    });
    read.unwrap();
    calls
}

#[test]
fn a_seed_fixes_the_calls_and_each_machine_has_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let generator = Generator::new(150).seed(3);
    let fleet = generator.write_fleet(folder.path(), 2).unwrap();
    let again = generator.write(&folder.path().join("again")).unwrap();

    let (first, second) = (calls_in(&fleet[0]), calls_in(&fleet[1]));
    assert_eq!((first.len(), second.len()), (150, 150));
    assert_eq!(first, calls_in(&again));
    assert_ne!(first[0].call.session, second[0].call.session);
    assert_ne!(fleet[0].key.to_string(), fleet[1].key.to_string());
    assert!(first.iter().all(|record| record.failure.is_none()));
}
