//! What a call reaches beyond this machine, and the `[company]` table that limits it.

use serde_json::{Value as Json, json};
use tallygate_core::effects::{Publishing, Run};
use tallygate_core::form::Role;
use tallygate_core::hosts::{self, Contact, UNTOLD};

use super::{Entry, Library};
use crate::decide::Scope;
use crate::document::Item;
use crate::expr::{Outcome, Stop, Type, Value};
use crate::format::Key;
use crate::format::Shape::{Several, Table, Text, Word};
use crate::problem::Flaw;
use crate::routes::ServerName;

/// The name of the pack, of its table and of that table in expressions.
pub(crate) const COMPANY: &str = "company";
const TEXTS: Type = Type::TEXT.list();

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library {
    entries: &[
        Entry::field("tool.hosts", Type::record("host").list(), "The hosts that it names and would contact", contacted),
        Entry::member("host.name", Type::TEXT, "Its name or IP address, in small letters and without a port; `?` if it cannot be told"),
        Entry::member("host.written", Type::TEXT, "The host as the call spells it"),
        Entry::member("host.by", Type::TEXT, "The program or tool that contacts it"),
        Entry::member("host.script", Type::TEXT, "The chain of scripts or recipes through which the call reaches this; empty if it stands in the call itself"),
        Entry::function("fitsHost", &[Type::TEXT, Type::TEXTS], Type::BOOL, "Whether a host's name fits a pattern such as `*.example.com`, in any letter case. It is unknown for `?`",
            fits_host).validating(hosts::validate),
        Entry::field("run.publishes", Type::BOOL, "Whether the program publishes a package, an image or a release. This is unknown if the subcommand is unknown",
            |_, args| publishes(args[0].run()?)),
        Entry::field("tool.server", Type::TEXT, "The MCP server that the call uses; empty if it uses none, and `?` if the server is unknown",
            |scope, _| Ok(server(scope)?.map(|server| server.likeliest().to_owned()).unwrap_or_default().into())),
        Entry::function("usesServer", &[Type::TEXTS], Type::BOOL, "Whether the call's MCP server fits a pattern, as for `like`, however the host spells its name",
            uses_server),
        Entry::optional("company.protected_branches", TEXTS, "The value of this key in the policy's `[company]` table", |scope, _| setting(scope, "protected_branches")),
        Entry::optional("company.network_hosts", TEXTS, "The value of this key in the policy's `[company]` table", |scope, _| setting(scope, "network_hosts")),
        Entry::optional("company.mcp_servers", TEXTS, "The value of this key in the policy's `[company]` table", |scope, _| setting(scope, "mcp_servers")),
        Entry::optional("company.publishing", Type::TEXT, "The value of this key in the policy's `[company]` table", |scope, _| setting(scope, "publishing")),
    ],
    tables: &[Key::optional(COMPANY, Table(&[KEYS]), "What the company pack allows; each rule is silent until its key is set")],
};

#[rustfmt::skip]
const KEYS: &[Key] = &[
    Key::optional("protected_branches", Several(&Text), "The branches that no commit or push may change; * stands for anything"),
    Key::optional("network_hosts", Several(&Text), "The only hosts that a call may name and contact; * stands for anything"),
    Key::optional("mcp_servers", Several(&Text), "The only MCP servers that may be used; * stands for anything"),
    Key::optional("publishing", Word(&["BLOCK", "ESCALATE", "ALLOW"]), "The verdict on publishing a package, an image or a release"),
];

fn setting<'a>(scope: &Scope<'a>, key: &str) -> Outcome<'a> {
    Ok(scope.settings::<Json>(COMPANY)?.map(|table| &table[key]).into())
}

fn contacted<'a>(scope: &mut Scope<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let form = scope.form;
    // Of a call that writes files, a receipt keeps the address only if a rule has read it.
    for key in form.keys(Role::Url).filter(|_| form.may_change_files()) {
        scope.input_field(key.field())?;
    }
    let record = |Contact { host, by, script, .. }: &Contact| json!({ "name": hosts::normal(host), "written": host, "by": by, "script": script });
    Ok(Value::list_of(scope.effects.contacts.iter().map(record)))
}

fn fits_host<'a>(_: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let (host, mut patterns) = (args[0].text()?, args[1].texts()?);
    match patterns.any(|pattern| hosts::fits(pattern, host)) {
        false if host == UNTOLD => Err(Stop::Unknown(vec!["the host that is contacted".into()])),
        fits => Ok(fits.into()),
    }
}

fn publishes<'a>(run: &Run) -> Outcome<'a> {
    match run.publishes {
        Publishing::Perhaps => Err(Stop::Unknown(vec!["whether it publishes".into()])),
        told => Ok((told == Publishing::Yes).into()),
    }
}

/// A host's own tool for resources names the server in an argument, or else asks all of them.
fn server<'a>(scope: &mut Scope<'a>) -> Result<Option<ServerName<'a>>, Stop> {
    let form = scope.form;
    if let Some(server) = ServerName::of_tool(&form.call.tool) {
        return Ok(Some(server));
    }
    for key in form.keys(Role::Server) {
        scope.input_field(key.field())?;
    }
    let named = form.values(Role::Server).find(|value| !value.is_null() && *value != "");
    Ok(named.map(|name| name.as_str().map_or(ServerName::Untold, ServerName::Whole)))
}

fn uses_server<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let Some(server) = server(scope)? else { return Ok(false.into()) };
    match args[0].texts()?.any(|pattern| server.fits(pattern)) {
        false if server == ServerName::Untold => Err(Stop::Unknown(vec!["the MCP server".into()])),
        fits => Ok(fits.into()),
    }
}

/// Finds what would leave a key of the table without effect. `packs` are those that the layer loads.
pub(crate) fn check(policy: &Item, packs: &[&str], flaws: &mut Vec<Flaw>) {
    if let Some(table) = policy.get(COMPANY).filter(|_| !packs.contains(&COMPANY)) {
        let message = "`[company]` stops nothing, since the `company` pack is not loaded";
        let flaw = Flaw::warning(table.key_span, message);
        flaws.push(flaw.help("add \"company\" to `packs`, beside the packs that you use now"));
    }
    for item in policy.list("company.network_hosts") {
        let fault = item.as_text().and_then(|pattern| hosts::validate(pattern).err());
        flaws.extend(fault.map(|fault| Flaw::error(item.span, fault)));
    }
    for item in policy.list("company.protected_branches") {
        if let Some(name) = item.as_text().and_then(|it| it.strip_prefix("refs/heads/")) {
            let flaw = Flaw::error(item.span, "a branch is named without `refs/heads/`");
            flaws.push(flaw.help(format!("write `{name}`")));
        }
    }
}
