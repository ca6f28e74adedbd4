//! What the text of one cell may mean.

use std::borrow::Cow;

/// The cell with a decimal comma, as in `0,5`, made a point.
pub(super) fn with_point(cell: &str) -> Cow<'_, str> {
    match cell.split_once(',') {
        Some((whole, fraction)) if starts_with_digit(fraction) => {
            format!("{whole}.{fraction}").into()
        }
        _ => cell.into(),
    }
}

/// Whether `mark` could be a thousands separator in the cell, as in `12,500`.
pub(super) fn is_grouped(cell: &str, mark: char) -> bool {
    unsigned(cell).split_once(mark).is_some_and(|(head, tail)| {
        let are_digits = head.bytes().chain(tail.bytes()).all(|byte| byte.is_ascii_digit());
        are_digits && (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3
    })
}

/// Whether the cell was perhaps meant as a number: it is one, or a mistyped or missing one.
pub(super) fn is_numeric(cell: &str) -> bool {
    const MISSING: [&str; 8] = ["nan", "inf", "infinity", "na", "n/a", "null", "none", "?"];
    let body = unsigned(cell);
    let is_name = cell.starts_with(char::is_alphabetic) && !cell.contains(['.', ',']);
    let is_mostly_digits = || {
        body.contains(|c: char| c.is_ascii_digit())
            && body.chars().filter(|c| c.is_alphabetic()).count() <= 1
    };
    starts_with_digit(body.trim_start_matches('.'))
        || !is_name && is_mostly_digits()
        || MISSING.iter().any(|word| body.eq_ignore_ascii_case(word))
        || starts_with_failed_formula(cell)
}

/// Whether the text starts with what a spreadsheet writes in place of a value.
pub(super) fn starts_with_failed_formula(text: &str) -> bool {
    let failures = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    failures.iter().any(|failure| text.starts_with(failure))
}

fn unsigned(cell: &str) -> &str {
    cell.trim_start_matches(['+', '-', '\u{2212}'])
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}
