//! `fleet setup`: the managed hooks, the trusted keys and the timers, in one command.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tallygate_core::release::{Beside, SyncStatus};
use tallygate_core::text;
use tallygate_engine::internal::managed_policy_enforces;
use tallygate_hosts::Host;
use tallygate_hosts::managed::{Content, MARK, Machine, Os, Plan, Step, Wanted};
use tallygate_hosts::wiring::{own_path, read_text};
use tallygate_receipts::PublicKey;
use tallygate_view::files::read_if_there;

use super::timers::{self, Job};
use crate::output::{FormatFlag, say, say_json, warn};

/// The keys whose releases the machine takes, from its root.
const TRUSTED_KEYS: &str = "etc/tallygate/trusted.keys";

/// Set a machine up for device management: managed hooks, the trusted keys, and the timers
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sudo tallygate fleet setup s3://audit/agents --trust release.pub\n  \
                        tallygate fleet setup s3://audit/agents --trust release.pub --root staging \
                        --os macos --program /usr/local/bin/tallygate\n  \
                        sudo tallygate fleet setup --undo\n\n\
                        Every other setting is kept, and running it again changes nothing. \
                        It starts no service."
)]
pub(super) struct Args {
    /// Where releases come from and receipts go: s3://BUCKET/PREFIX, or a folder
    #[arg(required_unless_present = "undo")]
    url: Option<String>,
    /// The public keys that may sign a release
    #[arg(long, value_name = "FILE", required_unless_present = "undo")]
    trust: Option<PathBuf>,
    /// Write into this staging folder, as if it were the machine's root
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(help = format!("Any of {}; several with commas [default: all]", manageable_hosts().map(Host::name).collect::<Vec<_>>().join(", ")))]
    host: Vec<Host>,
    /// The name that decides whether the machine takes a candidate [default: its host name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Let sync install a policy that names programs to run
    #[arg(long)]
    allow_programs: bool,
    /// Have sync refuse any release below this serial
    #[arg(long, value_name = "N")]
    min_serial: Option<u64>,
    /// Also ship commands, paths and names, to this place [default: bodies/ under URL]
    #[arg(long, value_name = "URL")]
    bodies: Option<Option<String>>,
    /// Where `tallygate` is on the machine [default: this program]
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// The machine's system: linux or macos
    #[arg(long, default_value_t = Os::THIS)]
    os: Os,
    /// Take out what the set-up added, and the synced policy
    #[arg(long, conflicts_with_all = [
        "url", "trust", "host", "machine", "allow_programs", "min_serial", "bodies", "program",
    ])]
    undo: bool,
    /// Show the files as they would be, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatFlag,
}

/// What a run changes, and what is left to the administrator.
struct Outcome {
    plan: Plan,
    warnings: Vec<String>,
    /// The commands that start or stop the timers now: root's, then each user's.
    commands: Option<[String; 2]>,
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let root = std::path::absolute(&args.root).context("cannot find the folder of --root")?;
    ensure!(root.is_dir() || !root.exists(), "{} is not a folder", root.display());
    let machine = Machine::at(&root);
    // A sync that ran meanwhile could put back what this run has changed.
    let lock = File::open(Beside::Lock.of(&machine.policy_file())).ok();
    lock.iter().try_for_each(File::lock).context("cannot wait for the running sync")?;

    let outcome = match (&args.url, &args.trust) {
        (Some(url), Some(trust)) => args.set_up(url, trust, &root),
        _ => undo(&machine),
    };
    let outcome = outcome.context("nothing was changed")?;
    if !args.dry_run {
        outcome.plan.apply()?;
    }
    if args.format.is_json() {
        outcome.print_json(args);
    } else {
        outcome.print(args);
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn set_up(&self, url: &str, trust: &Path, root: &Path) -> Result<Outcome> {
        ensure!(
            self.os == Os::THIS || is_staging(root),
            "this machine does not run {}. Name a staging folder with --root",
            self.os
        );
        let (machine, mut warnings) = (Machine::at(root), Vec::new());
        let (url, program) = (place(url, root)?, self.program(root, &mut warnings)?);
        let mut files = vec![(TRUSTED_KEYS.into(), Content::Text(trusted_keys(trust, root)?))];
        files.extend(Job::Sync.files(self.os, &self.sync_command(&program, &url)?));
        files.extend(Job::Ship.files(self.os, &self.ship_command(&program, &url, root)?));
        let enforces = managed_policy_enforces(&machine.policy_file()).unwrap_or_else(|error| {
            warnings.push(format!(
                "{}. Until it loads, a hook that dies stops its call",
                error.summary()
            ));
            true
        });
        let hosts =
            if self.host.is_empty() { manageable_hosts().collect() } else { self.host.clone() };
        let wanted = Wanted { os: self.os, hosts, program: program.into(), enforces, files };
        let commands = Some(timers::start_commands(self.os));
        Ok(Outcome { plan: machine.set_up(&wanted)?, warnings, commands })
    }

    /// The path of `tallygate` on the machine.
    fn program(&self, root: &Path, warnings: &mut Vec<String>) -> Result<String> {
        let here = self.program.clone().map_or_else(own_path, Ok)?;
        let program = on_the_machine(&here, root)?;
        ensure!(
            program.ends_with("/tallygate"),
            "--program must be the path of a file called tallygate, not {program}"
        );
        // systemd starts no program whose path holds one of these.
        ensure!(
            self.os != Os::Linux || !program.contains(['"', '\'', '\\']),
            "the program's path may hold no quote or backslash: {program}"
        );
        if is_staging(root) {
            warnings.extend(self.program.is_none().then(|| {
                format!(
                    "the files name {program}. If the machines have it elsewhere, use --program"
                )
            }));
            return Ok(program);
        }
        for file in [here.clone(), here.with_file_name("tallygate-report")] {
            ensure!(file.is_file(), "{} is missing. Install it first", file.display());
            let Some(weak) = not_only_roots(&file) else { continue };
            let risk = format!(
                "root would run {}, but another account can change {}",
                file.display(),
                weak.display()
            );
            ensure!(
                self.program.is_some(),
                "{risk}. Install it where only root can write, or insist with --program"
            );
            warnings.push(risk);
        }
        Ok(program)
    }

    fn sync_command(&self, program: &str, url: &str) -> Result<Vec<String>> {
        let keys = format!("/{TRUSTED_KEYS}");
        let mut words =
            Vec::from([program, "fleet", "sync", url, "--trust", &keys].map(String::from));
        if let Some(name) = &self.machine {
            ensure!(
                !name.trim().is_empty() && !name.starts_with('-'),
                "--machine needs a name, and one that does not start with a hyphen"
            );
            words.extend(["--machine".into(), on_one_line(name)?.into()]);
        }
        words.extend(self.allow_programs.then(|| "--allow-programs".into()));
        words.extend(self.min_serial.iter().flat_map(|n| ["--min-serial".into(), n.to_string()]));
        Ok(words)
    }

    fn ship_command(&self, program: &str, url: &str, root: &Path) -> Result<Vec<String>> {
        let mut words = Vec::from([program, "report", "ship", url].map(String::from));
        if let Some(bodies) = &self.bodies {
            words.push("--bodies".into());
            words.extend(bodies.as_deref().map(|url| place(url, root)).transpose()?);
        }
        Ok(words)
    }
}

fn manageable_hosts() -> impl Iterator<Item = Host> {
    Host::ALL.iter().copied().filter(|host| host.has_managed_settings())
}

fn undo(machine: &Machine) -> Result<Outcome> {
    let policy = machine.policy_file();
    let earlier = read_if_there(&Beside::Replaced.of(&policy))?;
    let earlier = earlier.map(|bytes| Content::Text(text::decode(&bytes).0));
    let mut of_sync = Vec::new();
    // A policy that sync did not install is somebody's own work, and so is the one that it replaced.
    if has_synced(&policy)? {
        of_sync.push(Step { path: policy.clone(), content: earlier });
    }
    of_sync.extend(Beside::ALL.map(|file| Step { path: file.of(&policy), content: None }));
    let commands = machine.os()?.map(timers::stop_commands);
    Ok(Outcome { plan: machine.undo(of_sync)?, warnings: Vec::new(), commands })
}

fn has_synced(policy: &Path) -> Result<bool> {
    let Some(status) = read_if_there(&Beside::Status.of(policy))? else { return Ok(false) };
    let only_refused = |it: SyncStatus| it.installed.is_none() && it.installing.is_none();
    Ok(!serde_json::from_slice(&status).is_ok_and(only_refused))
}

fn is_staging(root: &Path) -> bool {
    root.canonicalize().map_or(true, |root| root != Path::new("/"))
}

/// A bucket's URL as it is, or a folder as the machine names it.
fn place(url: &str, root: &Path) -> Result<String> {
    let scheme = url.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest));
    match scheme.as_ref().map(|(scheme, rest)| (scheme.as_str(), rest.chars().next())) {
        None if !url.trim().is_empty() && !url.to_lowercase().starts_with("s3:") => {
            on_the_machine(url.as_ref(), root)
        }
        Some(("s3", Some(first))) if first != '/' => Ok(on_one_line(url)?.to_owned()),
        Some(("file", Some('/'))) => Ok(on_one_line(url)?.to_owned()),
        _ => bail!("cannot use `{url}`: expected s3://BUCKET/PREFIX, file:///FOLDER or a folder"),
    }
}

/// The absolute path that `path` has on the machine, where there is no staging folder.
fn on_the_machine(path: &Path, root: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let spellings = [Some(root.to_owned()), root.canonicalize().ok()];
    let within = spellings.iter().flatten().find_map(|root| path.strip_prefix(root).ok());
    let path = Path::new("/").join(within.unwrap_or(&path));
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(on_one_line(text)?.to_owned())
}

/// A line break would end a unit's line, and XML has no spelling for most control characters.
fn on_one_line(word: &str) -> Result<&str> {
    ensure!(!word.contains(char::is_control), "{word:?} holds a control character");
    Ok(word)
}

/// The first of a program's file and folders that an account other than root can change.
fn not_only_roots(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    let is_weak = |path: &&Path| {
        let may_write = |found: fs::Metadata| {
            let group_may = found.mode() & 0o020 != 0 && found.gid() != 0;
            found.uid() != 0 || group_may || found.mode() & 0o002 != 0
        };
        path.metadata().is_ok_and(may_write)
    };
    program.ancestors().chain(real.ancestors()).find(is_weak).map(Path::to_owned)
}

/// The text of the machine's file of trusted keys.
fn trusted_keys(file: &Path, root: &Path) -> Result<String> {
    let keys = PublicKey::read_trusted(file)?;
    if file.canonicalize().ok() == root.join(TRUSTED_KEYS).canonicalize().ok() {
        let text = read_text(file).map(Option::unwrap_or_default);
        return text.with_context(|| format!("cannot read {}", file.display()));
    }
    Ok(keys.iter().fold(format!("# {MARK}\n"), |text, key| format!("{text}{key}\n")))
}

impl Outcome {
    fn print(&self, args: &Args) {
        for Step { path, content } in self.plan.steps() {
            let path = path.display();
            say(match (content, args.dry_run) {
                (Some(Content::Text(text)), true) => {
                    format!("Would write {path}:\n{}", text::plain(text).trim_end())
                }
                (Some(Content::Link(to)), true) => format!("Would link {path} to {}", to.display()),
                (None, true) => format!("Would remove {path}"),
                (Some(_), false) => format!("Wrote {path}"),
                (None, false) => format!("Removed {path}"),
            });
        }
        if self.plan.steps().is_empty() {
            say(if args.undo { "Nothing to undo." } else { "Already set up: nothing to change." });
        }
        self.warnings.iter().for_each(warn);
        let Some([as_root, as_user]) = self.commands.as_ref().filter(|_| !args.dry_run) else {
            return;
        };
        if args.url.as_ref().is_some_and(|url| url.to_lowercase().starts_with("s3://")) {
            let (sync, ship) = (Job::Sync.credentials(), Job::Ship.credentials());
            say(format_args!("\nThe bucket's credentials go into {sync}\nand {ship}."));
        }
        let verb = if args.undo { "stop" } else { "start" };
        say(format_args!(
            "\nThe timers {verb} at the next restart. To {verb} them now, run on the machine\n\
             as root:\n  {as_root}\nand as each user who is logged in:\n  {as_user}"
        ));
    }

    fn print_json(&self, args: &Args) {
        let paths = |is_written: bool| -> Vec<_> {
            let steps = self.plan.steps().iter().filter(|it| it.content.is_some() == is_written);
            steps.map(|step| step.path.to_string_lossy()).collect()
        };
        let commands = self.commands.as_ref();
        say_json(&json!({
            "ok": true,
            "changed": !self.plan.steps().is_empty(),
            "dry_run": args.dry_run,
            "written": paths(true),
            "removed": paths(false),
            "commands": commands.map(|[root, user]| json!({ "root": root, "user": user })),
            "warnings": self.warnings,
        }));
    }
}
