//! The what-if that other programs ask of the library.
#![allow(clippy::unwrap_used)]

use tallygate_analysis::StoreArgs;
use tallygate_datasets::Generator;
use tallygate_replay::managed_what_if;

#[test]
fn a_first_managed_policy_is_tried_on_every_machine_and_a_broken_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let fleet = Generator::new(40).write_fleet(folder.path(), 2).unwrap();
    let stores = fleet.into_iter().map(|machine| machine.store).collect();
    let stores = StoreArgs { stores, ..StoreArgs::default() }.open(None).unwrap();

    let expired = "mode = 'enforce'\npacks = []\nmandate.expires = 2000-01-01";
    let what_if = managed_what_if(&stores, "fleet.toml", expired, None).unwrap();
    assert!(what_if.integrity().is_intact() && what_if.leniency().is_empty());
    let json = serde_json::to_value(&what_if).unwrap();
    assert_eq!(json["effects"]["newly_stopped"], 80);
    assert_eq!(json["effects"]["by_rule"][0]["rule"], "gate.expired");

    let error = managed_what_if(&stores, "fleet.toml", "moed = 1", None).err().unwrap();
    assert!(error.to_string().contains("fleet.toml"), "{error}");
}
