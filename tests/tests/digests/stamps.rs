//! Reading, checking and asking for RFC 3161 stamps.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tallygate_audit::stamp::{check_signature, time_of};
use tallygate_tests::{Authority, Sandbox};

use crate::{Fleet, JSON, assert_findings, day};

/// `openssl ts` made these. The stamp is of [`STAMPED`], by a certificate that expired within a minute.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/stamps").join(name)
}

const STAMPED: &[u8] = b"stamped";
/// Where the number of its status lies in `expired.tsr`.
const STATUS: usize = 8;

fn reply(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

#[test]
fn a_granted_reply_gives_its_time_with_the_fraction() {
    let mut reply = reply("expired.tsr");
    for (status, is_granted) in [(0, true), (1, true), (2, false), (3, false)] {
        reply[STATUS] = status;
        let time = time_of(&reply, STAMPED).ok();
        assert_eq!(time, is_granted.then(|| "2027-01-01T02:28:30.1Z".parse().unwrap()));
    }
}

#[test]
fn any_other_reply_gives_its_cause() {
    let cause = |reply: &[u8], stamped| format!("{:#}", time_of(reply, stamped).unwrap_err());
    let good = reply("expired.tsr");
    assert_eq!(cause(&good, b"other"), "the stamp is of other data");
    assert!(cause(&reply("refused.tsr"), STAMPED).ends_with("algorithm is not supported."));
    assert_eq!(cause(&[&good[..], b"more"].concat(), STAMPED), "it is no RFC 3161 reply");
    for length in 0..good.len() {
        assert_eq!(cause(&good[..length], STAMPED), "it is no RFC 3161 reply");
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_signature_is_checked_as_of_its_own_time_against_that_authority_alone() {
    let (good, ca) = (reply("expired.tsr"), fixture("ca.pem"));
    assert_eq!(check_signature(&good, STAMPED, &ca).unwrap(), Ok(()));
    assert!(check_signature(&good, b"other", &ca).unwrap().is_err());
    let foreign = check_signature(&good, STAMPED, &Authority::start().ca_file).unwrap();
    assert!(foreign.unwrap_err().starts_with("the authority has not signed it: "));

    let mut redated = good.clone();
    redated[good.windows(3).position(|it| it == b".1Z").unwrap() + 1] = b'2';
    assert!(time_of(&redated, STAMPED).is_ok());
    assert!(check_signature(&redated, STAMPED, &ca).unwrap().is_err());
}

#[test]
#[ignore = "needs openssl"]
fn an_unusable_ca_file_is_no_verdict_on_the_stamp() {
    let (sandbox, pem) = (Sandbox::new(), fs::read_to_string(fixture("ca.pem")).unwrap());
    let check = |file: &Path| check_signature(&reply("expired.tsr"), STAMPED, file);
    let from_windows = format!("\u{feff}\r\n{}", pem.replace('\n', "\r\n"));
    assert_eq!(check(&sandbox.write("ca.pem", from_windows)).unwrap(), Ok(()));
    for text in ["", "text", &pem.replacen("MII", "!", 1), &pem[..200]] {
        assert!(check(&sandbox.write("ca.pem", text)).is_err(), "{text}");
    }
    assert!(check(&sandbox.home.join("absent.pem")).is_err());
}

impl Fleet {
    fn is_stamped_by(&self, authority: &Authority, days_ago: i64) -> bool {
        let [note, reply] = ["note", "tsr"].map(|it| fs::read(self.file(days_ago, it)).unwrap());
        authority.has_stamped(&note, &reply)
    }
}

#[test]
#[ignore = "needs openssl"]
fn recent_digests_are_stamped_once_and_openssl_accepts_the_stamps() {
    let (fleet, authority) = (Fleet::new(), Authority::start());
    fleet.sign_on(8);
    fleet.sign_on(2);
    let stamp = ["--stamp", &authority.url];
    let outcome = fleet.outcome(0, &stamp);
    let days = Vec::from_iter(outcome["stamped"].as_array().unwrap().iter().map(|it| &it["day"]));
    assert_eq!(json!(days), json!([day(0), day(2)]));
    assert!(fleet.is_stamped_by(&authority, 0) && fleet.is_stamped_by(&authority, 2));
    assert_eq!(fleet.outcome(0, &stamp)["stamped"], json!([]));
    assert_eq!(authority.queries(), 2);

    fs::copy(fleet.file(2, "tsr"), fleet.file(0, "tsr")).unwrap();
    assert_findings(&fleet.outcome(1, &stamp), &["is no stamp of its digest"]);
}

#[test]
#[ignore = "needs openssl"]
fn a_failing_authority_costs_only_the_stamp_and_the_next_run_gets_it() {
    let (fleet, authority) = (Fleet::new(), Authority::start());
    let url = format!("{}?token=secret", authority.url);
    authority.answer_with(Some((503, Vec::new())));
    let result = fleet.publish(&[&["--stamp", &url], JSON].concat()).exits(2).says("503").json();
    assert!(result["rows"].as_u64() > Some(0) && result["digest"]["signed"] == true, "{result}");

    let replayed = authority.stamp(&fs::read(fleet.file(0, "note")).unwrap());
    for (status, body, cause) in [
        (200, replayed, "nonce"),
        (200, authority.stamp(b"other"), "of other data"),
        (200, reply("refused.tsr"), "the authority refused"),
        (200, b"<html>".to_vec(), "no RFC 3161 reply"),
        (200, vec![0; 8 << 20], "over 256 KiB"),
        (302, Vec::new(), "the final URL"),
    ] {
        authority.answer_with(Some((status, body)));
        let ran = fleet.publish(&["--stamp", &url]).exits(2).says(cause);
        assert!(!fleet.file(0, "tsr").exists() && !ran.stderr.contains("secret"));
    }
    authority.answer_with(None);
    fleet.publish(&["--stamp", &url]).exits(0).says("The authority stamped the digest");
    assert!(fleet.is_stamped_by(&authority, 0));
}
