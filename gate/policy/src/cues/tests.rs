use fastrand::Rng;
use serde_json::{Value, json};
use tallygate_core::disk::Workspace;
use tallygate_core::{Call, Decision, Layer, Question, RecordedFacts, Time};

use super::*;
use crate::compile::Files;
use crate::compiled::{Contract, Rule};
use crate::testing::rules_in;
use crate::{Policy, Source, decide};

const OF_THE_CALL: [&str; 15] = [
    "lists(workspace.gate_home)",
    "size(workspace.moved_settings) > 0",
    "tool.outlets.exists(outlet, outlet.under('/etc'))",
    "(tool.runs + tool.reads).exists(one, one.names('**/.env'))",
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
const OF_A_TARGET: [&str; 15] = [
    "target.names(['~/.{ssh,key}/**', '**/*.pem'])",
    "target.under('/etc')",
    "target.written.under(workspace.gate_home)",
    "target.under(workspace.managed_policy)",
    "size(target.keyFiles()) > 0",
    "target.name == 'a.pem'",
    "target.name.startsWith('poli')",
    "target.path.endsWith('.toml')",
    "target.recursive",
    "!target.pattern",
    "target.how == 'plain'",
    "target.by in ['rm', 'Read']",
    "target.pattern",
    "target.kind() == 'file'",
    "target.names('**/a')",
];
const DEFINITIONS: &str = r#"packs = []
[define]
"does(run, verb)" = "run.program == 'git' && run.subcommand == verb"
"lists(folder)" = "tool.runs.exists(run, run.program == 'ls')"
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
const PATHS: [&str; 8] = [
    "a",
    "a.pem",
    "gate/b",
    "/ETC/b",
    "/etc/tallygate/b",
    "/h/.Tallygate/policy.toml",
    "/h/.\u{212a}ey/b",
    "/h",
];

fn load(text: &str) -> Policy {
    Policy::load(&[Source::new(Layer::User, "inline", text)]).unwrap()
}

fn call(tool: &str, input: Value) -> Call {
    Call::new(tool, input, "s1", "/p", Time::default())
}

/// The decision, and each question that was asked on the way. The gate always asks for the workspace.
fn judged(policy: &Policy, call: &Call, known: &RecordedFacts) -> (Decision, Vec<String>) {
    let mut asked = Vec::new();
    let decision = decide(policy, call, &mut |name: &str, subject: &str| {
        asked.extend((name != Workspace::NAME).then(|| format!("{name} {subject}")));
        known.get(name, subject)
    });
    (decision, asked)
}

fn assert_cues_change_nothing(policy: &Policy, calls: &[Call], text: &str) {
    let mut thorough = policy.clone();
    thorough.head.units.iter_mut().for_each(|unit| unit.cues = None);
    let usual = Workspace {
        project: "/p".into(),
        home: "/h".into(),
        gate_home: "/h/.tallygate".into(),
        managed_policy: vec!["/etc/tallygate/policy.toml".into()],
        ..Workspace::default()
    };
    let odd =
        Workspace { gate_home: "gate".into(), moved_settings: vec!["/p".into()], ..usual.clone() };
    let placed = [usual, odd].map(|it| RecordedFacts::default().with::<Workspace>("", it));
    for known in placed.iter().chain([&RecordedFacts::default()]) {
        for call in calls {
            let [quick, thorough] = [policy, &thorough].map(|policy| judged(policy, call, known));
            assert_eq!(quick, thorough, "{} with {known:?}\n{text}", call.input);
        }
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
    for tool in ["Read", "Write", "Unheard"] {
        calls.extend(PATHS.map(|path| call(tool, json!({ "file_path": path }))));
    }
    let (mut random, mut cued) = (Rng::with_seed(6), 0);
    for _ in 0..8 {
        let contracts: String = (0..80).map(|id| contract(&mut random, id)).collect();
        let text = format!("{DEFINITIONS}{contracts}");
        let policy = load(&text);
        assert_cues_change_nothing(&policy, &calls, &text);
        cued += share_with_cues(&policy).0;
    }
    assert!(cued > 400, "{cued}");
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
    let (index, form) = (arena.so_far().get(index).unwrap(), Form::new(&call, "command", vec![]));
    let cued = Cued::new(index, &form, &effects, None);
    assert_eq!(tickets.map(|ticket| cued.holds(ticket)), [true, false]);
}

#[test]
fn an_everyday_edit_leaves_few_of_the_default_rules_to_evaluate() {
    let policy = load("");
    let unit = &policy.head.units[0];
    let workspace = Workspace { gate_home: "/h/.tallygate".into(), ..Workspace::default() };
    let (call, mut effects) = (call("Edit", Value::Null), Effects::default());
    effects.writes.push(Target::new("/h/shop/src/basket.py"));
    effects.writes[0].how = tallygate_core::effects::How::Edit;
    let (index, form) = (unit.cues.unwrap(), Form::new(&call, "file_write", vec![]));
    let cued = Cued::new(policy.arena.get(index).unwrap(), &form, &effects, Some(&workspace));

    let is_due = |ticket: Option<Ticket>| ticket.is_none_or(|ticket| cued.holds(ticket));
    let contracts = policy.arena.each::<Contract>(unit.contracts).flatten();
    let rules = contracts.filter(|it| is_due(it.ticket)).flat_map(|it| policy.arena.each(it.rules));
    let due = rules.flatten().filter(|rule: &Rule| is_due(rule.ticket));
    let due: Vec<&str> = due.flat_map(|rule| policy.arena.get(rule.about)).collect();
    assert!(due.len() <= 4, "{due:?}");
}
