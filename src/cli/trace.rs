//! Each rounding of one run of the reference engine, as text.

use std::io::{self, Write};

use crate::engine::reference::{Event, Machine};
use crate::number::{Mode, Rational, Rounding};
use crate::program::Program;
use crate::report::text::{both_ways, counted};
use crate::{Activation, Format, Network, Result, Settings, Table, Value};

/// A network and a table of points, ready to be traced.
pub(super) struct Trace<'a> {
    program: Program,
    table: &'a Table,
    loaded: Vec<Value>,
}

impl<'a> Trace<'a> {
    pub fn new(network: &Network, table: &'a Table) -> Result<Self> {
        let arithmetic = network.arithmetic_or(None)?;
        let loaded = network.load_table(&arithmetic, table, &Settings::new())?;
        Ok(Self { program: Program::lower(network, arithmetic)?.0, table, loaded })
    }

    /// Writes a line for each input of `row` and each operation, but none for adding zero.
    pub fn write(&self, out: &mut dyn Write, row: usize) -> io::Result<()> {
        let program = &self.program;
        let point = &self.loaded[row * program.inputs..][..program.inputs];
        for (k, (typed, &input)) in self.table.row(row).iter().zip(point).enumerate() {
            write!(out, "x{k} = {}", both_ways(program.arithmetic.format(), input))?;
            match typed.as_value() == Some(input) {
                true => writeln!(out),
                false => writeln!(out, "  inexact, from {}", typed.readable()),
            }?;
        }
        let mut tracer =
            Tracer { out, program, activation: Activation::None, steps: 0, inexact: 0 };
        let mut written = Ok(());
        Machine::new(program).run(point, &mut |event| {
            if written.is_ok() {
                written = tracer.write(event);
            }
        });
        written?;
        writeln!(tracer.out, "{}, {} inexact", counted(tracer.steps, "operation"), tracer.inexact)
    }
}

struct Tracer<'a> {
    out: &'a mut dyn Write,
    program: &'a Program,
    activation: Activation,
    steps: u128,
    inexact: u128,
}

/// The result of an operation before its rounding, where some format holds it.
type Exact = Option<Value>;

impl Tracer<'_> {
    fn write(&mut self, event: Event) -> io::Result<()> {
        let arithmetic = &self.program.arithmetic;
        let (format, wide) = (arithmetic.format(), arithmetic.accumulator_format());
        let (show, show_sum) = (|value| format.decimal(value), |value| wide.decimal(value));
        let product = |weight, input| format!("{} × {}", show(weight), show(input));
        let (operation, exact, result, held_in) = match event {
            Event::Neuron { layer, neuron } => {
                self.activation = self.program.stages[layer].activation;
                return writeln!(self.out, "layer {layer}, neuron {neuron}");
            }
            Event::Product { weight, input, result } => {
                (product(weight, input), exactly(|r| r.mul(weight, input)), result, wide)
            }
            Event::Sum { left, right, result }
                if [(left, right), (right, left)].contains(&(Value::ZERO, result)) =>
            {
                return Ok(());
            }
            Event::Sum { left, right, result } => {
                let sum = format!("{} + {}", show_sum(left), show_sum(right));
                (sum, exactly(|r| r.add(left, right)), result, wide)
            }
            Event::Fused { weight, input, addend, result } => {
                let sum = format!("{} + {}", product(weight, input), show_sum(addend));
                (sum, exactly(|r| r.mul_add(weight, input, addend)), result, wide)
            }
            Event::Block { terms, inputs, addend, result } => {
                let factors = terms.iter().map(|term| (term.weight, inputs[term.input as usize]));
                let products: Vec<_> = factors.clone().map(|(w, x)| product(w, x)).collect();
                let sum = format!("block({} + {})", products.join(" + "), show_sum(addend));
                (sum, block_sum(factors, addend, result), result, wide)
            }
            Event::Narrowing { sum, result } => {
                (format!("{format}({})", show_sum(sum)), Some(sum), result, format)
            }
            Event::Activation { .. } if self.activation == Activation::None => return Ok(()),
            Event::Activation { sum, result } => {
                let name = format!("{:?}", self.activation).to_lowercase();
                // These two are irrational at every other float.
                let is_smooth = matches!(self.activation, Activation::Tanh | Activation::Sigmoid);
                let exact = (!is_smooth || !sum.is_ordinary()).then_some(result);
                (format!("{name}({})", show(sum)), exact, result, format)
            }
        };
        self.steps += 1;
        self.inexact += u128::from(exact != Some(result));
        write!(self.out, "  {operation} = {}", both_ways(held_in, result))?;
        match exact {
            Some(exact) if exact == result => writeln!(self.out),
            Some(exact) => writeln!(self.out, "  inexact, from {exact}"),
            None => writeln!(self.out, "  inexact"),
        }
    }
}

/// An operation is exact in the widest format just where rounding it down and up agree.
fn exactly(operation: impl Fn(Rounding) -> Value) -> Exact {
    let [down, up] =
        [Mode::Down, Mode::Up].map(|mode| operation(Rounding::new(Format::WIDEST, mode)));
    (down == up).then_some(down)
}

fn block_sum(factors: impl Iterator<Item = (Value, Value)>, addend: Value, result: Value) -> Exact {
    let mut sum = Rational::ZERO;
    for (weight, input) in factors.chain([(Value::ONE, addend)]) {
        if !input.is_finite() {
            return Some(result);
        }
        sum += weight.to_rational() * input.to_rational();
    }
    exactly(|rounding| rounding.round_rational(&sum))
}
