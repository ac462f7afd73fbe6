//! `trust`: the content trust table, for people and for scripts.

use std::io::{self, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use serde_json::{Value, json};
use tallygate_engine::trust::{
    self, Authority, MemoryClass, Operation, Provenance, Request, SCHEMA_VERSION, SourceKind,
};
use tallygate_view::page::listing;

use crate::output::{FINDING, FormatFlag, say, say_json};

const MAX_CONTENT_BYTES: u64 = 64 << 20;

/// Ask how far content from a source is trusted (for a project's policy: `policy trust`)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate trust decide web_page use_as_instruction")]
pub(crate) struct Args {
    /// Without one, the kinds of source are listed
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the kinds of source, with their authority and memory class
    #[command(after_help = "Example:\n  tallygate trust sources --format json")]
    Sources,
    /// May this source instruct the agent? Exit 1 if not
    #[command(after_help = "Example:\n  tallygate trust instruct mcp_output")]
    Instruct {
        /// A kind of source or an authority. An unknown name is untrusted
        source: String,
    },
    /// May this be done with content from this source? Exit 1 if not
    #[command(
        after_help = "Example:\n  tallygate trust decide owner_direct store_preference --direct"
    )]
    Decide {
        source: String,
        /// Such as summarize, store_journal or use_as_instruction
        operation: Operation,
        /// The memory class, in the place of the operation's own
        #[arg(long)]
        class: Option<MemoryClass>,
        /// The owner said it in so many words
        #[arg(long)]
        direct: bool,
    },
    /// Print the provenance envelope of the content on stdin, as JSON
    #[command(after_help = "Example:\n  tallygate trust envelope email --channel inbox < mail.txt")]
    Envelope {
        source: String,
        /// Who wrote it
        #[arg(long)]
        actor: Option<String>,
        /// How it arrived
        #[arg(long)]
        channel: Option<String>,
        /// The id of the source that it was taken from
        #[arg(long, value_name = "ID")]
        parent: Option<String>,
    },
}

pub(crate) fn run(Args { command, format }: Args) -> Result<ExitCode> {
    match command.unwrap_or(Command::Sources) {
        Command::Sources => list_sources(format),
        Command::Instruct { source } => {
            let may = trust::may_instruct(&source);
            let text =
                format!("{source} {} instruct the agent", if may { "may" } else { "may not" });
            let fields = json!({
                "schema_version": SCHEMA_VERSION, "source": source, "can_use_as_instruction": may,
            });
            return Ok(answer(may, &text, &fields, format));
        }
        Command::Decide { source, operation, class, direct } => {
            let mut request = Request::new(source, operation);
            (request.memory_class, request.direct_user_statement) = (class, direct);
            let decided = trust::decide(&request);
            let proposed = if decided.must_propose { ", to be proposed first" } else { "" };
            let text = format!("{} (class {}{proposed})", decided.reason, decided.memory_class);
            return Ok(answer(decided.allowed, &text, &json!(decided), format));
        }
        Command::Envelope { source, actor, channel, parent } => {
            let mut origin = Provenance::new(source);
            (origin.actor, origin.channel, origin.parent_source_id) = (actor, channel, parent);
            say_json(&json!(origin.seal(&content()?, Utc::now())));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(yes: bool, text: &str, fields: &Value, format: FormatFlag) -> ExitCode {
    if format.is_json() {
        say_json(fields);
    } else {
        say(text);
    }
    if yes { ExitCode::SUCCESS } else { FINDING.into() }
}

fn content() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_CONTENT_BYTES + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(
        bytes.len() as u64 <= MAX_CONTENT_BYTES,
        "stdin is over {} MiB",
        MAX_CONTENT_BYTES >> 20
    );
    Ok(bytes)
}

fn list_sources(format: FormatFlag) {
    let kinds = SourceKind::ALL.iter().map(|kind| kind.as_str());
    let rows = kinds.map(|kind| (kind, Authority::of(kind), MemoryClass::of(kind)));
    if format.is_json() {
        let sources = rows.map(|(kind, authority, class)| {
            json!({
                "source": kind, "authority": authority, "memory_class": class,
                "can_use_as_instruction": authority.may_instruct(),
            })
        });
        let sources: Vec<Value> = sources.collect();
        return say_json(&json!({ "schema_version": SCHEMA_VERSION, "sources": sources }));
    }
    let cells = rows.map(|(kind, authority, class)| {
        let instructs = if authority.may_instruct() { "yes" } else { "no" };
        [kind, authority.as_str(), class.as_str(), instructs].map(str::to_owned)
    });
    say(listing(
        ["SOURCE", "AUTHORITY", "MEMORY CLASS", "MAY INSTRUCT"],
        &cells.collect::<Vec<_>>(),
    ));
}
