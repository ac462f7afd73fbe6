//! What a person is told about a policy that is wrong.

use tallygate_policy::{Policy, Problem, Severity};

use crate::support::*;

fn problems(text: &str) -> Vec<Problem> {
    Policy::check(&[user(text)], now())
}

/// The text at the first problem's line and column, its message and its help.
#[track_caller]
fn first(text: &str) -> (String, String) {
    let problem = problems(text).into_iter().next().unwrap_or_else(|| panic!("{text} is valid"));
    let line = text.lines().nth(problem.line - 1).unwrap();
    let said = format!("{} / {}", problem.message, problem.help.unwrap_or_default());
    (line.chars().skip(problem.column - 1).collect(), said)
}

#[test]
fn a_slip_is_shown_as_a_compiler_would_show_it() {
    let error =
        Policy::load(&[user(&PAYMENTS_AND_CASES.replace("in case.markers", "in case.marker"))]);
    let expected = "\
error: unknown path `case.marker`
  --> policy.toml:49:38
   |
49 | holds = '\"identity-verified\" in case.marker'
   |                                      ^^^^^^
   = help: did you mean `markers`?";
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn each_kind_of_slip_is_placed_and_explained() {
    for (right, wrong, place, said) in [
        ("escalation =", "escalaton =", "escalaton", "did you mean `escalation`?"),
        ("on_error", "on_eror", "on_eror", "unknown key `on_eror` in `mandate`"),
        ("mode = \"observe\"", "Mode = 'observe'", "Mode", "did you mean `mode`?"),
        ("mode = \"observe\"", "mode = 'enforced'", "'enforced'", "did you mean `enforce`?"),
        ("mode = \"observe\"", "mode = enforce", "enforce", "not valid TOML"),
        ("on_error = \"BLOCK\"", "on_error = 'ALLOW'", "'ALLOW'", "one of: BLOCK, ESCALATE"),
        ("version = 1", "version = 2", "2", "only version 1"),
        ("\"infra\"", "'infar'", "'infar'", "did you mean `infra`?"),
        ("[[route]]", "[route]", "[route]", "double brackets"),
        ("\"guard.*\"", "'paymnts.*'", "'paymnts.*'", "did you mean `payments.*`?"),
        ("\"guard.*\"", "kyc.verified", "kyc", "goes in quotes"),
        (
            "rule = \"kyc.verified\"",
            "rule = 'kyc.verify'",
            "'kyc.verify'",
            "did you mean `kyc.verified`?",
        ),
        ("[\"payment\"]", "['payments']", "'payments'", "did you mean `payment`?"),
        ("id = \"positive\"", "id = 'budget'", "'budget'", "already a rule `payments.budget`"),
        ("id = \"kyc\"", "id = 'self.kyc'", "'self.kyc'", "kept for the gate's own"),
        ("totals.spend +", "totals.spent +", "spent", "did you mean `spend`?"),
        (
            "<= mandate.limits.session_spend",
            "<= mandate.limits.spend",
            "spend\"",
            "one of: session_spend",
        ),
        ("{case.id}", "{cases.id}", "cases", "did you mean `case`?"),
        ("size(tool.writes)", "sise(tool.writes)", "sise", "did you mean `size`?"),
        ("size(tool.writes) > 0", "tool.writes.path > 0", "path", "list of target has no field"),
        ("size(tool.writes) > 0", "tool.writes.all(w, w.pth > 0)", "pth", "did you mean `path`?"),
        (
            "size(tool.writes) > 0",
            "session.calls == '5'",
            "session",
            "`==` cannot take number and text",
        ),
        ("size(tool.writes) > 0", "tool.name.matches('(')", "'('", "not a regular expression"),
        ("size(tool.writes) > 0", r"'é\u00e9\\n' == tool.nam", "nam", "did you mean `name`?"),
        ("> 0 &&", "> 0 and", "and", "write `&&`"),
        ("tool.name !=", "tool.name =", "=", "compare with `==`"),
        (
            "\"tool.input.amount > 0\"",
            "'''\n  true &&\n  tool.name'''",
            "tool.name",
            "expected bool, but this is text",
        ),
        (
            "holds = \"tool.input.amount > 0\"",
            "",
            "[[contract.constraint]]",
            "either `holds` or `forbids`",
        ),
        ("reason = \"Training data\"", "", "[[exception]]", "needs `reason`"),
        ("2099-03-01", "'soon'", "'soon'", "a date such as"),
    ] {
        assert!(PAYMENTS_AND_CASES.contains(right), "{right}");
        let (found, told) = first(&PAYMENTS_AND_CASES.replacen(right, wrong, 1));
        assert!(found.starts_with(place) && told.contains(said), "{wrong}: at {found}: {told}");
    }
}

#[test]
fn a_slip_in_the_keys_of_a_route_is_shown_where_it_stands() {
    for (keys, place, said) in [
        ("read = 'location'", "read", "did you mean `reads`?"),
        ("reads = [1]", "1", "must be text"),
        ("reads = ['a', '']", "''", "names no argument"),
        ("reads = 'files[].path'", "'files", "`files.path`"),
        ("writes = '<paths>'", "'<paths>'", "names no argument"),
        ("command = 'tool.input.line'", "'tool", "write `line`"),
        ("content = 'a'\nwrites = 'a'", "'a'", "cannot both be withheld"),
        ("when = { job = ['a', 'b'] }", "['a'", "one text, number or truth"),
    ] {
        let (found, told) = first(&format!("[[route]]\ntool = 't'\nfamily = 'mcp'\n{keys}"));
        assert!(found.starts_with(place) && told.contains(said), "{keys}: at {found}: {told}");
    }
}

#[test]
fn every_slip_is_reported_at_once() {
    let text = PAYMENTS_AND_CASES.replace("remedy", "remdy").replace("case.markers", "case.marks");
    assert_eq!(problems(&text).iter().map(|problem| problem.line).collect::<Vec<_>>(), [35, 49]);
}

#[test]
fn what_loads_but_is_doubtful_is_a_warning() {
    let rule =
        |holds| format!("[[contract]]\nid = 'c'\nconstraint = [{{ id = 'r', holds = '{holds}' }}]");
    for (text, said) in [
        (rule("platform.hots == \"codex\""), "did you mean `host`?"),
        (rule("has(case.id)"), "[cases]"),
        ("rules = { 'tiers.*' = 'enforce' }".into(), "its pack is not loaded"),
        (
            "exception = [{ rule = 'gate.*', reason = 'x', expires = 2099-01-01 }]".into(),
            "no `owner`",
        ),
        (PAYMENTS_AND_CASES.replace("2099", "2029"), "this exception has expired"),
    ] {
        assert!(first(&text).1.contains(said), "{:?}", first(&text));
        assert!(problems(&text).iter().all(|problem| problem.severity == Severity::Warning));
        load(&[user(&text)]);
    }
}

#[test]
fn a_file_as_people_save_it_is_the_same_policy() {
    let clean = load(&[user(PAYMENTS_AND_CASES)]).snapshot();
    let respelt = PAYMENTS_AND_CASES
        .replace("\"BLOCK\"", "\"block\"")
        .replace("\"enforce\"", "\"Enforce\"")
        .replace("\"payment\"", "\"Payment \"")
        .replace("2099-03-01", "'2099-03-01'");
    let saved = format!("\u{feff}\n{respelt}").replace('\n', " \r\n\r\n");
    assert_eq!(load(&[user(&saved)]).snapshot(), clean);
    let places =
        |text: &str| problems(text).iter().map(|it| (it.line, it.column)).collect::<Vec<_>>();
    assert_eq!(places("\u{feff}mdoe = 1\r\n pakcs = 2\r\n"), [(1, 1), (2, 2)]);
}

#[test]
fn a_message_shows_no_key_and_nothing_that_a_terminal_would_obey() {
    let told = |text: &str| Policy::load(&[user(text)]).unwrap_err().to_string();
    assert!(!told("[serve]\napi_key = \"hunter2").contains("hunter2"));
    assert!(!told("mode = \"\\u001b[2J\"").contains('\x1b'));
}

#[test]
fn the_kill_switch_holds_in_a_file_that_is_broken_elsewhere() {
    for (status, suspends) in [("Suspended", true), ("active", false)] {
        for rest in ["[[contract]]\nid = 1", "[[contract\n= ="] {
            let error = Policy::load(&[user(&format!("[mandate]\nstatus = '{status}'\n{rest}"))]);
            assert_eq!(error.unwrap_err().suspends(), suspends);
        }
    }
}
