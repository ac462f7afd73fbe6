//! The programs that a policy may name: the decider and the notifier. Each reads JSON on stdin.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;

const MAX_ANSWER_BYTES: u64 = 64 * 1024;

/// What the program printed, if it ended well within `limit`.
pub(crate) fn run(argv: &[String], input: &Value, limit: Duration) -> Result<Vec<u8>, String> {
    let (program, args) = argv.split_first().ok_or("no program is named")?;
    let mut command = Command::new(program);
    // The hook's own output is its answer to the host, so nothing may leak into it.
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    // Not the agent's folder, where a relative name could find a program that the agent wrote.
    command.current_dir("/").env_remove(crate::store::shared::URL_VARIABLE);
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let child = command.spawn().map_err(|error| format!("{program} did not start: {error}"))?;
    let group = rustix::process::Pid::from_child(&child);

    let (done, finished) = mpsc::channel();
    let input = format!("{input}\n");
    thread::spawn(move || done.send(converse(child, &input)));
    match finished.recv_timeout(limit) {
        Ok(result) => result.map_err(|cause| format!("{program} failed: {cause}")),
        Err(_) => {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
            Err(format!("{program} did not finish in {} s", limit.as_secs()))
        }
    }
}

fn converse(mut child: Child, input: &str) -> Result<Vec<u8>, String> {
    if let Some(mut stdin) = child.stdin.take() {
        // It need not read its input.
        let _ = stdin.write_all(input.as_bytes());
    }
    let mut output = Vec::new();
    let read = child.stdout.take().map(|out| out.take(MAX_ANSWER_BYTES).read_to_end(&mut output));
    let status = child.wait().map_err(|error| error.to_string())?;
    read.transpose().map_err(|error| error.to_string())?;
    if status.success() { Ok(output) } else { Err(status.to_string()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn outcome(argv: &[&str], limit: Duration) -> Result<Vec<u8>, String> {
        run(&argv.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>(), &json!([1]), limit)
    }

    #[test]
    fn only_a_program_that_ends_well_and_in_time_is_heard() {
        let long = Duration::from_secs(30);
        assert_eq!(outcome(&["cat"], long), Ok(b"[1]\n".to_vec()));
        assert_eq!(outcome(&["false"], long), Err("false failed: exit status: 1".into()));
        assert!(outcome(&["no-such-program"], long).unwrap_err().contains("did not start"));
        assert!(outcome(&["sleep", "60"], Duration::ZERO).unwrap_err().contains("did not finish"));
    }
}
