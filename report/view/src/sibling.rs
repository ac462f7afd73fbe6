//! Handing a command over to another of Tallygate's programs, as git does.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::anyhow;

/// The name under which `tallygate-report` is started to carry out a command of `tallygate fleet`.
/// A subcommand of that name would keep it from reporting on a folder called `fleet`.
pub const FLEET: &str = "tallygate-fleet";

/// The same for `tallygate log`, `why`, `policy show` and `policy diff`, when they name a bucket.
pub const SEARCH: &str = "tallygate-search";

/// The same for `tallygate verify`, when it reviews a fleet or a period.
pub const VERIFY: &str = "tallygate-verify";

pub const HOW_TO_INSTALL: &str = "In a checkout of Tallygate, run:\n  ./install.sh";

/// The program of this name beside the running one, or else on `PATH`.
pub fn command(name: &str) -> Command {
    let beside = std::env::current_exe().ok().map(|this| this.with_file_name(name));
    Command::new(beside.filter(|path| path.exists()).unwrap_or(name.into()))
}

/// Has `tallygate-report` run this process's command line under `name`, as [`exec`] does.
pub fn hand_to_report(name: &str) -> anyhow::Error {
    exec(command("tallygate-report").arg0(name).args(std::env::args_os().skip(1)))
}

/// Replaces this process with `sibling`, and returns only if that does not start.
pub fn exec(sibling: &mut Command) -> anyhow::Error {
    let error = sibling.exec();
    let name = sibling.get_program().display();
    match error.kind() {
        ErrorKind::NotFound => anyhow!("{name} is not installed. {HOW_TO_INSTALL}"),
        _ => anyhow!("{name} did not start: {error}"),
    }
}
