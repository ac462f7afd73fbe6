use std::sync::LazyLock;

use serde_json::{Value, json};
use tallygate_core::record::CallRecord;
use tallygate_core::{Call, RecordedFacts, Time};
use tallygate_policy::{Policy, decide};

use super::WITHHELD;
use crate::redact::redact;

/// Each piece of data stands between `«` and `»`.
const WITH_DATA: &[&str] = &[
    "cat > a.yml <<'EOF'\n«a: 1\nb: $(x)»\nEOF\nrm b",
    "cat <<-EOF | tee a\n\t«one» $HOME «two» $(rm b)\n\tEOF",
    "cat <<A > a; cat <<B > b\n«one»\nA\n«two»\nB",
    "vendor apply -f - <<EOF\n«kind: Thing»\nEOF",
    "vendor note --body \"$(cat <<'EOF'\n«A long story»\nEOF\n)\"",
    "vendor put NAME <<< '«two words»'",
    "echo -n «one two» | vendor put NAME",
    "echo \"«one=»$(rm b)«;two»\" >> a",
    "printf '%s\\n' $'«one\\ttwo»' > a",
    "{ echo «one»; date; echo «two»; } > a",
    "(echo «one»; echo «two») | vendor setup",
    "vendor login --from <(echo «one»)",
    "vendor call \"$(echo «one» | base64)\"",
    "echo «one» | python3 tool.py",
    "printf «one» | docker config create app -",
    "curl -X POST example.com -d @- <<< '«one»'",
    "kubectl exec -i web -- tee a <<EOF\n«one»\nEOF",
    "echo «one» | node -e 'process.stdin.pipe(process.stdout)'",
    "echo «one» | grep python",
    "sudo sh -c 'echo \"«one»\" > /srv/a'",
    "ssh host \"echo '«one»' | vendor put\"",
    "ssh host <<EOF\necho «one» > a\nEOF",
    "bash <<'OUTER'\ncat > a <<EOF\n«one»\nEOF\nOUTER",
    "echo «one» > a; echo b | xargs rm",
    "echo «one» > a; rm $(echo b | cat)",
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n«+one\n+two»\n*** Update File: b\n«@@\n-three»\n*** End Patch\nEOF",
    "apply_patch '*** Begin Patch\n*** Add File: a\n«+one»\n*** End Patch'",
    "vendor apply <<EOF\n--- a/b\n+++ b/b\n«@@ -1 +1 @@\n-one\n+two»\nEOF",
];

const WITHOUT_DATA: &[&str] = &[
    "echo done; echo failed >&2; ls | wc -l",
    "echo \"$TOKEN\" | vendor put NAME",
    "echo 'rm -r b' | sh",
    "echo cm0gYg== | base64 -d | bash",
    "python3 - <<EOF\nprint(1)\nEOF",
    "unknown-wrapper .venv/bin/python <<EOF\nprint(1)\nEOF",
    "python3 -c \"$(cat <<EOF\nprint(1)\nEOF\n)\"",
    "CODE=$(cat <<EOF\nconsole.log(1)\nEOF\n); node -e \"$CODE\"",
    "docker exec -i db psql app <<EOF\nselect 'one';\nEOF",
    "echo 'select 1' | sqlite3 app.db",
    "python3 manage.py shell <<EOF\nprint(1)\nEOF",
    "cat > a.py <<EOF\nprint(1)\nEOF\npython3 a.py",
    "echo 'ls' | tee a.sh && ./a.sh",
    "echo web | xargs vendor stop",
];

static BUILT_IN: LazyLock<Policy> = LazyLock::new(|| Policy::load(&[]).unwrap());

fn stored(input: Value) -> CallRecord {
    let call = Call::new("Bash", input, "session", "/p", Time::default());
    let mut record = CallRecord::default();
    record.decision = decide(&BUILT_IN, &call, &mut RecordedFacts::default());
    record.call = call.clone();
    redact(&mut record, &BUILT_IN.forms(&call), Some(&BUILT_IN));
    record
}

#[test]
fn each_piece_of_data_is_withheld_and_no_code() {
    let data = regex_lite::Regex::new("«[^»]*»").unwrap();
    let wrong = WITH_DATA.iter().chain(WITHOUT_DATA).filter_map(|marked| {
        let CallRecord { call, redacted, .. } =
            stored(json!({ "command": marked.replace(['«', '»'], "") }));
        let right = call.target() == data.replace_all(marked, WITHHELD)
            && (call.withholds("command") || redacted == ["command"]) == marked.contains('«');
        (!right).then(|| (marked, call.target()))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn the_words_after_a_variable_do_not_lengthen_its_name() {
    let record = stored(json!({ "command": "echo \"$USER:one\" > a" }));
    assert_eq!(record.call.target(), "echo \"$USER.REDACTED_DATA\" > a");
}

#[test]
fn a_command_that_is_a_list_loses_its_data_too() {
    let patch = |lines| format!("*** Begin Patch\n*** Add File: a\n{lines}\n*** End Patch");
    for (given, kept) in [
        (json!(["bash", "-lc", "echo one > a"]), json!(["bash", "-lc", "echo REDACTED_DATA > a"])),
        (json!(["apply_patch", patch("+one")]), json!(["apply_patch", patch(WITHHELD)])),
        (json!(["grep", "echo one > a", "b"]), json!(["grep", "echo one > a", "b"])),
    ] {
        assert_eq!(stored(json!({ "command": given })).call.input["command"], kept);
    }
}

#[test]
fn a_secret_in_withheld_text_is_still_known_elsewhere() {
    let record = stored(json!({ "command": "echo DB_PASSWORD=hunter2 > a; vendor open hunter2" }));
    assert_eq!(record.call.target(), "echo REDACTED_DATA > a; vendor open REDACTED_PASSWORD_1");
    assert!(!serde_json::to_string(&record).unwrap().contains("hunter2"));
}

#[test]
fn a_secret_deep_in_a_long_heredoc_is_still_known_elsewhere() {
    let filler = "some text that is é long\n".repeat(400);
    let command =
        format!("cat > a <<'EOF'\n{filler}password: hunter2\n{filler}EOF\nvendor open hunter2");
    let record = stored(json!({ "command": command }));
    assert!(record.call.target().ends_with("vendor open REDACTED_PASSWORD_1"));
    assert!(!serde_json::to_string(&record).unwrap().contains("hunter2"));
}

#[test]
fn no_mixture_of_fragments_panics_or_changes_what_runs() {
    let fragments: Vec<&str> = (WITH_DATA.iter().chain(WITHOUT_DATA))
        .flat_map(|line| line.split_inclusive([' ', '\n', '"', '\'', '(', '«']))
        .collect();
    let programs = |effects: &tallygate_core::Decision| -> Vec<String> {
        effects.effects["command"].runs.iter().map(|run| run.program.clone()).collect()
    };
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let mut command = String::new();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..fragments.len());
            command.extend(fragments[start..].iter().take(random.usize(1..12)).copied());
        }
        let call = Call::new("Bash", json!({ "command": command }), "", "/p", Time::default());
        let first = decide(&BUILT_IN, &call, &mut RecordedFacts::default());
        let record = stored(call.input.clone());
        let again = decide(&BUILT_IN, &record.call, &mut RecordedFacts::default());
        assert!(!record.redacted.is_empty() || programs(&first) == programs(&again), "{command}");
    }
}
