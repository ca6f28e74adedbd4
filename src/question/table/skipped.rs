//! Lines that are not read as data. Each that could be a row gets an error or a notice.

use super::cell;
use super::layout::Layout;
use super::rows::{self, FilledRow};
use crate::error::{Result, quote, refuse};

/// The most lines that a notice names.
const NAMED_LINES: usize = 5;

/// Looks at the lines that start with `#`, in a table of `width` cells whose first row is `first`.
///
/// Spreadsheets write errors such as `#WERT!` and `#####`, so a line that is shaped like a row is a
/// comment only if a space or a number follows the `#`. Returns a notice of such rows.
pub(super) fn check_comments(
    text: &str,
    separator: char,
    width: usize,
    first: Option<&FilledRow>,
) -> Result<Option<String>> {
    let holds_number = |column| first.is_none_or(|row| cell::is_number(row.cell(column)));
    let as_row = |line: &str| {
        let has_room = separator == ' ' || line.matches(separator).count() + 1 >= width;
        let row = has_room.then(|| rows::split_line(line, separator)).flatten()?;
        let is_value = |k| cell::is_number(row.cell(k)) || cell::is_failed_formula(row.cell(k));
        let fits = (row.width()..=row.padded_width).contains(&width)
            && (1..width).all(|k| is_value(k) || row.cell(k).is_empty() || !holds_number(k));
        // Spreadsheets pad a comment with empty cells, so some cell must show that this is a row.
        let is_row = width == 1 || (1..width).any(is_value) || cell::is_loud_failure(row.cell(0));
        (fits && is_row).then_some(row)
    };
    let mut commented_out = Vec::new();
    for (number, line, comment) in rows::comment_lines(text) {
        let is_spaced =
            comment.chars().next().is_none_or(|c| c == ' ' || c.is_whitespace() && c != separator);
        let uncommented = as_row(comment);
        let starts_with_number =
            uncommented.as_ref().is_some_and(|row| cell::is_number(row.cell(0)));
        if starts_with_number
            || (is_spaced && uncommented.is_some() && width > 1 && !holds_number(0))
        {
            commented_out.push(number);
        } else if let Some(row) = as_row(line).filter(|_| !is_spaced) {
            refuse!(
                "line {number}: {} is not a number; correct the cell, or start a comment with `# `",
                quote(row.cell(0))
            );
        }
    }
    Ok(name_lines(&commented_out).map(|lines| format!("skipped {lines}, commented out with `#`")))
}

/// Looks at the rows of words above the data. Returns a notice where there is more than a header.
pub(super) fn check_words(layout: &Layout) -> Result<Option<String>> {
    let Layout { headings, body, .. } = layout;
    for (place, row) in headings.iter().enumerate() {
        // A header may well name columns `yes` and `no`, which under a header are values.
        let is_stand_in = |cell: &&str| match place {
            0 => cell::is_truth_value(cell),
            _ => cell::is_stand_in(cell),
        };
        let is_read =
            |k: usize| place == 0 || body.first().is_none_or(|r| cell::is_number(r.cell(k)));
        let cells = row.cells().enumerate().filter(|&(k, cell)| is_read(k) && !cell.is_empty());
        let cells: Vec<_> = cells.map(|(_, cell)| cell).collect();
        if let Some(first) = cells.first().filter(|_| cells.iter().all(is_stand_in)) {
            refuse!(
                "line {}: {} is not a number; correct the row, or if it is not data, put `# ` before it",
                row.line,
                quote(first)
            );
        }
    }
    let lines: Vec<_> = headings.iter().skip(1).map(|row| row.line).collect();
    Ok(name_lines(&lines).map(|lines| {
        format!("skipped {lines}, taken for units or names under line {}", headings[0].line)
    }))
}

/// `line 3`, or `line 3, line 8 and 2 more`. `None` for no lines.
fn name_lines(lines: &[usize]) -> Option<String> {
    let named: Vec<_> = lines.iter().take(NAMED_LINES).map(|line| format!("line {line}")).collect();
    match lines.len() {
        0 => None,
        1..=NAMED_LINES => Some(named.join(", ")),
        count => Some(format!("{} and {} more", named.join(", "), count - NAMED_LINES)),
    }
}
