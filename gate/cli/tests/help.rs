//! The program starts, and says what it is.

use std::process::Command;

#[test]
fn a_wrong_command_is_refused_with_a_suggestion() {
    let output = Command::new(env!("CARGO_BIN_EXE_tallygate")).arg("staus").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("'status'"));
}
