//! Which cases a shell command touches, and the ways in which it could reach their markers.

use serde_json::json;
use tallygate_core::Mode;

use crate::support::*;

const HEAD: &str = "packs = []\ncases.root = 'cases'\n";
const FILES: &str =
    "files = ['cases/a/.markers/ok', 'cases/a/n.md', 'cases/b/n.md', 'forged/.markers/ok', 'n.md']";

fn scenario(policy: &str, rule: &str, stopped: &[&str], allowed: &[&str]) {
    let step =
        |command: &&str, rest: &str| format!("[[scenario.step]]\ncommand = {command:?}\n{rest}\n");
    let blocked = format!("expect = 'BLOCK'\nrule = '{rule}'");
    let steps = stopped.iter().map(|command| step(command, &blocked));
    let steps = steps.chain(allowed.iter().map(|command| step(command, "expect = 'ALLOW'")));
    let scenarios = steps.map(|step| format!("[[scenario]]\nname = 'shell'\n{FILES}\n{step}"));
    play(&format!("{HEAD}{policy}\n{}", scenarios.collect::<String>()));
}

#[test]
fn the_agent_cannot_change_a_marker_through_the_shell() {
    let stopped = [
        "touch cases/b/.markers/ok",
        "echo yes > cases/b/.markers/ok",
        "mkdir -p cases/b/.markers",
        "cd cases/b && tee .markers/ok < n.md",
        "cp cases/a/.markers/ok cases/b/.markers/",
        "cp -r cases/a/.markers cases/b/",
        "cp -r forged cases/c",
        "cp -r forged/. cases/b",
        "mv forged cases/c",
        "mv cases/a elsewhere",
        "ln -s ../a/.markers cases/b/.markers",
        "ln -s ../forged cases/c",
        "touch cases/$ID/.markers/ok",
        "touch \"$CASE/.markers/ok\"",
        "rm cases/a/.markers/ok",
        "rm -r cases/a",
        "rm -r cases",
        "find . -name ok -delete",
        "python3 -c \"open('cases/b/.markers/ok', 'w')\"",
        "node -e \"require('fs').writeFileSync('cases/b/.markers/ok', '')\"",
        "./make-marker cases/b/.markers/ok",
    ];
    let allowed = [
        "cat cases/a/.markers/ok",
        "ls -la cases/a/.markers",
        "test -f cases/a/.markers/ok",
        "echo 'see cases/a/.markers/ok' >> n.md",
        "git commit -m 'Explain cases/a/.markers/ok'",
        "mkdir cases/c",
        "cp n.md cases/a/",
        "mv n.md cases/a/",
        "cp -r forged/.markers backup",
        "touch cases/$ID/n.md",
        "rm cases/a/n.md",
        "rm -r cases/b",
        "find . -name '*.pyc' -delete",
    ];
    scenario("", "gate.case-marker", &stopped, &allowed);
}

#[test]
fn a_call_that_touches_several_cases_is_judged_for_each() {
    let policy = "[[contract]]
        id = 'kyc'
        applies_when = 'has(case.id)'
        constraint = [{ id = 'ok', holds = '\"ok\" in case.markers' }]";
    let stopped = [
        "cp cases/a/n.md cases/b/n.md",
        "cat cases/b/n.md > cases/a/n.md",
        "cat cases/*/n.md",
        "touch cases/$ID/n.md",
        "grep -r secret cases",
        "tar czf all.tgz .",
    ];
    scenario(policy, "kyc.ok", &stopped, &["cat cases/a/*.md", "grep -r todo .", "touch n.md"]);
}

#[test]
fn markers_are_guarded_as_soon_as_one_rule_on_cases_is_enforced() {
    let write = json!({ "file_path": "/p/customers/a/.markers/identity-verified" });
    for (rules, mode) in [("\"kyc.verified\"", Mode::Enforce), ("\"payments.*\"", Mode::Observe)] {
        let policy = load(&[user(&PAYMENTS_AND_CASES.replace("\"guard.*\"", rules))]);
        let decision = judged(&policy, "Write", write.clone());
        let finding = decision.findings.iter().find(|f| f.rule == "gate.case-marker").unwrap();
        assert_eq!(policy.mode_of(finding), mode);
    }
}
