//! Export, report and replay of 1,000,000 generated calls, beside DuckDB converting the same chain
//! files to Parquet without verifying them. DuckDB needs `python3` with the `duckdb` package.
//!
//! `TALLYGATE_BENCH_CALLS` sets another number of calls. `TALLYGATE_BENCH_TENFOLD=1` adds a round
//! at ten times as many, to show that memory stays flat. A million calls take 2 GB of disk.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tallygate_datasets::Generator;
use tallygate_tests::{Ran, Sandbox, binary};

const ROUNDS: usize = 3;
const GNU_TIME: &str = "/usr/bin/time";

/// It is given the schema, and Python's start is left out of its time.
const DUCKDB: &str = r#"
import sys, time, duckdb
text = "hash log prev kind session call actor tool mode verdict effect policy engine replay body"
columns = dict.fromkeys(text.split(), "VARCHAR") | {"seq": "BIGINT", "at": "TIMESTAMP", "rules": "VARCHAR[]"}
duckdb.sql("set enable_progress_bar = false")
start = time.perf_counter()
chain = duckdb.read_json(sys.argv[1] + "/*.receipts.jsonl", format="newline_delimited", columns=columns)
chain.write_parquet("out", compression="zstd")
print(time.perf_counter() - start)
"#;

const BUDGET: &str = r#"mode = "enforce"
[[contract]]
id = "refunds"
families = ["payment"]
totals = { refunded = "tool.input.amount" }
[[contract.constraint]]
id = "budget"
holds = "session.totals.refunded + tool.input.amount <= 500"
otherwise = "BLOCK"
reason = "Over budget"
"#;

struct Entrant {
    name: &'static str,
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
    fn new(name: &'static str, program: PathBuf, args: &[&str]) -> Self {
        Self {
            name,
            program,
            args: args.iter().map(ToString::to_string).collect(),
            runs: Vec::new(),
        }
    }

    fn run(&mut self, sandbox: &Sandbox, calls: u64) {
        let out = sandbox.project.join("out");
        let _ = fs::remove_dir_all(&out).or_else(|_| fs::remove_file(&out));
        let mut command = sandbox.program(&self.program);
        if cfg!(target_os = "linux") && Path::new(GNU_TIME).exists() {
            command = sandbox.program(Path::new(GNU_TIME));
            command.args(["-f", "%U %S %M"]).arg(&self.program);
        }
        let start = Instant::now();
        let ran = Ran::of(command.args(&self.args), b"").exits(0);
        let mut run = Run { seconds: start.elapsed().as_secs_f64(), ..Run::default() };

        match ran.stdout.trim().parse() {
            Ok(own_time) => run.seconds = own_time,
            Err(_) => assert_eq!(ran.json()["calls"], calls, "{}", self.name),
        }
        let figures = ran.stderr.lines().last().unwrap_or_default().split(' ');
        if let [user, system, kibibytes] = figures.flat_map(str::parse).collect::<Vec<f64>>()[..] {
            (run.cpu_seconds, run.mebibytes) = (user + system, kibibytes / 1024.0);
        }
        self.runs.push(run);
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

fn has_duckdb(sandbox: &Sandbox) -> bool {
    let import = sandbox.program(Path::new("python3")).args(["-c", "import duckdb"]).output();
    import.is_ok_and(|import| import.status.success())
}

fn race(calls: u64, rounds: usize) {
    let sandbox = Sandbox::new();
    let made = Generator::new(calls).write(&sandbox.home.join(".tallygate")).unwrap();
    sandbox.write("project/budget.toml", BUDGET);

    let ours = |name, program, args: &[&str]| {
        Entrant::new(name, binary(program), &[args, &["--format", "json"]].concat())
    };
    let mut entrants = vec![
        ours("verified export", "tallygate-report", &["--parquet", "out"]),
        ours("report", "tallygate-report", &[]),
        ours("replay", "tallygate-replay", &[]),
        ours("what-if, a new budget", "tallygate-replay", &["--policy", "budget.toml"]),
    ];
    if has_duckdb(&sandbox) {
        let args = ["-c", DUCKDB, made.store.to_str().unwrap()];
        entrants.insert(0, Entrant::new("DuckDB, unverified", "python3".into(), &args));
    }
    for _ in 0..rounds {
        entrants.iter_mut().for_each(|entrant| entrant.run(&sandbox, calls));
    }

    println!("\n{calls} calls in {} receipts, beside {}", made.receipts, entrants[0].name);
    let base = entrants[0].result();
    for entrant in &entrants {
        let Run { seconds, cpu_seconds, mebibytes } = entrant.result();
        println!(
            "  {:<24}{seconds:>7.2} s{:>7.2}x    CPU{cpu_seconds:>7.2} s{:>7.2}x{mebibytes:>7.0} MiB",
            entrant.name,
            seconds / base.seconds,
            cpu_seconds / base.cpu_seconds,
        );
    }
}

fn main() {
    let calls = std::env::var("TALLYGATE_BENCH_CALLS").map_or(1_000_000, |n| n.parse().unwrap());
    race(calls, ROUNDS);
    if std::env::var_os("TALLYGATE_BENCH_TENFOLD").is_some() {
        race(10 * calls, 1);
    }
}
