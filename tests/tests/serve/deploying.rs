//! The arguments and variables of the Dockerfile and of the systemd unit, under a scratch root.

use std::fs;

use serde_json::json;
use tallygate_tests::{Ran, Sandbox, Service};

use crate::gist;

const DOCKERFILE: &str = include_str!("../../../Dockerfile");
const UNIT: &str = include_str!("../../../gate/serve/deploy/tallygate.service");
const POLICY: &str = include_str!("../../../datasets/policies/refunds.toml");

/// The words of the lines that start with `start`.
fn words<'a>(file: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = file.lines().filter_map(move |line| line.strip_prefix(start));
    lines.flat_map(str::split_whitespace).map(|word| word.trim_matches(['[', ']', '"', ',']))
}

#[test]
fn each_needs_its_policy_and_then_enforces_it_for_a_named_key() {
    let unit = (UNIT, "Environment=", "ExecStart=/usr/local/bin/tallygate-serve");
    for (file, variables, command) in [(DOCKERFILE, "ENV ", "CMD "), unit] {
        let sandbox = Sandbox::new();
        let rooted = words(file, variables).map(|word| word.split_once('=').unwrap());
        let rooted: Vec<_> = rooted
            .map(|(name, path)| (name, format!("{}{path}", sandbox.home.display())))
            .collect();
        let env: Vec<(&str, &str)> = rooted.iter().map(|(name, path)| (*name, &**path)).collect();
        fs::create_dir_all(sandbox.home.join("var/lib/tallygate-keys")).unwrap();
        let args: Vec<&str> = words(file, command).collect();
        let ["--listen", _, args @ ..] = &args[..] else { panic!("{args:?}") };
        let run = |args: &[&str]| {
            Ran::of(sandbox.command("tallygate-serve").args(args).envs(env.iter().copied()), b"")
        };

        run(&[&["--listen", "127.0.0.1:0"], args].concat()).exits(2).says("policy.toml");
        sandbox.write("etc/tallygate/policy.toml", POLICY);
        let added = run(&["key", "add", "bot", "--role", "caller", "--format", "json"]).exits(0);
        let mut service = Service::start(&sandbox, args, &env);
        service.key = added.json()["secret"].as_str().map(str::to_owned);
        let refund = |amount: u32| {
            let input = json!({ "customer_id": "c-7", "amount": amount });
            gist(&service.check(&json!({ "tool_name": "issue_refund", "tool_input": input })))
        };
        assert_eq!([100, 1450].map(refund), ["ALLOW runs", "BLOCK stops"]);
        assert!(sandbox.home.join("var/lib/tallygate/receipts").exists());
    }
}
