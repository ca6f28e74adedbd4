//! Tables for the terminal.

use comfy_table::{CellAlignment, Table, presets};

use crate::error::printable;

/// A line for the titles and a line for each row, with two spaces between columns.
///
/// The columns whose indices are in `numeric` are aligned on the right. A row may be shorter than
/// the titles. Control characters in a cell are shown as escapes.
pub(crate) fn table(
    titles: &[&str],
    numeric: &[usize],
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(titles);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(&cell)));
    }
    for (k, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numeric.contains(&k) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn cells_line_up_and_stay_on_their_line() {
        let rows = [vec!["a\nb", "7", "x"], vec!["∞", "1,024"]];
        let rows = rows.map(|row| row.into_iter().map(str::to_owned));
        let expected = "name  count  note\na\\nb      7  x\n∞     1,024";
        assert_eq!(super::table(&["name", "count", "note"], &[1], rows), expected);
    }
}
