//! Erasing and pruning keep every sum that still counts. Whatever else is lost is unknown, not zero.

use std::fs;
use std::path::PathBuf;

use chrono::{TimeDelta, Utc};
use tallygate_engine::Kind;
use tallygate_receipts::Retention;

use crate::{Desk, POLICY, gate_of, outcome, passes};

fn having_refunded_500_to_ada() -> Desk {
    let desk = Desk::new();
    let gate = desk.gate();
    for (session, amount) in [("first", 200), ("second", 300), ("first", 50)] {
        passes(&gate, &desk.refund(session, "ada-lovelace", amount));
    }
    gate.try_note(&outcome(&desk.refund("first", "ada-lovelace", 50), false)).unwrap();
    desk
}

fn erase(desk: &Desk, text: &str) {
    let holds_it = |body: &[u8]| str::from_utf8(body).unwrap().contains(text);
    desk.gate().upkeep(|it| it.erase("test", |_, body| body.is_some_and(holds_it))).unwrap();
}

fn prune(desk: &Desk, whole_receipts: bool) {
    let soon = Some(Utc::now() + TimeDelta::minutes(1));
    let mut retention = Retention::default();
    (retention.receipts_before, retention.bodies_before) = (soon.filter(|_| whole_receipts), soon);
    desk.gate().upkeep(|upkeep| upkeep.prune(retention)).unwrap();
}

fn body_files(desk: &Desk) -> Vec<PathBuf> {
    let files = fs::read_dir(desk.home("gate").store_dir()).unwrap().map(|it| it.unwrap().path());
    files.filter(|file| file.to_string_lossy().ends_with(".bodies.jsonl")).collect()
}

#[test]
fn a_sum_outlives_its_cache_and_any_series_of_removals() {
    let removals: [fn(&Desk); 5] = [
        Desk::drop_cache,
        |desk| erase(desk, "first"),
        |desk| erase(desk, "ada-lovelace"),
        |desk| prune(desk, false),
        |desk| prune(desk, true),
    ];
    for (one, other) in removals.iter().flat_map(|one| removals.map(|other| (one, other))) {
        let desk = having_refunded_500_to_ada();
        one(&desk);
        passes(&desk.gate(), &desk.refund("third", "ada-lovelace", 7));
        other(&desk);
        let spent = [23, 24].map(|hours| desk.spent(&desk.gate(), "ada-lovelace", hours));
        assert_eq!(spent, [Some(507.0), Some(0.0)]);
    }
}

#[test]
fn what_is_carried_names_no_customer() {
    let desk = having_refunded_500_to_ada();
    erase(&desk, "ada-lovelace");
    let left: String = body_files(&desk).iter().map(|it| fs::read_to_string(it).unwrap()).collect();
    assert!(left.contains("windows") && !left.contains("lovelace"), "{left}");
}

#[test]
fn a_session_with_many_keys_is_carried_whole_in_several_receipts() {
    let desk = Desk::new();
    let parts = (0..40).map(|part| {
        format!("totals.t{part} = {{ sum = '1', by = 'tool.input.customer', window = '24h' }}\n")
    });
    let policy = POLICY.replace("give_back_on_failure = true\n", &parts.collect::<String>());
    let gate = gate_of(desk.home("gate"), &policy);
    (0..30)
        .for_each(|customer| drop(passes(&gate, &desk.refund("batch", &customer.to_string(), 9))));
    erase(&desk, "batch");

    let mut carries = 0;
    let count = |receipt: &tallygate_receipts::Receipt<'_>, _: Option<&[u8]>| {
        carries += usize::from(receipt.kind == Kind::Carry);
        std::ops::ControlFlow::Continue(())
    };
    desk.home("gate").log().read_from(0, count).unwrap();
    assert!(carries > 1, "{carries}");
    let gate = desk.gate();
    assert!((0..30).all(|customer| desk.spent(&gate, &customer.to_string(), 0) == Some(9.0)));
}

#[test]
fn after_any_other_loss_every_key_is_unknown_for_one_window() {
    let losses: [fn(&Desk); 5] = [
        |desk| {
            desk.home("gate").log().checkpoint(Utc::now()).unwrap();
            let chain_of =
                |file: &PathBuf| file.to_string_lossy().replace(".bodies.", ".receipts.");
            body_files(desk).iter().for_each(|file| fs::remove_file(chain_of(file)).unwrap());
        },
        |desk| body_files(desk).iter().for_each(|file| fs::write(file, "").unwrap()),
        |desk| fs::remove_file(desk.home("gate").dir().join("keys/digest.key")).unwrap(),
        |desk| {
            erase(desk, "ada-lovelace");
            body_files(desk).iter().for_each(|file| fs::write(file, "").unwrap());
        },
        |desk| {
            erase(desk, "ada-lovelace");
            fs::remove_file(desk.home("gate").dir().join("keys/digest.key")).unwrap();
        },
    ];
    for lose in losses {
        let desk = having_refunded_500_to_ada();
        lose(&desk);
        desk.drop_cache();
        let spent = |hours| desk.spent(&desk.gate(), "ada-lovelace", hours);
        assert_eq!(spent(23), None);
        assert!(!desk.gate().check(&desk.refund("new", "bo", 1)).proceed());
        // Pruning must not turn what is unknown into zero.
        prune(&desk, true);
        assert_eq!([spent(23), spent(48)], [None, Some(0.0)]);
    }
}

#[test]
fn the_very_next_call_knows_that_the_whole_store_is_lost() {
    let desk = having_refunded_500_to_ada();
    fs::remove_dir_all(desk.home("gate").store_dir()).unwrap();
    assert_eq!(desk.spent(&desk.gate(), "ada-lovelace", 0), None);
}

#[test]
fn a_log_whose_start_was_deleted_and_not_pruned_is_unknown() {
    let desk = having_refunded_500_to_ada();
    // The call of another day starts a segment.
    assert_eq!(desk.spent(&desk.gate(), "bo", 24), Some(0.0));
    let log = desk.home("gate").log();
    assert_eq!(log.segments().unwrap().len(), 2);
    [log.chain_file(0), log.bodies_file(0)].iter().for_each(|it| fs::remove_file(it).unwrap());
    desk.drop_cache();
    assert_eq!(desk.spent(&desk.gate(), "ada-lovelace", 0), None);
}
