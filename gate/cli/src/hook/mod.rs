//! `hook`: one event in, one answer out. A host lets a call run when its hook crashes or hangs, so
//! the work is done on a watched thread and every way of failing ends in an answer.

mod heap;
mod watched;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use tallygate_core::{Call, Event, GateAction, Mode, Ruling, Verdict};
use tallygate_engine::Gate;
use tallygate_engine::internal::{Options, unread_call};
use tallygate_hosts::{Dialect, Folders, Host, Outline, Reply, read_event, read_outlined_event};
use watched::watched;

use crate::evidence::typed_prompt;

const MAX_EVENT_BYTES: u64 = 32 << 20;
/// Room that is not filled costs nothing, whereas growing copies what has been read.
const USUAL_EVENT_BYTES: usize = 256 << 10;
/// For answering a failure. With the gate's deadline it stays inside the host's 30 s.
const LAST_CHANCE: Duration = Duration::from_secs(6);

/// Answer one hook event from stdin (`init` wires this in)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate hook --host claude-code < event.json\n\n\
                        For Claude Code: ALLOW is silence, ESCALATE is `ask` on stdout, BLOCK is `deny` and exit 2.")]
pub(crate) struct Args {
    #[arg(long, default_value_t, help = format!("One of {}", Host::names()))]
    pub(crate) host: Host,
}

/// Reads the host and the gate's home as `init` writes them. Anything else is left to the full parser.
pub(crate) fn parse_plain(words: &[OsString]) -> Option<(Host, Option<PathBuf>)> {
    let (mut host, mut gate_home) = (Host::default(), None);
    for pair in words.strip_prefix(&[OsString::from("hook")])?.chunks(2) {
        match pair {
            [flag, name] if flag == "--host" => host = name.to_str()?.parse().ok()?,
            [flag, dir] if flag == "--home" => gate_home = Some(dir.into()),
            _ => return None,
        }
    }
    Some((host, gate_home))
}

struct Hook {
    host: Host,
    gate: Gate,
    /// Kept here so that a failure can still be answered in the right form, and recorded.
    received: OnceLock<(Dialect, Option<Event>)>,
}

pub(crate) fn run(host: Host, gate_home: Option<PathBuf>) -> ExitCode {
    // The cause goes into the answer; the default message would be read as part of it.
    std::panic::set_hook(Box::new(|_| {}));
    heap::keep_pages();
    let hook = match crate::wiring::open_gate(gate_home) {
        Ok(gate) => Arc::new(Hook { host, gate, received: OnceLock::new() }),
        Err(error) => return deliver(&stop(Dialect::of(host), &error.to_string())),
    };
    let (first, second) = (hook.clone(), hook.clone());
    let reply = watched(Gate::DEADLINE, move || first.answer()).or_else(|cause| {
        let named = cause.clone();
        watched(LAST_CHANCE, move || second.answer_failure(&cause)).map_err(|_| named)
    });
    let code = deliver(&reply.unwrap_or_else(|cause| stop(hook.dialect(), &cause)));
    // The host waits for the process to end, which frees all of this at once.
    std::mem::forget(hook);
    code
}

impl Hook {
    fn answer(&self) -> Reply {
        let mut stdin = Vec::with_capacity(USUAL_EVENT_BYTES);
        if let Err(error) = io::stdin().take(MAX_EVENT_BYTES + 1).read_to_end(&mut stdin) {
            return self.answer_failure(&format!("the event could not be read: {error}"));
        }
        let project_dir = self.host.project_dir();
        let read = if stdin.len() as u64 > MAX_EVENT_BYTES {
            // The fields that tell an outcome from a call may come last.
            let mut outline = Outline::of(&stdin);
            let _ = io::copy(&mut io::stdin(), &mut outline);
            let cause = format!("it is over {} MiB", MAX_EVENT_BYTES >> 20);
            read_outlined_event(self.host, &outline, cause, Utc::now(), project_dir.as_deref())
        } else {
            read_event(self.host, &stdin, Utc::now(), project_dir.as_deref())
        };
        drop(stdin);
        let mut received = match read {
            Ok(received) => received,
            Err(error) if error.gates_a_call => {
                return self.failed(
                    error.dialect,
                    &unread_call(&error.session),
                    &error.to_string(),
                );
            }
            Err(error) => return error.dialect.notice(&[format!("Tallygate: {error}")]),
        };
        let home = self.gate.home();
        received.complete(&Folders::from_env(home.dir(), home.user_home()));
        if let Some(probe) = &received.probe {
            let failure = self.gate.record_change("doctor", probe).err();
            return received.dialect.notice(failure.map(|error| error.to_string()).as_slice());
        }

        let (transcript, turn) = (received.transcript_path.take(), received.prompt_id.take());
        let sender = received.dialect.host();
        let typed =
            |id: &str| typed_prompt(sender, transcript.as_ref()?.as_ref(), id, turn.as_deref());
        match self.received.get_or_init(|| (received.dialect, received.event)) {
            (dialect, Some(Event::Call(call))) => {
                let mut options = Options::default();
                options.can_ask = dialect.can_ask();
                options.typed = Some(&typed);
                dialect.answer(&self.gate.check_with(call, options))
            }
            (dialect, Some(event)) => dialect.notice(&self.gate.note(event)),
            (dialect, None) => dialect.notice(&[]),
        }
    }

    fn answer_failure(&self, cause: &str) -> Reply {
        match self.received.get() {
            Some((dialect, Some(Event::Call(call)))) => self.failed(*dialect, call, cause),
            Some((dialect, _)) => {
                dialect.notice(&[format!("Tallygate could not record an event: {cause}")])
            }
            None => self.failed(self.dialect(), &unread_call(""), cause),
        }
    }

    fn failed(&self, dialect: Dialect, call: &Call, cause: &str) -> Reply {
        dialect.answer(&self.gate.fail(call, cause, dialect.can_ask()))
    }

    fn dialect(&self) -> Dialect {
        self.received.get().map_or(Dialect::of(self.host), |(dialect, _)| *dialect)
    }
}

/// The answer when not even the mode can be found out.
fn stop(dialect: Dialect, cause: &str) -> Reply {
    let way_out = "The person can run `tallygate doctor` in their own terminal";
    let reason = format!("[gate.error] Tallygate could not decide: {cause}. {way_out}.");
    dialect.answer(&Ruling::new(Verdict::Block, Mode::Enforce, GateAction::Stopped, reason))
}

fn deliver(reply: &Reply) -> ExitCode {
    let _ = io::stderr().write_all(reply.stderr.as_bytes());
    let mut stdout = io::stdout();
    match stdout.write_all(reply.stdout.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => reply.code.into(),
        // An answer that did not arrive would read as consent.
        Err(_) => 2.into(),
    }
}
