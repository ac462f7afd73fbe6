//! The policies and requests that the manual prints, used as a reader would use them.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, Service};

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// The code blocks in `language` on one page of `docs`, such as `http.md`.
fn examples_in(page: &str, language: &str) -> Vec<String> {
    let page = fs::read_to_string(root().join("docs").join(page));
    let (page, fence) = (page.unwrap(), format!("```{language}\n"));
    page.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn problems(sandbox: &Sandbox) -> Value {
    sandbox.tallygate(&["policy", "check", "--format", "json"]).json()["problems"].take()
}

#[test]
fn every_policy_on_every_page_draws_no_warning_and_passes_its_tests() {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|page| page.unwrap().file_name());
    let pages = pages.map(|page| page.into_string().unwrap()).filter(|page| page.ends_with(".md"));
    let mut count = 0;
    for page in pages.chain(["../README.md".to_owned()]) {
        let examples = examples_in(&page, "toml");
        // A page about a pack starts by loading it.
        let packs =
            examples.iter().flat_map(|text| text.lines()).find(|line| line.starts_with("packs = "));
        for example in &examples {
            let packs = packs.filter(|_| !example.contains("packs = ")).unwrap_or_default();
            let sandbox = Sandbox::with_policy(&format!("{packs}\n{example}"));
            assert_eq!(problems(&sandbox), json!([]), "{page}:\n{example}");
            sandbox.tallygate(&["policy", "test"]).exits(0);
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn the_example_of_a_built_in_program_is_the_real_entry() {
    let entries = fs::read_to_string(root().join("gate/catalogue/programs/files.toml")).unwrap();
    assert!(entries.contains(&examples_in("architecture.md", "toml catalogue")[0]));
}

#[test]
fn the_policies_of_the_demo_and_the_clients_draw_no_warning() {
    for file in ["datasets/week/policy.toml", "gate/serve/clients/policy.toml"] {
        let sandbox = Sandbox::with_policy(&fs::read_to_string(root().join(file)).unwrap());
        assert_eq!(problems(&sandbox), json!([]), "{file}");
    }
}

#[test]
fn the_first_contract_cannot_be_refilled() {
    let sandbox = Sandbox::with_policy(&examples_in("contracts.md", "toml")[0]);
    sandbox.tallygate(&["mode", "enforce", "payments.budget"]).exits(0);
    for (amount, answer) in [(-1000, "stops"), (1500, "stops"), (500, "runs"), (1, "stops")] {
        sandbox.call("payment.send", json!({ "amount": amount })).host(answer);
    }
}

#[test]
fn the_check_says_of_a_spoilt_first_contract_what_the_manual_promises() {
    let first = &examples_in("contracts.md", "toml")[0];
    let sandbox = Sandbox::with_policy(&first.replace("tool.input.amount > 0", "true"));
    sandbox.tallygate(&["policy", "check"]).exits(0).says("`spend` can be refilled");

    sandbox.set_policy(&first.replace("totals.spend +", "totals.spent +"));
    let checked = sandbox.tallygate(&["policy", "check"]).exits(1);
    for line in examples_in("contracts.md", "text")[0].lines() {
        checked.clone().says(line.trim_start_matches("  --> "));
    }
}

#[test]
fn the_proxys_settings_and_route_put_a_server_under_the_first_contract() {
    let policy = [&examples_in("contracts.md", "toml")[0], &examples_in("mcp.md", "toml")[0]];
    let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\n{}{}", policy[0], policy[1]));
    let server = sandbox.write("project/bank-server", "#!/bin/sh\nexec cat\n");
    fs::set_permissions(server, fs::Permissions::from_mode(0o755)).unwrap();
    let settings: Value = serde_json::from_str(&examples_in("mcp.md", "json")[0]).unwrap();
    let bank = &settings["mcpServers"]["bank"];
    let args = bank["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());

    let mut proxy = sandbox.command(bank["command"].as_str().unwrap());
    let params = json!({ "name": "pay", "arguments": { "amount": 501 } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    Ran::of(proxy.args(args), format!("{call}\n").as_bytes()).says("payments.budget");
}

#[test]
fn the_first_request_gets_the_answer_that_is_printed() {
    let sandbox = Sandbox::enforcing();
    let service = Service::start(&sandbox, &[], &[]);
    let request = examples_in("http.md", "sh")[1].split('\'').nth(1).unwrap().parse().unwrap();
    let mut printed: Value = examples_in("http.md", "json")[0].parse().unwrap();
    let answer = service.check(&request);
    printed["receipt"] = answer["receipt"].clone();
    assert_eq!(answer, printed);
}

#[test]
fn the_printed_facts_are_enough_to_judge_a_read() {
    let sandbox = Sandbox::enforcing();
    let service = Service::start(&sandbox, &["--facts", "request"], &[]);
    let mut request: Value = format!("{{{}}}", examples_in("http.md", "json")[1]).parse().unwrap();
    (request["cwd"], request["tool_name"]) = (json!("/srv/app"), json!("Read"));
    for (file, answer) in [("README.md", "ALLOW"), ("/home/agent/.ssh/id_rsa", "BLOCK")] {
        request["tool_input"] = json!({ "file_path": file });
        assert_eq!(service.check(&request)["verdict"], answer);
    }
}
