//! The table of a comparison.

use maud::{Markup, html};

use super::page::{paragraph, verdict_class};
use crate::error::printable;
use crate::run::compare::{Column, Comparison, Figure, Row};

const BEST: &str = "★ marks a best trade-off: its error is below that of every row with narrower \
    weights, and none with equally narrow ones does better. Only a proved error counts.";

pub(super) fn table(comparison: &Comparison) -> Markup {
    let (columns, rows) = (comparison.columns(), comparison.sorted_rows());
    let narrowest = comparison.narrowest();
    let is_narrowest = |row| narrowest.is_some_and(|best| std::ptr::eq(best, row));
    let has_best = rows.iter().any(|row| Figure::ALL.iter().any(|&figure| row.is_best(figure)));
    let notes = Vec::from_iter(has_best.then_some(BEST).into_iter().chain(comparison.notes()));
    html! {
        section {
            div.scroll { table {
                tr {
                    th { "arithmetic" }
                    th.numeric { "bits" }
                    @for column in &columns { th.numeric[column.is_numeric] { (column.title) } }
                }
                @for row in rows {
                    tr.(verdict_class(row.verdict())).narrowest[is_narrowest(row)] {
                        td { i.swatch.(row.family().name()) {} (row.arithmetic()) }
                        td.numeric { (row.bits()) }
                        @if let Some(why) = row.failure() {
                            td.failure colspan=(columns.len().max(1)) { (printable(why)) }
                        } @else {
                            @for column in &columns { (cell(row, column)) }
                        }
                    }
                }
            } }
            (paragraph("note", &notes.join(" ")))
        }
    }
}

fn cell(row: &Row, column: &Column) -> Markup {
    let is_best = column.figure.is_some_and(|figure| row.is_best(figure));
    let text = row.cell(column).unwrap_or_else(|| "-".to_owned());
    // A point or a range may take several lines, so that the verdict stays in view.
    let wraps = !column.is_numeric && (text.contains(',') || text.contains(" to "));
    html! {
        td.numeric[column.is_numeric].best[is_best].wraps[wraps] {
            @for piece in text.split_inclusive(',') { (piece) @if wraps { wbr; } }
            @if is_best { " ★" }
        }
    }
}
