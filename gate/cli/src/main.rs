//! `tallygate`: the hook, and the everyday commands.

mod allow;
mod approvals;
mod audit;
mod commands;
mod evidence;
mod explain;
mod fleet;
mod hook;
mod import;
mod output;
mod policy;
mod sibling;
mod status;
mod switches;
mod trust;
mod wiring;

use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    tallygate_receipts::survive_file_size_limit();
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    // The hook runs before every tool call, so it does not wait for the full parser to be built.
    if let Some((host, gate_home)) = hook::parse_plain(&args) {
        return hook::run(host, gate_home);
    }
    tallygate_view::console::exit_code(commands::run())
}
