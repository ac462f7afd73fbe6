//! Receipts that were changed and hashed again. The chain verifies, so only replay can tell.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

const SEGMENT: &str = "00000000000000000000";

/// A call's line and body.
struct Receipt {
    line: Value,
    body: Value,
}

impl Receipt {
    fn allow_on_line(&mut self) -> &mut Self {
        self.line["rules"] = json!([]);
        self.say("verdict", "ALLOW").say("effect", "passed")
    }

    fn allow(&mut self) -> &mut Self {
        remove(&mut self.body["decision"], "findings");
        remove(&mut self.body, "enforced");
        self.allow_on_line()
    }

    fn say(&mut self, field: &str, word: &str) -> &mut Self {
        self.line[field] = word.into();
        self
    }

    fn unsay(&mut self, fields: &[&str]) -> &mut Self {
        fields.iter().for_each(|field| remove(&mut self.line, field));
        self
    }

    fn hold(&mut self, field: &str, value: Value) -> &mut Self {
        self.body[field] = value;
        self
    }

    fn empty_effects(&mut self) -> &mut Self {
        self.body["decision"]["effects"] = json!({ "command": {} });
        self
    }
}

fn remove(object: &mut Value, field: &str) {
    object.as_object_mut().unwrap().shift_remove(field);
}

type Forgery<'a> = &'a dyn Fn(&mut Receipt) -> &mut Receipt;

/// Copies `store` to the home `forged` in the sandbox's project, with its calls on `target` changed.
fn forge(sandbox: &Sandbox, store: &Path, target: &str, forgery: Forgery<'_>) {
    let read = |kind: &str| -> Vec<Value> {
        let text = fs::read_to_string(store.join(format!("{SEGMENT}.{kind}.jsonl"))).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let _ = fs::remove_dir_all(sandbox.project.join("forged"));
    let (bodies, mut chain, mut new_bodies) = (read("bodies"), String::new(), String::new());
    let mut prev = "0".repeat(64);
    for line in read("receipts") {
        let body = bodies.iter().find(|body| body["seq"] == line["seq"]);
        let mut receipt = Receipt { line, body: body.cloned().unwrap_or_default() };
        let input = &receipt.body["call"]["input"];
        if input["command"] == target || input["file_path"] == target {
            forgery(&mut receipt);
        }
        let Receipt { mut line, body } = receipt;
        if !body.is_null() && !line["body"].is_null() {
            let body = format!("{body}\n");
            line["body"] = blake3::hash(body.as_bytes()).to_string().into();
            new_bodies += &body;
        }
        line["prev"] = prev.into();
        remove(&mut line, "hash");
        let hashed = format!("{}\n", &line.to_string()[1..]);
        prev = blake3::hash(hashed.as_bytes()).to_string();
        chain += &format!(r#"{{"hash":"{prev}",{hashed}"#);
    }
    sandbox.write(&format!("project/forged/receipts/{SEGMENT}.receipts.jsonl"), chain);
    sandbox.write(&format!("project/forged/receipts/{SEGMENT}.bodies.jsonl"), new_bodies);
    for policy in fs::read_dir(store.join("policies")).unwrap().map(Result::unwrap) {
        let name = format!("project/forged/receipts/policies/{}", policy.file_name().display());
        sandbox.write(&name, fs::read(policy.path()).unwrap());
    }
}

fn replay(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.run("tallygate-replay", &[args, &["--format", "json"]].concat())
}

/// An enforcing gate that has passed, blocked and asked about a call, and blocked a write.
fn worked_in() -> Sandbox {
    let sandbox = Sandbox::enforcing();
    sandbox.write("project/notes.md", "not committed\n");
    sandbox.bash("ls").host("runs");
    sandbox.bash("sudo ls").host("stops");
    sandbox.bash("rm notes.md").host("asks");
    let policy = json!({ "file_path": "~/.tallygate/policy.toml", "content": "" });
    sandbox.call("Write", policy).host("stops");
    sandbox
}

/// Asserts that each forgery of the call on `target` is the one difference, with its false claim.
#[track_caller]
fn refutes(sandbox: &Sandbox, target: &str, forgeries: &[(&str, Forgery<'_>)]) {
    let calls = sandbox.receipts("call").len();
    for (number, (claim, forgery)) in forgeries.iter().enumerate() {
        println!("forgery {number} of {target}");
        forge(sandbox, &sandbox.store(), target, *forgery);
        let json = replay(sandbox, &["forged"]).exits(1).json();
        let counts = ["intact", "calls", "different"].map(|name| &json[name]);
        assert_eq!(json!(counts), json!([true, calls, 1]), "{json:#}");
        let claims = json["differences"][0]["false_claims"].as_array().unwrap();
        assert!(claims.contains(&json!(claim)), "no {claim} in {json:#}");

        let seq = json["differences"][0]["seq"].to_string();
        let why = sandbox.tallygate(&["why", &seq, "forged", "--format", "json"]).exits(1).json();
        assert_eq!(why["replay"]["false_claims"], json!(claims));
        sandbox.tallygate(&["why", &seq, "forged"]).exits(1).says("DIFFERENT");
    }
}

#[test]
fn a_chain_that_is_only_hashed_again_is_identical() {
    let sandbox = worked_in();
    forge(&sandbox, &sandbox.store(), "sudo ls", &|it| it);
    assert_eq!(replay(&sandbox, &["forged"]).exits(0).json()["identical"], 4);
}

#[test]
fn a_line_must_agree_with_its_body() {
    refutes(
        &worked_in(),
        "sudo ls",
        &[
            ("verdict", &|it| it.allow_on_line()),
            ("verdict", &|it| it.allow_on_line().say("replay", "lossy")),
            ("verdict", &|it| it.unsay(&["verdict"])),
            ("rules", &|it| {
                it.line["rules"] = json!(["guard.delete.unsaved"]);
                it
            }),
            ("rules", &|it| {
                (it.line["rules"], it.line["more_rules"]) = (json!([]), json!(2));
                it
            }),
            ("tool", &|it| it.say("tool", "Read")),
            ("at", &|it| it.say("at", "2020-01-01T00:00:00.000000Z")),
        ],
    );
}

#[test]
fn the_findings_must_follow_from_the_call() {
    let sandbox = worked_in();
    refutes(
        &sandbox,
        "sudo ls",
        &[
            ("rules", &|it| {
                it.body["decision"]["findings"][0]["layer"] = json!("project");
                it
            }),
            ("verdict", &|it| it.allow().empty_effects()),
            ("verdict", &|it| it.allow()),
        ],
    );
    let difference = &replay(&sandbox, &["forged"]).json()["differences"][0];
    assert_eq!([&difference["recorded"], &difference["verdict"]], ["ALLOW", "BLOCK"]);
    sandbox.run("tallygate-replay", &["forged"]).exits(1).says("1 different").says("+guard.");
}

#[test]
fn the_effect_must_follow_from_the_findings_and_the_modes() {
    let sandbox = worked_in();
    let approved = json!({ "how": "approved", "approval": "0badc0de", "by": "dev" });
    let settled = json!({ "how": "decider", "probability": 1.0, "settled": true });
    refutes(
        &sandbox,
        "sudo ls",
        &[
            ("effect", &|it| it.say("effect", "passed")),
            ("effect", &|it| it.unsay(&["effect"])),
            ("effect", &|it| it.say("effect", "passed").hold("enforced", json!([]))),
            ("effect", &|it| it.say("effect", "passed").hold("settlement", approved.clone())),
            ("effect", &|it| it.say("effect", "passed").hold("overridden", json!(true))),
            ("mode", &|it| it.say("effect", "passed").say("mode", "observe")),
        ],
    );
    refutes(
        &sandbox,
        "rm notes.md",
        &[
            ("effect", &|it| it.say("effect", "passed")),
            ("effect", &|it| it.say("effect", "stopped")),
            ("effect", &|it| it.say("effect", "passed").hold("settlement", settled.clone())),
        ],
    );
    refutes(&sandbox, "ls", &[("effect", &|it| it.say("effect", "stopped"))]);
}

#[test]
fn lossy_needs_a_redaction_that_could_matter() {
    let sandbox = worked_in();
    refutes(&sandbox, "ls", &[("replay", &|it| it.say("replay", "lossy"))]);
    refutes(
        &sandbox,
        "sudo ls",
        &[
            ("replay", &|it| it.allow().say("replay", "lossy")),
            ("replay", &|it| {
                it.allow().say("replay", "lossy").hold("redacted", json!(["command"]))
            }),
            ("replay", &|it| it.allow().say("replay", "lossy").hold("decision", json!({}))),
            ("replay", &|it| {
                it.body["call"]["input"]["description"] = "REDACTED_PASSWORD_1".into();
                it.allow().say("replay", "lossy").hold("redacted", json!(["description"]))
            }),
        ],
    );
    // Its content is withheld, but the finding does not hang on that.
    let write = "~/.tallygate/policy.toml";
    refutes(&sandbox, write, &[("replay", &|it| it.allow().say("replay", "lossy"))]);
}

#[test]
fn a_failure_or_a_lack_of_policy_must_look_like_one() {
    let error = json!({ "rule": "gate.error", "verdict": "BLOCK", "layer": "user", "reason": "" });
    let fail = |it: &mut Receipt| {
        it.line["rules"] = json!(["gate.error"]);
        it.hold("failure", json!("it panicked")).hold("facts", json!({}));
        it.hold("decision", json!({ "findings": [error] })).say("effect", "passed");
    };
    refutes(
        &worked_in(),
        "sudo ls",
        &[
            ("policy", &|it| it.allow().unsay(&["policy"])),
            ("failure", &|it| it.allow().unsay(&["policy"]).hold("failure", json!("no policy"))),
            ("failure", &|it| it.hold("failure", json!("it panicked"))),
            ("effect", &|it| {
                fail(it);
                it
            }),
            ("policy", &|it| {
                fail(it);
                it.unsay(&["policy"]).say("mode", "observe")
            }),
        ],
    );
}

#[test]
fn a_call_cannot_be_moved_under_another_policy_of_its_store() {
    let sandbox = Sandbox::with_policy("mode = \"observe\"\n");
    sandbox.bash("ls");
    sandbox.set_policy("mode = \"enforce\"\n");
    sandbox.bash("sudo ls").host("stops");
    let observing = sandbox.receipts("call")[0]["policy"].as_str().unwrap().to_owned();
    let forgery: Forgery<'_> =
        &|it| it.say("policy", &observing).say("mode", "observe").say("effect", "passed");
    refutes(&sandbox, "sudo ls", &[("effect", forgery)]);
}

#[test]
fn a_call_cannot_pass_for_another_kind() {
    const OF_A_CALL: &[&str] = &["verdict", "effect", "rules", "replay"];
    refutes(
        &worked_in(),
        "sudo ls",
        &[
            ("kind", &|it| it.say("kind", "outcome")),
            ("kind", &|it| it.say("kind", "outcome").unsay(OF_A_CALL)),
            ("kind", &|it| it.say("kind", "outcome").unsay(OF_A_CALL).unsay(&["body"])),
            ("kind", &|it| it.say("kind", "config").unsay(OF_A_CALL)),
            ("kind", &|it| it.say("kind", "yet-to-come").unsay(OF_A_CALL)),
        ],
    );
}

#[test]
fn another_engine_or_reader_does_not_excuse_emptied_effects() {
    let later = json!(tallygate_shell::VERSION + 1);
    refutes(
        &worked_in(),
        "sudo ls",
        &[
            ("verdict", &|it| it.allow().empty_effects().say("engine", "9.0.0")),
            ("engine", &|it| it.allow().empty_effects().say("engine", "0.1.0")),
            ("engine", &|it| it.allow().empty_effects().say("engine", "other")),
            ("engine", &|it| it.allow().empty_effects().hold("reader", json!(0))),
            ("engine", &|it| it.allow().empty_effects().hold("reader", later.clone())),
            ("engine", &|it| it.allow().empty_effects().hold("reader", Value::Null)),
            ("engine", &|it| {
                it.allow().empty_effects().hold("reader", json!(0)).say("engine", "0.1.9")
            }),
            ("engine", &|it| {
                it.allow().empty_effects().hold("reader", later.clone()).say("engine", "9.0.0")
            }),
            // That release cannot have written this policy.
            ("engine", &|it| {
                it.allow().empty_effects().hold("reader", Value::Null).say("engine", "0.1.0")
            }),
        ],
    );
}

#[test]
fn calls_that_todays_reader_would_judge_otherwise_are_counted_and_listed() {
    let sandbox = Sandbox::new();
    (0..21).for_each(|_| drop(sandbox.bash("sudo ls")));
    // As if a later reader had found more in the command than this one does.
    forge(&sandbox, &sandbox.store(), "sudo ls", &|it| {
        it.body["call"]["input"]["command"] = json!("ls");
        it.hold("reader", json!(tallygate_shell::VERSION + 1)).say("engine", "9.0.0")
    });
    let json = replay(&sandbox, &["forged"]).exits(0).json();
    assert_eq!([&json["identical"], &json["read_otherwise"]], [21, 21]);
    let call = &json["read_otherwise_calls"][20];
    assert_eq!([&call["target"], &call["recorded"], &call["verdict"]], ["ls", "BLOCK", "ALLOW"]);

    let listed = |args: &[&str]| {
        let table = sandbox.run("tallygate-replay", args).exits(0).says("today's reader").stdout;
        table.matches("-guard.").count()
    };
    assert_eq!([listed(&["forged"]), listed(&["forged", "--all"])], [20, 21]);
}

#[test]
fn a_line_without_its_body_is_held_against_its_policy() {
    let sandbox = worked_in();
    let forgeries: [(&str, Forgery<'_>); 3] = [
        ("effect", &|it| it.say("effect", "passed")),
        ("verdict", &|it| it.say("verdict", "ALLOW")),
        ("kind", &|it| it.say("kind", "outcome")),
    ];
    for (claim, forgery) in forgeries {
        forge(&sandbox, &sandbox.store(), "sudo ls", forgery);
        let bundle = format!("{claim}.tar");
        let mut command = sandbox.command("tallygate");
        command.env("TALLYGATE_HOME", "forged").args(["bundle", "--no-bodies", "-o", &bundle]);
        Ran::of(&mut command, b"").exits(0);
        let json = replay(&sandbox, &[&bundle]).exits(1).json();
        assert_eq!([&json["omitted"], &json["different"]], [3, 1]);
        assert_eq!(json["differences"][0]["false_claims"], json!([claim]));
    }
}
