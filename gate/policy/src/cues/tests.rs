use fastrand::Rng;
use serde_json::{Value, json};
use tallygate_core::disk::Workspace;
use tallygate_core::{Call, Decision, Layer, RecordedFacts, Time};

use super::*;
use crate::compile::Files;
use crate::compiled::{Contract, Rule};
use crate::testing::rules_in;
use crate::{Policy, Source, decide};

const OF_THE_CALL: [&str; 11] = [
    "size(tool.runs) > 0",
    "size(tool.writes) + size(tool.deletes) > 0",
    "size(tool.outlets) > 0",
    "size(tool.reads) > 1",
    "tool.name == 'Read'",
    "tool.family in ['command', 'search']",
    "tool.input.command != ''",
    "session.calls > 1",
    "tool.runs.exists(one, one.remote)",
    "uses(['rm', 'ssh'])",
    "1 / 0 == 1",
];
const OF_A_RUN: [&str; 12] = [
    "run.program == 'git'",
    "run.program in ['rm', 'psql']",
    "run.subcommand == ''",
    "run.program.startsWith(['gi', 'ss'])",
    "run.program.like(['r*', 'ca*'])",
    "run.program.endsWith('it')",
    "run.remote",
    "run.hasOption('-f')",
    "size(run.statements) > 0",
    "run.args[3] == 'a'",
    "does(run, 'push')",
    "kind(run.program) == 'file'",
];
const OF_A_TARGET: [&str; 5] = [
    "target.how == 'plain'",
    "target.by in ['rm', 'Read']",
    "target.pattern",
    "target.kind() == 'file'",
    "target.names('**/a')",
];
const DEFINITIONS: &str = r#"packs = []
[define]
"does(run, verb)" = "run.program == 'git' && run.subcommand == verb"
"uses(names)" = "tool.runs.exists(run, run.program in names)"
"#;
const COMMANDS: [&str; 8] = [
    "ls",
    "git push -f",
    "git status && cat a b",
    "rm -f a b*",
    "ssh far 'rm a'",
    "psql -c 'select 1' > a",
    "env",
    "",
];

fn load(text: &str) -> Policy {
    Policy::load(&[Source::new(Layer::User, "inline", text)]).unwrap()
}

fn call(tool: &str, input: Value) -> Call {
    Call::new(tool, input, "s1", "/p", Time::default())
}

/// The decision, and each question that was asked on the way.
fn judged(policy: &Policy, call: &Call) -> (Decision, Vec<String>) {
    let workspace = Workspace { project: "/p".into(), home: "/h".into(), ..Workspace::default() };
    let (known, mut asked) = (RecordedFacts::default().with::<Workspace>("", workspace), vec![]);
    let decision = decide(policy, call, &mut |name: &str, subject: &str| {
        asked.push(format!("{name} {subject}"));
        known.get(name, subject)
    });
    (decision, asked)
}

fn assert_cues_change_nothing(policy: &Policy, calls: &[Call], text: &str) {
    let mut thorough = policy.clone();
    thorough.head.units.iter_mut().for_each(|unit| unit.cues = None);
    for call in calls {
        assert_eq!(judged(policy, call), judged(&thorough, call), "{}\n{text}", call.input);
    }
}

/// How many rules have cues, of their own or through their contract, and how many there are.
fn share_with_cues(policy: &Policy) -> (usize, usize) {
    let contracts = policy.arena.each::<Contract>(policy.head.units[0].contracts).flatten();
    let has_cues = contracts.flat_map(|contract| {
        let rules = policy.arena.each::<Rule>(contract.rules).flatten();
        rules.map(move |rule| rule.ticket.or(contract.ticket).is_some())
    });
    has_cues.fold((0, 0), |(cued, all), has_cues| (cued + usize::from(has_cues), all + 1))
}

fn condition(random: &mut Rng, atoms: &[&str], depth: u32) -> String {
    let kind = if depth == 0 { 0 } else { random.usize(..10) };
    let atom = (*random.choice(atoms).unwrap()).to_owned();
    let mut part = |atoms: &[&str]| condition(random, atoms, depth - 1);
    match kind {
        0..3 => atom,
        3 | 4 => format!("({} && {})", part(atoms), part(atoms)),
        5 => format!("({} || {})", part(atoms), part(atoms)),
        6 => format!("!({})", part(atoms)),
        7 => format!("({atom} ? {} : {})", part(atoms), part(atoms)),
        8 => format!("tool.runs.exists(run, {})", part(&OF_A_RUN)),
        _ => format!("(tool.reads + tool.deletes).exists(target, {})", part(&OF_A_TARGET)),
    }
}

fn contract(random: &mut Rng, id: usize) -> String {
    let filter = condition(random, &OF_A_RUN, 1);
    let (lists, atoms): (Value, &[&str]) = match random.usize(..5) {
        0 => (json!([]), &OF_THE_CALL),
        1 => (json!(["run in tool.runs"]), &OF_A_RUN),
        2 => (json!([format!("run in tool.runs.filter(run, {filter})")]), &OF_A_RUN),
        3 => (json!(["run in tool.runs", "statement in run.statements"]), &OF_A_RUN),
        _ => (json!(["target in tool.writes + tool.deletes"]), &OF_A_TARGET),
    };
    let applies = if random.bool() { condition(random, &OF_THE_CALL, 2) } else { "true".into() };
    let (key, test) = (random.choice(["holds", "forbids"]).unwrap(), condition(random, atoms, 3));
    format!(
        "[[contract]]\nid = 'c{id}'\napplies_when = {applies:?}\n\
         constraint = [{{ id = 'r', for_each = {lists}, {key} = {test:?} }}]\n"
    )
}

#[test]
fn passing_a_random_rule_by_changes_neither_the_decision_nor_what_is_asked() {
    let mut calls = COMMANDS.map(|command| call("Bash", json!({ "command": command }))).to_vec();
    calls.extend(["Read", "Write", "Unheard"].map(|tool| call(tool, json!({ "file_path": "a" }))));
    let (mut random, mut cued) = (Rng::with_seed(6), 0);
    for _ in 0..12 {
        let contracts: String = (0..80).map(|id| contract(&mut random, id)).collect();
        let text = format!("{DEFINITIONS}{contracts}");
        let policy = load(&text);
        assert_cues_change_nothing(&policy, &calls, &text);
        cued += share_with_cues(&policy).0;
    }
    assert!(cued > 600, "{cued}");
}

#[test]
fn the_default_packs_have_cues_and_judge_their_examples_alike_without_them() {
    let (files, policy) = (Files::read(&[]), load(""));
    let rules = files.packs.iter().flat_map(|(_, file)| rules_in(file));
    let examples = rules.flat_map(|(_, rule)| rule.list("hits").iter().chain(rule.list("passes")));
    let calls: Vec<Call> = examples
        .map(|example| {
            let command = || json!({ "command": example.text("command") });
            let input = example.get("input").map_or_else(command, |input| input.to_json());
            call(example.text("tool").unwrap_or("Bash"), input)
        })
        .collect();
    assert!(calls.len() > 400, "{}", calls.len());
    assert_cues_change_nothing(&policy, &calls, "");

    let (cued, all) = share_with_cues(&policy);
    assert!(all - cued < 8, "{cued} of {all}");
}

#[test]
fn a_call_has_the_cues_of_its_own_programs_and_not_of_others() {
    let (mut arena, mut index) = (ArenaWriter::default(), IndexWriter::default());
    let tickets =
        ["git", "rm"].map(|it| index.ticket_for(&[Cue::new(Aspect::Program, it.as_bytes())]));
    let index = index.finish(&mut arena);
    let (call, mut effects) = (call("Bash", Value::Null), Effects::default());
    effects.runs.push(tallygate_core::effects::Run::new("git", Vec::new()));
    let cued =
        Cued::new(arena.so_far(), Some(index), &Form::new(&call, "command", vec![]), &effects);
    assert_eq!(tickets.map(|ticket| cued.holds(ticket)), [true, false]);
}
