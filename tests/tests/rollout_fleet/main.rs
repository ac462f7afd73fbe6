//! The rollout guide's own commands, with a generated fleet at work wherever it says to wait.
#![allow(clippy::unwrap_used)]

mod laptops;
mod place;

use std::{env, fs};

use laptops::Laptops;
use place::{Place, URL};
use serde_json::{Value, json};
use tallygate_tests::{Ran, binary};

const GUIDE: &str = include_str!("../../../docs/rollout.md");
const CURRENT: &str = "releases/v1/current.note";
const CLAUDE_SETTINGS: &str = "etc/claude-code/managed-settings.d/tallygate.json";

impl Laptops {
    /// Runs a script on the lead's machine, where `s3://audit/agents` stands for the fleet's place.
    fn shell(&self, user: &str, script: &str) -> Ran {
        let programs = binary("tallygate").parent().unwrap().to_owned();
        let mut shell = self.lead.program("sh".as_ref());
        shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        self.place.sign_in(user, &mut shell);
        Ran::of(shell.args(["-ec", &script.replace(URL, self.place.url())]), b"")
    }

    /// The report's object `fleet`.
    fn report(&self, code: i32) -> Value {
        let script = format!("tallygate report {URL} --keys fleet.keys --format json");
        self.shell("collector", &script).exits(code).json()["fleet"].take()
    }

    fn readiness_of(&self, rule: &str) -> Value {
        let script = format!("tallygate report {URL} --rule {rule} --format json");
        self.shell("collector", &script).json()["readiness"][0]["status"].take()
    }

    /// Checks each row of the report's table "Releases": its serial, its name and how many run it.
    #[track_caller]
    fn run(&self, expected: Value) -> Value {
        let fleet = self.report(0);
        let rows = fleet["releases"].as_array().unwrap().iter();
        let rows = rows
            .map(|it| json!([it["serial"], it["name"], it["machines"].as_array().unwrap().len()]));
        assert_eq!(Value::from_iter(rows), expected);
        fleet
    }

    /// Checks whether a machine stops a privileged command, and would if its hook died.
    #[track_caller]
    fn enforces(&self, number: usize, expected: bool) {
        let event = self.lead.event("Bash", json!({ "command": "sudo ls" })).to_string();
        let ran = self.tallygate(number, &["hook"], event.as_bytes());
        if expected {
            ran.host("stops").says("managed").says("#security-help").says("Receipt");
        } else {
            ran.host("runs");
        }
        let settings = fs::read_to_string(self.home(number).join(CLAUDE_SETTINGS)).unwrap();
        assert_eq!(settings.contains("onFailure"), expected);
    }

    /// Puts `note` in the place of the release, and checks that every machine keeps its own.
    fn refuse(&self, note: &str, cause: &str) {
        let good = self.place.read(CURRENT);
        self.place.write(CURRENT, note);
        for synced in self.sync(1) {
            assert_eq!(json!([synced["refused"], synced["name"]]), json!([cause, "strict"]));
        }
        self.enforces(0, true);
        self.ship();
        let fleet = self.report(1);
        assert_eq!(fleet["refusing"].as_array().unwrap().len(), self.count);
        assert_eq!(fleet["refusals"][0]["cause"], cause);
        self.place.write(CURRENT, &good);
    }
}

#[test]
fn a_fleet_goes_from_observing_through_shadow_and_canary_to_a_rollback() {
    let laptops = Laptops::new();
    let all = laptops.count;
    let mut steps = GUIDE.split_once("\n## On a fleet").unwrap().1.split("\n### ").skip(1);
    let mut follow = |title: &str| {
        let step = steps.next().unwrap();
        assert!(step.starts_with(title), "{step}");
        let script = step.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
        let ran = laptops.shell("collector", script).exits(0);
        println!("### {title}\n\n{script}\n{}", ran.stdout);
        ran
    };

    follow("1. Sign").says("Released serial 1: baseline for all");
    let first = laptops.place.read(CURRENT);
    if let Place::S3 { .. } = laptops.place {
        let script =
            format!("tallygate fleet release {URL} --key release.key --policy baseline.toml");
        laptops.shell("machine", &script).exits(2).says("403");
    }
    follow("2. Set the machines up");
    laptops.set_up();
    laptops.work();
    follow("3. See who would notice").says("a week");
    laptops.run(json!([[1, "baseline", all]]));

    follow("4. Draft").says("guard.privilege.sudo").says("dev-0").says("Nothing was signed");
    follow("5. Run it in shadow");
    assert!(laptops.work().is_empty());
    laptops.enforces(0, false);
    let fleet = laptops.run(json!([[2, "baseline", all]]));
    assert_eq!(fleet["releases"][0]["shadow"], "strict");
    assert_eq!(fleet["canary"]["candidate"]["acted_on"], 0);

    follow("6. Give it to a tenth").says("company.branch");
    let tenth = laptops.work();
    assert!((all / 20..=all / 5).contains(&tenth.len()), "{tenth:?}");
    laptops.enforces(*tenth.first().unwrap(), true);
    laptops.enforces((0..all).find(|number| !tenth.contains(number)).unwrap(), false);
    laptops.ship();
    follow("7. Compare").says("strict (candidate)").says("Canary");
    let fleet =
        laptops.run(json!([[3, "strict", tenth.len()], [3, "baseline", all - tenth.len()]]));
    assert_eq!(
        fleet["releases"][0]["machines"],
        Value::from_iter(tenth.iter().map(|&it| Laptops::name(it)))
    );
    let Value::Object(canary) = &fleet["canary"] else { panic!("{fleet}") };
    let (candidate, rest) = (&canary["candidate"], &canary["rest"]);
    assert!(candidate["acted_on"].as_u64() > Some(0) && rest["interruptions"].as_u64() > Some(0));
    assert_eq!([&rest["acted_on"], &rest["failures"], &candidate["failures"]], [0, 0, 0]);
    assert_eq!(laptops.readiness_of("company.branch"), "too_early");

    follow("8. Promote");
    laptops.work();
    laptops.run(json!([[4, "strict", all]]));
    laptops.tallygate(0, &["status"], b"").exits(0).says("strict (serial 4)");
    laptops.refuse(&first.replace("\"serial\":1", "\"serial\":9"), "altered");
    laptops.refuse(&first, "older");

    follow("9. Go back").says("back to baseline for all");
    laptops.work();
    laptops.enforces(0, false);
    let fleet = laptops.run(json!([[5, "baseline", all]]));
    assert_eq!(fleet["refusals"].as_array().unwrap().len(), 2);
    assert_eq!(laptops.readiness_of("company.branch"), "off");
    assert_eq!(steps.next(), None);

    let script = format!("tallygate replay {URL} --keys fleet.keys --format json");
    let replayed = laptops.shell("collector", &script).exits(0).json();
    assert_eq!(replayed["identical"], replayed["calls"]);
    println!("{all} machines, and {} calls that all replay identically", replayed["calls"]);
}
