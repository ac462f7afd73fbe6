//! What a database client is told to do.

use tallygate_catalogue::{Meaning, Reader};
use tallygate_core::text::among;

use super::statements::{Dialect, statements};
use super::{Started, owned};
use crate::marks;
use crate::touch::Touch;
use crate::walk::{Input, Walker};

impl Walker<'_> {
    pub(super) fn sql(&mut self, started: &Started, reader: Reader) {
        let Started { name, args, invocation, .. } = started;
        let mut sources: Vec<&str> =
            args.values_of(Meaning::Code).chain(invocation.input.text()).collect();
        let mut files: Vec<&str> = args.values_of(Meaning::Reads).collect();
        match (reader, args.operands.as_slice()) {
            (Reader::Sqlite, [database, code @ ..]) => {
                self.read_file(database, &Touch::read(name));
                sources.extend(code);
                let outputs =
                    sources.iter().flat_map(|it| files_after(".output .once .backup .save", it));
                self.touch_all(&outputs.collect::<Vec<_>>(), &Touch::write(name));
            }
            (Reader::Sql, code) if *name == "bq" => sources.extend(code),
            (Reader::Mongo, operands) => {
                files.extend(operands.iter().filter(|it| it.ends_with(".js")))
            }
            _ => {}
        }
        let opens_another = |source: &&str| {
            let source = source.to_ascii_lowercase();
            source.contains("attach") || source.contains(".open")
        };
        if reader == Reader::Sqlite
            && args.operands.first().is_none_or(|database| is_in_memory(database))
            && !sources.iter().any(opens_another)
        {
            return;
        }
        files.extend(sources.iter().flat_map(|source| included_files(source)));
        // What is redirected or piped into a client elsewhere is a file of this machine.
        let mut files = if self.remote { Vec::new() } else { owned(&files) };
        match invocation.input {
            Input::File(file) => files.push(file.clone()),
            Input::Text(text) => files.extend(self.files_behind(text)),
            Input::Inherited => {}
        }
        files.extend(args.values_of(Meaning::Code).flat_map(|code| self.files_behind(code)));
        files.iter().for_each(|file| self.sql_file(name, file, reader));

        let mut all: Vec<String> = Vec::new();
        for source in sources {
            self.charge(source.len());
            all.extend(statements_for(name, reader, source));
        }
        if reader == Reader::Redis {
            all.extend(args.operands.first().map(|command| marks::shown(command).to_uppercase()));
        }
        all.dedup();
        if let Some(run) = self.effects.runs.get_mut(started.run) {
            run.statements = all;
        }
    }
}

/// A file that `mktemp` has just made is as empty.
pub(crate) fn is_in_memory(database: &str) -> bool {
    database.is_empty()
        || database.contains(":memory:")
        || database.contains("mode=memory")
        || database.ends_with("XXXXXX")
}

/// The files that a client is told to read more statements from.
pub(crate) fn included_files(source: &str) -> impl Iterator<Item = &str> {
    files_after(r"\i \ir \include \. .read source SOURCE :r :R", source)
}

/// The files that are given to some of a client's own `commands`.
fn files_after<'a>(commands: &'a str, source: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = source.split(['\n', ';']).filter_map(|line| line.trim().split_once(' '));
    let given = lines.filter(move |(command, _)| among(commands, command));
    given.map(|(_, file)| file.trim().trim_matches(['\'', '"']))
}

pub(crate) fn statements_for(client: &str, reader: Reader, source: &str) -> Vec<String> {
    let source = marks::shown(source);
    match reader {
        Reader::Mongo => {
            let compact: String = source.split_whitespace().collect::<Vec<_>>().join(" ");
            let emptying =
                compact.replace("deleteMany({})", "drop()").replace("remove({})", "drop()");
            statements(&emptying.replace(['.', '('], " ").replace(')', ";"), Dialect::Standard)
        }
        Reader::Redis => statements(&source.replace('\n', ";"), Dialect::Standard),
        _ => {
            let dialect = Dialect::of(client, reader);
            let mut all = statements(&source, dialect);
            // Databases differ on whether a carriage return that stands alone ends a comment.
            if source.split('\r').skip(1).any(|after| !after.starts_with('\n')) {
                all.extend(statements(&source.replace('\r', "\n"), dialect));
            }
            let last =
                |statement: &str| statement.rsplit(' ').next().unwrap_or_default().to_owned();
            let made =
                all.iter().filter_map(|it| it.strip_prefix("CREATE TEMP")?.split_once(" TABLE "));
            let temporary: Vec<String> = made
                .filter_map(|(_, rest)| {
                    rest.trim_start_matches("IF NOT EXISTS ").split(' ').next().map(str::to_owned)
                })
                .collect();
            all.retain(|it| {
                !(it.starts_with("DROP TABLE")
                    && it.trim_start_matches("DROP TABLE ").trim_start_matches("IF EXISTS ")
                        == last(it)
                    && temporary.contains(&last(it)))
            });
            all
        }
    }
}
