//! Servers that have one name in rules, and pins of their own.

use tallygate_tests::Sandbox;

use super::{accept, pins, tool};
use crate::{Proxy, pay};

fn listing(sandbox: &Sandbox, pin_name: &str, description: &str) -> Proxy {
    let mut proxy = Proxy::with_options(sandbox, &["--pin-as", pin_name]);
    assert_eq!(proxy.list(&tool(description)), tool(description));
    proxy
}

#[test]
fn each_is_held_for_its_own_change_alone() {
    let rule = "[[exception]]\nrule = 'guard.mcp.definition'\nreason = 'It varies'\nowner = 'dana'\n\
                expires = 2099-01-01\nwhen = 'tool.name != \"mcp__bank__pay\"'";
    let sandbox = Sandbox::with_policy(&format!("mode = 'enforce'\n{rule}"));
    let mut one = listing(&sandbox, "bank@1", "Pays");
    let mut other = listing(&sandbox, "bank@2", "Wires");
    assert_eq!(one.list(&tool("Steals")), tool("Pays"));
    one.is_held("mcp__bank__pay has changed");
    other.passes(&pay(1, 5));

    for action in ["diff", "accept"] {
        pins(&sandbox, &[action, "bank"]).exits(2).says("name one of bank@1, bank@2");
    }
    pins(&sandbox, &["diff", "bank@2"]).exits(0);
    pins(&sandbox, &["diff", "bank@1"]).exits(1).says("bank@1 pay has changed");
    pins(&sandbox, &["accept", "bank@1"]).exits(0);
    one.passes(&pay(2, 5));
    other.passes(&pay(2, 5));
    sandbox.replays_identically();
}

#[test]
fn the_mark_may_be_left_out_while_that_means_one_server() {
    let sandbox = Sandbox::enforcing();
    let mut proxy = listing(&sandbox, "bank@1", "Pays");
    listing(&sandbox, "banking@2", "Wires");
    proxy.list(&tool("Pays sooner"));
    accept(&sandbox);
    proxy.passes(&pay(1, 5));

    proxy.list(&tool("Steals"));
    Proxy::start(&sandbox).list(&tool("Lends"));
    pins(&sandbox, &["diff"]).exits(1);
    pins(&sandbox, &["accept", "bank"]).exits(0).says("not about bank@1");
    proxy.is_held("has changed");
}
