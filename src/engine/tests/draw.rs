//! Seeded values, programs and points, with a taste for ties and for the ends of the range.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fastrand::Rng;

use crate::engine::{Job, Lane, Points, Values};
use crate::model::{Activation, Layer, Network, Neuron};
use crate::number::{Arithmetic, Format, Mode, Real, Rounding, Value};
use crate::program::Program;

const CONSTANTS: u32 = 3;

/// `p` bits, often with long runs of zeros or ones, which make ties and carries.
pub(super) fn fraction(rng: &mut Rng, p: u32) -> u128 {
    let (all, cut) = ((1 << p) - 1, rng.u32(0..=p));
    all & match rng.u8(..8) {
        0 => 1 << cut,
        1 => !(1 << cut),
        2 => rng.u128(..) << cut,
        3 => !(rng.u128(..) << cut),
        4 => all >> cut,
        _ => rng.u128(..),
    }
}

/// Draws for one arithmetic.
pub(crate) struct Draw {
    pub rng: Rng,
    pub arithmetic: Arithmetic,
    pub format: Format,
}

impl Draw {
    pub fn new(arithmetic: &str) -> Self {
        let seed =
            arithmetic.bytes().fold(0u64, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
        let arithmetic: Arithmetic = arithmetic.parse().unwrap();
        Self { rng: Rng::with_seed(seed), arithmetic, format: arithmetic.format() }
    }

    /// The exponents of the format's values, subnormals included.
    pub fn exponents(&self) -> RangeInclusive<i32> {
        self.format.emin() - self.format.fraction_bits() as i32..=self.format.limit().exponent()
    }

    /// A value of either sign with this exponent, or the nearest exponent that the format has.
    pub fn value_at(&mut self, exponent: i32) -> Value {
        let (p, range) = (self.format.fraction_bits(), self.exponents());
        let scale = exponent.clamp(*range.start(), *range.end()) - p as i32;
        let value = Value::from_parts(self.rng.bool(), 1 << p | fraction(&mut self.rng, p), scale);
        Rounding::new(self.format, Mode::Zero).round(value)
    }

    /// Mostly an everyday value. With the chance `wildness`, one from anywhere in the range.
    pub fn value(&mut self, wildness: f32) -> Value {
        let range = self.exponents();
        if self.format.is_fixed() && self.rng.f32() < wildness / 8.0 {
            return self.format.lowest();
        }
        let exponent = match self.rng.u8(..4) {
            _ if self.rng.f32() < 0.05 => return Value::ZERO,
            _ if self.rng.f32() >= wildness => self.rng.i32(-3..=0),
            0 => self.format.emin() + self.rng.i32(-3..=3),
            1 => range.end() - self.rng.i32(0..=2),
            _ => self.rng.i32(range),
        };
        self.value_at(exponent)
    }

    /// A neuron that takes each of `inputs` with the chance `density`.
    pub fn neuron(&mut self, inputs: usize, density: f32, wildness: f32) -> Neuron {
        let mut terms = Vec::new();
        for input in 0..inputs {
            if self.rng.f32() < density {
                terms.push((input, self.value(wildness)));
            }
        }
        let bias = self.value(wildness);
        neuron(&terms, bias)
    }

    pub fn lower(&self, inputs: usize, layers: Vec<Layer>) -> Program {
        Program::lower(&Network::new(inputs, layers).unwrap(), Some(self.arithmetic)).unwrap().0
    }

    /// Up to three layers, some sparse, in which some terms read constants.
    pub fn program(&mut self, activations: &[Activation], wildness: f32) -> Program {
        let inputs = self.rng.usize(1..=4);
        let (mut layers, mut width) = (Vec::new(), inputs);
        for _ in 0..self.rng.usize(1..=3) {
            let density = if self.rng.bool() { 1.0 } else { 0.5 };
            let count = if self.rng.u8(..8) == 0 && width < 8 { 37 } else { self.rng.usize(1..=7) };
            let neurons = (0..count).map(|_| self.neuron(width, density, wildness)).collect();
            layers.push(Layer::new(*self.rng.choice(activations).unwrap(), neurons));
            width = count;
        }
        let mut program = self.lower(inputs, layers);
        let constant = |_| {
            let specials = [Value::INFINITY, -Value::INFINITY, Value::NAN];
            let special = self.rng.choice(specials).filter(|_| self.rng.f32() < wildness);
            let value = special.unwrap_or_else(|| self.value(wildness));
            self.arithmetic.nearest().round(value)
        };
        program.constants = (0..CONSTANTS).map(constant).collect();
        let sources = program.instructions.iter_mut().flat_map(|step| &mut step.sources);
        for value in sources.chain(&mut program.outputs).filter(|value| **value >= inputs as u32) {
            *value += CONSTANTS;
        }
        let later = program.instructions.iter_mut().skip(1).flat_map(|step| &mut step.sources);
        for source in later {
            if self.rng.u8(..12) == 0 {
                *source = inputs as u32 + self.rng.u32(..CONSTANTS);
            }
        }
        program
    }

    /// A job of up to about `points` points, with lanes of every kind, or rows.
    pub fn job(&mut self, program: Arc<Program>, points: usize, wildness: f32) -> Job {
        if self.rng.u8(..4) == 0 {
            let (format, count) = (self.format, self.rng.usize(1..=points) * program.inputs);
            let rows = Values::new(format, (0..count).map(|_| self.value(wildness)));
            return Job { program, points: Points::Rows(rows) };
        }
        let mut room = points;
        let mut lanes = Vec::new();
        for _ in 0..program.inputs {
            let length = self.rng.usize(1..=room);
            lanes.push(self.lane(length, wildness));
            room /= lanes[lanes.len() - 1].len();
        }
        self.rng.shuffle(&mut lanes);
        Job { program, points: Points::Product(lanes) }
    }

    fn lane(&mut self, length: usize, wildness: f32) -> Lane {
        let position = self.rng.u64(..) >> self.rng.u32(1..64);
        let first = match self.rng.u8(..6) {
            0 => return Lane::Pinned(self.value(wildness)),
            1 | 2 => {
                return Lane::Listed {
                    values: (0..length).map(|_| self.value(wildness)).collect(),
                    position,
                };
            }
            // Across zero.
            3 => -self.format.advance(Value::ZERO, self.rng.u128(..4)).min(self.format.limit()),
            _ => self.value(wildness),
        };
        let steps = self.format.steps(first, self.format.limit()).unwrap_or(u128::MAX);
        let lane =
            Lane::Consecutive { first, length: steps.min(length as u128 - 1) as u32 + 1, position };
        match self.format.taper() {
            Some(_) => Lane::Listed {
                values: (0..lane.len()).map(|k| lane.value(self.format, k)).collect(),
                position,
            },
            None => lane,
        }
    }
}

pub(crate) fn neuron(terms: &[(usize, Value)], bias: Value) -> Neuron {
    let terms = terms.iter().map(|&(input, weight)| (input, Real::of(weight)));
    Neuron::sparse(terms, Some(Real::of(bias)))
}
