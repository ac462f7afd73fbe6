//! What one replica has seen counts on the others.

use std::thread;

use serde_json::{Value, json};
use tallygate_tests::{Cluster, Ran, Sandbox};

use crate::{POLICY, Replica, call, pay, refund, replicas, wire};

fn report(replica: &Replica, call: &Value, succeeded: bool) {
    let mut outcome = call.clone();
    outcome["succeeded"] = succeeded.into();
    assert_eq!(replica.service.post("/v1/outcomes", &outcome).0, 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn racing_calls_fill_a_limit_exactly_whatever_the_servers_defaults() {
    let cluster = Cluster::start_with("default_transaction_isolation = 'repeatable read'");
    let all: [Replica; 3] = replicas(&cluster);
    let judged: Vec<String> = thread::scope(|scope| {
        let callers = all
            .iter()
            .cycle()
            .take(24)
            .map(|replica| scope.spawn(|| [(); 8].map(|()| replica.judges(&refund("ada", 1)))));
        callers.collect::<Vec<_>>().into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    let count = |gist: &str| judged.iter().filter(|it| *it == gist).count();
    assert_eq!((count("runs"), count("refunds.daily")), (100, 92));
    all.iter().for_each(Replica::verifies_and_replays);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_retry_on_another_replica_is_charged_once_and_only_before_its_outcome() {
    let cluster = Cluster::start();
    let [one, two, three] = replicas(&cluster);
    let first = refund("ada", 60);
    assert_eq!([&one, &two, &three].map(|replica| replica.judges(&first)), ["runs"; 3]);
    assert_eq!(three.judges(&refund("ada", 41)), "refunds.daily");
    assert_eq!(two.judges(&refund("ada", 40)), "runs");
    report(&two, &first, true);
    assert_eq!(one.judges(&first), "refunds.daily");
    [one, two, three].iter().for_each(Replica::verifies_and_replays);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failure_that_is_reported_to_another_replica_gives_its_share_back_once() {
    let cluster = Cluster::start();
    let [one, two, three] = replicas(&cluster);
    let failed = refund("ada", 60);
    assert_eq!([one.judges(&failed), one.judges(&refund("ada", 40))], ["runs"; 2]);
    assert_eq!(three.judges(&refund("ada", 1)), "refunds.daily");
    report(&two, &failed, false);
    report(&three, &failed, false);
    assert_eq!(three.judges(&refund("ada", 61)), "refunds.daily");
    assert_eq!(three.judges(&refund("ada", 60)), "runs");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_has_its_totals_and_marks_on_every_replica() {
    let cluster = Cluster::start();
    let [one, two] = replicas(&cluster);
    assert_eq!(one.judges(&pay("chat", 70)), "runs");
    assert_eq!(two.judges(&pay("chat", 31)), "payments.budget");
    assert_eq!([two.judges(&pay("chat", 30)), two.judges(&pay("other", 100))], ["runs"; 2]);

    let disclose = |session| two.judges(&call(session, "disclose", json!({})));
    assert_eq!(disclose("chat"), "disclosure.identified");
    assert_eq!(one.judges(&call("chat", "identify", json!({}))), "runs");
    assert_eq!([disclose("chat"), disclose("other")], ["runs", "disclosure.identified"]);
    [one, two].iter().for_each(Replica::verifies_and_replays);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_is_staged_on_one_replica_approved_on_another_and_spent_on_a_third() {
    let cluster = Cluster::start();
    let [one, two, three] = replicas(&cluster);
    let (approved, denied) = (one.stages(&wire("ada")), one.stages(&wire("bob")));
    assert_eq!(three.stages(&wire("ada")), approved);
    let listed = two.as_approver("GET", "/v1/approvals").unwrap().1;
    assert_eq!(listed["approvals"][0]["input"]["to"], "ada");
    let awaited = thread::scope(|scope| {
        let waiter = scope.spawn(|| one.service.get(&format!("/v1/approvals/{approved}?wait=60")));
        assert_eq!(two.answers(&denied, "deny"), Some(200));
        assert_eq!(two.answers(&approved, "approve"), Some(200));
        waiter.join().unwrap().1
    });
    assert_eq!(awaited["status"], "approved", "{awaited}");

    let spending = wire("ada");
    assert_eq!(three.judges(&spending), "runs");
    assert_eq!([one.judges(&spending), one.judges(&wire("bob"))], ["wires.person"; 2]);
    assert_eq!(
        [one.answers(&approved, "approve"), one.answers(&denied, "approve")],
        [Some(409); 2]
    );
    [one, two, three].iter().for_each(Replica::verifies_and_replays);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_mcp_proxy_shares_the_totals_and_keeps_the_password_from_its_server() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    assert_eq!(replica.judges(&refund("ada", 60)), "runs");
    let sandbox = Sandbox::with_policy(POLICY);
    let proxy = |server: &str, input: &str| {
        let mut command = sandbox.command("tallygate-serve");
        let url = cluster.url().replace(&format!(":{}", Cluster::PASSWORD), "");
        command.env("TALLYGATE_STATE", url).env("PGPASSWORD", Cluster::PASSWORD);
        Ran::of(command.args(["mcp", "--name", "shop", "--", server]), input.as_bytes()).exits(0)
    };
    let params = json!({ "name": "refund", "arguments": { "customer": "ada", "amount": 41 } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    proxy("cat", &format!("{request}\n")).says("refunds.daily");
    let seen = proxy("env", "").says("TALLYGATE_ETC=");
    assert!(!format!("{seen:?}").contains("PGPASSWORD") && !seen.stdout.contains("postgres://"));
}
