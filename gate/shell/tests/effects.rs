//! The effects that other rules build on, and the reader's bounds. No command in here is run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use std::thread;

use serde_json::{Value, json};
use tallygate_core::disk::{Matches, RealPath};
use tallygate_core::effects::{Publishing, Target, Unreadable};
use tallygate_core::form::{Form, Role, RouteKey};
use tallygate_core::{Call, Effects, RecordedFacts, Time};
use tallygate_shell::{STACK_BYTES, effects_of};

fn read_with(command: &str, mut facts: RecordedFacts) -> Effects {
    let call = Call::new("Bash", json!({ "command": command }), "s", "/p", Time::default());
    let form = Form::new(&call, "command", vec![RouteKey::built_in(Role::Command, "command")]);
    effects_of(&form, &[], &mut facts)
}

fn read(command: &str) -> Effects {
    read_with(command, RecordedFacts::default())
}

fn runs(command: &str) -> Value {
    json!(read(command).runs)
}

/// Each run's program, with that of the run which must have succeeded before it.
fn order(command: &str) -> String {
    let runs = read(command).runs;
    let told = runs.iter().map(|run| match run.after {
        Some(before) => format!("{}<{}", run.program, runs[before].program),
        None => run.program.clone(),
    });
    told.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_catalogues_examples_have_the_effects_that_they_say() {
    let examples: Vec<Value> = serde_json::from_str(tallygate_catalogue::EXAMPLES).unwrap();
    let paths = |targets: &[Target]| {
        let shown = |target: &Target| {
            let path = target.path.strip_prefix("/p/").unwrap_or(if target.path == "/p" {
                "."
            } else {
                &target.path
            });
            [path, if target.recursive { "/…" } else { "" }].concat()
        };
        targets.iter().map(shown).collect()
    };
    let mut wrong = Vec::new();
    for example in examples {
        let effects = read(example["command"].as_str().unwrap());
        let started = effects.runs.iter().filter(|run| !run.via.is_empty());
        let publishers = effects.runs.iter().filter(|run| run.publishes == Publishing::Yes);
        let found: [(&str, Vec<String>); 10] = [
            ("reads", paths(&effects.reads)),
            ("writes", paths(&effects.writes)),
            ("deletes", paths(&effects.deletes)),
            ("discards", paths(&effects.discards)),
            ("scripts", paths(&effects.scripts)),
            ("starts", started.map(|run| run.program.clone()).collect()),
            ("statements", effects.runs.iter().flat_map(|run| run.statements.clone()).collect()),
            ("contacts", effects.contacts.iter().map(|it| it.host.clone()).collect()),
            ("publishes", publishers.map(|run| run.program.clone()).collect()),
            ("unreadable", effects.unreadable.iter().map(|part| part.kind.clone()).collect()),
        ];
        let differing =
            found.iter().filter(|(key, found)| tallygate_catalogue::texts(&example[key]) != *found);
        wrong.extend(
            differing.map(|(key, found)| format!("{}: {key} = {found:?}", example["command"])),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_run_holds_its_words_folder_environment_and_redirects() {
    assert_eq!(
        runs(r#"cd sub && A=1 ./bin/tool 'a b' "$X/c" *.rs 2>log"#)[1],
        json!({
            "program": "tool",
            "written": "./bin/tool",
            "args": ["a b", "$X/c", "*.rs"],
            "unknown": [1],
            "folder": "/p/sub",
            "env": ["A=1"],
            "redirects": [{ "op": "2>", "target": "log" }],
            "after": 0,
        })
    );
    assert_eq!(runs("cd sub; make")[1]["folder"], "?");
    assert_eq!(runs("PATH=x; make")[0], json!({ "program": "", "env": ["PATH=x"] }));
}

#[test]
fn a_wrapper_and_what_it_starts_are_both_runs() {
    assert_eq!(
        runs("nohup ssh host make"),
        json!([
            { "program": "nohup", "args": ["ssh", "host", "make"], "wraps": true },
            { "program": "ssh", "args": ["host", "make"], "via": ["nohup"], "wraps": true },
            { "program": "make", "via": ["nohup", "ssh"], "remote": true },
        ])
    );
}

#[test]
fn only_a_success_that_is_waited_for_comes_before_a_run() {
    assert_eq!(order("a && b && c; d"), "a b<a c<b d");
    assert_eq!(order("a || b && c"), "a b c");
    assert_eq!(order("a | b && c"), "a b c<b");
    assert_eq!(order("! a && b"), "a b");
    assert_eq!(order("x=$(a) b && c"), "a b c<b");
    assert_eq!(order("a & b"), "a b");
    assert_eq!(order("a && { b; c; }"), "a b<a c<a");
    assert_eq!(order("nice a && b"), "nice a b<a");
    assert_eq!(order("if a; then b; else c; fi; d"), "a b<a c d");
    assert_eq!(order("a || exit; b"), "a exit b<a");
}

#[test]
fn what_the_disk_does_not_answer_stays_open() {
    let unanswered = read("rm a *.log").deletes;
    assert!(unanswered[0].unverified && unanswered[1].pattern);
    assert_eq!(read("rm ~/a").unreadable[0].kind, Unreadable::DELETE);

    let facts = RecordedFacts::default()
        .with::<Matches>("/p/*.log", vec!["/p/b.log".into()])
        .with::<RealPath>("/p", "/real".into());
    assert_eq!(
        json!(read_with("rm *.log", facts).deletes),
        json!([{ "path": "/real/b.log", "written": "/p/b.log", "by": "rm", "matched": true }])
    );
}

fn on_the_stated_stack(command: String) -> Effects {
    let reader = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || read(&command));
    reader.unwrap().join().unwrap()
}

#[test]
fn depth_and_growth_end_at_a_limit_on_the_stated_stack() {
    let nested =
        |open: &str, close: &str| format!("{}a{}", open.repeat(5_000), close.repeat(5_000));
    let deepest_word = format!("{}f{}", "${a:-".repeat(55), "}".repeat(55));
    for command in [
        nested("$(", ")"),
        nested("( ", " )"),
        nested("{ ", "; }"),
        nested("${a:-", "}"),
        nested("\"$(", ")\""),
        nested("$((", "))"),
        nested("a=(", ")"),
        nested("if ", "; then b; fi"),
        nested("f() ", ""),
        nested("env ", ""),
        nested("eval ", ""),
        nested("xargs ", ""),
        nested("find -exec ", ""),
        nested("coproc ", ""),
        "f() { f | f & }; f".to_owned(),
        format!("f() {{ {deepest_word}; echo {}; }}; a=; f", deepest_word.replace('f', "$(f)")),
        format!("a=aaaa; {}", "a=$a$a;".repeat(60)),
        format!("a=(1 2); {}", "a=(${a[@]} ${a[@]});".repeat(60)),
        "echo {1..9999999999}".to_owned(),
        format!("echo {}", "{1..9999} ".repeat(9_999)),
        format!("{}b{}", "for a in 1 2; do ".repeat(20), "; cd b; done".repeat(20)),
        format!("a={}; {}", "b".repeat(90_000), "rm $a$a;".repeat(3_000)),
    ] {
        let start = command[..command.len().min(40)].to_owned();
        let effects = on_the_stated_stack(command);
        assert!(effects.unreadable.iter().any(|part| part.kind == Unreadable::LIMIT), "{start}");
    }
}

#[test]
fn no_jumble_of_syntax_makes_the_reader_panic_or_leak_its_marks() {
    const PIECES: &str = "$( ) ( (( )) ${ } { ` ' \" \\ \n ; ;; & && | < > << <<- <( [[ ]] [ ] = += \
        , .. * ? ~ / # % :- @ ! $ $' a é 1 -c -e -- {} if then fi for in do done case esac while \
        rm find -exec -name sh eval cd mv git checkout xargs parallel printf echo python3 node \
        open( psql tar zip aws cp set shift trap local curl -d ssh env grep -r awk system( print cat \
        cut sed tee make just npm run add branch -D test -f >! ./a.sh";
    let pieces: Vec<&str> = PIECES.split(' ').collect();
    let mut rng = fastrand::Rng::with_seed(12);
    for _ in 0..20_000 {
        let words = (0..rng.usize(1..12)).map(|_| {
            [*rng.choice(&pieces).unwrap(), if rng.u8(..4) > 0 { " " } else { "" }].concat()
        });
        let command: String = words.collect();
        let stored = json!(read(&command)).to_string();
        assert!(!stored.contains(|c| ('\u{fdd0}'..='\u{fdef}').contains(&c)), "{command}");
    }
}
