//! Where the statements of SQL end, and which words they have.

use tallygate_catalogue::Reader;
use tallygate_core::text::among;

use crate::syntax::closed_by;

/// Enough of a statement to tell its kind. Whether it has a `WHERE` is kept wherever that stands.
const MAX_WORDS: usize = 12;
/// The bytes that mysql keeps of a delimiter.
const MAX_DELIMITER: usize = 15;
/// The commands of mysql itself, which need no delimiter.
const MYSQL_COMMANDS: &str = "CHARSET CONNECT NOPAGER NOTEE NOWARNING PAGER PRINT PROMPT REHASH \
    SOURCE STATUS SYSTEM TEE USE WARNINGS";
/// The words at which statements of Transact-SQL are told apart.
const VERBS: &str = "ALTER CREATE DELETE DENY DROP GRANT INSERT REVOKE SELECT TRUNCATE UPDATE";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Standard,
    Mysql,
    Sqlite,
    /// SQL Server's, in which nothing need stand between two statements.
    Transact,
}

impl Dialect {
    pub(crate) fn of(client: &str, reader: Reader) -> Self {
        match reader {
            Reader::Mysql => Self::Mysql,
            Reader::Sqlite => Self::Sqlite,
            _ if client == "sqlcmd" => Self::Transact,
            _ => Self::Standard,
        }
    }
}

/// Each statement's words in capitals, without strings and comments. A bracketed part is dropped,
/// unless it is a `DELETE` of its own.
pub(crate) fn statements(sql: &str, dialect: Dialect) -> Vec<String> {
    let (done, words, brackets) = Default::default();
    let mut splitter =
        Splitter { dialect, delimiter: ";", done, words, brackets, ends_with_line: false };
    let mut at = 0;
    while let Some(first) = sql[at..].chars().next() {
        at += splitter.step(&sql[..at], first, &sql[at..]);
    }
    splitter.end();
    splitter.done
}

struct Splitter<'s> {
    dialect: Dialect,
    /// What ends a statement besides a semicolon.
    delimiter: &'s str,
    done: Vec<String>,
    /// The words of the statement so far, and those within each of its open brackets.
    words: Vec<String>,
    brackets: Vec<Vec<String>>,
    ends_with_line: bool,
}

impl<'s> Splitter<'s> {
    /// Reads what `rest` starts with, and gives its length.
    fn step(&mut self, before: &str, first: char, rest: &'s str) -> usize {
        use Dialect::{Mysql, Sqlite, Transact};
        let (dialect, after) = (self.dialect, &rest[first.len_utf8()..]);
        let line = || &rest[..rest.find('\n').unwrap_or(rest.len())];
        let past = |end: &str| after.find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let starts_line = before.is_empty() || before.ends_with('\n');
        match first {
            _ if starts_line && dialect != Mysql && ends_a_batch(line()) => {
                self.end();
                return line().len();
            }
            _ if rest.starts_with(self.delimiter) => {
                self.end();
                return self.delimiter.len();
            }
            ';' => self.end(),
            '\n' if self.ends_with_line => self.end(),
            '-' if after.starts_with('-') => return line().len(),
            '#' if dialect == Mysql || dialect == Sqlite && self.words.is_empty() => {
                return line().len();
            }
            '\\' if after.starts_with(['g', 'G']) => {
                self.end();
                return if dialect == Mysql { 2 } else { line().len() };
            }
            // A client's own commands end with their line.
            '\\' | '.' if self.words.is_empty() => return line().len(),
            ':' if dialect == Transact && starts_line => return line().len(),
            // MySQL runs what stands in such a comment.
            '/' if dialect == Mysql && after.starts_with("*!") => {}
            '/' if after.starts_with('*') => return past("*/"),
            '\'' | '"' | '`' if dialect == Mysql => {
                return 1 + closed_by(after, &rest[..1], true).1;
            }
            '\'' | '"' | '`' => return past(&rest[..1]),
            '[' if dialect == Transact => {
                let length = past("]");
                self.add(rest[..length].replace(|c| !is_in_word(c), "").to_uppercase());
                return length;
            }
            '#' | '@' if dialect == Transact => return 1 + self.temporary_name(after),
            '(' => self.brackets.push(Vec::new()),
            ')' => {
                let words = self.brackets.pop().unwrap_or_default();
                if words.first().is_some_and(|first| first == "DELETE") {
                    self.done.push(words.join(" "));
                }
            }
            _ if first.is_alphabetic() || first == '_' => return self.word(before, rest),
            _ => {}
        }
        first.len_utf8()
    }

    fn word(&mut self, before: &str, rest: &'s str) -> usize {
        let (written, after) = rest.split_at(word_length(rest));
        let word = written.to_uppercase();
        match self.dialect {
            Dialect::Mysql if self.words.is_empty() && word == "DELIMITER" => {
                let line = after.split('\n').next().unwrap_or_default();
                let given = line.split_whitespace().next().unwrap_or_default();
                let given = given.trim_matches(['\'', '"', '`']);
                if !given.is_empty() {
                    self.delimiter = &given[..given.floor_char_boundary(MAX_DELIMITER)];
                }
                return written.len() + line.len();
            }
            Dialect::Mysql if self.words.is_empty() => {
                self.ends_with_line = among(MYSQL_COMMANDS, &word);
            }
            Dialect::Transact if self.starts_another(before, &word, after) => self.end(),
            _ => {}
        }
        if word != "WHERE" || !is_always_true(after) {
            self.add(word);
        }
        written.len()
    }

    /// Whether `word` starts a statement of Transact-SQL, and is no part of the one before it.
    fn starts_another(&self, before: &str, word: &str, after: &str) -> bool {
        let is_verb = among(VERBS, word);
        if !is_verb || !self.brackets.is_empty() || before.trim_end().ends_with([',', '.']) {
            return false;
        }
        let after = after.trim_start();
        let next = after[..word_length(after)].to_uppercase();
        let own = |at: usize| self.words.get(at).map_or("", String::as_str);
        let kind = own(if own(1) == "OR" { 3 } else { 1 });
        // The body of a routine is stored, and does not run.
        let is_stored =
            among("CREATE ALTER", own(0)) && among("PROC PROCEDURE FUNCTION TRIGGER", kind);
        let is_part = match word {
            _ if among("GRANT DENY REVOKE", self.words.last().map_or("", String::as_str)) => true,
            "DROP" => own(0) == "ALTER" && !among("TABLE DATABASE SCHEMA", &next),
            "DELETE" => among("CASCADE SET NO", &next) || ends_with_word(before, "THEN"),
            _ => false,
        };
        !is_stored && !is_part
    }

    /// Reads the name after a `#` or an `@`. Emptying a table of that name alone loses nothing.
    fn temporary_name(&mut self, name: &str) -> usize {
        let (name, after) = name.split_at(word_length(name));
        let is_verb = |word: &String| among("DROP TRUNCATE DELETE TABLE FROM IF EXISTS", word);
        if self.words.len() <= 4
            && self.words.iter().all(is_verb)
            && self.brackets.is_empty()
            && !after.trim_start().starts_with(',')
        {
            self.words.clear();
        }
        self.add(name.to_uppercase());
        name.len()
    }

    fn add(&mut self, word: String) {
        let words = self.brackets.last_mut().unwrap_or(&mut self.words);
        let is_kept = words.len() < MAX_WORDS || matches!(&*word, "WHERE" | "DROP" | "DELETE");
        words.extend(Some(word).filter(|word| is_kept && !word.is_empty()));
    }

    fn end(&mut self) {
        self.done.extend((!self.words.is_empty()).then(|| self.words.join(" ")));
        (self.words, self.brackets, self.ends_with_line) = Default::default();
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_in_word(c)).unwrap_or(text.len())
}

fn ends_with_word(text: &str, word: &str) -> bool {
    text.trim_end()
        .rsplit(|c| !is_in_word(c))
        .next()
        .is_some_and(|it| it.eq_ignore_ascii_case(word))
}

/// Whether the line is `GO`, perhaps with a count, or a slash. Clients then send what they have read.
fn ends_a_batch(line: &str) -> bool {
    let code = line.split("--").next().unwrap_or_default().trim();
    let uncounted = code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
    code == "/" || uncounted.eq_ignore_ascii_case("go")
}

/// Whether the condition that `rest` starts with picks every row.
fn is_always_true(rest: &str) -> bool {
    let start = rest[..rest.floor_char_boundary(24)].split(';').next().unwrap_or_default();
    let condition: String = start.lines().take_while(|line| !ends_a_batch(line)).collect();
    among("1=1 true 1", &condition.replace(char::is_whitespace, "").to_lowercase())
}
