//! Makefiles, justfiles and the scripts of packages.

use std::thread;

use serde_json::json;
use tallygate_core::effects::Unreadable;
use tallygate_core::form::{Form, Role, RouteKey};
use tallygate_core::scripts::{CommittedText, FileText};
use tallygate_core::{Call, Effects, NoAnswer, Question, Time};
use tallygate_shell::{STACK_BYTES, effects_of};

type Files<'a> = &'a [(&'a str, &'a str)];

fn read(command: &str, on_disk: Files<'_>, committed: Files<'_>) -> Effects {
    let mut disk = |name: &str, subject: &str| {
        let text_in = |files: Files<'_>| {
            let (_, text) = files.iter().find(|(name, _)| subject == format!("/p/{name}"))?;
            let mut bytes = text.as_bytes().to_vec();
            let is_cut = FileText::cut(&mut bytes);
            Some(FileText { text: String::from_utf8(bytes).unwrap(), is_cut, hash: String::new() })
        };
        match name {
            FileText::NAME => Ok(json!(text_in(on_disk))),
            CommittedText::NAME => Ok(json!(text_in(committed).map(|file| file.text))),
            "workspace" => Ok(json!({ "project": "/p", "home": "/h", "temp": [] })),
            "real" => Ok(json!(subject)),
            _ => Err(NoAnswer::unknown(name, subject)),
        }
    };
    let call = Call::new("Bash", json!({ "command": command }), "s", "/p", Time::default());
    let read = || {
        let form = Form::new(&call, "command", vec![RouteKey::built_in(Role::Command, "command")]);
        effects_of(&form, &[], &mut disk)
    };
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, read)
            .unwrap()
            .join()
            .unwrap()
    })
}

fn limits_of(effects: &Effects) -> Vec<&str> {
    let limits = effects.unreadable.iter().filter(|part| part.kind == Unreadable::LIMIT);
    limits.map(|part| &*part.text).collect()
}

/// A changed file is refused for `cause`. In a committed one, only what was found counts.
#[track_caller]
fn assert_past_limit(command: &str, name: &str, text: &str, cause: &str) {
    let files = &[(name, text)];
    let effects = read(command, files, &[]);
    assert!(
        limits_of(&effects).iter().any(|it| it.contains(cause)),
        "{text:.60}: {:?}",
        effects.unreadable
    );
    assert_eq!(limits_of(&read(command, files, files)), [""; 0], "{text:.60}");
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

#[test]
fn a_makefile_past_a_limit_is_refused_with_the_cause() {
    let (names, long) = (numbered(5_000, |n| format!("t{n} ")), "x".repeat(100_000));
    let doubling = numbered(15, |n| format!("V{} = $(V{n})$(V{n})$(V{n})$(V{n})\n", n + 1));
    for (text, cause) in [
        ("# filler\n".repeat(60_000), "Makefile is longer than 512 KiB"),
        (format!("{doubling}A := $(V15)\n"), "more than 4 MiB"),
        (format!("{names}: {names}\n"), "more than 4 MiB"),
        (format!("{names}:\n{}", "\t\n".repeat(100_000)), "more than 4 MiB"),
        (format!("F = {}\nA := $(call F,{long})\n", "$1".repeat(100_000)), "more than 4 MiB"),
        (format!("A := $(addprefix {long},{})\n", "a ".repeat(100_000)), "more than 4 MiB"),
        (format!("L = {long}$(A)\nB := {}\n", "$L".repeat(100_000)), "more than 4 MiB"),
        ("ifndef A\n".repeat(65), "more than 64 levels"),
        ("include Makefile.mk\n".repeat(1_025), "more than 1,024 files"),
    ] {
        assert_past_limit("make all", "Makefile", &(text + "all:\n\trm -r notes\n"), cause);
    }
    assert_past_limit("make -f a.mk", "a.mk", "include a.mk\n", "more than 16 levels");
    assert_past_limit("make -f a.mk", "a.mk", &format!("#{long}\ninclude a.mk a.mk\n"), "8 MiB");
}

#[test]
fn a_makefile_within_the_limits_is_read_to_its_end() {
    for start in [
        format!("{}A = 1\n", "a: ".repeat(150_000)),
        "A += a\n".repeat(70_000),
        format!("all: {}\n", numbered(20_000, |n| format!("t{n} "))),
        format!("{}{}", "ifndef A\n".repeat(64), "endif\n".repeat(64)),
        "all: é\n**%:\n*%:\n".to_owned(),
    ] {
        let text = start + "all: last\nlast:\n\trm -r notes\n";
        let effects = read("make all", &[("Makefile", &text)], &[]);
        assert_eq!(
            (limits_of(&effects), &*effects.deletes[0].path),
            (vec![], "/p/notes"),
            "{text:.60}"
        );
    }
}

#[test]
fn a_justfile_past_a_limit_is_refused_with_the_cause() {
    let long = format!("a := '{}'\n", "x".repeat(4_000));
    for (text, cause) in [
        ("# filler\n".repeat(60_000), "justfile is longer than 512 KiB"),
        (format!("{long}b := {}\n", "a ".repeat(100_000)), "more than 4 MiB"),
        (format!("{long}{}", numbered(10_000, |n| format!("v{n} := a\n"))), "more than 4 MiB"),
        ("mod again 'justfile'\n".to_owned(), "more than 64 files"),
        ("import 'justfile'\n".to_owned(), "more than 64 files"),
        (format!("all: {}\n  #{long}", "all ".repeat(100_000)), "more than 8 MiB"),
    ] {
        assert_past_limit("just all", "justfile", &(text + "all:\n  rm -r notes\n"), cause);
    }
}

#[test]
fn a_justfile_within_the_limits_is_read_to_its_end() {
    for start in [
        format!("a := {}{}\n", "(".repeat(50_000), ")".repeat(50_000)),
        numbered(10_000, |n| format!("v{n} := v{}\n", n + 1)),
        "a := a + a\n".to_owned(),
        "set working-directory := '.'\n".repeat(10_000),
        "[no-cd]\n\n".repeat(50_000),
    ] {
        let effects =
            read("just all", &[("justfile", &(start.clone() + "all:\n  rm -r notes\n"))], &[]);
        let found = (limits_of(&effects), &*effects.deletes[0].path);
        assert_eq!(found, (vec![], "/p/notes"), "{start:.60}");
    }
}

#[test]
fn a_new_script_with_windows_line_ends_is_readable() {
    let text = "set -e\r\nfor it in a b; do\r\n  echo `date` >/dev/null\r\ndone\r\n";
    let effects = read("sh new.sh", &[("new.sh", text)], &[]);
    assert_eq!((effects.unreadable, effects.writes), (vec![], vec![]));
}

#[test]
fn a_manifest_that_npm_reads_and_the_gate_cannot_is_refused_with_the_cause() {
    for (value, cause) in [
        (format!("\"{}\"", "x".repeat(600_000)), "package.json is longer than 512 KiB"),
        ("[".repeat(200) + &"]".repeat(200), "recursion limit"),
        ("1e999".to_owned(), "out of range"),
        (r#""\ud800""#.to_owned(), "package.json cannot be read"),
    ] {
        let text = format!(r#"{{"scripts": {{"test": "rm -r notes"}}, "a": {value}}}"#);
        assert_past_limit("npm test", "package.json", &text, cause);
    }
    let workspace = json!({ "workspaces": vec!["parts/*"; 121] }).to_string();
    assert_past_limit(
        "npm test --workspaces",
        "package.json",
        &workspace,
        "more than 120 packages",
    );
    let nested = |levels| format!("// a\n{}{}", "[".repeat(levels), "]".repeat(levels));
    assert_past_limit("deno task a", "deno.jsonc", &nested(128), "more than 127 levels");
    assert_past_limit("bun run a", "package.json", &nested(100_000), "more than 127 levels");
    assert_past_limit("deno task a", "deno.json", "{ /* a", "deno.json cannot be read");
    assert_eq!(read("deno task a", &[("deno.json", &nested(127))], &[]).unreadable, []);
    assert_eq!(read("npm test", &[("package.json", "{")], &[]).unreadable, []);
}

#[test]
fn a_committed_script_does_not_excuse_the_changed_makefile_that_it_starts() {
    let manifest = ("package.json", r#"{"scripts": {"test": "make"}}"#);
    let effects =
        read("npm test", &[manifest, ("Makefile", &"ifndef A\n".repeat(65))], &[manifest]);
    assert_eq!(limits_of(&effects), ["its conditionals nest more than 64 levels deep"]);
}

#[test]
fn what_an_inner_script_had_before_excuses_no_doubt_of_the_outer() {
    let on_disk =
        [("outer.sh", "$TOOL x\nsh inner.sh\n"), ("inner.sh", "$TOOL x\n$OTHER y\n# new\n")];
    let effects = read("sh outer.sh", &on_disk, &[("inner.sh", "$TOOL x\n$OTHER y\n")]);
    assert_eq!(Vec::from_iter(effects.unreadable.iter().map(|it| &*it.script)), ["outer.sh"]);
}
