//! What Python or JavaScript tells a database.

use tallygate_catalogue::Reader;
use tallygate_core::effects::Run;
use tallygate_core::text::among;

use super::tokens::Token::{self, Name, Sign, Text};
use crate::programs::sql::{is_in_memory, statements_for};
use crate::walk::Walker;

/// The methods that take SQL.
const EXECUTING: &str = "execute executescript exec_driver_sql exec query run raw prepare sql unsafe executeRaw executeRawUnsafe";

/// Most code names nothing that could lose data, and need not be read.
pub(super) fn may_tell(code: &str) -> bool {
    let words = ["drop", "DROP", "delete", "DELETE", "truncate", "TRUNCATE", "flush"];
    words.iter().any(|word| code.contains(word))
}

impl Walker<'_> {
    /// Lists the statements as a run of their own.
    pub(super) fn tell_databases(&mut self, by: &str, tokens: &[Token]) {
        let opened = tokens.windows(3).filter_map(|three| match three {
            [Name("connect" | "Database" | "DatabaseSync" | "create_engine"), Sign('('), first] => {
                Some(first)
            }
            _ => None,
        });
        let in_memory = |first: &Token| match first {
            Text(database) => is_in_memory(database) || database == "sqlite://",
            other => *other == Sign(')') && tokens.contains(&Name("duckdb")),
        };
        // A constructor may go by any name.
        let opens_memory =
            opened.clone().next().is_some() || tokens.contains(&Text(":memory:".to_owned()));
        if opens_memory && opened.clone().all(in_memory) {
            return;
        }
        let names = |part: &str| {
            tokens.iter().any(|token| match token {
                Name(word) => word.to_ascii_lowercase().contains(part),
                Text(word) => word.starts_with(part),
                Sign(_) => false,
            })
        };
        let mut statements = Vec::new();
        for at in 0..tokens.len() {
            let [Sign('.' | '$'), Name(method), Sign('('), given @ ..] = &tokens[at..] else {
                continue;
            };
            match (*method, given) {
                (
                    _,
                    [Text(sql), ..]
                    | [Sign('\n'), Text(sql), ..]
                    | [Name("text"), Sign('('), Text(sql), ..],
                ) if among(EXECUTING, method) => {
                    let mut told = statements_for(by, Reader::Sql, sql);
                    // A condition may follow in another string.
                    let is_whole = !matches!(given.get(1), Some(Sign('+') | Text(_)))
                        && crate::marks::is_known(sql.split(' ').next_back().unwrap_or_default());
                    told.retain(|it| it.contains(' ') && (is_whole || !it.starts_with("DELETE")));
                    statements.extend(told.into_iter().filter(|it| {
                        among(
                            "DROP DELETE TRUNCATE ALTER",
                            it.split(' ').next().unwrap_or_default(),
                        )
                    }));
                }
                ("drop" | "dropDatabase", [Sign(')'), ..])
                | ("drop_database" | "drop_collection" | "dropCollection", _)
                | (
                    "delete_many" | "deleteMany",
                    [Sign('{'), Sign('}'), Sign(')'), ..] | [Sign(')'), ..],
                ) if names("mongo") || names("prisma") => {
                    statements.push("DROP COLLECTION".to_owned())
                }
                ("drop_all", _) => statements.push("DROP ALL TABLES".to_owned()),
                ("flushall" | "flushdb" | "flushAll" | "flushDb", _) => {
                    statements.push(method.to_uppercase())
                }
                _ => {}
            }
        }
        statements.dedup();
        if !statements.is_empty() {
            let mut run = Run::new(by, Vec::new());
            run.statements = statements;
            self.list_run(run);
        }
    }
}
