//! The program starts, and says how it is used.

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
