//! Export, report and replay of 1,000,000 generated calls, beside DuckDB converting the same chain
//! files to Parquet without verifying them. DuckDB needs `python3` with the `duckdb` package.
//!
//! `TALLYGATE_BENCH_CALLS` sets another number of calls. `TALLYGATE_BENCH_TENFOLD=1` adds a round
//! at ten times as many, to show that memory stays flat. A million calls take 2 GB of disk.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use tallygate_datasets::Generator;
use tallygate_tests::{Entrant, Sandbox, binary, print_race};

const ROUNDS: usize = 3;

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
        for entrant in &mut entrants {
            let out = sandbox.project.join("out");
            let _ = fs::remove_dir_all(&out).or_else(|_| fs::remove_file(&out));
            let ran = entrant.run(&sandbox);
            match ran.stdout.trim().parse() {
                Ok(own_time) => entrant.correct_last_time(own_time),
                Err(_) => assert_eq!(ran.json()["calls"], calls),
            }
        }
    }
    print_race(&format!("{calls} calls in {} receipts", made.receipts), &entrants);
}

fn main() {
    let calls = std::env::var("TALLYGATE_BENCH_CALLS").map_or(1_000_000, |n| n.parse().unwrap());
    race(calls, ROUNDS);
    if std::env::var_os("TALLYGATE_BENCH_TENFOLD").is_some() {
        race(10 * calls, 1);
    }
}
