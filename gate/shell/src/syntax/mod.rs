//! Bash's grammar. The parser takes time in proportion to its input and a bounded stack.

mod commands;
mod compound;
mod cursor;
mod escapes;
mod expansions;
mod heredoc;
mod layout;
mod outline;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

use cursor::Parser;
pub(crate) use escapes::{closed_by, unescape};
pub use layout::{Layout, Spelled, WrittenText};
pub use outline::outline;

/// Parses `source`. After a fault, the list holds the commands before it, which a shell may run.
pub(crate) fn parse(source: &str) -> (List, Option<Fault>) {
    let mut list = List::new();
    let fault = Parser::new(source, 0).script(&mut list).err();
    (list, fault)
}

/// Why a source was not read to its end.
#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    Syntax(String),
    /// A line ends in a redirect without its file. Every shell gives up there, whereas another fault
    /// may be grammar that only this parser lacks.
    Fatal(String),
    TooDeep,
}

pub(crate) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub(crate) struct Chain {
    pub(crate) first: Pipeline,
    pub(crate) rest: Vec<(Join, Pipeline)>,
    pub(crate) background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Join {
    And,
    Or,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) negated: bool,
    pub(crate) commands: Vec<Command>,
}

#[derive(Debug)]
pub(crate) struct Command {
    pub(crate) body: Body,
    pub(crate) redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub(crate) enum Body {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Subshell(List),
    Group(List),
    If {
        arms: Vec<(List, List)>,
        otherwise: List,
    },
    /// `while`, `until`, and `for ((…))`.
    Loop {
        condition: List,
        body: List,
    },
    /// `for` and `select`. Without words it goes through the positional parameters.
    For {
        name: String,
        words: Option<Vec<Word>>,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, List)>,
    },
    /// `[[ … ]]` and `(( … ))`: words that are expanded, and no more.
    Test(Vec<Word>),
    Function {
        name: String,
        body: Rc<Command>,
    },
}

#[derive(Debug)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) subscript: Option<Word>,
    pub(crate) appends: bool,
    pub(crate) value: Word,
}

#[derive(Debug)]
pub(crate) struct Redirect {
    /// The descriptor in front of the operator, as written.
    pub(crate) descriptor: String,
    pub(crate) op: &'static str,
    pub(crate) operand: Operand,
}

impl Redirect {
    /// The operator with its descriptor, as runs list it.
    pub(crate) fn operator(&self) -> String {
        [self.descriptor.as_str(), if self.op == "<<-" { "<<" } else { self.op }].concat()
    }
}

#[derive(Debug)]
pub(crate) enum Operand {
    Word(Word),
    /// Filled in when the parser comes to the end of the line.
    Heredoc(Rc<OnceCell<Word>>),
}

pub(crate) type Word = Vec<Part>;

#[derive(Debug)]
pub(crate) enum Part {
    /// Text in which globs, braces and `~` are active.
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Box<Parameter>,
        quoted: bool,
    },
    /// `$(…)` and backticks.
    Substitution {
        list: List,
        quoted: bool,
    },
    /// `<(…)` and `>(…)`.
    Process(List),
    Arithmetic(Word),
    /// The `(…)` of an array assignment.
    Array(Vec<Word>),
}

/// `$name`, or `${name[subscript]<operator>operand}`.
#[derive(Debug, Default)]
pub(crate) struct Parameter {
    /// `#` for a length and `!` for indirection.
    pub(crate) prefix: Option<char>,
    pub(crate) name: String,
    pub(crate) subscript: Option<Word>,
    pub(crate) operator: &'static str,
    pub(crate) operand: Word,
}

/// The word's text, if it has no quotes or expansions.
pub(crate) fn bare(word: &[Part]) -> Option<&str> {
    match word {
        [Part::Bare(text)] => Some(text),
        _ => None,
    }
}

/// The length of the variable name that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}
