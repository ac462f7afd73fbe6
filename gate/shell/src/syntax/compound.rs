//! Groups, conditions, loops and functions.

use std::rc::Rc;

use super::cursor::{Parsed, Parser};
use super::words::Within;
use super::{Body, Chain, Command, List, Part, Pipeline, Word, bare, name_length};

impl Parser<'_> {
    /// The compound command that starts here, if one does.
    pub(super) fn compound(&mut self) -> Parsed<Option<Body>> {
        if let Some(sum) = self.arithmetic("((")? {
            return Ok(Some(Body::Test(vec![vec![sum]])));
        }
        if self.eat("(") {
            return Ok(Some(Body::Subshell(self.list_until(")")?)));
        }
        let keyword = self.keyword();
        let parse = match keyword {
            "{" => |parser: &mut Self| parser.list_until("}").map(Body::Group),
            "if" => Self::conditional,
            "while" | "until" => Self::repeat,
            "for" | "select" => Self::for_each,
            "case" => Self::case,
            "[[" => Self::test,
            "function" => Self::named_function,
            "coproc" => Self::coprocess,
            _ => return Ok(None),
        };
        self.take(keyword.len());
        self.skip_blanks();
        parse(self).map(Some)
    }

    pub(super) fn list_until(&mut self, closer: &str) -> Parsed<List> {
        let list = self.list()?;
        self.close(closer)?;
        Ok(list)
    }

    fn conditional(&mut self) -> Parsed<Body> {
        let mut arms = vec![(self.list_until("then")?, self.list()?)];
        while self.eat_keyword("elif") {
            arms.push((self.list_until("then")?, self.list()?));
        }
        let otherwise = if self.eat_keyword("else") { self.list()? } else { List::new() };
        self.close("fi")?;
        Ok(Body::If { arms, otherwise })
    }

    fn repeat(&mut self) -> Parsed<Body> {
        Ok(Body::Loop { condition: self.list_until("do")?, body: self.list_until("done")? })
    }

    fn for_each(&mut self) -> Parsed<Body> {
        if let Some(sum) = self.arithmetic("((")? {
            let test = Command { body: Body::Test(vec![vec![sum]]), redirects: Vec::new() };
            return Ok(Body::Loop { condition: alone(test), body: self.loop_body()? });
        }
        let name = self.take(name_length(self.rest())).to_owned();
        if name.is_empty() {
            return Err(self.unexpected());
        }
        self.skip_lines()?;
        let mut words = self.eat_keyword("in").then(Vec::new);
        self.skip_blanks();
        while let Some(words) = words.as_mut().filter(|_| self.at_word()) {
            words.push(self.word()?);
            self.skip_blanks();
        }
        Ok(Body::For { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_keyword("{") {
            return self.list_until("}");
        }
        self.close("do")?;
        self.list_until("done")
    }

    fn case(&mut self) -> Parsed<Body> {
        let subject = self.required_word()?;
        self.skip_lines()?;
        self.close("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Body::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = vec![self.required_word()?];
            while self.eat("|") {
                patterns.push(self.required_word()?);
            }
            self.close(")")?;
            arms.push((patterns, self.list()?));
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&")) {
                self.close("esac")?;
                return Ok(Body::Case { subject, arms });
            }
        }
    }

    fn required_word(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        if !self.at_word() {
            return Err(self.unexpected());
        }
        let word = self.word()?;
        self.skip_blanks();
        Ok(word)
    }

    /// Only the words of `[[ … ]]` matter, since only they can start a command.
    fn test(&mut self) -> Parsed<Body> {
        let mut words: Vec<Word> = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(Body::Test(words));
            }
            if matches!(self.peek(), None | Some(b';')) {
                return Err(self.missing("]]"));
            } else if words.last().and_then(|word| bare(word)) == Some("=~") {
                words.push(self.parts(Within::Regex)?);
            } else if self.at_word() {
                words.push(self.word()?);
            } else {
                self.take(1);
            }
        }
    }

    fn named_function(&mut self) -> Parsed<Body> {
        let name = self.required_word()?;
        self.function(bare(&name).ok_or_else(|| self.unexpected())?.to_owned())
    }

    /// What follows a function's name.
    pub(super) fn function(&mut self, name: String) -> Parsed<Body> {
        let start = self.at;
        if self.eat("(") {
            self.skip_blanks();
            if !self.eat(")") {
                self.at = start;
            }
        }
        self.skip_lines()?;
        Ok(Body::Function { name, body: Rc::new(self.nested(Self::command)?) })
    }

    fn coprocess(&mut self) -> Parsed<Body> {
        let start = self.at;
        self.take(name_length(self.rest()));
        self.skip_blanks();
        let was_named = self.peek() == Some(b'(')
            || matches!(self.keyword(), "{" | "if" | "while" | "until" | "for" | "case");
        if !was_named || matches!(self.since(start).trim(), "if" | "while" | "until") {
            self.at = start;
        }
        Ok(Body::Subshell(alone(self.nested(Self::command)?)))
    }

    /// The `(…)` of an array assignment.
    pub(super) fn array(&mut self) -> Parsed<Part> {
        self.take(1);
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if !self.at_word() {
                return self.close(")").map(|()| Part::Array(words));
            }
            words.push(self.nested(Self::word)?);
        }
    }
}

fn alone(command: Command) -> List {
    let first = Pipeline { negated: false, commands: vec![command] };
    vec![Chain { first, rest: Vec::new(), background: false }]
}
