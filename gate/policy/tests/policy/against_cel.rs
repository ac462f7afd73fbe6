//! Generated expressions give what the `cel` crate gives, errors included.

use cel::{Context, Program, Value};
use fastrand::Rng;
use serde_json::json;

use crate::support::values;

/// Each form with its type. A capital stands for an expression: `B`ool, `I`nt, `D`ouble, `S`tring,
/// a `L`ist of ints or of `T`exts. In `P` and `Q` the int `x` and the string `y` are in reach too.
/// Integers and decimals never meet in arithmetic, where the two languages differ on purpose.
#[rustfmt::skip]
const FORMS: [(char, &[&str], &[&str]); 8] = [
    (
        'B',
        &["true", "false", "tool.input.yes", "tool.input.absent", "has(tool.input.absent)", "has(tool.input.map.key)"],
        &[
            "B && B", "B || B", "B || B && B", "!(B)", "(B ? B : B)", "(B) == (B)", "I < I", "I >= I", "I == I",
            "I != I", "D <= D", "D > I", "D == I", "S == S", "S < S", "I in L", "S in T", "L == L",
            "S in tool.input.map", "(S).contains(S)", "(S).startsWith(S)", "(S).endsWith(S)",
            "(S).matches('^a*b?$')", "(S).matches('b.|é')", "(L).exists(x, P)", "(L).all(x, P)",
            "(L).exists_one(x, P)", "(T).exists(y, Q)", "(T).all(y, Q)",
        ],
    ),
    (
        'I',
        &["0", "1", "2", "7", "-3", "9223372036854775807"],
        &["I + I", "I - I", "I * I", "I / I", "I % I", "(I)", "-(I)", "(B ? I : I)", "size(S)", "(L).size()", "(L)[I]", "int(D)"],
    ),
    ('D', &["0.5", "2.0", "-1.25", "1e2", "tool.input.amount"], &["D + D", "D - D", "D * D", "D / 4.0", "(D)", "(B ? D : D)"]),
    (
        'S',
        &["''", "'a'", "\"ab\"", "'é'", r"'\x62\u00e9'", r"r'\d'", "'key'", "tool.input.name", "tool.input.map['key']"],
        &["S + S", "(B ? S : S)", "string(I)", "(T)[I]"],
    ),
    ('L', &["[1, 2, 3]", "[0]"], &["[I, I]", "L + L", "(L).filter(x, P)", "(L).map(x, x * I)", "(T).map(y, size(y))"]),
    ('T', &["['a', 'b']", "tool.input.names"], &["[S]", "T + T", "(T).filter(y, Q)"]),
    ('P', &["x > 1", "6 / x == 3"], &["x == I", "P || B", "B && P"]),
    ('Q', &["y == 'a'"], &["y < S", "Q || B"]),
];

fn generate(random: &mut Rng, kind: char, depth: u32) -> String {
    let (_, leaves, forms) = FORMS.iter().find(|(known, ..)| *known == kind).unwrap();
    if depth == 0 || random.u8(..5) == 0 {
        return (*random.choice(*leaves).unwrap()).to_owned();
    }
    let form = random.choice(*forms).unwrap();
    let expand = |c: char| match FORMS.iter().any(|(kind, ..)| *kind == c) {
        true => generate(random, c, depth - 1),
        false => c.to_string(),
    };
    form.chars().map(expand).collect()
}

fn shown(value: &Value) -> String {
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::String(text) => text.to_string(),
        other => panic!("{other:?} is not generated"),
    }
}

#[test]
fn generated_expressions_give_what_cel_gives() {
    let input = json!({ "yes": true, "amount": 12.0, "name": "ba", "names": ["a", "é"], "map": { "key": "b" } });
    let mut context = Context::default();
    context.add_variable("tool", json!({ "input": input })).unwrap();

    let mut random = Rng::with_seed(2026);
    let kinds = ['B', 'B', 'B', 'I', 'D', 'S'].into_iter().cycle().take(1500);
    let expressions: Vec<String> = kinds.map(|kind| generate(&mut random, kind, 3)).collect();
    let ours = values(&expressions, input);
    assert_eq!(ours.len(), expressions.len());
    for (expression, ours) in expressions.iter().zip(&ours) {
        let theirs = Program::compile(expression).unwrap().execute(&context);
        assert_eq!(*ours, theirs.as_ref().map_or("…".into(), shown), "{expression}");
    }
    let errors = ours.iter().filter(|value| *value == "…").count();
    assert!((50..750).contains(&errors), "{errors} errors");
}
