//! What a machine refuses, and what stays when it does.

use std::fs;

use serde_json::{Value, json};
use tallygate_receipts::{Signed, SigningKey};

use crate::{CURRENT, ENFORCING, Fleet, OBSERVING, POLICY, edition};

impl Fleet {
    /// Checks that the machine refuses for this cause, and that its policy stays.
    #[track_caller]
    fn refuses(&self, cause: &str) {
        let before = self.read(POLICY);
        assert_eq!(self.sync(&[]).exits(1).says("is refused").json()["refused"], cause);
        assert_eq!(self.read(POLICY), before);
    }

    /// Signs the current release again with some fields changed, as `release` itself would not.
    fn sign_again(&self, change: impl FnOnce(&mut Value)) {
        let note = self.read(CURRENT);
        let mut lines = note.lines();
        let (origin, manifest) = (lines.next().unwrap(), lines.next().unwrap());
        let mut manifest = serde_json::from_str(manifest).unwrap();
        change(&mut manifest);
        let key = SigningKey::read(&self.home.join("fleet.key")).unwrap();
        self.write(CURRENT, Signed::new(format!("{origin}\n{manifest}\n"), &key).to_string());
    }

    /// Offers `policy` unchecked as serial 2, as another version of Tallygate might.
    fn offer_unchecked(&self, policy: &str) {
        fs::write(self.object_of(policy), policy).unwrap();
        self.sign_again(|manifest| {
            let hash = blake3::hash(policy.as_bytes()).to_string();
            manifest["stable"] = json!({ "name": "odd", "hash": hash, "length": policy.len() });
            (manifest["serial"], manifest["made_with"]) = (2.into(), "9.0.0".into());
        });
    }
}

#[test]
fn an_altered_release_is_refused() {
    let fleet = Fleet::running(ENFORCING);
    fleet.release(OBSERVING, &[]).exits(0);
    let note = fleet.read(CURRENT);
    let endless = note.clone() + &"\n".repeat(1 << 20);
    for altered in [&note.replace("\"serial\":2", "\"serial\":3"), &note[..90], "", &endless] {
        fleet.write(CURRENT, altered);
        fleet.refuses("altered");
    }
    fleet.write(CURRENT, &note);
    for altered in [OBSERVING.replace("[]", "{}"), edition(OBSERVING, 2), String::new()] {
        fs::write(fleet.object_of(OBSERVING), altered).unwrap();
        fleet.refuses("altered");
    }
    fleet.releases().exits(1).says("was altered");
    fs::remove_file(fleet.object_of(OBSERVING)).unwrap();
    fleet.refuses("missing");
    fs::remove_file(fleet.home.join(CURRENT)).unwrap();
    fleet.refuses("missing");
    fleet.bash("deploy").host("stops");

    fleet.release(OBSERVING, &[]).exits(0);
    assert_eq!(fleet.sync(&[]).exits(0).json()["serial"], 3);
}

#[test]
fn an_older_release_is_refused_and_so_is_another_under_the_same_serial() {
    let fleet = Fleet::running(OBSERVING);
    let first = fleet.read(CURRENT);
    fleet.release(ENFORCING, &[]).exits(0);
    fleet.sync(&[]).exits(0);
    fleet.write(CURRENT, first);
    fleet.refuses("older");
    fleet.releases().exits(1).says("serial 1, not 2");
    fleet.sync(&["--to", "../new/policy.toml", "--min-serial", "2"]).exits(1);
    assert!(!fleet.home.join("new/policy.toml").exists());

    fleet.sign_again(|manifest| manifest["serial"] = 2.into());
    fleet.refuses("older");
}

#[test]
fn an_expired_release_is_refused() {
    let fleet = Fleet::running(ENFORCING);
    fleet.release(OBSERVING, &["--expires", "2020-01-01"]).exits(2).says("already past");
    fleet.release(OBSERVING, &[]).exits(0);
    fleet.sign_again(|manifest| manifest["expires"] = "2020-01-01T00:00:00Z".into());
    fleet.refuses("expired");
}

#[test]
fn a_release_that_expires_in_force_is_stale_and_lifts_nothing() {
    let fleet = Fleet::running(ENFORCING);
    let file = format!("{POLICY}.sync.json");
    let mut status: Value = serde_json::from_str(&fleet.read(&file)).unwrap();
    status["installed"]["standing"]["expires"] = "2020-01-01T00:00:00Z".into();
    fleet.write(&file, status.to_string());
    fleet.bash("deploy").host("stops");
    fleet.bash("ls").host("runs");
    assert_eq!(fleet.status()["release"]["stale"], true);
    fleet.tallygate(&["doctor"]).says("has expired");
    fleet.report(&[]).exits(0).says("1 stale");
}

#[test]
fn a_release_by_another_key_or_for_another_fleet_is_refused() {
    let fleet = Fleet::running(ENFORCING);
    fleet.keygen("other.key");
    fleet.release_with("other.key", OBSERVING, &[]).exits(0);
    fleet.refuses("untrusted-key");

    fs::remove_dir_all(fleet.home.join("bucket")).unwrap();
    fleet.release(OBSERVING, &["--serial", "9"]).exits(0);
    fleet.refuses("other-fleet");
}

#[test]
fn no_release_follows_the_last_serial() {
    use tallygate_audit::release_manifest::Manifest;
    let fleet = Fleet::running(OBSERVING);
    let key = tallygate_receipts::SigningKey::read(&fleet.home.join("fleet.key")).unwrap();
    let first = Manifest::claimed_by(fleet.read(CURRENT).as_bytes()).unwrap();
    fleet.write(CURRENT, Manifest { serial: u64::MAX, ..first }.sign(&key).unwrap());
    fleet.release(ENFORCING, &[]).exits(2).says("the serials are used up");
}

#[test]
fn a_checkpoint_never_passes_for_a_release() {
    let fleet = Fleet::running(ENFORCING);
    fleet.write(".tallygate/keys/signing.key", fleet.read("fleet.key"));
    fleet.bash("ls");
    fleet.write(CURRENT, fleet.tallygate(&["checkpoint"]).exits(0).stdout);
    fleet.refuses("altered");
}

#[test]
fn withdrawing_a_stolen_key_frees_the_serials_and_revives_no_old_release() {
    let fleet = Fleet::new();
    let spare = fleet.keygen("spare.key");
    fleet.write("fleet.pub", fleet.read("fleet.pub") + &spare);
    fleet.release_with("spare.key", OBSERVING, &[]).exits(0);
    let first = fleet.read(CURRENT);
    fleet.release(&edition(OBSERVING, 2), &["--serial", "9007199254740991"]).exits(0);
    fleet.sync(&[]).exits(0);

    fleet.write("fleet.pub", spare);
    fleet.write(CURRENT, first);
    fleet.refuses("older");
    fleet.release_with("spare.key", ENFORCING, &[]).exits(0);
    assert_eq!(fleet.sync(&[]).exits(0).json()["serial"], 2);
}

#[test]
fn a_policy_runs_a_program_only_where_that_was_allowed() {
    let fleet = Fleet::running(OBSERVING);
    for key in ["decider = [\"judge\"]\n", "[approvals]\nnotify = [\"tell\"]\n"] {
        let policy = format!("{OBSERVING}{key}");
        fleet.release_with("fleet.key", &policy, &["--shadow"]).exits(0).says("--allow-programs");
        fleet.refuses("runs-program");
        fleet.release(&policy, &[]).exits(0);
        fleet.refuses("runs-program");
        fleet.sync(&["--allow-programs"]).exits(0);
        assert_eq!(fleet.read(POLICY), policy);
    }
}

#[test]
fn a_policy_that_this_version_cannot_follow_is_refused() {
    let fleet = Fleet::running(ENFORCING);
    let failing = format!("{ENFORCING}passes = [\"deploy\"]\n");
    for policy in ["mode = \"observe\"\nkey_of_tomorrow = 1\n", "packs = []\n", &failing] {
        fleet.offer_unchecked(policy);
        fleet.refuses("bad-policy");
    }
    fleet.tallygate(&["status"]).exits(0).says("was made with 9.0.0");
}

#[test]
fn a_refusal_reaches_the_fleets_report_without_a_call_or_a_body() {
    let fleet = Fleet::running(ENFORCING);
    fleet.bash("ls");
    let good = fleet.read(CURRENT);
    fleet.write(CURRENT, "junk");
    for _ in 0..2 {
        fleet.refuses("altered");
        fleet.report(&[]).exits(1).says("refusing (altered)");
    }
    let changes = fleet.receipts("config");
    assert_eq!(changes.iter().filter(|line| line["release"]["refusal"].is_object()).count(), 1);

    fleet.write(CURRENT, good);
    fleet.sync(&[]).exits(0);
    let report = fleet.report(&["--format", "json"]).exits(0).json();
    let refusal = &report["fleet"]["refusals"][0];
    assert_eq!([&refusal["cause"], &refusal["still_refusing"]], [&json!("altered"), &json!(0)]);
}

#[test]
fn a_bucket_out_of_reach_is_no_refusal() {
    let fleet = Fleet::running(ENFORCING);
    fs::rename(fleet.home.join("bucket"), fleet.home.join("away")).unwrap();
    fleet.sync(&[]).exits(2).says("cannot open");
    assert_eq!(fleet.status()["release"]["refusal"], Value::Null);
    fleet.bash("deploy").host("stops");
}
