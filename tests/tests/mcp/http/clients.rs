//! Many clients on HTTP: what they share, and what they do not.

use serde_json::json;

use super::{SESSION, Scene, ended};
use crate::rounds::{again, input_required};
use crate::{approve, paid, pay, result};

const ANN: &str = "Authorization: Bearer ann";
const BOB: &str = "Authorization: Bearer bob";

#[test]
fn no_header_resets_a_budget_or_loses_an_approval() {
    let scene = Scene::new();
    assert!(scene.refusal(&[SESSION, ANN], &pay(1, 300)).contains("tallygate approve"));
    approve(&scene.sandbox);
    scene.exchange(&["Mcp-Session-Id: two", BOB], &pay(1, 300), &paid(1));
    scene.exchange(&[], &pay(1, 200), &paid(1));
    for headers in [&[][..], &["Mcp-Session-Id: three"], &[ANN]] {
        assert!(scene.refusal(headers, &pay(1, 1)).contains("payments.budget"));
    }
    scene.nothing_has_arrived();
}

#[test]
fn calls_with_one_id_run_side_by_side_and_keep_their_own_outcomes() {
    let scene = Scene::new();
    let (mut slow, slow_server) = scene.passes(&[], &pay(1, 5));
    scene.exchange(&[], &pay(1, 6), &result(1, &json!({ "isError": true })));
    slow_server.answer(&paid(1));
    assert_eq!(slow.json(), paid(1));
    ended(&scene.sandbox, &["failed", "succeeded"]);
    let ids = |kind| scene.sandbox.receipts(kind).into_iter().map(|it| it["call"].clone());
    assert!(ids("outcome").eq(ids("call").rev()));
}

#[test]
fn only_its_own_client_continues_a_round() {
    let scene = Scene::new();
    scene.refusal(&[ANN], &pay(0, 300));
    approve(&scene.sandbox);
    scene.exchange(&[ANN], &pay(1, 300), &input_required(1, Some("a")));
    let round = again(2, 300, Some("a"));
    for other in [&[BOB][..], &[], &[ANN, SESSION], &[ANN, "User-Agent: other"]] {
        assert!(scene.refusal(other, &round).contains("payments.budget"));
    }
    scene.exchange(&[ANN], &round, &paid(2));
    ended(&scene.sandbox, &["succeeded"]);
}

#[test]
fn a_task_outlasts_its_token_but_is_unknown_in_another_session() {
    let scene = Scene::new();
    let task =
        |status| result(1, &json!({ "resultType": "task", "taskId": "a", "status": status }));
    let get = json!({ "id": 1, "method": "tasks/get", "params": { "taskId": "a" } });
    scene.exchange(&[SESSION, ANN], &pay(1, 5), &task("working"));
    scene.exchange(&["Mcp-Session-Id: two", ANN], &get, &task("failed"));
    ended(&scene.sandbox, &[]);
    scene.exchange(&[SESSION, BOB], &get, &task("failed"));
    ended(&scene.sandbox, &["interrupted"]);
}

#[test]
fn a_challenge_passes_and_the_call_is_repeated_without_a_second_charge_or_approval() {
    let scene = Scene::new();
    scene.refusal(&[], &pay(0, 300));
    approve(&scene.sandbox);
    for (status, token) in [(401, ANN), (403, BOB)] {
        let (mut client, server) = scene.passes(&[token], &pay(1, 300));
        server.respond(status, &["WWW-Authenticate: Bearer scope=\"pay\""], "Sign in");
        assert_eq!((client.status(), client.body()), (status, "Sign in".into()));
        assert_eq!(client.header("www-authenticate").unwrap(), "Bearer scope=\"pay\"");
    }
    let mismatch =
        json!({ "id": 1, "error": { "code": -32020, "message": "A header is missing" } });
    scene.exchange(&["Authorization: Bearer new"], &pay(1, 300), &mismatch);
    scene.exchange(&["Authorization: Bearer new"], &pay(1, 300), &paid(1));
    assert!(scene.refusal(&[], &pay(1, 300)).contains("payments.budget"));
    ended(&scene.sandbox, &["succeeded"]);
}

#[test]
fn a_batch_is_answered_whole_though_a_part_is_stopped() {
    let scene = Scene::new();
    let batch = json!([pay(1, 900), pay(2, 5)]);
    let (mut client, mut server) = (scene.post(&[], &batch), scene.server.asked());
    assert_eq!(server.json(), json!([pay(2, 5)]));
    server.answer(&json!([paid(2)]));
    let answers = client.json();
    assert_eq!((&answers[0], &answers[1]["result"]["isError"]), (&paid(2), &json!(true)));

    let (mut client, mut server) = (scene.post(&[], &batch), scene.server.asked());
    server.body();
    server.stream("").send(&paid(2));
    assert_eq!((&client.message()[0]["id"], client.message()), (&json!(1), paid(2)));
}
