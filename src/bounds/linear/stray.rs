//! How far a program's outputs inside a small box can stray from those at its corners.
//!
//! A point x of a box is a weighted mean of the corners: x = Σ λᵢ·xᵢ. For each value v of the
//! program, let δ = v(x) - Σ λᵢ·v(xᵢ), which is 0 for an input. A step gives v = φ(u) + ε, where u
//! are its operands and ε is its rounding error. With ū = Σ λᵢ·u(xᵢ),
//!
//! ```text
//! δ = [φ(u(x)) - φ(ū)] + [φ(ū) - Σ λᵢ·φ(u(xᵢ))] + [ε(x) - Σ λᵢ·ε(xᵢ)].
//! ```
//!
//! The first part is the operands' δ times slopes of φ. The other two are the step's *own* part:
//! its sag, which grows with how far the operands spread over the corners, and twice its largest
//! rounding error. A forward pass bounds the spreads. A backward pass then adds up the own parts,
//! each times the slope from its step to an output.
//!
//! Slopes and errors are bounded once for a whole tile, so the result holds for every such box in it.

use std::ops::Range;

use super::curve::Curve;
use super::program::{Inherited, interval, result_format};
use super::{is_moderate, magnitude};
use crate::bounds::error::{Errors, Factors, NeuronErrors, sum_of_run};
use crate::bounds::facts::{Facts, Refiner};
use crate::bounds::{Shortened, routine};
use crate::error::Result;
use crate::number::enclosure::{Interval, add_up, mul_up, sub_up};
use crate::number::routine::Routine;
use crate::number::{Binary, Extent, Format, Mode, Rounding, Unary, Value};
use crate::program::{Dot, Operation, Sum, ValueId, Zip};
use crate::watch::{Pace, Watch};

const ZERO: Interval = Interval::point(0.0);
const UP_TO_ONE: Interval = Interval { lo: 0.0, hi: 1.0 };

impl Shortened {
    /// For each of `outputs`, how far it can lie outside the range that it has at the corners of a
    /// box. That holds for every box in `tile` that is no wider than `widths`, and for every point
    /// of the box whose inputs are values of `grid`. It is infinite where nothing is known.
    pub fn strays(
        &self,
        (tile, grid): (&[Extent], Format),
        widths: &[f64],
        outputs: &[usize],
        watch: &Watch,
    ) -> Result<Vec<f64>> {
        let pace = &mut Pace::new(watch);
        let (program, loading) = (&self.program, self.program.arithmetic.nearest());
        let load = |x: &Extent| Extent::between(loading.round(x.min), loading.round(x.max));
        let mut ranges = Ranges {
            inherited: self.inherited.as_deref(),
            first_result: program.first_result(),
            sums: Vec::new(),
        };
        let facts = Facts::new(program, &Vec::from_iter(tile.iter().map(load)), &mut ranges, pace)?;
        let mut sums = ranges.sums.into_iter();

        let mut tape = Tape::new(widths.iter().filter(|&&width| width > 0.0).count());
        let (mut nodes, mut lanes) = (Vec::with_capacity(program.values()), 0..);
        let is_loaded_exactly = loading.keeps(&Rounding::new(grid, Mode::Even));
        for (&side, &width) in tile.iter().zip(widths) {
            let lane = if width > 0.0 { lanes.next() } else { None };
            let input = tape.input(interval(side), width, lane);
            let rounded = |tape: &mut Tape| tape.rounded(input, loading, interval(load(&side)));
            nodes.push(if is_loaded_exactly { input } else { rounded(&mut tape) });
        }
        nodes.extend(program.constants.iter().map(|&value| tape.free(interval(Extent::of(value)))));
        for (results, instruction) in program.numbered() {
            let mut errors = None;
            for (index, value) in results.enumerate() {
                let range = interval(facts.range(value as ValueId));
                let sources = instruction.sources_of(index);
                pace.spend(sources.len() * tape.lanes)?;
                let node = |k: usize| nodes[sources[k] as usize];
                let result = match &instruction.operation {
                    Operation::Dot(dot) => {
                        let of_sum = interval(sums.next().expect("each neuron has a sum"));
                        let errors =
                            errors.get_or_insert_with(|| NeuronErrors::new(&dot.arithmetic));
                        let neuron = (dot, &dot.sums()[index], &instruction.sources[..]);
                        let sum = tape.sum(neuron, errors, &nodes, of_sum);
                        let nearest = dot.arithmetic.result().to_nearest();
                        dot.activation.map_or(sum, |f| tape.function(f, sum, nearest, range))
                    }
                    Operation::Map { function, rounding } => {
                        tape.function(*function, node(0), *rounding, range)
                    }
                    Operation::Convert { rounding, .. } => tape.rounded(node(0), *rounding, range),
                    Operation::Zip(zip) => {
                        let operand = |k: usize| (node(k), facts.range(sources[k]));
                        tape.zip(zip, &Vec::from_iter((0..zip.length).map(operand)), range)
                    }
                    Operation::Select => match facts.range(sources[0]).single() {
                        Some(condition) => node(if condition.is_zero() { 2 } else { 1 }),
                        None => tape.free(range),
                    },
                    Operation::Snap { .. } => tape.free(range),
                    Operation::Routine(routine) => {
                        tape.routine(routine, &Vec::from_iter((0..sources.len()).map(node)), range)
                    }
                };
                nodes.push(result);
            }
        }
        let stray = |&k: &usize| {
            pace.spend(tape.terms.len()).map(|()| tape.stray(nodes[program.outputs[k] as usize]))
        };
        outputs.iter().map(stray).collect()
    }
}

/// Narrows intervals by what planes have shown, and keeps the range of each neuron's sum.
struct Ranges<'a> {
    inherited: Option<&'a [Inherited]>,
    first_result: usize,
    sums: Vec<Extent>,
}

impl Ranges<'_> {
    fn narrow(&self, facts: &mut Facts, results: Range<usize>, format: Format) {
        let Some(inherited) = self.inherited else { return };
        for value in results {
            facts.narrow(value as ValueId, inherited[value - self.first_result].range, format);
        }
    }
}

impl Refiner for Ranges<'_> {
    fn refine_sums(&mut self, dot: &Dot, _: &[ValueId], facts: &mut Facts, results: Range<usize>) {
        self.narrow(facts, results.clone(), dot.arithmetic.format());
        self.sums.extend(results.map(|value| facts.range(value as ValueId)));
    }

    fn refine_results(&mut self, operation: &Operation, facts: &mut Facts, results: Range<usize>) {
        if let Some(format) = result_format(operation) {
            self.narrow(facts, results, format);
        }
    }
}

/// The steps of a program, each with the slopes that tie it to its operands.
struct Tape {
    nodes: Vec<Node>,
    /// The operands of all nodes, with their slopes.
    terms: Vec<(usize, Interval)>,
    /// Between two corners, a node changes by Σ tₖ·cₖ, where each |tₖ| ≤ 1. These are its cₖ: one for
    /// each input that varies, whose tₖ all nodes share, and a last one that is symmetric about 0.
    changes: Vec<Interval>,
    lanes: usize,
}

struct Node {
    range: Interval,
    terms: Range<usize>,
    /// The most that it differs between two corners.
    spread: f64,
    /// A bound on its own part of δ.
    own: f64,
}

impl Tape {
    fn new(varying_inputs: usize) -> Self {
        Self {
            nodes: Vec::new(),
            terms: Vec::new(),
            changes: Vec::new(),
            lanes: varying_inputs + 1,
        }
    }

    /// An upper bound on |δ| of `output`.
    fn stray(&self, output: usize) -> f64 {
        let (mut slopes, mut total) = (vec![ZERO; output + 1], 0.0);
        slopes[output] = Interval::ONE;
        for (index, node) in self.nodes[..=output].iter().enumerate().rev() {
            let outer = slopes[index];
            total = add_up(total, mul_up(magnitude(outer), node.own));
            for &(source, inner) in &self.terms[node.terms.clone()] {
                slopes[source] = slopes[source] + outer * inner;
            }
        }
        if total.is_nan() { f64::INFINITY } else { total }
    }

    fn input(&mut self, range: Interval, width: f64, lane: Option<usize>) -> usize {
        let change = |k| if Some(k) == lane { Interval::point(width) } else { ZERO };
        self.changes.extend((0..self.lanes).map(change));
        self.push(Node { range, terms: 0..0, spread: width, own: 0.0 })
    }

    /// A value of which only the range is known. Both v(x) and the mean lie in that.
    fn free(&mut self, range: Interval) -> usize {
        let width = width_of(range);
        self.changes.extend(std::iter::repeat_n(ZERO, self.lanes - 1).chain([within(width)]));
        self.push(Node { range, terms: 0..0, spread: width, own: width })
    }

    /// A step with these slopes, whose sag and rounding error are at most `sag` and `error`.
    fn step(
        &mut self,
        terms: &[(usize, Interval)],
        [sag, error]: [f64; 2],
        range: Interval,
    ) -> usize {
        let (own, width) = (add_up(sag, 2.0 * error), width_of(range));
        let is_usable = |&(source, slope): &(usize, Interval)| {
            is_moderate(self.nodes[source].range) && is_moderate(slope)
        };
        // A step that gives away more than its whole range is better known by that range.
        if !(own < width && is_moderate(range) && terms.iter().all(is_usable)) {
            return self.free(range);
        }
        let mut spread = 0.0;
        for lane in 0..self.lanes {
            let noise = if lane + 1 == self.lanes { within(2.0 * error) } else { ZERO };
            let add = |sum, &(source, slope): &(usize, Interval)| {
                sum + slope * self.changes[source * self.lanes + lane]
            };
            let change = terms.iter().fold(noise, add);
            spread = add_up(spread, magnitude(change));
            self.changes.push(change);
        }
        self.terms.extend_from_slice(terms);
        let terms = self.terms.len() - terms.len()..self.terms.len();
        self.push(Node { range, terms, spread: spread.min(width), own })
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn rounded(&mut self, x: usize, rounding: Rounding, range: Interval) -> usize {
        self.step(&[(x, Interval::ONE)], [0.0, error_of(rounding, self.nodes[x].range)], range)
    }

    /// A neuron's sum. `nodes` has the node of each value.
    fn sum(
        &mut self,
        (dot, sum, sources): (&Dot, &Sum, &[ValueId]),
        errors: &NeuronErrors,
        nodes: &[usize],
        range: Interval,
    ) -> usize {
        let (mut terms, mut factors) = (Vec::new(), Vec::new());
        for term in dot.terms(sum, sources).iter() {
            let node = nodes[term.source as usize];
            if !(is_moderate(self.nodes[node].range) && sum.bias.is_finite()) {
                return self.free(range);
            }
            terms.push((node, Interval::between(term.weight, term.weight)));
            factors.push(Factors::new(term, self.nodes[node].range));
        }
        let total = errors.finished_sum(&factors, sum.bias);
        self.step(&terms, [0.0, total.error], range)
    }

    fn function(&mut self, function: Unary, x: usize, nearest: Rounding, range: Interval) -> usize {
        let over = self.nodes[x].range;
        if !is_moderate(over) {
            return self.free(range);
        }
        let exact = |below: f64| [slopes_of_kink(over, Interval::point(below)), Interval::UNKNOWN];
        let ([slopes, half_curvature], error) = match function {
            Unary::Relu => (exact(0.0), 0.0),
            // The lowest value of fixed point has no opposite.
            Unary::Abs | Unary::Neg if Value::from(-over.lo) > nearest.format.limit() => {
                return self.free(range);
            }
            Unary::Abs => (exact(-1.0), 0.0),
            Unary::Neg => ([-Interval::ONE, ZERO], 0.0),
            _ => {
                let [values, slopes, half_curvature] = Curve::of(function).first_terms(over);
                let is_smooth = function.is_smooth_at_zero() || over.lo >= 0.0 || over.hi <= 0.0;
                let half_curvature = if is_smooth { half_curvature } else { Interval::UNKNOWN };
                ([slopes, half_curvature], error_of(nearest, values))
            }
        };
        self.step(&[(x, slopes)], [self.sag(x, slopes, half_curvature), error], range)
    }

    fn routine(&mut self, routine: &Routine, run: &[usize], range: Interval) -> usize {
        let ranges = Vec::from_iter(run.iter().map(|&node| self.nodes[node].range));
        match routine {
            _ if !ranges.iter().copied().all(is_moderate) => self.free(range),
            Routine::Function(function) => {
                let [values, slopes, half_curvature] =
                    Curve::of(function.exact()).first_terms(ranges[0]);
                let error = routine::error_of(*function, ranges[0], values);
                let sag = self.sag(run[0], slopes, half_curvature);
                self.step(&[(run[0], slopes)], [sag, error], range)
            }
            Routine::MulAdd => {
                let terms = [(run[0], ranges[1]), (run[1], ranges[0]), (run[2], Interval::ONE)];
                let error = error_of(Rounding::SINGLE, ranges[0] * ranges[1] + ranges[2]);
                self.step(&terms, [self.sag_of_product(run[0], run[1]), error], range)
            }
            _ => match routine::line(routine, &ranges) {
                Some(line) => {
                    let slopes = line.slopes.into_iter().map(Interval::point);
                    let terms = Vec::from_iter(run.iter().copied().zip(slopes));
                    self.step(&terms, [0.0, line.error], range)
                }
                None => self.free(range),
            },
        }
    }

    /// The sag of a function of `x`. Numbers that spread by S lie on average at most S/2 from their
    /// mean, and their variance is at most S²/4. Less a line of the middle slope, the function moves
    /// by at most half the width of `slopes` times the former. With a curvature, Taylor's theorem
    /// gives half of that times the latter.
    fn sag(&self, x: usize, slopes: Interval, half_curvature: Interval) -> f64 {
        let quarter = mul_up(self.nodes[x].spread, 0.25);
        let by_slopes = mul_up(width_of(slopes), quarter);
        match is_moderate(half_curvature) {
            true => by_slopes
                .min(mul_up(magnitude(half_curvature), mul_up(self.nodes[x].spread, quarter))),
            false => by_slopes,
        }
    }

    fn zip(&mut self, zip: &Zip, run: &[(usize, Extent)], range: Interval) -> usize {
        let [a, b] = [run[0].0, run[1].0];
        let [x, y] = [a, b].map(|node| self.nodes[node].range);
        let is_usable = run.iter().all(|&(node, _)| is_moderate(self.nodes[node].range));
        match zip.operator {
            Binary::Min | Binary::Max => self.extreme(zip.operator, run, range),
            _ if zip.is_loose || !is_usable => self.free(range),
            Binary::Add | Binary::Sub => {
                let sign = |k| if zip.subtracts(k) { -Interval::ONE } else { Interval::ONE };
                let terms =
                    Vec::from_iter(run.iter().enumerate().map(|(k, &(node, _))| (node, sign(k))));
                let sum = sum_of_run(zip, run.iter().map(|&(node, _)| self.nodes[node].range));
                self.step(&terms, [0.0, sum.error], range)
            }
            Binary::Mul => self.product(a, b, zip.rounding, range),
            Binary::Div => {
                let inverse = Interval::ONE / y;
                if !is_moderate(inverse) {
                    return self.free(range);
                }
                let slopes = -inverse.powi(2);
                let sag = self.sag(b, slopes, inverse.powi(3));
                let inverse = self.step(&[(b, slopes)], [sag, 0.0], inverse);
                self.product(a, inverse, zip.rounding, range)
            }
            Binary::PRelu if y.lo == y.hi => {
                let slopes = slopes_of_kink(x, y);
                let sag = self.sag(a, slopes, Interval::UNKNOWN);
                self.step(&[(a, slopes)], [sag, error_of(zip.rounding, x * y)], range)
            }
            Binary::PRelu | Binary::Less | Binary::LessOrEqual | Binary::Equal => self.free(range),
        }
    }

    /// ab - a′b′ = b·(a - a′) + a′·(b - b′).
    fn product(&mut self, a: usize, b: usize, rounding: Rounding, range: Interval) -> usize {
        let [x, y] = [a, b].map(|node| self.nodes[node].range);
        self.step(&[(a, y), (b, x)], [self.sag_of_product(a, b), error_of(rounding, x * y)], range)
    }

    /// The covariance of the factors is at most the product of their standard deviations, and each
    /// of those is at most half a spread.
    fn sag_of_product(&self, a: usize, b: usize) -> f64 {
        mul_up(mul_up(self.nodes[a].spread, 0.25), self.nodes[b].spread)
    }

    /// The least or the greatest of `run`. The mean of the greatest passes the greatest of the means
    /// by at most what each operand passes its own mean by on average, which is a quarter spread.
    fn extreme(&mut self, operator: Binary, run: &[(usize, Extent)], range: Interval) -> usize {
        let ends =
            |x: Extent| if operator == Binary::Max { [x.min, x.max] } else { [-x.max, -x.min] };
        let best = run.iter().max_by_key(|(_, x)| ends(*x)[0]).expect("a run has members");
        let may_win = |&&(_, x): &&(usize, Extent)| x.nan || ends(x)[1] > ends(best.1)[0];
        let rivals =
            run.iter().filter(may_win).map(|&(node, _)| node).filter(|&node| node != best.0);
        let terms = Vec::from_iter(rivals.chain([best.0]).map(|node| (node, UP_TO_ONE)));
        if terms.len() == 1 {
            return best.0;
        }
        let sag =
            terms.iter().map(|&(node, _)| mul_up(self.nodes[node].spread, 0.25)).fold(0.0, add_up);
        self.step(&terms, [sag, 0.0], range)
    }
}

/// The slopes over `x` of a function that has the slope `below` up to zero, and 1 from there on.
fn slopes_of_kink(x: Interval, below: Interval) -> Interval {
    match x {
        _ if x.lo >= 0.0 => Interval::ONE,
        _ if x.hi <= 0.0 => below,
        _ => below.hull(Interval::ONE),
    }
}

/// The error in rounding a number within `exact`.
fn error_of(rounding: Rounding, exact: Interval) -> f64 {
    if is_moderate(exact) { Errors::new(rounding).up_to(magnitude(exact)) } else { f64::INFINITY }
}

fn width_of(range: Interval) -> f64 {
    if is_moderate(range) { sub_up(range.hi, range.lo) } else { f64::INFINITY }
}

fn within(radius: f64) -> Interval {
    Interval { lo: -radius, hi: radius }
}
