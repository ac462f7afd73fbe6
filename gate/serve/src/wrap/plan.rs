//! Working out the change to one settings file, and then making it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use tallygate_hosts::wiring::read_text;

use super::document::{Document, Server, Syntax};
use super::edit::Edit;
use super::proxy::Proxy;
use super::remote::{self, TRANSPORT_KEYS};
use super::wrapped::Wrapped;
use super::{Args, Direction};
use crate::keys::replace;

const BOM: char = '\u{feff}';
/// In this file, an address without a transport is one of SSE.
const CLINE_FILE: &str = "cline_mcp_settings.json";

pub(super) struct Plan {
    /// The file behind any links.
    path: PathBuf,
    old: String,
    new: String,
    pub(super) servers: Vec<Step>,
}

/// What becomes of one server.
#[derive(Serialize)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) project: Option<String>,
    pub(super) result: Fate,
    pub(super) reason: Option<String>,
    pub(super) may_need_sign_in: bool,
    #[serde(skip)]
    edits: Vec<Edit>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fate {
    Wrapped,
    Mended,
    Unwrapped,
    Unchanged,
    /// `--only` or `--except` passed it over.
    Skipped,
    LeftAlone,
}

impl Plan {
    pub(super) fn of(
        file: &Path,
        direction: Direction,
        args: &Args,
        proxy: &Proxy,
    ) -> Result<Self> {
        let old = read_text(file)?.context("there is no such file")?;
        let path = fs::canonicalize(file)?;
        let is_toml = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        let body = old.trim_start_matches(BOM);
        let document = Document::parse(body, if is_toml { Syntax::Toml } else { Syntax::Json })?;
        let servers = document
            .servers()
            .context("it has no list of MCP servers, such as `mcpServers` or `mcp_servers`")?;

        let change = |server: &Server<'_>| {
            Ok(match (direction, Wrapped::of(server.entry, &proxy.program)) {
                _ if !args.chooses(server.name) => (Fate::Skipped, Vec::new()),
                (Direction::Wrap, None) => {
                    let mut keys = TRANSPORT_KEYS.iter().chain(&["command"]);
                    let is_told = keys.any(|key| server.entry.field(key).is_some());
                    ensure!(
                        is_told || !file.ends_with(CLINE_FILE),
                        "it uses the old SSE transport"
                    );
                    (Fate::Wrapped, proxy.wrap(&path, &document, server)?)
                }
                (Direction::Wrap, Some(wrapped)) => match proxy.mend(&wrapped)? {
                    Some(edit) => (Fate::Mended, vec![edit]),
                    None => (Fate::Unchanged, Vec::new()),
                },
                (Direction::Unwrap, Some(wrapped)) => (Fate::Unwrapped, wrapped.undo(&document)?),
                (Direction::Unwrap, None) => (Fate::Unchanged, Vec::new()),
            })
        };
        let mut steps: Vec<Step> =
            servers.iter().map(|it| Step::new(it, document.syntax, change(it))).collect();

        let mut wrapped: Vec<usize> = (0..steps.len()).collect();
        wrapped.retain(|at| steps[*at].result == Fate::Wrapped);
        if !comes_back(&document, &steps, &wrapped, proxy) {
            wrapped.retain(|at| !comes_back(&document, &steps, &[*at], proxy));
            for at in wrapped {
                let cause = anyhow!("it is written in a way that could not be restored");
                steps[at] = Step::new(&servers[at], document.syntax, Err(cause));
            }
        }
        let new = document.edited(steps.iter().flat_map(|step| &step.edits));
        let new = new.filter(|text| Document::parse(text, document.syntax).is_ok());
        let new = old[..old.len() - body.len()].to_owned()
            + &new.context("it is written in a way that cannot be changed safely")?;
        Ok(Self { path, old, new, servers: steps })
    }

    pub(super) fn apply(&self) -> Result<()> {
        if self.new == self.old {
            return Ok(());
        }
        // A running client may have saved its own change since.
        let is_as_read = read_text(&self.path)?.is_some_and(|text| text == self.old);
        ensure!(is_as_read, "another program has just changed it; try again");
        replace(&self.path, &self.new).context("it cannot be changed")
    }
}

impl Step {
    fn new(server: &Server<'_>, syntax: Syntax, change: Result<(Fate, Vec<Edit>)>) -> Self {
        let reason = change.as_ref().err().map(ToString::to_string);
        let (result, edits) = change.unwrap_or((Fate::LeftAlone, Vec::new()));
        Self {
            name: server.name.to_owned(),
            project: server.project.map(str::to_owned),
            may_need_sign_in: result == Fate::Wrapped && remote::may_sign_in(server.entry, syntax),
            result,
            reason,
            edits,
        }
    }
}

/// Whether wrapping the servers at `places` and unwrapping them gives the same text again.
fn comes_back(document: &Document<'_>, steps: &[Step], places: &[usize], proxy: &Proxy) -> bool {
    let round_trip = || {
        let text = document.edited(places.iter().flat_map(|at| &steps[*at].edits))?;
        let changed = Document::parse(&text, document.syntax).ok()?;
        let (servers, mut edits) = (changed.servers()?, Vec::new());
        for at in places {
            edits
                .extend(Wrapped::of(servers.get(*at)?.entry, &proxy.program)?.undo(&changed).ok()?);
        }
        changed.edited(&edits)
    };
    places.is_empty() || round_trip().as_deref() == Some(document.text)
}
