//! What the database holds, for how long, and that later releases still read it.

use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Cluster, Sandbox, eventually};

use crate::{Replica, call, pay, refund, replicas, wire};

fn file(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

fn rows_holding(cluster: &Cluster, text: &str) -> String {
    cluster.sql(&format!(
        "SELECT count(*) FROM tallygate_records WHERE position('{text}' IN record) > 0"
    ))
}

/// The first release with tables wrote this dump, and it is never written again. Under the policy beside
/// it, `ada` was refunded 60, the session `chat` paid 70 and identified, and four wires were staged.
/// The refund's open call was then dated a century ahead, so that it can still be given back.
#[test]
#[ignore = "needs PostgreSQL"]
fn the_first_tables_keep_their_sessions_totals_and_approvals() {
    let cluster = Cluster::start();
    cluster.sql(&file("fixtures/shared-state-1/dump.sql"));
    let sandbox = Sandbox::with_policy(&file("fixtures/shared-state-1/policy.toml"));
    let replica = Replica::in_home(sandbox, &cluster.url());

    assert_eq!(replica.judges(&refund("ada", 41)), "refunds.daily");
    assert_eq!(replica.judges(&refund("ada", 40)), "runs");
    assert_eq!(replica.judges(&pay("chat", 31)), "payments.budget");
    assert_eq!(replica.judges(&pay("chat", 30)), "runs");
    assert_eq!(replica.judges(&call("chat", "disclose", json!({}))), "runs");

    let open = replica.service.post(
        "/v1/outcomes",
        &json!({
            "session_id": "chat", "tool_use_id": "open", "cwd": "/srv/app", "succeeded": false,
            "tool_name": "refund", "tool_input": { "customer": "ada", "amount": 60 },
        }),
    );
    assert_eq!((open.0, replica.judges(&refund("ada", 60)).as_str()), (200, "runs"));

    let listed = replica.as_approver("GET", "/v1/approvals?all=true").unwrap().1;
    let approvals = listed["approvals"].as_array().unwrap();
    let statuses: Vec<&Value> = approvals.iter().map(|approval| &approval["status"]).collect();
    assert_eq!(statuses, ["pending", "approved", "denied", "spent"]);
    assert!(approvals.iter().all(|approval| approval["input"]["to"] == approval["status"]));
    assert_eq!(replica.stages(&wire("pending")), approvals[0]["id"]);
    assert_eq!([(); 2].map(|()| replica.judges(&wire("approved"))), ["runs", "wires.person"]);
    assert!(replica.service.check(&wire("denied"))["reason"].to_string().contains("denied"));
    let mut spent = wire("spent");
    spent["tool_use_id"] = approvals[3]["tool_use_ids"][0].clone();
    let ruling = replica.service.check(&spent);
    assert!(ruling["proceed"] == false && ruling["approval"].is_null(), "{ruling}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_an_approval_holds_text_and_the_manuals_statement_removes_it() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    let refund = call("chat-of-lovelace", "refund", json!({ "customer": "lovelace", "amount": 1 }));
    assert_eq!(replica.judges(&refund), "runs");
    assert_eq!(rows_holding(&cluster, "lovelace"), "0");

    let approval = replica.stages(&wire("babbage"));
    let mut other = wire("hopper");
    other["tool_use_id"] = "odd\0id".into();
    replica.stages(&other);
    assert_eq!(replica.answers(&approval, "approve"), Some(200));
    assert_eq!(rows_holding(&cluster, "babbage"), "1");
    let manual = file("../docs/replicas.md");
    let mut blocks = manual.split("```sql\n").map(|rest| rest.split("```").next().unwrap());
    let delete = blocks.find(|block| block.starts_with("DELETE")).unwrap();
    cluster.sql(&delete.replace("3f9a1c07", &approval));
    assert_eq!(["babbage", "hopper"].map(|text| rows_holding(&cluster, text)), ["0", "1"]);
    assert_ne!(replica.stages(&wire("babbage")), approval);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_has_expired_is_swept_and_nothing_else() {
    let cluster = Cluster::start();
    let [mut replica] = replicas(&cluster);
    assert_eq!(
        [replica.judges(&refund("ada", 100)), replica.judges(&pay("chat", 100))],
        ["runs"; 2]
    );
    replica.stages(&wire("ada"));
    let days = "SELECT DISTINCT round(extract(epoch FROM expires - now()) / 86400)
        FROM tallygate_records WHERE expires IS NOT NULL ORDER BY 1";
    assert_eq!(cluster.sql(days), "0\n1\n30");

    let count = || cluster.sql("SELECT count(*) FROM tallygate_records");
    let kept = count();
    cluster.sql(
        "INSERT INTO tallygate_records SELECT decode(md5(n::text), 'hex'), 0, now() - interval '1 s', ''
         FROM generate_series(1, 2500) AS n",
    );
    replica.restart(&cluster.url());
    eventually(|| count() == kept);
    assert_eq!(replica.judges(&refund("ada", 1)), "refunds.daily");
    assert_eq!(replica.judges(&pay("chat", 1)), "payments.budget");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_does_not_grow_with_the_calls_that_await_an_outcome() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    let refund = |to: u32| call("chat", "refund", json!({ "customer": to, "amount": 100 }));
    let calls: Vec<Value> = (0..50).map(refund).collect();
    assert!(calls.iter().all(|call| replica.judges(call) == "runs"));
    assert_eq!(cluster.sql("SELECT max(length(record)) < 1000 FROM tallygate_records"), "t");
    assert_eq!(replica.judges(&calls[0]), "runs");
    assert_eq!(replica.judges(&refund(0)), "refunds.daily");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_damaged_record_stops_the_calls_that_need_it() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    assert_eq!(replica.judges(&refund("ada", 100)), "runs");
    cluster.sql("UPDATE tallygate_records SET record = '{' WHERE position('window' IN record) > 0");
    assert_eq!(replica.judges(&refund("ada", 1)), "gate.error");
    assert_eq!(replica.judges(&refund("bob", 1)), "runs");
}
