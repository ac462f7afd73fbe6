//! A policy's `[[program]]` entries.

use tallygate_core::Layer;
use tallygate_policy::{Policy, Source};

fn refusal(entries: &str) -> Option<String> {
    let source = Source::new(Layer::User, "policy.toml", format!("packs = []\n{entries}"));
    Policy::load(&[source]).err().map(|error| error.to_string())
}

fn with_options(key: &str, count: usize) -> String {
    let names: String = (0..count).map(|n| format!("--o{n} ")).collect();
    format!("[[program]]\nname = 'a'\n{key} = {{ '{names}' = 'flag' }}\n")
}

fn subcommands(count: usize) -> String {
    (0..count).map(|n| format!("[[program]]\nname = 's{n}'\nsubcommand_of = 'a'\n")).collect()
}

fn nested(levels: usize) -> String {
    let below = |n| format!("[[program]]\nname = 'a'\nsubcommand_of = 'a{}'\n", " a".repeat(n));
    with_options("options", 1) + &(0..levels).map(below).collect::<String>()
}

fn named(length: usize) -> String {
    format!("[[program]]\nname = '{}'\n", "a".repeat(length))
}

#[test]
fn entries_load_up_to_each_limit_and_are_refused_past_it() {
    let shared = with_options("shared_options", 999);
    for (within, past, cause) in [
        (with_options("options", 1_000), with_options("options", 1_001), "more than 1,000 options"),
        (shared.clone() + &subcommands(99), shared + &subcommands(100), "more than 100,000 names"),
        (nested(16), nested(17), "more than 16 levels"),
        (named(256), named(257), "longer than 256 bytes"),
    ] {
        assert_eq!(refusal(&within), None, "{cause}");
        assert!(refusal(&past).unwrap().contains(cause), "{cause}");
    }
}
