//! Running git without letting a repository run anything, and without waiting for long.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use tallygate_git::Environment;

const MAX_OUTPUT: usize = 32 << 20;

/// The environment variables that could point git at another repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
];

const HARMLESS: [&str; 3] = ["core.fsmonitor=", "core.hooksPath=/dev/null", "protocol.allow=never"];

/// Git, set to work in `root`, and not yet given a subcommand.
pub(super) fn command(root: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(root).args(["--work-tree=.", "--no-optional-locks"]);
    git.args(HARMLESS.iter().flat_map(|setting| ["-c", setting]));
    // A partial clone would fetch what it lacks, through whatever program it names.
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git
}

/// The variables that [`command`] passes on.
pub(super) fn environment() -> Environment {
    std::env::vars_os()
        .filter(|(name, _)| !REPOSITORY_VARIABLES.iter().any(|it| name == it))
        .collect()
}

/// The exit code and output of `git`, unless it cannot start or is not done by `deadline`.
pub(super) fn output(git: &mut Command, deadline: Instant) -> Option<(i32, Vec<u8>)> {
    let piped = git.stdin(Stdio::null()).stderr(Stdio::null()).stdout(Stdio::piped());
    let mut child = piped.process_group(0).spawn().ok()?;
    let mut stdout = child.stdout.take()?;
    let (mut output, mut chunk) = (Vec::new(), [0; 8192]);
    let is_whole = loop {
        let left = deadline.checked_duration_since(Instant::now());
        let Some(Ok(left)) = left.map(Timespec::try_from) else { break false };
        match poll(&mut [PollFd::new(&stdout, PollFlags::IN)], Some(&left)) {
            Ok(0) | Err(Errno::INTR) => continue,
            Ok(_) => {}
            Err(_) => break false,
        }
        match stdout.read(&mut chunk) {
            Ok(0) => break true,
            Ok(length) if output.len() < MAX_OUTPUT => output.extend(&chunk[..length]),
            _ => break false,
        }
    };
    if !is_whole {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let code = child.wait().ok()?.code()?;
    is_whole.then_some((code, output))
}
