//! `log --follow`.

use std::fs::{self, File};
use std::process::Child;

use tallygate_tests::{Sandbox, eventually};

use super::{bash_in, finish, targets_among};

struct Follower(Child);

impl Follower {
    /// Its stdout and stderr go to the files `out` and `err` in the home.
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let file = |name| File::create(sandbox.home.join(name)).unwrap();
        let mut command = sandbox.command("tallygate");
        command.args(["log", "--follow"]).args(args).stdout(file("out")).stderr(file("err"));
        Self(command.spawn().unwrap())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn calls_that_pass_the_filter_come_once_each_from_before_the_store_exists() {
    let sandbox = Sandbox::new();
    let _follower = Follower::start(&sandbox, &["--program", "make", "--format", "json"]);
    let commands = ["make one", "make two", "make three"];
    for command in commands {
        sandbox.bash("ls");
        sandbox.bash(command);
        eventually(|| sandbox.read("out").contains(command) && sandbox.read("out").ends_with('\n'));
    }
    let lines =
        Vec::from_iter(sandbox.read("out").lines().map(|line| serde_json::from_str(line).unwrap()));
    assert_eq!(targets_among(&lines), commands);
    assert_eq!(sandbox.read("err"), "");
}

#[test]
fn a_story_goes_on_with_outcomes_and_says_when_the_log_is_cut_short() {
    let sandbox = Sandbox::new();
    let event = bash_in(&sandbox, "s1", "make one");
    let _follower = Follower::start(&sandbox, &["--session", "s1"]);
    eventually(|| sandbox.read("out").contains("make one"));
    let chain = sandbox.store().join(format!("{:020}.receipts.jsonl", 0));
    let before = fs::read(&chain).unwrap();
    finish(&sandbox, &event, false);
    eventually(|| sandbox.read("out").contains("Bash failed: the outcome of"));

    fs::write(chain, before).unwrap();
    eventually(|| sandbox.read("err").contains("DOES NOT VERIFY"));
}
