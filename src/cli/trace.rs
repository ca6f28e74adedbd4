//! Each rounding of one run of the reference engine, as text.

use std::io::{self, Write};

use crate::engine::reference::{Event, Machine};
use crate::number::routine::Routine;
use crate::number::{Binary, Mode, Rational, Rounding, Summation};
use crate::program::{Dot, Instruction, Operation, Program};
use crate::report::text::{both_ways, counted};
use crate::watch::Watch;
use crate::{Format, Network, Result, Settings, Table, Value};

/// A network and a table of points, ready to be traced.
pub(super) struct Trace<'a> {
    program: Program,
    network: &'a Network,
    table: &'a Table,
    loaded: Vec<Value>,
}

impl<'a> Trace<'a> {
    pub fn new(network: &'a Network, table: &'a Table) -> Result<Self> {
        let arithmetic = network.loading_of_table(None, table)?;
        let loaded = network.load_table(&arithmetic, table, &Settings::new())?;
        Ok(Self {
            program: Program::lower_loading(network, None, arithmetic, &Watch::default())?.0,
            network,
            table,
            loaded,
        })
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
        let format = program.arithmetic.format();
        let mut tracer = Tracer {
            out,
            network: self.network,
            is_chain: self.network.is_chain(),
            operands: format,
            sums: format,
            results: format,
            name_of_sum: "",
            steps: 0,
            inexact: 0,
        };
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
    network: &'a Network,
    is_chain: bool,
    /// The formats of what the current instruction reads, adds up, and gives.
    operands: Format,
    sums: Format,
    results: Format,
    /// What a sum of several products in one step is called there.
    name_of_sum: &'static str,
    steps: u128,
    inexact: u128,
}

/// The result of an operation before its rounding, where some format holds it.
type Exact = Option<Value>;

impl Tracer<'_> {
    fn write(&mut self, event: Event) -> io::Result<()> {
        let (operands, wide, format) = (self.operands, self.sums, self.results);
        // The shortest decimal of a value is that in the narrowest format that is known to hold it.
        let (show, show_sum) = (|value| operands.decimal(value), |value| wide.decimal(value));
        let product = |weight, input| format!("{} × {}", show(weight), show(input));
        let (operation, exact, result, held_in) = match event {
            Event::Result { instruction, index } => return self.announce(instruction, index),
            Event::Binary { operator: Binary::Add, left, right, result }
                if [(left, right), (right, left)].contains(&(Value::ZERO, result)) =>
            {
                return Ok(());
            }
            Event::Binary { operator, left, right, result } => {
                let in_sum = |value| wide.hull(operands).decimal(value);
                let operation = match operator {
                    Binary::Add => format!("{} + {}", in_sum(left), in_sum(right)),
                    Binary::Sub => format!("{} - {}", show(left), show(right)),
                    Binary::Mul => product(left, right),
                    Binary::Div => format!("{} ÷ {}", show(left), show(right)),
                    _ => format!("{}({}, {})", operator.name(), show(left), show(right)),
                };
                (operation, exactly(|r| operator.apply(left, right, &r)), result, wide)
            }
            Event::Fused { weight, input, addend, result } => {
                let sum = format!("{} + {}", product(weight, input), show_sum(addend));
                (sum, exactly(|r| r.mul_add(weight, input, addend)), result, wide)
            }
            Event::Block { terms, values, addend, result } => {
                let factors = terms.iter().map(|term| (term.weight, values[term.source as usize]));
                let products: Vec<_> = factors.clone().map(|(w, x)| product(w, x)).collect();
                let sum = format!(
                    "{}({} + {})",
                    self.name_of_sum,
                    products.join(" + "),
                    show_sum(addend)
                );
                (sum, block_sum(factors, addend, result), result, wide)
            }
            Event::Conversion { value, result } => {
                (format!("{format}({})", show_sum(value)), Some(value), result, format)
            }
            Event::Snap { value, scale, result } => {
                let operation = format!("{format}({} ÷ {scale}) × {scale}", show(value));
                (operation, Some(value), result, operands)
            }
            Event::Routine { routine: Routine::MulAdd, run: &[a, b, c], result } => {
                let sum = format!("{} + {}", product(a, b), show(c));
                (sum, exactly(|r| r.mul_add(a, b, c)), result, format)
            }
            Event::Routine { routine: Routine::Rescale { channels, .. }, run, result } => {
                let channel = channels[run[0].to_f64() as usize];
                let sum: f64 = run[1..].iter().map(|piece| piece.to_f64()).sum();
                let (sum, factor) = (sum + f64::from(channel.bias), channel.multiplier.factor());
                let exact = exactly(|r| r.mul(sum.into(), factor.into()));
                (format!("rescale({sum} × {factor})"), exact, result, format)
            }
            Event::Routine { routine, run, result } => {
                let run = Vec::from_iter(run.iter().copied().map(show)).join(", ");
                (format!("{}({run})", routine.name()), None, result, format)
            }
            Event::Function { function, argument, result } => {
                // A result that the widest format gives too is exact, or as good as exact.
                let finest = function.rounded(argument, &Rounding::new(Format::FP128, Mode::Even));
                let is_simple = function
                    .rounded(argument, &Rounding::new(Format::ieee(111, 15), Mode::Even))
                    == finest;
                let exact = (is_simple && finest == result).then_some(result);
                (format!("{}({})", function.name(), show(argument)), exact, result, format)
            }
        };
        self.steps += 1;
        self.inexact += u128::from(exact != Some(result));
        write!(self.out, "  {operation} = {}", both_ways(held_in, result))?;
        // No rounding moves a result by a whole step of fixed point.
        let has_overflowed = |exact: Value| {
            let moved = Rounding::new(Format::WIDEST, Mode::Zero).add(exact, -result).abs();
            held_in.is_fixed() && Some(moved) >= held_in.smallest()
        };
        match exact {
            Some(exact) if exact == result => writeln!(self.out),
            Some(exact) if has_overflowed(exact) => writeln!(self.out, "  overflows, from {exact}"),
            Some(exact) => writeln!(self.out, "  inexact, from {exact}"),
            None => writeln!(self.out, "  inexact"),
        }
    }

    /// Starts on a result: takes note of its formats, and says which it is.
    fn announce(&mut self, instruction: &Instruction, index: usize) -> io::Result<()> {
        (self.operands, self.sums, self.results) = match &instruction.operation {
            Operation::Dot(Dot { arithmetic, .. }) => {
                let is_exact = matches!(arithmetic.summation(), Summation::Exact);
                self.name_of_sum = if is_exact { "sum" } else { "block" };
                (arithmetic.format(), arithmetic.accumulator_format(), arithmetic.format())
            }
            Operation::Map { rounding, .. } => (rounding.format, rounding.format, rounding.format),
            Operation::Convert { from, rounding } => (*from, *from, rounding.format),
            Operation::Zip(zip) => (zip.operands, zip.rounding.format, zip.rounding.format),
            Operation::Snap { element } => (Format::FP32, Format::FP32, element.format),
            Operation::Routine(_) => (Format::FP32, Format::FP32, Format::FP32),
            Operation::Select => return Ok(()),
        };
        match (&instruction.operation, self.is_chain) {
            (Operation::Dot(_), true) => {
                writeln!(self.out, "layer {}, neuron {index}", instruction.node)
            }
            (_, true) if index == 0 => writeln!(self.out, "layer {}", instruction.node),
            (Operation::Dot(_), _) => {
                writeln!(self.out, "{}, neuron {index}", self.network.place_of(instruction.node))
            }
            _ if index == 0 => writeln!(self.out, "{}", self.network.place_of(instruction.node)),
            _ => Ok(()),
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
