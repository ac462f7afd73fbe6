//! Which stores are read, and what happens when one is not sound.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::counting::two_days;
use crate::store::{Store, run_in};

#[test]
fn a_receipt_counts_once_however_many_copies_hold_it() {
    let mut store = two_days();
    store.copy_to("older");
    store.allow("ls");
    store.copy_to("newer");
    let other = two_days();
    let other = other.log.dir().to_str().unwrap();

    assert_eq!(store.json(&["older", "newer", "newer", ".tallygate/receipts"])["calls"], 11);
    assert_eq!(store.json(&["older", other])["calls"], 20);
}

#[test]
fn copies_that_have_grown_apart_do_not_verify() {
    let mut store = two_days();
    store.copy_to("fork");
    store.allow("one way");
    store.log = tallygate_receipts::Log::at(store.path("fork"));
    store.allow("another way");
    store.allow("and further");

    let output = store.run(&["fork", ".tallygate/receipts"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("forked"), "{output:?}");
}

#[test]
fn altered_input_is_said_loudly_in_every_format_and_left_out() {
    for (file, from, to) in [("receipts", "ESCALATE", "ALLOW"), ("bodies", "wipe a", "forged")] {
        let store = two_days();
        store.tamper(file, from, to);
        for format in ["table", "json", "csv", "markdown"] {
            let output = store.run(&["--format", format, "--html", "page.html"]);
            assert_eq!(output.status.code(), Some(1));
            assert!(String::from_utf8_lossy(&output.stderr).contains("DOES NOT VERIFY"));
            assert!(!String::from_utf8_lossy(&output.stdout).contains("forged"));
        }
        let report: Value =
            serde_json::from_slice(&store.run(&["--format", "json"]).stdout).unwrap();
        assert_eq!(report["intact"], false);
        assert_eq!(report["verdicts"]["ALLOW"], 6);
        assert!(store.run(&[]).stdout.starts_with(b"THE INPUT DOES NOT VERIFY"));
        assert!(fs::read_to_string(store.path("page.html")).unwrap().contains("DOES NOT VERIFY"));
    }
}

#[test]
fn before_the_first_call_the_report_says_how_to_start() {
    let home = TempDir::new().unwrap();
    let output = run_in(home.path(), &[]);
    assert_eq!(output.status.code(), Some(0));
    assert!(String::from_utf8_lossy(&output.stdout).contains("tallygate init"));
    assert_eq!(Store::new().json(&[])["calls"], 0);
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let store = two_days();
    fs::write(store.path("a-file"), "").unwrap();
    fs::create_dir(store.path("photos")).unwrap();
    fs::write(store.path("photos/cat.png"), "").unwrap();
    for (args, named) in [
        (&["nowhere"][..], "nowhere"),
        (&["a-file"], "a-file"),
        (&["photos"], "photos"),
        (&["--since", "lately"], "7d"),
        (&["--verdict", "deny"], "BLOCK"),
        (&["--parquet", "a-file"], "a-file"),
        (&["--html", "photos"], "photos"),
        (&["--payloads"], "--parquet"),
    ] {
        let output = store.run(args);
        assert_eq!(output.status.code(), Some(2), "{args:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(named), "{output:?}");
    }
}

#[test]
fn a_replay_that_another_release_hands_over_is_refused() {
    let output = two_days().run(&["--replay-for=0.0.1", "--parquet", "out"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("tallygate-replay is release 0.0.1"));
}
