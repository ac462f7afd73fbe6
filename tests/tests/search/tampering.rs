//! What is shown has been verified.

use std::fs;

use serde_json::json;
use tallygate_tests::Sandbox;

use super::{log, targets_among};

/// Three calls under a checkpoint, and three after it.
fn six_calls() -> Sandbox {
    let sandbox = Sandbox::new();
    for word in ["one", "two", "three", "four", "five", "six"] {
        sandbox.bash(&format!("echo {word}"));
        if word == "three" {
            sandbox.tallygate(&["checkpoint"]).exits(0);
        }
    }
    sandbox
}

/// Replaces the line of the store's first segment that holds `from`, and gives both versions.
fn rewrite(
    sandbox: &Sandbox,
    suffix: &str,
    from: &str,
    edit: impl Fn(&str) -> String,
) -> [String; 2] {
    let file = sandbox.store().join(format!("{:020}.{suffix}.jsonl", 0));
    let text = fs::read_to_string(&file).unwrap();
    let line = text.split_inclusive('\n').find(|line| line.contains(from)).unwrap();
    fs::write(file, text.replace(line, &edit(line))).unwrap();
    [line.to_owned(), edit(line)]
}

fn forge_body(sandbox: &Sandbox) -> [String; 2] {
    let lines = rewrite(sandbox, "bodies", "echo five", |line| line.replace("five", "evil"));
    lines.map(|line| blake3::hash(line.as_bytes()).to_string())
}

#[test]
fn an_altered_body_is_never_shown_and_the_rest_is_marked() {
    let sandbox = six_calls();
    forge_body(&sandbox);
    let ran = sandbox.tallygate(&["log"]).exits(1).says("DOES NOT VERIFY").says("echo six");
    assert!(!ran.stdout.contains("evil") && ran.stdout.contains("! "), "{}", ran.stdout);
    let all = log(&sandbox, &[], 1);
    assert_eq!(
        (&all["intact"], &all["receipts"][0]["integrity"]),
        (&json!(false), &json!("damaged"))
    );
}

#[test]
fn a_forgery_with_right_hashes_is_left_out_with_all_that_it_puts_in_doubt() {
    let sandbox = six_calls();
    let [old, new] = forge_body(&sandbox);
    let [_, forged] = rewrite(&sandbox, "receipts", &old, |line| {
        let rest = line[75..].replace(&old, &new);
        format!(r#"{{"hash":"{}",{rest}"#, blake3::hash(rest.as_bytes()))
    });
    let all = log(&sandbox, &["--program", "echo"], 1);
    assert_eq!(
        targets_among(all["receipts"].as_array().unwrap()),
        ["echo one", "echo two", "echo three"]
    );
    assert_eq!(all["contradicted"], 3);
    let why = sandbox.tallygate(&["why", &forged[9..73]]).exits(1).says("may be forged");
    assert_eq!(why.stdout, "");
}
