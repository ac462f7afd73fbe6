//! Whole programs that take turns in a benchmark.

use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::{Ran, Sandbox};

const GNU_TIME: &str = "/usr/bin/time";

pub struct Entrant {
    name: String,
    program: PathBuf,
    args: Vec<String>,
    runs: Vec<Run>,
}

#[derive(Clone, Copy, Default)]
struct Run {
    seconds: f64,
    /// These two are zero without GNU time.
    cpu_seconds: f64,
    mebibytes: f64,
}

impl Entrant {
    pub fn new(name: &str, program: PathBuf, args: &[&str]) -> Self {
        let args = args.iter().map(ToString::to_string).collect();
        Self { name: name.into(), program, args, runs: Vec::new() }
    }

    /// Runs it once, which must succeed.
    pub fn run(&mut self, sandbox: &Sandbox) -> Ran {
        self.run_with(sandbox, b"")
    }

    pub fn run_with(&mut self, sandbox: &Sandbox, stdin: &[u8]) -> Ran {
        let mut command = sandbox.program(&self.program);
        if cfg!(target_os = "linux") && Path::new(GNU_TIME).exists() {
            command = sandbox.program(Path::new(GNU_TIME));
            command.args(["-f", "%U %S %M"]).arg(&self.program);
        }
        let start = Instant::now();
        let ran = Ran::of(command.args(&self.args), stdin).exits(0);
        let mut run = Run { seconds: start.elapsed().as_secs_f64(), ..Run::default() };
        let figures = ran.stderr.lines().last().unwrap_or_default().split(' ');
        if let [user, system, kibibytes] = figures.flat_map(str::parse).collect::<Vec<f64>>()[..] {
            (run.cpu_seconds, run.mebibytes) = (user + system, kibibytes / 1024.0);
        }
        self.runs.push(run);
        ran
    }

    /// For a program that has timed its own work.
    pub fn correct_last_time(&mut self, seconds: f64) {
        self.runs.last_mut().unwrap().seconds = seconds;
    }

    /// The median times, and the highest peak.
    fn result(&self) -> Run {
        let sorted = |figure: fn(&Run) -> f64| {
            let mut figures: Vec<f64> = self.runs.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures
        };
        let count = self.runs.len();
        Run {
            seconds: sorted(|run| run.seconds)[count / 2],
            cpu_seconds: sorted(|run| run.cpu_seconds)[count / 2],
            mebibytes: sorted(|run| run.mebibytes)[count - 1],
        }
    }
}

/// Prints each entrant's figures, and how they compare with the first one's.
pub fn print_race(title: &str, entrants: &[Entrant]) {
    println!("\n{title}, beside {}", entrants[0].name);
    let base = entrants[0].result();
    for entrant in entrants {
        let Run { seconds, cpu_seconds, mebibytes } = entrant.result();
        println!(
            "  {:<44}{seconds:>7.3} s{:>7.3}x    CPU{cpu_seconds:>7.2} s{:>7.2}x{mebibytes:>7.0} MiB",
            entrant.name,
            seconds / base.seconds,
            cpu_seconds / base.cpu_seconds,
        );
    }
}
