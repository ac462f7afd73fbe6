//! Totals by key under a policy that the calls were not judged by.

use serde_json::json;

use super::{Desk, HOUR, ROUTE, limit, observed};

const DAY: [(i64, &str, u32); 6] = [
    (0, "ada", 900),
    (10, "bo", 900),
    (20, "ada", 900),
    (30, "ada", 600),
    (40, "ada", 1),
    (25 * HOUR, "ada", 1500),
];

#[test]
fn a_limit_that_was_never_recorded_is_judged_across_sessions_and_over_its_own_window() {
    let desk = Desk::of_laptops(1, ROUTE);
    desk.serve(&DAY);
    desk.expect(&desk.what_if(&limit(1500)), &[20, 40], &[]);
    desk.expect(&desk.what_if(&observed(&limit(1500))), &[20, 30, 40], &[]);
    desk.expect(&desk.what_if(&limit(1500).replace("24h", "48h")), &[20, 40, 25 * HOUR], &[]);
    desk.expect(&desk.what_if(&limit(1500).replace("24h", "15s")), &[], &[]);
}

#[test]
fn a_recorded_sum_never_answers_for_another_key_amount_or_measure() {
    let desk = Desk::of_laptops(1, &observed(&limit(9000)));
    desk.serve(&DAY);
    let by_tool = limit(1500).replace("by = \"tool.input.customer\"", "by = \"tool.name\"");
    desk.expect(&desk.what_if(&by_tool), &[10, 20, 40], &[]);
    let halves =
        limit(1500).replace("sum = \"tool.input.amount\"", "sum = \"tool.input.amount / 2\"");
    desk.expect(&desk.what_if(&halves), &[], &[]);
    let rate = limit(2)
        .replace("totals.refunded = { sum = \"tool.input.amount\",", "rates.refunded = {")
        .replace("totals.refunded + tool.input.amount", "rates.refunded + 1");
    desk.expect(&desk.what_if(&rate), &[30, 40], &[]);
}

#[test]
fn logs_are_merged_by_time_in_whatever_order_they_are_named_unless_they_are_kept_apart() {
    let desk = Desk::of_laptops(3, ROUTE);
    desk.serve(&DAY);
    for gates in [[0, 1, 2], [2, 1, 0]] {
        let merged = desk.what_if_on(gates, &limit(1500), &[]);
        desk.expect(&merged, &[20, 40], &[]);
        assert_eq!((&merged["logs"], &merged["calls"]), (&json!("merged"), &json!(6)));
    }
    let apart = desk.what_if_on(0..3, &limit(1000), &["--apart"]);
    desk.expect(&apart, &[30, 25 * HOUR], &[]);
    assert_eq!(apart["logs"], "apart");
    desk.run(&["replay", "--policy", "../next.toml"]).says("--apart");
    assert!(desk.what_if(ROUTE)["logs"].is_null());
}

#[test]
fn a_call_that_fits_only_because_another_session_is_stopped_is_freed_and_not_loosened() {
    let desk = Desk::of_laptops(1, &limit(1500));
    assert_eq!(desk.serve(&[(0, "ada", 1400), (10, "ada", 200)]), [true, false]);
    let stricter = desk.what_if(&limit(1000));
    assert_eq!(["tightened", "freed"].map(|it| desk.seconds(&stricter, it)), [[0], [10]]);
    assert_eq!(stricter["loosened"], 0);
    assert_eq!(desk.seconds(&desk.what_if(&limit(1600)), "loosened"), [10]);
}

#[test]
fn a_retry_is_charged_once_and_a_failure_gives_back_whether_or_not_the_gate_counted() {
    for recorded in [ROUTE.to_owned(), observed(&limit(9000)), limit(9000)] {
        let desk = Desk::of_laptops(1, &recorded);
        let (first, failing) = (desk.refund(0, "ada", 900), desk.refund(200, "bo", 900));
        for call in [&first, &desk.again(&first, 5), &desk.again(&first, 100), &failing] {
            desk.passes(0, call);
        }
        desk.report(0, &desk.again(&failing, 201), false);
        let succeeding = desk.refund(210, "bo", 900);
        desk.passes(0, &succeeding);
        desk.report(0, &desk.again(&succeeding, 211), true);
        desk.passes(0, &desk.again(&succeeding, 212));

        desk.expect(&desk.what_if(&limit(1500)), &[100, 212], &[]);
        let keeps = limit(1500).replace("give_back_on_failure = true", "");
        desk.expect(&desk.what_if(&keeps), &[100, 210, 212], &[]);
        desk.expect(&desk.what_if(&recorded), &[], &[]);
    }
}

#[test]
fn a_failure_that_was_reported_with_another_input_gives_nothing_back() {
    let desk = Desk::of_laptops(1, &limit(1500));
    let mut call = desk.refund(0, "ada", 900);
    desk.passes(0, &call);
    call.input["amount"] = json!(1);
    desk.report(0, &call, false);
    assert_eq!(desk.serve(&[(10, "ada", 900)]), [false]);
    desk.expect(&desk.what_if(&limit(1500)), &[], &[]);
}

#[test]
fn a_call_that_would_be_asked_about_holds_its_share_until_its_session_ends() {
    let desk = Desk::of_laptops(1, ROUTE);
    let asks = limit(1500)
        + "[[contract.constraint]]\nid = \"large\"\nholds = \"tool.input.amount < 1000\"\notherwise = \"ESCALATE\"\n";
    desk.serve(&[(0, "ada", 1000), (10, "ada", 600)]);
    let end = tallygate_core::Event::SessionEnd { session: "chat-0".into(), cwd: String::new() };
    desk.gates[0].try_note(&end).unwrap();
    desk.serve(&[(200, "ada", 600)]);
    desk.expect(&desk.what_if(&asks), &[0, 10], &[]);
}

#[test]
fn history_counts_overlapping_sessions_in_the_order_of_time() {
    let desk = Desk::of_laptops(0, ROUTE);
    for (session, seconds) in [("early", [0, 30 * HOUR]), ("late", [HOUR, 60 * HOUR])] {
        let row = |second: i64| {
            let input = json!({ "customer": "ada", "amount": 900 });
            let call = json!({ "type": "tool_use", "id": format!("toolu_{second}"), "name": "issue_refund", "input": input });
            let message = json!({ "role": "assistant", "content": [call] });
            json!({ "type": "assistant", "sessionId": session, "cwd": "/srv", "timestamp": desk.at(second), "message": message })
        };
        let rows = seconds.map(|second| format!("{}\n", row(second)));
        desk.sandbox.write(&format!(".claude/projects/desk/{session}.jsonl"), rows.concat());
    }
    let imported = desk.sandbox.home.join(".tallygate/imported");
    let import = |policy: &str| {
        desk.sandbox.write("past.toml", policy);
        desk.json(&["replay", "history", "--policy", "../past.toml"])
    };
    let report = import(&limit(1500));
    assert_eq!(report["verdicts"], json!({ "ALLOW": 3, "ESCALATE": 0, "BLOCK": 1 }));
    assert_eq!(report["sessions"][0]["session"], "late");
    assert_eq!(desk.json(&["replay", imported.to_str().unwrap()])["identical"], 4);

    import(ROUTE);
    desk.expect(&desk.what_if_on([], &limit(1500), &[imported.to_str().unwrap()]), &[HOUR], &[]);
}
