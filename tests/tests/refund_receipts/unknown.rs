//! What a what-if cannot rebuild of a total by key.

use serde_json::json;

use super::{Desk, HOUR, ROUTE, limit, observed};

const REDACTING: &str = "[receipts]\nredact_personal = [\"email\"]\n";

#[test]
fn an_erased_call_makes_the_totals_that_it_could_feed_unknown_for_one_window_in_every_log() {
    let desk = Desk::of_laptops(2, ROUTE);
    desk.serve(&[(0, "ada", 1), (HOUR, "ada", 900), (2 * HOUR, "bo", 1), (26 * HOUR, "cy", 2000)]);
    let mut unrelated = desk.refund(27 * HOUR, "", 0);
    (unrelated.tool, unrelated.input) = ("WebSearch".into(), json!({ "query": "refunds" }));
    desk.passes(0, &unrelated);
    desk.serve(&[(28 * HOUR, "di", 1)]);
    for (gate, second) in [(1, HOUR), (0, 27 * HOUR)] {
        let erase = ["erase", "--home", &desk.home(gate), "--session", &format!("chat-{second}")];
        desk.sandbox.tallygate(&erase).exits(0);
    }
    let merged = desk.what_if(&limit(1500));
    desk.expect(&merged, &[26 * HOUR], &[HOUR, 2 * HOUR, 27 * HOUR]);
    assert!(merged["groups"].to_string().contains("keyed:refunded"));
    let apart = desk.what_if_on(0..2, &limit(1500), &["--apart"]);
    desk.expect(&apart, &[26 * HOUR], &[HOUR, 27 * HOUR]);
}

#[test]
fn a_log_whose_start_is_gone_tells_nothing_until_a_window_has_passed() {
    let desk = Desk::of_laptops(1, ROUTE);
    let days = [0, 5 * 24 * HOUR, 5 * 24 * HOUR + 10, 8 * 24 * HOUR];
    desk.serve(&days.map(|second| (second, "ada", 1)));
    let keep = "[receipts]\nkeep_receipts_days = 7\n";
    desk.sandbox.write("gate0/policy.toml", keep);
    desk.sandbox.tallygate(&["prune", "--home", &desk.home(0)]).exits(0);
    let what_if = desk.what_if(&limit(1500));
    assert_eq!(what_if["calls"], 3);
    desk.expect(&what_if, &[], &days[1..3]);
}

#[test]
fn redacted_customers_are_told_apart_by_the_recorded_total_or_else_are_unknown() {
    let refunds =
        [(0, "ada@example.com", 900), (10, "bo@example.com", 900), (20, "ada@example.com", 900)];
    let serve = |gates: usize, policy: &str| {
        let desk = Desk::of_laptops(gates, &format!("{policy}{REDACTING}"));
        desk.serve(&refunds);
        desk
    };
    let uncounted = serve(1, ROUTE);
    uncounted.expect(&uncounted.what_if(&limit(1500)), &[], &[0, 10, 20]);

    let counted = serve(1, &limit(9000));
    counted.expect(&counted.what_if(&limit(1500)), &[20], &[]);
    counted.expect(&counted.what_if(&limit(1500).replace("refunded", "paid")), &[20], &[]);
    let by_domain = limit(1500)
        .replace("by = \"tool.input.customer\"", "by = \"tool.input.customer.lowerAscii()\"");
    counted.expect(&counted.what_if(&by_domain), &[], &[0, 10, 20]);

    // Each laptop has pseudonyms of its own.
    let two = serve(2, &limit(9000));
    two.expect(&two.what_if(&observed(&limit(1500))), &[], &[10, 20]);
    two.expect(&two.what_if_on(0..2, &limit(1500), &["--apart"]), &[20], &[]);
}

#[test]
fn a_key_that_was_redacted_in_the_platform_is_unknown_too() {
    let desk = Desk::of_laptops(1, &format!("{ROUTE}{REDACTING}"));
    for (second, user) in [(0, "ada@example.com"), (10, "bo@example.com")] {
        let mut call = desk.refund(second, "any", 900);
        call.platform.insert("user".into(), user.into());
        desk.passes(0, &call);
    }
    let by_user = limit(1500).replace("by = \"tool.input.customer\"", "by = \"platform.user\"");
    desk.expect(&desk.what_if(&by_user), &[], &[0, 10]);
    desk.expect(&desk.what_if(&limit(1500)), &[10], &[]);
}

#[test]
fn two_calls_that_differ_only_in_redacted_text_are_never_taken_for_one() {
    for (recorded, tightened, unknown) in
        [(ROUTE.to_owned(), &[][..], &[5][..]), (limit(9000), &[5], &[])]
    {
        let desk = Desk::of_laptops(1, &format!("{recorded}{REDACTING}"));
        let first = desk.refund(0, "ada", 900);
        for (second, address) in [(0, "ada@example.com"), (5, "eve@example.com")] {
            let mut call = desk.again(&first, second);
            call.input["notify"] = address.into();
            desk.passes(0, &call);
        }
        desk.expect(&desk.what_if(&limit(1500)), tightened, unknown);
    }
}

#[test]
fn a_key_that_was_withheld_leaves_the_total_unknown_and_not_zero() {
    let withholding =
        "[[route]]\ntool = \"save_note\"\nfamily = \"refund\"\ncontent = \"customer\"\n";
    let desk = Desk::of_laptops(1, &format!("{ROUTE}{withholding}"));
    let mut hidden = desk.refund(0, "ada", 900);
    hidden.tool = "save_note".into();
    desk.passes(0, &hidden);
    desk.serve(&[(10, "ada", 900), (25 * HOUR, "ada", 900)]);
    desk.expect(&desk.what_if(&format!("{}{withholding}", limit(1500))), &[], &[0, 10]);
}
