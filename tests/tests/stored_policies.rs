//! `policy show` and `policy diff`, on the policies that receipts name.
#![allow(clippy::unwrap_used)]

use std::fs;

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

const OLD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/receipts");
const FIRST: &str = r#"
# Agreed in March.
approvals.ttl = "10m"
constants = { most = 50 }
serve.api_key = "never-stored-0123456789"

[[contract]]
id = "team"
families = ["payment"]
constraint = [
    { id = "small", holds = "tool.input.amount <= const.most", reason = "Too \"much\"\u001b[2J" },
    { id = "some", holds = "tool.input.amount > 0" },
]

[[exception]]
id = "licence"
rule = "team.small"
reason = "The yearly licence"
expires = 2099-03-01
"#;

/// Has the gate decide a call under `policy`, and gives the hash that its receipt names.
fn stored(sandbox: &Sandbox, policy: &str) -> String {
    sandbox.set_policy(policy);
    sandbox.call("payment.send", json!({ "amount": 1 }));
    sandbox.receipts("call").pop().unwrap()["policy"].as_str().unwrap().to_owned()
}

#[track_caller]
fn show(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.tallygate(&[&["policy", "show"], args].concat()).exits(0).stdout
}

#[track_caller]
fn diff(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.tallygate(&[&["policy", "diff", "--format", "json"], args].concat()).exits(0).json()
}

fn changes(list: &Value) -> Vec<String> {
    let words = |it: &Value| format!("{} {}", it["name"], it["change"]).replace('"', "");
    list.as_array().unwrap().iter().map(words).collect()
}

#[test]
fn a_stored_policy_is_printed_as_a_file_that_loads_as_the_same_policy() {
    let sandbox = Sandbox::new();
    let hash = stored(&sandbox, FIRST);
    stored(&sandbox, "mode = 'enforce'");
    let text = show(&sandbox, &[&hash]);
    assert!(text.contains("# approvals.ttl = 600\n") && text.contains("# mode = \"observe\"\n"));
    assert!(text.contains("[[contract.constraint]]\nid = \"small\"\nholds = "), "{text}");
    assert!(!text.contains("never-stored") && !text.contains('\x1b'), "{text}");
    assert_eq!(stored(&Sandbox::new(), &text), hash);

    let snapshot = sandbox.store().join("policies").join(&hash);
    fs::copy(&snapshot, sandbox.project.join("copy.json")).unwrap();
    for name in [&hash[..8].to_uppercase(), snapshot.to_str().unwrap(), "copy.json"] {
        assert_eq!(show(&sandbox, &[name]), text, "{name}");
    }
    let json: Value = show(&sandbox, &[&hash, "--format", "json"]).parse().unwrap();
    assert_eq!(json!([json["hash"], json["toml"]]), json!([hash, text]));
}

#[test]
fn several_layers_and_the_built_in_packs_are_one_valid_document() {
    let sandbox = Sandbox::new();
    let all_packs = "packs = ['guard', 'infra', 'tiers', 'trust', 'evidence', 'company']";
    sandbox.write("etc/tallygate/policy.toml", format!("mode = 'enforce'\n{all_packs}"));
    sandbox.write("project/.tallygate/policy.toml", "packs = []");
    let hash = stored(&sandbox, FIRST);
    let layers: Value = toml::from_str(&show(&sandbox, &[&hash])).unwrap();
    assert_eq!(layers["managed"]["mode"], "enforce");
    assert_eq!(layers["user"]["contract"][0]["id"], "team");
    assert_eq!(json!([layers["project"], layers["built_in"]]), json!([{ "packs": [] }, null]));

    let whole: Value = toml::from_str(&show(&sandbox, &[&hash, "--built-in"])).unwrap();
    let snapshot: Value =
        sandbox.read(&format!(".tallygate/receipts/policies/{hash}")).parse().unwrap();
    let (shown, kept) = (&whole["built_in"], &snapshot["built_in"]);
    assert_eq!([&shown["routes"], &shown["programs"]], [&kept["routes"], &kept["programs"]]);
    for pack in kept["packs"].as_array().unwrap() {
        let files = shown["packs"][pack[0].as_str().unwrap()].as_array().unwrap();
        assert!(files.contains(&pack[1]), "{}", pack[0]);
    }
}

#[test]
fn a_bundle_and_a_bucket_hold_the_same_policies() {
    let sandbox = Sandbox::new();
    let (first, second) = (stored(&sandbox, FIRST), stored(&sandbox, "mode = 'enforce'"));
    let (text, changes) = (show(&sandbox, &[&first]), diff(&sandbox, &[&first, &second]));
    sandbox.write("project/keys", sandbox.tallygate(&["checkpoint", "--public-key"]).stdout);
    sandbox.tallygate(&["bundle", "-o", "all.tar"]).exits(0);
    sandbox.tallygate(&["report", "ship", "bucket"]).exits(0);
    fs::rename(sandbox.store(), sandbox.project.join("moved")).unwrap();

    sandbox.tallygate(&["policy", "show", &first]).exits(2).says("name a STORE");
    for stores in [&["moved"][..], &["all.tar", "moved"], &["bucket", "--keys", "keys"]] {
        assert_eq!(show(&sandbox, &[&[&first[..9]], stores].concat()), text);
        assert_eq!(diff(&sandbox, &[&[&first[..9], &second], stores].concat()), changes);
    }
}

#[test]
fn an_altered_snapshot_and_a_prefix_of_several_are_refused() {
    let sandbox = Sandbox::new();
    let hash = stored(&sandbox, FIRST);
    sandbox.tallygate(&["bundle", "-o", "sound.tar"]).exits(0);
    let name = format!(".tallygate/receipts/policies/{hash}");
    let file = sandbox.write(&name, sandbox.read(&name).replace("yearly", "weekly"));
    let (file, store) = (file.to_str().unwrap(), sandbox.store().display().to_string());
    for args in [
        &["show", &hash][..],
        &["show", file],
        &["show", &hash, "sound.tar", &store],
        &["show", &hash, &store, "sound.tar"],
        &["diff", file, &hash, "sound.tar"],
    ] {
        let ran = sandbox.tallygate(&[&["policy"], args].concat()).exits(2);
        assert_eq!(ran.says("does not match its hash").stdout, "");
    }
    sandbox.write(&format!(".tallygate/receipts/policies/{:0<64}", &hash[..6]), "{}");
    sandbox.tallygate(&["policy", "show", &hash[..6]]).exits(2).says("more digits").says(&hash);
}

#[test]
fn a_file_is_still_shown_as_a_file_even_if_its_name_could_be_a_hash() {
    let sandbox = Sandbox::new();
    sandbox.write("project/cafe", FIRST);
    assert!(show(&sandbox, &["cafe"]).contains("The user layer"));
    sandbox.tallygate(&["policy", "show", "cafe", "--built-in"]).exits(2).says("is a policy file");
    sandbox.tallygate(&["policy", "show", "absent.toml"]).exits(2).says("cannot read absent.toml");
}

#[test]
fn a_diff_tells_rules_modes_exceptions_and_the_rest_apart() {
    let sandbox = Sandbox::new();
    let next = FIRST.replace("<=", "<").replace("\"some\"", "\"any\"").replace("2099", "2098");
    let next = next.replace("10m", "2h") + "[rules]\n'guard.delete.*' = 'off'\n";
    let (a, b) = (stored(&sandbox, FIRST), stored(&sandbox, &next));
    let json = diff(&sandbox, &[&a, &b]);
    assert_eq!(
        changes(&json["rules"]),
        ["team.any added", "team.some removed", "team.small changed"]
    );
    assert!(changes(&json["modes"]).contains(&"guard.delete.root changed".into()));
    assert_eq!(changes(&json["other"]), ["approvals.ttl changed"]);
    assert_eq!(
        json["exceptions"][0]["keys"],
        json!([{ "key": "expires", "was": "2099-03-01T00:00:00Z", "now": "2098-03-01T00:00:00Z" }])
    );
    let text = sandbox.tallygate(&["policy", "diff", &a, &b]).exits(0).says("(observe → off)");
    let text = text.says("- holds = \"tool.input.amount <= const.most\"").says("guard.delete.root");
    text.says("+ holds = \"tool.input.amount < const.most\"").says("(600 → 7200)");

    let enforcing = stored(&sandbox, &format!("mode = 'enforce'\n{FIRST}"));
    let switched = sandbox.tallygate(&["policy", "diff", &a, &enforcing]).exits(0);
    switched.says("Rules: no difference").says("Anything else: no difference");
}

#[test]
fn a_file_is_taken_for_the_layer_of_the_policy_that_it_is_compared_with() {
    let sandbox = Sandbox::new();
    sandbox.write("etc/tallygate/policy.toml", FIRST);
    sandbox.call("payment.send", json!({ "amount": 1 }));
    let hash = sandbox.receipts("call")[0]["policy"].as_str().unwrap().to_owned();
    sandbox.write("project/same.toml", format!("\u{feff}{}", FIRST.replace('\n', "\r\n\r\n")));
    let same = sandbox.tallygate(&["policy", "diff", &hash, "same.toml"]).exits(0);
    same.says("as the managed policy").says("They are the same policy");

    sandbox.write("project/less.toml", format!("packs = ['guard']\n{FIRST}"));
    let json = diff(&sandbox, &["same.toml", "less.toml"]);
    assert_eq!((&json["same"], &*changes(&json["rules"])[0]), (&json!(false), "infra removed"));
    sandbox.write("project/broken.toml", "mode = 'loud'");
    sandbox.tallygate(&["policy", "diff", &hash, "broken.toml"]).exits(2).says("broken.toml");
}

#[test]
fn a_policy_of_the_first_release_shows_and_compares_with_the_packs_of_its_day() {
    let sandbox = Sandbox::new();
    let old: Value = toml::from_str(&show(&sandbox, &["c0cb", OLD, "--built-in"])).unwrap();
    assert_eq!(old["user"]["escalation"], "queue");
    assert!(old["built_in"]["packs"]["guard"].is_array());

    let json = diff(&sandbox, &["c0cb", &format!("{OLD}/../policy.toml"), OLD]);
    let rules = json["rules"].as_array().unwrap();
    let is_reworded = |it: &Value| it["change"] == "changed" && it["keys"] != json!([]);
    assert!(rules.iter().any(is_reworded) && rules.iter().any(|it| it["change"] == "added"));
    assert!(!changes(&json["rules"]).iter().any(|it| it.starts_with("payments.")));
    assert!(changes(&json["other"]).contains(&"the built-in routes changed".into()));
}
