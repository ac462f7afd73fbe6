//! The program starts, and says how it is used.

use std::process::Command;

#[test]
fn both_commands_have_help_with_an_example() {
    for args in [&["--help"][..], &["mcp", "--help"]] {
        let output =
            Command::new(env!("CARGO_BIN_EXE_tallygate-serve")).args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(0));
        assert!(String::from_utf8_lossy(&output.stdout).contains("Example:\n  tallygate-serve"));
    }
}
