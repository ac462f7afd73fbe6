//! Calls that run in a trial while the service cannot be reached, and the gap that they leave.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};
use tallygate_client::{Client, Mode};
use tallygate_tests::{Sandbox, Service, eventually};

use crate::{PAYMENTS, payment, start};

/// A proxy before the service, which answers 502 while it is cut.
struct Line {
    url: String,
    is_cut: Arc<AtomicBool>,
}

impl Line {
    fn to(service: &Service) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let line = Self { url, is_cut: Arc::default() };
        let (address, is_cut) = (service.address().to_owned(), line.is_cut.clone());
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                if is_cut.load(Ordering::SeqCst) {
                    let _ = client.write_all(b"HTTP/1.0 502 Down\r\nContent-Length: 0\r\n\r\n");
                    let _ = io::copy(&mut client, &mut io::sink());
                    continue;
                }
                let server = TcpStream::connect(&address).unwrap();
                pass(server.try_clone().unwrap(), client.try_clone().unwrap(), is_cut.clone());
                pass(client, server, is_cut.clone());
            }
        });
        line
    }

    fn cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Ordering::SeqCst);
    }

    fn client(&self) -> Client {
        Client::new(&self.url, "session").with_key("agent").observe_trial()
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, is_cut: Arc<AtomicBool>) {
    thread::spawn(move || {
        while from.peek(&mut [0]).is_ok_and(|size| size > 0) && !is_cut.load(Ordering::SeqCst) {
            let mut part = [0; 4096];
            let size = io::Read::read(&mut from, &mut part).unwrap_or(0);
            let _ = to.write_all(&part[..size]);
        }
        let _ = [from, to].map(|stream| stream.shutdown(Shutdown::Both));
    });
}

fn observing() -> String {
    PAYMENTS.replace("mode = \"enforce\"", "mode = \"observe\"")
}

fn runs(gate: &Client) -> bool {
    gate.check("payment.send", &json!({ "amount": 5 })).proceed
}

fn unrecorded(sandbox: &Sandbox) -> u64 {
    sandbox.receipts("gap").iter().map(|gap| gap["unrecorded"].as_u64().unwrap()).sum()
}

#[test]
fn calls_that_ran_without_a_ruling_become_a_gap_with_no_further_call() {
    let (sandbox, service) = start(&observing(), &[]);
    let line = Line::to(&service);
    let gate = line.client();
    assert!(runs(&gate));
    line.cut(true);
    let ruling = gate.clone().with_session("another").check("payment.send", &json!({}));
    assert_eq!((ruling.proceed, ruling.mode, ruling.receipt), (true, Mode::Observe, None));
    assert_eq!(gate.guard("payment.send", |_: Value| Ok::<_, ()>(7))(json!({})), Ok(Ok(7)));
    assert!(!runs(&Client::new(&line.url, "no trial").with_key("agent")));
    assert_eq!(gate.unrecorded(), 2);

    line.cut(false);
    eventually(|| gate.unrecorded() == 0);
    assert_eq!(unrecorded(&sandbox), 2);
    sandbox.tallygate(&["verify"]).says("2 calls ran while the service could not be reached");
}

#[test]
fn a_trial_lapses_for_good_once_one_rule_is_enforced() {
    let (sandbox, service) = start(&observing(), &[]);
    let line = Line::to(&service);
    let gate = line.client();
    line.cut(true);
    assert!(runs(&gate));
    sandbox.tallygate(&["mode", "enforce", "payments.large"]).exits(0);
    line.cut(false);
    assert!(runs(&gate));
    sandbox.tallygate(&["mode", "observe", "payments.large"]).exits(0);
    assert!(runs(&gate));
    eventually(|| unrecorded(&sandbox) == 1);
    line.cut(true);
    assert!(!runs(&gate));
}

#[test]
fn a_trial_is_no_way_past_a_refused_key_or_a_bad_address() {
    let (_sandbox, service) = start(&observing(), &[]);
    for (url, key) in [(&*service.url, "wrong"), ("127.0.0.1", "agent")] {
        let gate = Client::new(url, "session").with_key(key).observe_trial();
        assert_eq!((runs(&gate), gate.unrecorded()), (false, 0), "{url}");
    }
}

#[test]
fn an_answer_says_whether_anything_is_enforced() {
    let (sandbox, service) = start(&observing(), &[]);
    let enforcing = || {
        let gap = service.post("/v1/gaps", &json!({ "calls": 1 })).1;
        [&service.check(&payment(&sandbox, 5)), &gap].map(|answer| answer["enforcing"] == true)
    };
    assert_eq!(enforcing(), [false; 2]);
    sandbox.tallygate(&["suspend"]).exits(0);
    assert_eq!(enforcing(), [true; 2]);
}

#[test]
fn a_gap_needs_a_count_and_changes_no_total() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let odd = [json!({}), json!({ "calls": 0 }), json!({ "calls": 1, "seconds": -1 })];
    for body in odd.into_iter().chain([json!({ "calls": 1, "seconds": 1e300 })]) {
        assert_eq!(service.post("/v1/gaps", &body).0, 400, "{body}");
    }
    let pays = || service.check(&payment(&sandbox, 200))["proceed"] == true;
    assert!(pays());
    assert_eq!(service.post("/v1/gaps", &json!({ "calls": 3, "seconds": 90.5 })).0, 200);
    assert_eq!([pays(), pays()], [true, false]);
    let [gap] = &sandbox.receipts("gap")[..] else { panic!("there is not one gap") };
    assert_eq!((&gap["cause"], &gap["unrecorded"]), (&json!("unreached"), &json!(3)));
    assert!(gap["since"].as_str().unwrap() < sandbox.receipts("call")[0]["at"].as_str().unwrap());
    sandbox.replays_identically();
}
