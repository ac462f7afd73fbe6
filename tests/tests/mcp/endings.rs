//! Calls that a server on stdio never answers.

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use crate::{PAYMENTS, Proxy, cancel, ended, error_in, paid, pay, run};

#[test]
fn a_server_that_dies_leaves_an_error_for_each_request_and_interrupted_calls() {
    for (end, named) in [("exit 0", "exit status: 0"), ("kill -9 $$", "SIGKILL")] {
        let sandbox = Sandbox::with_policy(PAYMENTS);
        let mut proxy = Proxy::before(&sandbox, &[], &["sh", "-c", &format!("sed -u 4q; {end}")]);
        let ping = json!({ "id": "ping", "method": "ping" });
        [pay(1, 5), cancel(1), ping, pay(2, 5)].iter().for_each(|it| proxy.passes(it));
        let errors = [proxy.next(), proxy.next()];
        assert!(errors.iter().all(|it| error_in(it).contains(named)), "{errors:?}");
        let ids = errors.map(|error| error["id"].clone());
        assert!(ids.contains(&json!(2)) && ids.contains(&json!("ping")), "{ids:?}");
        ended(&sandbox, &["interrupted"; 2]);
    }
}

#[test]
fn the_person_is_told_of_a_server_that_has_failed() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let ran = run(&sandbox, &["sh", "-c", "read call; exit 3"], &format!("{}\n", pay(1, 5)));
    let ran = ran.exits(3).says("(exit status: 3) before it had answered");
    assert_eq!(ran.stdout.parse::<Value>().unwrap()["id"], 1);
}

#[test]
fn a_cancelled_call_is_interrupted_and_its_late_answer_is_no_other_calls() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    [pay(1, 5), cancel(1)].iter().for_each(|it| proxy.passes(it));
    ended(&sandbox, &["interrupted"]);
    [pay(1, 6), paid(1)].iter().for_each(|it| proxy.passes(it));
    ended(&sandbox, &["interrupted"]);
    proxy.passes(&paid(1));
    ended(&sandbox, &["interrupted", "succeeded"]);
}
