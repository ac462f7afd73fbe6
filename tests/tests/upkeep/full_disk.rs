//! A disk that is really full, or really read-only: a small one in a mount namespace of the test's own.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tallygate_tests::{Ran, Sandbox};

use crate::{BUDGET, json_of, pay, verifies_and_replays};

/// Set in the copy of the test that runs on the small disk. It names a folder that is not on it.
const ELSEWHERE: &str = "FOLDER_OFF_THE_SMALL_DISK";

/// Runs the current test again with a disk of 4 MiB as its temporary folder.
fn on_small_disk(test: impl FnOnce(&Path)) {
    if let Some(elsewhere) = std::env::var_os(ELSEWHERE) {
        return test(elsewhere.as_ref());
    }
    let (disk, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mount = r#"mount -t tmpfs -o size=4m tmpfs "$TMPDIR" && exec "$@""#;
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--mount", "sh", "-c", mount, "sh"]);
    again.arg(std::env::current_exe().unwrap()).args(["--include-ignored", "--exact"]);
    again.arg(std::thread::current().name().unwrap());
    again.env("TMPDIR", disk.path()).env(ELSEWHERE, elsewhere.path());
    Ran::of(&mut again, b"").exits(0).says("1 passed");
}

fn fill(sandbox: &Sandbox) {
    let mut filler = File::options().append(true).create(true).open(sandbox.home.join("filler"));
    let filled = io::copy(&mut io::repeat(1).take(8 << 20), filler.as_mut().unwrap());
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
}

/// A call whose body takes several of the disk's blocks.
fn large_call(sandbox: &Sandbox, session: &str) -> Ran {
    let url = format!("https://example.com/of-{session}/{}", "page/".repeat(4000));
    let mut event = sandbox.event("WebFetch", json!({ "url": url }));
    event["session_id"] = session.into();
    sandbox.hook(&event)
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn every_call_on_a_full_disk_is_counted() {
    on_small_disk(|_| {
        let sandbox = Sandbox::new();
        large_call(&sandbox, "chat").host("runs");
        fill(&sandbox);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..9).for_each(|_| drop(large_call(&sandbox, "chat").exits(0))));
            }
        });
        sandbox.tallygate(&["list"]).exits(0);
        fs::remove_file(sandbox.home.join("filler")).unwrap();
        large_call(&sandbox, "chat").host("runs");

        let gaps = sandbox.receipts("gap");
        assert!(gaps.iter().all(|gap| gap["exact"] == true));
        assert_eq!(gaps.iter().map(|gap| gap["unrecorded"].as_u64().unwrap()).sum::<u64>(), 36);
        sandbox.tallygate(&["verify"]).exits(0).says("calls could not be recorded");
    });
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn calls_under_a_read_only_home_are_counted_as_at_least_so_many() {
    on_small_disk(|elsewhere| {
        let sandbox = Sandbox::new();
        let call = || {
            let event = sandbox.event("WebFetch", json!({ "url": "https://example.com" }));
            let mut hook = sandbox.command("tallygate");
            Ran::of(hook.arg("hook").env("TMPDIR", elsewhere), event.to_string().as_bytes())
        };
        let remount = |how: &str| {
            let mut mount = Command::new("mount");
            mount.args(["-o", &format!("remount,bind,{how}")]).arg(std::env::temp_dir());
            Ran::of(&mut mount, b"").exits(0);
        };
        call().host("runs");
        remount("ro");
        (0..10).for_each(|_| drop(call().host("runs").says("receipt")));
        remount("rw");
        (0..2).for_each(|_| drop(call().host("runs")));

        assert_eq!(sandbox.receipts("gap").len(), 1);
        sandbox.tallygate(&["verify"]).exits(0).says("at least 10 calls could not be recorded");
        sandbox.tallygate(&["report"]).exits(0).says("at least 10 calls");
    });
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn erasing_and_pruning_work_on_a_full_disk_again_and_again() {
    on_small_disk(|_| {
        let sandbox = Sandbox::with_policy(&format!("{BUDGET}[receipts]\nkeep_bodies_days = 0"));
        pay(&sandbox, "first", 300).host("runs");
        // Too much stays for a second copy of it to fit.
        for session in ["first", "second"].into_iter().chain(["stays"; 20]) {
            large_call(&sandbox, session).host("runs");
        }
        for session in ["first", "second"] {
            fill(&sandbox);
            json_of(&sandbox, &["erase", "--session", session]);
            assert_eq!(sandbox.files_holding(&format!("of-{session}")).len(), 0);
            assert_eq!(sandbox.files_holding("of-stays").len(), 1);
            sandbox.tallygate(&["verify"]).exits(0);
        }
        fill(&sandbox);
        json_of(&sandbox, &["prune"]);
        assert_eq!(sandbox.files_holding("of-stays").len(), 0);
        pay(&sandbox, "first", 201).host("stops").says("Over the budget");
        pay(&sandbox, "first", 200).host("runs");
        verifies_and_replays(&sandbox);
    });
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn with_nothing_else_to_give_up_the_doomed_bodies_make_the_room() {
    on_small_disk(|_| {
        for removal in [&["prune"][..], &["erase", "--older-than", "0s"]] {
            let sandbox = Sandbox::with_policy("[receipts]\nkeep_receipts_days = 0");
            (0..10).for_each(|_| drop(large_call(&sandbox, "chat").host("runs")));
            fs::remove_file(sandbox.home.join(".tallygate/reserve")).unwrap();
            fs::remove_dir_all(sandbox.home.join(".tallygate/cache")).unwrap();
            fill(&sandbox);
            json_of(&sandbox, removal);
            assert_eq!(sandbox.files_holding("of-chat").len(), 0);
            sandbox.tallygate(&["verify"]).exits(0);
        }
    });
}
