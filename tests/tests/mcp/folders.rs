//! Relative paths, which a server may take to start from a folder of its own.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use crate::{PAYMENTS, Proxy, approve, outcomes, paid, result};

/// Beside the project is `my work`, in which `notes.txt` is a link to a secret.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::enforcing();
    let secret = sandbox.write("my work/.env", "KEY=hush\n");
    symlink(&secret, secret.with_file_name("notes.txt")).unwrap();
    sandbox
}

fn start(sandbox: &Sandbox, arguments: &[&str]) -> Proxy {
    Proxy::before(sandbox, &[], &[&["sh", "-c", "cat", "server"], arguments].concat())
}

fn call(tool: &str, arguments: &Value) -> Value {
    json!({ "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
}

fn read(path: &str) -> Value {
    call("read_text_file", &json!({ "path": path }))
}

fn write(path: &str) -> Value {
    call("write_file", &json!({ "path": path, "content": "New\n" }))
}

fn roots(sandbox: &Sandbox, folder: &str) -> Value {
    json!({ "roots": [{ "uri": format!("file://{}/{folder}", sandbox.home.display()) }] })
}

/// The folder of each call's receipt, named from the home.
fn folders(sandbox: &Sandbox) -> Vec<String> {
    let (bodies, home) = (sandbox.bodies(), format!("{}/", sandbox.home.display()));
    let folders = bodies.iter().filter_map(|body| body["call"]["cwd"].as_str());
    folders.map(|folder| folder.replace(&home, "")).collect()
}

#[test]
fn a_folder_among_the_arguments_counts_however_it_is_written() {
    let sandbox = sandbox();
    let work = format!("{}/my work", sandbox.home.display());
    for argument in [&*work, "../my work/", "~/my work", "--root=~/my work", &format!("-r{work}")] {
        let refusal = start(&sandbox, &["absent", "src", argument]).refusal(read("notes.txt"));
        assert!(refusal.contains("guard.secret.read"), "{argument}: {refusal}");
    }
    assert_eq!(folders(&sandbox), ["my work"; 5]);
    sandbox.replays_identically();
}

#[test]
fn every_way_to_give_a_relative_path_is_followed() {
    let sandbox = sandbox();
    let mut proxy = start(&sandbox, &["~/my work"]);
    let beside = sandbox.project.join("notes.txt");
    for (tool, arguments) in [
        ("read_multiple_files", json!({ "paths": [beside, "notes.txt"] })),
        ("copy_file", json!({ "source": "notes.txt", "destination": beside })),
        ("upload_file", json!({ "filePath": "notes.txt" })),
        ("execute_command", json!({ "command": "cat notes.txt" })),
        ("execute_command", json!({ "command": "cat notes.txt", "cwd": "." })),
    ] {
        assert!(proxy.refusal(call(tool, &arguments)).contains("guard.secret"), "{arguments}");
    }
}

#[test]
fn the_clients_roots_count_in_either_protocol() {
    let sandbox = sandbox();
    let roots = roots(&sandbox, "my%20work");
    let mut proxy = start(&sandbox, &[]);
    proxy.passes(&read("notes.txt"));
    proxy.passes(&result("roots", &roots));
    assert!(proxy.refusal(read("notes.txt")).contains("guard.secret.read"));

    let mut round = read("notes.txt");
    round["params"]["inputResponses"] = json!({ "where": roots });
    assert!(start(&sandbox, &[]).refusal(round).contains("guard.secret.read"));
}

#[test]
fn the_servers_folder_wins_a_tie_and_is_left_aside_where_it_makes_no_difference() {
    let sandbox = sandbox();
    symlink(sandbox.home.join("my work/.env"), sandbox.project.join("own.txt")).unwrap();
    let mut proxy = start(&sandbox, &["~/my work"]);
    for passing in [read("a.txt"), read("~/a.txt"), call("pay", &json!({ "to": "a.txt" }))] {
        proxy.passes(&passing);
        proxy.passes(&paid(1));
    }
    assert!(proxy.refusal(read("own.txt")).contains("guard.secret.read"));
    assert_eq!(folders(&sandbox), ["my work", "project", "project", "project"]);
    assert_eq!(outcomes(&sandbox), [true; 3]);
}

#[test]
fn the_users_own_policy_is_not_taken_for_the_projects() {
    let sandbox = sandbox();
    let refusal = start(&sandbox, &["~"]).refusal(write(".tallygate/policy.toml"));
    let policy = format!("{}/.tallygate/policy.toml", sandbox.home.display());
    assert!(refusal.contains("blocked") && refusal.contains(&policy), "{refusal}");
}

#[test]
fn the_project_and_its_policy_stay_the_proxys() {
    let sandbox = sandbox();
    sandbox.write("project/.tallygate/policy.toml", PAYMENTS);
    sandbox.write("my work/.tallygate/policy.toml", "mode = ");
    let mut proxy = start(&sandbox, &["~/my work"]);
    for path in ["a.txt", "/a.txt"] {
        assert!(proxy.refusal(read(path)).contains("payments.require"), "{path}");
    }
    assert_eq!(folders(&sandbox), ["my work", "project"]);
    let (receipts, bodies) = (sandbox.receipts("call"), sandbox.bodies());
    assert_eq!(receipts[0]["policy"], receipts[1]["policy"]);
    let calls = bodies.iter().filter(|body| body["call"].is_object());
    let projects: Vec<_> = calls.filter_map(|body| body["project"].as_str()).collect();
    assert_eq!(projects, [sandbox.project.to_str().unwrap(); 2]);
}

#[test]
fn an_approval_is_found_again_but_not_in_another_folder() {
    let sandbox = sandbox();
    for folder in ["my work", "other"] {
        sandbox.write(&format!("{folder}/.claude/settings.json"), "{}");
    }
    let (mut proxy, change) = (start(&sandbox, &["~/my work"]), write(".claude/settings.json"));
    assert!(proxy.refusal(&change).contains("my work/.claude/settings.json"));
    approve(&sandbox);
    proxy.passes(&result("roots", &roots(&sandbox, "other")));
    assert!(proxy.refusal(&change).contains("other/.claude/settings.json"));
    proxy.passes(&result("roots", &roots(&sandbox, "my%20work")));
    proxy.passes(&change);
    proxy.refusal(&change);
    sandbox.replays_identically();
}

#[test]
fn with_too_many_folders_a_path_must_be_absolute() {
    let sandbox = sandbox();
    let names: Vec<String> = (0..65).map(|number| format!("folder{number}")).collect();
    names.iter().for_each(|name| fs::create_dir(sandbox.project.join(name)).unwrap());
    let mut proxy = start(&sandbox, &names.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(proxy.refusal(read("a.txt")).contains("over 64 folders"));
    proxy.passes(&read("~/a.txt"));
    proxy.passes(&call("move_file", &json!({ "source": "~/a.txt", "destination": "~/b.txt" })));
}
