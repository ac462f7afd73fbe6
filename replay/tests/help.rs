//! The program starts, and says how it is used and what it needs.

use std::process::Command;

#[test]
fn every_command_has_help_with_an_example() {
    for command in [&[][..], &["history"], &["suggest"], &["demo"]] {
        let mut program = Command::new(env!("CARGO_BIN_EXE_tallygate-replay"));
        let output = program.args(command).arg("--help").output().unwrap();
        assert_eq!(output.status.code(), Some(0));
        let help = String::from_utf8_lossy(&output.stdout);
        assert!(help.contains(":\n  tallygate-replay"), "{help}");
    }
}

#[test]
fn parquet_and_buckets_ask_for_the_report_program_before_any_work() {
    let folder = tempfile::TempDir::new().unwrap();
    let alone = folder.path().join("tallygate-replay");
    // Copied by another process, so that no thread of ours holds it open while it starts.
    let copied =
        Command::new("cp").arg(env!("CARGO_BIN_EXE_tallygate-replay")).arg(&alone).status();
    assert!(copied.unwrap().success());
    for args in [
        "--parquet out",
        "file:///bucket",
        "suggest file:///bucket",
        "history --parquet out",
        "demo --keep week --parquet out",
    ] {
        let mut program = Command::new(&alone);
        program.env_clear().env("HOME", folder.path()).env("PATH", "/nowhere");
        let output = program.current_dir(&folder).args(args.split(' ')).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains("tallygate-report is not installed"), "{args}: {said}");
        assert_eq!(output.status.code(), Some(2));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1, "{args}");
    }
}
