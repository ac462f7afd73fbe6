//! Reloading, stopping and being killed.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::Value;
use tallygate_tests::{Sandbox, Service, eventually};

use crate::limits::{begin, read_until};
use crate::{KEYS, PAYMENTS, gist, payment, start};

#[test]
fn an_edit_of_the_policy_counts_at_once_and_a_broken_one_blocks() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let pay = || gist(&service.check(&payment(&sandbox, 5)));
    assert_eq!((pay().as_str(), service.get("/readyz").0), ("ALLOW runs", 200));
    sandbox.set_policy(&PAYMENTS.replace("<= 200", "<= 1"));
    assert_eq!(pay(), "ESCALATE stops");
    sandbox.set_policy("mode = ");
    assert_eq!((pay().as_str(), service.get("/readyz").0), ("BLOCK stops", 503));
    sandbox.set_policy(PAYMENTS);
    service.signal("HUP");
    assert_eq!(pay(), "ALLOW runs");
    sandbox.tallygate(&["suspend"]).exits(0);
    assert_eq!(pay(), "BLOCK stops");
}

#[test]
fn under_load_an_edit_counts_for_the_next_check_and_no_call_passes_after_a_suspension() {
    let roomy = PAYMENTS.replace("<= 500", "<= 1000000");
    let (sandbox, service) = start(&roomy, &[]);
    let pay = |amount| gist(&service.check(&payment(&sandbox, amount)));
    let is_over = AtomicBool::new(false);
    let rulings = thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while !is_over.load(Ordering::SeqCst) {
                    pay(1);
                }
            });
        }
        let rulings = ["<= 4", "<= 200"].repeat(3).into_iter().map(|limit| {
            let edited = sandbox.write("edited.toml", roomy.replace("<= 200", limit));
            std::fs::rename(edited, sandbox.home.join(".tallygate/policy.toml")).unwrap();
            pay(5)
        });
        let mut rulings: Vec<_> = rulings.collect();
        sandbox.tallygate(&["suspend"]);
        rulings.push(pay(1));
        is_over.store(true, Ordering::SeqCst);
        rulings
    });
    assert_eq!(rulings[..6], ["ESCALATE stops", "ALLOW runs"].repeat(3));
    assert_eq!(rulings[6], "BLOCK stops");
    let suspension = sandbox.bodies().into_iter().find(|body| body["change"] == "suspend").unwrap();
    let last_pass = sandbox.receipts("call").into_iter().rfind(|call| call["effect"] == "passed");
    assert!(last_pass.unwrap()["seq"].as_u64() < suspension["seq"].as_u64());
}

#[test]
fn a_service_that_stops_calls_for_want_of_its_log_is_unready_until_it_can_write() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let pay = || gist(&service.check(&payment(&sandbox, 5)));
    assert_eq!((service.get("/readyz").0, pay().as_str()), (200, "ALLOW runs"));
    let mend = sandbox.jam_log();
    assert_eq!((service.get("/readyz").0, pay().as_str()), (503, "BLOCK stops"));

    sandbox.set_policy(&PAYMENTS.replace("enforce", "observe"));
    assert_eq!((service.get("/readyz").0, pay().as_str()), (200, "BLOCK runs"));
    sandbox.set_policy(PAYMENTS);

    // No call comes to an unready service, so it must recover without one.
    mend();
    assert_eq!([(); 2].map(|()| service.get("/readyz").0), [200; 2]);
    assert_eq!(sandbox.receipts("gap").len(), 1);
    sandbox.tallygate(&["verify"]).exits(0).says("2 calls could not be recorded");
}

#[test]
fn an_observing_service_records_its_gap_at_a_probe_or_at_its_end() {
    let (sandbox, mut service) = start(&PAYMENTS.replace("enforce", "observe"), &[]);
    let miss_a_call = || {
        let mend = sandbox.jam_log();
        assert_eq!(gist(&service.check(&payment(&sandbox, 5))), "BLOCK runs");
        mend();
    };
    service.check(&payment(&sandbox, 5));
    miss_a_call();
    assert_eq!((service.get("/readyz").0, sandbox.receipts("gap").len()), (200, 1));
    miss_a_call();
    service.signal("TERM");
    assert_eq!((service.exit_code(), sandbox.receipts("gap").len()), (0, 2));
}

#[test]
fn a_request_under_way_is_finished_before_the_service_stops() {
    let (sandbox, mut service) = start(PAYMENTS, &[]);
    let body = payment(&sandbox, 5).to_string();
    let mut stream =
        begin(&service, &format!("Expect: 100-continue\r\nContent-Length: {}\r\n\r\n", body.len()));
    read_until(&mut stream, "Continue\r\n\r\n");
    service.signal("TERM");
    eventually(|| TcpStream::connect(service.address()).is_err());
    stream.write_all(body.as_bytes()).unwrap();
    assert!(read_until(&mut stream, "]}").contains(r#""proceed":true"#));
    assert_eq!(service.exit_code(), 0);
}

/// Sends `signal` under load, and returns the receipts that were answered.
fn interrupted(sandbox: &Sandbox, signal: &str) -> Vec<Value> {
    let mut service = Service::start(sandbox, &[], &KEYS);
    let answered = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                let event = || payment(sandbox, 1).to_string().into_bytes();
                while let Some((_, ruling)) = service.send("POST", "/v1/check", &event()) {
                    answered.lock().unwrap().push(ruling["receipt"].clone());
                }
            });
        }
        eventually(|| answered.lock().unwrap().len() >= 100);
        service.signal(signal);
    });
    service.exit_code();
    answered.into_inner().unwrap()
}

#[test]
fn a_shutdown_under_load_answers_what_it_recorded_and_signs_the_head() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    assert_eq!(interrupted(&sandbox, "TERM").len(), sandbox.receipts("call").len());
    let head = sandbox.receipts("call").pop().unwrap()["seq"].as_u64().unwrap();
    let notes = std::fs::read_dir(sandbox.store().join("checkpoints")).unwrap();
    let names: Vec<_> =
        notes.map(|note| note.unwrap().file_name().into_string().unwrap()).collect();
    assert!(names.iter().any(|name| name.contains(&format!("{:020}", head + 1))), "{names:?}");
}

#[test]
fn after_kills_under_load_every_answered_check_is_in_a_log_that_verifies_and_the_budget_holds() {
    let sandbox = Sandbox::with_policy(&PAYMENTS.replace("<= 500", "<= 250"));
    let answered: Vec<Value> = (0..3).flat_map(|_| interrupted(&sandbox, "KILL")).collect();
    sandbox.hook(&payment(&sandbox, 1)).host("stops");
    sandbox.tallygate(&["verify"]).exits(0);

    let calls = sandbox.receipts("call");
    for receipt in answered {
        assert!(calls.iter().any(|call| call["hash"] == receipt["hash"]), "{receipt} is lost");
    }
    assert_eq!(calls.iter().filter(|call| call["effect"] == "passed").count(), 250);
}
