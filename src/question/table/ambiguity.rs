//! Tables without a header that can be read in two ways. A notice names the way that wasn't taken.

use super::cell;
use super::rows::{self, FilledRow};
use crate::error::quote;

/// pandas names columns `0,1,2` where they have no names.
pub(super) fn numbered_columns(body: &[&FilledRow]) -> Option<String> {
    let (first, others) = body.split_first().filter(|(_, others)| !others.is_empty())?;
    let counts_up = first.cells().zip(0..).all(|(cell, n)| cell == n.to_string());
    // Many a single column starts at 0, but pandas would give that a point like the others.
    let stands_out = first.width() > 1 || others.iter().all(|row| row.cell(0).contains(['.', 'e']));
    (counts_up && stands_out).then(|| {
        format!(
            "line {} was read as data; if it is a header that numbers the columns, as pandas \
             writes, delete it or save with header=False",
            first.line
        )
    })
}

/// Rows such as `0,5` are two whole numbers, or one with a decimal comma.
pub(super) fn decimal_commas(text: &str, body: &[&FilledRow]) -> Option<String> {
    let first = body.first()?;
    let lines = rows::data_lines(text).skip(first.line - 1).map(str::trim);
    let mut filled = lines.filter(|line| !line.is_empty()).peekable();
    let example = *filled.peek()?;
    let is_one_number = |line: &str| line.contains(',') && cell::is_number(line);
    (first.width() == 2 && filled.all(is_one_number)).then(|| {
        format!(
            "{} in line {} was read as two columns; if it is one number with a decimal comma, \
             write decimal points, or end each line with `;`",
            quote(example),
            first.line
        )
    })
}
