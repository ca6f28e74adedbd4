//! Tables of exact numbers, from text or from NumPy's `.npy` files.

mod ambiguity;
mod cell;
mod layout;
mod npy;
mod recording;
mod rows;
mod skipped;
#[cfg(test)]
mod tests;
mod text;

use std::ops::RangeInclusive;
use std::path::Path;

pub(crate) use npy::header as npy_header;
pub use recording::Recording;
pub(crate) use recording::{Decimal, Recorded};

use crate::error::{Error, Result, quote, refuse};
use crate::files::{self, FileFacts, Source};
use crate::number::{Real, Value};

const MAX_CELLS: usize = 1 << 25;

/// Rows of exact numbers, all of one length.
///
/// ```
/// use everyfloat::{Real, Table};
///
/// let table = Table::from_rows(2, [1, 2, 3, 4].map(Real::from).into())?;
/// assert_eq!(table.row(1), [3, 4].map(Real::from));
/// # Ok::<(), everyfloat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table<C = Real> {
    columns: usize,
    cells: Vec<C>,
    /// One for each column, or none.
    names: Vec<String>,
    /// The line of each row, where the table was text.
    lines: Vec<usize>,
    notices: Vec<String>,
    file: Option<Source>,
}

/// What a cell is read as.
trait Cell: Sized {
    /// What leaves a column out of such a table.
    const FLAG: &str = "--columns";

    fn of_text(text: &str) -> Result<Self>;
    fn of_value(value: Value) -> Result<Self>;
}

impl Cell for Real {
    fn of_text(text: &str) -> Result<Self> {
        text.parse()
    }

    fn of_value(value: Value) -> Result<Self> {
        value.try_into()
    }
}

impl Table {
    /// Reads a text table, such as CSV, or an `.npy` file, telling them apart by their content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_columns(path, &[])
    }

    /// Reads only the `chosen` columns, in that order; the others may hold anything. Each is
    /// given by its name, in any case that leaves no doubt, or by its number from 0, and `1..4`
    /// stands for the numbers 1 to 4. Choosing none reads them all.
    pub fn load_columns(path: impl AsRef<Path>, chosen: &[String]) -> Result<Self> {
        Self::read(path.as_ref(), chosen)
    }

    /// Reads a table of `inputs`, with columns that were `chosen` for another table too. A choice
    /// that doesn't fit can't be meant for one that has just the inputs, and no names.
    pub(crate) fn load_beside(path: &Path, chosen: &[String], inputs: usize) -> Result<Self> {
        let is_bare = |table: &Self| table.names.is_empty() && table.columns == inputs;
        Self::read(path, chosen).or_else(|error| Self::load(path).ok().filter(is_bare).ok_or(error))
    }

    /// A table of `cells`, listed row by row.
    pub fn from_rows(columns: usize, cells: Vec<Real>) -> Result<Self> {
        Self::of_cells(columns, cells)
    }
}

impl<C> Table<C> {
    fn read(path: &Path, chosen: &[String]) -> Result<Self>
    where
        C: Cell,
    {
        let (bytes, facts) = files::read_as("table", path)?;
        let bytes = files::unpack(bytes, path)?;
        let table = Self::parse(&bytes, chosen).map_err(|e| e.at(path.display()))?;
        let notices = table.notices.iter().map(|notice| format!("{}: {notice}", path.display()));
        let file = Some(Source::read("the table", path, facts));
        Ok(Self { notices: notices.collect(), file, ..table })
    }

    fn of_cells(columns: usize, cells: Vec<C>) -> Result<Self> {
        if columns == 0 {
            refuse!("a table needs at least one column");
        }
        if !cells.len().is_multiple_of(columns) {
            refuse!("{} numbers do not make whole rows of {columns}", cells.len());
        }
        let (names, lines, notices, file) = Default::default();
        Ok(Self { columns, cells, names, lines, notices, file })
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cells.len() / self.columns
    }

    /// Row `i`, from 0.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    pub fn row(&self, i: usize) -> &[C] {
        &self.cells[i * self.columns..][..self.columns]
    }

    /// All rows, one after another.
    pub(crate) fn cells(&self) -> &[C] {
        &self.cells
    }

    /// The name of each column; empty where the table has no header.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What the user should know of how the file was read: rows that were skipped, and other ways
    /// to read it. A run that takes the table passes these to its [`Observer`](crate::Observer).
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The file that it was read from, with what messages call it, and its `role` in a report.
    pub(crate) fn source(&self, called: &'static str, role: &str) -> Option<Source> {
        Some(Source { role: called, facts: self.facts(role), ..self.file.clone()? })
    }

    /// The same file, as a report names it.
    pub(crate) fn facts(&self, role: &str) -> Option<FileFacts> {
        Some(self.file.as_ref()?.facts.as_ref()?.in_role(role))
    }

    /// The line of row `i`, counted from 1, where the table was text.
    pub(crate) fn line(&self, i: usize) -> Option<usize> {
        self.lines.get(i).copied()
    }

    /// Where row `i` came from, counted from 1: "line 7" or "row 3".
    pub(crate) fn place(&self, i: usize) -> String {
        self.line(i).map_or_else(|| format!("row {}", i + 1), |line| format!("line {line}"))
    }

    /// Prefixes `error` with the name of the table's file, if it has one.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match self.facts("") {
            Some(file) => error.at(file.path),
            None => error,
        }
    }

    fn parse(bytes: &[u8], chosen: &[String]) -> Result<Self>
    where
        C: Cell,
    {
        if bytes.starts_with(npy::MAGIC) {
            npy::parse(bytes, chosen)
        } else if bytes.starts_with(b"PK\x03\x04") {
            refuse!("this is an archive, such as .xlsx or .npz; save the table as CSV or .npy")
        } else {
            text::parse(&files::decode(bytes), chosen)
        }
    }
}

/// The positions of the `chosen` among `count` columns, which have `names` or none.
fn choose(chosen: &[String], names: &[String], count: usize) -> Result<Vec<usize>> {
    let find = |wanted: &String| {
        let wanted = wanted.trim();
        let named: Vec<_> = (0..names.len()).filter(|&c| names[c] == wanted).collect();
        match (&named[..], numbered(wanted)) {
            (&[column], _) => Ok(column..=column),
            ([_, _, ..], _) => {
                refuse!("several columns are named {}; choose one by its number", quote(wanted))
            }
            ([], Some(columns)) if *columns.end() < count => Ok(columns),
            ([], _) => {
                let names = names.iter().take(20).map(|name| format!("{}, ", quote(name)));
                refuse!(
                    "there is no column {}; choose from {}the numbers 0 to {}",
                    quote(wanted),
                    names.collect::<String>(),
                    count.saturating_sub(1)
                )
            }
        }
    };
    if chosen.is_empty() {
        return Ok((0..count).collect());
    }
    Ok(chosen.iter().map(find).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The columns that a choice such as `3` or `1..4` stands for, unless it is a name.
fn numbered(choice: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = choice.split_once("..").unwrap_or((choice, choice));
    Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|own| !own.is_empty())
}

fn check_size(cells: usize) -> Result<()> {
    if cells > MAX_CELLS {
        refuse!("a table may have at most {MAX_CELLS} cells; split it into several files");
    }
    Ok(())
}
