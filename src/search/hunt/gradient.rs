//! Every value of a program at some points, as it really rounds, and its gradients as if it didn't.

use std::collections::HashMap;
use std::sync::Arc;

use crate::bounds::matrix::{Matrix, Row, WIDTH};
use crate::bounds::slope_of_routine;
use crate::engine::Values;
use crate::error::Result;
use crate::number::routine::Routine;
use crate::number::{Binary, Format, Mode, Rounding, Unary, Value};
use crate::program::{Instruction, Operation, Program};
use crate::question::grid::Tile;
use crate::search::check::Checker;
use crate::watch::Watch;

/// A program that shows its steps.
pub(super) struct Steps<'a> {
    checker: &'a Checker<'a>,
    pub program: Arc<Program>,
    /// For each instruction that is a layer, its weights.
    matrices: Vec<Option<Matrix>>,
    /// The values at the points of the last run, one point after another.
    values: Values,
    /// For each value, what the aim at each point gains by it.
    slopes: Vec<Row>,
    /// The slopes of functions, by the leading bits of their operands.
    known: HashMap<Unary, Vec<f32>>,
}

impl<'a> Steps<'a> {
    /// `None` where it would not fit into the memory. `checker` has the engine for `program`.
    pub fn new(checker: &'a Checker<'a>, program: &Program, watch: &Watch) -> Option<Self> {
        let bytes = 16 * program.cost() + (program.values() * WIDTH * 64) as u64;
        watch.afford(bytes, "following gradients").ok()?;
        let is_narrow = program.formats().all(Format::is_narrow);
        let output_format = if is_narrow { Format::FP32 } else { Format::WIDEST };
        let program = Arc::new(Program { output_format, ..program.showing_steps() });
        let matrices =
            program.instructions.iter().map(|Instruction { operation, sources, .. }| {
                let Operation::Dot(dot) = operation else { return None };
                let terms = dot.sums().iter().map(|sum| dot.terms(sum, sources).iter());
                let terms =
                    terms.map(|all| all.map(|own| (own.source, own.weight.to_f64() as f32)));
                Some(Matrix::new(terms.map(Iterator::collect).collect()))
            });
        Some(Self {
            checker,
            matrices: matrices.collect(),
            values: Values::zeros(output_format, 0),
            slopes: vec![[0.0; WIDTH]; program.values()],
            known: HashMap::new(),
            program,
        })
    }

    /// Runs up to [`WIDTH`] points, and clears their aims.
    pub fn run(&mut self, points: &[Tile], watch: &Watch) -> Result<()> {
        self.values = self.checker.run_rows(&self.program, points, watch)?.outputs;
        self.slopes.fill([0.0; WIDTH]);
        Ok(())
    }

    pub fn value(&self, lane: usize, value: usize) -> Value {
        self.values.get(lane * self.program.outputs() + value)
    }

    /// The outputs that it had before it showed its steps, at one point.
    pub fn outputs(&self, lane: usize) -> Vec<Value> {
        (self.slopes.len()..self.program.outputs()).map(|place| self.value(lane, place)).collect()
    }

    pub fn aim_at_output(&mut self, lane: usize, output: usize, weight: f64) {
        self.aim_at(lane, self.program.outputs[self.slopes.len() + output] as usize, weight);
    }

    /// Adds so many times a value to the aim of the point in `lane`.
    pub fn aim_at(&mut self, lane: usize, value: usize, weight: f64) {
        self.slopes[value][lane] += weight as f32;
    }

    /// For each input, what each aim gains by it.
    pub fn gradient(&mut self) -> &[Row] {
        let (program, mut scratch) = (Arc::clone(&self.program), Vec::new());
        let lanes = self.values.len() / program.outputs();
        for (place, (results, step)) in
            Vec::from_iter(program.numbered().enumerate()).into_iter().rev()
        {
            if let Some(matrix) = &self.matrices[place] {
                let (earlier, own) = self.slopes.split_at_mut(results.start);
                matrix.backward(&own[..results.len()], earlier, &mut scratch);
                continue;
            }
            let (mut run, width) = (Vec::new(), program.outputs());
            let mut known = None;
            if let Some(function) = function_of(&step.operation) {
                let all = self.known.entry(function).or_insert_with(|| vec![f32::NAN; 1 << 16]);
                known = Some((function, all));
            }
            for (index, result) in results.enumerate() {
                let (sources, outer) = (step.sources_of(index), self.slopes[result]);
                for lane in (0..lanes).filter(|&lane| outer[lane] != 0.0) {
                    let at = |value: usize| self.values.get(lane * width + value).to_f64();
                    run.clear();
                    run.extend(sources.iter().map(|&source| at(source as usize)));
                    for (place, &source) in sources.iter().enumerate() {
                        let inner = match &mut known {
                            Some((function, known)) => slope(*function, run[0] as f32, known),
                            None => derivative(&step.operation, &run, place, at(result)) as f32,
                        };
                        if inner.is_finite() {
                            self.slopes[source as usize][lane] += outer[lane] * inner;
                        }
                    }
                }
            }
        }
        &self.slopes[..program.inputs]
    }
}

fn function_of(operation: &Operation) -> Option<Unary> {
    match operation {
        Operation::Map { function, .. } => Some(*function),
        Operation::Routine(Routine::Function(function)) => Some(function.exact()),
        _ => None,
    }
}

/// The slope of `function` near `x`. A staircase counts as its ramp, as each rounding does.
fn slope(function: Unary, x: f32, known: &mut [f32]) -> f32 {
    match function {
        Unary::Relu => return f32::from(x > 0.0),
        Unary::Floor | Unary::Ceil | Unary::Round => return 1.0,
        _ => {}
    }
    let slope = &mut known[x.to_bits() as usize >> 16];
    if slope.is_nan() {
        let (x, wide) = (f64::from(x), Rounding::new(Format::FP64, Mode::Even));
        let at = |x: f64| function.rounded(x.into(), &wide).to_f64();
        let reach = x.abs().max(1e-6) / 256.0;
        *slope = ((at(x + reach) - at(x - reach)) / (2.0 * reach)) as f32;
    }
    *slope
}

/// Of the `result` of an operation on a `run` of values, by the one in this `place`.
fn derivative(operation: &Operation, run: &[f64], place: usize, result: f64) -> f64 {
    match operation {
        Operation::Zip(zip) => match (zip.operator, place) {
            (Binary::Add, _) | (Binary::Sub, 0) => 1.0,
            (Binary::Sub, _) => -1.0,
            (Binary::PRelu, _) if run[0] > 0.0 => f64::from(place == 0),
            (Binary::Mul | Binary::PRelu, _) => run[1 - place],
            (Binary::Div, 0) => 1.0 / run[1],
            (Binary::Div, _) => -result / run[1],
            (Binary::Min | Binary::Max, _) => f64::from(run[place] == result),
            (Binary::Less | Binary::LessOrEqual | Binary::Equal, _) => 0.0,
        },
        Operation::Select => f64::from(place == if run[0] == 0.0 { 2 } else { 1 }),
        Operation::Routine(Routine::MulAdd) => [run[1], run[0], 1.0][place],
        Operation::Routine(routine) => slope_of_routine(routine, run, place),
        // What saturates is flat, and that is how a quantizer stands in for a ReLU.
        Operation::Convert { rounding, .. } => {
            let (lowest, limit) = (rounding.format.lowest(), rounding.format.limit());
            f64::from((lowest..=limit).contains(&run[0].into()))
        }
        Operation::Dot(_) | Operation::Map { .. } | Operation::Snap { .. } => f64::from(place == 0),
    }
}
