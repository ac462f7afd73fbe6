//! The subjects of a call and the session's evidence, and the `[evidence]` table.

use serde::Serialize;
use serde_json::json;
use tallygate_core::Answer;
use tallygate_core::evidence::Held;

use super::{Entry, Library};
use crate::decide::Scope;
use crate::evidence::{Needs, Tables};
use crate::expr::{Outcome, Type, Value};
use crate::format::Key;
use crate::format::Shape::{List, Name, Several, Table, Text};

const SUBJECTS: Type = Type::record("subject").list();

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library {
    entries: &[
        Entry::field("tool.dependencies", SUBJECTS, "With the evidence pack: the packages that the call adds or pins anew", |scope, _| needed(scope, |needs| needs.dependencies())),
        Entry::field("tool.imports", SUBJECTS, "With the evidence pack: the packages that it newly imports, and that the project lacks", |scope, _| needed(scope, |needs| needs.imports())),
        Entry::field("tool.sensitive", Type::record("file").list(), "With the evidence pack: the sensitive files that it edits", |scope, _| needed(scope, |needs| needs.sensitive())),
        Entry::field("tool.unnamed_dependencies", Type::TEXT.list(), "With the evidence pack: the dependency changes that cannot be read", |scope, _| needed(scope, |needs| needs.unreadable())),
        Entry::field("session.evidence", Type::TEXT.list(), "With the evidence pack: what the session has evidence for, such as `npm:zod` and `docs:next`", |scope, _| Ok(Value::list_of(scope.ask::<Held>(scope.unit.layer.as_str())?))),
        Entry::member("subject.name", Type::TEXT, "The package"),
        Entry::member("subject.ecosystem", Type::TEXT, "`npm`, `jsr`, `python`, `conda`, `cargo`, `go`, `gem`, `composer`, `nuget` or `brew`"),
        Entry::member("subject.covered", Type::BOOL, "Whether the session holds evidence for it or its family"),
        Entry::member("subject.remedy", Type::TEXT, "The command that looks it up, if it is not covered"),
        Entry::member("file.path", Type::TEXT, "Its path from the project"),
        Entry::member("file.class", Type::TEXT, "`schema`, `auth`, `billing`, `deployment`, or one of the policy's"),
        Entry::member("file.subjects", Type::TEXT.list(), "The packages that it imports and the vendors that its path names"),
        Entry::member("file.covered", Type::BOOL, "Whether one subject is covered; with no subjects, whether there is any evidence"),
        Entry::member("file.remedy", Type::TEXT, "A lookup that would cover it"),
    ],
    tables: &[Key::optional("evidence", Table(&[EVIDENCE]), "Additions to the evidence pack's tables")],
};

#[rustfmt::skip]
const EVIDENCE: &[Key] = &[
    Key::optional("registries", Table(&[ECOSYSTEMS]), "The addresses of registries, whose page for a package vouches for it; one may end in /NAME"),
    Key::optional("package_docs", Table(&[ECOSYSTEMS]), "Sites with a page of docs for each package, which vouches for it"),
    Key::optional("family", List(&Table(&[FAMILY, ECOSYSTEMS])), "Official docs, and the packages for which they vouch; a name may end in *"),
    Key::optional("sensitive", List(&Table(&[SENSITIVE])), "Files whose edits need evidence"),
    Key::optional("exempt", Several(&Text), "Globs that the `sensitive` rows of the same file leave out; a later one that starts with ! takes back"),
];

#[rustfmt::skip]
const ECOSYSTEMS: &[Key] = &[
    Key::optional("npm", Several(&Text), "For npm, pnpm, yarn, bun and Deno"),
    Key::optional("jsr", Several(&Text), "For JSR"),
    Key::optional("python", Several(&Text), "For pip, pipx, uv, Poetry, PDM and Pipenv"),
    Key::optional("conda", Several(&Text), "For conda, mamba and micromamba"),
    Key::optional("cargo", Several(&Text), "For Cargo"),
    Key::optional("go", Several(&Text), "For Go"),
    Key::optional("gem", Several(&Text), "For RubyGems and Bundler"),
    Key::optional("composer", Several(&Text), "For Composer"),
    Key::optional("nuget", Several(&Text), "For .NET"),
    Key::optional("brew", Several(&Text), "For Homebrew"),
];

#[rustfmt::skip]
const FAMILY: &[Key] = &[
    Key::required("name", Name, "A new family, or a built-in one to add to"),
    Key::optional("sites", Several(&Text), "Its official sites: each a host, with a path if only part of it counts"),
    Key::optional("servers", Several(&Text), "The names of its vendor's tool servers"),
];

#[rustfmt::skip]
const SENSITIVE: &[Key] = &[
    Key::required("class", Name, "A new class, or a built-in one to add to"),
    Key::optional("paths", Several(&Text), "Globs: for a file's name, or with a slash for its path from the project"),
    Key::optional("vendors", Several(&Name), "Families that are subjects where a path names them"),
];

fn needed<'a, T: Serialize>(
    scope: &mut Scope<'a>,
    find: fn(&mut Needs<'_>) -> Answer<Vec<T>>,
) -> Outcome<'a> {
    let Some(tables) = Tables::of(scope.policy, scope.unit)? else { return Ok(json!([]).into()) };
    let found = find(&mut Needs::of(&tables, scope))?;
    Ok(json!(found).into())
}
