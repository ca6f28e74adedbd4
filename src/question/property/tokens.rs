//! Cutting VNN-LIB text into words and brackets.

use crate::error::{Error, Result, quote, refuse};

/// The most brackets that a formula, or an expression within it, may nest.
pub(super) const MAX_DEPTH: usize = 256;

pub(super) struct Tokens<'a> {
    text: &'a str,
    rest: &'a str,
    /// The text from the last token on.
    latest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text, latest: text }
    }

    /// Skips white space and comments, and shows the token after them: a round bracket, a word,
    /// or a whole list such as `[0, 2]`.
    pub fn peek(&mut self) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with(';') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let end = if self.rest.starts_with('[') {
            self.rest.find([']', ')']).map(|end| end + 1)
        } else {
            self.rest.find(|c: char| c.is_whitespace() || matches!(c, '(' | ')' | '[' | ';'))
        };
        self.rest.get(..end.unwrap_or(self.rest.len()).max(1))
    }

    pub fn take(&mut self) -> Result<&'a str> {
        let cut_short = || Error::input("the file ends inside brackets; is a `)` missing?");
        let token = self.peek().ok_or_else(cut_short)?;
        (self.latest, self.rest) = (self.rest, &self.rest[token.len()..]);
        Ok(token)
    }

    pub fn expect(&mut self, wanted: &str) -> Result<()> {
        match self.take()? {
            token if token == wanted => Ok(()),
            token => refuse!("expected `{wanted}`, but found {}", quote(token)),
        }
    }

    /// Skips all up to the next round bracket.
    pub fn skip_words(&mut self) -> Result<()> {
        while !matches!(self.peek(), Some("(" | ")")) {
            self.take()?;
        }
        Ok(())
    }

    /// A shape or an index, as in `[0, 2]`.
    pub fn list(&mut self) -> Result<Vec<usize>> {
        let token = self.take()?;
        let items = token.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let numbers = items.and_then(|items| {
            items.trim().split_terminator(',').map(|item| item.trim().parse().ok()).collect()
        });
        let Some(numbers) = numbers else {
            refuse!("expected a list such as `[0, 2]`, but found {}", quote(token));
        };
        Ok(numbers)
    }

    /// Prefixes `error` with the place of the last token.
    pub fn blame(&self, error: Error) -> Error {
        let before = &self.text[..self.text.len() - self.latest.len()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        error.at(format_args!("line {}, column {column}", before.matches('\n').count() + 1))
    }
}
