//! An expression's tokens as a tree.

use std::ops::Range;

use super::lex::{self, SyntaxError, Token};
use super::node::Operator;

const MAX_CHARACTERS: usize = 4096;
const MAX_DEPTH: usize = 64;

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[Operator]; 3] = {
    use Operator::*;
    [
        &[Equal, Unequal, Less, AtMost, Greater, AtLeast, In],
        &[Add, Subtract],
        &[Multiply, Divide, Remainder],
    ]
};

pub(super) struct Expr<'t> {
    pub(super) form: Form<'t>,
    pub(super) bytes: Range<usize>,
    depth: usize,
}

/// A name with the bytes at which it stands.
pub(super) type Name<'t> = (&'t str, Range<usize>);

pub(super) enum Form<'t> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Name(&'t str),
    List(Vec<Expr<'t>>),
    Member(Box<Expr<'t>>, Name<'t>),
    Index(Box<[Expr<'t>; 2]>),
    /// A method's receiver is its first argument.
    Call(Name<'t>, Vec<Expr<'t>>),
    Not(Box<Expr<'t>>),
    Negate(Box<Expr<'t>>),
    Binary(Operator, Box<[Expr<'t>; 2]>),
    And(Vec<Expr<'t>>),
    Or(Vec<Expr<'t>>),
    Choice(Box<[Expr<'t>; 3]>),
}

type Parsed<T> = Result<T, SyntaxError>;

/// Parses `text[part]`. Positions count from the start of `text`.
pub(super) fn parse(text: &str, part: Range<usize>) -> Parsed<Expr<'_>> {
    if text[part.clone()].chars().count() > MAX_CHARACTERS {
        let message = format!("an expression may have at most {MAX_CHARACTERS} characters");
        let help = "move lists to [constants] and parts to [define]";
        return Err(SyntaxError::new(part, message).help(Some(help)));
    }
    let mut tokens = lex::tokens(&text[..part.end], part.start)?;
    tokens.reverse();
    let mut parser = Parser { text, tokens, end: part.start, nesting: 0 };
    let expr = parser.expression()?;
    if parser.peek() == &Token::End { Ok(expr) } else { Err(parser.unexpected("an operator")) }
}

struct Parser<'t> {
    text: &'t str,
    /// The next token is the last.
    tokens: Vec<(Token<'t>, Range<usize>)>,
    /// Where the token that was taken last ends.
    end: usize,
    nesting: usize,
}

impl<'t> Parser<'t> {
    fn expression(&mut self) -> Parsed<Expr<'t>> {
        self.nested(|parser| {
            let start = parser.next_bytes().start;
            let condition = parser.either()?;
            if !parser.eat("?") {
                return Ok(condition);
            }
            let then = parser.either()?;
            parser.expect(":")?;
            let otherwise = parser.expression()?;
            parser.node(start, Form::Choice(Box::new([condition, then, otherwise])))
        })
    }

    fn either(&mut self) -> Parsed<Expr<'t>> {
        self.chain("||", Form::Or, |parser| {
            parser.chain("&&", Form::And, |parser| parser.binary(0))
        })
    }

    fn chain(
        &mut self,
        sign: &str,
        form: fn(Vec<Expr<'t>>) -> Form<'t>,
        operand: fn(&mut Self) -> Parsed<Expr<'t>>,
    ) -> Parsed<Expr<'t>> {
        let start = self.next_bytes().start;
        let mut operands = vec![operand(self)?];
        while self.eat(sign) {
            operands.push(operand(self)?);
        }
        match <[_; 1]>::try_from(operands) {
            Ok([only]) => Ok(only),
            Err(operands) => self.node(start, form(operands)),
        }
    }

    fn binary(&mut self, level: usize) -> Parsed<Expr<'t>> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let start = self.next_bytes().start;
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator.sign())) {
            let right = self.binary(level + 1)?;
            left = self.node(start, Form::Binary(*operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr<'t>> {
        let start = self.next_bytes().start;
        let form = match self.peek() {
            Token::Sign("!") => Form::Not,
            Token::Sign("-") => Form::Negate,
            _ => return self.postfix(),
        };
        self.take();
        let operand = self.nested(Self::unary)?;
        self.node(start, form(Box::new(operand)))
    }

    fn postfix(&mut self) -> Parsed<Expr<'t>> {
        let start = self.next_bytes().start;
        let mut expr = self.primary()?;
        loop {
            let form = if self.eat(".") {
                let Token::Name(name) = *self.peek() else { return Err(self.unexpected("a name")) };
                let name = (name, self.take().1);
                match self.eat("(") {
                    true => Form::Call(name, self.list(vec![expr], ")")?),
                    false => Form::Member(Box::new(expr), name),
                }
            } else if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                Form::Index(Box::new([expr, index]))
            } else {
                return Ok(expr);
            };
            expr = self.node(start, form)?;
        }
    }

    fn primary(&mut self) -> Parsed<Expr<'t>> {
        let (token, bytes) = self.take();
        let form = match token {
            Token::Int(number) => Form::Int(number),
            Token::Float(number) => Form::Float(number),
            Token::Text(text) => Form::Text(text),
            Token::Name("null") => Form::Null,
            Token::Name(word @ ("true" | "false")) => Form::Bool(word == "true"),
            Token::Name(name) if self.eat("(") => {
                Form::Call((name, bytes.clone()), self.list(Vec::new(), ")")?)
            }
            Token::Name(name) if name != "not" => Form::Name(name),
            Token::Sign("[") => Form::List(self.list(Vec::new(), "]")?),
            Token::Sign("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                return Ok(inner);
            }
            other => {
                self.tokens.push((other, bytes));
                return Err(self.unexpected("a value"));
            }
        };
        self.node(bytes.start, form)
    }

    fn list(&mut self, mut items: Vec<Expr<'t>>, close: &str) -> Parsed<Vec<Expr<'t>>> {
        while !self.eat(close) {
            items.push(self.expression()?);
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(items)
    }

    fn node(&self, start: usize, form: Form<'t>) -> Parsed<Expr<'t>> {
        let children: &[Expr<'t>] = match &form {
            Form::List(all) | Form::Call(_, all) | Form::And(all) | Form::Or(all) => all,
            Form::Member(one, _) | Form::Not(one) | Form::Negate(one) => std::slice::from_ref(one),
            Form::Index(two) | Form::Binary(_, two) => &two[..],
            Form::Choice(three) => &three[..],
            _ => &[],
        };
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let bytes = start..self.end;
        if depth > MAX_DEPTH { Err(too_deep(bytes)) } else { Ok(Expr { form, bytes, depth }) }
    }

    fn nested(&mut self, inner: fn(&mut Self) -> Parsed<Expr<'t>>) -> Parsed<Expr<'t>> {
        if self.nesting == MAX_DEPTH {
            return Err(too_deep(self.next_bytes()));
        }
        self.nesting += 1;
        let expr = inner(self);
        self.nesting -= 1;
        expr
    }

    fn peek(&self) -> &Token<'t> {
        self.tokens.last().map_or(&Token::End, |(token, _)| token)
    }

    fn next_bytes(&self) -> Range<usize> {
        self.tokens.last().map_or(self.end..self.end, |(_, bytes)| bytes.clone())
    }

    fn take(&mut self) -> (Token<'t>, Range<usize>) {
        let taken = self.tokens.pop().unwrap_or((Token::End, self.end..self.end));
        self.end = taken.1.end;
        taken
    }

    fn eat(&mut self, sign: &str) -> bool {
        let found = matches!(self.peek(), Token::Sign(next) | Token::Name(next) if *next == sign);
        if found {
            self.take();
        }
        found
    }

    fn expect(&mut self, sign: &str) -> Parsed<()> {
        if self.eat(sign) { Ok(()) } else { Err(self.unexpected(&format!("`{sign}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> SyntaxError {
        let bytes = self.next_bytes();
        let found = &self.text[bytes.clone()];
        let message = match found {
            "" => format!("expected {wanted}, but the expression ends"),
            found => format!("expected {wanted}, but found `{found}`"),
        };
        SyntaxError::new(bytes, message).help(match found.to_lowercase().as_str() {
            "and" => Some("write `&&`"),
            "or" => Some("write `||`"),
            "not" => Some("write `!x`, or `!(x in list)`"),
            _ => None,
        })
    }
}

fn too_deep(bytes: Range<usize>) -> SyntaxError {
    SyntaxError::new(bytes, format!("an expression may be at most {MAX_DEPTH} levels deep"))
}
