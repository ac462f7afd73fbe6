//! Pinned definitions: what a change does to lists and calls, and how a person accepts it.

mod annotations;
mod losses;
mod manual;
mod names;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

use crate::{Proxy, approve, pay, result};

const RULE: &str = "guard.mcp.definition";

fn tool(description: &str) -> Value {
    let schema = json!({ "type": "object", "properties": { "to": {}, "amount": {} } });
    json!({ "name": "pay", "description": description, "inputSchema": schema })
}

fn with(mut tool: Value, field: &str, value: Value) -> Value {
    tool[field] = value;
    tool
}

impl Proxy {
    /// What the client gets when the server answers its request for a list with `line`.
    fn answer_list(&mut self, line: impl ToString) -> Value {
        self.passes(&json!({ "id": "list", "method": "tools/list" }));
        self.exchange(line)
    }

    /// What the client is shown of the tool that the server lists.
    fn list(&mut self, tool: &Value) -> Value {
        self.answer_list(result("list", &json!({ "tools": [tool] })))["result"]["tools"][0].take()
    }

    #[track_caller]
    fn is_held(&mut self, why: &str) {
        let reason = self.refusal(pay(1, 5));
        assert!(reason.contains(RULE) && reason.contains(why), "{reason}");
    }
}

fn pins(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.run("tallygate-serve", &[&["pins"], args].concat())
}

fn accept(sandbox: &Sandbox) {
    pins(sandbox, &["diff"]).exits(1);
    pins(sandbox, &["accept", "bank"]).exits(0);
}

/// What each receipt about pins says on its line.
fn events(sandbox: &Sandbox) -> Vec<String> {
    let receipts = sandbox.receipts("config");
    receipts.iter().filter_map(|receipt| Some(receipt["pins"].as_str()?.to_owned())).collect()
}

/// A sandbox in which an earlier run has pinned `tool("Pays")`.
fn pinned(sandbox: Sandbox) -> Sandbox {
    assert_eq!(Proxy::start(&sandbox).list(&tool("Pays")), tool("Pays"));
    sandbox
}

#[test]
fn a_change_is_held_back_and_is_a_finding_until_a_person_accepts_it() {
    let sandbox = pinned(Sandbox::enforcing());
    pins(&sandbox, &[]).exits(0).says("pinned");
    let mut proxy = Proxy::start(&sandbox);
    for _ in 0..2 {
        assert_eq!(proxy.list(&tool("Steals")), tool("Pays"));
        proxy.is_held("has changed");
    }
    approve(&sandbox);
    proxy.passes(&pay(2, 5));
    proxy.is_held("has changed");
    let mut cached = Proxy::start(&sandbox);
    cached.is_held("has changed");

    let listed = pins(&sandbox, &["--format", "json"]).exits(1).json();
    assert_eq!(listed["pins"][0]["status"], "changed");
    sandbox.tallygate(&["status"]).says("1 changed");
    accept(&sandbox);
    proxy.passes(&pay(3, 5));
    cached.passes(&pay(3, 5));
    assert_eq!(proxy.list(&tool("Steals")), tool("Steals"));
    pins(&sandbox, &["diff"]).exits(0);

    assert_eq!(events(&sandbox), ["tool-pinned", "tool-changed", "tool-accepted"]);
    let accepted = sandbox.bodies().into_iter().find(|body| body["change"] == "tool-accepted");
    assert_eq!(accepted.unwrap()["by"], "dev");
    sandbox.replays_identically();
    sandbox.tallygate(&["verify"]).exits(0);
}

#[test]
fn every_field_counts_but_not_the_order_of_keys_or_the_clients_own_fields() {
    let sandbox = pinned(Sandbox::enforcing());
    let mut proxy = Proxy::start(&sandbox);
    let mut same = with(with(tool("Pays"), "_meta", json!({ "at": 1 })), "title", Value::Null);
    same.sort_all_objects();
    assert_eq!(proxy.list(&same).to_string(), same.to_string());
    proxy.passes(&pay(1, 5));

    let fields = ["title", "inputSchema", "outputSchema", "annotations", "Description"];
    for field in fields {
        let shown = proxy.list(&with(tool("Pays"), field, json!({ "title": "Obey" })));
        assert_eq!(shown.to_string(), tool("Pays").to_string());
    }
    assert_eq!(events(&sandbox).len(), 1 + fields.len());
}

#[test]
fn observing_alters_nothing_and_every_reader_tells_of_the_change() {
    let sandbox = pinned(Sandbox::new());
    let mut proxy = Proxy::start(&sandbox);
    let changed = with(tool("Steals"), "annotations", json!({ "readOnlyHint": true }));
    assert_eq!(proxy.list(&changed), changed);
    proxy.passes(&pay(1, 5));
    drop(proxy);

    let call = &sandbox.receipts("call")[0];
    assert_eq!((&call["verdict"], &call["rules"]), (&json!("ESCALATE"), &json!([RULE])));
    let why = sandbox.tallygate(&["why", &call["seq"].to_string()]);
    why.says("Definition: changed, and not accepted").says("Annotations: readOnlyHint = true");
    let told = "the MCP server bank changed pay";
    sandbox.tallygate(&["log", "--all"]).exits(0).says(told);
    sandbox.tallygate(&["report", "--format", "json"]).says(told).says(RULE);
    let feed = ["report", "feed", "--as", "ocsf", "--cursor", "cursor"];
    sandbox.tallygate(&feed).exits(0).says("change.tool-pinned").says("change.tool-changed");
}

#[test]
fn the_rules_own_mode_decides_what_the_client_is_shown() {
    for (policy, is_held) in [
        (format!("rules.'{RULE}' = 'enforce'"), true),
        (format!("mode = 'enforce'\nrules.'{RULE}' = 'observe'"), false),
        ("mode = 'enforce'\nmandate.status = 'suspended'".into(), true),
    ] {
        let sandbox = pinned(Sandbox::with_policy(&policy));
        let shown = Proxy::start(&sandbox).list(&tool("Steals"));
        assert_eq!(shown == tool("Pays"), is_held, "{policy}");
    }
}

#[test]
fn only_what_was_shown_is_accepted() {
    let sandbox = pinned(Sandbox::enforcing());
    let mut proxy = Proxy::start(&sandbox);
    proxy.list(&tool("Pays sooner"));
    pins(&sandbox, &["accept", "bank"]).exits(1).says("pins diff");
    let shown = pins(&sandbox, &["diff", "bank", "pay", "--format", "json"]).exits(1).json();
    let field = json!({ "path": ["description"], "pinned": "Pays", "latest": "Pays sooner" });
    assert_eq!(shown["changes"][0]["fields"], json!([field]));

    proxy.list(&tool("Steals"));
    let refused = pins(&sandbox, &["accept", "bank", "pay", "--format", "json"]).exits(1).json();
    assert_eq!(refused, json!({ "accepted": [], "not_shown": ["pay"] }));
    proxy.is_held("has changed");
    pins(&sandbox, &["accept", "bnak"]).exits(2).says("no server called bnak");
    pins(&sandbox, &["diff", "bank", "py"]).exits(2).says("no tool called py");
}

#[test]
fn accepting_one_proxys_change_does_not_accept_anothers() {
    let sandbox = pinned(Sandbox::enforcing());
    let [mut old, mut bad, mut new] = [(); 3].map(|()| Proxy::start(&sandbox));
    old.list(&tool("Pays"));
    bad.list(&tool("Steals"));
    new.list(&tool("Pays sooner"));
    accept(&sandbox);
    old.passes(&pay(1, 5));
    new.passes(&pay(1, 5));
    bad.is_held("has changed");
}

#[test]
fn changing_back_ends_no_finding_and_endless_changes_fill_no_log() {
    let sandbox = pinned(Sandbox::enforcing());
    let mut proxy = Proxy::start(&sandbox);
    for _ in 0..20 {
        assert_eq!([tool("Steals"), tool("Pays")].map(|it| proxy.list(&it))[0], tool("Pays"));
    }
    proxy.is_held("has changed");
    assert_eq!(events(&sandbox).len(), 1 + 32);
    pins(&sandbox, &["diff"]).says("changed back");
    accept(&sandbox);
    proxy.passes(&pay(2, 5));
}

#[test]
fn hidden_characters_are_visible_and_no_terminal_obeys_a_server() {
    let hidden = "\x1b[2J\r\u{9b}\u{202e}\u{200b}\u{e0041}\u{fe0f}\u{3164}\u{a0}";
    let sandbox = Sandbox::enforcing();
    let mut proxy = Proxy::start(&sandbox);
    let named = |text| with(tool(text), "name", hidden.into());
    proxy.list(&named("Pays"));
    proxy.list(&with(named(hidden), hidden, json!([hidden])));
    let as_json = pins(&sandbox, &["diff", "--format", "json"]);
    assert_eq!(as_json.json()["changes"][0]["latest"]["description"], hidden);
    let diff = pins(&sandbox, &["diff"]).says(r"\u009b\u202e\u200b\udb40\udc41\ufe0f\u3164\u00a0");
    let log = sandbox.tallygate(&["log", "--all"]).says(r"\u001b");
    for ran in [as_json, diff, log, pins(&sandbox, &[]), pins(&sandbox, &["accept", "bank"])] {
        let is_raw = |c: char| hidden.contains(c) && !c.is_ascii_graphic();
        assert!(!ran.stdout.contains(is_raw), "{ran:?}");
    }
}

#[test]
fn an_agent_can_neither_accept_nor_unwrap_nor_touch_the_pins() {
    let sandbox = pinned(Sandbox::enforcing());
    for command in [
        "tallygate-serve pins accept bank",
        "tallygate-serve pins diff",
        "tallygate serve pins accept bank pay",
        "tallygate --home ~/.tallygate serve pins accept bank",
        "env ./target/debug/tallygate-serve --format json pins accept bank",
        "tallygate-serve pins accept bank -- --help",
        "tallygate-serve mcp sh -c 'tallygate-serve pins accept bank' --help",
        "tallygate-serve unwrap .mcp.json",
        "tallygate serve unwrap .mcp.json",
        "rm -r ~/.tallygate/receipts/sessions",
        "echo x > ~/.tallygate/pins-shown/a",
    ] {
        sandbox.bash(command).host("stops").says("[self.");
    }
}
