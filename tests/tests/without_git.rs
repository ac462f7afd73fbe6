//! Everyday calls are judged from the repository's own files, on the very facts that git would give.
//! The commands in here are judged and never run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tallygate_tests::{ONLY_GIT_ANSWERS, Ran, Sandbox};

/// A project with work in every standing, and a `git` that leaves a mark when it is started.
fn project() -> Sandbox {
    let sandbox = Sandbox::enforcing();
    let write = |names: &str, text: &str| {
        names.split(' ').for_each(|name| drop(sandbox.write(&format!("project/{name}"), text)));
    };
    write(".gitignore", ".env\ndist/\n*.db\n");
    write("a.py b.py c.py docs/a.md docs/more/b.md app/changed.py app/staged.py", "one\n");
    write("tidy.sh edited.sh", "#!/bin/sh\nrm -r dist\n");
    write("package.json", r#"{ "scripts": { "test": "rm -rf dist && node a.js" } }"#);
    write("Makefile", "test:\n\trm -rf dist\n");
    (0..50).for_each(|at| write(&format!("many/{at}.txt"), "one\n"));
    sandbox.commit();
    write("app/changed.py app/staged.py many/9.txt", "other\n");
    write("edited.sh", "#!/bin/sh\nrm -r docs\n");
    sandbox.git(&["add", "app/staged.py"]);
    write("todo.md drafts/a.md drafts/b.db dist/main.js", "one\n");
    write(".env", "TOKEN=made-up\n");
    let git = "#!/bin/sh\nPATH=${PATH#*:}\n: > ~/started\nexec git \"$@\"\n";
    fs::set_permissions(sandbox.write("bin/git", git), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox
}

/// The hook's answer, the facts that it stored, and whether it started git.
fn judge(sandbox: &Sandbox, call: &(&str, Value), more: &[(&str, &str)]) -> (Ran, Value, bool) {
    let path = format!("{}/bin:{}", sandbox.home.display(), std::env::var("PATH").unwrap());
    let mut event = sandbox.event(call.0, call.1.clone());
    event["session_id"] = event["tool_use_id"].clone();
    let mut hook = sandbox.command("tallygate");
    hook.arg("hook").env("PATH", path).envs(more.iter().copied());
    let ran = Ran::of(&mut hook, event.to_string().as_bytes());
    let facts = sandbox.bodies().iter().rev().find_map(|body| body.get("facts").cloned());
    (ran, facts.unwrap(), fs::remove_file(sandbox.home.join("started")).is_ok())
}

fn bash(command: &str) -> (&'static str, Value) {
    ("Bash", json!({ "command": command }))
}

fn write(file: &str) -> (&'static str, Value) {
    ("Write", json!({ "file_path": file, "content": "new\n" }))
}

#[test]
fn everyday_calls_start_no_git_and_store_what_git_would_say() {
    let sandbox = project();
    let calls = [
        (bash("rm a.py b.py c.py"), "runs"),
        (bash("rm -r docs"), "runs"),
        (bash("rm -rf dist"), "runs"),
        (bash("date > a.py"), "runs"),
        (bash("mv a.py b.py"), "runs"),
        (bash("cp README.md b.py"), "runs"),
        (bash("git restore docs"), "runs"),
        (bash("sh tidy.sh"), "runs"),
        (bash("npm test"), "runs"),
        (bash("make test"), "runs"),
        (write("a.py"), "runs"),
        (write("app/changed.py"), "asks"),
        (bash("rm app/staged.py"), "asks"),
        (bash("rm todo.md"), "asks"),
        (bash("rm drafts/b.db"), "asks"),
        (bash("rm many/*.txt"), "asks"),
        (bash("rm -r drafts"), "asks"),
        (bash("git reset --hard"), "asks"),
        (bash("git clean -fdx"), "asks"),
        (bash("sh edited.sh"), "asks"),
        (bash("rg --hidden TOKEN"), "runs"),
        (bash("git add -A"), "runs"),
    ];
    for stored in ["loose", "packed"] {
        for (call, expected) in &calls {
            let (ran, facts, started) = judge(&sandbox, call, &[]);
            let (by_git, facts_by_git, started_then) = judge(&sandbox, call, &[ONLY_GIT_ANSWERS]);
            assert_eq!((started, started_then), (false, true), "{call:?}, {stored}");
            assert_eq!(facts, facts_by_git, "{call:?}, {stored}");
            println!("{call:?}");
            ran.host(expected);
            by_git.host(expected);
        }
        sandbox.git(&["gc", "-q"]);
    }
}

#[test]
fn git_answers_what_is_in_doubt() {
    let sandbox = project();
    sandbox.git(&["update-index", "--assume-unchanged", "a.py"]);
    sandbox.write("project/a.py", "hidden\n");
    let (ran, _, started) = judge(&sandbox, &bash("rm a.py"), &[]);
    ran.host("asks").says("has changes");
    assert!(started);
}

#[test]
fn a_folder_in_the_place_of_a_tracked_file_is_unsaved() {
    let sandbox = project();
    for name in ["a.py", "app/staged.py"] {
        fs::remove_file(sandbox.project.join(name)).unwrap();
        sandbox.write(&format!("project/{name}/notes"), "work\n");
        sandbox.bash(&format!("rm -r {name}")).host("asks");
        sandbox.bash(&format!("rm {name}/notes")).host("asks").says("notes");
    }
}
