//! WGSL that is being written: values with names, and loops where they would repeat too much.

use std::fmt::{self, Display, Write};

use crate::engine::gpu::layout::Rounding;

/// A loop costs a move for each value that it takes or gives, and a load for each constant. So
/// work is rolled into one if it has this many instructions for each move and is not tiny,
const CHEAP_LOOP: (usize, usize) = (16, 1024);
/// or if it has at least one for each move and would otherwise crowd out the instruction cache.
const NEEDED_LOOP: (usize, usize) = (1, 16_384);

/// Only numbers and names that are made here go into the text, and never a word of the user's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Constant(u32),
    Named(String),
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Constant(bits) => write!(f, "{bits:#x}u"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

#[derive(Default)]
pub(super) struct Code {
    /// The statements of the function that is being written.
    body: String,
    /// What is finished.
    declarations: String,
    roundings: Vec<Rounding>,
    names: usize,
    /// The constants that loops read, as the words of the network's tape.
    pub words: Vec<u32>,
    /// About the number of instructions.
    pub size: usize,
    /// The turns that loops take for one point, and count as its work.
    pub turns: usize,
}

/// Several results that are made in the same way, each from a list of operands.
pub(super) struct Repeated<'a> {
    pub operands: &'a [Vec<Operand>],
    /// About the instructions of one.
    pub size: usize,
    /// A value of the results' type.
    pub blank: &'static str,
}

impl Code {
    pub fn line(&mut self, statement: impl Display) {
        writeln!(self.body, "    {statement}").expect("a string takes any text");
    }

    /// Gives `expression` a name.
    pub fn bind(&mut self, expression: impl Display) -> Operand {
        self.declare("let", expression)
    }

    pub fn declare_globally(&mut self, declaration: impl Display) {
        writeln!(self.declarations, "{declaration}").expect("a string takes any text");
    }

    /// Makes a function of the statements so far.
    pub fn finish_function(&mut self, signature: impl Display) {
        let body = std::mem::take(&mut self.body);
        self.declare_globally(format_args!("fn {signature} {{\n{body}}}"));
    }

    pub fn into_text(self) -> String {
        self.declarations
    }

    /// The name of a constant for `rounding`.
    pub fn rounding(&mut self, rounding: Rounding) -> String {
        let known = self.roundings.iter().position(|&known| known == rounding);
        let name = format!("ROUNDING_{}", known.unwrap_or(self.roundings.len()));
        if known.is_none() {
            self.roundings.push(rounding);
            let fields: &[u32] = bytemuck::cast_slice(std::slice::from_ref(&rounding));
            let fields = Vec::from_iter(fields.iter().map(|field| format!("{field:#x}u")));
            self.declare_globally(format_args!("const {name} = Rounding({});", fields.join(", ")));
        }
        name
    }

    /// The results of `recipe` on each list of operands.
    pub fn repeat(
        &mut self,
        repeated: Repeated,
        recipe: impl Fn(&mut Self, &[Operand]) -> Operand,
    ) -> Vec<Operand> {
        let Repeated { operands: lists, size, .. } = repeated;
        let Some(first) = lists.first() else { return Vec::new() };
        let column = |k: usize| Vec::from_iter(lists.iter().map(|list| &list[k]));
        let columns = Vec::from_iter((0..first.len()).map(|k| Column::of(column(k))));
        let rotating = columns.iter().filter(|column| matches!(column, Column::Varying(_)));
        let (moves, unrolled) = ((1 + rotating.count()) * lists.len(), size * lists.len());
        let suits = |(per_move, least)| size >= per_move * moves && unrolled > least;
        if lists.len() > 1 && (suits(CHEAP_LOOP) || suits(NEEDED_LOOP)) {
            self.size += size + moves;
            return self.roll(&repeated, columns, recipe);
        }
        self.size += unrolled;
        lists.iter().map(|operands| recipe(self, operands)).collect()
    }

    /// Registers have no indices. So each turn reads the first of a row of them and writes the last
    /// of another, and then all move up by one.
    fn roll(
        &mut self,
        &Repeated { operands: lists, blank, .. }: &Repeated,
        columns: Vec<Column>,
        recipe: impl Fn(&mut Self, &[Operand]) -> Operand,
    ) -> Vec<Operand> {
        let results = Vec::from_iter(lists.iter().map(|_| self.declare("var", blank)));
        let mut rows = vec![results.clone()];
        let operand = |column| match column {
            Column::Same(operand) => Operand::clone(operand),
            Column::Constants(constants) => {
                let first = self.words.len();
                self.words.extend(constants);
                Operand::Named(format!("tape_word({first}u + turn)"))
            }
            Column::Varying(values) => {
                rows.push(values.into_iter().map(|value| self.declare("var", value)).collect());
                rows[rows.len() - 1][0].clone()
            }
        };
        let operands = Vec::from_iter(columns.into_iter().map(operand));

        self.line(format_args!("for (var turn = 0u; turn < {}u; turn++) {{", lists.len()));
        let operands = Vec::from_iter(operands.into_iter().map(|operand| match operand {
            Operand::Named(expression) => self.bind(expression),
            constant => constant,
        }));
        let result = recipe(self, &operands);
        for pair in rows.iter().flat_map(|row| row.windows(2)) {
            self.line(format_args!("{} = {};", pair[0], pair[1]));
        }
        self.line(format_args!("{} = {result};", results[lists.len() - 1]));
        self.line("work++;");
        self.line("}");
        self.turns += lists.len();
        results
    }

    fn declare(&mut self, keyword: &str, expression: impl Display) -> Operand {
        self.names += 1;
        let name = format!("v{}", self.names);
        self.line(format_args!("{keyword} {name} = {expression};"));
        Operand::Named(name)
    }
}

/// The operands in one place of each list.
enum Column<'a> {
    Same(&'a Operand),
    Constants(Vec<u32>),
    Varying(Vec<&'a Operand>),
}

impl<'a> Column<'a> {
    fn of(operands: Vec<&'a Operand>) -> Self {
        if operands.iter().all(|&operand| operand == operands[0]) {
            return Self::Same(operands[0]);
        }
        let constant = |operand: &&Operand| match operand {
            Operand::Constant(bits) => Some(*bits),
            Operand::Named(_) => None,
        };
        let constants: Option<Vec<_>> = operands.iter().map(constant).collect();
        constants.map_or(Self::Varying(operands), Self::Constants)
    }
}
