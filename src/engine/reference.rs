//! The scalar engine: integers only, every format, and written to be read.

use super::{Engine, Job, Outcome, Values, Wanted};
use crate::error::Result;
use crate::model::Activation;
use crate::number::{Arithmetic, Rounding, Summation, Value};
use crate::program::{Node, Program, Term};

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
        non_finite += u64::from(!machine.run(&point, &mut |_| {}));
        outputs.extend_from_slice(machine.outputs());
    }
    Outcome::new(job, Values::new(job.program.arithmetic.format(), outputs), non_finite)
}

/// One rounded operation, for whoever watches a run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// The operations that follow belong to this neuron.
    Neuron {
        layer: usize,
        neuron: usize,
    },
    Product {
        weight: Value,
        input: Value,
        result: Value,
    },
    Sum {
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
    Block {
        terms: &'a [Term],
        inputs: &'a [Value],
        addend: Value,
        result: Value,
    },
    /// The accumulator is rounded to the format.
    Narrowing {
        sum: Value,
        result: Value,
    },
    Activation {
        sum: Value,
        result: Value,
    },
}

/// Runs a program on one point at a time.
pub(crate) struct Machine<'a> {
    program: &'a Program,
    values: Vec<Value>,
    next: Vec<Value>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, values: Vec::new(), next: Vec::new() }
    }

    /// Loads `point` and runs it. Returns whether every finished sum was finite.
    pub fn run(&mut self, point: &[Value], watch: &mut impl FnMut(Event)) -> bool {
        let arithmetic = &self.program.arithmetic;
        let (nearest, narrow) = (arithmetic.nearest(), arithmetic.result());
        let adder = Adder::new(arithmetic);
        self.values.clear();
        self.values.extend(point.iter().map(|&input| nearest.round(input)));
        let mut finite = true;
        for (layer, stage) in self.program.stages.iter().enumerate() {
            self.next.clear();
            for (neuron, node) in stage.nodes.iter().enumerate() {
                self.next.push(match node {
                    Node::Constant(value) => *value,
                    Node::Sum { terms, bias } => {
                        watch(Event::Neuron { layer, neuron });
                        let mut sum = adder.sum(stage.terms_of(terms), *bias, &self.values, watch);
                        if adder.rounding.format != narrow.format {
                            let result = narrow.round(sum);
                            watch(Event::Narrowing { sum, result });
                            sum = result;
                        }
                        let result = activate(stage.activation, sum, &nearest);
                        watch(Event::Activation { sum, result });
                        // A finite sum has a NaN activation only where a machine exponent ran out.
                        finite &= sum.is_finite() && result.is_finite();
                        result
                    }
                });
            }
            std::mem::swap(&mut self.values, &mut self.next);
        }
        finite
    }

    pub fn outputs(&self) -> &[Value] {
        &self.values
    }
}

#[inline]
pub(crate) fn activate(activation: Activation, sum: Value, nearest: &Rounding) -> Value {
    match activation {
        Activation::None => sum,
        Activation::Relu => {
            if sum.is_negative() {
                Value::ZERO
            } else {
                sum
            }
        }
        Activation::Step => {
            if sum.is_negative() || sum.is_nan() {
                Value::ZERO
            } else {
                Value::ONE
            }
        }
        Activation::Tanh => crate::number::Unary::Tanh.rounded(sum, nearest),
        Activation::Sigmoid => crate::number::Unary::Sigmoid.rounded(sum, nearest),
    }
}

/// Forms a neuron's sum, in the accumulator's format.
pub(crate) struct Adder {
    arithmetic: Arithmetic,
    rounding: Rounding,
}

impl Adder {
    pub fn new(arithmetic: &Arithmetic) -> Self {
        Self { arithmetic: *arithmetic, rounding: arithmetic.accumulator() }
    }

    pub fn sum(
        &self,
        terms: &[Term],
        bias: Value,
        inputs: &[Value],
        watch: &mut impl FnMut(Event),
    ) -> Value {
        match self.arithmetic.summation() {
            _ if terms.is_empty() => self.add(Value::ZERO, bias, watch),
            Summation::Chain { fused, bias_first } => {
                let mut sum = if bias_first { bias } else { Value::ZERO };
                for term in terms {
                    let (weight, input) = (term.weight, inputs[term.input as usize]);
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
                for term in terms {
                    let product = self.mul(term.weight, inputs[term.input as usize], watch);
                    let waiting = stack.drain(stack.len() - term.closes as usize..).rev();
                    let sum = waiting.fold(product, |right, left| self.add(left, right, watch));
                    stack.push(sum);
                }
                stack.into_iter().rev().fold(bias, |right, left| self.add(left, right, watch))
            }
            Summation::Blocks(block) => {
                let mut sum = Value::ZERO;
                for terms in terms.split_inclusive(|term| term.closes == 1) {
                    let factors =
                        terms.iter().map(|term| (term.weight, inputs[term.input as usize]));
                    let result = block.sum(self.arithmetic.format(), factors, sum);
                    watch(Event::Block { terms, inputs, addend: sum, result });
                    sum = result;
                }
                self.add(sum, bias, watch)
            }
        }
    }

    #[inline(always)]
    fn mul(&self, weight: Value, input: Value, watch: &mut impl FnMut(Event)) -> Value {
        let result = self.rounding.mul(weight, input);
        watch(Event::Product { weight, input, result });
        result
    }

    #[inline(always)]
    fn add(&self, left: Value, right: Value, watch: &mut impl FnMut(Event)) -> Value {
        let result = self.rounding.add(left, right);
        watch(Event::Sum { left, right, result });
        result
    }
}
