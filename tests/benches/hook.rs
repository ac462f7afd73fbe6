//! The hook as whole processes, in interleaved order, beside /bin/true and any peers.
//!
//! `TALLYGATE_BENCH_PEERS` holds one `name=program arguments` a line, with any set-up in front:
//! `name=program init && program hook`.
#![allow(clippy::unwrap_used)]

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use tallygate_datasets::Generator;
use tallygate_tests::{Ran, Sandbox, binary};

const ROUNDS: usize = 300;
const WARM_UP: usize = 5;
/// Where the program is loaded differs from run to run, and with that how much of it is paged in.
const RUNS_FOR_PEAK: usize = 20;

const PACKAGE: &str = r#"{
  "name": "shop",
  "private": true,
  "scripts": {
    "build": "tsc -p tsconfig.build.json",
    "lint": "eslint --max-warnings 0 src",
    "pretest": "npm run lint",
    "test": "tsc --noEmit && vitest run --coverage"
  },
  "devDependencies": { "eslint": "^9.0.0", "typescript": "^5.6.0", "vitest": "^3.0.0" }
}
"#;
const MAKEFILE: &str = "\
PYTHON ?= python3
SOURCES := src tests

.PHONY: lint test docs

lint:
\t@ruff check $(SOURCES)
\tmypy --strict src

test: lint
\t$(PYTHON) -m pytest -q tests

docs:
\tmkdocs build --strict
";

/// One command to time, and the file that it reads on stdin.
struct Entrant {
    name: String,
    command: Command,
    stdin: PathBuf,
    millis: Vec<f64>,
}

impl Entrant {
    fn new(name: &str, sandbox: &Sandbox, argv: &[String], call: &(&str, Value)) -> Self {
        let event = sandbox.event(call.0, call.1.clone());
        let stdin = sandbox.write("event.json", event.to_string());
        let mut command = sandbox.program(Path::new(&argv[0]));
        command.args(&argv[1..]).stdout(Stdio::null()).stderr(Stdio::null());
        Self { name: name.to_owned(), command, stdin, millis: Vec::new() }
    }

    fn run(&mut self) {
        self.command.stdin(File::open(&self.stdin).unwrap());
        let start = Instant::now();
        let status = self.command.status().unwrap();
        self.millis.push(start.elapsed().as_secs_f64() * 1e3);
        assert!(matches!(status.code(), Some(0 | 2)), "{} ended with {status}", self.name);
    }

    fn median(&self) -> f64 {
        let mut millis = self.millis[WARM_UP..].to_vec();
        millis.sort_by(f64::total_cmp);
        millis[millis.len() / 2]
    }
}

/// Times the entrants and prints each beside the first.
fn race(title: &str, mut entrants: Vec<Entrant>) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut order: Vec<usize> = (0..entrants.len()).collect();
    for _ in 0..WARM_UP + ROUNDS {
        random.shuffle(&mut order);
        order.iter().for_each(|index| entrants[*index].run());
    }
    println!("\n{title}");
    for entrant in &entrants {
        let (name, median) = (&entrant.name, entrant.median());
        println!("  {name:<30}{median:>8.2} ms{:>8.2}x", median / entrants[0].median());
    }
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

fn hook() -> Vec<String> {
    vec![binary("tallygate").display().to_string(), "hook".into()]
}

/// A home whose project has 5,000 committed files, and scripts for its tests.
fn home_with(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(&format!("mode = \"enforce\"\n{policy}"));
    for file in 0..5000 {
        sandbox.write(&format!("project/src/{}/{file}.py", file / 100), "pass\n");
    }
    sandbox.write("project/package.json", PACKAGE);
    sandbox.write("project/Makefile", MAKEFILE);
    // Git reads a file again and again while it is as new as the index.
    std::thread::sleep(std::time::Duration::from_secs(1));
    sandbox.commit();
    sandbox
}

fn bash(command: &str) -> (&'static str, Value) {
    ("Bash", json!({ "command": command }))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("Write", json!({ "file_path": path, "content": content }))
}

const WORKSPACE: &str = "workspace";
const SCRIPT: &str = "script:";
const UNSAVED: &str = "unsaved:";

/// Each call with its title, and with a fact in its receipt that shows that the work was done. No
/// outcome is ever reported, so the session has seen none of the files.
fn calls() -> [(&'static str, (&'static str, Value), &'static str); 10] {
    let line = "    total = sum(item.price for item in basket)  # running\n";
    let text = |bytes: usize| line.repeat(bytes / line.len());
    let pipeline = "git log --oneline | grep -i fix | cut -d' ' -f2- | sort | uniq -c | head -20";
    let heredoc = format!("cat > report.py <<'EOF'\n{}EOF", text(50_000));
    let delete = "rm src/3/301.py src/25/2502.py src/48/4803.py";
    [
        ("git status", bash("git status"), WORKSPACE),
        ("a six-stage pipeline", bash(pipeline), WORKSPACE),
        ("a 50 KB heredoc", bash(&heredoc), WORKSPACE),
        ("a 100 KB Write", write("report.py", &text(100_000)), WORKSPACE),
        ("npm test", bash("npm test"), SCRIPT),
        ("make test", bash("make test"), SCRIPT),
        ("rm of 3 files among 5,000", bash(delete), UNSAVED),
        ("an overwrite by the shell", bash("echo 'done = 1' > src/25/2500.py"), UNSAVED),
        ("an overwrite by Write", write("src/25/2501.py", "done = 1\n"), UNSAVED),
        ("rm -rf src, 5,000 files", bash("rm -rf src"), UNSAVED),
    ]
}

/// Prints the highest of several runs, if GNU time is there to tell.
fn print_peak(name: &str, sandbox: &Sandbox, call: &(&str, Value)) {
    let Some(time) = Some(Path::new("/usr/bin/time")).filter(|time| time.exists()) else { return };
    let kibibytes = (0..RUNS_FOR_PEAK).filter_map(|_| {
        let event = sandbox.event(call.0, call.1.clone()).to_string();
        let ran = Ran::of(sandbox.program(time).args(["-f", "%M"]).args(hook()), event.as_bytes());
        ran.stderr.lines().last()?.parse::<u32>().ok()
    });
    if let Some(peak) = kibibytes.max() {
        println!("  {name:<30}{:>8.1} MiB", f64::from(peak) / 1024.0);
    }
}

/// A peer's hook command, and a home in which its set-up has run.
fn peer(line: &str) -> (Vec<String>, Sandbox) {
    let mut commands: Vec<_> = line.split("&&").map(words).collect();
    let (hook, home) = (commands.pop().unwrap(), home_with(""));
    for setup in commands {
        Ran::of(home.program(Path::new(&setup[0])).args(&setup[1..]), b"").exits(0);
    }
    (hook, home)
}

fn beside_peers() {
    let listed = std::env::var("TALLYGATE_BENCH_PEERS").unwrap_or_default();
    let peers = listed.lines().filter_map(|line| line.split_once('='));
    let peers: Vec<_> = peers.map(|(name, line)| (name, peer(line))).collect();
    let (plain, synced) = (home_with(""), home_with("[receipts]\nsync = \"always\"\n"));
    for (title, call, needed) in calls() {
        let mut entrants = vec![
            Entrant::new("/bin/true", &plain, &words("/bin/true"), &call),
            Entrant::new("tallygate", &plain, &hook(), &call),
            Entrant::new("tallygate, sync = \"always\"", &synced, &hook(), &call),
        ];
        if needed == UNSAVED {
            let status = words("git --no-optional-locks status --porcelain");
            entrants.push(Entrant::new("git status alone", &plain, &status, &call));
        }
        entrants
            .extend(peers.iter().map(|(name, (argv, home))| Entrant::new(name, home, argv, &call)));
        race(title, entrants);
        print_peak("tallygate's peak memory", &plain, &call);
        let body = plain.bodies().pop().unwrap();
        let facts = body["facts"].as_object().unwrap();
        assert!(facts.keys().any(|name| name.starts_with(needed)), "{title}: {body}");
    }
    // A gate that failed would be quick too.
    assert!(plain.receipts("call").iter().all(|receipt| receipt["verdict"] == "ALLOW"));
}

fn many_rules(count: usize) -> String {
    let rule = |n| {
        format!(
            "[[contract]]\nid = \"team{n}\"\nfamilies = [\"command\"]\n\
             [[contract.constraint]]\nid = \"rule\"\notherwise = \"BLOCK\"\nreason = \"Not {n}\"\n\
             holds = '!tool.runs.exists(run, run.program == \"tool{n}\" && \"--force\" in run.args)'\n"
        )
    };
    (0..count).map(rule).collect()
}

fn with_history() {
    let (call, with) = (bash("git status"), |policy: &str| {
        Sandbox::with_policy(&format!("mode = \"enforce\"\n{policy}"))
    });
    let long_session = with("");
    let mut filler = Entrant::new("filler", &long_session, &hook(), &call);
    (0..10_000).for_each(|_| filler.run());
    let homes = [
        ("1,000 receipts", generated(with(""), 1000)),
        ("1,000,000 receipts", generated(with(""), 1_000_000)),
        ("a session of 10,000 calls", long_session),
        ("500 more rules", with(&many_rules(500))),
        ("every pack", with("packs = [\"guard\", \"infra\", \"self\", \"trust\", \"evidence\"]\n")),
    ];
    let mut entrants = vec![Entrant::new("/bin/true", &homes[0].1, &words("/bin/true"), &call)];
    entrants.extend(homes.iter().map(|(name, home)| Entrant::new(name, home, &hook(), &call)));
    race("git status, with more behind it", entrants);
    println!("\nThe peak memory of the same");
    homes.iter().for_each(|(name, home)| print_peak(name, home, &call));
}

fn generated(sandbox: Sandbox, receipts: u64) -> Sandbox {
    // Each call comes with an outcome.
    let generator = Generator::new(receipts / 2).policy(sandbox.read(".tallygate/policy.toml"));
    generator.write(&sandbox.home.join(".tallygate")).unwrap();
    sandbox
}

fn main() {
    beside_peers();
    with_history();
}
