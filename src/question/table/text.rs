//! Tables as people save them.

use super::layout::{self, Layout};
use super::rows::{self, FilledRow};
use super::{Cell, Table, ambiguity, cell, choose, skipped};
use crate::error::{Error, Result, quote, refuse};

pub(super) fn parse<C: Cell>(text: &str, chosen: &[String]) -> Result<Table<C>> {
    if text.contains('\0') {
        refuse!("this is neither text nor .npy; save the table as CSV, in UTF-8");
    }
    let separator = rows::find_separator(text)?;
    let rows = rows::split(text, separator)?;
    if let Some(row) = rows.iter().find(|row| row.swallows_numbers(separator)) {
        refuse!("line {}: a quote is still open in the next line of numbers; close it", row.line);
    }
    let layout = layout::find(&rows, separator)?;
    let Layout { header, header_is_short, headings, body } = layout;
    // Files that were joined end to end repeat their header.
    let repeats = |row: &FilledRow| header.is_some_and(|header| header.cells().eq(row.cells()));
    let body: Vec<&FilledRow> = body.iter().filter(|row| !repeats(row)).collect();
    let Some(model) = header.or(body.first().copied()) else { refuse!("the table is empty") };
    let shift = usize::from(header_is_short);
    let width = model.width() + shift;
    if let Some(row) = body.iter().find(|row| row.width() > width) {
        return Err(uneven(row, model, separator));
    }

    let notices = [
        skipped::check_words(&layout)?,
        skipped::check_comments(text, separator, width, body.first().copied())?,
        header.is_none().then(|| ambiguity::numbered_columns(&body)).flatten(),
        (header.is_none() && separator == ',')
            .then(|| ambiguity::decimal_commas(text, &body))
            .flatten(),
    ];

    let mut is_filled = vec![false; width];
    for (column, cell) in body.iter().flat_map(|row| row.cells().enumerate()) {
        is_filled[column] |= !cell.is_empty();
    }
    let name = |column: usize| header.zip(column.checked_sub(shift)).map_or("", |(h, c)| h.cell(c));
    let mut columns: Vec<_> = (0..width).filter(|&c| !name(c).is_empty() || is_filled[c]).collect();
    if header.is_some() && matches!(name(columns[0]), "" | "Unnamed: 0") {
        columns.remove(0);
    }
    let comment = rows::comment_above(text, model.line, separator)
        .filter(|row| row.width() == width && !row.cells().any(cell::is_numeric));
    let names: Vec<String> = match (header, comment) {
        (Some(_), _) => columns.iter().map(|&column| name(column).into()).collect(),
        (None, Some(comment)) => {
            columns.iter().map(|&column| comment.cell(column).into()).collect()
        }
        (None, None) => Vec::new(),
    };
    // Of two rows of words, the upper may be a title or the lower may be units, so either names.
    let upper = headings.first().filter(|row| row.width() == model.width()).map(|row| {
        columns.iter().map(|&column| row.cell(column.saturating_sub(shift)).into()).collect()
    });
    let (picked, names) = choose_by_either(chosen, names, upper, columns.len())?;
    let names: Vec<_> = picked.iter().filter_map(|&k| names.get(k).cloned()).collect();
    let columns: Vec<_> = picked.iter().map(|&k| columns[k]).collect();

    let mut cells = Vec::new();
    for row in &body {
        // Where spaces separate, a missing cell moves the rest into other columns.
        if row.padded_width < width && (separator == ' ' || chosen.is_empty()) {
            return Err(uneven(row, model, separator));
        }
        for (k, &column) in columns.iter().enumerate() {
            cells.push(number(row.cell(column)).map_err(|e| {
                let column = names.get(k).map_or_else(|| picked[k].to_string(), |name| quote(name));
                e.at(format_args!("line {}, column {column}", row.line))
            })?);
        }
    }
    check_decimal_marks(&body, &columns, separator)?;
    let lines = body.iter().map(|row| row.line).collect();
    let notices = notices.into_iter().flatten().collect();
    Ok(Table { names, lines, notices, ..Table::of_cells(columns.len(), cells)? })
}

/// The positions of the `chosen` columns, and the names among which they were found.
fn choose_by_either(
    chosen: &[String],
    names: Vec<String>,
    other_names: Option<Vec<String>>,
    count: usize,
) -> Result<(Vec<usize>, Vec<String>)> {
    let all_names = Vec::from_iter(names.iter().chain(other_names.iter().flatten()));
    let chosen = chosen.iter().map(|wanted| as_spelled(wanted.trim(), &all_names));
    let chosen = &chosen.collect::<Result<Vec<_>>>()?;
    choose(chosen, &names, count).map(|picked| (picked, names)).or_else(|error| {
        let names = other_names.unwrap_or_default();
        choose(chosen, &names, count).map(|picked| (picked, names)).map_err(|_| error)
    })
}

/// `wanted`, or else the one name that differs from it only in letter case.
fn as_spelled(wanted: &str, names: &[&String]) -> Result<String> {
    let lower = wanted.to_lowercase();
    let mut alike = names.iter().filter(|name| name.to_lowercase() == lower);
    if alike.clone().any(|name| *name == wanted) {
        return Ok(wanted.into());
    }
    let Some(&first) = alike.next() else { return Ok(wanted.into()) };
    match alike.find(|&&name| name != first) {
        None => Ok(first.clone()),
        Some(second) => refuse!(
            "{} could be the column {} or {}; write it as the table does",
            quote(wanted),
            quote(first),
            quote(second)
        ),
    }
}

fn uneven(row: &FilledRow, model: &FilledRow, separator: char) -> Error {
    let fix = match separator {
        _ if !row.cells().any(cell::is_numeric) => "put `# ` before a line that is not data",
        ',' => "give each row the same columns, and use `;` between numbers with decimal commas",
        _ => "give each row the same columns",
    };
    let (line, cells, other, wanted) = (row.line, row.width(), model.line, model.width());
    let plural = if cells == 1 { "" } else { "s" };
    Error::input(format!(
        "line {line}: {cells} cell{plural}, where line {other} has {wanted}; {fix}"
    ))
}

fn number<C: Cell>(text: &str) -> Result<C> {
    if text.is_empty() {
        refuse!("the cell is empty; fill it in, or leave its column out with {}", C::FLAG);
    }
    C::of_text(&cell::with_point(text)).or_else(|_| {
        let is_mark = |c: char| matches!(c, '.' | ',' | '\'') || c.is_whitespace();
        if text.split(is_mark).skip(1).any(|group| group.len() == 3)
            && text.replace(is_mark, "").parse::<i128>().is_ok()
        {
            refuse!("{} has thousands separators; save the numbers without them", quote(text));
        }
        if !cell::is_numeric(text) {
            refuse!(
                "{} is not a number; correct it, or leave its column out with {}",
                quote(text),
                C::FLAG
            );
        }
        C::of_text(text)
    })
}

/// Refuses numbers in which a comma or a point could also separate thousands.
fn check_decimal_marks(body: &[&FilledRow], columns: &[usize], separator: char) -> Result<()> {
    let with = |mark: char| {
        let cells = body.iter().flat_map(|row| columns.iter().map(|&c| (row.line, row.cell(c))));
        cells.filter(move |(_, cell)| cell.contains(mark) && !cell.contains(['x', 'X']))
    };
    if let (Some((line, comma)), Some((other, point))) = (with(',').next(), with('.').next()) {
        refuse!(
            "line {line}: {} has a comma, but {} in line {other} has a point; use one decimal \
             mark, and no thousands separators",
            quote(comma),
            quote(point)
        );
    }
    let unusual = if separator == ';' { '.' } else { ',' };
    match with(unusual).next() {
        Some((line, first)) if with(unusual).all(|(_, cell)| cell::is_grouped(cell, unusual)) => {
            refuse!(
                "line {line}: the `{unusual}` in {} could mark decimals or thousands; write {} or {}",
                quote(first),
                quote(&format!("{first}0")),
                quote(&first.replace(unusual, ""))
            )
        }
        _ => Ok(()),
    }
}
