//! The whole way, from the collector to an auditor.

use std::fs;

use tallygate_tests::{Authority, Ran};

use crate::{Fleet, JSON, day};

impl Fleet {
    /// Bundles the days from yesterday on, and verifies that against an authority.
    fn review(&self, authority: &Authority) -> Ran {
        let (since, until) = (day(1).to_string(), day(-1).to_string());
        let _ = fs::remove_file(self.office.project.join("fleet.zip"));
        let bundle = ["report", "bundle", &self.url, "--keys", &self.keys, "--sign", &self.key];
        let period = ["--since", &since, "--until", &until, "-o", "fleet.zip"];
        self.office.tallygate(&[&bundle[..], &period].concat());
        let ca = authority.ca_file.to_str().unwrap();
        let verify = ["verify", "fleet.zip", "--key", &self.keys, "--authority", ca];
        self.office.tallygate(&[&verify, JSON].concat())
    }
}

#[test]
#[ignore = "needs openssl"]
fn an_auditor_accepts_the_collectors_stamps_and_no_others() {
    let (fleet, authority) = (Fleet::new(), Authority::start());
    fleet.sign_on(1);
    fleet.work_on(&fleet.laptops[0]);
    fleet.publish(&["--stamp", &authority.url]).exits(0);
    let honest = fleet.review(&authority).json();
    assert_eq!(honest["intact"], true, "{honest:#}");

    let foreign = fleet.review(&Authority::start()).exits(1).says("has not signed it").json();
    assert_eq!(foreign["intact"], false);

    let mut stamp = fs::read(fleet.file(0, "tsr")).unwrap();
    *stamp.last_mut().unwrap() ^= 1;
    fs::write(fleet.file(0, "tsr"), stamp).unwrap();
    let altered = fleet.review(&authority).exits(1).says("has not signed it").json();
    assert_eq!(altered["intact"], false);
}
