//! `log --sample` draws what the manual's formula gives, wherever the receipts are read from.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use super::fleet::{fleet, hashes, in_bucket, ship};
use super::{bash_in, finish, found, log};

/// The sample as an auditor would draw it by hand, in the order of `receipts`.
fn by_the_formula(receipts: &[Value], seed: &str, size: usize) -> Vec<Value> {
    let rank = |receipt: &Value| {
        let text = format!("{seed}\n{}", receipt["hash"].as_str().unwrap());
        blake3::hash(text.as_bytes()).to_string()
    };
    let calls = || receipts.iter().filter(|receipt| receipt["kind"] == "call");
    let mut ranks = Vec::from_iter(calls().map(rank));
    ranks.sort();
    calls().filter(|call| ranks[..size].contains(&rank(call))).cloned().collect()
}

fn bundle_the_bucket(sandbox: &Sandbox) {
    let [since, until] =
        [-12, 1].map(|days| (Utc::now() + TimeDelta::days(days)).format("%F").to_string());
    let args = in_bucket(&["--since", &since, "--until", &until, "-o", "fleet.zip"]);
    sandbox.tallygate(&[&["report", "bundle"], &args[..]].concat());
}

#[test]
fn a_drawn_call_is_replayed_and_its_policy_shown_from_a_fleets_bundle_alone() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &["--bodies"]);
    bundle_the_bucket(&sandbox);
    let drawn = found(
        &sandbox,
        &["fleet.zip", "--keys", "keys", "--rule", "guard.*", "--sample", "1", "--seed", "s"],
    )
    .remove(0);
    let run = |args: &[&str]| {
        sandbox
            .tallygate(&[args, &["fleet.zip", "--keys", "keys", "--format", "json"]].concat())
            .exits(0)
            .json()
    };
    let why = run(&["why", drawn["hash"].as_str().unwrap()]);
    assert!(["identical", "lossy"].contains(&why["replay"]["status"].as_str().unwrap()), "{why:#}");
    assert!(why["rules"].as_array().unwrap().iter().any(|rule| rule["id"] == drawn["rules"][0]));
    let hash = drawn["policy"].as_str().unwrap();
    assert_eq!(run(&["policy", "show", &hash[..10]])["hash"], hash);
}

#[test]
fn the_sample_is_the_formulas_from_folders_copies_bundles_and_a_bucket() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &["--bodies"]);
    let [a, b, c] = [0, 1, 2].map(|n| machines[n].store.to_str().unwrap());
    let home = machines[1].home.to_str().unwrap();
    sandbox.tallygate(&["--home", home, "bundle", "-o", "b.tar"]).exits(0);
    bundle_the_bucket(&sandbox);

    let everything = found(&sandbox, &[a, b, c, "--all", "-n", "all"]);
    let (seed, mut seen) = ("-März 2026", Vec::new());
    let expected = by_the_formula(&everything, seed, 25);
    let (bucket, bundle) = (in_bucket(&[]), ["fleet.zip", "--keys", "keys"]);
    for stores in [&[a, b, c][..], &[c, "b.tar", a], &[b, c, c, "b.tar", a, b], &bucket, &bundle] {
        let drawn = log(&sandbox, &[stores, &["--sample", "25", "--seed", seed]].concat(), 0);
        assert_eq!(drawn["sample"], json!({ "size": 25, "seed": seed, "population": 600 }));
        seen.push(drawn["receipts"].as_array().unwrap().clone());
    }
    // Outcomes and answers are joined with a sample's calls as with any others.
    assert_eq!(seen[0], expected);
    seen.into_iter().for_each(|drawn| assert_eq!(hashes(drawn), hashes(expected.clone())));
    assert_ne!(found(&sandbox, &[a, b, c, "--sample", "25", "--seed", "other"]), expected);

    for filter in [&["--program", "git"][..], &["--stops"]] {
        let population = found(&sandbox, &[&[a, b, c, "-n", "all"], filter].concat());
        let drawn = log(&sandbox, &[&[a, b, c, "--sample", "3", "--seed", ""], filter].concat(), 0);
        assert_eq!(drawn["receipts"], json!(by_the_formula(&population, "", 3)));
        assert_eq!(drawn["sample"]["population"], population.len());
    }
}

#[test]
fn a_seed_that_was_picked_is_printed_and_draws_the_same_again() {
    let (sandbox, machines) = fleet();
    let draw = ["log", machines[0].store.to_str().unwrap(), "--sample", "5"];
    let first = sandbox.tallygate(&draw).exits(0).says("5 of 200 calls, seed ");
    let seed = first.stdout.trim_end().rsplit(' ').next().unwrap();
    assert_eq!(sandbox.tallygate(&[&draw[..], &["--seed", seed]].concat()), first);
    assert!(!sandbox.tallygate(&draw).stdout.contains(seed));
}

#[test]
fn fewer_calls_than_were_asked_for_are_all_drawn_and_nothing_else_is() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["log", "--sample", "9", "--seed", "s"]).exits(0).says("0 of 0 calls");
    finish(&sandbox, &bash_in(&sandbox, "one", "ls"), true);
    sandbox.tallygate(&["mode", "enforce"]).exits(0);
    bash_in(&sandbox, "two", "pwd");
    let drawn = log(&sandbox, &["--sample", "9", "--seed", "s"], 0);
    assert_eq!(drawn["sample"], json!({ "size": 2, "seed": "s", "population": 2 }));
    let of_one = ["log", "--sample", "9", "--seed", "\x1b[2J", "--session", "one"];
    assert!(!sandbox.tallygate(&of_one).says("1 of 1 call, seed").stdout.contains('\x1b'));
}

#[test]
fn flags_that_do_not_go_with_a_sample_are_refused_by_name() {
    let sandbox = Sandbox::new();
    for (args, named) in [
        (&["--seed", "s"][..], "--sample"),
        (&["--seed", "s", "-n", "3"], "--limit"),
        (&["--seed", "s", "--follow"], "--follow"),
        (&["--sample", "3", "-n", "3"], "--limit"),
        (&["--sample", "3", "--follow"], "--follow"),
        (&["--sample", "0"], "1 or more"),
    ] {
        sandbox.tallygate(&[&["log"], args].concat()).exits(2).says(named);
    }
}
