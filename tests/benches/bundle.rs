//! Making and reading a fleet's bundle, beside the report on the bucket that it is made from.
//!
//! For 200 machines and 10,000,000 receipts it needs 6 GB of disk, and twenty minutes to generate
//! them. `TALLYGATE_BENCH_RECEIPTS` sets another size. `TALLYGATE_BENCH_FLEET` names a folder in
//! which the fleet is kept for the next run.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};
use tallygate_datasets::Generator;
use tallygate_tests::{Entrant, Sandbox, binary, print_race};

const MACHINES: u32 = 200;
/// Few days make large segments, which take the most memory.
const DAYS: u16 = 7;
/// Most calls get an outcome too.
const RECEIPTS_PER_CALL: f64 = 2.0;

/// Each machine's store goes once it is shipped, since together they would take 11 GB.
fn generate(sandbox: &Sandbox, fleet: &Path) {
    let wanted = std::env::var("TALLYGATE_BENCH_RECEIPTS").map_or(1e7, |n| n.parse().unwrap());
    let calls = (wanted / RECEIPTS_PER_CALL / f64::from(MACHINES)) as u64;
    let generator = Generator::new(calls).period(DAYS, Utc::now() - TimeDelta::days(1));
    let (home, bucket, mut keys) = (fleet.join("home"), fleet.join("bucket"), String::new());
    for number in 0..MACHINES {
        let made = generator.write_machine(&home, number).unwrap();
        let [store, bucket] = [&made.store, &bucket].map(|path| path.to_str().unwrap());
        sandbox.run("tallygate-report", &["ship", bucket, store, "--bodies"]).exits(0);
        keys += &format!("{}, laptop-{number:03}, dev-{number:03}\n", made.key);
        fs::remove_dir_all(&home).unwrap();
    }
    fs::write(fleet.join("fleet.keys"), keys).unwrap();
}

fn main() {
    let sandbox = Sandbox::new();
    let kept = std::env::var_os("TALLYGATE_BENCH_FLEET").map(PathBuf::from);
    let fleet = kept.unwrap_or_else(|| sandbox.home.join("fleet"));
    if !fleet.join("fleet.keys").exists() {
        generate(&sandbox, &fleet);
    }
    let paths = [fleet.join("bucket"), fleet.join("fleet.keys"), sandbox.home.join("all.zip")];
    let [bucket, keys, bundle] = paths.each_ref().map(|path| path.to_str().unwrap());
    let all =
        sandbox.tallygate(&["verify", bucket, "--key", keys, "--format", "json"]).exits(0).json();
    let [since, until] = ["since", "until"].map(|end| all["period"][end].as_str().unwrap());

    let entrant = |name, args: &[&str]| {
        Entrant::new(name, binary("tallygate"), &[args, &["--keys", keys]].concat())
    };
    let mut entrants = [
        entrant("report on the bucket", &["report", bucket]),
        entrant(
            "report bundle",
            &["report", "bundle", bucket, "--since", since, "--until", until, "-o", bundle],
        ),
        entrant("verify", &["verify", bundle]),
        entrant("verify --html", &["verify", bundle, "--html", "page.html"]),
        entrant("log --sample", &["log", bundle, "--sample", "25", "--seed", "1"]),
        entrant("report", &["report", bundle]),
        entrant("replay", &["replay", bundle]),
    ];
    entrants.iter_mut().for_each(|entrant| _ = entrant.run(&sandbox));
    let megabytes = fs::metadata(bundle).unwrap().len() / 1_000_000;
    print_race(&format!("{} receipts, in a bundle of {megabytes} MB", all["receipts"]), &entrants);
}
