//! The one building block: a network that takes a given value on each of some disjoint boxes.
//!
//! Each box gets a neuron that is one power of two inside it, and 0 outside. The output is a
//! weighted sum of those. At most one of its terms is not zero, so it is exact.

use super::Options;
use crate::error::{Result, refuse};
use crate::model::{Activation, Layer, Network, Neuron};
use crate::number::{Format, Mode, Real, Rounding, Value};
use crate::question::grid::{Grid, Side, Tile};
use crate::watch::Watch;

/// Building 6.9 million parameters took 708 MB.
const BYTES_PER_PARAMETER: f64 = 100.0;

/// A box of grid points, and the output wanted on it.
pub(super) struct Cell {
    pub tile: Tile,
    pub value: Value,
}

/// The test x ≥ `at` of one input, or x ≤ `at` if it is `mirrored`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Face {
    input: usize,
    at: Value,
    mirrored: bool,
}

struct BoxWriter<'a> {
    options: Options,
    grid: &'a Grid,
    cells: &'a [&'a Cell],
    /// The faces of all cells, ascending, and each once.
    faces: Vec<Face>,
}

impl Options {
    /// A network that gives each cell's value on it, and 0 on the rest of `grid`.
    pub(super) fn network(self, grid: &Grid, cells: &[Cell]) -> Result<Network> {
        let cells: Vec<_> = cells.iter().filter(|cell| !cell.value.is_zero()).collect();
        let mut builder = BoxWriter { options: self, grid, cells: &cells, faces: Vec::new() };
        let mut faces: Vec<_> =
            cells.iter().flat_map(|cell| builder.faces_of(cell)).map(|(face, _)| face).collect();
        faces.sort_unstable();
        faces.dedup();
        builder.faces = faces;
        let layers = match self.activation {
            _ if builder.faces.is_empty() => {
                let value = cells.first().map_or(Value::ZERO, |cell| cell.value);
                vec![Layer::new(Activation::None, vec![neuron([(0, Value::ZERO)], value)])]
            }
            Activation::Step => builder.step()?,
            _ => match self.format.smallest() {
                Some(eta) => builder.bounded_relu(eta)?,
                None => builder.unbounded_relu()?,
            },
        };
        let network = Network::new(grid.axes.len(), layers)?.with_arithmetic(self.format.into());
        if network.parameters() as u64 > self.max_parameters {
            return Err(self.too_large(network.parameters()));
        }
        Ok(network)
    }

    /// Refuses to build about so many `parameters` where the memory wouldn't hold them and their cells.
    pub(super) fn afford(parameters: f64, watch: &Watch) -> Result<()> {
        watch.afford((BYTES_PER_PARAMETER * parameters) as u64, "building the network")
    }

    /// Roughly the parameters that each of many cells adds, if they are cut along `inputs` and each
    /// brings `new_faces` that no other has.
    pub(super) fn cell_parameters(self, inputs: usize, new_faces: usize) -> f64 {
        let per_face = if self.activation == Activation::Step { 2 } else { 4 };
        (2 * inputs + 2 + new_faces * per_face) as f64
    }
}

impl BoxWriter<'_> {
    /// The layers for `step`: s = step(x ⊖ a) for each face a, and then for each cell a step that
    /// fires where all of its faces agree.
    fn step(&self) -> Result<Vec<Layer>> {
        let tests = self.differences(|_| Value::ONE)?;
        let boxes = self.agreements(Value::ONE, Value::ONE, 0)?;
        let hidden = [tests, boxes].map(|neurons| Layer::new(Activation::Step, neurons));
        Ok(hidden.into_iter().chain([self.output(Value::ONE)]).collect())
    }

    /// The layers for ReLU in a format whose smallest value is η. t = relu(a ⊖ x) is 0 or at least
    /// η, so u = relu(η ⊖ t) is exactly η or 0: a step, scaled down. It is scaled up again in
    /// stages, as 1/η is not a float.
    fn bounded_relu(&self, eta: Value) -> Result<Vec<Layer>> {
        let largest = self.options.format.limit();
        let gain = |unit: Value| Value::power_of_two(largest.exponent().min(-unit.exponent()));
        let mut unit = eta.scaled(gain(eta).exponent());
        let mut hidden = vec![
            self.differences(|_| -Value::ONE)?,
            (0..self.faces.len()).map(|n| neuron([(n, -Value::ONE)], eta)).collect(),
            self.agreements(gain(eta), unit, 1)?,
        ];
        while self.cells.iter().any(|cell| cell.value.abs().scaled(-unit.exponent()) > largest) {
            let gain = gain(unit);
            hidden.push((0..self.cells.len()).map(|n| neuron([(n, gain)], Value::ZERO)).collect());
            unit = unit.scaled(gain.exponent());
        }
        let hidden = hidden.into_iter().map(|neurons| Layer::new(Activation::Relu, neurons));
        Ok(hidden.chain([self.output(unit)]).collect())
    }

    /// The layers for ReLU with an unbounded exponent. t = relu(lo ⊖ x) or relu(x ⊖ hi) is 0, or
    /// at least the gap g to the next grid value outside. So relu(1 - Σ t/g) is exactly 1 or 0.
    fn unbounded_relu(&self) -> Result<Vec<Layer>> {
        let nearest = Rounding::new(self.options.format, Mode::Even);
        let weight = |Face { input, at, mirrored }: Face| {
            let axis = &self.grid.axes[input];
            let outside = if mirrored { axis.advance(at, 1) } else { axis.previous(at) };
            -Value::power_of_two(-nearest.add(at, -outside).exponent())
        };
        let indicator = |cell| {
            neuron(
                self.faces_of(cell).map(|(face, _)| (self.index(face), weight(face))),
                Value::ONE,
            )
        };
        let tests = self.differences(|face| Value::ONE.with_sign(!face.mirrored))?;
        let boxes = self.cells.iter().copied().map(indicator).collect();
        let hidden = [tests, boxes].map(|neurons| Layer::new(Activation::Relu, neurons));
        Ok(hidden.into_iter().chain([self.output(Value::ONE)]).collect())
    }

    /// The faces of a cell in ascending order, each with whether the cell passes its test. The
    /// grid's own edges need none. Where tests can be negated, a cell ends at its neighbour's face.
    fn faces_of<'c>(&'c self, cell: &'c Cell) -> impl Iterator<Item = (Face, bool)> + 'c {
        let negates =
            self.options.activation == Activation::Step || self.options.format.is_bounded();
        let sides = cell.tile.sides.iter().zip(&self.grid.boxes[0].sides).enumerate();
        sides.flat_map(move |(input, (&Side { lo, hi }, whole))| {
            let lower = (lo != whole.lo).then_some((Face { input, at: lo, mirrored: false }, true));
            let upper = (hi != whole.hi).then(|| {
                let at = if negates { self.grid.axes[input].advance(hi, 1) } else { hi };
                (Face { input, at, mirrored: !negates }, !negates)
            });
            lower.into_iter().chain(upper)
        })
    }

    fn index(&self, face: Face) -> usize {
        self.faces.partition_point(|&other| other < face)
    }

    /// For each face, ±(x ⊖ a). With gradual underflow, that has the sign of the exact difference.
    fn differences(&self, sign: impl Fn(Face) -> Value) -> Result<Vec<Neuron>> {
        let format = self.options.format;
        let nearest = Rounding::new(format, Mode::Even);
        let difference = |&face: &Face| {
            let Face { input, at, .. } = face;
            let overflows = |x: &Value| !nearest.add(*x, -at).is_finite();
            // Halving `at` and its neighbours is exact while the halves are normal.
            let halves = format.largest().is_some_and(|top| [top, -top].iter().any(overflows))
                && at.abs() > Value::power_of_two(format.emin() + 1);
            let Side { lo, hi } = self.grid.boxes[0].sides[input];
            if let Some(x) = [lo, hi].into_iter().find(|x| !halves && overflows(x)) {
                refuse!(
                    "the construction fails in {format}: comparing x{input} = {} with {} overflows, \
                     and halving both would lose a bit. Narrow the inputs, or take more exponent bits",
                    format.decimal(x),
                    format.decimal(at)
                );
            }
            let weight = sign(face).scaled(-i32::from(halves));
            Ok(neuron([(input, weight)], -nearest.mul(weight, at)))
        };
        self.faces.iter().map(difference).collect()
    }

    /// For each cell, a sum that is `inside` units on it, and a unit less for each input that is
    /// out of range. A face whose test passes gives one `unit` once multiplied by `weight`.
    fn agreements(&self, weight: Value, unit: Value, inside: i32) -> Result<Vec<Neuron>> {
        let format = self.options.format;
        let units = |count: f64| Value::from(count).scaled(unit.exponent());
        let agreement = |cell| {
            let faces: Vec<_> = self.faces_of(cell).collect();
            // An input adds -1, 0 or 1, so no partial sum is further from 0 than this.
            let inputs = faces.chunk_by(|a, b| a.0.input == b.0.input).count();
            if !counts_to(format, inputs, units(inputs as f64)) {
                refuse!(
                    "the construction fails in {format}: a neuron must count {inputs} inputs, \
                     and the format can't count that far exactly. Take a wider format"
                );
            }
            let passed = faces.iter().filter(|(_, passes)| *passes).count();
            let term = |(face, passes): (Face, bool)| (self.index(face), weight.with_sign(!passes));
            Ok(neuron(faces.into_iter().map(term), units(f64::from(inside) - passed as f64)))
        };
        self.cells.iter().copied().map(agreement).collect()
    }

    /// Turns the `unit` that a cell's neuron gives into the cell's value.
    fn output(&self, unit: Value) -> Layer {
        let weights = self.cells.iter().map(|cell| Real::of(cell.value.scaled(-unit.exponent())));
        Layer::new(Activation::None, vec![Neuron::dense(weights.collect(), None)])
    }
}

/// Whether `format` holds every whole number of units up to `count`, which come to `total`.
fn counts_to(format: Format, count: usize, total: Value) -> bool {
    count as u128 <= 2 << format.fraction_bits() && total <= format.limit()
}

fn neuron(terms: impl IntoIterator<Item = (usize, Value)>, bias: Value) -> Neuron {
    let terms = terms.into_iter().map(|(input, weight)| (input, Real::of(weight)));
    Neuron::sparse(terms, (!bias.is_zero()).then(|| Real::of(bias)))
}
