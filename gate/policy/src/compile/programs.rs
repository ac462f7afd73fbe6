//! The `[[program]]` tables of a policy, which teach its layer what more programs do.

use tallygate_catalogue::BUILT_IN;

use crate::arena::{ArenaWriter, At};
use crate::document::Item;
use crate::format::Key;
use crate::format::Shape::{self, Bool, Count, List, Map, Several, Table, Text, Word};
use crate::problem::Flaw;

pub(crate) const KEY: Key = Key::optional(
    "program",
    List(&Table(&[PROGRAM])),
    "Teaches the gate what a program does with its arguments",
);

const OPERANDS: Shape = Word(&["operands", "first", "after-first", "last", "before-last"]);

#[rustfmt::skip]
const OPTIONS: Shape = Map(&Several(&Word(&[
    "flag", "value", "two-values", "attached", "optional", "harmless", "recursive", "appends", "in-place",
    "replaces-first", "reads", "writes", "deletes", "uploads", "folder", "code", "secret", "user-and-secret",
    "secret-on-input", "package", "extra-packages", "local-package", "allows-fetch",
    "address", "host", "url", "remote", "image", "database", "setting", "ssh-command", "reroutes", "tunnel",
    "socket", "addresses-in-file",
])));

#[rustfmt::skip]
const PROGRAM: &[Key] = &[
    Key::required("name", Several(&Text), "The program's name, without a folder; or a list of them"),
    Key::optional("subcommand_of", Several(&Text), "The earlier or built-in entry whose subcommand this is, such as `git`"),
    Key::optional("reads", OPERANDS, "The operands that it reads"),
    Key::optional("writes", OPERANDS, "The operands that it writes"),
    Key::optional("deletes", OPERANDS, "The operands that it deletes"),
    Key::optional("writing", Word(&["append", "edit", "create", "permissions", "move"]), "How it writes; by default it replaces the file"),
    Key::optional("recursive", Bool, "Whether what lies in a folder is touched too; by default only when it deletes"),
    Key::optional("operands", Word(&["text", "addresses", "uploads"]), "What its operands are, if they are not files"),
    Key::optional("starts", Word(&["operands", "line", "lines", "after-dashes"]), "Where the command that it starts is written"),
    Key::optional("own_operands", Count, "How many operands come before its subcommand or command"),
    Key::optional("remote", Bool, "Whether that command runs on another machine or in a container"),
    Key::optional("options", OPTIONS, "What each option means; a key may name several, parted by spaces"),
    Key::optional("shared_options", OPTIONS, "Options that its subcommands have too"),
    Key::optional("single_dash", Bool, "Whether -abc is one option, and not three"),
    Key::optional("options_first", Bool, "Whether its options end at the first operand"),
    Key::optional("input", Word(&["secret", "user-and-secret"]), "What is piped to it, if that must be redacted"),
    Key::optional("contacts", Several(&Text), "Phrases that say which words name the hosts that it contacts, such as `sync ADDRESS`"),
    Key::optional("publishes", Several(&Text), "Phrases with which it publishes, such as `release !--draft`"),
    Key::optional("ecosystem", Word(&["npm", "python", "cargo", "go", "brew"]), "For the evidence pack: whose packages it manages"),
    Key::optional("packages", Word(&["installs", "runs", "may-fetch", "looks-up", "shows", "searches"]), "For the evidence pack: what it does with the packages that it is given"),
];

/// One catalogue for each file of the layer, so that a trusted project and its user may both have an
/// entry for the same program.
pub(super) fn compile(policy: &Item, arena: &mut ArenaWriter, flaws: &mut Vec<Flaw>) -> Vec<At> {
    let files = policy.list("program").chunk_by(|one, next| one.span.file == next.span.file);
    let compile = |entries: &[Item]| {
        // The format's own check has reported an entry without a name.
        let entries: Vec<&Item> =
            entries.iter().filter(|entry| entry.get("name").is_some()).collect();
        let tables: Vec<_> = entries.iter().map(|entry| entry.to_json()).collect();
        match tallygate_catalogue::compile(&tables, BUILT_IN) {
            Ok(catalogue) => Some(arena.add(&catalogue)),
            Err(fault) => {
                let entry = entries[fault.entry];
                flaws.push(Flaw::error(entry.get(fault.key).unwrap_or(entry).span, fault.message));
                None
            }
        }
    };
    files.filter_map(compile).collect()
}

pub(super) fn digest(policy: &Item) -> String {
    let hash = |entries: &Item| blake3::hash(entries.to_json().to_string().as_bytes());
    policy.get("program").map(|entries| hash(entries).to_hex()[..16].to_owned()).unwrap_or_default()
}
