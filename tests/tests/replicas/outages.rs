//! A database or a replica that stops, crashes or hangs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tallygate_tests::{Cluster, Sandbox, eventually};

use crate::{Overheard, POLICY, Replica, lookup, pay, refund, replicas, wire};

#[test]
#[ignore = "needs PostgreSQL"]
fn without_the_database_only_what_needs_it_stops_and_that_recovers_by_itself() {
    let mut cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    assert_eq!(replica.judges(&refund("ada", 60)), "runs");
    let approval = replica.stages(&wire("ada"));

    cluster.stop();
    for call in [refund("ada", 1), pay("chat", 1), wire("ada")] {
        replica.fails(&call, "out of reach");
    }
    let told = replica.service.check(&refund("ada", 1)).to_string();
    assert!(told.contains("shared state") && !told.contains("127.0.0.1"), "{told}");
    assert_eq!(replica.judges(&lookup()), "runs");
    assert_eq!(replica.answers(&approval, "approve"), Some(503));
    replica.finds_state("down");

    cluster.resume();
    assert_eq!(replica.judges(&refund("ada", 41)), "refunds.daily");
    assert_eq!(replica.judges(&refund("ada", 40)), "runs");
    assert_eq!(replica.answers(&approval, "approve"), Some(200));
    replica.finds_state("up");
    replica.verifies_and_replays();
    assert!(!format!("{:?}", replica.sandbox.bodies()).contains(Cluster::PASSWORD));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_has_found_its_log_unwritable_uses_up_no_share() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    assert_eq!(replica.judges(&refund("ada", 1)), "runs");
    let mend = replica.sandbox.jam_log();
    assert_eq!(replica.service.get("/readyz").0, 503);
    assert_eq!(replica.service.check(&refund("ada", 99))["proceed"], false);
    mend();
    assert_eq!(replica.judges(&refund("ada", 99)), "runs");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_the_database_an_observing_replica_stops_nothing() {
    let mut cluster = Cluster::start();
    let observing = Sandbox::with_policy(&POLICY.replace("\"enforce\"", "\"observe\""));
    let replica = Replica::in_home(observing, &cluster.url());
    cluster.stop();
    let ruling = replica.service.check(&refund("ada", 1));
    assert_eq!(ruling["findings"][0]["rule"], "gate.error");
    assert!(ruling["proceed"] == true && ruling["receipt"]["hash"].is_string(), "{ruling}");
    replica.verifies_and_replays();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_loses_nothing_even_if_the_server_does_not_flush_by_default() {
    let mut cluster = Cluster::start_with("synchronous_commit = off\nwal_writer_delay = 10s");
    let [replica] = replicas(&cluster);
    for customer in ["ada", "bob", "cy"] {
        assert_eq!(replica.judges(&refund(customer, 100)), "runs");
        cluster.crash();
        cluster.resume();
        // The replica's connections are all from before the crash.
        assert_eq!(replica.judges(&refund(customer, 1)), "refunds.daily");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_can_start_before_the_database_and_tells_of_each_change() {
    let mut cluster = Cluster::start();
    cluster.stop();
    let ([replica], sandbox) = (replicas(&cluster), Sandbox::with_policy(POLICY));
    let mut other = Overheard::start(&sandbox, &[("TALLYGATE_STATE", &cluster.url())]);
    other.says("the shared state is down: the database is out of reach: Connection refused");
    assert_eq!(replica.judges(&refund("ada", 100)), "gate.error");
    assert_eq!(replica.judges(&lookup()), "runs");

    cluster.resume();
    assert_eq!(replica.judges(&refund("ada", 100)), "runs");
    assert_eq!(replica.judges(&refund("ada", 1)), "refunds.daily");
    other.says("is up, without TLS");
    cluster.crash();
    other.says("is down");
    replica.verifies_and_replays();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_stops_answering_is_given_up_until_it_answers_again() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    assert_eq!(replica.judges(&refund("ada", 60)), "runs");
    cluster.signal_all("STOP");
    // A check that ran into the service's own timeout would give another cause.
    replica.fails(&refund("ada", 40), "out of reach");
    replica.finds_state("down");
    // Had each of these to wait for the server, the test would take ten minutes.
    assert!((0..200).all(|_| replica.judges(&lookup()) == "runs"));

    cluster.signal_all("CONT");
    eventually(|| replica.judges(&refund("ada", 40)) == "runs");
    assert_eq!(replica.judges(&refund("ada", 1)), "refunds.daily");
    replica.verifies_and_replays();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_hangs_holds_up_only_its_own_keys_and_not_for_long() {
    let cluster = Cluster::start();
    let [frozen, other] = replicas(&cluster);
    let holder = "SELECT DISTINCT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND granted AND state = 'idle in transaction'";
    let waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted";
    assert_eq!(other.judges(&refund("ada", 99)), "runs");
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_over.load(Ordering::SeqCst) {
                    assert_ne!(frozen.judges(&refund("ada", 2)), "runs");
                }
            });
        }
        let mut holds = String::new();
        eventually(|| {
            frozen.service.signal("CONT");
            frozen.service.signal("STOP");
            holds = cluster.sql(holder);
            !holds.is_empty()
        });
        is_over.store(true, Ordering::SeqCst);
        let waiting = scope.spawn(|| other.judges(&refund("ada", 1)));
        eventually(|| cluster.sql(waiters) != "0" || waiting.is_finished());
        let (unrelated, still_holds) = (other.judges(&refund("bob", 1)), cluster.sql(holder));
        let waited = waiting.join();
        frozen.service.signal("CONT");
        assert_eq!((unrelated.as_str(), still_holds), ("runs", holds));
        assert_eq!(waited.unwrap(), "runs");
    });
    eventually(|| frozen.judges(&refund("ada", 1)) == "refunds.daily");
    [frozen, other].iter().for_each(Replica::verifies_and_replays);
}
