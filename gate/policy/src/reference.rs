//! The manual's pages that follow from the library and the packs, and the tests that keep them so.
//! Run the tests with `UPDATE_DOCS=1` to write them.

use std::fmt::Write;
use std::path::Path;

use crate::compile::Files;
use crate::keyed::Measure;
use crate::library::{self, Entry, Role};
use crate::testing::rules_in;
use crate::{Policy, Source, json_schema, packs};

const STATE_HEAD: &str = "\
# State reference

This page lists every field that a rule's expression can read, and every function that it can call.
[Writing a contract](contracts.md) shows how to use them, and [the glossary](glossary.md) defines the terms.
The page is generated from the tables against which a policy is checked.

Reading a field that is marked *optional* is an error while the field is missing, so test it with `has(...)` first.
An argument of type `texts` is one text or a list of texts, of which any may match. `f(a, b)` and `a.f(b)` are the same call.
A section such as \"Each `run`\" describes one element of a list such as `tool.runs`, or the value of a field.
";

const RULES_HEAD: &str = "\
# Built-in rules

This page lists every rule of the built-in packs, each with a call that it stops. It is generated from the packs.
`guard`, `infra` and `self` are loaded by default, and the `gate` rules are in every policy. You can
[switch a rule off](policy.md#a-mode-for-each-rule) or [make an exception to it](policy.md#exceptions).

The gate has two more findings, which no policy can lift: `gate.suspended` while the mandate is
suspended, and `gate.error` when the gate itself fails.
";

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}

fn state_page() -> String {
    let owner = |entry: &Entry| entry.name.split('.').next().unwrap();
    let fields = || library::entries().map(|(_, entry)| entry).filter(|entry| !entry.is_function());
    let mut namespaces = library::NAMESPACES.to_vec();
    namespaces.splice(2..2, Measure::ALL.map(Measure::table));
    let mut owners = namespaces.clone();
    for field in fields() {
        if !owners.contains(&owner(field)) {
            owners.push(owner(field));
        }
    }
    let mut page = STATE_HEAD.to_owned();
    for name in owners {
        let title = if namespaces.contains(&name) { "" } else { "Each " };
        write!(page, "\n## {title}`{name}`\n\n| Path | Type | Holds |\n|---|---|---|\n").unwrap();
        for field in fields().filter(|field| owner(field) == name) {
            let optional = if field.role == Role::Optional { ", *optional*" } else { "" };
            let path = field.name.replace('*', "NAME");
            writeln!(page, "| `{path}` | {}{optional} | {} |", field.gives, cell(field.about))
                .unwrap();
        }
    }
    page += "\n## Functions\n\n| Call | Type | Gives |\n|---|---|---|\n";
    for (_, function) in library::entries().filter(|(_, entry)| entry.is_function()) {
        writeln!(page, "| {} | {} | {} |", function.usage(), function.gives, cell(function.about))
            .unwrap();
    }
    page
}

fn every_pack() -> [Source; 1] {
    [Source::new(tallygate_core::Layer::User, "all", format!("packs = {:?}", packs::NAMES))]
}

fn rules_page() -> String {
    let files = Files::read(&every_pack());
    let mut page = RULES_HEAD.to_owned();
    for name in packs::NAMES.iter().chain([&packs::GATE]) {
        write!(page, "\n## `{name}`\n\n| Rule | Verdict | Stops | Such as |\n|---|---|---|---|\n")
            .unwrap();
        let of_pack = files.packs.iter().filter(|(pack, _)| pack == name);
        for (id, rule) in of_pack.flat_map(|(_, file)| rules_in(file)) {
            let hit = &rule.list("hits")[0];
            let tool = || {
                let mut call = tallygate_core::Call::default();
                call.input =
                    hit.get("input").map(crate::document::Item::to_json).unwrap_or_default();
                let target = call.shown_field().map(|_| call.target());
                format!("{} {}", hit.text("tool").unwrap_or("Bash"), target.unwrap_or_default())
            };
            let example = cell(hit.text("command").map_or_else(tool, str::to_owned).trim());
            let example = if example.contains('`') {
                format!("`` {example} ``")
            } else {
                format!("`{example}`")
            };
            let (verdict, about) =
                (rule.text("otherwise").unwrap_or("BLOCK"), rule.text("description"));
            let about = cell(about.unwrap_or_else(|| panic!("{id} has no description")));
            writeln!(page, "| `{id}` | {verdict} | {about} | {example} |").unwrap();
        }
    }
    page
}

#[track_caller]
fn keep_in_step(name: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|kept| kept == generated);
    assert!(
        is_current,
        "docs/{name} is out of date: run UPDATE_DOCS=1 cargo test -p tallygate-policy --lib"
    );
}

#[test]
fn the_state_reference_is_in_step() {
    keep_in_step("state.md", &state_page());
}

#[test]
fn the_list_of_rules_is_in_step() {
    keep_in_step("rules.md", &rules_page());
}

#[test]
fn the_json_schema_is_in_step() {
    keep_in_step("policy.schema.json", &format!("{:#}\n", json_schema()));
}

#[test]
fn every_built_in_rule_has_examples_and_they_pass() {
    let now = crate::clock::moment("2030-01-07T10:00:00Z").unwrap();
    let report = Policy::test(&every_pack(), now).unwrap_or_else(|error| panic!("{error}"));
    let failures: Vec<String> = report.failures.iter().map(ToString::to_string).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert_eq!(report.untested, Vec::<String>::new());
    assert_eq!(Policy::check(&every_pack(), now), []);
}
