//! `tallygate verify`, beside the Python verifier.
//!
//! It needs `python3` with blake3 and cryptography, and about 2 GB of disk. `TALLYGATE_BENCH_RECEIPTS` sets another
//! size than a million.
#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use tallygate_datasets::Generator;
use tallygate_receipts::Log;
use tallygate_tests::{Ran, Sandbox, binary};

const ROUNDS: usize = 5;
/// Most calls get an outcome too.
const RECEIPTS_PER_CALL: f64 = 1.9;

/// Seconds by the clock, seconds of CPU, and peak MiB. The last two need GNU time.
type Cost = [f64; 3];

fn timed(sandbox: &Sandbox, program: &Path) -> Command {
    let time = Path::new("/usr/bin/time");
    if !(cfg!(target_os = "linux") && time.exists()) {
        return sandbox.program(program);
    }
    let mut command = sandbox.program(time);
    command.args(["-f", "%U %S %M"]).arg(program);
    command
}

fn cost_of(command: &mut Command) -> Cost {
    let start = Instant::now();
    let ran = Ran::of(command, b"").exits(0);
    let wall = start.elapsed().as_secs_f64();
    let figures = ran.stderr.lines().last().unwrap_or_default().split(' ');
    match figures.map_while(|figure| figure.parse().ok()).collect::<Vec<f64>>()[..] {
        [user, system, kibibytes] => [wall, user + system, kibibytes / 1024.0],
        _ => [wall, f64::NAN, f64::NAN],
    }
}

fn medians(costs: &[Cost]) -> Cost {
    [0, 1, 2].map(|column| {
        let mut values: Vec<f64> = costs.iter().map(|cost| cost[column]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

fn main() {
    let wanted = std::env::var("TALLYGATE_BENCH_RECEIPTS").map_or(1e6, |n| n.parse().unwrap());
    let sandbox = Sandbox::new();
    let generator = Generator::new((wanted / RECEIPTS_PER_CALL) as u64);
    let generated = generator.write(&sandbox.home.join(".tallygate")).unwrap();
    let note = sandbox.tallygate(&["checkpoint"]).exits(0).stdout;

    let mut ours = timed(&sandbox, &binary("tallygate"));
    ours.arg("verify");
    let log = Log::at(&generated.store);
    let mut script = timed(&sandbox, Path::new("python3"));
    script.arg(sandbox.write("verify.py", include_str!("../../receipts/src/bundle/verify.py")));
    script.args([&"0".repeat(64), note.lines().nth(3).unwrap()]);
    script.args(log.segments().unwrap().into_iter().map(|first| log.chain_file(first)));

    let (ours, script): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| (cost_of(&mut ours), cost_of(&mut script))).unzip();
    let (ours, script) = (medians(&ours), medians(&script));
    println!("{} receipts, medians of {ROUNDS} interleaved runs", generated.receipts);
    for (name, [wall, cpu, peak]) in [("tallygate verify", ours), ("verify.py", script)] {
        println!("  {name:<18}{wall:>7.2} s{cpu:>7.2} s of CPU{peak:>7.1} MiB");
    }
    println!("verify is {:.1} times as fast (at least 4 wanted, in 100 MiB)", script[0] / ours[0]);
}
