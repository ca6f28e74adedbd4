//! The boxes around the rows of a table.

use dashu_base::Abs;

use super::grid::Domain;
use super::table::Table;
use crate::error::{Error, Result, excerpt, quote, refuse};
use crate::model::sha256;
use crate::number::{Rational, Real};

/// The most names at each end of a header that a message lists.
const LISTED_NAMES: usize = 3;

/// As it was asked for.
#[derive(Clone, Debug)]
pub(crate) struct Around<'a> {
    pub table: &'a Table,
    /// One for all inputs, or one for each.
    pub radius: Vec<Real>,
}

/// The same, checked, and clipped to a domain. No box is empty.
pub(crate) struct Boxes<'a> {
    pub table: &'a Table,
    reaches: Vec<Reach>,
    /// For each input, the rows with its least and its greatest value.
    extremes: Vec<[usize; 2]>,
}

/// How far a box reaches along one input.
struct Reach {
    radius: Rational,
    clip: Option<[Real; 2]>,
}

impl Reach {
    /// From the lower end around `least` to the upper end around `most`, exactly.
    fn range(&self, least: &Real, most: &Real) -> [Real; 2] {
        let ends = [least.to_rational() - &self.radius, most.to_rational() + &self.radius];
        let [lo, hi] = ends.map(|end| Real::of_rational(&end).expect("decimals add up to one"));
        match self.clip.clone() {
            Some([lowest, highest]) => [lo.max(lowest), hi.min(highest)],
            None => [lo, hi],
        }
    }
}

impl<'a> Boxes<'a> {
    pub fn new(around: &Around<'a>, domain: Option<&Domain>, inputs: usize) -> Result<Self> {
        let Around { table, radius } = around;
        check_table(table, inputs).map_err(|e| table.blame(e))?;
        check_radius(radius, inputs)?;
        let clips = domain.map_or(Ok(vec![None; inputs]), |domain| domain.ranges(inputs))?;
        let reach = |(radius, clip): (&Real, _)| Reach { radius: radius.to_rational(), clip };
        let reaches = radius.iter().cycle().zip(clips).map(reach).collect();
        let extremes_of = |k: usize| {
            let (rows, value) = (0..table.rows(), |&row: &usize| &table.row(row)[k]);
            [rows.clone().min_by_key(value), rows.max_by_key(value)].map(Option::unwrap_or_default)
        };
        let boxes = Self { table, reaches, extremes: (0..inputs).map(extremes_of).collect() };
        // If any box misses the domain along an input, that of an extreme row does.
        for (row, k, value, [lowest, highest]) in boxes.outliers() {
            let [lo, hi] = boxes.reaches[k].range(value, value);
            if lo > hi {
                let [value, lowest, highest] = [value, lowest, highest].map(Real::readable);
                let notes =
                    String::from_iter(table.notices().iter().map(|own| format!("\nnote: {own}")));
                let fault = Error::input(format!(
                    "input {k} is {value}, so no point of its box lies in the domain's \
                     {lowest}:{highest}; widen --domain, or scale the table as the network takes it{notes}"
                ));
                return Err(boxes.blame(row, fault));
            }
        }
        Ok(boxes)
    }

    pub fn of_row(&self, row: usize) -> Domain {
        let inputs = self.reaches.iter().zip(self.table.row(row));
        Domain::of_ranges(inputs.map(|(reach, value)| reach.range(value, value)))
    }

    /// The least box that holds them all.
    pub fn hull(&self) -> Domain {
        let range = |(k, (reach, rows)): (usize, (&Reach, &[usize; 2]))| {
            let [least, most] = rows.map(|row| &self.table.row(row)[k]);
            reach.range(least, most)
        };
        Domain::of_ranges(self.reaches.iter().zip(&self.extremes).enumerate().map(range))
    }

    /// The row that has the number of the largest magnitude.
    pub fn furthest_row(&self) -> usize {
        let all = self.extremes.iter().enumerate().flat_map(|(k, rows)| rows.map(|row| (row, k)));
        let furthest = all.max_by_key(|&(row, k)| self.table.row(row)[k].to_rational().abs());
        furthest.map_or(0, |(row, _)| row)
    }

    /// A hash of the table's exact numbers, however they were written.
    pub fn sha256(&self) -> String {
        let of_row =
            |row| sha256(Vec::from_iter(self.table.row(row).iter().map(Real::to_string)).join(","));
        sha256(String::from_iter((0..self.table.rows()).map(of_row)))
    }

    /// What the user should know of the table.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let outside = self.outliers().next().map(|(row, k, value, _)| {
            format!(
                "{} lies outside the domain, as its input {k} is {}; of any such row's box, only \
                 the part inside the domain is covered",
                self.place(row),
                value.readable()
            )
        });
        self.table.notices().iter().cloned().chain(outside)
    }

    /// Prefixes `error` with the row that it is about.
    pub fn blame(&self, row: usize, error: Error) -> Error {
        self.table.blame(error.at(self.place(row)))
    }

    /// Rows are counted from 0, as in a report.
    fn place(&self, row: usize) -> String {
        let line = self.table.line(row).map(|line| format!(" (line {line})"));
        format!("row {row}{}", line.unwrap_or_default())
    }

    /// Each extreme that lies outside the domain: its row, its input, its value and the range.
    fn outliers(&self) -> impl Iterator<Item = (usize, usize, &Real, [&Real; 2])> {
        let all = self.extremes.iter().enumerate().flat_map(|(k, rows)| rows.map(|row| (row, k)));
        all.filter_map(|(row, k)| {
            let ([lo, hi], value) = (self.reaches[k].clip.as_ref()?, &self.table.row(row)[k]);
            (value < lo || value > hi).then_some((row, k, value, [lo, hi]))
        })
    }
}

fn check_table(table: &Table, inputs: usize) -> Result<()> {
    let columns = table.columns();
    if table.rows() == 0 {
        refuse!("the table has no rows; give it a row for each point to ask about");
    }
    if columns == inputs {
        return Ok(());
    }
    let mut names = Vec::from_iter(table.names().iter().map(|name| quote(name)));
    if names.len() > 2 * LISTED_NAMES + 1 {
        names.splice(LISTED_NAMES..names.len() - LISTED_NAMES, ["…".to_owned()]);
    }
    let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
    let fix = match columns.checked_sub(inputs) {
        Some(1) => format!(
            "leave out a label with --columns 1..{inputs} if it comes first, or --columns 0..{} if last",
            inputs - 1
        ),
        Some(_) => "choose those of the inputs with --columns".to_owned(),
        None => "give a column for each".to_owned(),
    };
    let noun = if columns == 1 { "column" } else { "columns" };
    refuse!("the table has {columns} {noun}{names}, but the number of inputs is {inputs}; {fix}")
}

fn check_radius(radius: &[Real], inputs: usize) -> Result<()> {
    if ![1, inputs].contains(&radius.len()) {
        refuse!(
            "--radius has {} numbers, but the number of inputs is {inputs}; give one for each \
             input, or one for all",
            radius.len()
        );
    }
    if let Some(negative) = radius.iter().find(|&own| *own < Real::ZERO) {
        refuse!("--radius can't be {}; give 0 or more", excerpt(&negative.readable(), 40));
    }
    Ok(())
}
