//! A scratch home with a git project in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Ran;

/// A variable under which the gate asks git, and does not read the repository's files itself.
pub const ONLY_GIT_ANSWERS: (&str, &str) = ("GIT_NO_REPLACE_OBJECTS", "1");

/// The built program called `name`. `cargo test --workspace` builds them all before any test runs.
/// `TALLYGATE_PROGRAMS` names a folder with another build, such as the release archive's.
pub fn binary(name: &str) -> PathBuf {
    let built = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let path = std::env::var_os("TALLYGATE_PROGRAMS").map_or_else(built, PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing: build it, or test the whole workspace", path.display());
    path
}

/// A home that holds `project`, a repository with one commit: `README.md` and `src/main.py`.
pub struct Sandbox {
    _folder: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    calls: AtomicU64,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("tallygate-test-").unwrap();
        let home = folder.path().canonicalize().unwrap();
        let sandbox =
            Self { _folder: folder, project: home.join("project"), home, calls: 0.into() };
        sandbox.write("project/README.md", "# demo\n");
        sandbox.write("project/src/main.py", "print('hello')\n");
        sandbox.git(&["init", "-q", "-b", "main"]);
        sandbox.commit();
        sandbox
    }

    /// A sandbox whose user policy is `policy`.
    pub fn with_policy(policy: &str) -> Self {
        let sandbox = Self::new();
        sandbox.set_policy(policy);
        sandbox
    }

    pub fn enforcing() -> Self {
        Self::with_policy("mode = \"enforce\"\n")
    }

    pub fn set_policy(&self, policy: &str) {
        self.write(".tallygate/policy.toml", policy);
    }

    /// Writes a file, named from the home, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Reads a file, named from the home.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap()
    }

    pub fn store(&self) -> PathBuf {
        self.home.join(".tallygate/receipts")
    }

    /// Keeps the log from being written, and returns what mends it.
    pub fn jam_log(&self) -> impl FnOnce() + use<> {
        // Permissions do not bind root, so a folder takes the lock file's place.
        let lock = self.store().join("lock");
        let _ = fs::remove_file(&lock);
        fs::create_dir(&lock).unwrap();
        || fs::remove_dir(lock).unwrap()
    }

    /// Runs git in the project.
    pub fn git(&self, args: &[&str]) -> Ran {
        let identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"];
        Ran::of(self.program(Path::new("git")).args(identity).args(args), b"").exits(0)
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "-m", "Save"]);
    }

    /// Any program, started in the project with this home and nothing of the user's environment.
    pub fn program(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", &self.home).env("USER", "dev");
        command.env("TALLYGATE_ETC", self.home.join("etc"));
        command.current_dir(if self.project.exists() { &self.project } else { &self.home });
        command
    }

    /// One of Tallygate's programs, not yet started.
    pub fn command(&self, name: &str) -> Command {
        self.program(&binary(name))
    }

    /// Runs one of Tallygate's programs.
    pub fn run(&self, name: &str, args: &[&str]) -> Ran {
        Ran::of(self.command(name).args(args), b"")
    }

    pub fn tallygate(&self, args: &[&str]) -> Ran {
        self.run("tallygate", args)
    }

    /// The `PreToolUse` event that Claude Code would send, with a fresh call id.
    pub fn event(&self, tool: &str, input: Value) -> Value {
        json!({
            "session_id": "session-1",
            "cwd": self.project,
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": tool,
            "tool_input": input,
            "tool_use_id": format!("toolu_{}", self.calls.fetch_add(1, Ordering::Relaxed)),
        })
    }

    pub fn hook(&self, event: &Value) -> Ran {
        self.hook_bytes(event.to_string().as_bytes())
    }

    pub fn hook_bytes(&self, stdin: &[u8]) -> Ran {
        Ran::of(self.command("tallygate").arg("hook"), stdin)
    }

    /// Has the hook judge one call.
    pub fn call(&self, tool: &str, input: Value) -> Ran {
        self.hook(&self.event(tool, input))
    }

    /// Has the hook judge a shell command. It is never run.
    pub fn bash(&self, command: &str) -> Ran {
        self.call("Bash", json!({ "command": command }))
    }

    /// The chain's lines of one kind, in order.
    pub fn receipts(&self, kind: &str) -> Vec<Value> {
        self.lines(".receipts.jsonl").filter(|receipt| receipt["kind"] == kind).collect()
    }

    /// Every stored body, in order.
    pub fn bodies(&self) -> Vec<Value> {
        self.lines(".bodies.jsonl").collect()
    }

    /// Checks that every call on record replays to its verdict.
    #[track_caller]
    pub fn replays_identically(&self) {
        let replayed = self.tallygate(&["replay", "--format", "json"]).exits(0).json();
        assert_eq!(replayed["identical"], self.receipts("call").len(), "{replayed}");
    }

    fn lines(&self, suffix: &str) -> impl Iterator<Item = Value> {
        let entries = fs::read_dir(self.store()).into_iter().flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| file.to_string_lossy().ends_with(suffix));
        files.sort();
        files.into_iter().flat_map(|file| {
            let text = fs::read_to_string(file).unwrap();
            text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<_>>()
        })
    }
}
