//! The grammar of expressions, by recursive descent.
//!
//! ```text
//! sum     = product { ("+" | "-") product }
//! product = factor { ("*" | "/") factor }
//! factor  = ("+" | "-") factor | atom [ "^" factor ]
//! atom    = number | name | name "(" sum { "," sum } ")" | "(" sum ")"
//! ```

use std::fmt::Display;

use super::tape::{Node, Subexpression, Tape, TapeWriter};
use super::token::{Kind, Token};
use crate::error::{Error, Result, quote, refuse};
use crate::number::Real;
use crate::number::enclosure::{Function, Operator, size};

const MAX_NESTING: usize = 256;
const MAX_BYTES: usize = 1 << 20;
/// The most bits of all literals together, as exact fractions.
const MAX_LITERAL_BITS: usize = 1 << 24;
const MAX_INPUTS: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Callee {
    One(Function),
    Many(Operator),
}

const CALLEES: [(&str, Callee); 19] = [
    ("abs", Callee::One(Function::Abs)),
    ("min", Callee::Many(Operator::Min)),
    ("max", Callee::Many(Operator::Max)),
    ("sqrt", Callee::One(Function::Sqrt)),
    ("exp", Callee::One(Function::Exp)),
    ("exp2", Callee::One(Function::Exp2)),
    ("expm1", Callee::One(Function::Expm1)),
    ("log", Callee::One(Function::Log)),
    ("log2", Callee::One(Function::Log2)),
    ("log1p", Callee::One(Function::Log1p)),
    ("sin", Callee::One(Function::Sin)),
    ("cos", Callee::One(Function::Cos)),
    ("tan", Callee::One(Function::Tan)),
    ("atan", Callee::One(Function::Atan)),
    ("sinh", Callee::One(Function::Sinh)),
    ("cosh", Callee::One(Function::Cosh)),
    ("tanh", Callee::One(Function::Tanh)),
    ("erf", Callee::One(Function::Erf)),
    ("sigmoid", Callee::One(Function::Sigmoid)),
];

/// Names that people know from elsewhere, each with the spelling that an error suggests.
const SPELLINGS: [(&[&str], &str); 20] = [
    (&["ln"], "log"),
    (&["log10"], "log(x)/log(10)"),
    (&["arctan"], "atan"),
    (&["fabs", "|"], "abs(x)"),
    (&["minimum", "fmin"], "min"),
    (&["maximum", "fmax"], "max"),
    (&["pow", "power"], "x^y"),
    (&["relu"], "max(x, 0)"),
    (&["logistic", "expit"], "sigmoid"),
    (&["silu", "swish"], "x*sigmoid(x)"),
    (&["gelu"], "x*(1 + erf(x/sqrt(2)))/2"),
    (&["softplus"], "log1p(exp(x))"),
    (&["erfc"], "1 - erf(x)"),
    (&["xy"], "x*y"),
    (&["π"], "pi"),
    (&["×", "·"], "*"),
    (&["÷"], "/"),
    (&["√"], "sqrt(x)"),
    (&["²"], "^2"),
    (&["³"], "^3"),
];

pub(super) fn parse(text: &str) -> Result<Tape> {
    if text.trim().is_empty() {
        refuse!("the expression is empty; write one such as `sin(3*x)*y`");
    }
    if text.len() > MAX_BYTES {
        refuse!("the expression is longer than {MAX_BYTES} bytes; shorten it");
    }
    let next = Token::read(text, 0);
    let mut parser = Parser {
        text,
        last: next,
        next,
        depth: 0,
        literal_bits: 0,
        builder: TapeWriter::default(),
    };
    let result = parser.sum()?;
    if parser.next.kind != Kind::End {
        return Err(parser.expected_operator());
    }
    Ok(parser.builder.finish(result))
}

struct Parser<'a> {
    text: &'a str,
    last: Token<'a>,
    next: Token<'a>,
    depth: usize,
    literal_bits: usize,
    builder: TapeWriter,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Token<'a> {
        (self.last, self.next) = (self.next, Token::read(self.text, self.next.end()));
        self.last
    }

    fn take(&mut self, sign: char) -> bool {
        let found = self.next.kind == Kind::Sign(sign);
        if found {
            self.advance();
        }
        found
    }

    /// All recursion passes through here, so that limiting the nesting keeps the stack small.
    fn nested(&mut self, rule: fn(&mut Self) -> Result<Subexpression>) -> Result<Subexpression> {
        if self.depth == MAX_NESTING {
            let cause =
                format!("more than {MAX_NESTING} levels of nesting; flatten the expression");
            return Err(self.error(self.last, cause));
        }
        self.depth += 1;
        let term = rule(self);
        self.depth -= 1;
        term
    }

    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        rule: fn(&mut Self) -> Result<Subexpression>,
    ) -> Result<Subexpression> {
        let mut left = rule(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|&(sign, _)| self.take(sign)) {
            let right = rule(self)?;
            left = self.builder.binary(operator, left, right);
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Subexpression> {
        self.chain([('+', Operator::Add), ('-', Operator::Sub)], Self::product)
    }

    fn product(&mut self) -> Result<Subexpression> {
        self.chain([('*', Operator::Mul), ('/', Operator::Div)], Self::factor)
    }

    fn factor(&mut self) -> Result<Subexpression> {
        if self.take('+') {
            return self.nested(Self::factor);
        }
        if self.take('-') {
            let operand = self.nested(Self::factor)?;
            return Ok(self.builder.unary(Function::Neg, operand));
        }
        let base = self.atom()?;
        if !self.take('^') {
            return Ok(base);
        }
        let exponent = self.nested(Self::factor)?;
        Ok(self.builder.binary(Operator::Pow, base, exponent))
    }

    fn atom(&mut self) -> Result<Subexpression> {
        let token = self.advance();
        match token.kind {
            Kind::Number => self.literal(token),
            Kind::Name => match callee(token.text) {
                Some(callee) => self.call(token, callee),
                None => self.name(token),
            },
            Kind::Sign('(') => {
                let inner = self.nested(Self::sum)?;
                self.close(token).map(|()| inner)
            }
            Kind::Sign(_) | Kind::End => Err(self.expected_operand(token)),
        }
    }

    fn literal(&mut self, token: Token) -> Result<Subexpression> {
        let real: Real = token.text.parse().map_err(|cause| self.error(token, cause))?;
        let number = real.to_rational();
        self.literal_bits += size(&number);
        if self.literal_bits > MAX_LITERAL_BITS {
            let cause = format!("the numbers take over {MAX_LITERAL_BITS} bits; use shorter ones");
            return Err(self.error(token, cause));
        }
        Ok(Subexpression::Constant(number))
    }

    fn name(&mut self, token: Token) -> Result<Subexpression> {
        match leaf(token.text) {
            Some(Node::Input(MAX_INPUTS..)) => {
                Err(self.error(token, format!("the last possible input is x{}", MAX_INPUTS - 1)))
            }
            Some(node) => Ok(self.builder.leaf(node)),
            None if token.text == "e" => Ok(Subexpression::Euler),
            None => Err(self.unknown_name(token)),
        }
    }

    fn call(&mut self, name: Token, callee: Callee) -> Result<Subexpression> {
        let open = self.next;
        let misuse = |parser: &Self| {
            let (needs, example) = match callee {
                Callee::One(_) => ("one argument", "x"),
                Callee::Many(_) => ("two or more arguments", "x, y"),
            };
            let text = name.text;
            parser.error(name, format!("`{text}` takes {needs}, as in `{text}({example})`"))
        };
        if !self.take('(') {
            return Err(misuse(self));
        }
        let mut result = self.nested(Self::sum)?;
        match (callee, self.next.kind) {
            (Callee::One(_), Kind::Sign(',')) | (Callee::Many(_), Kind::Sign(')')) => {
                return Err(misuse(self));
            }
            (Callee::One(function), _) => result = self.builder.unary(function, result),
            (Callee::Many(operator), _) => {
                while self.take(',') {
                    let argument = self.nested(Self::sum)?;
                    result = self.builder.binary(operator, result, argument);
                }
            }
        }
        self.close(open).map(|()| result)
    }

    fn close(&mut self, open: Token) -> Result<()> {
        match self.next.kind {
            Kind::Sign(')') => {
                self.advance();
                Ok(())
            }
            Kind::End => Err(self.error(open, "this `(` is never closed; add a `)`")),
            _ => Err(self.expected_operator()),
        }
    }

    fn expected_operand(&self, token: Token) -> Error {
        let cause = match (token.kind, spelling(token.text)) {
            (Kind::End, _) => "the expression ends where a number or a name should follow".into(),
            (_, Some(right)) => format!("{} is not known; write `{right}`", quote(token.text)),
            _ => format!("expected a number, a name or `(`, but found {}", quote(token.text)),
        };
        self.error(token, cause)
    }

    fn expected_operator(&self) -> Error {
        let (last, next) = (self.last.text, self.next.text);
        let cause = match (self.next.kind, spelling(next)) {
            (Kind::Number | Kind::Name | Kind::Sign('('), _) => {
                format!(
                    "an operator is missing; to multiply, write {}",
                    quote(&format!("{last}*{next}"))
                )
            }
            (_, Some(right)) => format!("{} is not known; write `{right}`", quote(next)),
            (Kind::Sign(')'), _) => "this `)` closes nothing; remove it, or add a `(`".into(),
            (Kind::Sign(','), _) => {
                "a comma belongs only in `min` or `max`; write decimals as `0.5`".into()
            }
            (Kind::Sign('['), _) => "`[` is not known; the inputs are written x0, x1, …".into(),
            (Kind::Sign('='), _) => "`=` is not known; give only the right-hand side".into(),
            _ => format!("expected one of + - * / ^, but found {}", quote(next)),
        };
        self.error(self.next, cause)
    }

    fn unknown_name(&self, token: Token) -> Error {
        let plain = token.text.to_ascii_lowercase().replace('_', "");
        let known = plain == "e" || leaf(&plain).is_some() || callee(&plain).is_some();
        let fix = match spelling(&plain).or(known.then_some(&plain)) {
            Some(right) => format!("write {}", quote(right)),
            None if self.next.kind == Kind::Sign('(') => {
                format!("the functions are {}", CALLEES.map(|(name, _)| name).join(", "))
            }
            None => "the inputs are x, y, z or x0, x1, …, and the constants are pi and e".into(),
        };
        self.error(token, format!("unknown name {}; {fix}", quote(token.text)))
    }

    fn error(&self, token: Token, cause: impl Display) -> Error {
        const CONTEXT: usize = 30;
        let before = self.text[..token.start].chars().count();
        let skipped = before.saturating_sub(CONTEXT);
        let shown: String = self.text.chars().skip(skipped).collect();
        let shown = quote(&if skipped > 0 { format!("…{shown}") } else { shown });
        Error::input(format!("character {} of {shown}: {cause}", before + 1))
    }
}

fn callee(name: &str) -> Option<Callee> {
    CALLEES.iter().find(|(known, _)| *known == name).map(|&(_, callee)| callee)
}

fn leaf(name: &str) -> Option<Node> {
    match name {
        "x" => Some(Node::Input(0)),
        "y" => Some(Node::Input(1)),
        "z" => Some(Node::Input(2)),
        "pi" => Some(Node::Pi),
        _ => name.strip_prefix('x')?.parse().ok().map(Node::Input),
    }
}

fn spelling<'a>(written: &str) -> Option<&'a str> {
    SPELLINGS.iter().find(|(wrong, _)| wrong.contains(&written)).map(|&(_, right)| right)
}
