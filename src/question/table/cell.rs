//! What the text of one cell may mean.

use std::borrow::Cow;

use crate::number::Real;

/// The cell with a decimal comma, as in `0,5`, made a point.
pub(super) fn with_point(cell: &str) -> Cow<'_, str> {
    match cell.split_once(',') {
        Some((whole, fraction)) if starts_with_digit(fraction) => {
            format!("{whole}.{fraction}").into()
        }
        _ => cell.into(),
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    with_point(cell).parse::<Real>().is_ok()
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

/// Whether the text starts with what a spreadsheet in English writes in place of a value.
pub(super) fn starts_with_failed_formula(text: &str) -> bool {
    let failures = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    failures.iter().any(|failure| text.starts_with(failure))
}

/// Whether the cell has the shape of a spreadsheet's error in any language: `#NV`, `#WERT!`, `###`.
pub(super) fn is_failed_formula(cell: &str) -> bool {
    cell.strip_prefix('#').is_some_and(|rest| {
        let is_shouted = !rest.contains(|c: char| c.is_lowercase() || c.is_whitespace());
        is_shouted && !rest.is_empty() && !is_number(rest)
    })
}

/// A failed formula that ends in `!` or `?`, and so is hardly a comment.
pub(super) fn is_loud_failure(cell: &str) -> bool {
    is_failed_formula(cell) && cell.ends_with(['!', '?'])
}

/// `TRUE` or `FALSE`, as spreadsheets write them in the commoner languages.
pub(super) fn is_truth_value(cell: &str) -> bool {
    let words = "true false wahr falsch vrai faux verdadero verdadeiro vero falso waar onwaar";
    is_among(cell, words)
}

/// Whether the cell is a word that people write in place of a value, and not a unit.
pub(super) fn is_stand_in(cell: &str) -> bool {
    let words = "yes no on off missing unknown nil tbd nat <na> n.a. n.d. k.a. - -- – —";
    is_truth_value(cell) || is_among(cell, words)
}

fn is_among(cell: &str, words: &str) -> bool {
    words.split(' ').any(|word| cell.eq_ignore_ascii_case(word))
}

fn unsigned(cell: &str) -> &str {
    cell.trim_start_matches(['+', '-', '\u{2212}'])
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}
