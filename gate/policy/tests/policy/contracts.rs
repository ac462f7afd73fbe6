//! Pre-conditions, session state, cases and exceptions.

use serde_json::json;
use tallygate_core::session::Total;
use tallygate_core::{Mode, Verdict};
use tallygate_policy::decide;

use crate::support::*;

/// A policy with one contract on payments, whose body is `body`.
fn on_payments(head: &str, body: &str) -> String {
    format!("packs = []\n{head}\n[[contract]]\nid = 'pay'\nfamilies = ['payment']\n{body}")
}

#[test]
fn a_budget_cannot_be_beaten_by_splitting_or_by_a_negative_amount() {
    play(&format!(
        r#"{PAYMENTS_AND_CASES}
        [[scenario]]
        name = "budget"
        step = [
            {{ tool = "payment.send", input.amount = 300, expect = "ALLOW" }},
            {{ tool = "ledger.post", input.amount = 300, expect = "BLOCK", rule = "payments.budget" }},
            {{ tool = "wallet.pay", input.amount = -300, expect = "BLOCK", rule = "payments.positive" }},
            {{ tool = "wallet.pay", input.amount = "1", expect = "BLOCK", rule = "payments.require" }},
            {{ tool = "wallet.pay", expect = "BLOCK", rule = "payments.require" }},
            {{ tool = "wallet.balance", expect = "ALLOW" }},
            {{ tool = "wallet.pay", input.amount = 199.99, expect = "ALLOW" }},
            {{ tool = "wallet.pay", input.amount = 0.01, expect = "ALLOW" }},
            {{ tool = "wallet.pay", input.amount = 0.01, expect = "BLOCK" }},
        ]"#
    ));
}

#[test]
fn each_case_is_judged_on_its_own_markers() {
    play(&format!(
        r#"{PAYMENTS_AND_CASES}
        [[scenario]]
        name = "cases"
        files = ["customers/ann/.markers/identity-verified", "customers/bo/", "customers/sandbox/"]
        links = {{ shortcut = "customers/bo" }}
        step = [
            {{ tool = "Write", input.file_path = "customers/ann/a.md", expect = "ALLOW" }},
            {{ tool = "Write", input.file_path = "customers/bo/a.md", expect = "BLOCK", rule = "kyc.verified" }},
            {{ tool = "Write", input.file_path = "customers/new/a.md", expect = "BLOCK" }},
            {{ tool = "Write", input.file_path = "customers/ann/../bo/a.md", expect = "BLOCK" }},
            {{ tool = "Write", input.file_path = "shortcut/a.md", expect = "BLOCK" }},
            {{ tool = "Read", input.file_path = "customers/bo/a.md", expect = "ALLOW" }},
            {{ tool = "Write", input.file_path = "customers/README.md", expect = "ALLOW" }},
            {{ tool = "Write", input.file_path = "customers-old/bo/a.md", expect = "ALLOW" }},
            {{ tool = "Write", input.file_path = "customers/sandbox/a.md", expect = "ALLOW" }},
            {{ tool = "Write", input.file_path = "customers/ann/.markers/x", expect = "BLOCK", rule = "gate.case-marker" }},
            {{ tool = "Write", input.file_path = "customers/sandbox/.MARKERS/x", expect = "BLOCK", rule = "gate.case-marker" }},
            {{ tool = "Write", input.file_path = "customers/bo/a.md", files = ["customers/bo/.markers/identity-verified"], expect = "ALLOW" }},
        ]"#
    ));
}

#[test]
fn a_reason_is_filled_in_and_a_would_be_block_still_says_what_it_adds() {
    let policy = load(&[user(PAYMENTS_AND_CASES)]);
    let payment = call("payment.send", json!({ "amount": 120.5, "memo": "rent" }));
    let decision = decide(&policy, &payment, &mut facts().with::<Total>("spend", 400.0));
    let finding = &decision.findings[0];
    assert_eq!(finding.reason, "This session would spend more than 500");
    assert_eq!(finding.remedy, "Ask the account owner to raise the limit");
    assert_eq!(decision.advance.totals, [("spend".to_owned(), 120.5)].into());
    assert_eq!(decision.input_read, ["amount"]);
    assert_eq!(policy.mode_of(finding), Mode::Observe);
}

#[test]
fn an_unknown_total_or_a_withheld_field_gives_a_range() {
    let policy = load(&[user(PAYMENTS_AND_CASES)]);
    let decision = judged(&policy, "payment.send", json!({ "amount": 1 }));
    assert_eq!(decision.findings[0].missing, ["session.total:spend"]);
    let range = (decision.at_least(), decision.verdict(), decision.at_most());
    assert_eq!(range, (Verdict::Allow, Verdict::Escalate, Verdict::Block));

    let mut stored = call("payment.send", json!({}));
    stored.withheld.push("amount".into());
    let decision = decide(&policy, &stored, &mut facts().with::<Total>("spend", 0.0));
    assert!(decision.findings.iter().all(|finding| finding.missing == ["tool.input.amount"]));
    assert_eq!(decision.at_most(), Verdict::Block);
}

#[test]
fn an_evaluation_error_is_a_finding_with_the_verdict_of_on_error() {
    let body =
        "constraint = [{ id = 'ratio', holds = '1 / tool.input.n < 1', otherwise = 'ESCALATE' }]";
    for (head, verdict) in
        [("", Verdict::Block), ("mandate.on_error = 'escalate'", Verdict::Escalate)]
    {
        let policy = load(&[user(&on_payments(head, body))]);
        for (input, cause) in [
            (json!({ "n": 0 }), "division by zero"),
            (json!({}), "`tool.input.n` is missing"),
            (json!({ "n": "2" }), "`/` cannot take a number and text"),
        ] {
            let decision = judged(&policy, "payment.send", input);
            assert_eq!((decision.rules(), decision.verdict()), (vec!["pay.ratio"], verdict));
            assert!(decision.findings[0].reason.ends_with(cause), "{:?}", decision.findings);
        }
    }
}

#[test]
fn a_contract_that_cannot_read_its_state_refuses_and_does_not_judge() {
    let rule = "on_missing = 'ESCALATE'\nconstraint = [{ id = 'never', holds = false }]";
    for start in [
        "require = ['tool.input.to.iban']",
        "require = [{ path = 'platform.region', type = 'string' }]",
        "require = [{ path = 'tool.input.n', type = 'integer' }]",
        "applies_when = 'tool.input.amount > 5'",
    ] {
        let policy = load(&[user(&on_payments("", &format!("{start}\n{rule}")))]);
        let input = json!({ "to": {}, "n": 1.5, "platform": { "region": "eu" } });
        let decision = judged(&policy, "payment.send", input);
        assert_eq!(
            (decision.rules(), decision.verdict()),
            (vec!["pay.require"], Verdict::Escalate)
        );
    }
}

#[test]
fn counts_marks_and_rates_follow_the_calls_that_ran() {
    play(&on_payments(
        "",
        r#"marks = { big = "tool.input.amount > 100" }
        rates = { sent = "1m" }
        constraint = [
            { id = "rate", holds = "session.rates.sent < 2" },
            { id = "after-big", forbids = "'big' in session.marks && has(session.tools.Read)", otherwise = "ESCALATE" },
            { id = "counts", holds = "session.calls == session.families.payment + session.tools['Read']" },
        ]
        [[scenario]]
        name = "session"
        step = [
            { tool = "wallet.pay", input.amount = 1, expect = "ALLOW" },
            { tool = "Read", input.file_path = "a", expect = "ALLOW" },
            { tool = "wallet.pay", input.amount = 1, after = "30s", expect = "ALLOW" },
            { tool = "wallet.pay", input.amount = 500, expect = "BLOCK", rule = "pay.rate" },
            { tool = "wallet.pay", input.amount = 500, after = "30s", expect = "ALLOW" },
            { tool = "wallet.pay", input.amount = 1, after = "1h", expect = "ESCALATE", rule = "pay.after-big" },
        ]"#,
    ));
}

#[test]
fn an_exception_lifts_only_the_elements_it_names_and_only_until_it_expires() {
    let body = "[[contract.constraint]]
        id = 'payee'
        for_each = 'payee in tool.input.to'
        holds = 'payee == \"ann\"'
        reason = '{payee} is not {{known}}'
        [[exception]]
        rule = 'pay.*'
        when = 'payee == \"bo\"'
        reason = 'Being set up'
        owner = 'finance'
        expires = 2030-01-08";
    let policy = load(&[user(&on_payments("", body))]);
    let decision = judged(&policy, "payment.send", json!({ "to": ["ann", "bo"] }));
    assert_eq!(decision.findings, []);
    let excused = &decision.excused[0];
    assert_eq!(
        [&excused.rule, &excused.exception, &excused.owner],
        ["pay.payee", "pay.*#1", "finance"]
    );
    assert_eq!(policy.warnings(now()), ["The exception pay.*#1 expires on 2030-01-08"]);

    let decision = judged(&policy, "payment.send", json!({ "to": ["bo", "cy"] }));
    assert_eq!(decision.findings[0].reason, "cy is not {known}");

    let mut later = call("payment.send", json!({ "to": ["bo"] }));
    later.at = "2030-01-08T00:00:00Z".parse().unwrap();
    assert_eq!(decide(&policy, &later, &mut facts()).rules(), ["pay.payee"]);
}

#[test]
fn the_mandate_sets_the_verdict_on_unknown_tools_and_ends_with_a_warning() {
    for verdict in [Verdict::Allow, Verdict::Escalate, Verdict::Block] {
        let policy = load(&[user(&format!("mandate.unknown_tool = '{verdict}'"))]);
        assert_eq!(judged(&policy, "LaunchRocket", json!({})).verdict(), verdict);
    }
    let until = |day| load(&[user(&format!("mandate.expires = {day}"))]);
    assert_eq!(until("2031-01-01").warnings(now()), Vec::<String>::new());
    assert_eq!(
        until("2030-01-10").warnings(now()),
        ["The mandate of the user policy expires on 2030-01-10"]
    );
    assert_eq!(judged(&until("2030-01-10"), "TodoWrite", json!({})).findings, []);

    let expired = until("2030-01-07T10:00:00Z");
    let decision = judged(&expired, "TodoWrite", json!({}));
    assert_eq!((decision.rules(), decision.verdict()), (vec!["gate.expired"], Verdict::Block));
    assert_eq!(expired.mode_of(&decision.findings[0]), Mode::Observe);
}
