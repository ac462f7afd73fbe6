//! Runs that are killed at each step in turn, and runs that meet.
#![cfg(target_os = "linux")]

use std::process::Command;
use std::thread;

use serde_json::Value;
use tallygate_tests::Ran;

use crate::{CURRENT, ENFORCING, Fleet, OBSERVING, POLICY, edition};

impl Fleet {
    fn compile_killer(&self) {
        let source = self.write("killer.c", include_str!("killed_at_step.c"));
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]).arg(self.home.join("killer.so")).arg(source);
        Ran::of(&mut compile, b"").exits(0);
    }

    /// Whether the command had that many steps.
    fn kill_at(&self, step: u32, args: &[&str]) -> bool {
        let mut command = self.command("tallygate");
        command.env("LD_PRELOAD", self.home.join("killer.so")).env("STEP", step.to_string());
        let ran = Ran::of(command.arg("fleet").args(args), b"");
        ran.code == -1 || ran.exits(0).code != 0
    }
}

#[test]
fn a_sync_that_is_killed_leaves_a_whole_policy_and_the_serial_that_goes_with_it() {
    let fleet = Fleet::running(&edition(ENFORCING, 1));
    fleet.compile_killer();
    let mut took_the_new_one = Vec::new();
    for step in 1.. {
        let (old_note, old_policy) = (fleet.read(CURRENT), fleet.read(POLICY));
        let new_policy = edition(ENFORCING, step + 1);
        fleet.release(&new_policy, &[]).exits(0);
        if !fleet.kill_at(step, &["sync", "../bucket", "--trust", "../fleet.pub"]) {
            break;
        }
        let is_new = fleet.read(POLICY) == new_policy;
        assert!(is_new || fleet.read(POLICY) == old_policy);
        let release = &fleet.status()["release"];
        assert_eq!(release["serial"], step + u32::from(is_new));
        assert_eq!(release["altered"], Value::Null);
        fleet.bash("deploy").host("stops").says("team.deploy");

        let new_note = fleet.read(CURRENT);
        fleet.write(CURRENT, old_note);
        fleet.sync(&[]).exits(is_new.into());
        fleet.write(CURRENT, new_note);
        fleet.sync(&[]).exits(0);
        assert_eq!(fleet.read(POLICY), new_policy);
        took_the_new_one.push(is_new);
    }
    assert!(took_the_new_one.contains(&true) && took_the_new_one.contains(&false));
    let files = ["policy.toml", "policy.toml.sync.json", "policy.toml.sync.lock"];
    assert_eq!(fleet.files_beside_the_policy(), files);
}

#[test]
fn a_release_that_is_killed_gives_machines_nothing_to_refuse() {
    let fleet = Fleet::running(OBSERVING);
    fleet.compile_killer();
    let release = ["release", "../bucket", "--key", "../fleet.key", "--policy", "../next.toml"];
    let steps = (1..).take_while(|&step| {
        fleet.write("next.toml", edition(OBSERVING, step));
        let was_killed = fleet.kill_at(step, &release);
        fleet.sync(&[]).exits(0);
        was_killed
    });
    let steps = steps.last().unwrap();
    assert!(steps >= 3);
    assert_eq!(fleet.read(POLICY), edition(OBSERVING, steps + 1));
}

#[test]
fn of_releases_and_syncs_at_once_the_highest_serial_wins() {
    let fleet = &Fleet::running(OBSERVING);
    let serials: Vec<u64> = thread::scope(|scope| {
        let signers = [1, 2, 3, 4].map(|number| {
            scope.spawn(move || {
                let file = fleet.write(&format!("{number}.toml"), edition(OBSERVING, number));
                let ran = fleet.signed("release", &["--policy", file.to_str().unwrap()]);
                assert_ne!(fleet.sync(&[]).code, 2);
                if ran.code == 0 {
                    return ran.json()["serial"].as_u64();
                }
                ran.exits(2).says("somebody else");
                None
            })
        });
        signers.into_iter().filter_map(|signer| signer.join().unwrap()).collect()
    });
    let highest = serials.iter().copied().max().unwrap();
    assert_eq!(highest, 1 + serials.len() as u64);
    assert_eq!(fleet.sync(&[]).exits(0).json()["serial"], highest);
}
