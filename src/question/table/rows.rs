//! Cutting text into rows of cells.

use csv::{ReaderBuilder, StringRecord};

use super::{cell, check_size};
use crate::error::{Error, Result, refuse};
use crate::number::Real;

/// The separators in order of preference. A space stands for any run of white space.
const SEPARATORS: [char; 4] = ['\t', ';', ',', ' '];

const MAX_LINES: usize = 1 << 22;

/// How many lines the choice of separator looks at.
const SAMPLE_LINES: usize = 200;

/// A row in which some cell is filled.
pub(super) struct FilledRow {
    pub line: usize,
    /// Whether it starts in quotes and ends without, as R writes a row after its name.
    pub is_labelled: bool,
    /// The number of cells, with the empty ones at its end.
    pub padded_width: usize,
    /// The cells up to the last filled one.
    record: StringRecord,
}

impl FilledRow {
    fn new(line: usize, source: &str, read: &StringRecord) -> Self {
        let width = (0..read.len()).rposition(|c| !bare(&read[c]).is_empty()).map_or(0, |c| c + 1);
        // Cloning `read` would copy its buffer, which is as large as the longest row so far.
        let mut record = StringRecord::with_capacity(read.as_slice().len(), width);
        record.extend(read.iter().take(width).map(bare));
        let is_labelled = source.starts_with('"') && !source.trim_end().ends_with('"');
        Self { line, is_labelled, padded_width: read.len(), record }
    }

    /// Empty beyond the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.record.get(column).unwrap_or("")
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter()
    }

    pub fn width(&self) -> usize {
        self.record.len()
    }

    /// Whether a quote that was left open has drawn numbers from later lines into a cell.
    pub fn swallows_numbers(&self, separator: char) -> bool {
        let later_lines = self.cells().flat_map(|cell| cell.split('\n').skip(1));
        later_lines.flat_map(|line| line.split(separator)).map(str::trim).any(cell::is_numeric)
    }
}

/// Removes what the CSV reader leaves around a cell: spaces, and quotes that follow a space.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// The separator under which most of the text reads as numbers.
pub(super) fn find_separator(text: &str) -> Result<char> {
    let lines =
        text.split(['\n', '\r']).map(without_comment).filter(|line| !line.trim().is_empty());
    let sample = lines.take(SAMPLE_LINES).collect::<Vec<_>>().join("\n");
    let score = |separator: char| -> Result<_> {
        let mut rows = split(&sample, separator)?;
        // A single column has no separator, and counts as having commas.
        rows.retain(|row| match separator {
            ',' => true,
            ';' => row.padded_width > 1,
            _ => row.cells().filter(|cell| !cell.is_empty()).count() > 1,
        });
        let cells = rows.iter().flat_map(|row| row.cells().take(1000));
        let numbers = cells.filter(|cell| match separator {
            ';' => cell.replace(['.', ','], "").parse::<Real>().is_ok(),
            _ => cell::is_number(cell),
        });
        let digits = numbers.flat_map(str::bytes).filter(u8::is_ascii_digit).count();
        // Without numbers, what counts is whether it divides the header.
        Ok((digits, digits == 0 && rows.iter().any(|row| row.width() > 1)))
    };
    let (mut best, mut best_score) = (',', (0, false));
    for separator in SEPARATORS {
        let score = score(separator)?;
        if score > best_score {
            (best, best_score) = (separator, score);
        }
    }
    Ok(best)
}

/// The rows of `text`, less comments and empty rows.
pub(super) fn split(text: &str, separator: char) -> Result<Vec<FilledRow>> {
    split_lines(data_lines(text), separator)
}

/// One line as a row, even if it is a comment. `None` where it has no filled cell.
pub(super) fn split_line(line: &str, separator: char) -> Option<FilledRow> {
    split_lines([line], separator).ok()?.pop()
}

fn split_lines<'a>(
    lines: impl IntoIterator<Item = &'a str>,
    separator: char,
) -> Result<Vec<FilledRow>> {
    let mut plain = String::new();
    for line in lines {
        match separator {
            ' ' => plain.push_str(&line.split_whitespace().collect::<Vec<_>>().join(" ")),
            _ => plain.push_str(line),
        }
        plain.push('\n');
    }
    check_size(plain.matches([separator, '\n']).count())?;
    if plain.matches('\n').count() > MAX_LINES {
        refuse!("a text table may have at most {MAX_LINES} lines; save it as .npy");
    }
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator as u8);
    let mut reader = builder.from_reader(plain.as_bytes());
    let (mut rows, mut record) = (Vec::new(), StringRecord::new());
    loop {
        let before = reader.position().clone();
        if !reader.read_record(&mut record).map_err(|e| Error::input(e.to_string()))? {
            return Ok(rows);
        }
        let read = &plain[before.byte() as usize..reader.position().byte() as usize];
        let source = read.trim_start_matches('\n');
        let line = before.line() as usize + read.len() - source.len();
        let row = FilledRow::new(line, source, &record);
        if row.width() > 0 {
            rows.push(row);
        }
    }
}

/// The comment that ends nearest above `line`, as a row: `numpy.savetxt` writes its header so.
pub(super) fn comment_above(text: &str, line: usize, separator: char) -> Option<FilledRow> {
    let above = lines(text).take(line - 1).filter(|line| !line.trim().is_empty()).last()?;
    split(above.trim_start().strip_prefix('#')?, separator).ok()?.pop()
}

/// Every line, less its comment.
pub(super) fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    lines(text).map(without_comment)
}

/// The lines that hold only a comment: the number of each, all of it, and what follows the `#`.
pub(super) fn comment_lines(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    let comments =
        (1..).zip(lines(text)).filter(|(_, line)| without_comment(line).trim().is_empty());
    comments.filter_map(|(number, line)| Some((number, line, line.trim_start().strip_prefix('#')?)))
}

/// Lines that end in LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// A `#` starts a comment at the start of a line, or after a number and a space.
fn without_comment(line: &str) -> &str {
    let starts_comment = |&at: &usize| {
        let before = line[..at].trim_end();
        let follows_number = before.len() < at && before.ends_with(|c: char| c.is_ascii_digit());
        let word = line[at..].split(char::is_whitespace).next().unwrap_or_default();
        (before.is_empty() || follows_number && !cell::is_loud_failure(word))
            && !cell::starts_with_failed_formula(word)
    };
    line.find('#')
        .filter(|at| starts_comment(at) && !line[..*at].contains('"'))
        .map_or(line, |at| &line[..at])
}
