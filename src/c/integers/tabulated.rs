//! Steps on floats between one code and another, as a table.

use std::rc::Rc;

use super::{Integer, Known, Translator, hull, sources};
use crate::c::ends::values_at;
use crate::c::step::Step;
use crate::c::tables::{Type, integer_table};
use crate::number::{Format, Value};
use crate::program::{Instruction, Operation, Program, ValueId};

/// The most entries in a table of a function of a code.
const TABLE_LENGTH: i64 = 1 << 12;

/// The results of a function at each integer from `least` on.
pub(super) struct Table {
    least: i64,
    pub results: Vec<Value>,
}

impl<'a> Translator<'a> {
    /// Where each result is one and the same function of a small integer, the reference engine runs
    /// the instruction on all of those. The C has a table only once the results are codes again.
    pub(super) fn tabulated(&mut self, instruction: &Instruction) -> Option<Vec<Known<'a>>> {
        let length = instruction.operation.run_length();
        let argument = |&value: &ValueId| match &self.known[value as usize] {
            _ if self.constant(value).is_some() => None,
            Known::Exactly(x) | Known::Function(x, _) => Some(*x),
            _ => None,
        };
        let (runs, mut arguments) = (instruction.sources.chunks(length), Vec::new());
        for run in runs {
            let x = run.iter().find_map(argument)?;
            let is_alike = |(own, first): (&ValueId, &ValueId)| match (
                &self.known[*own as usize],
                &self.known[*first as usize],
            ) {
                _ if self.constant(*first).is_some() => {
                    self.constant(*own) == self.constant(*first)
                }
                (Known::Exactly(own), Known::Exactly(_)) => *own == x,
                (Known::Function(own, a), Known::Function(_, b)) => *own == x && Rc::ptr_eq(a, b),
                _ => false,
            };
            run.iter().zip(&instruction.sources).all(is_alike).then_some(())?;
            arguments.push(x);
        }
        let [least, most] = hull(&arguments);
        (most - least < TABLE_LENGTH).then_some(())?;
        let first_run = &instruction.sources[..length];
        let point = |x: i64| {
            first_run.iter().map(move |&value| (x, value)).map(|(x, value)| {
                match &self.known[value as usize] {
                    Known::Function(_, table) => table.results[(x - table.least) as usize],
                    _ => self.constant(value).unwrap_or((x as f64).into()),
                }
            })
        };
        let points = Vec::from_iter((least..=most).flat_map(point));
        let alone =
            Instruction { sources: (0..length as ValueId).collect(), ..instruction.clone() };
        let program = Program {
            arithmetic: Format::FP64.into(),
            inputs: length,
            constants: Vec::new(),
            instructions: vec![alone],
            outputs: Vec::new(),
            output_format: Format::FP64,
        };
        let results = values_at(&program, &[length as ValueId], &points);

        let gives_codes = matches!(instruction.operation, Operation::Convert { rounding, .. } if rounding.format.is_integers());
        if !gives_codes {
            let table = Rc::new(Table { least, results });
            return Some(
                arguments.into_iter().map(|x| Known::Function(x, Rc::clone(&table))).collect(),
            );
        }
        let codes: Vec<_> =
            results.iter().map(|code| Integer::of(code.to_f64())).collect::<Option<_>>()?;
        let table = Vec::from_iter(codes.iter().map(|code| code.range[0]));
        if !table.iter().copied().eq(least..=most) {
            let code = format!("$table[$0 - {least}]").replace(" - 0]", "]");
            let step = Step::each(None, Type::Int64, code, vec![sources(&arguments)]);
            arguments = self.push(
                Step { table: Some(integer_table(&table)), ..step },
                vec![hull(&codes); arguments.len()],
            );
        }
        Some(arguments.into_iter().map(Known::Exactly).collect())
    }
}
