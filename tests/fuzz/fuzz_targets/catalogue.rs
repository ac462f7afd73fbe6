//! Any `[[program]]` entries are refused with a cause, or sort any words without making one up.
//!
//! The input is some commands, one on each line, and then a policy as a file.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tallygate_catalogue::{BUILT_IN, Catalogue, own_operands};
use tallygate_core::{Layer, RecordedFacts};
use tallygate_fuzz::scripts::{call_of, form_of};
use tallygate_fuzz::{chosen_by, files_in, from_windows};
use tallygate_policy::{Policy, Source, decide};
use tallygate_shell::effects_of;

/// Loading takes most of the time, so only one input in so many is loaded in every way.
const SAMPLED: usize = 8;

fn check_options(catalogue: Catalogue<'_>, command: &str) {
    let words = Vec::from_iter(command.split(' '));
    let Some((_, program)) = catalogue.find(words[0]) else { return };
    let levels = catalogue.levels(program, &words[1..]);
    let mut rest = words[1..].iter();
    for operand in own_operands(&levels) {
        assert!(rest.any(|word| *word == operand), "`{operand}` is made up, or out of order");
    }
    for value in levels.iter().flat_map(|level| level.args.options()).filter_map(|it| it.1) {
        assert!(words.iter().any(|word| word.ends_with(value)), "`{value}` is made up");
    }
}

fuzz_target!(|input: &str| {
    let (commands, files) = files_in(input);
    let Some((_, entries)) = files.first() else { return };
    let text = format!("packs = []\n{entries}");
    let load = |text: &str| Policy::load(&[Source::new(Layer::User, "policy.toml", text)]);
    let policy = match load(&text) {
        Ok(policy) => policy,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let mut copies = Vec::new();
    if chosen_by(input.as_bytes(), SAMPLED) == 0 {
        copies.push(Policy::from_snapshot(&policy.snapshot()).unwrap());
        copies.extend((!text.contains('\r')).then(|| load(&from_windows(&text)).unwrap()));
    }
    for command in commands.lines() {
        for catalogue in policy.trusted_programs().into_iter().chain([BUILT_IN]) {
            check_options(catalogue, command);
        }
        let call = call_of(command);
        let read = |policy: &Policy| {
            effects_of(&form_of(&call), &policy.trusted_programs(), &mut RecordedFacts::default())
        };
        let decided = |policy: &Policy| decide(policy, &call, &mut RecordedFacts::default());
        let effects = read(&policy);
        for copy in &copies {
            assert_eq!((read(copy), decided(copy)), (effects.clone(), decided(&policy)));
        }
    }
});
