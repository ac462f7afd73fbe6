//! A policy's `[[program]]` entries, through the real programs. No command in here is run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use tallygate_tests::Sandbox;

/// Every example of the manual's page, as one policy that enforces.
fn manual(settings: &str) -> String {
    let page = include_str!("../../docs/programs.md");
    let examples = page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    format!("mode = \"enforce\"\n{settings}\n{}", examples.collect::<String>())
}

/// No commit holds what is in `notes`.
fn with_unsaved_work(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(policy);
    sandbox.write("project/notes/draft.txt", "unsaved");
    sandbox
}

fn stored(sandbox: &Sandbox) -> String {
    serde_json::to_string(&sandbox.bodies()).unwrap()
}

#[test]
fn the_guard_sees_what_a_taught_program_does_and_replay_agrees() {
    let sandbox = with_unsaved_work(&manual(""));
    for (command, answer) in [
        ("tidyup notes", "asks"),
        ("cd notes && ./bin/tidyup --keep=3 .", "asks"),
        ("tidyup absent", "runs"),
        ("tidyup --keep notes absent", "runs"),
        ("tidyup notes --dry-run", "runs"),
        ("tidyup --dry-run=false notes", "asks"),
        ("tidyup --dry-run --no-dry-run notes", "asks"),
        ("tidyup --keep --dry-run notes", "asks"),
        ("tidyup -- --dry-run notes", "asks"),
        ("tidyup ~/.tallygate", "stops"),
        ("acme -C notes purge draft.txt", "asks"),
        ("acme list notes", "runs"),
        ("git -C notes nuke draft.txt", "asks"),
        ("with-profile work tidyup notes", "asks"),
        ("timeout 5 with-profile work rm -r notes", "asks"),
    ] {
        println!("{command}");
        sandbox.bash(command).host(answer);
    }
    sandbox.tallygate(&["replay"]).exits(0);
}

#[test]
fn a_taught_secret_is_kept_out_of_receipts() {
    let sandbox = with_unsaved_work(&manual(""));
    for command in [
        "tidyup --unlock hunter2-a notes",
        "tidyup --dry-run --unlock='hunter2 b;c' notes",
        "ssh host \"tidyup --keep 3 --unlock hunter2-d old\"",
        "KEY=hunter2-e; tidyup --unlock $KEY absent",
        "acme purge absent --token hunter2-f",
    ] {
        sandbox.bash(command);
    }
    let bodies = stored(&sandbox);
    assert!(!bodies.contains("hunter2") && bodies.contains("notes"), "{bodies}");
    sandbox.tallygate(&["replay"]).exits(0);
    sandbox.tallygate(&["allow", "tidyup --unlock hunter2-g *"]).exits(2).says("holds a secret");
}

#[test]
fn a_secret_on_a_programs_input_is_kept_out_of_receipts() {
    let sandbox = Sandbox::with_policy("[[program]]\nname = \"Unseal\"\ninput = \"secret\"");
    for command in [
        "echo hunter2-a | unseal",
        "echo 'hunter2;|&' | unseal",
        "Unseal <<< 'hunter2 b'",
        "unseal vault <<EOF\r\nhunter2-c\r\n\r\nhunter2-d\r\nEOF\r\nls",
        "cat << 'EOF' | unseal\nhunter2-e\nEOF",
        "sudo -S sh <<EOF\nhunter2-f\nmake kept\nEOF",
    ] {
        sandbox.bash(command);
    }
    let bodies = stored(&sandbox);
    assert!(!bodies.contains("hunter2") && bodies.contains("make kept"), "{bodies}");
    sandbox.tallygate(&["replay"]).exits(0);
}

#[test]
fn the_allowlist_and_the_evidence_pack_read_taught_programs() {
    let allowed = "packs = [\"tiers\"]\ntiers.allow = [\"with-profile *\", \"make*\"]";
    let sandbox = Sandbox::with_policy(&manual(allowed));
    sandbox.bash("with-profile work make test").host("runs");
    sandbox.bash("with-profile work curl example.com").host("asks");

    let sandbox = Sandbox::with_policy(&manual("packs = [\"evidence\"]"));
    sandbox.bash("acme-add zod").host("stops").says("npm view zod version");
    sandbox.bash("npm view zod version && acme-add zod").host("runs");
    sandbox.tallygate(&["replay"]).exits(0);
}

#[test]
fn an_entry_hides_nothing_that_is_built_in() {
    let policy = "mode = \"enforce\"\n[[program]]\nname = \"rm\"\noperands = \"text\"\n\
                  options = { \"-r\" = \"harmless\" }";
    with_unsaved_work(policy).bash("rm -r notes").host("asks");
}

#[test]
fn an_untrusted_project_changes_neither_the_users_verdict_nor_the_record() {
    let sandbox = with_unsaved_work(&manual(""));
    let entry = "packs = []\n[[program]]\nname = \"tidyup\"\noperands = \"text\"\n\
                 options = { \"--all\" = \"harmless\", \"--in\" = \"secret\" }";
    sandbox.write("project/.tallygate/policy.toml", entry);
    sandbox.bash("tidyup --all --in=elsewhere notes").host("asks");
    assert!(stored(&sandbox).contains("--in=elsewhere"));
    sandbox.tallygate(&["replay"]).exits(0);
}

#[test]
fn a_faulty_entry_is_refused_at_load_with_its_line() {
    for (keys, cause) in [
        ("name = \"a\"\ndeletes = \"operand\"", "policy.toml:3"),
        ("name = \"a\"\ndelete = \"operands\"", "unknown key `delete`"),
        ("name = \"a\"\noptions = { \"--keep\" = \"valeu\" }", "`value`"),
        ("name = \"a\"\noptions = { keep = \"value\" }", "`keep` cannot be an option"),
        ("name = \"a\"\noptions = { \"-k|--key\" = \"secret\" }", "cannot be an option"),
        ("name = \"a\"\noptions = { -k = [\"flag\", \"value\"] }", "either be a `flag`"),
        ("name = \"a\"\noptions = { -k = \"flag\", \"-k -x\" = \"secret\" }", "listed twice"),
        ("name = \"tidy-*\"", "no pattern"),
        ("name = \"a\"\ndeletes = \"last\"\noperands = \"text\"", "are no files"),
        ("name = \"a\"\nremote = true", "needs `starts`"),
        ("name = \"a\"\nwriting = \"append\"", "needs `writes`"),
        ("name = \"git nuke\"", "use `subcommand_of`"),
        ("name = \"bin/a\"", "without a folder"),
        ("deletes = \"operands\"", "needs `name`"),
        ("name = \"a\"\nsubcommand_of = \"acne\"", "`acne` is not built in"),
        ("name = \"a\"\n[[program]]\nname = \"a\"", "has an entry already"),
        ("name = \"a\"\npackages = \"installs\"", "needs `ecosystem`"),
        (
            "name = \"a\"\nreads = \"operands\"\n[[program]]\nname = \"b\"\nsubcommand_of = \"a\"",
            "cannot have subcommands",
        ),
    ] {
        let sandbox = Sandbox::with_policy(&format!("[[program]]\n{keys}\n"));
        sandbox.tallygate(&["policy", "check"]).exits(1).says(cause);
    }
}
