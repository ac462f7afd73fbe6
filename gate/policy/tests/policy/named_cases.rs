//! Cases that a call names by an argument, and contracts that could never see one.

use serde_json::{Value, json};
use tallygate_core::disk::{FilesIn, Kind, Matches};
use tallygate_core::letter_case::IgnoresCase;
use tallygate_core::{Recorder, Verdict};
use tallygate_policy::{Policy, decide};

use crate::support::*;

const ROUTE: &str = "packs = []\nroute = [{ tool = 'refund', family = 'refund' }]\n";
const SHOW: &str = "[[contract]]
    id = 'show'
    applies_when = 'has(case.id)'
    constraint = [{ id = 'id', forbids = true, otherwise = 'ESCALATE', reason = '{case.id}' }]";

fn reasons(cases: &str, input: Value) -> Vec<String> {
    let policy = load(&[user(&format!("{ROUTE}cases = {cases}\n{SHOW}"))]);
    judged(&policy, "refund", input).findings.into_iter().map(|it| it.reason).collect()
}

fn problems(text: &str) -> String {
    Policy::check(&[user(text)], now()).iter().map(ToString::to_string).collect()
}

#[test]
fn a_named_case_has_the_markers_of_its_folder_and_the_agent_cannot_set_them() {
    play(&format!(
        "{ROUTE}cases = {{ root = 'customers', id = 'tool.input.customer' }}
        [[contract]]
        id = 'kyc'
        families = ['refund']
        constraint = [{{ id = 'ok', holds = '\"ok\" in case.markers' }}]
        [[scenario]]
        name = 'markers'
        files = ['customers/7/.markers/ok']
        step = [
            {{ tool = 'refund', input.customer = 7, expect = 'ALLOW' }},
            {{ tool = 'refund', input.customer = '7', expect = 'ALLOW' }},
            {{ tool = 'refund', input.customer = 8, expect = 'BLOCK' }},
            {{ tool = 'refund', input.customer = [7, 8], expect = 'BLOCK' }},
            {{ tool = 'refund', input.customer = '8/../7', expect = 'BLOCK' }},
            {{ tool = 'refund', input.customer = '*', expect = 'BLOCK' }},
            {{ tool = 'refund', expect = 'BLOCK' }},
            {{ tool = 'Write', input.file_path = 'customers/8/.markers/ok', expect = 'BLOCK', rule = 'gate.case-marker' }},
        ]"
    ));
}

#[test]
fn each_id_that_a_call_gives_is_a_case_once() {
    let cases = "{ id = ['tool.input.from', 'tool.input.lines.to'] }";
    let lines = json!([{ "to": "b" }, { "To": u64::MAX }, { "to": "a" }, {}]);
    assert_eq!(
        reasons(cases, json!({ "FROM": "a", "lines": lines })),
        ["18446744073709551615", "a", "b"]
    );
    assert_eq!(reasons(cases, json!({ "from": null })), [""; 0]);
    assert!(reasons(cases, json!({ "lines": "b" }))[0].contains("expected a map"));
}

#[test]
fn an_id_that_is_no_plain_name_is_refused_before_the_disk_is_asked() {
    let policy = format!("{ROUTE}cases = {{ root = '/c', id = 'tool.input.id' }}\n{SHOW}");
    let policy = load(&[user(&policy)]);
    let texts =
        ["../x", "a/b", "a\\b", "/", ".", "..", "", " ", "a ", "a\0", "a\nb", &"x".repeat(256)];
    let others = [json!(true), json!({}), json!([null]), json!([["a"]]), json!(1e30)];
    for id in texts.map(Value::from).into_iter().chain(others) {
        let mut live = facts();
        let decision =
            decide(&policy, &call("refund", json!({ "id": id })), &mut Recorder::new(&mut live));
        assert_eq!(
            (decision.verdict(), decision.rules()),
            (Verdict::Block, vec!["show.require"]),
            "{id}"
        );
    }
    let many = judged(&policy, "refund", json!({ "id": Vec::from_iter(0..101) }));
    assert_eq!(many.verdict(), Verdict::Block);
}

#[test]
fn on_a_disk_that_ignores_letter_case_the_folder_spells_the_id() {
    let show = SHOW.replace("{case.id}", "{case.id} {case.markers}");
    let policy =
        load(&[user(&format!("{ROUTE}cases = {{ root = '/c', id = 'tool.input.id' }}\n{show}"))]);
    for (ignores, reason) in [(true, "a-1 ok"), (false, "A-1 ")] {
        let mut disk = facts()
            .with::<IgnoresCase>("/c", ignores)
            .with::<Matches>("/c/[AaA]-1", vec!["/c/a-1".into()])
            .with::<Kind>("/c/a-1", Kind::Folder)
            .with::<FilesIn>("/c/a-1/.markers", vec!["ok".into()])
            .with::<FilesIn>("/c/A-1/.markers", Vec::new());
        let decision = decide(&policy, &call("refund", json!({ "id": "A-1" })), &mut disk);
        assert_eq!(decision.findings[0].reason, reason);
    }
}

#[test]
fn a_contract_that_can_never_see_a_case_draws_a_warning() {
    let check = |cases: &str, route: &str| {
        let contract = SHOW.replace("id = 'show'", "id = 'show'\nfamilies = ['refund']");
        problems(&format!("{cases}\nroute = [{{ family = 'refund', {route} }}]\n{contract}"))
    };
    assert!(check("", "tool = 'refund'").contains("no call has one"));
    for route in ["tool = 'refund'", "tool = 'mcp__billing__refund*'", "tool = 'r', reads = []"] {
        assert!(check("cases.root = 'c'", route).contains("can never see one"), "{route}");
        assert_eq!(check("cases = { root = 'c', id = 'tool.input.id' }", route), "");
    }
    for route in
        ["tool = 'r', writes = 'slip'", "tool = 'mcp__fs__write_file'", "tool = 'mcp__fs__*'"]
    {
        assert_eq!(check("cases.root = 'c'", route), "", "{route}");
    }
}

#[test]
fn a_wrong_table_of_cases_is_an_error() {
    let reads_markers =
        format!("cases.id = 'tool.input.id'\n{}", SHOW.replace("{case.id}", "{case.markers}"));
    for (text, error) in [
        ("[cases]", "needs `root`, `id` or both"),
        ("cases.id = 'customer_id'", "must be a path in `tool.input`"),
        ("cases = { id = 'platform.tenant', markers = 'm' }", "`markers` needs `root`"),
        (&reads_markers, "there is no `case.markers`"),
    ] {
        assert!(problems(text).contains(error), "{}", problems(text));
    }
}
