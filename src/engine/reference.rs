//! The scalar engine: integers only, every format, and written to be read.

use super::{Engine, Job, Outcome, Values, Wanted};
use crate::error::Result;
use crate::number::{Arithmetic, Binary, Rounding, Summation, Unary, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, Terms, ValueId};

pub(crate) struct Reference;

impl Engine for Reference {
    fn run(&self, jobs: &[Job], _: Wanted) -> Result<Vec<Outcome>> {
        Ok(jobs.iter().map(run_job).collect())
    }

    fn job_points(&self) -> u64 {
        256
    }

    fn device(&self) -> String {
        "scalar integers".to_owned()
    }
}

fn run_job(job: &Job) -> Outcome {
    let mut machine = Machine::new(&job.program);
    let mut point = vec![Value::ZERO; job.program.inputs];
    let (mut outputs, mut non_finite) = (Vec::new(), 0);
    for index in 0..job.len() {
        job.point(index, &mut point);
        non_finite += u64::from(!machine.run_unwatched(&point));
        outputs.extend(machine.outputs());
    }
    Outcome::new(job, Values::new(job.program.output_format, outputs), non_finite)
}

/// What happens in a run, for whoever watches it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// The events that follow make result `index` of `instruction`.
    Result {
        instruction: &'a Instruction,
        index: usize,
    },
    Binary {
        operator: Binary,
        left: Value,
        right: Value,
        result: Value,
    },
    Fused {
        weight: Value,
        input: Value,
        addend: Value,
        result: Value,
    },
    /// One block of a tensor core, or an exact sum, whose terms read `values`.
    Block {
        terms: Terms<'a>,
        values: &'a [Value],
        addend: Value,
        result: Value,
    },
    /// A value is rounded to another format.
    Conversion {
        value: Value,
        result: Value,
    },
    /// A value is rounded to an element under a block's scale.
    Snap {
        value: Value,
        scale: Value,
        result: Value,
    },
    Function {
        function: Unary,
        argument: Value,
        result: Value,
    },
}

/// Runs a program on one point at a time. It keeps every value, and so needs no slots.
pub(crate) struct Machine<'a> {
    program: &'a Program,
    values: Vec<Value>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, values: Vec::new() }
    }

    /// Loads `point` and runs it. Returns whether every step was finite.
    pub fn run(&mut self, point: &[Value], watch: &mut impl FnMut(Event)) -> bool {
        let loading = self.program.arithmetic.nearest();
        self.values.clear();
        self.values.extend(point.iter().map(|&input| loading.round(input)));
        self.values.extend_from_slice(&self.program.constants);

        let mut finite = true;
        for instruction in &self.program.instructions {
            if let Operation::Dot(dot) = &instruction.operation {
                finite &= self.run_neurons(instruction, dot, watch);
                continue;
            }
            for index in 0..instruction.width() {
                watch(Event::Result { instruction, index });
                let result =
                    self.step(&instruction.operation, instruction.sources_of(index), watch);
                finite &= result.is_finite();
                self.values.push(result);
            }
        }
        finite
    }

    /// As [`Self::run`], which is compiled anew for each closure that watches it.
    #[inline(never)]
    pub fn run_unwatched(&mut self, point: &[Value]) -> bool {
        self.run(point, &mut |_| {})
    }

    /// Runs a point, and gives its outputs.
    pub fn outputs_at(&mut self, point: &[Value]) -> Vec<Value> {
        self.run_unwatched(point);
        self.outputs().collect()
    }

    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.program.outputs.iter().map(|&output| self.values[output as usize])
    }

    /// One result of any operation but `Dot`.
    fn step(
        &self,
        operation: &Operation,
        sources: &[ValueId],
        watch: &mut impl FnMut(Event),
    ) -> Value {
        let source = |k: usize| self.values[sources[k] as usize];
        match operation {
            Operation::Dot(_) => unreachable!("neurons run a layer at a time"),
            Operation::Map { function, rounding } => apply(*function, source(0), rounding, watch),
            Operation::Convert { rounding, .. } => convert(source(0), rounding, watch),
            Operation::Zip(zip) => (1..zip.length).fold(source(0), |left, k| {
                combine(left, zip.operator, source(k), &zip.rounding, watch)
            }),
            Operation::Select => source(if source(0).is_zero() { 2 } else { 1 }),
            Operation::Snap { element } => {
                let (value, scale) = (source(0), source(1));
                let result = element.snap(value, scale);
                watch(Event::Snap { value, scale, result });
                result
            }
        }
    }

    /// Returns whether every finished sum and every result was finite.
    fn run_neurons(
        &mut self,
        instruction: &Instruction,
        dot: &Dot,
        watch: &mut impl FnMut(Event),
    ) -> bool {
        let (adder, narrowing) = (Adder::new(&dot.arithmetic), dot.arithmetic.result());
        let mut finite = true;
        for (index, sum @ Sum { bias, .. }) in dot.sums().iter().enumerate() {
            watch(Event::Result { instruction, index });
            let mut value =
                adder.sum(dot.terms(sum, &instruction.sources), *bias, &self.values, watch);
            if adder.rounding.format != narrowing.format {
                value = convert(value, &narrowing, watch);
            }
            finite &= value.is_finite();
            if let Some(function) = dot.activation {
                value = apply(function, value, &narrowing.to_nearest(), watch);
                finite &= value.is_finite();
            }
            self.values.push(value);
        }
        finite
    }
}

#[inline(always)]
fn apply(
    function: Unary,
    argument: Value,
    nearest: &Rounding,
    watch: &mut impl FnMut(Event),
) -> Value {
    let result = function.rounded(argument, nearest);
    watch(Event::Function { function, argument, result });
    result
}

#[inline(always)]
fn convert(value: Value, rounding: &Rounding, watch: &mut impl FnMut(Event)) -> Value {
    let result = rounding.round(value);
    watch(Event::Conversion { value, result });
    result
}

#[inline(always)]
fn combine(
    left: Value,
    operator: Binary,
    right: Value,
    rounding: &Rounding,
    watch: &mut impl FnMut(Event),
) -> Value {
    let result = operator.apply(left, right, rounding);
    watch(Event::Binary { operator, left, right, result });
    result
}

/// Forms a neuron's sum, in the accumulator's format.
struct Adder {
    arithmetic: Arithmetic,
    rounding: Rounding,
}

impl Adder {
    fn new(arithmetic: &Arithmetic) -> Self {
        Self { arithmetic: *arithmetic, rounding: arithmetic.accumulator() }
    }

    fn sum(
        &self,
        terms: Terms,
        bias: Value,
        values: &[Value],
        watch: &mut impl FnMut(Event),
    ) -> Value {
        match self.arithmetic.summation() {
            _ if terms.is_empty() => self.add(Value::ZERO, bias, watch),
            Summation::Chain { fused, bias_first } => {
                let mut sum = if bias_first { bias } else { Value::ZERO };
                for term in terms.iter() {
                    let (weight, input) = (term.weight, values[term.source as usize]);
                    sum = if fused {
                        let result = self.rounding.mul_add(weight, input, sum);
                        watch(Event::Fused { weight, input, addend: sum, result });
                        result
                    } else {
                        let product = self.mul(weight, input, watch);
                        self.add(sum, product, watch)
                    };
                }
                if bias_first { sum } else { self.add(sum, bias, watch) }
            }
            Summation::Pairwise => {
                let mut stack = Vec::new();
                for term in terms.iter() {
                    let product = self.mul(term.weight, values[term.source as usize], watch);
                    let waiting = stack.drain(stack.len() - usize::from(term.closes)..).rev();
                    let sum = waiting.fold(product, |right, left| self.add(left, right, watch));
                    stack.push(sum);
                }
                stack.into_iter().rev().fold(bias, |right, left| self.add(left, right, watch))
            }
            Summation::Blocks(block) => {
                let mut sum = Value::ZERO;
                for terms in terms.blocks() {
                    let factors =
                        terms.iter().map(|term| (term.weight, values[term.source as usize]));
                    let result = block.sum(self.arithmetic.operand_format(), factors, sum);
                    watch(Event::Block { terms, values, addend: sum, result });
                    sum = result;
                }
                self.add(sum, bias, watch)
            }
            Summation::Exact => {
                let factors = terms.iter().map(|term| (term.weight, values[term.source as usize]));
                let result = self.rounding.sum_of_products(factors);
                watch(Event::Block { terms, values, addend: Value::ZERO, result });
                self.add(result, bias, watch)
            }
        }
    }

    #[inline(always)]
    fn mul(&self, weight: Value, input: Value, watch: &mut impl FnMut(Event)) -> Value {
        combine(weight, Binary::Mul, input, &self.rounding, watch)
    }

    #[inline(always)]
    fn add(&self, left: Value, right: Value, watch: &mut impl FnMut(Event)) -> Value {
        combine(left, Binary::Add, right, &self.rounding, watch)
    }
}
