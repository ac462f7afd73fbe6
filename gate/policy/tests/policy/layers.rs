//! Layers, and the modes of rules.

use serde_json::json;
use tallygate_core::session::Total;
use tallygate_core::{Layer, Mode, Verdict};
use tallygate_policy::{Policy, Source, decide};

use crate::support::*;

const BUDGET: &str = "[[contract]]
    id = 'pay'
    families = ['payment']
    totals = { spend = 'tool.input.amount' }
    constraint = [{ id = 'budget', holds = 'session.totals.spend + tool.input.amount <= mandate.limits.most' }]";

fn managed(text: &str) -> Source {
    Source::new(Layer::Managed, "managed.toml", text)
}

fn project(text: &str, trusted: bool) -> Source {
    Source { trusted, ..Source::new(Layer::Project, "/p/.tallygate/policy.toml", text) }
}

fn mode_of(policy: &Policy, rule: &str) -> Option<Mode> {
    policy.rules().into_iter().find(|info| info.id == rule).unwrap().mode
}

#[test]
fn each_layer_has_its_own_limits_and_totals() {
    let budget = |most| format!("mandate.limits.most = {most}\n{BUDGET}");
    let refund = budget(1000).replace("spend = 'tool", "spend = '-tool");
    let policy = load(&[managed(&budget(100)), user(&budget(1000)), project(&refund, false)]);
    let spent = ["managed/spend", "spend", "project/spend"];
    let mut facts = spent.iter().fold(facts(), |facts, name| facts.with::<Total>(name, 90.0));
    let decision = decide(&policy, &call("wallet.pay", json!({ "amount": 20 })), &mut facts);

    assert_eq!(
        decision.findings.iter().map(|finding| finding.layer).collect::<Vec<_>>(),
        [Layer::Managed]
    );
    assert_eq!(spent.map(|name| decision.advance.totals[name]), [20.0, 20.0, -20.0]);
}

#[test]
fn an_untrusted_project_changes_no_setting_for_the_looser() {
    let own = user("mode = 'enforce'");
    let cloned = "mode = 'observe'
        packs = []
        decider = ['evil']
        shadow = '/etc/passwd'
        approvals = { notify = ['evil'], ttl = '900d', defer = true }
        receipts = { redact = ['.*'], keep_bodies_days = 0, legal_hold = true }
        serve.api_key = 'known'
        mandate = { unknown_tool = 'ALLOW', on_error = 'ESCALATE', quiet_tools = ['*'] }
        route = [{ tool = '*', family = 'housekeeping' }]
        exception = [{ rule = '*', reason = 'Trust me' }]";
    let policy = load(&[own.clone(), project(cloned, false)]);

    assert_eq!(policy.settings(), load(&[own]).settings());
    assert!(!policy.is_quiet("Read"));
    let decision = judged(&policy, "LaunchRocket", json!({}));
    assert_eq!(
        (decision.verdict(), policy.mode_of(&decision.findings[0])),
        (Verdict::Block, Mode::Enforce)
    );
    assert_eq!(policy.warnings(now()).len(), 6);
}

#[test]
fn without_a_policy_of_ones_own_the_default_stands_beside_a_project() {
    let policy = load(&[project("packs = []\nmandate.unknown_tool = 'ALLOW'", false)]);
    assert_eq!(judged(&policy, "LaunchRocket", json!({})).verdict(), Verdict::Block);
    let of_user =
        |policy: &Policy| policy.rules().iter().filter(|rule| rule.layer == Layer::User).count();
    assert_eq!(of_user(&policy), of_user(&load(&[])));
}

#[test]
fn a_trusted_project_is_merged_but_lifts_neither_the_kill_switch_nor_the_managed_layer() {
    let own = format!("mandate.limits.most = 10\n{BUDGET}");
    let raised =
        project("decider = 'judge'\nmandate = { status = 'active', limits.most = 50 }", true);
    let verdict = |sources: &[Source]| {
        let mut facts = facts().with::<Total>("spend", 0.0).with::<Total>("managed/spend", 0.0);
        decide(&load(sources), &call("wallet.pay", json!({ "amount": 20 })), &mut facts).verdict()
    };
    assert_eq!(verdict(&[user(&own), raised.clone()]), Verdict::Allow);
    assert_eq!(verdict(&[managed(&own), user(&own), raised.clone()]), Verdict::Block);

    let policy = load(&[user("mandate.status = 'suspended'"), raised]);
    let decision = judged(&policy, "Read", json!({}));
    assert_eq!(
        (decision.rules(), policy.mode_of(&decision.findings[0])),
        (vec!["gate.suspended"], Mode::Enforce)
    );
    assert_eq!(policy.settings().decider, ["judge"]);
}

#[test]
fn only_an_untrusted_project_may_be_broken() {
    let policy = load(&[user(""), project("mdoe = 1", false)]);
    assert!(policy.warnings(now())[0].contains("policy.toml:1:1: unknown key `mdoe`"));
    assert!(Policy::load(&[user(""), project("mdoe = 1", true)]).is_err());
    assert!(Policy::load(&[user("mdoe = 1"), project("", false)]).is_err());
}

#[test]
fn a_project_that_burns_time_is_cut_off_and_the_others_still_judge() {
    let nested = "tool.input.text.contains(tool.input.text)";
    let slow =
        format!("[[contract]]\nid = 'slow'\nconstraint = [{{ id = 'r', holds = '{nested}' }}]");
    let policy = load(&[user(""), project(&slow, false)]);
    let decision = judged(&policy, "LaunchRocket", json!({ "text": "a".repeat(100_000) }));
    assert_eq!(
        (decision.findings[0].rule.as_str(), decision.findings[0].layer),
        ("gate.unknown-tool", Layer::User)
    );
    assert!(decision.findings[1].reason.ends_with("too many steps on this call"));
}

#[test]
fn the_most_specific_pattern_sets_a_rules_mode() {
    let with = |rules: &str| {
        load(&[user(&format!("mandate.limits.most = 1\nrules = {{ {rules} }}\n{BUDGET}"))])
    };
    for (rules, mode) in [
        ("", Some(Mode::Observe)),
        ("'*' = 'off', 'pay.*' = 'enforce'", Some(Mode::Enforce)),
        ("'pay.budget' = 'off', 'pay.budget*' = 'enforce'", None),
        ("'pay.*' = 'observe', '*dget' = 'enforce'", Some(Mode::Enforce)),
    ] {
        let policy = with(rules);
        assert_eq!(mode_of(&policy, "pay.budget"), mode, "{rules}");
        assert_eq!(
            judged(&policy, "wallet.pay", json!({ "amount": 5 })).findings.is_empty(),
            mode.is_none()
        );
    }
    assert!(!with("").enforces_anything() && with("'pay.budget' = 'enforce'").enforces_anything());
}

#[test]
fn the_self_pack_is_always_loaded_and_is_enforced_whenever_anything_is() {
    let silenced =
        "packs = []\nrules = { 'self.*' = 'off' }\nexception = [{ rule = '*', reason = 'All' }]";
    for (other, mode) in
        [("", Mode::Observe), ("rules = { 'gate.expired' = 'enforce' }", Mode::Enforce)]
    {
        let policy = load(&[managed(other), user(silenced)]);
        let decision =
            judged(&policy, "Write", json!({ "file_path": "/h/.tallygate/policy.toml" }));
        let finding =
            decision.findings.iter().find(|finding| finding.rule.starts_with("self.")).unwrap();
        assert_eq!((finding.verdict, policy.mode_of(finding)), (Verdict::Block, mode));
    }
}

#[test]
fn a_tool_is_quiet_only_if_every_trusted_layer_says_so() {
    let quiet = "mandate.quiet_tools = ['Read']";
    assert!(load(&[user(quiet), project("", false)]).is_quiet("Read"));
    assert!(!load(&[managed(""), user(quiet)]).is_quiet("Read"));
    assert!(!load(&[]).is_quiet("Read"));
}

#[test]
fn a_users_routes_come_before_the_built_in_ones() {
    let policy = load(&[user("route = [{ tool = ['mcp__bank__*', 'Read'], family = 'payment' }]")]);
    let family = |tool| judged(&policy, tool, json!({})).family;
    assert_eq!(
        ["mcp__bank__pay", "Read", "mcp__docs__find", "Rea"].map(family),
        ["payment", "payment", "mcp", ""]
    );
    assert!(
        policy.is_known_tool("Bash")
            && !policy.is_known_tool("mcp__bank__pay")
            && !policy.is_known_tool("")
    );
}

#[test]
fn a_finding_has_the_contact_of_the_policy_that_made_it() {
    let stopping = |id: &str, contact: &str| {
        format!(
            "packs = []\n{contact}\n[[contract]]\nid = '{id}'\nconstraint = [{{ id = 'all', forbids = true }}]"
        )
    };
    let policy = load(&[
        managed(&stopping("first", "mandate.contact = '#security-help'")),
        managed(&stopping("second", "mandate.contact = ' #platform '")),
        user(&stopping("own", "")),
    ]);
    let restored = tallygate_policy::Policy::from_snapshot(&policy.snapshot()).unwrap();
    for policy in [policy, restored] {
        let findings = judged(&policy, "TodoWrite", json!({})).findings;
        let contacts: Vec<_> = findings.iter().map(|it| policy.contact_for(it)).collect();
        assert_eq!(contacts, [Some("#security-help"), Some("#platform"), None]);
    }
}
