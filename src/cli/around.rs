//! The flags that ask `prove` about the rows of a table.

use std::cell::OnceCell;
use std::path::PathBuf;

use clap::Args;

use super::flags::given;
use crate::{Claim, Question, Real, Result, Table};

#[derive(Args, Default)]
#[command(next_help_heading = "Question")]
pub(super) struct AroundFlags {
    /// Give a verdict for a box around each row of this table: CSV or .npy
    ///
    /// --domain then clips the boxes, and --columns chooses the columns that hold the inputs.
    #[arg(long, value_name = "TABLE", requires = "radius")]
    pub around: Option<PathBuf>,

    /// How far each box reaches to each side: one number, or a list with one for each input
    #[arg(long, value_name = "R", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(requires = "around", action = clap::ArgAction::Set)]
    radius: Vec<Real>,

    /// Every point around a row has that row's argmax; with =T, it is on that row's side of T
    #[arg(long, value_name = "T", require_equals = true, help_heading = "Claim (at most one)")]
    #[arg(conflicts_with_all = ["ClaimFlags", "no_overflow"])]
    robust: Option<Option<Real>>,

    /// The table, once it is loaded.
    #[arg(skip)]
    table: OnceCell<Table>,
}

impl AroundFlags {
    /// Adds what these flags say to `question`.
    pub fn apply<'a>(&'a self, question: Question<'a>, columns: &[String]) -> Result<Question<'a>> {
        let question = given(question, self.robust.clone().map(Claim::Robust), Question::claim);
        let Some(path) = &self.around else { return Ok(question) };
        let table = Table::load_columns(path, columns).map_err(|e| e.at("--around"))?;
        Ok(question.around(self.table.get_or_init(|| table), self.radius.clone()))
    }
}
