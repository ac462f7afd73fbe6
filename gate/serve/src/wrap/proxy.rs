//! Putting the proxy into one entry.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tallygate_engine::Gate;
use tallygate_hosts::wiring::own_path;

use super::document::{Document, Kind, Node, Server};
use super::edit::{Edit, quoted};
use super::remote::{self, TRANSPORT_KEYS, URL_KEYS};
use super::wrapped::{NOTHING, WAS, Wrapped};
use crate::pins::name::marked;

/// The variables by which the proxy finds its policy, unless `--home` tells it.
pub(super) const HOME_VARIABLES: [&str; 2] = ["TALLYGATE_HOME", "HOME"];
const HASH_DIGITS: usize = 6;

/// How a client is to start the proxy.
pub(super) struct Proxy {
    pub(super) program: String,
    home: String,
    is_home_chosen: bool,
}

/// The proxy's arguments, each written as a string of the document.
pub(super) struct Words(Vec<String>);

impl Proxy {
    pub(super) fn of(gate: &Gate, is_home_chosen: bool) -> Result<Self> {
        let text = |path: &Path| {
            let unfit = || format!("settings cannot name {}, which is not UTF-8", path.display());
            path.to_str().map(str::to_owned).with_context(unfit)
        };
        Ok(Self { program: text(&own_path()?)?, home: text(gate.home().dir())?, is_home_chosen })
    }

    /// The edits that put the proxy before `server`, or the reason to leave it alone.
    pub(super) fn wrap(
        &self,
        file: &Path,
        document: &Document<'_>,
        server: &Server<'_>,
    ) -> Result<Vec<Edit>> {
        let entry = server.entry;
        check_wrappable(entry)?;
        let mut words = Words(vec![quoted("mcp")]);
        let name = gated_name(server);
        words.option("--name", &name);
        words.option("--pin-as", &marked(&name, &mark_of(file, server)));
        // An entry's environment must not lead the proxy to another policy.
        let sets =
            |name: &&str| entry.field("env").is_some_and(|it| it.value.field(name).is_some());
        if self.is_home_chosen
            || HOME_VARIABLES.iter().any(sets)
            || entry.field("envFile").is_some()
        {
            words.option("--home", &self.home);
        }
        let mut places = entry.fields().iter();
        let mut next = || places.find(|it| it.name == "command" || URL_KEYS.contains(&&*it.name));
        let place = next().context("it has neither a command nor an address")?;
        ensure!(next().is_none(), "it has more than one command or address");

        let others = match place.name == "command" {
            true => {
                check_local(entry, &place.value)?;
                if entry.field("args").is_none() {
                    words.was("args", NOTHING);
                }
                words.0.extend([quoted("--"), document.written(&place.value).to_owned()]);
                Vec::new()
            }
            false => remote::wrap(document, entry, place, &mut words)?,
        };
        let words = words.0.join(", ");
        let args = match entry.field("args") {
            Some(args) => document.prepend(&args.value, &words),
            None => document.add_field(entry, place, "args", &format!("[{words}]")),
        };
        Ok([vec![Edit::replace(&place.value.span, quoted(&self.program)), args], others].concat())
    }

    /// Points an entry that is wrapped already to this program. One that finds it by `PATH` or by
    /// a variable is meant to.
    pub(super) fn mend(&self, wrapped: &Wrapped<'_>) -> Result<Option<Edit>> {
        let home = wrapped.values("--home").next();
        if self.is_home_chosen && home.map(Path::new) != Some(Path::new(&self.home)) {
            bail!("it is wrapped without this --home; unwrap it first");
        }
        let program = &wrapped.command.value;
        let has_moved = program.text().is_some_and(|it| it.starts_with('/') && it != self.program);
        Ok(has_moved.then(|| Edit::replace(&program.span, quoted(&self.program))))
    }
}

impl Words {
    pub(super) fn option(&mut self, name: &str, value: &str) {
        match value.starts_with('-') {
            true => self.0.push(quoted(&format!("{name}={value}"))),
            false => self.0.extend([quoted(name), quoted(value)]),
        }
    }

    pub(super) fn was(&mut self, key: &str, value: &str) {
        self.option(WAS, &format!("{key}={value}"));
    }
}

fn check_wrappable(entry: &Node) -> Result<()> {
    let fields = entry.fields();
    for (at, field) in fields.iter().enumerate() {
        let name = field.name.as_str();
        ensure!(fields[..at].iter().all(|it| it.name != name), "it has `{name}` twice");
        match (name, &field.value.kind) {
            ("sandboxEnabled", Kind::True) => {
                bail!("it runs in a sandbox, where the proxy could not write receipts")
            }
            ("experimental_environment" | "environment_id", Kind::Text(it)) if it != "local" => {
                bail!("it runs on another machine")
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_local(entry: &Node, command: &Node) -> Result<()> {
    for field in TRANSPORT_KEYS.iter().filter_map(|key| entry.field(key)) {
        let is_stdio = matches!(field.value.text(), Some("stdio" | "local"));
        ensure!(is_stdio, "it has a command, but its `{}` is not stdio", field.name);
    }
    let args = entry.field("args");
    ensure!(args.is_none_or(|args| args.value.items().is_some()), "its `args` is not a list");
    let program = command.text().filter(|it| !it.is_empty());
    let program = program.context("its `command` is not the name of a program")?;
    // Some clients split a command and expand `~` in it. They do neither to an argument.
    ensure!(!program.starts_with('~'), "its command starts with `~`; write the whole path");
    ensure!(
        !program.contains(char::is_whitespace) || Path::new(program).is_file(),
        "its command has spaces and is no file; put the arguments into `args`"
    );
    Ok(())
}

/// The name as hosts write it in `mcp__NAME__tool`. Two servers of one list never get the same.
fn gated_name(server: &Server<'_>) -> String {
    let plain = |name: &str| name.replace(|it: char| !it.is_alphanumeric() && it != '-', "_");
    let name = plain(server.name);
    let mut others = server.list.fields().iter().filter(|other| other.name != server.name);
    if name.is_empty() || name != server.name && others.any(|other| plain(&other.name) == name) {
        return format!("{name}{}", short_hash(server.name.as_bytes()));
    }
    name
}

/// Tells apart the servers that have one name. It is a hash, since a team may share the file.
fn mark_of(file: &Path, server: &Server<'_>) -> String {
    let place = json!([file.to_string_lossy(), server.list_keys, server.project]);
    short_hash(place.to_string().as_bytes())
}

fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..HASH_DIGITS].to_owned()
}
