//! The scalar engine: integers only, every format, and written to be read.

use super::{Engine, Job, Outcome, Values};
use crate::error::Result;
use crate::number::routine::Routine;
use crate::number::{Arithmetic, Binary, Rounding, Summation, Unary, Value};
use crate::program::{Dot, Instruction, Operation, Program, Sum, Terms, ValueId};
use crate::watch::{Pace, Watch};

pub(crate) struct Reference;

impl Engine for Reference {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        let pace = &mut Pace::new(watch);
        jobs.iter().map(|job| run_job(job, pace)).collect()
    }

    fn job_points(&self) -> u64 {
        256
    }

    fn device(&self) -> String {
        "scalar integers".to_owned()
    }
}

fn run_job(job: &Job, pace: &mut Pace) -> Result<Outcome> {
    let mut machine = Machine::new(&job.program);
    let mut point = vec![Value::ZERO; job.program.inputs];
    let (mut outputs, mut non_finite) = (Vec::new(), 0);
    for index in 0..job.len() {
        job.point(index, &mut point);
        non_finite += u64::from(!machine.run_at(&point, pace)?);
        outputs.extend(machine.outputs());
    }
    Ok(Outcome::new(job, Values::new(job.program.output_format, outputs), non_finite))
}

/// What happens in a run, for whoever traces it.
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
    Routine {
        routine: &'a Routine,
        run: &'a [Value],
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
    pub fn run(&mut self, point: &[Value], trace: &mut impl FnMut(Event)) -> bool {
        self.trace_at(point, &mut Pace::default(), trace).expect("nothing can stop it")
    }

    fn trace_at(
        &mut self,
        point: &[Value],
        pace: &mut Pace,
        trace: &mut impl FnMut(Event),
    ) -> Result<bool> {
        let loading = self.program.arithmetic.nearest();
        self.values.clear();
        self.values.extend(point.iter().map(|&input| loading.round(input)));
        self.values.extend_from_slice(&self.program.constants);

        let mut finite = true;
        for instruction in &self.program.instructions {
            if let Operation::Dot(dot) = &instruction.operation {
                finite &= self.run_neurons(instruction, dot, pace, trace)?;
                continue;
            }
            pace.spend(instruction.sources.len())?;
            for index in 0..instruction.width() {
                trace(Event::Result { instruction, index });
                let result =
                    self.step(&instruction.operation, instruction.sources_of(index), trace);
                finite &= result.is_finite();
                self.values.push(result);
            }
        }
        Ok(finite)
    }

    /// As [`Self::run`], with no trace, unless it is stopped.
    #[inline(never)]
    pub fn run_at(&mut self, point: &[Value], pace: &mut Pace) -> Result<bool> {
        self.trace_at(point, pace, &mut |_| {})
    }

    /// Runs a point, and gives its outputs.
    pub fn outputs_at(&mut self, point: &[Value], pace: &mut Pace) -> Result<Vec<Value>> {
        self.run_at(point, pace).map(|_| self.outputs().collect())
    }

    /// As [`Self::run`], which is compiled anew for each closure that traces it.
    #[cfg(test)]
    pub fn run_untraced(&mut self, point: &[Value]) -> bool {
        self.run_at(point, &mut Pace::default()).expect("nothing can stop it")
    }

    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.program.outputs.iter().map(|&output| self.values[output as usize])
    }

    /// One result of any operation but `Dot`.
    fn step(
        &self,
        operation: &Operation,
        sources: &[ValueId],
        trace: &mut impl FnMut(Event),
    ) -> Value {
        let source = |k: usize| self.values[sources[k] as usize];
        match operation {
            Operation::Dot(_) => unreachable!("neurons run a layer at a time"),
            Operation::Map { function, rounding } => apply(*function, source(0), rounding, trace),
            Operation::Convert { rounding, .. } => convert(source(0), rounding, trace),
            Operation::Zip(zip) => (1..zip.length).fold(source(0), |left, k| {
                combine(left, zip.operator, source(k), &zip.rounding, trace)
            }),
            Operation::Select => source(if source(0).is_zero() { 2 } else { 1 }),
            Operation::Snap { element } => {
                let (value, scale) = (source(0), source(1));
                let result = element.snap(value, scale);
                trace(Event::Snap { value, scale, result });
                result
            }
            Operation::Routine(routine) => {
                let run = &Vec::from_iter((0..sources.len()).map(source));
                let result = routine.apply(run);
                trace(Event::Routine { routine, run, result });
                result
            }
        }
    }

    /// Returns whether every finished sum and every result was finite.
    fn run_neurons(
        &mut self,
        instruction: &Instruction,
        dot: &Dot,
        pace: &mut Pace,
        trace: &mut impl FnMut(Event),
    ) -> Result<bool> {
        let adder = Adder::new(&dot.arithmetic);
        let twins = dot.arithmetic.twins().map(|twins| twins.each_ref().map(Adder::new));
        let mut finite = true;
        for (index, sum @ Sum { bias, .. }) in dot.sums().iter().enumerate() {
            pace.spend(sum.length as usize + 1)?;
            trace(Event::Result { instruction, index });
            let terms = dot.terms(sum, &instruction.sources);
            let mut value = match &twins {
                None => adder.finished_sum(terms, *bias, &self.values, trace),
                Some(twins) => agreed_sum(twins, terms, *bias, &self.values),
            };
            finite &= value.is_finite();
            if let Some(function) = dot.activation {
                value = apply(function, value, &adder.narrowing.to_nearest(), trace);
                finite &= value.is_finite();
            }
            self.values.push(value);
        }
        Ok(finite)
    }
}

#[inline(always)]
fn apply(
    function: Unary,
    argument: Value,
    nearest: &Rounding,
    trace: &mut impl FnMut(Event),
) -> Value {
    let result = function.rounded(argument, nearest);
    trace(Event::Function { function, argument, result });
    result
}

#[inline(always)]
fn convert(value: Value, rounding: &Rounding, trace: &mut impl FnMut(Event)) -> Value {
    let result = rounding.round(value);
    trace(Event::Conversion { value, result });
    result
}

#[inline(always)]
fn combine(
    left: Value,
    operator: Binary,
    right: Value,
    rounding: &Rounding,
    trace: &mut impl FnMut(Event),
) -> Value {
    let result = operator.apply(left, right, rounding);
    trace(Event::Binary { operator, left, right, result });
    result
}

/// The finite sum that both [twins](Arithmetic::twins) give, or else NaN.
#[inline(never)]
fn agreed_sum(twins: &[Adder; 2], terms: Terms, bias: Value, values: &[Value]) -> Value {
    let [a, b] = twins.each_ref().map(|twin| twin.finished_sum(terms, bias, values, &mut |_| {}));
    if a == b && a.is_finite() { a } else { Value::NAN }
}

/// Forms a neuron's sum.
struct Adder {
    arithmetic: Arithmetic,
    rounding: Rounding,
    narrowing: Rounding,
}

impl Adder {
    fn new(arithmetic: &Arithmetic) -> Self {
        let (rounding, narrowing) = (arithmetic.accumulator(), arithmetic.result());
        Self { arithmetic: *arithmetic, rounding, narrowing }
    }

    /// In the format.
    #[inline(always)]
    fn finished_sum(
        &self,
        terms: Terms,
        bias: Value,
        values: &[Value],
        trace: &mut impl FnMut(Event),
    ) -> Value {
        let sum = self.sum(terms, bias, values, trace);
        if self.rounding.format == self.narrowing.format {
            sum
        } else {
            convert(sum, &self.narrowing, trace)
        }
    }

    /// In the accumulator's format. As a call, it would keep its running sum in the caller's memory.
    #[inline(always)]
    fn sum(
        &self,
        terms: Terms,
        bias: Value,
        values: &[Value],
        trace: &mut impl FnMut(Event),
    ) -> Value {
        match self.arithmetic.summation() {
            _ if terms.is_empty() => self.add(Value::ZERO, bias, trace),
            // In one loop with the fused step, which is a call, the sum would stay out of registers.
            Summation::Chain { fused: false, bias_first } => {
                let mut sum = if bias_first { bias } else { Value::ZERO };
                for term in terms.iter() {
                    let product = self.mul(term.weight, values[term.source as usize], trace);
                    sum = self.add(sum, product, trace);
                }
                if bias_first { sum } else { self.add(sum, bias, trace) }
            }
            Summation::Chain { fused: true, bias_first } => {
                let mut sum = if bias_first { bias } else { Value::ZERO };
                for term in terms.iter() {
                    let (weight, input, addend) = (term.weight, values[term.source as usize], sum);
                    sum = self.rounding.mul_add(weight, input, addend);
                    trace(Event::Fused { weight, input, addend, result: sum });
                }
                if bias_first { sum } else { self.add(sum, bias, trace) }
            }
            Summation::Pairwise => {
                let mut stack = Vec::new();
                for term in terms.iter() {
                    let product = self.mul(term.weight, values[term.source as usize], trace);
                    let waiting = stack.drain(stack.len() - usize::from(term.closes)..).rev();
                    let sum = waiting.fold(product, |right, left| self.add(left, right, trace));
                    stack.push(sum);
                }
                stack.into_iter().rev().fold(bias, |right, left| self.add(left, right, trace))
            }
            Summation::Blocks(block) => {
                let mut sum = Value::ZERO;
                for terms in terms.blocks() {
                    let factors =
                        terms.iter().map(|term| (term.weight, values[term.source as usize]));
                    let result = block.sum(self.arithmetic.operand_format(), factors, sum);
                    trace(Event::Block { terms, values, addend: sum, result });
                    sum = result;
                }
                self.add(sum, bias, trace)
            }
            Summation::Exact => {
                let factors = terms.iter().map(|term| (term.weight, values[term.source as usize]));
                let result = self.rounding.sum_of_products(factors.chain([(bias, Value::ONE)]));
                trace(Event::Block { terms, values, addend: bias, result });
                result
            }
        }
    }

    #[inline(always)]
    fn mul(&self, weight: Value, input: Value, trace: &mut impl FnMut(Event)) -> Value {
        combine(weight, Binary::Mul, input, &self.rounding, trace)
    }

    #[inline(always)]
    fn add(&self, left: Value, right: Value, trace: &mut impl FnMut(Event)) -> Value {
        combine(left, Binary::Add, right, &self.rounding, trace)
    }
}
