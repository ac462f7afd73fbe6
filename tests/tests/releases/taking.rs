//! A machine that takes releases, and what it tells of them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tallygate_tests::{Ran, binary};

use crate::{ENFORCING, Fleet, OBSERVING, POLICY};

#[test]
fn a_synced_policy_is_the_managed_one_and_status_names_it() {
    let fleet = Fleet::new();
    assert_eq!(fleet.status()["release"], Value::Null);
    fleet.release(ENFORCING, &["--name", "strict"]).exits(0);
    let synced = fleet.sync(&[]).exits(0).json();
    assert_eq!(
        json!([synced["serial"], synced["candidate"], synced["changed"]]),
        json!([1, false, true])
    );
    assert_eq!(fleet.sync(&[]).exits(0).json()["changed"], false);
    assert!(!fleet.store().exists());

    fleet.set_policy("mode = \"observe\"\n");
    fleet.bash("deploy").host("stops").says("managed");
    fleet.tallygate(&["status"]).exits(0).says("strict (serial 1)");
    fleet.replays_identically();
}

#[test]
fn every_user_can_read_it_whatever_roots_umask() {
    let fleet = Fleet::new();
    fleet.release(OBSERVING, &[]).exits(0);
    let mut shell = fleet.program("sh".as_ref());
    let script = "umask 077 && \"$0\" fleet sync ../bucket --trust ../fleet.pub";
    Ran::of(shell.args(["-c", script]).arg(binary("tallygate")), b"").exits(0);
    let mode = |name: &str| fleet.home.join(name).metadata().unwrap().permissions().mode() & 0o777;
    let names = ["etc", "etc/tallygate", POLICY, &format!("{POLICY}.sync.json")];
    assert_eq!(names.map(mode), [0o755, 0o755, 0o644, 0o644]);
}

#[test]
fn a_policy_that_was_there_before_is_kept() {
    let fleet = Fleet::new();
    fleet.write(POLICY, ENFORCING);
    for policy in [OBSERVING, "mode = \"observe\"\n"] {
        fleet.release(policy, &[]).exits(0);
        fleet.sync(&[]).exits(0);
    }
    assert_eq!(fleet.read(&format!("{POLICY}.before-sync")), ENFORCING);
}

#[test]
fn a_shadow_is_decided_in_the_managed_layer_and_never_acts() {
    let fleet = Fleet::running(OBSERVING);
    fleet.release(ENFORCING, &["--shadow", "--name", "strict"]).exits(0);
    let synced = fleet.sync(&[]).exits(0).json();
    assert_eq!(json!([synced["candidate"], synced["shadow"]]), json!([false, "strict"]));
    fleet.bash("deploy").host("runs");
    let finding = fleet.bodies().pop().unwrap()["shadow"]["findings"][0].clone();
    assert_eq!([&finding["rule"], &finding["layer"]], ["team.deploy", "managed"]);

    fleet.signed("rollback", &[]).exits(0);
    fleet.sync(&[]).exits(0);
    fleet.bash("deploy").host("runs");
    assert_eq!(fleet.bodies().pop().unwrap()["shadow"], Value::Null);
    fleet.replays_identically();
}

#[test]
fn a_rollback_to_the_start_of_a_policy_is_not_taken_for_a_broken_copy() {
    let start = ENFORCING.replace("\"enforce\"", "\"observe\"");
    let start = start.trim_end();
    let fleet = Fleet::running(start);
    fleet.release(&format!("{start} # Now for real.\n[rules]\n\"team.*\" = \"enforce\"\n"), &[]);
    fleet.sync(&[]).exits(0);
    fleet.bash("deploy").host("stops");
    fleet.signed("rollback", &[]).exits(0);
    fleet.sync(&[]).exits(0);
    fleet.bash("deploy").host("runs");
}

#[test]
fn a_policy_that_was_edited_by_hand_is_reported_and_then_restored() {
    let fleet = Fleet::running(ENFORCING);
    fleet.write(POLICY, OBSERVING);
    fleet.bash("deploy").host("runs");
    fleet.tallygate(&["status"]).says("not the text that was signed");
    fleet.report(&[]).exits(1).says("1 edited");
    assert_eq!(fleet.sync(&[]).exits(0).json()["changed"], true);
    fleet.bash("deploy").host("stops");
    fleet.report(&[]).exits(0);
}

#[test]
fn each_release_is_on_the_chain_once_before_its_first_call() {
    let fleet = Fleet::running(OBSERVING);
    fleet.bash("ls");
    fleet.sync(&[]).exits(0);
    fs::remove_dir_all(fleet.store().join("sessions")).unwrap();
    fleet.bash("ls");
    fleet.release(ENFORCING, &["--canary", "100"]).exits(0);
    fleet.sync(&[]).exits(0);
    fleet.bash("ls");
    fs::remove_dir_all(fleet.home.join("etc")).unwrap();
    fleet.bash("ls");

    let calls = fleet.receipts("call");
    let releases = fleet.receipts("config").into_iter().filter(|it| it["release"].is_object());
    let with_calls_before = releases.map(|line| {
        let earlier = calls.iter().filter(|call| call["seq"].as_u64() < line["seq"].as_u64());
        json!([line["release"]["serial"], earlier.count()])
    });
    assert_eq!(Value::from_iter(with_calls_before), json!([[1, 0], [2, 2], [0, 3]]));
    fleet.report(&[]).exits(1).says("1 unmanaged");
}
