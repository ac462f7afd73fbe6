//! The signer's commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::{CURRENT, ENFORCING, Fleet, OBSERVING, POLICY, edition};

#[test]
fn a_key_is_private_and_is_never_replaced() {
    let fleet = Fleet::new();
    let (key, public) = (fleet.read("fleet.key"), fleet.read("fleet.pub"));
    assert_eq!(fleet.home.join("fleet.key").metadata().unwrap().permissions().mode() & 0o77, 0);
    assert!(public.lines().count() == 1 && !public.contains("PRIVATE"), "{public}");
    fleet.tallygate(&["fleet", "keygen", "../fleet.key"]).exits(2).says(public.trim());
    assert_eq!(fleet.read("fleet.key"), key);

    fleet.release_with("fleet.pub", OBSERVING, &[]).exits(2).says("PRIVATE+KEY");
    let swapped = fleet.signed("release", &["--policy", "../fleet.key"]).exits(2);
    assert!(!format!("{swapped:?}").contains("PRIVATE"));
    fleet.release(OBSERVING, &[]).exits(0).says("starts a fleet");
    fleet.write("fleet.pub", fleet.tallygate(&["checkpoint", "--public-key"]).exits(0).stdout);
    fleet.sync(&[]).exits(2).says("a machine's key");
    fleet.write("fleet.pub", key);
    fleet.sync(&[]).exits(2).says("private key");
}

#[test]
fn files_as_windows_saves_them_give_the_same_release() {
    let fleet = Fleet::new();
    let in_utf_16 = |text: &str| -> Vec<u8> {
        let text = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    for name in ["fleet.key", "fleet.pub"] {
        fleet.write(name, in_utf_16(&fleet.read(name)));
    }
    fleet.write("saved.toml", in_utf_16(ENFORCING));
    fleet.signed("release", &["--policy", "../saved.toml"]).exits(0);
    fleet.sync(&[]).exits(0);
    fleet.bash("deploy").host("stops");
    assert_eq!(fleet.status()["release"]["altered"], Value::Null);
}

#[test]
fn an_unfit_policy_is_not_released() {
    let fleet = Fleet::new();
    let failing = format!("{ENFORCING}hits = [\"ls\"]\n");
    for (policy, why) in [
        ("packs = []\n", "names no mode"),
        ("", "names no mode"),
        ("mode = \"enforse\"\n", "enforce"),
        (&failing, "should object"),
        ("mode = \"enforce\"\n[mandate]\nexpires = 2020-01-01\n", "has expired"),
        ("mode = \"observe\"\n[serve]\napi_key = \"0123456789abcdef0123\"\n", "[serve]"),
        ("mode = \"observe\"\nshadow = \"next.toml\"\n", "--shadow"),
    ] {
        assert_eq!(fleet.release(policy, &[]).exits(1).says(why).json()["released"], false);
    }
    fleet.release(OBSERVING, &["--canary", "10"]).exits(2).says("for all");
    fleet.release(OBSERVING, &["--canary", "101"]).exits(2).says("0 to 100");
    fleet.release(OBSERVING, &["--dry-run"]).exits(0);
    assert!(!fleet.home.join("bucket").exists());
}

#[test]
fn a_release_shows_who_would_be_stopped_and_what_is_loosened() {
    let fleet = Fleet::running(OBSERVING);
    fleet.bash("deploy").host("runs");
    fleet.tallygate(&["report", "ship", "../bucket", "--bodies"]).exits(0);
    let shown = fleet.release_with("fleet.key", ENFORCING, &[]).exits(0);
    shown.says("newly").says("team.deploy").says("dev").says("Released serial 2");

    fleet.sync(&[]).exits(0);
    fleet.bash("deploy").host("stops");
    fleet.tallygate(&["report", "ship", "../bucket", "--bodies"]).exits(0);
    let tried = fleet.release(OBSERVING, &["--dry-run"]).exits(1).json();
    assert_eq!(tried["what_if"]["loosened"], 1);
    assert_eq!(fleet.sync(&[]).exits(0).json()["serial"], 2);
}

#[test]
fn a_dry_run_fails_when_it_cannot_tell_and_not_for_what_was_rolled_back() {
    let fleet = Fleet::running(OBSERVING);
    fleet.release(ENFORCING, &[]).exits(0);
    fleet.sync(&[]).exits(0);
    fleet.bash("deploy").host("stops");
    fleet.tallygate(&["report", "ship", "../bucket"]).exits(0);
    let excepted = format!("{ENFORCING}[[exception]]\nrule = 'team.*'\nreason = 'Why not'\n");
    fleet.release(&excepted, &["--dry-run"]).exits(1).says("may loosen 1 call");
    fleet.release(ENFORCING, &["--dry-run"]).exits(0);
    let stranger = tallygate_tests::Sandbox::new();
    let key = stranger.tallygate(&["checkpoint", "--public-key"]).exits(0).stdout;
    let other_keys = stranger.write("other.keys", key);
    fleet
        .release(ENFORCING, &["--dry-run", "--keys", other_keys.to_str().unwrap()])
        .exits(1)
        .says("not verify");

    fleet.tallygate(&["report", "ship", "../bucket", "--bodies"]).exits(0);
    let observed = ENFORCING.replace("\"enforce\"", "\"observe\"");
    fleet.release(&observed, &["--dry-run"]).exits(1).says("milder in team.deploy");
    fleet.signed("rollback", &[]).exits(0);
    for policy in [OBSERVING, &edition(OBSERVING, 2), &observed] {
        fleet.release(policy, &["--dry-run"]).exits(0);
    }
}

#[test]
fn a_release_says_when_it_takes_a_canary_back() {
    let fleet = Fleet::running(OBSERVING);
    fleet.release(ENFORCING, &["--canary", "50"]).exits(0);
    let warnings = |policy: &str, args: &[&str]| {
        let tried = fleet.release(policy, &[args, &["--dry-run"]].concat()).exits(0);
        tried.json()["warnings"].as_array().unwrap().len()
    };
    assert_eq!([warnings(ENFORCING, &["--canary", "60"]), warnings(ENFORCING, &[])], [0, 0]);
    assert_eq!([warnings(ENFORCING, &["--canary", "40"]), warnings(OBSERVING, &[])], [1, 1]);
    assert_eq!(warnings(&edition(ENFORCING, 2), &["--shadow"]), 1);
}

#[test]
fn a_rollback_withdraws_the_candidate_and_then_goes_further_back_each_time() {
    let fleet = Fleet::new();
    for (number, name) in [(1, "first"), (2, "second"), (3, "third")] {
        fleet.release(&edition(OBSERVING, number), &["--name", name]).exits(0);
    }
    fleet.release(ENFORCING, &["--canary", "100", "--name", "strict"]).exits(0);
    let rolled_back_to = |args: &[&str]| {
        fleet.signed("rollback", args).exits(0);
        let synced = fleet.sync(&[]).exits(0).json();
        format!("{} {}", synced["serial"], synced["name"].as_str().unwrap())
    };
    assert_eq!([&[]; 3].map(|args| rolled_back_to(args)), ["5 third", "6 second", "7 first"]);
    assert_eq!(fleet.read(POLICY), edition(OBSERVING, 1));
    fleet.signed("rollback", &[]).exits(2).says("nothing before first");
    assert_eq!(rolled_back_to(&["--to", "THIRD"]), "8 third");
    assert_eq!(rolled_back_to(&[]), "9 first");
    assert_eq!(rolled_back_to(&["--to", "2"]), "10 second");
    for never_for_all in ["strict", "fourth"] {
        fleet.signed("rollback", &["--to", never_for_all]).exits(2).says("fleet releases");
    }
    fleet.releases().exits(0).says("back to second for all");
}

#[test]
fn a_name_means_one_policy() {
    let fleet = Fleet::running(OBSERVING);
    fleet.release(ENFORCING, &["--name", "R1"]).exits(2).says("choose a new --name");
    fleet.release(ENFORCING, &["--name", "7"]).exits(2).says("not only digits");
    fleet.release(ENFORCING, &["--name", "strict", "--shadow"]).exits(0);
    assert_eq!(fleet.release(ENFORCING, &["--canary", "5%"]).json()["candidate"]["name"], "strict");
    assert_eq!(fleet.signed("promote", &[]).exits(0).json()["stable"]["name"], "strict");
    fleet.signed("promote", &[]).exits(2).says("no candidate");
}

#[test]
fn the_signer_never_signs_what_only_the_bucket_says() {
    let fleet = Fleet::running(ENFORCING);
    let planted = fleet.keygen("other.key");
    fleet.release_with("other.key", OBSERVING, &["--name", "r1"]).exits(2).says("new --name");
    let by_another = fleet.release_with("other.key", OBSERVING, &["--name", "planted"]);
    by_another.exits(0).says("another key's");
    let next = edition(ENFORCING, 2);
    fleet.release(&next, &["--canary", "10"]).exits(2).says("serial 2");
    fleet.signed("rollback", &[]).exits(2).says("serial 2");
    fleet.signed("rollback", &["--to", "planted"]).exits(2);

    fleet.write("both.pub", planted);
    let trusting = fleet.release(&next, &["--canary", "10", "--trust", "../both.pub"]);
    assert_eq!(trusting.exits(0).json()["stable"]["name"], "planted");

    fs::write(fleet.object_of(ENFORCING), OBSERVING).unwrap();
    fleet.signed("rollback", &["--to", "r1"]).exits(2).says("was altered");
    fleet.write("bucket/releases/v1/serials/18446744073709551615.note", fleet.read(CURRENT));
    assert_eq!(fleet.release(ENFORCING, &[]).exits(0).json()["serial"], 4);
    fleet.sync(&[]).exits(0);
}
