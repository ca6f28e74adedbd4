//! A program's instructions as steps on integers, where every value can be had from those.
//!
//! It follows the range of each integer, which shows where the program's floats round nothing.

mod neurons;
mod tabulated;

use std::ops::Range;
use std::rc::Rc;

use self::tabulated::Table;
use super::ends::Ends;
use super::routines;
use super::step::{Procedure, Source, Step, Terms};
use super::tables::Type;
use crate::number::routine::Routine;
use crate::number::{Binary, Mode, Rounding, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, ValueId, Zip, columns};

/// Integers stay below this, so that a product with 24 more bits fits `ef_rescale`.
const LARGEST: f64 = (1u64 << 38) as f64;

/// A variable of the C, or a constant, and the least and the greatest that it can be.
#[derive(Clone, Copy, PartialEq)]
struct Integer {
    source: Source,
    range: [i64; 2],
}

/// What is known of a value of the program.
#[derive(Clone)]
enum Known<'a> {
    Exactly(Integer),
    /// Its nearest integer, with ties to even.
    Nearly(Integer),
    /// A function of an integer, as a dequantized code is.
    Function(Integer, Rc<Table>),
    /// An exact sum of integers times fractions, which is a piece of a longer one.
    Piece(&'a Instruction, &'a Dot, Sum),
    /// A constant that is no integer.
    Constant(Value),
    Nothing,
}

struct Translator<'a> {
    procedure: Procedure,
    known: Vec<Known<'a>>,
    /// The results of each instruction of neurons so far.
    sums: Vec<Range<usize>>,
    /// That of the instruction at hand.
    node: Option<usize>,
}

/// From the codes of the inputs to those of the outputs, unless something between them needs floats.
pub(super) fn procedure(program: &Program, ends: &Ends) -> Option<Procedure> {
    let [least, most] = ends.inputs.range;
    // The type of C may hold more than the codes, and a table must not be read beyond its end.
    let load = match most - least {
        0xff | 0xffff => "inputs[i]".to_owned(),
        _ => format!("ef_least(ef_greatest(inputs[i], {least}), {most})"),
    };
    let kind = Type::of_integers([least, most]);
    let (procedure, codes) = Procedure::loading(program.inputs, kind, load);
    let mut known = vec![Known::Nothing; program.values()];
    for (known, &value) in known[program.inputs..].iter_mut().zip(&program.constants) {
        *known = Integer::of(value.to_f64()).map_or(Known::Constant(value), Known::Exactly);
    }
    let mut translator = Translator { procedure, known, sums: Vec::new(), node: None };
    let codes =
        Vec::from_iter(codes.into_iter().map(|source| Integer { source, range: [least, most] }));
    let inputs = translator.shifted(codes, Binary::Sub, &ends.inputs.offsets)?;
    for (&value, integer) in ends.inputs.values.iter().zip(inputs) {
        translator.known[value as usize] = Known::Exactly(integer);
    }
    for (results, instruction) in program.numbered() {
        translator.node = Some(instruction.node);
        if let Operation::Dot(_) = instruction.operation {
            translator.sums.push(results.clone());
        }
        if !ends.quantizing.contains(&instruction.node)
            && let Some(known) = translator.translate(instruction)
        {
            translator.known[results].clone_from_slice(&known);
        }
    }
    translator.node = None;
    let outputs = translator.integers(&ends.outputs.values)?;
    let codes = translator.shifted(outputs, Binary::Add, &ends.outputs.offsets)?;
    let [least, most] = hull(&codes);
    (ends.outputs.range[0] <= least && most <= ends.outputs.range[1]).then_some(())?;
    let store = format!("outputs[i] = ({})$0;", ends.outputs.type_name());
    Some(translator.procedure.storing(Type::Int32, store, sources(&codes)))
}

impl Integer {
    fn of(number: f64) -> Option<Self> {
        let is_integer = number.fract() == 0.0 && number.abs() < LARGEST;
        is_integer
            .then(|| Self { source: Source::Constant(number.into()), range: [number as i64; 2] })
    }

    fn size(self) -> f64 {
        self.range[1].max(-self.range[0]) as f64
    }
}

fn sources(integers: &[Integer]) -> Vec<Source> {
    integers.iter().map(|integer| integer.source).collect()
}

fn hull(integers: &[Integer]) -> [i64; 2] {
    let join = |[a, b]: [i64; 2], Integer { range: [c, d], .. }: &Integer| [a.min(*c), b.max(*d)];
    integers.iter().fold([i64::MAX, i64::MIN], join)
}

/// Whether `rounding` leaves every multiple of 2^`grain` as it is, up to this size.
fn keeps(rounding: &Rounding, size: f64, grain: i32) -> bool {
    let format = rounding.format;
    let finest = if rounding.flush { format.emin() } else { format.last_place() };
    format.taper().is_none()
        && finest <= grain
        && size <= format.limit().to_f64()
        && size <= 2f64.powi(format.fraction_bits() as i32 + 1 + grain)
}

impl<'a> Translator<'a> {
    fn integers(&self, values: &[ValueId]) -> Option<Vec<Integer>> {
        let integer = |&value: &ValueId| match self.known[value as usize] {
            Known::Exactly(integer) => Some(integer),
            _ => None,
        };
        values.iter().map(integer).collect()
    }

    /// Adds `step`, whose results have these ranges.
    fn push(&mut self, step: Step, ranges: Vec<[i64; 2]>) -> Vec<Integer> {
        let kind = Type::of_integers(ranges.iter().flatten().copied());
        let results =
            self.procedure.push(Step { node: self.node, kind, width: ranges.len(), ..step });
        results.into_iter().zip(ranges).map(|(source, range)| Integer { source, range }).collect()
    }

    /// The same, where the program rounds those results to fp32.
    fn push_rounded(&mut self, mut step: Step, mut ranges: Vec<[i64; 2]>) -> Vec<Integer> {
        if ranges.iter().flatten().any(|end| end.abs() > 1 << 24) {
            step.code = format!("ef_to_24_bits({})", step.code);
            ranges.iter_mut().flatten().for_each(|end| *end = *end as f32 as i64);
        }
        self.push(step, ranges)
    }

    fn each(
        &mut self,
        code: &str,
        operands: Vec<Vec<Source>>,
        ranges: Vec<[i64; 2]>,
    ) -> Vec<Integer> {
        self.push(Step::each(None, Type::Int64, code.to_owned(), operands), ranges)
    }

    fn shifted(&mut self, x: Vec<Integer>, operator: Binary, by: &[i64]) -> Option<Vec<Integer>> {
        if by.iter().all(|&offset| offset == 0) {
            return Some(x);
        }
        let pair = |(&x, &offset): (&Integer, &i64)| Some([x, Integer::of(offset as f64)?]);
        let pairs: Vec<_> = x.iter().zip(by).map(pair).collect::<Option<_>>()?;
        self.joined(operator, pairs.as_flattened(), 2, None)
    }

    /// What is known of the results of `instruction`.
    fn translate(&mut self, instruction: &'a Instruction) -> Option<Vec<Known<'a>>> {
        let exactly = |all: Vec<Integer>| Some(all.into_iter().map(Known::Exactly).collect());
        let (values, integers) = (&instruction.sources[..], self.integers(&instruction.sources));
        let first = self.known[*values.first()? as usize].clone();
        let reads_sums = self.sums.iter().any(|sums| sums.contains(&(values[0] as usize)));
        match (&instruction.operation, integers) {
            (Operation::Dot(dot), _) => self.neurons(instruction, dot),
            (Operation::Zip(zip @ Zip { operator: Binary::Min | Binary::Max, .. }), _) => {
                self.extremes(zip, values)
            }
            (Operation::Zip(Zip { operator: Binary::Mul, rounding, .. }), _) if reads_sums => {
                self.rescaled(values).filter(|_| *rounding == Rounding::SINGLE)
            }
            (
                Operation::Zip(zip @ Zip { operator: Binary::Add | Binary::Sub | Binary::Mul, .. }),
                Some(all),
            ) => match self.joined(zip.operator, &all, zip.length, Some(&zip.rounding)) {
                Some(results) => exactly(results),
                None => self.tabulated(instruction),
            },
            (Operation::Routine(routine), Some(all)) => exactly(self.routine(routine, &all)?),
            (Operation::Convert { rounding, .. }, Some(all))
                if all.iter().all(|x| keeps(rounding, x.size(), 0)) =>
            {
                exactly(all)
            }
            (Operation::Convert { rounding, .. }, _) if matches!(first, Known::Nearly(_)) => {
                (rounding.format.is_integers() && rounding.mode == Mode::Even).then_some(())?;
                let kept = |&value: &ValueId| match self.known[value as usize] {
                    Known::Nearly(x) if keeps(rounding, x.size(), 0) => Some(x),
                    _ => None,
                };
                exactly(values.iter().map(kept).collect::<Option<_>>()?)
            }
            _ => self.tabulated(instruction),
        }
    }

    fn routine(&mut self, routine: &Routine, all: &[Integer]) -> Option<Vec<Integer>> {
        let step = routines::on_integers(routine, &sources(all), "(int32_t)")?;
        let all = Vec::from_iter(all.iter().map(|x| x.range));
        let ranges = all.chunks(routine.run_length()).map(|run| routines::range(routine, run));
        Some(self.push_rounded(step, ranges.collect()))
    }

    /// The sum, difference, product, minimum or maximum of each run, unless `rounding` could change one.
    fn joined(
        &mut self,
        operator: Binary,
        all: &[Integer],
        length: usize,
        rounding: Option<&Rounding>,
    ) -> Option<Vec<Integer>> {
        let join = |[a, b]: [i64; 2], Integer { range: [c, d], .. }: &Integer| {
            let range = match operator {
                Binary::Add => [a + c, b + d],
                Binary::Sub => [a - d, b - c],
                Binary::Mul => {
                    let ends = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(*y));
                    [ends.into_iter().min()?.max(-i64::MAX), ends.into_iter().max()?]
                }
                Binary::Min => [a.min(*c), b.min(*d)],
                _ => [a.max(*c), b.max(*d)],
            };
            let size = range[1].max(-range[0]) as f64;
            (size < LARGEST && rounding.is_none_or(|own| keeps(own, size, 0))).then_some(range)
        };
        let range = |run: &[Integer]| run[1..].iter().try_fold(run[0].range, join);
        let ranges = all.chunks(length).map(range).collect::<Option<Vec<_>>>()?;
        let total = |run: &[Integer]| run.iter().map(|x| x.size() as i64).sum();
        let kind = Type::of_integers(all.chunks(length).map(total).chain(ranges.concat()))
            .max(Type::Int32)
            .name();
        let code = |a: &str, b: &str| match operator {
            Binary::Add => format!("({kind}){a} + {b}"),
            Binary::Sub => format!("({kind}){a} - {b}"),
            Binary::Mul => format!("({kind}){a} * {b}"),
            Binary::Min => format!("ef_least({a}, {b})"),
            _ => format!("ef_greatest({a}, {b})"),
        };
        if length == 2 {
            return Some(self.each(&code("$0", "$1"), columns(&sources(all), 2), ranges));
        }
        let code = format!(
            "{kind} sum = 0;\nfor (int32_t k = 0; k < $n; k++)\n    sum = k == 0 ? $x : {};",
            code("sum", "$x")
        );
        let terms = Terms::runs(code, sources(all), length);
        let step = Step::of_runs(Type::Int64, "sum".to_owned(), terms);
        Some(self.push(step, ranges))
    }

    /// Whatever never falls, as rounding doesn't, may come after an extreme instead of before it.
    fn extremes(&mut self, zip: &Zip, values: &[ValueId]) -> Option<Vec<Known<'a>>> {
        let all = Vec::from_iter(values.iter().map(|&value| self.known[value as usize].clone()));
        let inner = |known: &Known| match (known, &all[0]) {
            (Known::Exactly(x), Known::Exactly(_) | Known::Nearly(_))
            | (Known::Nearly(x), Known::Nearly(_)) => Some(*x),
            (Known::Function(x, own), Known::Function(_, table)) if Rc::ptr_eq(own, table) => {
                Some(*x)
            }
            _ => None,
        };
        let rises = match &all[0] {
            Known::Function(_, table) => {
                table.results.is_sorted() && !table.results.contains(&Value::NAN)
            }
            _ => true,
        };
        let Some(integers) = all.iter().map(inner).collect::<Option<Vec<_>>>().filter(|_| rises)
        else {
            let operation = Operation::Zip(*zip);
            return self.tabulated(&Instruction { operation, sources: values.to_vec(), node: 0 });
        };
        let outer = |x| match &all[0] {
            Known::Function(_, table) => Known::Function(x, Rc::clone(table)),
            Known::Nearly(_) => Known::Nearly(x),
            _ => Known::Exactly(x),
        };
        Some(
            self.joined(zip.operator, &integers, zip.length, None)?
                .into_iter()
                .map(outer)
                .collect(),
        )
    }

    /// The product in fp32 of each pair of an integer and a constant.
    fn rescaled(&mut self, pairs: &[ValueId]) -> Option<Vec<Known<'a>>> {
        let (mut operands, mut ranges) = (Vec::new(), Vec::new());
        for pair in pairs.chunks(2) {
            let (x, factor) = (self.integers(&pair[..1])?[0], self.constant(pair[1])?);
            // One bit of slack covers the rounding.
            let size = 2.0 * x.size() * factor.to_f64().abs() + 1.0;
            (size < LARGEST && factor.exponent() < 24).then_some(())?;
            // Below 2^-63 of the largest product, every result is zero, subnormal or not.
            let shift = if factor.is_zero() { 0 } else { 23 - factor.exponent() };
            let multiplier = Integer::of(factor.scaled(shift).to_f64())?.source;
            operands.extend([x.source, multiplier, Integer::of(shift.min(63).into())?.source]);
            ranges.push([-size as i64, size as i64]);
        }
        let results = self.each("ef_rescale($0, $1, $2)", columns(&operands, 3), ranges);
        Some(results.into_iter().map(Known::Nearly).collect())
    }

    fn constant(&self, value: ValueId) -> Option<Value> {
        match self.known[value as usize] {
            Known::Constant(value)
            | Known::Exactly(Integer { source: Source::Constant(value), .. }) => Some(value),
            _ => None,
        }
    }
}
