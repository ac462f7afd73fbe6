//! What the language has beyond CEL, its third value, and its bounds.

use serde_json::json;
use tallygate_core::Verdict;
use tallygate_policy::Policy;

use crate::support::*;

fn rule(head: &str, holds: &str) -> String {
    format!(
        "packs = []\n{head}\n[[contract]]\nid = 'c'\n[[contract.constraint]]\nid = 'r'\nholds = {}",
        json!(holds)
    )
}

#[test]
fn numbers_texts_lists_and_times_give_what_the_reference_says() {
    let (expressions, expected): (Vec<String>, Vec<&str>) = [
        ("1 + 0.5", "1.5"),
        ("7 / 2", "3"),
        ("tool.input.seven / 2", "3.5"),
        ("0.1 + 0.2 <= 0.3", "true"),
        ("1e-12 + 0 > 0", "true"),
        ("tool.input.huge - 1", "9007199254740992"),
        ("1e308 * 10", "…"),
        ("double('NaN')", "…"),
        ("tool.input.items.map(item, item.price).sum()", "0.6"),
        ("tool.input.items[1].price", "0.5"),
        ("tool.input.nothing == null", "true"),
        ("size(tool.input)", "4"),
        ("'a/b/c.rs'.glob(['*.rs', 'a/**/*.rs'])", "true"),
        ("'a/b/c.rs'.glob('a/*.rs')", "false"),
        ("['' in ['a', ''], 'a' in ['ab', 'b'], tool.input.seven in ['7']]", "true, false, false"),
        (r"['a' in ['a\u0000b'], tool.input.nothing in ['a', null]]", "false, true"),
        ("'a/b/c.rs'.like('a*.rs')", "true"),
        ("'/a/bc'.under('/a/b')", "false"),
        ("'Hello'.matches('(?i)^hel+o$')", "true"),
        ("'a,b,c'.split(',').skip(1).join('+').upperAscii()", "B+C"),
        ("['a'].at(3) == '' && [1, 2].hasAny([2.0])", "true"),
        ("tool.at + duration('1d1h30m')", "2030-01-08T12:00:00Z"),
        ("tool.at - timestamp('2030-01-07T11:00:00+01:00') == duration('30m')", "true"),
        ("[tool.at.getDayOfWeek(), tool.at.getHours(), tool.at.getMonth()]", "1, 10, 0"),
        ("workspace.home + ' ' + tool.family // a comment", "/h housekeeping"),
    ]
    .into_iter()
    .map(|(expression, value)| (expression.to_owned(), value))
    .unzip();
    let items = json!([{ "price": 0.1 }, { "price": 0.5 }]);
    let input =
        json!({ "seven": 7, "huge": 9_007_199_254_740_993_u64, "nothing": null, "items": items });
    assert_eq!(values(&expressions, input), expected);
}

#[test]
fn an_unknown_is_neither_false_nor_an_error() {
    let head = "[define]\nunknown = 'workspace.branch == \"main\"'\nfails = 'tool.input.absent'";
    let range = |holds: &str| {
        let decision = judged(&load(&[user(&rule(head, holds))]), "TodoWrite", json!({}));
        (decision.at_least(), decision.at_most())
    };
    let (allow, block) = (Verdict::Allow, Verdict::Block);
    for holds in [
        "unknown || true",
        "fails || true",
        "!(unknown && false)",
        "[1, 2].exists(n, n == 2 || unknown)",
    ] {
        assert_eq!(range(holds), (allow, allow), "{holds}");
    }
    for holds in
        ["unknown", "!unknown", "unknown && true", "fails || unknown", "unknown ? true : false"]
    {
        assert_eq!(range(holds), (allow, block), "{holds}");
    }
    for holds in ["unknown && false", "fails", "!fails", "fails && true"] {
        assert_eq!(range(holds), (block, block), "{holds}");
    }
}

#[test]
fn a_definition_sees_its_own_parameters_and_the_constants() {
    let head = "constants = { steps = { up = 2 } }
        [define]
        'more(n)' = 'n + const.steps.up'
        'twice(n)' = '[n].map(x, more(more(x)))[0]'";
    let policy = load(&[user(&rule(head, "[1, 10].map(n, n.twice() + n) == [6, 24]"))]);
    assert_eq!(judged(&policy, "TodoWrite", json!({})).findings, []);
}

#[test]
fn what_is_too_long_too_deep_or_circular_is_refused_at_load() {
    let chain: String = (0..200).map(|n| format!("d{n} = '!d{}'\n", n + 1)).collect();
    for (head, holds, cause) in [
        (String::new(), "true && ".repeat(600) + "true", "at most 4096 characters"),
        (String::new(), "(".repeat(2000) + &")".repeat(2000), "at most 64 levels"),
        (String::new(), "!".repeat(4000) + "true", "at most 64 levels"),
        (String::new(), "1+".repeat(1000) + "1 > 0", "at most 64 levels"),
        ("define = { a = 'b', b = 'a' }".into(), "a".into(), "in terms of itself"),
        (format!("[define]\n{chain}d200 = 'true'"), "d0".into(), "nest too deeply"),
        (String::new(), format!("'a'.glob('{}')", "{a,b,c,d,e}".repeat(9)), "at most 1024 choices"),
    ] {
        let error = Policy::load(&[user(&rule(&head, &holds))]).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn a_glob_from_the_call_is_held_to_the_same_limit() {
    let policy = load(&[user(&rule("", "'a'.glob(tool.input.glob)"))]);
    let findings = |glob: &str| judged(&policy, "TodoWrite", json!({ "glob": glob })).findings;
    assert_eq!(findings("{a,b}"), []);
    assert!(findings(&"{a,b,c,d,e}".repeat(9))[0].reason.contains("at most 1024 choices"));
}

#[test]
fn a_value_that_grows_without_end_is_a_finding() {
    let holds = format!("size({}'abcdefgh'{}) > 0", "twice(".repeat(40), ")".repeat(40));
    for doubled in ["t + t", "[t, t]"] {
        let policy = load(&[user(&rule(&format!("define.'twice(t)' = '{doubled}'"), &holds))]);
        let decision = judged(&policy, "TodoWrite", json!({}));
        assert!(decision.findings[0].reason.ends_with("a value is too large"), "{doubled}");
    }
}

#[test]
fn no_mangled_expression_panics() {
    let original = r#"has(tool.input.a) ? [1, -2.5e3].exists(n, n % 2 in [0]) : r'\d'.matches("é\u00e9") // c"#;
    let mut random = fastrand::Rng::with_seed(7);
    let letters: Vec<char> = original.chars().collect();
    let mut loaded = 0;
    for _ in 0..150 {
        let mut mangled = letters.clone();
        for _ in 0..random.usize(1..3) {
            mangled[random.usize(..letters.len())] = *random.choice(&letters).unwrap();
        }
        match Policy::load(&[user(&rule("", &String::from_iter(mangled)))]) {
            Ok(policy) => {
                loaded +=
                    usize::from(judged(&policy, "TodoWrite", json!({})).family == "housekeeping")
            }
            Err(error) => assert_eq!(error.problems()[0].line, 7, "{error}"),
        }
    }
    assert!(loaded > 0);
}
