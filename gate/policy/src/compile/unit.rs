//! Compiles one layer, with the packs that it loads.

use std::collections::{BTreeMap, BTreeSet};

use tallygate_core::text::one_line;
use tallygate_core::{Layer, Mode, Time, Verdict};

use super::contract::Contracts;
use super::files::{Files, Merged, packs_of};
use super::modes::Modes;
use crate::arena::ArenaWriter;
use crate::compiled::{Table, Unit};
use crate::document::Item;
use crate::expr::{Checker, Names};
use crate::keyed::{Declaration, Measure};
use crate::problem::Flaw;
use crate::{evidence, library, packs, routes};

/// `rule_ids` holds those of the layers above, and gains this one's.
pub(super) fn compile(
    files: &Files,
    Merged { layer, policy }: &Merged,
    above: &[Unit],
    rule_ids: &mut Vec<String>,
    arena: &mut ArenaWriter,
    flaws: &mut Vec<Flaw>,
) -> Unit {
    let loaded = packs_of(policy, *layer);
    let pack_files = |wanted: &[&str]| -> Vec<&Item> {
        let packs = files.packs.iter().filter(|(name, _)| wanted.contains(&name.as_str()));
        packs.map(|(_, file)| file).collect()
    };
    // The gate's own rules come last, since one of them follows the modes of the others.
    let all = [pack_files(&loaded), vec![policy], pack_files(&[packs::GATE])].concat();
    let names = names(policy, &all, &files.routes, flaws);
    check_ids(policy, flaws);
    library::company::check(policy, &loaded, flaws);
    let evidence = loaded.contains(&"evidence").then(|| {
        evidence::compile(&all, &files.evidence_programs(), files.semantics, arena, flaws)
    });

    let is_dormant = files.restrains(*layer) && !above.iter().any(|unit| unit.enforces);
    let ceiling = if is_dormant { Mode::Observe } else { Mode::Enforce };
    let mut contracts =
        Contracts::new(policy, files.semantics, Modes::new(policy, ceiling, arena, flaws));
    for file in all {
        let mut checker = Checker::new(arena, flaws, &names, file);
        for contract in file.list("contract") {
            check_families(contract, &names, checker.flaws);
            contracts.add(contract, &mut checker);
            if checker.reads.case {
                checker.flaws.extend(super::cases::doubt(contract, policy, &files.routes));
            }
        }
        checker.check_definitions();
    }
    contracts.modes.check_patterns(&contracts.rule_ids, rule_ids, flaws);
    rule_ids.append(&mut contracts.rule_ids);

    let tables = library::tables().filter_map(|key| {
        let json = arena.add(&policy.get(key.name)?.to_json().to_string());
        Some(Table { name: key.name.to_owned(), json, parsed: Default::default() })
    });
    Unit {
        layer: *layer,
        prefix: prefix(*layer, above),
        mode: contracts.modes.default,
        enforces: contracts.enforces || contracts.modes.default == Mode::Enforce,
        reads_call_counts: contracts.reads_call_counts,
        suspended: files.suspends(|file| file.decided_as() == *layer),
        on_error: policy.parsed("mandate.on_error").unwrap_or(Verdict::Block),
        principal: policy.text("mandate.principal").map(str::to_owned),
        contact: contact(policy),
        expires: policy.parsed("mandate.expires").map(|at: Time| at.timestamp()),
        quiet_tools: policy.texts("mandate.quiet_tools").map(str::to_owned).collect(),
        cases: super::cases::layout(policy, flaws),
        tables: tables.collect(),
        evidence,
        programs: super::programs::compile(policy, arena, flaws),
        programs_digest: super::programs::digest(policy),
        routes: routes::compile(files, policy, arena, flaws),
        contracts: arena.seq(&contracts.compiled),
        decoded_contracts: Default::default(),
        cues: Some(contracts.cues.finish(arena)),
        rules: arena.seq(&contracts.abouts),
        expiring: arena.seq(&contracts.modes.expiring()),
    }
}

/// It is shown to the person and the agent, so it is one short line.
fn contact(policy: &Item) -> Option<String> {
    let contact = policy.text("mandate.contact")?.trim();
    (!contact.is_empty()).then(|| one_line(contact, 200))
}

fn prefix(layer: Layer, above: &[Unit]) -> String {
    match (layer, above.iter().filter(|unit| unit.layer == layer).count()) {
        (Layer::User, _) => String::new(),
        (_, 0) => layer.as_str().to_owned(),
        (_, earlier) => format!("{layer}-{}", earlier + 1),
    }
}

fn names<'p>(
    policy: &'p Item,
    files: &[&'p Item],
    built_in_routes: &'p Item,
    flaws: &mut Vec<Flaw>,
) -> Names<'p> {
    let contracts = || files.iter().flat_map(|file| file.list("contract"));
    let all: Vec<Declaration<'p>> = contracts().flat_map(Declaration::all_in).collect();
    flaws.extend(all.iter().enumerate().filter_map(|(index, it)| it.flaw(&all[..index])));
    let (keyed, unkeyed): (Vec<_>, Vec<_>) = all.into_iter().partition(Declaration::is_keyed);
    let in_session = |measure: Measure| {
        let names = unkeyed.iter().filter(|it| it.measure == measure).map(|it| it.name);
        (measure.in_session(), names.collect())
    };
    let marks = contracts().flat_map(|contract| contract.table("marks")).map(|(name, _)| name);
    let routes = [policy, built_in_routes].into_iter().flat_map(|file| file.list("route"));
    let families: BTreeSet<&str> = routes.filter_map(|route| route.text("family")).collect();
    let declared = BTreeMap::from([
        in_session(Measure::Total),
        ("session.marks", marks.collect()),
        in_session(Measure::Rate),
        ("session.families", families),
    ]);
    Names { policy, declared, keyed }
}

fn check_families(contract: &Item, names: &Names<'_>, flaws: &mut Vec<Flaw>) {
    let Some(known) = names.declared.get("session.families") else { return };
    for item in contract.list("families") {
        if let Some(family) = item.as_text().filter(|family| !known.contains(family)) {
            let flaw = Flaw::error(item.span, format!("no route gives the family `{family}`"));
            flaws.push(flaw.suggest(family, known));
        }
    }
}

/// Ids are written into the chain, and the names of totals keep the layers apart.
fn check_ids(policy: &Item, flaws: &mut Vec<Flaw>) {
    let mut check = |name: &str, span, what: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=100).contains(&name.len()) || !name.chars().all(is_plain) {
            let flaw = Flaw::error(span, format!("`{name}` cannot be {what}"));
            flaws.push(flaw.help("use up to 100 letters, digits, dots, dashes and underscores"));
        } else if what == "a contract's id"
            && [packs::GATE, packs::SELF].contains(&packs::of_rule(name))
        {
            flaws.push(Flaw::error(span, format!("`{name}` is kept for the gate's own rules")));
        }
    };
    for contract in policy.list("contract") {
        let rules = contract.list("constraint").iter().map(|rule| (rule, "a rule's id"));
        for (item, what) in rules.chain([(contract, "a contract's id")]) {
            item.get("id")
                .into_iter()
                .for_each(|id| check(id.as_text().unwrap_or_default(), id.span, what));
        }
        for (name, item) in
            ["totals", "marks", "rates"].iter().flat_map(|table| contract.table(table))
        {
            check(name, item.key_span, "a name in the session");
        }
    }
}
