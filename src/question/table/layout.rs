//! Telling a table's data from its title and header.
//!
//! A row is passed over only if it can't be a damaged row of data. Any other is kept, so that
//! reading it gives an error.

use std::collections::BTreeMap;

use super::cell;
use super::rows::FilledRow;
use crate::error::{Result, refuse};

pub(super) struct Layout<'a> {
    pub header: Option<&'a FilledRow>,
    /// Whether the header starts above the second column, as R writes it.
    pub header_is_short: bool,
    /// The rows of words from the first that could be a header down to the data.
    pub headings: &'a [FilledRow],
    pub body: &'a [FilledRow],
}

pub(super) fn find(rows: &[FilledRow], separator: char) -> Result<Layout<'_>> {
    let Some((numbers, width)) = usual_row(rows) else {
        return match rows {
            [] => refuse!("the table is empty"),
            [header] => Ok(Layout {
                header: Some(header),
                header_is_short: false,
                headings: rows,
                body: &[],
            }),
            [.., last] => refuse!("line {}: no row up to here holds a number", last.line),
        };
    };
    let could_be_data = |row: &FilledRow| match count_numeric(row) {
        0 => false,
        count => row.width() == width || 2 * count > row.width() || cell::is_numeric(row.cell(0)),
    };
    let is_data = |row: &FilledRow| count_numeric(row) >= numbers && could_be_data(row);
    let first = rows.iter().position(is_data).unwrap_or(0);
    let header_is_short = rows[first].is_labelled;
    let fits =
        |row: &FilledRow| (width..=rows[first].padded_width.max(width)).contains(&row.width());
    let is_header = |row: &FilledRow| {
        let is_units = row.cells().all(|cell| cell.starts_with(['(', '[']));
        let fits = fits(row) || header_is_short && row.width() + 1 == width;
        fits && count_numeric(row) == 0 && !is_units
    };
    let header = rows[..first].iter().rposition(is_header).or_else(|| {
        let top = rows.iter().position(could_be_data)?;
        numbers_columns(&rows[top], rows.get(top + 1)?).then_some(top)
    });
    let below = &rows[header.map_or(0, |header| header + 1)..];
    let (above, body) = below.split_at(below.iter().position(could_be_data).unwrap_or(0));
    if let (None, Some(title), Some(data)) = (header, above.last(), body.first()) {
        let names = title.width();
        let lacks_index = names + 1 == width && counts_rows(body);
        if names > 1 && !fits(title) && (separator != ' ' || lacks_index) {
            refuse!(
                "line {}: {names} names for the {} cells of line {}; name each column, or put `# ` \
                 before a title",
                title.line,
                data.width(),
                data.line
            );
        }
    }
    let words = &rows[..rows.len() - body.len()];
    let top = words.iter().position(is_header).or(header).unwrap_or(words.len());
    let header = header.map(|header| &rows[header]);
    let header_is_short = header.is_some_and(|row| row.width() < width);
    Ok(Layout { header, header_is_short, headings: &words[top..], body })
}

fn count_numeric(row: &FilledRow) -> usize {
    row.cells().filter(|cell| cell::is_numeric(cell)).count()
}

/// The commonest count of numeric cells and of all cells, among rows that have a numeric one.
fn usual_row(rows: &[FilledRow]) -> Option<(usize, usize)> {
    let mut seen = BTreeMap::new();
    for (place, row) in rows.iter().enumerate().filter(|(_, row)| count_numeric(row) > 0).take(1000)
    {
        let (times, last) = seen.entry((count_numeric(row), row.width())).or_insert((0, 0));
        (*times, *last) = (*times + 1, place);
    }
    seen.into_iter().max_by_key(|&(_, times_then_last)| times_then_last).map(|(kind, _)| kind)
}

/// Whether `row` is `,0,1,…`, which pandas writes above an index and columns without names.
fn numbers_columns(row: &FilledRow, next: &FilledRow) -> bool {
    let counts = row.cells().skip(1).zip(0..).all(|(cell, n)| cell.parse() == Ok(n));
    counts && row.cell(0).is_empty() && !next.cell(0).is_empty()
}

/// Whether the first column is 1, 2, 3, ….
fn counts_rows(body: &[FilledRow]) -> bool {
    body.iter().zip(1..).all(|(row, n)| row.cell(0).parse() == Ok(n))
}
